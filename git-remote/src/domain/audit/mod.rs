//! The audit log: a chain of entries, and signed checkpoints over it.

mod filter;
mod format;
mod verify;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use filter::{Filter, span};
pub(crate) use format::{Boundary, Checkpoint, Line, PublicKey};
pub(crate) use verify::{Verified, Verifier};

use super::{KeyId, MissionName, PersonName, PushId, RepoName, Time};

/// The action of the entry that a gateway writes when the log has lost what it signed.
pub(crate) const DIVERGED: &str = "audit.diverged";
/// The action of the entry that a gateway writes when the entry that it last signed has been archived since.
/// Its detail has the log's `start`, which the gateway had to take on trust.
pub(crate) const UNCHECKED: &str = "audit.unchecked";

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
            Self::Person(name) if name.is_workload() => f.write_str(name),
            Self::Person(name) => write!(f, "person:{name}"),
            Self::Key(id) => write!(f, "key:{id}"),
            Self::Gateway => f.write_str("gateway"),
        }
    }
}

/// An entry as it is stored and exported.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    /// Starts an entry. It gets its number, time and hash when it is appended to the log.
    pub fn new(actor: Actor<'_>, action: impl Into<String>) -> Self {
        Self {
            seq: 0,
            at: Time::from_millis(0),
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

    /// The person who acted, unless an agent or the gateway did.
    pub fn acting_person(&self) -> Option<PersonName> {
        self.actor.strip_prefix("person:")?.parse().ok()
    }

    /// The person whose account, token, link or session the entry is about.
    pub fn concerns(&self) -> Option<PersonName> {
        let field = match self.action.split_once('.')? {
            ("user", "signed_in" | "signed_out") => return self.acting_person(),
            ("user", _) => "name",
            ("token" | "link", _) => "user",
            _ => return None,
        };
        serde_json::from_str::<serde_json::Value>(&self.detail).ok()?[field].as_str()?.parse().ok()
    }
}
