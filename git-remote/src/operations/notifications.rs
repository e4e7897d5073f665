//! The gateway's side of sending a notification: what to send, and what came of it.

use std::{sync::Arc, time::Duration};

pub(crate) use crate::store::cards::Posted;

use super::{
    index::Indexer,
    jobs::{Lease, RetryAfter},
    push::{history, with_requirements},
};
use crate::{
    domain::{
        Result, Urls,
        job::{GIVE_UP_AFTER, Job, JobKind},
        push::PushView,
        time::HOUR,
    },
    store::{self, Store},
};

/// Why a notification was not delivered, in words that hold no secret.
pub(crate) struct Undelivered {
    pub why: String,
    /// How long the receiver asked the gateway to wait.
    pub retry_after: Option<Duration>,
}

#[derive(Clone)]
pub(crate) struct Notifications {
    pub store: Store,
    pub indexer: Arc<Indexer>,
    pub urls: Urls,
}

impl Notifications {
    /// For each kind, so that a receiver that hangs does not hold up the other.
    pub const AT_ONCE: usize = 8;
    /// Webhooks about bypasses can come in thousands, and each is two writes to the database.
    pub const OF_BYPASSES_AT_ONCE: usize = 4;

    /// The push that a Slack job is about, and its card in the job's channel if that has been posted.
    pub async fn card(&self, job: &Job) -> Result<(PushView, Option<Posted>)> {
        let push = store::pushes::get(&mut self.store.read().await?, &job.push).await?;
        self.indexer.catch_up_on_ended_holds(&push.repository).await;
        let mut conn = self.store.read().await?;
        let view = PushView::new(&push, &self.urls, conn.now());
        let mut view = with_requirements(&mut conn, &push, view).await?;
        let report = store::reports::get(&mut conn, &push.id).await?;
        view.earlier = history::earlier(&mut conn, None, &push, &report, &self.urls).await?;
        Ok((view, store::cards::posted(&mut conn, &job.push, &job.channel).await?))
    }

    /// Records one try. A success gives the place of a Slack card that it posted.
    pub async fn record(
        &self,
        lease: Lease,
        outcome: Result<Option<Posted>, Undelivered>,
    ) -> Result<RetryAfter> {
        let Job { id, kind, push, channel, created_at, tries, .. } = &lease.job;
        let (mut tx, mut pause) = (self.store.write().await?, None);
        match outcome {
            Ok(posted) => {
                if posted.is_some() {
                    store::cards::save(&mut tx, push, channel, posted.as_ref()).await?;
                }
                store::jobs::delete(&mut tx, id).await?;
            }
            Err(Undelivered { why, .. }) if *created_at + GIVE_UP_AFTER <= tx.now() => {
                tracing::error!(%push, medium = %kind, channel, why, "a notification was given up");
                store::jobs::delete(&mut tx, id).await?;
            }
            Err(Undelivered { why, retry_after }) => {
                tracing::warn!(%push, medium = %kind, channel, why, tries = tries + 1, "a notification will be tried again");
                lease.check(&mut tx).await?;
                pause = retry_after.map(|asked| asked.clamp(Duration::from_secs(1), HOUR));
                store::jobs::retry(&mut tx, id, pause).await?;
            }
        }
        if *kind == JobKind::Slack {
            store::cards::prune(&mut tx).await?;
        }
        tx.commit().await.map(|()| pause)
    }
}
