//! Reading a JSON Web Token, and the checks that need no trust.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, AlgorithmFamily};
use serde_json::{Map, Value, json};

use super::{Claims, KeySet};
use crate::domain::{Error, Kind, Result, Time, text, token};

const MAX_LENGTH: usize = 16 << 10;
/// How far an issuer's clock may be ahead.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

/// A token that is well formed and within its time. Nothing that it says has been verified.
pub(crate) struct Jwt {
    /// The header and the payload, as they were signed.
    signed: String,
    signature: String,
    algorithm: Algorithm,
    key_id: Option<String>,
    pub(super) claims: Claims,
    /// The same for every encoding and signature of the token.
    pub(super) digest: String,
    pub(super) expires_at: Time,
}

pub(super) fn refusal(why: impl Into<String>) -> Error {
    Kind::Unauthenticated.error(why)
}

fn object(part: &str) -> Option<Map<String, Value>> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok()
}

impl Jwt {
    pub fn read(text: &str, now: Time) -> Result<Self> {
        let malformed = || {
            let what = match text {
                _ if text.starts_with(token::KEY_PREFIX) => "an agent's key".to_owned(),
                _ if text.starts_with(token::TOKEN_PREFIX) => "a person's API token".to_owned(),
                _ => format!("not a JWT of up to {}", text::size(MAX_LENGTH as u64)),
            };
            refusal(format!("That is {what}. Send the workload's OIDC token as the Bearer token."))
        };
        let parts = text.rsplit_once('.').filter(|_| text.len() <= MAX_LENGTH);
        let (signed, signature) = parts.ok_or_else(malformed)?;
        let (header, payload) = signed.split_once('.').ok_or_else(malformed)?;
        let (header, payload) = object(header).zip(object(payload)).ok_or_else(malformed)?;
        Ok(Self {
            algorithm: algorithm(&header, signature)?,
            expires_at: check_times(&payload, now)?,
            signed: signed.to_owned(),
            signature: signature.to_owned(),
            key_id: header.get("kid").and_then(Value::as_str).map(str::to_owned),
            claims: Claims::new(&payload),
            digest: digest(payload),
        })
    }

    pub fn issuer(&self) -> String {
        self.claims.text("iss").unwrap_or_default()
    }

    /// Whether the set has the key that the token names. For a token that names none, whether one of them signed it.
    pub fn has_key_in(&self, keys: &KeySet) -> bool {
        match self.key_id.as_deref() {
            None => self.is_signed_by(keys),
            id => keys.candidates(self.algorithm, id).next().is_some(),
        }
    }

    pub(super) fn is_signed_by(&self, keys: &KeySet) -> bool {
        let Self { signed, signature, algorithm, key_id, .. } = self;
        keys.candidates(*algorithm, key_id.as_deref()).any(|key| {
            jsonwebtoken::crypto::verify(signature, signed.as_bytes(), &key, *algorithm)
                .unwrap_or(false)
        })
    }
}

fn algorithm(header: &Map<String, Value>, signature: &str) -> Result<Algorithm> {
    let name = header.get("alg").and_then(Value::as_str).unwrap_or("none");
    if name.eq_ignore_ascii_case("none") || signature.is_empty() {
        return Err(refusal(
            "The token is unsigned. Send it as its issuer gave it, with its signature.",
        ));
    }
    if header.contains_key("crit") {
        return Err(refusal(
            "The token's header demands an extension (`crit`). Have its issuer give a plain JWT.",
        ));
    }
    let algorithm = name.parse().ok().filter(|it: &Algorithm| it.family() != AlgorithmFamily::Hmac);
    algorithm.ok_or_else(|| {
        refusal(format!(
            "The token is signed with {:?}, which is not accepted. Have its issuer sign with a published key, as in RS256 or ES256.",
            text::cut(name, 20)
        ))
    })
}

/// Gives the token's end.
fn check_times(payload: &Map<String, Value>, now: Time) -> Result<Time> {
    let time = |name: &str| {
        let seconds = payload.get(name).map(|value| {
            value.as_f64().ok_or_else(|| {
                refusal(format!("The token's `{name}` is not a number of seconds. Get a new token from its issuer."))
            })
        });
        seconds.transpose().map(|it| it.map(|seconds| Time::from_millis((seconds * 1e3) as i64)))
    };
    let end = time("exp")?.ok_or_else(|| {
        refusal("The token has no expiry (`exp`). Use one that has, such as a projected service account token.")
    })?;
    if end <= now {
        return Err(refusal(format!("The token expired at {end}. Get a new one from its issuer.")));
    }
    match time("nbf")?.max(time("iat")?) {
        Some(start) if now + CLOCK_SKEW < start => Err(refusal(format!(
            "The token is not valid yet: it starts at {start}, and the gateway's time is {now}. Wait, or correct the clock that is wrong."
        ))),
        _ => Ok(end),
    }
}

/// Of the token's issuer and id, or of all its claims if it has no id.
fn digest(payload: Map<String, Value>) -> String {
    let mut content = match payload.get("jti").and_then(Value::as_str) {
        Some(id) if !id.is_empty() => json!([payload.get("iss"), id]),
        _ => Value::Object(payload),
    };
    content.sort_all_objects();
    token::digest(content.to_string())
}
