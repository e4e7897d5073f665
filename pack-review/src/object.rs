//! Reads commits, tags and trees: leniently for history, and strictly for what is new.

use std::{
    cmp::Ordering,
    io::{Cursor, Read},
    sync::Arc,
};

pub(crate) use gix::objs::Kind;
use gix::{
    ObjectId,
    bstr::ByteSlice,
    objs::{CommitRef, TagRef},
    validate::path::component,
};

use crate::{
    Entry, Oid, bounds,
    error::{Error, Result},
};

pub(crate) const SHA1: gix::hash::Kind = gix::hash::Kind::Sha1;
pub(crate) const ID_LEN: usize = 20;
pub(crate) const FOLDER: u32 = 0o40000;

#[derive(Clone)]
pub(crate) struct Object {
    pub kind: Kind,
    pub data: Arc<Vec<u8>>,
}

impl AsRef<[u8]> for Object {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Object {
    pub fn into_reader(self) -> Box<dyn Read + Send> {
        Box::new(Cursor::new(self))
    }
}

pub(crate) fn expect_kind(id: Oid, found: Kind, expected: Kind) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(Error::invalid(format!("Object {id} is a {found}, but is used as a {expected}")))
}

/// Removes the line `NAME ID` from the front of `data`, and returns the id.
fn take_id(data: &mut &[u8], name: &str) -> Option<Oid> {
    let (hex, rest) = data.strip_prefix(name.as_bytes())?.split_at_checked(2 * ID_LEN)?;
    let (id, rest) = (ObjectId::from_hex(hex).ok()?, rest.strip_prefix(b"\n")?);
    *data = rest;
    Some(id.into())
}

/// The headers and the message of a commit or tag.
pub(crate) fn split_message(data: &[u8]) -> (&[u8], &[u8]) {
    data.split_once_str("\n\n").unwrap_or((data, b""))
}

/// The `Name <address>` and the time in an `author` or `committer` header.
pub(crate) fn person<'a>(data: &'a [u8], header: &str) -> (&'a [u8], i64) {
    let mut lines = data.lines().take_while(|line| !line.is_empty());
    let line = lines.find_map(|line| line.strip_prefix(header.as_bytes())).unwrap_or_default();
    let (who, when) = line.split_at(line.rfind_byte(b'>').map_or(line.len(), |end| end + 1));
    let time =
        when.trim_ascii().split_str(" ").next().and_then(|time| time.to_str().ok()?.parse().ok());
    (who.trim_ascii(), time.unwrap_or(0))
}

/// What a commit points at.
pub(crate) struct Links {
    pub tree: Oid,
    pub parents: Vec<Oid>,
}

pub(crate) fn links(id: Oid, mut data: &[u8]) -> Result<Links> {
    let tree = take_id(&mut data, "tree ")
        .ok_or_else(|| Error::invalid(format!("Commit {id} names no tree")))?;
    let parents: Vec<_> = std::iter::from_fn(|| take_id(&mut data, "parent ")).collect();
    bounds::PARENTS.check_len(parents.len())?;
    if data.starts_with(b"parent ") {
        return Err(Error::invalid(format!("Commit {id} has a malformed parent")));
    }
    Ok(Links { tree, parents })
}

/// Checks that a new commit is well formed, and returns its author's address.
pub(crate) fn check_commit(id: Oid, data: &[u8]) -> Result<&[u8]> {
    let malformed = || Error::invalid(format!("Commit {id} has malformed headers"));
    let commit = CommitRef::from_bytes(data, SHA1).map_err(|_| malformed())?;
    let repeats = |name: &[u8]| matches!(name, b"tree" | b"parent" | b"author" | b"committer");
    if data.contains(&0)
        || commit.committer().is_err()
        || commit.extra_headers.iter().any(|(name, _)| repeats(name))
    {
        return Err(malformed());
    }
    Ok(commit.author().map_err(|_| malformed())?.email)
}

/// Checks that a tag object is well formed, and returns its target.
pub(crate) fn tag_target(id: Oid, data: &[u8]) -> Result<(Oid, Kind)> {
    match TagRef::from_bytes(data, SHA1) {
        Ok(tag) if !split_message(data).0.contains(&0) => {
            Ok((tag.target().into(), tag.target_kind))
        }
        _ => Err(Error::invalid(format!("Tag {id} has malformed headers"))),
    }
}

/// One entry of a tree object.
#[derive(Clone, Copy)]
pub(crate) struct TreeEntry<'a> {
    pub name: &'a [u8],
    /// The object id, and the mode as git normalizes it.
    pub entry: Entry,
    /// The mode is not written the way git writes it.
    pub odd_mode: bool,
}

impl TreeEntry<'_> {
    pub fn is_folder(&self) -> bool {
        self.entry.mode == FOLDER
    }

    /// git's order, in which a folder's name ends with a slash.
    pub fn order(&self, other: &Self) -> Ordering {
        let shared = self.name.len().min(other.name.len());
        let next = |tree_entry: &Self| {
            tree_entry.name.get(shared).copied().or(tree_entry.is_folder().then_some(b'/'))
        };
        self.name[..shared].cmp(&other.name[..shared]).then_with(|| next(self).cmp(&next(other)))
    }

    /// Why git would refuse to check this entry out, if it would.
    pub fn fault(&self) -> Option<String> {
        let options =
            component::Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };
        let mode = self.entry.is_link().then_some(component::Mode::Symlink);
        if gix::validate::path::component(self.name.as_bstr(), mode, options).is_err() {
            return Some(format!("has the forbidden name {:?}", self.name.as_bstr()));
        }
        ObjectId::from(self.entry.id).is_null().then(|| "has an entry with the null id".to_owned())
    }
}

fn take_tree_entry<'a>(data: &mut &'a [u8]) -> Option<TreeEntry<'a>> {
    let (digits, rest) = data.split_at(data.iter().take(8).position(|&byte| byte == b' ')?);
    let (name, rest) = rest[1..].split_at(memchr::memchr(0, &rest[1..])?);
    let (id, rest) = rest[1..].split_first_chunk::<ID_LEN>()?;
    let octal = |mode: u32, digit: &u8| {
        matches!(digit, b'0'..=b'7').then(|| mode << 3 | u32::from(digit - b'0'))
    };
    let written = digits.iter().try_fold(0, octal)?;
    let mode = match written & 0o170000 {
        0o100000 if written & 0o100 == 0 => 0o100644,
        0o100000 => 0o100755,
        kind @ (FOLDER | 0o120000 | 0o160000) => kind,
        _ => return None,
    };
    *data = rest;
    let entry = Entry { mode, id: ObjectId::Sha1(*id).into() };
    (!name.contains(&b'/')).then_some(TreeEntry {
        name,
        entry,
        odd_mode: written != mode || digits[0] == b'0',
    })
}

/// A tree's entries, sorted in git's order and without duplicates, even if the tree object has them
/// unsorted or twice.
#[derive(Default)]
pub(crate) struct Tree<'a> {
    pub entries: Vec<TreeEntry<'a>>,
    disordered: bool,
}

impl<'a> Tree<'a> {
    pub fn parse(id: Oid, mut data: &'a [u8]) -> Result<Self> {
        let mut entries = Vec::with_capacity(data.len() / 32);
        while !data.is_empty() {
            entries.push(
                take_tree_entry(&mut data)
                    .ok_or_else(|| Error::invalid(format!("Tree {id} has a malformed entry")))?,
            );
        }
        let disordered = !entries.is_sorted_by(|a, b| a.order(b).is_lt());
        if disordered {
            entries.sort_by(TreeEntry::order);
            entries.dedup_by(|a, b| a.order(b).is_eq());
        }
        Ok(Self { entries, disordered })
    }

    /// Whether the tree has unsorted or duplicate names, so that tools could disagree about its
    /// content.
    pub fn is_ambiguous(&self) -> bool {
        let is_also_a_file = |folder: &TreeEntry| {
            let file = TreeEntry { entry: Entry { mode: 0o100644, ..folder.entry }, ..*folder };
            self.entries.binary_search_by(|tree_entry| tree_entry.order(&file)).is_ok()
        };
        self.disordered
            || self.entries.iter().filter(|tree_entry| tree_entry.is_folder()).any(is_also_a_file)
    }
}
