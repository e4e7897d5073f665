//! `package-lock.json` and `npm-shrinkwrap.json`. Version 1 has a tree under `dependencies`, version
//! 3 a list under `packages`, and version 2 both.

use super::{Spec, dependency_names, resolved, split_name};
use crate::signs::packages::{
    hashes::Hash,
    lock::Package,
    model::Model,
    source::Source,
    syntax::{Entry, Outcome, Value, json},
};

pub fn read(text: &str, model: &mut Model) -> Outcome {
    json::entries(text, &["packages", "dependencies"], &mut |entry| {
        match entry.section {
            "packages" => listed(model, &entry),
            "dependencies" => nested(model, entry.key, &entry.value, entry.offset),
            _ => {}
        }
        Ok(())
    })
}

fn listed(model: &mut Model, &Entry { key, ref value, offset, .. }: &Entry) {
    model.lock.marks_scripts = true;
    let (parent, installed_as) = key.rsplit_once("node_modules/").unwrap_or(("", key));
    if installed_as == key && !value.get("resolved").exists() {
        // The project, a member of its workspace, or the target of a link.
        return model.lock.edges.add(None, dependency_names(value));
    }
    let name = value.get("name").text().unwrap_or(installed_as);
    let version = value.get("version").text().unwrap_or_default();
    let address = value.get("resolved").text();
    let source = match address {
        Some(path) if value.get("link").is_true() => model.path_source(path),
        None if value.get("inBundle").is_true() && !parent.is_empty() => Source::Bundled,
        _ => source(model, name, version, address),
    };
    model.lock.edges.add(Some(name), dependency_names(value));
    add(model, installed_as, Package::new(name, version, source, offset), value);
}

fn nested(model: &mut Model, installed_as: &str, value: &Value, offset: usize) {
    let version = value.get("version").text().unwrap_or_default();
    let (name, version) = version.strip_prefix("npm:").map_or((installed_as, version), split_name);
    let source = match value.get("resolved").text() {
        None if value.get("bundled").is_true() => Source::Bundled,
        address => source(model, name, version, address),
    };
    // For a package that is not from a registry, `version` is its address.
    let version = if version.contains(':') { "" } else { version };
    model.lock.edges.add(Some(name), value.get("requires").keys());
    // Version 2 has listed the package already, under its own name and version.
    let is_listed = model.lock.marks_scripts && version.is_empty();
    let package = Package::new(name, version, source, offset);
    add(model, installed_as, Package { only_pins: is_listed, ..package }, value);
    for (name, value) in value.get("dependencies").entries() {
        nested(model, name, value, offset);
    }
}

fn source(model: &mut Model, name: &str, version: &str, address: Option<&str>) -> Source {
    match (Spec::parse(model, "", version).source, address) {
        (Source::Configured | Source::Inside, Some(address)) => {
            resolved(model, name, version, address)
        }
        // npm takes the one or the other, by its version.
        (source, Some(address)) if address != version => {
            let other = resolved(model, name, version, address);
            if other.direct().is_some() { other } else { source }
        }
        (source, _) => source,
    }
}

fn add(model: &mut Model, installed_as: &str, package: Package, value: &Value) {
    if package.source != Source::Inside {
        model.lock.alias(installed_as, &package.name, package.offset);
    }
    let hashes = Hash::of_archive(value.get("integrity").text());
    let has_script = value.get("hasInstallScript").is_true();
    model.lock.add(Package { hashes, has_script, ..package });
}
