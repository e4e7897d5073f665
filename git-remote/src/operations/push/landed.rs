//! Recording a landing that GitHub has confirmed. Whoever waits for it hears of it even while the database is away.

use std::{sync::Arc, time::Duration};

use pack_review::Report;
use tokio::{sync::oneshot, time::timeout};
use tracing::Instrument;

use super::{Lifecycle, covering, holds, restore_bundles};
use crate::{
    domain::{
        Kind, Result,
        audit::Actor,
        job::JobKind,
        push::{Event, Push},
    },
    operations::jobs::Lease,
    store,
};

/// How long the news of a landing waits for its record.
const RECORD_WITHIN: Duration = Duration::from_secs(8);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// A push whose refs have moved.
pub(super) struct Confirmed {
    pub lifecycle: Arc<Lifecycle>,
    pub lease: Lease,
    /// Loaded only if a rule asked for approval.
    pub report: Report,
    pub messages: Vec<String>,
    pub restore_points_for: Duration,
}

impl Confirmed {
    /// Returns the landed push, and the holds that it superseded.
    ///
    /// If the database does not take the record now, it is written later. Should this process end
    /// first, the lease runs out and the job finds the landing by reading the refs.
    pub async fn record(self, push: &Push) -> Result<(Push, Vec<Push>)> {
        let (lifecycle, event) = (self.lifecycle.clone(), self.event(&[]));
        let (recorded, first_try) = oneshot::channel();
        let writing = tokio::spawn(self.write_until_done(recorded).in_current_span());
        if let Ok(Ok(Ok(recorded))) = timeout(RECORD_WITHIN, first_try).await {
            return Ok(recorded);
        }
        tracing::warn!(push = %push.id, "the push has landed, and will be recorded later");
        let landed = lifecycle.foresee(push, event)?;
        tokio::spawn(lifecycle.announce_until(landed.clone(), writing));
        Ok((landed, Vec::new()))
    }

    async fn write_until_done(self, first_try: oneshot::Sender<Result<(Push, Vec<Push>)>>) {
        // A conflict means that another process has taken over, or that a commit succeeded unheard.
        let must_retry = |it: &Result<_>| it.as_ref().is_err_and(|why| why.kind != Kind::Conflict);
        let written = self.write().await;
        let mut is_due = must_retry(&written);
        // Nobody listens once the time is up.
        let _ = first_try.send(written);
        while is_due {
            tokio::time::sleep(RETRY_AFTER).await;
            is_due = must_retry(&self.write().await);
        }
    }

    async fn write(&self) -> Result<(Push, Vec<Push>)> {
        let (mut tx, mut push) = self.lifecycle.resume(&self.lease).await?;
        let mut superseded = Vec::new();
        if push.request().is_some() {
            superseded = holds::supersede_earlier(&mut tx, &mut push).await?;
        }
        if !push.summary.asking.is_empty() {
            covering::trust_tips(&mut tx, &push, &self.report).await?;
        }
        tx.apply(&mut push, self.event(&superseded), Actor::Gateway).await?;
        if !restore_bundles::branches_of(&mut tx, &push).await?.is_empty() {
            let now = tx.now();
            store::jobs::schedule(&mut tx, &push.id, JobKind::CleanUp, now).await?;
        }
        tx.commit().await.map(|()| (push, superseded))
    }

    fn event(&self, superseded: &[Push]) -> Event {
        Event::Land {
            messages: self.messages.clone(),
            restore_points_for: self.restore_points_for,
            supersedes: superseded.iter().map(|it| it.id.clone()).collect(),
        }
    }
}
