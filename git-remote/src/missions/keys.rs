//! What admins do with keys.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{Key, Mission, Standing};
use crate::{
    audit::Entry,
    error::{Kind, Result},
    gateway::Gateway,
    ids::{KeyId, MissionName, PushId},
    people::Person,
    push,
    store::{self, Conn, Tx},
    time::{self, Time},
    token,
};

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Key)]
pub(crate) struct KeyView {
    pub id: KeyId,
    pub mission: MissionName,
    pub state: Standing,
    pub created_at: Time,
    pub expires_at: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct IssuedKey {
    #[serde(flatten)]
    pub view: KeyView,
    /// Shown this once.
    pub key: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewKey {
    /// How long from now the key lasts. It never outlasts its mission, which is the default.
    pub expires: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rotation {
    /// How long the old key goes on working. Default: it is revoked at once.
    pub grace: Option<String>,
}

impl KeyView {
    pub(super) fn new(key: &Key, mission: &Mission) -> Self {
        Self {
            id: key.id.clone(),
            mission: key.mission.clone(),
            state: key.standing(mission),
            created_at: key.created_at,
            expires_at: key.ends_at(mission),
        }
    }
}

async fn get(conn: &mut Conn, id: &KeyId) -> Result<(Key, Mission)> {
    let missing =
        || Kind::NotFound.error(format!("There is no key {id}. `vaubaan key list` shows them."));
    let key = store::missions::key(conn, id).await?.ok_or_else(missing)?;
    let mission = super::get(conn, &key.mission).await?;
    Ok((key, mission))
}

async fn save(tx: &mut Tx, by: &Person, action: &str, key: &Key) -> Result<()> {
    store::missions::save_key(tx, key).await?;
    let detail = json!({ "key": key.id, "expires_at": key.expires_at });
    Entry::new(by.actor(), action).mission(&key.mission).detail(detail).record(tx).await
}

pub(super) async fn add(
    tx: &mut Tx,
    by: &Person,
    mission: &Mission,
    expires_at: Option<Time>,
) -> Result<IssuedKey> {
    let name = &mission.name;
    match mission.standing() {
        Standing::Active => {}
        Standing::Expired => {
            let extend = format!("vaubaan mission update {name} --expires 30d");
            return Err(Kind::Conflict
                .error(format!("Mission {name} has expired. Extend it first: {extend}")));
        }
        _ => {
            return Err(Kind::Conflict
                .error(format!("Mission {name} was stopped for good. Create a new one.")));
        }
    }
    let secret = token::generate(token::KEY_PREFIX);
    let key = Key {
        id: KeyId::random(),
        mission: name.clone(),
        digest: token::digest(&secret),
        created_at: Time::now(),
        expires_at,
        revoked_at: None,
    };
    save(tx, by, "key.issued", &key).await?;
    Ok(IssuedKey { view: KeyView::new(&key, mission), key: secret })
}

/// Revokes a key, and cancels its pushes that have not been sent to land.
async fn end(gateway: &Gateway, tx: &mut Tx, by: &Person, key: &mut Key) -> Result<Vec<PushId>> {
    if key.revoked_at.is_none() {
        key.revoked_at = Some(Time::now());
        save(tx, by, "key.revoked", key).await?;
    }
    let reason = format!(
        "Its key was revoked. Push again with a new one: vaubaan key issue {}",
        key.mission
    );
    push::cancel_unfinished(gateway, tx, by, &key.mission, Some(&key.id), &reason).await
}

pub(crate) async fn issue(
    gateway: &Gateway,
    by: &Person,
    mission: &MissionName,
    new: NewKey,
) -> Result<IssuedKey> {
    by.require_admin()?;
    let life = new.expires.as_deref().map(time::duration).transpose()?;
    let mut tx = gateway.store.write().await?;
    let mission = super::get(&mut tx, mission).await?;
    let issued = add(&mut tx, by, &mission, life.map(|life| Time::now() + life)).await?;
    tx.commit().await?;
    Ok(issued)
}

/// Newest first.
pub(crate) async fn list(
    gateway: &Gateway,
    by: &Person,
    mission: Option<&MissionName>,
) -> Result<Vec<KeyView>> {
    by.require_admin()?;
    if let Some(name) = mission {
        return Ok(super::manage::show(gateway, by, name).await?.keys);
    }
    let mut conn = gateway.store.read().await?;
    let keys = store::missions::keys(&mut conn, None).await?;
    let missions = store::missions::list(&mut conn).await?;
    let missions: HashMap<_, _> =
        missions.iter().map(|(mission, _)| (&mission.name, mission)).collect();
    Ok(keys.iter().filter_map(|key| Some(KeyView::new(key, missions.get(&key.mission)?))).collect())
}

/// Replaces a key with one that has the same length of life.
pub(crate) async fn rotate(
    gateway: &Arc<Gateway>,
    by: &Person,
    id: &KeyId,
    rotation: Rotation,
) -> Result<IssuedKey> {
    by.require_admin()?;
    let grace = rotation.grace.as_deref().map(time::duration).transpose()?;
    let mut tx = gateway.store.write().await?;
    let (mut old, mission) = get(&mut tx, id).await?;
    if old.revoked_at.is_some() {
        return Err(Kind::Conflict.error(format!(
            "Key {id} was revoked. Issue a new one: vaubaan key issue {}",
            old.mission
        )));
    }
    let issued = add(
        &mut tx,
        by,
        &mission,
        old.expires_at.map(|end| Time::now() + end.since(old.created_at)),
    )
    .await?;
    let cancelled = match grace {
        Some(grace) => {
            old.expires_at = Some(old.ends_at(&mission).min(Time::now() + grace));
            save(&mut tx, by, "key.shortened", &old).await?;
            Vec::new()
        }
        None => end(gateway, &mut tx, by, &mut old).await?,
    };
    tx.commit().await?;
    push::settle(gateway, cancelled).await;
    Ok(issued)
}

pub(crate) async fn revoke(gateway: &Arc<Gateway>, by: &Person, id: &KeyId) -> Result<KeyView> {
    by.require_admin()?;
    let mut tx = gateway.store.write().await?;
    let (mut key, mission) = get(&mut tx, id).await?;
    let cancelled = end(gateway, &mut tx, by, &mut key).await?;
    tx.commit().await?;
    push::settle(gateway, cancelled).await;
    Ok(KeyView::new(&key, &mission))
}
