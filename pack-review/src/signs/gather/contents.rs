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
        Basis, Content, Hit, Sign, ci, hidden_text, packages,
        weakened_test::{self, Difference, Inventory, Need},
    },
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
    tests: Vec<(usize, Difference)>,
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
                        has_new && packages::signs_of(path).iter().any(|&it| wants(it)),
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
        Self { context, steps, pending, hits: Vec::new(), tests: Vec::new(), fetches_unlikely }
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
                Task::Tests => files
                    .attempt(|| self.tests(step, at))
                    .map(|difference| self.tests.extend(difference.map(|it| (at, it)))),
                Task::WorkflowGain => files
                    .attempt(|| self.gains(&self.steps[step]))
                    .map(|hits| self.hits.extend(hits)),
            };
            self.pending.extend(done.is_none().then_some((task, step, at)));
            let found = self.hits.len() + self.tests.last().map_or(0, |(_, it)| it.len());
            files.store(|_| bounds::SIGNS.check_len(found));
        }
    }

    pub fn finish(mut self, hits: &mut Hits) -> Result<()> {
        self.tests.sort_by_key(|(at, _)| *at);
        let (changes, differences): (Vec<_>, Vec<_>) = self.tests.into_iter().unzip();
        let weakened = changes.into_iter().zip(weakened_test::hits(&differences));
        self.hits
            .extend(weakened.flat_map(|(at, hits)| hits.into_iter().map(move |hit| (at, hit))));
        bounds::SIGNS.check_len(self.hits.len())?;
        self.hits.into_iter().for_each(|(at, hit)| hits[at].push(Arc::new(hit)));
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

    fn packages(&self, step: &Step, at: usize) -> Option<Vec<Hit>> {
        let (path, tree) = (&self.context.paths[at], self.context.tree(step.commit));
        let olds = Vec::from_iter(self.old_versions(at).into_iter().map(|old| self.read(old)));
        let new = self.read(self.context.found[at].change.new)??;
        let olds: Vec<_> = olds.into_iter().collect::<Option<_>>()?;
        let mut each = olds.iter().map(|old| packages::hits(path, old.as_ref(), &new, &tree));
        let identity = |hit: &Hit| match &hit.basis {
            Basis::StillUnreadable => (hit.sign, Basis::Unreadable),
            basis => (hit.sign, basis.clone()),
        };
        let mut hits = each.next()?;
        hits.retain(|hit| self.context.wanted.contains(&hit.sign));
        for others in each {
            let others = HashSet::<_>::from_iter(others.iter().map(identity));
            hits.retain(|hit| others.contains(&identity(hit)));
        }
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

    fn gains(&self, step: &Step) -> Vec<(usize, Hit)> {
        let Context { found, paths, push, .. } = self.context;
        let changes = HashMap::<_, _>::from_iter(step.changes.iter().map(|&at| (&*paths[at], at)));
        let old = changes.iter().map(|(&path, &at)| (path, found[at].change.old)).collect();
        let before = Before { after: self.context.tree(step.commit), old };
        let changed = Vec::from_iter(before.old.keys().copied().filter(|path| ci::may_gain(path)));
        let gains = ci::gains(&before, &before.after, &changed, push.scope).into_iter();
        gains.filter_map(|(path, hit)| Some((*changes.get(path)?, hit))).collect()
    }
}
