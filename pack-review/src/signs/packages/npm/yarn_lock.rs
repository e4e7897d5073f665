//! `yarn.lock`, of Yarn 1 and of later versions, which write YAML.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Spec, dependency_names, resolved, split_name, yarn_syntax};
use crate::signs::packages::{
    hashes::Hash,
    lock::Package,
    model::Model,
    source::{Source, decoded},
    syntax::{Entry, Outcome, Value, yaml},
};

pub fn read(text: &str, model: &mut Model) -> Outcome {
    let is_yaml = text.lines().any(|line| line.trim_start_matches('"').starts_with("__metadata"));
    let mut receiver = |entry: Entry| {
        let value = &entry.value;
        if entry.key == "__metadata" {
            // Checksums are those of the archives in Yarn's cache, whose layout the key names.
            model.lock.hash_scheme = format!("cache {}", value.get("cacheKey"));
            return Ok(());
        }
        // Yarn 1's own syntax is valid YAML too, in which an entry is one long string.
        if !matches!(value, Value::Map(_)) {
            return Err(format!("has no fields for `{}`", entry.key));
        }
        // Yarn 1 can read YAML, so an entry may have the fields of either.
        if value.get("resolution").exists() {
            let package = modern(model, &entry);
            add(model, &entry, package);
        }
        if value.get("resolved").exists() || !value.get("resolution").exists() {
            let package = classic(model, &entry);
            add(model, &entry, package);
        }
        Ok(())
    };
    match is_yaml {
        true => yaml::entries(text, &[], &mut receiver),
        false => yarn_syntax::entries(text, &mut receiver),
    }
}

/// The name and the spec of each request that an entry answers.
fn requests(key: &str) -> impl Iterator<Item = (&str, &str)> {
    key.split(',').map(|request| split_name(request.trim()))
}

fn add(model: &mut Model, entry: &Entry, package: Package) {
    let by = Some(&*package.name).filter(|_| package.source != Source::Inside);
    model.lock.edges.add(by, dependency_names(&entry.value));
    if by.is_some() {
        for (name, _) in requests(entry.key) {
            model.lock.alias(name, &package.name, entry.offset);
        }
    }
    model.lock.add(package);
}

fn classic(model: &mut Model, &Entry { key, ref value, offset, .. }: &Entry) -> Package {
    let (name, spec) = requests(key).next().unwrap_or_default();
    let Spec { target, source } = Spec::parse(model, "", spec);
    let name = target.as_deref().unwrap_or(name);
    let version = value.get("version").text().unwrap_or_default();
    let mut hashes = Hash::of_archive(value.get("integrity").text());
    let source = value.get("resolved").text().map_or(source, |url| {
        // After `#` comes the SHA-1 in hex. `integrity` has it in base64.
        let digest = url.split_once('#').and_then(|(_, digest)| hex::decode(digest).ok());
        let digest = digest.map(|digest| format!("sha1-{}", BASE64_STANDARD.encode(digest)));
        hashes.extend(Hash::of_archive(digest.as_deref()));
        resolved(model, name, version, url)
    });
    Package { hashes, ..Package::new(name, version, source, offset) }
}

/// A resolution is `name@spec`, and then perhaps `::` and parameters.
fn modern(model: &mut Model, &Entry { ref value, offset, .. }: &Entry) -> Package {
    let resolution = value.get("resolution").text().unwrap_or_default();
    let (resolution, parameters) = resolution.split_once("::").unwrap_or((resolution, ""));
    let parameter = |name| parameters.split('&').find_map(|it| it.strip_prefix(name)).map(decoded);
    let (name, spec) = split_name(resolution);
    // A path starts from the workspace that asked for it.
    let locator = parameter("locator=").unwrap_or_default();
    let base = locator.split_once("@workspace:").map_or("", |(_, folder)| folder);
    let is_patch = spec.starts_with("patch:");
    let path = if spec.starts_with("file:") { spec.split('#').next() } else { None };
    let Spec { target, source } = Spec::parse(model, base, path.unwrap_or(spec));
    let name = target.as_deref().unwrap_or(name);
    let published = spec.strip_prefix("npm:").filter(|_| target.is_none());
    let version = published.or(value.get("version").text()).unwrap_or_default();
    let source =
        parameter("__archiveUrl=").map_or(source, |url| resolved(model, name, version, &url));
    let checksum = value.get("checksum").text().and_then(|it| it.rsplit('/').next());
    // What is patched has an entry of its own, and the patch is the repository's or Yarn's.
    let source = if is_patch && source == Source::Configured { Source::Bundled } else { source };
    let hashes = Hash::of_archive(checksum.filter(|_| !is_patch));
    Package { hashes, ..Package::new(name, version, source, offset) }
}
