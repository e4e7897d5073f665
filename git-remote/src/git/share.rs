//! Gets packs from GitHub, and lets identical clones share one.
//!
//! A clone names the objects it wants, so the same request has the same answer whoever sends it.
//! Each agent was authorised, and was shown the refs as they are now, before it comes here.

mod download;
mod soundness;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::body::Body;
use bytes::Bytes;
use github_client::{RepoName, Repository};
use tokio::sync::Semaphore;

use super::{Visit, fetch::Ask};
use crate::{
    error::Result,
    gateway::Gateway,
    push::TAGS,
    settings::{self, Values},
    token,
};
use download::{Download, Reader};

const KEEP_FOR: Duration = Duration::from_secs(60);
/// Each holds a file open.
const MAX_DOWNLOADS: usize = 128;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    repository: RepoName,
    v2: bool,
    essence: String,
    /// With `include-tag` the answer depends on the repository's tags too. This is their digest.
    tags: Option<String>,
}

pub(super) struct Packs {
    downloads: Mutex<HashMap<Key, (Instant, Arc<Download>)>>,
    /// Free disk, in `download::BLOCK`s. `None` if sharing is switched off.
    space: Option<Arc<Semaphore>>,
}

impl Packs {
    pub fn new(values: &Values) -> anyhow::Result<Self> {
        let blocks = settings::size(values, &settings::PACK_CACHE_SIZE)? / download::BLOCK;
        let blocks = blocks.min(u32::MAX.into()) as usize;
        Ok(Self {
            downloads: Mutex::default(),
            space: (blocks > 0).then(|| Arc::new(Semaphore::new(blocks))),
        })
    }

    pub async fn fetch(
        &self,
        gateway: &Arc<Gateway>,
        visit: &Visit,
        ask: &Ask,
        request: Bytes,
    ) -> Result<Body> {
        let upstream = gateway.github.repository(&visit.repository);
        if ask.is_clone
            && let Some(space) = &self.space
            && let Some(key) = key(&upstream, visit, ask, &request).await
            && let Some(reader) = self.join_or_start(gateway, key, &request, space)
        {
            return reader.body().await;
        }
        Ok(Body::from_stream(upstream.upload_pack(visit.v2, request).await?))
    }

    fn downloads(&self) -> MutexGuard<'_, HashMap<Key, (Instant, Arc<Download>)>> {
        self.downloads.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if there is no file to be had.
    fn join_or_start(
        &self,
        gateway: &Arc<Gateway>,
        key: Key,
        request: &Bytes,
        space: &Arc<Semaphore>,
    ) -> Option<Reader> {
        let mut downloads = self.downloads();
        if let Some(reader) = downloads.get(&key).and_then(|(_, download)| download.join()) {
            gateway.metrics.shared_clones.inc();
            return Some(reader);
        }
        let file = tempfile::tempfile_in(gateway.settings.data_dir.scratch()).ok()?;
        let (download, started) = (Download::new(file, space.clone()), Instant::now());
        let reader = download.join()?;
        if downloads.len() >= MAX_DOWNLOADS {
            let oldest = downloads.values().map(|(started, _)| *started).min();
            downloads.retain(|_, (started, _)| Some(*started) != oldest);
        }
        downloads.insert(key.clone(), (started, download.clone()));
        let (gateway, request) = (gateway.clone(), request.clone());
        tokio::spawn(async move {
            let upstream = gateway.github.repository(&key.repository);
            if download.run(upstream.upload_pack(key.v2, request)).await {
                tokio::time::sleep(KEEP_FOR).await;
            }
            gateway.git.packs.downloads().retain(|other, (at, _)| (other, *at) != (&key, started));
        });
        Some(reader)
    }
}

/// `None` if the tags are needed and cannot be listed.
async fn key(upstream: &Repository, visit: &Visit, ask: &Ask, request: &[u8]) -> Option<Key> {
    const INCLUDE_TAG: &[u8] = b"include-tag";
    let mut tags = None;
    if request.windows(INCLUDE_TAG.len()).any(|word| word == INCLUDE_TAG) {
        let listed = upstream.refs(&[TAGS]).await.ok()?.refs;
        let lines: String =
            listed.iter().map(|(name, tag)| format!("{} {name}\n", tag.id)).collect();
        tags = Some(token::digest(lines));
    }
    Some(Key {
        repository: visit.repository.clone(),
        v2: visit.v2,
        essence: ask.essence.clone(),
        tags,
    })
}
