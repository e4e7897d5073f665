//! The entry points of the fuzz targets for the signs' readers. Each splits its input at NUL bytes.

use std::{collections::HashSet, sync::Arc};

use super::{
    Content,
    ci::{self, Jobs, Scope},
    hidden_text, packages,
    weakened_test::{self, Difference, Inventory},
};
use crate::Policy;

fn content(bytes: &[u8]) -> Content {
    Ok(Arc::new(bytes.to_vec()))
}

/// A path, its old content and its new content.
fn change(input: &[u8]) -> (String, &[u8], &[u8]) {
    let mut parts = input.splitn(3, |&byte| byte == 0);
    let mut next = || parts.next().unwrap_or_default();
    (String::from_utf8_lossy(next()).into_owned(), next(), next())
}

/// Paths and their texts, in turn.
pub fn ci(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let parts = Vec::from_iter(text.split('\0').take(64));
    let mut files = Vec::from_iter(parts.as_chunks().0.iter().map(|&[path, text]| (path, text)));
    // No git tree has an empty name, and the tree in memory would list one without end.
    files.retain(|(path, _)| !path.split('/').any(str::is_empty));
    let policy = Policy::preset("guarded").expect("the preset exists");
    // Each folder has other rules there, so the paths choose which are tried.
    let scope = Scope { forge: crate::Forge::Git, policy: &policy, default_branch: Some("main") };
    let exposure = ci::exposure(&files, scope);
    let paths = Vec::from_iter(files.iter().map(|(path, _)| *path));
    for path in &paths {
        exposure.reach(path, Jobs::All);
        exposure.runs_project(path, Jobs::OfDefaultBranch);
    }
    ci::gains(&files[files.len() / 2..].to_vec(), &files, &paths, scope);
}

/// A path, its old content and its new content.
pub fn packages(input: &[u8]) {
    let (path, old, new) = change(input);
    packages::hits(&path, Some(&content(old)), &content(new), &[("Cargo.toml", "")]);
    packages::package_changes(&path, Some(old), Some(new)).ok();
}

/// A path, its old content and its new content.
pub fn text(input: &[u8]) {
    let (path, old, mut new) = change(input);
    let read = |bytes| Some(Inventory::of(&path, &content(bytes)));
    weakened_test::hits(Difference::new(&path, 0, vec![read(old)], read(new)).as_ref().as_slice());
    hidden_text::in_name(&path);
    hidden_text::hits(&path, &mut new, &HashSet::new()).ok();
}
