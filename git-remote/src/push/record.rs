//! What is stored about a push. `Details` is kept as JSON, so its field names are a stored format.

use std::collections::BTreeSet;

use github_client::RepoName;
use pack_review::{Action, Effect, Finding, Oid, RepoPath, Report, Update};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Code, OWN_REFS, State, pull_request, rewrite};
use crate::{
    audit::{Actor, Entry},
    ids::{KeyId, MissionName, PersonName, PushId},
    time::Time,
    token,
};

const LISTED_PATHS: usize = 100;
const LISTED_FINDINGS: usize = 50;
const LISTED_PER_FINDING: usize = 20;

#[derive(Clone, Debug)]
pub(crate) struct Push {
    pub id: PushId,
    pub mission: MissionName,
    /// `None` for an undo, which a person makes.
    pub key: Option<KeyId>,
    pub repository: RepoName,
    pub policy_version: i64,
    /// A digest of the mission, the repository and the exact updates.
    pub identity: String,
    pub state: State,
    pub code: Option<Code>,
    pub reason: Option<String>,
    pub details: Details,
    pub created_at: Time,
    pub updated_at: Time,
    pub due_at: Option<Time>,
    pub worker: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    pub updates: Vec<Update>,
    pub note: Option<String>,
    /// It asked only for the verdict.
    pub check_only: bool,
    /// Push options that are not ours, passed on to GitHub on landing.
    pub options: Vec<String>,
    pub certificate: Option<Certificate>,
    pub pull_request_wish: Option<pull_request::Wish>,
    pub pull_request: Option<pull_request::Outcome>,

    /// The default branch that the review assumed.
    pub default_branch: Option<String>,
    pub commit_count: usize,
    /// After a denial: the commit to start again from. `None` is before the first.
    pub base: Option<Oid>,
    pub path_count: usize,
    /// The first paths and findings. The report has them all.
    pub paths: Vec<RepoPath>,
    pub findings: Vec<Brief>,
    /// The rules that need approval.
    pub asking: BTreeSet<String>,
    pub compare: Compare,
    /// Why compare disagreed, or gave no answer.
    pub compare_notes: Vec<String>,
    /// Lines that go with the reason: GitHub's own words, or a command to run.
    pub messages: Vec<String>,

    /// When the hold ends.
    pub expires_at: Option<Time>,
    pub votes: Vec<Vote>,
    /// Earlier approvals that covered its findings, so that nobody was asked.
    pub covered_by: BTreeSet<PushId>,
    pub supersedes: Vec<PushId>,
    pub superseded_by: Option<PushId>,
    /// For an undo: who made it, and which pushes it takes back.
    pub undo_by: Option<PersonName>,
    pub undoes: BTreeSet<PushId>,

    pub objects: Objects,
    /// Staging refs that may exist at GitHub.
    pub staging: Vec<OwnRef>,
    /// A staging request went unanswered, and may yet take effect until this time.
    pub staging_unsure_until: Option<Time>,
    /// A landing request may have reached GitHub.
    pub sent: bool,
    /// One went unanswered, and may yet take effect until this time.
    pub landing_unsure_until: Option<Time>,
    /// Refs that keep the old tips of forced and deleted refs, and until when.
    pub restore_points: Vec<OwnRef>,
    pub restorable_until: Option<Time>,
}

/// A finding, with its lists cut short.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub finding: Finding,
    pub path_count: usize,
}

/// A ref of the gateway's own at GitHub.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OwnRef {
    pub name: String,
    pub id: Oid,
}

/// Where any process can find the objects that a push brings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Objects {
    #[default]
    Nowhere,
    Github,
    Database,
}

/// What GitHub's compare API said. Later variants take precedence when a push has several tips.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Compare {
    #[default]
    Skipped,
    Agreed,
    Partial,
    Unavailable,
    Disagreed,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Vote {
    pub person: PersonName,
    pub approves: bool,
    pub reason: Option<String>,
    pub at: Time,
}

/// A verified push certificate.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Certificate {
    /// The fingerprint of the key that signed it.
    pub signer: String,
    /// As git sent it, with its signature.
    pub text: String,
}

impl Push {
    pub(super) fn new(
        mission: MissionName,
        repository: RepoName,
        policy_version: i64,
        details: Details,
    ) -> Self {
        let moves = details.updates.iter().map(|update| (&update.name, update.old, update.new));
        let identity = serde_json::json!([mission, repository, moves.collect::<BTreeSet<_>>()]);
        Self {
            id: PushId::random(),
            mission,
            key: None,
            repository,
            policy_version,
            identity: token::digest(identity.to_string()),
            state: State::Reviewing,
            code: None,
            reason: None,
            details,
            created_at: Time::now(),
            updated_at: Time::now(),
            due_at: None,
            worker: None,
        }
    }

    /// Starts an audit entry about this push.
    pub fn audit(&self, actor: Actor<'_>, action: impl Into<String>) -> Entry {
        Entry::new(actor, action).mission(&self.mission).repository(&self.repository).push(&self.id)
    }

    /// Whether it has ended, and any pull request it asked for has been tried.
    pub fn is_done(&self) -> bool {
        self.state.is_final() && !self.owes_pull_request()
    }

    pub(super) fn owes_pull_request(&self) -> bool {
        self.state == State::Landed
            && self.details.pull_request_wish.is_some()
            && self.details.pull_request.is_none()
    }

    /// What the names of its staging refs, and of its restore points, start with.
    pub(super) fn own_prefixes(&self) -> [String; 2] {
        [format!("{OWN_REFS}{}-", self.id), format!("{OWN_REFS}undo/{}-", self.id)]
    }

    pub(super) fn name_staging_refs(&self, tips: impl Iterator<Item = Oid>) -> Vec<OwnRef> {
        let [prefix, _] = self.own_prefixes();
        numbered(&prefix, tips)
    }

    pub(super) fn name_restore_points(&self) -> Vec<OwnRef> {
        let ([_, prefix], updates) = (self.own_prefixes(), &self.details.updates);
        let dropping = updates.iter().filter(|update| drops_old_tip(update));
        let mut ids: Vec<_> = dropping.filter_map(|update| update.old).collect();
        // A hold at the gateway has no staging ref, so it makes a ref only to witness its landing.
        if ids.is_empty() && self.details.objects == Objects::Database {
            ids.extend(updates.iter().find_map(|update| update.new));
        }
        numbered(&prefix, ids.into_iter())
    }
}

pub(super) fn drops_old_tip(update: &Update) -> bool {
    matches!(update.action, Action::Force | Action::Delete)
}

fn numbered(prefix: &str, ids: impl Iterator<Item = Oid>) -> Vec<OwnRef> {
    let ids: BTreeSet<_> = ids.collect();
    ids.into_iter().enumerate().map(|(n, id)| OwnRef { name: format!("{prefix}{n}"), id }).collect()
}

impl Details {
    /// Takes from a report what lists and messages need.
    pub(super) fn summarise(&mut self, report: &Report) {
        self.updates.clone_from(&report.updates);
        self.commit_count = report.commits.len();
        self.base = rewrite::base(report);
        self.path_count = report.files.len();
        self.paths =
            report.files.iter().take(LISTED_PATHS).map(|change| change.path.clone()).collect();
        let asking = report
            .findings
            .iter()
            .filter(|finding| finding.effect == Effect::Ask && !finding.observed);
        self.asking = asking.map(|finding| finding.rule.clone()).collect();
        // Every rule that fired is listed at least once, however many refs there are.
        let mut rules = BTreeSet::new();
        let listed = report
            .findings
            .iter()
            .enumerate()
            .filter(|&(n, f)| rules.insert(&f.rule) || n < LISTED_FINDINGS);
        self.findings = listed.map(|(_, finding)| Brief::of(finding)).collect();
    }
}

impl Brief {
    fn of(whole: &Finding) -> Self {
        let mut finding = whole.clone();
        finding.paths.truncate(LISTED_PER_FINDING);
        finding.commits.truncate(LISTED_PER_FINDING);
        finding.secrets.truncate(LISTED_PER_FINDING);
        Self { finding, path_count: whole.paths.len() }
    }
}
