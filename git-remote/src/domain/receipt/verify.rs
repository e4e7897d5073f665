//! Checking a receipt with nothing but a public key.

use std::collections::BTreeSet;

use aws_lc_rs::signature::Ed25519KeyPair;
use serde::{Deserialize, Serialize};
use serde_json::{Value, error::Category};

use super::{
    Envelope, Statement,
    envelope::{PAYLOAD_TYPE, decode, message},
    key,
    statement::{PREDICATE_TYPE, STATEMENT_TYPE},
};
use crate::domain::{audit::PublicKey, text, why::CommitPrefix};

/// Several times the receipt of the largest push.
pub(crate) const MAX_BYTES: u64 = 64 << 20;
const MAX_SIGNATURES: usize = 16;
/// As git abbreviates. Fewer would match by chance among the tips of a large push.
const FEWEST_DIGITS: usize = 7;
const GET_IT_AGAIN: &str = "Get it again with `vaubaan push receipt ID`.";

/// Why a receipt was not accepted.
#[derive(Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Fault {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Unreadable,
    NotAReceipt,
    Cut,
    Edited,
    Unsigned,
    OtherType,
    BadKey,
    PrivateKey,
    WrongKey,
    OtherCommit,
    NotReviewed,
}

impl Cause {
    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault { cause: self, message: message.into() }
    }
}

/// A receipt that one of the given keys signed.
#[derive(Debug)]
pub(crate) struct Verified {
    pub key: PublicKey,
    pub statement: Statement,
    /// The statement with every field that was signed, those of later releases too.
    pub as_signed: Value,
}

/// The tip that a commit id names.
#[derive(Debug, Serialize)]
pub(crate) struct Tip {
    pub id: String,
    pub refs: Vec<String>,
}

/// Nothing in the payload is read before its signature is checked.
pub(crate) fn verify(receipt: &str, keys: &[PublicKey]) -> Result<Verified, Fault> {
    let envelope = read_envelope(receipt)?;
    check_type("payload", &envelope.payload_type, PAYLOAD_TYPE)?;
    let payload = decode(&envelope.payload).ok_or_else(|| {
        Cause::Edited.fault(format!(
            "The receipt was edited or cut: its payload is not base64. {GET_IT_AGAIN}"
        ))
    })?;
    let key = signer(&envelope, &payload, keys)?;
    let unreadable = |why: serde_json::Error| {
        Cause::NotAReceipt.fault(format!(
            "The signature is good, but what was signed is not a receipt ({}). If a newer vaubaan \
             wrote it, verify it with that version.",
            text::cut(&why.to_string(), 200)
        ))
    };
    let as_signed: Value = serde_json::from_slice(&payload).map_err(unreadable)?;
    let field = |name: &str| as_signed[name].as_str().unwrap_or_default();
    check_type("statement", field("_type"), STATEMENT_TYPE)?;
    check_type("predicate", field("predicateType"), PREDICATE_TYPE)?;
    let statement = Statement::deserialize(&as_signed).map_err(unreadable)?;
    Ok(Verified { key, statement, as_signed })
}

fn read_envelope(receipt: &str) -> Result<Envelope, Fault> {
    let receipt = receipt.trim_start_matches('\u{feff}').trim();
    let not_a_receipt = || {
        Cause::NotAReceipt.fault(
            "This is not a receipt, which is a JSON object with `payload`, `payloadType` and \
             `signatures`. `vaubaan push receipt ID` prints one.",
        )
    };
    if receipt.is_empty() {
        return Err(Cause::Cut.fault(format!("The receipt is empty. {GET_IT_AGAIN}")));
    } else if !receipt.starts_with('{') {
        return Err(not_a_receipt());
    }
    serde_json::from_str(receipt).map_err(|why| match why.classify() {
        Category::Eof => Cause::Cut.fault(format!(
            "The receipt is cut short: it ends in the middle of its JSON. {GET_IT_AGAIN}"
        )),
        Category::Syntax => Cause::Edited
            .fault(format!("The receipt is damaged: it is not valid JSON ({why}). {GET_IT_AGAIN}")),
        Category::Data | Category::Io => not_a_receipt(),
    })
}

fn check_type(part: &str, found: &str, expected: &str) -> Result<(), Fault> {
    if found == expected {
        return Ok(());
    }
    Err(Cause::OtherType.fault(format!(
        "This is not a receipt that this vaubaan knows: its {part} type is {:?}, not {expected}. \
         Check that it is the right file.",
        text::cut(found, 100)
    )))
}

/// The one of `keys` that signed. A `keyid` is used only to say why none did.
fn signer(envelope: &Envelope, payload: &[u8], keys: &[PublicKey]) -> Result<PublicKey, Fault> {
    let count = envelope.signatures.len();
    if count == 0 {
        let why = format!("The receipt has no signature, so it proves nothing. {GET_IT_AGAIN}");
        return Err(Cause::Unsigned.fault(why));
    } else if count > MAX_SIGNATURES {
        let why = format!(
            "The receipt has {count} signatures, and the limit is {MAX_SIGNATURES}. {GET_IT_AGAIN}"
        );
        return Err(Cause::Edited.fault(why));
    }
    let message = message(&envelope.payload_type, payload);
    let signatures = Vec::from_iter(envelope.signatures.iter().filter_map(|it| decode(&it.sig)));
    let has_signed = |key: &&PublicKey| signatures.iter().any(|it| key.has_signed(&message, it));
    if let Some(key) = keys.iter().find(has_signed) {
        return Ok(key.clone());
    }
    let named = envelope.signatures.iter().filter_map(|it| it.keyid.as_ref()?.parse().ok());
    let named: Vec<PublicKey> = named.collect();
    // A gateway's private key is 64 hex digits too, so no fault quotes the keys that were given.
    let public_half = |seed: &PublicKey| {
        Ed25519KeyPair::from_seed_unchecked(&seed.to_bytes()).ok().map(|it| PublicKey::of(&it))
    };
    if keys.iter().filter_map(public_half).any(|key| named.contains(&key)) {
        return Err(key::private());
    }
    Err(match named.iter().find(has_signed) {
        Some(other) => Cause::WrongKey.fault(format!(
            "Wrong key: the receipt was signed by key {other}, which you did not give. If the gateway's \
             key was replaced, or its replicas have keys of their own, give each with --key. Take keys \
             only from the gateway, never from a receipt."
        )),
        None if named.is_empty() => Cause::Edited.fault(format!(
            "The signature does not match, and names no key: the receipt was edited, or the key is \
             the wrong one. {GET_IT_AGAIN}"
        )),
        None => Cause::Edited.fault(format!(
            "The receipt was edited after it was signed: its signature does not match its payload. {GET_IT_AGAIN}"
        )),
    })
}

impl Verified {
    /// The tip with this id that the push reviewed and landed. An old id and a commit below a tip do not count.
    pub fn tip(&self, commit: &CommitPrefix) -> Result<Tip, Fault> {
        let (start, predicate) = (commit.to_string(), &self.statement.predicate);
        let tips = Vec::from_iter(self.statement.tips().filter(|(_, id)| id.starts_with(&start)));
        let ids = BTreeSet::from_iter(tips.iter().map(|(_, id)| *id));
        let was_old = |old: Option<pack_review::Oid>| {
            old.is_some_and(|it| it.to_string().starts_with(&start))
        };
        let why = match (ids.first(), predicate.updates.iter().find(|it| was_old(it.old))) {
            _ if start.len() < FEWEST_DIGITS || ids.len() > 1 => {
                format!(
                    "{start} is too short to name one commit. Give at least {FEWEST_DIGITS} digits, or its whole id."
                )
            }
            (Some(id), _) if !predicate.reviewed_tips.iter().any(|it| it.to_string() == *id) => {
                return Err(Cause::NotReviewed.fault(format!(
                    "The receipt is genuine, but push {} only pointed a ref at {start}, and did not review \
                     it. `vaubaan why {start}` finds the push that brought it, if one did.",
                    predicate.push
                )));
            }
            (Some(id), _) => {
                let refs = tips.iter().map(|(name, _)| (*name).to_owned()).collect();
                return Ok(Tip { id: (*id).to_owned(), refs });
            }
            (None, Some(update)) => format!(
                "The receipt is genuine, but does not name {start} as a commit that landed: {} was \
                 there before the push. `vaubaan why {start}` finds the push that brought it.",
                update.name
            ),
            (None, None) => format!(
                "The receipt is genuine, but does not name {start}: it is none of the tips that push {} \
                 landed, and commits below a tip do not count. `vaubaan why {start}` finds the push \
                 that brought it.",
                predicate.push
            ),
        };
        Err(Cause::OtherCommit.fault(why))
    }
}
