//! Answering the repeat of a keyed request that issued a key: a fresh key takes the place of the last one shown.

use super::{CreatedMission, IssuedKey, KeyView, MissionInFull, Missions, keys, templates};
use crate::{
    domain::{Error, KeyId, Person, Result, idempotency::KeyedRequest, mission::Validity},
    operations::{idempotency, push},
    store,
};

impl Missions {
    pub async fn repeat_creation(
        &self,
        by: &Person,
        request: &KeyedRequest,
    ) -> Result<CreatedMission> {
        by.require_launcher()?;
        let IssuedKey { view, key, .. } = self.replace_key(by, request).await?;
        let MissionInFull { mission, warnings, .. } = self.in_full(by, &view.mission).await?;
        Ok(CreatedMission { mission, key, key_id: view.id, warnings })
    }

    /// For a request that issued or rotated a key.
    pub async fn repeat_issue(&self, by: &Person, request: &KeyedRequest) -> Result<IssuedKey> {
        by.require_admin()?;
        self.replace_key(by, request).await
    }

    /// The fresh key ends when the old one would have. An old key with waiting pushes expires, and is not revoked,
    /// so that a late repeat cancels no work.
    async fn replace_key(&self, by: &Person, request: &KeyedRequest) -> Result<IssuedKey> {
        let mut tx = self.lifecycle.begin().await?;
        let id = idempotency::to_replace(&mut tx, request).await?;
        let id: KeyId = id.parse().map_err(|why| Error::internal("stored key id", why))?;
        let (mut old, mission) = keys::get(&mut tx, &id).await?;
        match &mission.template {
            // The exchange has just verified its token again.
            Some(_) if by.name.is_workload() => {}
            // A launcher that its template no longer names gets no further key.
            Some(template) if by.is_launcher() => {
                templates::get_for(&mut tx, by, template).await?;
            }
            _ => by.require_admin()?,
        }
        let (name, now) = (&mission.name, tx.now());
        let state = mission.validity(now);
        if state != Validity::Active {
            let next = "For a new mission, use another name and a new Idempotency-Key.";
            return Err(idempotency::has_ended(&format!("mission {name} is now {state}"), next));
        }
        let state = old.validity(&mission, now);
        if state != Validity::Active {
            let next = format!("An admin can issue another: vaubaan key issue {name}");
            return Err(idempotency::has_ended(&format!("its key {id} is now {state}"), &next));
        }
        let issued = keys::add(&mut tx, by.actor(), &mission, old.expires_at).await?;
        if push::waiting_with(&mut tx, &mission.name, Some(&id)).await?.is_empty() {
            keys::revoke(&mut tx, by, &mut old).await?;
        } else {
            old.expires_at = Some(now);
            keys::save(&mut tx, by.actor(), "key.replaced", &old).await?;
        }
        store::idempotency::replace_issued(&mut tx, request, &issued.view.id).await?;
        tx.commit().await?;
        let replaced = Some(KeyView::new(&old, &mission, now));
        Ok(IssuedKey { replaced, ..issued })
    }
}
