//! Moving refs at the forge.

use std::{collections::BTreeMap, fs::File, sync::Arc};

use github_client::{Error::Lost, PushReport, PushRequest, RefCommand};
use pack_review::{Oid, Update};

use super::Remote;
use crate::domain::{
    Error, ForgeKind, Result,
    push::{Cause, Refusal},
};

/// A compare-and-swap on one ref: its name, its old id and its new id. `None` is a ref that does not exist.
type RefChange<'a> = (&'a String, Option<Oid>, Option<Oid>);

pub(crate) enum Sent {
    /// Every ref moved. With the forge's `remote:` lines.
    Accepted(Vec<String>),
    /// No ref moved. If `transient`, the forge was busy.
    Declined { why: Refusal, transient: bool },
    /// No ref moved, because the ref `name` needs a permission for workflows that the gateway's credential lacks.
    NeedsWorkflows { why: Refusal, name: String },
    /// No whole answer came, or a server error did, so the refs may have moved, or may yet move.
    Unanswered(Refusal),
    /// The forge refused one ref and moved another, as git does if it lacks an object.
    InPart(Refusal),
}

impl Sent {
    /// Why the refs are not known to have moved.
    pub fn refusal(self) -> Option<Refusal> {
        match self {
            Self::Accepted(_) => None,
            Self::Declined { why, .. }
            | Self::NeedsWorkflows { why, .. }
            | Self::Unanswered(why)
            | Self::InPart(why) => Some(why),
        }
    }
}

impl Remote {
    /// Makes all the changes or none, if the forge has their objects. After an `Err`, certainly none was made.
    pub async fn send(
        &self,
        changes: Vec<RefChange<'_>>,
        pack: Option<Arc<File>>,
        options: &[String],
    ) -> Result<Sent> {
        let command = |(name, old, new): RefChange| RefCommand {
            name: name.clone(),
            old: old.map(Into::into),
            new: new.map(Into::into),
        };
        let commands = changes.into_iter().map(command).collect();
        let request = PushRequest { commands, pack, options: options.to_vec() };
        match self.repository.push(request).await {
            Ok(PushReport::Accepted { messages }) => Ok(Sent::Accepted(messages)),
            Ok(PushReport::Declined { reasons, messages, transient }) => {
                Ok(declined(self.kind(), &reasons, messages, transient))
            }
            Err(error) if error.is_partial_push() => {
                Ok(Sent::InPart(Cause::Upstream.because(error.to_string())))
            }
            Err(lost @ Lost(_)) => Ok(Sent::Unanswered(Error::from(lost).into())),
            Err(error) => Err(error.into()),
        }
    }

    /// The first of `updates` for whose new id the forge lacks an object. No ref may start with `unused_prefix`.
    pub async fn first_incomplete<'a>(
        &self,
        updates: &[&'a Update],
        unused_prefix: &str,
    ) -> Result<Option<&'a Update>> {
        let tips = Vec::from_iter(updates.iter().filter_map(|update| update.new).map(Into::into));
        let found = self.repository.first_incomplete(&tips, unused_prefix).await?.map(Oid::from);
        Ok(updates.iter().copied().find(|update| found.is_some() && update.new == found))
    }
}

fn declined(
    forge: ForgeKind,
    reasons: &BTreeMap<String, String>,
    messages: Vec<String>,
    transient: bool,
) -> Sent {
    // In an atomic push, the refs that were not at fault only say so.
    let at_fault = reasons.iter().find(|(_, reason)| !reason.starts_with("atomic "));
    let (name, reason) = (at_fault.or(reasons.first_key_value()))
        .map_or(("", "no reason given"), |(name, reason)| (name.as_str(), reason.as_str()));
    let why = match transient {
        true => {
            Cause::Unavailable.because(format!("{forge:#} was too busy to take the push: {reason}"))
        }
        false => Cause::Upstream.because(format!("{forge:#} refused the push: {reason}")),
    };
    let why = why.with(messages);
    if reason.starts_with("refusing to allow") && reason.contains("workflow") {
        return Sent::NeedsWorkflows { why, name: name.to_owned() };
    }
    Sent::Declined { why, transient }
}
