//! The secrets by which people prove who they are. Only their digests are stored.

use serde::{Deserialize, Serialize};

use super::{Account, account};
use crate::{
    error::{Kind, Result},
    gateway::Gateway,
    ids::PersonName,
    store::{self, Conn, Text, Tx},
    time::Time,
    token,
};

/// Of each purpose, for one person. A further token is refused; a further link or session ends the oldest.
const MAX_EACH: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Purpose {
    Token,
    Link,
    Session,
}

impl Purpose {
    pub(super) const ALL: &[Self] = &[Self::Token, Self::Link, Self::Session];
    pub(super) const SIGN_INS: &[Self] = &[Self::Link, Self::Session];
}

crate::text::as_words!(Purpose);

#[derive(sqlx::FromRow)]
pub(crate) struct Credential {
    pub id: String,
    pub kind: Text<Purpose>,
    pub person: PersonName,
    pub digest: String,
    pub created_at: Time,
    pub expires_at: Option<Time>,
}

/// The first admin's digests take in the admin token, so that changing it ends their links and sessions.
fn digest(gateway: &Gateway, secret: &str, is_first_admin: bool) -> String {
    let binding = if is_first_admin { gateway.people.admin_token_digest.as_str() } else { "" };
    token::digest(token::digest(secret) + binding)
}

/// Stores a new credential, and gives it with its secret.
pub(super) async fn issue(
    gateway: &Gateway,
    tx: &mut Tx,
    owner: &Account,
    purpose: Purpose,
    expires_at: Option<Time>,
) -> Result<(Credential, String)> {
    let name = &owner.name;
    if owner.disabled_at.is_some() {
        return Err(
            Kind::Conflict.error(format!("{name} is disabled. First: vaubaan user enable {name}"))
        );
    }
    for oldest in store::people::credentials(tx, name, purpose).await?.iter().skip(MAX_EACH - 1) {
        if purpose == Purpose::Token {
            return Err(
                Kind::Limit.error(format!("A person may have {MAX_EACH} API tokens. Revoke one."))
            );
        }
        store::people::delete_credential(tx, &oldest.id).await?;
    }
    let secret = token::generate(if purpose == Purpose::Token { token::TOKEN_PREFIX } else { "" });
    let credential = Credential {
        id: token::random_text(16),
        kind: Text(purpose),
        person: name.clone(),
        digest: digest(gateway, &secret, owner.is_first_admin()),
        created_at: Time::now(),
        expires_at,
    };
    store::people::add_credential(tx, &credential).await?;
    Ok((credential, secret))
}

/// The live credential of that purpose that has this secret, and its owner.
pub(super) async fn find(
    gateway: &Gateway,
    conn: &mut Conn,
    purpose: Purpose,
    secret: &str,
) -> Result<Option<(Credential, Account)>> {
    for is_first_admin in [false, true] {
        let found =
            store::people::credential(conn, &digest(gateway, secret, is_first_admin)).await?;
        let live = found.filter(|found| {
            found.kind.0 == purpose && !found.expires_at.is_some_and(Time::has_passed)
        });
        if let Some(credential) = live {
            let owner = account::get(conn, &credential.person).await?;
            return Ok(Some((credential, owner)));
        }
    }
    Ok(None)
}
