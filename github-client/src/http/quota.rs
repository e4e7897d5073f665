//! GitHub's hourly quota of REST requests: what is left of it, and the reserve that a repository
//! handle may be told to leave unused.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lru::LruCache;
use reqwest::header::HeaderMap;
use tokio::time::Instant;

use crate::{Error, lock};

/// Past this many accounts, the quota of the least recently used account is forgotten.
const MAX_ACCOUNTS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
/// GitHub resets a quota every hour, so a reset time further ahead is not believed.
const MAX_SECONDS_TO_RESET: u64 = 3600;

/// An account's hourly quota of REST requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RateLimit {
    /// The number of requests that GitHub allows in an hour.
    pub limit: u64,
    /// The number of requests left until the quota is reset.
    pub remaining: u64,
}

/// The `x-ratelimit-*` headers of one answer.
#[derive(Clone, Copy)]
struct QuotaHeaders {
    rate_limit: RateLimit,
    /// The reset time as GitHub gave it, in Unix seconds. It identifies the hour.
    reset: u64,
    /// The reset time on this process's clock.
    resets_at: Instant,
    received_at: Instant,
}

impl QuotaHeaders {
    /// `None` if a header is missing or malformed, or if the headers describe another of GitHub's
    /// quotas, such as the one for search.
    fn parse(headers: &HeaderMap) -> Option<Self> {
        if headers.get("x-ratelimit-resource").is_some_and(|resource| resource != "core") {
            return None;
        }
        let number = |name| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
        let (limit, reset) = (number("x-ratelimit-limit")?, number("x-ratelimit-reset")?);
        let remaining = number("x-ratelimit-remaining")?.min(limit);
        let seconds = reset.saturating_sub_signed(jiff::Timestamp::now().as_second());
        let received_at = Instant::now();
        let resets_at = received_at + Duration::from_secs(seconds.min(MAX_SECONDS_TO_RESET));
        Some(Self { rate_limit: RateLimit { limit, remaining }, reset, resets_at, received_at })
    }

    /// Whether GitHub wrote `self` after `other`. The request for `self` was sent at `sent_at`.
    ///
    /// The answers to overlapping requests can arrive in either order. Of those, the newer answer
    /// has the later reset time, or the same reset time and fewer requests remaining.
    fn is_newer_than(&self, other: &Self, sent_at: Instant) -> bool {
        sent_at > other.received_at
            || self.reset > other.reset
            || (self.reset == other.reset && self.rate_limit.remaining < other.rate_limit.remaining)
    }

    fn current(&self) -> RateLimit {
        let RateLimit { limit, remaining } = self.rate_limit;
        let is_reset = self.resets_at <= Instant::now();
        RateLimit { limit, remaining: if is_reset { limit } else { remaining } }
    }
}

/// What is known of one account's quota.
#[derive(Default)]
struct Quota {
    latest: Option<QuotaHeaders>,
    /// Requests, from any handle, that have been sent and not yet answered.
    in_flight: u64,
}

impl Quota {
    /// Fails if no more than `percent` of the limit is left. An unknown quota passes.
    fn check_reserve(&self, percent: Option<u8>) -> Result<(), Error> {
        let (Some(latest), Some(percent)) = (self.latest, percent) else { return Ok(()) };
        let RateLimit { limit, remaining } = latest.current();
        let available = remaining.saturating_sub(self.in_flight);
        if u128::from(available) * 100 > u128::from(limit) * u128::from(percent) {
            return Ok(());
        }
        let wait = latest.resets_at.saturating_duration_since(Instant::now());
        Err(Error::Unavailable(format!(
            "The rest of the gateway's API quota is kept for checking pushes. Try again in \
             {} s.",
            wait.as_millis().div_ceil(1000).max(1)
        )))
    }
}

/// The quota of each account, shared by all of a client's repository handles.
#[derive(Clone)]
pub(crate) struct Quotas(Arc<Mutex<LruCache<String, Arc<Mutex<Quota>>>>>);

impl Default for Quotas {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(LruCache::new(MAX_ACCOUNTS))))
    }
}

impl Quotas {
    pub fn forget(&self) {
        lock(&self.0).clear();
    }
}

/// Counts the REST requests of one repository handle, and enforces the handle's reserve.
pub(crate) struct RestMeter {
    quotas: Quotas,
    account: String,
    reserve_percent: Option<u8>,
    requests: AtomicU64,
}

impl RestMeter {
    pub fn new(quotas: &Quotas, account: &str, reserve_percent: Option<u8>) -> Self {
        let (quotas, account) = (quotas.clone(), account.to_owned());
        Self { quotas, account, reserve_percent, requests: AtomicU64::new(0) }
    }

    pub fn account(&self) -> &str {
        &self.account
    }

    pub fn requests(&self) -> u64 {
        self.requests.load(Relaxed)
    }

    pub fn rate_limit(&self) -> Option<RateLimit> {
        let quota = self.known_quota()?;
        lock(&quota).latest.map(|latest| latest.current())
    }

    /// Fails if a request sent now would use the reserve.
    pub(super) fn check_reserve(&self) -> Result<(), Error> {
        self.known_quota().map_or(Ok(()), |quota| lock(&quota).check_reserve(self.reserve_percent))
    }

    /// Checks the reserve and counts a request as in flight, under one lock, so that concurrent
    /// requests cannot all take the last unit above the reserve.
    pub(super) fn start_request(&self) -> Result<InFlight<'_>, Error> {
        let quota = lock(&self.quotas.0).get_or_insert_ref(&self.account, Arc::default).clone();
        let mut locked = lock(&quota);
        locked.check_reserve(self.reserve_percent)?;
        locked.in_flight += 1;
        drop(locked);
        Ok(InFlight { meter: self, quota, sent_at: Instant::now(), was_sent: true })
    }

    fn known_quota(&self) -> Option<Arc<Mutex<Quota>>> {
        lock(&self.quotas.0).get(&self.account).cloned()
    }
}

/// A REST request that awaits its answer. Dropping this adds the request to its handle's count.
pub(super) struct InFlight<'a> {
    meter: &'a RestMeter,
    quota: Arc<Mutex<Quota>>,
    sent_at: Instant,
    was_sent: bool,
}

impl InFlight<'_> {
    /// Ends the request, and records what the answer's headers say of the quota.
    pub fn answered(self, headers: &HeaderMap) {
        let Some(new) = QuotaHeaders::parse(headers) else { return };
        let mut quota = lock(&self.quota);
        if quota.latest.is_none_or(|old| new.is_newer_than(&old, self.sent_at)) {
            quota.latest = Some(new);
        }
    }

    /// Ends a request that made no connection, and so used none of the quota.
    pub fn not_sent(mut self) {
        self.was_sent = false;
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        lock(&self.quota).in_flight -= 1;
        self.meter.requests.fetch_add(self.was_sent.into(), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(limit: u64, remaining: u64, reset: i64) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert("x-ratelimit-limit", limit.into());
        headers.insert("x-ratelimit-remaining", remaining.into());
        headers.insert("x-ratelimit-reset", reset.into());
        headers
    }

    fn in_seconds(seconds: i64) -> i64 {
        jiff::Timestamp::now().as_second() + seconds
    }

    fn meter(reserve_percent: Option<u8>) -> RestMeter {
        RestMeter::new(&Quotas::default(), "acme", reserve_percent)
    }

    fn remaining(meter: &RestMeter) -> Option<u64> {
        meter.rate_limit().map(|rate_limit| rate_limit.remaining)
    }

    #[test]
    fn overlapping_answers_give_the_same_result_in_either_order() {
        let reset = in_seconds(60);
        for (older, newer, expected) in [
            (headers(100, 8, reset), headers(100, 7, reset), 7),
            (headers(100, 1, reset), headers(100, 99, reset + 3600), 99),
        ] {
            for answers in [[&older, &newer], [&newer, &older]] {
                let meter = meter(None);
                let requests = answers.map(|answer| (meter.start_request().unwrap(), answer));
                requests.into_iter().for_each(|(request, answer)| request.answered(answer));
                assert_eq!(remaining(&meter), Some(expected));
            }
        }
    }

    #[test]
    fn the_answer_to_a_later_request_is_believed_whatever_its_reset_time() {
        let meter = meter(None);
        meter.start_request().unwrap().answered(&headers(100, 1, in_seconds(600)));
        std::thread::sleep(Duration::from_millis(1));
        meter.start_request().unwrap().answered(&headers(100, 50, in_seconds(60)));
        assert_eq!(remaining(&meter), Some(50));
    }

    #[test]
    fn the_whole_limit_remains_after_the_reset_time() {
        let meter = meter(Some(50));
        meter.start_request().unwrap().answered(&headers(100, 0, in_seconds(-1)));
        assert_eq!((remaining(&meter), meter.check_reserve()), (Some(100), Ok(())));
    }

    #[test]
    fn extreme_and_unusable_headers_are_harmless() {
        let meter = meter(Some(u8::MAX));
        let mut search = headers(30, 29, in_seconds(60));
        search.insert("x-ratelimit-resource", "search".parse().unwrap());
        for unusable in [HeaderMap::new(), headers(100, 5, -1), search] {
            meter.start_request().unwrap().answered(&unusable);
            assert_eq!(meter.rate_limit(), None);
        }
        meter.start_request().unwrap().answered(&headers(u64::MAX, u64::MAX, i64::MAX));
        let refusal = meter.check_reserve().unwrap_err().to_string();
        let seconds = refusal.split(' ').find_map(|word| word.parse::<u64>().ok());
        assert!(matches!(seconds, Some(3500..=3600)), "{refusal}");
    }

    #[test]
    fn an_abandoned_request_is_counted_and_one_never_sent_is_not() {
        let meter = meter(Some(50));
        meter.start_request().unwrap().answered(&headers(10, 6, in_seconds(600)));
        let abandoned = meter.start_request().unwrap();
        assert!(meter.start_request().is_err());
        drop(abandoned);
        meter.start_request().unwrap().not_sent();
        assert_eq!(meter.requests(), 2);
    }

    #[test]
    fn only_the_most_recently_used_accounts_are_remembered() {
        let quotas = Quotas::default();
        let meter = |account: usize| RestMeter::new(&quotas, &account.to_string(), None);
        for account in 0..=MAX_ACCOUNTS.get() {
            meter(account).start_request().unwrap().answered(&headers(9, 8, in_seconds(600)));
        }
        assert_eq!((remaining(&meter(0)), remaining(&meter(1))), (None, Some(8)));
    }
}
