//! The one function that changes a push.
//!
//! | From | Event | To |
//! |---|---|---|
//! | reviewing | `Receive`, `Stage`, `Review` | reviewing |
//! | reviewing | `Check`, `Duplicate`, `Refuse`, `Interrupt` | refused or failed |
//! | reviewing, landing | `Hold` | held |
//! | reviewing, held | `StartLanding` | landing |
//! | reviewing, held, landing | `Supersede` | superseded |
//! | reviewing, held, landing, landed | `Inherit` | unchanged |
//! | held, landing, rejected | `Repeat` | unchanged |
//! | held | `Approve`; held or landing: `VoidVotes`, `JudgeAgain` | unchanged |
//! | held | `Reject`, `Expire`, `Refuse` | rejected, expired, refused |
//! | held, landing | `Cancel` | cancelled |
//! | landing | `SkipGone`, `Send`, `Postpone` | landing |
//! | landing | `Land`, `Refuse`, `Withdraw` | landed; stale or failed; cancelled |
//! | landed | `DropRestorePoints`; any final state: `CleanUp`, `Prune` | unchanged |

use std::{collections::BTreeSet, time::Duration};

use pack_review::Scanner;
use serde_json::json;

use super::{
    AgentRequest, Attempts, Authority, Cause, Effect, Ended, Event, Hold, JudgedAgain, Judgement,
    Landed, Landing, Objects, Origin, Outcome, OwnRef, PullRequestOutcome, Push, Refusal,
    ReviewResult, State, Status, Summary, Vote, deletes_nothing, drops_old_tip, refusal::one_line,
    summary, view,
};
use crate::domain::{
    Kind, Result, Time, Urls,
    audit::Actor,
    job::{GIVE_UP_AFTER, JobKind},
    shared_policy::PolicyStamp,
    text,
};

const MAX_AUDITED_NOTE: usize = 1000;

pub(crate) struct Context<'a> {
    pub by: Actor<'a>,
    pub now: Time,
    pub urls: &'a Urls,
    /// A reason can quote a path, a ref or GitHub, and any of them can hold a secret.
    pub scanner: &'a Scanner,
}

/// The push after `event`, and the effects. An event that the push's state does not allow is a conflict.
pub(crate) fn transition(
    push: &Push,
    event: Event,
    context: &Context,
) -> Result<(Push, Vec<Effect>)> {
    let mut change = Change { push: push.clone(), effects: vec![Effect::Save], context };
    let next = change.apply(event).ok_or_else(|| {
        Kind::Conflict.error(format!(
            "Push {} is {}, and has changed meanwhile. Look at it again.",
            push.id,
            push.status()
        ))
    })?;
    change.push.state = next;
    if change.push.status() != push.status() {
        change.announce(push.status());
    }
    Ok((change.push, change.effects))
}

struct Change<'a> {
    push: Push,
    effects: Vec<Effect>,
    context: &'a Context<'a>,
}

impl Change<'_> {
    /// The next state, or `None` if the present one does not allow the event.
    fn apply(&mut self, event: Event) -> Option<State> {
        let Context { now, urls, .. } = *self.context;
        let (mut state, status) = (self.push.state.clone(), self.push.status());
        let is_waiting = state.is_waiting();
        match (&mut state, event) {
            (State::Reviewing, Event::Receive) => {
                self.audit_request("push.received", self.push.request()?.note.clone());
                self.effects.push(Effect::Schedule(JobKind::FailReview, now));
            }
            (State::Reviewing, Event::Stage(refs)) => self.push.staging.refs = refs,
            (State::Reviewing, Event::Review(review)) => {
                let push = &mut self.push;
                ReviewResult {
                    updates: push.updates,
                    summary: push.summary,
                    objects: push.objects,
                    staging: push.staging,
                } = *review;
                self.effects.clear();
            }
            (State::Reviewing, Event::Check(verdict, messages)) => {
                return Some(self.end(Outcome::Checked, verdict.as_str(), messages));
            }
            (State::Reviewing, Event::Duplicate(first)) => {
                let why = format!("The same push was reviewed first: {}", urls.push(&first));
                return Some(self.end(Outcome::Duplicate, why, Vec::new()));
            }
            (State::Reviewing, Event::Interrupt(until)) => {
                self.push.staging.unanswered_until = Some(until);
                let why = "The push was interrupted before it was decided. Push again.";
                return Some(self.end(Outcome::Failed(Cause::Unavailable), why, Vec::new()));
            }
            (_, Event::Refuse(Refusal { cause, reason, messages })) if !status.is_final() => {
                let outcome = match (status, cause) {
                    (Status::Landing, Cause::Stale) => Outcome::Stale,
                    _ if status == Status::Landing || cause.is_transient() => {
                        Outcome::Failed(cause)
                    }
                    _ => Outcome::Refused(cause),
                };
                return Some(self.end(outcome, reason, messages));
            }
            (State::Reviewing | State::Landing(_), Event::Hold { hold_for, supersedes }) => {
                let (votes, void_votes) = self
                    .push
                    .state
                    .hold()
                    .map(|it| (it.votes.clone(), it.void_votes.clone()))
                    .unwrap_or_default();
                self.push.summary.covered_by.clear();
                self.push.supersedes.extend(supersedes);
                return Some(State::Held(Hold { votes, void_votes, expires_at: now + hold_for }));
            }
            (State::Held(hold), Event::Repeat(sent)) => self.repeat_hold(hold, *sent)?,
            (_, Event::Repeat(sent)) if matches!(status, Status::Landing | Status::Rejected) => {
                self.effects.clear();
                self.audit_request("push.repeated", sent.note);
            }
            (State::Held(_) | State::Landing(_), Event::JudgeAgain(judgement)) => {
                self.judge_again(&mut state, *judgement);
            }
            (State::Held(hold), Event::Approve(vote)) => {
                if !hold.votes.iter().any(|earlier| earlier.person == vote.person) {
                    let detail =
                        json!({ "reason": vote.reason, "updates_digest": self.push.vote_digest() });
                    self.audit("push.approved", detail);
                    hold.votes.push(vote);
                    self.effects.push(Effect::UpdateCards);
                }
            }
            (State::Held(_), Event::Reject(vote)) => {
                let words = vote.reason.iter().flat_map(|reason| reason.split_whitespace());
                let why = format!("{} says: {}", vote.person, Vec::from_iter(words).join(" "));
                if let State::Held(hold) = &mut self.push.state {
                    hold.votes.push(vote);
                }
                return Some(self.end(Outcome::Rejected, why, Vec::new()));
            }
            (
                State::Held(hold)
                | State::Landing(Landing { authority: Authority::Votes(hold), .. }),
                Event::VoidVotes(people),
            ) => self.void_votes(hold, "voter_disabled", |vote| people.contains(&vote.person)),
            (State::Held(hold), Event::Expire) if hold.expires_at <= now => {
                let why = "Nobody decided on the push in time. Push again to ask anew.";
                return Some(self.end(Outcome::Expired, why, Vec::new()));
            }
            (_, Event::Supersede { by }) if !status.is_final() => {
                let why = format!("A later push took its place: {}", urls.push(&by));
                return Some(self.end(Outcome::Superseded { by: Some(by) }, why, Vec::new()));
            }
            (State::Ended(_), Event::Inherit { .. }) => return None,
            (state, Event::Inherit { from, branch, wanted }) => {
                self.audit("push.pull_request_inherited", json!({ "from": from, "ref": branch }));
                let Origin::Agent(kept) = &mut self.push.origin else { return None };
                (kept.pull_request, kept.inherited_for) = (Some(wanted), Some(branch));
                if let State::Held(hold) = state {
                    kept.pull_request_changes += 1;
                    self.void_votes(hold, "pull_request_changed", |_| true);
                } else if status == Status::Landed {
                    self.effects.push(self.next_job());
                }
            }
            (_, Event::Cancel(why)) if is_waiting => {
                return Some(self.end(Outcome::Cancelled, why, Vec::new()));
            }
            (State::Landing(_), Event::Withdraw(why)) => {
                return Some(self.end(Outcome::Cancelled, why, Vec::new()));
            }
            (State::Reviewing | State::Held(_), Event::StartLanding) => {
                return Some(self.start_landing());
            }
            (State::Landing(landing), Event::SkipGone(names)) => {
                let gone = self.push.updates.iter_mut().filter(|it| names.contains(&it.name));
                gone.for_each(|update| update.old = None);
                landing.restore_points = restore_points(&self.push);
            }
            (State::Landing(landing), Event::Send { staged, approvers }) => {
                self.push.summary.approvers = approvers;
                (landing.attempts.sent, self.push.staging.refs) = (true, staged);
            }
            (State::Landing(landing), Event::Postpone(attempts)) => {
                landing.attempts = attempts;
                self.effects.push(Effect::Retry);
            }
            (State::Landing(landing), Event::Land { messages, restore_points_for, supersedes }) => {
                self.push.supersedes.extend(supersedes);
                return Some(self.land(landing.clone(), messages, restore_points_for));
            }
            (State::Landed(landed), Event::DropRestorePoints)
                if !landed.restore_points.is_empty() =>
            {
                landed.restorable_until = Some(now);
                self.audit("push.restore_points_dropped", json!({}));
                self.effects.push(Effect::Schedule(JobKind::CleanUp, now));
            }
            (_, Event::CleanUp { staging_removed, restore_points_removed, pull_request })
                if status.is_final() =>
            {
                self.clean_up(staging_removed, restore_points_removed, pull_request);
                return Some(self.push.state.clone());
            }
            (_, Event::Prune(pruned)) if self.push.may_be_pruned() => self.push.prune(pruned),
            _ => return None,
        }
        Some(state)
    }

    /// A hold takes on the key, the note and the pull request of the push that repeats it.
    fn repeat_hold(&mut self, hold: &mut Hold, sent: AgentRequest) -> Option<()> {
        self.audit_request("push.repeated", sent.note.clone());
        let Origin::Agent(kept) = &mut self.push.origin else { return None };
        (kept.key, kept.sent_at) = (sent.key, self.context.now);
        kept.note = sent.note.or(kept.note.take());
        if sent.pull_request.is_some() && sent.pull_request != kept.pull_request {
            kept.pull_request = sent.pull_request;
            kept.pull_request_changes += 1;
            self.void_votes(hold, "pull_request_changed", |_| true);
        }
        Some(())
    }

    /// New findings void the votes so far, and are announced like a new hold.
    fn judge_again(&mut self, state: &mut State, judgement: Judgement) {
        let Judgement {
            policy_version,
            shared_policy,
            hold_for,
            gain,
            still_asking,
            has_waived_secrets,
        } = judgement;
        let stamp = PolicyStamp::new(policy_version, shared_policy.as_ref());
        let gained = gain.as_ref().map(|(rules, _)| rules.clone()).unwrap_or_default();
        let detail = json!({ "policy_version": policy_version, "shared_policy": shared_policy, "gained_rules": gained });
        self.audit("push.judged_again", detail);
        let gains = self.push.gains() + u32::from(gain.is_some());
        let earlier = self.push.judged_again.take().into_iter().flat_map(|it| it.gained_rules);
        let (at, gained_rules) = (self.context.now, earlier.chain(gained.clone()).collect());
        self.push.judged_again =
            Some(JudgedAgain { at, policy_version, shared_policy, gained_rules, gains });
        if let (State::Held(hold), Some(hold_for)) = (&mut *state, hold_for) {
            hold.expires_at = self.push.updated_at + hold_for;
        }
        if let Some((_, summary)) = gain {
            let is_denied = summary.has_denial();
            self.push.summary = Summary { covered_by: BTreeSet::new(), ..summary };
            if let (State::Held(_), false) = (&*state, is_denied) {
                self.effects.extend([Effect::Webhook("push.held"), Effect::PostCards]);
            }
            if let State::Held(hold)
            | State::Landing(Landing { authority: Authority::Votes(hold), .. }) = state
            {
                self.void_votes(hold, "new_findings", |_| true);
            }
        }
        let summary = &mut self.push.summary;
        summary.has_waived_secrets |= has_waived_secrets;
        summary.stopped_under.extend(still_asking.into_iter().chain(gained).map(|it| (it, stamp)));
        if let State::Held(hold) = state {
            self.effects.push(Effect::Schedule(JobKind::Expire, hold.expires_at));
        }
    }

    fn void_votes(&mut self, hold: &mut Hold, cause: &str, is_void: impl Fn(&Vote) -> bool) {
        let void = Vec::from_iter(hold.votes.extract_if(.., |vote| is_void(vote)));
        if !void.is_empty() {
            let people = Vec::from_iter(void.iter().map(|vote| &vote.person));
            self.audit("push.votes_voided", json!({ "people": people, "cause": cause }));
        }
        hold.void_votes.extend(void);
        self.effects.push(Effect::UpdateCards);
    }

    fn start_landing(&mut self) -> State {
        let push = &self.push;
        let authority = Authority::of(&push.origin, push.state.hold().cloned(), &push.summary);
        let restore_points = restore_points(push);
        if let Origin::Undo { undoes, .. } = &push.origin {
            self.audit("push.undo", json!({ "undoes": undoes }));
        }
        let give_up_at = self.context.now + GIVE_UP_AFTER;
        let attempts =
            Attempts { sent: false, unanswered_until: None, postponed_because: None, give_up_at };
        State::Landing(Landing { authority, restore_points, attempts })
    }

    fn land(
        &mut self,
        landing: Landing,
        mut messages: Vec<String>,
        restore_points_for: Duration,
    ) -> State {
        messages.extend(about_gone_refs(&self.push));
        let Landing { authority, restore_points, .. } = landing;
        self.push.objects = Objects::Github;
        // The landing request deleted the staging refs, but an unanswered request may yet create them again.
        if self.push.staging.unanswered_until.is_none() {
            self.push.staging.refs.clear();
        }
        let kept_for = self.push.updates.iter().any(drops_old_tip).then_some(restore_points_for);
        let restorable_until =
            (!restore_points.is_empty()).then(|| self.context.now + kept_for.unwrap_or_default());
        self.effects.push(Effect::RecordMoves);
        self.effects.extend((!self.push.repository.is_wiki()).then_some(Effect::QueueStatuses));
        State::Landed(Landed {
            authority,
            messages,
            restore_points,
            restorable_until,
            pull_request: None,
        })
    }

    fn end(&mut self, outcome: Outcome, reason: impl Into<String>, messages: Vec<String>) -> State {
        let (push, scanner) = (&mut self.push, self.context.scanner);
        if push.status() == Status::Reviewing {
            push.summary.shorten();
            push.updates = summary::first_updates(&push.updates, &push.summary);
            if let Origin::Agent(request) = &mut push.origin {
                request.shorten();
            }
        }
        if push.objects == Objects::Database {
            push.objects = Objects::Nowhere;
        }
        State::Ended(Ended {
            outcome,
            reason: scanner.mask(&one_line(reason.into())),
            messages: messages.iter().map(|line| scanner.mask(line)).collect(),
            hold: push.state.hold().cloned(),
        })
    }

    fn clean_up(
        &mut self,
        staging_removed: bool,
        restore_points_removed: bool,
        opened: Option<PullRequestOutcome>,
    ) {
        if staging_removed {
            self.push.staging.refs.clear();
        }
        if let Some(outcome) = &opened {
            self.audit("push.pull_request", json!(outcome));
        }
        if let State::Landed(landed) = &mut self.push.state {
            landed.pull_request = opened.or(landed.pull_request.take());
            if restore_points_removed {
                landed.restore_points.clear();
            }
        }
        let is_unfinished = self.push.needs_clean_up(self.context.now);
        self.effects.push(if is_unfinished { Effect::Retry } else { self.next_job() });
    }

    /// The effects that every change of status has.
    fn announce(&mut self, before: Status) {
        self.push.updated_at = self.context.now;
        let (push, status) = (&self.push, self.push.status());
        let detail = json!({
            "code": push.state.code(),
            "reason": view::reason(push, self.context.urls),
            "updates": push.updates,
            "rules": BTreeSet::from_iter(push.summary.findings.iter().map(|it| &it.finding.rule)),
            "warnings": BTreeSet::from_iter(push.summary.warnings.iter().map(|it| &it.finding.rule)),
            "policy_version": push.policy_version,
            "shared_policy": push.shared_policy,
            "compare": push.summary.compare,
            "covered_by": push.summary.covered_by,
        });
        self.audit(&format!("push.{status}"), detail);
        self.effects.push(self.next_job());
        self.effects.extend(status.is_final().then_some(Effect::DeletePack));
        self.effects.extend(match (before, status) {
            (_, Status::Held) => vec![Effect::Webhook("push.held"), Effect::PostCards],
            (Status::Held, _) => vec![Effect::Webhook("push.decided"), Effect::UpdateCards],
            (_, Status::Landed) => vec![Effect::Webhook("push.landed"), Effect::UpdateCards],
            (Status::Landing, Status::Failed | Status::Stale) => {
                vec![Effect::Webhook("push.failed"), Effect::UpdateCards, Effect::ReplyToCards]
            }
            (Status::Landing, _) => vec![Effect::Webhook("push.failed"), Effect::UpdateCards],
            _ => Vec::new(),
        });
    }

    fn next_job(&self) -> Effect {
        let now = self.context.now;
        match &self.push.state {
            State::Held(hold) => Effect::Schedule(JobKind::Expire, hold.expires_at),
            State::Landing(_) => Effect::Schedule(JobKind::Land, now),
            _ if self.push.needs_clean_up(now) => Effect::Schedule(JobKind::CleanUp, now),
            state => state
                .restore_points_expiry()
                .map_or(Effect::Unschedule, |at| Effect::Schedule(JobKind::CleanUp, at)),
        }
    }

    fn audit(&mut self, action: &str, detail: serde_json::Value) {
        self.effects.push(Effect::Audit(self.push.audit(self.context.by, action).detail(detail)));
    }

    /// The log keeps each note, since a hold's note can be replaced after a reviewer has read it.
    fn audit_request(&mut self, action: &str, note: Option<String>) {
        self.audit(action, json!({ "note": note.map(|note| text::cut(&note, MAX_AUDITED_NOTE)) }));
    }
}

/// The refs that the push's landing request creates.
fn restore_points(push: &Push) -> Vec<OwnRef> {
    let dropping = push.updates.iter().filter(|update| drops_old_tip(update));
    let mut kept = Vec::from_iter(dropping.filter_map(|update| update.old));
    // A hold at the gateway has no staging ref, so it creates a ref only to show that it has landed.
    if kept.is_empty() && push.objects == Objects::Database && !push.summary.never_staged {
        kept.extend(push.updates.iter().find_map(|update| update.new));
    }
    OwnRef::numbered(&push.restore_point_prefix(), kept)
}

fn about_gone_refs(push: &Push) -> Option<String> {
    let mut gone = push.updates.iter().filter(|update| deletes_nothing(update));
    let name = &gone.next()?.name;
    Some(match gone.count() {
        0 => format!("{name} was already gone."),
        more => format!("{name} and {} were already gone.", text::count(more, "more ref")),
    })
}
