//! The hourly quota of REST requests, and the limits on creating content. As at GitHub, each user and each App
//! installation has its own.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde::Serialize;

use crate::{
    Backend, Switches,
    access::Account,
    reply::{Reply, seconds_since_epoch},
    state::lock,
};

/// More requests than the stand-in can serve in an hour.
const DEFAULT_LIMIT: u64 = 1_000_000_000;
const HOUR: Duration = Duration::from_secs(3600);
const MINUTE: Duration = Duration::from_secs(60);

impl Backend {
    /// Allows each user and each App installation `limit` REST requests an hour, and starts a new
    /// hour. Requests past the limit get GitHub's 403. By default the limit is too high to reach.
    ///
    /// The limit does not apply to an App's own requests, such as minting a token. A request for
    /// `rate_limit`, or one that a fault answers without doing the work, is not counted.
    pub fn set_rest_quota(&self, limit: u64) {
        let mut quotas = lock(&self.state.quotas);
        quotas.limit = limit;
        quotas.start_hour();
    }
}

/// One account's quota at one moment, with the fields of GitHub's `rate_limit` answer.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct RateLimit {
    limit: u64,
    remaining: u64,
    used: u64,
    /// When the hour ends, in Unix seconds.
    reset: u64,
}

impl RateLimit {
    /// The same quota with nothing left, to be reset after `reset_in`.
    pub fn spent(self, reset_in: Duration) -> Self {
        Self { remaining: 0, used: self.limit, reset: seconds_since_epoch(reset_in), ..self }
    }

    pub fn add_headers(self, reply: Reply) -> Reply {
        reply
            .header("x-ratelimit-limit", self.limit)
            .header("x-ratelimit-remaining", self.remaining)
            .header("x-ratelimit-used", self.used)
            .header("x-ratelimit-reset", self.reset)
            .header("x-ratelimit-resource", "core")
    }

    /// GitHub's answer to a request past the limit.
    pub fn refusal(self) -> Reply {
        self.add_headers(Reply::error(403, "API rate limit exceeded."))
    }
}

pub(crate) struct Quotas {
    limit: u64,
    /// When the current hour ends, in Unix seconds.
    reset: u64,
    /// The requests of this hour. `None` stands for all that came without a valid access token.
    used: HashMap<Option<Account>, u64>,
    /// When each account created content in the last hour.
    creations: HashMap<Account, Vec<Instant>>,
}

impl Default for Quotas {
    fn default() -> Self {
        Self { limit: DEFAULT_LIMIT, reset: 0, used: HashMap::new(), creations: HashMap::new() }
    }
}

impl Quotas {
    pub fn rate_limit(&mut self, account: &Option<Account>) -> RateLimit {
        if self.reset <= seconds_since_epoch(Duration::ZERO) {
            self.start_hour();
        }
        let limit = if account.is_some() { self.limit } else { DEFAULT_LIMIT };
        let used = self.used.get(account).copied().unwrap_or(0);
        RateLimit { limit, remaining: limit.saturating_sub(used), used, reset: self.reset }
    }

    /// Counts one request and returns what is left, or returns GitHub's refusal.
    pub fn count_request(&mut self, account: &Option<Account>) -> Result<RateLimit, Reply> {
        let before = self.rate_limit(account);
        if before.remaining == 0 {
            return Err(before.refusal());
        }
        self.used.insert(account.clone(), before.used + 1);
        Ok(RateLimit { remaining: before.remaining - 1, used: before.used + 1, ..before })
    }

    /// Counts one request that creates content, or returns GitHub's secondary rate limit.
    pub fn count_creation(&mut self, account: &Account, switches: &Switches) -> Result<(), Reply> {
        let times = self.creations.entry(account.clone()).or_default();
        times.retain(|at| at.elapsed() < HOUR);
        let limits =
            [(switches.max_creations_per_minute, MINUTE), (switches.max_creations_per_hour, HOUR)];
        let is_reached = |(limit, window): (Option<usize>, Duration)| {
            limit.is_some_and(|it| times.iter().filter(|at| at.elapsed() < window).count() >= it)
        };
        if limits.into_iter().any(is_reached) {
            let message = "You have exceeded a secondary rate limit on content creation.";
            return Err(Reply::error(403, message).header("retry-after", MINUTE.as_secs()));
        }
        times.push(Instant::now());
        Ok(())
    }

    fn start_hour(&mut self) {
        // Clients tell hours apart by their reset times, so two hours must not end in one second.
        self.reset = seconds_since_epoch(HOUR).max(self.reset + 1);
        self.used.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_quota_is_restored_when_the_hour_ends() {
        let mut quotas = Quotas { limit: 1, ..Quotas::default() };
        let account = Some(Account::Installation(1));
        assert!(quotas.count_request(&account).is_ok());
        assert!(quotas.count_request(&account).is_err());
        quotas.reset = seconds_since_epoch(Duration::ZERO);
        assert!(quotas.count_request(&account).is_ok());
    }
}
