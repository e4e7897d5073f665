//! The packages of one version of a lock file.

use std::{collections::HashSet, rc::Rc};

use super::{
    hashes::Hash,
    source::{self, Source},
    syntax::Outcome,
};

const MAX_PACKAGES: usize = 200_000;
const MAX_EDGES: usize = 1_000_000;
const MAX_NAME_BYTES: usize = 512;
const MAX_HASHES: usize = 10_000;
/// The most entries for one version of one package that differ from each other.
const MAX_COPIES: usize = 32;

#[derive(Default)]
pub(super) struct Lock {
    /// After [`Lock::finish`], sorted and without equal entries.
    pub packages: Vec<Package>,
    pub aliases: Vec<Alias>,
    /// Each package and one that it needs. `None` is the project.
    pub edges: Vec<(Option<Rc<str>>, Rc<str>)>,
    /// Whether this version of the format says which packages have install scripts.
    pub marks_scripts: bool,
    /// How hashes are made. Those of two schemes cannot be compared.
    pub hash_scheme: String,
    names: HashSet<Rc<str>>,
    is_full: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Package {
    pub name: Rc<str>,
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
    pub name: Rc<str>,
    pub target: Rc<str>,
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
    /// One shared copy of a name or a registry's address.
    fn shared(&mut self, name: &str) -> Rc<str> {
        self.is_full |= name.len() > MAX_NAME_BYTES || self.names.len() > 2 * MAX_PACKAGES;
        if self.is_full {
            return Rc::default();
        }
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name = Rc::<str>::from(name);
            self.names.insert(name.clone());
            name
        })
    }

    pub fn registry(&mut self, url: &str) -> Source {
        Source::Registry(self.shared(&source::registry(url)))
    }

    /// Packages inside the repository are not kept, since no sign is about them.
    pub fn add(&mut self, mut package: Package) {
        self.is_full |= self.packages.len() >= MAX_PACKAGES
            || package.hashes.len().max(package.file_sources.len()) > MAX_HASHES
            || package.version.len() > MAX_NAME_BYTES;
        if !self.is_full && package.source != Source::Inside {
            package.name = self.shared(&package.name);
            package.hashes.shrink_to_fit();
            self.packages.push(package);
        }
    }

    pub fn alias(&mut self, name: &str, target: &str, offset: usize) {
        self.is_full |= self.aliases.len() >= MAX_PACKAGES;
        if !self.is_full && name != target {
            self.needs(Some(name), [target]);
            let (name, target) = (self.shared(name), self.shared(target));
            self.aliases.push(Alias { name, target, offset });
        }
    }

    /// `by` is `None` for the project and its workspace's members.
    pub fn needs<'a>(&mut self, by: Option<&str>, names: impl IntoIterator<Item = &'a str>) {
        let by = by.map(|name| self.shared(name));
        for name in names {
            self.is_full |= self.edges.len() >= MAX_EDGES;
            if !self.is_full {
                let name = self.shared(name);
                self.edges.push((by.clone(), name));
            }
        }
    }

    pub fn finish(&mut self) -> Outcome {
        self.names = HashSet::new();
        for package in &mut self.packages {
            package.hashes.sort_unstable();
            package.file_sources.sort_unstable();
            package.file_sources.dedup();
        }
        self.packages.sort_unstable();
        self.packages.dedup_by(|one, other| one.is_same(other));
        self.packages.shrink_to_fit();
        let mut copies = self.packages.chunk_by(|a, b| a.name == b.name && a.version == b.version);
        if self.is_full || copies.any(|copies| copies.len() > MAX_COPIES) {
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

    /// The registries that packages come from, the most used first.
    pub fn registries(&self) -> Vec<&str> {
        let mut counts = std::collections::BTreeMap::<&str, usize>::new();
        for source in self.packages.iter().flat_map(Package::sources) {
            if let Source::Registry(registry) = source {
                *counts.entry(registry).or_default() += 1;
            }
        }
        let mut registries = Vec::from_iter(counts);
        registries.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        registries.into_iter().map(|(registry, _)| registry).collect()
    }
}

/// The items that have this key, of a list that is sorted by it.
pub(super) fn equal_range<'a, T>(items: &'a [T], key: &str, of: fn(&T) -> &str) -> &'a [T] {
    let rest = &items[items.partition_point(|item| of(item) < key)..];
    &rest[..rest.partition_point(|item| of(item) == key)]
}
