//! What a review found. Reports are stored as JSON, so field names are a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Oid, Remedy, RepoPath, Sign, Unvouched};

/// Everything that a review found out about one push. A report never contains a secret's value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The strictest effect among the findings that the policy's mode enforces.
    pub verdict: Effect,
    /// One update for each command, in the order sent.
    pub updates: Vec<Update>,
    pub findings: Vec<Finding>,
    /// What the rules with the effect `warn` found, and the files that a sign could not read before
    /// the push either. A warning stops nothing, so its `effect` is `Allow`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Finding>,
    /// The new commits, children before parents.
    pub commits: Vec<Commit>,
    /// Those of them that a branch reaches, and does not vouch for.
    #[serde(default, skip_serializing_if = "Unvouched::is_empty")]
    pub unvouched: Unvouched,
    /// One net change for each changed path, in path order: the version before the first change,
    /// and the version after the last. The two versions are equal where a later commit undid the
    /// change. The changes of all refs are taken together, so [`Moves`](crate::Moves) is what tells
    /// how one ref ends up.
    pub files: Vec<Change>,
    /// Each single change to the files that a rule's path or content condition matched, oldest first.
    pub flagged: Vec<Change>,
    /// Each single change to the other files whose two versions in `files` are equal, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undone: Vec<Change>,
    /// The tip that the default branch had.
    #[serde(default)]
    pub default_tip: Option<Oid>,
    /// The pushed refs that are protected branches.
    #[serde(default)]
    pub protected: BTreeSet<String>,
    /// Commits that a force push or delete leaves on no branch, newest first, at most 1,000.
    pub dropped: Vec<Commit>,
    /// Versions of flagged files that some new commit has and no pushed tip has. An approval does
    /// not cover them.
    pub in_passing: Vec<Version>,
    /// For each ref with `ask` findings, digests of the changes that an approval would cover: one
    /// for each rule and path, over that path's whole sequence of modes and contents. `None` if a
    /// finding is about the ref update itself or about a commit's message or author, which no
    /// earlier approval covers.
    pub vouched: BTreeMap<String, Option<BTreeSet<String>>>,
    #[serde(default, skip_serializing_if = "Remedy::is_empty")]
    pub remedy: Remedy,
    /// A digest of the refs with `ask` findings, or of all refs if none has any: each one's name,
    /// the rules that ask, its new messages, and each change's path, modes and contents. Commit ids,
    /// dates and the order of commits do not enter it, unless the ref gains no new commit.
    #[serde(default)]
    pub changes_digest: Option<String>,
    /// For each new id of a pushed tag, the commit that it leads to. The two are equal unless the
    /// tag is annotated. Older reports lack it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tag_commits: BTreeMap<Oid, Oid>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    #[default]
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Force,
    Delete,
}

impl Effect {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Force => "force",
            Self::Delete => "delete",
        }
    }
}

/// One ref update. The action of a tag that moves is always `Force`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Update {
    #[serde(rename = "ref")]
    pub name: String,
    pub old: Option<Oid>,
    pub new: Option<Oid>,
    pub action: Action,
}

/// One rule that fired on one ref.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub rule: String,
    pub effect: Effect,
    #[serde(rename = "ref")]
    pub name: String,
    pub paths: Vec<RepoPath>,
    /// The rule's reason, followed by the sentence of the first item of `evidence`.
    pub message: String,
    /// Recorded but not enforced, because the policy only observes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub observed: bool,
    /// The commits whose message, author or signature matched. For a rule about files, the first
    /// 100 new commits that make the matching changes, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<Oid>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Secret>,
    /// What the rule's signs found: the first 100 items.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
    /// How many items of evidence there are in all.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub evidence_count: usize,
    /// Sentences that help to judge the paths, risky ones first: at most 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<PathNote>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// One place where a sign was found. Secrets in its texts are masked. Escape them like any other
/// text from a push.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    pub sign: Sign,
    /// The changed file. `None` if the evidence is about the whole push.
    pub path: Option<RepoPath>,
    /// The new commit that makes the change, if one does.
    pub commit: Option<Oid>,
    /// One sentence, which makes sense alone.
    pub text: String,
    /// The steps that led to the file or package, outermost first. `text` ends with them.
    pub chain: Vec<String>,
    /// The lines that the sentence rests on.
    pub lines: Vec<Line>,
    /// The sign had to read the file, and could not.
    pub unreadable: bool,
}

/// One line of a file, trimmed, and cut if long.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Line {
    pub path: String,
    /// Counted from 1.
    pub number: u64,
    pub text: String,
}

/// A sentence about one path of a finding: what its change does to a workflow, or why a pattern
/// matched it in another letter case. A note decides nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PathNote {
    pub path: RepoPath,
    pub risky: bool,
    pub text: String,
}

impl Finding {
    /// An enforced finding about the ref `name`, with no paths, commits or secrets.
    pub fn new(rule: &str, effect: Effect, name: String, message: String) -> Self {
        let (paths, commits, secrets, evidence, notes) = Default::default();
        Self {
            rule: rule.to_owned(),
            effect,
            name,
            paths,
            message,
            observed: false,
            commits,
            secrets,
            evidence,
            evidence_count: 0,
            notes,
        }
    }

    /// The message without the sentence of the first item of evidence.
    pub fn reason(&self) -> &str {
        let sentence = self.evidence.first().map_or("", |first| &first.text);
        self.message.strip_suffix(sentence).unwrap_or(&self.message).trim_end()
    }
}

/// Where a secret was added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Secret {
    /// The scanner rule that matched, such as `github-token`.
    pub kind: String,
    /// The commit, or the tag object for a tag's message.
    pub commit: Oid,
    /// `None` for a commit or tag message.
    pub path: Option<RepoPath>,
    pub line: u64,
    /// The masked value, such as `ghp_********`.
    pub masked: String,
    /// A digest of kind, path and value, so the fingerprint stays the same after a rebase.
    pub fingerprint: String,
}

/// A commit for display, with secrets masked and each text cut to 2,000 bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Commit {
    pub id: Oid,
    pub parents: Vec<Oid>,
    /// `Name <address>`, as the commit claims.
    pub author: String,
    /// The author date, in seconds since 1970.
    pub time: i64,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: RepoPath,
    /// The commit that made the change, or the last one for a net change. `None` for a difference
    /// between tips that no new commit made.
    pub commit: Option<Oid>,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// A file, link or submodule in a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Entry {
    /// git's mode, such as `0o100644`.
    pub mode: u32,
    pub id: Oid,
}

impl Entry {
    pub fn is_link(self) -> bool {
        self.mode == 0o120000
    }

    pub fn is_submodule(self) -> bool {
        self.mode == 0o160000
    }
}

/// One version of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    pub path: RepoPath,
    pub entry: Entry,
    /// If given, this version is the file's absence from that commit, and `entry` is the deleted
    /// file. The commit is recorded because absence alone does not tell a deletion from a file that
    /// never existed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted_in: Option<Oid>,
}
