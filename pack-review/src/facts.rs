//! What a push changes, before any rule is applied: the policy's only input.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use crate::{Action, Change, Entry, Oid, RepoPath, Secret, Update, push::NOTES, signs::Hit};

/// Each commit and change is stored once, and each ref lists its commits and changes by index.
#[derive(Debug, Default)]
pub(crate) struct Facts {
    pub refs: Vec<RefFacts>,
    /// The new commits, parents before children.
    pub commits: Vec<CommitFacts>,
    /// The changes, in the order of their commits. Differences between tips come last.
    pub changes: Vec<ChangeFacts>,
}

impl Facts {
    /// Whether the ref is a notes ref, and every file that it changes is a note.
    pub fn has_only_notes(&self, ref_facts: &RefFacts) -> bool {
        let path = |&index: &u32| &self.changes[index as usize].change.path;
        ref_facts.update.name.starts_with(NOTES) && ref_facts.changes.iter().map(path).all(is_note)
    }
}

/// A note's path is the id of the object that it is about, which git splits into folders.
fn is_note(path: &RepoPath) -> bool {
    let digits = || path.as_bstr().iter().filter(|&&byte| byte != b'/');
    digits().count() == 40 && digits().all(u8::is_ascii_hexdigit)
}

#[derive(Debug)]
pub(crate) struct RefFacts {
    pub update: Update,
    pub protected: bool,
    /// The mission created the branch, and nobody else has moved it.
    pub own: bool,
    /// Ascending indexes into `Facts::commits`.
    pub commits: Vec<u32>,
    /// Ascending indexes into `Facts::changes`.
    pub changes: Vec<u32>,
    /// Unwaived secrets in the tag objects between the ref and its commit.
    pub secrets: Vec<Secret>,
    /// Files that a sign could not read, and that the ref does not make unreadable.
    pub hits: Vec<Hit>,
}

impl RefFacts {
    /// Whether the update deletes a ref that does not exist, which changes nothing.
    pub fn deletes_nothing(&self) -> bool {
        self.update.action == Action::Delete && self.update.old.is_none()
    }
}

#[derive(Debug)]
pub(crate) struct CommitFacts {
    pub id: Oid,
    /// Names of the rules whose message and author conditions all hold for this commit.
    pub matched: BTreeSet<String>,
    /// The commit has a good signature by one of the mission's keys. Always false unless the policy
    /// requires signed commits.
    pub signed: bool,
    /// A digest of the message.
    pub message: u128,
    /// Unwaived secrets in the commit's headers and message.
    pub secrets: Vec<Secret>,
}

#[derive(Debug)]
pub(crate) struct ChangeFacts {
    pub change: Change,
    /// Present where a new commit added or edited a file or link.
    pub content: Option<Content>,
    /// Of the signs that some rule asks for.
    pub hits: Vec<Arc<Hit>>,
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

/// The net effect of all changes to one path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct NetChange {
    /// The version before the first change, and the version after the last.
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    /// Each change starts from the version that the previous change left. Changes on two sides of a
    /// merge may not.
    pub contiguous: bool,
}

impl NetChange {
    pub fn of(change: &Change) -> Self {
        Self { old: change.old, new: change.new, contiguous: true }
    }
}

pub(crate) fn net_change_by_path<'a>(
    changes: impl Iterator<Item = &'a Change>,
) -> HashMap<&'a RepoPath, NetChange> {
    let mut by_path = HashMap::<_, NetChange>::new();
    for change in changes {
        let extend = |net: &mut NetChange| {
            net.contiguous &= net.new == change.old;
            net.new = change.new;
        };
        by_path.entry(&change.path).and_modify(extend).or_insert_with(|| NetChange::of(change));
    }
    by_path
}
