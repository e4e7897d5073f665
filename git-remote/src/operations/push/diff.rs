//! What a stored push does to its refs and files, from any process and with an empty cache.

mod since;

use std::{
    fs,
    num::NonZeroUsize,
    ops::Range,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use lru::LruCache;
use pack_review::{Bases, Branches, DiffReader, Moves, Report, Scanner, Source};
use tokio::{
    sync::{OnceCell, Semaphore, SemaphorePermit},
    task::spawn_blocking,
};

use crate::{
    domain::{
        ForgeKind, Kind, PushId, RepoName, RepoPages, Result,
        diff::{Content, File, Outline, Packages, Patches, RefChange, RefChanges},
        push::{Caller, Objects, Push, Status, pruning},
        refs::{PUSHABLE, short_name},
    },
    forge::Forge,
    store::{self, Store},
};

/// The most files that one call may diff, and the most refs that one call may describe.
const MAX_FILES: usize = 100;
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

/// Which page of a push's refs or patches to show.
pub(crate) struct Selection {
    /// A pushed ref, by its full or short name.
    pub name: Option<String>,
    pub bases: Bases,
    pub offset: usize,
    pub limit: usize,
}

impl Selection {
    /// The scope, and the indexes of the updates in it. Without a name, `Bases::OldTips` is for the only ref.
    fn scope(&self, push: &Push) -> Result<(Scope, Range<usize>)> {
        let (all, wanted) = (0..push.updates.len(), self.name.as_deref().map(str::trim));
        if wanted.is_none() && self.bases == Bases::Usual {
            return Ok((Scope::Push, all));
        }
        let is_meant = |name: &str| wanted.is_none_or(|it| it == name || it == short_name(name));
        match Vec::from_iter(all.filter(|&at| is_meant(&push.updates[at].name)))[..] {
            [only] => Ok((Scope::Ref(only, self.bases), only..only + 1)),
            _ => Err(Kind::Invalid.error(format!(
                "Name one of the push's refs in full. `vaubaan push show {}` lists them.",
                push.id
            ))),
        }
    }
}

type OutlineCells = LruCache<(PushId, u32, Scope), Arc<OnceCell<Arc<Outline>>>>;

/// The outlines that were last asked for, or are being worked out. The outline of a push changes only
/// when it gains findings, so the count of those gains is in the key.
pub(crate) struct Outlines(Mutex<OutlineCells>);

impl Default for Outlines {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(KEPT_OUTLINES)))
    }
}

impl Outlines {
    fn lock(&self) -> MutexGuard<'_, OutlineCells> {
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
    pub outlines: Outlines,
}

/// Where one piece of work on a blocking thread finds the objects of a push.
struct Reader {
    pack: Option<fs::File>,
    source: Source,
    forge: ForgeKind,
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

    fn contents(&self, files: Vec<File>, with_packages: bool) -> Result<Vec<Content>> {
        let changes = Vec::from_iter(files.iter().map(|file| file.change.clone()));
        let mut reader = DiffReader::open(&changes, self.pack()?, &self.source)?;
        let content = |file: File| {
            let diff = reader.diff(&file.change);
            let found = with_packages.then(|| reader.packages(&file.lock_change())).flatten();
            let packages = found.map(|it| Packages::new(it, &file.change.path, &self.scanner));
            Content { packages, forge: self.forge, ..Content::new(file, diff, &self.scanner) }
        };
        Ok(files.into_iter().map(content).collect())
    }

    fn outline(&self, push: &Push, report: &Report, scope: Scope) -> Result<Outline> {
        let differences =
            |updates, bases| self.moves(report, updates)?.differences(bases).map_err(unreadable);
        let mut outline = match scope {
            Scope::Push => Outline::of_push(report, &differences(&push.updates, Bases::Usual)?),
            Scope::Ref(index, bases) => {
                let update = push.updates.get(index).map(std::slice::from_ref).unwrap_or_default();
                Outline::of_refs(report, &differences(update, bases)?)
            }
        };
        let to_rank = outline.to_rank();
        if to_rank.len() <= 1 {
            return Ok(outline.ranked(report, &[]));
        }
        let contents =
            self.contents(to_rank.into_iter().take(MAX_RANKED).cloned().collect(), false)?;
        outline.has_unread = contents.iter().any(|content| content.diff.is_err());
        let risky = contents.into_iter().filter(Content::is_risky);
        Ok(outline.ranked(report, &Vec::from_iter(risky.map(|it| it.file.change))))
    }
}

/// `pack-review` words a missing object for the pusher, and this is for a reader.
fn unreadable(cause: pack_review::Error) -> crate::domain::Error {
    match cause {
        pack_review::Error::Missing(_) => Kind::Invalid
            .error("The repository no longer has a commit of this push, or one that it builds on."),
        other => other.into(),
    }
}

fn refuse_pruned(push: &Push) -> Result<()> {
    push.pruned.as_ref().map_or(Ok(()), |it| Err(Kind::NotFound.error(pruning::note(it.at))))
}

impl Diffs {
    pub fn pages(&self, repository: &RepoName) -> RepoPages {
        self.forge.pages(repository)
    }

    /// The push, if the caller may see it and its objects were kept.
    async fn push(&self, by: Caller<'_>, id: &PushId) -> Result<Push> {
        let push = store::pushes::get_for(&mut self.store.read().await?, by, id).await?;
        refuse_pruned(&push)?;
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
        Ok(Reader { pack, source, forge: self.forge.kind(), scanner: self.scanner.clone(), permit })
    }

    async fn report(&self, id: &PushId) -> Result<Report> {
        store::reports::get(&mut self.store.read().await?, id).await
    }

    /// The files to show, in order. The work goes on if the caller gives up, and callers share it.
    pub async fn outline(
        self: &Arc<Self>,
        by: Caller<'_>,
        id: &PushId,
        scope: Scope,
    ) -> Result<Arc<Outline>> {
        let (diffs, push) = (self.clone(), self.push(by, id).await?);
        let key = (id.clone(), push.gains(), scope);
        let cell = self.outlines.lock().get_or_insert(key.clone(), Arc::default).clone();
        let shared = async move {
            let work = async || {
                let (report, reader) = (diffs.report(&push.id).await?, diffs.reader(&push).await?);
                spawn_blocking(move || reader.outline(&push, &report, scope).map(Arc::new)).await?
            };
            let outline = cell.get_or_try_init(work).await?.clone();
            let size: usize = outline.files.iter().map(|it| 1 + it.versions.len()).sum();
            if size > MAX_KEPT_FILES || outline.has_unread {
                diffs.outlines.lock().pop(&key);
            }
            Ok(outline)
        };
        tokio::spawn(shared).await?
    }

    /// The diffs of these files of a push.
    pub async fn batch(&self, by: Caller<'_>, id: &PushId, files: Vec<File>) -> Result<Batch> {
        let reader = self.reader(&self.push(by, id).await?).await?;
        let work =
            move || Ok(Batch { files: reader.contents(files, true)?, _permit: reader.permit });
        spawn_blocking(work).await?
    }

    /// What one page of a push's refs gain and lose, judged by the branches that the repository has now.
    pub async fn refs(
        self: &Arc<Self>,
        by: Caller<'_>,
        id: &PushId,
        wanted: Selection,
    ) -> Result<RefChanges> {
        let push = self.push(by, id).await?;
        let (scope, all) = wanted.scope(&push)?;
        let outline = self.outline(by, id, scope).await?;
        self.describe(push, all, &outline, wanted.offset, wanted.limit).await
    }

    /// Like `refs`, for a caller that has the outline of the whole push.
    pub async fn refs_in(
        &self,
        by: Caller<'_>,
        id: &PushId,
        outline: &Outline,
        offset: usize,
    ) -> Result<RefChanges> {
        self.describe(self.push(by, id).await?, 0..outline.refs.len(), outline, offset, MAX_REFS)
            .await
    }

    /// `outline` is that of the updates with the indexes `all`.
    async fn describe(
        &self,
        push: Push,
        all: Range<usize>,
        outline: &Outline,
        offset: usize,
        limit: usize,
    ) -> Result<RefChanges> {
        let both = push.updates[all.clone()].iter().cloned().zip(outline.refs.iter().copied());
        let (updates, bases): (Vec<_>, Vec<_>) =
            both.skip(offset).take(limit.min(MAX_REFS)).unzip();
        let now = self.forge.remote(&push.repository).refs(&PUSHABLE).await?;
        let (report, reader) = (self.report(&push.id).await?, self.reader(&push).await?);
        let work = move || {
            let (is_held, are_upstream) =
                (push.status() == Status::Held, push.status() == Status::Landed);
            let tips = now.branches_after(if are_upstream { &[] } else { &push.updates });
            let default = now.default_branch();
            let default_now = default.filter(|_| is_held).and_then(|name| now.tip(name));
            let branches = Branches { tips: &tips, default, are_upstream, default_now };
            let moves = reader.moves(&report, &updates)?;
            let histories = moves.histories(&branches, &reader.scanner).map_err(unreadable)?;
            let change =
                |((update, base), history)| RefChange::new(update, base, history, &now, is_held);
            let refs = updates.iter().zip(bases).zip(histories).map(change).collect();
            Ok(RefChanges { total: all.len(), refs })
        };
        spawn_blocking(work).await?
    }

    /// One page of a push's changes, as text. Without `renames`, a rename is a deletion and an addition.
    pub async fn patches(
        self: &Arc<Self>,
        by: Caller<'_>,
        id: &PushId,
        wanted: Selection,
        renames: bool,
    ) -> Result<Patches> {
        let push = self.push(by, id).await?;
        let (scope, all) = wanted.scope(&push)?;
        let names = Vec::from_iter(push.updates[all].iter().map(|update| update.name.as_str()));
        let outline = self.outline(by, id, scope).await?;
        let (total, page) = outline.patches(renames, wanted.offset, wanted.limit.min(MAX_FILES));
        let batch = self.batch(by, id, page).await?;
        Ok(Patches { total, patches: batch.files.iter().map(|it| it.patch(&names)).collect() })
    }
}
