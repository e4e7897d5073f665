//! Gives one review its objects: from the pushed pack, from the cache, or by fetching from
//! upstream.

use std::{
    collections::{BTreeSet, HashSet},
    fs::File,
    io::Read,
    sync::Arc,
};

use gix::ObjectId;

use crate::{
    Fetch, Filter, Oid, Source,
    bounds::{self, Cancel},
    download::{self, Download},
    error::{Error, Result},
    object::{self, Kind, Links, Object, SHA1, Tree},
    pack::{Bases, Header, Packs},
    signs::gather::Exposures,
    tip_ages::TipAges,
};

/// Keeps a request for objects by id to a few megabytes.
const WANTS_PER_REQUEST: usize = 50_000;
/// How many times an object is requested if upstream leaves it out of the pack.
const ATTEMPTS: usize = 8;

enum Origin {
    Upstream { source: Source, repository: Arc<str> },
    Clone(Box<gix::Repository>),
}

pub(crate) struct Store {
    packs: Packs,
    origin: Origin,
    fetched: u64,
    /// The value of `fetched`, in bytes, past which a fetch is aborted.
    fetch_limit: u64,
    pub cancel: Cancel,
    /// This review has had to fetch trees.
    pub is_cold: bool,
    pub exposures: Exposures,
    pub tip_ages: TipAges,
    /// The blobs that signs have read, which the next push is likely to need as old versions.
    pub sign_blobs: BTreeSet<Oid>,
    /// A commit whose trees are needed later, and go with the next request for trees.
    pub later_trees: Option<Oid>,
}

fn unreadable(id: Oid) -> Error {
    Error::unavailable(format!("object {id} could not be read"))
}

impl Store {
    /// Checks and indexes `pack`. If the pack is thin, fetches the delta bases that it leaves out.
    pub fn new(source: Source, pack: Option<File>, cancel: Cancel) -> Result<Self> {
        let repository = source.repository.as_str().into();
        let mut store = Self::with_origin(Origin::Upstream { source, repository }, cancel);
        let Some(pack) = pack else { return Ok(store) };
        let mut unresolved = store.packs.add_pushed(pack)?;
        match store.fetch_by_id(unresolved.bases(), Filter::NoTrees) {
            // Some of the bases may be deltas in the pack itself, whose ids are not known yet.
            Err(Error::Missing(_)) => {
                store.fetch_by_id(store.has(&unresolved.bases())?, Filter::NoTrees)?
            }
            other => other?,
        }
        store.packs.resolve(&mut unresolved)?;
        match unresolved.bases().first() {
            Some(base) => Err(Error::missing(format!("{base}, the base of a delta"))),
            None => Ok(store),
        }
    }

    /// Reads from a local repository, and never fetches.
    pub fn in_clone(repository: gix::Repository) -> Self {
        Self::with_origin(Origin::Clone(Box::new(repository)), Cancel::default())
    }

    fn with_origin(origin: Origin, cancel: Cancel) -> Self {
        let (exposures, tip_ages) = match &origin {
            Origin::Upstream { source: Source { cache, .. }, .. } => {
                (cache.exposures.clone(), cache.tip_ages.clone())
            }
            Origin::Clone(_) => Default::default(),
        };
        Self {
            is_cold: false,
            exposures,
            tip_ages,
            sign_blobs: BTreeSet::new(),
            later_trees: None,
            packs: Packs::new(cancel.clone()),
            origin,
            fetched: 0,
            fetch_limit: bounds::FETCHED.max,
            cancel,
        }
    }

    /// The key of this repository in the cache.
    pub fn repository(&self) -> Arc<str> {
        match &self.origin {
            Origin::Upstream { repository, .. } => repository.clone(),
            Origin::Clone(_) => Arc::default(),
        }
    }

    pub fn is_pushed(&self, id: Oid) -> bool {
        self.packs.is_pushed(id)
    }

    /// Looks for an object in this review's packs, or in the clone. Unlike a cached object, one
    /// found here stays available.
    pub fn find_uncached(&mut self, id: Oid) -> Result<Option<Object>> {
        let Origin::Clone(repository) = &self.origin else { return self.packs.read(id) };
        let found =
            repository.try_find_object(id).map_err(Error::unavailable)?.map(gix::Object::detach);
        Ok(found.map(|object| Object { kind: object.kind, data: Arc::new(object.data) }))
    }

    pub fn cached(&self, id: Oid) -> Option<Object> {
        let Origin::Upstream { source, repository } = &self.origin else { return None };
        source.cache.get(repository, id)
    }

    /// Looks for an object of any kind without fetching.
    pub fn find_any(&mut self, id: Oid) -> Result<Option<Object>> {
        if ObjectId::from(id) == ObjectId::empty_tree(SHA1) {
            return Ok(Some(Object { kind: Kind::Tree, data: Arc::default() }));
        }
        Ok(self.find_uncached(id)?.or_else(|| self.cached(id)))
    }

    pub fn find(&mut self, id: Oid, kind: Kind) -> Result<Option<Object>> {
        let found = self.find_any(id)?;
        found.map(|object| object::expect_kind(id, object.kind, kind).map(|()| object)).transpose()
    }

    /// Reads an object that was found earlier, and fetches it again if the cache has dropped it
    /// since.
    pub fn get(&mut self, id: Oid, kind: Kind) -> Result<Object> {
        if let Some(object) = self.find(id, kind)? {
            return Ok(object);
        }
        self.fetch_by_id([id], Filter::NoTrees)?;
        self.find(id, kind)?.ok_or_else(|| unreadable(id))
    }

    pub fn links(&mut self, commit: Oid) -> Result<Option<Links>> {
        self.find(commit, Kind::Commit)?
            .map(|object| object::links(commit, &object.data))
            .transpose()
    }

    /// Whether the commit and its root tree can be read without a fetch.
    pub fn has_root_tree(&mut self, commit: Oid) -> Result<bool> {
        let root = self.links(commit)?.map(|links| self.find_any(links.tree));
        Ok(root.transpose()?.flatten().is_some())
    }

    fn header(&self, id: Oid) -> Result<Option<Header>> {
        let Origin::Clone(repository) = &self.origin else { return Ok(self.packs.header(id)) };
        let found = repository.try_find_header(id).map_err(Error::unavailable)?;
        Ok(found.map(|header| Header { kind: header.kind(), size: header.size(), read_order: 0 }))
    }

    /// Fetches the blobs among `ids` that are in none of this review's packs.
    pub fn fetch_missing_blobs(&mut self, ids: impl IntoIterator<Item = Oid>) -> Result<()> {
        let mut absent = Vec::new();
        for id in ids {
            if self.header(id)?.is_none() {
                absent.push(id);
            }
        }
        self.fetch_by_id(absent, Filter::NoTrees)
    }

    /// The header of a blob that was passed to `fetch_missing_blobs`.
    pub fn blob(&self, id: Oid) -> Result<Header> {
        let header = self.header(id)?.ok_or_else(|| unreadable(id))?;
        object::expect_kind(id, header.kind, Kind::Blob).map(|()| header)
    }

    pub fn open_blob(&mut self, id: Oid) -> Result<Box<dyn Read + Send>> {
        self.blob(id)?;
        match self.packs.open(id)? {
            Some(reader) => Ok(reader),
            None => Ok(self.get(id, Kind::Blob)?.into_reader()),
        }
    }

    /// The size of a blob, unless it would have to be fetched.
    pub fn size_at_hand(&self, id: Oid) -> Result<Option<u64>> {
        let cached = || self.cached(id).map(|it| (it.kind, it.data.len() as u64));
        let found = self.header(id)?.map(|header| (header.kind, header.size)).or_else(cached);
        found
            .map(|(kind, size)| object::expect_kind(id, kind, Kind::Blob).map(|()| size))
            .transpose()
    }

    /// Opens a blob, unless it would have to be fetched.
    pub fn open_at_hand(&mut self, id: Oid) -> Result<Option<Box<dyn Read + Send>>> {
        if self.header(id)?.is_some() {
            return self.open_blob(id).map(Some);
        }
        Ok(self.find(id, Kind::Blob)?.map(Object::into_reader))
    }

    /// Counts `bytes` against the bound on decoded data, for work on a blob beyond reading it.
    pub fn count_decoded(&mut self, bytes: u64) -> Result<()> {
        if matches!(self.origin, Origin::Clone(_)) {
            Ok(())
        } else {
            self.packs.count_decoded(bytes)
        }
    }

    /// Fetches these objects without their history. `Filter::NoBlobs` also fetches the trees that
    /// they contain.
    pub fn fetch_by_id(
        &mut self,
        ids: impl IntoIterator<Item = Oid>,
        filter: Filter,
    ) -> Result<()> {
        let mut ids = Vec::from_iter(BTreeSet::from_iter(ids));
        // git may filter out a wanted object that another wanted object points at, so missing
        // objects are requested again.
        for _ in 0..ATTEMPTS {
            for wants in ids.chunks(WANTS_PER_REQUEST) {
                self.fetch(&Fetch {
                    wants: wants.to_vec(),
                    haves: Vec::new(),
                    depth: Some(1),
                    filter,
                })?;
            }
            ids.retain(|&id| self.packs.header(id).is_none());
        }
        ids.first().map_or(Ok(()), |&id| Err(unreadable(id)))
    }

    /// Fetches the commits that `wants` reach and `haves` do not, and perhaps more. Returns the ids
    /// of the fetched commits.
    pub fn fetch_history(&mut self, wants: Vec<Oid>, haves: Vec<Oid>) -> Result<HashSet<Oid>> {
        let sent = self.fetch(&Fetch { wants, haves, depth: None, filter: Filter::NoTrees })?;
        Ok(sent.into_iter().map(|(id, _)| id).collect())
    }

    fn source(&self) -> Result<&Source> {
        match &self.origin {
            Origin::Upstream { source, .. } => Ok(source),
            Origin::Clone(_) => Err(Error::Missing(
                "The clone lacks objects of its own history. Use a full clone, made without `--filter`.".to_owned(),
            )),
        }
    }

    pub fn has(&self, ids: &[Oid]) -> Result<Vec<Oid>> {
        if ids.is_empty() { Ok(Vec::new()) } else { Ok(self.source()?.upstream.has(ids)?) }
    }

    fn fetch(&mut self, request: &Fetch) -> Result<Vec<(Oid, Kind)>> {
        self.cancel.check()?;
        let source = self.source()?.clone();
        let file = tempfile::tempfile_in(&source.scratch)?;
        let (total, fetch_limit, cancel) = (&mut self.fetched, self.fetch_limit, &self.cancel);
        let written =
            download::fetch_into(&file, &*source.upstream, request, total, fetch_limit, cancel);
        bounds::FETCHED.lowered_to(self.fetch_limit).check(self.fetched)?;
        self.cancel.check()?;
        written?;
        self.add_fetched(request, Arc::new(file))
    }

    /// Starts a fetch that `finish_download` waits for. `None` if nothing is wanted.
    pub fn start_download(&self, request: Fetch, max_bytes: u64) -> Option<Arc<Download>> {
        let source = self.source().ok().filter(|_| !request.wants.is_empty())?;
        Some(source.cache.downloads.join_or_start(source, request, max_bytes))
    }

    /// Returns the ids of the fetched objects, unless the download was given up.
    pub fn finish_download(&mut self, download: &Download) -> Result<Option<HashSet<Oid>>> {
        let Some(file) = download.pack()? else { return Ok(None) };
        bounds::FETCHED.spend(&mut self.fetched, file.metadata()?.len())?;
        Ok(Some(self.add_fetched(&download.request, file)?.into_iter().map(|(id, _)| id).collect()))
    }

    fn add_fetched(&mut self, request: &Fetch, file: Arc<File>) -> Result<Vec<(Oid, Kind)>> {
        self.is_cold |= request.filter == Filter::NoBlobs;
        let sent = self.packs.add_fetched(file).map_err(|error| match error {
            Error::Invalid(_) => Error::unavailable("upstream sent a corrupt pack"),
            other => other,
        })?;
        let worth_keeping =
            sent.iter().filter(|(_, kind)| matches!(kind, Kind::Commit | Kind::Tree));
        self.cache_objects(worth_keeping.map(|(id, _)| *id))?;
        Ok(sent)
    }

    /// Runs `work`. Returns `None` if `work` fetches more than `bytes` or exceeds any other limit.
    pub fn try_with_fetch_limit<T>(
        &mut self,
        bytes: u64,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        let outer = self.fetch_limit;
        self.fetch_limit = (self.fetched + bytes).min(outer);
        let result = work(self);
        self.fetch_limit = outer;
        match result {
            Err(Error::Limit(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    /// The root trees and subtrees of `commits`. A tree that is not in `among` is skipped, with its
    /// subtrees.
    pub fn trees_of(&mut self, commits: &[Oid], mut among: HashSet<Oid>) -> Result<Vec<Oid>> {
        let (mut pending, mut trees) = (Vec::new(), Vec::new());
        for &commit in commits {
            pending.extend(
                self.links(commit)?.map(|links| links.tree).filter(|root| among.remove(root)),
            );
        }
        while let Some(id) = pending.pop() {
            let Some(tree) = self.find(id, Kind::Tree)? else { continue };
            let entries = Tree::parse(id, &tree.data)?.entries;
            pending.extend(
                entries
                    .iter()
                    .filter(|tree_entry| {
                        tree_entry.is_folder() && among.remove(&tree_entry.entry.id)
                    })
                    .map(|tree_entry| tree_entry.entry.id),
            );
            trees.push(id);
        }
        Ok(trees)
    }

    /// Caches objects that upstream has, in the order given, until they fill half of the cache.
    pub fn cache_objects(&mut self, ids: impl IntoIterator<Item = Oid>) -> Result<()> {
        let Origin::Upstream { source, repository } = &self.origin else { return Ok(()) };
        let mut room = source.cache.max_bytes() / 2;
        for id in ids {
            let Some(object) = self.packs.read(id)? else { continue };
            let Some(left) = room.checked_sub(crate::cache::cost(&object)) else { break };
            room = left;
            source.cache.put(repository, id, object);
        }
        Ok(())
    }

    /// Caches blobs that upstream has, as far as they fit in an eighth of the cache.
    pub fn cache_blobs(&mut self, ids: BTreeSet<Oid>) -> Result<()> {
        let Origin::Upstream { source, .. } = &self.origin else { return Ok(()) };
        let mut room = source.cache.max_bytes() as u64 / 8;
        let mut fits = |id: &Oid| {
            let left = self.packs.header(*id).and_then(|header| room.checked_sub(header.size));
            left.map(|left| room = left).is_some()
        };
        let fitting = Vec::from_iter(ids.into_iter().filter(&mut fits));
        self.cache_objects(fitting)
    }

    /// Writes a pack of the objects among `ids` that are in the pushed pack. `bases` must be in this review's packs.
    pub fn write_pack(&mut self, ids: &HashSet<Oid>, bases: &Bases) -> Result<File> {
        let scratch = self.source()?.scratch.clone();
        self.packs.write(ids, bases, &scratch)
    }

    /// The compressed size of an object that the pushed pack has whole, and not as a delta.
    pub fn size_if_whole(&self, id: Oid) -> Option<u64> {
        self.packs.size_if_whole(id)
    }
}
