//! Keeps a branch's restore points to three refs at the forge.
//!
//! A landing makes one ref for the tip that it drops. Once a branch has three, one request replaces them with the
//! branch's *bundle*: a ref at a commit with no files, whose parents are all the dropped tips that are still to be kept.

use std::collections::BTreeSet;

use pack_review::Oid;

use super::OwnRef;
use crate::domain::{
    RepoName,
    refs::{OWN_REFS, Refs},
    token,
};

/// The most refs that a branch's restore points take, the bundle included.
pub(crate) const MAX_REFS: usize = 3;

/// The name of the branch's bundle. A bundle keeps only what one database has recorded under one name of the
/// repository, so two gateways, or a former and a new name, must never share one.
pub(crate) fn name(database_id: &str, repository: &RepoName, branch: &str) -> String {
    let digest = token::digest(format!("{database_id} {repository} {branch}"));
    format!("{OWN_REFS}undo/branch-{}", &digest[..32])
}

/// One atomic request, which moves a bundle and deletes the refs that the bundle replaces.
#[derive(Debug, PartialEq)]
pub(crate) struct Rebundling {
    /// The bundle's id now.
    pub old: Option<Oid>,
    /// The tips that the bundle is to keep. With none, it is deleted.
    pub tips: BTreeSet<Oid>,
    pub replaced: Vec<OwnRef>,
}

/// What is to be done about a branch whose restore points are `kept`, if anything. `has_ended` says that one of
/// its restore points has just expired or been dropped, and may be in the bundle.
pub(crate) fn plan(
    bundle: &str,
    kept: &[OwnRef],
    has_ended: bool,
    refs: &Refs,
) -> Option<Rebundling> {
    let old = refs.tip(bundle);
    let replaced =
        Vec::from_iter(kept.iter().filter(|it| refs.tip(&it.name) == Some(it.id)).cloned());
    let is_due = match has_ended {
        true => old.is_some(),
        false => replaced.len() + usize::from(old.is_some()) >= MAX_REFS,
    };
    is_due.then(|| Rebundling { old, tips: kept.iter().map(|it| it.id).collect(), replaced })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::push::tests::{id, refs};

    #[test]
    fn three_refs_become_one_and_an_end_rewrites_only_a_bundle() {
        let kept = ['1', '2', '3'].map(|n| OwnRef { name: format!("u{n}"), id: id(n).unwrap() });
        for (listed, count, has_ended, replaced) in [
            ("u1=1 u2=2", 2, false, None),
            ("u1=1 u2=2", 2, true, None),
            ("u1=1 u2=2 u3=3", 3, false, Some(3)),
            ("u1=1 u2=2 u3=3", 3, true, None),
            ("u1=1 u2=2 u3=9", 3, false, None),
            ("b=8 u3=3", 3, false, None),
            ("b=8 u2=2 u3=3", 3, false, Some(2)),
            ("b=8 u3=3", 3, true, Some(1)),
            ("b=8", 0, true, Some(0)),
        ] {
            let planned = plan("b", &kept[..count], has_ended, &refs(listed));
            assert_eq!(planned.as_ref().map(|it| it.replaced.len()), replaced, "{listed}");
            assert!(planned.is_none_or(|it| it.tips.len() == count), "{listed}");
        }
    }
}
