//! The status that a landed tip gets at the forge: which push it reports, and when it is tried.
//!
//! A status belongs to a commit, and not to a ref or a push. So there is one record for each commit,
//! however many refs and pushes lead to it.

mod tips;

use std::time::Duration;

use pack_review::Oid;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use tips::{Tip, tips};

use super::{PushId, RepoName, Time, job::GIVE_UP_AFTER, time::HOUR};

/// The status's name at the forge.
pub(crate) const CONTEXT: &str = "vaubaan";
/// At a forge that limits content, a status is sent only while the gateway has created less than this much content, of any kind,
/// within each period. That is half of what GitHub allows, which leaves the rest to pull requests and comments.
pub(crate) const PACE: [(i64, Duration); 2] = [(40, Duration::from_secs(60)), (250, HOUR)];
/// Twenty hours of the pace.
pub(crate) const MAX_WAITING: i64 = 5000;
/// The most tips of one push that are given a status: an hour of the pace.
pub(crate) const MAX_TIPS: usize = 250;
/// A try is abandoned after this long.
pub(crate) const TRY_FOR: Duration = Duration::from_secs(20);
/// When another process may assume that a try has ended.
const CLAIM_FOR: Duration = Duration::from_secs(30);
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);
/// How long the forge's API gets to learn of a commit that has landed.
const KNOWN_WITHIN: Duration = Duration::from_secs(5 * 60);
const MAX_REFS: usize = 20;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[schema(as = CommitStatusState)]
pub(crate) enum State {
    Waiting,
    Posted,
    /// Every ref that led to the commit moved on before the status's turn came.
    Replaced,
    /// It could not be posted in time.
    GivenUp,
    /// Too many others were waiting.
    Dropped,
}

#[derive(Clone, Debug)]
pub(crate) struct CommitStatus {
    pub repository: RepoName,
    pub commit: Oid,
    /// The push whose review it reports.
    pub push: PushId,
    pub description: String,
    /// The refs that the gateway last pointed at the commit, oldest first.
    pub refs: Vec<String>,
    pub state: State,
    /// Why the latest try failed.
    pub error: Option<String>,
    /// How many other tips of the same push were queued before it. Lower places are posted first, so
    /// that a push of many refs keeps no other push waiting.
    pub place: i64,
    pub queued_at: Time,
    /// The next try, or the time by which the present one has ended.
    pub due_at: Time,
    pub failing_since: Option<Time>,
}

/// Why the forge did not take a status.
pub(crate) struct NotPosted {
    pub why: String,
    /// The forge objects to this commit, and would take a status on another.
    pub is_about_commit: bool,
}

impl CommitStatus {
    /// The commit's status once `push` has landed it as `tip`, given the one that it had. `None` if
    /// neither that push nor an earlier one reviewed the commit.
    ///
    /// Only an approval replaces an earlier description, so "allowed" never hides "approved by".
    pub fn after_landing(
        earlier: Option<Self>,
        (repository, push): (&RepoName, &PushId),
        tip: Tip,
        place: i64,
        now: Time,
    ) -> Option<Self> {
        let Tip { name, commit, review } = tip;
        let queued = |push, description| Self {
            repository: repository.clone(),
            commit,
            push,
            description,
            refs: Vec::new(),
            state: State::Waiting,
            error: None,
            place,
            queued_at: now,
            due_at: now,
            failing_since: None,
        };
        let review = review.filter(|review| {
            earlier.as_ref().is_none_or(|it| review.is_approval && it.push != *push)
        });
        let mut status = match (earlier, review) {
            (None, review) => queued(push.clone(), review?.description),
            (Some(earlier), None) if matches!(earlier.state, State::Waiting | State::Posted) => {
                earlier
            }
            (Some(Self { push: first, description, refs, due_at, .. }), review) => {
                let (push, description) =
                    review.map_or((first, description), |it| (push.clone(), it.description));
                // A try that is under way must end first, or its older text could arrive last.
                Self {
                    refs,
                    due_at: due_at.clamp(now, now + CLAIM_FOR),
                    ..queued(push, description)
                }
            }
        };
        status.refs.retain(|other| *other != name);
        status.refs.push(name);
        status.refs.drain(..status.refs.len().saturating_sub(MAX_REFS));
        Some(status)
    }

    /// Keeps other processes from trying it for a while.
    pub fn claim(&mut self, now: Time) {
        self.due_at = now + CLAIM_FOR;
    }

    /// Records a try at `sent`, which this status was when that try began.
    ///
    /// `failing_since` is the first failure among the repository's waiting statuses. A failure waits
    /// as long as that has lasted, so the waits double however many statuses there are.
    pub fn record_try(
        &mut self,
        sent: &Self,
        outcome: Result<(), NotPosted>,
        failing_since: Option<Time>,
        now: Time,
    ) {
        self.due_at = now;
        match outcome {
            _ if self.push != sent.push => {}
            Ok(()) => (self.state, self.error, self.failing_since) = (State::Posted, None, None),
            Err(_) if self.state != State::Waiting => {}
            Err(NotPosted { why, is_about_commit }) => {
                self.error = Some(why);
                let own_since = *self.failing_since.get_or_insert(now);
                if is_about_commit && now.since(own_since) >= KNOWN_WITHIN {
                    self.state = State::GivenUp;
                } else {
                    let failing_for = now.since(failing_since.unwrap_or(own_since));
                    self.due_at = now + failing_for.clamp(SHORTEST_WAIT, LONGEST_WAIT);
                }
            }
        }
    }
}

/// A status that was queued at this time or earlier is given up.
pub(crate) fn too_old_at(now: Time) -> Time {
    now - GIVE_UP_AFTER
}

/// The status of one of a push's tips.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = CommitStatus)]
pub(crate) struct CommitStatusView {
    #[schema(value_type = String)]
    pub commit: Oid,
    pub state: State,
    pub description: String,
    /// The push whose review it reports, which can be another that landed the same commit.
    pub push: PushId,
    /// Why the latest try failed.
    pub error: Option<String>,
}

impl From<CommitStatus> for CommitStatusView {
    fn from(CommitStatus { commit, state, description, push, error, .. }: CommitStatus) -> Self {
        Self { commit, state, description, push, error }
    }
}

impl CommitStatusView {
    /// What has become of it, in a line.
    pub fn words(&self) -> String {
        let state = match self.state {
            State::Waiting => "waits to be posted",
            State::Posted => "was posted",
            State::Replaced => "was skipped, since the tip was replaced first",
            State::GivenUp => "was given up",
            State::Dropped => "was dropped, since too many statuses were waiting",
        };
        let error = self.error.as_ref().map(|error| format!(" {error}")).unwrap_or_default();
        format!("\"{}\" {state}.{error}", self.description)
    }
}

#[cfg(test)]
mod tests;
