//! Judging a waiting push under the policy that its mission has now.
//!
//! A change of policy queues a job for each hold. An approval and a landing do not rely on that job:
//! they judge the push themselves if it has not run yet.

use std::sync::Arc;
use std::{collections::BTreeSet, time::Duration};

use pack_review::{Effect, Report};
use tokio::time::timeout;

use super::{Lifecycle, PushTx, Reviewer, facts, holds};
use crate::{
    domain::{
        Agent, Error, MissionName, PushId, Result,
        audit::Actor,
        job::JobKind,
        push::{
            Event, Judgement, Obstacle, Push, Refusal, State, Summary, Terms,
            judged_again::{gained_rules, with_earlier_findings},
        },
    },
    operations::jobs::Lease,
    store::{self, Conn, reports::Packed},
};

/// How long the answer to a change of policy waits for the holds, which are then judged without it.
const WAIT_FOR_HOLDS: Duration = Duration::from_secs(5);

/// A finished review of a waiting push, which has not been recorded yet.
pub(super) struct Again {
    agent: Agent,
    /// Of the push as it was reviewed.
    gains: u32,
    gain: Option<(BTreeSet<String>, Summary, Packed)>,
    has_waived_secrets: bool,
    pub refusal: Option<Refusal>,
}

pub(super) enum Judged {
    /// The push may go on under these terms, once it has the approvals that it now needs.
    Passed {
        terms: Terms,
        has_gained: bool,
    },
    Refused(Refusal),
    /// The mission or the push has changed since the review, which therefore was not recorded.
    Outdated,
}

impl Reviewer {
    pub(super) async fn judge_again(self: &Arc<Self>, push: &Push) -> Result<Again> {
        let facts = facts::load(&mut self.store.read().await?, push).await?;
        let agent =
            facts.ok_or_else(|| Error::internal("review", "an undo is never reviewed"))?.agent;
        let (reviewed, refusal) = self.review_again(&agent, push).await?;
        let has_waived_secrets = reviewed.as_ref().is_some_and(|it| it.has_waived_secrets);
        let gain = match reviewed.map(|it| it.report()) {
            Some(report) => self.gain(push, report).await?,
            None => None,
        };
        Ok(Again { agent, gains: push.gains(), gain, has_waived_secrets, refusal })
    }

    async fn gain(
        &self,
        push: &Push,
        new: Report,
    ) -> Result<Option<(BTreeSet<String>, Summary, Packed)>> {
        let old = store::reports::get(&mut self.store.read().await?, &push.id).await?;
        let rules = gained_rules(&old, &new);
        if rules.is_empty() {
            return Ok(None);
        }
        let (report, mut summary) = (with_earlier_findings(old, new), push.summary.clone());
        summary.take_from(&report);
        Ok(Some((rules, summary, store::reports::pack(report).await?)))
    }
}

impl Again {
    /// Whether the mission or the push has changed since the review.
    pub async fn is_outdated(&self, conn: &mut Conn, push: &Push) -> Result<bool> {
        let now = store::missions::agent(conn, self.agent.key.clone()).await?;
        Ok(now.terms() != self.agent.terms() || push.gains() != self.gains)
    }

    /// Adds the new findings to the push. Ending or landing it is left to the caller.
    ///
    /// The push then counts as judged under the present policy. So after a refusal, the caller must end
    /// it in the same transaction.
    pub async fn record(self, tx: &mut PushTx<'_>, push: &mut Push) -> Result<Judged> {
        if self.is_outdated(tx, push).await? {
            return Ok(Judged::Outdated);
        }
        let Self { agent, gain, has_waived_secrets, refusal, .. } = self;
        let (terms, has_gained) = (agent.terms(), gain.is_some());
        if has_gained
            || push.last_judged_under() != agent.policy_stamp()
            || (has_waived_secrets && !push.summary.has_waived_secrets)
        {
            let asks =
                |name: &&String| agent.policy.rule(name).is_some_and(|it| it.effect == Effect::Ask);
            let mut judgement = Judgement {
                policy_version: agent.mission.policy_version,
                hold_for: facts::new_hold_for(tx, push, &agent).await?,
                still_asking: push.summary.asking.iter().filter(asks).cloned().collect(),
                shared_policy: agent.shared_policy,
                gain: None,
                has_waived_secrets,
            };
            if let Some((rules, summary, report)) = gain {
                store::reports::save(tx, &push.id, report, false).await?;
                judgement.gain = Some((rules, summary));
            }
            tx.apply(push, Event::JudgeAgain(Box::new(judgement)), Actor::Gateway).await?;
        }
        Ok(refusal.map_or(Judged::Passed { terms, has_gained }, Judged::Refused))
    }
}

/// The job of a hold whose policy has changed.
pub(super) async fn run(
    lifecycle: &Lifecycle,
    reviewer: &Arc<Reviewer>,
    lease: Lease,
) -> Result<()> {
    let mut conn = lifecycle.read().await?;
    let seen = store::pushes::get(&mut conn, &lease.job.push).await?;
    let is_over = seen.state.hold().is_some_and(|hold| hold.expires_at <= conn.now());
    let obstacle = facts::obstacle(&mut conn, &seen, None).await?;
    let is_paused = store::shared::pause(&mut conn).await?.paused;
    drop(conn);
    let again = match obstacle {
        Some(Obstacle::NeedsReview) if !is_over => Some(reviewer.judge_again(&seen).await?),
        _ => None,
    };

    let (mut tx, mut push) = lifecycle.resume(&lease).await?;
    let judged = match again {
        Some(again) => Some(again.record(&mut tx, &mut push).await?),
        None => None,
    };
    match (obstacle, judged) {
        _ if is_over => tx.apply(&mut push, Event::Expire, Actor::Gateway).await?,
        (Some(Obstacle::Refused(why)), _) | (_, Some(Judged::Refused(why))) => {
            tx.apply(&mut push, Event::Refuse(why), Actor::Gateway).await?;
        }
        // A review asks GitHub, so none is made during a pause.
        (_, None) if is_paused => store::jobs::retry(&mut tx, &push.id, None).await?,
        (_, Some(Judged::Outdated)) => store::jobs::retry(&mut tx, &push.id, None).await?,
        _ => {
            if let State::Held(hold) = &push.state {
                store::jobs::schedule(&mut tx, &push.id, JobKind::Expire, hold.expires_at).await?;
            }
            holds::recount(&mut tx, vec![push.id]).await?;
        }
    }
    tx.commit().await
}

/// Has each hold of the mission judged again, and returns those holds.
pub(crate) async fn judge_holds_again(
    tx: &mut PushTx<'_>,
    mission: &MissionName,
) -> Result<Vec<PushId>> {
    let (now, mut holds) = (tx.now(), Vec::new());
    for id in store::pushes::waiting(tx, mission).await? {
        if let State::Held(_) = store::pushes::get(tx, &id).await?.state {
            store::jobs::schedule(tx, &id, JobKind::JudgeAgain, now).await?;
            holds.push(id);
        }
    }
    Ok(holds)
}

impl Lifecycle {
    /// Gives these holds a few seconds to be judged again.
    pub async fn wait_until_judged(&self, holds: &[PushId]) {
        let each = async {
            for id in holds {
                // The change of policy stands whether or not the push can be read now.
                let _ = self.wait_for_job(id, WAIT_FOR_HOLDS).await;
            }
        };
        let _ = timeout(WAIT_FOR_HOLDS, each).await;
    }
}
