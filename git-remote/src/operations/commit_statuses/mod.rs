//! Posting a status on each landed tip, apart from the push itself.
//!
//! The transaction that records a landing queues the push. Every replica then works out the statuses of
//! queued pushes (`plan`), and posts those whose turn has come (`post`). A process may be killed at any
//! moment: at worst, a status is posted twice.

mod plan;
mod post;

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;
use tokio_util::task::TaskTracker;

use crate::{
    domain::{
        Result, Urls,
        commit_status::{CommitStatus, State},
    },
    forge::Forge,
    metrics::Metrics,
    store::{self, Store, Tx},
};

const POLL_EVERY: Duration = Duration::from_millis(500);
/// With statuses off, there is only what an earlier process or another replica has queued.
const POLL_WHILE_OFF_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct CommitStatuses {
    pub store: Store,
    pub forge: Forge,
    pub urls: Urls,
    pub metrics: Arc<Metrics>,
    /// If not, nothing is posted, and waiting statuses stay until they are too old.
    pub is_on: bool,
}

/// A write transaction that can change statuses.
struct StatusTx {
    tx: Tx,
    ended: Vec<CommitStatus>,
}

impl CommitStatuses {
    pub const TASK: &str = "commit_statuses";

    /// It is not woken by a landing, so that its transactions do not compete with git's answer.
    ///
    /// A shutdown waits for `running`, and so for a try that has begun.
    pub async fn run_forever(self, running: TaskTracker) {
        loop {
            let this = self.clone();
            let round = running.spawn(async move { this.work_once().await }).await;
            let round = round.inspect_err(|panic| self.metrics.task_panicked(Self::TASK, panic));
            // A fault of the database has been logged, and the next round tries again.
            if !matches!(round, Ok(Ok(true))) {
                sleep(if self.is_on { POLL_EVERY } else { POLL_WHILE_OFF_EVERY }).await;
            }
        }
    }

    /// Plans some pushes and tries one status. Returns whether there may be more to do at once.
    pub async fn work_once(&self) -> Result<bool> {
        let has_more_pushes = self.plan_some().await?;
        let has_given_up = self.give_up_some().await?;
        let has_tried = self.is_on && self.post_next().await?;
        Ok(has_more_pushes || has_given_up || has_tried)
    }

    async fn begin(&self) -> Result<StatusTx> {
        Ok(StatusTx { tx: self.store.write().await?, ended: Vec::new() })
    }

    /// Commits, then counts the statuses that have ended, and logs those that are lost.
    async fn commit(&self, StatusTx { tx, ended }: StatusTx) -> Result<()> {
        tx.commit().await?;
        for CommitStatus { state, repository, commit, push, error, .. } in ended {
            self.metrics.commit_statuses.ended(state);
            if matches!(state, State::GivenUp | State::Dropped) {
                tracing::error!(%push, %repository, %commit, %state, why = error, "a commit status will not be posted");
            }
        }
        Ok(())
    }
}

impl StatusTx {
    async fn end(&mut self, status: CommitStatus, state: State) -> Result<()> {
        let status = CommitStatus { state, ..status };
        store::commit_statuses::save(&mut self.tx, &status).await?;
        self.ended.push(status);
        Ok(())
    }

    /// Whether the gateway has moved or deleted every ref that it pointed at the commit.
    async fn is_replaced(&mut self, status: &CommitStatus) -> Result<bool> {
        let tip = Some(status.commit);
        for name in status.refs.iter().rev() {
            let latest = store::ref_moves::latest(&mut self.tx, &status.repository, name, tip);
            if latest.await?.is_some_and(|latest| latest.update.new == tip) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
