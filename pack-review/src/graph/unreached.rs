//! Finds the commits that a set of branch tips does not reach.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use super::{GUESS_BYTES, Graph, MANY_TIPS, Node};
use crate::{Fetch, Filter, Oid, download::Download, error::Result, store::Store};

/// A proof without a fetch is tried only if the commits in question have at most this many roots.
const LOCAL_PROOFS: usize = 8;
/// With up to this many pushed commits, upstream is asked whether it has each. With more, it is
/// first asked about their roots.
const ASK_AT_ONCE: usize = 256;
/// The most bytes that are fetched to confirm the list of dropped commits. No verdict depends on
/// that list.
const DROPPED_PROOF_BYTES: u64 = 1 << 20;

/// A request for the commits that `wants` reach and the default branch does not.
struct Guess {
    download: Arc<Download>,
    wants: Vec<Node>,
    default: Node,
}

impl Graph {
    /// The commits that `tips` reach and `tip_set` is not known to reach, parents first.
    pub(super) fn not_known_reached(&self, tips: &[Node], tip_set: Node) -> Vec<Node> {
        let reached = self.reached([tip_set]);
        self.commits_and_boundary(tips, |node| !reached[node]).0
    }

    /// The `nodes` that have no parent among `nodes`. A commit that reaches none of these reaches
    /// none of `nodes`.
    fn roots(&self, nodes: &[Node]) -> Vec<Node> {
        let all: HashSet<_> = nodes.iter().collect();
        nodes
            .iter()
            .copied()
            .filter(|&node| !self.parents(node).iter().any(|parent| all.contains(parent)))
            .collect()
    }

    /// The `nodes` that have no child among `nodes`.
    fn heads(&self, nodes: &[Node]) -> Vec<Node> {
        let parents: HashSet<_> = nodes.iter().flat_map(|&node| self.parents(node)).collect();
        nodes.iter().copied().filter(|node| !parents.contains(node)).collect()
    }

    fn reaches_none(&mut self, tip_set: Node, nodes: &[Node]) -> Result<bool> {
        let mut proven = true;
        for &node in nodes {
            proven &= self.reaches(&[tip_set], node)? == Some(false);
        }
        Ok(proven)
    }

    fn is_proven_unreached(&mut self, tip_set: Node, nodes: &[Node]) -> Result<bool> {
        let roots = self.roots(nodes);
        let all_loaded = nodes.iter().all(|&node| !self.vertices[node].parents_unknown);
        Ok(all_loaded && roots.len() <= LOCAL_PROOFS && self.reaches_none(tip_set, &roots)?)
    }

    /// Marks as new the commits that `tips` reach and `branches` does not.
    pub fn find_new(&mut self, store: &mut Store, tips: &[Node], branches: Node) -> Result<()> {
        self.load(store)?;
        let mut new = self.not_known_reached(tips, branches);
        if !self.is_proven_unreached(branches, &new)? {
            let had = self.mark_unknown_upstream(store, &new, branches)?;
            new = self.unreached(store, &had, branches)?;
        }
        new.iter().for_each(|&node| self.vertices[node].new = true);
        Ok(())
    }

    /// Like `find_new`, where `some` is not all of the branches. Returns false if the others could
    /// matter: `tips` reach a commit that upstream has, and that `some` may not reach.
    pub fn find_new_among_some(
        &mut self,
        store: &mut Store,
        tips: &[Node],
        some: Node,
    ) -> Result<bool> {
        self.load(store)?;
        let unreached = self.not_known_reached(tips, some);
        let had = self.mark_unknown_upstream(store, &unreached, some)?;
        store.try_with_fetch_limit(GUESS_BYTES, |store| self.fetch_unreached(store, &had, some))?;
        Ok(self.not_known_reached(&had, some).is_empty())
    }

    /// Marks as new those of `nodes` that upstream lacks, and returns the others.
    fn mark_unknown_upstream(
        &mut self,
        store: &mut Store,
        nodes: &[Node],
        branches: Node,
    ) -> Result<Vec<Node>> {
        let (pushed, existing): (Vec<_>, Vec<_>) =
            nodes.iter().partition(|&&node| store.is_pushed(self.id(node)));
        let guess = self.guess_default_branch(store, &existing, branches)?;
        let had = self.had_upstream(store, pushed, existing)?;
        nodes.iter().for_each(|&node| self.vertices[node].new = !had[node]);
        self.settle(store, guess)?;
        Ok(nodes.iter().copied().filter(|&node| had[node]).collect())
    }

    /// Starts to ask whether the default branch reaches `commits`, which upstream has. It usually does,
    /// and then no request has to name all of `branches`.
    fn guess_default_branch(
        &mut self,
        store: &Store,
        commits: &[Node],
        branches: Node,
    ) -> Result<Option<Guess>> {
        let rest = self.not_known_reached(commits, branches);
        let Some(default) = self.default_tip else { return Ok(None) };
        if self.is_proven_unreached(default, &rest)? {
            return Ok(None);
        }
        let (wants, haves) = (self.heads(&rest), vec![self.id(default)]);
        let request =
            Fetch { wants: self.ids(&wants), haves, depth: None, filter: Filter::NoTrees };
        let download = store.start_download(request, GUESS_BYTES);
        Ok(download.map(|download| Guess { download, wants, default }))
    }

    fn settle(&mut self, store: &mut Store, guess: Option<Guess>) -> Result<()> {
        let Some(Guess { download, wants, default }) = guess else { return Ok(()) };
        match store.finish_download(&download)? {
            Some(sent) => self.add_answer(store, &wants, default, &sent),
            None => Ok(()),
        }
    }

    /// If `branches` are many, finds out first which of `commits` the default branch reaches.
    pub fn try_default_branch(
        &mut self,
        store: &mut Store,
        commits: &[Node],
        branches: Node,
    ) -> Result<()> {
        if self.parents(branches).len() <= MANY_TIPS {
            return Ok(());
        }
        self.load(store)?;
        let guess = self.guess_default_branch(store, commits, branches)?;
        self.settle(store, guess)
    }

    /// Marks as new, and returns, the further commits that `tips` reach and that neither `branches` nor
    /// `others` do. Upstream may lack any of `others`, which then count for nothing.
    pub fn find_new_below(
        &mut self,
        store: &mut Store,
        tips: &[Node],
        branches: Vec<Oid>,
        others: BTreeSet<Oid>,
    ) -> Result<Vec<Node>> {
        let existing = self.new_commits_and_boundary(tips).1;
        let without_others = self.tip_set(branches.iter().copied());
        if self.not_known_reached(&existing, without_others).is_empty() {
            return Ok(Vec::new());
        }
        let others = store.has(&Vec::from_iter(others))?;
        let all = self.tip_set(branches.into_iter().chain(others));
        let new = self.unreached(store, &existing, all)?;
        new.iter().for_each(|&node| self.vertices[node].new = true);
        Ok(new)
    }

    /// `commits`, and the nodes that are known to reach one of them.
    pub fn known_to_reach(&self, commits: &[Node]) -> HashSet<Node> {
        let mut found = HashSet::from_iter(commits.iter().copied());
        let mut ancestors_first = Vec::from_iter(0..self.vertices.len());
        ancestors_first.sort_by_key(|&node| self.vertices[node].generation);
        for node in ancestors_first {
            if self.vertices[node].ancestors().any(|ancestor| found.contains(&ancestor)) {
                found.insert(node);
            }
        }
        found
    }

    /// For each node of the graph, whether upstream is known to have it. Upstream must have `had`,
    /// and is asked about `pushed`.
    fn had_upstream(
        &self,
        store: &Store,
        mut pushed: Vec<Node>,
        mut had: Vec<Node>,
    ) -> Result<Vec<bool>> {
        pushed.reverse();
        if pushed.len() <= ASK_AT_ONCE || !store.has(&self.ids(&self.roots(&pushed)))?.is_empty() {
            had.extend(store.has(&self.ids(&pushed))?.iter().filter_map(|id| self.nodes.get(id)));
        }
        Ok(self.reached(had))
    }

    /// The commits that `tips` reach and `tip_set` does not, parents first. Upstream must have
    /// `tips`.
    pub fn unreached(
        &mut self,
        store: &mut Store,
        tips: &[Node],
        tip_set: Node,
    ) -> Result<Vec<Node>> {
        self.fetch_unreached(store, tips, tip_set)?;
        self.prove_unreached(store, tips, tip_set)
    }

    /// Like `unreached`, but if the proof would fetch too much, skewed commit dates may add commits
    /// to the result.
    pub fn dropped(
        &mut self,
        store: &mut Store,
        tips: &[Node],
        tip_set: Node,
    ) -> Result<Vec<Node>> {
        self.fetch_unreached(store, tips, tip_set)?;
        store.try_with_fetch_limit(DROPPED_PROOF_BYTES, |store| {
            self.prove_unreached(store, tips, tip_set)
        })?;
        Ok(self.not_known_reached(tips, tip_set))
    }

    /// Like `unreached`, but gives up if that takes more than a small fetch.
    pub fn unreached_if_few(
        &mut self,
        store: &mut Store,
        tips: &[Node],
        tip_set: Node,
    ) -> Result<Option<Vec<Node>>> {
        store.try_with_fetch_limit(GUESS_BYTES, |store| self.unreached(store, tips, tip_set))
    }

    /// Like `dropped`, where every commit that the result could have is loaded, so that the
    /// proof alone is usually enough.
    pub fn dropped_of(
        &mut self,
        store: &mut Store,
        tips: &[Node],
        tip_set: Node,
    ) -> Result<Vec<Node>> {
        self.load(store)?;
        let prove = |store: &mut Store| self.prove_unreached(store, tips, tip_set);
        match store.try_with_fetch_limit(DROPPED_PROOF_BYTES, prove)? {
            Some(proven) => Ok(proven),
            None => {
                self.fetch_unreached(store, tips, tip_set)?;
                Ok(self.not_known_reached(tips, tip_set))
            }
        }
    }

    /// Fetches the commits that `tips` reach and `tip_set` does not. If commit dates are skewed,
    /// upstream sends more than those.
    fn fetch_unreached(&mut self, store: &mut Store, tips: &[Node], tip_set: Node) -> Result<()> {
        self.load(store)?;
        let rest = self.not_known_reached(tips, tip_set);
        if self.is_proven_unreached(tip_set, &rest)? {
            Ok(())
        } else {
            self.fetch(store, &self.heads(&rest), tip_set)
        }
    }

    /// Fetches the history of `tip_set` until it is certain which of the commits that `tips` reach
    /// are outside that history, and returns those commits.
    fn prove_unreached(
        &mut self,
        store: &mut Store,
        tips: &[Node],
        tip_set: Node,
    ) -> Result<Vec<Node>> {
        self.fetch_without_guesses(store, |graph| {
            let rest = graph.not_known_reached(tips, tip_set);
            Ok(graph.reaches_none(tip_set, &graph.roots(&rest))?.then_some(rest))
        })
    }
}
