//! `pnpm-lock.yaml`, versions 5, 6 and 9.

use super::{
    DEPENDENCY_KINDS, Spec, dependencies, is_version, registry_of, resolved, split_name,
    with_plain_scope,
};
use crate::signs::packages::{
    hashes::Hash,
    lock::{MAX_NAME_BYTES, Package},
    model::Model,
    source::{self, Source},
    syntax::{Entry, Outcome, Value, yaml},
};

pub fn read(text: &str, model: &mut Model) -> Outcome {
    yaml::entries(text, &["importers", "packages", "snapshots"], &mut |entry| {
        let Entry { section, key, value, offset } = &entry;
        match (*section, *key) {
            ("", "lockfileVersion") => {
                model.lock.marks_scripts = value.to_string().starts_with(['5', '6']);
            }
            ("", kind) if DEPENDENCY_KINDS.contains(&kind) => {
                needs(model, None, "", value.entries(), *offset);
            }
            ("importers", folder) if folder.len() > MAX_NAME_BYTES => {
                return Err("has too long a folder name".to_owned());
            }
            ("importers", folder) => needs(model, None, folder, dependencies(value), *offset),
            ("snapshots", key) if !value.get("resolution").exists() => {
                needs(model, Some(name_and_version(key).0), "", dependencies(value), *offset);
            }
            ("packages" | "snapshots", _) => package(model, &entry),
            _ => {}
        }
        Ok(())
    })
}

/// Of `/name/1.0.0_peers` (version 5), `/name@1.0.0(peers)` (6) or `name@1.0.0(peers)` (9).
fn name_and_version(key: &str) -> (&str, &str) {
    let key = key.split('(').next().unwrap_or_default();
    let key = key.strip_prefix('/').unwrap_or(key);
    let scope = if key.starts_with('@') { key.find('/').map_or(0, |at| at + 1) } else { 0 };
    match key[scope..].find(['/', '@']).map(|at| key.split_at(scope + at)) {
        Some((name, rest)) if rest.starts_with('/') => {
            (name, rest[1..].split('_').next().unwrap_or_default())
        }
        _ => split_name(key),
    }
}

/// Each dependency's value is a version, a `link:`, or the key of a package with another name.
fn needs<'a>(
    model: &mut Model,
    by: Option<&str>,
    folder: &str,
    dependencies: impl Iterator<Item = (&'a str, &'a Value)>,
    offset: usize,
) {
    for (name, value) in dependencies {
        model.lock.edges.add(by, [name]);
        let reference = value.text().or(value.get("version").text()).unwrap_or_default();
        let (target, version) = name_and_version(reference);
        let is_key = reference.starts_with('/') || reference.contains('@');
        if reference.starts_with("link:") {
            let source = Spec::parse(model, folder, reference).source;
            model.lock.add(Package::new(name, "", source, offset));
        } else if is_key && !is_version(reference) && !target.contains(':') && is_published(version)
        {
            model.lock.alias(name, target, offset);
        }
    }
}

fn is_published(version: &str) -> bool {
    is_version(version) && !version.contains('/')
}

fn package(model: &mut Model, &Entry { key, ref value, offset, .. }: &Entry) {
    let (key_name, key_version) = name_and_version(key);
    let name = value.get("name").text().unwrap_or(key_name);
    let version = value.get("version").text().unwrap_or(key_version);
    let resolution = value.get("resolution");
    let source = source(model, name, version, resolution);
    if is_published(key_version) && source != Source::Inside {
        model.lock.alias(key_name, name, offset);
    }
    let by = Some(name).filter(|_| source != Source::Inside);
    let locked = ["dependencies", "optionalDependencies"].map(|kind| value.get(kind));
    needs(model, by, "", locked.into_iter().flat_map(Value::entries), offset);
    let mut package = Package::new(name, version, source, offset);
    package.hashes = Hash::of_archive(resolution.get("integrity").text());
    // pnpm marks every optional package, whether it has a script or not.
    package.has_script = value.get("requiresBuild").is_true() && !value.get("optional").is_true();
    // A runtime such as Node.js has one archive for each platform.
    let variants = resolution.get("variants").items().iter().map(|it| it.get("resolution"));
    for archive in variants.chain([resolution]) {
        if let Some(url) = archive.get("url").text() {
            package.file_sources.push(model.lock.registry(&source::host(url)));
            package.hashes.push(Hash::new(url.to_owned(), &archive.get("integrity").to_string()));
        }
    }
    model.lock.add(package);
}

fn source(model: &mut Model, name: &str, version: &str, resolution: &Value) -> Source {
    let field = |key| resolution.get(key).text();
    match (field("repo"), field("tarball"), field("directory")) {
        (Some(repo), ..) => Source::Git(format!("{repo}#{}", resolution.get("commit")).into()),
        // Version 5 writes some URLs relative to the registry.
        (_, Some(path), _) if !path.contains(':') => {
            let url = format!("https://registry/{}", path.trim_start_matches('/'));
            match registry_of(&with_plain_scope(&url), name, version) {
                Some(_) => Source::Configured,
                None => Source::Misnamed(path.into()),
            }
        }
        (_, Some(url), _) => resolved(model, name, version, url),
        (_, _, Some(path)) => model.path_source(path),
        _ => Source::Configured,
    }
}
