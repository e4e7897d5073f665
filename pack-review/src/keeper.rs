//! Makes a commit whose only purpose is that one ref keeps many other commits from being collected.

use std::{collections::BTreeSet, fs::File, path::Path};

use gix::ObjectId;

use crate::{
    Oid,
    error::Result,
    object::{Kind, SHA1},
    pack,
};

/// More tips are spread over a line of commits, so that no commit has more parents than tools expect.
const TIPS_PER_COMMIT: usize = 32;
const SIGNATURE: &str = "vaubaan <vaubaan@invalid> 1767225600 +0000";

/// A commit with no files that reaches all of `tips`, and a pack of the objects that are made for it. The same
/// tips always give the same commit. `None` if there are no tips.
pub fn commit_keeping(tips: &BTreeSet<Oid>, scratch: &Path) -> Result<Option<(Oid, File)>> {
    let (mut objects, mut last) = (vec![(Kind::Tree, Vec::new())], None);
    for tips in Vec::from_iter(tips.iter().copied()).chunks(TIPS_PER_COMMIT) {
        let parents = String::from_iter(last.iter().chain(tips).map(|id| format!("parent {id}\n")));
        let commit = format!(
            "tree {}\n{parents}author {SIGNATURE}\ncommitter {SIGNATURE}\n\n\
             Keep earlier tips of a branch, so that pushes can be undone\n",
            ObjectId::empty_tree(SHA1)
        );
        let id = gix::objs::compute_hash(SHA1, Kind::Commit, commit.as_bytes());
        last = Some(Oid::from(id.map_err(crate::Error::unavailable)?));
        objects.push((Kind::Commit, commit.into_bytes()));
    }
    last.map(|id| Ok((id, pack::of_objects(&objects, scratch)?))).transpose()
}
