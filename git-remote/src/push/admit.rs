//! Step 1, admit: everything that can be decided before the pack is read.

use std::sync::Arc;

use github_client::RepoName;
use pack_review::{Action, Command, Signers, Update};
use serde_json::json;

use super::{
    BRANCHES, Certificate, Code, Intake, Options, Push, Refusal, State, TAGS, lease::Lease, pause,
    record::Details, transition,
};
use crate::{
    audit::Actor,
    error::{Kind, Result},
    gateway::Gateway,
    missions::{Agent, Meter},
    store::{self, Tx},
    text,
    time::Time,
};

const MAX_AUDITED_NOTE: usize = 1000;

/// What a push asks for.
#[derive(Default)]
pub(crate) struct Request {
    pub commands: Vec<Command>,
    pub options: Options,
    /// A verified certificate, with its nonce and when that expires.
    pub signed: Option<(Certificate, String, Time)>,
    /// What was found wrong while reading it.
    pub fault: Option<Refusal>,
}

pub(crate) enum Admission {
    /// The pack is wanted.
    New(Box<Intake>),
    /// Refused at the door, or the same as a push that is held, landing or rejected.
    Known(Box<Push>),
}

/// Counts and records a push. An `Err` leaves no record.
pub(crate) async fn admit(
    gateway: &Arc<Gateway>,
    agent: Agent,
    repository: RepoName,
    request: Request,
) -> Result<Admission, Refusal> {
    agent.may_reach(&repository)?;
    let share = gateway.capacity.share(&agent.mission.name)?;
    let mut push = Push::new(
        agent.mission.name.clone(),
        repository,
        agent.mission.policy_version,
        details(gateway, &request),
    );
    push.key = Some(agent.key.id.clone());

    let mut tx = gateway.store.write().await?;
    if let Err(refusal) = check(gateway, &mut tx, &agent, &request).await {
        if refusal.code == Code::Limit
            && Meter::RecordedRefusals.spend(&mut tx, &agent, 1).await.is_err()
        {
            return Err(refusal);
        }
        transition::stop(gateway, &mut tx, &mut push, refusal, Actor::Key(&agent.key.id)).await?;
        transition::commit(gateway, tx, &push).await?;
        return Ok(Admission::Known(Box::new(push)));
    }
    if !request.options.check
        && let Some(earlier) = repeat(&mut tx, &agent, &push).await?
    {
        transition::commit(gateway, tx, &earlier).await?;
        return Ok(Admission::Known(Box::new(earlier)));
    }
    let lease = Lease::take(gateway, &mut push);
    store::pushes::save(&mut tx, &push).await?;
    push.audit(Actor::Key(&agent.key.id), "push.received")
        .detail(claims(&push))
        .record(&mut tx)
        .await?;
    tx.commit().await?;
    Ok(Admission::New(Box::new(Intake { lease, share, agent, push, commands: request.commands })))
}

/// For the audit log, since a hold's note can be replaced after a reviewer has read it.
fn claims(push: &Push) -> serde_json::Value {
    json!({ "note": push.details.note.as_ref().map(|note| text::cut(note, MAX_AUDITED_NOTE)) })
}

fn details(gateway: &Gateway, request: &Request) -> Details {
    let mask = |text: &str| gateway.scanner.mask(text);
    // Whether an update is forced shows only in the review.
    let update = |command: &Command| Update {
        name: text::cut(&mask(&command.name), 300),
        old: command.old,
        new: command.new,
        action: match (command.old, command.new) {
            (_, None) => Action::Delete,
            (None, _) => Action::Create,
            _ => Action::Update,
        },
    };
    Details {
        updates: request.commands.iter().map(update).collect(),
        note: request.options.note.clone(),
        check_only: request.options.check,
        options: request.options.others.clone(),
        pull_request_wish: request.options.pull_request.clone(),
        certificate: request
            .signed
            .as_ref()
            .map(|(signed, ..)| Certificate { text: mask(&signed.text), ..signed.clone() }),
        ..Details::default()
    }
}

async fn check(
    gateway: &Gateway,
    tx: &mut Tx,
    agent: &Agent,
    request: &Request,
) -> Result<(), Refusal> {
    Meter::PushesPerMinute.spend(tx, agent, 1).await?;
    Meter::PushesPerDay.spend(tx, agent, 1).await?;
    pause::check(tx).await?;
    if let Some(fault) = &request.fault {
        return Err(fault.clone());
    }
    for Command { name, .. } in &request.commands {
        check_name(gateway, name)?;
    }
    if let Some(wish) = &request.options.pull_request {
        wish.check(&request.commands)?;
    }
    match &request.signed {
        Some((_, nonce, expires_at))
            if !store::shared::spend_nonce(tx, nonce, *expires_at).await? =>
        {
            Err(Code::Invalid
                .because("The push certificate was used before. Run git push --signed again."))
        }
        signed => Ok(check_signed(agent, signed.as_ref().map(|(signed, ..)| signed))?),
    }
}

pub(super) fn check_signed(agent: &Agent, signed: Option<&Certificate>) -> Result<()> {
    let is_registered = |signer: &str| {
        Signers::parse(&agent.mission.signing_keys).is_ok_and(|keys| keys.contains(signer))
    };
    let why = match signed {
        None if agent.policy.require_signed_push => {
            "The mission's policy requires signed pushes. Run git push --signed."
        }
        Some(certificate) if !is_registered(&certificate.signer) => {
            "The key that signed the push is no longer the mission's. Push again with one that is."
        }
        _ => return Ok(()),
    };
    Err(Kind::Forbidden.error(why))
}

fn check_name(gateway: &Gateway, name: &str) -> Result<(), Refusal> {
    if gateway.scanner.mask(name) != name {
        return Err(Code::Denied.because(
            "A ref's name holds a secret. Revoke the secret, and push under another name.",
        ));
    }
    if name.starts_with("refs/") && !name.starts_with(BRANCHES) && !name.starts_with(TAGS) {
        let name = text::cut(name, 300);
        return Err(Code::Denied.because(format!(
            "{name} is neither a branch nor a tag. Push only branches and tags."
        )));
    }
    pack_review::check_ref_name(name).map_err(|why| Code::Invalid.because(why))
}

/// The earlier push that this one repeats, under the same policy. A hold takes on its new note and pull request.
pub(super) async fn repeat(tx: &mut Tx, agent: &Agent, push: &Push) -> Result<Option<Push>> {
    let Some(mut earlier) = store::pushes::same_as(tx, &push.identity).await? else {
        return Ok(None);
    };
    if earlier.state != State::Landing && earlier.policy_version != push.policy_version {
        return Ok(None);
    }
    if earlier.state == State::Held {
        if earlier.due_at.is_some_and(Time::has_passed) {
            return Ok(None);
        }
        let (kept, sent) = (&mut earlier.details, &push.details);
        kept.note = sent.note.clone().or(kept.note.take());
        kept.pull_request_wish = sent.pull_request_wish.clone().or(kept.pull_request_wish.take());
        // The hold now rests on the key that last sent it, which outlives a rotated one.
        earlier.key.clone_from(&push.key);
        store::pushes::save(tx, &earlier).await?;
    }
    earlier
        .audit(Actor::Key(&agent.key.id), "push.repeated")
        .detail(claims(push))
        .record(tx)
        .await?;
    Ok(Some(earlier))
}
