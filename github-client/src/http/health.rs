//! The one place where failed calls are counted, logged and remembered.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::{fmt::Display, time::Duration};

use jiff::{SignedDuration, Timestamp};
use lru::LruCache;
use tokio::time::Instant;
use url::{Origin, Url};

use super::{Rejection, SendError};
use crate::{ForgeKind, RepoName, Traffic, Trouble, TroubleKind, lock};

/// Each kind of failure is logged at most this often.
const LOG_EVERY: Duration = Duration::from_secs(60);
/// A failure that has not recurred for this long is ended by any call that succeeds.
const STALE_AFTER: SignedDuration = SignedDuration::from_mins(5);
const MAX_REPOSITORIES: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// What a call is for.
#[derive(Clone)]
pub(crate) struct Purpose {
    pub traffic: Traffic,
    pub repository: Option<RepoName>,
    /// The gateway works without the permission that the call needs.
    pub is_optional: bool,
    /// The call will be repeated anyway, and its repository may be long gone.
    pub is_watching: bool,
}

impl Purpose {
    pub fn new(traffic: Traffic, repository: Option<&RepoName>) -> Self {
        Self { traffic, repository: repository.cloned(), is_optional: false, is_watching: false }
    }
}

#[derive(Clone)]
pub(crate) struct Health {
    forge: ForgeKind,
    state: Arc<Mutex<State>>,
}

struct State {
    tallies: HashMap<TroubleKind, Tally>,
    troubles: BTreeMap<Traffic, Open>,
    /// Repositories that GitHub has served, the most recent first.
    served: LruCache<RepoName, ()>,
}

impl Default for State {
    fn default() -> Self {
        let (tallies, troubles) = Default::default();
        Self { tallies, troubles, served: LruCache::new(MAX_REPOSITORIES) }
    }
}

#[derive(Default)]
struct Tally {
    count: u64,
    logged_at: Option<Instant>,
}

/// A trouble that has not ended.
struct Open {
    trouble: Trouble,
    origin: Origin,
    is_logged: bool,
}

impl Open {
    fn is_ended_by(&self, success: &Reporter) -> bool {
        let (trouble, purpose) = (&self.trouble, &success.purpose);
        let is_alike = trouble.traffic == purpose.traffic;
        let is_disproved = match trouble.kind {
            TroubleKind::Unreachable => is_alike || self.origin == success.origin,
            TroubleKind::Permission => is_alike && trouble.repository == purpose.repository,
            _ => is_alike,
        };
        is_disproved || Timestamp::now().duration_since(trouble.last_at) > STALE_AFTER
    }
}

impl Health {
    pub fn new(forge: ForgeKind) -> Self {
        Self { forge, state: Arc::default() }
    }

    pub fn reporter(&self, purpose: Purpose, url: &Url) -> Reporter {
        Reporter { health: self.clone(), purpose, origin: url.origin() }
    }

    pub fn count(&self, kind: TroubleKind) -> u64 {
        lock(&self.state).tallies.get(&kind).map_or(0, |tally| tally.count)
    }

    pub fn troubles(&self) -> Vec<Trouble> {
        lock(&self.state).troubles.values().map(|open| open.trouble.clone()).collect()
    }

    /// A repository on which git can be tried: one whose reads fail, or else the last one served.
    pub fn repository_to_try(&self) -> Option<RepoName> {
        let state = lock(&self.state);
        let failing = state.troubles.get(&Traffic::GitRead);
        let failing = failing.and_then(|open| open.trouble.repository.clone());
        failing.or_else(|| state.served.peek_mru().map(|(name, ())| name.clone()))
    }

    /// Ends the troubles that were about a credential which has been replaced.
    pub fn forget_credential(&self) {
        use TroubleKind::{Credential, Permission, RateLimit};
        let troubles = &mut lock(&self.state).troubles;
        troubles.retain(|_, it| !matches!(it.trouble.kind, Credential | Permission | RateLimit));
    }
}

/// Reports on one call.
#[derive(Clone)]
pub(crate) struct Reporter {
    health: Health,
    purpose: Purpose,
    origin: Origin,
}

impl Reporter {
    /// `detail` must hold no credential and no signed link.
    pub fn failed(&self, kind: TroubleKind, detail: impl Display) {
        let (Purpose { traffic, repository, .. }, detail) =
            (self.purpose.clone(), detail.to_string());
        let forge = self.health.forge;
        let (mut state, last_at) = (lock(&self.health.state), Timestamp::now());
        let tally = state.tallies.entry(kind).or_default();
        tally.count += 1;
        let is_due = tally.logged_at.is_none_or(|at| at.elapsed() >= LOG_EVERY);
        if is_due {
            tally.logged_at = Some(Instant::now());
            tracing::error!(
                kind = kind.name(), calls = %traffic, repository = repository.as_ref().map(RepoName::as_str),
                cause = detail, total = tally.count, fix = kind.fix_at(forge), "a call to {forge} failed"
            );
        }
        let earlier = state.troubles.get(&traffic).filter(|open| open.trouble.kind == kind);
        let is_logged = is_due || earlier.is_some_and(|open| open.is_logged);
        let since = earlier.map_or(last_at, |open| open.trouble.since);
        let trouble = Trouble { kind, traffic, repository, detail, since, last_at };
        state.troubles.insert(traffic, Open { trouble, origin: self.origin.clone(), is_logged });
    }

    fn answered(&self, is_served: bool) {
        let mut state = lock(&self.health.state);
        let is_used = is_served && !self.purpose.is_watching;
        if let Some(name) = self.purpose.repository.clone().filter(|_| is_used) {
            state.served.put(name, ());
        }
        for (calls, ended) in state.troubles.extract_if(.., |_, open| open.is_ended_by(self)) {
            if ended.is_logged {
                tracing::info!(kind = ended.trouble.kind.name(), %calls, "{:#} answers again", self.health.forge);
            }
        }
    }

    /// The trouble that an HTTP status shows. `None` for an answer that the caller can expect.
    fn kind_of(&self, status: u16) -> Option<TroubleKind> {
        use Traffic::{AppTokens, GitRead, GitWrite, LfsTransfer};
        let Purpose { traffic, repository, is_optional, is_watching } = &self.purpose;
        // An agent can name a repository that never existed.
        let was_served =
            || repository.iter().any(|it| lock(&self.health.state).served.contains(it));
        match (status, traffic) {
            (408 | 500.., _) => Some(TroubleKind::Server),
            (429, _) => Some(TroubleKind::RateLimit),
            (401 | 403, LfsTransfer) => Some(TroubleKind::Permission),
            (401, _) => Some(TroubleKind::Credential),
            _ if *is_watching => None,
            (403, _) | (422, AppTokens) if !is_optional => Some(TroubleKind::Permission),
            (404, GitRead | GitWrite | AppTokens) if was_served() => Some(TroubleKind::Permission),
            _ => None,
        }
    }
}

/// How the latest attempt at a call went. It is reported when the call ends or is dropped, so a
/// failure that a retry overcomes is not reported.
pub(crate) struct Outcome {
    pub reporter: Reporter,
    latest: Option<Attempted>,
}

enum Attempted {
    Served,
    /// With a status that is no success, and no trouble either.
    Answered,
    Failed(TroubleKind, String),
}

impl Outcome {
    pub fn new(reporter: Reporter) -> Self {
        Self { reporter, latest: None }
    }

    pub fn served(&mut self) {
        self.latest = Some(Attempted::Served);
    }

    pub fn answered(&mut self) {
        self.latest = Some(Attempted::Answered);
    }

    pub fn failed(&mut self, kind: TroubleKind, detail: impl Display) {
        self.latest = Some(Attempted::Failed(kind, detail.to_string()));
    }

    pub fn rejected(&mut self, rejection: &Rejection) {
        match self.reporter.kind_of(rejection.status) {
            Some(kind) => self.failed(kind, rejection),
            None => self.answered(),
        }
    }

    pub fn unanswered(&mut self, error: &SendError) {
        match error {
            SendError::NotConnected(_) | SendError::Redirected(_) => {
                self.failed(TroubleKind::Unreachable, error)
            }
            SendError::NoAnswer(_) => self.failed(TroubleKind::BadAnswer, error),
            SendError::QuotaReserved(_) => {}
        }
    }
}

impl Drop for Outcome {
    fn drop(&mut self) {
        match self.latest.take() {
            Some(Attempted::Served) => self.reporter.answered(true),
            Some(Attempted::Answered) => self.reporter.answered(false),
            Some(Attempted::Failed(kind, detail)) => self.reporter.failed(kind, detail),
            None => {}
        }
    }
}
