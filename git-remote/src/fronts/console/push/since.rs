//! What to say about a change apart from its lines, and what changed between two pushes.

use std::collections::BTreeMap;

use pack_review::{Change, Commit, Entry, Report};

use crate::fronts::console::diff::Diff;

const EXECUTABLE: u32 = 0o100_755;

#[derive(Default)]
pub(super) struct File {
    pub path: String,
    /// `added`, `changed`, `deleted` or `undone`.
    pub status: &'static str,
    /// What kind of file it becomes, where that is news.
    pub mode: Option<&'static str>,
    /// For a flagged change: the commit that made it, and what became of it.
    pub commit: Option<Commit>,
    pub remark: Option<&'static str>,
    pub diff: Option<Diff>,
}

impl File {
    pub fn named(change: &Change) -> Self {
        let status = match (change.old, change.new) {
            (old, new) if old == new => "undone",
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "changed",
        };
        Self { path: change.path.to_string(), status, mode: new_mode(change), ..Self::default() }
    }

    pub fn flagged(change: &Change, report: &Report) -> Self {
        let commit = report.commits.iter().find(|commit| Some(commit.id) == change.commit);
        Self { commit: commit.cloned(), remark: remark(change, report), ..Self::named(change) }
    }
}

fn new_mode(Change { old, new, .. }: &Change) -> Option<&'static str> {
    match (*new)? {
        new if new.is_link() => Some("symbolic link"),
        new if new.is_submodule() => Some("submodule"),
        new if old.is_some_and(|old| old.mode == new.mode) => None,
        new if new.mode == EXECUTABLE => Some("now executable"),
        _ => old.map(|_| "now a plain file"),
    }
}

fn remark(change: &Change, report: &Report) -> Option<&'static str> {
    if change.commit.is_none() {
        return Some(
            "This is no single commit's change. It is how a new tip differs from what was there.",
        );
    }
    let net = report.files.binary_search_by(|net| net.path.cmp(&change.path));
    let net = &report.files[net.ok()?];
    let at_no_tip = |entry: Entry| {
        report.in_passing.iter().any(|version| {
            version.deleted_in.is_none() && version.entry == entry && version.path == change.path
        })
    };
    if change.new == net.new || !change.new.is_none_or(at_no_tip) {
        None
    } else if net.old == net.new {
        Some("A later commit undid this change. It still becomes part of the history.")
    } else {
        Some(
            "A later commit changes this file again. This version still becomes part of the history.",
        )
    }
}

/// How each file ends up in `now`, against how it ended up in `earlier`.
///
/// A push that does not touch a file leaves it as the other push found it.
pub(super) fn since(earlier: &Report, now: &Report) -> Vec<Change> {
    let mut sides = BTreeMap::new();
    for change in &earlier.files {
        sides.insert(&change.path, (change.new, change.old));
    }
    for change in &now.files {
        sides.entry(&change.path).or_insert((change.old, None)).1 = change.new;
    }
    let differing = sides.into_iter().filter(|(_, (old, new))| old != new);
    differing
        .map(|(path, (old, new))| Change { path: path.clone(), commit: None, old, new })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(path: &str, old: char, new: char) -> Change {
        let entry = |digit: char| {
            Some(Entry { mode: 0o100_644, id: digit.to_string().repeat(40).parse().ok()? })
        };
        Change { path: path.as_bytes().into(), commit: None, old: entry(old), new: entry(new) }
    }

    #[test]
    fn a_second_push_is_compared_by_where_each_file_ends_up() {
        let report = |files: &[Change]| {
            let mut report = Report::default();
            report.files = files.to_vec();
            report
        };
        let earlier =
            [change("again", '1', '2'), change("gone", '-', '3'), change("same", '1', '4')];
        let now = [change("again", '1', '5'), change("new", '6', '7'), change("same", '1', '4')];
        assert_eq!(
            since(&report(&earlier), &report(&now)),
            [change("again", '2', '5'), change("gone", '3', '-'), change("new", '6', '7')]
        );
    }
}
