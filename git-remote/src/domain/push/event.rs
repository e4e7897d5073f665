//! What can happen to a push, and what must be written when it does.

use std::{collections::BTreeSet, time::Duration};

use pack_review::Update;

use super::{
    AgentRequest, Attempts, NewPullRequest, Objects, OwnRef, PullRequestOutcome, Refusal, Staging,
    Summary, Vote, pruning::Pruned,
};
use crate::domain::{
    PersonName, PushId, Time, audit::Entry, job::JobKind, shared_policy::SharedVersion,
};

/// All that the review of a push has found so far, and where it has put the objects.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReviewResult {
    pub updates: Vec<Update>,
    pub summary: Summary,
    pub objects: Objects,
    pub staging: Staging,
}

/// The result of reviewing a waiting push under the policy that its mission has now.
#[derive(Clone, Debug)]
pub(crate) struct Judgement {
    pub policy_version: i64,
    pub shared_policy: Option<SharedVersion>,
    /// The policy's `hold_for`, if it is not that of the policy before.
    pub hold_for: Option<Duration>,
    /// The rules that have found something new, if any have, and the summary with their findings.
    pub gain: Option<(BTreeSet<String>, Summary)>,
    /// Those of the push's earlier rules that ask in this policy too.
    pub still_asking: BTreeSet<String>,
    /// A waiver kept a secret out of this review's findings.
    pub has_waived_secrets: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Event {
    Receive,
    /// The agent has sent the same push again.
    Repeat(Box<AgentRequest>),
    /// These staging refs are about to be created.
    Stage(Vec<OwnRef>),
    /// Has no effect until a further event decides the push.
    Review(Box<ReviewResult>),
    /// The verdict for `-o check`, and the lines that explain it.
    Check(pack_review::Effect, Vec<String>),
    /// This other copy of the push was reviewed first.
    Duplicate(PushId),
    /// The process that was reviewing the push has gone. Its staging request may still be applied until this time.
    Interrupt(Time),
    Refuse(Refusal),
    Hold {
        hold_for: Duration,
        supersedes: Vec<PushId>,
    },
    JudgeAgain(Box<Judgement>),
    Approve(Vote),
    Reject(Vote),
    /// These people have been disabled since they voted.
    VoidVotes(Vec<PersonName>),
    Expire,
    Supersede {
        by: PushId,
    },
    /// The push takes over the pull request that a push which it supersedes asked for.
    Inherit {
        from: PushId,
        branch: String,
        wanted: NewPullRequest,
    },
    /// Someone calls back a push that is waiting.
    Cancel(String),
    /// The process that is landing the push finds that it may not, and knows that no request took effect.
    Withdraw(String),
    StartLanding,
    /// Somebody else has deleted these refs, which the push was to delete.
    SkipGone(BTreeSet<String>),
    /// A landing request is about to be sent.
    Send {
        /// The staging refs that exist.
        staged: Vec<OwnRef>,
        /// Those whose approval counts now.
        approvers: BTreeSet<PersonName>,
    },
    Postpone(Attempts),
    Land {
        messages: Vec<String>,
        restore_points_for: Duration,
        supersedes: Vec<PushId>,
    },
    DropRestorePoints,
    /// The push's report is being cut in the same transaction.
    Prune(Pruned),
    CleanUp {
        staging_removed: bool,
        restore_points_removed: bool,
        pull_request: Option<PullRequestOutcome>,
    },
}

/// What must be written in the same transaction as a change to a push.
#[derive(Debug)]
pub(crate) enum Effect {
    Save,
    Audit(Entry),
    /// Replaces the push's job, and so takes away any lease on it.
    Schedule(JobKind, Time),
    /// Releases the push's job, to be tried again after its back-off.
    Retry,
    Unschedule,
    /// Queues the webhook event of this name.
    Webhook(&'static str),
    /// Queues a Slack card in the channel of each rule that asks.
    PostCards,
    UpdateCards,
    /// Queues a reply to each card, since Slack tells nobody that a card has changed.
    ReplyToCards,
    /// Appends the push's updates to the table of ref moves.
    RecordMoves,
    /// Queues the push, so that its tips get their commit statuses.
    QueueStatuses,
    /// Deletes the pack that a hold at the gateway keeps in the database.
    DeletePack,
}
