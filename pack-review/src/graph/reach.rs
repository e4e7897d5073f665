//! Where commits stand in relation to branches. These answers are for display: with skewed commit
//! dates, a commit that a branch reaches may count as one that the branch lacks, and never the reverse.

use std::collections::{BTreeMap, HashSet};

use super::{Graph, Node, Vertex};
use crate::{Oid, Place, error::Result, store::Store};

/// The most bytes that are fetched to name the branches that reach some commits.
const NAMING_BYTES: u64 = 1 << 20;

/// For each node of the graph, which branches are known to reach it.
#[derive(Default)]
pub(crate) struct Reach<'a> {
    default: Vec<bool>,
    any: Vec<bool>,
    names: Vec<Option<&'a str>>,
}

impl Reach<'_> {
    pub fn place(&self, commit: Node) -> Place {
        let is_in = |set: &[bool]| set.get(commit) == Some(&true);
        match (is_in(&self.default), is_in(&self.any)) {
            (true, _) => Place::DefaultBranch,
            (_, true) => Place::OtherBranch(self.names[commit].map(str::to_owned)),
            _ => Place::NoBranch,
        }
    }
}

impl Graph {
    /// Adds a commit whose parents are known without reading it.
    pub fn add(&mut self, id: Oid, parents: &[Oid], new: bool) {
        let (node, parents) = (self.node(id), parents.iter().map(|&it| self.node(it)).collect());
        let vertex = &mut self.vertices[node];
        (vertex.parents, vertex.parents_unknown, vertex.new) = (parents, false, new);
    }

    /// The commits that `tips` reach by way of `ids` alone, parents first.
    pub fn among(&self, tips: &[Node], ids: &[Oid]) -> Vec<Node> {
        let ids: HashSet<_> = ids.iter().collect();
        self.commits_and_boundary(tips, |node| ids.contains(&self.id(node))).0
    }

    /// The commits that `tips` reach and `others` do not, parents first.
    pub fn lacked_by(
        &mut self,
        store: &mut Store,
        tips: &[Node],
        others: impl IntoIterator<Item = Oid>,
    ) -> Result<Vec<Node>> {
        let others = self.tip_set(others);
        self.outside(store, tips, others)
    }

    /// Like `dropped`, for `tips` that may be new.
    fn outside(&mut self, store: &mut Store, tips: &[Node], tip_set: Node) -> Result<Vec<Node>> {
        let existing = self.new_commits_and_boundary(tips).1;
        self.dropped(store, &existing, tip_set)?;
        Ok(self.not_known_reached(tips, tip_set))
    }

    /// For each of `tips` that shares history with `default`, the latest commit that the two share.
    pub fn forks(
        &mut self,
        store: &mut Store,
        tips: &[Option<Node>],
        default: Option<Oid>,
    ) -> Result<Vec<Option<Node>>> {
        let Some(default) = default else { return Ok(vec![None; tips.len()]) };
        let tip_set = self.branches([default], Some(default));
        self.outside(store, &Vec::from_iter(tips.iter().flatten().copied()), tip_set)?;
        let (on_default, default) = (self.reached([tip_set]), self.node(default));
        let shared = |tip: &Option<Node>| {
            self.commits_and_boundary(tip.as_slice(), |node| !on_default[node]).1
        };
        let shared = Vec::from_iter(tips.iter().map(shared));
        self.fetch_until_answered(store, |graph| {
            let fork = |(tip, shared): (&Option<Node>, &Vec<Node>)| match (*tip, &shared[..]) {
                (Some(tip), [_, _, ..]) => {
                    Ok(graph.merge_bases(&[tip], default)?.map(|bases| bases.first().copied()))
                }
                _ => Ok(Some(shared.first().copied())),
            };
            let forks: Result<Vec<_>> = tips.iter().zip(&shared).map(fork).collect();
            Ok(Option::from_iter(forks?))
        })
    }

    /// Finds out which of `branches` reach `tips`, and the ancestors of `tips` that are in the graph.
    pub fn reach<'a>(
        &mut self,
        store: &mut Store,
        tips: &[Node],
        branches: &'a BTreeMap<String, Oid>,
        default: Option<Oid>,
    ) -> Result<Reach<'a>> {
        if tips.is_empty() {
            return Ok(Reach::default());
        }
        let default = self.tip_set(default);
        let off_default = self.outside(store, tips, default)?;
        let all = self.tip_set(branches.values().copied());
        self.outside(store, &off_default, all)?;
        let (names, any) = (self.first_branches(branches), self.reached([all]));
        if off_default.iter().any(|&node| any[node] && names[node].is_none()) {
            let wants = self.new_commits_and_boundary(&[all]).1;
            store.try_with_fetch_limit(NAMING_BYTES, |store| self.fetch(store, &wants, default))?;
        }
        let names = self.first_branches(branches);
        Ok(Reach { default: self.reached([default]), any: self.reached([all]), names })
    }

    /// For each node, the first of `branches` that is known to reach it.
    fn first_branches<'a>(&self, branches: &'a BTreeMap<String, Oid>) -> Vec<Option<&'a str>> {
        let mut names = vec![None; self.vertices.len()];
        for (name, tip) in branches {
            let enter = |node: Node| {
                let is_first = names[node].is_none();
                names[node].get_or_insert(name.as_str());
                is_first
            };
            self.walk(self.nodes.get(tip).copied(), Vertex::ancestors, enter);
        }
        names
    }
}
