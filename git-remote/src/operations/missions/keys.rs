//! What admins do with keys.

use std::collections::{BTreeSet, HashMap};

use serde_json::json;

use super::{IssuedKey, KeyView, Missions, NewKey, Rotation};
use crate::{
    domain::{
        KeyId, Kind, MissionName, Person, Result, Time,
        audit::{Actor, Entry},
        mission::{Key, Mission, Validity},
        push::Push,
        time, token,
    },
    operations::{
        idempotency,
        push::{self, PushTx},
    },
    store::{self, Conn, Tx, missions::KeyFilter},
};

pub(crate) const MAX_KEYS_LISTED: u32 = 1000;

impl Missions {
    pub async fn issue_key(
        &self,
        by: &Person,
        mission: &MissionName,
        new: NewKey,
    ) -> Result<IssuedKey> {
        by.require_admin()?;
        let life = new.expires.as_deref().map(time::duration).transpose()?;
        let mut tx = self.lifecycle.begin().await?;
        let mission = store::missions::get(&mut tx, mission).await?;
        let expires_at = life.map(|life| tx.now() + life);
        let issued = add(&mut tx, by.actor(), &mission, expires_at).await?;
        idempotency::record_issued(&mut tx, by, &issued.view.id).await?;
        tx.commit().await?;
        Ok(issued)
    }

    /// Newest first, starting below `before`.
    pub async fn list_keys(
        &self,
        by: &Person,
        mission: Option<&MissionName>,
        before: Option<&KeyId>,
        limit: u32,
    ) -> Result<Vec<KeyView>> {
        let creator = by.require_mission_reader()?;
        let mut conn = self.lifecycle.read().await?;
        let mission = match mission {
            Some(name) => Some(store::missions::get_for(&mut conn, by, name).await?.name),
            None => None,
        };
        let before = match before {
            Some(id) => Some(store::missions::key_for(&mut conn, by, id).await?),
            None => None,
        };
        let (filter, limit) =
            (KeyFilter { mission: mission.as_ref(), creator }, limit.clamp(1, MAX_KEYS_LISTED));
        let keys = store::missions::keys(&mut conn, filter, before.as_ref(), limit).await?;
        let names = Vec::from_iter(BTreeSet::from_iter(keys.iter().map(|key| &key.mission)));
        let missions = store::missions::named(&mut conn, &names).await?;
        let missions: HashMap<_, _> = missions.iter().map(|it| (&it.name, it)).collect();
        let graced = store::missions::graced_keys(&mut conn, &names).await?;
        Ok(keys
            .iter()
            .filter_map(|key| {
                let view = KeyView::new(key, missions.get(&key.mission)?, conn.now());
                Some(view.with_grace(graced.contains(&key.id)))
            })
            .collect())
    }

    /// Replaces a key with one that has the length of life that the old key was issued with.
    pub async fn rotate_key(
        &self,
        by: &Person,
        id: &KeyId,
        rotation: Rotation,
    ) -> Result<IssuedKey> {
        by.require_admin()?;
        let grace = rotation.grace.as_deref().map(time::duration).transpose()?;
        let mut tx = self.lifecycle.begin().await?;
        let (mut old, mission) = get(&mut tx, id).await?;
        if old.revoked_at.is_some() {
            return Err(Kind::Conflict.error(format!(
                "Key {id} was revoked. Issue a new one: vaubaan key issue {}",
                old.mission
            )));
        }
        let issued_expiry = store::missions::issued_expiry(&mut tx, &old).await?;
        let expires_at = issued_expiry.map(|end| tx.now() + end.since(old.created_at));
        let mut issued = add(&mut tx, by.actor(), &mission, expires_at).await?;
        idempotency::record_issued(&mut tx, by, &issued.view.id).await?;
        let was_rotated =
            store::missions::graced_keys(&mut tx, &[&mission.name]).await?.contains(id);
        let grace_end = grace.map(|grace| tx.now() + grace);
        issued.notes.extend(rotation_notes(&old, &mission, was_rotated, grace_end));
        let cancelled = match grace_end {
            Some(end) => {
                old.expires_at = Some(old.ends_at(&mission).min(end));
                save(&mut tx, by.actor(), "key.shortened", &old).await?;
                Vec::new()
            }
            None => revoke(&mut tx, by, &mut old).await?,
        };
        let replaced = Some(KeyView::new(&old, &mission, tx.now()).with_grace(grace.is_some()));
        tx.commit().await?;
        let cancelled_pushes = cancelled.iter().map(|push| push.id.clone()).collect();
        self.lifecycle.all_cleaned_up(cancelled).await;
        Ok(IssuedKey { replaced, cancelled_pushes, ..issued })
    }

    pub async fn revoke_key(&self, by: &Person, id: &KeyId) -> Result<KeyView> {
        by.require_admin()?;
        let mut tx = self.lifecycle.begin().await?;
        let (mut key, mission) = get(&mut tx, id).await?;
        let cancelled = revoke(&mut tx, by, &mut key).await?;
        tx.commit().await?;
        self.lifecycle.all_cleaned_up(cancelled).await;
        Ok(KeyView::new(&key, &mission, self.lifecycle.now()))
    }

    pub async fn mission_of_key(&self, by: &Person, id: &KeyId) -> Result<MissionName> {
        by.require_admin()?;
        Ok(store::missions::key(&mut self.lifecycle.read().await?, id).await?.mission)
    }
}

/// What an admin may not expect of a rotation. `old` is the key as it was before.
fn rotation_notes(
    old: &Key,
    mission: &Mission,
    was_rotated: bool,
    grace_end: Option<Time>,
) -> impl Iterator<Item = String> {
    let (id, end) = (&old.id, old.ends_at(mission));
    let again = was_rotated.then(|| {
        format!(
            "Key {id} had been rotated already. The key that replaced it then is unchanged, so revoke that one if nobody uses it."
        )
    });
    let cause = match was_rotated {
        _ if end == mission.expires_at => "its mission",
        true => "its earlier grace",
        false => "its own life",
    };
    let cut = grace_end.is_some_and(|wanted| end < wanted).then(|| {
        format!("The grace is cut short: key {id} ends with {cause}, at {end}. A grace never extends a key.")
    });
    again.into_iter().chain(cut)
}

pub(super) async fn get(conn: &mut Conn, id: &KeyId) -> Result<(Key, Mission)> {
    let key = store::missions::key(conn, id).await?;
    let mission = store::missions::get(conn, &key.mission).await?;
    Ok((key, mission))
}

pub(super) async fn save(tx: &mut Tx, by: Actor<'_>, action: &str, key: &Key) -> Result<()> {
    store::missions::save_key(tx, key).await?;
    let detail = json!({ "key": key.id, "expires_at": key.expires_at });
    store::audit::record(tx, Entry::new(by, action).mission(&key.mission).detail(detail)).await
}

pub(super) async fn add(
    tx: &mut Tx,
    by: Actor<'_>,
    mission: &Mission,
    expires_at: Option<Time>,
) -> Result<IssuedKey> {
    let name = &mission.name;
    mission.check_not_ended()?;
    if mission.validity(tx.now()) == Validity::Expired {
        let extend = format!("vaubaan mission update {name} --expires 30d");
        return Err(
            Kind::Conflict.error(format!("Mission {name} has expired. Extend it first: {extend}"))
        );
    }
    let secret = token::generate(token::KEY_PREFIX);
    let key = Key {
        id: KeyId::random(),
        mission: name.clone(),
        digest: token::digest(&secret),
        created_at: tx.now(),
        expires_at,
        revoked_at: None,
    };
    save(tx, by, "key.issued", &key).await?;
    let view = KeyView::new(&key, mission, tx.now());
    let notes = Vec::from_iter(expires_at.filter(|&own| view.expires_at < own).map(|own| {
        format!(
            "The new key is cut short: it ends with its mission, at {}. It lasts up to {own} if you extend the mission with `vaubaan mission update {name} --expires DURATION`.",
            view.expires_at
        )
    }));
    Ok(IssuedKey { view, key: secret, replaced: None, cancelled_pushes: Vec::new(), notes })
}

/// Revokes a key, and cancels its pushes that have not been sent to land.
pub(super) async fn revoke(tx: &mut PushTx<'_>, by: &Person, key: &mut Key) -> Result<Vec<Push>> {
    if key.revoked_at.is_none() {
        key.revoked_at = Some(tx.now());
        save(tx, by.actor(), "key.revoked", key).await?;
    }
    let reason = format!(
        "Its key was revoked. Ask an admin for a new key to mission {}, and push again.",
        key.mission
    );
    push::cancel_waiting(tx, by, &key.mission, Some(&key.id), &reason).await
}
