//! Taking landed pushes back. An undo is itself a push, so it lands once, by compare-and-swap, and can be undone.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use github_client::{Refs, RepoName};
use pack_review::{Action, Oid, Update};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{
    BRANCHES, Caller, Push, State, TAGS,
    land::{self, Sitting},
    lease::Lease,
    record::{Details, Objects, drops_old_tip},
    review::tip_of,
    tidy, transition,
};
use crate::{
    error::{Kind, Result},
    gateway::Gateway,
    ids::{MissionName, PushId},
    missions,
    people::Person,
    store,
    time::Time,
};

/// How often one undo halves a set of refs that was turned down.
const MAX_SPLITS: usize = 50;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MissionUndo {
    /// Default: all that the mission ever moved.
    pub since: Option<Time>,
    /// Leave out what landed after this, such as the time of a preview.
    pub until: Option<Time>,
    /// Only say what would be restored.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Undo {
    /// The latest landing that was taken into account.
    pub until: Option<Time>,
    pub refs: Vec<RefUndo>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct RefUndo {
    pub repository: String,
    #[serde(rename = "ref")]
    pub name: String,
    /// Where the mission left the ref, and where it was before.
    #[schema(value_type = Option<String>)]
    pub from: Option<Oid>,
    #[schema(value_type = Option<String>)]
    pub to: Option<Oid>,
    pub result: UndoResult,
    pub reason: Option<String>,
    /// The record of the undo itself.
    pub push: Option<PushId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum UndoResult {
    /// In a dry run: it would be restored.
    Planned,
    Restored,
    /// It is already as it was before.
    Unchanged,
    Skipped,
    /// GitHub cannot be reached, and the gateway keeps trying.
    Pending,
    Failed,
}

/// An unbroken series of landings on one ref.
struct Run {
    before: Option<Oid>,
    after: Option<Oid>,
    pushes: BTreeSet<PushId>,
    /// Nothing keeps `before` alive any more.
    lost: bool,
}

/// Each ref's runs, oldest first.
fn runs(pushes: &[&Push]) -> BTreeMap<String, Vec<Run>> {
    let mut by_ref = BTreeMap::<String, Vec<Run>>::new();
    for push in pushes {
        for update in &push.details.updates {
            let runs = by_ref.entry(update.name.clone()).or_default();
            let new_run =
                Run { before: update.old, after: None, pushes: BTreeSet::new(), lost: false };
            let mut run = runs.pop_if(|run| run.after == update.old).unwrap_or(new_run);
            run.after = update.new;
            run.pushes.insert(push.id.clone());
            run.lost |=
                drops_old_tip(update) && push.details.restorable_until.is_none_or(Time::has_passed);
            runs.push(run);
        }
    }
    by_ref
}

fn judge(run: &Run, is_latest: bool, tip: Option<Oid>) -> (UndoResult, Option<&'static str>) {
    if is_latest && tip == run.before {
        (UndoResult::Unchanged, None)
    } else if !is_latest || tip != run.after {
        (
            UndoResult::Skipped,
            Some("The ref has been moved since, and undoing would overwrite that work."),
        )
    } else if run.lost && run.before.is_some() {
        (UndoResult::Skipped, Some("Its restore point has expired or was dropped."))
    } else {
        (UndoResult::Planned, None)
    }
}

/// What is to be done about one run, and the pushes that made it.
struct Step {
    line: RefUndo,
    undoes: BTreeSet<PushId>,
}

fn plan(repository: &RepoName, pushes: &[&Push], refs: &Refs) -> Vec<Step> {
    let mut steps = Vec::new();
    for (name, runs) in runs(pushes) {
        for (age, run) in runs.into_iter().rev().enumerate() {
            let (result, reason) = judge(&run, age == 0, tip_of(refs, &name));
            let line = RefUndo {
                repository: repository.to_string(),
                name: name.clone(),
                from: run.after,
                to: run.before,
                result,
                reason: reason.map(str::to_owned),
                push: None,
            };
            steps.push(Step { line, undoes: run.pushes });
        }
    }
    steps
}

/// The push that takes these steps.
fn details(steps: &[&mut Step], by: &Person) -> Details {
    let update = |RefUndo { name, from, to, .. }: &RefUndo| {
        let action = match (from, to) {
            (_, None) => Action::Delete,
            (None, _) => Action::Create,
            _ => Action::Force,
        };
        Update { name: name.clone(), old: *from, new: *to, action }
    };
    Details {
        updates: steps.iter().map(|step| update(&step.line)).collect(),
        undoes: steps.iter().flat_map(|step| step.undoes.iter().cloned()).collect(),
        undo_by: Some(by.name.clone()),
        objects: Objects::Github,
        ..Details::default()
    }
}

/// Restores the refs that one push moved.
pub(crate) async fn undo_push(
    gateway: &Arc<Gateway>,
    by: &Person,
    id: &PushId,
    dry_run: bool,
) -> Result<Undo> {
    by.require_admin()?;
    let push = super::get(&mut *gateway.store.read().await?, Caller::Person(by), id).await?;
    if push.state != State::Landed {
        return Err(Kind::Conflict.error(format!(
            "Push {id} is {}, not landed, so there is nothing to undo.",
            push.state
        )));
    }
    undo(gateway, by, &[push], dry_run).await
}

/// Restores all that a mission moved in a span of time.
pub(crate) async fn undo_mission(
    gateway: &Arc<Gateway>,
    by: &Person,
    name: &MissionName,
    span: MissionUndo,
) -> Result<Undo> {
    by.require_admin()?;
    let mut conn = gateway.store.read().await?;
    let mission = missions::get(&mut conn, name).await?;
    let mut pushes = store::pushes::landed_since(
        &mut conn,
        &mission.name,
        span.since.unwrap_or(mission.created_at),
    )
    .await?;
    drop(conn);
    pushes.retain(|push| {
        span.until.is_none_or(|until| push.updated_at <= until) && by.may_see(&push.repository)
    });
    // Taking back an undo of something earlier would bring the mission's work back.
    let mut in_span = BTreeSet::new();
    pushes
        .retain(|push| push.details.undoes.is_subset(&in_span) && in_span.insert(push.id.clone()));
    undo(gateway, by, &pushes, span.dry_run).await
}

async fn undo(gateway: &Arc<Gateway>, by: &Person, pushes: &[Push], dry_run: bool) -> Result<Undo> {
    let mut by_repository = BTreeMap::<_, Vec<_>>::new();
    pushes.iter().for_each(|push| by_repository.entry(&push.repository).or_default().push(push));
    let mut plans = Vec::new();
    for (repository, pushes) in by_repository {
        let refs = gateway.github.repository(repository).refs(&[BRANCHES, TAGS]).await?;
        plans.push((pushes[0], plan(repository, &pushes, &refs)));
    }
    let mut all = Vec::new();
    for (like, mut steps) in plans {
        if !dry_run {
            carry_out(gateway, by, like, &mut steps).await?;
        }
        all.extend(steps.into_iter().map(|step| step.line));
    }
    Ok(Undo { until: pushes.iter().map(|push| push.updated_at).max(), refs: all })
}

/// Restores all refs in one push. If that is turned down it tries each half, so that one ref does not keep the rest.
async fn carry_out(
    gateway: &Arc<Gateway>,
    by: &Person,
    like: &Push,
    steps: &mut [Step],
) -> Result<()> {
    let planned = steps.iter_mut().filter(|step| step.line.result == UndoResult::Planned);
    let (mut groups, mut splits) = (vec![Vec::from_iter(planned)], 0);
    while let Some(mut group) = groups.pop().filter(|group| !group.is_empty()) {
        let push = restore(gateway, by, like, details(&group, by)).await?;
        let result = match push.state {
            State::Landed => UndoResult::Restored,
            State::Landing => UndoResult::Pending,
            State::Stale => UndoResult::Skipped,
            _ => UndoResult::Failed,
        };
        if matches!(push.state, State::Stale | State::Failed)
            && group.len() > 1
            && splits < MAX_SPLITS
        {
            splits += 1;
            groups.extend([group.split_off(group.len() / 2), group]);
            continue;
        }
        for Step { line, .. } in group {
            (line.result, line.reason, line.push) =
                (result, push.reason.clone(), Some(push.id.clone()));
        }
    }
    Ok(())
}

async fn restore(
    gateway: &Arc<Gateway>,
    by: &Person,
    like: &Push,
    details: Details,
) -> Result<Push> {
    let mut push =
        Push::new(like.mission.clone(), like.repository.clone(), like.policy_version, details);
    let mut tx = gateway.store.write().await?;
    let lease = Lease::take(gateway, &mut push);
    push.audit(by.actor(), "push.undo")
        .detail(json!({ "undoes": push.details.undoes }))
        .record(&mut tx)
        .await?;
    transition::start_landing(gateway, &mut tx, &mut push, by.actor()).await?;
    transition::commit(gateway, tx, &push).await?;
    gateway.tasks.spawn(land::land(lease, push, Sitting::Later)).await?
}

/// Removes a push's restore points before their time.
pub(crate) async fn drop_restore_points(
    gateway: &Arc<Gateway>,
    by: &Person,
    id: &PushId,
) -> Result<Push> {
    by.require_admin()?;
    let mut tx = gateway.store.write().await?;
    let mut push = super::get(&mut tx, Caller::Person(by), id).await?;
    if push.state != State::Landed || push.details.restore_points.is_empty() {
        return Err(Kind::Conflict.error(format!(
            "Push {id} has no restore point. Only a landed force push or delete has."
        )));
    }
    push.details.restorable_until = Some(Time::now());
    if push.worker.is_none() {
        push.due_at = tidy::next_due(&push);
    }
    store::pushes::save(&mut tx, &push).await?;
    push.audit(by.actor(), "push.restore_points_dropped").record(&mut tx).await?;
    tx.commit().await?;
    tidy::settle(gateway, vec![push.id.clone()]).await;
    Ok(push)
}
