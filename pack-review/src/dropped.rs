//! Finds the commits that a push leaves on no branch. No verdict depends on them.

use std::collections::BTreeMap;

use crate::{
    Action, Commit, Oid, ReviewInput,
    analysis::Analysis,
    content::ContentChecks,
    error::Result,
    facts::RefFacts,
    graph::{MANY_TIPS, Node},
    push::BRANCHES,
};

const MAX_DROPPED: usize = 1_000;

impl Analysis {
    /// The old tips of the branches that the push forces or deletes.
    pub fn rewritten_tips(&self, refs: &[RefFacts]) -> Vec<Node> {
        let rewrites =
            refs.iter().map(|it| matches!(it.update.action, Action::Force | Action::Delete));
        (self.ref_updates.iter().zip(rewrites))
            .filter(|(ref_update, is)| *is && !ref_update.command.is_of_notes())
            .filter_map(|(ref_update, _)| ref_update.old)
            .collect()
    }

    /// The commits that `olds` reach and that no branch will, newest first. `push` must have every branch.
    pub fn dropped(
        &mut self,
        push: &ReviewInput,
        olds: &[Node],
        checks: ContentChecks,
    ) -> Result<Vec<Commit>> {
        if olds.is_empty() {
            return Ok(Vec::new());
        }
        let mut after =
            BTreeMap::from_iter(push.branches.iter().map(|(name, tip)| (name, Some(*tip))));
        let pushed = push.commands.iter().filter(|it| it.name.starts_with(BRANCHES));
        after.extend(pushed.clone().map(|it| (&it.name, it.new)));
        let all = Vec::from_iter(after.values().copied().flatten());
        let dropped = if all.len() <= MANY_TIPS {
            let all = self.graph.tip_set(all);
            self.graph.dropped(&mut self.store, olds, all)?
        } else {
            let names = pushed.map(|it| &it.name).chain(&push.default_branch);
            let likely = Vec::from_iter(names.filter_map(|name| *after.get(name)?));
            let listed = Vec::from_iter(push.branches.values().copied());
            self.store.tip_ages.add_listing(&self.store.repository(), &listed);
            self.dropped_among_many(olds, likely, all)?
        };
        self.describe(&dropped[dropped.len().saturating_sub(MAX_DROPPED)..], checks)
    }

    /// Asks first about the `likely` tips, and then about those of `all` that may reach what is left.
    fn dropped_among_many(
        &mut self,
        olds: &[Node],
        likely: Vec<Oid>,
        all: Vec<Oid>,
    ) -> Result<Vec<Node>> {
        let Self { graph, store, .. } = self;
        let likely_set = graph.tip_set(likely.iter().copied());
        let Some(candidates) = graph.unreached_if_few(store, olds, likely_set)? else {
            let all = graph.tip_set(all);
            return graph.dropped(store, olds, all);
        };
        let ids = Vec::from_iter(candidates.iter().map(|&commit| graph.id(commit)));
        let others = store.tip_ages.may_reach(&store.repository(), all, &ids);
        let tips = graph.tip_set_beside(likely_set, others);
        graph.dropped_of(store, olds, tips)
    }
}
