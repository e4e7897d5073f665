//! What a stored push does to its refs and files, from any process and with an empty cache.

use std::{
    fs,
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use lru::LruCache;
use pack_review::{Bases, Branches, Moves, Report, Scanner, Source};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{
    domain::{
        Kind, PushId, Result,
        diff::{Content, File, Outline, Patches, RefChange, RefChanges},
        push::{Caller, Objects, Push, Status},
        refs::{BRANCHES, TAGS, short_name},
    },
    forge::Forge,
    store::{self, Store},
};

/// The most files that one call may diff, and the most refs that one call may describe.
pub(crate) const MAX_FILES: usize = 100;
pub(crate) const MAX_REFS: usize = 20;
/// The most flagged diffs that are read in order to rank the flagged files.
const MAX_RANKED: usize = 200;
/// The outlines that are kept for further pages, and the most diffs that a kept one has.
const KEPT_OUTLINES: NonZeroUsize = NonZeroUsize::new(8).unwrap();
const MAX_KEPT_FILES: usize = 50_000;

/// A batch can hold tens of megabytes, and outlives a request that gave up on it.
static BATCHES: Semaphore = Semaphore::const_new(8);

/// Files with their diffs.
pub(crate) struct Batch {
    pub files: Vec<Content>,
    _permit: SemaphorePermit<'static>,
}

/// Which files of a push to show.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    /// Those of every ref, and the versions in passing.
    Push,
    /// Only the difference of the update with this index.
    Ref(usize, Bases),
}

/// Which page of a push's patches to show.
pub(crate) struct PatchQuery {
    /// A pushed ref, by its full or short name.
    pub name: Option<String>,
    pub bases: Bases,
    pub renames: bool,
    pub offset: usize,
    pub limit: usize,
}

/// The outlines that were last asked for. The outline of a push never changes.
pub(crate) struct Outlines(Mutex<LruCache<(PushId, Scope), Arc<Outline>>>);

impl Default for Outlines {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(KEPT_OUTLINES)))
    }
}

impl Outlines {
    fn lock(&self) -> MutexGuard<'_, LruCache<(PushId, Scope), Arc<Outline>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Diffs {
    pub store: Store,
    pub forge: Forge,
    pub scanner: Arc<Scanner>,
    pub scratch: PathBuf,
    /// How long it is worth waiting for a batch.
    pub patience: Duration,
    pub outlines: Arc<Outlines>,
}

/// Where one piece of work on a blocking thread finds the objects of a push.
struct Reader {
    pack: Option<fs::File>,
    source: Source,
    scanner: Arc<Scanner>,
    permit: SemaphorePermit<'static>,
}

impl Reader {
    fn pack(&self) -> Result<Option<fs::File>> {
        Ok(self.pack.as_ref().map(fs::File::try_clone).transpose()?)
    }

    fn moves<'a>(
        &self,
        report: &'a Report,
        updates: &'a [pack_review::Update],
    ) -> Result<Moves<'a>> {
        Moves::open(report, updates, self.pack()?, self.source.clone()).map_err(unreadable)
    }

    fn contents(&self, files: Vec<File>) -> Result<Vec<Content>> {
        let changes = Vec::from_iter(files.iter().map(|file| file.change.clone()));
        let diffs = pack_review::diff_each(&changes, self.pack()?, &self.source)?;
        Ok(files
            .into_iter()
            .zip(diffs)
            .map(|(it, diff)| Content::new(it, diff, &self.scanner))
            .collect())
    }

    fn outline(&self, push: &Push, report: &Report, scope: Scope) -> Result<Outline> {
        let differences =
            |updates, bases| self.moves(report, updates)?.differences(bases).map_err(unreadable);
        let outline = match scope {
            Scope::Push => Outline::of_push(report, &differences(&push.updates, Bases::Usual)?),
            Scope::Ref(index, bases) => {
                let update = push.updates.get(index).map(std::slice::from_ref).unwrap_or_default();
                Outline::of_refs(report, &differences(update, bases)?)
            }
        };
        let mut to_rank = outline.to_rank();
        to_rank.truncate(if to_rank.len() > 1 { MAX_RANKED } else { 0 });
        let to_rank = to_rank.into_iter().cloned().collect();
        let risky = self.contents(to_rank)?.into_iter().filter(Content::is_risky);
        Ok(outline.ranked(report, &Vec::from_iter(risky.map(|it| it.file.change))))
    }
}

/// `pack-review` words a missing object for the pusher, and this is for a reader.
fn unreadable(cause: pack_review::Error) -> crate::domain::Error {
    match cause {
        pack_review::Error::Missing(_) => Kind::Invalid
            .error("GitHub no longer has a commit of this push, or one that it builds on."),
        other => other.into(),
    }
}

impl Diffs {
    /// The repository's page at the forge.
    pub fn web_url(&self, repository: &str) -> String {
        repository.parse().map(|name| self.forge.web_url(&name)).unwrap_or_default()
    }

    /// The push, if the caller may see it and its objects were kept.
    async fn push(&self, by: Caller<'_>, id: &PushId) -> Result<Push> {
        let push = store::pushes::get_for(&mut self.store.read().await?, by, id).await?;
        if push.objects == Objects::Nowhere {
            return Err(
                Kind::NotFound.error("This push's files were not kept, so there is no diff.")
            );
        }
        Ok(push)
    }

    async fn reader(&self, push: &Push) -> Result<Reader> {
        let permit = BATCHES.acquire().await.expect("nothing closes this semaphore");
        let pack = match push.objects {
            Objects::Database => store::packs::load(&self.store, &push.id, &self.scratch).await?,
            _ => None,
        };
        let source = self.forge.remote(&push.repository).objects();
        Ok(Reader { pack, source, scanner: self.scanner.clone(), permit })
    }

    async fn report(&self, id: &PushId) -> Result<Report> {
        store::reports::get(&mut self.store.read().await?, id).await
    }

    /// The files to show, in order.
    pub async fn outline(&self, by: Caller<'_>, id: &PushId, scope: Scope) -> Result<Arc<Outline>> {
        let (push, key) = (self.push(by, id).await?, (id.clone(), scope));
        if let Some(outline) = self.outlines.lock().get(&key) {
            return Ok(outline.clone());
        }
        let (report, reader) = (self.report(id).await?, self.reader(&push).await?);
        let outlines = self.outlines.clone();
        let work = move || {
            let outline = Arc::new(reader.outline(&push, &report, scope)?);
            if outline.files.iter().map(|it| 1 + it.versions.len()).sum::<usize>() <= MAX_KEPT_FILES
            {
                outlines.lock().put(key, outline.clone());
            }
            Ok(outline)
        };
        tokio::task::spawn_blocking(work).await?
    }

    /// The diffs of these files of a push.
    pub async fn batch(&self, by: Caller<'_>, id: &PushId, files: Vec<File>) -> Result<Batch> {
        let reader = self.reader(&self.push(by, id).await?).await?;
        let work = move || Ok(Batch { files: reader.contents(files)?, _permit: reader.permit });
        tokio::task::spawn_blocking(work).await?
    }

    /// What one page of a push's refs gain and lose, judged by the branches that the repository has now.
    pub async fn refs(
        &self,
        by: Caller<'_>,
        id: &PushId,
        offset: usize,
        limit: usize,
    ) -> Result<RefChanges> {
        let push = self.push(by, id).await?;
        let remote = self.forge.remote(&push.repository);
        let (outline, now) =
            tokio::try_join!(self.outline(by, id, Scope::Push), remote.refs(&[BRANCHES, TAGS]))?;
        let (report, reader) = (self.report(id).await?, self.reader(&push).await?);
        let work = move || {
            let (status, total) = (push.status(), push.updates.len());
            let page = offset.min(total)..offset.saturating_add(limit.min(MAX_REFS)).min(total);
            let are_upstream = status == Status::Landed;
            let tips = now.branches_after(if are_upstream { &[] } else { &push.updates });
            let branches = Branches { tips: &tips, default: now.default_branch(), are_upstream };
            let moves = reader.moves(&report, &push.updates[page.clone()])?;
            let histories = moves.histories(&branches, &reader.scanner).map_err(unreadable)?;
            let change = |(at, history): (usize, _)| {
                let is_held = status == Status::Held;
                RefChange::new(&push.updates[at], outline.refs[at], history, &now, is_held)
            };
            Ok(RefChanges { total, refs: page.zip(histories).map(change).collect() })
        };
        tokio::task::spawn_blocking(work).await?
    }

    /// One page of a push's changes, as text.
    pub async fn patches(&self, by: Caller<'_>, id: &PushId, query: PatchQuery) -> Result<Patches> {
        let push = self.push(by, id).await?;
        let mut names = Vec::from_iter(push.updates.iter().map(|update| update.name.as_str()));
        let mut scope = Scope::Push;
        if query.name.is_some() || query.bases == Bases::OldTips {
            let index = find_ref(&names, query.name.as_deref(), id)?;
            (scope, names) = (Scope::Ref(index, query.bases), vec![names[index]]);
        }
        let outline = self.outline(by, id, scope).await?;
        let (total, page) =
            outline.patches(query.renames, query.offset, query.limit.min(MAX_FILES));
        let batch = self.batch(by, id, page).await?;
        let patches = batch.files.iter().map(|it| it.patch(&names));
        Ok(Patches { total, patches: patches.collect() })
    }
}

/// The index of the ref of this full or short name, or of the only ref if no name is given.
fn find_ref(names: &[&str], wanted: Option<&str>, id: &PushId) -> Result<usize> {
    let is_meant =
        |name: &str| wanted.map(str::trim).is_none_or(|it| it == name || it == short_name(name));
    match Vec::from_iter((0..names.len()).filter(|&at| is_meant(names[at])))[..] {
        [only] => Ok(only),
        _ => Err(Kind::Invalid.error(format!(
            "Name one of the push's refs in full. `vaubaan push show {id}` lists them."
        ))),
    }
}
