//! The signs `install-hook`, `package-source` and `new-package`, from manifests, lock files and
//! package managers' settings. `docs/packages.md` is their manual.
//!
//! `formats` picks a reader by the file's name. Each reader fills a `Model`, and `declared` and
//! `locked` compare the models of the old and the new version.

mod cargo;
mod chains;
mod code;
mod declared;
mod edges;
mod evidence;
mod formats;
mod go;
mod hashes;
mod lock;
mod locked;
mod members;
mod model;
mod npm;
mod paths;
mod python;
mod source;
mod syntax;
mod table;
#[cfg(test)]
mod tests;

use serde::Serialize;

use self::{evidence::Evidence, model::Model};
use super::{Content, Hit, Sign, Tree};

/// The signs that a change to this path can have. Empty for most paths.
pub(crate) fn signs_of(path: &str) -> &'static [Sign] {
    match formats::code_of(path) {
        Some(_) => &[Sign::InstallHook],
        None => formats::of(path).map_or(&[], |format| format.signs),
    }
}

/// Whether the file has a package manager's settings, so that deleting it can be a sign.
pub(crate) fn is_settings(path: &str) -> bool {
    formats::of(path).is_some_and(|format| format.signs == formats::SETTINGS)
}

/// The hits of a change that adds or edits a file. `tree` has the files after the change; its
/// `kind` and `list` cost little, and its `read` can cost a request.
pub(crate) fn hits(path: &str, old: Option<&Content>, new: &Content, tree: &dyn Tree) -> Vec<Hit> {
    if let Some(code) = formats::code_of(path) {
        return Vec::from_iter(code::hit(code, path, old, new, tree));
    }
    let Some(format) = formats::of(path) else { return Vec::new() };
    let read = |content: &Content| format.read(path, &content.clone()?, Some(tree));
    // Nothing asks what brought a package into the old version, so that memory is freed at once.
    let before = old.map(|old| read(old).map(Model::without_edges));
    let after = match read(new) {
        Ok(model) => model,
        Err(why) => {
            let was_unreadable = matches!(before, Some(Err(_)));
            let unreadable = |sign: &Sign| Hit::unreadable(*sign, path, &why, was_unreadable);
            return format.signs.iter().map(unreadable).collect();
        }
    };
    let before = before.and_then(Result::ok).unwrap_or_else(|| Model::new(path, None));
    let text = new.as_ref().ok().and_then(|bytes| format.text(bytes).ok());
    let mut evidence = Evidence::new(path, text.unwrap_or_default());
    declared::compare(&before, &after, &mut evidence);
    locked::compare(&before.lock, &after.lock, &mut evidence);
    evidence.hits.retain(|hit| format.signs.contains(&hit.sign));
    evidence.hits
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
    formats::of(path).is_some_and(|format| format.is_lock_file)
}

/// The packages that a change to a lock file adds, removes and moves, those with a source or a
/// remark first. `None` is a version that does not exist. The error completes "The file …".
pub fn package_changes(
    path: &str,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> Result<Vec<PackageChange>, String> {
    let format = formats::of(path).filter(|it| it.is_lock_file).ok_or("is not a lock file")?;
    let read = |bytes: Option<&[u8]>| format.read(path, bytes.unwrap_or_default(), None);
    let after = read(new)?;
    let before = read(old).map_err(|why| format!("{why}, in its old version"))?;
    Ok(table::rows(&before.lock, &after.lock))
}
