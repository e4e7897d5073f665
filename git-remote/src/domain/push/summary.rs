//! What a push's record keeps of its review. The report has the rest.

use std::collections::BTreeSet;

use pack_review::{Effect, Finding, Oid, RepoPath, Report, Update};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::rewrite;
use crate::domain::PushId;

const LISTED_PATHS: usize = 100;
const LISTED_FINDINGS: usize = 50;
const LISTED_PER_FINDING: usize = 20;
/// How many ref updates are stored of a push that is neither held nor allowed.
const LISTED_UPDATES: usize = 50;

/// Stored as JSON, so its field names are a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Summary {
    /// The default branch that the review assumed.
    pub default_branch: Option<String>,
    pub commit_count: usize,
    /// After a denial: the commit to start again from. `None` is before the first.
    pub base: Option<Oid>,
    pub path_count: usize,
    /// The first paths and findings. The report has them all.
    pub paths: Vec<RepoPath>,
    pub findings: Vec<ShortFinding>,
    /// The rules that need approval.
    pub asking: BTreeSet<String>,
    pub compare: Compare,
    /// Why compare disagreed, or gave no answer.
    pub compare_notes: Vec<String>,
    /// Earlier approved pushes that cover its findings, so that nobody is asked.
    pub covered_by: BTreeSet<PushId>,
}

/// A finding, with its lists cut short.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ShortFinding {
    pub finding: Finding,
    pub path_count: usize,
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
fn first_findings(findings: &[Finding], count: usize) -> impl Iterator<Item = &Finding> {
    let mut rules = BTreeSet::new();
    let listed =
        findings.iter().enumerate().filter(move |&(n, it)| rules.insert(&it.rule) || n < count);
    listed.map(|(_, finding)| finding)
}

fn shortened(whole: &Finding, count: usize) -> Finding {
    let mut finding = whole.clone();
    finding.paths.truncate(count);
    finding.commits.truncate(count);
    finding.secrets.truncate(count);
    finding
}

impl Summary {
    pub fn take_from(&mut self, report: &Report) {
        self.commit_count = report.commits.len();
        self.base = rewrite::base(report);
        self.path_count = report.files.len();
        self.paths = report.files.iter().take(LISTED_PATHS).map(|it| it.path.clone()).collect();
        self.asking = enforced(report, Effect::Ask).map(|finding| finding.rule.clone()).collect();
        let short = |whole: &Finding| ShortFinding {
            finding: shortened(whole, LISTED_PER_FINDING),
            path_count: whole.paths.len(),
        };
        self.findings = first_findings(&report.findings, LISTED_FINDINGS).map(short).collect();
    }
}

/// The first updates, and after them those that a listed finding is about.
pub(super) fn first_updates(updates: &[Update], summary: &Summary) -> Vec<Update> {
    let has_finding =
        |update: &Update| summary.findings.iter().any(|it| it.finding.name == update.name);
    let listed =
        updates.iter().enumerate().filter(|&(n, it)| n < LISTED_UPDATES || has_finding(it));
    listed.map(|(_, update)| update.clone()).collect()
}

/// Cuts each list of a refused push's report to about `count` items.
pub(crate) fn shorten_report(report: &mut Report, count: usize) {
    report.findings =
        first_findings(&report.findings, count).map(|it| shortened(it, count)).collect();
    report.updates.truncate(count);
    report.commits.truncate(count);
    report.files.truncate(count);
    report.flagged.truncate(count);
    report.dropped.truncate(count);
    // Only an approval reads these.
    report.in_passing.clear();
    report.vouched.clear();
}
