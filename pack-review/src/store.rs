//! The objects that one review can see, and the requests that bring more.

use std::{
    collections::{BTreeSet, HashSet},
    fs::File,
    io::{self, BufWriter, Read, Write},
    sync::Arc,
};

use gix::ObjectId;

use crate::{
    Fetch, Filter, Oid, Source,
    bounds::{self, Cancel},
    error::{Error, Result},
    object::{self, Kind, Links, Object, SHA1, Tree},
    pack::{Header, Packs},
};

/// Keeps a request for objects by id to a few megabytes.
const WANTS_PER_REQUEST: usize = 50_000;
/// How often an object that upstream leaves out of its answer is wanted.
const ATTEMPTS: usize = 8;

enum Origin {
    Upstream { source: Source, repository: Arc<str> },
    Clone(Box<gix::Repository>),
}

pub(crate) struct Store {
    packs: Packs,
    origin: Origin,
    fetched: u64,
    /// The value of `fetched` at which a fetch is broken off.
    ceiling: u64,
    pub cancel: Cancel,
}

/// Counts what is written, and fails once there is too much.
struct Metered<'a> {
    file: BufWriter<&'a File>,
    total: &'a mut u64,
    ceiling: u64,
    cancel: &'a Cancel,
}

impl Write for Metered<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        *self.total += data.len() as u64;
        if *self.total > self.ceiling || self.cancel.check().is_err() {
            return Err(io::Error::other("the review takes no more data"));
        }
        self.file.write_all(data).map(|()| data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn withheld(id: Oid) -> Error {
    Error::unavailable(format!("object {id} could not be read"))
}

impl Store {
    /// Checks and indexes `pack`, with the bases that it leaves out if it is thin.
    pub fn new(source: Source, pack: Option<File>, cancel: Cancel) -> Result<Self> {
        let repository = source.repository.as_str().into();
        let mut store = Self::with_origin(Origin::Upstream { source, repository }, cancel);
        let Some(pack) = pack else { return Ok(store) };
        let mut waiting = store.packs.add_pushed(pack)?;
        match store.fetch_by_id(waiting.bases(), Filter::NoTrees) {
            // Some of the bases may be deltas in the pack itself, whose ids are not known yet.
            Err(Error::Missing(_)) => {
                store.fetch_by_id(store.has(&waiting.bases())?, Filter::NoTrees)?
            }
            other => other?,
        }
        store.packs.resolve(&mut waiting)?;
        match waiting.bases().first() {
            Some(base) => Err(Error::missing(format!("{base}, the base of a delta"))),
            None => Ok(store),
        }
    }

    /// Reads from a local repository, and never fetches.
    pub fn in_clone(repository: gix::Repository) -> Self {
        Self::with_origin(Origin::Clone(Box::new(repository)), Cancel::default())
    }

    fn with_origin(origin: Origin, cancel: Cancel) -> Self {
        Self {
            packs: Packs::new(cancel.clone()),
            origin,
            fetched: 0,
            ceiling: bounds::FETCHED.max,
            cancel,
        }
    }

    pub fn is_pushed(&self, id: Oid) -> bool {
        self.packs.is_pushed(id)
    }

    /// An object that this review holds, and so cannot lose as it could a cached one.
    pub fn held(&mut self, id: Oid) -> Result<Option<Object>> {
        let Origin::Clone(repository) = &self.origin else { return self.packs.read(id) };
        let found =
            repository.try_find_object(id).map_err(Error::unavailable)?.map(gix::Object::detach);
        Ok(found.map(|object| Object { kind: object.kind, data: Arc::new(object.data) }))
    }

    pub fn cached(&self, id: Oid) -> Option<Object> {
        let Origin::Upstream { source, repository } = &self.origin else { return None };
        source.cache.get(repository, id)
    }

    /// The object, if it takes no request.
    pub fn find_any(&mut self, id: Oid) -> Result<Option<Object>> {
        if ObjectId::from(id) == ObjectId::empty_tree(SHA1) {
            return Ok(Some(Object { kind: Kind::Tree, data: Arc::default() }));
        }
        Ok(self.held(id)?.or_else(|| self.cached(id)))
    }

    pub fn find(&mut self, id: Oid, kind: Kind) -> Result<Option<Object>> {
        let found = self.find_any(id)?;
        found.map(|object| object::expect_kind(id, object.kind, kind).map(|()| object)).transpose()
    }

    /// The object, by a request of its own only if the cache has dropped it meanwhile.
    pub fn get(&mut self, id: Oid, kind: Kind) -> Result<Object> {
        if let Some(object) = self.find(id, kind)? {
            return Ok(object);
        }
        self.fetch_by_id([id], Filter::NoTrees)?;
        self.find(id, kind)?.ok_or_else(|| withheld(id))
    }

    pub fn links(&mut self, commit: Oid) -> Result<Option<Links>> {
        self.find(commit, Kind::Commit)?
            .map(|object| object::links(commit, &object.data))
            .transpose()
    }

    fn header(&self, id: Oid) -> Result<Option<Header>> {
        let Origin::Clone(repository) = &self.origin else { return Ok(self.packs.header(id)) };
        let found = repository.try_find_header(id).map_err(Error::unavailable)?;
        Ok(found.map(|header| Header { kind: header.kind(), size: header.size(), rank: 0 }))
    }

    /// Fetches those of the blobs that are not at hand.
    pub fn need_blobs(&mut self, ids: impl IntoIterator<Item = Oid>) -> Result<()> {
        let mut absent = Vec::new();
        for id in ids {
            if self.header(id)?.is_none() {
                absent.push(id);
            }
        }
        self.fetch_by_id(absent, Filter::NoTrees)
    }

    /// Describes a blob that `need_blobs` was given.
    pub fn blob(&self, id: Oid) -> Result<Header> {
        let header = self.header(id)?.ok_or_else(|| withheld(id))?;
        object::expect_kind(id, header.kind, Kind::Blob).map(|()| header)
    }

    pub fn open_blob(&mut self, id: Oid) -> Result<Box<dyn Read + Send>> {
        self.blob(id)?;
        match self.packs.open(id)? {
            Some(reader) => Ok(reader),
            None => Ok(self.get(id, Kind::Blob)?.into_reader()),
        }
    }

    /// Counts work on a blob's content that reading it did not count.
    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        if matches!(self.origin, Origin::Clone(_)) { Ok(()) } else { self.packs.spend(bytes) }
    }

    /// Fetches these objects without history. `Filter::NoBlobs` brings the trees below them too.
    pub fn fetch_by_id(
        &mut self,
        ids: impl IntoIterator<Item = Oid>,
        filter: Filter,
    ) -> Result<()> {
        let mut ids = Vec::from_iter(BTreeSet::from_iter(ids));
        // git may filter out a wanted object that another wanted object points at, so it is asked again.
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
        ids.first().map_or(Ok(()), |&id| Err(withheld(id)))
    }

    /// Fetches the commits that `wants` reach and `haves` do not, and perhaps more. Gives their ids.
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

    fn fetch(&mut self, ask: &Fetch) -> Result<Vec<(Oid, Kind)>> {
        self.cancel.check()?;
        let source = self.source()?.clone();
        let file = tempfile::tempfile_in(&source.scratch)?;
        let (total, ceiling, cancel) = (&mut self.fetched, self.ceiling, &self.cancel);
        let mut out = Metered { file: BufWriter::new(&file), total, ceiling, cancel };
        let (answer, flushed) = (source.upstream.fetch(ask, &mut out), out.flush());
        drop(out);
        bounds::FETCHED.lowered_to(self.ceiling).check(self.fetched)?;
        self.cancel.check()?;
        answer?;
        flushed?;
        let sent = self.packs.add_fetched(file).map_err(|error| match error {
            Error::Invalid(_) => Error::unavailable("upstream sent a corrupt pack"),
            other => other,
        })?;
        let worth_keeping =
            sent.iter().filter(|(_, kind)| matches!(kind, Kind::Commit | Kind::Tree));
        self.remember(worth_keeping.map(|(id, _)| *id))?;
        Ok(sent)
    }

    /// Runs optional work, and gives it up once it has fetched `bytes` or met any other limit.
    pub fn within<T>(
        &mut self,
        bytes: u64,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.ceiling = (self.fetched + bytes).min(bounds::FETCHED.max);
        let result = work(self);
        self.ceiling = bounds::FETCHED.max;
        match result {
            Err(Error::Limit(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    /// The trees of these commits, as far as they are `among` the given ones.
    pub fn trees_of(&mut self, commits: &[Oid], mut among: HashSet<Oid>) -> Result<Vec<Oid>> {
        let (mut pending, mut trees) = (Vec::new(), Vec::new());
        for &commit in commits {
            pending.extend(
                self.links(commit)?.map(|links| links.tree).filter(|root| among.remove(root)),
            );
        }
        while let Some(id) = pending.pop() {
            let Some(tree) = self.find(id, Kind::Tree)? else { continue };
            let rows = Tree::parse(id, &tree.data)?.rows;
            pending.extend(
                rows.iter()
                    .filter(|row| row.is_folder() && among.remove(&row.entry.id))
                    .map(|row| row.entry.id),
            );
            trees.push(id);
        }
        Ok(trees)
    }

    /// Caches objects that upstream has: the first ones, if they would fill over half of the cache.
    pub fn remember(&mut self, ids: impl IntoIterator<Item = Oid>) -> Result<()> {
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

    /// A pack of those among `ids` that came in the push.
    pub fn write_pack(&mut self, ids: &HashSet<Oid>) -> Result<File> {
        let scratch = self.source()?.scratch.clone();
        self.packs.write(ids, &scratch)
    }
}
