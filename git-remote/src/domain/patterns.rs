//! Sets of repositories, written as `OWNER/REPO` with globs.

use std::fmt;

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

use super::{Kind, RepoName, Result};

const MAX_PATTERNS: usize = 1000;
const WIKI: &str = ".wiki";

/// Lower-case patterns, without `.git`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RepoPatterns(Vec<String>);

impl RepoPatterns {
    /// The sentence to add to a refusal when the patterns do not reach a wiki.
    pub const ABOUT_WIKIS: &str = " A wiki needs a name or pattern that ends in .wiki.";

    /// Covers no repository. Nobody can write it.
    pub const NONE: Self = Self(Vec::new());

    pub fn parse(written: &[String]) -> Result<Self> {
        if written.is_empty() || written.len() > MAX_PATTERNS {
            return Err(Kind::Invalid.error(format!(
                "Name 1 to {MAX_PATTERNS} repositories, like acme/app or acme/*."
            )));
        }
        let mut patterns = Vec::new();
        for text in written {
            let pattern = normalise(text.trim()).ok_or_else(|| {
                Kind::Invalid.error(format!(
                    "{text:?} is not a repository. Write OWNER/REPO, like acme/app or acme/*."
                ))
            })?;
            if !patterns.contains(&pattern) {
                patterns.push(pattern);
            }
        }
        Ok(Self(patterns))
    }

    pub fn cover(&self, repository: &RepoName) -> bool {
        self.cover_all(repository.as_str())
    }

    /// Whether a mission with these patterns may use the repository. A wiki must be asked for, so
    /// `acme/*` reaches none, and `acme/*.wiki` does.
    pub fn reach(&self, repository: &RepoName) -> bool {
        let mut patterns = self.0.iter().filter(|it| !repository.is_wiki() || it.ends_with(WIKI));
        patterns.any(|pattern| covers(pattern, repository.as_str()))
    }

    /// Whether one of the patterns covers all that `name` does, which is a repository or another pattern.
    pub fn cover_all(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| covers(pattern, name))
    }

    /// The first of `wanted` that may reach a repository which these do not. Each must lie within one pattern.
    pub fn first_beyond<'a>(&self, wanted: &'a Self) -> Option<&'a str> {
        let globs = self.0.iter().filter_map(|it| Some((it.ends_with(WIKI), matcher(it)?)));
        let globs = Vec::from_iter(globs);
        let is_within = |pattern: &str| {
            let mut alike =
                globs.iter().filter(|(of_wikis, _)| *of_wikis == pattern.ends_with(WIKI));
            alike.any(|(_, glob)| glob.is_match(pattern))
        };
        wanted.0.iter().map(String::as_str).find(|pattern| !is_within(pattern))
    }

    pub fn as_slice(&self) -> &[String] {
        &self.0
    }
}

impl fmt::Display for RepoPatterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(", "))
    }
}

fn covers(pattern: &str, name: &str) -> bool {
    match is_glob(pattern) {
        true => matcher(pattern).is_some_and(|glob| glob.is_match(name)),
        false => pattern == name,
    }
}

fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

/// It can be given another pattern too. A `?` stands for one character, so it does not match that pattern's `*`.
fn matcher(pattern: &str) -> Option<GlobMatcher> {
    let pattern = pattern.replace('?', "[!*/]");
    Some(GlobBuilder::new(&pattern).literal_separator(true).build().ok()?.compile_matcher())
}

fn normalise(text: &str) -> Option<String> {
    // With its wildcards filled in, a pattern must be a name.
    text.replace(['*', '?'], "x").parse::<RepoName>().ok()?;
    let pattern = text.to_lowercase();
    let pattern = pattern.strip_suffix(".git").unwrap_or(&pattern);
    matcher(pattern).map(|_| pattern.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_ignore_case_and_the_git_suffix() {
        let patterns =
            RepoPatterns::parse(&[" Acme/App.git".to_owned(), "tools/*".to_owned()]).unwrap();
        for (name, covered) in [
            ("acme/app", true),
            ("acme/app2", false),
            ("Tools/x.github.io", true),
            ("tools2/x", false),
        ] {
            assert_eq!(patterns.cover(&name.parse().unwrap()), covered, "{name}");
        }
    }

    fn one(pattern: &str) -> RepoPatterns {
        RepoPatterns::parse(&[pattern.to_owned()]).unwrap()
    }

    #[test]
    fn a_pattern_lies_within_one_that_reaches_all_that_it_does() {
        for (outer, inner, is_within) in [
            ("acme/*", "Acme/App.git", true),
            ("acme/*", "acme/a*", true),
            ("acme/*", "acme/*", true),
            ("acme/*", "*/app", false),
            ("acme/*", "acme*/app", false),
            ("acme/*", "acm?/app", false),
            ("acme/*", "acme/app.wiki", false),
            ("acme/*", "acme/*.wiki", false),
            ("acme/*.wiki", "acme/app.wiki", true),
            ("acme/*.wiki", "acme/app", false),
            ("acme/app-?", "acme/app-?", true),
            ("acme/app-?", "acme/app-*", false),
            ("acme/app", "acme/app*", false),
        ] {
            assert_eq!(
                one(outer).first_beyond(&one(inner)).is_none(),
                is_within,
                "{inner} in {outer}"
            );
        }
    }

    #[test]
    fn no_short_pattern_within_another_reaches_more_than_it() {
        let words = |letters: &[&str]| {
            let longer =
                letters.iter().flat_map(|a| letters.iter().map(move |b| format!("{a}{b}")));
            let stems = letters.iter().map(ToString::to_string).chain(longer);
            Vec::from_iter(
                stems.flat_map(|it| [format!("a/{it}"), format!("a/{it}.wiki"), format!("{it}/a")]),
            )
        };
        let names: Vec<RepoName> =
            words(&["a", "b", "ab"]).iter().map(|it| it.parse().unwrap()).collect();
        let patterns = words(&["a", "*", "?"]).into_iter().map(|it| one(&it));
        let patterns = Vec::from_iter(
            patterns.map(|it| (Vec::from_iter(names.iter().map(|name| it.reach(name))), it)),
        );
        for (outer_reach, outer) in &patterns {
            for (inner_reach, inner) in &patterns {
                let is_wider =
                    inner_reach.iter().zip(outer_reach).any(|(inner, outer)| inner > outer);
                assert!(!is_wider || outer.first_beyond(inner).is_some(), "{inner} in {outer}");
            }
        }
    }

    #[test]
    fn a_set_has_one_to_a_thousand_patterns_and_each_once() {
        let parse = |count| RepoPatterns::parse(&vec!["A/b".to_owned(); count]);
        assert!(parse(0).is_err() && parse(MAX_PATTERNS + 1).is_err());
        assert_eq!(parse(MAX_PATTERNS).unwrap().as_slice(), ["a/b"]);
    }

    #[test]
    fn what_is_not_owner_and_name_is_refused() {
        for text in ["app", "*", "https://github.com/acme/app", "acme/app/x", "acme/", "acme/.."] {
            assert!(RepoPatterns::parse(&[text.to_owned()]).is_err(), "{text}");
        }
    }
}
