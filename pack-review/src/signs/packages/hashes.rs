//! Whether one version of a package is still pinned to the same bytes.

use std::{borrow::Cow, collections::HashSet};

use super::{
    lock::{Lock, Package, equal_range},
    source::Source,
};

/// The `file` of a package that is one archive.
const ARCHIVE: &str = "archive";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Hash {
    /// Empty where a format lists hashes without saying which file each is for.
    pub file: Cow<'static, str>,
    /// Such as `sha256:…` or `sha512-…`. Empty for a file that is listed without a hash.
    pub value: Box<str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum HashChange {
    Replaced,
    TakenAway,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    None,
    Weak,
    Strong,
}

impl Hash {
    pub fn new(file: impl Into<Cow<'static, str>>, value: &str) -> Self {
        Self { file: file.into(), value: value.into() }
    }

    /// The hashes of a package's one archive, from a list that spaces divide.
    pub fn of_archive(values: Option<&str>) -> Vec<Self> {
        values.unwrap_or_default().split_whitespace().map(|it| Self::new(ARCHIVE, it)).collect()
    }

    fn algorithm(&self) -> &str {
        self.value.split_once([':', '-']).map_or("", |(algorithm, _)| algorithm)
    }

    fn strength(&self) -> Strength {
        match self.algorithm() {
            _ if self.value.is_empty() => Strength::None,
            "md5" | "sha1" => Strength::Weak,
            _ => Strength::Strong,
        }
    }
}

/// How a package's hashes differ from those that the old file had for the same version. A new
/// version loses its hash if it has none, and each old version had one.
pub(super) fn change(old: &Lock, new: &Lock, package: &Package) -> Option<HashChange> {
    // A commit pins a git dependency, and an enclosing archive pins a bundled one.
    let has_own_hash = !matches!(package.source, Source::Git(_) | Source::Bundled);
    let copies = old.copies_of(package);
    let is_unchanged = copies.iter().any(|copy| copy.is_same(package));
    if is_unchanged || !has_own_hash || old.hash_scheme != new.hash_scheme {
        return None;
    }
    let is_registered = |it: &Package| {
        matches!(it.source, Source::Registry(_) | Source::Configured) && !it.only_pins
    };
    if copies.is_empty() && package.hashes.is_empty() && is_registered(package) {
        let versions = old.named(&package.name);
        let were_pinned = !versions.is_empty()
            && versions.iter().all(|it| is_registered(it) && !it.hashes.is_empty());
        return were_pinned.then_some(HashChange::TakenAway);
    }
    let comparable = copies
        .iter()
        .filter(|copy| copy.source.direct() == package.source.direct() && !copy.hashes.is_empty());
    comparable.map(|copy| of_package(&copy.hashes, &package.hashes)).min().flatten()
}

/// Files may come and go, as wheels do, while one of them stays.
fn of_package(old: &[Hash], new: &[Hash]) -> Option<HashChange> {
    let files = new.chunk_by(|one, other| one.file == other.file);
    let pairs = files.map(|new| (equal_range(old, &new[0].file, |hash| &hash.file), new));
    let mut shared = pairs.filter(|(old, _)| !old.is_empty()).peekable();
    match shared.peek() {
        Some(_) => shared.find_map(|(old, new)| of_file(old, new)),
        None => of_file(old, new),
    }
}

/// A stronger hash may take the place of a weak one. Hashes without file names may be added to.
fn of_file(old: &[Hash], new: &[Hash]) -> Option<HashChange> {
    let strength = |hashes: &[Hash]| hashes.iter().map(Hash::strength).max();
    let (before, after) = (strength(old)?, strength(new).unwrap_or(Strength::None));
    if after < before {
        return Some(HashChange::TakenAway);
    }
    let (kept, added): (Vec<_>, Vec<_>) = new.iter().partition(|it| old.binary_search(it).is_ok());
    if before == Strength::None || (old[0].file.is_empty() && kept.len() == old.len()) {
        return None;
    }
    let algorithms = HashSet::<_>::from_iter(old.iter().map(Hash::algorithm));
    let competes = added.iter().any(|hash| algorithms.contains(hash.algorithm()));
    let keeps_its_best = kept.iter().any(|hash| hash.strength() == before);
    (competes || (after == before && !keeps_its_best)).then_some(HashChange::Replaced)
}
