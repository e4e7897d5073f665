//! What one version of a file says, in the same terms for every format.

use std::collections::BTreeSet;

use super::{
    lock::Lock,
    paths,
    source::{self, Source},
    syntax::Value,
};
use crate::signs::{Sign, Tree};

const MAX_FACTS: usize = 50_000;
const MAX_FACT_BYTES: usize = 16 << 20;

pub(super) struct Model<'a> {
    pub path: &'a str,
    /// The files after the change, for the old version too.
    pub tree: Option<&'a dyn Tree>,
    pub facts: Vec<Fact>,
    fact_bytes: usize,
    /// Settings that stop install scripts, so that more runs when one is taken away.
    pub guards: BTreeSet<String>,
    /// The name of the package that a manifest describes.
    pub name: Option<String>,
    /// Names that the file maps to paths inside the repository.
    pub local_names: BTreeSet<String>,
    /// Patterns for the folders of the workspace's members.
    pub members: Vec<String>,
    /// Paths of files that are read as a part of this one, and have not been yet.
    pub includes: Vec<String>,
    pub lock: Lock,
}

/// Something that a manifest or a settings file declares. It is a hit if the old version lacks it.
pub(super) struct Fact {
    pub sign: Sign,
    /// A hook, a setting or a package.
    pub subject: String,
    pub value: String,
    pub sentence: String,
    /// Words that lead to the fact's line, in the order in which the file has them.
    pub words: Vec<String>,
    pub weight: Weight,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Weight {
    Notable,
    /// A hit only if the old version had another value for the subject.
    Usual,
    /// What holds when the file is silent. It is never a hit, but can be replaced.
    Implied,
}

impl<'a> Model<'a> {
    pub fn new(path: &'a str, tree: Option<&'a dyn Tree>) -> Self {
        Self {
            path,
            tree,
            facts: Vec::new(),
            fact_bytes: 0,
            guards: BTreeSet::new(),
            name: None,
            local_names: BTreeSet::new(),
            members: Vec::new(),
            includes: Vec::new(),
            lock: Lock::default(),
        }
    }

    pub fn without_edges(mut self) -> Self {
        self.lock.edges = Default::default();
        self
    }

    pub fn folder(&self) -> &'a str {
        paths::split(self.path).0
    }

    pub fn is_full(&self) -> bool {
        self.facts.len().max(self.includes.len()) > MAX_FACTS || self.fact_bytes > MAX_FACT_BYTES
    }

    pub fn add(&mut self, fact: Fact) {
        if !self.is_full() {
            self.fact_bytes += fact.subject.len() + fact.value.len() + fact.sentence.len();
            self.facts.push(fact);
        }
    }

    /// The source for a path that is relative to the file's folder.
    pub fn path_source(&self, path: &str) -> Source {
        match paths::resolve(self.tree, self.folder(), path) {
            Some(_) => Source::Inside,
            None => Source::Outside(path.into()),
        }
    }

    /// The source for a path or a `file:` URL, or `None` for any other URL.
    pub fn local_source(&self, address: &str) -> Option<Source> {
        match address.strip_prefix("file:") {
            Some(path) => Some(self.path_source(&source::decoded(path))),
            None => (!address.contains("://")).then(|| self.path_source(address)),
        }
    }

    /// A setting, if present, that names code to run or lets code run. `when` is such as "on install".
    pub fn hook(&mut self, key: &str, value: &Value, when: &str) {
        if value.exists() {
            let sentence = format!(
                "{} now sets {key} to `{value}`, which decides what runs {when}.",
                self.path
            );
            self.add(Fact::new(Sign::InstallHook, key, &value.to_string(), sentence));
        }
    }

    /// A setting that names a registry, an index or a folder of packages.
    pub fn index(&mut self, subject: &str, key: &str, address: &str) {
        let source = self.local_source(address);
        let source = source.unwrap_or_else(|| Source::Registry(source::registry(address).into()));
        let weight = match &source {
            Source::Inside => return,
            Source::Registry(registry) if source::is_public(registry) => Weight::Usual,
            _ => Weight::Notable,
        };
        let sentence = format!("{} now takes packages from {source} ({key}).", self.path);
        let fact = Fact::new(Sign::PackageSource, subject, &source.to_string(), sentence);
        self.add(Fact { weight, ..fact.at(&[address]) });
    }

    pub fn include(&mut self, path: &str) {
        if !self.is_full() && !path.contains("://") {
            self.includes.push(path.to_owned());
        }
    }

    /// A folder of the workspace, or a pattern for several.
    pub fn member(&mut self, key: &str, pattern: &str) {
        self.members.push(pattern.to_owned());
        if paths::resolve(None, self.folder(), pattern).is_none() {
            self.index(key, key, pattern);
        }
    }

    /// A setting that changes where packages come from, and whose value is no address.
    pub fn source_setting(&mut self, key: &str, value: &str) {
        let path = self.path;
        let sentence =
            format!("{path} now sets {key} to `{value}`, which changes where packages come from.");
        self.add(Fact::new(Sign::PackageSource, key, value, sentence));
    }

    /// A package that the project asks for. `written` is its name as the file spells it.
    pub fn dependency(&mut self, name: &str, written: &str, source: &Source) {
        if *source == Source::Inside {
            self.local_names.insert(name.to_owned());
        } else {
            let sentence = format!("{name} is a new dependency in {}.", self.path);
            self.add(Fact::new(Sign::NewPackage, name, "", sentence).at(&[written]));
        }
        self.origin(name, written, source);
    }

    /// Where a dependency or an override takes a package from.
    pub fn origin(&mut self, name: &str, written: &str, source: &Source) {
        if !matches!(source, Source::Inside | Source::Bundled | Source::Configured) {
            let sentence = format!("{name} now comes from {source}.");
            let fact = Fact::new(Sign::PackageSource, name, &source.to_string(), sentence);
            let address = source.direct().map_or("", source::without_query);
            self.add(fact.at(&[written, address]));
        }
    }

    /// `name` stands for the package `target`, in any version.
    pub fn alias(&mut self, name: &str, target: &str) {
        if name != target {
            let sentence = format!("{name} is now another name for the package {target}.");
            let fact = Fact::new(Sign::PackageSource, name, &format!("alias {target}"), sentence);
            self.add(fact.at(&[name, target]));
        }
    }
}

impl Fact {
    /// A notable fact, on the line to which the parts of a dotted subject lead.
    pub fn new(sign: Sign, subject: &str, value: &str, sentence: String) -> Self {
        let words = subject.split('.').take(8).map(str::to_owned).collect();
        let (subject, value) = (subject.to_owned(), value.to_owned());
        Self { sign, subject, value, sentence, words, weight: Weight::Notable }
    }

    pub fn at(self, words: &[&str]) -> Self {
        Self { words: words.iter().map(|word| (*word).to_owned()).collect(), ..self }
    }
}
