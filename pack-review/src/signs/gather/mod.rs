//! Runs the signs that a policy asks for on the changes of a push.
//!
//! All signs run together. Those that miss an object run again after one request for everything
//! that was missed, so the number of requests follows the longest chain of files, not their number.

mod contents;
mod exposures;
mod files;
mod reach;
mod trees;

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

pub(crate) use exposures::Exposures;
pub(crate) use files::Files;
use gix::bstr::ByteSlice;
use trees::CommitTree;

use super::{Hit, Sign, ci::Scope};
use crate::{
    Exposure, Oid, bounds,
    changes::FoundChange,
    error::Result,
    facts::RefFacts,
    graph::{Graph, Node},
    store::Store,
};

/// The commits of one pushed ref whose workflows count.
pub(crate) struct RefCommits {
    /// `None` for a deletion.
    pub tip: Option<Oid>,
    /// The existing commits that the ref's new commits have as parents.
    pub boundary: Vec<Oid>,
    /// The new commits that have several parents.
    pub merges: Vec<Oid>,
}

impl RefCommits {
    pub fn new(graph: &Graph, tip: Option<Node>, new: &[Node], boundary: &[Node]) -> Self {
        let merges = new.iter().filter(|&&commit| graph.parents(commit).len() > 1);
        Self {
            tip: tip.map(|tip| graph.id(tip)),
            boundary: boundary.iter().map(|&commit| graph.id(commit)).collect(),
            merges: merges.map(|&commit| graph.id(commit)).collect(),
        }
    }
}

/// A push, as the signs need it.
pub(crate) struct Gathering<'a> {
    pub scope: Scope<'a>,
    pub default_tip: Option<Oid>,
    /// One for each of the push's refs.
    pub commits: &'a [RefCommits],
}

/// The hits of each change.
pub(crate) type Hits = Vec<Vec<Arc<Hit>>>;

/// What every part of the gathering reads.
struct Context<'a, 's> {
    push: &'a Gathering<'a>,
    files: &'a Files<'s>,
    wanted: BTreeSet<Sign>,
    refs: &'a [RefFacts],
    found: &'a [FoundChange],
    /// The path of each change, with bytes that are not UTF-8 replaced.
    paths: Vec<Cow<'a, str>>,
}

impl<'a, 's> Context<'a, 's> {
    fn tree(&self, commit: Oid) -> CommitTree<'a, 's> {
        CommitTree { files: self.files, commit }
    }
}

impl Gathering<'_> {
    /// Can add changes to `found` and to `refs`: see `reach::brought_by_merge`.
    pub fn run(
        &self,
        store: &mut Store,
        refs: &mut [RefFacts],
        found: &mut Vec<FoundChange>,
    ) -> Result<Hits> {
        let (wanted, mut hits) = (self.scope.policy.signs(), vec![Vec::new(); found.len()]);
        if wanted.is_empty() {
            return Ok(hits);
        }
        let (known, files) = (store.exposures.clone(), &Files::new(store));
        let paths = found.iter().map(|it| it.change.path.as_bstr().to_str_lossy()).collect();
        let context = Context { push: self, files, wanted, refs, found, paths };
        let mut contents = contents::Contents::new(&context);
        let mut reach = reach::Reach::new(&context, known);
        files.complete(|| {
            reach.attempt();
            contents.attempt();
        })?;
        contents.finish(&mut hits)?;
        let of_refs = files.complete(|| reach.of_refs())?;
        reach.add_hits(&mut hits);
        for (ref_facts, (unreadable, brought)) in refs.iter_mut().zip(of_refs) {
            ref_facts.hits = unreadable;
            for (change, hit) in brought {
                let change = FoundChange { change, parent_blobs: Vec::new(), blob_in_parent: true };
                crate::analysis::append(ref_facts, found, vec![change]);
                hits.push(vec![Arc::new(hit)]);
            }
        }
        bounds::CHANGES.check_len(found.len())?;
        Ok(hits)
    }
}

/// The exposure of one commit.
pub(crate) fn exposure(store: &mut Store, commit: Oid, scope: Scope) -> Result<Exposure> {
    let files = &Files::new(store);
    files.complete(|| super::ci::exposure(&CommitTree { files, commit }, scope))
}
