//! The lines that a change adds and removes, for people to read.

use std::{fs::File, ops::Range};

use gix::diff::blob::{self, Algorithm, InternedInput, Token};

use crate::{
    Change, Entry, PackageChange, Source,
    bounds::Cancel,
    error::{Error, Result},
    is_lock_file,
    object::{Kind, Object},
    package_changes,
    store::Store,
};

/// The largest file that gets a diff in a call for several files; `MAX_LONE_FILE` applies in a call
/// for one.
const MAX_FILE: u64 = 1 << 20;
const MAX_LONE_FILE: u64 = 8 << 20;
/// Once one call has read this many bytes, further files are `TooLarge`.
const MAX_TOTAL: u64 = 32 << 20;
/// The largest lock file whose packages are compared.
const MAX_LOCK_FILE: u64 = 32 << 20;
/// The bytes of lock files that one [`DiffReader`] compares.
const MAX_LOCK_TOTAL: u64 = 2 * MAX_LOCK_FILE;
const CONTEXT: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileDiff {
    Text { old: Vec<u8>, new: Vec<u8>, hunks: Vec<Hunk> },
    Binary { old_size: u64, new_size: u64 },
    TooLarge { old_size: u64, new_size: u64 },
    Submodule,
}

/// Changed lines with three lines of context. Lines keep their terminators.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    /// The number that the first old line has, or would have, counted from 1.
    pub old_start: u32,
    pub new_start: u32,
    pub lines: Vec<(LineKind, Vec<u8>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Context,
    Added,
    Removed,
}

/// Returns one diff for each change. If the push was never sent upstream, pass the result of
/// `Review::write_pack` as `pack`.
///
/// A file that is `TooLarge` in a call for several files may get a diff in a call of its own. Where
/// a file replaces a submodule or the reverse, only the file is shown.
pub fn diffs(changes: &[Change], pack: Option<File>, source: &Source) -> Result<Vec<FileDiff>> {
    diff_each(changes, pack, source)?.into_iter().collect()
}

/// Like [`diffs`], but a file that cannot be read fails alone. The call fails if upstream does not
/// answer.
pub fn diff_each(
    changes: &[Change],
    pack: Option<File>,
    source: &Source,
) -> Result<Vec<Result<FileDiff>>> {
    let mut reader = DiffReader::open(changes, pack, source)?;
    Ok(changes.iter().map(|change| reader.diff(change)).collect())
}

/// Reads the changes of one page, within bounds that they share.
pub struct DiffReader {
    store: Store,
    largest: u64,
    /// The bytes that are left for diffs, and for lock files.
    room: u64,
    lock_room: u64,
}

impl DiffReader {
    /// Fetches the files of `changes` together. The arguments are those of [`diffs`].
    pub fn open(changes: &[Change], pack: Option<File>, source: &Source) -> Result<Self> {
        let mut store = Store::new(source.clone(), pack, Cancel::default())?;
        // After any other error, each file is fetched on its own.
        if let Err(error @ Error::Unavailable(_)) = fetch(&mut store, changes) {
            return Err(error);
        }
        let largest = if changes.len() == 1 { MAX_LONE_FILE } else { MAX_FILE };
        Ok(Self { store, largest, room: MAX_TOTAL, lock_room: MAX_LOCK_TOTAL })
    }

    pub fn diff(&mut self, change: &Change) -> Result<FileDiff> {
        let [old, new] = blobs(change);
        if old.or(new).is_none() && change.old.or(change.new).is_some() {
            return Ok(FileDiff::Submodule);
        }
        let [old_size, new_size] = self.sizes(change)?;
        if old_size.max(new_size) > self.largest || old_size + new_size > self.room {
            return Ok(FileDiff::TooLarge { old_size, new_size });
        }
        self.room -= old_size + new_size;
        let [old, new] = self.read(change)?.map(|it| it.map_or(Vec::new(), |it| it.data.to_vec()));
        let has_text = |data: &[u8]| !data.is_empty() && !is_binary(data);
        if (is_binary(&old) || is_binary(&new)) && !has_text(&old) && !has_text(&new) {
            return Ok(FileDiff::Binary { old_size, new_size });
        }
        Ok(FileDiff::Text { hunks: hunks(&old, &new), old, new })
    }

    /// What [`package_changes`] gives, also for a lock file that is too large for a diff. `None` for
    /// any other file. Secrets are not masked.
    pub fn packages(
        &mut self,
        change: &Change,
    ) -> Option<std::result::Result<Vec<PackageChange>, String>> {
        let path = change.path.to_string();
        is_lock_file(&path).then(|| {
            let unread = |_| "could not be read".to_owned();
            let [old_size, new_size] = self.sizes(change).map_err(unread)?;
            if old_size.max(new_size) > MAX_LOCK_FILE {
                return Err(format!("is larger than {} MiB", MAX_LOCK_FILE >> 20));
            }
            let room = self.lock_room.checked_sub(old_size + new_size);
            self.lock_room = room.ok_or("is too large to read along with the others")?;
            let sides = self.read(change).map_err(unread)?;
            let [old, new] = sides.each_ref().map(|side| side.as_ref().map(|it| &it.data[..]));
            package_changes(&path, old, new)
        })
    }

    fn sizes(&mut self, change: &Change) -> Result<[u64; 2]> {
        fetch(&mut self.store, std::slice::from_ref(change))?;
        let [old, new] = blobs(change)
            .map(|side| side.map_or(Ok(0), |it| self.store.blob(it.id).map(|header| header.size)));
        Ok([old?, new?])
    }

    fn read(&mut self, change: &Change) -> Result<[Option<Object>; 2]> {
        let [old, new] =
            blobs(change).map(|side| side.map(|it| self.store.get(it.id, Kind::Blob)).transpose());
        Ok([old?, new?])
    }
}

fn fetch(store: &mut Store, changes: &[Change]) -> Result<()> {
    store.fetch_missing_blobs(changes.iter().flat_map(blobs).flatten().map(|entry| entry.id))
}

fn blobs(change: &Change) -> [Option<Entry>; 2] {
    [change.old, change.new].map(|side| side.filter(|entry| !entry.is_submodule()))
}

/// NUL bytes alone do not make a file binary; otherwise a pusher could add one to hide a change
/// from the reviewer.
pub(crate) fn is_binary(data: &[u8]) -> bool {
    let printable = |c: &char| !c.is_control() || c.is_ascii_whitespace();
    let text = data
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars())
        .filter(printable)
        .map(char::len_utf8);
    let nuls = memchr::memchr_iter(0, data).count();
    nuls > 0 && text.sum::<usize>() * 4 <= (data.len() - nuls) * 3
}

fn line_diff<'a>(old: &'a [u8], new: &'a [u8]) -> (InternedInput<&'a [u8]>, blob::Diff) {
    let input = InternedInput::new(old, new);
    let diff = blob::diff_with_slider_heuristics(Algorithm::Myers, &input);
    (input, diff)
}

fn lines<'a>(
    input: &'a InternedInput<&[u8]>,
    side: &'a [Token],
    range: Range<u32>,
) -> impl Iterator<Item = &'a [u8]> {
    side[range.start as usize..range.end as usize].iter().map(|&token| input.interner[token])
}

pub(crate) fn added_lines(old: &[u8], new: &[u8], each: impl FnMut(&[u8])) {
    let (input, diff) = line_diff(old, new);
    diff.hunks().flat_map(|edit| lines(&input, &input.after, edit.after)).for_each(each);
}

/// The ranges of bytes that turn the line `old` into the line `new`, in order. Each edit is a range
/// of `old` and the range of `new` that replaces it, and either may be empty.
pub fn word_edits(old: &[u8], new: &[u8]) -> Vec<[Range<usize>; 2]> {
    let ends_word = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
    let mut input = InternedInput::default();
    input.update_before(old.split_inclusive(ends_word));
    input.update_after(new.split_inclusive(ends_word));
    let starts = [old, new].map(|line| {
        let ends = line.split_inclusive(ends_word).scan(0, |at, word| {
            *at += word.len();
            Some(*at)
        });
        Vec::from_iter([0].into_iter().chain(ends))
    });
    let bytes = |side: usize, words: Range<u32>| {
        starts[side][words.start as usize]..starts[side][words.end as usize]
    };
    let diff = blob::Diff::compute(Algorithm::Myers, &input);
    diff.hunks().map(|edit| [bytes(0, edit.before), bytes(1, edit.after)]).collect()
}

/// The lines in which two texts differ.
pub fn hunks(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    let (input, diff) = line_diff(old, new);
    let edits: Vec<_> = diff.hunks().collect();
    let hunk = |edits: &[blob::Hunk]| {
        let lead = edits[0].before.start.min(CONTEXT);
        let mut at = edits[0].before.start - lead;
        let mut hunk = Hunk {
            old_start: at + 1,
            new_start: edits[0].after.start - lead + 1,
            lines: Vec::new(),
        };
        let mut add = |kind, side, range| {
            hunk.lines.extend(lines(&input, side, range).map(|line| (kind, line.to_vec())))
        };
        for edit in edits {
            add(LineKind::Context, &input.before, at..edit.before.start);
            add(LineKind::Removed, &input.before, edit.before.clone());
            add(LineKind::Added, &input.after, edit.after.clone());
            at = edit.before.end;
        }
        add(LineKind::Context, &input.before, at..(at + CONTEXT).min(input.before.len() as u32));
        hunk
    };
    edits.chunk_by(|a, b| b.before.start - a.before.end <= 2 * CONTEXT).map(hunk).collect()
}
