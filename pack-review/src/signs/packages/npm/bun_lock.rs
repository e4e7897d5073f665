//! `bun.lock`. A package of the registry is `["name@version", "URL or empty", {…}, "integrity"]`.

use super::{Spec, dependency_names, last_step, resolved, settings, split_name};
use crate::signs::packages::{
    hashes::Hash,
    lock::Package,
    model::Model,
    source::Source,
    syntax::{Entry, Outcome, Value, json},
};

pub fn read(text: &str, model: &mut Model) -> Outcome {
    json::entries(text, &["workspaces", "packages"], &mut |entry| {
        match (entry.section, entry.key) {
            ("workspaces", _) => model.lock.edges.add(None, dependency_names(&entry.value)),
            ("packages", _) => return package(model, &entry),
            (_, "trustedDependencies") => settings::trust(model, entry.key, entry.value.texts()),
            _ => {}
        }
        Ok(())
    })
}

fn package(model: &mut Model, &Entry { key, ref value, offset, .. }: &Entry) -> Outcome {
    let fields = value.items();
    let field = |at: usize| fields.get(at).and_then(Value::text);
    let (name, spec) = split_name(field(0).ok_or("has a package without a name")?);
    let details = fields.iter().find(|it| matches!(it, Value::Map(_))).unwrap_or(&Value::Absent);
    let (version, source) = match (Spec::parse(model, "", spec).source, field(1)) {
        (Source::Configured, None | Some("")) => (spec, Source::Configured),
        (Source::Configured, Some(url)) if url.ends_with('/') => (spec, model.lock.registry(url)),
        (Source::Configured, Some(url)) => (spec, resolved(model, name, spec, url)),
        (source, _) => ("", source),
    };
    let by = Some(name).filter(|_| source != Source::Inside);
    model.lock.edges.add(by, dependency_names(details));
    if by.is_some() {
        model.lock.alias(last_step(key), name, offset);
    }
    let integrity = fields.iter().skip(2).filter_map(Value::text).find(|it| it.starts_with("sha"));
    let hashes = Hash::of_archive(integrity);
    model.lock.add(Package { hashes, ..Package::new(name, version, source, offset) });
    Ok(())
}
