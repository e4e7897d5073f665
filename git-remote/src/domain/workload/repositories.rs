//! A template's repositories that are written with `{claims.NAME}`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Claims;
use crate::domain::{Kind, RepoPatterns, Result, text};

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{claims\.([!-z]{1,200})\}").expect("the pattern is valid"));

/// Whether it is meant to have a claim, since no repository's name has braces.
pub(crate) fn has_claim(pattern: &str) -> bool {
    pattern.contains(['{', '}'])
}

/// The pattern with wildcards in the place of its claims. Fails if no claims would make it a pattern.
pub(crate) fn widest(pattern: &str) -> Result<String> {
    let has_slash = PLACEHOLDER.replace_all(pattern, "").contains('/');
    let with_owner = PLACEHOLDER.replace(pattern, if has_slash { "*" } else { "*/*" });
    let mut filled = Vec::from_iter(PLACEHOLDER.replace_all(&with_owner, "*").chars());
    filled.dedup_by(|one, other| [*one, *other] == ['*'; 2]);
    let filled = String::from_iter(filled);
    RepoPatterns::parse(std::slice::from_ref(&filled)).map(|_| filled).map_err(|_| {
        Kind::Invalid.error(format!(
            "{:?} is not a repository. Write a claim as in {{claims.repository}} or acme/{{claims.kubernetes.io.namespace}}.",
            text::cut(pattern, 200)
        ))
    })
}

/// The pattern with each claim's text in its place. Fails for a claim that would reach more than one name.
pub(crate) fn fill(pattern: &str, claims: &Claims) -> Result<String> {
    let value = |found: &Captures| claims.text(&found[1]).filter(|value| is_name_part(value));
    if let Some(bad) = PLACEHOLDER.captures_iter(pattern).find(|found| value(found).is_none()) {
        return Err(Kind::Forbidden.error(format!(
            "The template takes a repository's name from the claim {}, which this token lacks or has with other text \
             than a plain name. Use another template, or ask an admin to change this one.",
            &bad[1]
        )));
    }
    Ok(PLACEHOLDER.replace_all(pattern, |found: &Captures| value(found).unwrap_or_default()).into())
}

/// No wildcard, and no ending that would name another repository.
fn is_name_part(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    !value.is_empty()
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
        && !lower.ends_with(".git")
        && !lower.ends_with(".wiki")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_is_filled_in_as_text_or_not_at_all() {
        let with = |value| {
            let claims = Claims::new(json!({ "a.b": { "C": value } }).as_object().unwrap());
            fill("acme/{claims.a.b.C}-*", &claims).ok()
        };
        assert_eq!(
            [with(json!("App")).unwrap(), with(json!(7)).unwrap()],
            ["acme/App-*", "acme/7-*"]
        );
        for value in ["*", "a?", "[a]", "{a,b}", "{claims.x}", "$0", "", " a", "a.GIT", "a.wiki"] {
            assert_eq!(with(json!(value)), None, "{value}");
        }
        assert_eq!([with(json!(null)), with(json!(["a"]))], [None, None]);
    }

    #[test]
    fn only_a_pattern_that_claims_can_complete_is_accepted() {
        for (pattern, expected) in [
            ("{claims.repository}", Some("*/*")),
            ("{claims.repository}.wiki", Some("*/*.wiki")),
            ("{claims.a}/{claims.b}-{claims.c}", Some("*/*-*")),
            ("acme/box*{claims.a}{claims.b}", Some("acme/box*")),
            ("acme/box*", Some("acme/box*")),
            ("{claim.repository}", None),
            ("acme/{claims.}", None),
            ("acme/{claims.a", None),
            ("a/b/{claims.c}", None),
        ] {
            assert_eq!(widest(pattern).ok().as_deref(), expected, "{pattern}");
        }
    }
}
