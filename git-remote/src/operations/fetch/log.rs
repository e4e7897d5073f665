//! Counting and recording what agents read, without making them wait for the database's write lock.
//!
//! A read is queued in memory, and one task writes the queue as fast as the database takes it.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use pack_review::Oid;
use tokio::sync::watch;

use crate::{
    domain::{
        Agent, Error, Kind, MissionName, RepoName, Result,
        audit::Entry,
        meter::{Meter, Usage},
    },
    store::{self, Store},
};

/// While the database takes no writes, reads are refused once this many are unrecorded.
const MAX_QUEUED: usize = 50_000;
const WRITTEN_AT_ONCE: usize = 500;
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How long a caller waits for the reads before its own call to be written.
const CATCH_UP_WITHIN: Duration = Duration::from_secs(5);
/// Tips remembered for one mission and repository.
const TIPS_KEPT: usize = 256;

pub(crate) struct ReadLog {
    store: Store,
    queue: watch::Sender<Queue>,
}

#[derive(Default)]
struct Queue {
    reads: Vec<Read>,
    /// How many reads have left the queue.
    written: usize,
    /// Why the last write failed, if it did.
    failure: Option<Error>,
}

#[derive(Clone)]
struct Read {
    mission: MissionName,
    repository: RepoName,
    entry: Option<Entry>,
    /// Commits that the agent's clone has from now on.
    tips: Vec<Oid>,
}

impl ReadLog {
    pub fn new(store: Store) -> Self {
        Self { store, queue: watch::Sender::default() }
    }

    /// Counts a request against the mission's limit, and queues its audit entry and the tips that it is served.
    pub async fn add(
        &self,
        agent: &Agent,
        repository: &RepoName,
        entry: Option<Entry>,
        tips: Vec<Oid>,
    ) -> Result<()> {
        let (mut conn, mission) = (self.store.read().await?, agent.mission.name.clone());
        let (stored, now) =
            (store::meters::usage(&mut conn, &mission, Meter::REQUESTS).await?, conn.now());
        let entry = entry.map(|entry| Entry { at: now, ..entry.repository(repository) });
        let mut outcome = Ok(());
        self.queue.send_modify(|Queue { reads, failure, .. }| {
            let queued = reads.iter().filter(|read| read.mission == mission).count() as u64;
            outcome = match reads.len() < MAX_QUEUED {
                true => Meter::REQUESTS.spend(Usage { used: stored.used + queued, ..stored }, 1, now).map(drop),
                false => Err(Kind::Unavailable.error("The gateway's database takes no writes, so this cannot be recorded. Try again in a minute.")),
            };
            if let (Err(_), Some(failure)) = (&outcome, failure) {
                outcome = Err(failure.clone());
            }
            reads.extend(outcome.is_ok().then(|| Read { mission, repository: repository.clone(), entry, tips }));
        });
        outcome
    }

    /// Waits a while for the reads that are queued now to be written.
    pub async fn catch_up(&self) {
        let mut queue = self.queue.subscribe();
        let all = {
            let queue = queue.borrow();
            queue.written + queue.reads.len()
        };
        // The reads that are left are written later.
        let _ = tokio::time::timeout(CATCH_UP_WITHIN, queue.wait_for(|queue| queue.written >= all))
            .await;
    }

    pub async fn write_forever(&self) {
        let mut queue = self.queue.subscribe();
        loop {
            let waiting = queue.wait_for(|queue| !queue.reads.is_empty()).await;
            let batch =
                Vec::from_iter(waiting.into_iter().flat_map(|queue| {
                    queue.reads[..queue.reads.len().min(WRITTEN_AT_ONCE)].to_vec()
                }));
            match self.write(&batch).await {
                Ok(()) => self.queue.send_modify(|queue| {
                    queue.written += queue.reads.drain(..batch.len()).len();
                    queue.failure = None;
                }),
                Err(failure) => {
                    self.queue.send_modify(|queue| queue.failure = Some(failure));
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    async fn write(&self, reads: &[Read]) -> Result<()> {
        let (mut tx, mut counts) = (self.store.write().await?, BTreeMap::<_, i64>::new());
        for Read { mission, repository, entry, tips } in reads {
            *counts.entry(mission).or_default() += 1;
            if let Some(entry) = entry {
                store::audit::append(&mut tx, entry.clone()).await?;
            }
            if !tips.is_empty() {
                let (earlier, mut seen) =
                    (store::served::get(&mut tx, mission, repository).await?, HashSet::new());
                let all = tips
                    .iter()
                    .copied()
                    .chain(earlier)
                    .filter(|id| seen.insert(*id))
                    .take(TIPS_KEPT);
                store::served::set(&mut tx, mission, repository, &Vec::from_iter(all)).await?;
            }
        }
        for (mission, count) in counts {
            store::meters::add(&mut tx, mission, Meter::REQUESTS, count).await?;
        }
        tx.commit().await
    }
}
