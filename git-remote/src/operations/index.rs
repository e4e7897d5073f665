//! Indexing each push's commits and holds, apart from the push itself.
//!
//! A push leaves the queue in the transaction that writes its last rows, and writing a row again changes
//! nothing. So a process may be killed at any moment, and several may work at once.

use std::time::Duration;

use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use crate::{
    domain::{
        Kind, RepoName, Result,
        push::{
            Push,
            history::{self, FoundBy},
        },
        why::{PushedCommit, pushed_commits},
    },
    store::{self, Store, push_index::Part},
};

/// One transaction has at most this many pushes and about this many rows, so that it keeps no push waiting.
const PUSHES_AT_ONCE: u32 = 100;
const ROWS_AT_ONCE: usize = 1000;
const POLL_EVERY: Duration = Duration::from_secs(5);
/// Between the transactions of a long queue, so that other replicas get SQLite's write lock.
const REST: Duration = Duration::from_millis(20);
/// For how long a question works on the queue before it gives up.
const CATCH_UP_FOR: Duration = Duration::from_secs(5);
/// For how long a search for earlier pushes works on the queue before it makes do with what is indexed.
const CATCH_UP_ON_HOLDS_FOR: Duration = Duration::from_secs(1);

/// A push, and what is worked out from its report before the write transaction begins.
struct Entry {
    push: Push,
    commits: Vec<PushedCommit>,
    found_by: FoundBy,
}

pub(crate) struct Indexer {
    store: Store,
    /// Held during a batch, so that this process does none twice.
    working: Mutex<()>,
}

impl Indexer {
    pub fn new(store: Store) -> Self {
        Self { store, working: Mutex::default() }
    }

    pub async fn index_forever(&self) {
        loop {
            // A fault of the database has been logged, and the next round tries again.
            let all = Part::Pushes { repository: None, since: None };
            let is_done = self.index_batch(all).await.unwrap_or(true);
            sleep(if is_done { POLL_EVERY } else { REST }).await;
        }
    }

    /// Indexes what is queued of a part, so that an answer leaves nothing out.
    pub(super) async fn catch_up(&self, part: Part<'_>) -> Result<()> {
        let deadline = Instant::now() + CATCH_UP_FOR;
        while !self.index_batch(part).await? {
            if Instant::now() > deadline {
                return Err(Kind::Unavailable.error(
                    "The gateway is still indexing earlier pushes, as it does once after an upgrade. \
                     Ask about one repository or a shorter period, or try again in a few minutes.",
                ));
            }
        }
        Ok(())
    }

    /// Indexes what is queued of a part, however long that takes. The caller must hold no connection.
    pub(super) async fn finish_part(&self, part: Part<'_>) -> Result<()> {
        while !self.index_batch(part).await? {}
        Ok(())
    }

    /// Indexes the repository's ended holds, so that a push finds those that it follows. The caller must
    /// hold no connection.
    ///
    /// A push must be shown even if this cannot be finished. So a long queue, as after an upgrade, is left
    /// once the holds that ended last are done, and a fault of the database is only logged.
    pub(super) async fn catch_up_on_ended_holds(&self, repository: &RepoName) {
        let (part, deadline) =
            (Part::EndedHolds(repository), Instant::now() + CATCH_UP_ON_HOLDS_FOR);
        // Mostly there is none, and then a batch of other pushes is not waited for.
        let first =
            async { store::push_index::queued(&mut self.store.read().await?, part, 1).await };
        if first.await.is_ok_and(|first| !first.is_empty()) {
            while !self.index_batch(part).await.unwrap_or(true) && Instant::now() < deadline {}
        }
    }

    /// Returns whether that was all of the part.
    async fn index_batch(&self, part: Part<'_>) -> Result<bool> {
        let _working = self.working.lock().await;
        let mut conn = self.store.read().await?;
        let queued = store::push_index::queued(&mut conn, part, PUSHES_AT_ONCE).await?;
        let (mut batch, mut row_count) = (Vec::new(), 0);
        for id in &queued {
            let push = store::pushes::get(&mut conn, id).await?;
            let report = store::reports::get_readable(&mut conn, id).await?;
            let (commits, found_by) = (pushed_commits(&push, &report), FoundBy::of(&push, &report));
            row_count += commits.len() + found_by.refs.len() + found_by.digests.len();
            batch.push(Entry { push, commits, found_by });
            if row_count >= ROWS_AT_ONCE {
                break;
            }
        }
        drop(conn);
        let is_all = batch.len() == queued.len() && queued.len() < PUSHES_AT_ONCE as usize;
        // Only the last push can have more commits than one transaction takes.
        let Some(Entry { push: last, commits, .. }) = batch.last_mut() else { return Ok(true) };
        while commits.len() > ROWS_AT_ONCE {
            let mut tx = self.store.write().await?;
            store::commits::add(&mut tx, last, &commits.split_off(commits.len() - ROWS_AT_ONCE))
                .await?;
            tx.commit().await?;
        }
        self.finish(batch).await.map(|()| is_all)
    }

    async fn finish(&self, batch: Vec<Entry>) -> Result<()> {
        let mut tx = self.store.write().await?;
        for Entry { mut push, commits, found_by } in batch {
            store::commits::add(&mut tx, &push, &commits).await?;
            store::ended_holds::add(&mut tx, &push, &found_by).await?;
            // Its commits are the same in every state, but it may have been decided since it was read.
            let was_final = push.status().is_final();
            if !was_final {
                push = store::pushes::get(&mut tx, &push.id).await?;
            }
            store::stats::record_hold(&mut tx, &push).await?;
            // A hold that has ended meanwhile stays queued, since `found_by` was worked out before that.
            if was_final || !history::is_ended_hold(&push) {
                store::push_index::dequeue(&mut tx, &push.id).await?;
            }
        }
        tx.commit().await
    }
}
