//! The part of the commit graph that a review knows.
//!
//! Where knowledge ends, a commit is *open*: its parents are unknown. No answer here rests on
//! commit dates, which a pusher chooses; they only steer which request is tried first.

mod ancestry;
mod unreached;

use std::collections::{HashMap, HashSet};

use gix::ObjectId;

use crate::{
    Oid, Source,
    bounds::{self, Cancel},
    error::{Error, Result},
    object::{self, Kind, SHA1},
    store::Store,
};

/// How many cached commits one review reads, so that its cost does not grow with the cache.
const CACHED_COMMITS: usize = 10_000;

/// A commit's place in the graph.
pub(crate) type Node = usize;

struct Vertex {
    id: Oid,
    parents: Vec<Node>,
    /// Further ancestors, known because upstream left them out of an answer.
    below: Vec<Node>,
    open: bool,
    /// On no branch, so every commit that reaches it is new too. Upstream has all that are not new.
    new: bool,
    /// The commit date or, while open, a child's.
    time: i64,
    /// Higher than that of any known ancestor.
    generation: u32,
}

impl Vertex {
    fn ancestors(&self) -> impl Iterator<Item = Node> {
        self.parents.iter().chain(&self.below).copied()
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    vertices: Vec<Vertex>,
    nodes: HashMap<Oid, Node>,
    /// Branch tips, with the default branch's ranked highest: the likeliest to contain other commits.
    standing: HashMap<Node, u8>,
    search: ancestry::Search,
    edges: u64,
    from_cache: usize,
}

impl Graph {
    /// The commit's node, which is open until the next `load`.
    pub fn node(&mut self, id: Oid) -> Node {
        self.node_at(id, i64::MAX)
    }

    fn node_at(&mut self, id: Oid, time: i64) -> Node {
        *self.nodes.entry(id).or_insert_with(|| {
            let (parents, below) = (Vec::new(), Vec::new());
            self.vertices.push(Vertex {
                id,
                parents,
                below,
                open: true,
                new: false,
                time,
                generation: 0,
            });
            self.vertices.len() - 1
        })
    }

    /// A node that is no commit, and stands for a set of tips by having them as parents.
    pub fn hub(&mut self, tips: impl IntoIterator<Item = Oid>) -> Node {
        let parents = tips.into_iter().map(|tip| self.node(tip)).collect();
        let (id, below) = (ObjectId::null(SHA1).into(), Vec::new());
        self.vertices.push(Vertex {
            id,
            parents,
            below,
            open: false,
            new: true,
            time: i64::MAX,
            generation: 0,
        });
        self.vertices.len() - 1
    }

    /// The hub of the branches now upstream.
    pub fn branches(&mut self, tips: impl IntoIterator<Item = Oid>, default: Option<Oid>) -> Node {
        let hub = self.hub(tips);
        self.standing = self.vertices[hub].parents.iter().map(|&tip| (tip, 1)).collect();
        if let Some(default) = default.map(|id| self.node(id)) {
            self.standing.insert(default, 2);
        }
        hub
    }

    /// Takes a commit to have no parents, as a shallow clone does.
    pub fn cut_at(&mut self, id: Oid) {
        let node = self.node(id);
        self.vertices[node].open = false;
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

    /// Follows open commits, breadth first, as far as it takes no request.
    pub fn load(&mut self, store: &mut Store) -> Result<()> {
        let mut node = 0;
        while node < self.vertices.len() {
            if self.vertices[node].open {
                self.load_one(node, store)?;
            }
            node += 1;
        }
        self.number();
        Ok(())
    }

    fn load_one(&mut self, node: Node, store: &mut Store) -> Result<()> {
        let id = self.id(node);
        let mut found = store.held(id)?;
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
        (vertex.parents, vertex.time, vertex.open) = (parents, time, false);
        Ok(())
    }

    fn number(&mut self) {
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

    /// The nodes that `enter` lets in, ancestors first. It must let each in only once.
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

    /// The commits that `tips` reach through commits that are `inside`, parents first, and the
    /// commits outside at which that ends, the first parents' first.
    pub fn region(&self, tips: &[Node], inside: impl Fn(Node) -> bool) -> (Vec<Node>, Vec<Node>) {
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

    /// For each node, whether `tips` are known to reach it.
    fn reached(&self, tips: impl IntoIterator<Item = Node>) -> Vec<bool> {
        let mut seen = vec![false; self.vertices.len()];
        self.walk(tips, Vertex::ancestors, |node| !std::mem::replace(&mut seen[node], true));
        seen
    }

    /// Fetches the history of `wants` down to what `floor` reaches.
    ///
    /// Upstream may send too much but never too little, so what it leaves out is below `floor`.
    fn fetch(&mut self, store: &mut Store, wants: &[Node], floor: Node) -> Result<()> {
        let (_, haves) = self.region(&[floor], |node| self.is_new(node));
        let sent = store.fetch_history(self.ids(wants), self.ids(&haves))?;
        self.load(store)?;
        let (_, left_out) = self.region(wants, |node| sent.contains(&self.id(node)));
        if haves.is_empty() && !left_out.is_empty() {
            return Err(crate::Error::unavailable(
                "upstream left out commits that it was asked for",
            ));
        }
        self.vertices[floor].below.extend(left_out.into_iter().filter(|&node| node != floor));
        self.number();
        Ok(())
    }
}

/// Whether `ancestor` is `of`, or in its history, at upstream. A commit that upstream lacks is not.
pub fn is_ancestor(ancestor: Oid, of: Oid, source: Source) -> Result<bool> {
    let mut store = Store::new(source, None, Cancel::default())?;
    let mut graph = Graph::default();
    let (ancestor, tip) = (graph.node(ancestor), graph.node(of));
    match graph
        .load(&mut store)
        .and_then(|()| graph.answer(&mut store, |graph| graph.reaches(&[tip], ancestor)))
    {
        Err(Error::Missing(_)) => Ok(false),
        answer => answer,
    }
}
