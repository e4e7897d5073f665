//! What people send and get when they work with accounts and tokens.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{
    PersonName, RepoPatterns, Time,
    person::{Account, Credential, Identity, ProviderGrant, Role},
    text,
};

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
    /// The limit in force. Empty: every repository.
    pub repositories: Vec<String>,
    /// The limit that an admin gave. It does not apply to an admin or an auditor.
    #[serde(default)]
    pub given_repositories: Vec<String>,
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
        let patterns =
            |limit: Option<&RepoPatterns>| limit.map_or(Vec::new(), |it| it.as_slice().to_vec());
        Self {
            name: account.name.clone(),
            role: account.person(now).map(|person| person.role),
            given_role: account.role,
            groups: account.groups.clone(),
            repositories: patterns(account.limit(now)),
            given_repositories: patterns(account.repositories.as_ref()),
            slack_id: account.slack_id.clone(),
            identity: account.identity.clone(),
            vouched: account.provider_grant.clone(),
            created_at: (!account.is_first_admin()).then_some(account.created_at),
            disabled_at: account.disabled_at,
        }
    }

    /// A sentence about what an admin gave that does not apply, if there is any.
    pub fn overridden(&self) -> Option<String> {
        let role = self.role?;
        let given_role = self.given_role.filter(|given| *given != role);
        let limit = (self.repositories != self.given_repositories)
            .then(|| text::cut(&self.given_repositories.join(", "), 200));
        let unused = match (given_role, limit) {
            (Some(given), Some(limit)) => format!("the role {given} and the limit to {limit} do"),
            (Some(given), None) => format!("the role {given} does"),
            (None, Some(limit)) => format!("the limit to {limit} does"),
            (None, None) => return None,
        };
        let (name, role) = (&self.name, role.with_article());
        Some(format!("While their provider's groups make {name} {role}, {unused} not apply."))
    }
}
