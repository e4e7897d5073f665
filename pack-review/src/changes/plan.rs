//! The rule that decides whether a commit changes a path, given the path's version in a few commits.

use std::collections::HashMap;

use crate::{
    Entry, Oid, bounds,
    error::Result,
    graph::{Graph, Node},
};

/// How to get one version of a path. A term refers only to earlier terms.
enum Term {
    Absent,
    /// As it is in `Plan::commits[n]`.
    In(usize),
    /// The three-way merge of two terms over a third.
    Merged {
        ours: usize,
        theirs: usize,
        base: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value {
    Is(Option<Entry>),
    Conflict,
}

impl Value {
    fn entry(self) -> Option<Entry> {
        if let Self::Is(entry) = self { entry } else { None }
    }
}

/// What one commit is compared with.
pub(crate) struct Plan {
    /// The commit itself comes first.
    pub(super) commits: Vec<Oid>,
    terms: Vec<Term>,
    parents: Vec<usize>,
    /// The term for the merge base of two parents, by their places, the lower first.
    bases: HashMap<(usize, usize), usize>,
    /// The commit is new, so the trees it brings are checked.
    pub(super) strict: bool,
}

/// The term that stands for each list of merge bases.
type Known = HashMap<Vec<Node>, usize>;

impl Plan {
    fn of(commit: Oid, strict: bool) -> Self {
        Self {
            commits: vec![commit],
            terms: Vec::new(),
            parents: Vec::new(),
            bases: HashMap::new(),
            strict,
        }
    }

    /// The plain difference from `old`, or from nothing.
    pub fn between(old: Option<Oid>, new: Oid) -> Self {
        let mut plan = Self::of(new, false);
        let term = plan.term_for(old);
        plan.parents.push(term);
        plan
    }

    /// What a new commit changes. `None` until more history is known.
    pub fn for_commit(graph: &mut Graph, commit: Node) -> Result<Option<Self>> {
        let (id, parents) = (graph.id(commit), graph.parents(commit).to_vec());
        if parents.len() < 2 {
            return Ok(Some(Self {
                strict: true,
                ..Self::between(parents.first().map(|&only| graph.id(only)), id)
            }));
        }
        let (mut plan, mut known, mut complete) = (Self::of(id, true), Known::new(), true);
        for (q, &second) in parents.iter().enumerate() {
            let term = plan.merged(graph, vec![second], &mut known)?;
            plan.parents.extend(term);
            for (p, &first) in parents[..q].iter().enumerate() {
                let base = plan.base(graph, first, second, &mut known)?;
                complete &= base.is_some();
                plan.bases.extend(base.map(|base| ((p, q), base)));
            }
        }
        Ok(complete.then_some(plan))
    }

    /// The difference between `tip` and its merge base with `other`. `None` until more history is known.
    pub fn since_fork(graph: &mut Graph, tip: Node, other: Node) -> Result<Option<Self>> {
        let mut plan = Self::of(graph.id(tip), false);
        let base = plan.base(graph, tip, other, &mut Known::new())?;
        Ok(base.map(|base| Self { parents: vec![base], ..plan }))
    }

    fn push(&mut self, term: Term) -> usize {
        self.terms.push(term);
        self.terms.len() - 1
    }

    fn term_for(&mut self, commit: Option<Oid>) -> usize {
        self.commits.extend(commit);
        self.push(commit.map_or(Term::Absent, |_| Term::In(self.commits.len() - 1)))
    }

    fn base(
        &mut self,
        graph: &mut Graph,
        left: Node,
        right: Node,
        known: &mut Known,
    ) -> Result<Option<usize>> {
        let Some(bases) = graph.merge_bases(&[left], right)? else { return Ok(None) };
        self.merged(graph, bases, known)
    }

    /// The term for these commits merged one after the other, each time over their own merge bases.
    fn merged(
        &mut self,
        graph: &mut Graph,
        commits: Vec<Node>,
        known: &mut Known,
    ) -> Result<Option<usize>> {
        let mut stack = vec![commits.clone()];
        while let Some(list) = stack.pop() {
            bounds::MERGE_TERMS.check_len(self.terms.len().max(stack.len()))?;
            let term = match list.as_slice() {
                _ if known.contains_key(&list) => continue,
                [] | [_] => self.term_for(list.first().map(|&only| graph.id(only))),
                [earlier @ .., last] => {
                    let Some(bases) = graph.merge_bases(earlier, *last)? else { return Ok(None) };
                    let parts = [earlier.to_vec(), vec![*last], bases];
                    if let Some(unknown) = parts.iter().find(|&part| !known.contains_key(part)) {
                        stack.extend([list, unknown.clone()]);
                        continue;
                    }
                    let [ours, theirs, base] = parts.map(|part| known[&part]);
                    self.push(Term::Merged { ours, theirs, base })
                }
            };
            known.insert(list, term);
        }
        Ok(known.get(&commits).copied())
    }

    /// Whether each parent is a commit, so that a path that is the same in all commits is unchanged.
    pub(super) fn has_real_parents(&self) -> bool {
        self.parents.iter().all(|&term| matches!(self.terms[term], Term::In(_)))
    }

    /// The most work that `changed_from` does.
    pub(super) fn cost(&self) -> u64 {
        (self.terms.len() + self.bases.len()) as u64
    }

    /// If the commit changes the path, the version that it replaces. `versions` follows `commits`.
    ///
    /// Given a folder's versions, `None` means that the commit changes nothing inside it.
    pub(super) fn changed_from(
        &self,
        versions: &[Option<Entry>],
        values: &mut Vec<Value>,
    ) -> Option<Option<Entry>> {
        values.clear();
        for term in &self.terms {
            values.push(match *term {
                Term::Absent => Value::Is(None),
                Term::In(commit) => Value::Is(versions[commit]),
                Term::Merged { ours, theirs, base } => {
                    three_way(values[ours], values[theirs], values[base])
                }
            });
        }
        let result = Value::Is(versions[0]);
        let parents = || self.parents.iter().map(|&term| values[term]).enumerate();
        let left_as_it_was = |p: usize, q: usize| {
            values[self.parents[p]] == values[self.bases[&(p.min(q), p.max(q))]]
        };
        let excused = |p| parents().any(|(q, value)| value == result && left_as_it_was(p, q));
        parents().find(|&(p, value)| value != result && !excused(p)).map(|(_, value)| value.entry())
    }

    /// The parents' versions, from the `values` that `changed_from` filled.
    pub(super) fn parent_versions(&self, values: &[Value]) -> impl Iterator<Item = Entry> {
        self.parents.iter().filter_map(|&term| values[term].entry())
    }
}

fn three_way(ours: Value, theirs: Value, base: Value) -> Value {
    match base {
        _ if ours == theirs => ours,
        Value::Is(_) if ours == base => theirs,
        Value::Is(_) if theirs == base => ours,
        _ => Value::Conflict,
    }
}
