//! What a push's record keeps of its review. The report has the rest.

use std::collections::{BTreeMap, BTreeSet};

use pack_review::{Action, Effect, Finding, Oid, Remedy, RepoPath, Report, Update};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::unvouched::Unvouched;
use crate::domain::{PersonName, PushId, shared_policy::PolicyStamp};

const LISTED_PATHS: usize = 100;
const LISTED_FINDINGS: usize = 50;
const LISTED_WARNINGS: usize = 10;
const LISTED_PER_FINDING: usize = 20;
/// Of any push, the summary has at most this many bytes of evidence and notes.
const EXPLANATION_BYTES: usize = 32 << 10;
/// Of a push that is neither held nor allowed, about this many bytes of ref updates are stored, and as many of its summary.
const REFUSED_BYTES: usize = 24 << 10;
/// What one update takes as JSON, besides its name.
const UPDATE_BYTES: usize = 128;

/// Stored as JSON, so its field names are a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Summary {
    /// The default branch that the review assumed.
    pub default_branch: Option<String>,
    pub commit_count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unvouched: Option<Unvouched>,
    /// After a denial: the commit to start again from. `None` is before the first.
    pub base: Option<Oid>,
    #[serde(skip_serializing_if = "Remedy::is_empty")]
    pub remedy: Remedy,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_branch: Option<OtherBranch>,
    /// The same for a push of the same changes and messages, whatever their commit ids.
    pub changes_digest: Option<String>,
    pub finding_count: usize,
    pub path_count: usize,
    /// The first paths, findings and warnings. The report has them all.
    pub paths: Vec<RepoPath>,
    pub findings: Vec<ShortFinding>,
    pub warnings: Vec<ShortFinding>,
    pub warning_count: usize,
    /// The rules that need approval.
    pub asking: BTreeSet<String>,
    /// For each rule, the last policy under which it stopped the push, if that is not the policy at arrival.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stopped_under: BTreeMap<String, PolicyStamp>,
    pub compare: Compare,
    /// Why compare disagreed, or gave no answer.
    pub compare_notes: Vec<String>,
    /// Staging was off, so no ref of the gateway's may ever reach the push's new commits.
    pub never_staged: bool,
    /// A waiver kept a secret out of its findings, so the push is reviewed again before it lands.
    pub has_waived_secrets: bool,
    /// Earlier approved pushes that cover its findings, so that nobody is asked.
    pub covered_by: BTreeSet<PushId>,
    /// Those whose approval counted when the last landing request was sent. Older records lack it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub approvers: BTreeSet<PersonName>,
}

/// A new branch on which the agent can propose what a rule keeps off one of the pushed branches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OtherBranch {
    pub name: String,
    pub instead_of: String,
}

/// A finding, with its lists cut short.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ShortFinding {
    pub finding: Finding,
    pub path_count: usize,
    #[serde(default)]
    pub note_count: usize,
}

impl ShortFinding {
    pub fn whole(finding: &Finding) -> Self {
        let (path_count, note_count) = (finding.paths.len(), finding.notes.len());
        Self { finding: finding.clone(), path_count, note_count }
    }

    fn shortened(&self, count: usize) -> Self {
        Self { finding: shortened(&self.finding, count), ..*self }
    }
}

/// What GitHub's compare API said. Later variants take precedence when a push has several tips.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub(crate) enum Compare {
    #[default]
    Skipped,
    Agreed,
    Partial,
    Unavailable,
    Disagreed,
}

/// The report's findings of one effect, without those that the policy only observes.
pub(crate) fn enforced(report: &Report, effect: Effect) -> impl Iterator<Item = &Finding> + Clone {
    report.findings.iter().filter(move |finding| finding.effect == effect && !finding.observed)
}

/// The first `count` findings, and after them the first of each further rule.
fn first_findings<T>(
    all: &[T],
    finding: fn(&T) -> &Finding,
    count: usize,
) -> impl Iterator<Item = &T> {
    let mut rules = BTreeSet::new();
    let listed =
        all.iter().enumerate().filter(move |&(n, it)| rules.insert(&finding(it).rule) || n < count);
    listed.map(|(_, it)| it)
}

fn shortened(whole: &Finding, count: usize) -> Finding {
    let mut finding = whole.clone();
    finding.paths.truncate(count);
    finding.commits.truncate(count);
    finding.secrets.truncate(count);
    shorten_explanation(&mut finding, count);
    finding
}

fn shorten_explanation(finding: &mut Finding, count: usize) {
    finding.evidence.truncate(count);
    finding.evidence.iter_mut().for_each(|evidence| evidence.lines.truncate(count));
    finding.notes.truncate(count);
}

fn is_longer_than(bytes: usize, data: &impl Serialize) -> bool {
    serde_json::to_vec(data).is_ok_and(|json| json.len() > bytes)
}

/// The one commit from which the first denied ref's work can be made again. Starting from a merged
/// branch keeps its changes out of the new commit, but is no fast-forward.
fn base(report: &Report) -> Option<Oid> {
    let name = &enforced(report, Effect::Deny).next()?.name;
    let update = report.updates.iter().find(|update| update.name == *name)?;
    let Some(rewrite) = report.remedy.rewrites.iter().find(|it| it.name == *name) else {
        // No one commit is at fault, so the work starts below the ref's first new commit.
        return report.commits.iter().try_fold(update.new?, |at, commit| {
            if commit.id == at { commit.parents.first().copied() } else { Some(at) }
        });
    };
    let base =
        if update.action == Action::Update { rewrite.bases.first() } else { rewrite.bases.last() };
    base.map(|base| base.commit)
}

impl Summary {
    pub fn take_from(&mut self, report: &Report) {
        self.commit_count = report.commits.len();
        self.unvouched = Unvouched::of(report);
        self.base = base(report);
        self.remedy = report.remedy.clone();
        self.changes_digest = report.changes_digest.clone();
        self.finding_count = report.findings.len();
        self.path_count = report.files.len();
        self.paths = report.files.iter().take(LISTED_PATHS).map(|it| it.path.clone()).collect();
        self.asking = enforced(report, Effect::Ask).map(|finding| finding.rule.clone()).collect();
        let first = |all, count| {
            let listed = first_findings(all, |it| it, count);
            listed.map(|it| ShortFinding::whole(it).shortened(LISTED_PER_FINDING)).collect()
        };
        self.findings = first(&report.findings, LISTED_FINDINGS);
        self.warnings = first(&report.warnings, LISTED_WARNINGS);
        self.warning_count = report.warnings.len();
        self.shorten_explanations();
    }

    /// Whether a rule denies the push. Every rule that fired has a listed finding.
    pub(super) fn has_denial(&self) -> bool {
        self.findings.iter().any(|it| it.finding.effect == Effect::Deny && !it.finding.observed)
    }

    /// Cuts the evidence and the notes until they fit `EXPLANATION_BYTES`. The counts stay.
    fn shorten_explanations(&mut self) {
        let all = self.findings.iter_mut().chain(&mut self.warnings);
        let mut all = Vec::from_iter(all.map(|it| &mut it.finding));
        for count in [10, 3, 1, 0] {
            let explanations = Vec::from_iter(all.iter().map(|it| (&it.evidence, &it.notes)));
            if is_longer_than(EXPLANATION_BYTES, &explanations) {
                all.iter_mut().for_each(|finding| shorten_explanation(finding, count));
            }
        }
    }

    /// Cuts the lists of a refused push until they are small. The counts stay.
    pub(super) fn shorten(&mut self) {
        for count in [10, 3, 1, 0] {
            if is_longer_than(REFUSED_BYTES, &(&self.findings, &self.warnings, &self.paths)) {
                for list in [&mut self.findings, &mut self.warnings] {
                    let kept = first_findings(list, |it| &it.finding, count);
                    *list = kept.map(|it| it.shortened(count)).collect();
                }
                self.paths.truncate(count);
            }
        }
    }
}

/// The first updates, and after them those that a listed finding is about.
pub(super) fn first_updates(updates: &[Update], summary: &Summary) -> Vec<Update> {
    let has_finding =
        |update: &Update| summary.findings.iter().any(|it| it.finding.name == update.name);
    let mut bytes = 0;
    let is_listed = |update: &&Update| {
        bytes += update.name.len() + UPDATE_BYTES;
        bytes <= REFUSED_BYTES || has_finding(update)
    };
    updates.iter().filter(is_listed).cloned().collect()
}

/// Cuts each list of a refused push's report to about `count` items.
pub(crate) fn shorten_report(report: &mut Report, count: usize) {
    for list in [&mut report.findings, &mut report.warnings] {
        *list = first_findings(list, |it| it, count).map(|it| shortened(it, count)).collect();
    }
    report.updates.truncate(count);
    report.commits.truncate(count);
    report.files.truncate(count);
    report.flagged.truncate(count);
    report.undone.truncate(count);
    report.protected.clear();
    report.tag_commits.clear();
    report.dropped.truncate(count);
    report.remedy = Remedy::default();
    report.unvouched = Default::default();
    // Only an approval reads these.
    report.in_passing.clear();
    report.vouched.clear();
}
