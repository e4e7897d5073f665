//! What is hashed, signed and exported. These are stored formats, described in `docs/audit.md`.

use std::{fmt, ops::Deref, str::FromStr};

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use super::Entry;
use crate::domain::{Time, token};

/// One line of an export.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum Line {
    Entry(Entry),
    Checkpoint(Checkpoint),
    Boundary(Boundary),
}

/// Each field as `LENGTH:TEXT,`, or `-,` if it is absent, so that no two lists give the same text.
fn frame(fields: &[Option<&str>]) -> String {
    let one = |field: &Option<&str>| match field {
        Some(text) => format!("{}:{text},", text.len()),
        None => "-,".to_owned(),
    };
    fields.iter().map(one).collect()
}

impl Entry {
    /// `previous` is empty for the first entry.
    pub fn hash_after(&self, previous: &str) -> String {
        let Self { seq, at, actor, action, mission, repository, push, detail, hash: _ } = self;
        token::digest(frame(&[
            Some("vaubaan-entry-1"),
            Some(previous),
            Some(&seq.to_string()),
            Some(&String::from(*at)),
            Some(actor),
            Some(action),
            mission.as_deref(),
            repository.as_deref(),
            push.as_deref(),
            Some(detail),
        ]))
    }
}

/// A gateway's signed statement that entry `seq` had this hash.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Checkpoint {
    pub seq: i64,
    pub hash: String,
    pub at: Time,
    /// It ends an export. No stored checkpoint does, so a file that is cut at one is not taken for whole.
    #[serde(rename = "final")]
    pub is_final: bool,
    pub public_key: String,
    pub signature: String,
}

/// The first of the texts that a signature covers, so that neither kind of line passes for the other.
const CHECKPOINT: &str = "vaubaan-checkpoint-1";
const BOUNDARY: &str = "vaubaan-boundary-1";

impl Checkpoint {
    pub fn sign(key: &Ed25519KeyPair, seq: i64, hash: String, at: Time, is_final: bool) -> Self {
        Self::sign_as(CHECKPOINT, key, seq, hash, at, is_final)
    }

    /// The key that signed it, unless the signature is false.
    pub(super) fn signer(&self) -> Option<PublicKey> {
        self.signer_as(CHECKPOINT)
    }

    fn sign_as(
        kind: &str,
        key: &Ed25519KeyPair,
        seq: i64,
        hash: String,
        at: Time,
        is_final: bool,
    ) -> Self {
        let public_key = PublicKey::of(key).0;
        let unsigned = Self { seq, hash, at, is_final, public_key, signature: String::new() };
        Self { signature: hex::encode(key.sign(unsigned.message(kind).as_bytes())), ..unsigned }
    }

    fn signer_as(&self, kind: &str) -> Option<PublicKey> {
        let key = UnparsedPublicKey::new(&ED25519, hex::decode(&self.public_key).ok()?);
        key.verify(self.message(kind).as_bytes(), &hex::decode(&self.signature).ok()?).ok()?;
        self.public_key.parse().ok()
    }

    fn message(&self, kind: &str) -> String {
        frame(&[
            Some(kind),
            Some(&self.seq.to_string()),
            Some(&self.hash),
            Some(&String::from(self.at)),
            Some(&self.is_final.to_string()),
        ])
    }
}

/// A gateway's signed statement that the log is divided after entry `seq`. A final one ends an archive. The
/// other kind is signed only when that archive's entries are removed, and starts every file that follows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Boundary(Checkpoint);

impl Boundary {
    pub fn sign(key: &Ed25519KeyPair, seq: i64, hash: String, at: Time, is_final: bool) -> Self {
        Self(Checkpoint::sign_as(BOUNDARY, key, seq, hash, at, is_final))
    }

    /// The key that signed it, unless the signature is false.
    pub(super) fn signer(&self) -> Option<PublicKey> {
        self.0.signer_as(BOUNDARY)
    }
}

impl Deref for Boundary {
    type Target = Checkpoint;

    fn deref(&self) -> &Checkpoint {
        &self.0
    }
}

/// An Ed25519 public key, in lower-case hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct PublicKey(String);

impl PublicKey {
    pub fn of(key: &Ed25519KeyPair) -> Self {
        Self(hex::encode(key.public_key()))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        hex::decode(&self.0).expect("a key is made only from bytes")
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, self.to_bytes()).verify(message, signature).is_ok()
    }
}

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = hex::decode(text.trim()).ok().filter(|bytes| bytes.len() == 32);
        let key = bytes.map(|bytes| Self(hex::encode(bytes)));
        key.ok_or("a public key is 64 hex digits, as `vaubaan audit key` prints it")
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::audit::Actor;

    /// The example in `docs/audit.md`. The digest is from `sha256sum`.
    #[test]
    fn the_hash_rule_never_changes() {
        let entry = Entry::new(Actor::Gateway, "mission.stopped")
            .mission(&"fix-ci".parse().unwrap())
            .detail(serde_json::json!({ "reason": "é" }));
        let entry = Entry { seq: 1, at: "2026-03-01T14:00:00Z".parse().unwrap(), ..entry };
        assert_eq!(
            entry.hash_after(""),
            "0b830520e387671ac9ffb9d9e0ea32445c907e73abb1ebaf34e1fbfaa05b4431"
        );
    }
}
