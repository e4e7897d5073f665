//! Lets identical clones share one pack from GitHub.
//!
//! A clone names the objects it wants, so the same request has the same answer whoever sends it.
//! Each agent was authorised, and was shown the refs as they are now, before it comes here.

mod download;
mod pack_check;

use std::{
    num::NonZeroUsize,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

use lru::LruCache;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::Semaphore;

use super::FetchRequest;
use crate::{
    domain::{RepoName, refs::TAGS, token},
    forge::Remote,
    operations::disk::{Disk, User},
};
use download::{Download, Reader};

const KEEP_FOR: Duration = Duration::from_secs(60);
/// Each holds a file open.
const MAX_DOWNLOADS: NonZeroUsize = NonZeroUsize::new(128).unwrap();
/// How soon it is noticed that something other than a push has filled the disk.
const CHECK_DISK_EVERY: Duration = Duration::from_millis(500);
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
    /// These, and the downloads that are no longer offered and still have readers.
    open: Mutex<Vec<Weak<Download>>>,
    /// Free disk, in `download::BLOCK`s. `None` if sharing is switched off.
    space: Option<Arc<Semaphore>>,
    disk: Arc<Disk>,
    shared: Counter,
}

impl SharedClones {
    /// `shared` counts the clones that are served from another clone's download.
    pub fn new(disk_bytes: u64, disk: Arc<Disk>, shared: Counter) -> Self {
        let blocks = (disk_bytes / download::BLOCK).min(u32::MAX.into()) as usize;
        let space = (blocks > 0).then(|| Arc::new(Semaphore::new(blocks)));
        let downloads = Mutex::new(LruCache::new(MAX_DOWNLOADS));
        Self { downloads, open: Mutex::default(), space, disk, shared }
    }

    /// Stops offering downloads, the least recently used first, while they take more than their share of the disk.
    pub fn give_way(&self) {
        let mut downloads = self.downloads();
        while !downloads.is_empty() && !self.disk.has_room_for_cache(0) {
            downloads.pop_lru();
        }
    }

    pub async fn give_way_forever(self: Arc<Self>) {
        loop {
            tokio::time::sleep(CHECK_DISK_EVERY).await;
            self.give_way();
        }
    }

    /// Gives way, and if the pushes under way still lack room, also empties the files that clones are reading.
    pub fn give_way_to_pushes(&self) {
        self.give_way();
        for download in self.open().iter().filter_map(Weak::upgrade) {
            if self.disk.has_room_for_pushes() {
                break;
            }
            download.discard();
        }
    }

    fn open(&self) -> MutexGuard<'_, Vec<Weak<Download>>> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|download| download.strong_count() > 0);
        open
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
        if !self.disk.has_room_for_cache(download::BLOCK) {
            return None;
        }
        let file = tempfile::tempfile_in(&self.disk.scratch).ok()?;
        let download = Download::new(file, space, self.disk.usage(User::Cache));
        self.open().push(Arc::downgrade(&download));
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
