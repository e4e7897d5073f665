//! Keeps the forge's answer to the first request of a fetch. In protocol version 2 that answer names only
//! capabilities and no refs, so keeping it saves each later fetch a request.

use std::{
    num::NonZeroUsize,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use lru::LruCache;
use tokio::time::Instant;

use crate::{
    domain::{RepoName, Result},
    forge::{ByteStream, Remote},
};

const KEEP_FOR: Duration = Duration::from_secs(600);
const MAX_REPOSITORIES: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
const MAX_BYTES: usize = 4096;
const VERSION_2: &[u8] = b"000eversion 2\n";

pub(crate) struct Capabilities(Mutex<LruCache<RepoName, (Instant, Bytes)>>);

impl Default for Capabilities {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_REPOSITORIES)))
    }
}

impl Capabilities {
    fn kept(&self) -> MutexGuard<'_, LruCache<RepoName, (Instant, Bytes)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The advertisement for a client that speaks version 2.
    pub(super) async fn of(&self, remote: &Remote, repository: &RepoName) -> Result<ByteStream> {
        let kept = self.kept().get(repository).filter(|(at, _)| at.elapsed() < KEEP_FOR).cloned();
        if let Some((_, answer)) = kept {
            return Ok(stream::iter([Ok(answer)]).boxed());
        }
        let (mut rest, mut start) = (remote.advertise_upload_pack(true).await?, Vec::new());
        while start.len() <= MAX_BYTES {
            match rest.next().await {
                Some(Ok(bytes)) => start.extend_from_slice(&bytes),
                Some(Err(broken)) => {
                    return Ok(stream::iter([Ok(start.into()), Err(broken)]).boxed());
                }
                None => {
                    let answer = Bytes::from(start);
                    if is_version_2(&answer) {
                        self.kept().put(repository.clone(), (Instant::now(), answer.clone()));
                    }
                    return Ok(stream::iter([Ok(answer)]).boxed());
                }
            }
        }
        Ok(stream::iter([Ok(start.into())]).chain(rest).boxed())
    }
}

/// A forge may answer in version 0, which names refs.
fn is_version_2(answer: &[u8]) -> bool {
    let answer = answer.strip_prefix(b"001e# service=git-upload-pack\n0000").unwrap_or(answer);
    answer.starts_with(VERSION_2) && answer.ends_with(b"\n0000")
}
