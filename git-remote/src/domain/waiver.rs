//! A reviewer's statement that one secret finding is harmless.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{MissionName, Person, PersonName, PushId, RepoName, Time, WaiverId};

/// It counts in its repository, wherever its author may decide alone on each rule that finds the secret.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = SecretWaiver)]
pub(crate) struct Waiver {
    pub id: WaiverId,
    #[schema(value_type = String)]
    pub repository: RepoName,
    pub fingerprint: String,
    /// The scanner rule that found the secret, such as `github-token`.
    pub kind: String,
    /// Null for a commit or tag message.
    #[schema(value_type = Option<String>)]
    pub path: Option<pack_review::RepoPath>,
    /// The mission and the push on which it was given.
    pub mission: MissionName,
    pub push: PushId,
    pub waived_by: PersonName,
    pub created_at: Time,
    /// Its author has been disabled since, so it counts nowhere.
    pub void: bool,
}

impl Waiver {
    pub fn may_be_revoked_by(&self, person: &Person) -> bool {
        person.name == self.waived_by || person.require_admin().is_ok()
    }
}
