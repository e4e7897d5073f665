//! Receipts: a gateway's signed statement that it landed a push. They are a stored format, described in
//! `docs/proof.md`.

mod envelope;
mod key;
mod statement;
#[cfg(test)]
mod tests;
mod verify;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use envelope::Envelope;
pub(crate) use key::{is_key_text, read_keys, to_pem};
pub(crate) use statement::{Finding, Issuer, LISTED_PATHS, Predicate, Record, Statement};
pub(crate) use verify::{Cause, Fault, MAX_BYTES, Tip, Verified, verify};

use super::{
    Kind, Result,
    push::{Push, Status},
    token,
};

/// The text of the policy that a receipt names.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = ReceiptPolicy)]
pub(crate) struct PolicyText {
    /// Of `text`, in hex.
    pub sha256: String,
    /// TOML, with all that the policy inherits, and with `{mission}` as it was written.
    pub text: String,
}

impl PolicyText {
    pub fn new(text: String) -> Self {
        Self { sha256: token::digest(&text), text }
    }
}

/// Only a landed push has a receipt.
pub(crate) fn check_landed(push: &Push) -> Result<()> {
    let (id, status) = (&push.id, push.status());
    let why = match status {
        Status::Landed => return Ok(()),
        _ if status.is_final() => format!(
            "Push {id} did not land ({status}), so it has no receipt. `vaubaan push show {id}` says why."
        ),
        _ => format!(
            "Push {id} has not landed ({status}), so it has no receipt yet. `vaubaan push wait {id}` waits for it."
        ),
    };
    Err(Kind::Conflict.error(why))
}
