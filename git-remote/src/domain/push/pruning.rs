//! What pruning leaves of an ended push: all that a later push, a pull request or a receipt reads.

use pack_review::{Commit, Finding, Report};
use serde::{Deserialize, Serialize};

use super::{
    Origin, Push, Status,
    history::{Digests, FileDigests},
    summary::ShortFinding,
};
use crate::domain::{Time, receipt};

/// How many paths, commits, secrets and items of evidence a finding keeps. A receipt that is
/// signed after pruning must list the same paths as one that was signed before.
const KEPT_PER_FINDING: usize = receipt::LISTED_PATHS;

/// The mark of a pruned push. Stored as JSON, so its field names are a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pruned {
    pub at: Time,
    /// These stand for the list of files when the push is compared with earlier and later ones.
    pub files: FileDigests,
}

impl Pruned {
    /// `report` is the push's whole report.
    pub fn new(push: &Push, report: &Report, at: Time) -> Self {
        Self { at, files: Digests::of(push, report).into_files() }
    }
}

/// What is said of a pruned push in the place of its files and commits.
pub(crate) fn note(at: Time) -> String {
    format!(
        "The details of this push were pruned at {at}. Its list of files, its commit messages and its diff are no \
         longer kept, and its findings are cut short."
    )
}

impl Push {
    /// A pull request that is still to be opened needs its description, and a commit's subject for its title.
    pub fn may_be_pruned(&self) -> bool {
        self.status().is_final() && self.pruned.is_none() && self.owed_pull_request().is_none()
    }

    /// Drops the bulky parts of the record. The counts stay.
    pub(super) fn prune(&mut self, pruned: Pruned) {
        self.pruned = Some(pruned);
        self.summary.paths.clear();
        for ShortFinding { finding, .. } in
            self.summary.findings.iter_mut().chain(&mut self.summary.warnings)
        {
            drop_explanation(finding);
            finding.paths.truncate(KEPT_PER_FINDING);
            finding.commits.truncate(KEPT_PER_FINDING);
            finding.secrets.truncate(KEPT_PER_FINDING);
            finding.evidence.truncate(KEPT_PER_FINDING);
        }
        if let Origin::Agent(request) = &mut self.origin
            && let Some(wanted) = &mut request.pull_request
        {
            wanted.body = None;
        }
    }
}

fn drop_explanation(finding: &mut Finding) {
    finding.notes.clear();
    finding.evidence.iter_mut().for_each(|evidence| evidence.lines.clear());
}

fn keep_only_ids(commit: &mut Commit) {
    (commit.author, commit.message, commit.time) = Default::default();
}

/// What stays of the report of a push. `pruned` is that push after pruning.
pub(crate) fn remainder(pruned: &Push, whole: Report) -> Report {
    let mut kept = Report::default();
    // A commit's id and parents show which tips were reviewed, and which branch has the work.
    (kept.verdict, kept.updates, kept.commits) = (whole.verdict, whole.updates, whole.commits);
    // A secret can be waived as long as the push lists it.
    let with_secrets = pruned.summary.findings.iter().filter(|it| !it.finding.secrets.is_empty());
    kept.findings = with_secrets.map(|it| it.finding.clone()).collect();
    if pruned.status() == Status::Landed {
        // For covering approvals, receipts and commit statuses.
        (kept.vouched, kept.protected) = (whole.vouched, whole.protected);
        kept.tag_commits = whole.tag_commits;
        // For the description of a pull request that is opened later.
        (kept.warnings, kept.dropped) = (whole.warnings, whole.dropped);
        kept.default_tip = whole.default_tip;
    }
    kept.warnings.iter_mut().for_each(drop_explanation);
    kept.commits.iter_mut().chain(&mut kept.dropped).for_each(keep_only_ids);
    kept
}
