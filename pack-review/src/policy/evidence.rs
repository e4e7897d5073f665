//! Turns the hits of a rule's signs into a finding's evidence.

use std::collections::HashSet;

use crate::{
    Change, Evidence, Finding, Sign,
    signs::{Basis, Hit},
};

/// The most items of evidence in one finding, and in one push. Further ones are only counted.
const MAX_IN_FINDING: usize = 100;
const MAX_IN_PUSH: usize = 2_000;

/// Counts the items of evidence that the findings of one push have.
#[derive(Default)]
pub(super) struct EvidenceBudget(usize);

impl EvidenceBudget {
    /// Gives the finding one item for each different sentence. A hit comes with its change, if it
    /// has one.
    pub fn fill<'a>(
        &mut self,
        finding: &mut Finding,
        hits: impl Iterator<Item = (Option<&'a Change>, &'a Hit)>,
    ) {
        let mut sentences = HashSet::new();
        for (change, hit) in hits.filter(|(_, hit)| sentences.insert(&hit.text)) {
            finding.evidence_count += 1;
            if finding.evidence.len() < MAX_IN_FINDING && self.0 < MAX_IN_PUSH {
                self.0 += 1;
                finding.evidence.push(item(change, hit));
            }
        }
    }
}

fn item(change: Option<&Change>, hit: &Hit) -> Evidence {
    let unreadable = matches!(hit.basis, Basis::Unreadable | Basis::StillUnreadable);
    let change = change.filter(|_| unreadable || hit.sign != Sign::CiRunsProject);
    Evidence {
        sign: hit.sign,
        path: change.map(|change| change.path.clone()),
        commit: change.and_then(|change| change.commit),
        text: hit.text.clone(),
        chain: hit.chain.clone(),
        lines: hit.lines.clone(),
        unreadable,
    }
}
