//! Decides whether a commit changes a path, from the path's versions in the commit, its parents and
//! their merge bases.

use std::collections::HashMap;

use crate::{
    Entry, Oid, bounds,
    error::Result,
    graph::{Graph, Node},
};

/// How to get one version of a path. A term refers only to earlier terms.
enum Term {
    Absent,
    /// The path's version in `Plan::commits[n]`.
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

/// Describes the comparison of one commit with its parents, or with another commit.
pub(crate) struct Plan {
    /// The commits whose trees are read. The commit under comparison comes first.
    pub(super) commits: Vec<Oid>,
    terms: Vec<Term>,
    parents: Vec<usize>,
    /// The term for the merge base of two parents, keyed by their indexes in `parents`, the lower
    /// index first.
    bases: HashMap<(usize, usize), usize>,
    /// The commit under comparison is new, so the trees that it adds must be well formed.
    pub(super) is_new_commit: bool,
}

/// The term that stands for each list of merge bases.
type TermsByCommits = HashMap<Vec<Node>, usize>;

impl Plan {
    fn of(commit: Oid, is_new_commit: bool) -> Self {
        Self {
            commits: vec![commit],
            terms: Vec::new(),
            parents: Vec::new(),
            bases: HashMap::new(),
            is_new_commit,
        }
    }

    /// Compares `new` with `old`, or with an empty tree if there is no `old`.
    pub fn between(old: Option<Oid>, new: Oid) -> Self {
        let mut plan = Self::of(new, false);
        let term = plan.term_for(old);
        plan.parents.push(term);
        plan
    }

    /// Compares a new commit with its parents. Returns `None` if more history must be fetched
    /// first.
    pub fn for_commit(graph: &mut Graph, commit: Node) -> Result<Option<Self>> {
        let (id, parents) = (graph.id(commit), graph.parents(commit).to_vec());
        if parents.len() < 2 {
            return Ok(Some(Self {
                is_new_commit: true,
                ..Self::between(parents.first().map(|&only| graph.id(only)), id)
            }));
        }
        let (mut plan, mut known, mut complete) = (Self::of(id, true), TermsByCommits::new(), true);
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

    /// Compares `tip` with the merge base of `tip` and `other`. Returns `None` if more history must
    /// be fetched first.
    pub fn since_fork(graph: &mut Graph, tip: Node, other: Node) -> Result<Option<Self>> {
        let mut plan = Self::of(graph.id(tip), false);
        let base = plan.base(graph, tip, other, &mut TermsByCommits::new())?;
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
        known: &mut TermsByCommits,
    ) -> Result<Option<usize>> {
        let Some(bases) = graph.merge_bases(&[left], right)? else { return Ok(None) };
        self.merged(graph, bases, known)
    }

    /// The term for `commits` merged one after the other, each merge over its own merge bases.
    /// Returns `None` if more history must be fetched first.
    fn merged(
        &mut self,
        graph: &mut Graph,
        commits: Vec<Node>,
        known: &mut TermsByCommits,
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

    /// Whether each parent term is a commit, and not an empty tree or a merge. If so, a path that
    /// is the same in all commits is unchanged.
    pub(super) fn has_real_parents(&self) -> bool {
        self.parents.iter().all(|&term| matches!(self.terms[term], Term::In(_)))
    }

    /// An upper bound on the steps that one call of `changed_from` takes.
    pub(super) fn cost(&self) -> u64 {
        (self.terms.len() + self.bases.len()) as u64
    }

    /// If the commit changes a path, returns the version that the commit replaces. `versions` has
    /// the path's version in each of `Plan::commits`, and `values` receives the value of each term.
    ///
    /// For a folder, `None` means that the commit changes nothing inside the folder.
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
        let unchanged_since_base = |p: usize, q: usize| {
            values[self.parents[p]] == values[self.bases[&(p.min(q), p.max(q))]]
        };
        let explained_by_merge =
            |p| parents().any(|(q, value)| value == result && unchanged_since_base(p, q));
        parents()
            .find(|&(p, value)| value != result && !explained_by_merge(p))
            .map(|(_, value)| value.entry())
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
