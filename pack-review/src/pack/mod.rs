//! Packs on disk, read in place: the pushed one and those fetched to review it.
//!
//! The files have no names and are never mapped, and memory holds only an index and a few objects.

mod delta;
mod index;
mod write;

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufReader, Read},
    ops::Range,
    sync::Arc,
};

use flate2::bufread::ZlibDecoder;

use crate::{
    Oid,
    bounds::{self, Cancel},
    cache::Recent,
    error::{Error, Result},
    object::{Kind, Object},
};

const BUFFER: usize = 64 * 1024;
/// Memory for unpacked objects, which are the bases of the deltas read next.
const RECENT_BYTES: usize = 32 << 20;

/// A stretch of a file, read without moving the file's cursor.
struct Stretch {
    file: Arc<File>,
    range: Range<u64>,
}

impl Read for Stretch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (self.range.end - self.range.start).min(buffer.len() as u64) as usize;
        #[cfg(unix)]
        let read =
            std::os::unix::fs::FileExt::read_at(&*self.file, &mut buffer[..len], self.range.start)?;
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(
            &*self.file,
            &mut buffer[..len],
            self.range.start,
        )?;
        if read == 0 && len > 0 {
            return Err(io::Error::other("a temporary file was cut short"));
        }
        self.range.start += read as u64;
        Ok(read)
    }
}

/// One entry of a pack.
struct Slot {
    file: Arc<File>,
    /// Where its zlib stream lies.
    stream: Range<u64>,
    /// The length of what the stream holds: the object, or a delta.
    inflated: u64,
    /// The length of the object.
    size: u64,
    /// The slot that a delta applies to.
    base: Option<u32>,
    /// `None` for a delta whose base has not been found yet.
    name: Option<(Oid, Kind)>,
    depth: u16,
    /// Reading in this order finds each delta's base still in memory.
    rank: u32,
}

impl Slot {
    fn compressed(&self) -> Stretch {
        Stretch { file: self.file.clone(), range: self.stream.clone() }
    }

    fn inflating(&self) -> impl Read + use<> {
        let capacity = (self.stream.end - self.stream.start).min(BUFFER as u64) as usize;
        ZlibDecoder::new(BufReader::with_capacity(capacity, self.compressed()))
    }

    fn inflate(&self) -> Result<Vec<u8>> {
        bounds::HELD_SIZE.check(self.inflated)?;
        let mut data = vec![0; self.inflated as usize];
        self.inflating().read_exact(&mut data)?;
        Ok(data)
    }
}

/// What is known of an object without reading it.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub kind: Kind,
    pub size: u64,
    /// Objects are cheapest to read in this order.
    pub rank: u32,
}

pub(crate) struct Packs {
    slots: Vec<Slot>,
    by_id: HashMap<Oid, u32>,
    /// The pushed pack, which fills the first slots, and their number.
    pushed: Option<(Arc<File>, u32)>,
    recent: Recent<u32>,
    ranked: u32,
    expanded: u64,
    decoded: u64,
    cancel: Cancel,
}

impl Packs {
    pub fn new(cancel: Cancel) -> Self {
        let recent = Recent::new(RECENT_BYTES);
        Self {
            slots: Vec::new(),
            by_id: HashMap::new(),
            pushed: None,
            recent,
            ranked: 0,
            expanded: 0,
            decoded: 0,
            cancel,
        }
    }

    fn slot(&self, index: u32) -> &Slot {
        &self.slots[index as usize]
    }

    fn pushed_count(&self) -> u32 {
        self.pushed.as_ref().map_or(0, |(_, count)| *count)
    }

    pub fn is_pushed(&self, id: Oid) -> bool {
        self.by_id.get(&id).is_some_and(|&index| index < self.pushed_count())
    }

    pub fn header(&self, id: Oid) -> Option<Header> {
        let slot = self.slot(*self.by_id.get(&id)?);
        Some(Header { kind: slot.name?.1, size: slot.size, rank: slot.rank })
    }

    pub fn read(&mut self, id: Oid) -> Result<Option<Object>> {
        self.by_id.get(&id).copied().map(|index| self.read_slot(index)).transpose()
    }

    /// Like `read`, but an object that is stored whole is never all in memory.
    pub fn open(&mut self, id: Oid) -> Result<Option<Box<dyn Read + Send>>> {
        let Some(&index) = self.by_id.get(&id) else { return Ok(None) };
        self.spend(self.slot(index).size)?;
        Ok(Some(match self.slot(index).base {
            None => Box::new(self.slot(index).inflating()),
            Some(_) => self.read_slot(index)?.into_reader(),
        }))
    }

    fn read_slot(&mut self, index: u32) -> Result<Object> {
        let mut deltas = Vec::new();
        let mut at = index;
        let mut object = loop {
            if let Some(object) = self.recent.get(&at) {
                break object;
            }
            match (self.slot(at).base, self.slot(at).name) {
                (Some(base), _) => deltas.push(std::mem::replace(&mut at, base)),
                (None, Some((_, kind))) => break self.keep(at, kind, self.slot(at).inflate()?)?,
                (None, None) => return Err(Error::invalid("A delta in the pack has no base")),
            }
        };
        for at in deltas.into_iter().rev() {
            let data = delta::apply(&object.data, &self.slot(at).inflate()?)
                .ok_or_else(|| Error::invalid("A delta in the pack does not fit its base"))?;
            object = self.keep(at, object.kind, data)?;
        }
        Ok(object)
    }

    fn keep(&mut self, index: u32, kind: Kind, data: Vec<u8>) -> Result<Object> {
        self.spend(self.slot(index).inflated.max(data.len() as u64))?;
        let object = Object { kind, data: Arc::new(data) };
        self.recent.put(index, object.clone());
        Ok(object)
    }

    /// Counts work on unpacked data, which a small pack could otherwise demand without end.
    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        self.cancel.check()?;
        bounds::DECODED
            .raised_by(self.expanded.saturating_mul(bounds::DECODED_PER_BYTE))
            .spend(&mut self.decoded, bytes)
    }
}
