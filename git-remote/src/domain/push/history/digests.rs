//! Digests by which a push is recognised when it comes again, whatever its mission, ref and messages.

use std::collections::BTreeSet;

use pack_review::{Change, Entry, Oid, RepoPath, Report};
use serde::{Deserialize, Serialize};

use super::Relation;
use crate::domain::{diff::flagged_versions, push::Push, token};

/// The most flagged versions, new commits and tips of one push that get a digest.
const MAX_EACH: usize = 300;

/// The digests that are made from a report's files. A pruned push stores them as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileDigests {
    /// One for all net changes together. For a push with none, one for each ref's name and new id.
    changes: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    versions: BTreeSet<String>,
}

pub(crate) struct Digests {
    files: FileDigests,
    commits: BTreeSet<String>,
    /// Those of `commits` that are pushed tips.
    tips: BTreeSet<String>,
}

fn version(path: &RepoPath, entry: Option<Entry>) -> Vec<u8> {
    let content = entry.map(|it| it.id.to_string()).unwrap_or_default();
    [path.as_bstr(), &b"\0"[..], content.as_bytes(), b"\0"].concat()
}

impl Digests {
    pub fn of(push: &Push, report: &Report) -> Self {
        let repository = &push.repository;
        let digest = |kind: &str, data: &[u8]| {
            token::digest([format!("{}\0{kind}\0", repository.as_str()).as_bytes(), data].concat())
        };
        let of_commit = |id: &Oid| digest("commit", id.to_string().as_bytes());
        let net = report.files.iter().filter(|it| it.old != it.new);
        let net = Vec::from_iter(net.flat_map(|Change { path, new, .. }| version(path, *new)));
        let moves = report.updates.iter().take(MAX_EACH).map(|update| {
            let new = update.new.map(|id| id.to_string()).unwrap_or_default();
            digest("ref", format!("{} {new}", update.name).as_bytes())
        });
        let versions = flagged_versions(report).into_iter().take(MAX_EACH);
        let commits = report.commits.iter().map(|commit| &commit.id);
        let tips = BTreeSet::from_iter(report.updates.iter().filter_map(|update| update.new));
        let tips = commits.clone().filter(|id| tips.contains(id));
        let from_report = || FileDigests {
            changes: if net.is_empty() { moves.collect() } else { [digest("files", &net)].into() },
            versions: versions.map(|(path, it)| digest("version", &version(path, it))).collect(),
        };
        Self {
            files: push.pruned.as_ref().map_or_else(from_report, |pruned| pruned.files.clone()),
            commits: commits.take(MAX_EACH).map(of_commit).collect(),
            tips: tips.take(MAX_EACH).map(of_commit).collect(),
        }
    }

    pub fn into_files(self) -> FileDigests {
        self.files
    }

    /// Those by which later pushes find this one. A commit below a tip may be harmless, so it has none.
    pub fn to_store(&self) -> Vec<String> {
        self.files.changes.iter().chain(&self.files.versions).chain(&self.tips).cloned().collect()
    }

    /// Those by which this push finds earlier ones.
    pub fn to_look_up(&self) -> Vec<String> {
        self.files
            .changes
            .iter()
            .chain(&self.files.versions)
            .chain(&self.commits)
            .cloned()
            .collect()
    }

    pub(super) fn relation_to(&self, earlier: &Self) -> Option<Relation> {
        let all = [
            (Relation::SameChanges, &self.files.changes, &earlier.files.changes),
            (Relation::SameCommit, &self.commits, &earlier.tips),
            (Relation::SameVersion, &self.files.versions, &earlier.files.versions),
        ];
        all.into_iter().find(|(_, ours, theirs)| !ours.is_disjoint(theirs)).map(|it| it.0)
    }
}
