//! Changes of state. Each is written with its audit entry and its notifications, or not at all.

use pack_review::Action;
use serde_json::json;

use super::{
    BRANCHES, Code, Push, Refusal, State,
    record::{Objects, drops_old_tip},
    tidy,
};
use crate::{
    audit::Actor,
    error::{Error, Result},
    gateway::Gateway,
    ids::PushId,
    notify,
    store::{self, Text, Tx, history::Landing},
    time::Time,
};

/// Holds or ends a push, for the given reason.
pub(super) async fn stop(
    gateway: &Gateway,
    tx: &mut Tx,
    push: &mut Push,
    why: Refusal,
    by: Actor<'_>,
) -> Result<()> {
    let state = why.ends(push.state);
    // A reason can quote a path, a ref or GitHub, and any of them can hold a secret.
    push.code = Some(why.code);
    push.reason = Some(gateway.scanner.mask(&why.reason));
    push.details.messages = why.messages.iter().map(|line| gateway.scanner.mask(line)).collect();
    push.details.restore_points.clear();
    advance(gateway, tx, push, state, by).await
}

/// Records the decision to land. From here on, any process may finish the push.
pub(super) async fn start_landing(
    gateway: &Gateway,
    tx: &mut Tx,
    push: &mut Push,
    by: Actor<'_>,
) -> Result<()> {
    (push.code, push.reason) = (None, None);
    push.details.restore_points = push.name_restore_points();
    advance(gateway, tx, push, State::Landing, by).await
}

/// Records that GitHub has moved the refs. Returns the holds that this superseded.
pub(super) async fn landed(gateway: &Gateway, tx: &mut Tx, push: &mut Push) -> Result<Vec<PushId>> {
    (push.code, push.reason) = (None, None);
    let details = &mut push.details;
    details.objects = Objects::Github;
    if details.staging_unsure_until.is_none() {
        details.staging.clear();
    }
    if !details.restore_points.is_empty() {
        let restores = details.updates.iter().any(drops_old_tip);
        let kept_for = restores.then_some(gateway.settings.restore_points_for);
        details.restorable_until = Some(Time::now() + kept_for.unwrap_or_default());
    }
    extend_chains(tx, push).await?;
    let superseded =
        if push.key.is_some() { supersede(gateway, tx, push).await? } else { Vec::new() };
    advance(gateway, tx, push, State::Landed, Actor::Gateway).await?;
    Ok(superseded)
}

/// Ends the mission's earlier holds that share a ref with `push`.
pub(super) async fn supersede(
    gateway: &Gateway,
    tx: &mut Tx,
    push: &mut Push,
) -> Result<Vec<PushId>> {
    let mut superseded = Vec::new();
    for id in store::pushes::holds_on_refs_of(tx, push).await? {
        let mut earlier = super::load(tx, &id).await?;
        // A ref has one hold at most, but a landing that was held up leaves a later hold alone.
        if push.state == State::Reviewing || earlier.created_at <= push.created_at {
            earlier.details.superseded_by = Some(push.id.clone());
            let why = Code::Superseded
                .because(format!("A later push took its place: {}", gateway.push_url(&push.id)));
            stop(gateway, tx, &mut earlier, why, Actor::Gateway).await?;
            superseded.push(id);
        }
    }
    push.details.supersedes.extend_from_slice(&superseded);
    Ok(superseded)
}

/// Keeps track of which branches are the mission's own, and which approval still covers each ref.
async fn extend_chains(tx: &mut Tx, push: &Push) -> Result<()> {
    let approved = push.details.votes.iter().any(|vote| vote.approves).then(|| push.id.clone());
    for update in &push.details.updates {
        let before = store::history::unbroken_landing(
            tx,
            &push.repository,
            &update.name,
            &push.mission,
            update.old,
        )
        .await?;
        let own = update.action == Action::Create
            || before.as_ref().is_some_and(|before| before.own == 1);
        // An undo is not the mission's landing, so it breaks the chain.
        let landing = update.new.filter(|_| push.key.is_some()).map(|tip| Landing {
            mission: push.mission.clone(),
            tip: Text(tip),
            own: (own && update.name.starts_with(BRANCHES)).into(),
            approval: approved.clone().or(before.and_then(|before| before.approval)),
        });
        store::history::set_landing(tx, &push.repository, &update.name, landing).await?;
    }
    Ok(())
}

async fn advance(
    gateway: &Gateway,
    tx: &mut Tx,
    push: &mut Push,
    next: State,
    by: Actor<'_>,
) -> Result<()> {
    let before = push.state;
    if !before.leads_to(next) {
        return Err(Error::internal(
            "record",
            format!("push {} cannot go from {before} to {next}", push.id),
        ));
    }
    push.state = next;
    push.updated_at = Time::now();
    if before == State::Held {
        store::pushes::unindex_hold(tx, &push.id).await?;
    }
    if next == State::Held {
        store::pushes::index_hold(tx, push).await?;
        (push.worker, push.due_at) = (None, push.details.expires_at);
    }
    if next.is_final() {
        store::packs::delete(tx, &push.id).await?;
        if push.details.objects == Objects::Database {
            push.details.objects = Objects::Nowhere;
        }
        (push.worker, push.due_at) = (None, tidy::next_due(push));
    }
    store::pushes::save(tx, push).await?;
    let details = &push.details;
    let detail = json!({
        "code": push.code,
        "reason": push.reason,
        "updates": details.updates,
        "rules": details.findings.iter().map(|brief| &brief.finding.rule).collect::<std::collections::BTreeSet<_>>(),
        "policy_version": push.policy_version,
        "compare": details.compare,
        "covered_by": details.covered_by,
    });
    push.audit(by, format!("push.{next}")).detail(detail).record(tx).await?;
    notify::enqueue(gateway, tx, push, before).await?;
    gateway.metrics.push_changed(push);
    tracing::info!(
        push = %push.id, mission = %push.mission, repository = %push.repository, state = %next,
        code = push.code.map(tracing::field::display), "push changed state"
    );
    Ok(())
}

/// Commits, and wakes whoever is waiting on the push.
pub(super) async fn commit(gateway: &Gateway, tx: Tx, push: &Push) -> Result<()> {
    tx.commit().await?;
    announce(gateway, &push.id);
    Ok(())
}

pub(super) fn announce(gateway: &Gateway, id: &PushId) {
    // Sending fails only when nobody is waiting.
    let _ = gateway.changes.send(id.clone());
}
