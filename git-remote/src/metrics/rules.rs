//! The metrics that have a label for the rule.
//!
//! Only the gateway's own rules are named. A name from a policy is a user's text, and users can make any
//! number of them, so all other rules share the label `custom`.

use std::collections::BTreeSet;

use pack_review::{Effect, Policy};
use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};

use super::{Labels, long_histogram};
use crate::domain::{
    push::{Push, Status},
    stats::HoldOutcome::{Approved, Rejected, Undecided},
};

const CUSTOM: &str = "custom";
/// The names of findings that no preset's rule makes.
const BUILT_IN: [&str; 2] = ["compare", "signed-commits"];
const WARN: &str = "warn";
/// The effect of a finding that the policy only observes.
const OBSERVED: &str = "observed";

pub(super) struct RuleMetrics {
    names: BTreeSet<String>,
    findings: Family<Labels<2>, Counter>,
    holds: Family<Labels<1>, Counter>,
    outcomes: Family<Labels<2>, Counter>,
    wait_seconds: Family<Labels<1>, Histogram>,
}

impl Default for RuleMetrics {
    fn default() -> Self {
        // Every other preset extends this one.
        let open = Policy::preset("open");
        let presets = open.iter().flat_map(|policy| policy.rules().map(|(name, _)| name));
        let all = Self {
            names: presets.chain(BUILT_IN).chain([CUSTOM]).map(str::to_owned).collect(),
            findings: Family::default(),
            holds: Family::default(),
            outcomes: Family::default(),
            wait_seconds: Family::new_with_constructor(long_histogram),
        };
        for rule in all.names.iter().map(|name| all.label(name)) {
            for effect in [WARN, Effect::Ask.as_str(), Effect::Deny.as_str(), OBSERVED] {
                drop(all.findings.get_or_create(&[rule.clone(), ("effect", effect.to_owned())]));
            }
            for outcome in [Approved, Rejected, Undecided] {
                drop(all.outcomes.get_or_create(&[rule.clone(), ("outcome", outcome.to_string())]));
            }
            drop(all.holds.get_or_create(std::array::from_ref(&rule)));
            drop(all.wait_seconds.get_or_create(&[rule]));
        }
        all
    }
}

impl RuleMetrics {
    fn label(&self, rule: &str) -> (&'static str, String) {
        ("rule", if self.names.contains(rule) { rule } else { CUSTOM }.to_owned())
    }

    /// A push counts once in each series, however many refs or custom rules it has findings for.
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
        for rule in BTreeSet::from_iter(summary.asking.iter().map(|rule| self.label(rule))) {
            let outcome = match (was, push.status()) {
                (_, Status::Held) => {
                    self.holds.get_or_create(&[rule]).inc();
                    continue;
                }
                (Status::Held, Status::Landing) => Approved,
                (Status::Held, Status::Rejected) => Rejected,
                (Status::Held, _) => Undecided,
                _ => return,
            };
            self.outcomes.get_or_create(&[rule.clone(), ("outcome", outcome.to_string())]).inc();
            if outcome != Undecided {
                let wait = push.updated_at.since(push.created_at);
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
    fn the_rules_of_every_preset_are_named_and_no_others() {
        let metrics = RuleMetrics::default();
        for preset in ["guarded", "hardened"].map(|name| Policy::preset(name).unwrap()) {
            preset.rules().for_each(|(name, _)| assert_eq!(metrics.label(name).1, name));
        }
        assert_eq!(["secrets", "payroll"].map(|name| metrics.label(name).1), ["secrets", CUSTOM]);
    }
}
