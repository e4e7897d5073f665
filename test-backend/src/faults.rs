//! Faults: what goes wrong, for which requests, and how often.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{Kind, Request, switches::milliseconds};

/// The requests that a fault applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum On {
    /// Every request.
    Any,
    /// Every smart-HTTP request.
    Git,
    /// `info/refs`, for fetch or push.
    Advertisement,
    /// The `ls-refs` command.
    LsRefs,
    /// A fetch.
    Fetch,
    /// Every push.
    Push,
    /// A push with a command for a branch or tag, such as a landing.
    BranchPush,
    /// A push that writes custom refs and touches no branch or tag, such as a staging.
    CustomRefPush,
    /// A push that only deletes custom refs, such as a clean-up.
    CustomRefDelete,
    /// Every REST request, compare and token minting included.
    Api,
    /// The compare API.
    Compare,
    /// Minting an installation token.
    AccessToken,
    /// The LFS batch and lock API.
    Lfs,
    /// A signed LFS link.
    LfsTransfer,
    /// OAuth sign-in.
    SignIn,
    /// The signed link to a job's log.
    JobLog,
}

impl On {
    /// Whether `request` is of this kind. Also useful for filtering the request log.
    pub fn matches(self, request: &Request) -> bool {
        use Kind::*;
        let kind = request.kind;
        let only_custom =
            || kind == Push && request.commands.iter().all(|command| command.is_custom());
        let only_deletes = || request.commands.iter().all(|command| command.new.is_none());
        match self {
            Self::Any => true,
            Self::Git => matches!(
                kind,
                FetchAdvertisement | PushAdvertisement | LsRefs | Fetch | Push | PushProbe
            ),
            Self::Advertisement => matches!(kind, FetchAdvertisement | PushAdvertisement),
            Self::LsRefs => kind == LsRefs,
            Self::Fetch => kind == Fetch,
            Self::Push => kind == Push,
            Self::BranchPush => kind == Push && !only_custom(),
            Self::CustomRefPush => only_custom() && !only_deletes(),
            Self::CustomRefDelete => only_custom() && only_deletes(),
            Self::Api => matches!(kind, Api | Compare | AccessToken),
            Self::Compare => kind == Compare,
            Self::AccessToken => kind == AccessToken,
            Self::Lfs => kind == Lfs,
            Self::LfsTransfer => kind == LfsTransfer,
            Self::SignIn => kind == SignIn,
            Self::JobLog => kind == JobLog,
        }
    }
}

/// What a fault does to a request. "The work" is the stand-in's normal handling of the request,
/// such as moving the refs of a push.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Effect {
    /// Answer this instead of doing the work.
    Answer {
        /// The HTTP status.
        status: u16,
        /// Headers to send.
        #[serde(default)]
        headers: BTreeMap<String, String>,
        /// The body.
        #[serde(default)]
        body: String,
    },
    /// Do the work, then answer with this status and nothing else.
    StatusAfterWork(u16),
    /// The hourly limit is spent: 403 with `x-ratelimit-remaining: 0`, and a reset this far ahead.
    RateLimit(#[serde(with = "milliseconds")] Duration),
    /// A secondary limit: 429 with this `retry-after`.
    SecondaryRateLimit(#[serde(with = "milliseconds")] Duration),
    /// Close the connection before the work.
    DropRequest,
    /// Do the work, then close the connection without an answer.
    DropAnswer,
    /// Do the work, and close the connection after this many bytes of the answer's body.
    CutAnswer(usize),
    /// Wait this long before the work.
    Delay(#[serde(with = "milliseconds")] Duration),
    /// Wait for [`FaultHandle::release`], then do the work, even if the client has gone by then.
    PauseBefore,
    /// Do the work, then wait for [`FaultHandle::release`] before answering.
    PauseAfter,
    /// Refuse every ref of a push with this `ng` reason.
    RefusePush(String),
    /// Do the work of a push, then report every ref as refused with this `ng` reason, such as
    /// `Internal Server Error`.
    RefusePushAfterWork(String),
    /// Refuse a push with this `unpack` reason, and each of its refs with `failed`.
    FailUnpack(String),
    /// Refuse a push as GitHub does when its workflow check runs out of time.
    WorkflowCheckTimeout,
    /// Compare's 422: the diff takes too long to generate.
    DiffTooSlow,
    /// The same words with this status. GitHub also sends them with 500 and 503.
    DiffTooSlowWith(u16),
    /// Compare's 500: the diff is unavailable under heavy load.
    DiffUnavailable,
    /// Compare also lists this path, which did not change.
    CompareExtraPath(String),
    /// Compare also lists a commit with this id.
    CompareExtraCommit(String),
}

impl Effect {
    /// An error in the REST API's format.
    pub fn error(status: u16, message: &str) -> Self {
        let headers = [("content-type".into(), "application/json; charset=utf-8".into())].into();
        Self::Answer {
            status,
            headers,
            body: json!({ "message": message, "status": status.to_string() }).to_string(),
        }
    }

    /// A 5xx answer.
    pub fn server_error(status: u16) -> Self {
        Self::error(status, "Server Error")
    }
}

/// An effect, and the requests to apply it to. By default it applies to every matching request
/// until [`FaultHandle::release`] is called.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    on: On,
    effect: Effect,
    times: Option<u64>,
    #[serde(default)]
    skip: u64,
    probability: Option<f64>,
    #[serde(default)]
    seed: u64,
    path_contains: Option<String>,
    #[serde(skip)]
    condition: Option<Condition>,
}

#[derive(Clone)]
struct Condition(Arc<dyn Fn(&Request) -> bool + Send + Sync>);

impl fmt::Debug for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Condition")
    }
}

impl Fault {
    /// Applies `effect` to every request that `on` matches.
    pub fn new(on: On, effect: Effect) -> Self {
        Self {
            on,
            effect,
            times: None,
            skip: 0,
            probability: None,
            seed: 0,
            path_contains: None,
            condition: None,
        }
    }

    /// Applies the fault to at most this many requests.
    pub fn times(self, times: u64) -> Self {
        Self { times: Some(times), ..self }
    }

    /// Leaves the first `count` matching requests unaffected.
    pub fn skip(self, count: u64) -> Self {
        Self { skip: count, ..self }
    }

    /// Applies the fault to each matching request with this probability. `seed` seeds the random
    /// choice.
    pub fn probability(self, probability: f64, seed: u64) -> Self {
        Self { probability: Some(probability), seed, ..self }
    }

    /// Applies the fault only to requests whose path or query contains `text`, such as a
    /// repository's name.
    pub fn path_contains(self, text: &str) -> Self {
        Self { path_contains: Some(text.into()), ..self }
    }

    /// Applies the fault only to requests for which `condition` is true. `condition` runs under a
    /// lock, so it must not call the stand-in.
    pub fn when(self, condition: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Self {
        Self { condition: Some(Condition(Arc::new(condition))), ..self }
    }

    fn matches(&self, request: &Request) -> bool {
        self.on.matches(request)
            && self.path_contains.as_ref().is_none_or(|text| request.path.contains(text))
            && self.condition.as_ref().is_none_or(|condition| condition.0(request))
    }
}

/// An injected fault. Dropping the handle leaves the fault in place.
#[derive(Clone, Debug, Default)]
pub struct FaultHandle {
    hits: Arc<AtomicU64>,
    released: CancellationToken,
}

impl FaultHandle {
    /// How many requests the fault has been applied to. An effect that follows the work is counted
    /// once the work is done.
    pub fn hits(&self) -> u64 {
        self.hits.load(Ordering::SeqCst)
    }

    /// Blocks until the fault has been applied to a request. Async code polls [`hits`](Self::hits)
    /// instead.
    ///
    /// # Panics
    /// If none comes within a minute.
    #[track_caller]
    pub fn wait_for_hit(&self) {
        let start = Instant::now();
        while self.hits() == 0 {
            assert!(
                start.elapsed() < Duration::from_secs(60),
                "no request met the fault within a minute"
            );
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Ends the fault, and resumes the requests that it paused.
    pub fn release(&self) {
        self.released.cancel();
    }

    pub(crate) fn count_hit(&self) {
        self.hits.fetch_add(1, Ordering::SeqCst);
    }

    pub(crate) async fn released(&self) {
        self.released.cancelled().await;
    }
}

#[derive(Default)]
pub(crate) struct Faults(Vec<(Fault, fastrand::Rng, FaultHandle)>);

impl Faults {
    pub fn add(&mut self, fault: Fault) -> FaultHandle {
        let (handle, rng) = (FaultHandle::default(), fastrand::Rng::with_seed(fault.seed));
        self.0.push((fault, rng, handle.clone()));
        handle
    }

    pub fn clear(&mut self) {
        self.0.drain(..).for_each(|(_, _, handle)| handle.release());
    }

    /// The effect and handle of the oldest fault that applies to `request`. Updates the faults'
    /// `skip` and `times` counts.
    pub fn next_effect(&mut self, request: &Request) -> Option<(Effect, FaultHandle)> {
        self.0.retain(|(_, _, handle)| !handle.released.is_cancelled());
        self.0.iter_mut().find_map(|(fault, rng, handle)| {
            if fault.times == Some(0) || !fault.matches(request) {
                return None;
            }
            if fault.skip > 0 {
                fault.skip -= 1;
                return None;
            }
            if fault.probability.is_some_and(|chance| rng.f64() >= chance) {
                return None;
            }
            fault.times = fault.times.map(|left| left - 1);
            Some((fault.effect.clone(), handle.clone()))
        })
    }
}
