//! What people, and the agent itself, can do about a push that is waiting.

use std::{collections::BTreeMap, sync::Arc};

use pack_review::{Command, Effect};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{
    BRANCHES, Caller, Code, Push, Refusal, State, TAGS, Tally, Vote, admit, approvals,
    land::{self, Sitting},
    lease::Lease,
    review, tidy, transition,
};
use crate::{
    error::{Kind, Result},
    gateway::Gateway,
    ids::{KeyId, MissionName, PushId},
    missions, notify,
    people::Person,
    store::{self, Tx},
    time::Time,
};

const MAX_REASON: usize = 2000;

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ballot {
    /// Required to reject; it reaches the agent. Up to 2,000 bytes.
    pub reason: Option<String>,
    /// The record's `updates_digest` as the voter saw it. If given, the vote counts only for those updates.
    pub updates_digest: Option<String>,
}

/// Checks that a vote can be cast, and makes it.
fn vote(
    gateway: &Gateway,
    by: &Person,
    push: &Push,
    ballot: &Ballot,
    approves: bool,
) -> Result<Vote> {
    if push.state != State::Held {
        let why = push.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default();
        return Err(Kind::Conflict.error(format!(
            "Push {} is {}, not held, so there is nothing to decide.{why}",
            push.id, push.state
        )));
    }
    if push.details.expires_at.is_some_and(Time::has_passed) {
        return Err(Kind::Conflict
            .error(format!("Push {} has expired. The agent must push again.", push.id)));
    }
    if ballot.updates_digest.as_ref().is_some_and(|digest| *digest != push.identity) {
        return Err(Kind::Conflict
            .error("The vote is for other updates than this push has. Look at the push again."));
    }
    let reason = ballot.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
    if reason.is_some_and(|reason| reason.len() > MAX_REASON) {
        return Err(
            Kind::Invalid.error(format!("A reason may have {MAX_REASON} bytes. Shorten it."))
        );
    }
    if reason.is_none() && !approves {
        return Err(Kind::Invalid.error("Give a reason, so that the agent knows what to change."));
    }
    let reason = reason.map(|reason| gateway.scanner.mask(reason));
    Ok(Vote { person: by.name.clone(), approves, reason, at: Time::now() })
}

/// Records an approval. The last one that is due starts the landing, which goes on after this returns.
pub(crate) async fn approve(
    gateway: &Arc<Gateway>,
    by: &Person,
    id: &PushId,
    ballot: Ballot,
) -> Result<Push> {
    let (seen, report) = {
        let mut conn = gateway.store.read().await?;
        let seen = super::get(&mut conn, Caller::Person(by), id).await?;
        vote(gateway, by, &seen, &ballot, true)?;
        Tally::of(gateway, &mut conn, &seen).await?.may_approve(by)?;
        (seen, store::pushes::report(&mut conn, id).await?.unwrap_or_default())
    };
    let checked = check_again(gateway, &seen).await?;

    let mut tx = gateway.store.write().await?;
    let mut push = super::load(&mut tx, id).await?;
    let vote = vote(gateway, by, &push, &ballot, true)?;
    let version = missions::get(&mut tx, &push.mission).await?.policy_version;
    if checked.as_ref().is_ok_and(|&checked| checked != version) {
        return Err(Kind::Conflict.error("The mission's policy changed just now. Approve again."));
    }
    if !push.details.votes.iter().any(|earlier| earlier.person == by.name) {
        let detail = json!({ "reason": vote.reason, "updates_digest": push.identity });
        push.audit(by.actor(), "push.approved").detail(detail).record(&mut tx).await?;
        push.details.votes.push(vote);
    }
    let mut lease = None;
    if let Err(refusal) = checked {
        transition::stop(gateway, &mut tx, &mut push, refusal, by.actor()).await?;
    } else if Tally::of(gateway, &mut tx, &push).await?.is_met() {
        approvals::vouch(&mut tx, &push.repository, &report).await?;
        lease = Some(Lease::take(gateway, &mut push));
        transition::start_landing(gateway, &mut tx, &mut push, by.actor()).await?;
    } else {
        store::pushes::save(&mut tx, &push).await?;
        notify::enqueue(gateway, &mut tx, &push, State::Held).await?;
    }
    let push = finish(gateway, tx, push).await?;
    if let Some(lease) = lease {
        gateway.tasks.spawn(land::land(lease, push.clone(), Sitting::Later));
    }
    Ok(push)
}

/// Checks the keys, and the deny rules if they may now say otherwise. Gives the policy version that it passed.
pub(super) async fn check_again(gateway: &Gateway, push: &Push) -> Result<Result<i64, Refusal>> {
    let Some(key) = &push.key else { return Ok(Ok(push.policy_version)) };
    let found =
        missions::authority(gateway, &mut *gateway.store.read().await?, key, &push.repository)
            .await;
    let signed = push.details.certificate.as_ref();
    let agent = match found.and_then(|agent| admit::check_signed(&agent, signed).map(|()| agent)) {
        Err(error) if error.kind == Kind::Unavailable => return Err(error),
        Err(error) => return Ok(Err(error.into())),
        Ok(agent) => agent,
    };
    // Signing keys change without a new policy version.
    if agent.mission.policy_version == push.policy_version && !agent.policy.require_signed_commits {
        return Ok(Ok(push.policy_version));
    }
    let refs = gateway.github.repository(&push.repository).refs(&[BRANCHES, TAGS]).await?;
    let commands = push.details.updates.iter().map(|u| Command {
        name: u.name.clone(),
        old: u.old,
        new: u.new,
    });
    let commands: Vec<_> = commands.collect();
    if let Err(refusal) = review::check_old_ids(&commands, &refs)
        .and_then(|()| review::check_scope(&agent, &commands, &refs))
    {
        return Ok(Err(refusal));
    }
    let pack =
        store::packs::load(&gateway.store, &push.id, &gateway.settings.data_dir.scratch()).await?;
    match review::review(gateway, &agent, &push.repository, commands, pack, &refs)
        .await
        .map(|again| again.report())
    {
        Ok(report) if report.verdict == Effect::Deny => Ok(Err(review::denial(&report))),
        Ok(_) => Ok(Ok(agent.mission.policy_version)),
        Err(error) if error.kind == Kind::Limit => Ok(Err(error.into())),
        Err(error) => Err(error),
    }
}

/// One rejection is final.
pub(crate) async fn reject(
    gateway: &Arc<Gateway>,
    by: &Person,
    id: &PushId,
    ballot: Ballot,
) -> Result<Push> {
    let mut tx = gateway.store.write().await?;
    let mut push = super::get(&mut tx, Caller::Person(by), id).await?;
    let vote = vote(gateway, by, &push, &ballot, false)?;
    Tally::of(gateway, &mut tx, &push).await?.may_reject(by)?;
    let words =
        Vec::from_iter(vote.reason.iter().flat_map(|reason| reason.split_whitespace())).join(" ");
    let why = Code::Rejected.because(format!("{} says: {words}", by.name));
    push.details.votes.push(vote);
    transition::stop(gateway, &mut tx, &mut push, why, by.actor()).await?;
    finish(gateway, tx, push).await
}

fn can_be_cancelled(push: &Push) -> bool {
    push.state == State::Held || (push.state == State::Landing && !push.details.sent)
}

/// Withdraws a push that has not been sent to land. For its own mission's agents, and for admins.
pub(crate) async fn cancel(gateway: &Arc<Gateway>, by: Caller<'_>, id: &PushId) -> Result<Push> {
    let mut tx = gateway.store.write().await?;
    let mut push = super::get(&mut tx, by, id).await?;
    let who = match by {
        Caller::Person(person) => person.require_admin().map(|()| person.name.to_string())?,
        Caller::Agent(_) if push.key.is_none() => {
            return Err(Kind::Forbidden.error("An agent cannot cancel an undo."));
        }
        Caller::Agent(_) => "The agent".to_owned(),
    };
    if !can_be_cancelled(&push) {
        return Err(Kind::Conflict
            .error(format!("Push {id} is {}, and can no longer be cancelled.", push.state)));
    }
    let why = Code::Cancelled.because(format!("{who} cancelled the push. Push again to ask anew."));
    transition::stop(gateway, &mut tx, &mut push, why, by.actor()).await?;
    finish(gateway, tx, push).await
}

/// Cancels the waiting pushes of a mission, or of one of its keys. Pass the result to `settle` after committing.
///
/// Pushes in review are not touched: their worker checks the key again before each step.
pub(crate) async fn cancel_unfinished(
    gateway: &Gateway,
    tx: &mut Tx,
    by: &Person,
    mission: &MissionName,
    key: Option<&KeyId>,
    reason: &str,
) -> Result<Vec<PushId>> {
    let mut cancelled = Vec::new();
    for mut push in store::pushes::unfinished(tx, mission).await? {
        if can_be_cancelled(&push)
            && push.key.as_ref().is_some_and(|own| key.is_none_or(|key| key == own))
        {
            transition::stop(gateway, tx, &mut push, Code::Cancelled.because(reason), by.actor())
                .await?;
            cancelled.push(push.id);
        }
    }
    Ok(cancelled)
}

/// Declares one secret finding harmless in the push's repository. The agent then pushes again.
pub(crate) async fn waive(
    gateway: &Gateway,
    by: &Person,
    id: &PushId,
    fingerprint: &str,
) -> Result<Push> {
    let fingerprint = fingerprint.trim().to_lowercase();
    let mut conn = gateway.store.read().await?;
    let push = super::get(&mut conn, Caller::Person(by), id).await?;
    let report = store::pushes::report(&mut conn, id).await?.unwrap_or_default();
    let found = report.findings.iter().filter_map(|finding| {
        Some((
            &finding.rule,
            finding.secrets.iter().find(|secret| secret.fingerprint == fingerprint)?,
        ))
    });
    let by_rule = BTreeMap::from_iter(found);
    let Some(secret) = by_rule.values().next() else {
        return Err(Kind::NotFound.error(format!(
            "Push {id} has no secret with that fingerprint. See vaubaan push show {id}"
        )));
    };
    // A waiver silences every rule, so it takes what each of them would.
    for &rule in by_rule.keys() {
        let mut as_if_asked = push.clone();
        as_if_asked.details.asking = [rule.clone()].into();
        let tally = Tally::of(gateway, &mut conn, &as_if_asked).await?;
        tally.may_approve(by)?;
        if tally.requirements.iter().any(|needed| needed.approvals > 1) {
            return Err(Kind::Forbidden.error(format!(
                "The rule {rule} needs several approvals, so one person cannot waive its findings. \
                 Have the push approved, or the secret taken out."
            )));
        }
    }
    drop(conn);

    let mut tx = gateway.store.write().await?;
    store::history::waive(&mut tx, &push.repository, &fingerprint).await?;
    let detail = json!({ "fingerprint": fingerprint, "kind": secret.kind, "path": secret.path });
    push.audit(by.actor(), "secret.waived").detail(detail).record(&mut tx).await?;
    transition::commit(gateway, tx, &push).await?;
    Ok(push)
}

async fn finish(gateway: &Arc<Gateway>, tx: Tx, push: Push) -> Result<Push> {
    transition::commit(gateway, tx, &push).await?;
    tidy::settle(gateway, Vec::from_iter(tidy::is_needed(&push).then(|| push.id.clone()))).await;
    Ok(push)
}
