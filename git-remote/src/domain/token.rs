//! Making credentials, and the digests that are stored in their place.

use aws_lc_rs::{digest, rand};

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_long_and_use_the_whole_alphabet() {
        assert!(generate(KEY_PREFIX).strip_prefix("vbk_").is_some_and(|rest| rest.len() == 40));
        assert_eq!(std::collections::BTreeSet::from_iter(random_text(10_000).chars()).len(), 32);
    }
}
