//! A push, from its arrival to its end.

mod approval;
pub(crate) mod checks;
pub(crate) mod command_line;
mod event;
pub(crate) mod history;
pub(crate) mod judged_again;
mod may_land;
mod options;
pub(crate) mod pruning;
pub(crate) mod read_back;
mod ref_move;
mod refusal;
pub(crate) mod restore_bundle;
mod reviewed_tips;
mod state;
pub(crate) mod summary;
#[cfg(test)]
mod tests;
mod transition;
pub(crate) mod undo;
mod unvouched;
pub(crate) mod view;
pub(crate) mod workflow_permission;

use std::collections::BTreeSet;

use pack_review::{Action, Oid, Update};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use approval::{ApprovalRules, Ballot, Requirement, Tally, Vote};
pub(crate) use event::{Effect, Event, Judgement, ReviewResult};
pub(crate) use judged_again::JudgedAgain;
pub(crate) use may_land::{Facts, Obstacle, Terms};
pub(crate) use options::{NewPullRequest, Options};
pub(crate) use ref_move::RefMove;
pub(crate) use refusal::{Cause, Code, Refusal};
pub(crate) use reviewed_tips::ReviewedTips;
pub(crate) use state::{Attempts, Authority, Ended, Hold, Landed, Landing, Outcome, State, Status};
pub(crate) use summary::{Compare, OtherBranch, Summary};
pub(crate) use transition::{Context, transition};
pub(crate) use view::PushView;

use super::{
    Agent, KeyId, Labels, MissionName, Person, PersonName, PushId, RepoName, Time,
    audit::{Actor, Entry},
    refs::{BRANCHES, OWN_REFS},
    shared_policy::SharedVersion,
    text, token,
};

/// Only `transition` changes a push.
#[derive(Clone, Debug)]
pub(crate) struct Push {
    pub id: PushId,
    pub mission: MissionName,
    /// The mission's.
    pub labels: Labels,
    pub repository: RepoName,
    /// The version of the mission's policy that the push was reviewed under.
    pub policy_version: i64,
    /// The shared policy which that version is, or extends, as it was then.
    pub shared_policy: Option<SharedVersion>,
    pub judged_again: Option<JudgedAgain>,
    /// A digest of the mission, the repository and the exact updates.
    pub identity: String,
    pub origin: Origin,
    /// All of them once the push is held or allowed. Until then, and after a refusal, only the first few.
    pub updates: Vec<Update>,
    pub update_count: usize,
    pub summary: Summary,
    pub objects: Objects,
    pub staging: Staging,
    /// The mission's earlier holds that this push replaced.
    pub supersedes: Vec<PushId>,
    pub state: State,
    /// Set once the bulky parts of the record and of the report have been dropped.
    pub pruned: Option<pruning::Pruned>,
    pub created_at: Time,
    /// When the status last changed.
    pub updated_at: Time,
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Agent(Box<AgentRequest>),
    Undo { by: PersonName, undoes: BTreeSet<PushId> },
}

/// What an agent sent besides its ref updates and its pack.
#[derive(Clone, Debug)]
pub(crate) struct AgentRequest {
    /// The key that last sent the push, and when.
    pub key: KeyId,
    pub sent_at: Time,
    pub note: Option<String>,
    /// The agent asked only for the verdict.
    pub check_only: bool,
    /// Push options that are not the gateway's, to pass on to GitHub on landing.
    pub options: Vec<String>,
    pub certificate: Option<Certificate>,
    pub pull_request: Option<NewPullRequest>,
    /// How often the agent has changed `pull_request` by sending a held push again.
    pub pull_request_changes: u32,
    /// If `pull_request` was taken over from a superseded push, the branch that it is for.
    pub inherited_for: Option<String>,
    /// The agent gave `-o pr=false`, so the push takes over no pull request.
    pub declines_pull_request: bool,
}

/// A verified push certificate.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Certificate {
    /// The fingerprint of the key that signed it.
    pub signer: String,
    /// As git sent it, with its signature.
    pub text: String,
}

/// A ref of the gateway's own at GitHub.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

/// The refs that keep a push's objects at GitHub until it lands.
#[derive(Clone, Debug, Default)]
pub(crate) struct Staging {
    /// Those that may exist.
    pub refs: Vec<OwnRef>,
    /// GitHub did not answer a request to create them. It may still apply that request until this time.
    pub unanswered_until: Option<Time>,
}

/// The pull request that was opened or found, or why there is none.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = PullRequest)]
pub(crate) struct PullRequestOutcome {
    pub number: Option<u64>,
    pub url: Option<String>,
    pub error: Option<String>,
    /// What the push asked for and the pull request lacks, because it was open already.
    #[serde(default)]
    pub note: Option<String>,
}

/// Which pushes to list.
#[derive(Clone, Default)]
pub(crate) struct Filter {
    pub state: Option<Status>,
    pub mission: Option<MissionName>,
    pub mission_part: Option<super::NamePart>,
    pub repository: Option<RepoName>,
    pub repository_part: Option<super::NamePart>,
    /// A push's mission must have all of them.
    pub labels: Labels,
}

/// Whoever asks about a push.
#[derive(Clone, Copy)]
pub(crate) enum Caller<'a> {
    Person(&'a Person),
    Agent(&'a Agent),
}

impl<'a> Caller<'a> {
    /// False for a launcher, whose sight depends on the push's mission. `store::pushes::get_for` has the whole rule.
    pub fn may_see(self, push: &Push) -> bool {
        match self {
            Self::Person(person) => person.may_see(&push.repository),
            Self::Agent(agent) => agent.mission.name == push.mission,
        }
    }

    pub fn actor(self) -> Actor<'a> {
        match self {
            Self::Person(person) => person.actor(),
            Self::Agent(agent) => agent.actor(),
        }
    }
}

impl Push {
    /// A push that has just arrived.
    pub fn new(
        mission: MissionName,
        labels: Labels,
        repository: RepoName,
        policy_version: i64,
        origin: Origin,
        updates: &[Update],
        now: Time,
    ) -> Self {
        let moves = updates.iter().map(|update| (&update.name, update.old, update.new));
        let identity = serde_json::json!([mission, repository, moves.collect::<BTreeSet<_>>()]);
        Self {
            id: PushId::random(),
            mission,
            labels,
            repository,
            policy_version,
            shared_policy: None,
            judged_again: None,
            identity: token::digest(identity.to_string()),
            origin,
            updates: summary::first_updates(updates, &Summary::default()),
            update_count: updates.len(),
            summary: Summary::default(),
            objects: Objects::Nowhere,
            staging: Staging::default(),
            supersedes: Vec::new(),
            state: State::Reviewing,
            pruned: None,
            created_at: now,
            updated_at: now,
        }
    }

    /// `None` for an undo.
    pub fn request(&self) -> Option<&AgentRequest> {
        match &self.origin {
            Origin::Agent(request) => Some(request),
            Origin::Undo { .. } => None,
        }
    }

    /// When the agent last sent it. Of two pushes to one ref, the one that was sent later wins.
    pub fn sent_at(&self) -> Time {
        self.request().map_or(self.created_at, |request| request.sent_at)
    }

    pub fn status(&self) -> Status {
        self.state.status()
    }

    /// Starts an audit entry about this push.
    pub fn audit(&self, actor: Actor<'_>, action: impl Into<String>) -> Entry {
        Entry::new(actor, action).mission(&self.mission).repository(&self.repository).push(&self.id)
    }

    /// What a vote is bound to. It changes whenever the agent changes the pull request that it asks
    /// for, and whenever the push gains a finding.
    pub fn vote_digest(&self) -> String {
        self.vote_digests().next().unwrap_or_default()
    }

    /// Every digest that the push has had, the present one first.
    fn vote_digests(&self) -> impl Iterator<Item = String> {
        let changes =
            self.request().map_or(0, |request| request.pull_request_changes) + self.gains();
        let later =
            (1..=changes).rev().map(|change| token::digest(format!("{} {change}", self.identity)));
        later.chain([self.identity.clone()])
    }

    /// The pull request that the push asked for, if the push has landed and none has been opened or given up.
    pub fn owed_pull_request(&self) -> Option<&NewPullRequest> {
        let State::Landed(Landed { pull_request: None, .. }) = self.state else { return None };
        self.request()?.pull_request.as_ref()
    }

    /// The branch that the requested pull request is from, and the tip that the push gives it.
    pub fn pull_request_branch(&self) -> Option<(&str, Oid)> {
        let inherited_for = self.request()?.inherited_for.as_ref();
        let is_meant =
            |name: &String| inherited_for.map_or(name.starts_with(BRANCHES), |it| it == name);
        self.updates
            .iter()
            .filter(|it| is_meant(&it.name))
            .find_map(|it| Some((&*it.name, it.new?)))
    }

    /// The event by which this push takes over the pull request of one that it supersedes. `None` if it has its
    /// own wish, does not bring that branch, or has ended without landing.
    pub fn inheritance_from(&self, earlier: &Push) -> Option<Event> {
        let (own, wanted) = (self.request()?, earlier.request()?.pull_request.clone()?);
        let (branch, _) = earlier.pull_request_branch()?;
        let inherits = own.pull_request.is_none()
            && !own.declines_pull_request
            && !matches!(self.state, State::Ended(_))
            && self.updates.iter().any(|it| it.name == branch && it.new.is_some());
        inherits.then(|| Event::Inherit { from: earlier.id.clone(), branch: branch.into(), wanted })
    }

    /// Whether it has restore points that are no longer to be kept.
    pub fn has_expired_restore_points(&self, now: Time) -> bool {
        self.state.restore_points_expiry().is_some_and(|until| until <= now)
    }

    /// Whether it has ended, and has left something to do at GitHub now.
    pub fn needs_clean_up(&self, now: Time) -> bool {
        self.status().is_final()
            && (!self.staging.refs.is_empty()
                || self.owed_pull_request().is_some()
                || self.has_expired_restore_points(now))
    }

    /// What the names of its staging refs start with.
    pub fn staging_prefix(&self) -> String {
        format!("{OWN_REFS}{}-", self.id)
    }

    /// What the names of its restore points start with.
    pub fn restore_point_prefix(&self) -> String {
        format!("{OWN_REFS}undo/{}-", self.id)
    }
}

impl AgentRequest {
    /// Cuts the texts of a refused push. A certificate repeats every ref update, so it can be megabytes long.
    fn shorten(&mut self) {
        let pull_request =
            self.pull_request.iter_mut().flat_map(|it| [&mut it.title, &mut it.body, &mut it.base]);
        let texts = pull_request
            .chain([&mut self.note])
            .flatten()
            .chain(self.certificate.as_mut().map(|it| &mut it.text));
        texts.for_each(|it| *it = text::cut(it, 8 << 10));
        self.options.iter_mut().for_each(|it| *it = text::cut(it, 300));
    }
}

impl OwnRef {
    /// One ref for each distinct id, named by `prefix` and a number.
    pub fn numbered(prefix: &str, ids: impl IntoIterator<Item = Oid>) -> Vec<Self> {
        let ids = BTreeSet::from_iter(ids).into_iter().enumerate();
        ids.map(|(n, id)| Self { name: format!("{prefix}{n}"), id }).collect()
    }
}

/// Whether the update deletes a ref that was already gone.
pub(crate) fn deletes_nothing(update: &Update) -> bool {
    update.old.is_none() && update.new.is_none()
}

/// The updates that are sent to GitHub: all but those that delete nothing.
pub(crate) fn effective(updates: &[Update]) -> impl Iterator<Item = &Update> {
    updates.iter().filter(|update| !deletes_nothing(update))
}

/// Whether the update may leave the ref's old tip on no ref.
pub(crate) fn drops_old_tip(update: &Update) -> bool {
    update.old.is_some() && matches!(update.action, Action::Force | Action::Delete)
}

/// A ref's move from `old` to `new`. `otherwise` is its action unless it creates or deletes the ref.
pub(crate) fn update(
    name: String,
    old: Option<Oid>,
    new: Option<Oid>,
    otherwise: Action,
) -> Update {
    let action = match (old, new) {
        (_, None) => Action::Delete,
        (None, _) => Action::Create,
        _ => otherwise,
    };
    Update { name, old, new, action }
}
