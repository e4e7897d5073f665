//! What admins send and get when they work with missions and keys.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{
    KeyId, MissionName, PersonName, Time,
    mission::{Key, Mission, PolicyVersion, Validity},
};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewMission {
    pub name: MissionName,
    /// `OWNER/REPO`, with `*` and `?` as wildcards.
    pub repositories: Vec<String>,
    /// A preset's name or, with `policy_text`, a name for that text. Default: `guarded`.
    pub policy: Option<String>,
    /// A policy in TOML. It may extend a preset, but not a file.
    pub policy_text: Option<String>,
    /// How long from now the mission lasts. Default: `30d`.
    pub expires: Option<String>,
    /// SSH or armoured OpenPGP public keys that may sign pushes and commits.
    #[serde(default)]
    pub signing_keys: Vec<String>,
}

/// Fields are as in `NewMission`. One that is left out stays as it is, and a list replaces the old one.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MissionChange {
    pub repositories: Option<Vec<String>>,
    pub policy: Option<String>,
    pub policy_text: Option<String>,
    pub expires: Option<String>,
    pub signing_keys: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Mission)]
pub(crate) struct MissionView {
    pub name: MissionName,
    pub state: Validity,
    pub repositories: Vec<String>,
    /// The git address of each repository.
    pub remotes: Vec<String>,
    pub policy: String,
    pub policy_version: i64,
    pub signing_keys: Vec<String>,
    pub created_by: PersonName,
    pub created_at: Time,
    pub expires_at: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct CreatedMission {
    #[serde(flatten)]
    pub mission: MissionView,
    /// Shown this once.
    pub key: String,
    pub key_id: KeyId,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct MissionInFull {
    #[serde(flatten)]
    pub mission: MissionView,
    pub keys: Vec<KeyView>,
    /// Newest first.
    pub policies: Vec<PolicyVersion>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Key)]
pub(crate) struct KeyView {
    pub id: KeyId,
    pub mission: MissionName,
    pub state: Validity,
    pub created_at: Time,
    pub expires_at: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct IssuedKey {
    #[serde(flatten)]
    pub view: KeyView,
    /// Shown this once.
    pub key: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewKey {
    /// How long from now the key lasts. It never outlasts its mission, which is the default.
    pub expires: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rotation {
    /// How long the old key goes on working. Default: it is revoked at once.
    pub grace: Option<String>,
}

impl KeyView {
    pub(super) fn new(key: &Key, mission: &Mission, now: Time) -> Self {
        Self {
            id: key.id.clone(),
            mission: key.mission.clone(),
            state: key.validity(mission, now),
            created_at: key.created_at,
            expires_at: key.ends_at(mission),
        }
    }
}
