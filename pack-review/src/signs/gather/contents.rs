//! Gives each change's versions to the signs that compare them: all but `ci-reach` and
//! `ci-runs-project`.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{Context, Hits, trees::Before};
use crate::{
    Entry, Oid, bounds,
    error::Result,
    signs::{
        Content, Hit, Sign, ci, hidden_text, packages,
        weakened_test::{self, Difference, Inventory, Need},
    },
    text::file_name,
};

/// The most files, among those that one commit deletes, that are searched for hidden text that the
/// commit adds.
const MAX_DELETED: usize = 100;
/// The most old versions that are fetched although they are unlikely to have tests.
const MAX_UNLIKELY: usize = 200;

/// The changes of one new commit, or the differences that one ref's tip brings without a commit.
struct Step {
    /// The commit that has the files after the changes.
    commit: Oid,
    changes: Vec<usize>,
    /// The changes that delete a file, by the file's blob.
    deletions: BTreeMap<Oid, usize>,
}

#[derive(Clone, Copy)]
enum Task {
    HiddenText,
    Packages,
    Tests,
    /// For all changes of the step.
    WorkflowGain,
}

pub(super) struct Contents<'a, 's> {
    context: &'a Context<'a, 's>,
    steps: Vec<Step>,
    /// Each with its step and its change.
    pending: Vec<(Task, usize, usize)>,
    hits: Vec<(usize, Hit)>,
    tests: BTreeMap<usize, Difference>,
    /// The tests, marks and floors in `tests`.
    test_items: usize,
    /// For each file of the package signs that the push deletes, the first change that does so.
    deleted: HashMap<&'a str, usize>,
    /// Whether an old version is fetched where it is unlikely to have tests.
    fetches_unlikely: bool,
}

fn blob(entry: Option<Entry>) -> Option<Entry> {
    entry.filter(|entry| !entry.is_submodule())
}

fn steps(context: &Context) -> Vec<Step> {
    let mut by_commit = BTreeMap::<_, Vec<_>>::new();
    for (index, found) in context.found.iter().enumerate() {
        found.change.commit.iter().for_each(|&it| by_commit.entry(it).or_default().push(index));
    }
    let of_tips = context.refs.iter().zip(context.push.commits).filter_map(|(facts, commits)| {
        let latest_first = facts.changes.iter().rev().map(|&at| at as usize);
        let own = latest_first.take_while(|&at| context.found[at].change.commit.is_none());
        Some((commits.tip?, Vec::from_iter(own)))
    });
    let step = |(commit, changes): (Oid, Vec<usize>)| {
        let deleted = changes.iter().filter(|&&at| context.found[at].change.new.is_none());
        let deletions =
            deleted.filter_map(|&at| Some((blob(context.found[at].change.old)?.id, at)));
        Step { commit, deletions: deletions.collect(), changes }
    };
    by_commit.into_iter().chain(of_tips).map(step).collect()
}

impl<'a, 's> Contents<'a, 's> {
    pub fn new(context: &'a Context<'a, 's>) -> Self {
        let (steps, mut pending) = (steps(context), Vec::new());
        let wants = |sign| context.wanted.contains(&sign);
        for (step, Step { changes, .. }) in steps.iter().enumerate() {
            for &at in changes {
                let (path, has_new) =
                    (&context.paths[at], blob(context.found[at].change.new).is_some());
                let tasks = [
                    (Task::HiddenText, has_new && wants(Sign::HiddenText)),
                    (
                        Task::Packages,
                        (has_new || packages::is_settings(path))
                            && packages::signs_of(path).iter().any(|&it| wants(it)),
                    ),
                    (Task::Tests, wants(Sign::WeakenedTest) && weakened_test::reads(path)),
                ];
                pending
                    .extend(tasks.into_iter().filter(|it| it.1).map(|(task, _)| (task, step, at)));
            }
            let gain = changes
                .iter()
                .find(|&&at| wants(Sign::WorkflowGain) && ci::may_gain(&context.paths[at]));
            pending.extend(gain.map(|&at| (Task::WorkflowGain, step, at)));
        }
        pending.sort_by_cached_key(|&(_, _, at)| {
            let new = blob(context.found[at].change.new)?;
            Some((context.files.store(|store| Ok(store.blob(new.id).ok()))??.read_order, at))
        });
        // A mere warning is not worth a request on a push that is otherwise served from the cache.
        let tests = pending.iter().filter(|(task, ..)| matches!(task, Task::Tests)).count();
        let is_cold = context.files.store(|store| Ok(store.is_cold)) == Some(true);
        let fetches_unlikely = context.push.scope.policy.stops_on(Sign::WeakenedTest)
            || (is_cold && tests <= MAX_UNLIKELY);
        let deleted = context.paths.iter().enumerate().rev().filter_map(|(at, path)| {
            let is_deleted =
                context.found[at].change.new.is_none() && !packages::signs_of(path).is_empty();
            is_deleted.then_some((&**path, at))
        });
        let (hits, tests, deleted) = (Vec::new(), BTreeMap::new(), deleted.collect());
        Self { context, steps, pending, hits, tests, test_items: 0, deleted, fetches_unlikely }
    }

    /// Runs the pending tasks. Those that miss an object stay pending.
    pub fn attempt(&mut self) {
        for (task, step, at) in std::mem::take(&mut self.pending) {
            let (files, of_change) = (self.context.files, |hit| (at, hit));
            let done = match task {
                Task::HiddenText => files
                    .attempt(|| self.hidden_text(&self.steps[step], at))
                    .map(|hits| self.hits.extend(hits.into_iter().flatten().map(of_change))),
                Task::Packages => files
                    .attempt(|| self.packages(&self.steps[step], at))
                    .map(|hits| self.hits.extend(hits.into_iter().flatten().map(of_change))),
                Task::Tests => files.attempt(|| self.tests(step, at)).map(|difference| {
                    self.test_items += difference.as_ref().map_or(0, Difference::len);
                    self.tests.extend(difference.map(|it| (at, it)));
                }),
                Task::WorkflowGain => files
                    .attempt(|| self.gains(&self.steps[step]))
                    .map(|hits| self.hits.extend(hits)),
            };
            self.pending.extend(done.is_none().then_some((task, step, at)));
            files.store(|_| bounds::SIGNS.check_len(self.hits.len() + self.test_items));
        }
    }

    pub fn finish(self, hits: &mut Hits) -> Result<()> {
        self.hits.into_iter().for_each(|(at, hit)| hits[at].push(Arc::new(hit)));
        // A test must reappear on the ref that loses it.
        let (mut seen, mut items) = (HashSet::new(), 0);
        for facts in
            self.context.refs.iter().filter(|it| !self.tests.is_empty() && seen.insert(&it.changes))
        {
            let own =
                facts.changes.iter().filter_map(|&at| self.tests.get_key_value(&(at as usize)));
            let (changes, differences): (Vec<usize>, Vec<_>) = own.unzip();
            bounds::REF_ITEMS
                .spend(&mut items, differences.iter().map(|it| it.len() as u64).sum())?;
            for (at, found) in changes.into_iter().zip(weakened_test::hits(&differences)) {
                if hits[at].iter().all(|hit| hit.sign != Sign::WeakenedTest) {
                    hits[at].extend(found.into_iter().map(Arc::new));
                }
            }
        }
        Ok(())
    }

    /// The versions that a change is compared with. A merge that joins its parents' edits has what
    /// is new to all of them. A merge that takes one parent's version undoes another's.
    fn old_versions(&self, at: usize) -> Vec<Option<Entry>> {
        let found = &self.context.found[at];
        let (old, mut parents) = (blob(found.change.old), found.parent_blobs.clone());
        parents.dedup();
        if parents.is_empty() || found.change.new.is_none_or(|new| parents.contains(&new.id)) {
            return vec![old];
        }
        let entry = |id| old.filter(|old| old.id == id).or(Some(Entry { mode: 0o100644, id }));
        parents.into_iter().map(entry).collect()
    }

    /// The outer `None` is a file that must be fetched first, and the inner one a version that
    /// does not exist.
    fn read(&self, version: Option<Entry>) -> Option<Option<Content>> {
        match version {
            None => Some(None),
            Some(entry) if entry.is_link() => Some(Some(Err("is a symbolic link".to_owned()))),
            Some(entry) => self.context.files.read(entry.id).map(Some),
        }
    }

    /// What an added file of the package signs is compared with: the version that the push deleted at
    /// its path, or the file of its name that its commit moves. A move to the top folder can make a
    /// fixture the project's own manifest, so that file counts as new.
    fn earlier_version(&self, step: &Step, at: usize) -> Option<Entry> {
        let Context { found, paths, .. } = self.context;
        let (path, new) = (&*paths[at], found[at].change.new?);
        let has_name =
            |from: &&usize| path.contains('/') && file_name(&paths[**from]) == file_name(path);
        let exact = step.deletions.get(&new.id).filter(has_name);
        let moved = exact.or_else(|| step.deletions.values().take(MAX_DELETED).find(has_name));
        let deleted = self.deleted.get(path).filter(|&&deletion| deletion < at);
        blob(found[*deleted.or(moved)?].change.old)
    }

    fn packages(&self, step: &Step, at: usize) -> Option<Vec<Hit>> {
        let (path, tree) = (&self.context.paths[at], self.context.tree(step.commit));
        let olds = self.old_versions(at).into_iter();
        let olds = Vec::from_iter(
            olds.map(|old| self.read(old.or_else(|| self.earlier_version(step, at)))),
        );
        // A deleted file of settings is read as an empty one.
        let new = self.read(blob(self.context.found[at].change.new))?.unwrap_or(Ok(Arc::default()));
        let olds: Vec<_> = olds.into_iter().collect::<Option<_>>()?;
        let mut each = olds.iter().map(|old| packages::hits(path, old.as_ref(), &new, &tree));
        let mut hits = each.next()?;
        for mut others in each {
            if others.iter().any(|hit| !hit.can_stop()) {
                std::mem::swap(&mut hits, &mut others);
            }
            let others = HashSet::<_>::from_iter(others.iter().map(|hit| (hit.sign, &hit.basis)));
            hits.retain(|hit| !hit.can_stop() || others.contains(&(hit.sign, &hit.basis)));
        }
        hits.retain(|hit| self.context.wanted.contains(&hit.sign));
        Some(hits)
    }

    fn hidden_text(&self, step: &Step, at: usize) -> Option<Vec<Hit>> {
        let Context { files, found, paths, .. } = self.context;
        let (change, path) = (&found[at].change, &*paths[at]);
        let new = change.new?.id;
        let mut hits = Vec::from_iter(hidden_text::in_name(path).filter(|_| change.old.is_none()));
        let renamed = step.deletions.get(&new).map(|&from| &*paths[from]);
        if change.old.is_some_and(|old| old.id == new)
            || renamed.is_some_and(|from| hidden_text::allows_all_of(path, from))
            || files.stream(new, |it| hidden_text::facts(path, it))?.is_empty()
        {
            return Some(hits);
        }
        let olds = self.old_versions(at).into_iter().flatten().map(|old| (old.id, path));
        let deleted = step.deletions.iter().map(|(&id, &from)| (id, &*paths[from]));
        let mut known = HashSet::new();
        for (old, path) in olds.chain(deleted.take(MAX_DELETED).filter(|_| change.old.is_none())) {
            known.extend(files.stream(old, |it| hidden_text::facts(path, it)).unwrap_or_default());
        }
        hits.extend(files.stream(new, |it| hidden_text::hits(path, it, &known))?);
        Some(hits)
    }

    fn tests(&self, step: usize, at: usize) -> Option<Difference> {
        let (path, change) = (&*self.context.paths[at], &self.context.found[at].change);
        let inventory = |version: Option<Entry>| {
            let content = self.read(version.filter(|it| !it.is_link()))?;
            Some(content.map(|content| Inventory::of(path, &content)))
        };
        let new = inventory(blob(change.new))?;
        let olds = self.old_versions(at);
        let at_hand = || olds.iter().flatten().all(|old| self.context.files.has_blob(old.id));
        match weakened_test::need_of_old_version(path, new.as_ref()) {
            Need::None => return None,
            Need::Unlikely if !self.fetches_unlikely && !at_hand() => return None,
            Need::Unlikely | Need::Likely => {}
        }
        let olds = Vec::from_iter(olds.into_iter().map(inventory));
        Difference::new(path, step, olds.into_iter().collect::<Option<_>>()?, new)
    }

    /// A merge gains in a file only if it does so against each parent's version.
    fn gains(&self, step: &Step) -> Vec<(usize, Hit)> {
        let Context { paths, push, .. } = self.context;
        let changes = BTreeMap::from_iter(
            step.changes.iter().map(|&at| (&*paths[at], (at, self.old_versions(at)))),
        );
        let changed = Vec::from_iter(changes.keys().copied().filter(|path| ci::may_gain(path)));
        let against = |parent: usize| {
            let old =
                changes.iter().map(|(&path, (_, olds))| (path, olds[parent.min(olds.len() - 1)]));
            let before = Before { after: self.context.tree(step.commit), old: old.collect() };
            ci::gains(&before, &before.after, &changed, push.scope)
        };
        let mut gains = against(0);
        for parent in 1..changed.iter().map(|path| changes[path].1.len()).max().unwrap_or(0) {
            let others = HashSet::<_>::from_iter(against(parent).into_iter().map(|(path, _)| path));
            gains.retain(|(path, _)| others.contains(path));
        }
        gains.into_iter().filter_map(|(path, hit)| Some((changes.get(path)?.0, hit))).collect()
    }
}
