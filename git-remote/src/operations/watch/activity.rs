//! Reading the forge's activity log into the database, within the watcher's budget.

use std::time::Duration;

use super::look::Look;
use crate::{
    domain::{
        Result, Time,
        time::{DAY, HOUR},
        watch::{
            Activity,
            budget::{Budget, Need},
        },
    },
    store::{self, Tx},
};

/// An entry that the forge shows this much later than a newer one is not read.
const LATEST_ARRIVAL: Duration = HOUR;
/// Of 100 entries each. A listing still shows where the moves before those have led.
const MAX_PAGES: u32 = 30;

/// What came of wanting to read the log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// The watch has not begun, the budget does not allow it, or the forge has failed.
    NotRead,
    /// The forge keeps no log. It is asked again when a branch moves, or after a day.
    NoLog,
    NewEntries(usize),
}

impl Look<'_> {
    fn budget(&self) -> Budget {
        Budget { hourly_quota: self.remote.hourly_quota() }
    }

    /// Takes one REST request from the budget that all replicas share. False if the budget does not allow it.
    pub(super) async fn spend(&self, need: Need) -> Result<bool> {
        let store = &self.watcher.store;
        let paid_until = store::watch::paid_until(&mut store.read().await?).await?;
        if self.budget().spend(need, paid_until, store.now()).is_none() {
            return Ok(false);
        }
        let mut tx = store.write().await?;
        let paid_until = store::watch::paid_until(&mut tx).await?;
        let Some(later) = self.budget().spend(need, paid_until, tx.now()) else { return Ok(false) };
        store::watch::set_paid_until(&mut tx, later).await?;
        tx.commit().await.map(|()| true)
    }

    /// Takes REST requests that have been made already from the budget.
    pub(super) async fn charge(&self, tx: &mut Tx, requests: u32) -> Result<()> {
        let paid_until = store::watch::paid_until(tx).await?;
        store::watch::set_paid_until(tx, self.budget().charge(paid_until, tx.now(), requests)).await
    }

    pub(super) async fn need_by_age(&self) -> Result<Option<Need>> {
        let mut conn = self.watcher.store.read().await?;
        let repositories = store::watch::count(&mut conn).await?.try_into().unwrap_or(u32::MAX);
        let age = conn.now().since(self.before.activity_at);
        Ok(self.budget().need_by_age(age, self.watcher.settings.every, repositories))
    }

    /// Stores the entries that are new.
    pub(super) async fn read_activity(&self, need: Need) -> Result<Reading> {
        let (store, repository) = (&self.watcher.store, self.repository);
        let Some(began) = self.before.first_listed_at else { return Ok(Reading::NotRead) };
        if !self.watcher.forge.has_activity_log() || !self.spend(need).await? {
            return Ok(Reading::NotRead);
        }
        let stored = store::watch::activity::stored(&mut store.read().await?, repository).await?;
        // The forge's times are whole seconds.
        let first_second = Time::from_millis(began.millis() / 1000 * 1000);
        let newest = stored.values().max();
        let oldest = newest.map_or(first_second, |at| first_second.max(*at - LATEST_ARRIVAL));
        let is_new = |entry: &Activity| entry.at >= oldest && !stored.contains_key(&entry.id);
        let (pages, answer) = self.pages(is_new).await;
        let (reading, entries) = match answer {
            Ok(Some(entries)) => (Reading::NewEntries(entries.len()), entries),
            Ok(None) => (Reading::NoLog, Vec::new()),
            Err(why) => {
                tracing::warn!(%repository, why = why.message, "the watcher could not read a repository's activity");
                (Reading::NotRead, Vec::new())
            }
        };

        let (mut tx, now) = (store.write().await?, store.now());
        self.charge(&mut tx, pages - 1).await?;
        let asked_at = if reading == Reading::NoLog { now + DAY } else { now };
        store::watch::set_activity_at(&mut tx, repository, asked_at).await?;
        store::watch::activity::remove_judged_before(&mut tx, repository, oldest - LATEST_ARRIVAL)
            .await?;
        for entry in &entries {
            store::watch::activity::add(&mut tx, repository, entry).await?;
        }
        tx.commit().await.map(|()| reading)
    }

    /// Reads pages until one ends with an entry that is not new. Returns the number of requests, and the
    /// new entries if there is a log. After a failure it returns no entry: with only the newer ones
    /// stored, the older would never be read.
    async fn pages(
        &self,
        is_new: impl Fn(&Activity) -> bool,
    ) -> (u32, Result<Option<Vec<Activity>>>) {
        let (repository, mut entries, mut cursor) = (self.repository, Vec::new(), None::<String>);
        for requests in 1..=MAX_PAGES {
            let page = match self.remote.activity(cursor.as_deref()).await {
                Ok(Some(page)) => page,
                Ok(None) => return (requests, Ok(None)),
                Err(why) => return (requests, Err(why)),
            };
            cursor = page.next.filter(|_| page.entries.last().is_some_and(&is_new));
            entries.extend(page.entries.into_iter().filter(&is_new));
            if cursor.is_none() {
                return (requests, Ok(Some(entries)));
            }
        }
        tracing::warn!(%repository, read = entries.len(), "the watcher left a repository's older activity unread");
        (MAX_PAGES, Ok(Some(entries)))
    }
}
