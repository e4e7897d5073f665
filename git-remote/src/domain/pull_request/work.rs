//! Which warnings of a mission's landed pushes are about the work that a branch has now.

use std::collections::HashSet;

use pack_review::{Action, Finding, Oid, Report};
use serde::{Deserialize, Serialize};

use crate::domain::{PushId, push::view::Evidence, refs::short_name};

/// The most sentences that are kept of one rule.
const MAX_ITEMS: usize = 50;

/// What one rule has warned of, in any of the pushes. It is stored as JSON.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Warning {
    pub rule: String,
    pub reason: String,
    /// Sentences, or else paths, newest push first. Each is there once, with the latest push that had it.
    pub items: Vec<(String, PushId)>,
    /// How many more were found. One that several pushes had may be counted for each.
    pub unlisted: usize,
}

/// The warnings that a description has, followed by what of `found` they lack. Nothing is taken out.
pub(crate) fn joined(mut kept: Vec<Warning>, found: Vec<Warning>) -> Vec<Warning> {
    for mut new in found {
        let Some(old) = kept.iter_mut().find(|old| old.rule == new.rule) else {
            kept.push(new);
            continue;
        };
        new.items.retain(|(item, _)| old.items.iter().all(|(known, _)| known != item));
        old.items.extend(new.items);
        old.unlisted = old.unlisted.max(new.unlisted + old.items.len().saturating_sub(MAX_ITEMS));
        old.items.truncate(MAX_ITEMS);
    }
    kept
}

/// Follows a branch's commits back through the reports of landed pushes, on whichever ref they arrived.
pub(crate) struct BranchWork {
    branch: String,
    base: String,
    is_base_default: bool,
    /// The commits that the branch is known to have, and those that the base is known to have.
    reached: HashSet<Oid>,
    merged: HashSet<Oid>,
    /// The commits that force pushes have left on no branch.
    dropped: HashSet<Oid>,
    /// The push that created the branch has been added, so earlier ones were to another branch of that name.
    is_past_creation: bool,
    warnings: Vec<Warning>,
}

impl BranchWork {
    /// `branch` is a full name. `base` is the branch to merge into, and `None` is the default branch.
    pub fn new(branch: &str, tip: Oid, base: Option<&str>, default_branch: Option<&str>) -> Self {
        let [base, default] =
            [base.or(default_branch), default_branch].map(|it| it.map(short_name));
        Self {
            branch: branch.to_owned(),
            base: base.unwrap_or_default().to_owned(),
            is_base_default: base == default,
            reached: HashSet::from([tip]),
            merged: HashSet::new(),
            dropped: HashSet::new(),
            is_past_creation: false,
            warnings: Vec::new(),
        }
    }

    pub fn branch(&self) -> &str {
        &self.branch
    }

    /// Adds a push that is older than those added so far. `is_undone`: its move of the branch was taken back.
    pub fn add(&mut self, push: &PushId, report: &Report, is_undone: bool) {
        self.follow_refs(report, is_undone);
        for commit in &report.commits {
            if self.merged.contains(&commit.id) {
                self.merged.extend(&commit.parents);
            } else if self.has(commit.id) {
                self.reached.extend(&commit.parents);
            }
        }
        let has_some = report.commits.iter().any(|commit| self.has(commit.id));
        for warning in &report.warnings {
            let update = report.updates.iter().find(|update| update.name == warning.name);
            let has_tip = update.and_then(|it| it.new).is_some_and(|tip| self.has(tip));
            let is_only_ref = report.updates.len() == 1 || warning.name == self.branch;
            self.add_warning(push, warning, has_tip || (has_some && is_only_ref));
        }
        self.dropped.extend(report.dropped.iter().map(|commit| commit.id));
    }

    pub fn warnings(self) -> Vec<Warning> {
        self.warnings
    }

    fn has(&self, commit: Oid) -> bool {
        self.reached.contains(&commit) && !self.merged.contains(&commit)
    }

    fn follow_refs(&mut self, report: &Report, is_undone: bool) {
        self.merged.extend(report.default_tip.filter(|_| self.is_base_default));
        for update in &report.updates {
            let tip = update.new.filter(|tip| !self.dropped.contains(tip));
            if update.name == self.branch && !self.is_past_creation {
                // No report has the commits that a person pushed, so the branch's earlier tips count too.
                self.reached.extend(tip.filter(|_| !is_undone));
                self.is_past_creation = matches!(update.action, Action::Create | Action::Delete);
            } else if short_name(&update.name) == self.base {
                self.merged.extend(tip);
            }
        }
    }

    /// `is_on_branch` decides for what the warning ties to no commit.
    fn add_warning(&mut self, push: &PushId, found: &Finding, is_on_branch: bool) {
        let evidence = found.evidence.iter();
        let evidence = evidence.filter(|it| it.commit.map_or(is_on_branch, |id| self.has(id)));
        let mut items = Vec::from_iter(evidence.map(|it| Evidence::from(it.clone()).sentence()));
        if found.evidence.is_empty() && is_on_branch {
            items.extend(found.paths.iter().map(ToString::to_string));
        } else if items.is_empty() {
            return;
        }
        let known = self.warnings.iter().position(|it| it.rule == found.rule);
        let index = known.unwrap_or_else(|| {
            let (rule, reason) = (found.rule.clone(), found.reason().to_owned());
            self.warnings.push(Warning { rule, reason, items: Vec::new(), unlisted: 0 });
            self.warnings.len() - 1
        });
        let warning = &mut self.warnings[index];
        warning.unlisted += found.evidence_count.saturating_sub(found.evidence.len());
        for item in items {
            match warning.items.iter().any(|(known, _)| *known == item) {
                true => {}
                false if warning.items.len() < MAX_ITEMS => {
                    warning.items.push((item, push.clone()))
                }
                false => warning.unlisted += 1,
            }
        }
    }
}
