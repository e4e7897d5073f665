//! Finds a tree's workflows.

use super::files::Files;
use crate::{
    Forge,
    signs::FileKind,
    workflow::{
        folders::{self, Folder},
        platform::Platform,
    },
};

/// What one name in a folder costs, as bytes of text, besides its path.
const ENTRY_COST: usize = 256;

pub(super) struct Workflow {
    pub path: String,
    pub platform: &'static Platform,
    /// The folder of this tree that the forge runs instead of this workflow's.
    pub replaced_by: Option<&'static str>,
}

pub(super) fn of(files: &Files, forge: Forge) -> Vec<Workflow> {
    let listed = Vec::from_iter(folders::at(forge).iter().map(|it| (it, paths_in(it, files))));
    // A folder without files replaces none here, because removing it would change no path.
    let has_files =
        |path: &&str| listed.iter().any(|(it, all)| it.path == *path && !all.is_empty());
    let mut workflows = Vec::new();
    for (folder, paths) in &listed {
        let (platform, replaced_by) = (folder.platform, folder.replaced_by.filter(has_files));
        let paths = paths.iter().filter(|path| folder.has_workflow(path) && is_plain(path, files));
        workflows.extend(paths.map(|path| Workflow { path: path.clone(), platform, replaced_by }));
    }
    workflows
}

pub(super) fn has_files(folder: &Folder, files: &Files) -> bool {
    !paths_in(folder, files).is_empty()
}

/// All in the folder that is no folder, sorted, as deep as its platform reads.
fn paths_in(folder: &Folder, files: &Files) -> Vec<String> {
    if ![folder.top(), folder.path].into_iter().all(|path| is_plain(path, files)) {
        return Vec::new();
    }
    let entries = |above: &str| {
        let entries = files.tree.list(above).into_iter();
        Vec::from_iter(entries.map(|(name, kind)| (format!("{above}/{name}"), kind)))
    };
    let mut ahead = entries(folder.path);
    if !folder.platform.has_nested_workflows || ahead.is_empty() {
        return ahead.into_iter().filter(|it| it.1 != FileKind::Folder).map(|it| it.0).collect();
    }
    let mut paths = Vec::new();
    files.within_budget(folder.path, || {
        while let Some((path, kind)) = ahead.pop() {
            if kind != FileKind::Folder {
                paths.push(path);
                continue;
            }
            let below = entries(&path);
            if !files.budget.spend(below.iter().map(|it| ENTRY_COST + it.0.len()).sum()) {
                return;
            }
            ahead.extend(below);
        }
    });
    paths.sort();
    paths
}

fn is_plain(path: &str, files: &Files) -> bool {
    let is_plain = !matches!(files.tree.kind(path), Some(FileKind::Link | FileKind::Submodule));
    if !is_plain {
        files.mark_unreadable(path, "is a symbolic link or a submodule");
    }
    is_plain
}
