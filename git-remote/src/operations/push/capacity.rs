//! This process's disk and processors, shared so that one mission cannot take them all.

use std::{
    fs::File,
    io::{Seek, Write},
    sync::Arc,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::{OwnedSemaphorePermit, Semaphore},
};

use crate::{
    domain::{Error, Kind, MissionName, Result, text},
    operations::{
        disk::{Disk, Usage, User},
        fetch::SharedClones,
        per_mission::PerMission,
    },
    settings::PushSettings,
};

/// Spool space is counted in blocks of this size, which is also how much is written at a time.
const BLOCK: u64 = 256 * 1024;
const PUSHES_PER_MISSION: usize = 256;

pub(crate) struct Capacity {
    whole: Arc<Pool>,
    missions: PerMission<Pool>,
    reviews: usize,
    blocks: usize,
    disk: Arc<Disk>,
    clones: Arc<SharedClones>,
}

struct Pool {
    reviews: Arc<Semaphore>,
    blocks: Arc<Semaphore>,
}

impl Pool {
    fn new(reviews: usize, blocks: usize) -> Arc<Self> {
        Arc::new(Self {
            reviews: Arc::new(Semaphore::new(reviews)),
            blocks: Arc::new(Semaphore::new(blocks)),
        })
    }
}

/// One push's access to the pools. A mission's pool is half as large as the common one.
pub(super) struct Share {
    /// The mission's pool comes first, so that its queue waits outside the common one.
    pools: [Arc<Pool>; 2],
    disk: Arc<Disk>,
    clones: Arc<SharedClones>,
}

/// A received pack, in a file without a name.
pub(crate) struct Spool {
    /// `None` if the request had no pack.
    pub(super) file: Option<File>,
    _space: Vec<OwnedSemaphorePermit>,
    usage: Usage,
}

impl Capacity {
    pub fn new(settings: &PushSettings, disk: Arc<Disk>, clones: Arc<SharedClones>) -> Self {
        let blocks = settings.max_spool_size.div_ceil(BLOCK).min(u32::MAX.into()) as usize;
        let reviews = settings.max_reviews;
        Self {
            whole: Pool::new(reviews, blocks),
            missions: PerMission::default(),
            reviews,
            blocks,
            disk,
            clones,
        }
    }

    pub(super) fn share(&self, mission: &MissionName) -> Result<Share> {
        let new = || Pool::new(self.reviews.div_ceil(2), self.blocks.div_ceil(2));
        let pool = self.missions.get(mission, new);
        if Arc::strong_count(&pool) > PUSHES_PER_MISSION {
            return Err(Kind::Limit.error(format!(
                "The mission has {PUSHES_PER_MISSION} pushes under way, which is the limit. Retry when one has ended."
            )));
        }
        let (disk, clones) = (self.disk.clone(), self.clones.clone());
        Ok(Share { pools: [pool, self.whole.clone()], disk, clones })
    }

    /// Reviews running, and bytes spooled.
    pub fn in_use(&self) -> (usize, u64) {
        let blocks = self.blocks - self.whole.blocks.available_permits();
        (self.reviews - self.whole.reviews.available_permits(), blocks as u64 * BLOCK)
    }
}

impl Share {
    pub async fn wait_to_review(&self) -> Result<Vec<OwnedSemaphorePermit>> {
        let mut permits = Vec::new();
        for pool in &self.pools {
            permits.push(
                pool.reviews
                    .clone()
                    .acquire_owned()
                    .await
                    .map_err(|closed| Error::internal("queue", closed))?,
            );
        }
        Ok(permits)
    }

    /// Writes `body` to disk. Past `limit` it reads on, so that the refusal can give the pack's size.
    pub async fn spool(
        &self,
        settings: &PushSettings,
        body: &mut (impl AsyncRead + Unpin),
        limit: u64,
    ) -> Result<Spool> {
        let mut spool =
            Spool { file: None, _space: Vec::new(), usage: self.disk.usage(User::Spool) };
        let mut block = Vec::new();
        let mut size = 0;
        loop {
            block.clear();
            match (&mut *body).take(BLOCK).read_to_end(&mut block).await.map_err(cut_short)? {
                0 => break,
                read => size += read as u64,
            }
            if size > limit {
                let mut rest = body.take(settings.max_discarded());
                size +=
                    tokio::io::copy(&mut rest, &mut tokio::io::sink()).await.map_err(cut_short)?;
                return Err(too_large(size, limit));
            }
            for pool in &self.pools {
                spool._space.push(pool.blocks.clone().try_acquire_owned().map_err(|_| no_room())?);
            }
            spool.usage.add(block.len() as u64);
            self.clones.give_way_to_pushes();
            self.disk.check_room()?;
            let mut file =
                spool.file.take().map_or_else(|| tempfile::tempfile_in(&settings.scratch), Ok)?;
            let write = move || file.write_all(&block).map(|()| (Some(file), block));
            (spool.file, block) = tokio::task::spawn_blocking(write).await??;
        }
        spool.file.as_mut().map(Seek::rewind).transpose()?;
        Ok(spool)
    }
}

fn cut_short(cause: std::io::Error) -> Error {
    Kind::Invalid.error(format!("The pack did not arrive whole ({cause}). Push again."))
}

fn too_large(size: u64, limit: u64) -> Error {
    Kind::Limit.error(format!(
        "The pack is {} and the limit is {}. Push fewer commits at a time, or keep large files in Git LFS.",
        text::size(size),
        text::size(limit)
    ))
}

fn no_room() -> Error {
    Kind::Unavailable.error(
        "The gateway has no room for this pack just now. Retry in a minute; \
         if it lasts, ask its operator to raise VAUBAAN_MAX_SPOOL_SIZE.",
    )
}
