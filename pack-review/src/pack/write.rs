//! Writes the part of the pushed pack that may go upstream.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufWriter, Seek, Write},
    path::Path,
};

use flate2::{Compression, write::ZlibEncoder};
use gix_pack::data::{self, entry::Header};

use super::{BUFFER, Packs};
use crate::{
    Oid,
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

/// Writes a pack's header, the `count` entries that `entries` writes, and the checksum.
fn write_pack(
    file: File,
    count: usize,
    entries: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<File> {
    let mut out = BufWriter::with_capacity(BUFFER, gix::hash::io::Write::new(file, SHA1));
    out.write_all(&data::header::encode(data::Version::V2, count as u32))?;
    entries(&mut out)?;
    let gix::hash::io::Write { hash, inner: mut file } =
        out.into_inner().map_err(|error| error.into_error())?;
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

impl Packs {
    /// Writes a pack, not thin, of the objects among `ids` that are in the pushed pack. The file's
    /// cursor is at the start.
    pub fn write(&mut self, ids: &HashSet<Oid>, scratch: &Path) -> Result<File> {
        let pushed = self.pushed_count();
        let mut kept: Vec<u32> = ids.iter().filter_map(|id| self.by_id.get(id).copied()).collect();
        kept.retain(|&index| index < pushed);
        let is_thin =
            kept.iter().any(|&index| self.entry(index).base.is_some_and(|base| base >= pushed));
        let mut file = match &self.pushed {
            Some((file, _)) if kept.len() == pushed as usize && !is_thin => file.try_clone()?,
            _ => self.copy(kept, tempfile::tempfile_in(scratch)?)?,
        };
        file.rewind()?;
        Ok(file)
    }

    fn copy(&mut self, mut kept: Vec<u32>, file: File) -> Result<File> {
        kept.sort_by_key(|&index| self.entry(index).read_order);
        let mut written = HashSet::new();
        write_pack(file, kept.len(), |out| {
            kept.into_iter().try_for_each(|index| {
                self.cancel.check()?;
                self.copy_entry(index, &written, out)?;
                written.insert(index);
                Ok(())
            })
        })
    }

    /// Copies an entry's compressed bytes. A delta whose base is not in the new pack is written as
    /// a whole object instead.
    fn copy_entry(
        &mut self,
        index: u32,
        written: &HashSet<u32>,
        out: &mut dyn Write,
    ) -> Result<()> {
        let entry = self.entry(index);
        let header = match entry.base {
            None => entry.id_and_kind.map(|(_, kind)| whole(kind)),
            Some(base) if written.contains(&base) => {
                self.entry(base).id_and_kind.map(|(id, _)| Header::RefDelta { base_id: id.into() })
            }
            Some(_) => None,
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
}
