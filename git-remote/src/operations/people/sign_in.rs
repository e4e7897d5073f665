//! Starting, finding and ending sessions, and making a person of someone who signs in through a provider.

use serde_json::json;

use super::{People, UserView, check_room, credentials::ALL, recount_votes};
use crate::{
    domain::{
        Error, Kind, Person, PersonName, Result, Time,
        audit::{Actor, Entry},
        person::{Account, CredentialKind, Identity, ProviderGrant, Role},
        token,
    },
    store::{self, Conn, Tx},
};

const MAX_STEM: usize = 60;

/// Someone whom a provider has signed in.
pub(crate) struct ProviderUser {
    pub identity: Identity,
    /// What they call themselves. It proves nothing.
    pub login: String,
    /// The highest role that their groups give, and those of their groups that count here.
    pub role: Option<Role>,
    pub groups: Vec<String>,
    /// Set if the settings name groups, and the provider did not say which they are in.
    pub missing_groups: Option<MissingGroups>,
    /// Whether their provider may add a person here.
    pub may_enrol: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum MissingGroups {
    /// The provider says that they have more than it sends.
    TooMany,
    NotSent,
}

impl ProviderUser {
    /// Whether the sign-in depends on groups that are not known. Under a provider that sends none, it does not for
    /// someone who has a role from an admin, and nothing from the provider to lose.
    fn lacks_groups(&self, known: Option<&Account>, now: Time) -> bool {
        let needs_none =
            |account: &Account| account.role.is_some() && !account.has_provided_groups(now);
        match self.missing_groups {
            Some(MissingGroups::TooMany) => true,
            Some(MissingGroups::NotSent) => !known.is_some_and(needs_none),
            None => false,
        }
    }
}

#[derive(Clone, Copy, Debug, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum SignInProblem {
    Link,
    Attempt,
    Declined,
    Provider,
    Groups,
    NoRole,
    Unlinked,
    Disabled,
    /// This and the next three say how a person's own act ended their session.
    DisabledSelf,
    GaveUpRole,
    RevokedToken,
    RevokedOnlyToken,
    TooMany,
    Unavailable,
    /// A form came without a session.
    Unrecorded,
    /// A form came without a session, and had been sent before with one.
    Repeated,
}

impl From<Error> for SignInProblem {
    fn from(error: Error) -> Self {
        tracing::warn!(%error, "a sign-in could not be finished");
        Self::Unavailable
    }
}

/// The person's name, and the secret of their new session.
type SignedIn = Result<(PersonName, String), SignInProblem>;

impl People {
    /// A link cannot be guessed, and a wrong one costs only a read. So links are not
    /// throttled, and nobody can lock them out.
    pub async fn sign_in_by_link(&self, secret: &str) -> SignedIn {
        let seen =
            self.find(&mut self.lifecycle.read().await?, CredentialKind::Link, secret).await?;
        seen.ok_or(SignInProblem::Link)?;
        let mut tx = self.lifecycle.begin().await?;
        let (link, owner) =
            self.find(&mut tx, CredentialKind::Link, secret).await?.ok_or(SignInProblem::Link)?;
        owner.person(tx.now()).ok_or(SignInProblem::NoRole)?;
        store::people::delete_credential(&mut tx, &link.id).await?;
        let secret = self.start_session(&mut tx, &owner, "link").await?;
        tx.commit().await?;
        Ok((owner.name, secret))
    }

    /// Also refreshes the role and groups that the provider gives.
    pub async fn sign_in_by_provider(&self, user: &ProviderUser) -> SignedIn {
        let mut tx = self.lifecycle.begin().await?;
        let (known, now) = (store::people::by_identity(&mut tx, &user.identity).await?, tx.now());
        let (is_new, lacks_groups) = (known.is_none(), user.lacks_groups(known.as_ref(), now));
        let mut account = match known {
            Some(account) if account.disabled_at.is_some() => return Err(SignInProblem::Disabled),
            _ if lacks_groups => return Err(SignInProblem::Groups),
            Some(account) => account,
            None if user.role.is_none() => return Err(SignInProblem::NoRole),
            None if !user.may_enrol || has_namesake(&mut tx, user).await? => {
                return Err(SignInProblem::Unlinked);
            }
            None => newcomer(&mut tx, user).await?,
        };
        let grant = ProviderGrant {
            role: user.role,
            groups: user.groups.clone(),
            until: now + self.groups_for,
        };
        let had_role =
            account.provider_grant.replace(grant).is_some_and(|before| before.role.is_some());
        store::people::save(&mut tx, &account).await?;
        recount_votes(&mut tx, &account.name).await?;
        let entry =
            |action| Entry::new(Actor::Gateway, action).detail(json!(UserView::new(&account, now)));
        if account.person(now).is_none() {
            if had_role {
                store::people::delete_credentials(&mut tx, &account.name, ALL).await?;
                store::audit::record(&mut tx, entry("user.updated")).await?;
                tx.commit().await?;
            }
            return Err(SignInProblem::NoRole);
        }
        if is_new {
            store::audit::record(&mut tx, entry("user.added")).await?;
        }
        let secret = self.start_session(&mut tx, &account, &user.identity.issuer).await?;
        tx.commit().await?;
        Ok((account.name, secret))
    }

    async fn start_session(&self, tx: &mut Tx, owner: &Account, through: &str) -> Result<String> {
        let ends = tx.now() + self.session_for;
        let (_, secret) = self.issue(tx, owner, CredentialKind::Session, Some(ends)).await?;
        let detail = json!({ "through": through, "vouched": owner.provider_grant });
        store::audit::record(
            tx,
            Entry::new(Actor::Person(&owner.name), "user.signed_in").detail(detail),
        )
        .await?;
        Ok(secret)
    }

    /// The person whose session has this secret.
    pub async fn of_session(&self, secret: &str) -> Result<Option<Person>> {
        let mut conn = self.lifecycle.read().await?;
        let found = self.find(&mut conn, CredentialKind::Session, secret).await?;
        Ok(found.and_then(|(_, owner)| owner.person(conn.now())))
    }

    pub async fn sign_out(&self, secret: &str) -> Result<()> {
        let mut tx = self.lifecycle.begin().await?;
        if let Some((session, owner)) = self.find(&mut tx, CredentialKind::Session, secret).await? {
            store::people::delete_credential(&mut tx, &session.id).await?;
            store::audit::record(
                &mut tx,
                Entry::new(Actor::Person(&owner.name), "user.signed_out"),
            )
            .await?;
        }
        tx.commit().await
    }

    /// The person whose clicks in Slack come from this member id.
    pub async fn of_slack_member(&self, member: &str) -> Result<Person> {
        let mut conn = self.lifecycle.read().await?;
        let account = store::people::by_slack_id(&mut conn, member).await?;
        account.and_then(|account| account.person(conn.now())).ok_or_else(|| {
            Kind::Forbidden.error(format!(
                "Your Slack account is not linked to an active reviewer. An admin can link it: \
                 vaubaan user update NAME --slack-id {member}"
            ))
        })
    }
}

/// The name ends in a random part, so that no login can make it one that a rule lists.
async fn newcomer(conn: &mut Conn, user: &ProviderUser) -> Result<Account> {
    check_room(conn).await?;
    loop {
        let name = format!("{}+{}", stem(&user.login), token::random_text(6));
        let name = name.parse().map_err(|why| Error::internal("sign-in", why))?;
        if store::people::find(conn, &name).await?.is_none() {
            let mut account = Account::new(name, None, conn.now());
            account.set_identity(Some(user.identity.clone()));
            return Ok(account);
        }
    }
}

/// Whether the user looks like someone who is here by another way, and would get a second vote.
async fn has_namesake(conn: &mut Conn, user: &ProviderUser) -> Result<bool> {
    let wanted = stem(&user.login);
    Ok(store::people::list(conn).await?.iter().any(|other| {
        other.disabled_at.is_none()
            && other.identity.as_ref().is_none_or(|it| it.issuer != user.identity.issuer)
            && stem(&other.name) == wanted
    }))
}

/// The part of a login, an e-mail address or a name here that says who is meant.
fn stem(login: &str) -> String {
    let own =
        login.chars().take_while(|c| !"@+".contains(*c)).skip_while(|c| !c.is_ascii_alphanumeric());
    let stem: String =
        own.filter(|&c| c.is_ascii_alphanumeric() || "-_.".contains(c)).take(MAX_STEM).collect();
    if stem.is_empty() { "person".to_owned() } else { stem.to_ascii_lowercase() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_login_gives_the_start_of_a_name() {
        for (login, expected) in [
            ("DBA@example.com", "dba"),
            ("dba+x1y2z3", "dba"),
            ("<b>r 1</b>", "br1b"),
            ("--", "person"),
            ("", "person"),
        ] {
            assert_eq!(stem(login), expected);
        }
        assert!(format!("{}+x1y2z3", stem(&"a".repeat(500))).parse::<PersonName>().is_ok());
    }
}
