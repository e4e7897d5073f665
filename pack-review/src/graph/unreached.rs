//! Which commits a set of branches does not reach.

use std::collections::HashSet;

use super::{Graph, Node};
use crate::{error::Result, store::Store};

/// A proof from the graph at hand is tried for this many separate lines of commits.
const LOCAL_PROOFS: usize = 8;
/// Up to this many commits, upstream is asked about all at once instead of the oldest first.
const ASK_AT_ONCE: usize = 256;
/// The most that is fetched to confirm the list of dropped commits, on which no verdict rests.
const DROPPED_PROOF_BYTES: u64 = 1 << 20;

impl Graph {
    /// What `tips` reach and `hub` is not known to, parents first.
    fn beyond(&self, tips: &[Node], hub: Node) -> Vec<Node> {
        let reached = self.reached([hub]);
        self.region(tips, |node| !reached[node]).0
    }

    /// Those with no parent among `nodes`. Whatever does not reach these reaches none of `nodes`.
    fn lowest(&self, nodes: &[Node]) -> Vec<Node> {
        let all: HashSet<_> = nodes.iter().collect();
        nodes
            .iter()
            .copied()
            .filter(|&node| !self.parents(node).iter().any(|parent| all.contains(parent)))
            .collect()
    }

    /// Those with no child among `nodes`.
    fn highest(&self, nodes: &[Node]) -> Vec<Node> {
        let parents: HashSet<_> = nodes.iter().flat_map(|&node| self.parents(node)).collect();
        nodes.iter().copied().filter(|node| !parents.contains(node)).collect()
    }

    fn reaches_none(&mut self, hub: Node, nodes: &[Node]) -> Result<bool> {
        let mut proven = true;
        for &node in nodes {
            proven &= self.reaches(&[hub], node)? == Some(false);
        }
        Ok(proven)
    }

    fn proves_unreached(&mut self, hub: Node, nodes: &[Node]) -> Result<bool> {
        let lowest = self.lowest(nodes);
        let closed = nodes.iter().all(|&node| !self.vertices[node].open);
        Ok(closed && lowest.len() <= LOCAL_PROOFS && self.reaches_none(hub, &lowest)?)
    }

    /// Marks and gives the commits that `tips` reach and `branches` do not, parents first.
    pub fn find_new(
        &mut self,
        store: &mut Store,
        tips: &[Node],
        branches: Node,
    ) -> Result<Vec<Node>> {
        self.load(store)?;
        let mut new = self.beyond(tips, branches);
        if !self.proves_unreached(branches, &new)? {
            let had = self.had_upstream(store, &new)?;
            new.iter().for_each(|&node| self.vertices[node].new = !had[node]);
            new.retain(|&node| had[node]);
            new = self.unreached(store, &new, branches)?;
        }
        new.iter().for_each(|&node| self.vertices[node].new = true);
        Ok(self.region(tips, |node| self.is_new(node)).0)
    }

    /// For each node, whether upstream has it. It must have whatever did not come in the push.
    fn had_upstream(&self, store: &Store, nodes: &[Node]) -> Result<Vec<bool>> {
        let (mut pushed, mut had): (Vec<_>, Vec<_>) =
            nodes.iter().partition(|&&node| store.is_pushed(self.id(node)));
        pushed.reverse();
        if pushed.len() <= ASK_AT_ONCE || !store.has(&self.ids(&self.lowest(&pushed)))?.is_empty() {
            had.extend(store.has(&self.ids(&pushed))?.iter().filter_map(|id| self.nodes.get(id)));
        }
        Ok(self.reached(had))
    }

    /// The commits that `tips`, which upstream has, reach and `hub` does not, parents first.
    pub fn unreached(&mut self, store: &mut Store, tips: &[Node], hub: Node) -> Result<Vec<Node>> {
        self.narrow(store, tips, hub)?;
        self.confirm(store, tips, hub)
    }

    /// Like `unreached`, but skewed dates may add commits if it is costly to rule that out.
    pub fn dropped(&mut self, store: &mut Store, tips: &[Node], hub: Node) -> Result<Vec<Node>> {
        self.narrow(store, tips, hub)?;
        store.within(DROPPED_PROOF_BYTES, |store| self.confirm(store, tips, hub))?;
        Ok(self.beyond(tips, hub))
    }

    /// Asks upstream, whose answer is right unless dates are skewed, and then too large.
    fn narrow(&mut self, store: &mut Store, tips: &[Node], hub: Node) -> Result<()> {
        self.load(store)?;
        let rest = self.beyond(tips, hub);
        if self.proves_unreached(hub, &rest)? {
            Ok(())
        } else {
            self.fetch(store, &self.highest(&rest), hub)
        }
    }

    /// Follows the parents from `hub` until it is certain that they pass the remaining commits by.
    fn confirm(&mut self, store: &mut Store, tips: &[Node], hub: Node) -> Result<Vec<Node>> {
        self.answer_from(1, store, |graph| {
            let rest = graph.beyond(tips, hub);
            Ok(graph.reaches_none(hub, &graph.lowest(&rest))?.then_some(rest))
        })
    }
}
