//! What became of the pushes that arrived in a period.

mod holds;

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;
use utoipa::ToSchema;

pub(crate) use holds::{HoldGroup, HoldOutcome, RuleStats};

use super::{
    Kind, Result, Time, audit,
    push::Status,
    time::{DAY, HOUR},
};

pub(crate) const DEFAULT_SINCE: &str = "7d";
/// A timeline has at most one interval more than this.
const INTERVALS: u64 = 60;

/// Each push counts at the time when it arrived, in the state that it has now.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Stats {
    pub since: Time,
    pub until: Time,
    /// A count for each state.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub pushes: BTreeMap<Status, u64>,
    /// The rules that held a push, those that held most first.
    pub rules: Vec<RuleStats>,
    /// The length of each interval of `timeline`: an hour, or a number of days.
    pub interval_seconds: u64,
    /// The period in at most 61 intervals, oldest first. The first and the last are usually incomplete.
    pub timeline: Vec<Interval>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Interval {
    /// A full hour or a midnight, in UTC.
    pub start: Time,
    /// A count for each state.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub pushes: BTreeMap<Status, u64>,
}

/// How many of the pushes that arrived in one hour are in one state.
pub(crate) struct HourCount {
    pub start: Time,
    pub state: Status,
    pub count: u64,
}

/// The start of a period that ends now, from a date, a time, or how long ago.
pub(crate) fn since(typed: Option<&str>, now: Time) -> Result<Time> {
    let since = *audit::span(typed.unwrap_or(DEFAULT_SINCE), now)?.start();
    if since > now {
        return Err(Kind::Invalid.error(format!(
            "{since} is in the future. Give an earlier time, or how long ago, like 7d."
        )));
    }
    Ok(since.max(Time::from_millis(0)))
}

/// An hour, a day, or else the fewest weeks that divide the period into few enough intervals.
fn interval_of(period: Duration) -> u64 {
    let (least, week) = (period.as_secs() / INTERVALS + 1, 7 * DAY.as_secs());
    let short = [HOUR, DAY].map(|it| it.as_secs()).into_iter().find(|&it| it >= least);
    short.unwrap_or(least.next_multiple_of(week))
}

impl Stats {
    pub fn new(since: Time, until: Time, hours: Vec<HourCount>, holds: Vec<HoldGroup>) -> Self {
        let zeros = || BTreeMap::from_iter(Status::iter().map(|state| (state, 0)));
        let interval_seconds = interval_of(until.since(since));
        let length = interval_seconds as i64 * 1000;
        // Weeks count from the period's first day.
        let first = since.millis() - since.millis() % length.min(DAY.as_millis() as i64);
        let starts = (first..=until.millis().max(first)).step_by(length as usize);
        let interval = |start| Interval { start: Time::from_millis(start), pushes: zeros() };
        let (mut pushes, mut timeline) = (zeros(), Vec::from_iter(starts.map(interval)));
        for HourCount { start, state, count } in hours {
            // Another replica's clock may be ahead.
            let place =
                (((start.millis() - first).max(0) / length) as usize).min(timeline.len() - 1);
            for counts in [&mut pushes, &mut timeline[place].pushes] {
                *counts.entry(state).or_default() += count;
            }
        }
        Self { since, until, pushes, rules: RuleStats::gather(holds), interval_seconds, timeline }
    }

    pub fn total(&self) -> u64 {
        self.pushes.values().sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stats(typed: &str, hours: &[&str]) -> Stats {
        let now = "2026-03-09T10:30Z".parse().unwrap();
        let count = |hour: &&str| HourCount {
            start: hour.parse().unwrap(),
            state: Status::Landed,
            count: 2,
        };
        Stats::new(
            since(Some(typed), now).unwrap(),
            now,
            hours.iter().map(count).collect(),
            Vec::new(),
        )
    }

    #[test]
    fn each_hour_counts_in_its_interval_and_empty_intervals_are_kept() {
        let hours =
            ["2026-03-02T10:00Z", "2026-03-02T23:00Z", "2026-03-03T00:00Z", "2026-03-10T00:00Z"];
        let week = stats("7d", &hours);
        let landed = Vec::from_iter(week.timeline.iter().map(|it| it.pushes[&Status::Landed]));
        assert_eq!((landed, week.total()), (vec![4, 2, 0, 0, 0, 0, 0, 2], 8));
        assert_eq!(week.timeline[0].start.to_string(), "2026-03-02T00:00:00Z");
        assert_eq!(week.pushes[&Status::Failed], 0);
    }

    #[test]
    fn a_period_of_any_length_has_a_bounded_timeline() {
        for (typed, hours) in [("1s", 1), ("2d", 1), ("60h", 24), ("59d", 24), ("90d", 168)] {
            assert_eq!(stats(typed, &[]).interval_seconds, hours * 3600, "{typed}");
        }
        for typed in ["1s", "59h", "60h", "60d", "419d", "420d", "100y", "0001-01-01"] {
            assert!(
                (1..=INTERVALS as usize + 1).contains(&stats(typed, &[]).timeline.len()),
                "{typed}"
            );
        }
    }

    #[test]
    fn a_period_cannot_start_in_the_future() {
        let error = since(Some("2027-01-01"), "2026-03-09T10:30Z".parse().unwrap()).unwrap_err();
        assert!(error.message.contains("in the future"));
    }
}
