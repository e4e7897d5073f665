//! Reading pushes, for every front.

use std::{slice, sync::Arc, time::Duration};

use pack_review::Report;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::{Decided, Lifecycle, facts, history};
use crate::{
    domain::{
        Kind, Person, PushId, Result,
        person::Sight,
        push::{Caller, Filter, Push, PushView, Requirement, Status, undo::Undone},
    },
    operations::index::Indexer,
    operations::waivers,
    store::{self, Conn, names::Names},
};

pub(crate) const MAX_LISTED: u32 = 1000;
/// Many clients give up on a call after a minute.
const DEFAULT_WAIT_SECONDS: u64 = 50;
const MAX_WAIT_SECONDS: u64 = 600;
/// Each wait polls the database.
static WAITS: Semaphore = Semaphore::const_new(1000);

pub(crate) struct Pushes {
    pub lifecycle: Arc<Lifecycle>,
    pub indexer: Arc<Indexer>,
    /// Ends every wait.
    pub stopping: CancellationToken,
}

/// What one person can do about a held push.
pub(crate) struct VotingOptions {
    pub requirements: Vec<Requirement>,
    /// Why the person cannot approve, if they cannot.
    pub barred: Option<String>,
    pub may_reject: bool,
}

/// The view for lists, with whose approval each rule needs if the push is held.
pub(in crate::operations) async fn with_requirements(
    conn: &mut Conn,
    push: &Push,
    mut view: PushView,
) -> Result<PushView> {
    if push.status() == Status::Held
        && let Some(facts) = facts::load(conn, push).await?
    {
        view.requirements = facts.tally(push).requirements;
    }
    Ok(view)
}

/// The view with all that the review found and the waivers that count, and beside it the review's report.
pub(super) async fn in_full(
    conn: &mut Conn,
    push: &Push,
    view: PushView,
) -> Result<(PushView, Report)> {
    let report = store::reports::get(conn, &push.id).await?;
    let waived = waivers::of_push(conn, push, &report).await?;
    let mut view = with_requirements(conn, push, view).await?;
    view.commit_statuses = store::commit_statuses::of_push(conn, push).await?;
    Ok((view.with_report(&report).with_waivers(&waived), report))
}

async fn undone(conn: &mut Conn, pushes: &[Push]) -> Result<Undone> {
    let landed = pushes.iter().filter(|push| push.status() == Status::Landed);
    store::ref_moves::undone(conn, &Vec::from_iter(landed.map(|push| &push.id))).await
}

impl Pushes {
    /// The form for lists, which reads no report.
    pub async fn brief(&self, caller: Caller<'_>, id: &PushId) -> Result<PushView> {
        let mut conn = self.lifecycle.read().await?;
        let push = self.lifecycle.newest(store::pushes::get_for(&mut conn, caller, id).await?);
        Ok(self
            .lifecycle
            .view(&push)
            .with_undone(&undone(&mut conn, slice::from_ref(&push)).await?))
    }

    /// The whole view, and beside it the review's report.
    pub async fn with_report(&self, caller: Caller<'_>, id: &PushId) -> Result<(PushView, Report)> {
        let mut conn = self.lifecycle.read().await?;
        let push = self.lifecycle.newest(store::pushes::get_for(&mut conn, caller, id).await?);
        let undone = undone(&mut conn, slice::from_ref(&push)).await?;
        let view = self.lifecycle.view(&push).with_undone(&undone);
        let (mut view, report) = in_full(&mut conn, &push, view).await?;
        if let Caller::Person(person) = caller {
            drop(conn);
            self.indexer.catch_up_on_ended_holds(&push.repository).await;
            let (mut conn, urls) = (self.lifecycle.read().await?, self.lifecycle.urls());
            view.earlier = history::earlier(&mut conn, Some(person), &push, &report, urls).await?;
        }
        Ok((view, report))
    }

    pub async fn whole(&self, caller: Caller<'_>, id: &PushId) -> Result<PushView> {
        self.with_report(caller, id).await.map(|(view, _)| view)
    }

    /// The whole view of a push that was just decided on, unless the database cannot show it.
    pub async fn stored(&self, caller: Caller<'_>, decided: &Decided) -> Option<PushView> {
        if self.lifecycle.is_unrecorded(&decided.0.id) {
            return None;
        }
        let stored = self.whole(caller, &decided.0.id).await.ok();
        stored.filter(|stored| stored.state.is_final() || !decided.0.state.is_final())
    }

    /// Up to `limit` of the pushes that the caller may see, newest first, starting below `before`.
    pub async fn list(
        &self,
        caller: Caller<'_>,
        mut filter: Filter,
        before: Option<&PushId>,
        limit: u32,
    ) -> Result<Vec<PushView>> {
        let mut conn = self.lifecycle.read().await?;
        let within;
        (filter.mission, within) = match caller {
            Caller::Agent(agent) => (Some(agent.mission.name.clone()), Sight::Everything),
            Caller::Person(person) => {
                (store::missions::spelling(&mut conn, filter.mission).await?, person.sight())
            }
        };
        let before = match before {
            Some(id) => Some(store::pushes::get_for(&mut conn, caller, id).await?),
            None => None,
        };
        let pushes = store::pushes::list(
            &mut conn,
            &filter,
            within,
            before.as_ref(),
            limit.clamp(1, MAX_LISTED),
        )
        .await?;
        let undone = undone(&mut conn, &pushes).await?;
        Ok(pushes.iter().map(|push| self.lifecycle.view(push).with_undone(&undone)).collect())
    }

    /// A bounded choice of the repositories, and of the missions, of the pushes that the person may see.
    pub async fn names(&self, by: &Person) -> Result<(Vec<String>, Vec<String>)> {
        let (mut conn, within) = (self.lifecycle.read().await?, by.sight());
        let repositories = Names::PushedRepositories(within).offered(&mut conn).await?;
        Ok((repositories, Names::PushingMissions(within).offered(&mut conn).await?))
    }

    /// `None` unless the push is held.
    pub async fn voting_options(&self, by: &Person, id: &PushId) -> Result<Option<VotingOptions>> {
        let mut conn = self.lifecycle.read().await?;
        let push = store::pushes::get_for(&mut conn, Caller::Person(by), id).await?;
        if push.status() != Status::Held {
            return Ok(None);
        }
        Ok(facts::load(&mut conn, &push).await?.map(|facts| {
            let tally = facts.tally(&push);
            let is_counted = tally.requirements.iter().any(|it| it.approved_by.contains(&by.name));
            let waits = (is_counted && !tally.is_met())
                .then(|| "You have approved. It lands once the others have.".to_owned());
            VotingOptions {
                barred: tally.may_approve(by).err().map(|error| error.message).or(waits),
                may_reject: tally.may_reject(by).is_ok(),
                requirements: tally.requirements,
            }
        }))
    }

    /// The brief view once the push [is done](PushView::is_done), or as it is after `seconds`.
    pub async fn wait_for_end(
        &self,
        caller: Caller<'_>,
        id: &PushId,
        seconds: Option<u64>,
    ) -> Result<PushView> {
        let push = self.brief(caller, id).await?;
        let seconds = seconds.unwrap_or(DEFAULT_WAIT_SECONDS).min(MAX_WAIT_SECONDS);
        if push.is_done() || seconds == 0 {
            return Ok(push);
        }
        let _permit = WAITS.try_acquire().map_err(|_| {
            Kind::Limit.error(
                "Too many calls are waiting. Read the push without waiting, and try again in a minute.",
            )
        })?;
        Ok(self.wait_until(push, Duration::from_secs(seconds), PushView::is_done).await)
    }

    /// The push once `done` says so, or as it is when time is up or the gateway is stopping.
    pub async fn wait_until(
        &self,
        push: PushView,
        at_most: Duration,
        done: fn(&PushView) -> bool,
    ) -> PushView {
        if done(&push) {
            return push;
        }
        let wait = self.lifecycle.wait(&push.id, at_most, |push| {
            done(&self.lifecycle.view(push)) || self.stopping.is_cancelled()
        });
        // The record of a push that has landed can still say `landing`.
        let later = wait.await.ok().filter(|it| it.status().is_final() || !push.state.is_final());
        later.map_or(push, |later| self.lifecycle.view(&later))
    }
}
