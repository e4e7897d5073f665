//! Where the overview's bars and labels go. Every place is a percentage, so that a plot takes any width and its
//! text keeps its size.

use std::fmt;

use jiff::Timestamp;

use crate::domain::{
    Time,
    push::Status,
    stats::{Interval, RuleStats, Stats},
    time::{DAY, HOUR},
};

/// As many labels of times as fit on a phone.
const TIME_LABELS: usize = 4;
/// The share of its interval's width that a bar takes.
const BAR_WIDTH: f64 = 0.8;

/// The states that are plotted as one, from the bottom up: a CSS class, a name, and the states.
const OUTCOMES: [(&str, &str, &[Status]); 6] = [
    ("landed", "Landed", &[Status::Landed]),
    ("waiting", "Waiting", &[Status::Reviewing, Status::Held, Status::Landing]),
    ("refused", "Refused", &[Status::Refused]),
    ("rejected", "Rejected", &[Status::Rejected]),
    ("failed", "Failed or stale", &[Status::Failed, Status::Stale]),
    ("undecided", "Ended undecided", &[Status::Expired, Status::Superseded, Status::Cancelled]),
];

#[derive(Clone, Copy)]
pub(super) struct Percent(f64);

impl Percent {
    fn of(part: u64, whole: u64) -> Self {
        Self(100.0 * part as f64 / whole.max(1) as f64)
    }

    /// The same place, counted from the other end.
    fn flipped(self) -> Self {
        Self(100.0 - self.0)
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}%", self.0)
    }
}

/// One part of a stacked bar.
pub(super) struct Segment {
    pub class: &'static str,
    pub name: &'static str,
    pub count: u64,
    /// From the bar's base.
    pub start: Percent,
    pub length: Percent,
}

impl Segment {
    /// For an upright bar: how far it is from the plot's top.
    pub fn top(&self) -> Percent {
        Percent(self.start.0 + self.length.0).flipped()
    }
}

/// A bar whose full length stands for `scale`.
fn stack(
    parts: impl IntoIterator<Item = (&'static str, &'static str, u64)>,
    scale: u64,
) -> Vec<Segment> {
    let mut below = 0;
    let segment = |(class, name, count)| {
        let (start, length) = (Percent::of(below, scale), Percent::of(count, scale));
        below += count;
        Segment { class, name, count, start, length }
    };
    parts.into_iter().map(segment).collect()
}

pub(super) struct Column {
    /// The start of its interval.
    pub time: String,
    pub left: Percent,
    pub middle: Percent,
    pub has_label: bool,
    /// One for each outcome.
    pub segments: Vec<Segment>,
}

pub(super) struct Timeline {
    /// What one column stands for, such as "day".
    pub interval: String,
    /// The whole period, for the legend.
    pub totals: Vec<Segment>,
    pub columns: Vec<Column>,
    pub width: Percent,
    /// Each line of the grid: how far it is from the top, and its count.
    pub grid: Vec<(Percent, String)>,
}

impl Timeline {
    pub fn of(stats: &Stats) -> Self {
        let outcomes = |counts: &std::collections::BTreeMap<Status, u64>| {
            OUTCOMES.map(|(class, name, states)| {
                (class, name, states.iter().filter_map(|state| counts.get(state)).sum())
            })
        };
        let highest = stats.timeline.iter().map(|it| it.pushes.values().sum()).max().unwrap_or(0);
        let step = grid_step(highest);
        let (lines, count) = (highest.div_ceil(step).max(1), stats.timeline.len());
        let (scale, slot) = (lines * step, 100.0 / count as f64);
        let (format, interval) = match stats.interval_seconds {
            seconds if seconds == HOUR.as_secs() => ("%a %H:%M", "hour".to_owned()),
            seconds if seconds == DAY.as_secs() => ("%-d %b", "day".to_owned()),
            seconds => ("%-d %b %y", format!("{} days", seconds / DAY.as_secs())),
        };
        let every = count.div_ceil(TIME_LABELS);
        let column = |(place, Interval { start, pushes }): (usize, &Interval)| Column {
            time: in_utc(*start, format),
            left: Percent(slot * (place as f64 + (1.0 - BAR_WIDTH) / 2.0)),
            middle: Percent(slot * (place as f64 + 0.5)),
            // Not the last of many, whose label would reach past the plot.
            has_label: place % every == 0 && (every == 1 || place + every / 2 < count),
            segments: stack(outcomes(pushes), scale),
        };
        let line = |n| (Percent::of(n, lines).flipped(), abbreviated(n * step));
        Self {
            interval,
            totals: stack(outcomes(&stats.pushes), stats.total()),
            columns: stats.timeline.iter().enumerate().map(column).collect(),
            width: Percent(slot * BAR_WIDTH),
            grid: (0..=lines).map(line).collect(),
        }
    }
}

fn in_utc(time: Time, format: &str) -> String {
    Timestamp::from_millisecond(time.millis()).unwrap_or_default().strftime(format).to_string()
}

/// The smallest of 1, 2, 5, 10, 20, … that reaches `highest` in four steps.
fn grid_step(highest: u64) -> u64 {
    let mut steps = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    steps.find(|step| 4 * step >= highest).unwrap_or(highest)
}

/// For the grid's round numbers.
fn abbreviated(count: u64) -> String {
    match count {
        1_000_000.. => format!("{}M", count as f64 / 1e6),
        1_000.. => format!("{}k", count as f64 / 1e3),
        _ => count.to_string(),
    }
}

pub(super) struct RuleBars<'a> {
    pub stats: &'a RuleStats,
    /// Against the rule that held most.
    pub holds: Vec<Segment>,
    /// Against the longest median wait.
    pub wait: Percent,
}

impl<'a> RuleBars<'a> {
    pub fn all_of(stats: &'a Stats) -> Vec<Self> {
        let most = stats.rules.iter().map(|rule| rule.held).max().unwrap_or(0);
        let longest = stats.rules.iter().filter_map(|rule| rule.median_wait_seconds).max();
        let bars = |stats: &'a RuleStats| {
            let parts = [
                ("landed", "approved", stats.approved),
                ("rejected", "rejected", stats.rejected),
                ("waiting", "waiting", stats.waiting),
                (
                    "undecided",
                    "ended undecided",
                    stats.held - stats.approved - stats.rejected - stats.waiting,
                ),
            ];
            let holds = stack(parts.into_iter().filter(|part| part.2 > 0), most);
            let wait = Percent::of(stats.median_wait_seconds.unwrap_or(0), longest.unwrap_or(0));
            Self { stats, holds, wait }
        };
        stats.rules.iter().map(bars).collect()
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;
    use crate::domain::stats::HourCount;

    #[test]
    fn every_state_is_in_one_outcome() {
        let mut states = OUTCOMES.map(|(_, _, states)| states).concat();
        states.sort();
        assert_eq!(states, Vec::from_iter(Status::iter()));
    }

    #[test]
    fn bars_stack_up_to_a_round_scale() {
        let now: Time = "2026-03-09T10:30Z".parse().unwrap();
        let count = |state, count| HourCount { start: now, state, count };
        let hours = vec![count(Status::Landed, 900), count(Status::Held, 300)];
        let plot = Timeline::of(&Stats::new(now - 7 * DAY, now, hours, Vec::new()));
        let grid = Vec::from_iter(plot.grid.iter().map(|(at, count)| format!("{count} {at}")));
        assert_eq!(grid, ["0 100.00%", "500 66.67%", "1k 33.33%", "1.5k 0.00%"]);
        let today = plot.columns.last().unwrap();
        let places = today.segments[..2].iter().map(|it| format!("{} {}", it.top(), it.length));
        assert_eq!(Vec::from_iter(places), ["40.00% 60.00%", "20.00% 20.00%"]);
        let labels = plot.columns.iter().filter(|it| it.has_label).map(|it| &it.time);
        assert_eq!(Vec::from_iter(labels), ["2 Mar", "4 Mar", "6 Mar", "8 Mar"]);
    }
}
