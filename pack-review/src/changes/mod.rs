//! Finds changed paths by walking several commits' trees side by side.

mod plan;
mod walk;

use std::collections::{BTreeSet, HashSet};

use gix::bstr::ByteSlice;
pub(crate) use plan::Plan;

use crate::{Change, Filter, Oid, RepoPath, bounds, error::Result, store::Store};

/// A change, with what the content checks need to know about the commit's parents.
pub(crate) struct FoundChange {
    pub change: Change,
    /// The blobs that the parents have at this path.
    pub parent_blobs: Vec<Oid>,
    /// A parent has the new blob, at this path or at another path that the commit changes, as in an
    /// exact rename.
    pub blob_in_parent: bool,
}

#[derive(Default)]
pub(crate) struct Comparison {
    /// In path order.
    pub changes: Vec<FoundChange>,
    /// The commit's trees that no parent has at the same path.
    pub trees: Vec<Oid>,
}

/// Limits a comparison to some paths, and to the folders that contain those paths.
pub(crate) struct PathFilter<'a> {
    files: HashSet<&'a [u8]>,
    folders: HashSet<&'a [u8]>,
}

impl<'a> PathFilter<'a> {
    pub fn new(paths: impl IntoIterator<Item = &'a RepoPath>) -> Self {
        let files: HashSet<&[u8]> =
            paths.into_iter().map(|path| path.as_bstr().as_bytes()).collect();
        let folders =
            files.iter().flat_map(|&path| path.find_iter("/").map(|end| &path[..=end])).collect();
        Self { files, folders }
    }
}

/// Compares trees, and counts the work of all its calls against the review's bounds.
#[derive(Default)]
pub(crate) struct Comparer {
    usage: Usage,
    steps: u64,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    changes: u64,
    path_bytes: u64,
}

/// Refuses the push if its new commits change more than `limit` different paths.
pub(crate) fn check_paths(found: &[FoundChange], limit: u64) -> Result<()> {
    let paths: HashSet<_> = found.iter().map(|it| &it.change.path).collect();
    bounds::paths(limit).check_len(paths.len())
}

impl Comparer {
    /// Runs the comparison that each plan describes. The trees that any of the plans lacks are
    /// fetched together.
    pub fn compare(
        &mut self,
        store: &mut Store,
        plans: &[Plan],
        filter: Option<&PathFilter>,
    ) -> Result<Vec<Comparison>> {
        let mut results: Vec<Option<Comparison>> = plans.iter().map(|_| None).collect();
        loop {
            let mut missing = BTreeSet::new();
            for (plan, result) in
                plans.iter().zip(&mut results).filter(|(_, result)| result.is_none())
            {
                *result = walk::run(self, store, plan, filter, &mut missing)?;
            }
            if missing.is_empty() {
                return Ok(results.into_iter().flatten().collect());
            }
            missing.extend(store.later_trees.take());
            store.fetch_by_id(missing, Filter::NoBlobs)?;
        }
    }
}
