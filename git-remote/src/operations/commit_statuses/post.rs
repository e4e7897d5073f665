//! One try at the status whose turn it is.

use tokio::time::timeout;

use super::CommitStatuses;
use crate::{
    domain::{
        Kind, Result,
        commit_status::{CONTEXT, CommitStatus, NotPosted, PACE, State, TRY_FOR},
    },
    store::{Conn, commit_statuses, content_writes},
};

/// The status whose turn it is, if the pace allows one more.
async fn next(conn: &mut Conn, is_paced: bool) -> Result<Option<CommitStatus>> {
    let Some(status) = commit_statuses::next(conn).await? else { return Ok(None) };
    for (limit, period) in PACE.into_iter().filter(|_| is_paced) {
        if content_writes::count_within(conn, period).await? >= limit {
            return Ok(None);
        }
    }
    Ok(Some(status))
}

impl CommitStatuses {
    /// Returns whether it was any status's turn.
    pub(super) async fn post_next(&self) -> Result<bool> {
        let is_paced = self.forge.kind().traits().limits_content;
        if next(&mut self.store.read().await?, is_paced).await?.is_none() {
            return Ok(false);
        }
        let mut change = self.begin().await?;
        let Some(mut status) = next(&mut change.tx, is_paced).await? else { return Ok(false) };
        if change.is_replaced(&status).await? {
            change.end(status, State::Replaced).await?;
            return self.commit(change).await.map(|()| true);
        }
        status.claim(change.tx.now());
        commit_statuses::save(&mut change.tx, &status).await?;
        let reserved = content_writes::add(&mut change.tx).await?;
        self.commit(change).await?;
        let (outcome, requests) = self.send(&status).await;
        self.record(&status, outcome, &reserved, requests).await.map(|()| true)
    }

    /// Also returns how many requests were sent. In a rate limit's pause, for one, there are none.
    async fn send(&self, status: &CommitStatus) -> (Result<(), NotPosted>, u64) {
        let api = match self.forge.remote(&status.repository).api() {
            Ok(api) => api,
            Err(error) => return (Err(NotPosted { why: error.message, is_about_commit: true }), 0),
        };
        let url = self.urls.push(&status.push);
        let post = api.post_status(status.commit, CONTEXT, &status.description, &url);
        let late = |_| {
            Err(Kind::Unavailable
                .error(format!("{:#} did not take the status in time.", self.forge.kind())))
        };
        let outcome = timeout(TRY_FOR, post).await.unwrap_or_else(late).map_err(|error| {
            NotPosted { is_about_commit: error.kind == Kind::NotFound, why: error.message }
        });
        (outcome, api.requests())
    }

    async fn record(
        &self,
        sent: &CommitStatus,
        outcome: Result<(), NotPosted>,
        reserved: &str,
        requests: u64,
    ) -> Result<()> {
        let CommitStatus { repository, commit, push, .. } = sent;
        if let Err(NotPosted { why, .. }) = &outcome {
            tracing::warn!(%push, %repository, %commit, why, "a commit status was not posted");
            self.metrics.commit_statuses.failed_tries.inc();
        }
        let mut change = self.begin().await?;
        let tx = &mut change.tx;
        content_writes::remove(tx, reserved).await?;
        for _ in 0..requests {
            content_writes::add(tx).await?;
        }
        if let Some(mut status) = commit_statuses::find(tx, repository, *commit).await? {
            let (was, failing_since) =
                (status.state, commit_statuses::failing_since(tx, repository).await?);
            status.record_try(sent, outcome, failing_since, tx.now());
            commit_statuses::save(tx, &status).await?;
            // The repository's other statuses would fail alike, and use up the pace of all repositories.
            if status.due_at > tx.now() {
                commit_statuses::postpone(tx, repository, status.due_at).await?;
            }
            change.ended.extend((status.state != was).then_some(status));
        }
        self.commit(change).await
    }
}
