//! Reads the files and messages that a push adds, for their sizes, their secrets and the lines that
//! `added_text` rules match.

use std::{
    collections::{BTreeSet, HashMap, HashSet, hash_map},
    io::Read,
};

use gix::bstr::ByteSlice;

use crate::{
    Change, Commit, Oid, Policy, RepoPath, Scanner, Secret, Signers, bounds,
    changes::FoundChange,
    changes_digest::message_digest,
    diff,
    error::{Error, Result},
    facts::{ChangeFacts, CommitFacts, Content, RefFacts},
    object::{self, Kind, SHA1},
    secrets::Hit,
    signs::gather::Gathering,
    store::Store,
};

/// As in git, a file is binary if it has a NUL within this many bytes of its start.
const BINARY_PROBE: u64 = 8_000;
/// Files of at least this size are scanned two at a time, on two threads.
const LARGE_FILE: u64 = 1 << 20;
/// If either version of a file is larger than this, every line of the new version counts as added.
const MAX_LINE_DIFF: u64 = 4 << 20;
const MAX_TEXT: usize = 2_000;
/// The most files, among those that one commit deletes, that are searched for a secret that the
/// commit adds.
const MAX_DELETED: usize = 1_000;

/// The rules and keys that files, commits and tags are checked against.
#[derive(Clone, Copy)]
pub(crate) struct ContentChecks<'a> {
    pub policy: &'a Policy,
    pub scanner: &'a Scanner,
    pub signers: &'a Signers,
    pub waivers: &'a BTreeSet<String>,
}

struct Scan {
    binary: bool,
    hits: Vec<Hit>,
}

/// Scan results by blob and path. The path is in the key because rules and fingerprints depend on
/// the path.
type Scans<'a> = HashMap<(Oid, &'a RepoPath), Scan>;

/// Pairs of a commit and the digest of a secret in a file that the commit deletes.
type MovedSecrets = HashSet<(Option<Oid>, [u8; 32])>;

pub(crate) fn blob_of(entry: Option<crate::Entry>) -> Option<Oid> {
    entry.filter(|entry| !entry.is_submodule()).map(|entry| entry.id)
}

fn secret(hit: &Hit, commit: Oid, path: Option<&RepoPath>) -> Secret {
    let Hit { kind, line, masked, fingerprint, .. } = hit.clone();
    Secret { kind, commit, path: path.cloned(), line, masked, fingerprint }
}

impl ContentChecks<'_> {
    /// Checks the headers, message and signature of each new commit.
    pub fn commits(
        &self,
        store: &mut Store,
        ids: impl Iterator<Item = Oid>,
    ) -> Result<Vec<CommitFacts>> {
        let (mut commits, mut secrets) = (Vec::new(), 0);
        for id in ids {
            let commit = self.commit(id, &store.get(id, Kind::Commit)?.data)?;
            bounds::SECRETS.spend(&mut secrets, commit.secrets.len() as u64)?;
            commits.push(commit);
        }
        Ok(commits)
    }

    fn commit(&self, id: Oid, data: &[u8]) -> Result<CommitFacts> {
        let email = object::check_commit(id, data)?;
        let matched = self.policy.match_commit(email, object::split_message(data).1);
        let signed = self.policy.require_signed_commits && self.is_signed(data);
        Ok(CommitFacts {
            id,
            matched,
            signed,
            message: message_digest(data),
            secrets: self.secrets_in(id, data)?,
        })
    }

    fn is_signed(&self, commit: &[u8]) -> bool {
        let Ok(Some((signature, payload))) = gix::objs::CommitRefIter::signature(commit, SHA1)
        else {
            return false;
        };
        self.signers.verify(&payload.to_bstring(), &signature).is_ok()
    }

    /// The unwaived secrets in a commit or tag object. Line 1 is the first line of the message, and
    /// every header is line 0.
    pub fn secrets_in(&self, id: Oid, mut data: &[u8]) -> Result<Vec<Secret>> {
        let header_lines = object::split_message(data).0.find_iter("\n").count() as u64 + 2;
        let hits = self.scanner.scan(None, &mut data)?;
        let unwaived = hits.iter().filter(|hit| !self.waivers.contains(&hit.fingerprint));
        Ok(unwaived
            .map(|hit| Secret {
                line: hit.line.saturating_sub(header_lines),
                ..secret(hit, id, None)
            })
            .collect())
    }

    /// Reads what the changes add, and runs the signs on them. The signs can add changes to `refs`.
    pub fn changes(
        &self,
        store: &mut Store,
        signs: &Gathering,
        refs: &mut [RefFacts],
        mut found: Vec<FoundChange>,
    ) -> Result<Vec<ChangeFacts>> {
        let mut contents = self.contents(store, &found)?.into_iter();
        let hits = signs.run(store, refs, &mut found)?;
        let facts = |(found, hits): (FoundChange, _)| ChangeFacts {
            change: found.change,
            content: contents.next().flatten(),
            hits,
        };
        Ok(found.into_iter().zip(hits).map(facts).collect())
    }

    /// Reads the blobs that the changes add. Fetching takes at most one request for blobs that are
    /// not in the pack, and two for the earlier versions of files in which a secret was found.
    fn contents(&self, store: &mut Store, found: &[FoundChange]) -> Result<Vec<Option<Content>>> {
        let mut added: Vec<_> =
            (0..found.len()).filter_map(|at| Some((at, self.added_blob(&found[at])?))).collect();
        let diffed = added
            .iter()
            .map(|&(at, _)| &found[at].change)
            .filter(|it| self.policy.wants_added_text(&it.path));
        store.fetch_missing_blobs(
            added
                .iter()
                .map(|&(_, blob)| blob)
                .chain(diffed.filter_map(|change| blob_of(change.old))),
        )?;
        for &(at, blob) in &added {
            self.check_size(&found[at], store.blob(blob)?.size)?;
        }
        added
            .sort_by_cached_key(|&(_, blob)| store.blob(blob).ok().map(|header| header.read_order));

        let (mut scans, mut hits) = (Scans::new(), 0);
        let files = added.iter().map(|&(at, blob)| (blob, &found[at].change.path));
        self.scan_large(store, &mut scans, files)?;
        let mut contents: Vec<Option<Content>> = found.iter().map(|_| None).collect();
        for &(at, blob) in &added {
            let change = &found[at].change;
            let scan = self.scan(store, &mut scans, blob, &change.path)?;
            bounds::SECRETS.spend(&mut hits, scan.hits.len() as u64)?;
            let (size, matched) = (store.blob(blob)?.size, self.match_added(store, change, blob)?);
            contents[at] =
                Some(Content { size, binary: scan.binary, matched, secrets: Vec::new() });
        }

        added.retain(|&(at, blob)| self.unwaived_hits(&scans, &found[at], blob).next().is_some());
        store.fetch_missing_blobs(
            added.iter().flat_map(|&(at, _)| found[at].parent_blobs.iter().copied()),
        )?;
        let moved = self.moved_secrets(store, &mut scans, found, &added, &mut hits)?;
        for (at, blob) in added {
            contents[at].get_or_insert_default().secrets =
                self.new_secrets(store, &mut scans, &found[at], blob, &moved, &mut hits)?;
        }
        Ok(contents)
    }

    /// The blob to read for a change, if any. A renamed file or a difference between tips has no
    /// new content, but is read if a rule about content covers its path, so that the rule cannot be
    /// evaded.
    fn added_blob(&self, FoundChange { change, blob_in_parent, .. }: &FoundChange) -> Option<Oid> {
        let blob = blob_of(change.new).filter(|&new| blob_of(change.old) != Some(new))?;
        let is_new = change.commit.is_some() && !blob_in_parent;
        (is_new || self.policy.wants_content(&change.path)).then_some(blob)
    }

    fn check_size(&self, found: &FoundChange, size: u64) -> Result<()> {
        let limit = self.policy.limits.file_size;
        let Some(commit) = found.change.commit.filter(|_| size > limit && !found.blob_in_parent)
        else {
            return Ok(());
        };
        Err(Error::Limit(format!(
            "The file {:?} in commit {} has {}; the limit is {}. Rewrite that commit without it, or store it with Git LFS.",
            found.change.path.as_bstr(),
            commit.short(),
            bounds::size(size),
            bounds::size(limit),
        )))
    }

    fn scan<'s, 'p>(
        &self,
        store: &mut Store,
        scans: &'s mut Scans<'p>,
        blob: Oid,
        path: &'p RepoPath,
    ) -> Result<&'s Scan> {
        let place = match scans.entry((blob, path)) {
            hash_map::Entry::Occupied(known) => return Ok(known.into_mut()),
            hash_map::Entry::Vacant(place) => place,
        };
        Ok(place.insert(self.read(store.open_blob(blob)?, path)?))
    }

    /// Every secret in a blob that the store has.
    pub fn hits(&self, store: &mut Store, blob: Oid, path: &RepoPath) -> Result<Vec<Hit>> {
        Ok(self.read(store.open_blob(blob)?, path)?.hits)
    }

    /// Digests of the values of the secrets that a change adds.
    pub fn new_secret_values(
        &self,
        store: &mut Store,
        facts: &ChangeFacts,
    ) -> Result<Vec<[u8; 32]>> {
        let Some(blob) = blob_of(facts.change.new) else { return Ok(Vec::new()) };
        let secrets = facts.content.iter().flat_map(|content| &content.secrets);
        let new = HashSet::<_>::from_iter(secrets.map(|secret| &secret.fingerprint));
        let hits = self.hits(store, blob, &facts.change.path)?.into_iter();
        Ok(hits.filter(|hit| new.contains(&hit.fingerprint)).map(|hit| hit.value_digest).collect())
    }

    fn read(&self, mut blob: impl Read, path: &RepoPath) -> std::io::Result<Scan> {
        let mut start = Vec::new();
        (&mut blob).take(BINARY_PROBE).read_to_end(&mut start)?;
        let hits = self.scanner.scan(Some(path), &mut start.as_slice().chain(blob))?;
        Ok(Scan { binary: start.contains(&0), hits })
    }

    /// Scans large files two at a time, because scanning dominates the review of a push of large
    /// files.
    fn scan_large<'p>(
        &self,
        store: &mut Store,
        scans: &mut Scans<'p>,
        files: impl Iterator<Item = (Oid, &'p RepoPath)>,
    ) -> Result<()> {
        let is_large =
            |&(blob, _): &(Oid, _)| store.blob(blob).is_ok_and(|it| it.size >= LARGE_FILE);
        let mut seen = HashSet::new();
        let large: Vec<_> = files.filter(is_large).filter(|file| seen.insert(*file)).collect();
        let mut hits = 0;
        for &[one, other] in large.as_chunks().0 {
            let (first, second) = (store.open_blob(one.0)?, store.open_blob(other.0)?);
            let (first, second) = std::thread::scope(|scope| {
                let other_thread = scope.spawn(|| self.read(second, other.1));
                (self.read(first, one.1), other_thread.join())
            });
            let second = second.map_err(|_| Error::unavailable("a file could not be scanned"))?;
            for (file, scan) in [(one, first?), (other, second?)] {
                bounds::SECRETS.spend(&mut hits, scan.hits.len() as u64)?;
                scans.insert(file, scan);
            }
        }
        Ok(())
    }

    /// The unwaived hits in `blob`, if a new commit adds that blob.
    fn unwaived_hits<'s>(
        &'s self,
        scans: &'s Scans<'s>,
        found: &'s FoundChange,
        blob: Oid,
    ) -> impl Iterator<Item = &'s Hit> {
        let scan = scans
            .get(&(blob, &found.change.path))
            .filter(|_| found.change.commit.is_some() && !found.blob_in_parent);
        scan.into_iter()
            .flat_map(|scan| &scan.hits)
            .filter(|hit| !self.waivers.contains(&hit.fingerprint))
    }

    /// For each commit that creates a file with a secret, finds the secrets in the files that the
    /// commit deletes. The created file may be a deleted one that was renamed and edited.
    fn moved_secrets<'p>(
        &self,
        store: &mut Store,
        scans: &mut Scans<'p>,
        found: &'p [FoundChange],
        with_secrets: &[(usize, Oid)],
        hits: &mut u64,
    ) -> Result<MovedSecrets> {
        let creations =
            with_secrets.iter().map(|&(at, _)| &found[at].change).filter(|it| it.old.is_none());
        let mut room: HashMap<_, _> = creations.map(|it| (it.commit, MAX_DELETED)).collect();
        let renamed = found.iter().filter(|it| it.blob_in_parent).map(|it| &it.change);
        let renamed: HashSet<_> = renamed.map(|it| (it.commit, blob_of(it.new))).collect();
        let mut deleted = Vec::new();
        for Change { path, commit, old, new } in found.iter().map(|it| &it.change) {
            if let (Some(blob), None, Some(room @ 1..)) = (blob_of(*old), new, room.get_mut(commit))
                && !renamed.contains(&(*commit, Some(blob)))
            {
                *room -= 1;
                deleted.push((*commit, blob, path));
            }
        }
        store.fetch_missing_blobs(deleted.iter().map(|&(_, blob, _)| blob))?;
        let mut moved = MovedSecrets::new();
        for (commit, blob, path) in deleted {
            let scan = self.scan(store, scans, blob, path)?;
            bounds::SECRETS.spend(hits, scan.hits.len() as u64)?;
            moved.extend(scan.hits.iter().map(|hit| (commit, hit.value_digest)));
        }
        Ok(moved)
    }

    fn new_secrets<'p>(
        &self,
        store: &mut Store,
        scans: &mut Scans<'p>,
        found: &'p FoundChange,
        blob: Oid,
        moved: &MovedSecrets,
        hits: &mut u64,
    ) -> Result<Vec<Secret>> {
        let (path, mut old) = (&found.change.path, HashSet::new());
        for &parent_blob in &found.parent_blobs {
            old.extend(
                self.scan(store, scans, parent_blob, path)?.hits.iter().map(|hit| hit.value_digest),
            );
        }
        bounds::SECRETS.spend(hits, old.len() as u64)?;
        let is_old = |hit: &Hit| {
            old.contains(&hit.value_digest)
                || (found.change.old.is_none()
                    && moved.contains(&(found.change.commit, hit.value_digest)))
        };
        let new = self.unwaived_hits(scans, found, blob).filter(|hit| !is_old(hit));
        Ok(new.filter_map(|hit| Some(secret(hit, found.change.commit?, Some(path)))).collect())
    }

    fn match_added(
        &self,
        store: &mut Store,
        change: &Change,
        blob: Oid,
    ) -> Result<BTreeSet<String>> {
        let mut matched = BTreeSet::new();
        if !self.policy.wants_added_text(&change.path) {
            return Ok(matched);
        }
        let mut each = |line: &[u8]| self.policy.match_added(&change.path, line, &mut matched);
        let new = store.get(blob, Kind::Blob)?;
        store.count_decoded(new.data.len() as u64)?;
        match blob_of(change.old) {
            Some(old) if store.blob(old)?.size.max(new.data.len() as u64) <= MAX_LINE_DIFF => {
                let old = store.get(old, Kind::Blob)?;
                store.count_decoded(old.data.len() as u64)?;
                diff::added_lines(&old.data, &new.data, &mut each);
            }
            _ => new.data.lines_with_terminator().for_each(&mut each),
        }
        Ok(matched)
    }
}

/// A name or message for display, with secrets masked, and cut to `max` bytes with a mark that says so.
pub(crate) fn shown_text(scanner: &Scanner, bytes: &[u8], max: usize) -> String {
    const MARK: &str = " [\u{2026} cut here]";
    let mut text = scanner.mask(&bytes.to_str_lossy());
    if text.len() > max {
        text.replace_range(text.floor_char_boundary(max - MARK.len()).., MARK);
    }
    text.shrink_to_fit();
    text
}

/// Describes a commit for display.
pub(crate) fn describe(scanner: &Scanner, id: Oid, data: &[u8]) -> Result<Commit> {
    let ((author, time), message) =
        (object::person(data, "author "), object::split_message(data).1);
    let [author, message] =
        [author, message.trim_ascii_end()].map(|it| shown_text(scanner, it, MAX_TEXT));
    Ok(Commit { id, parents: object::links(id, data)?.parents, author, time, message })
}
