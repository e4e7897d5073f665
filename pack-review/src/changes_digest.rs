//! A digest of what a push asks a reviewer for, which an amend or a rebase leaves the same.

use std::collections::{BTreeSet, HashMap};

use sha2::{Digest, Sha256};

use crate::{
    Change, Effect, Finding, Oid,
    analysis::Analysis,
    error::Result,
    facts::Facts,
    object::{self, Kind},
};

impl Analysis {
    /// See [`Report::changes_digest`](crate::Report::changes_digest).
    pub fn changes_digest(&mut self, facts: &Facts, findings: &[Finding]) -> Result<String> {
        let mut asking = HashMap::<&str, BTreeSet<&str>>::new();
        for finding in findings.iter().filter(|it| it.effect == Effect::Ask && !it.observed) {
            asking.entry(&finding.name).or_default().insert(&finding.rule);
        }
        let changes = Vec::from_iter(facts.changes.iter().map(|it| change_digest(&it.change)));
        // Digests are added up, so that their order does not matter and each is computed once.
        let mut total = 0_u128;
        for (ref_facts, ref_update) in facts.refs.iter().zip(&self.ref_updates) {
            let update = &ref_facts.update;
            let rules = asking.get(&*update.name);
            if rules.is_none() && !asking.is_empty() {
                continue;
            }
            let mut digest = Sha256::new().chain_update(&update.name).chain_update([0]);
            rules.into_iter().flatten().for_each(|rule| digest.update(format!("{rule}\0")));
            let messages = ref_facts.commits.iter().map(|&at| facts.commits[at as usize].message);
            let changes = ref_facts.changes.iter().map(|&at| changes[at as usize]);
            digest.update(messages.chain(changes).fold(0, u128::wrapping_add).to_be_bytes());
            for &tag in ref_update.target.iter().flat_map(|target| &target.tags) {
                digest.update(message_digest(&self.store.get(tag, Kind::Tag)?.data).to_be_bytes());
            }
            if ref_facts.commits.is_empty() {
                // Only a commit's id tells this update from another: the new tip, or the deleted one.
                let commit = ref_update.tip().map(|tip| self.graph.id(tip)).or(update.old);
                digest.update(commit.as_ref().map(Oid::to_string).unwrap_or_default());
            }
            total = total.wrapping_add(number(digest));
        }
        Ok(format!("{total:032x}"))
    }
}

/// Of the message of a commit or tag, without a tag's signature.
pub(crate) fn message_digest(object: &[u8]) -> u128 {
    let lines = object::split_message(object).1.split(|&byte| byte == b'\n');
    let lines = lines.take_while(|line| {
        !(line.starts_with(b"-----BEGIN ") && line.ends_with(b" SIGNATURE-----"))
    });
    let words = lines.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    number(words.fold(Sha256::new(), |digest, line| digest.chain_update(line).chain_update("\n")))
}

fn change_digest(change: &Change) -> u128 {
    let start = Sha256::new().chain_update([0]).chain_update(change.path.as_bstr());
    number(crate::policy::with_versions(start.chain_update([0]), change))
}

fn number(digest: Sha256) -> u128 {
    digest.finalize().iter().take(16).fold(0, |number, &byte| number << 8 | u128::from(byte))
}
