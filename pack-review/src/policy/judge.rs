//! Applies a policy's rules to the facts of a push.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use gix::ObjectId;
use sha2::{Digest, Sha256};

use super::{Mode, Policy, Rule, SECRETS, SIGNED_COMMITS, patterns::Folded};
use crate::{
    Change, Effect, Finding, Oid, RepoPath, Secret,
    facts::{CommitFacts, Facts, RefFacts},
};

/// Past this many paths, one digest stands for all of a finding's, so that a report stays small.
const MAX_PATH_DIGESTS: usize = 10_000;

#[derive(Debug, Default)]
pub(crate) struct Judgement {
    pub verdict: Effect,
    /// By ref, in the order of the push; then strictest first; then by name.
    pub findings: Vec<Finding>,
    /// Ascending indexes of the changes that a firing rule's path or content condition matched.
    pub flagged: Vec<u32>,
    /// As [`crate::Report::vouched`].
    pub vouched: BTreeMap<String, Option<BTreeSet<String>>>,
}

/// A rule, with the changes that meet its conditions. They are found once, however many refs share them.
struct Matched<'a> {
    name: &'a str,
    rule: &'a Rule,
    changes: Vec<bool>,
    /// The commits that meet its message and author conditions, if it has any.
    commits: Option<HashSet<Oid>>,
}

/// What made one rule fire on one ref.
#[derive(Default)]
struct Firing {
    changes: Vec<u32>,
    commits: Vec<Oid>,
    message_secrets: Vec<Secret>,
    /// The measured value and the rule's own, where it was exceeded.
    paths_over: Option<(u64, u64)>,
    commits_over: Option<(u64, u64)>,
}

impl Policy {
    pub(crate) fn judge(&self, facts: &Facts) -> Judgement {
        let matched = self.match_changes(facts);
        let mut judgement = Judgement::default();
        let mut flagged = vec![false; facts.changes.len()];
        for pushed in &facts.refs {
            let mut findings = Vec::from_iter(self.unsigned_commits(facts, pushed));
            for rule in &matched {
                let Some(firing) = rule.fire(facts, pushed) else { continue };
                if rule.rule.when.about_changes() {
                    firing.changes.iter().for_each(|&index| flagged[index as usize] = true);
                }
                let observed = self.mode == Mode::Observe && rule.name != SECRETS;
                if rule.rule.effect == Effect::Ask && !observed {
                    judgement.vouch(&pushed.update.name, rule.digests(facts, pushed, &firing));
                }
                findings.push(rule.finding(facts, pushed, firing, observed));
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

    fn match_changes(&self, facts: &Facts) -> Vec<Matched<'_>> {
        let commits_of = |name| {
            facts.commits.iter().filter(|it| it.matched.contains(name)).map(|it| it.id).collect()
        };
        let mut matched: Vec<_> = self
            .active_rules()
            .filter(|(_, rule)| facts.refs.iter().any(|pushed| rule.when.matches_ref(pushed)))
            .map(|(name, rule)| Matched {
                name,
                rule,
                changes: Vec::new(),
                commits: rule.when.about_commits().then(|| commits_of(name)),
            })
            .collect();
        for change in &facts.changes {
            let path = Folded::new(change.change.path.as_bstr());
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

    fn unsigned_commits(&self, facts: &Facts, pushed: &RefFacts) -> Option<Finding> {
        if !self.require_signed_commits {
            return None;
        }
        let commits: Vec<_> = commits(facts, pushed)
            .filter(|commit| !commit.signed)
            .map(|commit| commit.id)
            .collect();
        (!commits.is_empty()).then(|| Finding {
            rule: SIGNED_COMMITS.to_owned(),
            effect: Effect::Deny,
            name: pushed.update.name.clone(),
            paths: Vec::new(),
            message: "Every new commit must be signed with one of the mission's signing keys."
                .to_owned(),
            observed: self.mode == Mode::Observe,
            commits,
            secrets: Vec::new(),
        })
    }
}

impl Judgement {
    fn vouch(&mut self, name: &str, digests: Option<Vec<String>>) {
        let entry = self.vouched.entry(name.to_owned()).or_insert_with(|| Some(BTreeSet::new()));
        match (entry.as_mut(), digests) {
            (Some(all), Some(digests)) => all.extend(digests),
            _ => *entry = None,
        }
    }
}

impl Matched<'_> {
    fn looks_at_changes(&self) -> bool {
        self.rule.when.about_changes() || self.rule.when.over.is_some()
    }

    fn fire(&self, facts: &Facts, pushed: &RefFacts) -> Option<Firing> {
        let when = &self.rule.when;
        if !when.matches_ref(pushed) {
            return None;
        }
        let mut firing = Firing::default();
        if self.looks_at_changes() {
            firing.changes = pushed
                .changes
                .iter()
                .copied()
                .filter(|&index| self.changes[index as usize])
                .collect();
        }
        let own_commits = || {
            commits(facts, pushed)
                .filter(|it| self.commits.as_ref().is_none_or(|ids| ids.contains(&it.id)))
        };
        if when.covers_message_secrets() {
            let in_commits = own_commits().flat_map(|commit| &commit.secrets);
            firing.message_secrets = in_commits.chain(&pushed.secrets).cloned().collect();
        }
        if when.about_changes() && firing.changes.is_empty() && firing.message_secrets.is_empty() {
            return None;
        }
        if when.about_commits() || when.over.is_some() {
            let changing: Option<HashSet<_>> = when
                .about_changes()
                .then(|| changes(facts, &firing.changes).filter_map(|it| it.commit).collect());
            let ids = own_commits().map(|commit| commit.id);
            firing.commits =
                ids.filter(|id| changing.as_ref().is_none_or(|ids| ids.contains(id))).collect();
        }
        if let Some(over) = when.over {
            let paths = changes(facts, &firing.changes)
                .map(|change| &change.path)
                .collect::<HashSet<_>>()
                .len();
            let exceeded = |count: usize, most: Option<u64>| {
                Some((count as u64, most?)).filter(|(n, most)| n > most)
            };
            firing.paths_over = exceeded(paths, over.paths);
            firing.commits_over = exceeded(firing.commits.len(), over.commits);
            firing.paths_over.or(firing.commits_over)?;
        }
        (when.about_changes() || !when.about_commits() || !firing.commits.is_empty())
            .then_some(firing)
    }

    fn finding(&self, facts: &Facts, pushed: &RefFacts, firing: Firing, observed: bool) -> Finding {
        let when = &self.rule.when;
        let flagged = if when.about_changes() { &firing.changes[..] } else { &[] };
        let paths: BTreeSet<_> = changes(facts, flagged).map(|change| &change.path).collect();
        let contents =
            flagged.iter().filter_map(|&index| facts.changes[index as usize].content.as_ref());
        let secrets =
            contents.filter(|_| when.secret).flat_map(|content| content.secrets.iter().cloned());
        let mut message = self.rule.reason.clone();
        if let Some((count, most)) = firing.paths_over {
            message += &format!(" It changes {count} paths, more than {most}.");
        }
        if let Some((count, most)) = firing.commits_over {
            message += &format!(" It brings {count} new commits, more than {most}.");
        }
        Finding {
            rule: self.name.to_owned(),
            effect: self.rule.effect,
            name: pushed.update.name.clone(),
            paths: paths.into_iter().cloned().collect(),
            message,
            observed,
            commits: if when.about_commits() { firing.commits } else { Vec::new() },
            secrets: secrets.chain(firing.message_secrets).collect(),
        }
    }

    /// What approving this firing vouches for. No commit id goes in, so a rebase gives the same.
    fn digests(&self, facts: &Facts, pushed: &RefFacts, firing: &Firing) -> Option<Vec<String>> {
        if !self.looks_at_changes() || self.commits.is_some() || !firing.message_secrets.is_empty()
        {
            return None;
        }
        let start = |subject: &[u8]| {
            Sha256::new().chain_update(self.name).chain_update([0]).chain_update(subject)
        };
        let mut histories: BTreeMap<&RepoPath, Sha256> = changes(facts, &firing.changes)
            .map(|change| (&change.path, start(change.path.as_bstr()).chain_update([0])))
            .collect();
        for change in changes(facts, &pushed.changes) {
            let Some(history) = histories.get_mut(&change.path) else { continue };
            for entry in [change.old, change.new] {
                history.update(entry.map_or(0, |entry| entry.mode).to_be_bytes());
                entry.iter().for_each(|entry| history.update(ObjectId::from(entry.id).as_slice()));
            }
        }
        // No path starts with a slash, so these subjects cannot be taken for one.
        let mut digests: Vec<_> = histories.into_values().collect();
        if digests.len() > MAX_PATH_DIGESTS {
            digests = vec![
                digests
                    .into_iter()
                    .fold(start(b"/paths"), |all, one| all.chain_update(one.finalize())),
            ];
        }
        digests.extend(
            firing
                .commits_over
                .map(|(count, _)| start(b"/commits").chain_update(count.to_be_bytes())),
        );
        Some(digests.into_iter().map(|digest| hex::encode(digest.finalize())).collect())
    }
}

fn commits<'a>(facts: &'a Facts, pushed: &'a RefFacts) -> impl Iterator<Item = &'a CommitFacts> {
    pushed.commits.iter().map(|&index| &facts.commits[index as usize])
}

fn changes<'a>(facts: &'a Facts, indexes: &'a [u32]) -> impl Iterator<Item = &'a Change> {
    indexes.iter().map(|&index| &facts.changes[index as usize].change)
}

#[cfg(test)]
mod tests;
