//! The commits that each ref gains and loses, and the tags that it names.

use std::collections::{BTreeMap, HashMap, HashSet};

use gix::objs::TagRef;

use super::{Move, Moves};
use crate::{
    Commit, Oid, Scanner,
    analysis::Target,
    content::{describe, shown_text},
    error::Result,
    graph::{Graph, Node, Reach},
    object::{self, Kind, SHA1},
    push::{BRANCHES, TAGS},
    store::Store,
};

const MAX_TAG_TEXT: usize = 16 << 10;

/// The repository's branches once the push has landed, by their full names.
pub struct Branches<'a> {
    pub tips: &'a BTreeMap<String, Oid>,
    pub default: Option<&'a str>,
    /// The push has landed, and `tips` are the branches that upstream has.
    pub are_upstream: bool,
    /// For a push that may still land: the tip that the default branch has now.
    pub default_now: Option<Oid>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RefHistory {
    /// What the ref named before, and names after, if the ref is a tag.
    pub old_tag: Option<Tagged>,
    pub new_tag: Option<Tagged>,
    /// For a new ref, the commits that the default branch lacked at the review.
    pub gains: Commits,
    /// For a deleted ref, the commits that the default branch lacks.
    pub loses: Commits,
    /// How many of the gained commits are new, and how many of the lost are on no branch.
    pub new: usize,
    pub dropped: usize,
    /// How many of the gained commits the default branch had at the review, and has lost since. The
    /// review did not count those as new.
    pub revived: usize,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commits {
    pub total: usize,
    /// The newest, children before parents.
    pub listed: Vec<ListedCommit>,
}

impl Commits {
    pub const MAX_LISTED: usize = 100;
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListedCommit {
    pub commit: Commit,
    pub is_new: bool,
    /// Given for a lost commit, and for a tag's commit.
    pub place: Option<Place>,
}

/// Which of the branches has a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    DefaultBranch,
    /// Not the default branch, but another: named, unless finding it would fetch too much.
    OtherBranch(Option<String>),
    NoBranch,
}

/// A tag's commit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tagged {
    /// The tag objects between the ref and the commit, outermost first. A lightweight tag has none.
    pub tags: Vec<Tag>,
    pub commit: ListedCommit,
}

/// A tag object for display, with secrets masked and each text cut to 16 KiB.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tag {
    pub id: Oid,
    pub name: String,
    /// `Name <address>`, as the tag claims.
    pub tagger: String,
    pub message: String,
}

/// Turns commits of the graph into what is shown of them.
struct Describer<'a> {
    store: &'a mut Store,
    graph: &'a Graph,
    scanner: &'a Scanner,
    new: HashMap<Oid, &'a Commit>,
    reach: Reach<'a>,
    /// The commits that the default branch has lost since the review.
    rewound: HashSet<Node>,
}

impl Moves<'_> {
    /// One history for each update. Each can take a few requests, so open only the updates to show.
    pub fn histories(mut self, branches: &Branches, scanner: &Scanner) -> Result<Vec<RefHistory>> {
        self.load(!branches.are_upstream)?;
        let Self { report, moves, store, graph } = &mut self;
        let default = branches.default.and_then(|name| branches.tips.get(name)).copied();
        // A commit that only a tag or a notes ref reaches counts as new, so their history is loaded first.
        let tags = moves.iter().filter(|it| !it.update.name.starts_with(BRANCHES));
        let old_tags = Vec::from_iter(tags.filter_map(|it| Some(it.old.as_ref()?.commit)));
        graph.lacked_by(store, &old_tags, default)?;
        let reviewed_on = report.default_tip.filter(|_| branches.default_now.is_some());
        let reviewed_on = reviewed_on.map(|tip| graph.node(tip));
        let rewound = HashSet::from_iter(graph.lacked_by(
            store,
            reviewed_on.as_slice(),
            branches.default_now,
        )?);
        let before = if rewound.is_empty() { report.default_tip } else { branches.default_now };
        let (mut changed, mut to_place) = (Vec::new(), Vec::new());
        for it @ Move { update, .. } in &*moves {
            let [old, new] = [&it.old, &it.new].map(|side| side.as_ref().map(|it| it.commit));
            let gains = match (new, old.map(|old| graph.id(old)).or(before)) {
                (Some(new), Some(before)) => graph.lacked_by(store, &[new], [before])?,
                (new, _) => {
                    let ids = Vec::from_iter(report.commits.iter().map(|it| it.id));
                    graph.among(new.as_slice(), &ids)
                }
            };
            let after = new.map(|new| graph.id(new)).or(default);
            let loses = graph.lacked_by(store, old.as_slice(), after)?;
            to_place.extend(loses.last());
            if update.name.starts_with(TAGS) {
                to_place.extend(old.into_iter().chain(new));
            }
            changed.push((gains, loses));
        }
        let reach = graph.reach(store, &to_place, branches.tips, default)?;
        let new = report.commits.iter().map(|commit| (commit.id, commit)).collect();
        let mut describer = Describer { store, graph, scanner, new, reach, rewound };
        let both = moves.iter().zip(changed);
        both.map(|(it, (gains, loses))| describer.history(it, &gains, &loses)).collect()
    }
}

impl Describer<'_> {
    fn history(&mut self, it: &Move, gains: &[Node], loses: &[Node]) -> Result<RefHistory> {
        let is_tag = it.update.name.starts_with(TAGS);
        let mut tagged = |side: &Option<Target>| {
            side.as_ref().filter(|_| is_tag).map(|target| self.tagged(target)).transpose()
        };
        Ok(RefHistory {
            old_tag: tagged(&it.old)?,
            new_tag: tagged(&it.new)?,
            gains: self.commits(gains, false)?,
            loses: self.commits(loses, true)?,
            new: gains.iter().filter(|&&it| self.new.contains_key(&self.graph.id(it))).count(),
            revived: gains.iter().filter(|it| self.rewound.contains(it)).count(),
            dropped: loses.iter().filter(|&&it| self.reach.place(it) == Place::NoBranch).count(),
        })
    }

    fn commits(&mut self, parents_first: &[Node], with_place: bool) -> Result<Commits> {
        let newest = parents_first.iter().rev().take(Commits::MAX_LISTED);
        let listed = newest.map(|&it| self.commit(it, with_place)).collect::<Result<_>>()?;
        Ok(Commits { total: parents_first.len(), listed })
    }

    fn commit(&mut self, node: Node, with_place: bool) -> Result<ListedCommit> {
        let id = self.graph.id(node);
        let commit = match self.new.get(&id) {
            Some(&commit) => commit.clone(),
            None => describe(self.scanner, id, &self.store.get(id, Kind::Commit)?.data)?,
        };
        let place = with_place.then(|| self.reach.place(node));
        Ok(ListedCommit { commit, is_new: self.new.contains_key(&id), place })
    }

    fn tagged(&mut self, target: &Target) -> Result<Tagged> {
        let mut tags = Vec::new();
        for &id in &target.tags {
            let data = self.store.get(id, Kind::Tag)?.data;
            let name = TagRef::from_bytes(&data, SHA1).map(|tag| tag.name).unwrap_or_default();
            let message = object::split_message(&data).1.trim_ascii_end();
            let [name, tagger, message] = [name, object::person(&data, "tagger ").0, message]
                .map(|text| shown_text(self.scanner, text, MAX_TAG_TEXT));
            tags.push(Tag { id, name, tagger, message });
        }
        Ok(Tagged { tags, commit: self.commit(target.commit, true)? })
    }
}
