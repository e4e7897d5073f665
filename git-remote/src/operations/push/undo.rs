//! Taking landed pushes back. An undo is itself a push, so it lands once, by compare-and-swap, and can be undone.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use pack_review::Action;

use super::{Decided, Lifecycle};
use crate::{
    domain::{
        Kind, MissionName, Person, PushId, RepoName, Result,
        push::{
            Caller, Event, Objects, Origin, Push, PushView, RefMove, ReviewResult, Status,
            drops_old_tip,
            undo::{self, MissionUndo, Step, Undo, UndoResult, Undone},
            update,
        },
        refs::PUSHABLE,
    },
    forge::Forge,
    store,
};

/// How often one undo halves a set of refs that was turned down.
const MAX_SPLITS: usize = 50;
/// Far longer than one attempt to land takes.
const WAIT_FOR_ATTEMPT: Duration = Duration::from_secs(600);

pub(crate) struct Undoer {
    pub lifecycle: Arc<Lifecycle>,
    pub forge: Forge,
}

impl Undoer {
    /// Restores the refs that one push moved.
    pub async fn undo_push(&self, by: &Person, id: &PushId, dry_run: bool) -> Result<Undo> {
        by.require_admin()?;
        let mut conn = self.lifecycle.read().await?;
        let status = store::pushes::get_for(&mut conn, Caller::Person(by), id).await?.status();
        if status != Status::Landed {
            return Err(Kind::Conflict.error(format!(
                "Push {id} is {status}, not landed, so there is nothing to undo."
            )));
        }
        let moves = store::ref_moves::of_push(&mut conn, id).await?;
        let undone = store::ref_moves::undone(&mut conn, &[id]).await?;
        drop(conn);
        self.undo(by, moves, &undone, dry_run).await
    }

    /// Restores all that a mission moved in a span of time.
    pub async fn undo_mission(
        &self,
        by: &Person,
        name: &MissionName,
        span: MissionUndo,
    ) -> Result<Undo> {
        by.require_admin()?;
        let mut conn = self.lifecycle.read().await?;
        let mission = store::missions::get(&mut conn, name).await?;
        let all = store::ref_moves::of_mission(&mut conn, &mission.name).await?;
        let undoes = store::ref_moves::undoes(&mut conn, &all).await?;
        drop(conn);
        let undone = Undone::new(&all, &undoes);
        let undo = self.undo(by, span.select(&all, &undoes), &undone, span.dry_run).await?;
        let later_push_count = span.later_push_count(&all, &undone);
        Ok(Undo { left_out: span.left_out(&all, &undone), later_push_count, ..undo })
    }

    async fn undo(
        &self,
        by: &Person,
        moves: Vec<RefMove>,
        undone: &Undone,
        dry_run: bool,
    ) -> Result<Undo> {
        let until = moves.iter().map(|it| it.landed_at).max();
        let (mut conn, mut restorable) = (self.lifecycle.read().await?, BTreeSet::new());
        for id in BTreeSet::from_iter(
            moves.iter().filter(|it| drops_old_tip(&it.update)).map(|it| &it.push),
        ) {
            let expiry = store::pushes::get(&mut conn, id).await?.state.restore_points_expiry();
            restorable.extend(expiry.filter(|&until| conn.now() < until).map(|_| id.clone()));
        }
        drop(conn);
        let mut by_repository = BTreeMap::<RepoName, Vec<_>>::new();
        moves
            .into_iter()
            .for_each(|it| by_repository.entry(it.repository.clone()).or_default().push(it));
        let mut plans = Vec::new();
        for (repository, moves) in &by_repository {
            let refs = self.forge.remote(repository).refs(&PUSHABLE).await?;
            plans.push((&moves[0], undo::plan(moves, &restorable, undone, &refs)));
        }
        let mut refs = Vec::new();
        for (first, mut steps) in plans {
            if !dry_run {
                self.carry_out(by, first, &mut steps).await;
            }
            refs.extend(steps.into_iter().map(|step| step.line));
        }
        Ok(Undo { until, refs, left_out: None, later_push_count: 0 })
    }

    /// Takes one repository's planned steps: first those that wait for no other, then the rest.
    async fn carry_out(&self, by: &Person, first: &RefMove, steps: &mut [Step]) {
        let ready = steps.iter_mut().filter(|step| step.is_planned() && step.waits_for.is_empty());
        self.restore_all(by, first, ready.collect()).await;
        let is_done = |step: &&Step| {
            step.line.to.is_none()
                && matches!(step.line.result, UndoResult::Restored | UndoResult::Unchanged)
        };
        let gone = BTreeSet::from_iter(steps.iter().filter(is_done).map(|it| it.line.name.clone()));
        for step in steps.iter_mut().filter(|step| step.is_planned()) {
            if let Some(other) = step.waits_for.iter().find(|it| !gone.contains(*it)).cloned() {
                step.skip_for(&other);
            }
        }
        self.restore_all(by, first, steps.iter_mut().filter(|it| it.is_planned()).collect()).await
    }

    /// Restores the refs in one push. If that is turned down it tries each half, so that
    /// one ref does not keep the rest.
    async fn restore_all(&self, by: &Person, first: &RefMove, steps: Vec<&mut Step>) {
        let (mut groups, mut splits) = (vec![steps], 0);
        while let Some(mut group) = groups.pop() {
            if group.is_empty() {
                continue;
            }
            let push = match self.restore(by, &first.push, &group).await {
                Ok(push) => push,
                // The refs that other groups have restored must still be reported.
                Err(error) => {
                    settle(group, UndoResult::Failed, Some(error.message), None);
                    continue;
                }
            };
            // The same undo may have been asked for twice at once.
            if push.state == Status::Stale
                && let Ok(refs) = self.forge.remote(&first.repository).refs(&PUSHABLE).await
            {
                let is_back = |step: &mut &mut Step| refs.tip(&step.line.name) == step.line.to;
                let back = Vec::from_iter(group.extract_if(.., is_back));
                if !back.is_empty() {
                    back.into_iter().for_each(|step| step.line.result = UndoResult::Unchanged);
                    groups.push(group);
                    continue;
                }
            }
            if matches!(push.state, Status::Stale | Status::Failed)
                && group.len() > 1
                && splits < MAX_SPLITS
            {
                splits += 1;
                groups.extend([group.split_off(group.len() / 2), group]);
                continue;
            }
            let result = match push.state {
                Status::Landed => UndoResult::Restored,
                Status::Landing => UndoResult::Pending,
                Status::Stale => UndoResult::Skipped,
                _ => UndoResult::Failed,
            };
            settle(group, result, push.reason, Some(push.id));
        }
    }

    /// Makes the push that takes these steps, and waits for the first attempt to land it.
    async fn restore(
        &self,
        by: &Person,
        first_push: &PushId,
        steps: &[&mut Step],
    ) -> Result<PushView> {
        let lines = steps.iter().map(|step| &step.line);
        let updates =
            Vec::from_iter(lines.map(|it| update(it.name.clone(), it.from, it.to, Action::Force)));
        let undoes = steps.iter().flat_map(|step| step.undoes.iter().cloned()).collect();
        let mut tx = self.lifecycle.begin().await?;
        let Push { mission, labels, repository, policy_version, shared_policy, .. } =
            store::pushes::get(&mut tx, first_push).await?;
        let origin = Origin::Undo { by: by.name.clone(), undoes };
        let mut push =
            Push::new(mission, labels, repository, policy_version, origin, &updates, tx.now());
        push.shared_policy = shared_policy;
        let review = ReviewResult { updates, objects: Objects::Github, ..ReviewResult::default() };
        tx.apply(&mut push, Event::Review(Box::new(review)), by.actor()).await?;
        tx.apply(&mut push, Event::StartLanding, by.actor()).await?;
        let attempted = async {
            tx.commit().await?;
            self.lifecycle.wait_for_job(&push.id, WAIT_FOR_ATTEMPT).await
        };
        Ok(match attempted.await {
            Ok(push) => self.lifecycle.view(&push),
            Err(error) => {
                let reason = Some(self.lifecycle.unknown_outcome(&push.id, error).message);
                PushView { reason, ..self.lifecycle.view(&push) }
            }
        })
    }

    /// Removes a push's restore points before their time.
    pub async fn drop_restore_points(&self, by: &Person, id: &PushId) -> Result<Decided> {
        by.require_admin()?;
        let mut tx = self.lifecycle.begin().await?;
        let mut push = store::pushes::get_for(&mut tx, Caller::Person(by), id).await?;
        if push.state.restore_points_expiry().is_none() {
            return Err(Kind::Conflict.error(format!(
                "Push {id} has no restore point. Only a landed force push or delete has."
            )));
        }
        tx.apply(&mut push, Event::DropRestorePoints, by.actor()).await?;
        tx.commit().await?;
        Ok(Decided(self.lifecycle.view(&self.lifecycle.cleaned_up(push).await)))
    }
}

fn settle(steps: Vec<&mut Step>, result: UndoResult, reason: Option<String>, by: Option<PushId>) {
    for Step { line, .. } in steps {
        (line.result, line.reason, line.push) = (result, reason.clone(), by.clone());
    }
}
