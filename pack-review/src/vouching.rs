//! Branches that vouch for only some of their commits.
//!
//! A commit is not new if a branch reaches it. A *limit* on a branch names the commit up to which that holds. With
//! limits, a commit is new unless some branch reaches it, and a branch without a limit or the commit of a limit does too.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Oid, ReviewInput,
    error::Result,
    graph::{Graph, Node},
    store::Store,
};

/// The most branches that are named only because they have the commits.
const MAX_NAMED: usize = 20;

/// For some branches, by their full names, the commit up to which each vouches. With `None`, or with a commit that
/// upstream lacks, the branch vouches for nothing.
pub type VouchesUpTo = BTreeMap<String, Option<Oid>>;

/// The commits of a push that a branch reaches, and that are new because of a limit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Unvouched {
    pub commits: BTreeSet<Oid>,
    /// Of the branches with a limit: the pushed ones, the default branch, and up to 20 that are known to have
    /// some of the commits.
    pub branches: BTreeSet<String>,
    /// The default branch has a limit.
    pub includes_default_branch: bool,
    /// One of the commits is among those for which the push is held or denied.
    pub is_at_fault: bool,
}

impl Unvouched {
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty()
    }
}

/// Marks as new the commits that `tips` reach and no branch vouches for. Those that no branch reaches must
/// have been marked already.
pub(crate) fn find_unvouched(
    push: &ReviewInput,
    limits: &VouchesUpTo,
    store: &mut Store,
    graph: &mut Graph,
    tips: &[Node],
) -> Result<Unvouched> {
    let (limited, whole): (BTreeMap<_, _>, BTreeMap<_, _>) = (push.branches.iter())
        .map(|(name, tip)| (name, *tip))
        .partition(|(name, tip)| limits.get(*name).is_some_and(|limit| *limit != Some(*tip)));
    if limited.is_empty() {
        return Ok(Unvouched::default());
    }
    let up_to = BTreeSet::from_iter(limited.keys().filter_map(|name| limits[*name]));
    let commits = graph.find_new_below(store, tips, whole.into_values().collect(), up_to)?;
    if commits.is_empty() {
        return Ok(Unvouched::default());
    }
    let has_some = graph.known_to_reach(&commits);
    let holders = limited.iter().filter(|(_, tip)| has_some.contains(&graph.node(**tip)));
    let mut branches =
        BTreeSet::from_iter(holders.take(MAX_NAMED).map(|(name, _)| (*name).clone()));
    let involved = push.commands.iter().map(|it| &it.name).chain(&push.default_branch);
    branches.extend(involved.filter(|name| limited.contains_key(name)).cloned());
    Ok(Unvouched {
        commits: commits.into_iter().map(|commit| graph.id(commit)).collect(),
        includes_default_branch: push.default_branch.iter().any(|it| limited.contains_key(it)),
        branches,
        is_at_fault: false,
    })
}
