//! Finds merge bases and ancestors in a graph in which the parents of some commits are unknown.
//!
//! A query returns an answer only if no unknown history could change that answer. Otherwise the
//! query records a `HistoryRequest`, which `history.rs` serves.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
};

use super::{Graph, Node, history::HistoryRequest};
use crate::{bounds, error::Result};

const SIDES: [u8; 2] = [1, 2];
const BOTH: u8 = 3;
/// Marks an ancestor of a common ancestor, as git's `STALE` flag does.
const STALE: u8 = 4;
const DONE: u8 = 8;

#[derive(Default)]
pub(super) struct Search {
    pub requests: Vec<HistoryRequest>,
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
        let likelihood = |&top: &Node| {
            let is_default = self.default_tip == Some(top);
            (is_default, self.branch_tips.contains(&top), self.vertices[top].time)
        };
        let likely_have = tops.max_by_key(likelihood).unwrap_or(have);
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
}
