//! The files in which each ref's new tip differs from a base.
//!
//! The *fork* of a tip is the latest commit that it shares with the default branch as that was at
//! the review. The first row that fits gives the base:
//!
//! | The ref | Base |
//! |---|---|
//! | Is a protected branch or a tag, and exists | Its old tip |
//! | Exists, and its old tip reaches the new tip's fork | Its old tip |
//! | Has a fork | The fork, so that work merged from the default branch is not shown as the push's |
//! | Exists | Its old tip |
//! | Is new, and the report has no default branch | The first existing commit below its new commits |
//! | Is new | An empty tree |
//!
//! If the ref reaches commits that their branch does not vouch for, and that base may have them too, the base
//! is the first existing commit below its new commits, or else an empty tree.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{Move, Moves, renames};
use crate::{
    Change, Oid, RepoPath,
    changes::{Comparer, Plan},
    error::Result,
    graph::Node,
    push::BRANCHES,
};

/// Which base to compare a ref with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Bases {
    /// Leaves out what an unprotected branch takes from the default branch.
    #[default]
    Usual,
    /// The old tip of every ref that has one.
    OldTips,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Base {
    pub commit: Oid,
    pub kind: BaseKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BaseKind {
    OldTip,
    /// The latest commit that the new tip shares with the default branch.
    Fork,
    /// An existing commit that the ref's new commits build on.
    Parent,
}

/// Applying `files` to the tree of `base` gives the tree of the ref's new tip.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RefDiff {
    /// `None` is an empty tree. A deleted ref has no base and no files.
    pub base: Option<Base>,
    /// In path order. Refs with the same base and tip share one list.
    pub files: Arc<[FileChange]>,
    /// If the ref has an old tip that is not its base: the changes to the ref's earlier work, which
    /// `files` cannot show, since the base does not have that work.
    pub reworked: Vec<Reworked>,
}

/// A change, from a ref's old tip to its new tip, to a file that the ref had changed since its fork.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reworked {
    pub change: Change,
    /// The default branch has changed the file too, so some lines of the change may be from there.
    pub is_shared: bool,
}

/// A base, or an empty tree, and a commit to compare with it.
type Span = (Option<Oid>, Oid);

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileChange {
    pub change: Change,
    /// If given, `change.old` is the file at this path, which the new tip no longer has.
    pub renamed_from: Option<RepoPath>,
}

impl Moves<'_> {
    /// One difference for each update.
    pub fn differences(mut self, bases: Bases) -> Result<Vec<RefDiff>> {
        self.load(true)?;
        let bases = match (bases, self.bases(bases)?) {
            (Bases::Usual, usual) if !self.report.unvouched.is_empty() => self
                .moves
                .iter()
                .zip(usual)
                .map(|(it, base)| self.below_unvouched(it, base))
                .collect(),
            (_, bases) => bases,
        };
        let earlier = self.earlier_work(&bases)?;
        let span = |(it, base): (&Move, &Option<Base>)| {
            Some((base.map(|base| base.commit), self.graph.id(it.new.as_ref()?.commit)))
        };
        let spans = Vec::from_iter(self.moves.iter().zip(&bases).map(span));
        let all = spans.iter().flatten().chain(earlier.iter().flatten().flatten());
        let found = self.compare(all.copied().collect())?;
        let shown = Vec::from_iter(BTreeSet::from_iter(spans.iter().flatten()));
        let files =
            renames::pair(&mut self.store, &Vec::from_iter(shown.iter().map(|it| &found[it][..])))?;
        let files: HashMap<_, Arc<[_]>> =
            shown.into_iter().zip(files.into_iter().map(Arc::from)).collect();
        let diff = |((base, span), earlier): ((_, &Option<Span>), Option<[Span; 2]>)| RefDiff {
            base,
            files: span.as_ref().map(|span| files[span].clone()).unwrap_or_default(),
            reworked: match span.zip(earlier) {
                Some((span, [work, moved])) => {
                    reworked(&found[&work], &found[&moved], &found[&span])
                }
                None => Vec::new(),
            },
        };
        Ok(bases.into_iter().zip(&spans).zip(earlier).map(diff).collect())
    }

    /// `base`, unless a diff from there could hide changes of the commits that no branch vouches for.
    fn below_unvouched(&self, it: &Move, base: Option<Base>) -> Option<Base> {
        let (unvouched, base) = (&self.report.unvouched, base?);
        let may_have_them = match base.kind {
            BaseKind::OldTip => {
                unvouched.branches.contains(&it.update.name)
                    || unvouched.commits.contains(&base.commit)
            }
            BaseKind::Fork => unvouched.includes_default_branch,
            BaseKind::Parent => false,
        };
        let (new, existing) = self.graph.new_commits_and_boundary(&[it.new.as_ref()?.commit]);
        if !may_have_them || !new.iter().any(|&it| unvouched.commits.contains(&self.graph.id(it))) {
            return Some(base);
        }
        existing
            .first()
            .map(|&parent| Base { commit: self.graph.id(parent), kind: BaseKind::Parent })
    }

    fn compare(&mut self, spans: BTreeSet<Span>) -> Result<HashMap<Span, Vec<Change>>> {
        let (same, differing): (Vec<_>, Vec<_>) =
            spans.into_iter().partition(|&(base, tip)| base == Some(tip));
        let plans = Vec::from_iter(differing.iter().map(|&(base, tip)| Plan::between(base, tip)));
        let found = Comparer::default().compare(&mut self.store, &plans, None)?.into_iter();
        let found = found.map(|it| it.changes.into_iter().map(|it| it.change).collect());
        Ok(differing
            .into_iter()
            .zip(found)
            .chain(same.into_iter().map(|it| (it, Vec::new())))
            .collect())
    }

    /// For each ref whose base is not its old tip: the spans from its earlier fork to its old tip, and
    /// from there to its new tip.
    fn earlier_work(&mut self, bases: &[Option<Base>]) -> Result<Vec<Option<[Span; 2]>>> {
        let Self { report, moves, store, graph } = self;
        let old = |(it, base): (&Move, &Option<Base>)| {
            base.filter(|base| base.kind != BaseKind::OldTip)
                .and(it.old.as_ref())
                .map(|it| it.commit)
        };
        let olds = Vec::from_iter(moves.iter().zip(bases).map(old));
        let forks = graph.forks(store, &olds, report.default_tip)?;
        let spans = |((it, old), fork): ((&Move, Option<Node>), Option<Node>)| {
            let (old, new) = (graph.id(old?), graph.id(it.new.as_ref()?.commit));
            Some([(fork.map(|fork| graph.id(fork)), old), (Some(old), new)])
        };
        Ok(moves.iter().zip(olds).zip(forks).map(spans).collect())
    }

    fn bases(&mut self, bases: Bases) -> Result<Vec<Option<Base>>> {
        let Self { report, moves, store, graph } = self;
        let existing = |tip| graph.new_commits_and_boundary(&[tip]).1;
        // For each move, its new tip if the base may be the fork.
        let wants_fork = |Move { update, old, new }: &Move| {
            let may_leave_old_tip = |old: Node, tip| {
                bases == Bases::Usual
                    && update.name.starts_with(BRANCHES)
                    && !report.protected.contains(&update.name)
                    && existing(tip) != [old]
            };
            let tip = new.as_ref()?.commit;
            old.as_ref().is_none_or(|old| may_leave_old_tip(old.commit, tip)).then_some(tip)
        };
        let tips = Vec::from_iter(moves.iter().map(wants_fork));
        let forks = graph.forks(store, &tips, report.default_tip)?;
        graph.fetch_until_answered(store, |graph| {
            let (mut all, mut is_complete) = (Vec::new(), true);
            for (Move { old, new, .. }, fork) in moves.iter().zip(&forks) {
                let base = match (old.as_ref().map(|it| it.commit), new, *fork) {
                    (_, None, _) => None,
                    (Some(old), _, Some(fork)) => match graph.reaches(&[old], fork)? {
                        Some(false) => Some((fork, BaseKind::Fork)),
                        answer => {
                            is_complete &= answer.is_some();
                            Some((old, BaseKind::OldTip))
                        }
                    },
                    (Some(old), ..) => Some((old, BaseKind::OldTip)),
                    (_, _, Some(fork)) => Some((fork, BaseKind::Fork)),
                    _ if report.default_tip.is_some() => None,
                    (_, Some(new), _) => {
                        let below = graph.new_commits_and_boundary(&[new.commit]);
                        below.1.first().map(|&parent| (parent, BaseKind::Parent))
                    }
                };
                all.push(base.map(|(commit, kind)| Base { commit: graph.id(commit), kind }));
            }
            Ok(is_complete.then_some(all))
        })
    }
}

/// The changes in `moved` to the files in `work`, unless `from_base` has the same. Each list is in path order.
fn reworked(work: &[Change], moved: &[Change], from_base: &[Change]) -> Vec<Reworked> {
    let rework = |change: &Change| {
        let old_in = |all: &[Change]| {
            Some(all[all.binary_search_by(|it| it.path.cmp(&change.path)).ok()?].old)
        };
        let (at_fork, at_base) = (old_in(work)?, old_in(from_base).unwrap_or(change.new));
        (at_base != change.old)
            .then(|| Reworked { change: change.clone(), is_shared: at_base != at_fork })
    };
    moved.iter().filter_map(rework).collect()
}
