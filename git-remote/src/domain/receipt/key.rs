//! Public keys as people keep them: in PEM, or in hex as `audit key` prints them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{Cause, Fault, envelope::decode};
use crate::domain::audit::PublicKey;

const BEGIN: &str = "-----BEGIN PUBLIC KEY-----";
const END: &str = "-----END PUBLIC KEY-----";
/// The DER that precedes the 32 bytes of an Ed25519 key in a SubjectPublicKeyInfo (RFC 8410).
const ED25519_PREFIX: [u8; 12] =
    [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0];
const ADVICE: &str = "Give what `vaubaan audit key --pem` or `vaubaan audit key` prints.";

pub(crate) fn to_pem(key: &PublicKey) -> String {
    let der = [&ED25519_PREFIX[..], &key.to_bytes()].concat();
    format!("{BEGIN}\n{}\n{END}\n", BASE64_STANDARD.encode(der))
}

/// Whether an argument is meant as a key, perhaps a mistyped one, and not as the name of a file.
pub(crate) fn is_key_text(argument: &str) -> bool {
    let is_hex = |word: &str| word.len() >= 32 && word.bytes().all(|b| b.is_ascii_hexdigit());
    argument.contains("-----BEGIN") || words(argument).next().is_some_and(is_hex)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ',' || c == '\u{feff}' || c.is_whitespace())
        .filter(|it| !it.is_empty())
}

/// One key or several. No fault quotes the text, which may be a secret.
pub(crate) fn read_keys(text: &str) -> Result<Vec<PublicKey>, Fault> {
    if text.contains("PRIVATE KEY") {
        return Err(private());
    }
    let keys: Result<Vec<_>, _> =
        match serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')) {
            Ok(Value::Object(answer)) => {
                answer.get("public_key").and_then(Value::as_str).into_iter().map(from_hex).collect()
            }
            _ if text.contains("-----BEGIN") => text.split(BEGIN).skip(1).map(from_pem).collect(),
            _ => words(text).map(from_hex).collect(),
        };
    Some(keys?).filter(|keys| !keys.is_empty()).ok_or_else(no_key)
}

pub(super) fn private() -> Fault {
    Cause::PrivateKey.fault(format!(
        "The key is a private key. Keep it secret: verifying needs only the public one. {ADVICE}"
    ))
}

fn no_key() -> Fault {
    Cause::BadKey
        .fault(format!("The key is neither a public key in PEM nor one of 64 hex digits. {ADVICE}"))
}

fn from_hex(word: &str) -> Result<PublicKey, Fault> {
    word.parse().map_err(|_| no_key())
}

/// `block` is what follows `BEGIN`.
fn from_pem(block: &str) -> Result<PublicKey, Fault> {
    let damaged =
        || Cause::BadKey.fault(format!("The key's PEM is cut short or damaged. {ADVICE}"));
    let der = block.split_once(END).and_then(|(body, _)| decode(body)).ok_or_else(damaged)?;
    let bytes = der.strip_prefix(&ED25519_PREFIX).ok_or_else(|| {
        Cause::BadKey
            .fault(format!("The key is not an Ed25519 key, so no gateway signs with it. {ADVICE}"))
    })?;
    hex::encode(bytes).parse().map_err(|_| damaged())
}
