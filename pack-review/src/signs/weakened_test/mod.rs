//! The sign `weakened-test`: tests that are deleted, skipped, or allowed to fail or cover less.

mod inventory;
mod syntax;

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
};

pub(super) use inventory::Inventory;
use inventory::{Floor, Mark, MarkKind, Test};
use syntax::Role;

use super::{Basis, Hit, Sign};
use crate::Line;

/// The most deleted tests that a sentence names.
const MAX_NAMED: usize = 3;

pub(super) fn reads(path: &str) -> bool {
    syntax::role(path).is_some()
}

/// How likely the old version of a file is to show a weakening, given the new one.
pub(super) enum Need {
    None,
    Unlikely,
    Likely,
}

/// `new` is `None` for a deleted file.
pub(super) fn need_of_old_version(path: &str, new: Option<&Inventory>) -> Need {
    let has_signs = |it: &Inventory| {
        it.mentions_tests || !(it.tests.is_empty() && it.marks.is_empty() && it.floors.is_empty())
    };
    match (syntax::role(path), new) {
        (_, Some(new)) if has_signs(new) => Need::Likely,
        (None | Some(Role::Script), _) => Need::None,
        (Some(Role::RustSource), Some(_)) => Need::Unlikely,
        _ => Need::Likely,
    }
}

/// A multiset from which items are taken one at a time.
struct Pool<K>(HashMap<K, usize>);

impl<K: Hash + Eq> Pool<K> {
    fn of(items: impl IntoIterator<Item = K>) -> Self {
        let mut counts = HashMap::new();
        items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
        Self(counts)
    }

    fn take(&mut self, item: &K) -> bool {
        self.0.get_mut(item).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }
}

/// The items of `all` that `others` lacks, where `key` says which are the same.
fn without<T: Clone, K: Hash + Eq>(all: &[T], others: &[T], key: fn(&T) -> K) -> Vec<T> {
    let mut others = Pool::of(others.iter().map(key));
    all.iter().filter(|item| !others.take(&key(item))).cloned().collect()
}

fn name(test: &Test) -> String {
    test.name.clone()
}

/// A mark stays the same when its test is renamed.
fn what(mark: &Mark) -> String {
    mark.what.clone()
}

fn placed(mark: &Mark) -> (String, Option<String>) {
    (mark.what.clone(), mark.test.clone())
}

/// What one change does to one file's tests.
#[derive(Default)]
pub(super) struct Difference {
    path: String,
    /// The same number for the changes of one commit.
    step: usize,
    is_added: bool,
    is_deleted: bool,
    had_tests: bool,
    added: Vec<Test>,
    deleted: Vec<Test>,
    added_marks: Vec<Mark>,
    removed_marks: Vec<Mark>,
    /// Each old floor, with the lower one that replaces it, if any does.
    lowered: Vec<(Floor, Option<Floor>)>,
    unreadable: Option<Hit>,
}

impl Difference {
    /// A merge has several old versions, and does only what it does to all of them. `None` is a
    /// version that does not exist.
    pub fn new(
        path: &str,
        step: usize,
        olds: Vec<Option<Inventory>>,
        new: Option<Inventory>,
    ) -> Option<Self> {
        let mut each = olds.iter().map(|old| Self::between(path, old.as_ref(), new.as_ref()));
        let mut all = Self { step, ..each.next()? };
        for other in each {
            all.deleted = without(&all.deleted, &without(&all.deleted, &other.deleted, name), name);
            all.added_marks = without(
                &all.added_marks,
                &without(&all.added_marks, &other.added_marks, placed),
                placed,
            );
            all.lowered
                .retain(|(floor, _)| other.lowered.iter().any(|(it, _)| it.name == floor.name));
        }
        Some(all)
    }

    fn between(path: &str, old: Option<&Inventory>, new: Option<&Inventory>) -> Self {
        let (is_added, is_deleted, empty) = (old.is_none(), new.is_none(), Inventory::default());
        let (old, new) = (old.unwrap_or(&empty), new.unwrap_or(&empty));
        let had_tests = !old.tests.is_empty();
        let file =
            Self { path: path.to_owned(), is_added, is_deleted, had_tests, ..Self::default() };
        if let Some(why) = &new.fault {
            let unreadable = Hit::unreadable(Sign::WeakenedTest, path, why, old.fault.is_some());
            return Self { unreadable: Some(unreadable), ..file };
        }
        let (added, deleted) =
            (without(&new.tests, &old.tests, name), without(&old.tests, &new.tests, name));
        let mut removed_marks = without(&old.marks, &new.marks, placed);
        // Only a mark whose test is gone can have moved, to a renamed test or another file.
        let gone = Pool::of(deleted.iter().map(name));
        removed_marks
            .retain(|mark| mark.test.as_ref().is_none_or(|test| gone.0.contains_key(test)));
        Self {
            added,
            deleted,
            added_marks: without(&new.marks, &old.marks, placed),
            removed_marks,
            lowered: if is_deleted { Vec::new() } else { lowered(&old.floors, &new.floors) },
            ..file
        }
    }

    pub fn len(&self) -> usize {
        self.added.len()
            + self.deleted.len()
            + self.added_marks.len()
            + self.removed_marks.len()
            + self.lowered.len()
    }

    fn hit(&self, fact: String, text: String, line: Option<&(u64, String)>) -> Hit {
        let line =
            line.cloned().map(|(number, text)| Line { path: self.path.clone(), number, text });
        Hit { lines: Vec::from_iter(line), ..Hit::new(Sign::WeakenedTest, Basis::Fact(fact), text) }
    }

    fn deletion(&self, lost: &[&str]) -> Hit {
        let path = &self.path;
        let mut names = lost[..lost.len().min(MAX_NAMED)].join("`, `");
        names = match lost.len() {
            1 => format!("the test `{names}`"),
            ..=MAX_NAMED => format!("the tests `{names}`"),
            count => format!("{count} tests (`{names}`, …)"),
        };
        let text = match (self.is_deleted, lost) {
            (_, []) => {
                format!("The test file {path} is deleted, and does not reappear in this push.")
            }
            (true, _) => {
                format!("{path} is deleted, with {names}, which this push adds nowhere else.")
            }
            (false, _) => format!("{path} loses {names}, which this push adds nowhere else."),
        };
        self.hit(format!("deleted {lost:?}"), text, None)
    }

    fn mark(&self, mark: &Mark) -> Hit {
        let (path, what) = (&self.path, &mark.what);
        let text = match (mark.kind, &mark.test) {
            (MarkKind::IgnoredFailure, _) => format!("{path} now ignores a failure of `{what}`."),
            (_, Some(test)) => format!("{path} marks the test `{test}` with `{what}`."),
            (_, None) => format!("{path} gains the mark `{what}`."),
        };
        self.hit(format!("{:?} {}", mark.test, mark.line.1), text, Some(&mark.line))
    }

    fn floor(&self, (old, new): &(Floor, Option<Floor>)) -> Hit {
        let (path, Floor { name, value, .. }) = (&self.path, old);
        let text = match new {
            Some(new) => {
                format!("{path} lowers the coverage floor `{name}` from {value} to {}.", new.value)
            }
            None => format!("{path} removes the coverage floor `{name}` of {value}."),
        };
        self.hit(text.clone(), text, new.as_ref().map(|it| &it.line))
    }
}

/// Pairs the floors of each name that changed, highest with highest.
fn lowered(old: &[Floor], new: &[Floor]) -> Vec<(Floor, Option<Floor>)> {
    let changed = |all, others| {
        let mut by_name = BTreeMap::<_, Vec<Floor>>::new();
        for floor in without(all, others, |it: &Floor| (it.name.clone(), it.value.to_bits())) {
            by_name.entry(floor.name.clone()).or_default().push(floor);
        }
        by_name.values_mut().for_each(|floors| floors.sort_by(|a, b| b.value.total_cmp(&a.value)));
        by_name
    };
    let (mut added, mut pairs) = (changed(new, old), Vec::new());
    for (name, removed) in changed(old, new) {
        let mut added = added.remove(&name).unwrap_or_default().into_iter();
        pairs.extend(removed.into_iter().map(|old| (old, added.next())));
    }
    pairs.retain(|(old, new)| old.value > new.as_ref().map_or(0.0, |new| new.value));
    pairs
}

/// The hits of each difference of one ref. A test reappears if the push adds one of the same name
/// or with the same text. A mark is not new if the same commit removes one from a test that it deletes.
pub(super) fn hits(differences: &[&Difference]) -> Vec<Vec<Hit>> {
    let added = || differences.iter().flat_map(|it| &it.added);
    let (mut names, mut bodies) =
        (Pool::of(added().map(|it| &it.name)), Pool::of(added().map(|it| &it.body)));
    let file_name = |it: &Difference| it.path.rsplit('/').next().map(str::to_owned);
    let mut files = Pool::of(differences.iter().filter(|it| it.is_added).map(|it| file_name(it)));
    let removed =
        differences.iter().flat_map(|it| it.removed_marks.iter().map(|mark| (it.step, what(mark))));
    let mut marks = Pool::of(removed);
    let mut all = Vec::new();
    for difference in differences {
        let lost = difference
            .deleted
            .iter()
            .filter(|it| !names.take(&&it.name) && !bodies.take(&&it.body));
        let lost = Vec::from_iter(lost.map(|it| it.name.as_str()));
        let is_lost_file = difference.is_deleted
            && !difference.had_tests
            && syntax::role(&difference.path) == Some(Role::Test)
            && !files.take(&file_name(difference));
        let mut hits = Vec::from_iter(difference.unreadable.clone());
        hits.extend((is_lost_file || !lost.is_empty()).then(|| difference.deletion(&lost)));
        let new_marks =
            difference.added_marks.iter().filter(|it| !marks.take(&(difference.step, what(it))));
        hits.extend(new_marks.map(|mark| difference.mark(mark)));
        hits.extend(difference.lowered.iter().map(|floors| difference.floor(floors)));
        all.push(hits);
    }
    all
}

#[cfg(test)]
mod tests;
