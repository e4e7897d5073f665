//! Pruning the records of ended pushes, on request and as `VAUBAAN_KEEP_DETAILS_FOR` says.
//!
//! Reports are read and cut outside the write lock. A push's mark and its cut report are written in one
//! transaction, so a process may be killed at any moment, and several may prune at once.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{index::Indexer, push::Lifecycle};
use crate::{
    domain::{
        Person, PushId, Result, Time,
        audit::{Actor, Entry},
        push::{
            Event, Push,
            pruning::{self, Pruned},
        },
        retention::{self, PruneRequest, Pruning, RetentionStatus},
        time::HOUR,
    },
    store::{self, Conn, Store, push_index::Part, reports::Remainder},
};

/// One transaction has at most this many pushes, and frees about this many bytes, so that it keeps no push waiting.
const PUSHES_AT_ONCE: u32 = 25;
const BYTES_AT_ONCE: i64 = 2 << 20;
/// How long one request works before it answers with where to go on.
const REQUEST_FOR: Duration = Duration::from_secs(10);
/// The shortest pause after a transaction.
const REST: Duration = Duration::from_millis(10);

pub(crate) struct Retention {
    pub store: Store,
    pub lifecycle: Arc<Lifecycle>,
    pub indexer: Arc<Indexer>,
    pub keep_details_for: Option<Duration>,
}

/// What is worked out for one push before the write transaction begins.
struct Plan {
    id: PushId,
    pruned: Pruned,
    report: Remainder,
    freed_bytes: i64,
}

/// One pass over the pushes that ended before a time.
struct Pass {
    result: Pruning,
    freed_bytes: i64,
    /// The entry that records the pass, until the pass's first transaction has written it.
    entry: Option<Entry>,
}

impl Pass {
    fn new(by: Actor<'_>, before: Time, dry_run: bool) -> Self {
        let entry = Entry::new(by, "database.pruned").detail(json!({ "before": before }));
        let result = Pruning { before, dry_run, pushes: 0, bytes: 0, skipped: 0, next: None };
        Self { result, freed_bytes: 0, entry: Some(entry) }
    }
}

/// Leaves the write lock free for twice as long as the transaction that began at `began` had it. SQLite's other
/// processes do not queue for the lock, and get it only if it is free when they try again.
pub(super) async fn rest_after(began: Instant) {
    sleep(REST.max(2 * began.elapsed())).await;
}

impl Retention {
    pub async fn status(&self, by: &Person) -> Result<RetentionStatus> {
        by.require_auditor()?;
        let start = store::audit_archive::start(&mut self.store.read().await?).await?;
        Ok(RetentionStatus {
            keep_details_for_seconds: self.keep_details_for.map(|it| it.as_secs()),
            archived_through: start.as_ref().map(|it| it.seq),
            archived_at: start.map(|it| it.at),
        })
    }

    /// Works for about `REQUEST_FOR`.
    pub async fn prune(&self, by: &Person, request: PruneRequest) -> Result<Pruning> {
        by.require_admin()?;
        let before = retention::cutoff(&request.before, self.store.now())?;
        let after = match &request.after {
            Some(id) => Some(store::pushes::get(&mut self.store.read().await?, id).await?),
            None => None,
        };
        let mut pass = Pass::new(by.actor(), before, request.dry_run);
        // A request that goes on with an earlier one is recorded only if it changes something.
        if !request.dry_run && after.is_none() {
            self.write(&mut pass, Vec::new()).await?;
        }
        self.run(pass, after, Some(Instant::now() + REQUEST_FOR)).await
    }

    /// Returns at once if details are kept for ever.
    pub async fn prune_forever(&self) {
        let Some(keep_for) = self.keep_details_for else { return };
        loop {
            let pass = Pass::new(Actor::Gateway, self.store.now() - keep_for, false);
            match self.run(pass, None, None).await {
                Ok(Pruning { pushes: 0, .. }) => {}
                Ok(Pruning { pushes, bytes, .. }) => tracing::info!(pushes, bytes, "pruned pushes"),
                Err(error) => tracing::warn!(%error, "cannot prune yet"),
            }
            sleep(keep_for.clamp(Duration::from_secs(1), HOUR)).await;
        }
    }

    async fn run(
        &self,
        mut pass: Pass,
        mut after: Option<Push>,
        deadline: Option<Instant>,
    ) -> Result<Pruning> {
        while let Some(last) = self.batch(&mut pass, after.as_ref()).await? {
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                pass.result.next = Some(last.id);
                break;
            }
            after = Some(last);
        }
        if pass.result.next.is_none() {
            pass.freed_bytes += self.forget_served(&pass.result, deadline).await?;
        }
        Ok(Pruning { bytes: pass.freed_bytes.try_into().unwrap_or(0), ..pass.result })
    }

    /// Prunes the next pushes, and gives the last that it looked at. `None` if none is left.
    async fn batch(&self, pass: &mut Pass, after: Option<&Push>) -> Result<Option<Push>> {
        let (before, mut conn) = (pass.result.before, self.store.read().await?);
        let ids = store::pruning::candidates(&mut conn, before, after, PUSHES_AT_ONCE).await?;
        drop(conn);
        // The index is made from the whole report. An ended push is never queued for it again.
        if !pass.result.dry_run && !ids.is_empty() {
            self.indexer.finish_part(Part::Listed(&ids)).await?;
        }
        let mut conn = self.store.read().await?;
        let (mut plans, mut freed_bytes, mut last) = (Vec::new(), 0, None);
        for id in &ids {
            let push = store::pushes::get(&mut conn, id).await?;
            match self.plan(&mut conn, &push).await? {
                Some(plan) => {
                    freed_bytes += plan.freed_bytes;
                    plans.push(plan);
                }
                // Another process may have pruned it just now.
                None => pass.result.skipped += usize::from(push.pruned.is_none()),
            }
            last = Some(push);
            if freed_bytes >= BYTES_AT_ONCE {
                break;
            }
        }
        drop(conn);
        if pass.result.dry_run {
            pass.result.pushes += plans.len();
            pass.freed_bytes += freed_bytes;
        } else if !plans.is_empty() {
            self.write(pass, plans).await?;
        }
        Ok(last)
    }

    /// `None` if the push is to be left as it is.
    async fn plan(&self, conn: &mut Conn, push: &Push) -> Result<Option<Plan>> {
        if !push.may_be_pruned() {
            return Ok(None);
        }
        let Some((whole, size)) = store::reports::with_size(conn, &push.id).await? else {
            return Ok(None);
        };
        let pruned = Pruned::new(push, &whole, conn.now());
        let after = self.lifecycle.foresee(push, Event::Prune(pruned.clone()))?;
        let report = Remainder::of(pruning::remainder(&after, whole)).await?;
        let freed_bytes = size - report.size() + store::pruning::shrinkage(push, &after);
        Ok(Some(Plan { id: push.id.clone(), pruned, report, freed_bytes }))
    }

    async fn write(&self, pass: &mut Pass, plans: Vec<Plan>) -> Result<()> {
        let mut tx = self.lifecycle.begin().await?;
        let began = Instant::now();
        if let Some(entry) = pass.entry.take() {
            store::audit::record(&mut tx, entry).await?;
        }
        for Plan { id, pruned, report, freed_bytes } in plans {
            let mut push = store::pushes::get(&mut tx, &id).await?;
            if push.may_be_pruned() {
                tx.apply(&mut push, Event::Prune(pruned), Actor::Gateway).await?;
                store::reports::replace(&mut tx, &id, report).await?;
                pass.result.pushes += 1;
                pass.freed_bytes += freed_bytes;
            }
        }
        tx.commit().await?;
        rest_after(began).await;
        Ok(())
    }

    /// Forgets which commits were served to the missions that have ended, and gives the bytes that this frees.
    /// Those lists only make a mission's next pack smaller, so what is left at `deadline` waits for the next pass.
    async fn forget_served(
        &self,
        &Pruning { before, dry_run, .. }: &Pruning,
        deadline: Option<Instant>,
    ) -> Result<i64> {
        if dry_run {
            return store::pruning::served_bytes(&mut self.store.read().await?, before).await;
        }
        let mut freed_bytes = 0;
        loop {
            let mut conn = self.store.read().await?;
            let ended =
                store::pruning::ended_with_served(&mut conn, before, PUSHES_AT_ONCE).await?;
            drop(conn);
            if ended.is_empty() || deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Ok(freed_bytes);
            }
            let mut tx = self.store.write().await?;
            let began = Instant::now();
            for mission in &ended {
                freed_bytes += store::pruning::delete_served(&mut tx, mission).await?;
            }
            tx.commit().await?;
            rest_after(began).await;
        }
    }
}
