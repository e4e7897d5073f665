//! API requests that carry an `Idempotency-Key`, and so are carried out once.

use serde_json::Value;

use super::{Kind, PersonName, Result, Time, form::SubmissionState, token};

const MAX_KEY: usize = 255;

/// A request that carries an `Idempotency-Key`.
#[derive(Clone, Debug)]
pub(crate) struct KeyedRequest {
    pub caller: PersonName,
    /// Of the caller and the key.
    pub digest: String,
    /// A digest of the address and the body.
    pub content: String,
}

/// What is remembered of a keyed request that has not failed.
pub(crate) struct Record {
    pub content: String,
    pub state: SubmissionState,
    /// The id of the key, token or link that the latest answer showed.
    pub issued: Option<String>,
    /// How often that secret has been replaced.
    pub repeats: i64,
    pub created_at: Time,
}

/// A successful answer that shows no secret.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct KeptAnswer {
    pub status: u16,
    pub body: Vec<u8>,
}

/// The key in a header's value, which may be in quotes.
pub(crate) fn checked_key(key: &[u8]) -> Result<&[u8]> {
    let key = key.trim_ascii();
    let key = key.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(key);
    if !(1..=MAX_KEY).contains(&key.len()) || !key.iter().all(|b| (b' '..=b'~').contains(b)) {
        return Err(Kind::Invalid.error(format!(
                "An Idempotency-Key has 1 to {MAX_KEY} printable ASCII characters. Send one such as a UUID."
            )));
    }
    Ok(key)
}

impl KeyedRequest {
    /// Spaces and the order of fields in a JSON body make no difference.
    pub fn new(caller: PersonName, key: &[u8], address: &str, body: &[u8]) -> Result<Self> {
        let key = checked_key(key)?;
        let body = match serde_json::from_slice::<Value>(if body.is_empty() { b"{}" } else { body })
        {
            Ok(mut json) => {
                json.sort_all_objects();
                token::digest(json.to_string())
            }
            Err(_) => token::digest(body),
        };
        Ok(Self {
            digest: token::digest([caller.as_bytes(), b" ", key].concat()),
            content: token::digest(format!("{address} {body}")),
            caller,
        })
    }

    /// The same request, with its key meaning nothing outside `scope`.
    pub fn within(self, scope: &str) -> Self {
        Self { digest: token::digest(format!("{} {scope}", self.digest)), ..self }
    }

    /// Fails unless this is the request that its key was first sent with.
    pub fn check_repeats(&self, first: &Record) -> Result<()> {
        if first.content == self.content {
            return Ok(());
        }
        Err(Kind::Conflict.error(format!(
            "This Idempotency-Key was used at {} for another request, and nothing was done now. \
             Send that request unchanged, or use a new key.",
            first.created_at
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keyed(caller: &str, key: &str, address: &str, body: &str) -> Result<KeyedRequest> {
        KeyedRequest::new(caller.parse().unwrap(), key.as_bytes(), address, body.as_bytes())
    }

    #[test]
    fn a_key_is_its_callers_own_with_or_without_quotes() {
        let digest = |caller, key| keyed(caller, key, "/a", "").unwrap().digest;
        assert_eq!(digest("a", "k"), digest("a", " \"k\" "));
        assert!(digest("a", "k") != digest("b", "k") && digest("a", "k") != digest("a", "K"));
        for key in ["", "\"\"", "é", "a\tb", &"k".repeat(MAX_KEY + 1)] {
            assert!(keyed("a", key, "/a", "").is_err(), "{key}");
        }
    }

    #[test]
    fn only_the_address_and_the_meaning_of_the_body_tell_requests_apart() {
        let content = |address, body| keyed("a", "k", address, body).unwrap().content;
        assert_eq!(content("/a", r#"{"x":1,"y":2}"#), content("/a", "{ \"y\": 2,\n\"x\": 1 }"));
        assert_eq!(content("/a", ""), content("/a", "{}"));
        assert_ne!(content("/a", "{}"), content("/b", "{}"));
        assert_ne!(content("/a", r#"{"x":1}"#), content("/a", r#"{"x":2}"#));
    }
}
