//! Telling people what the watcher does, so that an empty list of bypasses is not taken for proof.

use std::sync::Arc;

use super::Watcher;
use crate::{
    domain::{ForgeKind, Person, RepoName, Result, watch::WatcherStatus},
    store,
};

pub(crate) struct WatchProgress {
    pub forge: ForgeKind,
    /// `None` while it is off.
    pub watcher: Option<Arc<Watcher>>,
}

impl WatchProgress {
    /// Of a repository that the person may not see, it says nothing.
    pub async fn show(&self, by: &Person, repository: Option<&RepoName>) -> Result<WatcherStatus> {
        let Some(watcher) = &self.watcher else {
            return Ok(WatcherStatus { forge: self.forge, ..WatcherStatus::default() });
        };
        let (mut conn, every) = (watcher.store.read().await?, watcher.settings.every);
        let progress = store::watch::progress(&mut conn).await?;
        let has_repository = match repository.filter(|it| !by.is_launcher() && by.may_see(it)) {
            Some(repository) => Some(store::watch::get(&mut conn, repository).await?.is_some()),
            None => None,
        };
        let is_late = |at: &_| WatcherStatus::is_late(*at, every, conn.now());
        Ok(WatcherStatus {
            forge: self.forge,
            repository_count: progress.repositories as usize,
            refused_count: progress.refused as usize,
            late_since: progress.oldest_listing.filter(is_late),
            has_repository,
            ..watcher.settings.status(watcher.sees_leaks())
        })
    }
}
