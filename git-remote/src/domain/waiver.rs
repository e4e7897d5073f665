//! A reviewer's statement that one secret finding is harmless.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{MissionName, Person, PersonName, PushId, RepoName, Time, WaiverId, person::Account};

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
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum WaiverState {
    Active,
    /// Its author has no role now, or may not see the repository. It counts again if that changes.
    Suspended,
    /// Its author has been disabled since.
    Void,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct ListedWaiver {
    #[serde(flatten)]
    pub waiver: Waiver,
    pub state: WaiverState,
}

impl Waiver {
    pub fn state(&self, author: &Account, now: Time) -> WaiverState {
        match author.voter(self.created_at, &self.repository, now) {
            Some(_) => WaiverState::Active,
            None if author.has_voided(self.created_at) => WaiverState::Void,
            None => WaiverState::Suspended,
        }
    }

    pub fn may_be_revoked_by(&self, person: &Person) -> bool {
        (person.name == self.waived_by && person.require_reviewer().is_ok())
            || person.require_admin().is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::person::Role;

    #[test]
    fn a_waiver_follows_its_author_who_may_revoke_it() {
        let (now, id) = (Time::from_millis(0), WaiverId::random());
        let waiver: Waiver = serde_json::from_value(serde_json::json!({
            "id": id, "repository": "a/b", "fingerprint": "", "kind": "", "mission": "m", "push": id,
            "waived_by": "r1", "created_at": now,
        }))
        .unwrap();
        let account = |name: &str, role| Account::new(name.parse().unwrap(), role, now);
        let author = account("r1", Some(Role::Reviewer));
        let enabled_again = Account { last_disabled_at: Some(now), ..author.clone() };
        let states =
            [&author, &account("r1", None), &enabled_again].map(|it| waiver.state(it, now));
        assert_eq!(states, [WaiverState::Active, WaiverState::Suspended, WaiverState::Void]);
        let people = [author, Account::first_admin(), account("r2", Some(Role::Reviewer))];
        assert_eq!(
            people.map(|it| waiver.may_be_revoked_by(&it.person(now).unwrap())),
            [true, true, false]
        );
    }
}
