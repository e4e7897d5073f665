//! One answer from GitHub, written to a file while any number of clients read it.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures_util::{
    StreamExt,
    stream::{self, Peekable},
};
use tokio::{
    sync::{Semaphore, mpsc, watch},
    task::spawn_blocking,
    time::{Instant, timeout_at},
};

use super::pack_check::{PackCheck, Verdict};
use crate::{
    domain::{Error, Result},
    forge::ByteStream,
    operations::disk::Usage,
};

/// Disk is counted in blocks of this size.
pub(super) const BLOCK: u64 = 128 << 10;
/// How much is written or read at a time. Each write or read wakes another thread, which costs more than the copy.
const CHUNK: usize = 512 << 10;
/// How long bytes that have arrived wait for a chunk to fill.
const GATHERING: Duration = Duration::from_millis(10);
/// How far the download may run ahead of its fastest reader.
const LEAD: u64 = 8 << 20;

pub(super) struct Download {
    file: File,
    space: Arc<Semaphore>,
    blocks: AtomicU32,
    usage: Usage,
    /// The file has been emptied to make room.
    is_discarded: AtomicBool,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    written: u64,
    furthest_read: u64,
    /// One for each reader: where it gets what does not go into the file.
    relays: Vec<mpsc::Sender<io::Result<Bytes>>>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Asking,
    Writing,
    /// The file holds a whole pack.
    Whole,
    /// The file grows no more, and is of no use to a newcomer. Its readers get the rest as it
    /// arrives, at the pace of the slowest.
    Relaying,
    Refused(Error),
    Abandoned,
}

impl Download {
    pub fn new(file: File, space: Arc<Semaphore>, usage: Usage) -> Arc<Self> {
        let (blocks, is_discarded, state) = Default::default();
        Arc::new(Self { file, space, blocks, usage, is_discarded, state })
    }

    /// Empties the file. A reader that has yet to read some of it gets an error.
    pub fn discard(&self) {
        if !self.is_discarded.swap(true, Ordering::SeqCst) && self.file.set_len(0).is_ok() {
            self.usage.clear();
            tracing::warn!(
                "the disk is nearly full, so a pack that clones are reading was dropped"
            );
        }
    }

    fn is_discarded(&self) -> bool {
        self.is_discarded.load(Ordering::SeqCst)
    }

    /// A reader from the start, unless this download has gone wrong.
    pub fn join(self: &Arc<Self>) -> Option<Reader> {
        let mut reader = None;
        self.state.send_if_modified(|state| {
            if !self.is_discarded()
                && matches!(state.phase, Phase::Asking | Phase::Writing | Phase::Whole)
            {
                let (sender, relay) = mpsc::channel(4);
                state.relays.push(sender);
                reader = Some(Reader { download: self.clone(), position: 0, relay });
            }
            false
        });
        reader
    }

    /// Downloads for as long as anyone reads. True if the file is worth keeping.
    pub async fn run(self: Arc<Self>, answer: impl Future<Output = Result<ByteStream>>) -> bool {
        let download = async {
            match answer.await {
                Ok(answer) => self.take(answer).await,
                Err(why) => self.enter(Phase::Refused(why)),
            }
        };
        tokio::select! {
            () = download => {}
            () = self.until(|state| matches!(state.phase, Phase::Abandoned)) => {}
        }
        matches!(self.state.borrow().phase, Phase::Whole)
    }

    async fn until(&self, condition: impl FnMut(&State) -> bool) {
        // This cannot fail while the sender lives, which it does in `self`.
        let _ = self.state.subscribe().wait_for(condition).await;
    }

    fn enter(&self, phase: Phase) {
        self.state.send_modify(|state| state.enter(phase));
    }

    async fn take(self: &Arc<Self>, answer: ByteStream) {
        self.enter(Phase::Writing);
        let mut answer = answer.peekable();
        let mut pack_check = PackCheck::default();
        let unwritten = loop {
            self.until(|state| state.written < state.furthest_read.saturating_add(LEAD)).await;
            let chunk = match gather(&mut answer).await {
                Some(Ok(chunk)) => chunk,
                ended => break ended,
            };
            let verdict = pack_check.feed(&chunk);
            if verdict == Verdict::Faulty || self.append(chunk.clone()).await.is_none() {
                break Some(Ok(chunk));
            }
            self.state.send_modify(|state| {
                state.written += chunk.len() as u64;
                // At once, since git hangs up as soon as it has the last packet.
                if verdict == Verdict::Whole {
                    state.enter(Phase::Whole);
                }
            });
            if verdict == Verdict::Whole {
                // Reading the end lets the connection to GitHub be used again.
                return drop(answer.next().await);
            }
        };
        match unwritten {
            Some(first) => self.relay(stream::iter([first]).chain(answer).boxed()).await,
            None => self.relay(stream::empty().boxed()).await,
        }
    }

    /// `None` if the cache or the disk has no room.
    async fn append(self: &Arc<Self>, chunk: Bytes) -> Option<()> {
        if self.is_discarded() || !self.usage.disk().has_room_for_cache(chunk.len() as u64) {
            return None;
        }
        let offset = self.state.borrow().written;
        let more = (offset + chunk.len() as u64).div_ceil(BLOCK) - offset.div_ceil(BLOCK);
        let more = u32::try_from(more).ok()?;
        self.space.try_acquire_many(more).ok()?.forget();
        self.blocks.fetch_add(more, Ordering::Relaxed);
        self.usage.add(chunk.len() as u64);
        let download = self.clone();
        spawn_blocking(move || download.file.write_all_at(&chunk, offset)).await.ok()?.ok()
    }

    async fn relay(&self, mut rest: ByteStream) {
        let mut relays = Vec::new();
        self.state.send_modify(|state| {
            state.enter(Phase::Relaying);
            relays = std::mem::take(&mut state.relays);
        });
        while !relays.iter().all(mpsc::Sender::is_closed)
            && let Some(next) = rest.next().await
        {
            for relay in &relays {
                let copy = next.as_ref().cloned().map_err(|why| io::Error::other(why.to_string()));
                // A reader that has left needs no more.
                let _ = relay.send(copy).await;
            }
            if next.is_err() {
                return;
            }
        }
    }
}

/// The next chunk, joined with those that follow it soon.
async fn gather(answer: &mut Peekable<ByteStream>) -> Option<io::Result<Bytes>> {
    let mut chunks = match answer.next().await {
        Some(Ok(first)) => vec![first],
        ended => return ended,
    };
    let (mut size, deadline) = (chunks[0].len(), Instant::now() + GATHERING);
    while size < CHUNK
        && let Ok(Some(Ok(chunk))) =
            timeout_at(deadline, Pin::new(&mut *answer).next_if(|next| next.is_ok())).await
    {
        size += chunk.len();
        chunks.push(chunk);
    }
    Some(Ok(chunks.concat().into()))
}

impl Drop for Download {
    fn drop(&mut self) {
        self.space.add_permits(*self.blocks.get_mut() as usize);
    }
}

impl State {
    fn is_under_way(&self) -> bool {
        matches!(self.phase, Phase::Asking | Phase::Writing)
    }

    fn enter(&mut self, phase: Phase) {
        if self.is_under_way() {
            self.phase = phase;
        }
    }
}

pub(crate) struct Reader {
    download: Arc<Download>,
    position: u64,
    relay: mpsc::Receiver<io::Result<Bytes>>,
}

impl Reader {
    /// The answer, as soon as GitHub begins it.
    pub async fn stream(self) -> Result<ByteStream> {
        self.download.until(|state| !matches!(state.phase, Phase::Asking)).await;
        if let Phase::Refused(why) = &self.download.state.borrow().phase {
            return Err(why.clone());
        }
        Ok(Box::pin(stream::try_unfold(self, |mut reader| async move {
            Ok::<_, io::Error>(reader.next().await?.map(|chunk| (chunk, reader)))
        })))
    }

    async fn next(&mut self) -> io::Result<Option<Bytes>> {
        let (download, offset) = (self.download.clone(), self.position);
        download.until(|state| state.written > offset || !state.is_under_way()).await;
        let (length, is_whole) = {
            let state = download.state.borrow();
            ((state.written - offset).min(CHUNK as u64), matches!(state.phase, Phase::Whole))
        };
        if length == 0 {
            return if is_whole { Ok(None) } else { self.relay.recv().await.transpose() };
        }
        self.position += length;
        download.state.send_if_modified(|state| {
            let is_ahead = self.position > state.furthest_read;
            state.furthest_read = state.furthest_read.max(self.position);
            is_ahead
        });
        let read = move || {
            let mut chunk = vec![0; length as usize];
            let read = download.file.read_exact_at(&mut chunk, offset);
            match download.is_discarded() {
                true => Err(io::ErrorKind::StorageFull.into()),
                false => read.map(|()| Some(chunk.into())),
            }
        };
        spawn_blocking(read).await?
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.relay.close();
        self.download.state.send_modify(|state| {
            state.relays.retain(|relay| !relay.is_closed());
            if state.relays.is_empty() {
                state.enter(Phase::Abandoned);
            }
            // The others may be far behind, and GitHub would not wait for them to catch up.
            if self.position == state.furthest_read {
                state.furthest_read = u64::MAX;
            }
        });
    }
}

#[cfg(test)]
mod tests;
