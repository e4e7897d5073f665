//! How a push differs from an earlier one, worked out from their two reports alone.

use std::collections::{BTreeMap, BTreeSet};

use pack_review::{Change, Entry, RepoPath, Report};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{File, Role};
use crate::domain::text;

const LISTED_FILES: usize = 100;

/// The files that two pushes change, counted by their status.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Since {
    pub same: usize,
    pub changed: usize,
    pub added: usize,
    pub gone: usize,
    /// The first 100: flagged files first, and then those that differ.
    pub files: Vec<FileSince>,
    /// How many patches `GET /pushes/{id}/diff?since=` has.
    pub diff_count: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct FileSince {
    #[schema(value_type = String)]
    pub path: RepoPath,
    pub status: Standing,
    /// A rule matched the file in either push.
    pub flagged: bool,
    /// The flagged file ends up differently, but a commit of the later push has a version from the earlier one.
    pub keeps_earlier_version: bool,
    /// How many versions of the flagged file the later push has only in passing, and the earlier one did not have.
    pub new_versions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schema(as = FileSinceStatus)]
pub(crate) enum Standing {
    /// Both pushes leave the file alike.
    Same,
    /// Both change it, to different versions.
    Changed,
    /// Only the later push changes it. The file itself need not be new.
    #[strum(to_string = "added to the push")]
    Added,
    /// Only the earlier push changes it.
    #[strum(to_string = "gone from the push")]
    Gone,
}

/// One path, and the net change that each push makes to it.
struct Pair<'a> {
    file: FileSince,
    earlier: Option<&'a Change>,
    later: Option<&'a Change>,
}

/// The versions that a push gives its flagged files in any commit, apart from those that they start as.
pub(crate) fn flagged_versions(report: &Report) -> BTreeSet<(&RepoPath, Option<Entry>)> {
    let starts = BTreeSet::from_iter(report.files.iter().map(|net| (&net.path, net.old)));
    let all = report.flagged.iter().map(|change| (&change.path, change.new));
    all.filter(|version| !starts.contains(version)).collect()
}

fn effective(net: Option<&Change>) -> Option<&Change> {
    net.filter(|net| net.old != net.new)
}

fn standing(earlier: Option<&Change>, later: Option<&Change>) -> Standing {
    match (effective(earlier), effective(later)) {
        (Some(earlier), Some(later)) if earlier.new == later.new => Standing::Same,
        (Some(_), Some(_)) => Standing::Changed,
        (Some(_), None) => Standing::Gone,
        (None, Some(_)) => Standing::Added,
        (None, None) if earlier.is_none() => Standing::Added,
        (None, None) if later.is_none() => Standing::Gone,
        (None, None) => Standing::Same,
    }
}

fn pairs<'a>(earlier: &'a Report, later: &'a Report) -> Vec<Pair<'a>> {
    let mut nets = BTreeMap::<_, [Option<&Change>; 2]>::new();
    for (side, report) in [earlier, later].into_iter().enumerate() {
        report.files.iter().for_each(|net| nets.entry(&net.path).or_default()[side] = Some(net));
    }
    let flagged = earlier.flagged.iter().chain(&later.flagged);
    let flagged = BTreeSet::from_iter(flagged.map(|change| &change.path));
    let (before, now) = (flagged_versions(earlier), flagged_versions(later));
    let pair = |(path, [earlier, later]): (&'a RepoPath, [Option<&'a Change>; 2])| {
        let status = standing(earlier, later);
        let versions = now.range((path, None)..).take_while(|version| version.0 == path);
        let (kept, new): (Vec<&(_, _)>, Vec<_>) = versions.partition(|it| before.contains(it));
        let file = FileSince {
            path: path.clone(),
            status,
            flagged: flagged.contains(path),
            keeps_earlier_version: status != Standing::Same && !kept.is_empty(),
            new_versions: new.iter().filter(|it| later.is_some_and(|net| net.new != it.1)).count(),
        };
        Pair { file, earlier, later }
    };
    let mut pairs = Vec::from_iter(nets.into_iter().map(pair));
    pairs.sort_by_key(|it| (!it.file.flagged, it.file.status == Standing::Same));
    pairs
}

impl Pair<'_> {
    /// The diff that shows how the file differs. It has no old side only if the later push creates the file.
    fn diff(&self) -> Option<File> {
        let (old, new, remark) = match (effective(self.earlier), effective(self.later)) {
            (Some(earlier), Some(later)) if earlier.new == later.new => return None,
            (Some(Change { new: None, .. }), Some(later)) => {
                let remark =
                    "The earlier push deleted the file. This is the later push's own change.";
                (later.old, later.new, Some(remark))
            }
            (Some(earlier), Some(later)) => {
                let remark = "The two pushes start from different versions of the file, so some lines may be other work.";
                (earlier.new, later.new, (earlier.old != later.old).then_some(remark))
            }
            (None, Some(later)) => {
                (later.old, later.new, Some("The earlier push did not change this file."))
            }
            (Some(earlier @ Change { new: Some(_), .. }), None) => {
                let remark = "This push makes no net change to the file. This is the earlier push's change, reversed.";
                (earlier.new, earlier.old, Some(remark))
            }
            (_, None) => return None,
        };
        let change = Change { path: self.file.path.clone(), commit: None, old, new };
        Some(File::new(&change, Role::Since(remark), self.file.flagged))
    }
}

impl Since {
    pub fn new(earlier: &Report, later: &Report) -> Self {
        let pairs = pairs(earlier, later);
        let count = |status| pairs.iter().filter(|it| it.file.status == status).count();
        Self {
            same: count(Standing::Same),
            changed: count(Standing::Changed),
            added: count(Standing::Added),
            gone: count(Standing::Gone),
            diff_count: pairs.iter().filter_map(Pair::diff).count(),
            files: pairs.into_iter().take(LISTED_FILES).map(|it| it.file).collect(),
        }
    }

    /// The diffs between the two pushes, flagged files first.
    pub fn diffs(earlier: &Report, later: &Report) -> Vec<File> {
        pairs(earlier, later).iter().filter_map(Pair::diff).collect()
    }

    pub fn total(&self) -> usize {
        self.same + self.changed + self.added + self.gone
    }

    /// The counts as a sentence.
    pub fn summary(&self) -> String {
        let counts = [
            (self.changed, "changed"),
            (self.added, "added to the push"),
            (self.gone, "gone from the push"),
            (self.same, "the same"),
        ];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        let words = counts.map(|(count, what)| format!("{} {what}", text::count(count, "file")));
        match self.total() {
            0 => "Neither push changes a file.".to_owned(),
            _ => format!("Since then: {}.", Vec::from_iter(words).join(", ")),
        }
    }
}

impl FileSince {
    /// What a reviewer would not expect from the status.
    pub fn cautions(&self) -> Vec<String> {
        let kept = self.keeps_earlier_version.then(|| "earlier version still in a commit".into());
        let new = (self.new_versions > 0)
            .then(|| format!("{} in passing", text::count(self.new_versions, "new version")));
        kept.into_iter().chain(new).collect()
    }

    /// The file in one line of text. The path comes last, so that it cannot pass for a remark.
    pub fn line(&self) -> String {
        let flagged = self.flagged.then(|| "flagged".to_owned());
        let labels = [self.status.to_string()].into_iter().chain(flagged).chain(self.cautions());
        format!("{}: {}", Vec::from_iter(labels).join(", "), self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each change is a path and its versions in turn, such as `a 1-2`: changed, by way of a deletion.
    /// A path in capitals is flagged.
    fn report(changes: &[&str]) -> Report {
        let mut report = Report::default();
        for (path, versions) in changes.iter().filter_map(|it| it.split_once(' ')) {
            let entry = |digit: char| {
                Some(Entry { mode: 0o100_644, id: digit.to_string().repeat(40).parse().ok()? })
            };
            let versions = Vec::from_iter(versions.chars().map(entry));
            let change = |old, new| Change { path: path.as_bytes().into(), commit: None, old, new };
            report.files.push(change(versions[0], versions[versions.len() - 1]));
            if path == path.to_uppercase() {
                report.flagged.extend(versions.windows(2).map(|step| change(step[0], step[1])));
            }
        }
        report
    }

    fn lines(earlier: &[&str], later: &[&str]) -> Vec<String> {
        Since::new(&report(earlier), &report(later)).files.iter().map(FileSince::line).collect()
    }

    fn diffs(earlier: &[&str], later: &[&str]) -> Vec<String> {
        let digit =
            |side: Option<Entry>| side.map_or("-".into(), |it| it.id.short()[..1].to_owned());
        let words = |it: &Change| format!("{} {}{}", it.path, digit(it.old), digit(it.new));
        Since::diffs(&report(earlier), &report(later)).iter().map(|it| words(&it.change)).collect()
    }

    #[test]
    fn files_are_compared_by_where_they_end_up() {
        let (earlier, later) = (["a 14", "b 12", "c -3", "F 12"], ["a 14", "b 15", "d 67", "F 12"]);
        assert_eq!(
            lines(&earlier, &later),
            [
                "same, flagged: F",
                "changed: b",
                "gone from the push: c",
                "added to the push: d",
                "same: a"
            ]
        );
        assert_eq!(diffs(&earlier, &later), ["b 25", "c 3-", "d 67"]);
    }

    #[test]
    fn versions_in_passing_are_pointed_out() {
        assert_eq!(
            lines(&["A 12", "B 12", "C 12", "D 121"], &["A 123", "B 121", "C 132", "D 13"]),
            [
                "changed, flagged, earlier version still in a commit: A",
                "gone from the push, flagged, earlier version still in a commit: B",
                "added to the push, flagged: D",
                "same, flagged, 1 new version in passing: C",
            ]
        );
    }

    #[test]
    fn a_file_that_the_earlier_push_deleted_is_not_shown_as_new() {
        assert_eq!(diffs(&["edited 1-", "left 1-"], &["edited 12"]), ["edited 12"]);
    }
}
