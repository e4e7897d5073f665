//! Finds a push's new commits, and meanwhile fetches the trees that they will be compared with.
//!
//! A commit is new if a pushed ref reaches it and no branch upstream does. For a notes ref, and for no
//! other ref, the old tips of the pushed notes refs count like branches. `vouching` makes further commits new.

use std::sync::Arc;

use crate::{
    Fetch, Filter, Oid, ReviewInput,
    analysis::{Target, default_tip, peel},
    download::Download,
    error::Result,
    graph::{Graph, MANY_TIPS, Node},
    listed_branches::ListedBranches,
    store::Store,
    vouching::{Unvouched, find_unvouched},
};

/// Trees are fetched ahead of need only for a push within these sizes. A larger pack may be resent history,
/// which brings its own trees.
const EARLY_COMMITS: usize = 256;
const EARLY_PARENTS: usize = 4;
const EARLY_TREE_BYTES: u64 = 32 << 20;
/// The most new commits of one push whose age is kept.
const AGED_COMMITS: usize = 1_000;

pub(crate) struct NewCommits {
    pub graph: Graph,
    /// The graph node that stands for the tips of the listed branches.
    pub branches: Node,
    /// One for each command that is no deletion.
    pub targets: Vec<Target>,
    /// Parents first.
    pub commits: Vec<Node>,
    pub unvouched: Unvouched,
}

impl NewCommits {
    pub fn find(
        push: &mut ReviewInput,
        listing: &mut ListedBranches,
        store: &mut Store,
    ) -> Result<Self> {
        loop {
            match Self::find_among_listed(push, listing, store)? {
                Some(found) => return Ok(found),
                None => listing.complete(push)?,
            }
        }
    }

    /// `None` if a branch that is not listed could change the result.
    fn find_among_listed(
        push: &ReviewInput,
        listing: &ListedBranches,
        store: &mut Store,
    ) -> Result<Option<Self>> {
        let mut graph = Graph::default();
        let listed = Vec::from_iter(push.branches.values().copied());
        let ids = Vec::from_iter(push.commands.iter().filter_map(|command| command.new));
        let targets = peel(store, &mut graph, &ids, &listed.iter().copied().collect())?;
        let tips = Vec::from_iter(targets.iter().map(|target| target.commit));
        let branches = graph.branches(listed.iter().copied(), default_tip(push));
        graph.load(store)?;
        let trees = start_fetching_trees(push, store, &graph, &tips)?;
        let listing_number = match listing.is_whole() {
            true if listed.len() > MANY_TIPS => {
                Some(store.tip_ages.add_listing(&store.repository(), &listed))
            }
            true => None,
            // Then only a commit that upstream lacks is new, and no tip that was listed earlier reaches it.
            false => Some(store.tip_ages.latest()),
        };

        let (mut of_notes, mut others) = (Vec::new(), Vec::new());
        for (command, &tip) in push.commands.iter().filter(|it| it.new.is_some()).zip(&tips) {
            if command.is_of_notes() { of_notes.push(tip) } else { others.push(tip) }
        }
        // The notes go first. The second search then marks as new all that a branch or tag takes from
        // their history, and the first could take that mark away again.
        let mut searches = vec![(&others, branches)];
        if !of_notes.is_empty() {
            let olds = push.commands.iter().filter(|it| it.is_of_notes()).filter_map(|it| it.old);
            searches.insert(0, (&of_notes, graph.tip_set(listed.iter().copied().chain(olds))));
        }
        let mut is_exact = true;
        for (tips, known) in searches {
            match listing.is_whole() {
                true => graph.find_new(store, tips, known)?,
                false => is_exact = is_exact && graph.find_new_among_some(store, tips, known)?,
            }
        }
        if let Some(trees) = trees {
            store.finish_download(&trees)?;
        }
        if !is_exact {
            return Ok(None);
        }
        if let Some(number) = listing_number {
            let on_no_branch = graph.new_commits_and_boundary(&others).0;
            let ids = on_no_branch.iter().rev().take(AGED_COMMITS).map(|&node| graph.id(node));
            store.tip_ages.add_new_commits(&store.repository(), &Vec::from_iter(ids), number);
        }
        let unvouched = find_unvouched(push, &listing.limits, store, &mut graph, &others)?;
        let commits = graph.new_commits_and_boundary(&tips).0;
        let is_exact = listing.is_whole() || unvouched.is_empty();
        Ok(is_exact.then_some(Self { graph, branches, targets, commits, unvouched }))
    }
}

/// Starts a request for the trees of the commits that the pushed ones build on, and for those of the default
/// branch if the signs will read its workflows.
fn start_fetching_trees(
    push: &ReviewInput,
    store: &mut Store,
    graph: &Graph,
    tips: &[Node],
) -> Result<Option<Arc<Download>>> {
    let (pushed, parents) = graph.commits_and_boundary(tips, |it| store.is_pushed(graph.id(it)));
    // A merge needs the trees of its merge bases too, and those are found later.
    let has_merge = pushed.iter().any(|&commit| graph.parents(commit).len() > 1);
    if has_merge || !(1..=EARLY_COMMITS).contains(&pushed.len()) || parents.len() > EARLY_PARENTS {
        return Ok(None);
    }
    let default = default_tip(push).filter(|_| push.policy.reads_workflows());
    let mut wants = Vec::<Oid>::new();
    for commit in parents.into_iter().map(|parent| graph.id(parent)).chain(default) {
        if !store.has_root_tree(commit)? {
            wants.push(commit);
        }
    }
    wants.sort_unstable();
    wants.dedup();
    let request = Fetch { wants, haves: Vec::new(), depth: Some(1), filter: Filter::NoBlobs };
    Ok(store.start_download(request, EARLY_TREE_BYTES))
}
