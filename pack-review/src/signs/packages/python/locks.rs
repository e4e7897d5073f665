//! `uv.lock` and `poetry.lock`.

use std::collections::HashMap;

use super::{normalized, source_of};
use crate::signs::packages::{
    hashes::Hash,
    lock::Package,
    model::Model,
    source::{self, Source},
    syntax::{Entry, Outcome, Value, toml},
};

pub fn read_uv(text: &str, model: &mut Model) -> Outcome {
    toml::entries(text, &mut |entry| match entry.key {
        "package" => uv_package(model, &entry.value, entry.offset),
        // uv still reads the word that its first releases wrote.
        "distribution" => {
            entry.value.items().iter().try_for_each(|value| uv_package(model, value, 0))
        }
        _ => Ok(()),
    })
}

pub fn read_poetry(text: &str, model: &mut Model) -> Outcome {
    toml::entries(text, &mut |entry| {
        match entry.key {
            "package" => poetry_package(model, &entry)?,
            "metadata" => first_format_files(model, entry.value.get("files")),
            _ => {}
        }
        Ok(())
    })
}

fn package(
    model: &mut Model,
    value: &Value,
    offset: usize,
    source: fn(&mut Model, &Value) -> Source,
) -> Result<Package, String> {
    let name = normalized(value.get("name").text().ok_or("has a package without a name")?);
    let version = value.get("version").text().unwrap_or_default();
    Ok(Package::new(&name, version, source(model, value.get("source")), offset))
}

fn needs<'a>(model: &mut Model, package: &Package, names: impl Iterator<Item = &'a str>) {
    let by = Some(&*package.name).filter(|_| package.source != Source::Inside);
    let names = Vec::from_iter(names.map(normalized));
    model.lock.edges.add(by, names.iter().map(String::as_str));
}

fn index(model: &mut Model, address: &str) -> Source {
    model.local_source(address).unwrap_or_else(|| model.lock.registry(address))
}

fn uv_package(model: &mut Model, value: &Value, offset: usize) -> Outcome {
    let mut package = package(model, value, offset, uv_source)?;
    let groups = ["optional-dependencies", "dev-dependencies"].map(|key| value.get(key));
    let lists = groups.into_iter().flat_map(Value::values).chain([value.get("dependencies")]);
    needs(model, &package, lists.flat_map(Value::items).filter_map(|it| it.get("name").text()));
    for file in value.get("wheels").items().iter().chain(value.get("sdist").items()) {
        let field = |key| file.get(key).text();
        let address = field("url").or(field("path")).or(field("filename")).unwrap_or_default();
        let name =
            source::decoded(source::without_query(address).rsplit('/').next().unwrap_or_default());
        package.hashes.push(Hash::new(name.to_string(), field("hash").unwrap_or_default()));
        let Some(url) = field("url") else { continue };
        match file_source(model, &package, url, &name) {
            // A package of the repository must not hide a file from elsewhere.
            Some(source) if package.source == Source::Inside => package.source = source,
            source => package.file_sources.extend(source),
        }
    }
    model.lock.add(package);
    Ok(())
}

fn uv_source(model: &mut Model, source: &Value) -> Source {
    let field = |key| source.get(key).text();
    let others = ["url", "path", "directory", "editable", "virtual"];
    match (field("registry"), field("git"), others.into_iter().find_map(field)) {
        (Some(address), ..) => index(model, address),
        (_, Some(url), _) => Source::Git(url.into()),
        (_, _, Some(address)) => source_of(model, address),
        _ => Source::Configured,
    }
}

/// Where a file is, if that says more than the package's source does.
fn file_source(model: &mut Model, package: &Package, url: &str, file_name: &str) -> Option<Source> {
    let Source::Registry(index) = &package.source else {
        return (package.source.direct() != Some(url)).then(|| Source::Url(url.into()));
    };
    let file_name = normalized(file_name);
    let version = file_name.strip_prefix(&*package.name).and_then(|it| it.strip_prefix('-'));
    if !version
        .is_some_and(|it| it.trim_start_matches('v').starts_with(|it: char| it.is_ascii_digit()))
    {
        return Some(Source::Misnamed(url.into()));
    }
    let host = source::host(url);
    (host != source::host(index)).then(|| model.lock.registry(&host))
}

fn poetry_package(model: &mut Model, Entry { value, offset, .. }: &Entry) -> Outcome {
    let package = package(model, value, *offset, poetry_source)?;
    needs(model, &package, value.get("dependencies").keys());
    model.lock.add(Package { hashes: poetry_hashes(value.get("files")), ..package });
    Ok(())
}

fn poetry_source(model: &mut Model, source: &Value) -> Source {
    let Some(url) = source.get("url").text() else { return model.lock.registry(source::PYPI) };
    match source.get("type").text() {
        Some("git") => Source::Git(format!("{url}#{}", source.get("resolved_reference")).into()),
        Some("url" | "file" | "directory") => source_of(model, url),
        _ => index(model, url),
    }
}

fn poetry_hashes(files: &Value) -> Vec<Hash> {
    let hash =
        |file: &Value| Hash::new(file.get("file").to_string(), &file.get("hash").to_string());
    files.items().iter().map(hash).collect()
}

/// The first format lists the files of all versions of a package at the end. Each goes to the
/// version in its name.
fn first_format_files(model: &mut Model, files: &Value) {
    let mut by_name: HashMap<_, _> =
        files.entries().map(|(name, files)| (normalized(name), poetry_hashes(files))).collect();
    for package in &mut model.lock.packages {
        if let Some(hashes) = by_name.get_mut(&*package.name).filter(|it| it.len() < 1000) {
            let version = &*package.version;
            let ends = [format!("-{version}-"), format!("-{version}.")];
            let is_its = |hash: &mut Hash| ends.iter().any(|end| hash.file.contains(end));
            package.hashes.extend(hashes.extract_if(.., is_its));
        }
    }
}
