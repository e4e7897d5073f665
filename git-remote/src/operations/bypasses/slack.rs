//! The job that tells Slack of bypasses. One message has all that were reported since the last.

use std::time::Duration;

use super::Bypasses;
use crate::{
    domain::{Error, Result, bypass::News, time::HOUR},
    operations::{
        jobs::{Lease, RetryAfter},
        notifications::Undelivered,
    },
    store,
};

/// How many bypasses a message names.
const NAMED: u32 = 10;
/// After a message the job waits for as long as it has existed, within these bounds. So the waits double while
/// bypasses keep coming. It ends once a wait has brought none.
const SHORTEST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);

impl Bypasses {
    /// What the job has to tell. If that is nothing, the job ends.
    pub async fn news(&self, lease: &Lease) -> Result<Option<News>> {
        let told = lease.job.body.parse().map_err(|why| Error::internal("job queue", why))?;
        let news = store::bypasses::news(&mut self.store.read().await?, told, NAMED).await?;
        if news.count > 0 {
            return Ok(Some(news));
        }
        let mut tx = self.store.write().await?;
        lease.check(&mut tx).await?;
        match store::bypasses::last_report(&mut tx).await? == news.last_report {
            true => store::jobs::delete(&mut tx, &lease.job.id).await?,
            false => store::jobs::retry(&mut tx, &lease.job.id, Some(Duration::ZERO)).await?,
        }
        tx.commit().await.map(|()| None)
    }

    /// Records one try to tell `news`. The job is never given up, since later bypasses are told by it too.
    pub async fn told(
        &self,
        lease: Lease,
        news: &News,
        outcome: Result<(), Undelivered>,
    ) -> Result<RetryAfter> {
        let mut tx = self.store.write().await?;
        lease.check(&mut tx).await?;
        match outcome {
            Ok(()) => {
                let now = tx.now();
                let wait = now.since(lease.job.created_at).clamp(SHORTEST_WAIT, LONGEST_WAIT);
                store::bypass_jobs::slack_was_told(&mut tx, news.last_report, now + wait).await?;
            }
            Err(Undelivered { why, retry_after }) => {
                tracing::warn!(
                    why,
                    tries = lease.job.tries + 1,
                    "Slack will be told of bypasses later"
                );
                let wait = retry_after.map(|asked| asked.clamp(Duration::from_secs(1), HOUR));
                store::jobs::retry(&mut tx, &lease.job.id, wait).await?;
            }
        }
        tx.commit().await.map(|()| None)
    }
}
