//! A change to a person: it takes effect as it was asked for, or it is refused.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::UserView;
use crate::domain::{
    Kind, RepoPatterns, Result, Time,
    person::{Account, Role},
    text,
};

const MAX_GROUPS: usize = 200;
const MAX_GROUP_NAME: usize = 200;

/// What is left out stays as it is. A list replaces the present one.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct UserChange {
    pub role: Option<Role>,
    /// Takes back the role that an admin gave, so that only their provider's groups give one.
    #[serde(default)]
    pub role_from_provider: bool,
    pub groups: Option<Vec<String>>,
    /// Empty: every repository.
    pub repositories: Option<Vec<String>>,
    /// Empty: none.
    pub slack_id: Option<String>,
    /// The person as you last read them. The change is refused if it would overwrite a later one, or
    /// if there is a later one and this sets no field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<UserSettings>,
}

/// The fields of a `User` that admins set. A whole `User` will do.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct UserSettings {
    pub given_role: Option<Role>,
    pub groups: Vec<String>,
    pub given_repositories: Vec<String>,
    pub slack_id: Option<String>,
}

impl From<&UserView> for UserSettings {
    fn from(user: &UserView) -> Self {
        Self {
            given_role: user.given_role,
            groups: user.groups.clone(),
            given_repositories: user.given_repositories.clone(),
            slack_id: user.slack_id.clone(),
        }
    }
}

impl UserSettings {
    pub const FIELDS: [&str; 4] = ["role", "groups", "repositories", "Slack id"];

    /// For each field, its name and whether the two have different values in it.
    fn differences(&self, other: &Self) -> [(&'static str, bool); 4] {
        let [role, groups, repositories, slack_id] = Self::FIELDS;
        [
            (role, self.given_role != other.given_role),
            (groups, self.groups != other.groups),
            (repositories, self.given_repositories != other.given_repositories),
            (slack_id, self.slack_id != other.slack_id),
        ]
    }
}

impl UserChange {
    /// For each of `UserSettings::FIELDS`, whether this change sets it.
    fn sets(&self) -> [bool; 4] {
        let role = self.role.is_some() || self.role_from_provider;
        [role, self.groups.is_some(), self.repositories.is_some(), self.slack_id.is_some()]
    }

    pub fn is_empty(&self) -> bool {
        !self.sets().contains(&true)
    }

    /// The fields that this change does not set, and that another change has set since `seen`.
    pub fn left_to_others(&self, present: &UserSettings) -> Vec<&'static str> {
        let theirs = self.seen.iter().flat_map(|seen| present.differences(seen));
        let left = theirs.zip(self.sets()).filter(|&((_, differs), is_set)| differs && !is_set);
        left.map(|((field, _), _)| field).collect()
    }

    /// After an error, the account must not be saved.
    pub(super) fn apply(&self, account: &mut Account, now: Time) -> Result<()> {
        let settings = |account: &Account| UserSettings::from(&UserView::new(account, now));
        let present = settings(account);
        self.set_fields(account)?;
        if let Some(seen) = &self.seen {
            let (theirs, ours) =
                (present.differences(seen), present.differences(&settings(account)));
            // Saving a form that has no edit asks for the values that were seen.
            let both = theirs.iter().zip(ours);
            let both = both.filter(|(theirs, ours)| theirs.1 && (ours.1 || self.is_empty()));
            let fields = Vec::from_iter(both.map(|(_, (field, _))| field)).join(" and ");
            if !fields.is_empty() {
                return Err(Kind::Conflict.error(format!(
                    "Nothing was saved: another change has set the {fields} of {} meanwhile. \
                     Look at the present values, and save again if you still want yours.",
                    account.name
                )));
            }
        }
        self.check_takes_effect(account, now)
    }

    fn set_fields(&self, account: &mut Account) -> Result<()> {
        match (self.role, self.role_from_provider) {
            (Some(role), false) => account.role = Some(role),
            (None, false) => {}
            (None, true) if account.identity.is_some() => account.role = None,
            _ => {
                return Err(Kind::Invalid.error(
                    "A role comes from a provider only for someone who has an identity there, and is given no other.",
                ));
            }
        }
        if let Some(groups) = &self.groups {
            account.groups = checked_groups(groups)?;
        }
        if let Some(written) = &self.repositories {
            let limit = (!written.is_empty()).then(|| RepoPatterns::parse(written));
            account.repositories = limit.transpose()?;
        }
        if let Some(id) = &self.slack_id {
            account.slack_id = checked_slack_id(id)?;
        }
        Ok(())
    }

    /// Refuses a role or a limit that the changed account would store and not apply.
    fn check_takes_effect(&self, account: &Account, now: Time) -> Result<()> {
        let Some(role) = account.combined_role(now) else { return Ok(()) };
        let has_unused_limit = account.repositories.is_some() && account.limit(now).is_none();
        let is_limit_refused =
            has_unused_limit && (self.role.is_some() || self.repositories.is_some());
        let is_provided_admin = role == Role::Admin && account.role != Some(role);
        if is_provided_admin && (self.role.is_some() || is_limit_refused) {
            return Err(Kind::Conflict.error(format!(
                "Nothing was saved: their provider's groups make {} an admin of every repository, and that would still apply. \
                 Take them out of the admin group at the provider first. That counts from their next sign-in, \
                 or at once if you disable and enable them here.",
                account.name
            )));
        }
        if is_limit_refused && role == Role::Launcher {
            return Err(Kind::Invalid.error(
                "A launcher's templates say which repositories it reaches. Give it no limit on repositories, \
                 or lift the one that it has.",
            ));
        }
        if is_limit_refused {
            return Err(Kind::Invalid.error(format!(
                "An {role} sees every repository. Make them a reviewer, or lift the limit on repositories."
            )));
        }
        Ok(())
    }
}

fn checked_groups(written: &[String]) -> Result<Vec<String>> {
    let mut groups: Vec<_> = written.iter().map(|group| group.trim().to_owned()).collect();
    let is_valid = |group: &String| {
        (1..=MAX_GROUP_NAME).contains(&group.len()) && !group.contains(text::is_deceptive)
    };
    if groups.len() > MAX_GROUPS || !groups.iter().all(is_valid) {
        return Err(Kind::Invalid.error(format!(
            "Give up to {MAX_GROUPS} groups, each of 1 to {MAX_GROUP_NAME} visible characters."
        )));
    }
    groups.sort();
    groups.dedup();
    Ok(groups)
}

fn checked_slack_id(written: &str) -> Result<Option<String>> {
    let id = written.trim().to_ascii_uppercase();
    let is_id = id.starts_with(['U', 'W'])
        && id.len() <= 32
        && id.bytes().all(|b| b.is_ascii_alphanumeric());
    if !is_id && !id.is_empty() {
        return Err(Kind::Invalid.error(
            "A Slack member id looks like U0123ABCD. In Slack, open the profile and choose \"Copy member ID\".",
        ));
    }
    Ok(is_id.then_some(id))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::domain::{person::ProviderGrant, time::HOUR};

    /// A reviewer who is limited to `a/b`, and whose provider gives them `provided`.
    fn outcome(provided: Option<Role>, change: &Value) -> Result<UserView, Kind> {
        let now = Time::from_millis(0);
        let mut account = Account::new("r1".parse().unwrap(), Some(Role::Reviewer), now);
        account.repositories = RepoPatterns::parse(&["a/b".to_owned()]).ok();
        account.provider_grant =
            Some(ProviderGrant { role: provided, groups: Vec::new(), until: now + HOUR });
        let change: UserChange = serde_json::from_value(change.clone()).unwrap();
        change.apply(&mut account, now).map_err(|error| error.kind)?;
        Ok(UserView::new(&account, now))
    }

    #[test]
    fn a_role_or_limit_that_would_not_apply_is_refused() {
        let (admin, auditor) = (Some(Role::Admin), Some(Role::Auditor));
        for (provided, change, expected) in [
            (admin, json!({ "role": "reviewer", "repositories": [] }), Err(Kind::Conflict)),
            (admin, json!({ "repositories": ["c/d"] }), Err(Kind::Conflict)),
            (admin, json!({ "repositories": [] }), Ok(admin)),
            (admin, json!({ "slack_id": "U1" }), Ok(admin)),
            (admin, json!({ "role": "auditor", "repositories": [] }), Ok(auditor)),
            (auditor, json!({ "repositories": ["c/d"] }), Ok(Some(Role::Reviewer))),
            (None, json!({ "role": "auditor" }), Err(Kind::Invalid)),
            (None, json!({ "role": "admin" }), Err(Kind::Invalid)),
            (None, json!({ "role": "launcher" }), Err(Kind::Invalid)),
            (admin, json!({ "role": "launcher", "repositories": [] }), Ok(Some(Role::Launcher))),
        ] {
            assert_eq!(outcome(provided, &change).map(|user| user.role), expected, "{change}");
        }
    }

    #[test]
    fn only_overwriting_a_later_change_is_a_conflict() {
        let seen = json!({ "given_role": "reviewer", "groups": [], "given_repositories": [] });
        for (field, value, is_saved) in [
            ("slack_id", json!("U1"), true),
            ("repositories", json!(["A/B.git"]), true),
            ("repositories", json!(["c/d"]), false),
            ("repositories", json!([]), false),
        ] {
            let change = json!({ field: value, "seen": seen });
            let expected = if is_saved { Ok(vec!["a/b".to_owned()]) } else { Err(Kind::Conflict) };
            assert_eq!(outcome(None, &change).map(|user| user.repositories), expected, "{change}");
        }
    }
}
