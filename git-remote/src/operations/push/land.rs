//! Landing a push: one atomic compare-and-swap at GitHub, which takes effect exactly once whatever goes wrong.
//!
//! | What happens | What follows |
//! |---|---|
//! | GitHub accepts the request | Landed |
//! | GitHub is busy, reports a server error, or does not answer | The refs are read. If the request took effect, landed; else it is sent again, up to five times |
//! | The refs show that somebody else deleted one that the push deletes | The request is sent without it |
//! | The refs show that somebody else moved one | Stale |
//! | GitHub declines for good, or has lost an object of the push | Failed |
//! | The push has lost its key, its mission or its policy's consent | Cancelled, or failed if a request ever went unanswered |
//! | The push has lost an approval, or gained a finding that needs one | Held again |
//! | GitHub stays away, while git waits for the review's answer | Failed, so that the agent pushes again |
//! | GitHub stays away, after an approval or a crash | Postponed, and failed after three days |
//! | Pushes are paused | Postponed for as long as the pause lasts, with no request to GitHub |
//!
//! While GitHub may still apply a request that it did not answer, every end but landed and stale is postponed.

use std::{collections::BTreeSet, fs::File, ops::ControlFlow, sync::Arc, time::Duration};

use pack_review::{Report, Update, Version};

use super::{
    ATTEMPTS, Lifecycle, PushTx, Reviewer, clean_up, facts, holds,
    judge_again::{Again, Judged},
    landed::Confirmed,
    wait_before_attempt,
};
use crate::{
    domain::{
        Error, Result, Time,
        audit::Actor,
        job::GIVE_UP_AFTER,
        push::{
            Attempts, Cause, Event, Objects, Obstacle, OwnRef, Push, Refusal, State, Terms, checks,
            effective,
            read_back::{LandingRequest, Reading},
            workflow_permission,
        },
        refs::{PUSHABLE, Refs},
    },
    forge::{Forge, Remote, Sent},
    operations::jobs::Lease,
    settings::PushSettings,
    store::{self, Store},
};

/// With more refs than this, reading all of them costs the forge less than matching each name.
const READ_BY_NAME: usize = 100;
const SECOND_READ_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Lander {
    pub store: Store,
    pub forge: Forge,
    pub lifecycle: Arc<Lifecycle>,
    pub reviewer: Arc<Reviewer>,
    pub settings: PushSettings,
}

enum End {
    Landed(Vec<String>),
    Stale(Refusal),
    /// The refs have not moved, as far as is known.
    Stopped(Stop),
}

enum Stop {
    Declined(Refusal),
    /// The same request may well succeed later.
    Transient(Refusal),
    Withdrawn(Refusal),
    Unapproved,
    Paused(Refusal),
}

/// One process's attempt to move the refs at GitHub.
struct Attempt<'a> {
    lander: &'a Lander,
    lease: Lease,
    remote: Remote,
    push: Push,
    restore_points: Vec<OwnRef>,
    /// A request may have taken effect without the gateway hearing of it.
    maybe_applied: bool,
    /// GitHub may still apply such a request until this time.
    unanswered_until: Option<Time>,
    /// GitHub has said that it applied a request without one of its refs.
    applied_in_part: Option<Refusal>,
    give_up_at: Time,
    /// It follows the review at once: the refs were just read, the request is recorded as sent, and git is waiting.
    follows_review: bool,
    reviewed_under: Option<Terms>,
    /// A review that has refused the push. It is recorded only together with the push's end.
    refused_by: Option<Again>,
    pack: Option<Arc<File>>,
    /// Loaded only if a rule asked for approval.
    report: Report,
}

/// Records that a landing request is about to be sent.
///
/// An approval does not extend to the versions that a push has only in passing, so those become distrusted first.
pub(super) async fn before_sending(
    tx: &mut PushTx<'_>,
    push: &mut Push,
    staged: Vec<OwnRef>,
    in_passing: &[Version],
) -> Result<()> {
    for version in in_passing.iter().filter(|_| !push.summary.asking.is_empty()) {
        store::distrusted::add(tx, &push.repository, version).await?;
    }
    let facts = match push.summary.asking.is_empty() {
        true => None,
        false => facts::for_counting_votes(tx, push).await?,
    };
    let approvers = facts.map(|facts| facts.approvers(push)).unwrap_or_default();
    tx.apply(push, Event::Send { staged, approvers }, Actor::Gateway).await
}

impl Lander {
    /// Returns the push as it ended or was postponed, and the holds that it superseded.
    pub(super) async fn land_after_review(
        &self,
        lease: Lease,
        push: Push,
        terms: Terms,
        pack: Option<Arc<File>>,
    ) -> Result<(Push, Vec<Push>)> {
        let mut attempt = self.attempt(lease, push).await?;
        (attempt.follows_review, attempt.maybe_applied) = (true, false);
        (attempt.reviewed_under, attempt.pack) = (Some(terms), pack);
        attempt.run().await
    }

    /// Lands a push after an approval, an outage or a crash.
    pub(super) async fn land(&self, lease: Lease) -> Result<()> {
        let push = store::pushes::get(&mut self.store.read().await?, &lease.job.push).await?;
        let mut attempt = self.attempt(lease, push).await?;
        if attempt.lease.job.worker.is_some() && attempt.maybe_applied {
            attempt.note_unanswered();
        }
        attempt.run().await.map(drop)
    }

    async fn attempt(&self, lease: Lease, push: Push) -> Result<Attempt<'_>> {
        let State::Landing(landing) = push.state.clone() else {
            return Err(Error::internal(
                "landing",
                format!("push {} is {}", push.id, push.status()),
            ));
        };
        let report = match push.summary.asking.is_empty() {
            true => Report::default(),
            false => store::reports::get(&mut self.store.read().await?, &push.id).await?,
        };
        Ok(Attempt {
            lander: self,
            lease,
            remote: self.forge.remote(&push.repository),
            push,
            restore_points: landing.restore_points,
            maybe_applied: landing.attempts.sent,
            unanswered_until: landing.attempts.unanswered_until,
            applied_in_part: None,
            give_up_at: landing.attempts.give_up_at,
            follows_review: false,
            reviewed_under: None,
            refused_by: None,
            pack: None,
            report,
        })
    }
}

impl Attempt<'_> {
    async fn run(mut self) -> Result<(Push, Vec<Push>)> {
        let end = match self.send_until_sure().await {
            Ok(end) => end,
            // While a request may have taken effect, only the refs or the three days can end the push.
            Err(why) if why.cause.is_transient() || self.maybe_applied => {
                End::Stopped(Stop::Transient(why))
            }
            Err(why) => End::Stopped(Stop::Declined(why)),
        };
        self.record(end).await
    }

    fn request(&self) -> LandingRequest<'_> {
        LandingRequest {
            updates: &self.push.updates,
            staging: &self.push.staging.refs,
            restore_points: &self.restore_points,
        }
    }

    fn note_unanswered(&mut self) {
        self.maybe_applied = true;
        self.unanswered_until =
            Some(self.lander.store.now() + self.lander.settings.github_patience);
    }

    /// An `Err` leaves it unknown where the refs are now.
    async fn send_until_sure(&mut self) -> Result<End, Refusal> {
        if !self.follows_review && self.unanswered_until.is_none() {
            let mut conn = self.lander.store.read().await?;
            if let Some(Obstacle::Paused(why)) =
                facts::obstacle(&mut conn, &self.push, None).await?
            {
                return Ok(End::Stopped(Stop::Paused(why)));
            }
        }
        let (mut last_stop, mut failures) = (None, 0);
        loop {
            if failures > 0 || !self.follows_review {
                let update_count = effective(&self.push.updates).count();
                let refs = match self.read_back().await? {
                    ControlFlow::Break(end) => return Ok(end),
                    ControlFlow::Continue(refs) => refs,
                };
                // GitHub may have declined only for a ref that the request now leaves out.
                last_stop.take_if(|_| effective(&self.push.updates).count() < update_count);
                // After an unanswered request, it may be that very request which has the refs locked.
                let is_worth_retrying = |stop: &Stop| {
                    failures < ATTEMPTS
                        && (matches!(stop, Stop::Transient(_)) || self.maybe_applied)
                };
                if let Some(stop) = last_stop.filter(|stop| !is_worth_retrying(stop)) {
                    return Ok(End::Stopped(stop));
                }
                if let Some(stop) = self.prepare(&refs).await? {
                    return Ok(End::Stopped(stop));
                }
            }
            let LandingRequest { updates, staging, restore_points } = self.request();
            let changes = (effective(updates).map(|update| (&update.name, update.old, update.new)))
                .chain(staging.iter().map(|own| (&own.name, Some(own.id), None)))
                .chain(restore_points.iter().map(|own| (&own.name, None, Some(own.id))));
            let options = self.push.request().map_or(&[][..], |request| &request.options);
            last_stop = Some(
                match self.remote.send(changes.collect(), self.pack.clone(), options).await? {
                    Sent::Accepted(messages) => return Ok(End::Landed(messages)),
                    Sent::Declined { why, transient: true } => Stop::Transient(why),
                    Sent::Declined { why, transient: false } => Stop::Declined(why),
                    Sent::NeedsWorkflows { why, name } => {
                        Stop::Declined(workflow_permission::advise(why, &self.push, &name))
                    }
                    Sent::InPart(why) => {
                        (self.maybe_applied, self.applied_in_part) = (true, Some(why.clone()));
                        Stop::Declined(why)
                    }
                    Sent::Unanswered(why) => {
                        self.note_unanswered();
                        Stop::Transient(why)
                    }
                },
            );
            wait_before_attempt(failures).await;
            failures += 1;
        }
    }

    /// Reads the refs, and goes on if they are ready to be moved.
    async fn read_back(&mut self) -> Result<ControlFlow<End, Refs>> {
        let own = [self.push.staging_prefix(), self.push.restore_point_prefix()];
        let moved = match self.push.updates.len() <= READ_BY_NAME {
            true => Vec::from_iter(self.push.updates.iter().map(|update| update.name.clone())),
            false => PUSHABLE.map(str::to_owned).into(),
        };
        let prefixes = Vec::from_iter(moved.iter().chain(&own).map(String::as_str));
        let (asked_at, maybe_applied) = (self.lander.store.now(), self.maybe_applied);
        let mut refs = self.remote.refs(&prefixes).await?;
        if maybe_applied && matches!(self.request().read(&refs, true), Reading::Stale(_)) {
            // A reader can catch git halfway through an atomic request, before the gateway's own refs have changed.
            tokio::time::sleep(SECOND_READ_AFTER).await;
            refs = self.remote.refs(&prefixes).await?;
        }
        self.unanswered_until.take_if(|until| *until <= asked_at);
        if matches!(self.request().read(&refs, maybe_applied), Reading::Stale(_)) {
            self.skip_gone_refs(&refs).await?;
        }
        let moved = match self.request().read(&refs, maybe_applied) {
            Reading::Ready => return Ok(ControlFlow::Continue(refs)),
            Reading::Landed => {
                let lost = self.lost_objects(&self.request().left_behind(&refs)).await?;
                if let Some(why) = lost.or(self.applied_in_part.clone()) {
                    return self.end_left_out(why, &refs).await.map(ControlFlow::Break);
                }
                None
            }
            Reading::Stale(update) => Some(update),
            Reading::Depends { update, new, tip } => {
                (!self.remote.is_ancestor(new, tip).await?).then_some(update)
            }
        };
        Ok(ControlFlow::Break(moved.map_or(End::Landed(Vec::new()), |update| {
            End::Stale(checks::stale(&update.name, update.old, refs.tip(&update.name)))
        })))
    }

    /// The refusal if the forge lacks an object of one of `updates`.
    async fn lost_objects(&self, updates: &[&Update]) -> Result<Option<Refusal>> {
        let prefix = self.push.staging_prefix() + "absent-";
        let incomplete = self.remote.first_incomplete(updates, &prefix).await?;
        Ok(incomplete.map(|update| checks::lost_objects(self.lander.forge.kind(), &update.name)))
    }

    /// Ends a push whose request took effect without one of its updates.
    async fn end_left_out(&mut self, mut why: Refusal, refs: &Refs) -> Result<End> {
        let kept = self.push.restore_point_prefix();
        if self.request().read(refs, false) == Reading::Ready {
            clean_up::remove_refs(&self.remote, &[&kept]).await?;
        } else {
            why.reason += &format!(
                " Its other refs may have moved, so fetch them. Any tip that they lost stays under {kept}*."
            );
        }
        self.unanswered_until = None;
        Ok(End::Stopped(Stop::Declined(why)))
    }

    /// Takes out of an agent's push the deletions that somebody else has made. An undo reports those itself.
    async fn skip_gone_refs(&mut self, refs: &Refs) -> Result<()> {
        let gone = self.push.updates.iter().filter(|update| refs.has_lost(update));
        let gone = BTreeSet::from_iter(gone.map(|update| update.name.clone()));
        if gone.is_empty() || self.push.request().is_none() {
            return Ok(());
        }
        let (mut tx, mut push) = self.lander.lifecycle.resume(&self.lease).await?;
        tx.apply(&mut push, Event::SkipGone(gone), Actor::Gateway).await?;
        tx.commit().await?;
        if let State::Landing(landing) = &push.state {
            self.restore_points.clone_from(&landing.restore_points);
        }
        self.push = push;
        Ok(())
    }

    /// Checks that the push may still land, and records that the request is about to be sent.
    async fn prepare(&mut self, refs: &Refs) -> Result<Option<Stop>> {
        let Lander { store, lifecycle, reviewer, settings, .. } = self.lander;
        if self.pack.is_none() && self.push.objects != Objects::Github {
            self.pack =
                store::packs::load(store, &self.push.id, &settings.scratch).await?.map(Arc::new);
            if self.pack.is_none() {
                let why = format!(
                    "{:#} did not take the pack, and the gateway no longer has it. Push again.",
                    self.lander.forge.kind()
                );
                return Ok(Some(Stop::Declined(Cause::Unavailable.because(why))));
            }
        }
        // Without an answer the request is sent, and reading back shows whether a ref was left out.
        if self.pack.is_none()
            && let Ok(Some(why)) =
                self.lost_objects(&self.request().unstaged_of_several(refs)).await
        {
            return Ok(Some(Stop::Declined(why)));
        }
        loop {
            let (mut tx, mut push) = lifecycle.resume(&self.lease).await?;
            if let Some(facts) = facts::load(&mut tx, &push).await? {
                match facts.may_land(&push, self.reviewed_under.as_ref()) {
                    Ok(()) => {}
                    Err(Obstacle::Refused(why)) => return Ok(Some(Stop::Withdrawn(why))),
                    Err(Obstacle::NeedsApproval) => return Ok(Some(Stop::Unapproved)),
                    Err(Obstacle::Paused(why)) => return Ok(Some(Stop::Paused(why))),
                    Err(Obstacle::NeedsReview) => {
                        drop(tx);
                        let again = reviewer.judge_again(&push).await?;
                        let (mut tx, mut push) = lifecycle.resume(&self.lease).await?;
                        match again.refusal.clone() {
                            Some(_) if again.is_outdated(&mut tx, &push).await? => {}
                            Some(why) => {
                                self.refused_by = Some(again);
                                return Ok(Some(Stop::Withdrawn(why)));
                            }
                            None => {
                                let judged = again.record(&mut tx, &mut push).await?;
                                tx.commit().await?;
                                if let Judged::Passed { terms, .. } = judged {
                                    self.reviewed_under = Some(terms);
                                }
                            }
                        }
                        continue;
                    }
                }
                if let Err(why) = checks::check_default_branch(&facts.agent.policy, &push, refs) {
                    return Ok(Some(Stop::Declined(why)));
                }
            }
            // A staging ref that somebody else removed can neither be deleted nor show that the request took effect.
            let staged = push
                .staging
                .refs
                .iter()
                .filter(|own| refs.tip(&own.name) == Some(own.id))
                .cloned()
                .collect();
            before_sending(&mut tx, &mut push, staged, &self.report.in_passing).await?;
            tx.commit().await?;
            self.push = push;
            return Ok(None);
        }
    }

    async fn record(mut self, end: End) -> Result<(Push, Vec<Push>)> {
        let Lander { lifecycle, settings, .. } = self.lander;
        let stop = match end {
            End::Landed(messages) => {
                let Self { lease, report, push, .. } = self;
                let (lifecycle, restore_points_for) =
                    (lifecycle.clone(), settings.restore_points_for);
                let confirmed =
                    Confirmed { lifecycle, lease, report, messages, restore_points_for };
                return confirmed.record(&push).await;
            }
            End::Stale(why) => Err(why),
            End::Stopped(stop) => Ok(stop),
        };
        let (mut tx, mut push) = lifecycle.resume(&self.lease).await?;
        let mut superseded = Vec::new();
        match stop {
            Err(stale) => tx.apply(&mut push, Event::Refuse(stale), Actor::Gateway).await?,
            Ok(Stop::Unapproved) if self.unanswered_until.is_none() => {
                holds::void_disabled_votes(&mut tx, &mut push).await?;
                superseded = holds::hold(&mut tx, &mut push, Actor::Gateway).await?;
            }
            Ok(stop) => {
                let event = self.end_or_postpone(stop, tx.now());
                if let Some(again) =
                    self.refused_by.take().filter(|_| !matches!(event, Event::Postpone(_)))
                {
                    again.record(&mut tx, &mut push).await?;
                }
                tx.apply(&mut push, event, Actor::Gateway).await?;
            }
        }
        if self.maybe_applied && !matches!(push.state, State::Landing(_)) {
            store::watch::own_moves::add_unconfirmed(&mut tx, &push).await?;
        }
        tx.commit().await.map(|()| (push, superseded))
    }

    fn end_or_postpone(&self, stop: Stop, now: Time) -> Event {
        let Self { maybe_applied: sent, unanswered_until, .. } = *self;
        let give_up_at =
            if let Stop::Paused(_) = stop { now + GIVE_UP_AFTER } else { self.give_up_at };
        let is_transient = matches!(stop, Stop::Transient(_) | Stop::Paused(_));
        // While git waits and nothing can have landed, the agent is told at once.
        let is_worth_waiting =
            unanswered_until.is_some() || (is_transient && (sent || !self.follows_review));
        let why = match stop {
            Stop::Unapproved => {
                Cause::Unavailable.because("An approval of the push no longer counts.")
            }
            Stop::Withdrawn(why) if !sent && why.cause != Cause::Stale => {
                return Event::Withdraw(why.reason);
            }
            Stop::Declined(why)
            | Stop::Transient(why)
            | Stop::Withdrawn(why)
            | Stop::Paused(why) => why,
        };
        if !is_worth_waiting || give_up_at <= now {
            return Event::Refuse(why);
        }
        tracing::warn!(push = %self.push.id, reason = ?why.reason, "landing postponed");
        Event::Postpone(Attempts {
            sent,
            unanswered_until,
            postponed_because: Some(why.reason),
            give_up_at,
        })
    }
}
