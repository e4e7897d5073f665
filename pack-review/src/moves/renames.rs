//! Pairs deleted files with added files that are the same or alike.
//!
//! A pair only changes how a difference is shown: its diff still leads from the old file to the new.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use gix::ObjectId;

use super::FileChange;
use crate::{
    Change, Entry, Oid,
    error::{Error, Result},
    object::{Kind, SHA1},
    store::Store,
};

/// Past any of these three bounds, only files that are the same are paired.
const MAX_FILES: usize = 2_000;
const MAX_FETCHED: u64 = 32 << 20;
const MAX_READ: u64 = 32 << 20;
/// Files are compared by their lines, and longer lines in pieces of this many bytes.
const PIECE: usize = 64;
/// A piece that more deleted files than this have says nothing about where a file came from.
const MAX_HOLDERS: usize = 50;
/// The percentage of the larger file that two files must share, as in git.
const ALIKE: usize = 50;

/// For the index of each added file, the index of the deleted file that it came from.
type Sources = HashMap<usize, usize>;

/// A file's size, and the bytes that it spends on each distinct piece.
struct Pieces {
    size: usize,
    bytes: HashMap<u64, usize>,
}

pub(super) fn pair(store: &mut Store, lists: &[&[Change]]) -> Result<Vec<Vec<FileChange>>> {
    let mut sources = Vec::from_iter(lists.iter().map(|changes| identical(changes)));
    let unpaired = Vec::from_iter(lists.iter().zip(&sources).map(|(list, it)| unpaired(list, it)));
    let candidates = Vec::from_iter(unpaired.iter().flatten().flatten().map(|&(_, blob)| blob));
    if candidates.len() <= MAX_FILES
        && let Some(pieces) = read(store, &candidates.into_iter().collect())?
    {
        for (sources, [deleted, added]) in sources.iter_mut().zip(&unpaired) {
            sources.extend(alike(deleted, added, &pieces));
        }
    }
    Ok(lists.iter().zip(&sources).map(|(changes, sources)| joined(changes, sources)).collect())
}

fn deleted(change: &Change) -> Option<Entry> {
    change.old.filter(|_| change.new.is_none())
}

fn added(change: &Change) -> Option<Entry> {
    change.new.filter(|_| change.old.is_none())
}

fn identical(changes: &[Change]) -> Sources {
    let key = |entry: Entry| {
        let is_empty = ObjectId::from(entry.id) == ObjectId::empty_blob(SHA1);
        (!is_empty).then_some((entry.id, entry.is_link()))
    };
    let mut by_content = HashMap::<_, Vec<_>>::new();
    for (at, change) in changes.iter().enumerate().rev() {
        if let Some(key) = deleted(change).and_then(key) {
            by_content.entry(key).or_default().push(at);
        }
    }
    let mut source = |change| by_content.get_mut(&added(change).and_then(key)?)?.pop();
    changes.iter().enumerate().filter_map(|(at, change)| Some((at, source(change)?))).collect()
}

/// The index and blob of each plain file that is deleted, and of each that is added, if there are both.
fn unpaired(changes: &[Change], sources: &Sources) -> [Vec<(usize, Oid)>; 2] {
    let paired: HashSet<_> = sources.keys().chain(sources.values()).collect();
    let sides = [deleted, added].map(|side| {
        let files = changes.iter().enumerate().filter_map(|(at, it)| Some((at, side(it)?)));
        let plain =
            files.filter(|(at, it)| !paired.contains(at) && !it.is_link() && !it.is_submodule());
        Vec::from_iter(plain.map(|(at, entry)| (at, entry.id)))
    });
    if sides.iter().any(Vec::is_empty) { Default::default() } else { sides }
}

/// `None` if the blobs are too large together, or if upstream lacks one.
fn read(store: &mut Store, blobs: &BTreeSet<Oid>) -> Result<Option<HashMap<Oid, Pieces>>> {
    let fetch = |store: &mut Store| store.fetch_missing_blobs(blobs.iter().copied());
    match store.try_with_fetch_limit(MAX_FETCHED, fetch) {
        Ok(None) | Err(Error::Missing(_)) => return Ok(None),
        other => other?,
    };
    let (mut all, mut total) = (HashMap::new(), 0);
    for &id in blobs {
        total += store.blob(id)?.size;
        if total > MAX_READ {
            return Ok(None);
        }
        all.insert(id, pieces(&store.get(id, Kind::Blob)?.data));
    }
    Ok(Some(all))
}

fn pieces(data: &[u8]) -> Pieces {
    let mut bytes = HashMap::new();
    for piece in data.split_inclusive(|&byte| byte == b'\n').flat_map(|line| line.chunks(PIECE)) {
        let mut hasher = DefaultHasher::new();
        piece.trim_ascii_end().hash(&mut hasher);
        *bytes.entry(hasher.finish()).or_default() += piece.len();
    }
    Pieces { size: data.len(), bytes }
}

/// Pairs the most alike files first.
fn alike(
    deleted: &[(usize, Oid)],
    added: &[(usize, Oid)],
    pieces: &HashMap<Oid, Pieces>,
) -> Sources {
    let mut holders = HashMap::<u64, Vec<_>>::new();
    for (at, blob) in deleted {
        for (&piece, &bytes) in &pieces[blob].bytes {
            holders.entry(piece).or_default().push(((*at, pieces[blob].size), bytes));
        }
    }
    holders.retain(|_, holders| holders.len() <= MAX_HOLDERS);
    let mut pairs = Vec::new();
    for (to, blob) in added {
        let (new, mut shared) = (&pieces[blob], HashMap::<_, usize>::new());
        for (piece, bytes) in &new.bytes {
            for (holder, had) in holders.get(piece).into_iter().flatten() {
                *shared.entry(*holder).or_default() += had.min(bytes);
            }
        }
        for ((from, size), bytes) in shared {
            let percent = bytes * 100 / size.max(new.size);
            pairs.extend((percent >= ALIKE).then_some((Reverse(percent), *to, from)));
        }
    }
    pairs.sort_unstable();
    let (mut sources, mut taken) = (Sources::new(), HashSet::new());
    for (_, to, from) in pairs {
        if !sources.contains_key(&to) && taken.insert(from) {
            sources.insert(to, from);
        }
    }
    sources
}

fn joined(changes: &[Change], sources: &Sources) -> Vec<FileChange> {
    let gone: HashSet<_> = sources.values().collect();
    let file = |(at, change): (usize, &Change)| {
        let source = sources.get(&at).map(|&from| &changes[from]);
        FileChange {
            change: Change { old: source.map_or(change.old, |it| it.old), ..change.clone() },
            renamed_from: source.map(|it| it.path.clone()),
        }
    };
    changes.iter().enumerate().filter(|(at, _)| !gone.contains(at)).map(file).collect()
}
