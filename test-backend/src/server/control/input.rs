//! Reading and checking a control request, and the words for refusing one.

use std::fmt::Display;

use axum::body::Body;
use futures_util::StreamExt;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    Error,
    reply::{Outcome, Reply},
};

const MAX_BODY_BYTES: usize = 16 << 20;
/// A refusal can quote the request, so it is cut in the middle.
const MAX_REFUSAL_CHARS: usize = 2000;

/// Reads a body to its end even if it is too large, so that the client gets to read the answer.
pub(super) async fn read(body: Body) -> Outcome<Vec<u8>> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| unchanged(400, "the body ended early; send it again"))?;
        if bytes.len() <= MAX_BODY_BYTES {
            bytes.extend_from_slice(&chunk);
        }
    }
    if bytes.len() > MAX_BODY_BYTES {
        return Err(unchanged(413, "the body is over 16 MiB; push large files with git"));
    }
    Ok(bytes)
}

/// Reads JSON under any content type, since `curl -d` calls it a form. An empty body counts as `{}`.
pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Outcome<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii_end();
    serde_json::from_slice(if body.is_empty() { b"{}" } else { body }).map_err(not_understood)
}

/// For a route that takes nothing, where a field would be a misunderstanding.
pub(super) fn no_fields(body: &[u8]) -> Outcome<()> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct NoFields {}
    parse(body).map(|NoFields {}| ())
}

pub(super) fn not_understood(error: serde_json::Error) -> Reply {
    let advice = match error.is_data() {
        true => "correct the body, and send it again",
        false => r#"send one JSON object, as in curl -d '{"name": "acme/app"}'"#,
    };
    unchanged(400, format!("{error}; {advice}"))
}

/// The one of `words` that `value` is, in any letter case.
pub(super) fn one_of<'a>(field: &str, value: &str, words: &[&'a str]) -> Outcome<&'a str> {
    let found = words.iter().find(|word| word.eq_ignore_ascii_case(value.trim()));
    found.copied().ok_or_else(|| {
        invalid(format!("`{field}` is {value:?}; write one of {}", words.join(", ")))
    })
}

pub(super) fn filled<'a>(field: &str, value: &'a str) -> Outcome<&'a str> {
    match value.trim() {
        "" => Err(invalid(format!("`{field}` is empty; give it some text"))),
        _ => Ok(value),
    }
}

pub(super) fn login(text: &str) -> Outcome<&str> {
    match is_slug(text.strip_suffix("[bot]").unwrap_or(text)) {
        true => Ok(text),
        false => Err(invalid(format!(
            "{text:?} is not a login; write up to 100 letters, digits, '-' and '_'"
        ))),
    }
}

/// Whether `text` could be the name of a user, an organization or a team.
pub(super) fn is_slug(text: &str) -> bool {
    (1..=100).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

pub(super) fn refusal(error: Error) -> Reply {
    match error {
        Error::NoRepository(_) | Error::NoPullRequest(_) | Error::NoIssue(_) => {
            unchanged(404, error)
        }
        Error::NoBranch(_) | Error::NoInstallation(_) => unchanged(404, error),
        Error::Exists(_) | Error::CannotMerge(_) => unchanged(409, error),
        Error::BadName(_) => invalid(error),
        Error::Git(said) => invalid(format!("git refused it ({said}); correct what git names")),
        _ => error.into(),
    }
}

pub(super) fn invalid(why: impl Display) -> Reply {
    unchanged(422, why)
}

pub(super) fn unchanged(status: u16, why: impl Display) -> Reply {
    let mut why: Vec<char> = why.to_string().chars().collect();
    if why.len() > MAX_REFUSAL_CHARS {
        why.splice(MAX_REFUSAL_CHARS / 2..why.len() - MAX_REFUSAL_CHARS / 2, ['…']);
    }
    Reply::error(status, &format!("Nothing was changed: {}.", String::from_iter(why)))
}
