//! The globs of a lock, in the plain form that a forge's own patterns can express: with no braces.

use std::sync::LazyLock;

use pack_review::BranchPatterns;
use regex::Regex;

use crate::domain::{Kind, Result, refs::BRANCHES, text};

const MAX_GLOBS: usize = 100;
/// While braces are expanded, these stand for `**`, so that it cannot arise from two `*`. The second is for a
/// `**` that ends a choice, and so must end the glob. No glob has a control character.
const ANY: char = '\u{1}';
const ANY_TO_THE_END: char = '\u{2}';
/// A set that means the same to every matcher.
static SIMPLE_SET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[-?([[:alnum:]]-[[:alnum:]]|[[:alnum:]_.])+-?\]").expect("the pattern is valid")
});

/// Reads globs as a policy's `branches` are read, and gives plain ones that cover exactly the same branches.
pub(crate) fn parse(written: &[String]) -> Result<Vec<String>> {
    let too_many =
        || format!("A lock takes 1 to {MAX_GLOBS} patterns, counting each choice in braces.");
    let written = Vec::from_iter(written.iter().flat_map(|text| items(text)).take(MAX_GLOBS + 1));
    let mut globs = Vec::new();
    for typed in &written {
        let plain = plain(typed).map_err(|why| format!("No lock can be made: {why}."));
        for glob in plain.map_err(|why| Kind::Invalid.error(why))? {
            if !globs.contains(&glob) {
                globs.push(glob);
            }
        }
    }
    match globs.len().max(written.len()) {
        1..=MAX_GLOBS => Ok(globs),
        _ => Err(Kind::Invalid.error(too_many())),
    }
}

/// The globs in a list that has commas or white space between them.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let is_between = move |c: char| {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    list.trim_start_matches('\u{feff}').split(is_between).filter(|it| !it.is_empty())
}

/// The plain globs for one that was typed, or a phrase that says why there are none.
fn plain(typed: &str) -> Result<Vec<String>, String> {
    let fault = |fault: &str| format!("the pattern {:?} {fault}", text::cut(typed, 200));
    if ["~ALL", "~DEFAULT_BRANCH", "@default"].iter().any(|it| it.eq_ignore_ascii_case(typed)) {
        return Err(fault("covers the default branch; name only agents' branches, like agent/**"));
    }
    if typed.len() > 1000 || typed.contains(text::is_deceptive) || typed.contains(char::is_control)
    {
        return Err(fault("is too long, or has a control or invisible character"));
    }
    if typed.starts_with(['\'', '"']) || typed.ends_with(['\'', '"']) {
        return Err(fault("has quotes around it; leave them out"));
    }
    if typed.starts_with("refs/") && !typed.starts_with(BRANCHES) {
        return Err(fault("names no branch; a lock covers only branches, like agent/**"));
    }
    let glob = BranchPatterns::new(&[typed.to_owned()])?.texts().concat();
    if SIMPLE_SET.replace_all(&glob, "").contains('[') {
        return Err(fault(
            "has a set that a forge reads differently; list letters, digits and ranges, like [a-z0-9], with no `!`",
        ));
    }
    let apart =
        || fault("has `**` next to a brace, where a forge has no equal; write each choice out");
    if ["{**", ",**", "}**", "**{"].iter().any(|it| glob.contains(it)) {
        return Err(apart());
    }
    let marked = glob.replace("**,", "\u{2},").replace("**}", "\u{2}}").replace("**", "\u{1}");
    let choices = expand(&marked).ok_or_else(|| fault("has too many choices"))?;
    let finish = |choice: String| {
        if choice.strip_suffix(ANY_TO_THE_END).unwrap_or(&choice).contains(ANY_TO_THE_END) {
            return Err(apart());
        }
        if choice.split('/').any(str::is_empty) {
            return Err(fault("has a choice with an empty segment, which never matches"));
        }
        let mut chars = Vec::from_iter(choice.chars());
        chars.dedup_by(|a, b| (*a, *b) == ('*', '*'));
        let mut plain = String::from_iter(chars).replace([ANY, ANY_TO_THE_END], "**");
        while plain.contains("**/**") {
            plain = plain.replace("**/**", "**");
        }
        // A forge gives `**/*` back as `**`, which is the same.
        let plain = plain.strip_suffix("/*").filter(|it| it.ends_with("**")).unwrap_or(&plain);
        Ok(BranchPatterns::new(&[plain.to_owned()])?.texts().concat())
    };
    choices.into_iter().map(finish).collect()
}

/// Each way to choose within the braces, in the order written. `None` if there are too many.
fn expand(glob: &str) -> Option<Vec<String>> {
    let (mut done, mut open) = (Vec::new(), vec![glob.to_owned()]);
    while let Some(glob) = open.pop() {
        let innermost =
            glob.split_once('}').and_then(|(start, after)| Some((start.rsplit_once('{')?, after)));
        match innermost {
            Some(((before, choices), after)) => {
                open.extend(choices.rsplit(',').map(|choice| format!("{before}{choice}{after}")))
            }
            None if done.len() == MAX_GLOBS => return None,
            None => done.push(glob),
        }
    }
    Some(done)
}

/// Whether a plain glob covers a branch, as the gateway matches or as a forge does. They differ in `?`, which is
/// one byte here and one character there. A glob that cannot be read covers nothing.
pub(super) fn covers(glob: &str, branch: &str) -> bool {
    let matches = |glob: &str, branch: &str| {
        BranchPatterns::new(&[glob.to_owned()]).is_ok_and(|it| it.matches(branch))
    };
    let bytewise = |text: &str| text.replace(|c: char| !c.is_ascii(), "%");
    matches(glob, branch) || (glob.contains('?') && matches(&bytewise(glob), &bytewise(branch)))
}

/// Whether each branch that `glob` covers is certainly covered by one of the plain globs `outer`.
pub(super) fn lies_within(glob: &str, outer: &[String]) -> bool {
    let is_within = |inner: &String| outer.iter().any(|outer| contains(outer, inner));
    plain(glob).is_ok_and(|choices| choices.iter().all(is_within))
}

fn contains(outer: &str, inner: &str) -> bool {
    // A final `**` is at least one segment, and any other may be none.
    let segments = |glob: &str| {
        let glob = glob.strip_suffix("**").map_or(glob.to_owned(), |start| format!("{start}**/*"));
        Vec::from_iter(glob.split('/').map(str::to_owned))
    };
    let fits = |outer: &str, inner: &str| {
        // Of the wildcards, only `*` takes in whatever the inner wildcard stands for.
        let is_comparable = !inner.contains(['*', '?', '[']) || !outer.contains(['?', '[']);
        inner != "**"
            && (outer == inner
                || (is_comparable && covers(outer, &SIMPLE_SET.replace_all(inner, "?"))))
    };
    let inner = segments(inner);
    // `reached[n]` says whether the outer segments so far cover the first `n` inner ones.
    let mut reached = Vec::from_iter((0..=inner.len()).map(|n| n == 0));
    for outer in segments(outer) {
        let next = |n: usize| match outer.as_str() {
            "**" => reached[..=n].contains(&true),
            outer => n > 0 && reached[n - 1] && fits(outer, &inner[n - 1]),
        };
        reached = (0..=inner.len()).map(next).collect();
    }
    reached[inner.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(typed: &str) -> Result<Vec<String>> {
        parse(&[typed.to_owned()])
    }

    #[test]
    fn globs_are_read_as_people_type_them() {
        for (typed, globs) in [
            ("agent/**", "agent/**"),
            (" refs/heads/agent/ \r\n", "agent/**"),
            ("refs/heads/agent/**/*", "agent/**"),
            ("agent/**, bot/*\nagent/**", "agent/** bot/*"),
            ("{agent,bot/{a,b}}/**", "agent/** bot/a/** bot/b/**"),
            ("{agent/**,fix-[0-9]*}", "agent/** fix-[0-9]*"),
            ("agent/{mission}/**", "agent/*/**"),
            ("a*{*,b}", "a* a*b"),
        ] {
            assert_eq!(read(typed).unwrap().join(" "), globs, "{typed}");
        }
    }

    #[test]
    fn what_has_no_exact_translation_is_refused_with_the_reason() {
        let many = Vec::from_iter((0..=MAX_GLOBS).map(|n| format!("b{n}"))).join(",");
        for (typed, reason) in [
            ("~ALL", "default branch"),
            ("@Default", "default branch"),
            ("refs/tags/v*", "only branches"),
            ("agent**", "inside a segment"),
            ("agent/[!x]*", "has a set"),
            ("agent/[a/b]", "has a set"),
            ("agent/{a,**}", "next to a brace"),
            ("{a/**,b}/c", "next to a brace"),
            ("agent/{,a}", "empty segment"),
            ("'agent/**'", "quotes"),
            ("agent/\u{202e}", "invisible"),
            ("{agent", "not a valid pattern"),
            (&"{a,b}".repeat(20), "too many"),
            (&many, "1 to 100"),
            (" , ", "1 to 100"),
        ] {
            let message = read(typed).unwrap_err().message;
            assert!(message.contains(reason), "{typed}: {message}");
        }
    }

    fn words(parts: &[&str], longest: usize) -> Vec<String> {
        let mut words = vec![String::new()];
        for _ in 0..longest {
            let longer =
                words.iter().flat_map(|it| parts.iter().map(move |part| format!("{it}{part}")));
            words = longer.chain([String::new()]).collect();
        }
        words
    }

    fn covered(globs: &[String]) -> Vec<bool> {
        let globs = BranchPatterns::new(globs).unwrap();
        let names =
            ["a", "b", "ab", "ba", "aa", "a/a", "a/b", "b/a", "ab/a", "a/a/a", "a/b/a", "a/b/b/a"];
        names.map(|name| globs.matches(name)).into()
    }

    #[test]
    fn every_short_glob_that_is_accepted_keeps_its_branches() {
        let mut accepted = 0;
        for typed in words(&["a", "/", "*", "**", "{a,*}", "{b,a/**}", "{,b}", "{a/**/,b}"], 3) {
            let Ok(plain) = read(&typed) else { continue };
            assert_eq!(
                covered(&plain),
                covered(std::slice::from_ref(&typed)),
                "{typed} as {plain:?}"
            );
            accepted += 1;
        }
        assert!(accepted > 100, "{accepted}");
    }

    #[test]
    fn a_glob_lies_only_within_those_that_cover_all_its_branches() {
        for (inner, outer, is_within) in [
            ("agent/*/fix-[0-9]", "agent/**", true),
            ("{agent,bot}/**", "agent/** bot/**", true),
            ("{agent,bot}/**", "agent/**", false),
            ("agent/**", "agent/*", false),
            ("agent/*", "agent/?", false),
            ("agent/[ab]", "agent/*a*", false),
            ("agent-x*/**", "agent-*/**", true),
            ("agent", "agent/**", false),
        ] {
            assert_eq!(lies_within(inner, &read(outer).unwrap()), is_within, "{inner} in {outer}");
        }
    }

    #[test]
    fn a_question_mark_covers_what_either_matcher_takes_it_for() {
        assert!(covers("caf?", "café") && covers("caf??", "café") && !covers("ca?", "café"));
    }
}
