//! The audit log. An entry is written in the transaction of the act it records.

mod export;
mod format;
mod list;
mod signer;
mod verify;

use std::fmt;

use github_client::RepoName;
use serde::{Deserialize, Serialize};

pub(crate) use export::export;
pub(crate) use format::{Checkpoint, PublicKey};
pub(crate) use list::{Filter, Record, list};
pub(crate) use signer::{SETTINGS, Shared, checkpoint, forget_last_checkpoint, run};
pub(crate) use verify::{Verified, verify};

use crate::{
    error::Result,
    ids::{KeyId, MissionName, PersonName, PushId},
    store::{self, Tx},
    time::Time,
};

/// The action of the entry that a gateway writes when the log has lost what it signed.
const DIVERGED: &str = "audit.diverged";

/// Who acted. Identity comes from a credential, never from a commit.
#[derive(Clone, Copy)]
pub(crate) enum Actor<'a> {
    Person(&'a PersonName),
    Key(&'a KeyId),
    Gateway,
}

impl fmt::Display for Actor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Person(name) => write!(f, "person:{name}"),
            Self::Key(id) => write!(f, "key:{id}"),
            Self::Gateway => f.write_str("gateway"),
        }
    }
}

/// An entry as it is stored and exported.
#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    pub seq: i64,
    pub at: Time,
    pub actor: String,
    pub action: String,
    pub mission: Option<String>,
    pub repository: Option<String>,
    pub push: Option<String>,
    /// A JSON object, as the text that was hashed.
    pub detail: String,
    pub hash: String,
}

impl Entry {
    /// Starts an entry: `Entry::new(actor, "key.revoked").mission(name).record(tx)`.
    pub fn new(actor: Actor<'_>, action: impl Into<String>) -> Self {
        Self {
            seq: 0,
            at: Time::now(),
            actor: actor.to_string(),
            action: action.into(),
            mission: None,
            repository: None,
            push: None,
            detail: "{}".to_owned(),
            hash: String::new(),
        }
    }

    pub fn mission(self, name: &MissionName) -> Self {
        Self { mission: Some(name.to_string()), ..self }
    }

    pub fn repository(self, name: &RepoName) -> Self {
        Self { repository: Some(name.to_string()), ..self }
    }

    pub fn push(self, id: &PushId) -> Self {
        Self { push: Some(id.to_string()), ..self }
    }

    pub fn detail(self, mut detail: serde_json::Value) -> Self {
        detail.sort_all_objects();
        Self { detail: detail.to_string(), ..self }
    }

    pub async fn record(mut self, tx: &mut Tx) -> Result<()> {
        let (last, previous) = store::audit::head(tx).await?.unwrap_or_default();
        self.seq = last + 1;
        self.hash = self.hash_after(&previous);
        store::audit::insert(tx, &self).await
    }
}
