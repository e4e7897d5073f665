//! Finds changed paths by walking several commits' trees side by side.

mod plan;
mod walk;

use std::collections::{BTreeSet, HashSet};

use gix::bstr::ByteSlice;
pub(crate) use plan::Plan;

use crate::{Change, Filter, Oid, RepoPath, bounds, error::Result, store::Store};

/// A change, with what the content checks need to know about it.
pub(crate) struct Found {
    pub change: Change,
    /// The blobs that the parents have at this path.
    pub before: Vec<Oid>,
    /// A parent has the new blob, at this path or at one that the commit changes: an exact rename.
    pub inherited: bool,
}

#[derive(Default)]
pub(crate) struct Comparison {
    /// In path order.
    pub changes: Vec<Found>,
    /// The trees that no parent has in the same place.
    pub trees: Vec<Oid>,
}

/// Some paths, and the folders that lead to them.
pub(crate) struct Only<'a> {
    files: HashSet<&'a [u8]>,
    folders: HashSet<&'a [u8]>,
}

impl<'a> Only<'a> {
    pub fn new(paths: impl IntoIterator<Item = &'a RepoPath>) -> Self {
        let files: HashSet<&[u8]> =
            paths.into_iter().map(|path| path.as_bstr().as_bytes()).collect();
        let folders =
            files.iter().flat_map(|&path| path.find_iter("/").map(|end| &path[..=end])).collect();
        Self { files, folders }
    }
}

/// Compares trees, and counts the work over all calls.
#[derive(Default)]
pub(crate) struct Comparer {
    spent: Spent,
    steps: u64,
}

#[derive(Clone, Copy, Default)]
struct Spent {
    changes: u64,
    path_bytes: u64,
}

/// Holds the different paths among the new commits' changes to the policy's limit.
pub(crate) fn check_paths(found: &[Found], limit: u64) -> Result<()> {
    let paths: HashSet<_> = found.iter().map(|it| &it.change.path).collect();
    bounds::paths(limit).check_len(paths.len())
}

impl Comparer {
    /// Carries out each plan. One request brings all the trees that any of them lacks.
    pub fn compare(
        &mut self,
        store: &mut Store,
        plans: &[Plan],
        only: Option<&Only>,
    ) -> Result<Vec<Comparison>> {
        let mut results: Vec<Option<Comparison>> = plans.iter().map(|_| None).collect();
        loop {
            let mut lacking = BTreeSet::new();
            for (plan, result) in
                plans.iter().zip(&mut results).filter(|(_, result)| result.is_none())
            {
                *result = walk::run(self, store, plan, only, &mut lacking)?;
            }
            if lacking.is_empty() {
                return Ok(results.into_iter().flatten().collect());
            }
            store.fetch_by_id(lacking, Filter::NoBlobs)?;
        }
    }
}
