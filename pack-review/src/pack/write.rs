//! Writes the part of the pushed pack that may go upstream.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{self, BufWriter, Seek, Write},
    path::Path,
};

use flate2::{Compression, write::ZlibEncoder};
use gix_pack::data::{self, entry::Header};

use super::{BUFFER, PackEntry, Packs, RECENT_BYTES, encode};
use crate::{
    Oid,
    cache::ObjectLru,
    error::{Error, Result},
    object::{Kind, SHA1},
};

fn whole(kind: Kind) -> Header {
    match kind {
        Kind::Commit => Header::Commit,
        Kind::Tree => Header::Tree,
        Kind::Blob => Header::Blob,
        Kind::Tag => Header::Tag,
    }
}

fn write_entry(header: Header, data: &[u8], out: &mut dyn Write) -> io::Result<()> {
    header.write_to(data.len() as u64, out)?;
    let mut encoder = ZlibEncoder::new(out, Compression::default());
    encoder.write_all(data)?;
    encoder.finish().map(drop)
}

struct PackWriter {
    out: BufWriter<gix::hash::io::Write<File>>,
    offset: u64,
}

impl Write for PackWriter {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.out.write(data).inspect(|&written| self.offset += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Writes a pack's header, the `count` entries that `entries` writes, and the checksum.
fn write_pack(
    file: File,
    count: usize,
    entries: impl FnOnce(&mut PackWriter) -> Result<()>,
) -> Result<File> {
    let out = BufWriter::with_capacity(BUFFER, gix::hash::io::Write::new(file, SHA1));
    let mut writer = PackWriter { out, offset: 0 };
    writer.write_all(&data::header::encode(data::Version::V2, count as u32))?;
    entries(&mut writer)?;
    let gix::hash::io::Write { hash, inner: mut file } =
        writer.out.into_inner().map_err(|error| error.into_error())?;
    file.write_all(hash.try_finalize().map_err(Error::unavailable)?.as_slice())?;
    file.rewind()?;
    Ok(file)
}

/// A pack of these objects. The file's cursor is at the start.
pub(crate) fn of_objects(objects: &[(Kind, Vec<u8>)], scratch: &Path) -> Result<File> {
    write_pack(tempfile::tempfile_in(scratch)?, objects.len(), |out| {
        Ok(objects.iter().try_for_each(|(kind, data)| write_entry(whole(*kind), data, out))?)
    })
}

/// For some objects, an object that upstream has and that is probably much the same.
pub(crate) type Bases = HashMap<Oid, Oid>;

impl Packs {
    /// Writes a pack of the objects among `ids` that are in the pushed pack. It is thin only by deltas on `bases`.
    /// The file's cursor is at the start.
    pub fn write(&mut self, ids: &HashSet<Oid>, bases: &Bases, scratch: &Path) -> Result<File> {
        let pushed = self.pushed_count();
        let mut kept: Vec<u32> = ids.iter().filter_map(|id| self.by_id.get(id).copied()).collect();
        kept.retain(|&index| index < pushed);
        let is_thin =
            kept.iter().any(|&index| self.entry(index).base.is_some_and(|base| base >= pushed));
        let mut file = match &self.pushed {
            Some((file, _)) if kept.len() == pushed as usize && !is_thin && bases.is_empty() => {
                file.try_clone()?
            }
            _ => self.copy(kept, bases, tempfile::tempfile_in(scratch)?)?,
        };
        file.rewind()?;
        // The push now waits for upstream, and reads few objects again.
        self.recent = ObjectLru::new(RECENT_BYTES);
        Ok(file)
    }

    fn copy(&mut self, mut kept: Vec<u32>, bases: &Bases, file: File) -> Result<File> {
        kept.sort_by_key(|&index| self.entry(index).read_order);
        let mut offsets = HashMap::new();
        write_pack(file, kept.len(), |out| {
            kept.into_iter().try_for_each(|index| {
                self.cancel.check()?;
                let offset = out.offset;
                self.copy_entry(index, bases, &offsets, out)?;
                offsets.insert(index, offset);
                Ok(())
            })
        })
    }

    /// Copies an entry's compressed bytes. A delta whose base is not in the new pack is written as
    /// a whole object instead.
    fn copy_entry(
        &mut self,
        index: u32,
        bases: &Bases,
        offsets: &HashMap<u32, u64>,
        out: &mut PackWriter,
    ) -> Result<()> {
        if let Some(entry) = self.as_smaller_delta(index, bases)? {
            return Ok(out.write_all(&entry)?);
        }
        let entry = self.entry(index);
        let header = match entry.base {
            None => entry.id_and_kind.map(|(_, kind)| whole(kind)),
            Some(base) => {
                offsets.get(&base).map(|at| Header::OfsDelta { base_distance: out.offset - at })
            }
        };
        if let Some(header) = header {
            header.write_to(entry.inflated, out)?;
            io::copy(&mut entry.compressed(), out)?;
        } else {
            let object = self.read_entry(index)?;
            write_entry(whole(object.kind), &object.data, out)?;
        }
        Ok(())
    }

    /// The entry as a delta on its object's base in `bases`, if that is shorter.
    fn as_smaller_delta(&mut self, index: u32, bases: &Bases) -> Result<Option<Vec<u8>>> {
        let PackEntry { id_and_kind, stream, .. } = self.entry(index);
        let (base_id, len) =
            (id_and_kind.and_then(|(id, _)| bases.get(&id)), stream.end - stream.start);
        let Some(&base_id) = base_id else { return Ok(None) };
        let (object, Some(base)) = (self.read_entry(index)?, self.read(base_id)?) else {
            return Ok(None);
        };
        let (header, mut entry) = (Header::RefDelta { base_id: base_id.into() }, Vec::new());
        write_entry(header, &encode::delta(&base.data, &object.data), &mut entry)?;
        Ok((base.kind == object.kind && (entry.len() as u64) < len).then_some(entry))
    }
}
