//! Finds merge bases and ancestors in a graph in which the parents of some commits are unknown.
//!
//! A query returns an answer only if no unknown history could change that answer. Otherwise the
//! query records a `HistoryRequest`, and one fetch serves the requests of all queries.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap, HashMap},
};

use super::{GUESS_BYTES, Graph, Node};
use crate::{
    bounds,
    error::{Error, Result},
    store::Store,
};

/// After this many fetches for one set of queries, the next fetch is for all history.
const ROUNDS: usize = 8;

/// Once so few guesses are left, each is tried before more history is fetched. History can be all of the
/// repository, as when one side is a project that was merged in as a subtree.
const FEW_GUESSES: usize = 4;

const SIDES: [u8; 2] = [1, 2];
const BOTH: u8 = 3;
/// Marks an ancestor of a common ancestor, as git's `STALE` flag does.
const STALE: u8 = 4;
const DONE: u8 = 8;

/// The history that a query needs: what `wants` reach and `have` does not.
struct HistoryRequest {
    wants: Vec<Node>,
    have: Node,
    /// A commit that probably reaches all of `wants`. If so, a fetch with this commit as its `have`
    /// comes back empty, which proves it.
    likely_have: Node,
}

impl HistoryRequest {
    fn guess(&self) -> (Vec<Node>, Node) {
        (self.wants.clone(), self.likely_have)
    }
}

#[derive(Default)]
pub(super) struct Search {
    requests: Vec<HistoryRequest>,
    bases: HashMap<(Vec<Node>, Node), Vec<Node>>,
    marks: Vec<u8>,
    steps: u64,
}

/// Describes the commits that one side of a query reaches and the other side is not known to reach.
#[derive(Default)]
struct Side {
    parents_unknown: Vec<Node>,
    /// Of those commits that are not new, the one with the highest generation.
    old: Option<Node>,
}

#[derive(Default)]
struct CommonWalk {
    /// The known common ancestors that no other known common ancestor reaches.
    common: Vec<Node>,
    sides: [Side; 2],
}

/// The commits still to visit, highest generation first.
struct Queue<'a> {
    heap: BinaryHeap<(u32, Node)>,
    marks: &'a mut [u8],
    touched: Vec<Node>,
    /// For each side, the number of queued commits that the side reaches and that are not `STALE`.
    live: [isize; 2],
}

impl Queue<'_> {
    fn set(&mut self, node: Node, mark: u8) {
        let before = std::mem::replace(&mut self.marks[node], mark);
        for (live, side) in self.live.iter_mut().zip(SIDES) {
            let counts = |mark: u8| isize::from(mark & (side | STALE | DONE) == side);
            *live += counts(mark) - counts(before);
        }
    }

    fn add(&mut self, node: Node, generation: u32, mark: u8) {
        if self.marks[node] == 0 {
            self.heap.push((generation, node));
            self.touched.push(node);
        }
        self.set(node, self.marks[node] | mark);
    }
}

impl Graph {
    /// Walks from `left` and `right` towards their ancestors, until no further commit can change
    /// the result.
    fn walk_to_common(&mut self, left: &[Node], right: &[Node]) -> Result<CommonWalk> {
        let Self { vertices, search, .. } = self;
        search.marks.resize(vertices.len(), 0);
        let mut queue = Queue {
            heap: BinaryHeap::new(),
            marks: &mut search.marks,
            touched: Vec::new(),
            live: [0; 2],
        };
        for (tips, side) in [left, right].into_iter().zip(SIDES) {
            tips.iter().for_each(|&tip| queue.add(tip, vertices[tip].generation, side));
        }
        let mut walk = CommonWalk::default();
        // If only new commits are exclusive to one side, unknown history cannot reach them, so the
        // walk can stop.
        let settled = |side: usize, queue: &Queue, sides: &[Side; 2]| {
            queue.live[side] == 0 && sides[side].old.is_none()
        };
        while queue.live != [0; 2] && !(0..2).any(|side| settled(side, &queue, &walk.sides)) {
            let Some((_, node)) = queue.heap.pop() else { break };
            let (vertex, mut mark) = (&vertices[node], queue.marks[node]);
            queue.set(node, mark | DONE);
            if mark == BOTH {
                walk.common.push(node);
                mark |= STALE;
            } else if mark & STALE == 0 && !vertex.new {
                let side = &mut walk.sides[usize::from(mark == SIDES[1])];
                side.old.get_or_insert(node);
                side.parents_unknown.extend(vertex.parents_unknown.then_some(node));
            }
            for ancestor in vertex.ancestors() {
                search.steps += 1;
                queue.add(ancestor, vertices[ancestor].generation, mark);
            }
        }
        queue.touched.iter().for_each(|&node| queue.marks[node] = 0);
        bounds::GRAPH_STEPS.check(search.steps)?;
        walk.common.sort_by_key(|&node| Reverse(vertices[node].time));
        Ok(walk)
    }

    /// Whether the unknown history of `side` could reach commits of the other side. If so, records
    /// a request for that history.
    fn needs_more_history(&mut self, walk: &CommonWalk, side: usize) -> bool {
        let (this, other) = (&walk.sides[side], &walk.sides[1 - side]);
        let Some(other_top) = other.old.filter(|_| !this.parents_unknown.is_empty()) else {
            return false;
        };
        let have =
            walk.common.iter().copied().find(|&node| !self.is_new(node)).unwrap_or(other_top);
        let tops = walk.sides.iter().filter_map(|side| side.old);
        let likely_have = tops
            .max_by_key(|&top| (self.tip_priority.get(&top), self.vertices[top].time))
            .unwrap_or(have);
        self.search.requests.push(HistoryRequest {
            wants: [&this.parents_unknown[..], &other.parents_unknown].concat(),
            have,
            likely_have,
        });
        true
    }

    /// Whether one of `tips` reaches `commit`. Returns `None` if more history must be fetched
    /// first.
    pub fn reaches(&mut self, tips: &[Node], commit: Node) -> Result<Option<bool>> {
        let walk = self.walk_to_common(&[commit], tips)?;
        if walk.common == [commit] {
            return Ok(Some(true));
        }
        Ok((!self.needs_more_history(&walk, 1)).then_some(false))
    }

    /// The merge bases of `right` and any of `left`, sorted by id. Returns `None` if more history
    /// must be fetched first.
    pub fn merge_bases(&mut self, left: &[Node], right: Node) -> Result<Option<Vec<Node>>> {
        let query = (left.to_vec(), right);
        if let Some(bases) = self.search.bases.get(&query) {
            return Ok(Some(bases.clone()));
        }
        let walk = self.walk_to_common(left, &[right])?;
        if self.needs_more_history(&walk, 0) || self.needs_more_history(&walk, 1) {
            return Ok(None);
        }
        let mut bases = walk.common;
        bounds::MERGE_TERMS.check_len(bases.len())?;
        for &base in &bases {
            let others: Vec<_> = bases.iter().copied().filter(|&other| other != base).collect();
            if !others.is_empty() && self.reaches(&others, base)?.is_none() {
                return Ok(None);
            }
        }
        bases.sort_by_key(|&base| self.id(base));
        self.search.bases.insert(query, bases.clone());
        Ok(Some(bases))
    }

    /// Resets the count of steps, for a graph that is used for many pushes.
    pub fn reset_steps(&mut self) {
        self.search.steps = 0;
    }

    /// Calls `queries` until that returns an answer, and between calls fetches the history that was
    /// requested.
    pub fn fetch_until_answered<T>(
        &mut self,
        store: &mut Store,
        queries: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<T> {
        self.fetch_from_round(0, store, queries)
    }

    /// Takes out the requests with the oldest quarter of the `have`s. One fetch serves all the others, and goes back
    /// to the oldest `have` among them. The oldest of all are the likeliest to be of an unrelated history, and
    /// once few requests are left, their guesses are tried.
    fn postpone_oldest(&self, requests: &mut Vec<HistoryRequest>) {
        let time = |request: &HistoryRequest| self.vertices[request.have].time;
        let times = Vec::from_iter(BTreeSet::from_iter(requests.iter().map(time)));
        if let Some(&from) = times.get(times.len() / 4) {
            requests.retain(|request| time(request) >= from);
        }
    }

    /// Round 0 fetches with a request's `likely_have`, unless there are many. Every later round satisfies at least one
    /// request.
    pub(super) fn fetch_from_round<T>(
        &mut self,
        first_round: usize,
        store: &mut Store,
        mut queries: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<T> {
        let (mut round, mut guessed) = (first_round, BTreeSet::new());
        while round <= ROUNDS + 1 {
            self.search.requests.clear();
            if let Some(answer) = queries(self)? {
                return Ok(answer);
            }
            let mut requests = std::mem::take(&mut self.search.requests);
            let guesses = BTreeSet::from_iter(requests.iter().map(HistoryRequest::guess));
            let may_guess = first_round == 0 && round > 0 && guessed.len() <= ROUNDS;
            if let Some((wants, have)) = guesses.difference(&guessed).next().cloned()
                && may_guess
                && guesses.len() <= FEW_GUESSES
            {
                let others = Vec::from_iter(wants.iter().copied().filter(|&want| want != have));
                guessed.insert((wants, have));
                if !others.is_empty() {
                    store.try_with_fetch_limit(GUESS_BYTES, |store| {
                        self.fetch(store, &others, have)
                    })?;
                }
                continue;
            }
            let likely = BTreeSet::from_iter(requests.iter().map(|request| request.likely_have));
            if round == 0 && likely.len() > FEW_GUESSES {
                round = 1;
            } else if round == 0 {
                guessed.extend(requests.last().map(HistoryRequest::guess));
            }
            if round == 1 && first_round == 0 {
                self.postpone_oldest(&mut requests);
            }
            let mut wants: BTreeSet<Node> =
                requests.iter().flat_map(|request| &request.wants).copied().collect();
            let have = match round {
                0 => requests.last().map(|request| request.likely_have),
                1..ROUNDS => requests
                    .iter()
                    .map(|request| request.have)
                    .min_by_key(|&have| self.vertices[have].time),
                _ => None,
            };
            let have = have.unwrap_or_else(|| {
                wants.extend(
                    (0..self.vertices.len()).filter(|&node| self.vertices[node].parents_unknown),
                );
                self.tip_set([])
            });
            wants.remove(&have);
            if !wants.is_empty() {
                self.fetch(store, &Vec::from_iter(wants), have)?;
            }
            round += 1;
        }
        Err(Error::unavailable("upstream's answers about its history do not add up"))
    }
}
