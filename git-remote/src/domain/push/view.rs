//! A push as every front shows it: the API, the CLI, the console, git, webhooks, Slack and MCP.

mod finding;

use std::collections::BTreeSet;

use pack_review::{Action, Effect, Oid, Remedy, RepoPath, Report};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::finding::{Evidence, Finding, Listed, PathNote, Secret};
use super::{
    Certificate, Code, Compare, Ended, Landed, NewPullRequest, Objects, Origin, OtherBranch,
    Outcome, PullRequestOutcome, Push, Requirement, State, Status, Vote, history::Earlier, pruning,
    undo::Undone, unvouched::Unvouched,
};
use crate::domain::{ForgeKind, KeyId, Labels, MissionName, PersonName, PushId, Time, Urls, text};

/// In a list, `paths`, `findings` and `warnings` are cut short, and `commits`, `dropped`, `earlier` and `requirements` are empty.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = Push)]
pub(crate) struct PushView {
    pub id: PushId,
    pub state: Status,
    pub code: Option<Code>,
    pub reason: Option<String>,
    /// The forge's own words, or a next step.
    pub messages: Vec<String>,
    pub url: String,
    pub mission: MissionName,
    /// The mission's.
    #[serde(default)]
    pub labels: Labels,
    pub key_id: Option<KeyId>,
    pub repository: String,
    /// The kind of host that keeps it.
    #[serde(default)]
    #[schema(value_type = String, example = "github")]
    pub forge: ForgeKind,
    /// The version of the mission's policy when the push arrived.
    pub policy_version: i64,
    /// The shared policy which that version is, or extends, as it was then.
    #[serde(default)]
    pub shared_policy: Option<crate::domain::shared_policy::SharedVersion>,
    /// Null unless the push was judged under another policy, or gained a finding, while it waited.
    #[serde(default)]
    pub judged_again: Option<super::JudgedAgain>,
    /// Of a push that was refused on arrival, only the first 24 KiB and those with a listed finding.
    pub updates: Vec<Update>,
    pub update_count: usize,
    /// Binds a vote to this mission, repository, updates and requested pull request.
    pub updates_digest: String,
    /// New commits.
    pub commit_count: usize,
    pub commits: Vec<Commit>,
    /// Null unless some of those were on a branch already, which had been moved around the gateway.
    #[serde(default)]
    pub unvouched: Option<Unvouched>,
    /// Commits that a force push or delete leaves on no branch.
    pub dropped: Vec<Commit>,
    pub path_count: usize,
    #[schema(value_type = Vec<String>)]
    pub paths: Vec<RepoPath>,
    /// Whether its files were kept, so that there is a diff to ask for.
    pub has_diff: bool,
    /// Whether its commits are at the forge, staged or landed.
    pub at_github: bool,
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub finding_count: usize,
    /// What stops nothing, and is worth reading. Each has the effect `warn`.
    #[serde(default)]
    pub warnings: Vec<Finding>,
    #[serde(default)]
    pub warning_count: usize,
    pub compare: Compare,
    pub compare_notes: Vec<String>,
    /// The agent's own claim.
    pub note: Option<String>,
    /// Push options that are passed on to the forge.
    pub options: Vec<String>,
    pub certificate: Option<Certificate>,
    /// The agent asked only for the verdict.
    pub check_only: bool,
    /// After a denial: the commit to start again from. Null is before the first.
    #[schema(value_type = Option<String>)]
    pub rewrite_from: Option<Oid>,
    /// The advice to the agent is made from this and `other_branch`.
    #[serde(skip)]
    pub remedy: Remedy,
    #[serde(skip)]
    pub other_branch: Option<OtherBranch>,
    /// The pull request that is to be opened once it has landed.
    pub requested_pull_request: Option<NewPullRequest>,
    pub pull_request: Option<PullRequestOutcome>,
    /// The statuses that its tips have at the forge, or are to get. They appear about a second after it has landed. Empty in a list.
    #[serde(default)]
    pub commit_statuses: Vec<crate::domain::commit_status::CommitStatusView>,
    /// While it is held: whose approval each rule needs.
    pub requirements: Vec<Requirement>,
    pub votes: Vec<Vote>,
    /// Votes that will never count: the voter was disabled, or the agent changed the pull request.
    pub void_votes: Vec<Vote>,
    /// Earlier approved pushes that covered its findings, so that nobody was asked.
    pub covered_by: Vec<PushId>,
    pub supersedes: Vec<PushId>,
    pub superseded_by: Option<PushId>,
    /// The rejected and superseded holds that it follows, newest first: up to 5 and 2 of them.
    #[serde(default)]
    pub earlier: Vec<Earlier>,
    /// For an undo: who made it, and which pushes it takes back.
    pub undo_by: Option<PersonName>,
    pub undoes: Vec<PushId>,
    /// The undos that took it back, wholly or in part, and that have not been undone in turn. `state` stays `landed`.
    #[serde(default)]
    pub undone_by: BTreeSet<PushId>,
    /// The refs on which they took it back.
    #[serde(default)]
    pub undone_refs: BTreeSet<String>,
    pub created_at: Time,
    /// When the state last changed.
    pub updated_at: Time,
    /// When the hold ends.
    pub expires_at: Option<Time>,
    /// Until when the old tips of forced and deleted refs are kept.
    pub restorable_until: Option<Time>,
    /// Whether those old tips are kept now.
    pub restorable: bool,
    /// Whether it is waiting, and nothing has been sent to land it.
    pub cancellable: bool,
    /// When its details were pruned. From then on `paths`, `commits` and `dropped` are empty, findings are cut
    /// short, a requested pull request has no `body`, and there is no diff. The counts stay.
    #[serde(default)]
    pub pruned_at: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Update {
    #[serde(rename = "ref")]
    pub name: String,
    #[schema(value_type = Option<String>)]
    pub old: Option<Oid>,
    #[schema(value_type = Option<String>)]
    pub new: Option<Oid>,
    #[schema(value_type = String, pattern = "^(create|update|force|delete)$")]
    pub action: Action,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Commit {
    #[schema(value_type = String)]
    pub id: Oid,
    /// As the commit claims.
    pub author: String,
    pub message: String,
}

impl From<pack_review::Update> for Update {
    fn from(pack_review::Update { name, old, new, action }: pack_review::Update) -> Self {
        Self { name, old, new, action }
    }
}

impl From<pack_review::Commit> for Commit {
    fn from(pack_review::Commit { id, author, message, .. }: pack_review::Commit) -> Self {
        Self { id, author, message }
    }
}

impl Commit {
    /// The subject, and the rest of the message.
    pub fn split_message(&self) -> (&str, &str) {
        let (subject, body) = self.message.split_once('\n').unwrap_or((&self.message, ""));
        (subject.trim_end(), body.trim())
    }
}

/// Why the push has not landed, in one line.
pub(crate) fn reason(push: &Push, urls: &Urls) -> Option<String> {
    match &push.state {
        State::Held(_) => Some(format!("Waiting for a reviewer: {}", urls.push(&push.id))),
        State::Landing(landing) => landing.attempts.postponed_because.clone(),
        State::Ended(ended) => Some(ended.reason.clone()),
        State::Reviewing | State::Landed(_) => None,
    }
}

impl PushView {
    pub fn has_gained_findings(&self) -> bool {
        self.judged_again.as_ref().is_some_and(|it| it.gains > 0)
    }

    /// A sentence, if the review includes commits that came around the gateway.
    pub fn unvouched_note(&self) -> Option<String> {
        self.unvouched.as_ref().map(|it| it.note(self.forge))
    }

    /// Sentences, if the push has been pruned.
    pub fn pruned_note(&self) -> Option<String> {
        self.pruned_at.map(pruning::note)
    }

    /// The form for lists.
    pub fn new(push: &Push, urls: &Urls, now: Time) -> Self {
        let (request, hold, summary) = (push.request(), push.state.hold(), push.summary.clone());
        let landed = if let State::Landed(landed) = &push.state { Some(landed) } else { None };
        let (undo_by, undoes) = match &push.origin {
            Origin::Undo { by, undoes } => (Some(by.clone()), Vec::from_iter(undoes.clone())),
            Origin::Agent(_) => (None, Vec::new()),
        };
        Self {
            id: push.id.clone(),
            state: push.status(),
            code: push.state.code(),
            reason: reason(push, urls),
            messages: match &push.state {
                State::Landed(Landed { messages, .. }) | State::Ended(Ended { messages, .. }) => {
                    messages.clone()
                }
                _ => Vec::new(),
            },
            url: urls.push(&push.id),
            mission: push.mission.clone(),
            labels: push.labels.clone(),
            key_id: request.map(|it| it.key.clone()),
            repository: push.repository.to_string(),
            forge: urls.forge,
            policy_version: push.policy_version,
            shared_policy: push.shared_policy.clone(),
            judged_again: push.judged_again.clone(),
            updates: push.updates.iter().cloned().map(Into::into).collect(),
            update_count: push.update_count,
            updates_digest: push.vote_digest(),
            commit_count: summary.commit_count,
            commits: Vec::new(),
            unvouched: summary.unvouched,
            dropped: Vec::new(),
            path_count: summary.path_count,
            paths: summary.paths,
            has_diff: push.objects != Objects::Nowhere && push.pruned.is_none(),
            at_github: landed.is_some() || !push.staging.refs.is_empty(),
            finding_count: summary.finding_count.max(summary.findings.len()),
            findings: summary.findings.into_iter().map(Into::into).collect(),
            warnings: summary.warnings.into_iter().map(Into::into).collect(),
            warning_count: summary.warning_count,
            compare: summary.compare,
            compare_notes: summary.compare_notes,
            note: request.and_then(|it| it.note.clone()),
            options: request.map(|it| it.options.clone()).unwrap_or_default(),
            certificate: request.and_then(|it| it.certificate.clone()),
            check_only: request.is_some_and(|it| it.check_only),
            rewrite_from: summary.base,
            remedy: summary.remedy,
            other_branch: summary.other_branch,
            requested_pull_request: request.and_then(|it| it.pull_request.clone()),
            pull_request: landed.and_then(|it| it.pull_request.clone()),
            commit_statuses: Vec::new(),
            requirements: Vec::new(),
            votes: push.state.votes().to_vec(),
            void_votes: hold.map(|it| it.void_votes.clone()).unwrap_or_default(),
            covered_by: summary.covered_by.into_iter().collect(),
            supersedes: push.supersedes.clone(),
            superseded_by: match &push.state {
                State::Ended(Ended { outcome: Outcome::Superseded { by }, .. }) => by.clone(),
                _ => None,
            },
            earlier: Vec::new(),
            undo_by,
            undoes,
            undone_by: BTreeSet::new(),
            undone_refs: BTreeSet::new(),
            created_at: push.created_at,
            updated_at: push.updated_at,
            expires_at: hold.map(|it| it.expires_at),
            restorable_until: landed.and_then(|it| it.restorable_until),
            restorable: push.state.restore_points_expiry().is_some_and(|until| now < until),
            cancellable: push.state.is_waiting(),
            pruned_at: push.pruned.as_ref().map(|it| it.at),
        }
    }

    /// Fills in the lists that the form for lists leaves out or cuts short. A pruned push has no more to show.
    pub fn with_report(self, report: &Report) -> Self {
        if self.pruned_at.is_some() {
            return self;
        }
        Self {
            commits: report.commits.iter().cloned().map(Into::into).collect(),
            dropped: report.dropped.iter().cloned().map(Into::into).collect(),
            paths: report.files.iter().map(|change| change.path.clone()).collect(),
            findings: Finding::in_full(&report.findings, &self.findings),
            warnings: Finding::in_full(&report.warnings, &self.warnings),
            ..self
        }
    }

    /// The rules that fired, each once. Those that only warn come last, and are marked.
    pub fn rules(&self) -> Vec<String> {
        let stopping = BTreeSet::from_iter(self.findings.iter().map(|it| &it.rule));
        let warning = BTreeSet::from_iter(self.warnings.iter().map(|it| &it.rule));
        let marked = warning.difference(&stopping).map(|rule| format!("{rule} (warn)"));
        stopping.iter().map(ToString::to_string).chain(marked).collect()
    }

    /// Marks the secrets that have these fingerprints.
    pub fn with_waivers(mut self, waived: &BTreeSet<String>) -> Self {
        for secret in self.findings.iter_mut().flat_map(|finding| &mut finding.secrets) {
            secret.waived = waived.contains(&secret.fingerprint);
        }
        self
    }

    /// The findings of one effect, without those that the policy only observes.
    pub fn enforced(&self, effect: Effect) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |it| it.effect.verdict() == effect && !it.observed)
    }

    /// Whether every enforced finding of this effect is about secrets, all of which are waived.
    pub fn is_cleared_of(&self, effect: Effect) -> bool {
        let mut enforced = self.enforced(effect);
        enforced.all(|it| !it.secrets.is_empty() && it.secrets.iter().all(|secret| secret.waived))
    }

    /// What follows for this push from the waivers so far.
    pub fn after_waivers(&self) -> &'static str {
        match self.state {
            Status::Held if self.is_cleared_of(Effect::Ask) => {
                "This push stays held until it is approved, or until the agent sends it again: then it needs no approval."
            }
            Status::Held => "This push stays held until it is approved.",
            Status::Refused if self.is_cleared_of(Effect::Deny) => "The agent can push again.",
            Status::Refused => "Other findings would still deny the push.",
            _ => "That changes nothing for this push, and counts for later ones.",
        }
    }

    /// How many new commits and changed paths it has, unless it has neither.
    pub fn size(&self) -> Option<String> {
        let counts = [(self.commit_count, "new commit"), (self.path_count, "path")];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        let words = Vec::from_iter(counts.map(|(count, noun)| text::count(count, noun)));
        (!words.is_empty()).then(|| words.join(", "))
    }

    /// Fills in which undos have taken it back.
    pub fn with_undone(self, undone: &Undone) -> Self {
        let (undone_refs, undone_by) =
            undone.refs_of(&self.id).map(|(name, undo)| (name.clone(), undo.clone())).unzip();
        Self { undone_by, undone_refs, ..self }
    }

    /// Whether every ref that it moved has been taken back.
    pub fn is_undone(&self) -> bool {
        let mut moved = self.updates.iter().filter(|update| update.old != update.new);
        !self.undone_by.is_empty() && moved.all(|update| self.undone_refs.contains(&update.name))
    }

    /// The state as people read it, which tells an undone push from one that is still in place.
    pub fn shown_state(&self) -> String {
        match self.undone_by.is_empty() {
            true => self.state.to_string(),
            false if self.is_undone() => "undone".to_owned(),
            false => "partly undone".to_owned(),
        }
    }

    /// Whether the push is held, and no rule counts this approval, because its voter may not approve now.
    pub fn is_ignored(&self, vote: &Vote) -> bool {
        !self.requirements.is_empty()
            && !self.requirements.iter().any(|it| it.approved_by.contains(&vote.person))
    }

    /// Whether it has ended, and any pull request that it asked for has been opened or given up.
    pub fn is_done(&self) -> bool {
        let lacks_pull_request =
            self.requested_pull_request.is_some() && self.pull_request.is_none();
        self.state.is_final() && !(self.state == Status::Landed && lacks_pull_request)
    }
}
