//! The description of a pull request, in GitHub's Markdown: the warnings, then the agent's own text.

use std::sync::LazyLock;

use regex::Regex;

use super::Warning;
use crate::domain::text;

/// GitHub's limit, in characters.
pub(super) const MAX_BODY: usize = 65_536;
/// The rules that are listed, and the bytes that their items share.
const MAX_RULES: usize = 20;
const ITEM_BYTES: usize = 16_000;
/// The most bytes of one name, reason or sentence.
const MAX_TEXT: usize = 500;

const HEADING: &str = "### Warnings from vaubaan\n\n\
    The gateway found these in the pushes that brought this work. They stopped nothing, so read them before you merge.\n";
const DIVIDER: &str = "\n---\n\n";
const CUT: &str = "\n\n(The description was cut to fit.)";

/// A keyword with which GitHub closes the issue that follows it. It does so even for quoted code, once
/// the description has become a commit's message.
static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b([\s:]*\S*?(?:#|gh-|/issues/|/pull/)\d)",
    )
    .expect("the pattern is valid")
});

/// The warnings come first, since Markdown that is left open hides only what follows it.
pub(crate) fn body(warnings: &[Warning], own: Option<String>) -> Option<String> {
    if warnings.is_empty() {
        return own;
    }
    let mut body = HEADING.to_owned();
    let listed = &warnings[..warnings.len().min(MAX_RULES)];
    body.extend(listed.iter().map(|warning| section(warning, ITEM_BYTES / listed.len())));
    if warnings.len() > listed.len() {
        body += &format!("\nAnd {}.\n", text::count(warnings.len() - listed.len(), "more rule"));
    }
    if let Some(own) = own.filter(|own| !own.trim().is_empty()) {
        body += DIVIDER;
        body += &own;
    }
    if body.chars().count() > MAX_BODY {
        body = body.chars().take(MAX_BODY - CUT.len()).chain(CUT.chars()).collect();
    }
    Some(body)
}

/// A description without `warnings`, if it starts with them as `body` wrote them.
pub(crate) fn without_warnings(warnings: &[Warning], description: &str) -> String {
    // A description that was saved in a browser has CRLF.
    let text = description.replace("\r\n", "\n");
    match body(warnings, None).and_then(|start| text.strip_prefix(start.trim_end())) {
        Some(rest) => rest.trim_start().strip_prefix(DIVIDER.trim_start()).unwrap_or(rest).into(),
        None => description.to_owned(),
    }
}

/// One rule, with as many of its items as fit `room` bytes.
fn section(warning: &Warning, mut room: usize) -> String {
    let mut section = format!("\n{}: {}\n\n", code(&warning.rule), prose(&warning.reason));
    let mut unlisted = warning.unlisted + warning.items.len();
    for (item, push) in &warning.items {
        let line = format!("- {} (push `{push}`)\n", code(item));
        let Some(left) = room.checked_sub(line.len()) else { break };
        (room, unlisted) = (left, unlisted - 1);
        section += &line;
    }
    if unlisted > 0 {
        section += &format!("- and {unlisted} more\n");
    }
    section
}

/// One code span, in which GitHub reads no markup, link or mention.
fn code(text: &str) -> String {
    let line = text::plain(text).replace('`', "'");
    format!("` {} `", text::cut(&CLOSING.replace_all(&line, "\"$1\"$2"), MAX_TEXT))
}

/// A sentence as it is if it has only words and simple punctuation, and otherwise as code.
fn prose(text: &str) -> String {
    let is_word = |word: &str| {
        word.trim_end_matches(['.', ',', ';']).chars().all(|c| c.is_alphanumeric() || c == '\'')
    };
    if text.split(' ').all(is_word) { text::cut(text, MAX_TEXT) } else { code(text) }
}
