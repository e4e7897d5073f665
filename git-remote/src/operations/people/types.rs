//! What people send and get when they work with accounts and tokens.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{
    Kind, PersonName, RepoPatterns, Result, Time,
    person::{Account, Credential, Identity, ProviderGrant, Role},
    text,
};

const MAX_GROUPS: usize = 200;
const MAX_GROUP_NAME: usize = 200;

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = User)]
pub(crate) struct UserView {
    pub name: PersonName,
    /// The role in force. Null for someone who is disabled, or whose provider gives none now.
    pub role: Option<Role>,
    /// The role that an admin gave.
    pub given_role: Option<Role>,
    /// The groups that an admin gave.
    pub groups: Vec<String>,
    /// Empty: every repository.
    pub repositories: Vec<String>,
    pub slack_id: Option<String>,
    pub identity: Option<Identity>,
    pub vouched: Option<ProviderGrant>,
    /// Null for the first admin.
    pub created_at: Option<Time>,
    pub disabled_at: Option<Time>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct AddedUser {
    #[serde(flatten)]
    pub view: UserView,
    /// Their API token, shown this once.
    pub token: String,
    pub token_id: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewUser {
    pub name: PersonName,
    /// Default: reviewer.
    pub role: Option<Role>,
    #[serde(default)]
    pub groups: Vec<String>,
    /// Globs. Empty: every repository.
    #[serde(default)]
    pub repositories: Vec<String>,
    /// A Slack member id, like U0123ABCD.
    pub slack_id: Option<String>,
    /// Lets them sign in through a provider.
    pub identity: Option<Identity>,
}

/// What is left out stays as it is. A list replaces the present one.
#[derive(Default, Serialize, Deserialize, ToSchema)]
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
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Token)]
pub(crate) struct TokenView {
    pub id: String,
    pub user: PersonName,
    pub created_at: Time,
    pub expires_at: Option<Time>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct IssuedToken {
    #[serde(flatten)]
    pub view: TokenView,
    /// Shown this once.
    pub token: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewToken {
    /// How long from now the token lasts. Default: until it is revoked.
    pub expires: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewLink {
    /// Whom the link signs in. Default: you. Only an admin may name someone else.
    pub user: Option<PersonName>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Link {
    /// Works once.
    pub url: String,
    pub user: PersonName,
    pub expires_at: Time,
}

impl From<Credential> for TokenView {
    fn from(Credential { id, person, created_at, expires_at, .. }: Credential) -> Self {
        Self { id, user: person, created_at, expires_at }
    }
}

impl UserView {
    pub(super) fn new(account: &Account, now: Time) -> Self {
        let repositories = account.repositories.as_ref().map(|limit| limit.as_slice().to_vec());
        Self {
            name: account.name.clone(),
            role: account.person(now).map(|person| person.role),
            given_role: account.role,
            groups: account.groups.clone(),
            repositories: repositories.unwrap_or_default(),
            slack_id: account.slack_id.clone(),
            identity: account.identity.clone(),
            vouched: account.provider_grant.clone(),
            created_at: (!account.is_first_admin()).then_some(account.created_at),
            disabled_at: account.disabled_at,
        }
    }
}

impl UserChange {
    pub(super) fn apply(self, account: &mut Account) -> Result<()> {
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
        if let Some(groups) = self.groups {
            account.groups = checked_groups(&groups)?;
        }
        if let Some(written) = self.repositories {
            let limit = (!written.is_empty()).then(|| RepoPatterns::parse(&written));
            account.repositories = limit.transpose()?;
        }
        if let Some(id) = self.slack_id {
            account.slack_id = checked_slack_id(&id)?;
        }
        if account.role == Some(Role::Admin) && account.repositories.is_some() {
            return Err(Kind::Invalid.error(
                "An admin sees every repository. Make them a reviewer, or lift the limit on repositories.",
            ));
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
