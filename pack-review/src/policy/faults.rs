//! What in a push made the rules of one effect fire, sorted by how it can be taken out.

use std::collections::{BTreeSet, HashSet};

use crate::Oid;

/// Refs and changes are indexes into `Facts::refs` and `Facts::changes`.
#[derive(Debug, Default)]
pub(crate) struct Faults {
    /// The refs on which a rule fired whatever their commits hold.
    pub ref_updates: BTreeSet<usize>,
    /// The refs on which a rule fired for a new commit, or for a tag's message.
    pub histories: BTreeSet<usize>,
    /// The new commits that a rule fired for.
    pub commits: HashSet<Oid>,
    /// The changes in which a rule found a secret.
    pub secret_changes: BTreeSet<u32>,
    /// The changes that any other rule matched.
    pub other_changes: BTreeSet<u32>,
    /// A rule matched what a file holds, so an edit to the file may satisfy it.
    pub is_about_content: bool,
    /// The commits whose message or author a rule matched, and the tags whose message has a secret.
    pub messages: HashSet<Oid>,
}
