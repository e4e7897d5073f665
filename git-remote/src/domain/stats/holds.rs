//! What became of holds, rule by rule.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::push::{Push, Status};

/// A rule is called always approved from this many approvals on.
pub(crate) const ENOUGH_APPROVALS: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum HoldOutcome {
    /// It got all its approvals, whether or not GitHub then took it, and was not called back.
    Approved,
    Rejected,
    Waiting,
    /// It ended in another way: it expired, or was superseded, cancelled or refused, even after its approval.
    Undecided,
}

impl HoldOutcome {
    /// `None` for a push that was never held. With a decision comes how long the push waited for it.
    pub fn of(push: &Push) -> Option<(Self, Option<Duration>)> {
        let last_vote = push.state.hold()?.votes.iter().map(|vote| vote.at).max();
        let wait = last_vote.map(|at| at.since(push.created_at));
        Some(match (push.status(), wait) {
            (Status::Held, _) => (Self::Waiting, None),
            (Status::Rejected, Some(_)) => (Self::Rejected, wait),
            (Status::Landing | Status::Landed | Status::Stale | Status::Failed, Some(_)) => {
                (Self::Approved, wait)
            }
            _ => (Self::Undecided, None),
        })
    }
}

/// Some holds of one rule that had the same outcome.
pub(crate) struct HoldGroup {
    pub rule: String,
    pub outcome: HoldOutcome,
    pub count: u64,
    /// In seconds, one for each hold that was decided.
    pub waits: Vec<u64>,
}

/// The holds of one rule. A push that several rules held counts for each of them.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct RuleStats {
    pub rule: String,
    /// All of them. Those that are not approved, rejected or waiting ended without a decision.
    pub held: u64,
    pub approved: u64,
    pub rejected: u64,
    pub waiting: u64,
    /// From a push's arrival to the vote that approved or rejected it. Null if none was decided.
    pub median_wait_seconds: Option<u64>,
    /// At least 10 were approved, and none was rejected.
    pub always_approved: bool,
}

impl RuleStats {
    /// One for each rule, those that held most first.
    pub(super) fn gather(groups: Vec<HoldGroup>) -> Vec<Self> {
        let mut rules = BTreeMap::<String, (Self, Vec<u64>)>::new();
        for group in groups {
            let (stats, waits) = rules.entry(group.rule).or_default();
            stats.held += group.count;
            match group.outcome {
                HoldOutcome::Approved => stats.approved += group.count,
                HoldOutcome::Rejected => stats.rejected += group.count,
                HoldOutcome::Waiting => stats.waiting += group.count,
                HoldOutcome::Undecided => {}
            }
            waits.extend(group.waits);
        }
        let mut all = Vec::from_iter(rules.into_iter().map(|(rule, (stats, waits))| Self {
            rule,
            median_wait_seconds: median(waits),
            always_approved: stats.approved >= ENOUGH_APPROVALS && stats.rejected == 0,
            ..stats
        }));
        all.sort_by_key(|stats| Reverse(stats.held));
        all
    }

    /// The share of the decided holds that were approved. It is rounded down, so 100% means all.
    pub fn share_approved(&self) -> Option<String> {
        let percent = (100 * self.approved).checked_div(self.approved + self.rejected)?;
        Some(format!("{percent}%"))
    }

    /// The median wait in its two largest units, such as "2h 5m".
    pub fn wait(&self) -> Option<String> {
        let seconds = self.median_wait_seconds?;
        let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
        Some(match (days, hours, minutes) {
            (0, 0, 0) => format!("{seconds}s"),
            (0, 0, _) => format!("{minutes}m {}s", seconds % 60),
            (0, _, _) => format!("{hours}h {}m", minutes % 60),
            _ => format!("{days}d {}h", hours % 24),
        })
    }

    /// What to tell people about a rule that is always approved.
    pub fn advice(&self) -> Option<String> {
        self.always_approved.then(|| {
            format!(
                "`{}` is always approved: {} times, with no rejection. Consider narrowing it, or making it warn.",
                self.rule, self.approved
            )
        })
    }
}

fn median(mut values: Vec<u64>) -> Option<u64> {
    let last = values.len().checked_sub(1)?;
    let [low, high] = [last / 2, last.div_ceil(2)].map(|at| *values.select_nth_unstable(at).1);
    Some(low.midpoint(high))
}

#[cfg(test)]
mod tests {
    use super::{HoldOutcome::*, *};

    fn group(rule: &str, outcome: HoldOutcome, count: u64, waits: &[u64]) -> HoldGroup {
        HoldGroup { rule: rule.to_owned(), outcome, count, waits: waits.to_vec() }
    }

    #[test]
    fn a_rule_is_always_approved_only_with_enough_approvals_and_no_rejection() {
        let rules = RuleStats::gather(vec![
            group("few", Approved, ENOUGH_APPROVALS - 1, &[]),
            group("few", Undecided, 2, &[]),
            group("always", Approved, 4, &[]),
            group("always", Approved, ENOUGH_APPROVALS - 4, &[]),
            group("once-rejected", Approved, 999, &[]),
            group("once-rejected", Rejected, 1, &[]),
            group("open", Waiting, 1, &[]),
        ]);
        let words = |it: &RuleStats| {
            format!("{} {} {:?} {}", it.rule, it.held, it.share_approved(), it.always_approved)
        };
        let expected = [
            r#"once-rejected 1000 Some("99%") false"#,
            r#"few 11 Some("100%") false"#,
            r#"always 10 Some("100%") true"#,
            "open 1 None false",
        ];
        assert_eq!(Vec::from_iter(rules.iter().map(words)), expected);
    }

    #[test]
    fn the_wait_is_the_median_over_approvals_and_rejections() {
        let wait = |approved: &[u64], rejected: &[u64]| {
            let groups = vec![group("a", Approved, 1, approved), group("a", Rejected, 1, rejected)];
            RuleStats::gather(groups)[0].wait()
        };
        assert_eq!(wait(&[], &[]), None);
        assert_eq!(wait(&[9_000, 5], &[61]).unwrap(), "1m 1s");
        assert_eq!(wait(&[7_500, 1, 7_620], &[900_000]).unwrap(), "2h 6m");
        assert_eq!(wait(&[], &[90_000]).unwrap(), "1d 1h");
    }
}
