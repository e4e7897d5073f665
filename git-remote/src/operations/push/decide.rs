//! What people, and the agent itself, can do about pushes that are waiting.

use std::{sync::Arc, time::Duration};

use pack_review::Scanner;

use super::{Lifecycle, PushTx, Reviewer, facts, holds, judge_again::Judged};
use crate::{
    domain::{
        Error, Kind, Person, PushId, Result,
        push::{Ballot, Caller, Event, Facts, Obstacle, Push, PushView, Status, Vote},
    },
    store::{self, Conn},
};

pub(crate) struct Decisions {
    pub lifecycle: Arc<Lifecycle>,
    pub reviewer: Arc<Reviewer>,
    pub scanner: Arc<Scanner>,
    /// How long an approval waits for the push to land.
    pub wait_for_landing: Duration,
}

/// A push as it was last seen after a decision on it. The decision stands even if the database is away now.
pub(crate) struct Decided(pub PushView);

impl Decisions {
    /// A commit that fails may have taken effect, as when only its answer is lost.
    async fn commit(&self, tx: PushTx<'_>, push: Push) -> Result<Push> {
        tx.commit().await.map_err(|error| self.lifecycle.unknown_outcome(&push.id, error))?;
        Ok(push)
    }

    async fn decided(&self, push: Push) -> Decided {
        Decided(self.lifecycle.view(&self.lifecycle.cleaned_up(push).await))
    }

    /// The push, its facts and the person's vote on it, if they may cast that vote now.
    async fn vote(
        &self,
        conn: &mut Conn,
        by: &Person,
        id: &PushId,
        ballot: &Ballot,
        approves: bool,
    ) -> Result<(Push, Facts, Vote)> {
        // The person may have been disabled since their request was authenticated.
        let by = store::people::find(conn, &by.name)
            .await?
            .and_then(|account| account.person(conn.now()));
        let by = by.ok_or_else(|| {
            Kind::Forbidden.error("You no longer have a role here. Ask an admin.")
        })?;
        let push = store::pushes::get_for(conn, Caller::Person(&by), id).await?;
        let vote = ballot.cast(&by, approves, &push, &self.scanner, conn.now())?;
        let facts = facts::load(conn, &push)
            .await?
            .ok_or_else(|| Error::internal("record", "an undo is held"))?;
        if approves {
            facts.check_not_expired(&push)?;
        }
        let tally = facts.tally(&push);
        if approves { tally.may_approve(&by) } else { tally.may_reject(&by) }?;
        Ok((push, facts, vote))
    }

    /// The outcome of a vote, in which a conflict is no error if the same vote was counted before.
    async fn unless_repeated(
        &self,
        outcome: Result<Push>,
        by: &Person,
        id: &PushId,
        ballot: &Ballot,
        approves: bool,
    ) -> Result<Push> {
        if outcome.as_ref().is_err_and(|error| error.kind == Kind::Conflict) {
            let mut conn = self.lifecycle.read().await?;
            let push = store::pushes::get_for(&mut conn, Caller::Person(by), id).await?;
            // An approval gets the same answer whether it or the job was first to apply a new policy.
            let is_denied = approves
                && push.status() == Status::Refused
                && push.judged_again.is_some()
                && by.require_reviewer().is_ok();
            if is_denied || ballot.repeats(by, approves, &push, &self.scanner) {
                return Ok(push);
            }
        }
        outcome
    }

    /// Records an approval. The last one that is due starts the landing, which goes on after this returns.
    pub async fn approve(&self, by: &Person, id: &PushId, ballot: Ballot) -> Result<Push> {
        let outcome = self.record_approval(by, id, &ballot).await;
        self.unless_repeated(outcome, by, id, &ballot, true).await
    }

    async fn record_approval(&self, by: &Person, id: &PushId, ballot: &Ballot) -> Result<Push> {
        let (seen, facts, _) =
            self.vote(&mut self.lifecycle.read().await?, by, id, ballot, true).await?;
        let again = match facts.may_land(&seen, None) {
            Err(Obstacle::NeedsReview) => Some(self.reviewer.judge_again(&seen).await?),
            _ => None,
        };

        let mut tx = self.lifecycle.begin().await?;
        let (mut push, _, vote) = self.vote(&mut tx, by, id, ballot, true).await?;
        let has_gained = || {
            Kind::Conflict.error(
                "Your vote was not counted. The push has new findings, after a change of policy or a bypass. \
                 Look at the push again.",
            )
        };
        if push.gains() != seen.gains() {
            return Err(has_gained());
        } else if push.vote_digest() != seen.vote_digest() {
            return Err(Kind::Conflict
                .error("The agent changed its pull request just now. Look at the push again."));
        }
        let reviewed = match again {
            None => Ok(None),
            Some(again) => match again.record(&mut tx, &mut push).await? {
                Judged::Passed { has_gained: true, .. } => {
                    return tx.commit().await.and(Err(has_gained()));
                }
                Judged::Passed { terms, .. } => Ok(Some(terms)),
                Judged::Refused(why) => Err(Obstacle::Refused(why)),
                Judged::Outdated => Err(Obstacle::NeedsReview),
            },
        };
        holds::void_disabled_votes(&mut tx, &mut push).await?;
        tx.apply(&mut push, Event::Approve(vote), by.actor()).await?;
        let obstacle = match reviewed {
            Ok(terms) => facts::obstacle(&mut tx, &push, terms.as_ref()).await?,
            Err(obstacle) => Some(obstacle),
        };
        match obstacle {
            None | Some(Obstacle::Paused(_)) => {
                tx.apply(&mut push, Event::StartLanding, by.actor()).await?
            }
            Some(Obstacle::Refused(why)) => {
                tx.apply(&mut push, Event::Refuse(why), by.actor()).await?
            }
            Some(Obstacle::NeedsApproval) => {}
            Some(Obstacle::NeedsReview) => {
                return Err(
                    Kind::Conflict.error("The mission's policy changed just now. Approve again.")
                );
            }
        }
        self.commit(tx, push).await
    }

    /// Records an approval, and gives the push a while to land and to be cleaned up after.
    pub async fn approve_and_wait(
        &self,
        by: &Person,
        id: &PushId,
        ballot: Ballot,
    ) -> Result<Decided> {
        let approved = self.approve(by, id, ballot).await?;
        if approved.status() != Status::Landing {
            return Ok(self.decided(approved).await);
        }
        let (lifecycle, at_most) = (&self.lifecycle, self.wait_for_landing);
        let waited = match self.pause().await.is_ok_and(|pause| pause.paused) {
            // During a pause there is nothing to wait for but the reason, which the job gives.
            true => lifecycle.wait_for_job(id, at_most).await,
            false => lifecycle.wait(id, at_most, |push| push.status() != Status::Landing).await,
        };
        Ok(self.decided(waited.unwrap_or(approved)).await)
    }

    /// One rejection is final.
    pub async fn reject(&self, by: &Person, id: &PushId, ballot: Ballot) -> Result<Decided> {
        let outcome = self.record_rejection(by, id, &ballot).await;
        Ok(self.decided(self.unless_repeated(outcome, by, id, &ballot, false).await?).await)
    }

    async fn record_rejection(&self, by: &Person, id: &PushId, ballot: &Ballot) -> Result<Push> {
        let mut tx = self.lifecycle.begin().await?;
        let (mut push, _, vote) = self.vote(&mut tx, by, id, ballot, false).await?;
        tx.apply(&mut push, Event::Reject(vote), by.actor()).await?;
        self.commit(tx, push).await
    }

    /// Withdraws a push that has not been sent to land. For its own mission's agents, and for admins.
    pub async fn cancel(&self, by: Caller<'_>, id: &PushId) -> Result<Decided> {
        let mut tx = self.lifecycle.begin().await?;
        let mut push = store::pushes::get_for(&mut tx, by, id).await?;
        let who = match by {
            Caller::Person(person) => person.require_admin().map(|()| person.name.to_string())?,
            Caller::Agent(_) if push.request().is_none() => {
                return Err(Kind::Forbidden.error("An agent cannot cancel an undo."));
            }
            Caller::Agent(_) => "The agent".to_owned(),
        };
        if !push.state.is_waiting() {
            let status = push.status();
            return Err(Kind::Conflict
                .error(format!("Push {id} is {status}, and can no longer be cancelled.")));
        }
        let why = format!("{who} cancelled the push. Push again to ask anew.");
        tx.apply(&mut push, Event::Cancel(why), by.actor()).await?;
        Ok(self.decided(self.commit(tx, push).await?).await)
    }
}
