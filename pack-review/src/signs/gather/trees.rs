//! The implementations of [`Tree`] over a review's objects.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
};

use super::files::{Files, Folder};
use crate::{
    Entry, Oid,
    object::FOLDER,
    signs::{Content, FileKind, Tree},
};

pub(super) fn kind_of(entry: Entry) -> FileKind {
    match entry.mode {
        FOLDER => FileKind::Folder,
        _ if entry.is_link() => FileKind::Link,
        _ if entry.is_submodule() => FileKind::Submodule,
        _ => FileKind::File,
    }
}

fn has_content(entry: &Entry) -> bool {
    matches!(kind_of(*entry), FileKind::File | FileKind::Link)
}

/// The files of one commit.
#[derive(Clone, Copy)]
pub(super) struct CommitTree<'a, 's> {
    pub files: &'a Files<'s>,
    pub commit: Oid,
}

impl CommitTree<'_, '_> {
    pub fn entry(&self, path: &str) -> Option<Entry> {
        let mut names = path.split('/').filter(|_| !path.is_empty());
        names.try_fold(self.files.root(self.commit)?, |above, name| {
            self.open(above)?.get(name).copied()
        })
    }

    pub fn open(&self, entry: Entry) -> Option<Folder> {
        self.files.folder((entry.mode == FOLDER).then_some(entry.id)?)
    }
}

impl Tree for CommitTree<'_, '_> {
    fn kind(&self, path: &str) -> Option<FileKind> {
        self.entry(path).map(kind_of)
    }

    fn list(&self, folder: &str) -> Vec<(String, FileKind)> {
        let entries = self.entry(folder).and_then(|it| self.open(it)).unwrap_or_default();
        entries.iter().map(|(name, entry)| (name.clone(), kind_of(*entry))).collect()
    }

    fn read(&self, path: &str) -> Option<Content> {
        self.files.read(self.entry(path).filter(has_content)?.id)
    }

    fn spend(&self, steps: usize) {
        self.files.spend(steps);
    }
}

/// A commit's files with some changes taken back.
pub(super) struct Before<'a, 's> {
    pub after: CommitTree<'a, 's>,
    /// The version that each changed path had.
    pub old: BTreeMap<&'a str, Option<Entry>>,
}

impl Before<'_, '_> {
    /// The changed paths below `folder`, relative to it.
    fn below(&self, folder: &str) -> impl Iterator<Item = (&str, Option<Entry>)> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let from = (std::ops::Bound::Included(prefix.as_str()), std::ops::Bound::Unbounded);
        let rest = self.old.range::<str, _>(from);
        rest.map_while(move |(path, old)| Some((path.strip_prefix(&prefix)?, *old)))
    }
}

impl Tree for Before<'_, '_> {
    fn kind(&self, path: &str) -> Option<FileKind> {
        if self.below(path).any(|(_, old)| old.is_some()) {
            return Some(FileKind::Folder);
        }
        self.old.get(path).map_or_else(|| self.after.kind(path), |old| old.map(kind_of))
    }

    fn list(&self, folder: &str) -> Vec<(String, FileKind)> {
        let mut names = BTreeMap::from_iter(self.after.list(folder));
        for (path, old) in self.below(folder) {
            match (path.split_once('/'), old) {
                (None, Some(old)) => names.insert(path.to_owned(), kind_of(old)),
                (None, None) => names.remove(path),
                (Some((name, _)), Some(_)) => names.insert(name.to_owned(), FileKind::Folder),
                (Some(_), None) => None,
            };
        }
        names.into_iter().collect()
    }

    fn read(&self, path: &str) -> Option<Content> {
        let Some(old) = self.old.get(path) else { return self.after.read(path) };
        self.after.files.read(old.filter(has_content)?.id)
    }

    fn spend(&self, steps: usize) {
        self.after.spend(steps);
    }
}

/// All that a sign asked of a tree, with the answers. The sign gives the same result for any tree
/// that answers alike.
#[derive(Default)]
pub(super) struct Answers {
    kinds: HashMap<String, Option<FileKind>>,
    lists: HashMap<String, Vec<(String, FileKind)>>,
    pub reads: HashMap<String, Option<Entry>>,
}

impl Answers {
    pub fn hold_in(&self, tree: CommitTree) -> bool {
        // Every question is asked, so that one request fetches all the trees that are missing.
        let reads = self.reads.iter().map(|(path, entry)| tree.entry(path) == *entry);
        let kinds = self.kinds.iter().map(|(path, kind)| tree.kind(path) == *kind);
        let lists = self.lists.iter().map(|(path, names)| tree.list(path) == *names);
        reads.chain(kinds).chain(lists).filter(|same| !same).count() == 0
    }

    /// About how much memory the answers take.
    pub fn bytes(&self) -> usize {
        let names = self.lists.values().flatten().map(|(name, _)| name);
        let paths = self.kinds.keys().chain(self.reads.keys()).chain(self.lists.keys());
        paths.chain(names).map(|path| path.len() + 100).sum()
    }
}

/// A commit's files, which notes what is asked of it.
pub(super) struct Recording<'a, 's> {
    pub tree: CommitTree<'a, 's>,
    pub answers: RefCell<Answers>,
}

impl Tree for Recording<'_, '_> {
    fn kind(&self, path: &str) -> Option<FileKind> {
        let kind = self.tree.kind(path);
        self.answers.borrow_mut().kinds.insert(path.to_owned(), kind);
        kind
    }

    fn list(&self, folder: &str) -> Vec<(String, FileKind)> {
        let mut answers = self.answers.borrow_mut();
        answers.lists.entry(folder.to_owned()).or_insert_with(|| self.tree.list(folder)).clone()
    }

    fn read(&self, path: &str) -> Option<Content> {
        self.answers.borrow_mut().reads.insert(path.to_owned(), self.tree.entry(path));
        self.tree.read(path)
    }

    fn spend(&self, steps: usize) {
        self.tree.spend(steps);
    }
}
