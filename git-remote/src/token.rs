//! Making and reading credentials, and the digests that are stored in their place.

use aws_lc_rs::{digest, rand};
use axum::http::{HeaderMap, header};

/// An agent's key.
pub(crate) const KEY_PREFIX: &str = "vbk_";
/// A person's API token.
pub(crate) const TOKEN_PREFIX: &str = "vbt_";

/// Lower-case letters and digits, five random bits each.
pub(crate) fn random_text(length: usize) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let mut bytes = vec![0; length];
    rand::fill(&mut bytes).expect("the system's random source does not fail");
    bytes.iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

/// A new credential of 200 random bits.
pub(crate) fn generate(prefix: &str) -> String {
    format!("{prefix}{}", random_text(40))
}

/// SHA-256, in hex.
pub(crate) fn digest(data: impl AsRef<[u8]>) -> String {
    hex::encode(digest::digest(&digest::SHA256, data.as_ref()))
}

/// What a request's `Authorization` header gives under `scheme`.
pub(crate) fn presented<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then(|| value.trim())
}
