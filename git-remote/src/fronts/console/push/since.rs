//! What changed between a push and the one that it superseded.

use std::collections::BTreeMap;

use pack_review::{Change, Report};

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
    use pack_review::Entry;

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
