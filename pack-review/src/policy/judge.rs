//! Applies a policy's rules to the facts of a push.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use gix::ObjectId;
use sha2::{Digest, Sha256};

use super::{Mode, Policy, Rule, SECRETS, SIGNED_COMMITS, patterns::CaseFolded};
use crate::{
    Change, Effect, Finding, Oid, RepoPath, Secret,
    facts::{CommitFacts, Facts, RefFacts},
};

/// If a finding has more paths than this, their digests are combined into one, so that the report
/// stays small.
const MAX_PATH_DIGESTS: usize = 10_000;

#[derive(Debug, Default)]
pub(crate) struct Judgement {
    pub verdict: Effect,
    /// Sorted by ref, in the order of the push; then by effect, strictest first; then by rule name.
    pub findings: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// Ascending indexes of the changes that a firing rule's path or content condition matched.
    pub flagged: Vec<u32>,
    /// For each ref with `ask` findings, digests of the changes that an approval would cover.
    pub vouched: BTreeMap<String, Option<BTreeSet<String>>>,
}

/// A rule, with the changes and commits that meet its conditions. They are found once, however many
/// refs share them.
struct RuleMatches<'a> {
    name: &'a str,
    rule: &'a Rule,
    /// For each change of the push, whether it meets the rule's conditions.
    changes: Vec<bool>,
    /// The commits that meet the rule's message and author conditions, if the rule has any.
    commits: Option<HashSet<Oid>>,
}

/// What made one rule fire on one ref.
#[derive(Default)]
struct Evidence {
    changes: Vec<u32>,
    commits: Vec<Oid>,
    message_secrets: Vec<Secret>,
    /// If the rule's `over` count was exceeded: the measured count, and the rule's count.
    paths_over: Option<(u64, u64)>,
    commits_over: Option<(u64, u64)>,
}

impl Policy {
    pub(crate) fn judge(&self, facts: &Facts) -> Judgement {
        let matched = self.match_changes(facts);
        let mut judgement = Judgement::default();
        let mut flagged = vec![false; facts.changes.len()];
        for ref_facts in &facts.refs {
            let mut findings = Vec::from_iter(self.unsigned_commits(facts, ref_facts));
            for rule in &matched {
                let Some(evidence) = rule.fire(facts, ref_facts) else { continue };
                if rule.rule.when.about_changes() {
                    evidence.changes.iter().for_each(|&index| flagged[index as usize] = true);
                }
                let observed = self.mode == Mode::Observe && rule.name != SECRETS;
                if rule.rule.effect == Effect::Ask && !observed {
                    judgement.add_vouched(
                        &ref_facts.update.name,
                        rule.digests(facts, ref_facts, &evidence),
                    );
                }
                findings.push(rule.finding(facts, ref_facts, evidence, observed));
            }
            findings.sort_by_key(|finding| std::cmp::Reverse(finding.effect));
            judgement.findings.append(&mut findings);
        }
        let enforced = judgement.findings.iter().filter(|finding| !finding.observed);
        judgement.verdict = enforced.map(|finding| finding.effect).max().unwrap_or_default();
        judgement.flagged =
            (0..).zip(flagged).filter_map(|(index, is)| is.then_some(index)).collect();
        judgement
    }

    fn match_changes(&self, facts: &Facts) -> Vec<RuleMatches<'_>> {
        let commits_of = |name| {
            facts.commits.iter().filter(|it| it.matched.contains(name)).map(|it| it.id).collect()
        };
        let mut matched: Vec<_> = self
            .active_rules()
            .filter(|(_, rule)| facts.refs.iter().any(|ref_facts| rule.when.matches_ref(ref_facts)))
            .map(|(name, rule)| RuleMatches {
                name,
                rule,
                changes: Vec::new(),
                commits: rule.when.about_commits().then(|| commits_of(name)),
            })
            .collect();
        for change in &facts.changes {
            let path = CaseFolded::new(change.change.path.as_bstr());
            for rule in matched.iter_mut().filter(|rule| rule.looks_at_changes()) {
                let commit = change.change.commit;
                let matches = (rule.rule.when.over.is_none() || commit.is_some())
                    && rule
                        .commits
                        .as_ref()
                        .is_none_or(|ids| commit.is_some_and(|id| ids.contains(&id)))
                    && rule.rule.when.matches_change(rule.name, change, &path);
                rule.changes.push(matches);
            }
        }
        matched
    }

    fn unsigned_commits(&self, facts: &Facts, ref_facts: &RefFacts) -> Option<Finding> {
        if !self.require_signed_commits {
            return None;
        }
        let commits: Vec<_> = commits(facts, ref_facts)
            .filter(|commit| !commit.signed)
            .map(|commit| commit.id)
            .collect();
        (!commits.is_empty()).then(|| {
            let message = "Every new commit must be signed with one of the mission's signing keys.";
            let name = ref_facts.update.name.clone();
            let finding = Finding::new(SIGNED_COMMITS, Effect::Deny, name, message.to_owned());
            Finding { observed: self.mode == Mode::Observe, commits, ..finding }
        })
    }
}

impl Judgement {
    fn add_vouched(&mut self, name: &str, digests: Option<Vec<String>>) {
        let entry = self.vouched.entry(name.to_owned()).or_insert_with(|| Some(BTreeSet::new()));
        match (entry.as_mut(), digests) {
            (Some(all), Some(digests)) => all.extend(digests),
            _ => *entry = None,
        }
    }
}

impl RuleMatches<'_> {
    fn looks_at_changes(&self) -> bool {
        self.rule.when.about_changes() || self.rule.when.over.is_some()
    }

    fn fire(&self, facts: &Facts, ref_facts: &RefFacts) -> Option<Evidence> {
        let when = &self.rule.when;
        if !when.matches_ref(ref_facts) {
            return None;
        }
        let mut evidence = Evidence::default();
        if self.looks_at_changes() {
            evidence.changes = ref_facts
                .changes
                .iter()
                .copied()
                .filter(|&index| self.changes[index as usize])
                .collect();
        }
        let own_commits = || {
            commits(facts, ref_facts)
                .filter(|it| self.commits.as_ref().is_none_or(|ids| ids.contains(&it.id)))
        };
        if when.covers_message_secrets() {
            let in_commits = own_commits().flat_map(|commit| &commit.secrets);
            evidence.message_secrets = in_commits.chain(&ref_facts.secrets).cloned().collect();
        }
        if when.about_changes()
            && evidence.changes.is_empty()
            && evidence.message_secrets.is_empty()
        {
            return None;
        }
        if when.about_commits() || when.over.is_some() {
            let changing: Option<HashSet<_>> = when
                .about_changes()
                .then(|| changes(facts, &evidence.changes).filter_map(|it| it.commit).collect());
            let ids = own_commits().map(|commit| commit.id);
            evidence.commits =
                ids.filter(|id| changing.as_ref().is_none_or(|ids| ids.contains(id))).collect();
        }
        if let Some(over) = when.over {
            let paths = changes(facts, &evidence.changes)
                .map(|change| &change.path)
                .collect::<HashSet<_>>()
                .len();
            let exceeded = |count: usize, most: Option<u64>| {
                Some((count as u64, most?)).filter(|(n, most)| n > most)
            };
            evidence.paths_over = exceeded(paths, over.paths);
            evidence.commits_over = exceeded(evidence.commits.len(), over.commits);
            evidence.paths_over.or(evidence.commits_over)?;
        }
        (when.about_changes() || !when.about_commits() || !evidence.commits.is_empty())
            .then_some(evidence)
    }

    fn finding(
        &self,
        facts: &Facts,
        ref_facts: &RefFacts,
        evidence: Evidence,
        observed: bool,
    ) -> Finding {
        let when = &self.rule.when;
        let flagged = if when.about_changes() { &evidence.changes[..] } else { &[] };
        let paths: BTreeSet<_> = changes(facts, flagged).map(|change| &change.path).collect();
        let contents =
            flagged.iter().filter_map(|&index| facts.changes[index as usize].content.as_ref());
        let secrets =
            contents.filter(|_| when.secret).flat_map(|content| content.secrets.iter().cloned());
        let mut message = self.rule.reason.clone();
        if let Some((count, most)) = evidence.paths_over {
            message += &format!(" It changes {count} paths, more than {most}.");
        }
        if let Some((count, most)) = evidence.commits_over {
            message += &format!(" It brings {count} new commits, more than {most}.");
        }
        Finding {
            paths: paths.into_iter().cloned().collect(),
            observed,
            commits: if when.about_commits() { evidence.commits } else { Vec::new() },
            secrets: secrets.chain(evidence.message_secrets).collect(),
            ..Finding::new(self.name, self.rule.effect, ref_facts.update.name.clone(), message)
        }
    }

    /// Digests of the changes that an approval of this finding covers, or `None` if the finding
    /// must be approved every time. No commit id is hashed, so a rebase gives the same digests.
    fn digests(
        &self,
        facts: &Facts,
        ref_facts: &RefFacts,
        evidence: &Evidence,
    ) -> Option<Vec<String>> {
        if !self.looks_at_changes()
            || self.commits.is_some()
            || !evidence.message_secrets.is_empty()
        {
            return None;
        }
        let start = |subject: &[u8]| {
            Sha256::new().chain_update(self.name).chain_update([0]).chain_update(subject)
        };
        let mut histories: BTreeMap<&RepoPath, Sha256> = changes(facts, &evidence.changes)
            .map(|change| (&change.path, start(change.path.as_bstr()).chain_update([0])))
            .collect();
        for change in changes(facts, &ref_facts.changes) {
            let Some(history) = histories.get_mut(&change.path) else { continue };
            for entry in [change.old, change.new] {
                history.update(entry.map_or(0, |entry| entry.mode).to_be_bytes());
                entry.iter().for_each(|entry| history.update(ObjectId::from(entry.id).as_slice()));
            }
        }
        // No path starts with a slash, so `/paths` and `/commits` cannot collide with a path.
        let mut digests: Vec<_> = histories.into_values().collect();
        if digests.len() > MAX_PATH_DIGESTS {
            digests = vec![
                digests
                    .into_iter()
                    .fold(start(b"/paths"), |all, one| all.chain_update(one.finalize())),
            ];
        }
        digests.extend(
            evidence
                .commits_over
                .map(|(count, _)| start(b"/commits").chain_update(count.to_be_bytes())),
        );
        Some(digests.into_iter().map(|digest| hex::encode(digest.finalize())).collect())
    }
}

fn commits<'a>(facts: &'a Facts, ref_facts: &'a RefFacts) -> impl Iterator<Item = &'a CommitFacts> {
    ref_facts.commits.iter().map(|&index| &facts.commits[index as usize])
}

fn changes<'a>(facts: &'a Facts, indexes: &'a [u32]) -> impl Iterator<Item = &'a Change> {
    indexes.iter().map(|&index| &facts.changes[index as usize].change)
}

#[cfg(test)]
mod tests;
