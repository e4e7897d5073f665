//! API tokens and one-time sign-in links. People manage their own, and admins anyone's.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{Account, Credential, Person, Purpose, account, credential, sign_in};
use crate::{
    audit::Entry,
    error::{Kind, Result},
    gateway::Gateway,
    ids::PersonName,
    store::{self, Tx},
    time::{self, Time},
};

const LINK_FOR: Duration = Duration::from_secs(15 * 60);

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

async fn record(tx: &mut Tx, by: &Person, action: &str, token: &TokenView) -> Result<()> {
    let detail = json!({ "user": token.user, "token": token.id, "expires_at": token.expires_at });
    Entry::new(by.actor(), action).detail(detail).record(tx).await
}

pub(super) async fn add(
    gateway: &Gateway,
    tx: &mut Tx,
    by: &Person,
    owner: &Account,
    expires_at: Option<Time>,
) -> Result<IssuedToken> {
    let (credential, token) =
        credential::issue(gateway, tx, owner, Purpose::Token, expires_at).await?;
    let view = credential.into();
    record(tx, by, "token.issued", &view).await?;
    Ok(IssuedToken { view, token })
}

pub(crate) async fn issue(
    gateway: &Gateway,
    by: &Person,
    name: &PersonName,
    new: NewToken,
) -> Result<IssuedToken> {
    let lasts = new.expires.as_deref().map(time::duration).transpose()?;
    let mut tx = gateway.store.write().await?;
    let owner = account::get_for(&mut tx, by, name).await?;
    if owner.is_first_admin() {
        return Err(Kind::Conflict.error(
            "The first admin's only token is VAUBAAN_ADMIN_TOKEN. Add an admin: vaubaan user add NAME --role admin",
        ));
    }
    let issued = add(gateway, &mut tx, by, &owner, lasts.map(|lasts| Time::now() + lasts)).await?;
    tx.commit().await?;
    Ok(issued)
}

/// Newest first.
pub(crate) async fn list(
    gateway: &Gateway,
    by: &Person,
    name: &PersonName,
) -> Result<Vec<TokenView>> {
    let mut conn = gateway.store.read().await?;
    let owner = account::get_for(&mut conn, by, name).await?;
    let tokens = store::people::credentials(&mut conn, &owner.name, Purpose::Token).await?;
    Ok(tokens.into_iter().map(Into::into).collect())
}

/// Also ends the person's links and sessions, since the token may have made them.
pub(crate) async fn revoke(
    gateway: &Gateway,
    by: &Person,
    name: &PersonName,
    id: &str,
) -> Result<TokenView> {
    let mut tx = gateway.store.write().await?;
    let name = account::get_for(&mut tx, by, name).await?.name;
    let tokens = store::people::credentials(&mut tx, &name, Purpose::Token).await?;
    let token = tokens
        .into_iter()
        .find(|token| token.id.eq_ignore_ascii_case(id.trim()))
        .ok_or_else(|| {
            Kind::NotFound.error(format!(
                "{name} has no token with that id. See: vaubaan user token list {name}"
            ))
        })?;
    store::people::delete_credential(&mut tx, &token.id).await?;
    store::people::delete_credentials(&mut tx, &name, Purpose::SIGN_INS).await?;
    let view = token.into();
    record(&mut tx, by, "token.revoked", &view).await?;
    tx.commit().await?;
    Ok(view)
}

pub(crate) async fn link(gateway: &Gateway, by: &Person, new: NewLink) -> Result<Link> {
    let mut tx = gateway.store.write().await?;
    let owner = account::get_for(&mut tx, by, new.user.as_ref().unwrap_or(&by.name)).await?;
    let expires_at = Time::now() + LINK_FOR;
    let (_, secret) =
        credential::issue(gateway, &mut tx, &owner, Purpose::Link, Some(expires_at)).await?;
    Entry::new(by.actor(), "link.issued")
        .detail(json!({ "user": owner.name }))
        .record(&mut tx)
        .await?;
    tx.commit().await?;
    let url = format!("{}{}?token={secret}", gateway.url, sign_in::LINK_PATH);
    Ok(Link { url, user: owner.name, expires_at })
}
