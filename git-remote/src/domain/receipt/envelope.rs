//! The DSSE envelope around a statement.

use aws_lc_rs::signature::Ed25519KeyPair;
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::domain::audit::PublicKey;

pub(super) const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

/// A DSSE envelope.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Receipt)]
pub(crate) struct Envelope {
    /// An in-toto statement, in base64.
    pub(super) payload: String,
    /// `application/vnd.in-toto+json`.
    pub(super) payload_type: String,
    #[serde(default)]
    pub(super) signatures: Vec<Signature>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = ReceiptSignature)]
pub(super) struct Signature {
    /// The signer's public key, in hex. It is not signed, so it only says which key to try.
    pub keyid: Option<String>,
    /// Ed25519, in base64.
    pub sig: String,
}

impl Envelope {
    /// `statement` is in-toto's JSON.
    pub fn sign(key: &Ed25519KeyPair, statement: &[u8]) -> Self {
        let signature = Signature {
            keyid: Some(PublicKey::of(key).to_string()),
            sig: BASE64_STANDARD.encode(key.sign(&message(PAYLOAD_TYPE, statement))),
        };
        Self {
            payload: BASE64_STANDARD.encode(statement),
            payload_type: PAYLOAD_TYPE.to_owned(),
            signatures: vec![signature],
        }
    }

    /// As it is stored and handed out: one line of JSON.
    pub fn to_text(&self) -> String {
        format!("{}\n", json!(self))
    }
}

/// What DSSE signs. It starts with a letter, and what a checkpoint signs starts with a digit, so
/// neither signature can pass as the other.
pub(super) fn message(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    let head = format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len());
    [head.as_bytes(), payload].concat()
}

/// Reads base64 in the standard or the URL-safe alphabet, with or without padding and line breaks.
pub(super) fn decode(text: &str) -> Option<Vec<u8>> {
    let standard = String::from_iter(text.split_whitespace()).replace('-', "+").replace('_', "/");
    BASE64_STANDARD_NO_PAD.decode(standard.trim_end_matches('=')).ok()
}
