//! Paths as text. An *address* is an absolute path on the runner, and a *path* is relative to the
//! repository.

use crate::signs::ci::text::{UNKNOWNS, is_known};
pub(in crate::signs::ci) use crate::text::{extension, file_name};

/// The address of `word`, without `.` and `..`. It starts with an unknown part if `word` does.
pub(super) fn join(folder: &str, word: &str) -> String {
    // As in `C:/x`, `https://x` and `NAME=/x`.
    let is_elsewhere = word.split('/').next().is_some_and(|first| first.contains([':', '=']));
    let is_absolute = is_elsewhere || word.starts_with(['/', '~']) || word.starts_with(UNKNOWNS);
    let whole = if is_absolute { word.to_owned() } else { format!("{folder}/{word}") };
    let mut names = Vec::new();
    for (index, name) in whole.split('/').enumerate() {
        match name {
            "" | "." if index > 0 => {}
            ".." => names.truncate(names.len().max(2) - 1),
            _ => names.push(name),
        }
    }
    names.join("/")
}

pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The part of `path` below `folder`.
pub(in crate::signs::ci) fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if rest.is_empty() || folder.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

pub(super) fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

pub(super) fn is_pattern(text: &str) -> bool {
    !is_known(text) || text.contains(['*', '?']) || (text.contains('{') && text.contains(','))
}
