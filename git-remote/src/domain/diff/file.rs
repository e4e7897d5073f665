//! One diff to show: which change, to which file, and what part that change has in the push.

use pack_review::{Change, Entry, Oid, RepoPath};

use super::Note;

const EXECUTABLE: u32 = 0o100_755;

/// One diff to show.
#[derive(Clone, Debug)]
pub(crate) struct File {
    /// Its `commit` is the new commit that makes exactly this change, if there is one. Of an
    /// unflagged file that lands, it is the last new commit that changes the file.
    pub change: Change,
    pub renamed_from: Option<RepoPath>,
    pub role: Role,
    /// A rule matched one of the file's names.
    pub flagged: bool,
    /// The file is renamed to a name that a rule covers, where all of its content may take effect.
    pub is_whole: bool,
    /// Some lines of the change may have been merged from elsewhere.
    pub is_merge: bool,
    /// The content of the change is known to be risky.
    pub is_risky: bool,
    /// The findings' notes on the file, except those on what a workflow does, which follow from each diff.
    pub notes: Vec<Note>,
    /// The other changes that single commits make to the file, oldest first.
    pub versions: Vec<File>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Role {
    /// The file differs in this way between the base and the new tip of the updates with these indexes.
    Lands(Vec<usize>),
    /// No ref's difference has the file, and `change` is one commit's.
    InPassing,
    /// No ref's difference has the file, and `change` is what the new commits together do to it.
    AsInBase,
    /// One of another entry's `versions`.
    Version,
    /// The file differs in this way between the old and the new tip of the update with this index,
    /// whose base is another commit.
    Reworked(usize),
    /// A change as the report has it, which is tied to no ref.
    Recorded,
    /// How the file differs from what an earlier push made of it, and what a reader must know about that.
    Since(Option<&'static str>),
}

impl File {
    pub fn new(change: &Change, role: Role, flagged: bool) -> Self {
        let (renamed_from, is_whole, is_merge, is_risky, notes, versions) = Default::default();
        Self {
            change: change.clone(),
            renamed_from,
            role,
            flagged,
            is_whole,
            is_merge,
            is_risky,
            notes,
            versions,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &RepoPath> {
        [&self.change.path].into_iter().chain(&self.renamed_from)
    }

    pub fn risky_versions(&self) -> usize {
        self.versions.iter().filter(|version| version.is_risky).count()
    }

    pub fn has_no_net_change(&self) -> bool {
        matches!(self.role, Role::InPassing | Role::AsInBase)
    }

    /// The commit that makes exactly this change, if that is known.
    pub fn exact_commit(&self) -> Option<Oid> {
        let is_exact = match self.role {
            Role::Lands(_) => self.flagged,
            Role::InPassing | Role::Version => true,
            Role::AsInBase | Role::Reworked(_) | Role::Recorded | Role::Since(_) => false,
        };
        self.change.commit.filter(|_| is_exact)
    }

    /// A rename as the deletion and the addition that it stands for, and any other change as it is.
    pub fn without_rename(&self) -> Vec<Self> {
        let Some(from) = &self.renamed_from else { return vec![self.clone()] };
        let deleted = Change { path: from.clone(), new: None, ..self.change.clone() };
        let added = Change { old: None, ..self.change.clone() };
        let mut halves = [deleted, added].map(|it| Self::new(&it, self.role.clone(), self.flagged));
        halves[1].versions.clone_from(&self.versions);
        halves[1].notes.clone_from(&self.notes);
        halves.into()
    }

    /// The change whose packages are listed. A file that gains a lock file's name adds all of its packages.
    pub fn lock_change(&self) -> Change {
        let name = |path: &RepoPath| path.to_string().rsplit('/').next().map(str::to_owned);
        let keeps_name = self.names().all(|path| name(path) == name(&self.change.path));
        Change { old: self.change.old.filter(|_| keeps_name), ..self.change.clone() }
    }

    /// `added`, `deleted`, `renamed` or `changed`.
    pub fn status(&self) -> &'static str {
        match (self.change.old, self.change.new) {
            _ if self.renamed_from.is_some() => "renamed",
            (None, Some(_)) => "added",
            (Some(_), None) => "deleted",
            _ => "changed",
        }
    }

    /// What kind of file it is or becomes, unless it is and stays a plain file.
    pub fn kind(&self) -> Option<String> {
        let name = |entry: Entry| match entry {
            _ if entry.is_link() => "symbolic link",
            _ if entry.is_submodule() => "submodule",
            Entry { mode: EXECUTABLE, .. } => "executable",
            _ => "plain file",
        };
        match [self.change.old, self.change.new].map(|side| side.map(name)) {
            [Some(old), Some(new)] if old != new => Some(format!("{old} → {new}")),
            [old, new] => old.or(new).filter(|name| *name != "plain file").map(str::to_owned),
        }
    }

    /// What a reader must know about the diff's place in the push.
    pub fn remark(&self) -> Option<&'static str> {
        Some(match (&self.role, self.change.commit) {
            (Role::Since(remark), _) => return *remark,
            _ if self.is_whole => "A rule covers the new name, so the whole file is shown.",
            (Role::Reworked(_), _) | (Role::Version, None) if self.is_merge => {
                "This is how the file differs from the ref's old tip. Some lines may be from the default branch."
            }
            (Role::Reworked(_), _) => {
                "This is how the file differs from the ref's old tip: the push changes the ref's earlier work."
            }
            _ if self.is_merge => {
                "This is how a merge differs from one of its parents, so lines may come from another."
            }
            (Role::InPassing | Role::Version | Role::AsInBase, None) => {
                "This is no single commit's change. It is how a new tip differs from what the ref had, or for a new ref from the default branch."
            }
            (Role::InPassing | Role::AsInBase, _) => {
                "The file ends up as it is in the base. This change to it still becomes part of the history."
            }
            (Role::Lands(_), None) if !self.flagged => "No new commit changes this file.",
            _ => return None,
        })
    }
}
