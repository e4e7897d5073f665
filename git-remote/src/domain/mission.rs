//! Missions and their keys: which repositories an agent may reach, and under which policy.

use std::sync::Arc;

use pack_review::Policy;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    KeyId, Kind, Labels, MissionName, PersonName, PolicyName, RepoName, RepoPatterns, Result,
    TemplateName, Time,
    audit::{Actor, Entry},
    shared_policy::{Difference, PolicyStamp, SharedVersion},
};

#[derive(Clone, Debug)]
pub(crate) struct Mission {
    pub name: MissionName,
    pub repositories: RepoPatterns,
    pub policy_version: i64,
    /// SSH and OpenPGP public keys that may sign its pushes and commits.
    pub signing_keys: Vec<String>,
    /// They never change.
    pub labels: Labels,
    /// The template that it was made from.
    pub template: Option<TemplateName>,
    pub created_by: PersonName,
    pub created_at: Time,
    pub expires_at: Time,
    pub finished_at: Option<Time>,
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
    /// The policy as its author wrote it. Null for a preset or a shared policy, and if only `text` was kept.
    #[serde(default)]
    pub written: Option<String>,
    /// The shared policy that it is, or extends. `text` is then what it comes to now or, for an
    /// earlier version, what it came to when it was set.
    #[serde(default)]
    pub follows: Option<PolicyName>,
    pub created_by: PersonName,
    pub created_at: Time,
}

impl PolicyVersion {
    pub fn difference_from(&self, earlier: &Self) -> Difference {
        Difference::new([&earlier.editable(), &self.editable()], [&earlier.text, &self.text])
    }

    /// Whether it would be a new version after `earlier`. Other words for the same policy make none.
    ///
    /// What extends a shared policy must also set the same keys, or the two could come to differ later.
    pub fn differs_from(&self, earlier: &Self) -> bool {
        let keys = |it: &Self| {
            let text = it.follows.is_some().then(|| it.editable());
            text.map(|text| text.trim_start_matches('\u{feff}').parse::<toml::Table>().ok())
        };
        self.text != earlier.text || self.follows != earlier.follows || keys(self) != keys(earlier)
    }

    /// The text from which an edit of this policy starts.
    pub fn editable(&self) -> String {
        let is_preset = Policy::preset(&self.name).is_some_and(|it| it.to_toml() == self.text);
        match (&self.written, &self.follows) {
            (Some(written), _) => written.clone(),
            (None, Some(name)) => format!("extends = \"@{name}\"\n"),
            (None, None) if is_preset => format!("extends = \"{}\"\n", self.name),
            (None, None) => self.text.clone(),
        }
    }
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
    Finished,
    Stopped,
    Revoked,
}

/// Which missions to list.
#[derive(Clone, Default)]
pub(crate) struct Filter {
    /// Part of a mission's name or of one of its repositories, or a whole repository that a wildcard reaches.
    pub search: Option<String>,
    pub state: Option<MissionState>,
    /// A mission must have all of them.
    pub labels: Labels,
    pub template: Option<TemplateName>,
    pub created_by: Option<PersonName>,
}

/// The values of `Validity` that a mission can have.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum MissionState {
    Active,
    Expired,
    Finished,
    Stopped,
}

impl Filter {
    pub fn is_blank(&self) -> bool {
        self.search.is_none()
            && self.state.is_none()
            && self.labels.is_empty()
            && self.template.is_none()
            && self.created_by.is_none()
    }
}

impl Mission {
    pub fn validity(&self, now: Time) -> Validity {
        match (self.stopped_at, self.finished_at) {
            (Some(_), _) => Validity::Stopped,
            (None, Some(_)) => Validity::Finished,
            _ if self.expires_at <= now => Validity::Expired,
            _ => Validity::Active,
        }
    }

    /// Ends the mission as its expiry would, but for good. False if it was finished or stopped already.
    pub fn finish(&mut self, now: Time) -> bool {
        let is_open = self.stopped_at.is_none() && self.finished_at.is_none();
        if is_open {
            (self.finished_at, self.expires_at) = (Some(now), self.expires_at.min(now));
        }
        is_open
    }

    /// Fails if the mission can never work again.
    pub fn check_not_ended(&self) -> Result<()> {
        let how = match (self.stopped_at, self.finished_at) {
            (None, None) => return Ok(()),
            (Some(_), _) => "stopped",
            (None, Some(_)) => "finished",
        };
        let name = &self.name;
        Err(Kind::Conflict.error(format!("Mission {name} was {how} for good. Create a new one.")))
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
    /// With the mission's name in the place of `{mission}`.
    pub policy: Arc<Policy>,
    /// The shared policy that `policy` is, or extends.
    pub shared_policy: Option<SharedVersion>,
    pub as_of: Time,
}

impl Agent {
    pub fn policy_stamp(&self) -> PolicyStamp {
        PolicyStamp::new(self.mission.policy_version, self.shared_policy.as_ref())
    }

    pub fn actor(&self) -> Actor<'_> {
        Actor::Key(&self.key.id)
    }

    /// Starts an audit entry for something that the agent did.
    pub fn audit(&self, action: &str) -> Entry {
        Entry::new(self.actor(), action).mission(&self.mission.name)
    }

    /// Fails if the key or its mission is revoked, stopped, finished or expired.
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
            (Validity::Finished, _) => format!(
                "Mission {name} is finished, so its keys no longer work. Its held pushes still land on approval. \
                 For more work, ask for a key to a new mission."
            ),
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

    /// Like `may_reach`, for a push that was accepted earlier. Such a push outlives the expiry of its key or
    /// mission, and the mission's finish.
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
        let about_wikis = if repository.is_wiki() { RepoPatterns::ABOUT_WIKIS } else { "" };
        Err(Kind::Forbidden.error(format!(
            "{repository} is outside mission {name}, which may reach {repositories}.{about_wikis} Use one of those, or ask an admin to add it."
        )))
    }
}
