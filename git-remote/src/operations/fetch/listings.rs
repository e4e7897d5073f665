//! The refs that a pushing client is told of. The push that follows reuses them, which saves a request to GitHub.

use std::{
    num::NonZeroUsize,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use lru::LruCache;
use pack_review::Oid;

use super::ReadLog;
use crate::{
    domain::{
        Agent, RepoName, Result, Time,
        meter::Meter,
        refs::{PUSHABLE, Refs},
    },
    forge::Forge,
    store::{self, Store},
};

const FRESH_FOR: Duration = Duration::from_secs(10);
/// In `shared`, this and a repository's name give when any replica last asked for that repository's refs.
const ASKED_AT: &str = "listed:";
const MAX_REPOSITORIES: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// Each repository's latest listing, and when it was asked for.
type Latest = LruCache<RepoName, (Time, Arc<Refs>)>;

pub(crate) struct Listings {
    store: Store,
    forge: Forge,
    reads: Arc<ReadLog>,
    latest: Mutex<Latest>,
}

impl Listings {
    pub fn new(store: Store, forge: Forge, reads: Arc<ReadLog>) -> Self {
        Self { store, forge, reads, latest: Mutex::new(LruCache::new(MAX_REPOSITORIES)) }
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The branches, tags and notes refs, and the commits that the mission's clones probably have.
    pub async fn list(
        &self,
        agent: &Agent,
        repository: &RepoName,
    ) -> Result<(Arc<Refs>, Vec<Oid>)> {
        let (asked_at, name) = (self.store.now(), format!("{ASKED_AT}{repository}"));
        let record = async {
            self.reads.catch_up().await;
            let mut tx = self.store.write().await?;
            store::meters::spend(&mut tx, &agent.mission.name, Meter::REQUESTS, 1).await?;
            let latest =
                Some(String::from(asked_at)).max(store::shared::get(&mut tx, &name).await?);
            store::shared::set(&mut tx, &name, latest.as_deref()).await?;
            store::shared::remove_below(&mut tx, ASKED_AT, &String::from(asked_at - FRESH_FOR))
                .await?;
            let served = store::served::get(&mut tx, &agent.mission.name, repository).await?;
            tx.commit().await.map(|()| served)
        };
        let remote = self.forge.remote(repository);
        let (served, refs) = tokio::try_join!(record, remote.refs(&PUSHABLE))?;
        let (refs, mut latest) = (Arc::new(refs), self.latest());
        while latest.peek_lru().is_some_and(|(_, (at, _))| *at + FRESH_FOR <= asked_at) {
            latest.pop_lru();
        }
        if latest.peek(repository).is_none_or(|(at, _)| *at <= asked_at) {
            latest.put(repository.clone(), (asked_at, refs.clone()));
        }
        Ok((refs, served))
    }

    /// This process's listing, if it is fresh and no replica has advertised a later one. It serves one push.
    pub async fn take_recent(&self, repository: &RepoName) -> Option<Arc<Refs>> {
        let (asked_at, refs) = self.latest().pop(repository)?;
        let mut conn = self.store.read().await.ok()?;
        let latest =
            store::shared::get(&mut conn, &format!("{ASKED_AT}{repository}")).await.ok()??;
        (latest == String::from(asked_at) && conn.now() < asked_at + FRESH_FOR).then_some(refs)
    }
}
