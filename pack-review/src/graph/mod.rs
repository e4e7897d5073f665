//! The part of the commit graph that a review has loaded.
//!
//! The parents of a commit are unknown until the commit is loaded. No result depends on commit
//! dates, which a pusher chooses; dates only decide which fetch is tried first.

mod ancestry;
mod history;
mod reach;
mod unreached;

use std::collections::{HashMap, HashSet};

use gix::ObjectId;
pub(crate) use reach::Reach;

use crate::{
    Oid, Source,
    bounds::{self, Cancel},
    error::{Error, Result},
    object::{self, Kind, SHA1},
    store::Store,
};

/// The most cached commits that one review reads, so that a review's cost does not grow with the
/// cache.
const CACHED_COMMITS: usize = 10_000;

/// With more tips than this, a request that names them all is worth avoiding.
pub(crate) const MANY_TIPS: usize = 64;

/// The most bytes that are fetched to learn whether a few likely tips reach some commits.
const GUESS_BYTES: u64 = 256 << 10;

/// The index of a commit in the graph.
pub(crate) type Node = usize;

struct Vertex {
    id: Oid,
    parents: Vec<Node>,
    /// Commits that are known to be ancestors because upstream left them out of a fetch that named
    /// this commit as a `have`.
    indirect_ancestors: Vec<Node>,
    parents_unknown: bool,
    /// No branch reaches this commit, so every descendant is new too. Upstream has every commit
    /// that is not new.
    new: bool,
    /// The commit date or, until the commit is loaded, the date of a child.
    time: i64,
    /// Higher than that of any known ancestor.
    generation: u32,
}

impl Vertex {
    fn ancestors(&self) -> impl Iterator<Item = Node> {
        self.parents.iter().chain(&self.indirect_ancestors).copied()
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    vertices: Vec<Vertex>,
    nodes: HashMap<Oid, Node>,
    branch_tips: HashSet<Node>,
    default_tip: Option<Node>,
    search: ancestry::Search,
    edges: u64,
    from_cache: usize,
}

impl Graph {
    /// Returns the commit's node, and adds one if needed. The parents of an added node are unknown
    /// until the next `load`.
    pub fn node(&mut self, id: Oid) -> Node {
        self.node_at(id, i64::MAX)
    }

    fn node_at(&mut self, id: Oid, time: i64) -> Node {
        *self.nodes.entry(id).or_insert_with(|| {
            let (parents, indirect_ancestors) = (Vec::new(), Vec::new());
            self.vertices.push(Vertex {
                id,
                parents,
                indirect_ancestors,
                parents_unknown: true,
                new: false,
                time,
                generation: 0,
            });
            self.vertices.len() - 1
        })
    }

    /// Adds a node that is not a commit, and that stands for a set of tips by having them as its
    /// parents.
    pub fn tip_set(&mut self, tips: impl IntoIterator<Item = Oid>) -> Node {
        let parents = tips.into_iter().map(|tip| self.node(tip)).collect();
        self.set_of(parents)
    }

    /// Like `tip_set`, with the tips of `tip_set` too, and with all that is known of their ancestors.
    pub fn tip_set_beside(&mut self, tip_set: Node, tips: Vec<Oid>) -> Node {
        let parents = Vec::from_iter(tips.into_iter().map(|tip| self.node(tip)));
        self.set_of([vec![tip_set], parents].concat())
    }

    fn set_of(&mut self, parents: Vec<Node>) -> Node {
        let (id, indirect_ancestors) = (ObjectId::null(SHA1).into(), Vec::new());
        self.vertices.push(Vertex {
            id,
            parents,
            indirect_ancestors,
            parents_unknown: false,
            new: true,
            time: i64::MAX,
            generation: 0,
        });
        self.vertices.len() - 1
    }

    /// Adds the node that stands for the tips of all branches upstream.
    pub fn branches(&mut self, tips: impl IntoIterator<Item = Oid>, default: Option<Oid>) -> Node {
        let tip_set = self.tip_set(tips);
        self.branch_tips = self.parents(tip_set).iter().copied().collect();
        self.default_tip = default.map(|id| self.node(id));
        tip_set
    }

    /// Treats a commit as having no parents, as a shallow clone does.
    pub fn mark_shallow(&mut self, id: Oid) {
        let node = self.node(id);
        self.vertices[node].parents_unknown = false;
    }

    pub fn id(&self, node: Node) -> Oid {
        self.vertices[node].id
    }

    pub fn parents(&self, node: Node) -> &[Node] {
        &self.vertices[node].parents
    }

    pub fn is_new(&self, node: Node) -> bool {
        self.vertices[node].new
    }

    fn ids(&self, nodes: &[Node]) -> Vec<Oid> {
        nodes.iter().map(|&node| self.id(node)).collect()
    }

    /// Loads, breadth first, every commit of the graph and every ancestor that can be read without
    /// a fetch.
    pub fn load(&mut self, store: &mut Store) -> Result<()> {
        let mut node = 0;
        while node < self.vertices.len() {
            if self.vertices[node].parents_unknown {
                self.load_one(node, store)?;
            }
            node += 1;
        }
        self.assign_generations();
        Ok(())
    }

    fn load_one(&mut self, node: Node, store: &mut Store) -> Result<()> {
        let id = self.id(node);
        let mut found = store.find_uncached(id)?;
        if found.is_none() && self.from_cache < CACHED_COMMITS {
            found = store.cached(id).inspect(|_| self.from_cache += 1);
        }
        let Some(commit) = found else { return Ok(()) };
        object::expect_kind(id, commit.kind, Kind::Commit)?;
        let (parents, (_, time)) =
            (object::links(id, &commit.data)?.parents, object::person(&commit.data, "committer "));
        bounds::GRAPH_EDGES.spend(&mut self.edges, parents.len() as u64)?;
        let parents = parents.into_iter().map(|parent| self.node_at(parent, time)).collect();
        let vertex = &mut self.vertices[node];
        (vertex.parents, vertex.time, vertex.parents_unknown) = (parents, time, false);
        Ok(())
    }

    fn assign_generations(&mut self) {
        let mut seen = vec![false; self.vertices.len()];
        let enter = |node: Node| !std::mem::replace(&mut seen[node], true);
        for node in self.walk(0..self.vertices.len(), Vertex::ancestors, enter) {
            let highest = self.vertices[node]
                .ancestors()
                .map(|ancestor| self.vertices[ancestor].generation)
                .max();
            self.vertices[node].generation = highest.unwrap_or(0) + 1;
        }
    }

    /// Walks from `tips` along `edges`, and returns the nodes that `enter` accepts, ancestors
    /// first. `enter` must accept each node at most once.
    fn walk<'a, I: Iterator<Item = Node>>(
        &'a self,
        tips: impl IntoIterator<Item = Node>,
        edges: impl Fn(&'a Vertex) -> I,
        mut enter: impl FnMut(Node) -> bool,
    ) -> Vec<Node> {
        let (mut order, mut stack) = (Vec::new(), Vec::new());
        for tip in tips {
            if enter(tip) {
                stack.push((tip, edges(&self.vertices[tip])));
            }
            while let Some((node, rest)) = stack.last_mut() {
                match rest.find(|&next| enter(next)) {
                    Some(next) => stack.push((next, edges(&self.vertices[next]))),
                    None => {
                        order.push(*node);
                        stack.pop();
                    }
                }
            }
        }
        order
    }

    /// Returns the commits that `tips` reach by way of commits for which `inside` is true, parents
    /// first. Also returns the boundary: the other commits at which the walk stopped, those on
    /// first-parent lines first.
    pub fn commits_and_boundary(
        &self,
        tips: &[Node],
        inside: impl Fn(Node) -> bool,
    ) -> (Vec<Node>, Vec<Node>) {
        let (mut seen, mut boundary) = (HashSet::new(), Vec::new());
        let enter = |node| {
            let first = seen.insert(node);
            if first && !inside(node) {
                boundary.push(node);
                return false;
            }
            first
        };
        (self.walk(tips.iter().copied(), |vertex| vertex.parents.iter().copied(), enter), boundary)
    }

    /// The new commits that `tips` reach, parents first, and the existing commits at which they end.
    pub fn new_commits_and_boundary(&self, tips: &[Node]) -> (Vec<Node>, Vec<Node>) {
        self.commits_and_boundary(tips, |node| self.is_new(node))
    }

    /// For each node, whether `tips` are known to reach it.
    fn reached(&self, tips: impl IntoIterator<Item = Node>) -> Vec<bool> {
        let mut seen = vec![false; self.vertices.len()];
        self.walk(tips, Vertex::ancestors, |node| !std::mem::replace(&mut seen[node], true));
        seen
    }

    /// Fetches the commits that `wants` reach and `have` does not.
    ///
    /// Upstream may send too many commits but never too few, so a commit that it leaves out is an
    /// ancestor of `have`.
    fn fetch(&mut self, store: &mut Store, wants: &[Node], have: Node) -> Result<()> {
        let (_, haves) = self.new_commits_and_boundary(&[have]);
        let sent = store.fetch_history(self.ids(wants), self.ids(&haves))?;
        self.add_answer(store, wants, have, &sent)
    }

    /// Takes in the commits that upstream `sent` for `wants` and `have`.
    fn add_answer(
        &mut self,
        store: &mut Store,
        wants: &[Node],
        have: Node,
        sent: &HashSet<Oid>,
    ) -> Result<()> {
        self.load(store)?;
        let (_, left_out) = self.commits_and_boundary(wants, |node| sent.contains(&self.id(node)));
        if !left_out.is_empty() && self.new_commits_and_boundary(&[have]).1.is_empty() {
            return Err(crate::Error::unavailable(
                "upstream left out commits that it was asked for",
            ));
        }
        self.vertices[have]
            .indirect_ancestors
            .extend(left_out.into_iter().filter(|&node| node != have));
        self.assign_generations();
        Ok(())
    }
}

/// Whether `ancestor` is `of`, or an ancestor of `of`, at upstream. False if upstream lacks either
/// commit.
pub fn is_ancestor(ancestor: Oid, of: Oid, source: Source) -> Result<bool> {
    let mut store = Store::new(source, None, Cancel::default())?;
    let mut graph = Graph::default();
    let (ancestor, tip) = (graph.node(ancestor), graph.node(of));
    match graph.load(&mut store).and_then(|()| {
        graph.fetch_until_answered(&mut store, |graph| graph.reaches(&[tip], ancestor))
    }) {
        Err(Error::Missing(_)) => Ok(false),
        answer => answer,
    }
}
