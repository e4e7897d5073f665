//! Which rules fired on a push, with their evidence and notes.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashSet},
};

use pack_review::{Oid, RepoPath, RuleEffect};

use crate::domain::{
    diff::File,
    push::view::{Evidence, Finding, PathNote},
    refs::short_name,
};

const REFS_PER_REASON: usize = 20;
const COMMITS_PER_REASON: usize = 20;
const PATHS_PER_REASON: usize = 5;
/// Of one reason's evidence, and of its notes: how many items are in view, and how many the page has.
const OPEN_ITEMS: usize = 3;
const LISTED_ITEMS: usize = 100;

/// The findings of one rule that give the same reason, on whichever refs.
pub(super) struct Reason<'a> {
    pub finding: &'a Finding,
    all: Vec<&'a Finding>,
}

/// A list whose first items are in view.
pub(super) struct Folded<T> {
    pub open: Vec<T>,
    pub folded: Vec<T>,
    /// How many further items the page leaves out.
    pub unlisted: usize,
}

impl<T> Folded<T> {
    /// `unrecorded` more items were found than `all` has.
    fn new(all: impl Iterator<Item = T>, unrecorded: usize) -> Self {
        let mut all = all.fuse();
        let open = all.by_ref().take(OPEN_ITEMS).collect();
        let folded = all.by_ref().take(LISTED_ITEMS - OPEN_ITEMS).collect();
        Self { open, folded, unlisted: all.count() + unrecorded }
    }
}

impl<'a> Reason<'a> {
    pub fn class(&self) -> &'static str {
        match self.finding.effect {
            RuleEffect::Warn => "warns",
            _ if self.finding.observed => "observed",
            effect => effect.as_str(),
        }
    }

    pub fn effect(&self) -> &'static str {
        match self.finding.effect {
            RuleEffect::Warn => "Warns",
            _ if self.finding.observed => "Observed only",
            RuleEffect::Deny => "Denies",
            _ => "Asks for approval",
        }
    }

    pub fn refs(&self) -> String {
        let names = self.all.iter().take(REFS_PER_REASON).map(|it| short_name(&it.name));
        let listed = Vec::from_iter(names).join(", ");
        match self.all.len().saturating_sub(REFS_PER_REASON) {
            0 => listed,
            more => format!("{listed} and {more} more"),
        }
    }

    pub fn commits(&self) -> impl Iterator<Item = &Oid> {
        self.finding.commits.iter().take(COMMITS_PER_REASON)
    }

    /// The paths, unless the evidence names them.
    fn bare_paths(&self) -> BTreeSet<&'a RepoPath> {
        self.all.iter().filter(|it| it.evidence.is_empty()).flat_map(|it| &it.paths).collect()
    }

    /// The first paths in the order of `files`, each with its index there.
    pub fn paths(&self, files: &[File]) -> Vec<(&RepoPath, usize)> {
        let mut left = self.bare_paths();
        let names =
            files.iter().enumerate().flat_map(|(at, it)| it.names().map(move |name| (name, at)));
        names.filter_map(|(name, at)| Some((left.take(name)?, at))).take(PATHS_PER_REASON).collect()
    }

    /// The first paths, for a push that has no list of files to link to.
    pub fn first_paths(&self) -> impl Iterator<Item = &'a RepoPath> {
        self.bare_paths().into_iter().take(PATHS_PER_REASON)
    }

    pub fn more_paths(&self) -> usize {
        let counted = self.largest(|it| if it.evidence.is_empty() { it.path_count } else { 0 });
        let known = self.bare_paths().len();
        counted.max(known) - known.min(PATHS_PER_REASON)
    }

    /// Whether a note must name its file.
    pub fn has_several_paths(&self) -> bool {
        self.all.iter().any(|it| it.path_count > 1 || it.paths != self.finding.paths)
    }

    /// Each sentence once, however many refs have it.
    pub fn evidence(&self) -> Folded<&'a Evidence> {
        let (all, mut seen) = (self.all.iter().flat_map(|it| &it.evidence), HashSet::new());
        let unrecorded = self.largest(|it| it.evidence_count.saturating_sub(it.evidence.len()));
        Folded::new(all.filter(|it| seen.insert((&it.path, &it.text))), unrecorded)
    }

    pub fn notes(&self) -> Folded<&'a PathNote> {
        let (all, mut seen) = (self.all.iter().flat_map(|it| &it.notes), HashSet::new());
        let unrecorded = self.largest(|it| it.note_count.saturating_sub(it.notes.len()));
        Folded::new(all.filter(|it| seen.insert((&it.path, &it.text))), unrecorded)
    }

    fn largest(&self, count: fn(&Finding) -> usize) -> usize {
        self.all.iter().map(|it| count(it)).max().unwrap_or(0)
    }
}

/// Strictest first.
pub(super) fn of(findings: &[Finding]) -> Vec<Reason<'_>> {
    let mut reasons = Vec::<Reason>::new();
    for finding in findings {
        let alike = |it: &&mut Reason| {
            it.finding.rule == finding.rule && it.finding.reason() == finding.reason()
        };
        match reasons.iter_mut().find(alike) {
            Some(reason) => reason.all.push(finding),
            None => reasons.push(Reason { finding, all: vec![finding] }),
        }
    }
    reasons.sort_by_key(|it| (it.finding.observed, Reverse(it.finding.effect)));
    reasons
}
