//! Admitting a push: everything that can be decided before its pack is read.

use std::sync::Arc;

use pack_review::{Action, Command, Effect, Scanner};

use super::{Admitted, Capacity, Lifecycle, PushTx, Reviewer, facts, land::Lander, queries};
use crate::{
    domain::{
        Agent, RepoName, Result, Time,
        meter::Meter,
        push::{
            AgentRequest, Cause, Certificate, Event, Obstacle, Options, Origin, Push, PushView,
            Refusal, ReviewResult, State, checks, update,
        },
        text,
    },
    forge::Forge,
    operations::jobs::Leases,
    settings::PushSettings,
    store::{self, Store},
};

const MAX_STORED_NAME: usize = 300;

/// Takes agents' pushes in.
pub(crate) struct Intake {
    pub store: Store,
    pub forge: Forge,
    pub capacity: Arc<Capacity>,
    pub lifecycle: Arc<Lifecycle>,
    pub leases: Arc<Leases>,
    pub reviewer: Arc<Reviewer>,
    pub lander: Arc<Lander>,
    pub scanner: Arc<Scanner>,
    pub settings: PushSettings,
}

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
    New(Box<Admitted>),
    /// Refused unread, or the same as a push that is held, landing or rejected.
    Known(Box<PushView>),
}

impl Intake {
    /// Counts and records a push. An `Err` leaves no record.
    pub async fn admit(
        self: &Arc<Self>,
        agent: Agent,
        repository: RepoName,
        request: Request,
    ) -> Result<Admission, Refusal> {
        agent.may_reach(&repository)?;
        let share = self.capacity.share(&agent.mission.name)?;
        let mask = |text: &str| self.scanner.mask(text);
        // Whether an update is forced shows only in the review.
        let updates = request.commands.iter().map(|Command { name, old, new }| {
            update(text::cut(&mask(name), MAX_STORED_NAME), *old, *new, Action::Update)
        });
        let review = ReviewResult { updates: updates.collect(), ..ReviewResult::default() };
        let certificate = request
            .signed
            .as_ref()
            .map(|(it, ..)| Certificate { text: mask(&it.text), ..it.clone() });
        let mut tx = self.lifecycle.begin().await?;
        let origin = Origin::Agent(Box::new(AgentRequest {
            key: agent.key.id.clone(),
            sent_at: tx.now(),
            note: request.options.note.clone(),
            check_only: request.options.check,
            options: request.options.others.clone(),
            certificate,
            pull_request: request.options.pull_request.clone(),
            pull_request_changes: 0,
            inherited_for: None,
            declines_pull_request: request.options.declines_pull_request,
        }));
        let (mission, version) = (agent.mission.name.clone(), agent.mission.policy_version);
        let labels = agent.mission.labels.clone();

        let mut push =
            Push::new(mission, labels, repository, version, origin, &review.updates, tx.now());
        push.shared_policy.clone_from(&agent.shared_policy);
        if let Err(refusal) = self.check(&mut tx, &agent, &push, &request).await {
            if refusal.cause == Cause::Limit
                && store::meters::spend(&mut tx, &push.mission, Meter::RECORDED_REFUSALS, 1)
                    .await
                    .is_err()
            {
                return Err(refusal);
            }
            tx.apply(&mut push, Event::Refuse(refusal), agent.actor()).await?;
        } else if let Some(earlier) = repeat(&mut tx, &agent, &push).await? {
            push = earlier;
        } else {
            tx.apply(&mut push, Event::Receive, agent.actor()).await?;
            let lease = self.leases.take(&mut tx, &push.id).await?;
            tx.commit().await?;
            let (intake, commands) = (self.clone(), request.commands);
            return Ok(Admission::New(Box::new(Admitted {
                intake,
                lease,
                share,
                agent,
                push,
                review,
                commands,
            })));
        }
        tx.commit().await?;
        Ok(Admission::Known(Box::new(self.lifecycle.view(&push))))
    }

    async fn check(
        &self,
        tx: &mut PushTx<'_>,
        agent: &Agent,
        push: &Push,
        request: &Request,
    ) -> Result<(), Refusal> {
        for meter in Meter::pushes(&agent.policy.limits) {
            store::meters::spend(tx, &push.mission, meter, 1).await?;
        }
        request.fault.clone().map_or(Ok(()), Err)?;
        request.commands.iter().try_for_each(|it| checks::check_name(&self.scanner, &it.name))?;
        if request.options.pull_request.is_some() {
            checks::check_one_branch(&request.commands)?;
        }
        if let Some((_, nonce, expires_at)) = &request.signed
            && !store::shared::spend_nonce(tx, nonce, *expires_at).await?
        {
            return Err(Cause::Invalid
                .because("The push certificate was used before. Run git push --signed again."));
        }
        match facts::obstacle(tx, push, Some(&agent.terms())).await? {
            Some(Obstacle::Refused(why)) => Err(why),
            _ => Ok(()),
        }
    }
}

/// The earlier push that `push` repeats, unless the policy has changed since, or that push's hold is over
/// or is only for secrets that have been waived.
pub(super) async fn repeat(
    tx: &mut PushTx<'_>,
    agent: &Agent,
    push: &Push,
) -> Result<Option<Push>> {
    let Some(sent) = push.request().filter(|sent| !sent.check_only) else { return Ok(None) };
    let stands = |earlier: &Push, now: Time| match &earlier.state {
        State::Landing(_) => true,
        State::Held(hold) if hold.expires_at <= now => false,
        // Under a new policy a hold may no longer be needed, which only a new review can tell.
        State::Held(_) => earlier.arrived_under() == push.arrived_under(),
        _ => earlier.last_judged_under() == push.arrived_under(),
    };
    let same = store::pushes::same_as(tx, &push.identity).await?;
    let Some(mut earlier) = same.filter(|earlier| stands(earlier, tx.now())) else {
        return Ok(None);
    };
    let has_secrets = earlier.summary.findings.iter().any(|it| !it.finding.secrets.is_empty());
    if has_secrets && matches!(earlier.state, State::Held(_)) {
        let view = tx.view(&earlier);
        if queries::in_full(tx, &earlier, view).await?.0.is_cleared_of(Effect::Ask) {
            return Ok(None);
        }
    }
    tx.apply(&mut earlier, Event::Repeat(Box::new(sent.clone())), agent.actor()).await?;
    Ok(Some(earlier))
}
