//! An issuer's public keys.

use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, jwk::Jwk};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::domain::{Kind, Result};

/// A token without a `kid` is tried with each key, so only this many count.
const MAX_KEYS: usize = 100;
const MAX_STORED: usize = 256 << 10;

/// A JSON Web Key Set. Keys of unknown kinds are passed over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct KeySet {
    #[schema(value_type = Vec<Object>)]
    pub keys: Vec<Value>,
}

impl KeySet {
    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|why| {
            Kind::Invalid.error(format!(
                "The issuer's keys cannot be read: {why}. Give the JSON at its jwks_uri, which has a list `keys`."
            ))
        })
    }

    /// The public keys that can have made a signature. A token that names no key may have any.
    pub fn candidates(
        &self,
        algorithm: Algorithm,
        key_id: Option<&str>,
    ) -> impl Iterator<Item = DecodingKey> {
        self.public_keys()
            .filter(move |(id, _)| key_id.is_none() || id.as_deref() == key_id)
            .map(|(_, key)| key)
            .filter(move |key| key.family() == algorithm.family())
    }

    fn public_keys(&self) -> impl Iterator<Item = (Option<String>, DecodingKey)> {
        let for_signing = self.keys.iter().take(MAX_KEYS).filter(|key| key["use"] != "enc");
        for_signing.filter_map(|key| {
            let jwk = Jwk::deserialize(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok()?;
            (key.family() != AlgorithmFamily::Hmac).then_some((jwk.common.key_id, key))
        })
    }

    /// Fails for a set that is not fit to be stored, and shown to auditors.
    pub(super) fn check(&self) -> Result<()> {
        let size: usize = self.keys.iter().map(|key| key.to_string().len()).sum();
        let why = if self.keys.iter().any(|key| key.get("d").or(key.get("k")).is_some()) {
            "The issuer's keys include a private or shared key. Give only the public keys at its jwks_uri."
                .to_owned()
        } else if self.keys.len() > MAX_KEYS || size > MAX_STORED {
            let most = crate::domain::text::size(MAX_STORED as u64);
            format!(
                "A trust holds at most {MAX_KEYS} keys and {most} of them. Give only those in use."
            )
        } else if self.public_keys().next().is_none() {
            "The issuer's keys include no RSA, EC or Ed25519 key for signatures. Give the JSON at its jwks_uri."
                .to_owned()
        } else {
            return Ok(());
        };
        Err(Kind::Invalid.error(why))
    }
}
