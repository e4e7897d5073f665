//! Storing what happens to pushes: each change is written with all its effects in one transaction, or not at all.

use std::{
    collections::{BTreeMap, HashMap},
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use pack_review::Scanner;
use serde_json::json;
use tokio::{
    sync::{broadcast, watch},
    time::{Instant, sleep_until, timeout},
};

use crate::{
    domain::{
        Error, PushId, Result, Time, Urls,
        audit::Actor,
        job::{JobKind, SLACK_REPLY},
        push::{Context, Effect, Event, Push, PushView, Status, transition},
    },
    metrics::Metrics,
    operations::jobs::Lease,
    store::{self, Conn, Store, Tx},
};

/// How soon a wait notices a change that another replica made.
const POLL_EVERY: Duration = Duration::from_millis(500);
/// How long an answer waits for the clean-up after a push, which then goes on without it.
const WAIT_FOR_CLEAN_UP: Duration = Duration::from_secs(10);
/// How long past its end a wait lasts if the database does not answer.
const LAST_LOOK_WITHIN: Duration = Duration::from_secs(10);

/// Who is told about pushes and bypasses.
#[derive(Default)]
pub(crate) struct Receivers {
    pub webhook: bool,
    /// Whether landed tips get a status at the forge.
    pub commit_statuses: bool,
    /// The channel for rules that name none, if Slack is set up.
    pub slack_channel: Option<String>,
}

pub(crate) struct Lifecycle {
    store: Store,
    urls: Urls,
    scanner: Arc<Scanner>,
    receivers: Receivers,
    metrics: Arc<Metrics>,
    /// Pushes that this process has just changed.
    changes: broadcast::Sender<PushId>,
    queued: watch::Sender<()>,
    /// Pushes that this process has landed, and that the database does not yet show as landed.
    unrecorded: watch::Sender<HashMap<PushId, Push>>,
}

/// A write transaction that can change pushes.
pub(crate) struct PushTx<'a> {
    tx: Tx,
    lifecycle: &'a Lifecycle,
    changed: Vec<PushId>,
    /// Each push as it was when it entered a new status, after the status that it left.
    entered: Vec<(Status, Push)>,
}

impl Lifecycle {
    pub fn new(
        store: Store,
        urls: Urls,
        scanner: Arc<Scanner>,
        receivers: Receivers,
        metrics: Arc<Metrics>,
    ) -> Self {
        let (changes, queued) = (broadcast::Sender::new(1024), watch::Sender::new(()));
        Self {
            store,
            urls,
            scanner,
            receivers,
            metrics,
            changes,
            queued,
            unrecorded: watch::Sender::default(),
        }
    }

    /// Changes after each commit that may have queued a job.
    pub fn queued(&self) -> watch::Receiver<()> {
        self.queued.subscribe()
    }

    /// For a job that was queued outside a `PushTx`.
    pub fn wake_worker(&self) {
        self.queued.send_replace(());
    }

    pub fn receivers(&self) -> &Receivers {
        &self.receivers
    }

    pub fn view(&self, push: &Push) -> PushView {
        PushView::new(push, &self.urls, self.store.now())
    }

    pub fn urls(&self) -> &Urls {
        &self.urls
    }

    pub fn now(&self) -> Time {
        self.store.now()
    }

    pub async fn read(&self) -> Result<Conn> {
        self.store.read().await
    }

    pub async fn begin(&self) -> Result<PushTx<'_>> {
        Ok(PushTx {
            tx: self.store.write().await?,
            lifecycle: self,
            changed: Vec::new(),
            entered: Vec::new(),
        })
    }

    /// A transaction and the leased push as it is now, unless the lease was lost.
    pub async fn resume(&self, lease: &Lease) -> Result<(PushTx<'_>, Push)> {
        let mut tx = self.begin().await?;
        lease.check(&mut tx).await?;
        let push = store::pushes::get(&mut tx, &lease.job.push).await?;
        Ok((tx, push))
    }

    /// `error`, for a failure that leaves unknown what became of the push.
    pub fn unknown_outcome(&self, id: &PushId, error: Error) -> Error {
        error.leaving_unknown(&self.urls.push(id))
    }

    /// The push as it will be once `event` is stored.
    pub fn foresee(&self, push: &Push, event: Event) -> Result<Push> {
        let Self { urls, scanner, .. } = self;
        let context = Context { by: Actor::Gateway, now: self.now(), urls, scanner };
        transition(push, event, &context).map(|(push, _)| push)
    }

    /// From this call until `recorded` ends, has this process's waits and reads see the push as landed.
    pub(super) fn announce_until<F: Future>(
        self: Arc<Self>,
        landed: Push,
        recorded: F,
    ) -> impl Future<Output = ()> {
        let id = landed.id.clone();
        self.unrecorded.send_modify(|all| drop(all.insert(id.clone(), landed)));
        async move {
            recorded.await;
            self.unrecorded.send_modify(|all| drop(all.remove(&id)));
        }
    }

    pub fn is_unrecorded(&self, id: &PushId) -> bool {
        self.unrecorded.borrow().contains_key(id)
    }

    /// The push as it is stored, unless it has landed and that is not yet recorded.
    pub fn newest(&self, stored: Push) -> Push {
        match stored.status() {
            Status::Landing => self.unrecorded.borrow().get(&stored.id).cloned().unwrap_or(stored),
            _ => stored,
        }
    }

    /// The push once `done` says so, or as it is when time is up.
    pub async fn wait(
        &self,
        id: &PushId,
        at_most: Duration,
        done: impl Fn(&Push) -> bool,
    ) -> Result<Push> {
        let look = || async { store::pushes::get(&mut self.read().await?, id).await };
        self.unless_unrecorded(id, at_most, self.poll(id, at_most, look, &done), &done).await
    }

    /// The push once its job is neither due nor running, or as it is when time is up.
    pub async fn wait_for_job(&self, id: &PushId, at_most: Duration) -> Result<Push> {
        let look = || async { store::jobs::is_active(&mut self.read().await?, id).await };
        let stored = async {
            self.poll(id, at_most, look, |is_active| !is_active).await?;
            store::pushes::get(&mut self.read().await?, id).await
        };
        self.unless_unrecorded(id, at_most, stored, |_| true).await
    }

    /// What `stored` finds in the database, unless the push lands without a record first and is then `done`.
    async fn unless_unrecorded(
        &self,
        id: &PushId,
        at_most: Duration,
        stored: impl Future<Output = Result<Push>>,
        done: impl Fn(&Push) -> bool,
    ) -> Result<Push> {
        let mut unrecorded = self.unrecorded.subscribe();
        let landed = async {
            let all = unrecorded.wait_for(|all| all.get(id).is_some_and(&done)).await;
            all.ok()?.get(id).cloned()
        };
        tokio::select! {
            Some(landed) = landed => Ok(landed),
            stored = timeout(at_most + LAST_LOOK_WITHIN, stored) => {
                Ok(self.newest(stored.map_err(|late| Error::internal("database", late))??))
            }
        }
    }

    async fn poll<T, F>(
        &self,
        id: &PushId,
        at_most: Duration,
        look: impl Fn() -> F,
        done: impl Fn(&T) -> bool,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (deadline, mut changes) = (Instant::now() + at_most, self.changes.subscribe());
        loop {
            let found = look().await;
            // A database that is away for a moment does not end the wait.
            if found.as_ref().is_ok_and(&done) || Instant::now() >= deadline {
                return found;
            }
            tokio::select! {
                () = async { while changes.recv().await.is_ok_and(|changed| changed != *id) {} } => {}
                () = sleep_until(deadline.min(Instant::now() + POLL_EVERY)) => {}
            }
        }
    }

    /// Gives the job that cleans up after an ended push one try, and returns the push as it then is.
    pub async fn cleaned_up(&self, push: Push) -> Push {
        if !push.needs_clean_up(self.store.now()) {
            return push;
        }
        let later = self.wait_for_job(&push.id, WAIT_FOR_CLEAN_UP).await;
        later.ok().filter(|later| later.status().is_final()).unwrap_or(push)
    }

    pub async fn all_cleaned_up(&self, pushes: Vec<Push>) {
        let each = async {
            for push in pushes {
                self.cleaned_up(push).await;
            }
        };
        // What is left goes on in the background.
        let _ = timeout(WAIT_FOR_CLEAN_UP, each).await;
    }
}

impl PushTx<'_> {
    pub fn view(&self, push: &Push) -> PushView {
        self.lifecycle.view(push)
    }

    pub async fn apply(&mut self, push: &mut Push, event: Event, by: Actor<'_>) -> Result<()> {
        let Lifecycle { urls, scanner, receivers, .. } = self.lifecycle;
        let (tx, was) = (&mut self.tx, push.status());
        let effects;
        (*push, effects) = transition(push, event, &Context { by, now: tx.now(), urls, scanner })?;
        let id = &push.id;
        for effect in effects {
            match effect {
                Effect::Save => store::pushes::save(tx, push, was).await?,
                Effect::Audit(entry) => store::audit::record(tx, entry).await?,
                Effect::Schedule(kind, at) => store::jobs::schedule(tx, id, kind, at).await?,
                Effect::Retry => store::jobs::retry(tx, id, None).await?,
                Effect::Unschedule => store::jobs::delete(tx, id).await?,
                Effect::RecordMoves => store::ref_moves::record(tx, push).await?,
                Effect::QueueStatuses if receivers.commit_statuses => {
                    store::commit_statuses::add_unplanned(tx, id).await?;
                }
                Effect::DeletePack => store::packs::delete(tx, id).await?,
                Effect::Webhook(event) if receivers.webhook => {
                    let data = self.lifecycle.view(push);
                    let body = json!({ "type": event, "timestamp": push.updated_at, "data": data });
                    store::jobs::notify(tx, id, JobKind::Webhook, "", &body.to_string()).await?;
                }
                Effect::PostCards | Effect::UpdateCards | Effect::ReplyToCards
                    if let Some(default) = &receivers.slack_channel =>
                {
                    if matches!(effect, Effect::PostCards) {
                        add_cards(tx, push, default).await?;
                    }
                    let body =
                        if matches!(effect, Effect::ReplyToCards) { SLACK_REPLY } else { "" };
                    for channel in store::cards::channels(tx, id).await? {
                        store::jobs::notify(tx, id, JobKind::Slack, &channel, body).await?;
                    }
                }
                Effect::Webhook(_)
                | Effect::QueueStatuses
                | Effect::PostCards
                | Effect::UpdateCards
                | Effect::ReplyToCards => {}
            }
        }
        self.changed.push(id.clone());
        self.entered.extend((push.status() != was).then(|| (was, push.clone())));
        Ok(())
    }

    /// Commits, then logs and counts the changes, and wakes the worker and whoever waits for the pushes.
    pub async fn commit(self) -> Result<()> {
        self.tx.commit().await?;
        for (was, push) in &self.entered {
            self.lifecycle.metrics.push_changed(*was, push);
            tracing::info!(
                push = %push.id, mission = %push.mission, repository = %push.repository, state = %push.status(),
                code = push.state.code().map(tracing::field::display), "push changed state"
            );
        }
        for id in self.changed {
            // Sending fails only when nobody is waiting.
            let _ = self.lifecycle.changes.send(id);
        }
        self.lifecycle.queued.send_replace(());
        Ok(())
    }
}

/// A hold gets one card in the channel of each rule that asks.
async fn add_cards(tx: &mut Tx, push: &Push, default_channel: &str) -> Result<()> {
    let policy = store::policies::at(tx, &push.mission, push.last_judged_under()).await?;
    let named = push.summary.asking.iter().map(|rule| policy.rule(rule)?.slack_channel.as_deref());
    let channels = named.map(|channel| channel.unwrap_or(default_channel).trim());
    let by_name =
        BTreeMap::from_iter(channels.map(|it| (it.trim_start_matches('#').to_lowercase(), it)));
    for channel in by_name.into_values() {
        store::cards::save(tx, &push.id, channel, None).await?;
    }
    Ok(())
}

impl Deref for PushTx<'_> {
    type Target = Tx;

    fn deref(&self) -> &Tx {
        &self.tx
    }
}

impl DerefMut for PushTx<'_> {
    fn deref_mut(&mut self) -> &mut Tx {
        &mut self.tx
    }
}
