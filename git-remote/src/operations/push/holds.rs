//! Changes that reach waiting pushes from outside: a later push, a change to a voter or a policy, a revocation.

use std::collections::HashSet;

use super::{PushTx, facts};
use crate::{
    domain::{
        KeyId, MissionName, Person, PushId, Result,
        audit::Actor,
        job::JobKind,
        push::{Cause, Event, Objects, Push, State},
    },
    store::{self, Conn},
};

/// Holds a push that lacks an approval. Of two pushes of a mission to one ref the later wins, so the
/// push supersedes earlier holds, and is itself superseded by a later push. Returns the superseded holds.
pub(super) async fn hold(tx: &mut PushTx<'_>, push: &mut Push, by: Actor<'_>) -> Result<Vec<Push>> {
    let (mut superseded, mut is_outdated) = (Vec::new(), false);
    let event = if let Some(mut later) = later_push(tx, push).await? {
        pass_on_pull_request(tx, push, &mut later).await?;
        Event::Supersede { by: later.id }
    } else if push.objects == Objects::Nowhere {
        Event::Refuse(Cause::Unavailable.because(match push.gains() {
            0 => "The approval that covered this push no longer counts. Push again.",
            _ => "After a change of policy or a bypass, this push needs approval. Push again.",
        }))
    } else {
        let mission = store::missions::get(tx, &push.mission).await?;
        let current = store::policies::current(tx, &mission).await?;
        is_outdated = push.last_judged_under() != current.stamp(&mission);
        superseded = supersede_earlier(tx, push).await?;
        let supersedes = superseded.iter().map(|it| it.id.clone()).collect();
        Event::Hold { hold_for: current.policy.hold_for, supersedes }
    };
    tx.apply(push, event, by).await?;
    if is_outdated {
        let now = tx.now();
        store::jobs::schedule(tx, &push.id, JobKind::JudgeAgain, now).await?;
    }
    Ok(superseded)
}

async fn later_push(conn: &mut Conn, push: &Push) -> Result<Option<Push>> {
    let names = HashSet::<_>::from_iter(push.updates.iter().map(|update| &update.name));
    let holds = store::pushes::holds_on_refs_of(conn, push).await?;
    for id in store::pushes::later_than(conn, push).await?.into_iter().chain(holds) {
        let later = store::pushes::get(conn, &id).await?;
        if push.sent_at() < later.sent_at()
            && later.updates.iter().any(|update| names.contains(&update.name))
        {
            return Ok(Some(later));
        }
    }
    Ok(None)
}

/// Ends the mission's holds that share a ref with `push`, and were not sent after it.
pub(super) async fn supersede_earlier(tx: &mut PushTx<'_>, push: &mut Push) -> Result<Vec<Push>> {
    let mut superseded = Vec::new();
    for id in store::pushes::holds_on_refs_of(tx, push).await? {
        let mut earlier = store::pushes::get(tx, &id).await?;
        if earlier.sent_at() <= push.sent_at() {
            tx.apply(&mut earlier, Event::Supersede { by: push.id.clone() }, Actor::Gateway)
                .await?;
            pass_on_pull_request(tx, &earlier, push).await?;
            superseded.push(earlier);
        }
    }
    Ok(superseded)
}

/// Has `later` open the pull request that `earlier`, which it supersedes, asked for.
async fn pass_on_pull_request(tx: &mut PushTx<'_>, earlier: &Push, later: &mut Push) -> Result<()> {
    match later.inheritance_from(earlier) {
        Some(event) => tx.apply(later, event, Actor::Gateway).await,
        None => Ok(()),
    }
}

/// Marks the votes of people who have been disabled since as void. Returns whether the push still has its approvals.
pub(super) async fn void_disabled_votes(tx: &mut PushTx<'_>, push: &mut Push) -> Result<bool> {
    let Some(facts) = facts::load(tx, push).await? else { return Ok(true) };
    let disabled = facts.disabled_voters(push);
    if !disabled.is_empty() {
        tx.apply(push, Event::VoidVotes(disabled), Actor::Gateway).await?;
    }
    Ok(facts.is_approved(push))
}

/// Counts the votes of these pushes again, after a change to a voter or to the policy.
///
/// A hold that now has its votes starts to land. A landing that has lost them is held again, if nothing was sent.
pub(crate) async fn recount(tx: &mut PushTx<'_>, ids: Vec<PushId>) -> Result<()> {
    for id in ids {
        let mut push = store::pushes::get(tx, &id).await?;
        if !push.state.is_waiting() || push.state.votes().is_empty() {
            continue;
        }
        let is_approved = void_disabled_votes(tx, &mut push).await?;
        match (&push.state, is_approved) {
            (State::Held(_), true) => {
                let facts = facts::load(tx, &push).await?;
                if facts.is_some_and(|facts| facts.check_not_expired(&push).is_ok()) {
                    tx.apply(&mut push, Event::StartLanding, Actor::Gateway).await?;
                }
            }
            (State::Landing(_), false) => drop(hold(tx, &mut push, Actor::Gateway).await?),
            _ => {}
        }
    }
    Ok(())
}

/// Cancels the waiting pushes of a mission, or of one of its keys, and returns them.
///
/// Pushes in review are not touched: they are checked again before each step.
pub(crate) async fn cancel_waiting(
    tx: &mut PushTx<'_>,
    by: &Person,
    mission: &MissionName,
    key: Option<&KeyId>,
    reason: &str,
) -> Result<Vec<Push>> {
    let mut cancelled = waiting_with(tx, mission, key).await?;
    for push in &mut cancelled {
        tx.apply(push, Event::Cancel(reason.to_owned()), by.actor()).await?;
    }
    Ok(cancelled)
}

/// The pushes of a mission, or of one of its keys, that have not been sent to land.
pub(crate) async fn waiting_with(
    conn: &mut store::Conn,
    mission: &MissionName,
    key: Option<&KeyId>,
) -> Result<Vec<Push>> {
    let mut waiting = Vec::new();
    for id in store::pushes::waiting(conn, mission).await? {
        let push = store::pushes::get(conn, &id).await?;
        if push.state.is_waiting()
            && push.request().is_some_and(|sent| key.is_none_or(|key| *key == sent.key))
        {
            waiting.push(push);
        }
    }
    Ok(waiting)
}
