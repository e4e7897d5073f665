//! Packs on disk, read in place: the pushed pack, and the packs fetched to review it.
//!
//! The files have no names and are never memory-mapped. Memory holds only an index and a few
//! objects.

mod delta;
mod encode;
mod index;
mod write;

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    ops::Range,
    sync::Arc,
};

use flate2::{Decompress, FlushDecompress, bufread::ZlibDecoder};

pub(crate) use write::{Bases, of_objects};

use crate::{
    Oid,
    bounds::{self, Cancel},
    cache::ObjectLru,
    error::{Error, Result},
    object::{Kind, Object},
};

const BUFFER: usize = 64 * 1024;
/// The memory for recently unpacked objects, which are likely to be the bases of the deltas read
/// next.
const RECENT_BYTES: usize = 32 << 20;

/// A byte range of a file, read without moving the file's cursor.
struct FileRange {
    file: Arc<File>,
    range: Range<u64>,
}

impl Read for FileRange {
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
struct PackEntry {
    file: Arc<File>,
    /// The position of the entry's zlib stream in `file`.
    stream: Range<u64>,
    /// The inflated length of the stream, which is the object or a delta.
    inflated: u64,
    /// The length of the object.
    size: u64,
    /// For a delta, the index of the entry that it applies to.
    base: Option<u32>,
    /// The object's id and kind. `None` for a delta whose base has not been found yet.
    id_and_kind: Option<(Oid, Kind)>,
    depth: u16,
    /// If entries are read in ascending order of this number, each delta's base is still in memory.
    read_order: u32,
}

impl PackEntry {
    fn compressed(&self) -> FileRange {
        FileRange { file: self.file.clone(), range: self.stream.clone() }
    }

    fn buffered(&self) -> BufReader<FileRange> {
        let capacity = (self.stream.end - self.stream.start).min(BUFFER as u64) as usize;
        BufReader::with_capacity(capacity, self.compressed())
    }
}

/// What is known of an object without reading it.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub kind: Kind,
    pub size: u64,
    /// Objects are cheapest to read in ascending order of this number.
    pub read_order: u32,
}

pub(crate) struct Packs {
    entries: Vec<PackEntry>,
    by_id: HashMap<Oid, u32>,
    /// The pushed pack and the number of its entries, which come first in `entries`.
    pushed: Option<(Arc<File>, u32)>,
    recent: ObjectLru<u32>,
    /// One for all objects. Allocating one for each fragments glibc's heap, by kilobytes for each object.
    inflater: Decompress,
    last_read_order: u32,
    expanded: u64,
    decoded: u64,
    cancel: Cancel,
}

impl Packs {
    pub fn new(cancel: Cancel) -> Self {
        let recent = ObjectLru::new(RECENT_BYTES);
        Self {
            entries: Vec::new(),
            by_id: HashMap::new(),
            pushed: None,
            recent,
            inflater: Decompress::new(true),
            last_read_order: 0,
            expanded: 0,
            decoded: 0,
            cancel,
        }
    }

    fn entry(&self, index: u32) -> &PackEntry {
        &self.entries[index as usize]
    }

    fn pushed_count(&self) -> u32 {
        self.pushed.as_ref().map_or(0, |(_, count)| *count)
    }

    pub fn is_pushed(&self, id: Oid) -> bool {
        self.by_id.get(&id).is_some_and(|&index| index < self.pushed_count())
    }

    pub fn size_if_whole(&self, id: Oid) -> Option<u64> {
        let entry = self.entry(*self.by_id.get(&id).filter(|_| self.is_pushed(id))?);
        entry.base.is_none().then_some(entry.stream.end - entry.stream.start)
    }

    pub fn header(&self, id: Oid) -> Option<Header> {
        let entry = self.entry(*self.by_id.get(&id)?);
        Some(Header { kind: entry.id_and_kind?.1, size: entry.size, read_order: entry.read_order })
    }

    pub fn read(&mut self, id: Oid) -> Result<Option<Object>> {
        self.by_id.get(&id).copied().map(|index| self.read_entry(index)).transpose()
    }

    /// Like `read`, but streams a large object that is not a delta instead of loading it into memory.
    pub fn open(&mut self, id: Oid) -> Result<Option<Box<dyn Read + Send>>> {
        let Some(&index) = self.by_id.get(&id) else { return Ok(None) };
        self.count_decoded(self.entry(index).size)?;
        let entry = self.entry(index);
        Ok(Some(match entry.base {
            None if entry.size > BUFFER as u64 => Box::new(ZlibDecoder::new(entry.buffered())),
            None => Box::new(io::Cursor::new(self.inflate(index)?)),
            Some(_) => self.read_entry(index)?.into_reader(),
        }))
    }

    /// An entry's object or delta. The stream was checked when its pack was added.
    fn inflate(&mut self, index: u32) -> Result<Vec<u8>> {
        let (size, mut input) = (self.entry(index).inflated, self.entry(index).buffered());
        bounds::IN_MEMORY_SIZE.check(size)?;
        let (mut data, inflater) = (vec![0; size as usize], &mut self.inflater);
        inflater.reset(true);
        while inflater.total_out() < size {
            let (read, written) = (inflater.total_in(), inflater.total_out());
            let rest = &mut data[written as usize..];
            inflater
                .decompress(input.fill_buf()?, rest, FlushDecompress::None)
                .map_err(Error::unavailable)?;
            if (inflater.total_in(), inflater.total_out()) == (read, written) {
                return Err(Error::unavailable("a temporary file has changed"));
            }
            input.consume((inflater.total_in() - read) as usize);
        }
        Ok(data)
    }

    fn read_entry(&mut self, index: u32) -> Result<Object> {
        let mut deltas = Vec::new();
        let mut at = index;
        let mut object = loop {
            if let Some(object) = self.recent.get(&at) {
                break object;
            }
            match (self.entry(at).base, self.entry(at).id_and_kind) {
                (Some(base), _) => deltas.push(std::mem::replace(&mut at, base)),
                (None, Some((_, kind))) => {
                    let data = self.inflate(at)?;
                    break self.keep(at, kind, data)?;
                }
                (None, None) => return Err(Error::invalid("A delta in the pack has no base")),
            }
        };
        for at in deltas.into_iter().rev() {
            let data = delta::apply(&object.data, &self.inflate(at)?)
                .ok_or_else(|| Error::invalid("A delta in the pack does not fit its base"))?;
            object = self.keep(at, object.kind, data)?;
        }
        Ok(object)
    }

    fn keep(&mut self, index: u32, kind: Kind, data: Vec<u8>) -> Result<Object> {
        self.count_decoded(self.entry(index).inflated.max(data.len() as u64))?;
        let object = Object { kind, data: Arc::new(data) };
        self.recent.put(index, object.clone());
        Ok(object)
    }

    /// Counts `bytes` against the bound on decoded data. Without that bound, a small pack could
    /// cause unlimited work.
    pub fn count_decoded(&mut self, bytes: u64) -> Result<()> {
        self.cancel.check()?;
        bounds::DECODED
            .raised_by(self.expanded.saturating_mul(bounds::DECODED_PER_BYTE))
            .spend(&mut self.decoded, bytes)
    }
}
