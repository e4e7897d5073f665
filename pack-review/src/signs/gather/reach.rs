//! Matches the changes of each ref against the exposed jobs: `ci-reach` and `ci-runs-project`.
//!
//! The jobs of three kinds of commit count for a ref:
//!
//! | Commit | Why |
//! |---|---|
//! | The new tip | The push starts its workflows |
//! | Each existing commit that the ref builds on | A new commit below the tip can only run other files than these if it changes a workflow or a file in their reach |
//! | The default branch's tip | A pull request starts its workflows with the ref's code |

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::{Context, Exposures, Hits, RefCommits, exposures::Waiting};
use crate::{
    Change, Entry, Exposure, Oid,
    facts::RefFacts,
    object::FOLDER,
    signs::{Hit, Sign, Tree, ci::Jobs},
};

/// The hits about files that a ref does not change, and the changes that its merges bring in reach.
type RefHits = (Vec<Hit>, Vec<(Change, Hit)>);

pub(super) struct Reach<'a, 's> {
    context: &'a Context<'a, 's>,
    known: Exposures,
    /// `None` until the commit's files have been read.
    exposures: BTreeMap<Oid, Option<Arc<Exposure>>>,
}

impl<'a, 's> Reach<'a, 's> {
    pub fn new(context: &'a Context<'a, 's>, known: Exposures) -> Self {
        let mut reach = Self { context, known, exposures: BTreeMap::new() };
        let commits = reach.refs().flat_map(|(facts, commits)| reach.counting(facts, commits));
        let merges = reach.refs().flat_map(|(_, commits)| reach.joining_merges(commits));
        let commits = commits.map(|(commit, _)| commit).chain(merges.copied());
        reach.exposures = commits.map(|commit| (commit, None)).collect();
        reach
    }

    fn refs(&self) -> impl Iterator<Item = (&'a RefFacts, &'a RefCommits)> + use<'a> {
        self.context.refs.iter().zip(self.context.push.commits)
    }

    /// The sign under which a file that hides jobs is reported.
    fn sign(&self) -> Option<Sign> {
        [Sign::CiReach, Sign::CiRunsProject].into_iter().find(|it| self.context.wanted.contains(it))
    }

    /// The commits of the table above, the tip first.
    fn counting(&self, facts: &RefFacts, commits: &RefCommits) -> Vec<(Oid, Jobs)> {
        if self.sign().is_none() || (facts.changes.is_empty() && commits.boundary.len() < 2) {
            return Vec::new();
        }
        let own = commits.tip.iter().chain(&commits.boundary).map(|&it| (it, Jobs::All));
        own.chain(self.context.push.default_tip.map(|it| (it, Jobs::OfDefaultBranch))).collect()
    }

    /// The merges that can join different existing commits.
    fn joining_merges(&self, commits: &'a RefCommits) -> &'a [Oid] {
        let counts = commits.boundary.len() > 1 && self.context.wanted.contains(&Sign::CiReach);
        if counts { &commits.merges } else { &[] }
    }

    pub fn attempt(&mut self) {
        let mut waiting = Waiting::default();
        for (&commit, exposure) in self.exposures.iter_mut().filter(|(_, it)| it.is_none()) {
            *exposure =
                self.known.of(self.context.tree(commit), self.context.push.scope, &mut waiting);
        }
    }

    fn at(&self, commit: Oid) -> Option<&Arc<Exposure>> {
        self.exposures.get(&commit)?.as_ref()
    }

    /// The different exposures that count for a ref.
    fn of_ref(&self, facts: &RefFacts, commits: &RefCommits) -> Vec<(&Exposure, Jobs)> {
        let mut seen = HashSet::new();
        let all = self.counting(facts, commits).into_iter();
        let all = all.filter_map(|(commit, jobs)| Some((self.at(commit)?, jobs)));
        all.filter(|(it, _)| seen.insert(Arc::as_ptr(it))).map(|(it, jobs)| (&**it, jobs)).collect()
    }

    pub fn add_hits(&self, hits: &mut Hits) {
        // Every source file has the same `ci-runs-project` hit, so those share one copy.
        let mut shared = HashMap::<String, Arc<Hit>>::new();
        for (facts, commits) in self.refs() {
            let mut exposures = self.of_ref(facts, commits);
            exposures.retain(|(it, _)| !it.jobs.is_empty());
            for &index in facts.changes.iter().filter(|_| !exposures.is_empty()) {
                let (path, hits) = (&self.context.paths[index as usize], &mut hits[index as usize]);
                let lacks = |hits: &[Arc<Hit>], sign| {
                    self.context.wanted.contains(&sign) && hits.iter().all(|it| it.sign != sign)
                };
                if lacks(hits, Sign::CiReach) {
                    hits.extend(
                        exposures.iter().find_map(|(it, jobs)| it.reach(path, *jobs)).map(Arc::new),
                    );
                }
                if lacks(hits, Sign::CiRunsProject)
                    && let Some(hit) =
                        exposures.iter().find_map(|(it, jobs)| it.runs_project(path, *jobs))
                {
                    hits.push(
                        shared.entry(hit.text.clone()).or_insert_with(|| Arc::new(hit)).clone(),
                    );
                }
            }
            for (index, hit) in self.newly_unreadable(facts, commits) {
                hits[index as usize].push(Arc::new(hit));
            }
        }
    }

    /// The changes after which the tip has an unreadable file that the boundary could read.
    fn newly_unreadable(&self, facts: &RefFacts, commits: &RefCommits) -> Vec<(u32, Hit)> {
        let (Some(sign), Some(tip)) = (self.sign(), commits.tip.and_then(|it| self.at(it))) else {
            return Vec::new();
        };
        // A ref without new commits has its tip as its boundary, which tells nothing of the old version.
        let before = commits.boundary.iter().filter(|it| Some(**it) != commits.tip);
        let before = before.filter_map(|&it| self.at(it)).flat_map(|it| &it.unreadable);
        let before = HashSet::<_>::from_iter(before.map(|file| &file.path));
        let new = tip.unreadable.iter().filter(|file| !before.contains(&file.path));
        let new = HashMap::<_, _>::from_iter(new.map(|file| (file.path.as_str(), &file.why)));
        let hit = |&index: &u32| {
            let path = &*self.context.paths[index as usize];
            Some((index, Hit::unreadable(sign, path, new.get(path)?, false)))
        };
        facts.changes.iter().filter(|_| !new.is_empty()).filter_map(hit).collect()
    }

    pub fn of_refs(&self) -> Vec<RefHits> {
        let of_ref = |(facts, commits)| {
            (self.still_unreadable(facts, commits), self.brought_by_merge(facts, commits))
        };
        self.refs().map(of_ref).collect()
    }

    fn still_unreadable(&self, facts: &RefFacts, commits: &RefCommits) -> Vec<Hit> {
        let Some(sign) = self.sign() else { return Vec::new() };
        let new = self.newly_unreadable(facts, commits);
        let new =
            HashSet::<_>::from_iter(new.iter().map(|(at, _)| &*self.context.paths[*at as usize]));
        let files = self.of_ref(facts, commits).into_iter().flat_map(|(it, _)| &it.unreadable);
        let files = files.filter(|file| !new.contains(file.path.as_str()));
        let files = BTreeMap::from_iter(files.map(|file| (&file.path, &file.why)));
        files.into_iter().map(|(path, why)| Hit::unreadable(sign, path, why, true)).collect()
    }

    /// A merge can join one side's job with the other side's version of a file that the job runs,
    /// although no new commit changes either. That version may have landed while nothing ran it.
    /// So it counts as a change from the version that the job had, unless an exposed job already
    /// runs the same version on some side.
    fn brought_by_merge(&self, facts: &RefFacts, commits: &RefCommits) -> Vec<(Change, Hit)> {
        let merges = self.joining_merges(commits).iter().filter_map(|&it| Some((it, self.at(it)?)));
        let merges = Vec::from_iter(merges.filter(|(_, exposure)| !exposure.jobs.is_empty()));
        let changes = facts.changes.iter().filter(|_| !merges.is_empty()).map(|&at| at as usize);
        let version = |at: usize| (&*self.context.paths[at], self.context.found[at].change.new);
        let (mut judged, mut brought) = (HashSet::<_>::from_iter(changes.map(version)), Vec::new());
        for (merge, exposure) in merges {
            let paths = BTreeSet::from_iter(exposure.jobs.iter().flat_map(|job| &job.files));
            self.context.tree(merge).spend(paths.len());
            for path in paths {
                let new = self.file(merge, path);
                if !judged.insert((path.as_str(), new)) {
                    continue;
                }
                let Some(old) = self.replaced_version(commits, path, new) else { continue };
                let change = Change { path: path.as_bytes().into(), commit: Some(merge), old, new };
                brought.extend(exposure.reach(path, Jobs::All).map(|hit| (change, hit)));
            }
        }
        brought
    }

    fn file(&self, commit: Oid, path: &str) -> Option<Entry> {
        self.context.tree(commit).entry(path).filter(|entry| entry.mode != FOLDER)
    }

    /// The version of `path` that an exposed job runs on the boundary, if none runs `new` there.
    fn replaced_version(
        &self,
        commits: &RefCommits,
        path: &str,
        new: Option<Entry>,
    ) -> Option<Option<Entry>> {
        let runs = |commit, jobs| self.at(commit).is_some_and(|it| it.reach(path, jobs).is_some());
        if self.context.push.default_tip.is_some_and(|tip| runs(tip, Jobs::OfDefaultBranch)) {
            return None;
        }
        let sides = commits.boundary.iter().filter(|&&side| runs(side, Jobs::All));
        let olds = Vec::from_iter(sides.map(|&side| self.file(side, path)));
        olds.last().copied().filter(|_| !olds.contains(&new))
    }
}
