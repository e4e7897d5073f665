//! Reads trees and files for the signs, and fetches in one request all that they found missing.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap},
    io::Read,
    rc::Rc,
};

use gix::bstr::ByteSlice;

use crate::{
    Entry, Filter, Oid, bounds,
    error::{Error, Result},
    object::{self, FOLDER, Kind},
    signs::Content,
    store::Store,
};

/// The largest file that a sign reads into memory.
const MAX_FILE: u64 = 32 << 20;
/// The most requests for one set of signs. Each follows a chain of scripts one file further.
const MAX_REQUESTS: usize = 32;
/// The most files of one push that are cached once it has landed.
const MAX_CACHED_FILES: usize = 1_000;
/// The most entries of parsed folders that are kept.
const MAX_PARSED_ENTRIES: usize = 200_000;

pub(super) type Folder = Rc<BTreeMap<String, Entry>>;

/// A read of an object that is not at hand gives `None`, and notes the object for [`Files::fetch`].
pub(crate) struct Files<'s> {
    store: RefCell<&'s mut Store>,
    folders: RefCell<HashMap<Oid, Folder>>,
    parsed_entries: Cell<usize>,
    missing_trees: RefCell<BTreeSet<Oid>>,
    missing_blobs: RefCell<BTreeSet<Oid>>,
    /// Counts the reads that gave `None` for want of an object.
    misses: Cell<u64>,
    requests: Cell<usize>,
    steps: Cell<u64>,
    /// The first failure of the store. It ends the review at the next `fetch`.
    failure: RefCell<Option<Error>>,
}

impl<'s> Files<'s> {
    pub fn new(store: &'s mut Store) -> Self {
        let (folders, parsed_entries, missing_trees, missing_blobs) = Default::default();
        let (misses, requests, steps, failure) = Default::default();
        let store = RefCell::new(store);
        Self {
            store,
            folders,
            parsed_entries,
            missing_trees,
            missing_blobs,
            misses,
            requests,
            steps,
            failure,
        }
    }

    /// Runs `work`. Gives `None` if `work` met an object that is not at hand.
    pub fn attempt<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let before = self.misses.get();
        let result = work();
        (self.misses.get() == before).then_some(result)
    }

    /// Runs `work` again after each request, until it has had all that it reads.
    pub fn complete<T>(&self, mut work: impl FnMut() -> T) -> Result<T> {
        loop {
            let result = work();
            if !self.fetch()? {
                return Ok(result);
            }
        }
    }

    /// Fetches the objects that were missing. Returns whether there were any.
    fn fetch(&self) -> Result<bool> {
        self.failure.take().map_or(Ok(()), Err)?;
        let (trees, blobs) = (self.missing_trees.take(), self.missing_blobs.take());
        if trees.is_empty() && blobs.is_empty() {
            return Ok(false);
        }
        self.requests.set(self.requests.get() + 1);
        let (mut store, filter) = (
            self.store.borrow_mut(),
            if trees.is_empty() { Filter::NoTrees } else { Filter::NoBlobs },
        );
        store.fetch_by_id(trees.iter().chain(&blobs).copied(), filter)?;
        store.cache_blobs(blobs).map(|()| true)
    }

    /// Whether no read has failed or been given up.
    pub(super) fn is_intact(&self) -> bool {
        self.failure.borrow().is_none() && self.requests.get() < MAX_REQUESTS
    }

    pub(super) fn store<T>(&self, work: impl FnOnce(&mut Store) -> Result<T>) -> Option<T> {
        if self.failure.borrow().is_some() {
            return None;
        }
        let mut store = self.store.borrow_mut();
        let result = store.cancel.check().and_then(|()| work(&mut store));
        result.map_err(|error| self.failure.replace(Some(error))).ok()
    }

    pub(super) fn spend(&self, steps: usize) {
        self.steps.set(self.steps.get() + steps as u64);
        self.store(|_| bounds::CI_STEPS.check(self.steps.get()));
    }

    fn miss<T>(&self, missing: &RefCell<BTreeSet<Oid>>, id: Oid) -> Option<T> {
        self.misses.set(self.misses.get() + 1);
        missing.borrow_mut().insert(id);
        None
    }

    pub(super) fn root(&self, commit: Oid) -> Option<Entry> {
        let links = self.store(|store| store.links(commit))?;
        let root = links.map(|links| Entry { mode: FOLDER, id: links.tree });
        root.or_else(|| self.miss(&self.missing_trees, commit))
    }

    /// The entries of a tree. A name that is not UTF-8 has its lossy form.
    pub(super) fn folder(&self, id: Oid) -> Option<Folder> {
        if let Some(known) = self.folders.borrow().get(&id) {
            return Some(known.clone());
        }
        let parsed = self.store(|store| {
            let Some(tree) = store.find(id, Kind::Tree)? else { return Ok(None) };
            store.count_decoded(tree.data.len() as u64)?;
            let entries = object::Tree::parse(id, &tree.data)?.entries.into_iter();
            Ok(Some(entries.map(|it| (it.name.to_str_lossy().into_owned(), it.entry)).collect()))
        })?;
        let folder: Folder = Rc::new(parsed.or_else(|| self.miss(&self.missing_trees, id))?);
        self.parsed_entries.set(self.parsed_entries.get() + folder.len());
        if self.parsed_entries.get() > MAX_PARSED_ENTRIES {
            self.folders.take();
            self.parsed_entries.set(folder.len());
        }
        self.folders.borrow_mut().insert(id, folder.clone());
        Some(folder)
    }

    pub(super) fn has_blob(&self, id: Oid) -> bool {
        self.store(|store| store.size_at_hand(id)).flatten().is_some()
    }

    /// Adds a blob that may be read later to the next request.
    pub(super) fn prefetch(&self, id: Oid) {
        if !self.has_blob(id) {
            self.missing_blobs.borrow_mut().insert(id);
        }
    }

    pub fn read(&self, id: Oid) -> Option<Content> {
        let read = self.store(|store| match store.size_at_hand(id)? {
            Some(size) if size > MAX_FILE => Ok(Some(Err("is larger than 32 MiB".to_owned()))),
            Some(size) => {
                store.count_decoded(size)?;
                if store.sign_blobs.len() < MAX_CACHED_FILES {
                    store.sign_blobs.insert(id);
                }
                Ok(Some(Ok(store.get(id, Kind::Blob)?.data)))
            }
            None => Ok(None),
        })?;
        match read {
            None if self.requests.get() >= MAX_REQUESTS => {
                Some(Err(format!("lies at the end of a chain of more than {MAX_REQUESTS} files")))
            }
            None => self.miss(&self.missing_blobs, id),
            found => found,
        }
    }

    /// Passes a file of any size to `work` as a stream.
    pub(super) fn stream<T>(
        &self,
        id: Oid,
        work: impl FnOnce(&mut dyn Read) -> std::io::Result<T>,
    ) -> Option<T> {
        let done = self.store(|store| {
            let Some(mut reader) = store.open_at_hand(id)? else { return Ok(None) };
            Ok(Some(work(&mut reader)?))
        })?;
        done.or_else(|| self.miss(&self.missing_blobs, id))
    }
}
