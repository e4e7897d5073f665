//! Who gets the free room on the data folder's disk: first the database, then pushes, then shared clones.

use std::{
    io::Write,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use crate::domain::{Error, Result};

/// No pack is taken while less than this is free, so that the database can record the pushes under way.
const FOR_DATABASE: u64 = 4 << 20;
/// Shared clones leave at least this free, for what reviews fetch and for the database to grow.
const BEYOND_CACHE: u64 = 32 << 20;

pub(crate) struct Disk {
    /// Where packs are written.
    pub scratch: PathBuf,
    spooled: AtomicU64,
    cached: AtomicU64,
}

#[derive(Clone, Copy)]
pub(crate) enum User {
    /// A pack that is being pushed. As much again is needed to rewrite it.
    Spool,
    /// A pack that clones share.
    Cache,
}

/// The bytes in one file. They are counted until this is dropped.
pub(crate) struct Usage {
    disk: Arc<Disk>,
    user: User,
    bytes: AtomicU64,
}

impl Disk {
    pub fn new(scratch: PathBuf) -> Arc<Self> {
        Arc::new(Self { scratch, spooled: AtomicU64::new(0), cached: AtomicU64::new(0) })
    }

    /// The free bytes. Where the file system does not say, only a failed write shows that it is full.
    fn free(&self) -> u64 {
        let found = rustix::fs::statvfs(&self.scratch).ok().filter(|it| it.f_blocks > 0);
        found.map_or(u64::MAX, |it| it.f_bavail.saturating_mul(it.f_frsize))
    }

    fn counter(&self, user: User) -> &AtomicU64 {
        match user {
            User::Spool => &self.spooled,
            User::Cache => &self.cached,
        }
    }

    pub fn usage(self: &Arc<Self>, user: User) -> Usage {
        Usage { disk: self.clone(), user, bytes: AtomicU64::new(0) }
    }

    /// Whether shared clones may keep what they have, and take `more`. They get at most half of
    /// the room that the reserve and the pushes under way leave.
    pub fn has_room_for_cache(&self, more: u64) -> bool {
        let reserve = BEYOND_CACHE + self.spooled.load(Relaxed);
        self.free() >= reserve + self.cached.load(Relaxed) + 2 * more
    }

    /// Whether the pushes under way can be rewritten in the room that is free.
    pub fn has_room_for_pushes(&self) -> bool {
        self.free() >= 2 * FOR_DATABASE + self.spooled.load(Relaxed)
    }

    pub fn is_full(&self) -> bool {
        self.free() < FOR_DATABASE
    }

    /// Fails if the disk is too full for a pack.
    pub fn check_room(&self) -> Result<()> {
        if self.is_full() { Err(Error::disk_full("receiving a pack", self.free())) } else { Ok(()) }
    }

    pub async fn is_writable(&self) -> bool {
        let scratch = self.scratch.clone();
        let write = move || tempfile::tempfile_in(scratch)?.write_all(&[1; 4096]);
        let written: Result<()> = async { Ok(tokio::task::spawn_blocking(write).await??) }.await;
        written.is_ok()
    }
}

impl Usage {
    pub fn disk(&self) -> &Disk {
        &self.disk
    }

    pub fn add(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Relaxed);
        self.disk.counter(self.user).fetch_add(bytes, Relaxed);
    }

    pub fn clear(&self) {
        self.disk.counter(self.user).fetch_sub(self.bytes.swap(0, Relaxed), Relaxed);
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        self.clear();
    }
}
