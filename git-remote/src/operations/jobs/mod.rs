//! The worker that does due jobs. Every replica runs one, and a lease keeps two from doing the same job.

mod lease;

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{sync::watch, task::JoinHandle, time::sleep};
use tokio_util::task::TaskTracker;

pub(crate) use lease::{Lease, Leases};

use crate::{
    domain::{
        Result,
        job::{Job, JobKind},
    },
    metrics::Metrics,
};

/// How soon a job that another replica queued, or whose time has come, is noticed.
const POLL_EVERY: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// What a job returns: for how long the receiver of a notification has asked to be sent nothing.
pub(crate) type RetryAfter = Option<Duration>;

#[derive(Clone)]
pub(crate) struct Worker {
    pub leases: Arc<Leases>,
    /// Changes whenever this process has queued a job that is due at once.
    pub queued: watch::Receiver<()>,
    /// A shutdown waits for the jobs that have begun.
    pub running: TaskTracker,
    pub metrics: Arc<Metrics>,
}

impl Worker {
    /// Does the jobs of these kinds, up to `at_once` at a time, until the future is dropped.
    ///
    /// A job that fails or panics is due again after its back-off.
    pub async fn run<F>(mut self, kinds: &[JobKind], at_once: usize, work: impl Fn(Lease) -> F)
    where
        F: Future<Output = Result<RetryAfter>> + Send + 'static,
    {
        let mut running = FuturesUnordered::new();
        loop {
            self.queued.mark_unchanged();
            // A fault of the database has been logged, and the next round tries again.
            for lease in self.leases.claim(kinds, at_once - running.len()).await.unwrap_or_default()
            {
                running.push(self.clone().try_once(
                    lease.job.clone(),
                    lease.token.clone(),
                    work(lease),
                ));
            }
            tokio::select! {
                () = sleep(POLL_EVERY) => {}
                Ok(()) = self.queued.changed() => {}
                Some(Ok(retry_after)) = running.next() => if let Some(pause) = retry_after {
                    sleep(pause.min(LONGEST_PAUSE)).await;
                },
            }
        }
    }

    fn try_once(
        self,
        job: Job,
        token: String,
        work: impl Future<Output = Result<RetryAfter>> + Send + 'static,
    ) -> JoinHandle<RetryAfter> {
        self.running.clone().spawn(async move {
            match tokio::spawn(work).await {
                Ok(Ok(retry_after)) => return retry_after,
                Ok(Err(error)) => tracing::warn!(push = %job.push, job = %job.kind, %error, "a job will be tried again"),
                Err(panic) => self.metrics.task_panicked(&job.kind.to_string(), panic),
            }
            // If this fails too, the job is due when its lease runs out.
            let _ = self.leases.back_off(&job, &token).await;
            None
        })
    }
}
