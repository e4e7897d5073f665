//! The refs that a pushing client is told of. Clients that ask at the same time share one request to the forge, and
//! the push that follows reuses its answer.

use std::{
    num::NonZeroUsize,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use lru::LruCache;
use pack_review::{Command, Oid};
use tokio::time::{Instant, timeout};

use super::ReadLog;
use crate::{
    domain::{
        Agent, MissionName, RepoName, Result, Time,
        meter::Meter,
        refs::{BRANCHES, Listing, Scope},
        token,
    },
    forge::Forge,
    store::{self, Store},
};

const FRESH_FOR: Duration = Duration::from_secs(10);
/// In `shared`, what the names start with that say when a process was last asked for a mission's refs.
const ASKED_AT: &str = "listed:";
const MAX_LISTINGS: NonZeroUsize = NonZeroUsize::new(256).unwrap();
/// A listing of fewer refs costs too little to be worth waiting for.
const SHARED_FROM: usize = 200;
/// How long a client waits for a shared listing before it gets one of its own.
const WAIT_TO_SHARE: Duration = Duration::from_secs(3);

/// The listings of one scope of one repository.
#[derive(Default)]
struct Slot {
    /// Held while the forge is asked.
    turn: tokio::sync::Mutex<()>,
    state: Mutex<SlotState>,
}

#[derive(Default)]
struct SlotState {
    latest: Option<Listed>,
    /// To whom and when it was advertised, where no push has followed yet.
    unused: Vec<(MissionName, Instant)>,
}

impl SlotState {
    fn unused(&mut self) -> &mut Vec<(MissionName, Instant)> {
        self.unused.retain(|(_, at)| at.elapsed() < FRESH_FOR);
        &mut self.unused
    }
}

#[derive(Clone)]
struct Listed {
    /// When the forge was asked, by this process's clock and by the one that replicas compare.
    began: Instant,
    asked_at: Time,
    listing: Arc<Listing>,
}

pub(crate) struct Listings {
    store: Store,
    forge: Forge,
    reads: Arc<ReadLog>,
    process: String,
    slots: Mutex<LruCache<(RepoName, Scope), Arc<Slot>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn asked_at_prefix(agent: &Agent, repository: &RepoName) -> String {
    format!("{ASKED_AT}{repository} {} ", agent.mission.name)
}

impl Listings {
    pub fn new(store: Store, forge: Forge, reads: Arc<ReadLog>) -> Self {
        let (process, slots) = (token::random_text(12), Mutex::new(LruCache::new(MAX_LISTINGS)));
        Self { store, forge, reads, process, slots }
    }

    fn slot(&self, repository: &RepoName, scope: &Scope) -> Arc<Slot> {
        let mut slots = lock(&self.slots);
        let slot = slots.get_or_insert((repository.clone(), scope.clone()), Arc::default).clone();
        let is_idle = |slot: &Arc<Slot>| {
            Arc::strong_count(slot) == 1
                && lock(&slot.state).latest.as_ref().is_none_or(|it| it.began.elapsed() > FRESH_FOR)
        };
        while slots.peek_lru().is_some_and(|(_, oldest)| is_idle(oldest)) {
            slots.pop_lru();
        }
        slot
    }

    /// The refs as they were at some moment after this call.
    pub async fn current(&self, repository: &RepoName, scope: &Scope) -> Result<Arc<Listing>> {
        let (arrived, slot) = (Instant::now(), self.slot(repository, scope));
        let latest = || lock(&slot.state).latest.clone();
        let _turn = match latest().is_none_or(|it| it.listing.refs.tips.len() >= SHARED_FROM) {
            true => timeout(WAIT_TO_SHARE, slot.turn.lock()).await.ok(),
            false => None,
        };
        if let Some(shared) = latest().filter(|it| it.began > arrived) {
            return Ok(shared.listing);
        }
        let (began, asked_at) = (Instant::now(), self.store.now());
        let listing = Arc::new(self.forge.remote(repository).listing(scope).await?);
        let mut state = lock(&slot.state);
        if state.latest.as_ref().is_none_or(|it| it.began <= began) {
            state.latest = Some(Listed { began, asked_at, listing: listing.clone() });
        }
        Ok(listing)
    }

    /// The refs that the mission is told of, and the commits that its clones probably have.
    pub async fn advertise(
        &self,
        agent: &Agent,
        repository: &RepoName,
    ) -> Result<(Arc<Listing>, Vec<Oid>)> {
        let (asked_at, scope) = (self.store.now(), Scope::of(&agent.policy));
        let name = asked_at_prefix(agent, repository) + &self.process;
        let record = async {
            self.reads.catch_up().await;
            let mut tx = self.store.write().await?;
            store::meters::spend(&mut tx, &agent.mission.name, Meter::REQUESTS, 1).await?;
            let latest =
                Some(String::from(asked_at)).max(store::shared::get(&mut tx, &name).await?);
            store::shared::set(&mut tx, &name, latest.as_deref()).await?;
            store::shared::remove_below(&mut tx, ASKED_AT, &String::from(asked_at - FRESH_FOR))
                .await?;
            let served = store::served::get(&mut tx, &agent.mission.name, repository).await?;
            tx.commit().await.map(|()| served)
        };
        let (served, listing) = tokio::try_join!(record, self.current(repository, &scope))?;
        let advertised = (agent.mission.name.clone(), Instant::now());
        lock(&self.slot(repository, &scope).state).unused().push(advertised);
        Ok((listing, served))
    }

    /// This process's latest listing, if it is fresh and no other replica has advertised to the mission since.
    /// Each advertisement serves one push of its mission.
    pub async fn take_recent(&self, agent: &Agent, repository: &RepoName) -> Option<Arc<Listing>> {
        let Listed { asked_at, listing, .. } = {
            let slot = self.slot(repository, &Scope::of(&agent.policy));
            let mut state = lock(&slot.state);
            let own = state.unused().iter().position(|(to, _)| *to == agent.mission.name)?;
            state.unused.remove(own);
            state.latest.clone()?
        };
        let (mut conn, prefix) =
            (self.store.read().await.ok()?, asked_at_prefix(agent, repository));
        let own = format!("{prefix}{}", self.process);
        let elsewhere = store::shared::greatest_except(&mut conn, &prefix, &own).await.ok()?;
        let is_latest = elsewhere < Some(String::from(asked_at));
        (is_latest && conn.now() < asked_at + FRESH_FOR).then_some(listing)
    }

    /// git takes a branch that it was not told of for absent, and so asks to create it. This removes such a command if
    /// the branch is already at the new id, as git itself would have.
    pub async fn skip_up_to_date(
        &self,
        agent: &Agent,
        repository: &RepoName,
        commands: &mut Vec<Command>,
    ) -> Result<()> {
        let scope = Scope::of(&agent.policy);
        let is_unlisted = |it: &Command| {
            it.old.is_none() && it.name.starts_with(BRANCHES) && !scope.covers(&it.name)
        };
        if commands.iter().any(is_unlisted) {
            self.reads.add(agent, repository, None, Vec::new()).await?;
            let all = self.current(repository, &Scope::whole()).await?;
            commands.retain(|it| {
                !(is_unlisted(it) && it.new.is_some() && all.refs.tip(&it.name) == it.new)
            });
        }
        Ok(())
    }
}
