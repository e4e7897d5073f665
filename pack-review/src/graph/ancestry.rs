//! Merge bases and ancestry on a graph with open ends.
//!
//! A question is answered only if no history behind an open commit could change the answer.
//! Otherwise it leaves a `Need`, and one request serves the needs of all questions.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap, HashMap},
};

use super::{Graph, Node};
use crate::{
    bounds,
    error::{Error, Result},
    store::Store,
};

/// After this many requests for one set of questions, the next is for all history.
const ROUNDS: usize = 8;

const SIDES: [u8; 2] = [1, 2];
const BOTH: u8 = 3;
/// Below a common ancestor.
const STALE: u8 = 4;
const DONE: u8 = 8;

/// What would answer a question: the history of `wants`, down to `floor`.
struct Need {
    wants: Vec<Node>,
    floor: Node,
    /// A commit that probably contains the other side, which an empty answer would prove.
    guess: Node,
}

#[derive(Default)]
pub(super) struct Search {
    needs: Vec<Need>,
    bases: HashMap<(Vec<Node>, Node), Vec<Node>>,
    marks: Vec<u8>,
    steps: u64,
}

/// What one side reaches and the other is not known to.
#[derive(Default)]
struct Side {
    open: Vec<Node>,
    /// The highest of its commits that are not new.
    old: Option<Node>,
}

#[derive(Default)]
struct Painting {
    /// The highest known common ancestors.
    common: Vec<Node>,
    sides: [Side; 2],
}

/// The commits still to visit, highest generation first.
struct Queue<'a> {
    heap: BinaryHeap<(u32, Node)>,
    marks: &'a mut [u8],
    touched: Vec<Node>,
    /// For each side, how many of them it reaches that are not stale.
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
    /// Walks down from both sides until they have nothing more to tell.
    fn paint(&mut self, left: &[Node], right: &[Node]) -> Result<Painting> {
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
        let mut painting = Painting::default();
        // Nothing unknown can lead into a side that has only new commits to itself.
        let settled = |side: usize, queue: &Queue, sides: &[Side; 2]| {
            queue.live[side] == 0 && sides[side].old.is_none()
        };
        while queue.live != [0; 2] && !(0..2).any(|side| settled(side, &queue, &painting.sides)) {
            let Some((_, node)) = queue.heap.pop() else { break };
            let (vertex, mut mark) = (&vertices[node], queue.marks[node]);
            queue.set(node, mark | DONE);
            if mark == BOTH {
                painting.common.push(node);
                mark |= STALE;
            } else if mark & STALE == 0 && !vertex.new {
                let side = &mut painting.sides[usize::from(mark == SIDES[1])];
                side.old.get_or_insert(node);
                side.open.extend(vertex.open.then_some(node));
            }
            for ancestor in vertex.ancestors() {
                search.steps += 1;
                queue.add(ancestor, vertices[ancestor].generation, mark);
            }
        }
        queue.touched.iter().for_each(|&node| queue.marks[node] = 0);
        bounds::GRAPH_STEPS.check(search.steps)?;
        painting.common.sort_by_key(|&node| Reverse(vertices[node].time));
        Ok(painting)
    }

    /// Whether an open commit of one side could lead into the other. If so, notes the need.
    fn in_doubt(&mut self, painting: &Painting, side: usize) -> bool {
        let (this, other) = (&painting.sides[side], &painting.sides[1 - side]);
        let Some(other_top) = other.old.filter(|_| !this.open.is_empty()) else { return false };
        let floor =
            painting.common.iter().copied().find(|&node| !self.is_new(node)).unwrap_or(other_top);
        let tops = painting.sides.iter().filter_map(|side| side.old);
        let guess = tops.max_by_key(|top| self.standing.get(top)).unwrap_or(floor);
        self.search.needs.push(Need {
            wants: [&this.open[..], &other.open].concat(),
            floor,
            guess,
        });
        true
    }

    /// Whether one of `tips` reaches `commit`. `None` until more history is known.
    pub fn reaches(&mut self, tips: &[Node], commit: Node) -> Result<Option<bool>> {
        let painting = self.paint(&[commit], tips)?;
        if painting.common == [commit] {
            return Ok(Some(true));
        }
        Ok((!self.in_doubt(&painting, 1)).then_some(false))
    }

    /// The best common ancestors of `right` and any of `left`, by id. `None` until more history is known.
    pub fn merge_bases(&mut self, left: &[Node], right: Node) -> Result<Option<Vec<Node>>> {
        let question = (left.to_vec(), right);
        if let Some(bases) = self.search.bases.get(&question) {
            return Ok(Some(bases.clone()));
        }
        let painting = self.paint(left, &[right])?;
        if self.in_doubt(&painting, 0) || self.in_doubt(&painting, 1) {
            return Ok(None);
        }
        let mut bases = painting.common;
        bounds::MERGE_TERMS.check_len(bases.len())?;
        for &base in &bases {
            let others: Vec<_> = bases.iter().copied().filter(|&other| other != base).collect();
            if !others.is_empty() && self.reaches(&others, base)?.is_none() {
                return Ok(None);
            }
        }
        bases.sort_by_key(|&base| self.id(base));
        self.search.bases.insert(question, bases.clone());
        Ok(Some(bases))
    }

    /// Starts a new count of steps, for a graph that serves many pushes.
    pub fn reset_steps(&mut self) {
        self.search.steps = 0;
    }

    /// Runs `questions`, and fetches history, until it gives an answer.
    pub fn answer<T>(
        &mut self,
        store: &mut Store,
        questions: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<T> {
        self.answer_from(0, store, questions)
    }

    /// Round 0 tries a guess. Every later round settles at least one need.
    pub(super) fn answer_from<T>(
        &mut self,
        first_round: usize,
        store: &mut Store,
        mut questions: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<T> {
        for round in first_round..=ROUNDS + 1 {
            self.search.needs.clear();
            if let Some(answer) = questions(self)? {
                return Ok(answer);
            }
            let needs = std::mem::take(&mut self.search.needs);
            let mut wants: BTreeSet<Node> =
                needs.iter().flat_map(|need| &need.wants).copied().collect();
            let floor = match round {
                0 => needs.last().map(|need| need.guess),
                1..ROUNDS => needs
                    .iter()
                    .map(|need| need.floor)
                    .min_by_key(|&floor| self.vertices[floor].time),
                _ => None,
            };
            let floor = floor.unwrap_or_else(|| {
                wants.extend((0..self.vertices.len()).filter(|&node| self.vertices[node].open));
                self.hub([])
            });
            wants.remove(&floor);
            if !wants.is_empty() {
                self.fetch(store, &Vec::from_iter(wants), floor)?;
            }
        }
        Err(Error::unavailable("upstream's answers about its history do not add up"))
    }
}
