//! Which tips a landed push has reviewed. Commit statuses and receipts claim no more than this.

use std::collections::HashSet;

use pack_review::{Oid, Report};

use super::Push;

pub(crate) struct ReviewedTips<'a> {
    push: &'a Push,
    report: &'a Report,
    new_commits: HashSet<Oid>,
    has_approvers: bool,
}

impl<'a> ReviewedTips<'a> {
    pub fn new(push: &'a Push, report: &'a Report, has_approvers: bool) -> Self {
        let new_commits = report.commits.iter().map(|commit| commit.id).collect();
        Self { push, report, new_commits, has_approvers }
    }

    /// An approval is of a whole push. In a later push, it covers only the refs that asked for one.
    pub fn is_approved(&self, name: &str) -> bool {
        match self.push.summary.covered_by.is_empty() {
            true => self.has_approvers,
            false => self.report.vouched.contains_key(name),
        }
    }

    /// A push has reviewed a tip that is one of its new commits. It has also reviewed the approved tip
    /// of a protected branch, since the approvers were shown all that the branch gains.
    pub fn has(&self, name: &str, commit: Oid) -> bool {
        self.new_commits.contains(&commit)
            || (self.is_approved(name) && self.report.protected.contains(name))
    }
}
