//! Answering the repeat of a keyed request that issued a token or link: a fresh one takes the place of the last one shown.

use super::{AddedUser, IssuedToken, Link, People, credentials, get_for};
use crate::{
    domain::{
        Person, Result,
        idempotency::KeyedRequest,
        person::{Account, Credential},
    },
    operations::idempotency,
    store::{self, Tx},
};

impl People {
    pub async fn repeat_add(&self, by: &Person, request: &KeyedRequest) -> Result<AddedUser> {
        let IssuedToken { view, token } = self.repeat_token(by, request).await?;
        Ok(AddedUser { view: self.show(by, &view.user).await?, token, token_id: view.id })
    }

    /// The fresh token ends when the old one would have.
    pub async fn repeat_token(&self, by: &Person, request: &KeyedRequest) -> Result<IssuedToken> {
        let mut tx = self.lifecycle.begin().await?;
        let (old, owner) = to_replace(&mut tx, by, request).await?;
        let old = credentials::revoke(&mut tx, by, old).await?;
        let issued = self.add_token(&mut tx, by, &owner, old.expires_at).await?;
        store::idempotency::replace_issued(&mut tx, request, &issued.view.id).await?;
        tx.commit().await?;
        Ok(issued)
    }

    pub async fn repeat_link(&self, by: &Person, request: &KeyedRequest) -> Result<Link> {
        let mut tx = self.lifecycle.begin().await?;
        let (old, owner) = to_replace(&mut tx, by, request).await?;
        store::people::delete_credential(&mut tx, &old.id).await?;
        let (id, link) = self.add_link(&mut tx, by, owner).await?;
        store::idempotency::replace_issued(&mut tx, request, &id).await?;
        tx.commit().await?;
        Ok(link)
    }
}

/// The token or link that the request last showed, if it still works, and its owner.
async fn to_replace(
    tx: &mut Tx,
    by: &Person,
    request: &KeyedRequest,
) -> Result<(Credential, Account)> {
    let id = idempotency::to_replace(tx, request).await?;
    let old = store::people::credential_by_id(tx, &id).await?;
    let old = old.filter(|old| old.is_live(tx.now())).ok_or_else(|| {
        let next = "Ask for another with a new Idempotency-Key.";
        idempotency::has_ended("the token or link that it issued has ended", next)
    })?;
    let owner = get_for(tx, by, &old.person).await?;
    Ok((old, owner))
}
