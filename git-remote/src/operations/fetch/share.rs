//! Lets identical clones share one pack from GitHub.
//!
//! A clone names the objects it wants, so the same request has the same answer whoever sends it.
//! Each agent was authorised, and was shown the refs as they are now, before it comes here.

mod download;
mod pack_check;

use std::{
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use lru::LruCache;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::Semaphore;

use super::FetchRequest;
use crate::{
    domain::{RepoName, refs::TAGS, token},
    forge::Remote,
};
use download::{Download, Reader};

const KEEP_FOR: Duration = Duration::from_secs(60);
/// Each holds a file open.
const MAX_DOWNLOADS: NonZeroUsize = NonZeroUsize::new(128).unwrap();
const INCLUDE_TAG: &[u8] = b"include-tag";

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    repository: RepoName,
    v2: bool,
    request_digest: String,
    /// With `include-tag` the answer depends on the repository's tags too. This is their digest.
    tags: Option<String>,
}

pub(crate) struct SharedClones {
    downloads: Mutex<LruCache<Key, Arc<Download>>>,
    /// Free disk, in `download::BLOCK`s. `None` if sharing is switched off.
    space: Option<Arc<Semaphore>>,
    scratch: PathBuf,
    shared: Counter,
}

impl SharedClones {
    /// `shared` counts the clones that are served from another clone's download.
    pub fn new(disk_bytes: u64, scratch: PathBuf, shared: Counter) -> Self {
        let blocks = (disk_bytes / download::BLOCK).min(u32::MAX.into()) as usize;
        let space = (blocks > 0).then(|| Arc::new(Semaphore::new(blocks)));
        Self { downloads: Mutex::new(LruCache::new(MAX_DOWNLOADS)), space, scratch, shared }
    }

    fn downloads(&self) -> MutexGuard<'_, LruCache<Key, Arc<Download>>> {
        self.downloads.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A reader of this request's download, which is started if there is none. `None` if the request cannot be shared.
    pub(super) async fn join(
        self: &Arc<Self>,
        remote: &Remote,
        repository: &RepoName,
        request: &FetchRequest,
    ) -> Option<Reader> {
        let (space, request_digest, mut tags) =
            (self.space.clone()?, request.clone_digest.clone()?, None);
        if request.body.windows(INCLUDE_TAG.len()).any(|word| word == INCLUDE_TAG) {
            let listed = remote.refs(&[TAGS]).await.ok()?.tips;
            tags = Some(token::digest(String::from_iter(
                listed.iter().map(|(name, id)| format!("{id} {name}\n")),
            )));
        }
        let key = Key { repository: repository.clone(), v2: request.v2, request_digest, tags };
        let mut downloads = self.downloads();
        if let Some(reader) = downloads.get(&key).and_then(Download::join) {
            self.shared.inc();
            return Some(reader);
        }
        let download = Download::new(tempfile::tempfile_in(&self.scratch).ok()?, space);
        let reader = download.join()?;
        downloads.put(key.clone(), download.clone());
        let (this, remote, body) = (self.clone(), remote.clone(), request.body.clone());
        tokio::spawn(async move {
            let own = Arc::downgrade(&download);
            if download.run(remote.upload_pack(key.v2, body)).await {
                tokio::time::sleep(KEEP_FOR).await;
            }
            let mut downloads = this.downloads();
            if downloads.peek(&key).is_some_and(|listed| Arc::as_ptr(listed) == own.as_ptr()) {
                downloads.pop(&key);
            }
        });
        Some(reader)
    }
}
