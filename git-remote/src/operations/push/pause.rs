//! Pausing and resuming all pushes.

use serde_json::json;

use super::Decisions;
use crate::{
    domain::{Pause, Person, Result, audit::Entry, job::JobKind},
    store,
};

impl Decisions {
    pub async fn pause(&self) -> Result<Pause> {
        store::shared::pause(&mut self.lifecycle.read().await?).await
    }

    pub async fn set_pause(&self, by: &Person, pause: Pause) -> Result<Pause> {
        by.require_admin()?;
        let reason = pause.stored_reason();
        let mut tx = self.lifecycle.begin().await?;
        store::shared::set_pause(&mut tx, pause.paused.then_some(&reason)).await?;
        if !pause.paused {
            store::jobs::make_due(&mut tx, JobKind::Land).await?;
        }
        let entry =
            Entry::new(by.actor(), if pause.paused { "gateway.paused" } else { "gateway.resumed" });
        store::audit::record(&mut tx, entry.detail(json!({ "reason": reason }))).await?;
        let pause = store::shared::pause(&mut tx).await?;
        tx.commit().await.map(|()| pause)
    }
}
