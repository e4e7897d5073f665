//! An approval vouches for a push's tips, not for the commits below them.
//!
//! So a review must know which flagged versions its tips really hold, which it holds only in
//! passing, and whether it builds on one that an earlier push held in passing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::{
    Change, Entry, Push, RepoPath, Version, bounds,
    changes::Found,
    error::Result,
    facts::{Chain, ChangeFacts, Facts, RefFacts, chains},
    graph::Node,
    survey::{Move, Survey, append, default_tip, peel},
};

type Versions = BTreeMap<RepoPath, Entry>;

impl Survey {
    fn versions_at<'a>(
        &mut self,
        commits: impl Iterator<Item = Node>,
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Result<HashMap<Node, Versions>> {
        let commits = Vec::from_iter(BTreeSet::from_iter(commits));
        Ok(commits.iter().copied().zip(self.versions(&commits, paths)?).collect())
    }

    /// A ref changes a path if its tip, or a commit that it builds on, holds a distrusted version
    /// that its old tip did not. Then all that is in the file is new, not only the edits on top.
    ///
    /// A version that the default branch holds is no longer in doubt: every other branch starts with it.
    pub fn add_distrusted(
        &mut self,
        push: &Push,
        refs: &mut [RefFacts],
        found: &mut Vec<Found>,
    ) -> Result<()> {
        if push.distrusted.is_empty() {
            return Ok(());
        }
        let paths = || push.distrusted.iter().map(|version| &version.path);
        let ground = |one: &Move| Vec::from_iter(one.boundary.iter().copied().chain(one.tip()));
        let grounds: Vec<_> = self.moves.iter().map(ground).collect();
        let default = default_tip(push).map(|tip| self.graph.node(tip));
        let at = self.versions_at(grounds.iter().flatten().copied().chain(default), paths())?;
        let holds = |commit: &Node, version: &Version| {
            let there = at[commit].get(&version.path);
            match version.deleted_in {
                Some(deleted_in) => there.is_none() && self.graph.id(*commit) == deleted_in,
                None => there == Some(&version.entry),
            }
        };
        let mut met = Vec::new();
        for (index, (one, ground)) in self.moves.iter().zip(&grounds).enumerate() {
            let all =
                push.distrusted.iter().filter(|it| !default.is_some_and(|tip| holds(&tip, it)));
            let versions = Vec::from_iter(all.filter(|it| ground.iter().any(|c| holds(c, it))));
            met.extend(
                one.tip().filter(|_| !versions.is_empty()).map(|tip| (index, tip, versions)),
            );
        }

        let olds: Vec<_> = met.iter().filter_map(|(index, ..)| refs[*index].update.old).collect();
        let branches = push.branches.values().copied().collect();
        let olds = peel(&mut self.store, &mut self.graph, &olds, &branches)?;
        let olds = Vec::from_iter(olds.iter().map(|old| old.commit));
        let mut olds = self.versions(&olds, paths())?.into_iter();
        for (index, tip, versions) in met {
            let before = refs[index].update.old.and_then(|_| olds.next());
            let revived =
                versions.iter().filter_map(|version| revival(version, &before, &at[&tip]));
            let revived: BTreeMap<_, _> = revived.map(|it| (it.path.clone(), it)).collect();
            let as_found = |change| Found { change, before: Vec::new(), inherited: true };
            append(&mut refs[index], found, revived.into_values().map(as_found).collect());
        }
        Ok(())
    }

    /// After a merge, or with several refs, a file's last change need not be what a tip holds. Adds
    /// that version as a change, so that it is shown and vouched for. True if any was.
    ///
    /// With several refs it does so for flagged files only, as the work is that of refs times files.
    pub fn add_tip_versions(&mut self, facts: &mut Facts, flagged: &[u32]) -> Result<bool> {
        let has_merge = self.commits.iter().any(|&commit| self.graph.parents(commit).len() > 1);
        if !has_merge && self.moves.len() == 1 {
            return Ok(false);
        }
        let change = |index: &u32| &facts.changes[*index as usize].change;
        let overall = chains(facts.changes.iter().map(|it| &it.change));
        let mut paths: BTreeSet<_> = flagged.iter().map(|index| &change(index).path).collect();
        if self.moves.len() == 1 {
            paths
                .extend(overall.iter().filter(|(_, chain)| !chain.unbroken).map(|(path, _)| *path));
        }
        if paths.is_empty() {
            return Ok(false);
        }
        let tips: Vec<_> = self.moves.iter().map(Move::tip).collect();
        let at = self.versions_at(tips.iter().flatten().copied(), paths.iter().copied())?;
        let is_wanted = |change: &&Change| paths.contains(&change.path);
        let mut added = BTreeMap::new();
        for (index, (of_ref, tip)) in facts.refs.iter().zip(tips).enumerate() {
            let Some(tip) = tip else { continue };
            let own = chains(of_ref.changes.iter().map(change).filter(is_wanted));
            for (path, Chain { old, new: last, .. }) in own {
                let new = at[&tip].get(path).copied();
                if new != old && (new != last || new != overall[path].new) {
                    added.insert((index, path.clone()), (old, new));
                }
            }
        }
        bounds::CHANGES.check_len(facts.changes.len() + added.len())?;
        let any = !added.is_empty();
        for ((index, path), (old, new)) in added {
            facts.refs[index].changes.push(facts.changes.len() as u32);
            let change = Change { path, commit: None, old, new };
            facts.changes.push(ChangeFacts { change, content: None });
        }
        Ok(any)
    }

    /// The flagged versions and deletions that some new commit has, and no pushed tip.
    pub fn in_passing(&mut self, flagged: &[Change], facts: &Facts) -> Result<Vec<Version>> {
        let chains = chains(facts.changes.iter().map(|it| &it.change));
        let committed = flagged.iter().filter(|change| change.commit.is_some());
        let mut passing: BTreeSet<_> = committed.map(|change| (&change.path, change.new)).collect();
        passing.retain(|(path, version)| chains[path].old != *version);
        if passing.is_empty() {
            return Ok(Vec::new());
        }
        let tips: Vec<_> = self.moves.iter().filter_map(Move::tip).collect();
        let at = self.versions_at(tips.into_iter(), passing.iter().map(|(path, _)| *path))?;
        passing.retain(|(path, version)| at.values().all(|tip| tip.get(path) != version.as_ref()));

        let (mut versions, mut steps) = (Vec::new(), 0);
        for (path, version) in passing {
            let Some(entry) = version.or(chains[path].old) else { continue };
            let version_in = |deleted_in| Version { path: path.clone(), entry, deleted_in };
            if version.is_some() {
                versions.push(version_in(None));
                continue;
            }
            bounds::TREE_STEPS
                .spend(&mut steps, (facts.changes.len() + facts.commits.len()) as u64)?;
            let without = self.commits_without(path, facts);
            versions.extend(without.into_iter().map(|it| version_in(Some(self.graph.id(it)))));
            bounds::IN_PASSING.check_len(versions.len())?;
        }
        Ok(versions)
    }

    /// The new commits that delete `path`, and those that follow them without bringing it back.
    fn commits_without(&self, path: &RepoPath, facts: &Facts) -> BTreeSet<Node> {
        let changes = facts.changes.iter().map(|it| &it.change).filter(|it| it.path == *path);
        let deletes: HashMap<_, _> = changes.map(|it| (it.commit, it.new.is_none())).collect();
        let mut without = HashSet::new();
        for &commit in &self.commits {
            let inherits = || self.graph.parents(commit).iter().any(|it| without.contains(it));
            if deletes.get(&Some(self.graph.id(commit))).copied().unwrap_or_else(inherits) {
                without.insert(commit);
            }
        }
        without.into_iter().collect()
    }
}

/// What a ref that has met a distrusted version does to its path. `before` is `None` for a new ref.
fn revival(version: &Version, before: &Option<Versions>, tip: &Versions) -> Option<Change> {
    let distrusted = version.deleted_in.is_none().then_some(version.entry);
    let old = match before {
        Some(before) => before.get(&version.path).copied(),
        None => version.deleted_in.map(|_| version.entry),
    };
    let new = tip.get(&version.path).copied();
    (old != distrusted && old != new).then(|| Change {
        path: version.path.clone(),
        commit: None,
        old,
        new,
    })
}
