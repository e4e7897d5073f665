//! The hits of lock files: what the packages of the new version have that those of the old lack.

use std::collections::{BTreeMap, HashMap, HashSet};

use sha2::{Digest, Sha256};

use super::{
    chains::Chains,
    evidence::{Evidence, Place},
    hashes::{self, HashChange},
    lock::{Lock, Package},
    source::{self, Source},
};
use crate::signs::Sign;

/// More URLs on one host than this, or more lost hashes, are one hit.
const MAX_SEPARATE: usize = 5;
/// Beyond this, a digest stands for a package's sources and hashes.
const MAX_FACT_BYTES: usize = 1000;

pub(super) fn compare(old: &Lock, new: &Lock, evidence: &mut Evidence) {
    let changed = &new.changed_from(old);
    if changed.is_empty() && new.aliases.is_empty() {
        return;
    }
    let mut change = Change { old, new, changed, chains: Chains::new(new), evidence };
    change.registries();
    change.direct_sources();
    change.hashes();
    change.aliases();
    change.scripts();
    change.names();
}

/// The packages with an install script that no version of them had in the old file. If the old
/// format has no such mark, only new packages count.
pub(super) fn with_new_script<'a>(
    old: &'a Lock,
    new: &'a Lock,
) -> impl Iterator<Item = &'a Package> {
    let had_script = old.packages.iter().filter(|it| it.has_script || !old.marks_scripts);
    let known: HashSet<_> = had_script.map(|package| &package.name).collect();
    new.packages.iter().filter(move |it| it.has_script && !known.contains(&it.name))
}

/// Everything that the file says about a package's code.
fn fact_of(package: &Package) -> String {
    let sources = package.sources().map(Source::to_string);
    let hashes = package.hashes.iter().map(|hash| hash.value.to_string());
    let details = Vec::from_iter(sources.chain(hashes)).join(" ");
    let is_long = details.len() > MAX_FACT_BYTES;
    format!(
        "{} {}",
        package.label(),
        if is_long { hex::encode(Sha256::digest(details)) } else { details }
    )
}

/// For one hit about several packages: the first, the subject of the sentence, and one fact for all.
fn group<'a>(packages: &[&'a Package]) -> Option<(&'a Package, String, String)> {
    let (first, others) = packages.split_first()?;
    let noun = match others.len() {
        0 => return Some((first, first.label(), fact_of(first))),
        1 => "package",
        _ => "packages",
    };
    let mut digest = Sha256::new();
    packages.iter().for_each(|package| digest.update(fact_of(package) + "\n"));
    let subject = format!("{} and {} other {noun}", first.label(), others.len());
    Some((first, subject, hex::encode(digest.finalize())))
}

struct Change<'a, 'e> {
    old: &'a Lock,
    new: &'a Lock,
    /// The new file's packages for which the old has no equal entry.
    changed: &'a [&'a Package],
    chains: Chains<'a>,
    evidence: &'a mut Evidence<'e>,
}

impl<'a> Change<'a, '_> {
    /// `word` is on the line of the package's entry that shows the fact.
    fn add(&mut self, sign: Sign, package: &Package, fact: &str, sentence: &str, word: &str) {
        let place = Place { entry: Some(package.offset), words: vec![&package.name, word] };
        // A source is a fact about the package alone, whatever brought it in.
        let chain =
            if sign == Sign::PackageSource { Vec::new() } else { self.chains.to(&package.name) };
        let sentence = match chain.as_slice() {
            [] => sentence.to_owned(),
            steps => format!("{} ({}).", sentence.trim_end_matches('.'), steps.join(" → ")),
        };
        if let Some(hit) = self.evidence.add(sign, fact, &sentence, place) {
            hit.chain = chain;
        }
    }

    /// One hit for all the packages that come from one address.
    fn add_moved(&mut self, packages: &[&Package], address: &str, ending: &str) {
        let Some((first, subject, fact)) = group(packages) else { return };
        let verb = if packages.len() == 1 { "comes" } else { "come" };
        let sentence = format!("{subject} now {verb} from {address}{ending}.");
        let host = source::host(address);
        let word = host.rsplit('/').next().unwrap_or_default();
        self.add(Sign::PackageSource, first, &format!("{address}: {fact}"), &sentence, word);
    }

    fn registries(&mut self) {
        let before = self.old.registries();
        // Going from http to https is no other registry.
        let secured = before.iter().map(|it| source::registry(it.trim_start_matches("http://")));
        let known: HashSet<_> = secured.chain(before.iter().map(|it| (*it).to_owned())).collect();
        let was_public =
            before.is_empty() || self.old.packages.iter().any(|it| it.source == Source::Configured);
        let is_known = |it: &str| known.contains(it) || (was_public && source::is_public(it));
        let mut moved = BTreeMap::<&str, Vec<&Package>>::new();
        for package in self.changed {
            for source in package.sources() {
                if let Source::Registry(registry) = source
                    && !is_known(registry)
                {
                    moved.entry(registry).or_default().push(package);
                }
            }
        }
        let ending =
            match (self.new.registries().into_iter().find(|it| is_known(it)), before.first()) {
                (Some(rest), _) => format!("; the rest of this lock file uses {rest}"),
                (None, Some(before)) => format!("; this lock file used {before}"),
                (None, None) => ", which is not the public registry".to_owned(),
            };
        for (registry, packages) in moved {
            self.add_moved(&packages, registry, &ending);
        }
    }

    /// Git repositories, URLs and paths outside the repository.
    fn direct_sources(&mut self) {
        let known: HashSet<_> =
            directs(self.old).map(|(it, source)| (&it.name, source.identity())).collect();
        let repositories: HashSet<_> = directs(self.old)
            .filter_map(|(it, source)| Some((&it.name, source.git_parts()?.0)))
            .collect();
        let mut by_host = BTreeMap::<_, Vec<_>>::new();
        for (package, source) in directs(self.new) {
            if !known.contains(&(&package.name, source.identity())) {
                let host =
                    if let Source::Url(url) = source { Some(source::host(url)) } else { None };
                by_host.entry(host).or_default().push((package, source));
            }
        }
        for (host, found) in by_host {
            if let Some(host) = host.filter(|_| found.len() > MAX_SEPARATE) {
                let packages = Vec::from_iter(found.iter().map(|(package, _)| *package));
                self.add_moved(&packages, &host, ", by URLs that are not a registry's");
                continue;
            }
            for (package, source) in found {
                let from = match source.git_parts() {
                    Some((at, commit)) if repositories.contains(&(&package.name, at.clone())) => {
                        format!("another commit of {at} ({commit})")
                    }
                    _ => source.to_string(),
                };
                let sentence = format!("{} now comes from {from}.", package.label());
                let word = source.direct().map_or("", source::without_query);
                self.add(Sign::PackageSource, package, &fact_of(package), &sentence, word);
            }
        }
    }

    fn hashes(&mut self) {
        let change = |it: &&'a Package| Some((*it, hashes::change(self.old, self.new, it)?));
        let mut changes = Vec::from_iter(self.changed.iter().filter_map(change));
        let lost = changes.iter().filter(|(_, change)| *change == HashChange::TakenAway);
        let lost = Vec::from_iter(lost.map(|(package, _)| *package));
        if let Some((first, subject, fact)) = group(&lost).filter(|_| lost.len() > MAX_SEPARATE) {
            let sentence = format!("{subject} have lost the hashes that pinned their code.");
            self.add(Sign::PackageSource, first, &format!("hashes of {fact}"), &sentence, "");
            changes.retain(|(_, change)| *change != HashChange::TakenAway);
        }
        for (package, change) in changes {
            let label = package.label();
            let sentence = match change {
                HashChange::Replaced => format!("{label} has another hash, but the same version."),
                HashChange::TakenAway => format!("{label} has lost the hash that pinned its code."),
            };
            let copies = self.old.copies_of(package);
            let is_new = |hash: &&_| copies.iter().all(|it| it.hashes.binary_search(hash).is_err());
            let word = package.hashes.iter().find(is_new).map_or("", |hash| &hash.value);
            let fact = format!("hash of {}", fact_of(package));
            self.add(Sign::PackageSource, package, &fact, &sentence, word);
        }
    }

    /// A package of the registry may give its own dependency another name. That is left to
    /// `new-package`, unless the project asks for the name or the old file had it.
    fn aliases(&mut self) {
        let aliases = self.new.new_aliases(self.old);
        let old_names: HashSet<_> = self.old.aliases.iter().map(|alias| &alias.name).collect();
        let mut only_by_packages = HashMap::new();
        for (by, name) in self.new.edges.iter().take_while(|_| !aliases.is_empty()) {
            *only_by_packages.entry(name).or_insert(true) &= by.is_some_and(|by| by != name);
        }
        for alias in aliases {
            let (name, target) = (&alias.name, &alias.target);
            let had_name = old_names.contains(name) || !self.old.named(name).is_empty();
            if had_name || only_by_packages.get(&**name) != Some(&true) {
                let sentence = format!("{name} is now another name for the package {target}.");
                let place = Place { entry: Some(alias.offset), words: vec![target] };
                let fact = format!("{name} alias {target}");
                self.evidence.add(Sign::PackageSource, &fact, &sentence, place);
            }
        }
    }

    fn scripts(&mut self) {
        for package in with_new_script(self.old, self.new) {
            let sentence = match self.old.named(&package.name) {
                [] => format!("{} is new, and runs a script on install.", package.label()),
                _ => format!("{} now runs a script on install.", package.label()),
            };
            let fact = format!("install script of {}", fact_of(package));
            self.add(Sign::InstallHook, package, &fact, &sentence, "true");
        }
    }

    fn names(&mut self) {
        for versions in self.changed.chunk_by(|one, other| one.name == other.name) {
            let Some(package) = versions.iter().find(|it| !it.only_pins) else { continue };
            if self.old.named(&package.name).is_empty() {
                let by = self.chains.parent(&package.name);
                let by = by.map(|parent| format!(", brought in by {parent}")).unwrap_or_default();
                let sentence = format!("{} is a new package{by}.", package.label());
                let fact = Vec::from_iter(versions.iter().map(|it| it.label())).join(", ");
                self.add(Sign::NewPackage, package, &fact, &sentence, "");
            }
        }
    }
}

fn directs(lock: &Lock) -> impl Iterator<Item = (&Package, &Source)> {
    let sources = lock.packages.iter().flat_map(|it| it.sources().map(move |source| (it, source)));
    sources.filter(|(_, source)| source.direct().is_some())
}
