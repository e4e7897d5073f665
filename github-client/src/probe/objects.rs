//! Tiny commits and their packs, made without git.

use std::io::{self, Write};
use std::{fs::File, sync::Arc};

use flate2::{Compression, write::ZlibEncoder};
use gix::{hash::Kind::Sha1, objs::Kind};

use crate::ObjectId;

/// A commit whose tree holds one file, with a pack of its objects.
pub(super) struct Commit {
    pub id: ObjectId,
    pub tree_id: ObjectId,
    pub blob_id: ObjectId,
    pub pack: Arc<File>,
}

impl Commit {
    pub fn new(parent: Option<ObjectId>, path: &str, content: &str) -> Result<Self, String> {
        Self::last_of(&["vaubaan doctor [skip ci]"], parent, path, content)
    }

    /// The last of a line of commits with these messages, of which only the first changes the file.
    /// The pack has them all.
    pub fn last_of(
        messages: &[&str],
        parent: Option<ObjectId>,
        path: &str,
        content: &str,
    ) -> Result<Self, String> {
        Self::write(messages, parent, path, content).map_err(|error| {
            format!("A pack could not be written to the temporary folder: {error}.")
        })
    }

    fn write(
        messages: &[&str],
        mut tip: Option<ObjectId>,
        path: &str,
        content: &str,
    ) -> io::Result<Self> {
        let mut pack = Pack::default();
        let blob_id = pack.add(Kind::Blob, content.as_bytes())?;
        let (mut tree_id, mut mode) = (blob_id, "100644");
        for name in path.rsplit('/') {
            let entry = [format!("{mode} {name}\0").as_bytes(), tree_id.as_slice()].concat();
            (tree_id, mode) = (pack.add(Kind::Tree, &entry)?, "40000");
        }
        let now = jiff::Timestamp::now().as_second();
        let who = format!("vaubaan doctor <doctor@vaubaan.invalid> {now} +0000");
        for message in messages {
            let parent = tip.map(|id| format!("parent {id}\n")).unwrap_or_default();
            let text =
                format!("tree {tree_id}\n{parent}author {who}\ncommitter {who}\n\n{message}\n");
            tip = Some(pack.add(Kind::Commit, text.as_bytes())?);
        }
        let id = tip.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Self { id, tree_id, blob_id, pack: Arc::new(pack.finish()?) })
    }
}

#[derive(Default)]
struct Pack {
    count: u32,
    entries: Vec<u8>,
}

impl Pack {
    fn add(&mut self, kind: Kind, data: &[u8]) -> io::Result<ObjectId> {
        use gix::odb::pack::data::entry::Header;
        let header = match kind {
            Kind::Commit => Header::Commit,
            Kind::Tree => Header::Tree,
            Kind::Blob => Header::Blob,
            Kind::Tag => Header::Tag,
        };
        header.write_to(data.len() as u64, &mut self.entries)?;
        let mut deflate = ZlibEncoder::new(&mut self.entries, Compression::default());
        deflate.write_all(data)?;
        deflate.finish()?;
        self.count += 1;
        gix::objs::compute_hash(Sha1, kind, data).map_err(io::Error::other)
    }

    fn finish(self) -> io::Result<File> {
        let bytes = [b"PACK\0\0\0\x02", &self.count.to_be_bytes()[..], &self.entries].concat();
        let mut hasher = gix::hash::hasher(Sha1);
        hasher.update(&bytes);
        let checksum = hasher.try_finalize().map_err(io::Error::other)?;
        let mut file = tempfile::tempfile()?;
        file.write_all(&bytes)?;
        file.write_all(checksum.as_slice())?;
        Ok(file)
    }
}
