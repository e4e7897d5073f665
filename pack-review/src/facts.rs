//! What a push changes, before any rule is applied: the policy's only input.

use std::collections::{BTreeSet, HashMap};

use crate::{Change, Entry, Oid, RepoPath, Secret, Update};

/// Commits and changes stand once, and each ref lists its own by index.
#[derive(Debug, Default)]
pub(crate) struct Facts {
    pub refs: Vec<RefFacts>,
    /// The new commits, parents before children.
    pub commits: Vec<CommitFacts>,
    /// In the order of their commits; differences between tips come last.
    pub changes: Vec<ChangeFacts>,
}

#[derive(Debug)]
pub(crate) struct RefFacts {
    pub update: Update,
    pub protected: bool,
    /// The branch is the mission's own.
    pub own: bool,
    /// Ascending indexes into `Facts::commits`.
    pub commits: Vec<u32>,
    /// Ascending indexes into `Facts::changes`.
    pub changes: Vec<u32>,
    /// Unwaived secrets in the tag objects that the ref brings.
    pub secrets: Vec<Secret>,
}

#[derive(Debug)]
pub(crate) struct CommitFacts {
    pub id: Oid,
    /// Names of the rules whose message and author conditions all hold for this commit.
    pub matched: BTreeSet<String>,
    /// It has a good signature by one of the mission's keys. Looked at only if the policy requires it.
    pub signed: bool,
    /// Unwaived secrets in its headers and message.
    pub secrets: Vec<Secret>,
}

#[derive(Debug)]
pub(crate) struct ChangeFacts {
    pub change: Change,
    /// Present where a new commit added or edited a file or link.
    pub content: Option<Content>,
}

#[derive(Debug, Default)]
pub(crate) struct Content {
    pub size: u64,
    pub binary: bool,
    /// Names of the rules whose `added_text` matches a line that this change adds.
    pub matched: BTreeSet<String>,
    /// Unwaived secrets that the parents' versions of the file did not have.
    pub secrets: Vec<Secret>,
}

/// A path's changes, taken together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Chain {
    /// The version before the first change, and the version after the last.
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    /// Each change starts where the one before it ended, which those on two sides of a merge need not.
    pub unbroken: bool,
}

impl Chain {
    pub fn of(change: &Change) -> Self {
        Self { old: change.old, new: change.new, unbroken: true }
    }
}

pub(crate) fn chains<'a>(
    changes: impl Iterator<Item = &'a Change>,
) -> HashMap<&'a RepoPath, Chain> {
    let mut chains = HashMap::<_, Chain>::new();
    for change in changes {
        let extend = |chain: &mut Chain| {
            chain.unbroken &= chain.new == change.old;
            chain.new = change.new;
        };
        chains.entry(&change.path).and_modify(extend).or_insert_with(|| Chain::of(change));
    }
    chains
}
