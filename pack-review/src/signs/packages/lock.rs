//! The packages of one version of a lock file.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    rc::Rc,
};

use super::{
    edges::Edges,
    hashes::Hash,
    source::{self, Source},
    syntax::Outcome,
};

const MAX_PACKAGES: usize = 200_000;

pub(super) const MAX_NAME_BYTES: usize = 512;
const MAX_REGISTRIES: usize = 10_000;
const MAX_HASHES: usize = 10_000;
const MAX_FILE_SOURCES: usize = 32;
/// The most entries for one version of one package that differ from each other.
const MAX_COPIES: usize = 32;

#[derive(Default)]
pub(super) struct Lock {
    /// After [`Lock::finish`], sorted and without equal entries.
    pub packages: Vec<Package>,
    pub aliases: Vec<Alias>,
    pub edges: Edges,
    /// Whether this version of the format says which packages have install scripts.
    pub marks_scripts: bool,
    /// How hashes are made. Those of two schemes cannot be compared.
    pub hash_scheme: String,
    /// One shared address for each way in which the file spells a registry.
    registries: HashMap<String, Rc<str>>,
    is_full: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Package {
    pub name: Box<str>,
    pub version: Box<str>,
    pub source: Source,
    /// Where its files are, if that is not the source.
    pub file_sources: Vec<Source>,
    /// Sorted.
    pub hashes: Vec<Hash>,
    pub has_script: bool,
    /// Whether the entry is there for its hashes alone, and so is not a new package.
    pub only_pins: bool,
    /// Where the entry starts in the file.
    pub offset: usize,
}

/// `name` is installed with the code of `target`.
pub(super) struct Alias {
    pub name: Box<str>,
    pub target: Box<str>,
    pub offset: usize,
}

impl Package {
    pub fn new(name: &str, version: &str, source: Source, offset: usize) -> Self {
        let (name, version) = (name.into(), version.into());
        let (file_sources, hashes) = (Vec::new(), Vec::new());
        Self {
            name,
            version,
            source,
            file_sources,
            hashes,
            has_script: false,
            only_pins: false,
            offset,
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        [&self.source].into_iter().chain(&self.file_sources)
    }

    /// Such as `left 1.0.0`.
    pub fn label(&self) -> String {
        format!("{} {}", self.name, self.version).trim_end().to_owned()
    }

    /// Whether both say the same, wherever they are in their files.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.name, &self.version, self.has_script)
            == (&other.name, &other.version, other.has_script)
            && self.sources().eq(other.sources())
            && self.hashes == other.hashes
    }
}

impl Lock {
    pub fn registry(&mut self, url: &str) -> Source {
        self.is_full |= url.len() > MAX_NAME_BYTES || self.registries.len() > MAX_REGISTRIES;
        if !self.is_full && !self.registries.contains_key(url) {
            self.registries.insert(url.to_owned(), source::registry(url).into());
        }
        Source::Registry(self.registries.get(url).cloned().unwrap_or_default())
    }

    /// Packages inside the repository are not kept, since no sign is about them.
    pub fn add(&mut self, mut package: Package) {
        package.file_sources.sort_unstable();
        package.file_sources.dedup();
        self.is_full |= self.packages.len() >= MAX_PACKAGES
            || package.hashes.len() > MAX_HASHES
            || package.file_sources.len() > MAX_FILE_SOURCES
            || package.name.len().max(package.version.len()) > MAX_NAME_BYTES;
        if !self.is_full && package.source != Source::Inside {
            package.hashes.shrink_to_fit();
            package.file_sources.shrink_to_fit();
            self.packages.push(package);
        }
    }

    pub fn alias(&mut self, name: &str, target: &str, offset: usize) {
        self.is_full |=
            self.aliases.len() >= MAX_PACKAGES || name.len().max(target.len()) > MAX_NAME_BYTES;
        if !self.is_full && name != target {
            self.edges.add(Some(name), [target]);
            self.aliases.push(Alias { name: name.into(), target: target.into(), offset });
        }
    }

    pub fn finish(&mut self) -> Outcome {
        for package in &mut self.packages {
            package.hashes.sort_unstable();
            package.hashes.dedup();
        }
        self.packages.sort_unstable();
        self.packages.dedup_by(|one, other| one.is_same(other));
        self.packages.shrink_to_fit();
        let mut copies = self.packages.chunk_by(|a, b| a.name == b.name && a.version == b.version);
        if self.is_full || self.edges.is_full() || copies.any(|copies| copies.len() > MAX_COPIES) {
            return Err("has too many packages or hashes, or too long a name".to_owned());
        }
        Ok(())
    }

    pub fn named(&self, name: &str) -> &[Package] {
        equal_range(&self.packages, name, |package| &package.name)
    }

    /// The entries with this package's name and version.
    pub fn copies_of(&self, package: &Package) -> &[Package] {
        equal_range(self.named(&package.name), &package.version, |package| &package.version)
    }

    /// The packages for which `old` has no equal entry.
    pub fn changed_from(&self, old: &Self) -> Vec<&Package> {
        let mut rest = old.packages.as_slice();
        let is_changed = |package: &&Package| {
            let order =
                |it: &Package| (&it.name, &it.version).cmp(&(&package.name, &package.version));
            rest = &rest[rest.iter().take_while(|it| order(it).is_lt()).count()..];
            !rest.iter().take_while(|it| order(it).is_eq()).any(|it| it.is_same(package))
        };
        self.packages.iter().filter(is_changed).collect()
    }

    /// The aliases that `old` lacks.
    pub fn new_aliases(&self, old: &Self) -> Vec<&Alias> {
        let known: HashSet<_> = old.aliases.iter().map(|it| (&it.name, &it.target)).collect();
        self.aliases.iter().filter(|it| !known.contains(&(&it.name, &it.target))).collect()
    }

    /// The registries that packages come from, the most used first.
    pub fn registries(&self) -> Vec<&str> {
        let mut counts = BTreeMap::<&str, usize>::new();
        for source in self.packages.iter().flat_map(Package::sources) {
            if let Source::Registry(registry) = source {
                *counts.entry(registry).or_default() += 1;
            }
        }
        let mut registries = Vec::from_iter(counts);
        registries.sort_by_key(|(_, count)| Reverse(*count));
        registries.into_iter().map(|(registry, _)| registry).collect()
    }
}

/// The items that have this key, of a list that is sorted by it.
pub(super) fn equal_range<'a, T>(items: &'a [T], key: &str, of: fn(&T) -> &str) -> &'a [T] {
    let rest = &items[items.partition_point(|item| of(item) < key)..];
    &rest[..rest.partition_point(|item| of(item) == key)]
}
