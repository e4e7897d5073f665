//! Joins several packs into one.

use std::io::{self, Write};

use bytes::Bytes;

use super::EMPTY_PACK;

/// `PACK` and the version. The number of entries follows, in four bytes.
const SIGNATURE: usize = 8;
const CHECKSUM: usize = 20;

/// A pack with the entries of all `packs`. A delta names its base by id or by distance, so no entry changes.
pub(crate) fn join(packs: &[Bytes]) -> io::Result<Vec<u8>> {
    let (mut count, mut entries) = (0_u32, Vec::new());
    for pack in packs {
        let (own_count, own_entries) = split(pack).ok_or(io::ErrorKind::InvalidData)?;
        count = count.checked_add(own_count).ok_or(io::ErrorKind::InvalidData)?;
        entries.push(own_entries);
    }
    let mut out = gix::hash::io::Write::new(Vec::new(), gix::hash::Kind::Sha1);
    for part in [&EMPTY_PACK[..SIGNATURE], &count.to_be_bytes()].into_iter().chain(entries) {
        out.write_all(part)?;
    }
    let checksum = out.hash.try_finalize().map_err(io::Error::other)?;
    Ok([&out.inner, checksum.as_slice()].concat())
}

fn split(pack: &[u8]) -> Option<(u32, &[u8])> {
    let (count, rest) = pack.strip_prefix(&EMPTY_PACK[..SIGNATURE])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*count), rest.split_last_chunk::<CHECKSUM>()?.0))
}
