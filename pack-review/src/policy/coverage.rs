//! Digests of the changes that an approval covers. No commit id is hashed, so a rebase gives the
//! same digests.

use std::collections::BTreeMap;

use gix::ObjectId;
use sha2::{Digest, Sha256};

use super::Rule;
use crate::{
    Change, RepoPath,
    facts::{ChangeFacts, Facts, RefFacts},
    signs::Basis,
};

/// If a finding has more digests than this, they are combined into one, so that the report stays
/// small.
pub(super) const MAX_DIGESTS: usize = 10_000;

/// The digests for a rule that the changes `matched` made fire on a ref. `commits` is the number of
/// new commits, if that made it fire.
pub(super) fn digests(
    (name, rule): (&str, &Rule),
    facts: &Facts,
    ref_facts: &RefFacts,
    matched: &[u32],
    commits: Option<u64>,
) -> Vec<String> {
    let start =
        |subject: &[u8]| Sha256::new().chain_update(name).chain_update([0]).chain_update(subject);
    let change = |index: &u32| &facts.changes[*index as usize];
    let mut histories: BTreeMap<&RepoPath, Vec<&ChangeFacts>> =
        matched.iter().map(|index| (&change(index).change.path, Vec::new())).collect();
    for change in ref_facts.changes.iter().map(change) {
        histories.get_mut(&change.change.path).into_iter().for_each(|history| history.push(change));
    }
    let mut digests = Vec::new();
    for (path, history) in histories {
        let start = start(path.as_bstr()).chain_update([0]);
        match only_facts(rule, &history) {
            Some(facts) => {
                digests.extend(facts.iter().map(|fact| start.clone().chain_update(fact)))
            }
            None => {
                digests.push(history.into_iter().map(|it| &it.change).fold(start, with_versions))
            }
        }
    }
    // No path starts with a slash, so `/paths` and `/commits` cannot collide with a path.
    if digests.len() > MAX_DIGESTS {
        let all =
            digests.into_iter().fold(start(b"/paths"), |all, one| all.chain_update(one.finalize()));
        digests = vec![all];
    }
    digests.extend(commits.map(|count| start(b"/commits").chain_update(count.to_be_bytes())));
    digests.into_iter().map(|digest| hex::encode(digest.finalize())).collect()
}

pub(crate) fn with_versions(mut digest: Sha256, change: &Change) -> Sha256 {
    for entry in [change.old, change.new] {
        digest.update(entry.map_or(0, |entry| entry.mode).to_be_bytes());
        entry.iter().for_each(|entry| digest.update(ObjectId::from(entry.id).as_slice()));
    }
    digest
}

/// The facts that the rule's signs found, if nothing else about the file matters to the rule. An
/// approval then outlasts a rebase onto another version of the file. A file with several changes
/// has none, because an approval must not cover a fact that the tip no longer has.
fn only_facts(rule: &Rule, history: &[&ChangeFacts]) -> Option<Vec<String>> {
    let when = &rule.when;
    let [change] = history else { return None };
    if when.finds.is_none() || when.about_content() || when.secret || when.over.is_some() {
        return None;
    }
    let fact = |hit: &crate::signs::Hit| match &hit.basis {
        Basis::Fact(fact) => Some(format!("{}\0{fact}", hit.sign.as_str())),
        _ => None,
    };
    when.hits(&change.hits).filter(|hit| hit.can_stop()).map(fact).collect()
}
