//! Missions and their keys: which repositories an agent may reach, and under which policy.

use std::sync::Arc;

use pack_review::Policy;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    KeyId, Kind, MissionName, PersonName, RepoName, RepoPatterns, Result, Time,
    audit::{Actor, Entry},
};

#[derive(Clone, Debug)]
pub(crate) struct Mission {
    pub name: MissionName,
    pub repositories: RepoPatterns,
    pub policy_version: i64,
    /// SSH and OpenPGP public keys that may sign its pushes and commits.
    pub signing_keys: Vec<String>,
    pub created_by: PersonName,
    pub created_at: Time,
    pub expires_at: Time,
    pub stopped_at: Option<Time>,
}

#[derive(Clone, Debug)]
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
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct PolicyVersion {
    pub version: i64,
    /// The preset or file it came from.
    pub name: String,
    /// The policy, expanded.
    pub text: String,
    pub created_by: PersonName,
    pub created_at: Time,
}

/// The rules that a preset has gained since a mission's policy was made from it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct PresetAdditions {
    pub preset: String,
    /// The names of the rules that the mission lacks.
    pub rules: Vec<String>,
    /// The command that adopts them.
    pub command: String,
}

impl PresetAdditions {
    /// `None` if the mission's policy lacks nothing.
    pub fn of(mission: &MissionName, policy: &Policy) -> Option<Self> {
        let pack_review::PresetAdditions { preset, rules, .. } = policy.preset_additions()?;
        let command = format!("vaubaan mission update {mission} --adopt-rules");
        Some(Self { preset: preset.to_owned(), rules, command })
    }
}

impl std::fmt::Display for PresetAdditions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (preset, rules) = (&self.preset, self.rules.join(", "));
        write!(
            f,
            "The preset {preset} has gained rules, or paths in rules, that this mission lacks: {rules}."
        )
    }
}

/// Whether a mission or key works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schema(as = Standing)]
pub(crate) enum Validity {
    Active,
    Expired,
    Stopped,
    Revoked,
}

/// Which missions to list.
#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Filter {
    /// Part of a mission's name or of one of its repositories, in any letter case. A whole `OWNER/REPO`
    /// also finds the missions that reach it by a wildcard.
    pub search: Option<String>,
    #[param(inline)]
    pub state: Option<MissionState>,
}

/// The values of `Validity` that a mission can have.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum MissionState {
    Active,
    Expired,
    Stopped,
}

impl Filter {
    pub fn matches(&self, mission: &Mission, now: Time) -> bool {
        let state = self.state.map(|state| match state {
            MissionState::Active => Validity::Active,
            MissionState::Expired => Validity::Expired,
            MissionState::Stopped => Validity::Stopped,
        });
        let Mission { name, repositories, .. } = mission;
        let is_found = |search: &str| {
            let part = search.trim().to_lowercase();
            name.to_lowercase().contains(&part)
                || repositories.as_slice().iter().any(|pattern| pattern.contains(&part))
                || part.parse().is_ok_and(|whole| repositories.reach(&whole))
        };
        state.is_none_or(|state| state == mission.validity(now))
            && self.search.as_deref().is_none_or(is_found)
    }
}

impl Mission {
    pub fn validity(&self, now: Time) -> Validity {
        match self.stopped_at {
            Some(_) => Validity::Stopped,
            None if self.expires_at <= now => Validity::Expired,
            None => Validity::Active,
        }
    }
}

impl Key {
    pub fn ends_at(&self, mission: &Mission) -> Time {
        self.expires_at.map_or(mission.expires_at, |own| own.min(mission.expires_at))
    }

    pub fn validity(&self, mission: &Mission, now: Time) -> Validity {
        match (self.revoked_at, mission.validity(now)) {
            (Some(_), _) => Validity::Revoked,
            (None, Validity::Active) if self.ends_at(mission) <= now => Validity::Expired,
            (None, of_mission) => of_mission,
        }
    }
}

/// The holder of a key, with its mission and policy as they were at `as_of`.
#[derive(Clone)]
pub(crate) struct Agent {
    pub key: Key,
    pub mission: Mission,
    pub policy: Arc<Policy>,
    pub as_of: Time,
}

impl Agent {
    pub fn actor(&self) -> Actor<'_> {
        Actor::Key(&self.key.id)
    }

    /// Starts an audit entry for something that the agent did.
    pub fn audit(&self, action: &str) -> Entry {
        Entry::new(self.actor(), action).mission(&self.mission.name)
    }

    /// Fails if the key or its mission is revoked, stopped or expired.
    pub fn check_key(&self) -> Result<()> {
        let Self { key, mission, as_of, .. } = self;
        let name = &mission.name;
        let issue = format!("Ask an admin for a new key to mission {name}.");
        let why = match (mission.validity(*as_of), key.validity(mission, *as_of)) {
            (_, Validity::Active) => return Ok(()),
            (Validity::Stopped, _) => {
                format!("Mission {name} was stopped. Ask an admin for a key to a new mission.")
            }
            (_, Validity::Revoked) => format!("This key was revoked. {issue}"),
            (Validity::Expired, _) => format!(
                "Mission {name} and its keys expired at {}. Ask an admin to extend the mission.",
                mission.expires_at
            ),
            _ => format!("This key expired at {}. {issue}", key.ends_at(mission)),
        };
        Err(Kind::Unauthenticated.error(why))
    }

    /// Whether the key works, and its mission names the repository.
    pub fn may_reach(&self, repository: &RepoName) -> Result<()> {
        self.check_key()?;
        self.check_repository(repository)
    }

    /// Like `may_reach`, for a push that was accepted earlier. Such a push outlives the expiry of its key or mission.
    pub fn may_finish(&self, repository: &RepoName) -> Result<()> {
        if self.key.revoked_at.is_some() || self.mission.stopped_at.is_some() {
            self.check_key()?;
        }
        self.check_repository(repository)
    }

    fn check_repository(&self, repository: &RepoName) -> Result<()> {
        let Mission { name, repositories, .. } = &self.mission;
        if repositories.reach(repository) {
            return Ok(());
        }
        let about_wikis = match repository.is_wiki() {
            true => " A wiki needs a name or pattern that ends in .wiki.",
            false => "",
        };
        Err(Kind::Forbidden.error(format!(
            "{repository} is outside mission {name}, which may reach {repositories}.{about_wikis} Use one of those, or ask an admin to add it."
        )))
    }
}
