//! Missions and their keys: which repositories an agent may reach, and under which policy.

mod agent;
pub(crate) mod keys;
pub(crate) mod manage;
mod meter;
mod patterns;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use pack_review::Policy;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use agent::{Agent, authenticate, authority, identify};
pub(crate) use meter::Meter;
pub(crate) use patterns::RepoPatterns;

use crate::{
    error::{Error, Kind, Result},
    ids::{KeyId, MissionName, PersonName},
    store::{self, Conn, Json},
    time::Time,
};

#[derive(Clone, Debug, sqlx::FromRow)]
pub(crate) struct Mission {
    pub name: MissionName,
    pub repositories: Json<RepoPatterns>,
    pub policy_version: i64,
    /// SSH and OpenPGP public keys that may sign its pushes and commits.
    pub signing_keys: Json<Vec<String>>,
    pub created_by: PersonName,
    pub created_at: Time,
    pub expires_at: Time,
    pub stopped_at: Option<Time>,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub(crate) struct Key {
    pub id: KeyId,
    pub mission: MissionName,
    pub digest: String,
    pub created_at: Time,
    /// `None`: it lasts as long as its mission.
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
}

/// One of the policies that a mission has had.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub(crate) struct PolicyVersion {
    pub version: i64,
    /// The preset or file it came from.
    pub name: String,
    /// The policy, expanded.
    pub text: String,
    pub created_by: PersonName,
    pub created_at: Time,
}

/// Whether a mission or key works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Standing {
    Active,
    Expired,
    Stopped,
    Revoked,
}

impl Standing {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Expired => "expired",
            Self::Stopped => "stopped",
            Self::Revoked => "revoked",
        }
    }
}

impl Mission {
    pub fn standing(&self) -> Standing {
        match self.stopped_at {
            Some(_) => Standing::Stopped,
            None if self.expires_at.has_passed() => Standing::Expired,
            None => Standing::Active,
        }
    }
}

impl Key {
    fn ends_at(&self, mission: &Mission) -> Time {
        self.expires_at.map_or(mission.expires_at, |own| own.min(mission.expires_at))
    }

    fn standing(&self, mission: &Mission) -> Standing {
        match (self.revoked_at, mission.standing()) {
            (Some(_), _) => Standing::Revoked,
            (None, Standing::Active) if self.ends_at(mission).has_passed() => Standing::Expired,
            (None, of_mission) => of_mission,
        }
    }
}

pub(crate) async fn get(conn: &mut Conn, name: &MissionName) -> Result<Mission> {
    let missing = || {
        Kind::NotFound
            .error(format!("There is no mission {name}. `vaubaan mission list` shows them."))
    };
    store::missions::get(conn, name).await?.ok_or_else(missing)
}

/// Compiled policies. A stored version never changes, so none goes stale.
#[derive(Default)]
pub(crate) struct Policies(Mutex<Compiled>);

#[derive(Default)]
struct Compiled {
    by_version: HashMap<(MissionName, i64), Arc<Policy>>,
    /// Most missions have one of a few policies.
    by_text: HashMap<String, Arc<Policy>>,
}

impl Policies {
    const MAX_VERSIONS: usize = 4096;
    const MAX_TEXTS: usize = 64;

    pub async fn get(
        &self,
        conn: &mut Conn,
        mission: &MissionName,
        version: i64,
    ) -> Result<Arc<Policy>> {
        let compiled = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (mission.clone(), version);
        if let Some(policy) = compiled().by_version.get(&key) {
            return Ok(policy.clone());
        }
        let text = store::missions::policy(conn, mission, version).await?.text;
        let known = compiled().by_text.get(&text).cloned();
        let policy = match known {
            Some(policy) => policy,
            None => Arc::new(
                Policy::parse(&text).map_err(|cause| Error::internal("stored policy", cause))?,
            ),
        };
        let mut compiled = compiled();
        if compiled.by_version.len() >= Self::MAX_VERSIONS
            || compiled.by_text.len() >= Self::MAX_TEXTS
        {
            *compiled = Compiled::default();
        }
        compiled.by_version.insert(key, policy.clone());
        compiled.by_text.insert(text, policy.clone());
        Ok(policy)
    }
}
