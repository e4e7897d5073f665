//! The limits that all calls share: how many run at once, and pauses that GitHub has asked for.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use reqwest::header::HeaderMap;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::{Rejection, Service};
use crate::lock;

/// The pause that GitHub's documentation asks for when a rate-limit answer gives no time.
const DEFAULT_PAUSE_SECONDS: i64 = 60;
/// GitHub's longest rate-limit period is an hour.
const MAX_PAUSE_SECONDS: i64 = 3600;

/// A request holds one of its service's permits until the headers of its answer arrive. The permits
/// add up to less than GitHub's limit of 100 concurrent requests.
pub(super) struct Throttle {
    git: Semaphore,
    rest: Semaphore,
    lfs: Semaphore,
    pauses: Mutex<HashMap<(Service, String), Instant>>,
}

impl Default for Throttle {
    fn default() -> Self {
        let (git, rest, lfs) = (Semaphore::new(48), Semaphore::new(32), Semaphore::new(16));
        Self { git, rest, lfs, pauses: Mutex::default() }
    }
}

impl Throttle {
    pub async fn permit(&self, service: Service) -> SemaphorePermit<'_> {
        let permits = match service {
            Service::Git => &self.git,
            Service::Rest => &self.rest,
            Service::Lfs => &self.lfs,
        };
        permits.acquire().await.expect("the semaphore is never closed")
    }

    pub fn pause(&self, service: Service, account: &str, length: Duration) {
        let (now, mut pauses) = (Instant::now(), lock(&self.pauses));
        pauses.retain(|_, until| *until > now);
        let until = pauses.entry((service, account.to_owned())).or_insert(now);
        *until = (now + length).max(*until);
    }

    pub fn end_pauses(&self) {
        lock(&self.pauses).clear();
    }

    /// How much longer requests to `service` must wait for this account, if they are paused.
    pub fn remaining_pause(&self, service: Service, account: &str) -> Option<Duration> {
        let until = *lock(&self.pauses).get(&(service, account.to_owned()))?;
        until.checked_duration_since(Instant::now())
    }
}

/// The pause that a rejection asks for, if it is a rate limit. `now` is in Unix seconds.
pub(super) fn rate_limit(rejection: &Rejection, headers: &HeaderMap, now: i64) -> Option<Duration> {
    if !matches!(rejection.status, 403 | 429) {
        return None;
    }
    let number = |name| headers.get(name)?.to_str().ok()?.trim().parse::<i64>().ok();
    let spent = number("x-ratelimit-remaining") == Some(0);
    let reset = number("x-ratelimit-reset").filter(|_| spent).map(|at| at.saturating_sub(now));
    let limited = spent || rejection.status == 429 || rejection.mentions("rate limit");
    let seconds = number("retry-after").or(reset).or(limited.then_some(DEFAULT_PAUSE_SECONDS))?;
    Some(Duration::from_secs(seconds.clamp(1, MAX_PAUSE_SECONDS).unsigned_abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(status: u16, message: &str, headers: &[(&'static str, &str)]) -> Option<u64> {
        let headers = headers.iter().map(|(k, v)| (k.parse().unwrap(), v.parse().unwrap()));
        let rejection = Rejection { status, message: message.into() };
        rate_limit(&rejection, &headers.collect(), 1000).map(|pause| pause.as_secs())
    }

    #[test]
    fn both_kinds_of_limit_are_read() {
        let reset = ("x-ratelimit-reset", "1090");
        let (spent, left) = (("x-ratelimit-remaining", "0"), ("x-ratelimit-remaining", "7"));
        assert_eq!(pause(403, "", &[spent, reset]), Some(90));
        assert_eq!(pause(403, "", &[("retry-after", "3"), spent, reset]), Some(3));
        assert_eq!(
            pause(403, "You have exceeded a secondary rate limit", &[left, reset]),
            Some(60)
        );
        assert_eq!(pause(429, "", &[]), Some(60));
        assert_eq!(pause(429, "", &[spent, ("x-ratelimit-reset", "5")]), Some(1));
        assert_eq!(pause(429, "", &[("retry-after", "99999999999")]), Some(3600));
        assert_eq!(pause(403, "Resource not accessible by integration", &[left, reset]), None);
        assert_eq!(pause(404, "", &[spent, reset]), None);
    }
}
