//! The signs `install-hook`, `package-source` and `new-package`, from manifests, lock files and
//! package managers' settings.
#![allow(unused_variables)]

use serde::Serialize;

use super::{Content, Hit, Sign, Tree};

/// The signs that a change to this path can have. Empty for most paths.
pub(crate) fn signs_of(path: &str) -> &'static [Sign] {
    &[]
}

/// The hits of a change that adds or edits a file. `tree` has the files after the change; its
/// `kind` and `list` cost little, and its `read` can cost a request.
pub(crate) fn hits(path: &str, old: Option<&Content>, new: &Content, tree: &dyn Tree) -> Vec<Hit> {
    Vec::new()
}

/// One row of the table of what a lock file's change does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PackageChange {
    pub name: String,
    /// `None` if the package is added.
    pub old_version: Option<String>,
    /// `None` if the package is removed.
    pub new_version: Option<String>,
    /// Where the package came from and comes from, if that is not the same or not the lock file's
    /// usual registry. Without credentials.
    pub old_source: Option<String>,
    pub new_source: Option<String>,
    /// What else a reviewer should know, such as "another hash" or "has an install script".
    pub remarks: Vec<String>,
}

/// Whether [`package_changes`] reads the file at this path.
pub fn is_lock_file(path: &str) -> bool {
    false
}

/// The packages that a change to a lock file adds, removes and moves, those with a source or a
/// remark first. `None` is a version that does not exist. The error completes "The file …".
pub fn package_changes(
    path: &str,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> Result<Vec<PackageChange>, String> {
    Ok(Vec::new())
}
