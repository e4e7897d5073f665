//! What admins send and get when they work with shared policies.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{
    MissionName, PersonName, PolicyName, TemplateName, Time,
    policy_warnings::Warning,
    shared_policy::{Difference, SharedPolicy},
};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewVersion {
    /// A policy in TOML, which is kept as it is. It may extend a preset or `@NAME`, but not a file.
    pub text: String,
    /// The version at which the edit began, or 0 for a policy that must be new. If the policy has
    /// another by now, nothing is changed.
    pub base_version: Option<i64>,
    /// Only answer what would happen.
    #[serde(default)]
    pub dry_run: bool,
}

/// One version of a shared policy.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = SharedPolicyVersion)]
pub(crate) struct VersionView {
    pub name: PolicyName,
    pub version: i64,
    /// The shared policy that it extends.
    pub extends: Option<PolicyName>,
    pub created_by: PersonName,
    pub created_at: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct ListedPolicy {
    #[serde(flatten)]
    pub about: VersionView,
    /// The missions that name it or extend it, and are active or have a push that waits.
    pub mission_count: i64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct WrittenVersion {
    #[serde(flatten)]
    pub about: VersionView,
    /// As its author wrote it.
    pub text: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = SharedPolicy)]
pub(crate) struct PolicyInFull {
    #[serde(flatten)]
    pub written: WrittenVersion,
    /// With all that it inherits. For an earlier version, as it was when that was put.
    pub expanded: String,
    /// The version that missions get now. Null if the policy has been removed.
    pub current_version: Option<i64>,
    /// From the version before, as each was when it was put.
    pub difference: Difference,
    #[serde(flatten)]
    pub followers: Followers,
}

/// What a change to a shared policy reaches.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Followers {
    /// The shared policies that extend it, directly or not.
    pub extended_by: Vec<PolicyName>,
    /// The templates that name it or one of those.
    pub templates: Vec<TemplateName>,
    /// The missions that follow it or one of those, and are active or have a push that waits.
    pub mission_count: i64,
    /// The first 20 of them, by name.
    pub missions: Vec<MissionName>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct PutPolicy {
    #[serde(flatten)]
    pub about: VersionView,
    /// False if the text is that of the current version, and comes to the same.
    pub changed: bool,
    /// Nothing was stored. `version` is the one that it would get.
    pub dry_run: bool,
    pub difference: Difference,
    #[serde(flatten)]
    pub followers: Followers,
    /// How many held pushes are judged again, or would be.
    pub hold_count: usize,
    pub warnings: Vec<Warning>,
}

impl From<&SharedPolicy> for VersionView {
    fn from(policy: &SharedPolicy) -> Self {
        Self {
            name: policy.name.clone(),
            version: policy.version,
            extends: policy.extends.clone(),
            created_by: policy.created_by.clone(),
            created_at: policy.created_at,
        }
    }
}

impl From<SharedPolicy> for WrittenVersion {
    fn from(policy: SharedPolicy) -> Self {
        Self { about: VersionView::from(&policy), text: policy.written }
    }
}

impl Followers {
    /// How many missions `missions` leaves out.
    pub fn unlisted(&self) -> usize {
        (self.mission_count as usize).saturating_sub(self.missions.len())
    }
}
