//! Applies a policy's rules to the facts of a push.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{
    Faults, Mode, Policy, Rule, SECRETS, SIGNED_COMMITS, coverage, evidence::EvidenceBudget,
    patterns::CaseFolded,
};
use crate::{
    Change, Effect, Finding, Oid, PathNote, Secret,
    facts::{ChangeFacts, CommitFacts, Facts, RefFacts},
    signs::Hit,
};

/// The most paths of one push that are checked for a match in another letter case.
const MAX_CASE_CHECKS: usize = 100;
/// The most commits that a finding names for its changes.
const MAX_CHANGING_COMMITS: usize = 100;

#[derive(Debug, Default)]
pub(crate) struct Judgement {
    pub verdict: Effect,
    /// Sorted by ref, in the order of the push; then by effect, strictest first; then by rule name.
    pub findings: Vec<Finding>,
    /// Sorted by ref, then by rule name.
    pub warnings: Vec<Finding>,
    /// Ascending indexes of the changes that a firing rule's path or content condition matched,
    /// unless the rule only warns.
    pub flagged: Vec<u32>,
    /// For each ref with `ask` findings, digests of the changes that an approval would cover.
    pub vouched: BTreeMap<String, Option<BTreeSet<String>>>,
    /// For each effect, what made its enforced findings.
    pub faults: BTreeMap<Effect, Faults>,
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
struct Cause {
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
        let (mut evidence, mut case_checks) = (EvidenceBudget::default(), MAX_CASE_CHECKS);
        for (at, ref_facts) in facts.refs.iter().enumerate().filter(|(_, it)| !it.deletes_nothing())
        {
            let only_notes = facts.has_only_notes(ref_facts);
            // `git notes` cannot sign its commits.
            let mut findings =
                Vec::from_iter(self.unsigned_commits(facts, ref_facts).filter(|_| !only_notes));
            for unsigned in findings.iter().filter(|finding| !finding.observed) {
                let faults = judgement.faults.entry(unsigned.effect).or_default();
                faults.histories.insert(at);
                faults.commits.extend(&unsigned.commits);
            }
            let applies = |rule: &&RuleMatches| {
                let when = &rule.rule.when;
                when.matches_ref(ref_facts) && (!only_notes || when.covers_notes())
            };
            for rule in matched.iter().filter(applies) {
                judgement.warnings.extend(rule.warning(facts, ref_facts, &mut evidence));
                let Some(cause) = rule.stop(facts, ref_facts) else { continue };
                if rule.rule.when.about_changes() {
                    cause.changes.iter().for_each(|&index| flagged[index as usize] = true);
                }
                let observed = self.mode == Mode::Observe && rule.name != SECRETS;
                if rule.rule.effect == Effect::Ask && !observed {
                    judgement.add_vouched(
                        &ref_facts.update.name,
                        rule.digests(facts, ref_facts, &cause),
                    );
                }
                if !observed {
                    let faults = judgement.faults.entry(rule.rule.effect).or_default();
                    rule.add_faults(faults, facts, at, &cause);
                }
                let mut finding = Finding { observed, ..rule.finding(facts, ref_facts, &cause) };
                evidence
                    .fill(&mut finding, rule.hits(facts, &cause).filter(|(_, hit)| hit.can_stop()));
                rule.note_letter_case(&mut finding, &mut case_checks);
                findings.push(finding);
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

    /// Why the rule holds or denies the ref, if it does.
    fn stop(&self, facts: &Facts, ref_facts: &RefFacts) -> Option<Cause> {
        let when = &self.rule.when;
        let can_stop = |change: &ChangeFacts| {
            when.finds.is_none() || when.hits(&change.hits).any(Hit::can_stop)
        };
        (self.rule.effect != Effect::Allow).then(|| self.fire(facts, ref_facts, can_stop))?
    }

    /// All that a rule with the effect `warn` finds on the ref. Of any other rule, the files that
    /// its signs could not read before the push either.
    fn warning(
        &self,
        facts: &Facts,
        ref_facts: &RefFacts,
        evidence: &mut EvidenceBudget,
    ) -> Option<Finding> {
        let (when, warns) = (&self.rule.when, self.rule.effect == Effect::Allow);
        if !warns && when.finds.is_none() {
            return None;
        }
        let only_warns = |hit: &Hit| warns || !hit.can_stop();
        let cause =
            self.fire(facts, ref_facts, |change| warns || when.hits(&change.hits).any(only_warns));
        let mut of_ref = when.hits(&ref_facts.hits).map(|hit| (None, hit)).peekable();
        let cause = cause.or_else(|| of_ref.peek().map(|_| Cause::default()))?;
        let mut finding =
            Finding { effect: Effect::Allow, ..self.finding(facts, ref_facts, &cause) };
        evidence.fill(
            &mut finding,
            self.hits(facts, &cause).filter(|(_, hit)| only_warns(hit)).chain(of_ref),
        );
        if finding.evidence.first().is_some_and(|first| first.unreadable) {
            finding.message = "This rule could not check the whole push.".to_owned();
        }
        Some(finding)
    }

    /// Considers only the changes for which `counts` is true.
    fn fire(
        &self,
        facts: &Facts,
        ref_facts: &RefFacts,
        counts: impl Fn(&ChangeFacts) -> bool,
    ) -> Option<Cause> {
        let when = &self.rule.when;
        let mut cause = Cause::default();
        if self.looks_at_changes() {
            cause.changes = ref_facts
                .changes
                .iter()
                .copied()
                .filter(|&index| {
                    self.changes[index as usize] && counts(&facts.changes[index as usize])
                })
                .collect();
        }
        let own_commits = || {
            commits(facts, ref_facts)
                .filter(|it| self.commits.as_ref().is_none_or(|ids| ids.contains(&it.id)))
        };
        if when.covers_message_secrets() {
            let in_commits = own_commits().flat_map(|commit| &commit.secrets);
            cause.message_secrets = in_commits.chain(&ref_facts.secrets).cloned().collect();
        }
        if when.about_changes() && cause.changes.is_empty() && cause.message_secrets.is_empty() {
            return None;
        }
        if when.about_commits() || when.over.is_some() {
            let changing: Option<HashSet<_>> = when
                .about_changes()
                .then(|| changes(facts, &cause.changes).filter_map(|it| it.commit).collect());
            let ids = own_commits().map(|commit| commit.id);
            cause.commits =
                ids.filter(|id| changing.as_ref().is_none_or(|ids| ids.contains(id))).collect();
        }
        if let Some(over) = when.over {
            let paths = changes(facts, &cause.changes)
                .map(|change| &change.path)
                .collect::<HashSet<_>>()
                .len();
            let exceeded = |count: usize, most: Option<u64>| {
                Some((count as u64, most?)).filter(|(n, most)| n > most)
            };
            cause.paths_over = exceeded(paths, over.paths);
            cause.commits_over = exceeded(cause.commits.len(), over.commits);
            cause.paths_over.or(cause.commits_over)?;
        }
        (when.about_changes() || !when.about_commits() || !cause.commits.is_empty())
            .then_some(cause)
    }

    fn finding(&self, facts: &Facts, ref_facts: &RefFacts, cause: &Cause) -> Finding {
        let when = &self.rule.when;
        let flagged = if when.about_changes() { &cause.changes[..] } else { &[] };
        let paths: BTreeSet<_> = changes(facts, flagged).map(|change| &change.path).collect();
        let contents =
            flagged.iter().filter_map(|&index| facts.changes[index as usize].content.as_ref());
        let secrets =
            contents.filter(|_| when.secret).flat_map(|content| content.secrets.iter().cloned());
        let mut message = self.rule.reason.clone();
        if let Some((count, most)) = cause.paths_over {
            message += &format!(" It changes {count} paths, more than {most}.");
        }
        if let Some((count, most)) = cause.commits_over {
            message += &format!(" It brings {count} new commits, more than {most}.");
        }
        let mut seen = HashSet::new();
        let changing = changes(facts, flagged).filter_map(|change| change.commit);
        let changing = changing.chain(cause.message_secrets.iter().map(|secret| secret.commit));
        let commits = match when.about_commits() {
            true => cause.commits.clone(),
            false => changing.filter(|id| seen.insert(*id)).take(MAX_CHANGING_COMMITS).collect(),
        };
        Finding {
            paths: paths.into_iter().cloned().collect(),
            commits,
            secrets: secrets.chain(cause.message_secrets.iter().cloned()).collect(),
            ..Finding::new(self.name, self.rule.effect, ref_facts.update.name.clone(), message)
        }
    }

    /// Notes what made the rule fire on the ref with the index `at`. No one commit is at fault for
    /// the size of a push, or for a difference between tips.
    fn add_faults(&self, faults: &mut Faults, facts: &Facts, at: usize, cause: &Cause) {
        let when = &self.rule.when;
        if when.over.is_some() {
            return;
        }
        if !when.about_changes() && !when.about_commits() {
            faults.ref_updates.insert(at);
        }
        let messages = cause.message_secrets.iter().map(|secret| secret.commit);
        let mut commits = Vec::from_iter(messages.chain(cause.commits.iter().copied()));
        faults.messages.extend(&commits);
        for &index in &cause.changes {
            let Some(commit) = facts.changes[index as usize].change.commit else { continue };
            commits.push(commit);
            match when.secret {
                true => faults.secret_changes.insert(index),
                false => faults.other_changes.insert(index),
            };
        }
        faults.histories.extend((!commits.is_empty()).then_some(at));
        faults.commits.extend(commits);
        faults.is_about_content |= when.secret || when.about_content() || when.finds.is_some();
    }

    /// The hits of the rule's signs in the changes that made it fire.
    fn hits<'a>(
        &'a self,
        facts: &'a Facts,
        cause: &'a Cause,
    ) -> impl Iterator<Item = (Option<&'a Change>, &'a Hit)> {
        let changes = cause.changes.iter().map(|&index| &facts.changes[index as usize]);
        changes.flat_map(|it| self.rule.when.hits(&it.hits).map(|hit| (Some(&it.change), hit)))
    }

    /// Says why a path is flagged although it is not spelled as the pattern is. Checks at most
    /// `room` paths, and subtracts those.
    fn note_letter_case(&self, finding: &mut Finding, room: &mut usize) {
        let Some(patterns) = &self.rule.when.paths else { return };
        let paths = &finding.paths[..finding.paths.len().min(*room)];
        *room -= paths.len();
        for path in paths {
            let Some(pattern) = patterns.only_in_other_case(path.as_bstr()) else { continue };
            let text = format!(
                "It matches `{pattern}` in another letter case. On macOS and Windows, a program that opens that name gets this file."
            );
            finding.notes.push(PathNote { path: path.clone(), risky: false, text });
        }
    }

    /// Digests of the changes that an approval of this finding covers, or `None` if the finding
    /// must be approved every time.
    fn digests(&self, facts: &Facts, ref_facts: &RefFacts, cause: &Cause) -> Option<Vec<String>> {
        let is_about_files =
            self.looks_at_changes() && self.commits.is_none() && cause.message_secrets.is_empty();
        let commits = cause.commits_over.map(|(count, _)| count);
        is_about_files.then(|| {
            coverage::digests((self.name, self.rule), facts, ref_facts, &cause.changes, commits)
        })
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
