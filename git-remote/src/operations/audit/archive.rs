//! Moving the oldest entries out of the log, in two requests: one hands them out, and one removes them.
//!
//! One short transaction moves the log's start. The rows below the start are deleted afterwards, a few at a
//! time and by any replica, so a process may be killed at any moment.

use std::time::Duration;

use futures_util::Stream;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::AuditLog;
use crate::{
    domain::{
        Error, Kind, Person, Result,
        audit::{Entry, Line},
        retention::{self, ArchivedEntries},
    },
    operations::retention::rest_after,
    store::{self, audit_archive},
};

const DELETED_AT_ONCE: i64 = 250;
/// How long a request waits for the rows to be deleted. The rest is left to the background.
const WAIT_FOR_DELETION: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_secs(10);

impl AuditLog {
    /// The entries from the log's start up to the first that is not older than `before`, as the lines of an
    /// archive. `None` if there are none. Nothing is removed.
    pub async fn archive(
        &self,
        by: &Person,
        before: &str,
    ) -> Result<Option<impl Stream<Item = Result<Vec<u8>>> + use<>>> {
        by.require_admin()?;
        let before = retention::cutoff(before, self.store.now())?;
        self.reads.catch_up().await;
        // If the log has lost an entry that this gateway signed, that is recorded first.
        let Some(head) = self.signer.checkpoint().await? else { return Ok(None) };
        let mut conn = self.store.read().await?;
        let start = audit_archive::start(&mut conn).await?;
        let after = start.as_ref().map_or(0, |start| start.seq);
        let first_kept = audit_archive::first_since(&mut conn, after, before).await?;
        let last = first_kept.map_or(head.seq, |first| head.seq.min(first - 1));
        if last <= after {
            return Ok(None);
        }
        let hash = store::audit::hash_of(&mut conn, last).await?;
        let hash =
            hash.ok_or_else(|| Error::internal("audit log", format!("it lacks entry {last}")))?;
        drop(conn);
        self.record_export(by, json!({ "first": after + 1, "last": last })).await?;
        let end = Line::Boundary(self.signer.boundary(last, hash, true));
        Ok(Some(self.lines(start, last, end)))
    }

    /// Removes entries that the person has in an archive file. Doing so again changes nothing.
    pub async fn remove_archived(&self, by: &Person, archived: &ArchivedEntries) -> Result<()> {
        by.require_admin()?;
        let &ArchivedEntries { first, last, ref hash } = archived;
        let mut tx = self.store.write().await?;
        let start = audit_archive::start(&mut tx).await?;
        if start.as_ref().is_some_and(|start| (start.seq, &start.hash) == (last, hash)) {
            return Ok(());
        }
        let oldest = start.map_or(1, |start| start.seq + 1);
        if !(first..=last).contains(&oldest)
            || store::audit::hash_of(&mut tx, last).await?.as_ref() != Some(hash)
        {
            return Err(Kind::Conflict.error(format!(
                "The log does not start with those entries, so nothing was removed. Its first entry is {oldest}. \
                 Make a new archive."
            )));
        }
        audit_archive::set_start(&mut tx, &self.signer.boundary(last, hash.clone(), false)).await?;
        let removed = ArchivedEntries { first: oldest, last, hash: hash.clone() };
        let entry = Entry::new(by.actor(), "audit.archived").detail(json!(removed));
        store::audit::record(&mut tx, entry).await?;
        tx.commit().await?;
        // The entries are out of the log now. A fault below is logged, and the background does what is left.
        let _ = self.signer.checkpoint().await;
        let _ = timeout(WAIT_FOR_DELETION, self.delete_archived()).await;
        Ok(())
    }

    pub async fn delete_archived_forever(&self) {
        loop {
            // A fault of the database has been logged, and the next round tries again.
            let _ = self.delete_archived().await;
            sleep(LOOK_EVERY).await;
        }
    }

    async fn delete_archived(&self) -> Result<()> {
        let _deleting = self.deleting.lock().await;
        while audit_archive::first_to_delete(&mut self.store.read().await?).await?.is_some() {
            let mut tx = self.store.write().await?;
            let began = Instant::now();
            audit_archive::delete_some(&mut tx, DELETED_AT_ONCE).await?;
            tx.commit().await?;
            rest_after(began).await;
        }
        Ok(())
    }
}
