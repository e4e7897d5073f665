//! What the `${{ }}` expressions of a workflow read.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use super::platform::Platform;
use crate::text::regex;

/// Splits a text at its first expression: what is before it, its source, and what follows. A `}}`
/// inside quotes does not end an expression.
pub(crate) fn split_first(text: &str) -> Option<(&str, &str, &str)> {
    let (before, body) = text.split_once("${{")?;
    let mut quoted = false;
    let end = body.char_indices().find(|&(index, character)| {
        quoted ^= character == '\'';
        !quoted && body[index..].starts_with("}}")
    });
    let (source, after) = body.split_at(end.map_or(body.len(), |(index, _)| index));
    Some((before, source.trim(), after.strip_prefix("}}").unwrap_or(after)))
}

/// The expressions in a text, with `a['b']` written as `a.b`.
fn expressions(text: &str) -> impl Iterator<Item = String> {
    static INDEX: LazyLock<Regex> =
        LazyLock::new(|| regex(r"\s*\[\s*'([A-Za-z0-9_-]+)'\s*\]|\s*\.\s*"));
    let mut rest = text;
    std::iter::from_fn(move || {
        let source;
        (_, source, rest) = split_first(rest)?;
        Some(INDEX.replace_all(source, ".$1").into_owned())
    })
}

/// The names of the secrets that the texts read, in upper case. An empty name stands for all of them.
pub(crate) fn secrets<'a>(
    texts: impl IntoIterator<Item = &'a str>,
    platform: &Platform,
) -> BTreeSet<String> {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?i)(?:^|[^A-Z0-9_.'-])(?:secrets(?-u:\b)(?:\.([A-Z0-9_-]+))?|(github\.token)(?-u:\b))",
        )
    });
    let mut names = BTreeSet::new();
    for expression in texts.into_iter().flat_map(expressions) {
        let unquoted = Vec::from_iter(expression.split('\'').step_by(2)).join(" ");
        let unquoted = platform.with_github_context(&unquoted);
        names.extend(SECRET.captures_iter(&unquoted).map(|found| {
            found
                .get(1)
                .or(found.get(2))
                .map_or(String::new(), |name| name.as_str().to_uppercase().replace('.', "_"))
        }));
    }
    names
}

/// The expressions in a script whose value is free text that someone else chooses.
pub(super) fn untrusted(script: &str, platform: &Platform) -> impl Iterator<Item = String> {
    static UNTRUSTED: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"(?i)github\.head_ref|(?:^|[^A-Z0-9_.])inputs\.|github\.event\.(?:inputs|client_payload)|",
            r"toJSON\(\s*github(?:\.event[^)]*)?\s*\)|github\.event[.\[][^ )]*",
            r"(?:title|body|message|name|email|label|ref|branch|description|homepage)(?-u:\b)",
        ))
    });
    expressions(script)
        .filter(|expression| UNTRUSTED.is_match(&platform.with_github_context(expression)))
}

/// Whether a checkout's `ref` or `repository` names the head of a pull request.
pub(super) fn names_pull_request_head(text: &str) -> bool {
    let text = expressions(text).collect::<String>().to_lowercase() + text;
    ["pull_request.head", "head_ref", "head_sha", "head_branch", "merge_commit_sha", "refs/pull/"]
        .iter()
        .any(|marker| text.contains(marker))
}
