//! A waiting push under a policy that has changed: what it gains, and which policy has judged it.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fmt,
};

use pack_review::{Change, Effect, Finding, Oid, Report};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Push, summary::enforced};
use crate::domain::{
    Time,
    shared_policy::{PolicyStamp, SharedVersion},
};

/// The last time that a push was reviewed again while it waited.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct JudgedAgain {
    pub at: Time,
    pub policy_version: i64,
    pub shared_policy: Option<SharedVersion>,
    /// The rules that have found something in it since it arrived.
    pub gained_rules: BTreeSet<String>,
    /// How many such reviews have found something. Each voids the votes until then.
    pub gains: u32,
}

impl fmt::Display for JudgedAgain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "under policy version {}", self.policy_version)?;
        self.shared_policy.iter().try_for_each(|shared| write!(f, " and {shared}"))?;
        match Vec::from_iter(self.gained_rules.iter().map(String::as_str)).join(", ") {
            rules if rules.is_empty() => write!(f, ", which found nothing new"),
            rules => write!(f, ", with new findings of {rules}"),
        }
    }
}

impl Push {
    /// The policy that the mission had when the push arrived.
    pub fn arrived_under(&self) -> PolicyStamp {
        PolicyStamp::new(self.policy_version, self.shared_policy.as_ref())
    }

    pub fn last_judged_under(&self) -> PolicyStamp {
        let again = self.judged_again.as_ref();
        again.map_or(self.arrived_under(), |it| {
            PolicyStamp::new(it.policy_version, it.shared_policy.as_ref())
        })
    }

    /// How often the push has gained findings while it waited.
    pub fn gains(&self) -> u32 {
        self.judged_again.as_ref().map_or(0, |it| it.gains)
    }
}

fn stopping(report: &Report) -> impl Iterator<Item = &Finding> {
    enforced(report, Effect::Ask).chain(enforced(report, Effect::Deny))
}

/// The rules that hold or deny for something in `new` for which they did not in `old`.
pub(crate) fn gained_rules(old: &Report, new: &Report) -> BTreeSet<String> {
    let known: HashMap<_, _> = stopping(old).map(|it| ((&it.rule, &it.name), it)).collect();
    // A commit whose bypass was seen after the last review may change a file that the push was already held for.
    let shown = HashSet::<_>::from_iter(old.commits.iter().map(|it| it.id));
    let is_unseen = |id: &Oid| new.unvouched.commits.contains(id) && !shown.contains(id);
    let unseen = new.flagged.iter().filter(|it| it.commit.as_ref().is_some_and(is_unseen));
    let unseen = HashSet::<_>::from_iter(unseen.map(|it| &it.path));
    let is_known = |finding: &&Finding| {
        known.get(&(&finding.rule, &finding.name)).is_some_and(|known| {
            known.effect == finding.effect
                && !finding.paths.iter().any(|path| unseen.contains(path))
                && is_subset(&finding.paths, &known.paths)
                && (!finding.paths.is_empty() || is_subset(&finding.commits, &known.commits))
                && is_subset(
                    finding.secrets.iter().map(|it| &it.fingerprint),
                    known.secrets.iter().map(|it| &it.fingerprint),
                )
        })
    };
    stopping(new).filter(|it| !is_known(it)).map(|it| it.rule.clone()).collect()
}

fn is_subset<T: Ord>(
    part: impl IntoIterator<Item = T>,
    whole: impl IntoIterator<Item = T>,
) -> bool {
    BTreeSet::from_iter(part).is_subset(&BTreeSet::from_iter(whole))
}

/// `new`, with what only `old` asked about. A push that was held stays held until someone decides.
pub(crate) fn with_earlier_findings(old: Report, mut new: Report) -> Report {
    let found = HashSet::<_>::from_iter(stopping(&new).map(|it| (&it.rule, &it.name)));
    let kept = enforced(&old, Effect::Ask).filter(|it| !found.contains(&(&it.rule, &it.name)));
    let kept = Vec::from_iter(kept.cloned());
    new.findings
        .retain(|it| !kept.iter().any(|own| (&own.rule, &own.name) == (&it.rule, &it.name)));
    new.findings.extend(kept);
    add_other_paths(&mut new.flagged, old.flagged);
    add_other_paths(&mut new.files, old.files);
    new.files.sort_by(|a, b| a.path.cmp(&b.path));
    new.in_passing =
        BTreeSet::from_iter(new.in_passing.into_iter().chain(old.in_passing)).into_iter().collect();
    new
}

fn add_other_paths(changes: &mut Vec<Change>, earlier: Vec<Change>) {
    let paths = BTreeSet::from_iter(changes.iter().map(|change| change.path.clone()));
    changes.extend(earlier.into_iter().filter(|change| !paths.contains(&change.path)));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each finding is a rule, its effect and its paths.
    fn report(findings: &[(&str, &str, &[&str])]) -> Report {
        let finding = |(rule, effect, paths): &(&str, &str, &[&str])| {
            let fields = serde_json::json!({
                "rule": rule, "effect": effect, "ref": "refs/heads/a", "paths": paths, "message": "",
            });
            serde_json::from_value(fields).unwrap()
        };
        let mut report = Report::default();
        report.findings = findings.iter().map(finding).collect();
        report
    }

    #[test]
    fn a_new_rule_a_new_path_and_a_stricter_effect_are_gains() {
        let old = report(&[("sql", "ask", &["a", "b"])]);
        for (new, expected) in [
            (report(&[]), ""),
            (report(&[("sql", "ask", &["a"])]), ""),
            (report(&[("sql", "ask", &["a", "c"])]), "sql"),
            (report(&[("sql", "deny", &["a"])]), "sql"),
            (report(&[("sql", "ask", &["a"]), ("docs", "ask", &["a"])]), "docs"),
        ] {
            assert_eq!(String::from_iter(gained_rules(&old, &new)), expected);
        }
    }

    #[test]
    fn a_finding_that_the_new_review_lacks_stays() {
        let old = report(&[("compare", "ask", &[]), ("sql", "ask", &["a"])]);
        let merged = with_earlier_findings(old, report(&[("sql", "ask", &["a", "b"])]));
        let found = merged.findings.iter().map(|it| (it.rule.as_str(), it.paths.len()));
        assert_eq!(Vec::from_iter(found), [("sql", 2), ("compare", 0)]);
    }
}
