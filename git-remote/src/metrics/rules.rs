//! The metrics that have a label for the rule.
//!
//! A rule's label is its name. Admins can write any number of rules, so only the first `MAX_NAMES` that this
//! process meets get their own, and the rest share one.

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use pack_review::{Effect, Policy};
use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};

use super::{Labels, long_histogram};
use crate::domain::{
    push::{Push, Status},
    stats::HoldOutcome::{self, Approved, Rejected, Undecided},
};

/// With the gateway's own.
const MAX_NAMES: usize = 200;
/// No rule's name has brackets.
const OTHER: &str = "(other)";
/// The names of findings that no preset's rule makes.
const BUILT_IN: [&str; 2] = ["compare", "signed-commits"];
const WARN: &str = "warn";
/// The effect of a finding that the policy only observes.
const OBSERVED: &str = "observed";

pub(super) struct RuleMetrics {
    names: Mutex<BTreeSet<String>>,
    findings: Family<Labels<2>, Counter>,
    holds: Family<Labels<1>, Counter>,
    outcomes: Family<Labels<2>, Counter>,
    wait_seconds: Family<Labels<1>, Histogram>,
}

impl Default for RuleMetrics {
    fn default() -> Self {
        let all = Self {
            names: Mutex::default(),
            findings: Family::default(),
            holds: Family::default(),
            outcomes: Family::default(),
            wait_seconds: Family::new_with_constructor(long_histogram),
        };
        // Every other preset extends this one.
        Policy::preset("open").iter().for_each(|open| all.add(open));
        BUILT_IN.into_iter().for_each(|name| drop(all.label(name)));
        all.start_series(OTHER);
        all
    }
}

impl RuleMetrics {
    pub fn add(&self, policy: &Policy) {
        policy.rules().for_each(|(name, _)| drop(self.label(name)));
    }

    /// A new name gets all its series, if there is room for it.
    fn label(&self, rule: &str) -> (&'static str, String) {
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        if names.len() < MAX_NAMES && names.insert(rule.to_owned()) {
            self.start_series(rule);
        }
        ("rule", if names.contains(rule) { rule } else { OTHER }.to_owned())
    }

    fn start_series(&self, label: &str) {
        let rule = ("rule", label.to_owned());
        for effect in [WARN, Effect::Ask.as_str(), Effect::Deny.as_str(), OBSERVED] {
            drop(self.findings.get_or_create(&[rule.clone(), ("effect", effect.to_owned())]));
        }
        for outcome in [Approved, Rejected, Undecided] {
            drop(self.outcomes.get_or_create(&[rule.clone(), ("outcome", outcome.to_string())]));
        }
        drop(self.holds.get_or_create(std::array::from_ref(&rule)));
        drop(self.wait_seconds.get_or_create(&[rule]));
    }

    /// A push counts once in each series, however many refs or rules it has findings for. A hold's outcome is
    /// counted when the push ends, since an approved push can still be cancelled or held again.
    pub fn push_changed(&self, was: Status, push: &Push) {
        let summary = &push.summary;
        if was == Status::Reviewing {
            let findings = summary.findings.iter().map(|it| &it.finding);
            let findings = findings
                .map(|it| (&it.rule, if it.observed { OBSERVED } else { it.effect.as_str() }));
            let warnings = summary.warnings.iter().map(|it| (&it.finding.rule, WARN));
            let labels =
                |(rule, effect): (&String, &str)| [self.label(rule), ("effect", effect.to_owned())];
            for labels in BTreeSet::from_iter(findings.chain(warnings).map(labels)) {
                self.findings.get_or_create(&labels).inc();
            }
        }
        let ending = HoldOutcome::of(push).filter(|_| push.status().is_final());
        for rule in BTreeSet::from_iter(summary.asking.iter().map(|rule| self.label(rule))) {
            if push.status() == Status::Held {
                self.holds.get_or_create(std::array::from_ref(&rule)).inc();
            }
            let Some((outcome, wait)) = ending else { continue };
            self.outcomes.get_or_create(&[rule.clone(), ("outcome", outcome.to_string())]).inc();
            if let Some(wait) = wait {
                self.wait_seconds.get_or_create(&[rule]).observe(wait.as_secs_f64());
            }
        }
    }

    pub fn register(&self, all: &mut Registry) {
        all.register(
            "rule_findings",
            "Reviewed pushes on which a rule fired",
            self.findings.clone(),
        );
        all.register("rule_holds", "Holds that a rule asked for", self.holds.clone());
        all.register("rule_hold_outcomes", "How a rule's holds ended", self.outcomes.clone());
        all.register(
            "rule_wait_seconds",
            "From a push's arrival to the approval or rejection of its hold",
            self.wait_seconds.clone(),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_beyond_the_bound_share_a_label_that_no_rule_can_have() {
        let metrics = RuleMetrics::default();
        let labels = Vec::from_iter((0..MAX_NAMES).map(|n| metrics.label(&format!("r{n}")).1));
        assert_eq!(
            [&labels[0], &metrics.label("r0").1, &labels[MAX_NAMES - 1]],
            ["r0", "r0", OTHER]
        );
        for preset in ["guarded", "hardened"].map(|name| Policy::preset(name).unwrap()) {
            preset.rules().for_each(|(name, _)| assert_eq!(metrics.label(name).1, name));
        }
        assert_eq!(metrics.label("secrets").1, "secrets");
        let policy =
            |name| Policy::parse(&format!("[rules.'{name}']\neffect = 'ask'\npaths = ['a']"));
        assert!(policy("other").is_ok() && policy(OTHER).is_err());
    }
}
