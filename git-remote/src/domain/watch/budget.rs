//! The watcher's share of the REST quota. Ref listings are git requests, and use none of it.
//!
//! The watcher may make a twelfth of the hourly quota's requests, at an even rate, and may run ahead
//! of that rate by a hundredth. The rest of a tenth is left for its tokens. The less a request is
//! needed, the less far ahead it may be made.

use std::time::Duration;

use crate::domain::{RepoName, Time, time::HOUR, token};

/// A repository's activity is read in place of its listing at most once in this many looks.
const LOOKS_PER_ROUTINE_READ: u32 = 4;

/// Why the watcher wants to make a REST request. The number is the quarters of the lead that it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// Nothing is known to have changed, and a move may have come and gone.
    Routine = 1,
    /// Some branch has moved.
    Changed = 2,
    /// It has waited for long, or a report waits for the answer.
    Overdue = 3,
    /// A listing shows a bypass, and the answer may say who made it.
    Bypass = 4,
}

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub hourly_quota: u32,
}

impl Budget {
    fn interval(self) -> Duration {
        (HOUR * 12 / self.hourly_quota.max(12)).max(Duration::from_millis(1))
    }

    /// The requests so far are paid for at `paid_until`. Returns that time after one more, if it is allowed.
    pub fn spend(self, need: Need, paid_until: Time, now: Time) -> Option<Time> {
        let lead = self.interval() * (self.hourly_quota / 100) * need as u32 / 4;
        (paid_until.since(now) <= lead).then(|| self.charge(paid_until, now, 1))
    }

    /// Counts requests that have been made already.
    pub fn charge(self, paid_until: Time, now: Time, requests: u32) -> Time {
        paid_until.max(now) + self.interval() * requests
    }

    /// The need to read the activity of one of `repositories`, which was last read `age` ago, whatever has changed.
    ///
    /// Overdue reads take at most half of the budget, so busy repositories cannot keep any other from its turn.
    pub fn need_by_age(self, age: Duration, every: Duration, repositories: u32) -> Option<Need> {
        let is_overdue = age >= self.interval().saturating_mul(repositories.saturating_mul(2));
        let need = if is_overdue { Need::Overdue } else { Need::Routine };
        (age >= every.saturating_mul(LOOKS_PER_ROUTINE_READ)).then_some(need)
    }
}

/// The first time after `now` for a look at the repository. Each has its own place in the period, so that
/// looks are spread out. In a burst, those that come first would take the whole budget.
pub(crate) fn next_look(repository: &RepoName, every: Duration, now: Time) -> Time {
    let place = i64::from_str_radix(&token::digest(repository.as_str())[..12], 16).unwrap_or(0);
    let period = (every.as_millis() as i64).max(1);
    Time::from_millis(now.millis() + period - (now.millis() + place) % period)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: Budget = Budget { hourly_quota: 5000 };

    #[test]
    fn no_hour_has_a_tenth_of_the_quota_and_the_lead_is_kept_for_bypasses() {
        let spent_in_an_hour = |need| {
            let (mut paid_until, mut spent) = (Time::from_millis(0), 0);
            for now in (0..3_600_000).step_by(100).map(Time::from_millis) {
                while let Some(later) = BUDGET.spend(need, paid_until, now) {
                    (paid_until, spent) = (later, spent + 1);
                }
            }
            (spent, paid_until)
        };
        assert_eq!(spent_in_an_hour(Need::Bypass).0, 467);
        let (spent, paid_until) = spent_in_an_hour(Need::Changed);
        assert_eq!(spent, 442);
        assert!(BUDGET.spend(Need::Bypass, paid_until, Time::from_millis(3_600_000)).is_some());
    }

    #[test]
    fn every_repository_has_its_turn_while_others_keep_changing() {
        let (every, start) = (Duration::from_secs(300), Time::from_millis(0));
        let first_look = |n| next_look(&format!("acme/{n}").parse().unwrap(), every, start);
        let mut repositories = Vec::from_iter((0..1000).map(|n| (first_look(n), n < 500, start)));
        repositories.sort();
        let (mut paid_until, mut longest) = (start, Duration::ZERO);
        for round in 0..24 * 12 {
            for (first_look, keeps_changing, read_at) in &mut repositories {
                let now = *first_look + every * round;
                let by_age = BUDGET.need_by_age(now.since(*read_at), every, 1000);
                let mut needs = by_age.into_iter().chain(keeps_changing.then_some(Need::Changed));
                longest = longest.max(now.since(*read_at));
                if let Some(later) = needs.find_map(|need| BUDGET.spend(need, paid_until, now)) {
                    (paid_until, *read_at) = (later, now);
                }
            }
        }
        assert!(longest < 8 * HOUR, "{longest:?}");
    }
}
