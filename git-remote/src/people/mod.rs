//! Reviewers and admins: who they are, and what they may see.

use github_client::RepoName;
use secrecy::ExposeSecret;

use crate::{
    audit::Actor,
    error::{Kind, Result},
    gateway::Gateway,
    ids::PersonName,
    missions::RepoPatterns,
    settings::{self, Setting, Values},
    store::{Conn, Store},
    token,
};

pub(crate) const SETTINGS: &[Setting] = &[];

pub(crate) struct Shared {
    admin_token_digest: String,
}

impl Shared {
    pub async fn open(values: &Values, _store: &Store) -> anyhow::Result<Self> {
        let data_dir = settings::data_dir(values)?;
        let token = match values.secret(&settings::ADMIN_TOKEN)? {
            Some(token) => token,
            None => data_dir.admin_token()?.map_or_else(|| data_dir.generate_admin_token(), Ok)?,
        };
        Ok(Self { admin_token_digest: token::digest(token.expose_secret()) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Reviewer,
    Admin,
}

/// Someone who has proved who they are, and is not disabled.
#[derive(Clone, Debug)]
pub(crate) struct Person {
    pub name: PersonName,
    pub role: Role,
    pub groups: Vec<String>,
    /// `None`: every repository.
    pub repositories: Option<RepoPatterns>,
}

impl Person {
    fn first_admin() -> Self {
        Self {
            name: PersonName::first_admin(),
            role: Role::Admin,
            groups: Vec::new(),
            repositories: None,
        }
    }

    pub fn actor(&self) -> Actor<'_> {
        Actor::Person(&self.name)
    }

    pub fn require_admin(&self) -> Result<()> {
        match self.role {
            Role::Admin => Ok(()),
            Role::Reviewer => Err(Kind::Forbidden.error("Only an admin may do this. Ask one to.")),
        }
    }

    pub fn may_see(&self, repository: &RepoName) -> bool {
        self.repositories.as_ref().is_none_or(|patterns| patterns.cover(repository))
    }

    /// Whether a rule's `reviewers` entry means this person, by name or by group.
    pub fn answers_to(&self, reviewer: &str) -> bool {
        self.name.eq_ignore_ascii_case(reviewer)
            || self.groups.iter().any(|group| group.eq_ignore_ascii_case(reviewer))
    }
}

/// The person that an API token belongs to.
pub(crate) async fn authenticate(gateway: &Gateway, token: &str) -> Result<Person> {
    if token::digest(token) == gateway.people.admin_token_digest {
        return Ok(Person::first_admin());
    }
    Err(Kind::Unauthenticated.error(if token.starts_with(token::KEY_PREFIX) {
        "That is an agent's key, which cannot use the API. Set VAUBAAN_TOKEN to a person's API token."
    } else {
        "That API token is not known here. Set VAUBAAN_TOKEN to the admin token, or ask an admin for one of your own."
    }))
}

/// The person as they are now, unless they are unknown or disabled.
pub(crate) async fn active(_conn: &mut Conn, name: &PersonName) -> Result<Option<Person>> {
    Ok((*name == PersonName::first_admin()).then(Person::first_admin))
}

/// The routes by which people sign in and out.
pub(crate) fn routes() -> axum::Router<std::sync::Arc<Gateway>> {
    axum::Router::new()
}
