//! Step 6, land: one atomic compare-and-swap at GitHub, made exactly once whatever goes wrong.

use std::{fs::File, ops::ControlFlow, sync::Arc, time::Duration};

use github_client::{Error::Lost, PushReport, RefCommand, Refs};
use pack_review::{Oid, Policy};

use super::{
    BRANCHES, Code, Push, Refusal, TAGS, decide,
    lease::Lease,
    pause,
    reading::{self, Reading},
    record::{Details, Objects},
    review::{self, tip_of},
    short_name,
    source::source,
    stage::{self, ATTEMPTS},
    tidy, transition,
};
use crate::{
    audit::Actor,
    error::{Kind, Result},
    missions, store,
    time::{DAY, Time},
};

/// How long a decided push waits for GitHub to come back.
const RIDES_OUT: Duration = DAY.saturating_mul(3);
const SECOND_LOOK_AFTER: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// One process's go at a landing.
pub(super) enum Sitting {
    /// Straight from the review: the refs were just read, the push is marked as sent, and git is waiting.
    First { pack: Option<Arc<File>> },
    /// After an approval, an outage or a crash.
    Later,
}

enum End {
    Landed(Vec<String>),
    Refused(Refusal),
    /// Leave it to the sweeper.
    Postponed(Refusal),
}

/// Why the refs have not moved.
struct Setback {
    why: Refusal,
    /// The same request may well succeed later.
    passes: bool,
}

struct Landing {
    lease: Lease,
    push: Push,
    first: bool,
    pack: Option<Arc<File>>,
    /// A request may have taken effect without our hearing of it.
    unsure: bool,
    /// Until when GitHub may still be working on such a request.
    in_flight_until: Option<Time>,
    /// It waits only because all pushes are paused, which may last any time.
    paused: bool,
}

/// Returns the push as it ended or, if GitHub cannot be reached, still `landing`.
pub(super) async fn land(lease: Lease, push: Push, sitting: Sitting) -> Result<Push> {
    let (first, pack) = match sitting {
        Sitting::First { pack } => (true, pack),
        Sitting::Later => (false, None),
    };
    let (unsure, in_flight_until) =
        (push.details.sent && !first, push.details.landing_unsure_until);
    let mut landing = Landing { lease, push, first, pack, unsure, in_flight_until, paused: false };
    let end = match landing.attempt().await {
        Ok(end) => end,
        Err(trouble) if landing.unsure && !landing.is_overdue() => End::Postponed(trouble),
        Err(why) => {
            // An operator can replace a credential that GitHub refuses, and an approval should outlast that.
            let passes = matches!(why.code, Code::Unavailable | Code::Upstream);
            landing.after(Setback { passes, why })
        }
    };
    landing.record(end).await
}

impl Landing {
    /// An `Err` leaves it unknown where the refs are now.
    async fn attempt(&mut self) -> Result<End, Refusal> {
        let gateway = self.lease.gateway.clone();
        let repository = gateway.github.repository(&self.push.repository);
        let mut setback: Option<Setback> = None;
        let mut attempt = 0;
        loop {
            if attempt > 0 || !self.first {
                let refs = match self.look().await? {
                    ControlFlow::Break(end) => return Ok(end),
                    ControlFlow::Continue(refs) => refs,
                };
                // While unsure, it may be our own earlier request that has the refs locked.
                let again = |last: &Setback| attempt < ATTEMPTS && (last.passes || self.unsure);
                if let Some(last) = setback.filter(|last| !again(last)) {
                    return Ok(self.after(last));
                }
                if let Some(why) = self.prepare(&refs).await? {
                    return Ok(self.after(Setback { why, passes: false }));
                }
            }
            let request = github_client::Push {
                commands: commands(&self.push.details),
                pack: self.pack.clone(),
                options: self.push.details.options.clone(),
            };
            setback = Some(match repository.push(request).await {
                Ok(PushReport::Accepted { messages }) => return Ok(End::Landed(messages)),
                Ok(PushReport::Declined { reasons, messages, transient }) => {
                    Setback { why: stage::declined(reasons, messages), passes: transient }
                }
                Err(lost @ Lost(_)) => {
                    self.unsure = true;
                    self.in_flight_until = Some(Time::now() + gateway.settings.patience);
                    Setback { why: lost.into(), passes: true }
                }
                Err(error) => return Err(error.into()),
            });
            stage::back_off(attempt).await;
            attempt += 1;
        }
    }

    /// Reads the refs, and goes on if they are ready to be moved.
    async fn look(&self) -> Result<ControlFlow<End, Refs>> {
        let repository = self.lease.gateway.github.repository(&self.push.repository);
        let [staging, undo] = self.push.own_prefixes();
        let prefixes = [BRANCHES, TAGS, &staging, &undo];
        let details = &self.push.details;
        let mut refs = repository.refs(&prefixes).await?;
        if self.unsure && matches!(reading::read(details, &refs, true), Reading::Stale(_)) {
            // A reader can catch git halfway through an atomic request, with the witness yet to change.
            tokio::time::sleep(SECOND_LOOK_AFTER).await;
            refs = repository.refs(&prefixes).await?;
        }
        let moved = match reading::read(details, &refs, self.unsure) {
            Reading::Ready => return Ok(ControlFlow::Continue(refs)),
            Reading::Landed => None,
            Reading::Stale(update) => Some(update),
            Reading::Depends { update, new, tip } => {
                (!self.is_ancestor(new, tip).await?).then_some(update)
            }
        };
        Ok(ControlFlow::Break(moved.map_or(End::Landed(Vec::new()), |update| {
            End::Refused(review::stale(&update.name, update.old, tip_of(&refs, &update.name)))
        })))
    }

    async fn is_ancestor(&self, ancestor: Oid, of: Oid) -> Result<bool> {
        let source = source(&self.lease.gateway, &self.push.repository);
        let work = move || pack_review::is_ancestor(ancestor, of, source);
        Ok(tokio::task::spawn_blocking(work).await??)
    }

    /// Checks that the push may still go, and notes that it is about to. Returns why not, if it may not.
    async fn prepare(&mut self, refs: &Refs) -> Result<Option<Refusal>> {
        let gateway = self.lease.gateway.clone();
        if self.pack.is_none() && self.push.details.objects != Objects::Github {
            let scratch = gateway.settings.data_dir.scratch();
            self.pack =
                store::packs::load(&gateway.store, &self.push.id, &scratch).await?.map(Arc::new);
            if self.pack.is_none() {
                return Ok(Some(
                    Code::Unavailable
                        .because("The gateway stopped before GitHub had the pack. Push again."),
                ));
            }
        }
        let checked = match decide::check_again(&gateway, &self.push).await? {
            Ok(version) => version,
            Err(why) if self.unsure || why.code == Code::Stale => return Ok(Some(why)),
            Err(why) => return Ok(Some(Code::Cancelled.because(why.reason))),
        };
        let (mut tx, mut push) = self.lease.open().await?;
        if let Some(key) = &push.key {
            let now = missions::authority(&gateway, &mut tx, key, &push.repository).await;
            let Some(agent) = now.ok().filter(|now| now.mission.policy_version == checked) else {
                return Err(Kind::Unavailable.error("The mission changed while it was checked."));
            };
            if let Some(name) = newly_protected(&agent.policy, &push.details, refs) {
                let why =
                    format!("{name} has become the default branch since the review. Push again.");
                return Ok(Some(Code::Stale.because(why)));
            }
            pause::check(&mut tx).await.inspect_err(|_| self.paused = true)?;
        }
        // A staging ref that somebody else removed can neither be deleted nor bear witness.
        push.details.staging.retain(|own| tip_of(refs, &own.name) == Some(own.id));
        push.details.sent = true;
        store::pushes::save(&mut tx, &push).await?;
        tx.commit().await?;
        self.push = push;
        Ok(None)
    }

    fn is_overdue(&self) -> bool {
        !self.paused && (self.push.updated_at + RIDES_OUT).has_passed()
    }

    /// A setback ends a push only when no request can still land it, and waiting would not help.
    fn after(&self, Setback { why, passes }: Setback) -> End {
        let in_flight = self.in_flight_until.is_some_and(|until| !until.has_passed());
        let waits = (in_flight || (passes && !self.first)) && !self.is_overdue();
        if waits { End::Postponed(why) } else { End::Refused(why) }
    }

    async fn record(self, end: End) -> Result<Push> {
        let gateway = self.lease.gateway.clone();
        let (mut tx, mut push) = self.lease.open().await?;
        let mut ended = Vec::new();
        match end {
            End::Landed(messages) => {
                push.details.messages = messages;
                ended = transition::landed(&gateway, &mut tx, &mut push).await?;
            }
            End::Refused(why) => {
                transition::stop(&gateway, &mut tx, &mut push, why, Actor::Gateway).await?
            }
            End::Postponed(why) => {
                tracing::warn!(push = %push.id, reason = ?why.reason, "landing postponed");
                push.details.sent = self.unsure;
                push.details.landing_unsure_until = self.in_flight_until;
                push.reason = Some(why.reason);
                (push.worker, push.due_at) =
                    (None, Some(Time::now() + tidy::pause_for(&push).min(LONGEST_PAUSE)));
                store::pushes::save(&mut tx, &push).await?;
            }
        }
        transition::commit(&gateway, tx, &push).await?;
        drop(self);
        ended.extend(tidy::is_needed(&push).then(|| push.id.clone()));
        tidy::settle(&gateway, ended).await;
        if push.owes_pull_request() {
            push = super::load(&mut *gateway.store.read().await?, &push.id).await?;
        }
        Ok(push)
    }
}

/// A branch of the push that is protected now, and was not when it was reviewed.
fn newly_protected<'a>(policy: &Policy, details: &'a Details, refs: &Refs) -> Option<&'a str> {
    let mut branches = details.updates.iter().filter_map(|it| it.name.strip_prefix(BRANCHES));
    let [then, now] =
        [&details.default_branch, &refs.head].map(|name| name.as_deref().map(short_name));
    branches.find(|branch| policy.is_protected(branch, now) && !policy.is_protected(branch, then))
}

/// Moves the refs, deletes the staging refs and keeps the tips that would be lost.
fn commands(details: &Details) -> Vec<RefCommand> {
    let moves = details.updates.iter().map(|update| (&update.name, update.old, update.new));
    let unstage = details.staging.iter().map(|own| (&own.name, Some(own.id), None));
    let keep = details.restore_points.iter().map(|own| (&own.name, None, Some(own.id)));
    let command = |(name, old, new): (&String, Option<Oid>, Option<Oid>)| RefCommand {
        name: name.clone(),
        old: old.map(Into::into),
        new: new.map(Into::into),
    };
    moves.chain(unstage).chain(keep).map(command).collect()
}
