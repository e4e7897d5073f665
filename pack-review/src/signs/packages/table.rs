//! The table of what a lock file's change does.

use std::collections::{BTreeSet, HashSet};

use super::{
    PackageChange,
    hashes::{self, HashChange},
    lock::{Lock, Package},
    locked::with_new_script,
    source::{Source, redacted},
};

pub(super) fn rows(old: &Lock, new: &Lock) -> Vec<PackageChange> {
    let aliases = new.new_aliases(old).into_iter();
    let table = Table {
        old,
        new,
        usual: old.registries().first().copied(),
        new_scripts: with_new_script(old, new).map(|package| &*package.name).collect(),
        new_aliases: aliases.map(|alias| (&*alias.target, &*alias.name)).collect(),
    };
    let names: BTreeSet<_> = old.packages.iter().chain(&new.packages).map(|it| &it.name).collect();
    let mut rows = Vec::from_iter(names.into_iter().flat_map(|name| table.rows_of(name)));
    rows.sort_by_key(is_plain);
    rows
}

fn is_plain(row: &PackageChange) -> bool {
    row.old_source.is_none() && row.new_source.is_none() && row.remarks.is_empty()
}

struct Table<'a> {
    old: &'a Lock,
    new: &'a Lock,
    /// The registry that the old file used most.
    usual: Option<&'a str>,
    new_scripts: HashSet<&'a str>,
    /// Each package and the other name that it now has.
    new_aliases: BTreeSet<(&'a str, &'a str)>,
}

impl Table<'_> {
    /// Versions that are gone are paired with versions that are new, in order.
    fn rows_of(&self, name: &str) -> Vec<PackageChange> {
        let mut gone = self.old.named(name).iter().filter(|it| self.new.copies_of(it).is_empty());
        let mut rows = Vec::new();
        for package in self.new.named(name) {
            let copies = self.old.copies_of(package);
            let same = copies.iter().find(|copy| copy.is_same(package));
            let before = same.or(copies.first()).or_else(|| gone.next());
            let row = self.row(name, before, Some(package));
            let has_moved = row.old_source != row.new_source;
            if copies.is_empty() || has_moved || !row.remarks.is_empty() {
                rows.push(row);
            }
        }
        rows.extend(gone.map(|package| self.row(name, Some(package), None)));
        rows.dedup();
        rows
    }

    fn row(&self, name: &str, old: Option<&Package>, new: Option<&Package>) -> PackageChange {
        let show =
            old.into_iter().chain(new).flat_map(Package::sources).any(|it| !self.is_usual(it));
        let source = |package: Option<&Package>| package.filter(|_| show).map(address);
        let version = |package: Option<&Package>| package.map(|it| redacted(&it.version));
        PackageChange {
            name: redacted(name),
            old_version: version(old),
            new_version: version(new),
            old_source: source(old),
            new_source: source(new),
            remarks: new.map(|package| self.remarks(old, package)).unwrap_or_default(),
        }
    }

    fn is_usual(&self, source: &Source) -> bool {
        match (source, self.usual) {
            (Source::Registry(registry), Some(usual)) => **registry == *usual,
            (Source::Registry(registry), None) => super::source::is_public(registry),
            _ => source.direct().is_none(),
        }
    }

    fn remarks(&self, old: Option<&Package>, package: &Package) -> Vec<String> {
        let name = &*package.name;
        let is_new_version = old.is_none_or(|old| old.version != package.version);
        let shows_script =
            package.has_script && (is_new_version || self.new_scripts.contains(name));
        let is_misnamed = package.sources().any(|source| matches!(source, Source::Misnamed(_)))
            && old.is_none_or(|old| !old.is_same(package));
        let hash = hashes::change(self.old, self.new, package);
        let remarks = [
            (hash == Some(HashChange::Replaced), "another hash"),
            (hash == Some(HashChange::TakenAway), "hash taken away"),
            (is_misnamed, "the URL names another package or version"),
            (shows_script, "has an install script"),
        ];
        let remarks = remarks.into_iter().filter(|it| it.0).map(|(_, remark)| remark.to_owned());
        let aliases = self.new_aliases.range((name, "")..).take_while(|it| it.0 == name).take(3);
        remarks
            .chain(aliases.map(|(_, alias)| redacted(&format!("installed as {alias}"))))
            .collect()
    }
}

fn address(package: &Package) -> String {
    let one = |source: &Source| source.direct().map_or_else(|| source.to_string(), str::to_owned);
    redacted(&Vec::from_iter(package.sources().take(3).map(one)).join(", "))
}
