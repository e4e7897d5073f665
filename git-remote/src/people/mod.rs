//! Reviewers and admins: who they are, and what they may see.

mod account;
mod credential;
mod enrol;
pub(crate) mod manage;
mod oidc;
mod provider;
mod session;
mod sign_in;
mod throttle;
pub(crate) mod tokens;

use std::time::Duration;

use github_client::RepoName;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

pub(crate) use account::{Account, Identity};
pub(crate) use credential::{Credential, Purpose};
pub(crate) use provider::SETTINGS;
pub(crate) use session::Session;
pub(crate) use sign_in::{problem_text, providers, routes};

use crate::{
    audit::Actor,
    error::{Kind, Result},
    gateway::Gateway,
    ids::PersonName,
    missions::RepoPatterns,
    settings::{self, Values},
    store::{self, Conn, Store},
    token,
};

pub(crate) struct Shared {
    admin_token_digest: String,
    session_for: Duration,
    groups_for: Duration,
    providers: Vec<provider::Configured>,
    throttle: throttle::Throttle,
}

impl Shared {
    pub async fn open(values: &Values, store: &Store) -> anyhow::Result<Self> {
        let data_dir = settings::data_dir(values)?;
        let token = match values.secret(&settings::ADMIN_TOKEN)? {
            Some(token) => token,
            None => data_dir.admin_token()?.map_or_else(|| data_dir.generate_admin_token(), Ok)?,
        };
        Ok(Self {
            admin_token_digest: token::digest(token.expose_secret()),
            session_for: settings::duration(values, &provider::SESSION_FOR)?,
            groups_for: settings::duration(values, &provider::GROUPS_FOR)?,
            providers: provider::read(values)?,
            throttle: throttle::Throttle::new(&store::shared::secret(store, "browser_key").await?),
        })
    }
}

pub(crate) fn check_settings(values: &Values) -> anyhow::Result<()> {
    values.secret(&settings::ADMIN_TOKEN)?;
    settings::duration(values, &provider::SESSION_FOR)?;
    settings::duration(values, &provider::GROUPS_FOR)?;
    provider::read(values).map(drop)
}

/// An admin may do all that a reviewer may.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Reviewer,
    Admin,
}

crate::text::as_words!(Role);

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
    let refuse = |why| Kind::Unauthenticated.error(why);
    let account = if token::digest(token) == gateway.people.admin_token_digest {
        Some(Account::first_admin())
    } else if token.starts_with(token::KEY_PREFIX) {
        return Err(refuse(
            "That is an agent's key, which cannot use the API. Set VAUBAAN_TOKEN to a person's API token.",
        ));
    } else {
        let mut conn = gateway.store.read().await?;
        credential::find(gateway, &mut conn, Purpose::Token, token).await?.map(|(_, owner)| owner)
    };
    let account = account.ok_or_else(|| refuse(
        "That API token is not known here, or has ended. Set VAUBAAN_TOKEN to the admin token, or ask an admin for one of your own.",
    ))?;
    account.person().ok_or_else(|| {
        refuse("Your role has lapsed. Sign in to the console to renew it, or ask an admin for one.")
    })
}

/// The person as they are now, unless they are unknown, disabled or without a role.
pub(crate) async fn active(conn: &mut Conn, name: &PersonName) -> Result<Option<Person>> {
    Ok(account::find(conn, name).await?.and_then(|account| account.person()))
}
