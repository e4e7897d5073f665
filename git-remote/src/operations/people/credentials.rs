//! API tokens, one-time sign-in links and sessions. People manage their own, and admins anyone's.

use std::time::Duration;

use serde_json::json;

use super::{IssuedToken, Link, NewLink, NewToken, People, TokenView, get, get_for, get_to_read};
use crate::{
    domain::{
        Kind, Person, PersonName, Result, Time,
        audit::Entry,
        person::{Account, Credential, CredentialKind},
        time, token,
    },
    operations::idempotency,
    store::{self, Conn, Tx},
};

pub(crate) const LINK_PATH: &str = "/login/link";
const LINK_FOR: Duration = Duration::from_secs(15 * 60);
/// Of each kind, for one person. A further token is refused; a further link or session ends the oldest.
const MAX_EACH: usize = 100;

pub(super) const ALL: &[CredentialKind] =
    &[CredentialKind::Token, CredentialKind::Link, CredentialKind::Session];
pub(super) const SIGN_INS: &[CredentialKind] = &[CredentialKind::Link, CredentialKind::Session];

impl People {
    /// The person that an API token belongs to.
    pub async fn authenticate(&self, token: &str) -> Result<Person> {
        let refuse = |why| Kind::Unauthenticated.error(why);
        let account = if token::digest(token) == **self.admin_token_digest.load() {
            Some(Account::first_admin())
        } else if token.starts_with(token::KEY_PREFIX) {
            return Err(refuse(
                "That is an agent's key, which cannot use the API. Set VAUBAAN_TOKEN to a person's API token.",
            ));
        } else {
            let mut conn = self.lifecycle.read().await?;
            self.find(&mut conn, CredentialKind::Token, token).await?.map(|(_, owner)| owner)
        };
        let account = account.ok_or_else(|| refuse(
        "That API token is not known here, or has ended. Set VAUBAAN_TOKEN to the admin token, or ask an admin for one of your own.",
    ))?;
        account.person(self.lifecycle.now()).ok_or_else(|| {
        refuse("Your role has lapsed. Sign in to the console to renew it, or ask an admin for one.")
    })
    }

    pub(super) async fn add_token(
        &self,
        tx: &mut Tx,
        by: &Person,
        owner: &Account,
        expires_at: Option<Time>,
    ) -> Result<IssuedToken> {
        let (credential, token) = self.issue(tx, owner, CredentialKind::Token, expires_at).await?;
        idempotency::record_issued(tx, by, &credential.id).await?;
        let view = credential.into();
        record(tx, by, "token.issued", &view).await?;
        Ok(IssuedToken { view, token })
    }

    pub async fn issue_token(
        &self,
        by: &Person,
        name: &PersonName,
        new: NewToken,
    ) -> Result<IssuedToken> {
        let lasts = new.expires.as_deref().map(time::duration).transpose()?;
        let mut tx = self.lifecycle.begin().await?;
        let owner = get_for(&mut tx, by, name).await?;
        if owner.is_first_admin() {
            return Err(Kind::Conflict.error(
            "The first admin's only token is VAUBAAN_ADMIN_TOKEN. Add an admin: vaubaan user add NAME --role admin",
        ));
        }
        let expires_at = lasts.map(|lasts| tx.now() + lasts);
        let issued = self.add_token(&mut tx, by, &owner, expires_at).await?;
        tx.commit().await?;
        Ok(issued)
    }

    /// Newest first.
    pub async fn list_tokens(&self, by: &Person, name: &PersonName) -> Result<Vec<TokenView>> {
        let mut conn = self.lifecycle.read().await?;
        let owner = get_to_read(&mut conn, by, name).await?;
        let tokens =
            store::people::credentials(&mut conn, &owner.name, CredentialKind::Token).await?;
        Ok(tokens.into_iter().map(Into::into).collect())
    }

    /// Also ends the person's links and sessions, since the token may have made them.
    pub async fn revoke_token(
        &self,
        by: &Person,
        name: &PersonName,
        id: &str,
    ) -> Result<TokenView> {
        let mut tx = self.lifecycle.begin().await?;
        let name = get_for(&mut tx, by, name).await?.name;
        let tokens = store::people::credentials(&mut tx, &name, CredentialKind::Token).await?;
        let token = tokens
            .into_iter()
            .find(|token| token.id.eq_ignore_ascii_case(id.trim()))
            .ok_or_else(|| {
                Kind::NotFound.error(format!(
                    "{name} has no token with that id. See: vaubaan user token list {name}"
                ))
            })?;
        let view = revoke(&mut tx, by, token).await?;
        tx.commit().await?;
        Ok(view)
    }

    pub async fn link(&self, by: &Person, new: NewLink) -> Result<Link> {
        let mut tx = self.lifecycle.begin().await?;
        let owner = get_for(&mut tx, by, new.user.as_ref().unwrap_or(&by.name)).await?;
        let (_, link) = self.add_link(&mut tx, by, owner).await?;
        tx.commit().await?;
        Ok(link)
    }

    /// Stores a new link, and gives it with its id.
    pub(super) async fn add_link(
        &self,
        tx: &mut Tx,
        by: &Person,
        owner: Account,
    ) -> Result<(String, Link)> {
        let expires_at = tx.now() + LINK_FOR;
        let (credential, secret) =
            self.issue(tx, &owner, CredentialKind::Link, Some(expires_at)).await?;
        idempotency::record_issued(tx, by, &credential.id).await?;
        store::audit::record(
            tx,
            Entry::new(by.actor(), "link.issued").detail(json!({ "user": owner.name })),
        )
        .await?;
        let url = format!("{}{LINK_PATH}?token={secret}", self.urls.base());
        Ok((credential.id, Link { url, user: owner.name, expires_at }))
    }

    /// The first admin's digests include the admin token, so that changing it ends their links and sessions.
    fn digest(&self, secret: &str, is_first_admin: bool) -> String {
        let admin_token_digest = self.admin_token_digest.load();
        let binding = if is_first_admin { admin_token_digest.as_str() } else { "" };
        token::digest(token::digest(secret) + binding)
    }

    /// Stores a new credential, and gives it with its secret.
    pub(super) async fn issue(
        &self,
        tx: &mut Tx,
        owner: &Account,
        kind: CredentialKind,
        expires_at: Option<Time>,
    ) -> Result<(Credential, String)> {
        let name = &owner.name;
        if owner.disabled_at.is_some() {
            return Err(Kind::Conflict
                .error(format!("{name} is disabled. First: vaubaan user enable {name}")));
        }
        for oldest in store::people::credentials(tx, name, kind).await?.iter().skip(MAX_EACH - 1) {
            if kind == CredentialKind::Token {
                return Err(Kind::Limit
                    .error(format!("A person may have {MAX_EACH} API tokens. Revoke one.")));
            }
            store::people::delete_credential(tx, &oldest.id).await?;
        }
        let secret =
            token::generate(if kind == CredentialKind::Token { token::TOKEN_PREFIX } else { "" });
        let credential = Credential {
            id: token::random_text(16),
            kind,
            person: name.clone(),
            digest: self.digest(&secret, owner.is_first_admin()),
            created_at: tx.now(),
            expires_at,
        };
        store::people::add_credential(tx, &credential).await?;
        Ok((credential, secret))
    }

    /// The live credential of that kind that has this secret, and its owner.
    pub(super) async fn find(
        &self,
        conn: &mut Conn,
        kind: CredentialKind,
        secret: &str,
    ) -> Result<Option<(Credential, Account)>> {
        for is_first_admin in [false, true] {
            let found =
                store::people::credential(conn, &self.digest(secret, is_first_admin)).await?;
            let live = found.filter(|found| found.kind == kind && found.is_live(conn.now()));
            if let Some(credential) = live {
                let owner = get(conn, &credential.person).await?;
                return Ok(Some((credential, owner)));
            }
        }
        Ok(None)
    }
}

pub(super) async fn revoke(tx: &mut Tx, by: &Person, token: Credential) -> Result<TokenView> {
    store::people::delete_credential(tx, &token.id).await?;
    store::people::delete_credentials(tx, &token.person, SIGN_INS).await?;
    let view = token.into();
    record(tx, by, "token.revoked", &view).await?;
    Ok(view)
}

async fn record(tx: &mut Tx, by: &Person, action: &str, token: &TokenView) -> Result<()> {
    let detail = json!({ "user": token.user, "token": token.id, "expires_at": token.expires_at });
    store::audit::record(tx, Entry::new(by.actor(), action).detail(detail)).await
}
