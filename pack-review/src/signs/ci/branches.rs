//! Whether the agent has a branch that passes a trigger's filter.

use regex::Regex;

use super::{Scope, files::Budget};
use crate::workflow::yaml::Node;

/// What compiling one pattern costs, as bytes of text.
const PATTERN_COST: usize = 4096;
const WILDCARDS: [char; 6] = ['*', '?', '+', '[', '{', '\\'];

/// The branches that the mission may push to, that are not protected, and that pass a filter.
pub(super) struct Branches<'a> {
    pub scope: Scope<'a>,
    /// The last pattern that matches a name decides.
    filter: Vec<Pattern>,
}

struct Pattern {
    text: String,
    includes: bool,
    /// `None` for a plain name, and for a pattern that is not valid.
    regex: Option<Regex>,
}

impl<'a> Branches<'a> {
    /// `filters` is what stands under a trigger's name.
    pub fn new(scope: Scope<'a>, filters: Option<&Node>, budget: &Budget) -> Self {
        let list = |key| filters.and_then(|filters| filters.get(key)).map(Node::texts);
        let (listed, ignored) = (list("branches"), list("branches-ignore"));
        let only_tags = ignored.is_none() && list("tags").or(list("tags-ignore")).is_some();
        let listed = listed.unwrap_or_else(|| if only_tags { vec![] } else { vec!["**"] });
        let listed = listed.into_iter().map(|text| match text.strip_prefix('!') {
            Some(negated) => (negated, false),
            None => (text, true),
        });
        let ignored = ignored.into_iter().flatten().map(|text| (text, false));
        let filter = listed.chain(ignored).map(|(text, includes)| {
            let is_wildcard = text != "**" && text.contains(WILDCARDS);
            let compiles = is_wildcard && budget.spend(PATTERN_COST + text.len() * 64);
            Pattern {
                text: text.to_owned(),
                includes,
                regex: compiles.then(|| regex(text)).flatten(),
            }
        });
        Self { scope, filter: filter.collect() }
    }

    pub fn has(&self, name: &str, budget: &Budget) -> bool {
        let Scope { policy, default_branch, .. } = self.scope;
        let deciding = self.filter.iter().rev().take_while(|_| budget.spend(name.len()));
        policy.may_push(&format!("refs/heads/{name}"), default_branch)
            && !policy.is_protected(name, default_branch)
            && { deciding }.find(|pattern| pattern.matches(name)).is_some_and(|it| it.includes)
    }

    /// The filter's patterns that may match one of these branches whose name starts with `prefix`.
    pub fn open_patterns(&self, prefix: &str, budget: &Budget) -> Vec<&str> {
        let wanted = format!("{prefix}**");
        let open = self.filter.iter().enumerate().filter(|(index, pattern)| {
            let mut pushable = self.scope.policy.branches().iter().filter_map(|it| self.named(it));
            pattern.includes
                && pushable.any(|it| self.may_share([&pattern.text, it, &wanted], *index, budget))
        });
        open.map(|(_, pattern)| pattern.text.as_str()).collect()
    }

    /// A policy's pattern, with `@default` replaced by the branch's name.
    fn named(&self, pattern: &'a str) -> Option<&'a str> {
        if pattern == "@default" { self.scope.default_branch } else { Some(pattern) }
    }

    /// False only where it can be shown that none of these branches matches all of `patterns`.
    /// The first of them is the filter's pattern at `index`.
    fn may_share(&self, patterns: [&str; 3], index: usize, budget: &Budget) -> bool {
        if let Some(name) = patterns.iter().find(|it| !it.contains(WILDCARDS)) {
            return self.has(name, budget) && patterns.iter().all(|it| may_overlap(it, name));
        }
        let later = self.filter[index..].iter().take_while(|_| budget.spend(0));
        let excluded = later.filter(|it| !it.includes).map(|it| it.text.as_str());
        let mut closed = self.scope.policy.protected().iter().map(String::as_str).chain(excluded);
        patterns.iter().all(|a| patterns.iter().all(|b| may_overlap(a, b)))
            && !closed.any(|outer| patterns.iter().any(|inner| covers(outer, inner)))
    }
}

impl Pattern {
    fn matches(&self, name: &str) -> bool {
        match &self.regex {
            Some(regex) => regex.is_match(name),
            None if self.text == "**" || self.text == name => true,
            None => self.includes && self.text.contains(WILDCARDS),
        }
    }
}

/// In GitHub's filters, `?`, `+` and `[…]` mean what they do in a regular expression.
fn regex(pattern: &str) -> Option<Regex> {
    let mut source = String::new();
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '*' if characters.next_if_eq(&'*').is_some() => source.push_str(".*"),
            '*' => source.push_str("[^/]*"),
            '?' | '+' | '[' | ']' | '-' => source.push(character),
            '\\' => source.push_str(&regex::escape(&characters.next()?.to_string())),
            _ => source.push_str(&regex::escape(&character.to_string())),
        }
    }
    Regex::new(&format!("^{source}$")).ok()
}

/// What every name that matches the pattern starts with.
fn fixed_start(pattern: &str) -> &str {
    let Some(end) = pattern.find(WILDCARDS) else { return pattern };
    let mut start = pattern[..end].chars();
    if pattern[end..].starts_with('?') {
        start.next_back();
    }
    start.as_str()
}

fn may_match_slash(pattern: &str) -> bool {
    pattern.contains('/') || pattern.contains("**")
}

fn may_overlap(a: &str, b: &str) -> bool {
    let (start_a, start_b) = (fixed_start(a), fixed_start(b));
    (start_a.starts_with(start_b) || start_b.starts_with(start_a))
        && (may_match_slash(a) || !start_b.contains('/'))
}

/// Whether `outer` is sure to match every name that `inner` matches.
fn covers(outer: &str, inner: &str) -> bool {
    let start = fixed_start(outer);
    let rest = inner.strip_prefix(start).filter(|_| fixed_start(inner).starts_with(start));
    match (&outer[start.len()..], rest) {
        ("**", Some(_)) => true,
        ("*", Some(rest)) => !may_match_slash(rest),
        _ => outer == inner && !outer.contains(['?', '+', '{']),
    }
}
