//! A push as a row: some columns, and one flat JSON object that has the data of every state.

use std::collections::BTreeSet;

use pack_review::Update;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row, any::AnyRow};

use super::column::Columns;
use crate::domain::{
    KeyId, Labels, PersonName, PushId, Time,
    job::GIVE_UP_AFTER,
    push::{
        AgentRequest, Attempts, Authority, Cause, Certificate, Code, Ended, Hold, JudgedAgain,
        Landed, Landing, NewPullRequest, Objects, Origin, Outcome, OwnRef, PullRequestOutcome,
        Push, Staging, State, Status, Summary, Vote, pruning::Pruned,
    },
    shared_policy::SharedVersion,
};

/// The column `details`. Its field names are a stored format: fields are only ever added, with a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Details {
    updates: Vec<Update>,
    /// `None`: as many as `updates` has.
    update_count: Option<usize>,
    #[serde(flatten)]
    summary: Summary,
    objects: Objects,
    staging: Vec<OwnRef>,
    staging_unsure_until: Option<Time>,
    supersedes: Vec<PushId>,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    shared_policy: Option<SharedVersion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    judged_again: Option<JudgedAgain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pruned: Option<Pruned>,

    /// `None`: when the push was created.
    sent_at: Option<Time>,
    note: Option<String>,
    check_only: bool,
    options: Vec<String>,
    certificate: Option<Certificate>,
    pull_request_wish: Option<NewPullRequest>,
    pull_request_changes: u32,
    inherited_for: Option<String>,
    declines_pull_request: bool,
    undo_by: Option<PersonName>,
    undoes: BTreeSet<PushId>,

    /// Set if, and only if, the push was held.
    expires_at: Option<Time>,
    votes: Vec<Vote>,
    void_votes: Vec<Vote>,
    sent: bool,
    landing_unsure_until: Option<Time>,
    /// `None`: counted from when the landing began.
    give_up_at: Option<Time>,
    restore_points: Vec<OwnRef>,
    restorable_until: Option<Time>,
    pull_request: Option<PullRequestOutcome>,
    messages: Vec<String>,
    superseded_by: Option<PushId>,
}

/// The columns `key_id`, `reason` and `details` of a push.
pub(super) fn flatten(push: &Push) -> (Option<KeyId>, Option<String>, Details) {
    let push = push.clone();
    let (mut key, mut reason) = (None, None);
    let mut row = Details {
        updates: push.updates,
        update_count: Some(push.update_count),
        summary: push.summary,
        objects: push.objects,
        staging: push.staging.refs,
        staging_unsure_until: push.staging.unanswered_until,
        supersedes: push.supersedes,
        labels: push.labels,
        shared_policy: push.shared_policy,
        judged_again: push.judged_again,
        pruned: push.pruned,
        ..Details::default()
    };
    match push.origin {
        Origin::Agent(request) => {
            (key, row.note, row.check_only) = (Some(request.key), request.note, request.check_only);
            row.sent_at = Some(request.sent_at);
            (row.options, row.certificate) = (request.options, request.certificate);
            (row.pull_request_wish, row.pull_request_changes) =
                (request.pull_request, request.pull_request_changes);
            (row.inherited_for, row.declines_pull_request) =
                (request.inherited_for, request.declines_pull_request);
        }
        Origin::Undo { by, undoes } => (row.undo_by, row.undoes) = (Some(by), undoes),
    }
    if let Some(Hold { votes, void_votes, expires_at }) = push.state.hold().cloned() {
        (row.votes, row.void_votes, row.expires_at) = (votes, void_votes, Some(expires_at));
    }
    match push.state {
        State::Reviewing | State::Held(_) => {}
        State::Landing(Landing { restore_points, attempts, .. }) => {
            (row.restore_points, reason) = (restore_points, attempts.postponed_because);
            (row.sent, row.landing_unsure_until) = (attempts.sent, attempts.unanswered_until);
            row.give_up_at = Some(attempts.give_up_at);
        }
        State::Landed(landed) => {
            (row.restore_points, row.restorable_until) =
                (landed.restore_points, landed.restorable_until);
            (row.messages, row.pull_request) = (landed.messages, landed.pull_request);
        }
        State::Ended(ended) => {
            (reason, row.messages) = (Some(ended.reason), ended.messages);
            if let Outcome::Superseded { by } = ended.outcome {
                row.superseded_by = by;
            }
        }
    }
    (key, reason, row)
}

fn outcome(status: Status, code: Option<Code>, superseded_by: Option<PushId>) -> Outcome {
    let cause = match code {
        Some(Code::Denied) => Cause::Denied,
        Some(Code::Rejected) => Cause::Rejected,
        Some(Code::Limit) => Cause::Limit,
        Some(Code::Stale) => Cause::Stale,
        Some(Code::Invalid) => Cause::Invalid,
        Some(Code::Upstream) => Cause::Upstream,
        _ => Cause::Unavailable,
    };
    match (status, code) {
        (Status::Refused, Some(Code::Check)) => Outcome::Checked,
        (Status::Refused, Some(Code::Superseded)) => Outcome::Duplicate,
        (Status::Refused, _) => Outcome::Refused(cause),
        (Status::Stale, _) => Outcome::Stale,
        (Status::Rejected, _) => Outcome::Rejected,
        (Status::Expired, _) => Outcome::Expired,
        (Status::Superseded, _) => Outcome::Superseded { by: superseded_by },
        (Status::Cancelled, _) => Outcome::Cancelled,
        _ => Outcome::Failed(cause),
    }
}

impl FromRow<'_, AnyRow> for Push {
    fn from_row(columns: &AnyRow) -> sqlx::Result<Self> {
        let row: Details = columns.json("details")?;
        let (reason, updated_at): (Option<String>, Time) =
            (columns.try_get("reason")?, columns.try_get("updated_at")?);
        let origin = match row.undo_by {
            Some(by) => Origin::Undo { by, undoes: row.undoes },
            None => Origin::Agent(Box::new(AgentRequest {
                key: columns.try_get("key_id")?,
                sent_at: row.sent_at.unwrap_or(columns.try_get("created_at")?),
                note: row.note,
                check_only: row.check_only,
                options: row.options,
                certificate: row.certificate,
                pull_request: row.pull_request_wish,
                pull_request_changes: row.pull_request_changes,
                inherited_for: row.inherited_for,
                declines_pull_request: row.declines_pull_request,
            })),
        };
        let hold = row.expires_at.map(|expires_at| Hold {
            votes: row.votes,
            void_votes: row.void_votes,
            expires_at,
        });
        let authority = Authority::of(&origin, hold.clone(), &row.summary);
        let (restore_points, messages) = (row.restore_points, row.messages);
        let state = match columns.text("state")? {
            Status::Reviewing => State::Reviewing,
            Status::Held => {
                State::Held(hold.ok_or_else(|| sqlx::Error::Decode("a hold has no expiry".into()))?)
            }
            Status::Landing => {
                let attempts = Attempts {
                    sent: row.sent,
                    unanswered_until: row.landing_unsure_until,
                    postponed_because: reason,
                    give_up_at: row.give_up_at.unwrap_or(updated_at + GIVE_UP_AFTER),
                };
                State::Landing(Landing { authority, restore_points, attempts })
            }
            Status::Landed => {
                let (restorable_until, pull_request) = (row.restorable_until, row.pull_request);
                State::Landed(Landed {
                    authority,
                    messages,
                    restore_points,
                    restorable_until,
                    pull_request,
                })
            }
            status => {
                let outcome = outcome(status, columns.text_or_null("code")?, row.superseded_by);
                State::Ended(Ended { outcome, reason: reason.unwrap_or_default(), messages, hold })
            }
        };
        Ok(Self {
            id: columns.try_get("id")?,
            mission: columns.try_get("mission")?,
            labels: row.labels,
            repository: columns.text("repository")?,
            policy_version: columns.try_get("policy_version")?,
            shared_policy: row.shared_policy,
            judged_again: row.judged_again,
            identity: columns.try_get("identity")?,
            origin,
            update_count: row.update_count.unwrap_or(row.updates.len()),
            updates: row.updates,
            summary: row.summary,
            objects: row.objects,
            staging: Staging { refs: row.staging, unanswered_until: row.staging_unsure_until },
            supersedes: row.supersedes,
            state,
            pruned: row.pruned,
            created_at: columns.try_get("created_at")?,
            updated_at,
        })
    }
}
