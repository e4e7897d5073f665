//! `Cargo.toml`, `.cargo/config.toml` and `Cargo.lock`.

use std::collections::HashMap;

use super::{
    hashes::Hash,
    lock::Package,
    model::{Fact, Model},
    paths,
    source::Source,
    syntax::{Entry, Outcome, Value, toml},
};
use crate::signs::Sign;

const DEPENDENCY_KINDS: [&str; 5] = [
    "dependencies",
    "dev-dependencies",
    "dev_dependencies",
    "build-dependencies",
    "build_dependencies",
];

/// Settings that name a program to run, or a file of further settings.
const HOOKS: [&str; 8] = [
    "build.rustc",
    "build.rustc-wrapper",
    "build.rustc-workspace-wrapper",
    "build.rustdoc",
    "host.linker",
    "host.runner",
    "registry.credential-provider",
    "include",
];

pub fn read_manifest(text: &str, model: &mut Model) -> Outcome {
    let manifest = toml::parse(text)?;
    build_script(model, &manifest);
    proc_macro(model, manifest.get("lib"));
    let tables = [&manifest, manifest.get("workspace")].into_iter();
    for table in tables.chain(manifest.get("target").values()) {
        let dependencies = DEPENDENCY_KINDS.iter().flat_map(|kind| table.get(kind).entries());
        // What is inherited is judged in the workspace's own table.
        for (name, spec) in dependencies.filter(|(_, spec)| !spec.get("workspace").is_true()) {
            let (package, source) = package_and_source(model, "", name, spec);
            model.dependency(package, name, &source);
        }
    }
    overrides(model, "", &manifest);
    Ok(())
}

fn build_script(model: &mut Model, manifest: &Value) {
    let package = ["package", "project"].map(|key| manifest.get(key));
    let Some(package) = package.into_iter().find(|package| package.exists()) else { return };
    let has_default = || model.tree.and_then(|it| paths::find(it, model.folder(), "build.rs"));
    let script = match package.get("build").to_string().as_str() {
        "false" => return,
        "" if has_default().is_none() => return,
        "" | "true" => "build.rs".to_owned(),
        script => script.trim_start_matches("./").to_owned(),
    };
    let sentence = format!("{} now makes Cargo run {script} on build.", model.path);
    model.add(
        Fact::new(Sign::InstallHook, "package.build", &script, sentence)
            .at(&["[package]", "build"]),
    );
}

fn proc_macro(model: &mut Model, lib: &Value) {
    let mut types = ["crate-type", "crate_type"].into_iter().flat_map(|key| lib.get(key).texts());
    let is_set = ["proc-macro", "proc_macro"].iter().any(|key| lib.get(key).is_true());
    if is_set || types.any(|it| it == "proc-macro") {
        let sentence = format!("{} now makes a procedural macro, which runs on build.", model.path);
        model.add(Fact::new(Sign::InstallHook, "lib.proc-macro", "", sentence));
    }
}

/// Records an alias on the way. `base` is the folder that paths start from.
fn package_and_source<'a>(
    model: &mut Model,
    base: &str,
    name: &'a str,
    spec: &'a Value,
) -> (&'a str, Source) {
    let field = |key| spec.get(key).text();
    let source = match (field("git"), field("path"), field("registry").or(field("registry-index")))
    {
        (Some(url), ..) => {
            let reference = ["rev", "tag", "branch"].into_iter().find_map(field);
            Source::Git(reference.map_or(url.to_owned(), |it| format!("{url}#{it}")).into())
        }
        (_, Some(path), _) => model.path_source(&paths::rebased(base, path)),
        (_, _, None | Some("crates-io")) => Source::Configured,
        (_, _, Some(registry)) => Source::Registry(format!("the registry {registry}").into()),
    };
    let package = field("package").unwrap_or(name);
    if source != Source::Inside {
        model.alias(name, package);
    }
    (package, source)
}

/// `[patch.REGISTRY]`, and `[replace]`, whose keys are `name:version`.
fn overrides(model: &mut Model, base: &str, file: &Value) {
    let tables = file.get("patch").values().chain([file.get("replace")]);
    for (key, spec) in tables.flat_map(Value::entries) {
        let (package, source) = package_and_source(model, base, key, spec);
        model.origin(package, key, &source);
    }
}

pub fn read_config(text: &str, model: &mut Model) -> Outcome {
    // Paths start from the folder that holds `.cargo`.
    const BASE: &str = "..";
    let config = toml::parse(text)?;
    for key in HOOKS {
        model.hook(key, config.at(key), "on build");
    }
    flags(model, "build", config.get("build"));
    for (target, settings) in config.get("target").entries() {
        for key in ["runner", "linker"] {
            model.hook(&format!("target.{target}.{key}"), settings.get(key), "on build");
        }
        flags(model, &format!("target.{target}"), settings);
    }
    overrides(model, BASE, &config);
    for (name, registry) in config.get("registries").entries() {
        let key = format!("registries.{name}");
        registry.get("index").texts().for_each(|url| model.index(&key, &key, plain(url)));
    }
    for path in config.get("paths").texts() {
        model.index("paths", "paths", &paths::rebased(BASE, path));
    }
    let sources = config.get("source");
    for (name, settings) in sources.entries() {
        replacement(model, BASE, name, settings, sources);
    }
    Ok(())
}

/// A source that replaces another, unless it is a folder of the repository, as after `cargo vendor`.
fn replacement(model: &mut Model, base: &str, name: &str, settings: &Value, sources: &Value) {
    let Some(other) = settings.get("replace-with").text() else { return };
    let (key, other_settings) = (format!("source.{name}.replace-with"), sources.get(other));
    let field = |key| other_settings.get(key).text();
    match (field("registry").or(field("git")), field("directory").or(field("local-registry"))) {
        (Some(url), _) => model.index(&key, &key, plain(url)),
        (_, Some(path)) => model.index(&key, &key, &paths::rebased(base, path)),
        _ => model.source_setting(&key, other),
    }
}

/// Compiler flags can name a linker or a code generator too.
fn flags(model: &mut Model, table: &str, settings: &Value) {
    for key in ["rustflags", "rustdocflags"] {
        let flags = settings.get(key).texts().flat_map(str::split_whitespace);
        for flag in flags.filter(|it| it.contains("linker=") || it.contains("codegen-backend=")) {
            model.hook(&format!("{table}.{key}"), &Value::Text(flag.to_owned()), "on build");
        }
    }
}

/// A registry's URL without its protocol's name.
fn plain(url: &str) -> &str {
    url.trim_start_matches("registry+").trim_start_matches("sparse+")
}

pub fn read_lock(text: &str, model: &mut Model) -> Outcome {
    toml::entries(text, &mut |entry| {
        match entry.key {
            "package" => package(model, &entry)?,
            "metadata" => first_format_checksums(model, &entry.value),
            _ => {}
        }
        Ok(())
    })
}

fn package(model: &mut Model, Entry { value, offset, .. }: &Entry) -> Outcome {
    let field = |key| value.get(key).text();
    let name = field("name").ok_or("has a package without a name")?;
    let source = match field("source") {
        None => Source::Inside,
        Some(url) if url.starts_with("git+") => Source::Git(url.trim_start_matches("git+").into()),
        Some(url) => model.lock.registry(plain(url)),
    };
    let needed = value.get("dependencies").texts().filter_map(|it| it.split(' ').next());
    model.lock.edges.add(Some(name).filter(|_| source != Source::Inside), needed);
    let package = Package::new(name, field("version").unwrap_or_default(), source, *offset);
    model.lock.add(Package { hashes: Hash::of_archive(field("checksum")), ..package });
    Ok(())
}

/// The first format has `"checksum NAME VERSION (SOURCE)" = "…"` at the end of the file.
fn first_format_checksums(model: &mut Model, metadata: &Value) {
    let label = |key: &'_ str| Some(key.strip_prefix("checksum ")?.split_once(" (")?.0.to_owned());
    let checksums: HashMap<_, _> =
        metadata.entries().filter_map(|(key, value)| Some((label(key)?, value.text()?))).collect();
    for package in &mut model.lock.packages {
        let checksum = checksums.get(&package.label()).filter(|it| it.len() == 64);
        package.hashes.extend(Hash::of_archive(checksum.copied()));
    }
}
