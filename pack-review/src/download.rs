//! Fetches that run while a review asks upstream something else. Reviews that make the same request at
//! the same time share one download.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufWriter, Write},
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak},
    thread,
};

use crate::{
    Fetch, Source, Upstream,
    bounds::Cancel,
    error::{Error, Result},
};

/// Counts the bytes written, and fails once `total` exceeds `limit` or the review is cancelled.
struct LimitedWriter<'a> {
    file: BufWriter<&'a File>,
    total: &'a mut u64,
    limit: u64,
    cancel: &'a Cancel,
}

impl Write for LimitedWriter<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        *self.total += data.len() as u64;
        if *self.total > self.limit || self.cancel.check().is_err() {
            return Err(io::Error::other("the review takes no more data"));
        }
        self.file.write_all(data).map(|()| data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Fetches a pack into `file`, and adds its bytes to `total`. Fails once `total` exceeds `limit`.
pub(crate) fn fetch_into(
    file: &File,
    upstream: &dyn Upstream,
    request: &Fetch,
    total: &mut u64,
    limit: u64,
    cancel: &Cancel,
) -> Result<()> {
    let mut out = LimitedWriter { file: BufWriter::new(file), total, limit, cancel };
    upstream.fetch(request, &mut out)?;
    Ok(out.flush()?)
}

/// A fetch that a review starts before it is sure to need the answer.
pub(crate) struct Download {
    pub request: Fetch,
    upstream: Arc<dyn Upstream + Sync>,
    scratch: PathBuf,
    max_bytes: u64,
    pack: OnceLock<Result<Option<Arc<File>>>>,
}

impl Download {
    /// Waits for the pack. `None` if it is too large, or if upstream lacks a wanted object: the review
    /// then asks for what it really needs.
    pub fn pack(&self) -> Result<Option<Arc<File>>> {
        self.pack.get_or_init(|| self.run()).clone()
    }

    fn run(&self) -> Result<Option<Arc<File>>> {
        let Self { upstream, request, max_bytes, .. } = self;
        let (file, mut total) = (tempfile::tempfile_in(&self.scratch)?, 0);
        match fetch_into(&file, &**upstream, request, &mut total, *max_bytes, &Cancel::default()) {
            _ if total > *max_bytes => Ok(None),
            Err(Error::Missing(_)) => Ok(None),
            written => written.map(|()| Some(Arc::new(file))),
        }
    }
}

/// A repository, and a request to it.
type Key = (String, Fetch);

/// The downloads that reviews are waiting for.
#[derive(Clone, Default)]
pub(crate) struct Downloads(Arc<Mutex<HashMap<Key, Weak<Download>>>>);

impl Downloads {
    pub fn join_or_start(&self, source: &Source, request: Fetch, max_bytes: u64) -> Arc<Download> {
        let mut running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        running.retain(|_, download| download.strong_count() > 0);
        let key = (source.repository.clone(), request.clone());
        let has_not_failed = |it: &Arc<Download>| it.pack.get().is_none_or(Result::is_ok);
        if let Some(download) = running.get(&key).and_then(Weak::upgrade).filter(has_not_failed) {
            return download;
        }
        let (upstream, scratch) = (source.upstream.clone(), source.scratch.clone());
        let download =
            Arc::new(Download { request, upstream, scratch, max_bytes, pack: OnceLock::new() });
        running.insert(key, Arc::downgrade(&download));
        let started = download.clone();
        // Without a thread, the first review that waits for the pack fetches it.
        let _ = thread::Builder::new().spawn(move || drop(started.pack()));
        download
    }
}
