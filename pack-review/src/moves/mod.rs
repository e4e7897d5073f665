//! What each ref update of a reviewed push does to its ref, for people to read.
//!
//! No verdict depends on this module. It works from a stored report when someone asks, so a push that
//! nobody looks at does not pay for it.

mod difference;
mod history;
mod renames;

use std::{collections::HashSet, fs::File};

pub use difference::{Base, BaseKind, Bases, FileChange, RefDiff, Reworked};
pub use history::{Branches, Commits, ListedCommit, Place, RefHistory, Tag, Tagged};

use crate::{
    Oid, Report, Source, Update,
    analysis::{Target, peel},
    bounds::Cancel,
    error::Result,
    graph::Graph,
    push::BRANCHES,
    store::Store,
};

/// The ref updates of a reviewed push, with access to their objects.
pub struct Moves<'a> {
    report: &'a Report,
    moves: Vec<Move<'a>>,
    store: Store,
    graph: Graph,
}

struct Move<'a> {
    update: &'a Update,
    old: Option<Target>,
    new: Option<Target>,
}

impl<'a> Moves<'a> {
    /// `updates` are any of the push's updates. If the push was never sent upstream, pass the result of
    /// `Review::write_pack` as `pack`.
    pub fn open(
        report: &'a Report,
        updates: &'a [Update],
        pack: Option<File>,
        source: Source,
    ) -> Result<Self> {
        let (mut store, mut graph) =
            (Store::new(source, pack, Cancel::default())?, Graph::default());
        let ids = |update: &Update| update.old.into_iter().chain(update.new);
        let of_branches = updates.iter().filter(|it| it.name.starts_with(BRANCHES)).flat_map(ids);
        let commits: HashSet<Oid> =
            report.commits.iter().map(|it| it.id).chain(of_branches).collect();
        let all = Vec::from_iter(updates.iter().flat_map(ids));
        let mut targets = peel(&mut store, &mut graph, &all, &commits)?.into_iter();
        let mut target = |id: Option<Oid>| id.and_then(|_| targets.next());
        let moves = updates.iter().map(|update| Move {
            update,
            old: target(update.old),
            new: target(update.new),
        });
        Ok(Self { report, moves: moves.collect(), store, graph })
    }

    /// Adds the report's commits to the graph. `are_new` says that no branch in question reaches them.
    fn load(&mut self, are_new: bool) -> Result<()> {
        for commit in &self.report.commits {
            self.graph.add(commit.id, &commit.parents, are_new);
        }
        self.graph.load(&mut self.store)
    }
}
