//! What is stored about a person, and what it entitles them to now.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Person, Role};
use crate::{
    error::{Kind, Result},
    ids::PersonName,
    missions::RepoPatterns,
    store::{self, Conn, Json, Text},
    text,
    time::Time,
};

const MAX_PEOPLE: i64 = 50_000;
const MAX_IDENTITY_PART: usize = 255;

#[derive(Clone, sqlx::FromRow)]
pub(crate) struct Account {
    pub name: PersonName,
    /// As an admin gave it, like `member_of`.
    pub role: Option<Text<Role>>,
    pub member_of: Json<Vec<String>>,
    pub repositories: Option<Json<RepoPatterns>>,
    pub slack_id: Option<String>,
    pub issuer: Option<String>,
    pub subject: Option<String>,
    pub vouched: Option<Json<Vouched>>,
    pub created_at: Time,
    pub disabled_at: Option<Time>,
}

/// What a provider's groups gave at the latest sign-in.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Vouched {
    pub role: Option<Role>,
    pub groups: Vec<String>,
    /// It lapses then, unless the person signs in again.
    pub until: Time,
}

/// Who someone is at a sign-in provider. Unlike a login or an e-mail address, it never changes hands.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Identity {
    /// The OpenID Connect issuer, or GitHub's address.
    pub issuer: String,
    /// The ID token's `sub`, or the GitHub account's number.
    pub subject: String,
}

impl Identity {
    /// Checks both parts, and writes the issuer in the one form that is stored.
    pub(super) fn new(issuer: &str, subject: &str) -> Result<Self> {
        let is_fit = |part: &str| {
            (1..=MAX_IDENTITY_PART).contains(&part.len()) && !part.contains(text::is_deceptive)
        };
        let url =
            url::Url::parse(issuer).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        match url {
            Some(url) if is_fit(url.as_str()) && is_fit(subject) => Ok(Self {
                issuer: url.as_str().trim_end_matches('/').to_owned(),
                subject: subject.to_owned(),
            }),
            _ => Err(Kind::Invalid.error(format!(
                "An issuer is an https:// address, and a subject is the provider's id for the person. \
                 Each has 1 to {MAX_IDENTITY_PART} visible characters."
            ))),
        }
    }
}

impl Account {
    pub(super) fn new(name: PersonName, role: Option<Role>) -> Self {
        Self {
            name,
            role: role.map(Text),
            member_of: Json::default(),
            repositories: None,
            slack_id: None,
            issuer: None,
            subject: None,
            vouched: None,
            created_at: Time::now(),
            disabled_at: None,
        }
    }

    pub(super) fn first_admin() -> Self {
        Self::new(PersonName::first_admin(), Some(Role::Admin))
    }

    pub(super) fn is_first_admin(&self) -> bool {
        self.name == PersonName::first_admin()
    }

    pub(super) fn given_role(&self) -> Option<Role> {
        self.role.as_ref().map(|role| role.0)
    }

    pub(super) fn identity(&self) -> Option<Identity> {
        Some(Identity { issuer: self.issuer.clone()?, subject: self.subject.clone()? })
    }

    /// What the former identity's provider vouched for goes with it.
    pub(super) fn set_identity(&mut self, identity: Option<Identity>) {
        (self.issuer, self.subject) = identity.map(|new| (new.issuer, new.subject)).unzip();
        self.vouched = None;
    }

    /// `None` for someone who is disabled, or has no role.
    pub fn person(&self) -> Option<Person> {
        let vouched = self.vouched.as_deref().filter(|vouched| !vouched.until.has_passed());
        let role = self.given_role().max(vouched.and_then(|vouched| vouched.role))?;
        let vouched_groups = vouched.into_iter().flat_map(|vouched| &vouched.groups);
        // An admin could lift any limit on themselves.
        let limit = self.repositories.as_deref().filter(|_| role == Role::Reviewer);
        self.disabled_at.is_none().then(|| Person {
            name: self.name.clone(),
            role,
            groups: self.member_of.iter().chain(vouched_groups).cloned().collect(),
            repositories: limit.cloned(),
        })
    }
}

pub(super) async fn find(conn: &mut Conn, name: &PersonName) -> Result<Option<Account>> {
    if name.eq_ignore_ascii_case(&PersonName::first_admin()) {
        return Ok(Some(Account::first_admin()));
    }
    store::people::get(conn, name).await
}

pub(super) async fn get(conn: &mut Conn, name: &PersonName) -> Result<Account> {
    find(conn, name).await?.ok_or_else(|| {
        Kind::NotFound
            .error(format!("Nobody is named {name}. `vaubaan user list` shows who is here."))
    })
}

/// Anyone's account for an admin, and for a reviewer their own.
pub(super) async fn get_for(conn: &mut Conn, by: &Person, name: &PersonName) -> Result<Account> {
    if !by.name.eq_ignore_ascii_case(name) {
        by.require_admin()?;
    }
    get(conn, name).await
}

pub(super) async fn check_room(conn: &mut Conn) -> Result<()> {
    if store::people::count(conn).await? >= MAX_PEOPLE {
        return Err(Kind::Limit.error(format!("A gateway holds at most {MAX_PEOPLE} people.")));
    }
    Ok(())
}
