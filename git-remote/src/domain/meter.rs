//! A mission's limits over time.

use std::time::Duration;

use pack_review::Limits;

use super::{
    Kind, Result, Time, text,
    time::{DAY, HOUR},
};

const MINUTE: Duration = Duration::from_secs(60);

/// A window opens at a meter's first use, and the count starts again when the window closes.
#[derive(Clone, Copy)]
pub(crate) struct Meter {
    pub name: &'static str,
    pub limit: u64,
    window: Duration,
}

/// How much of a meter has been used in the window that opened at `started_at`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Usage {
    pub started_at: Time,
    pub used: u64,
}

impl Meter {
    /// Fetches, LFS batches and MCP calls. Each can add an audit entry, so they need a bound.
    pub const REQUESTS: Self = Self { name: "requests_per_minute", limit: 12_000, window: MINUTE };
    /// A flood of pushes past a limit must not fill the database with refusals.
    pub const RECORDED_REFUSALS: Self =
        Self { name: "recorded_refusals", limit: 60, window: MINUTE };
    /// Comments, edits and reruns. GitHub lets all missions together create 80 things a minute and 500 an hour.
    pub const WRITES: [Self; 2] = [
        Self { name: "github_writes_per_minute", limit: 40, window: MINUTE },
        Self { name: "github_writes_per_hour", limit: 100, window: HOUR },
    ];
    /// Each rerun costs minutes of CI.
    pub const RERUNS: Self = Self { name: "reruns_per_hour", limit: 20, window: HOUR };
    const LFS_BYTES: &str = "lfs_bytes_per_day";

    pub fn pushes(limits: &Limits) -> [Self; 2] {
        [
            Self { name: "pushes_per_minute", limit: limits.pushes_per_minute, window: MINUTE },
            Self { name: "pushes_per_day", limit: limits.pushes_per_day, window: DAY },
        ]
    }

    pub fn lfs_bytes(limits: &Limits) -> Self {
        Self { name: Self::LFS_BYTES, limit: limits.lfs_bytes_per_day, window: DAY }
    }

    /// One mission's tools may use a fifth of the hourly REST quota that all missions share.
    pub fn github_requests(quota: u64) -> Self {
        Self { name: "github_requests_per_hour", limit: quota.div_ceil(5), window: HOUR }
    }

    /// One mission's pushes may use half of that quota, at one request for each tip that is compared.
    pub fn compares(quota: u64) -> Self {
        Self { name: "compares_per_hour", limit: quota.div_ceil(2), window: HOUR }
    }

    /// For a limit that comes from an assumed quota. Usage above that limit was admitted under a larger quota,
    /// which this process has yet to hear of, so nothing is refused until it has.
    pub fn unless_outgrown(self, usage: Usage) -> Self {
        if usage.used > self.limit { Self { limit: u64::MAX, ..self } } else { self }
    }

    /// The usage in the window that is open at `now`.
    pub fn usage(self, stored: Option<Usage>, now: Time) -> Usage {
        let open = stored.filter(|usage| now < self.resets_at(*usage));
        open.unwrap_or(Usage { started_at: now, used: 0 })
    }

    pub fn resets_at(self, usage: Usage) -> Time {
        usage.started_at + self.window
    }

    /// Adds `amount`, or refuses with the total, the limit and when to retry.
    pub fn spend(self, usage: Usage, amount: u64, now: Time) -> Result<Usage> {
        let total = usage.used.saturating_add(amount);
        if total <= self.limit {
            return Ok(Usage { used: total, ..usage });
        }
        let (name, resets_at) = (self.name, self.resets_at(usage));
        let [total, limit] = [total, self.limit]
            .map(|n| if name == Self::LFS_BYTES { text::size(n) } else { n.to_string() });
        let wait =
            humantime::format_duration(Duration::from_secs(resets_at.since(now).as_secs() + 1));
        Err(Kind::Limit.error(format!(
            "This would make {total} where the mission's {name} is {limit}. Retry in {wait}, at {resets_at}."
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_meter_refuses_past_its_limit_until_its_window_closes() {
        let (meter, start) = (Meter::github_requests(11), Time::from_millis(0));
        let full = meter.spend(meter.usage(None, start), 3, start).unwrap();
        let late = start + (HOUR - MINUTE);
        let refusal = meter.spend(meter.usage(Some(full), late), 1, late).unwrap_err().message;
        assert!(
            refusal.contains("make 4 where") && refusal.contains("Retry in 1m 1s"),
            "{refusal}"
        );
        assert_eq!(
            meter.usage(Some(full), start + HOUR),
            Usage { started_at: start + HOUR, used: 0 }
        );
    }
}
