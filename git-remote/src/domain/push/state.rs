//! The states of a push. Each carries the data that exists only in that state.

use pack_review::Oid;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;
use utoipa::ToSchema;

use super::{Cause, Code, Origin, OwnRef, PullRequestOutcome, Summary, Vote};
use crate::domain::{PushId, Time};

#[derive(Clone, Debug)]
pub(crate) enum State {
    Reviewing,
    Held(Hold),
    Landing(Landing),
    Landed(Landed),
    /// It is over, and no ref moved.
    Ended(Ended),
}

#[derive(Clone, Debug)]
pub(crate) struct Hold {
    pub votes: Vec<Vote>,
    /// Votes that will never count: the voter was disabled, or the agent changed the pull request.
    pub void_votes: Vec<Vote>,
    pub expires_at: Time,
}

/// Why a push may land.
#[derive(Clone, Debug)]
pub(crate) enum Authority {
    /// No rule asked for approval.
    Policy,
    /// Reviewers approved this hold.
    Votes(Hold),
    /// The approvals of the pushes in `Summary::covered_by` cover its findings.
    EarlierApproval,
    /// It is an undo, which an admin ordered.
    Admin,
}

#[derive(Clone, Debug)]
pub(crate) struct Landing {
    pub authority: Authority,
    /// Refs that the landing request creates, to keep the old tips of forced and deleted refs.
    pub restore_points: Vec<OwnRef>,
    pub attempts: Attempts,
}

/// What has come of the attempts to move the refs so far.
#[derive(Clone, Debug)]
pub(crate) struct Attempts {
    /// A landing request may have reached GitHub.
    pub sent: bool,
    /// GitHub did not answer a landing request. It may still apply that request until this time.
    pub unanswered_until: Option<Time>,
    /// Why the latest attempt did not end the push.
    pub postponed_because: Option<String>,
    pub give_up_at: Time,
}

#[derive(Clone, Debug)]
pub(crate) struct Landed {
    pub authority: Authority,
    /// GitHub's `remote:` lines.
    pub messages: Vec<String>,
    /// Those that have not been removed from GitHub yet.
    pub restore_points: Vec<OwnRef>,
    pub restorable_until: Option<Time>,
    pub pull_request: Option<PullRequestOutcome>,
}

#[derive(Clone, Debug)]
pub(crate) struct Ended {
    pub outcome: Outcome,
    pub reason: String,
    /// Lines that go with the reason: GitHub's own words, or a command to run.
    pub messages: Vec<String>,
    /// The hold that the push went through, if any.
    pub hold: Option<Hold>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outcome {
    /// A judgement on the push.
    Refused(Cause),
    /// The agent asked only for the verdict, which is the reason.
    Checked,
    /// The same push was sent twice at once, and the other copy was reviewed first.
    Duplicate,
    /// GitHub said no, or the push could not be checked or finished.
    Failed(Cause),
    /// It was allowed or approved, and somebody else moved a ref first.
    Stale,
    Rejected,
    Expired,
    Superseded {
        by: Option<PushId>,
    },
    Cancelled,
}

/// A push's state, in one word.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumIter,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[schema(as = State)]
pub(crate) enum Status {
    Reviewing,
    Held,
    Landing,
    Landed,
    Refused,
    Rejected,
    Expired,
    Superseded,
    Cancelled,
    Stale,
    Failed,
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Reviewing | Self::Held | Self::Landing)
    }
}

impl Authority {
    /// The authority of a push that has been allowed or approved.
    pub fn of(origin: &Origin, hold: Option<Hold>, summary: &Summary) -> Self {
        match (origin, hold) {
            (Origin::Undo { .. }, _) => Self::Admin,
            (_, Some(hold)) => Self::Votes(hold),
            _ if summary.covered_by.is_empty() => Self::Policy,
            _ => Self::EarlierApproval,
        }
    }
}

impl Outcome {
    fn words(&self) -> (Status, Code) {
        match self {
            Self::Refused(cause) => (Status::Refused, cause.code()),
            Self::Checked => (Status::Refused, Code::Check),
            Self::Duplicate => (Status::Refused, Code::Superseded),
            Self::Failed(cause) => (Status::Failed, cause.code()),
            Self::Stale => (Status::Stale, Code::Stale),
            Self::Rejected => (Status::Rejected, Code::Rejected),
            Self::Expired => (Status::Expired, Code::Expired),
            Self::Superseded { .. } => (Status::Superseded, Code::Superseded),
            Self::Cancelled => (Status::Cancelled, Code::Cancelled),
        }
    }
}

impl State {
    /// Every status, with each code that it can have.
    pub fn all_words() -> Vec<(Status, Option<Code>)> {
        use Outcome::*;
        let plain =
            [Checked, Duplicate, Stale, Rejected, Expired, Superseded { by: None }, Cancelled];
        let outcomes = Cause::iter().flat_map(|cause| [Refused(cause), Failed(cause)]).chain(plain);
        let ended = outcomes.map(|it| it.words()).map(|(status, code)| (status, Some(code)));
        let others = [Status::Reviewing, Status::Landing, Status::Landed].map(|it| (it, None));
        ended.chain(others).chain([(Status::Held, Some(Code::Held))]).collect()
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Reviewing => Status::Reviewing,
            Self::Held(_) => Status::Held,
            Self::Landing(_) => Status::Landing,
            Self::Landed(_) => Status::Landed,
            Self::Ended(ended) => ended.outcome.words().0,
        }
    }

    /// Why the push has not landed. `None` while it may still land unasked, and once it has.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Held(_) => Some(Code::Held),
            Self::Ended(ended) => Some(ended.outcome.words().1),
            _ => None,
        }
    }

    /// The hold that the push is in, or went through.
    pub fn hold(&self) -> Option<&Hold> {
        match self {
            Self::Held(hold)
            | Self::Landing(Landing { authority: Authority::Votes(hold), .. })
            | Self::Landed(Landed { authority: Authority::Votes(hold), .. }) => Some(hold),
            Self::Ended(ended) => ended.hold.as_ref(),
            _ => None,
        }
    }

    pub fn votes(&self) -> &[Vote] {
        self.hold().map_or(&[], |hold| &hold.votes)
    }

    /// Whether the push is held, or is landing and nothing has been sent. Only then can it be called back.
    pub fn is_waiting(&self) -> bool {
        matches!(
            self,
            Self::Held(_) | Self::Landing(Landing { attempts: Attempts { sent: false, .. }, .. })
        )
    }

    /// When the restore points that are still at GitHub are to be removed.
    pub fn restore_points_expiry(&self) -> Option<Time> {
        let Self::Landed(landed) = self else { return None };
        landed.restorable_until.filter(|_| !landed.restore_points.is_empty())
    }

    /// The restore point of `tip`, if it is still to be kept.
    pub fn restore_point_at(&self, tip: Oid, now: Time) -> Option<&OwnRef> {
        let Self::Landed(landed) = self else { return None };
        landed.restorable_until.filter(|&until| now < until)?;
        landed.restore_points.iter().find(|point| point.id == tip)
    }
}
