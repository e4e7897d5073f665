//! Turning someone whom a provider has vouched for into a person with a session.

use serde_json::json;

use super::{
    Account, Purpose,
    account::{self, Vouched},
    manage::UserView,
    provider::{Configured, Visitor},
    session,
    sign_in::Problem,
};
use crate::{
    audit::{Actor, Entry},
    error::{Error, Result},
    gateway::Gateway,
    ids::PersonName,
    store::{self, Conn, Json},
    time::Time,
    token,
};

const MAX_STEM: usize = 60;

/// Refreshes the visitor's role and groups. Gives their name and the secret of their session.
pub(super) async fn admit(
    gateway: &Gateway,
    provider: &Configured,
    visitor: &Visitor,
) -> Result<(PersonName, String), Problem> {
    let (role, groups) = provider.standing(visitor);
    let mut tx = gateway.store.write().await?;
    let known = store::people::by_identity(&mut tx, &visitor.identity).await?;
    let is_new = known.is_none();
    let mut account = match known {
        Some(account) if account.disabled_at.is_some() => return Err(Problem::Disabled),
        Some(account) => account,
        None if role.is_none() => return Err(Problem::NoRole),
        None if !provider.enrols || has_namesake(&mut tx, visitor).await? => {
            return Err(Problem::Unlinked);
        }
        None => newcomer(&mut tx, visitor).await?,
    };
    let had_role = account.vouched.as_ref().is_some_and(|before| before.role.is_some());
    account.vouched =
        Some(Json(Vouched { role, groups, until: Time::now() + gateway.people.groups_for }));
    store::people::save(&mut tx, &account).await?;
    let entry = |action| Entry::new(Actor::Gateway, action).detail(json!(UserView::from(&account)));
    if account.person().is_none() {
        if had_role {
            store::people::delete_credentials(&mut tx, &account.name, Purpose::ALL).await?;
            entry("user.updated").record(&mut tx).await?;
            tx.commit().await?;
        }
        return Err(Problem::NoRole);
    }
    if is_new {
        entry("user.added").record(&mut tx).await?;
    }
    let secret = session::start(gateway, &mut tx, &account, &visitor.identity.issuer).await?;
    tx.commit().await?;
    Ok((account.name, secret))
}

/// The name ends in a random part, so that no login can make it one that a rule lists.
async fn newcomer(conn: &mut Conn, visitor: &Visitor) -> Result<Account> {
    account::check_room(conn).await?;
    loop {
        let name = format!("{}+{}", stem(&visitor.login), token::random_text(6));
        let name = name.parse().map_err(|why| Error::internal("sign-in", why))?;
        if account::find(conn, &name).await?.is_none() {
            let mut account = Account::new(name, None);
            account.set_identity(Some(visitor.identity.clone()));
            return Ok(account);
        }
    }
}

/// Whether the visitor looks like someone who is here by another way, and would get a second vote.
async fn has_namesake(conn: &mut Conn, visitor: &Visitor) -> Result<bool> {
    let wanted = stem(&visitor.login);
    Ok(store::people::list(conn).await?.iter().any(|other| {
        other.disabled_at.is_none()
            && other.issuer.as_ref() != Some(&visitor.identity.issuer)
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
