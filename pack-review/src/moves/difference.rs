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
}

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
        let bases = self.bases(bases)?;
        let span = |(it, base): (&Move, &Option<Base>)| {
            Some((base.map(|base| base.commit), self.graph.id(it.new.as_ref()?.commit)))
        };
        let spans = Vec::from_iter(self.moves.iter().zip(&bases).map(span));
        let distinct: BTreeSet<_> =
            spans.iter().flatten().filter(|&&(base, tip)| base != Some(tip)).collect();
        let plans = Vec::from_iter(distinct.iter().map(|&&(base, tip)| Plan::between(base, tip)));
        let found = Comparer::default().compare(&mut self.store, &plans, None)?.into_iter();
        let found = found.map(|it| it.changes.into_iter().map(|it| it.change).collect());
        let files = renames::pair(&mut self.store, found.collect())?.into_iter().map(Arc::from);
        let files: HashMap<_, Arc<[_]>> = distinct.into_iter().zip(files).collect();
        let diff = |(base, span): (Option<Base>, &Option<_>)| RefDiff {
            base,
            files: span.as_ref().and_then(|span| files.get(span)).cloned().unwrap_or_default(),
        };
        Ok(bases.into_iter().zip(&spans).map(diff).collect())
    }

    fn bases(&mut self, bases: Bases) -> Result<Vec<Option<Base>>> {
        let Self { report, moves, store, graph } = self;
        let existing = |tip| graph.commits_and_boundary(&[tip], |it| graph.is_new(it)).1;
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
        let forks = match report.default_tip {
            Some(default) => graph.forks(store, &tips, default)?,
            None => vec![None; tips.len()],
        };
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
                        let below =
                            graph.commits_and_boundary(&[new.commit], |it| graph.is_new(it));
                        below.1.first().map(|&parent| (parent, BaseKind::Parent))
                    }
                };
                all.push(base.map(|(commit, kind)| Base { commit: graph.id(commit), kind }));
            }
            Ok(is_complete.then_some(all))
        })
    }
}
