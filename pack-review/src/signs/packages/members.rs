//! The packages of the workspace that a manifest belongs to. npm, Yarn, uv and Go let a manifest
//! name one of them just as it names a package of the registry.

use std::collections::BTreeSet;

use globset::Glob;

use super::{formats, model::Model, paths};
use crate::signs::{FileKind, Tree};

/// Beyond these, a member counts as a new package.
const MAX_MEMBERS: usize = 1000;
const MAX_FOLDERS: usize = 5000;
const MAX_ANCESTORS: usize = 16;

/// A manifest's name, and that of the file that lists the members of its workspace.
const WORKSPACE_FILES: [(&str, &str); 3] =
    [("package.json", "package.json"), ("pyproject.toml", "pyproject.toml"), ("go.mod", "go.work")];

pub(super) fn names(manifest: &Model) -> BTreeSet<String> {
    let mut names = manifest.local_names.clone();
    let file_name = paths::split(manifest.path).1;
    let files = WORKSPACE_FILES.iter().find(|(it, _)| it.eq_ignore_ascii_case(file_name));
    let Some((tree, (member_file, root_file))) = manifest.tree.zip(files) else { return names };
    let ancestors = std::iter::successors(Some(manifest.folder()), |folder| {
        (!folder.is_empty()).then(|| paths::split(folder).0)
    });
    for folder in ancestors.take(MAX_ANCESTORS) {
        let path = paths::join(folder, root_file);
        let Some(root) = read(tree, &path).filter(|root| !root.members.is_empty()) else {
            continue;
        };
        for member in folders(tree, folder, &root.members).iter().take(MAX_MEMBERS) {
            names.extend(read(tree, &paths::join(member, member_file)).and_then(|it| it.name));
        }
        names.extend(root.local_names);
        break;
    }
    names
}

fn read<'a>(tree: &dyn Tree, path: &'a str) -> Option<Model<'a>> {
    let bytes = tree.read(path)?.ok()?;
    formats::of(path)?.read(path, &bytes, None).ok()
}

/// The folders below `root` that the patterns match.
fn folders(tree: &dyn Tree, root: &str, patterns: &[String]) -> BTreeSet<String> {
    let mut pending = Vec::from_iter(patterns.iter().map(|it| (root.to_owned(), it.as_str())));
    let (mut found, mut listed) = (BTreeSet::new(), 0);
    while let Some((folder, pattern)) = pending.pop() {
        let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
        if pattern.is_empty() {
            found.insert(folder);
        } else if !first.contains(['*', '?', '[', '{']) {
            pending.extend(paths::resolve(None, &folder, first).map(|folder| (folder, rest)));
        } else if listed < MAX_FOLDERS && first.len() < 100 {
            let Ok(glob) = Glob::new(first).map(|glob| glob.compile_matcher()) else { continue };
            let rest_below = if first == "**" { pattern } else { rest };
            let names = tree.list(&folder);
            listed += 1 + names.len();
            let matching =
                names.iter().filter(|it| it.1 == FileKind::Folder && glob.is_match(&it.0));
            pending.extend(matching.map(|(name, _)| (paths::join(&folder, name), rest_below)));
            pending.extend((first == "**").then_some((folder, rest)));
        }
    }
    found
}
