//! The watcher: it looks at each repository that missions have used, and reports the moves that went
//! around the gateway. Every replica runs it, and takes the repositories that are due.

mod activity;
mod at_push;
mod look;
mod progress;
mod record;

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::{sync::Notify, time::timeout};

pub(crate) use progress::WatchProgress;

use super::bypasses::Bypasses;
use crate::{
    domain::{Kind, RepoName, Result, job::back_off, time::DAY, watch::budget::next_look},
    forge::Forge,
    metrics::{LookOutcome, Metrics},
    settings::WatchSettings,
    store::{self, Store},
};
use look::Occasion;

const TAKEN_AT_ONCE: usize = 64;
const LOOKS_AT_ONCE: usize = 16;
/// A look that takes longer is given up, so that the other repositories get their turn.
const LOOK_WITHIN: Duration = Duration::from_secs(120);
const POLL_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Watcher {
    store: Store,
    forge: Forge,
    bypasses: Bypasses,
    metrics: Arc<Metrics>,
    settings: WatchSettings,
    /// Tells this process that a repository has become due.
    became_due: Notify,
}

impl Watcher {
    /// `None` if there is nothing to watch: no branch is named, and no leaked credential could be told.
    pub fn new(
        store: Store,
        forge: Forge,
        bypasses: Bypasses,
        metrics: Arc<Metrics>,
        settings: WatchSettings,
    ) -> Option<Arc<Self>> {
        let watcher = Self { store, forge, bypasses, metrics, settings, became_due: Notify::new() };
        let has_work = !watcher.settings.branches.texts().is_empty() || watcher.sees_leaks();
        has_work.then(|| Arc::new(watcher))
    }

    /// Whether the forge can show that somebody else used the gateway's identity.
    fn sees_leaks(&self) -> bool {
        self.forge.is_app() && self.forge.has_activity_log()
    }

    /// Watches from now on a repository that a mission has just fetched from. The fetch does not wait for it.
    pub fn note_fetch(self: &Arc<Self>, repository: &RepoName) {
        let (watcher, repository) = (self.clone(), repository.clone());
        // A fault has been logged, and the next use adds the repository.
        tokio::spawn(async move { watcher.add(&repository).await });
    }

    async fn add(&self, repository: &RepoName) -> Result<()> {
        if repository.is_wiki()
            || store::watch::is_added(&mut self.store.read().await?, repository).await?
        {
            return Ok(());
        }
        let mut tx = self.store.write().await?;
        store::watch::add(&mut tx, repository).await?;
        tx.commit().await?;
        self.became_due.notify_one();
        Ok(())
    }

    async fn make_due(&self, repository: &RepoName) -> Result<()> {
        let (mut tx, now) = (self.store.write().await?, self.store.now());
        store::watch::schedule(&mut tx, repository, now).await?;
        tx.commit().await?;
        self.became_due.notify_one();
        Ok(())
    }

    pub async fn watch_forever(self: Arc<Self>) {
        tracing::info!("{}", self.settings.status(self.sees_leaks()).summary());
        while self.start().await.is_err() {
            tokio::time::sleep(POLL_EVERY).await;
        }
        loop {
            // A fault of the database has been logged.
            let due = self.take_due().await.unwrap_or_default();
            if due.is_empty() {
                let longest = POLL_EVERY.min(self.settings.every / 4);
                let _ = timeout(longest, self.became_due.notified()).await;
            }
            let look = async |repository| self.look_and_count(&repository, Occasion::Due).await;
            stream::iter(due).for_each_concurrent(LOOKS_AT_ONCE, look).await;
        }
    }

    /// Adds the repositories in which pushes landed while the watcher was off.
    async fn start(&self) -> Result<()> {
        let missing = store::watch::not_added(&mut self.store.read().await?).await?;
        let mut tx = self.store.write().await?;
        for repository in missing.iter().filter(|it| !it.is_wiki()) {
            store::watch::add(&mut tx, repository).await?;
        }
        store::watch::bring_forward(&mut tx, self.settings.every).await?;
        tx.commit().await
    }

    /// Takes repositories that are due, by setting the time of their next look.
    async fn take_due(&self) -> Result<Vec<RepoName>> {
        if store::watch::due(&mut self.store.read().await?, 1).await?.is_empty() {
            return Ok(Vec::new());
        }
        let mut tx = self.store.write().await?;
        let due = store::watch::due(&mut tx, TAKEN_AT_ONCE).await?;
        for repository in &due {
            let next = next_look(repository, self.settings.every, tx.now());
            store::watch::schedule(&mut tx, repository, next).await?;
        }
        tx.commit().await.map(|()| due)
    }

    /// A look that fails changes nothing that is known, so the next one reports what this one would have.
    async fn look_and_count(&self, repository: &RepoName, occasion: Occasion) {
        let late = |_| Err(Kind::Unavailable.error("The look took too long."));
        let outcome =
            timeout(LOOK_WITHIN, self.look(repository, occasion)).await.unwrap_or_else(late);
        let Err(why) = outcome else { return self.metrics.looked(LookOutcome::Ok) };
        tracing::warn!(%repository, why = why.message, "the watcher could not look at a repository");
        if why.kind != Kind::Upstream {
            return self.metrics.looked(LookOutcome::Unavailable);
        }
        self.metrics.looked(LookOutcome::Refused);
        // A fault of the database has been logged.
        let _ = self.back_off(repository).await;
    }

    /// A repository that GitHub refuses has probably been deleted, so it is looked at less and less often.
    async fn back_off(&self, repository: &RepoName) -> Result<()> {
        let (mut tx, every) = (self.store.write().await?, self.settings.every);
        let refusals = store::watch::get(&mut tx, repository).await?.map_or(0, |it| it.refusals);
        let due_at = tx.now() + back_off(every, DAY.max(every), refusals);
        store::watch::note_refusal(&mut tx, repository, due_at).await?;
        tx.commit().await
    }
}
