//! Checks a pack and computes the ids of its objects: first in one pass over the file, then by
//! resolving the deltas on each base.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{BufRead, BufReader, Read},
    sync::Arc,
};

use flate2::{Decompress, FlushDecompress, Status};
use gix::hash::Hasher;
use gix_pack::data::{self, entry::Header};

use super::{BUFFER, FileRange, PackEntry, Packs, delta};
use crate::{
    Oid,
    bounds::{self, Bound, Cancel},
    error::{Error, Result},
    object::{ID_LEN, Kind, SHA1},
};

const PACK_HEADER: usize = 12;
/// The longest entry header that git writes: a size, and the id of a delta's base.
const MAX_ENTRY_HEADER: u64 = 32;

fn corrupt(how: &str) -> Error {
    Error::invalid(format!("The pack {how}"))
}

fn finish(hasher: Hasher) -> Result<Oid> {
    Ok(hasher.try_finalize().map_err(|_| corrupt("holds data made for a SHA-1 collision"))?.into())
}

fn object_hasher(kind: Kind, size: u64) -> Hasher {
    let mut hasher = gix::hash::hasher(SHA1);
    hasher.update(&gix::objs::encode::loose_header(kind, size));
    hasher
}

fn check_size(kind: Kind, size: u64) -> Result<()> {
    if kind == Kind::Blob { Ok(()) } else { bounds::STRUCTURE_SIZE.check(size) }
}

/// Reads a pack without its trailer, and computes the checksum of the bytes read.
struct ChecksumReader {
    body: FileRange,
    sum: Hasher,
    /// Reading the file failed, so an error does not mean that the pack is malformed.
    failed: bool,
}

impl Read for ChecksumReader {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = self.body.read(buffer).inspect_err(|_| self.failed = true)?;
        self.sum.update(&buffer[..read]);
        Ok(read)
    }
}

/// Reads a pack from front to back.
struct PackReader {
    file: Arc<File>,
    input: BufReader<ChecksumReader>,
    inflater: Decompress,
    output: Vec<u8>,
    expansion: Bound,
    expanded: u64,
    cancel: Cancel,
}

impl PackReader {
    /// Reads the pack's header. Also returns the number of entries that the header claims.
    fn start(file: Arc<File>, cancel: Cancel) -> Result<(Self, u32)> {
        let len = file.metadata()?.len();
        if len < (PACK_HEADER + ID_LEN) as u64 {
            return Err(corrupt("is cut short"));
        }
        let body = FileRange { file: file.clone(), range: 0..len - ID_LEN as u64 };
        let mut input = BufReader::with_capacity(
            BUFFER,
            ChecksumReader { body, sum: gix::hash::hasher(SHA1), failed: false },
        );
        let mut header = [0; PACK_HEADER];
        input.read_exact(&mut header)?;
        let (_, count) =
            data::header::decode(&header).map_err(|_| corrupt("does not start like a pack"))?;
        let expansion = bounds::EXPANSION.raised_by(len.saturating_mul(bounds::EXPANSION_PER_BYTE));
        let (inflater, output) = (Decompress::new(true), vec![0; BUFFER]);
        Ok((Self { file, input, inflater, output, expansion, expanded: 0, cancel }, count))
    }

    fn offset(&self) -> u64 {
        self.input.get_ref().body.range.start - self.input.buffer().len() as u64
    }

    fn entry(&mut self) -> Result<(Header, PackEntry)> {
        let offset = self.offset();
        let entry = match data::Entry::from_read(
            &mut (&mut self.input).take(MAX_ENTRY_HEADER),
            offset,
            ID_LEN,
        ) {
            Ok(entry) => entry,
            Err(error) if self.input.get_ref().failed => return Err(error.into()),
            Err(_) => {
                return Err(corrupt("has a malformed entry, or fewer objects than it claims"));
            }
        };
        let inflated = entry.decompressed_size;
        self.expansion.spend(&mut self.expanded, inflated)?;
        let (size, id_and_kind) = match entry.header.as_kind() {
            Some(kind) => (inflated, Some((self.whole(kind, inflated)?, kind))),
            None => (self.delta(inflated)?, None),
        };
        let stream = entry.data_offset..self.offset();
        Ok((
            entry.header,
            PackEntry {
                file: self.file.clone(),
                stream,
                inflated,
                size,
                base: None,
                id_and_kind,
                depth: 0,
                read_order: 0,
            },
        ))
    }

    fn whole(&mut self, kind: Kind, size: u64) -> Result<Oid> {
        check_size(kind, size)?;
        let mut hasher = object_hasher(kind, size);
        self.inflate(size, |piece| hasher.update(piece))?;
        finish(hasher)
    }

    /// Returns the size of the delta's result, so that an oversized result is refused before it is
    /// built.
    fn delta(&mut self, inflated: u64) -> Result<u64> {
        bounds::IN_MEMORY_SIZE.check(inflated)?;
        let mut start = Vec::new();
        self.inflate(inflated, |piece| {
            start.extend(piece.iter().take(delta::MAX_HEADER - start.len()))
        })?;
        let (_, size) = delta::take_sizes(&mut start.as_slice())
            .ok_or_else(|| corrupt("has a malformed delta"))?;
        bounds::IN_MEMORY_SIZE.check(size)?;
        self.expansion.spend(&mut self.expanded, size)?;
        Ok(size)
    }

    fn inflate(&mut self, size: u64, mut each: impl FnMut(&[u8])) -> Result<()> {
        self.inflater.reset(true);
        loop {
            self.cancel.check()?;
            let (read, written) = (self.inflater.total_in(), self.inflater.total_out());
            let status = self.inflater.decompress(
                self.input.fill_buf()?,
                &mut self.output,
                FlushDecompress::None,
            );
            let done =
                status.map_err(|_| corrupt("has corrupt compressed data"))? == Status::StreamEnd;
            let total = self.inflater.total_out();
            let (read, written) =
                ((self.inflater.total_in() - read) as usize, (total - written) as usize);
            if total > size || (done && total < size) {
                return Err(corrupt("has an object whose size is not what it claims"));
            }
            self.input.consume(read);
            each(&self.output[..written]);
            if done {
                return Ok(());
            }
            if read == 0 && written == 0 {
                return Err(corrupt("is cut short"));
            }
        }
    }

    fn check_trailer(mut self) -> Result<()> {
        if !self.input.fill_buf()?.is_empty() {
            return Err(corrupt("has data after its last object"));
        }
        let (end, mut trailer) = (self.offset(), [0; ID_LEN]);
        FileRange { file: self.file, range: end..end + ID_LEN as u64 }.read_exact(&mut trailer)?;
        if finish(self.input.into_inner().sum)? != gix::ObjectId::Sha1(trailer).into() {
            return Err(corrupt("does not match its checksum"));
        }
        Ok(())
    }
}

/// The indexes of the deltas whose ids are not known yet, grouped by the index or the id of their
/// base.
#[derive(Default)]
pub(crate) struct UnresolvedDeltas {
    on_index: BTreeMap<u32, Vec<u32>>,
    on_id: BTreeMap<Oid, Vec<u32>>,
}

impl UnresolvedDeltas {
    /// Sorts the deltas on each base by the number of deltas that depend on them, largest first.
    /// They are resolved in reverse order, so the largest comes when the base is no longer needed.
    fn put_heaviest_first(&mut self) {
        let mut weights: HashMap<u32, u32> = HashMap::new();
        for (&base, deltas) in self.on_index.iter_mut().rev() {
            let weight = |delta: &u32| weights.get(delta).map_or(1, |below| below + 1);
            deltas.sort_by_key(|delta| Reverse(weight(delta)));
            weights.insert(base, deltas.iter().map(weight).sum());
        }
    }

    /// The ids of the bases that a thin pack leaves out. May include objects that are in the pack
    /// as unresolved deltas.
    pub fn bases(&self) -> Vec<Oid> {
        self.on_id.keys().copied().collect()
    }
}

impl Packs {
    /// Adds the pushed pack. Must be called before any other pack is added.
    pub fn add_pushed(&mut self, file: File) -> Result<UnresolvedDeltas> {
        let file = Arc::new(file);
        let unresolved = self.add(file.clone())?;
        self.pushed = Some((file, self.entries.len() as u32));
        Ok(unresolved)
    }

    /// Adds a fetched pack, which must not be thin, and returns the objects in it.
    pub fn add_fetched(&mut self, file: Arc<File>) -> Result<Vec<(Oid, Kind)>> {
        let first = self.entries.len();
        if !self.add(file)?.on_id.is_empty() {
            return Err(corrupt("is thin"));
        }
        Ok(self.entries[first..].iter().filter_map(|entry| entry.id_and_kind).collect())
    }

    fn add(&mut self, file: Arc<File>) -> Result<UnresolvedDeltas> {
        let first = self.entries.len() as u32;
        let (mut reader, count) = PackReader::start(file, self.cancel.clone())?;
        bounds::OBJECTS.check(u64::from(first) + u64::from(count))?;
        let (mut offsets, mut whole, mut unresolved) =
            (Vec::new(), Vec::new(), UnresolvedDeltas::default());
        for index in first..first + count {
            let offset = reader.offset();
            let (header, entry) = reader.entry()?;
            match header {
                Header::RefDelta { base_id } => {
                    unresolved.on_id.entry(base_id.into()).or_default().push(index)
                }
                Header::OfsDelta { base_distance } => {
                    let base = offset
                        .checked_sub(base_distance)
                        .and_then(|base| offsets.binary_search(&base).ok());
                    let base =
                        base.ok_or_else(|| corrupt("has a delta that points at no object"))?;
                    unresolved.on_index.entry(first + base as u32).or_default().push(index);
                }
                _ => whole.push(index),
            }
            offsets.push(offset);
            self.entries.push(entry);
        }
        self.expanded += reader.expanded;
        reader.check_trailer()?;
        unresolved.put_heaviest_first();
        for index in whole {
            self.resolve_from(index, &mut unresolved)?;
        }
        Ok(unresolved)
    }

    /// Resolves the deltas whose bases have been fetched since the pack was added.
    pub fn resolve(&mut self, unresolved: &mut UnresolvedDeltas) -> Result<()> {
        for id in unresolved.bases() {
            if let Some(&index) = self.by_id.get(&id) {
                self.resolve_from(index, unresolved)?;
            }
        }
        Ok(())
    }

    /// Resolves every delta that depends on the entry `root`, depth first. An object stays in memory only
    /// until the last delta on it is resolved.
    fn resolve_from(&mut self, root: u32, unresolved: &mut UnresolvedDeltas) -> Result<()> {
        let mut stack = vec![(root, false)];
        while let Some((index, is_last_on_its_base)) = stack.pop() {
            let id = match self.entry(index).id_and_kind {
                Some((id, _)) => id,
                None => self.resolve_delta(index)?,
            };
            self.by_id.entry(id).or_insert(index);
            self.last_read_order += 1;
            self.entries[index as usize].read_order = self.last_read_order;
            if let Some(base) = self.entry(index).base.filter(|_| is_last_on_its_base) {
                self.recent.remove(&base);
            }
            let (depth, waiting) = (self.entry(index).depth + 1, stack.len());
            for delta in [unresolved.on_index.remove(&index), unresolved.on_id.remove(&id)]
                .into_iter()
                .flatten()
                .flatten()
            {
                bounds::DELTA_DEPTH.check(depth.into())?;
                let entry = &mut self.entries[delta as usize];
                (entry.base, entry.depth) = (Some(index), depth);
                stack.push((delta, stack.len() == waiting));
            }
            if stack.len() == waiting {
                self.recent.remove(&index);
            }
        }
        Ok(())
    }

    fn resolve_delta(&mut self, index: u32) -> Result<Oid> {
        let (object, size) = (self.read_entry(index)?, self.entry(index).size);
        check_size(object.kind, size)?;
        let mut hasher = object_hasher(object.kind, size);
        hasher.update(&object.data);
        let id = finish(hasher)?;
        self.entries[index as usize].id_and_kind = Some((id, object.kind));
        Ok(id)
    }
}
