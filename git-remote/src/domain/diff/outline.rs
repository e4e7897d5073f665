//! Which files a reviewer is shown, and in what order.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    mem::take,
};

use pack_review::{
    Base, Change, Effect, Entry, FileChange, RefDiff, RepoPath, Report, Reworked,
    workflow::is_workflow,
};

use super::{File, Note, Role};

/// What tells the note on a match in another letter case from a workflow's other notes.
const LETTER_CASE: &str = "in another letter case";

/// The files of a push, or of one of its refs.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// For each update: its base, and the number of files that differ from that base.
    pub refs: Vec<(Option<Base>, usize)>,
    /// Flagged files come first.
    pub files: Vec<File>,
    /// A flagged change could not be read when the files were ranked.
    pub has_unread: bool,
}

/// A change, apart from the commit that makes it.
type Key<'a> = (&'a RepoPath, Option<Entry>, Option<Entry>);

fn key(change: &Change) -> Key<'_> {
    (&change.path, change.old, change.new)
}

fn flagged_paths(report: &Report) -> HashSet<&RepoPath> {
    report.flagged.iter().map(|change| &change.path).collect()
}

impl Outline {
    /// Only what differs between the bases and the new tips, once for each distinct change.
    pub fn of_refs(report: &Report, diffs: &[RefDiff]) -> Self {
        let flagged = flagged_paths(report);
        let mut distinct = BTreeMap::<_, (&FileChange, Vec<usize>)>::new();
        for (index, diff) in diffs.iter().enumerate() {
            for file in diff.files.iter() {
                let alike = (key(&file.change), &file.renamed_from);
                distinct.entry(alike).or_insert((file, Vec::new())).1.push(index);
            }
        }
        let exact: HashMap<_, _> = report.flagged.iter().map(|it| (key(it), it.commit)).collect();
        let last: HashMap<_, _> = report.files.iter().map(|it| (&it.path, it.commit)).collect();
        let file = |(FileChange { change, renamed_from, .. }, refs): (&FileChange, _)| {
            let mut file = File::new(change, Role::Lands(refs), false);
            file.renamed_from.clone_from(renamed_from);
            file.is_whole = renamed_from.is_some() && flagged.contains(&change.path);
            let is_flagged = file.names().any(|name| flagged.contains(name));
            let old = change.old.filter(|_| renamed_from.is_none());
            let commit = match is_flagged {
                true => exact.get(&(&change.path, old, change.new)),
                false => last.get(&change.path),
            };
            (file.flagged, file.change.commit) = (is_flagged, commit.copied().flatten());
            file
        };
        let mut files = Vec::from_iter(distinct.into_values().map(file));
        // The files of a ref on which a rule fired come before those of the other refs.
        let enforced = report.findings.iter().filter(|finding| !finding.observed);
        let judged: HashSet<_> = enforced.map(|finding| &finding.name).collect();
        let is_judged =
            |at: &usize| report.updates.get(*at).is_some_and(|it| judged.contains(&it.name));
        files.sort_by_cached_key(|file| {
            let is_judged = matches!(&file.role, Role::Lands(refs) if refs.iter().any(is_judged));
            (!file.flagged, !is_judged, file.change.commit.is_none())
        });
        let refs = diffs.iter().map(|diff| (diff.base, diff.files.len())).collect();
        Self { refs, files, has_unread: false }
    }

    /// What `of_refs` gives, with every other change that the refs or their history get.
    pub fn of_push(report: &Report, diffs: &[RefDiff]) -> Self {
        let mut outline = Self::of_refs(report, diffs);
        let flagged = flagged_paths(report);
        let file = |change: &Change, role, is_merge| File {
            is_merge,
            ..File::new(change, role, flagged.contains(&change.path))
        };
        let halves = Vec::from_iter(outline.files.iter().flat_map(File::without_rename));
        let mut shown: HashSet<_> = halves.iter().map(|file| key(&file.change)).collect();
        let mut has_entry: HashSet<_> = shown.iter().map(|&(path, ..)| path).collect();

        let mut others = Vec::new();
        for (index, diff) in diffs.iter().enumerate() {
            for Reworked { change, is_shared, .. } in &diff.reworked {
                // Other people's lines stay folded, where the file has an entry to fold them under.
                if *is_shared && has_entry.contains(&change.path) {
                    others.push(file(change, Role::Version, true));
                } else if shown.insert(key(change)) {
                    has_entry.insert(&change.path);
                    outline.files.push(file(change, Role::Reworked(index), *is_shared));
                }
            }
        }
        let merges = report.commits.iter().filter(|commit| commit.parents.len() > 1);
        let merges: HashSet<_> = merges.map(|commit| Some(commit.id)).collect();
        let recorded = report.flagged.iter().chain(&report.undone);
        let recorded = recorded.filter(|change| !shown.contains(&key(change)));
        let recorded = recorded.map(|it| file(it, Role::Version, merges.contains(&it.commit)));
        let mut versions = BTreeMap::<_, Vec<_>>::new();
        for version in recorded.chain(others) {
            versions.entry(version.change.path.clone()).or_default().push(version);
        }

        let is_unshown =
            |net: &&Change| !has_entry.contains(&net.path) && !versions.contains_key(&net.path);
        let unshown = report.files.iter().filter(is_unshown);
        outline.files.extend(unshown.map(|net| file(net, Role::AsInBase, false)));
        for file in &mut outline.files {
            file.versions = file.names().filter_map(|it| versions.remove(it)).flatten().collect();
        }
        for mut versions in versions.into_values() {
            let first = versions.remove(0);
            outline.files.push(File { role: Role::InPassing, versions, ..first });
        }
        outline.files.sort_by_key(|file| !file.flagged);
        outline
    }

    /// The paths in the report, for a push whose objects cannot be read.
    pub fn recorded(report: &Report) -> Self {
        let flagged = flagged_paths(report);
        let file = |net: &Change| File::new(net, Role::Recorded, flagged.contains(&net.path));
        let mut files = Vec::from_iter(report.files.iter().map(file));
        files.sort_by_key(|file| !file.flagged);
        Self { files, ..Self::default() }.ranked(report, &[])
    }

    pub fn flagged(&self) -> &[File] {
        &self.files[..self.files.partition_point(|file| file.flagged)]
    }

    pub fn others(&self) -> &[File] {
        &self.files[self.flagged().len()..]
    }

    /// How many diffs there are with each file's versions, and one page of them. What lands comes
    /// after the versions that lead to it.
    pub fn patches(&self, renames: bool, offset: usize, limit: usize) -> (usize, Vec<File>) {
        let files = self.files.iter().flat_map(|file| match renames {
            true => vec![file.clone()],
            false => file.without_rename(),
        });
        let mut all = Vec::new();
        for mut file in files {
            let versions = take(&mut file.versions);
            match file.role {
                Role::InPassing => all.extend([file].into_iter().chain(versions)),
                _ => all.extend(versions.into_iter().chain([file])),
            }
        }
        (all.len(), all.into_iter().skip(offset).take(limit).collect())
    }

    /// The flagged diffs whose content can decide the order, those most worth reading first.
    pub fn to_rank(&self) -> Vec<&File> {
        let versions = self.flagged().iter().flat_map(|file| &file.versions);
        let mut all = Vec::from_iter(self.flagged().iter().chain(versions));
        all.sort_by_key(|file| !is_workflow(&file.change.path));
        all
    }

    fn add_notes(&mut self, report: &Report) {
        let all = report.findings.iter().chain(&report.warnings).flat_map(|it| &it.notes);
        let mut by_path = HashMap::<_, BTreeSet<_>>::new();
        for note in all.filter(|it| !is_workflow(&it.path) || it.text.contains(LETTER_CASE)) {
            by_path.entry(&note.path).or_default().insert((note.risky, &note.text));
        }
        for file in &mut self.files {
            let notes = by_path.get(&file.change.path).into_iter().flatten();
            file.notes = notes.map(|&(risky, text)| Note { risky, text: text.clone() }).collect();
        }
    }

    /// Orders the flagged files, riskiest first. `risky` has the changes whose content is risky.
    ///
    /// The order is: denied, asked about, only observed; then a secret or risky content; then
    /// workflows; then the files of the rule with the fewest, so that one rule's many files do not
    /// come before another rule's only one.
    pub fn ranked(mut self, report: &Report, risky: &[Change]) -> Self {
        self.add_notes(report);
        let risky: HashSet<_> = risky.iter().map(key).collect();
        let mut by_rules = HashMap::<_, (Option<Effect>, bool, Reverse<usize>)>::new();
        for finding in &report.findings {
            let effect = (!finding.observed).then_some(finding.effect);
            let rank = (effect, !finding.secrets.is_empty(), Reverse(finding.paths.len()));
            for path in &finding.paths {
                by_rules.entry(path).and_modify(|it| *it = rank.max(*it)).or_insert(rank);
            }
        }
        let count = self.flagged().len();
        let mark = |file: &mut File| file.is_risky = risky.contains(&key(&file.change));
        for file in &mut self.files[..count] {
            mark(file);
            file.versions.iter_mut().for_each(mark);
            // Of a file that no ref's difference has, a risky version is the one to show unfolded.
            if file.role == Role::InPassing
                && !file.is_risky
                && let Some(at) = file.versions.iter().position(|version| version.is_risky)
            {
                let (risky, mut versions) = (file.versions.remove(at), take(&mut file.versions));
                versions.insert(0, File { role: Role::Version, ..file.clone() });
                *file = File { role: Role::InPassing, versions, ..risky };
            }
        }
        self.files[..count].sort_by_cached_key(|file| {
            let rule = file.names().filter_map(|name| by_rules.get(name)).max();
            let (effect, has_secret, rarity) = rule.copied().unwrap_or_default();
            let content = (has_secret || file.is_risky, file.risky_versions() > 0);
            let rank = (effect, content, file.names().any(is_workflow), rarity);
            (Reverse(rank), file.change.path.clone())
        });
        self
    }
}
