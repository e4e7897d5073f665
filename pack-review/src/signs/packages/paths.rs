//! Paths that manifests name, resolved inside the repository.

use crate::signs::{FileKind, Tree};

const MAX_PATH_BYTES: usize = 4096;
const MAX_LINKS: usize = 8;

/// A path's folder and its last name.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub(super) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// Whether a path starts at the root, a drive, a home folder or an environment variable.
pub(super) fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '\\', '~', '$', '%']) || path.as_bytes().get(1) == Some(&b':')
}

/// A path that starts from the folder `base`, unless it is absolute.
pub(super) fn rebased(base: &str, path: &str) -> String {
    if is_absolute(path) { path.to_owned() } else { join(base, path) }
}

/// The path of the file in `folder` that has this name in any letter case.
pub(super) fn find(tree: &dyn Tree, folder: &str, name: &str) -> Option<String> {
    let path = join(folder, name);
    if matches!(tree.kind(&path), Some(FileKind::File | FileKind::Link)) {
        return Some(path);
    }
    let mut files = tree.list(folder).into_iter().filter(|(_, kind)| *kind != FileKind::Folder);
    files.find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(name, _)| join(folder, &name))
}

/// Where `path` leads from `folder`, or `None` if it leaves the repository. With a tree, symbolic
/// links are followed.
pub(super) fn resolve(tree: Option<&dyn Tree>, folder: &str, path: &str) -> Option<String> {
    let mut links = 0;
    resolve_counting(tree, folder, path, &mut links)
}

fn resolve_counting(
    tree: Option<&dyn Tree>,
    folder: &str,
    path: &str,
    links: &mut usize,
) -> Option<String> {
    if is_absolute(path) || folder.len() + path.len() > MAX_PATH_BYTES || *links > MAX_LINKS {
        return None;
    }
    let mut here = folder.to_owned();
    for name in path.split(['/', '\\']) {
        here = match name {
            "" | "." => continue,
            ".." if here.is_empty() => return None,
            ".." => split(&here).0.to_owned(),
            _ => join(&here, name),
        };
        if let Some(files) = tree
            && files.kind(&here) == Some(FileKind::Link)
        {
            let target = files.read(&here)?.ok()?;
            *links += 1;
            here = resolve_counting(tree, split(&here).0, str::from_utf8(&target).ok()?, links)?;
        }
    }
    Some(here)
}
