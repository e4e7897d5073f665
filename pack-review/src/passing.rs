//! Tracks file versions that a push contains only *in passing*: in a new commit, but in no pushed tip.
//!
//! An approval covers the versions in a push's tips. The commits below the tips land too, and are
//! no longer new afterwards, so a later push could point a ref at one of them without any new
//! commit to review. To prevent that, a review reports its versions in passing, and the caller
//! passes those of approved pushes to later reviews as *distrusted* versions.
//!
//! What `in_passing` reports for a flagged file (one that a rule matched) that starts as A:
//!
//! | The new commits | Reported |
//! |---|---|
//! | Change it to B | Nothing: the tip has B |
//! | Change it to B, then to C | B |
//! | Change it to B, then back to A | B |
//! | Change it to B, to A, then to C | B only: A was there before the push |
//! | Change it to B, then to C, and another pushed ref ends at B | Nothing: a tip has each |
//! | Delete it, then add it again | Its absence, once for each new commit that lacks it |
//! | Create it as B (there is no A), then delete it | B |
//!
//! What `add_distrusted` adds to a ref's changes for a distrusted version B. The *boundary* is the
//! existing commits that the ref's new commits have as parents. The first row that fits applies:
//!
//! | Case | Added change |
//! |---|---|
//! | The default branch has B | None: every new branch starts with B |
//! | Neither the new tip nor the boundary has B | None |
//! | The old tip has B, or the same version as the new tip | None |
//! | The ref exists | From the old tip's version to the new tip's |
//! | The ref is new, and B is a file | From the default branch's version to the new tip's, if the tip has one and they differ |
//! | The ref is new, and B is an absence | From the deleted file to the new tip's version, if they differ |
//!
//! In the first two rows, a commit has a distrusted absence only if it is the commit that was
//! reported. In the third, any old tip that lacks the file has the absence.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::{
    Change, Entry, RepoPath, ReviewInput, Version,
    analysis::{Analysis, RefUpdate, append, default_tip, peel},
    bounds,
    changes::FoundChange,
    error::Result,
    facts::{ChangeFacts, Facts, NetChange, RefFacts, net_change_by_path},
    graph::Node,
};

type Versions = BTreeMap<RepoPath, Entry>;

impl Analysis {
    fn versions_at<'a>(
        &mut self,
        commits: impl Iterator<Item = Node>,
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Result<HashMap<Node, Versions>> {
        let commits = Vec::from_iter(BTreeSet::from_iter(commits));
        Ok(commits.iter().copied().zip(self.versions(&commits, paths)?).collect())
    }

    /// Adds a change for each path at which a ref takes on a distrusted version; see the second
    /// table above. The change spans from the old tip, or for a new ref from the default branch, so
    /// the reviewer sees the distrusted content and not only the edits on top of it.
    pub fn add_distrusted(
        &mut self,
        push: &ReviewInput,
        refs: &mut [RefFacts],
        found: &mut Vec<FoundChange>,
    ) -> Result<()> {
        if push.distrusted.is_empty() {
            return Ok(());
        }
        let paths = || push.distrusted.iter().map(|version| &version.path);
        let tip_and_boundary = |ref_update: &RefUpdate| {
            Vec::from_iter(ref_update.boundary.iter().copied().chain(ref_update.tip()))
        };
        let commits_of_refs: Vec<_> = self.ref_updates.iter().map(tip_and_boundary).collect();
        let default = default_tip(push).map(|tip| self.graph.node(tip));
        let at =
            self.versions_at(commits_of_refs.iter().flatten().copied().chain(default), paths())?;
        let has_version = |commit: &Node, version: &Version| {
            let there = at[commit].get(&version.path);
            match version.deleted_in {
                Some(deleted_in) => there.is_none() && self.graph.id(*commit) == deleted_in,
                None => there == Some(&version.entry),
            }
        };
        let mut affected = Vec::new();
        for (index, (ref_update, tip_and_boundary)) in
            self.ref_updates.iter().zip(&commits_of_refs).enumerate()
        {
            let all = push
                .distrusted
                .iter()
                .filter(|it| !default.is_some_and(|tip| has_version(&tip, it)));
            let versions = Vec::from_iter(
                all.filter(|it| tip_and_boundary.iter().any(|c| has_version(c, it))),
            );
            affected.extend(
                ref_update.tip().filter(|_| !versions.is_empty()).map(|tip| (index, tip, versions)),
            );
        }

        let olds: Vec<_> =
            affected.iter().filter_map(|(index, ..)| refs[*index].update.old).collect();
        let branches = push.branches.values().copied().collect();
        let olds = peel(&mut self.store, &mut self.graph, &olds, &branches)?;
        let olds = Vec::from_iter(olds.iter().map(|old| old.commit));
        let mut olds = self.versions(&olds, paths())?.into_iter();
        let on_default = default.map(|tip| &at[&tip]);
        for (index, tip, versions) in affected {
            let before = refs[index].update.old.and_then(|_| olds.next());
            let changes = versions
                .iter()
                .filter_map(|version| distrusted_change(version, &before, on_default, &at[&tip]));
            let changes: BTreeMap<_, _> = changes.map(|it| (it.path.clone(), it)).collect();
            let as_found =
                |change| FoundChange { change, parent_blobs: Vec::new(), blob_in_parent: true };
            append(&mut refs[index], found, changes.into_values().map(as_found).collect());
        }
        Ok(())
    }

    /// After a merge, or with several refs, the last change to a file may differ from the version
    /// in a tip. Adds the tip's version as a change, so that the reviewer sees it and an approval
    /// covers it. Returns whether any change was added.
    ///
    /// With several refs, only flagged files are checked, because the cost is refs times files.
    pub fn add_tip_versions(&mut self, facts: &mut Facts, flagged: &[u32]) -> Result<bool> {
        let has_merge = self.commits.iter().any(|&commit| self.graph.parents(commit).len() > 1);
        if !has_merge && self.ref_updates.len() == 1 {
            return Ok(false);
        }
        let change = |index: &u32| &facts.changes[*index as usize].change;
        let overall = net_change_by_path(facts.changes.iter().map(|it| &it.change));
        let mut paths: BTreeSet<_> = flagged.iter().map(|index| &change(index).path).collect();
        if self.ref_updates.len() == 1 {
            paths.extend(overall.iter().filter(|(_, net)| !net.contiguous).map(|(path, _)| *path));
        }
        if paths.is_empty() {
            return Ok(false);
        }
        let tips: Vec<_> = self.ref_updates.iter().map(RefUpdate::tip).collect();
        let at = self.versions_at(tips.iter().flatten().copied(), paths.iter().copied())?;
        let is_wanted = |change: &&Change| paths.contains(&change.path);
        let mut added = BTreeMap::new();
        for (index, (ref_facts, tip)) in facts.refs.iter().zip(tips).enumerate() {
            let Some(tip) = tip else { continue };
            let own = net_change_by_path(ref_facts.changes.iter().map(change).filter(is_wanted));
            for (path, NetChange { old, new: last, .. }) in own {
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
            facts.changes.push(ChangeFacts { change, content: None, hits: Vec::new() });
        }
        Ok(any)
    }

    /// The flagged versions and deletions that some new commit has and no pushed tip has; see the
    /// first table above.
    pub fn in_passing(&mut self, flagged: &[Change], facts: &Facts) -> Result<Vec<Version>> {
        let net = net_change_by_path(facts.changes.iter().map(|it| &it.change));
        let committed = flagged.iter().filter(|change| change.commit.is_some());
        let mut passing: BTreeSet<_> = committed.map(|change| (&change.path, change.new)).collect();
        passing.retain(|(path, version)| net[path].old != *version);
        if passing.is_empty() {
            return Ok(Vec::new());
        }
        let tips: Vec<_> = self.ref_updates.iter().filter_map(RefUpdate::tip).collect();
        let at = self.versions_at(tips.into_iter(), passing.iter().map(|(path, _)| *path))?;
        passing.retain(|(path, version)| at.values().all(|tip| tip.get(path) != version.as_ref()));

        let (mut versions, mut steps) = (Vec::new(), 0);
        for (path, version) in passing {
            let Some(entry) = version.or(net[path].old) else { continue };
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

    /// The new commits that delete `path`, and their descendants that do not add `path` again.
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

/// The change to the path of `version`, for a ref whose tip or boundary has that distrusted
/// version. `before` is the versions in the old tip, or `None` for a new ref.
fn distrusted_change(
    version: &Version,
    before: &Option<Versions>,
    on_default: Option<&Versions>,
    tip: &Versions,
) -> Option<Change> {
    let distrusted = version.deleted_in.is_none().then_some(version.entry);
    let new = tip.get(&version.path).copied();
    let old = match before {
        Some(before) => before.get(&version.path).copied(),
        None if version.deleted_in.is_some() => Some(version.entry),
        None => new.and(on_default).and_then(|versions| versions.get(&version.path)).copied(),
    };
    (old != distrusted && old != new).then(|| Change {
        path: version.path.clone(),
        commit: None,
        old,
        new,
    })
}
