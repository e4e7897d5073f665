//! What admins send and get when they work with missions and keys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{
    KeyId, Labels, MissionName, PersonName, PushId, TemplateName, Time,
    mission::{Key, Mission, PolicyVersion, PresetAdditions, Validity},
    policy_warnings::Warning,
    push::Status,
    shared_policy::{Difference, SharedVersion},
    text,
};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewMission {
    pub name: MissionName,
    /// The template that gives its policy and signing keys, and bounds the rest. A launcher must name one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<TemplateName>,
    /// `OWNER/REPO`, with `*` and `?` as wildcards. With a template, none means the template's.
    #[serde(default)]
    pub repositories: Vec<String>,
    /// A preset's name, `@NAME` for a shared policy or, with `policy_text`, a name for that text, which
    /// becomes `custom` if it is another policy's. Default: `@default` if there is one, else `guarded`.
    pub policy: Option<String>,
    /// A policy in TOML. It may extend a preset or `@NAME`, but not a file.
    pub policy_text: Option<String>,
    /// How long from now the mission lasts. Default: as long as its template allows, or else `30d`.
    pub expires: Option<String>,
    /// SSH or armoured OpenPGP public keys that may sign pushes and commits.
    #[serde(default)]
    pub signing_keys: Vec<String>,
    /// Such as `{"ticket": "APP-12"}`. They show on its pushes, filter lists, and never change.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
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
    /// Add the rules in the mission's `preset_additions` to its policy, which keeps its name and all
    /// else. Not with `policy` or `policy_text`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt_rules: bool,
    /// The `policy_version` at which the edit began. If the mission has another by now, nothing is changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_version: Option<i64>,
}

/// A policy and repositories that a mission might get. Fields are as in `NewMission`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PolicyCheck {
    /// The mission that would be changed, which gives the fields that are left out. Default: a new one.
    pub mission: Option<MissionName>,
    pub repositories: Option<Vec<String>>,
    pub policy: Option<String>,
    pub policy_text: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct CheckedPolicy {
    pub warnings: Vec<Warning>,
    /// From the mission's present policy. Null unless the request has both a mission and a policy.
    #[serde(default)]
    pub difference: Option<Difference>,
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
    #[serde(default)]
    pub labels: Labels,
    /// The template that it was made from.
    pub template: Option<TemplateName>,
    pub created_by: PersonName,
    pub created_at: Time,
    pub expires_at: Time,
    pub finished_at: Option<Time>,
    pub stopped_at: Option<Time>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct CreatedMission {
    #[serde(flatten)]
    pub mission: MissionView,
    /// Shown this once.
    pub key: String,
    pub key_id: KeyId,
    /// About the policy. None of them keeps a mission from being created.
    #[serde(default)]
    pub warnings: Vec<Warning>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct MissionInFull {
    #[serde(flatten)]
    pub mission: MissionView,
    pub keys: Vec<KeyView>,
    /// Newest first.
    pub policies: Vec<PolicyVersion>,
    /// The shared policy that it follows, as that is now. Null if it follows none.
    #[serde(default)]
    pub shared_policy: Option<SharedVersion>,
    pub finished_by: Option<PersonName>,
    pub stopped_by: Option<PersonName>,
    /// How many pushes it has in each state. A state with none is left out.
    #[serde(default)]
    pub push_counts: BTreeMap<String, i64>,
    /// How many of its landed pushes are undos. The pushes that those took back also count as landed.
    #[serde(default)]
    pub undo_count: i64,
    /// About the policy, with the people that there are now. After a change, also the lint of `policy_text`.
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// Null if its policy lacks no rule of its preset, or it is stopped.
    #[serde(default)]
    pub preset_additions: Option<PresetAdditions>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Key)]
pub(crate) struct KeyView {
    pub id: KeyId,
    pub mission: MissionName,
    pub state: Validity,
    pub created_at: Time,
    pub expires_at: Time,
    /// It has been rotated, and works only until its grace ends.
    #[serde(default)]
    pub in_grace: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct IssuedKey {
    #[serde(flatten)]
    pub view: KeyView,
    /// Shown this once.
    pub key: String,
    /// After a rotation: the old key.
    pub replaced: Option<KeyView>,
    /// After a rotation without a grace: the old key's waiting pushes, which were cancelled.
    #[serde(default)]
    pub cancelled_pushes: Vec<PushId>,
    /// Whether the key or the grace was cut short and why, and whether the old key had been rotated before.
    #[serde(default)]
    pub notes: Vec<String>,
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

/// The git address of one of a mission's repositories, for a person to copy.
pub(crate) struct Address {
    pub url: String,
    /// What to put for the placeholders that `url` has in the place of wildcards.
    pub hint: Option<String>,
}

impl MissionView {
    pub fn addresses(&self) -> Vec<Address> {
        let address = |(pattern, remote): (&String, &String)| Address::new(pattern, remote);
        self.repositories.iter().zip(&self.remotes).map(address).collect()
    }
}

impl MissionInFull {
    /// The count of pushes in one state, in words.
    pub fn count_in(&self, state: &str) -> String {
        let count = format!("{} {state}", self.push_counts.get(state).unwrap_or(&0));
        if self.undo_count == 0 || state.parse() != Ok(Status::Landed) {
            return count;
        }
        let undos = text::count(self.undo_count as usize, "undo");
        format!("{count} (including {undos} and what was undone)")
    }
}

impl Address {
    fn new(pattern: &str, remote: &str) -> Self {
        let (mut parts, mut placeholders) = (Vec::new(), Vec::new());
        for (part, placeholder) in pattern.split('/').zip(["OWNER", "REPO"]) {
            let is_wild = part.contains(['*', '?']);
            parts.push(if is_wild { placeholder } else { part });
            placeholders.extend(is_wild.then_some(placeholder));
        }
        let base = remote.strip_suffix(&format!("{pattern}.git")).unwrap_or(remote);
        let hint = format!("Replace {} to name a repository in {pattern}.", placeholders.join("/"));
        Self {
            url: format!("{base}{}.git", parts.join("/")),
            hint: (!placeholders.is_empty()).then_some(hint),
        }
    }

    pub fn clone_command(&self, key: &str) -> String {
        format!("git clone {}", text::shell_word(&with_key(&self.url, key)))
    }
}

/// A remote's address with the key in it.
pub(crate) fn with_key(remote: &str, key: &str) -> String {
    remote.replacen("://", &format!("://agent:{key}@"), 1)
}

impl KeyView {
    pub(super) fn new(key: &Key, mission: &Mission, now: Time) -> Self {
        Self {
            id: key.id.clone(),
            mission: key.mission.clone(),
            state: key.validity(mission, now),
            created_at: key.created_at,
            expires_at: key.ends_at(mission),
            in_grace: false,
        }
    }

    pub(super) fn with_grace(self, was_given: bool) -> Self {
        Self { in_grace: was_given && self.state == Validity::Active, ..self }
    }
}
