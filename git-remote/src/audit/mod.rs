//! The audit log. An entry is written in the transaction of the act it records.

use std::{fmt, sync::Arc};

use github_client::RepoName;
use serde_json::json;

use crate::{
    error::Result,
    gateway::Gateway,
    ids::{KeyId, MissionName, PersonName, PushId},
    settings::{Setting, Values},
    store::{self, Store, Tx},
    time::Time,
    token,
};

pub(crate) const SETTINGS: &[Setting] = &[];

pub(crate) struct Shared;

impl Shared {
    pub async fn open(_values: &Values, _store: &Store) -> anyhow::Result<Self> {
        Ok(Self)
    }
}

pub(crate) async fn run(_gateway: Arc<Gateway>) {}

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

#[derive(Clone, Debug, sqlx::FromRow)]
pub(crate) struct Entry {
    pub seq: i64,
    pub at: Time,
    pub actor: String,
    pub action: String,
    pub mission: Option<String>,
    pub repository: Option<String>,
    pub push: Option<String>,
    /// A JSON object.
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

    fn hash_after(&self, previous: &str) -> String {
        let Self { seq, at, actor, action, mission, repository, push, detail, hash: _ } = self;
        token::digest(
            json!([previous, seq, at, actor, action, mission, repository, push, detail])
                .to_string(),
        )
    }
}
