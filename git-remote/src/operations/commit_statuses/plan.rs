//! Which statuses wait: adding those of landed pushes, and ending those that are replaced, too many or too old.

use super::{CommitStatuses, StatusTx};
use crate::{
    domain::{
        Result,
        commit_status::{self, CommitStatus, MAX_TIPS, MAX_WAITING, State, Tip},
        push::Push,
    },
    store::{self, commit_statuses},
};

/// One transaction takes no further push once it has this many refs, and gives up at most this many
/// statuses, so that it keeps no push waiting.
const AT_ONCE: i64 = 100;

impl CommitStatuses {
    /// Returns whether more pushes may be queued.
    pub(super) async fn plan_some(&self) -> Result<bool> {
        let mut conn = self.store.read().await?;
        let (mut batch, mut room) = (Vec::new(), AT_ONCE);
        for id in commit_statuses::unplanned(&mut conn, AT_ONCE).await? {
            let push = store::pushes::get(&mut conn, &id).await?;
            let report = store::reports::get_readable(&mut conn, &id).await?;
            room -= push.updates.len() as i64;
            batch.push((commit_status::tips(&push, &report), push));
            if room <= 0 {
                break;
            }
        }
        drop(conn);
        if batch.is_empty() {
            return Ok(false);
        }
        let mut change = self.begin().await?;
        for (tips, push) in batch {
            if commit_statuses::remove_unplanned(&mut change.tx, &push.id).await? {
                change.queue(&push, tips).await?;
                change.skip_replaced_by(&push).await?;
            }
        }
        change.drop_excess().await?;
        self.commit(change).await.map(|()| room <= 0)
    }

    /// Returns whether any status was too old.
    pub(super) async fn give_up_some(&self) -> Result<bool> {
        let time = commit_status::too_old_at(self.store.now());
        let first = commit_statuses::waiting_since(&mut self.store.read().await?, time, 1).await?;
        if first.is_empty() {
            return Ok(false);
        }
        let mut change = self.begin().await?;
        for status in commit_statuses::waiting_since(&mut change.tx, time, AT_ONCE).await? {
            change.end(status, State::GivenUp).await?;
        }
        self.commit(change).await.map(|()| true)
    }
}

impl StatusTx {
    async fn queue(&mut self, push: &Push, tips: Vec<Tip>) -> Result<()> {
        let (tx, by, mut place) = (&mut self.tx, (&push.repository, &push.id), 0);
        if tips.get(MAX_TIPS).is_some_and(|tip| tip.review.is_some()) {
            tracing::warn!(push = %push.id, "only a push's first {MAX_TIPS} tips get a commit status");
        }
        for tip in tips.into_iter().take(MAX_TIPS) {
            let earlier = commit_statuses::find(tx, &push.repository, tip.commit).await?;
            if let Some(status) = CommitStatus::after_landing(earlier, by, tip, place, tx.now()) {
                place += i64::from(status.state == State::Waiting && status.place == place);
                commit_statuses::save(tx, &status).await?;
            }
        }
        Ok(())
    }

    /// Each status is checked again in its turn. This keeps the replaced ones from filling the queue until then.
    async fn skip_replaced_by(&mut self, push: &Push) -> Result<()> {
        for old in push.updates.iter().filter_map(|update| update.old).take(MAX_TIPS) {
            if let Some(status) = commit_statuses::find(&mut self.tx, &push.repository, old).await?
                && status.state == State::Waiting
                && self.is_replaced(&status).await?
            {
                self.end(status, State::Replaced).await?;
            }
        }
        Ok(())
    }

    async fn drop_excess(&mut self) -> Result<()> {
        let excess = commit_statuses::count_waiting(&mut self.tx).await? - MAX_WAITING;
        if excess > 0 {
            for status in commit_statuses::least_wanted(&mut self.tx, excess).await? {
                self.end(status, State::Dropped).await?;
            }
        }
        Ok(())
    }
}
