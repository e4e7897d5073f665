//! Texts that are known only in part, or that have several possible values.
//!
//! A part that is known only when the job runs is written as one character of [`UNKNOWNS`].

use super::files::Budget;

pub(super) const UNKNOWN: char = '\u{fffc}';
/// Stands for the name of the agent's branch or commit.
pub(super) const HEAD: char = '\u{fffb}';
/// Stands for the name of the branch or commit that a pull request is to be merged into.
pub(super) const BASE: char = '\u{fffa}';
pub(super) const UNKNOWNS: [char; 3] = [UNKNOWN, HEAD, BASE];

/// Up to this many combinations of values are all tried.
const MAX_COMBINATIONS: usize = 64;

/// The values that a text can have. Never empty.
pub(super) type Choices = Vec<String>;

pub(super) fn unknown() -> Choices {
    vec![UNKNOWN.into()]
}

pub(super) fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWNS)
}

/// Each item of `left` with each of `right`. Where those are too many, enough pairs to use every
/// item once.
pub(super) fn pairs<'a, A, B>(left: &'a [A], right: &'a [B]) -> Vec<(&'a A, &'a B)> {
    if left.len() * right.len() <= MAX_COMBINATIONS {
        return left.iter().flat_map(|a| right.iter().map(move |b| (a, b))).collect();
    }
    left.iter().cycle().zip(right.iter().cycle()).take(left.len().max(right.len())).collect()
}

pub(super) fn concat(left: &[String], right: &[String], budget: &Budget) -> Choices {
    let joined = pairs(left, right)
        .into_iter()
        .map(|(a, b)| budget.spend(a.len() + b.len()).then(|| format!("{a}{b}")));
    joined.collect::<Option<_>>().map_or_else(unknown, distinct)
}

pub(super) fn distinct(mut choices: Choices) -> Choices {
    choices.sort();
    choices.dedup();
    if choices.is_empty() { unknown() } else { choices }
}

/// Whether `word` is one of the words of `list`, which spaces separate.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// The text for people: each unknown part is written as `*`.
pub(super) fn shown(text: &str) -> String {
    text.replace(UNKNOWNS, "*")
}
