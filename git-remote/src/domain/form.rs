//! What the gateway remembers of the console's forms.

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey},
    digest,
};

use super::token;

/// How far a form that was sent has got. A form that was refused has no state, and may be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum SubmissionState {
    Running,
    Done,
    /// It ended in a fault of the gateway's or of GitHub's, perhaps after it had taken effect.
    Failed,
}

/// Encrypts a value under a random secret that the database does not hold.
pub(crate) struct Seal(String);

impl Seal {
    pub fn new(secret: impl Into<String>) -> Self {
        Self(secret.into())
    }

    /// What the sealed value is stored under. The key cannot be derived from it.
    pub fn digest(&self) -> String {
        token::digest(format!("find {}", self.0))
    }

    fn key(&self) -> Option<RandomizedNonceKey> {
        let key = digest::digest(&digest::SHA256, format!("seal {}", self.0).as_bytes());
        RandomizedNonceKey::new(&AES_256_GCM, key.as_ref()).ok()
    }

    pub fn close(&self, mut value: Vec<u8>) -> Option<Vec<u8>> {
        let nonce = self.key()?.seal_in_place_append_tag(Aad::empty(), &mut value).ok()?;
        value.extend(nonce.as_ref());
        Some(value)
    }

    /// `None` if the value was sealed under another secret, or has been changed.
    pub fn open(&self, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let (value, nonce) = sealed.split_last_chunk_mut::<NONCE_LEN>()?;
        Some(self.key()?.open_in_place(Nonce::from(&*nonce), Aad::empty(), value).ok()?.to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_secret_opens_a_sealed_value() {
        let seal = Seal::new("secret");
        let sealed = seal.close(b"a value".to_vec()).unwrap();
        assert!(!sealed.windows(7).any(|part| part == b"a value"));
        assert_eq!(seal.open(sealed.clone()).unwrap(), b"a value");
        assert_eq!(Seal::new(seal.digest()).open(sealed.clone()), None);
        assert_eq!([seal.open(sealed[1..].to_vec()), seal.open(Vec::new())], [None, None]);
    }
}
