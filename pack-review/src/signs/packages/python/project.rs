//! `pyproject.toml` and `uv.toml`.

use super::{INDEX, Requirement, normalized, source_of};
use crate::signs::{
    Sign,
    packages::{
        model::{Fact, Model, Weight},
        source::Source,
        syntax::{Outcome, Value, toml},
    },
};

const DEFAULT_BACKEND: &str = "setuptools.build_meta";

/// The backends of the common build tools. A new project may start with one.
const USUAL_BACKENDS: [&str; 9] = [
    DEFAULT_BACKEND,
    "flit_core.buildapi",
    "hatchling.build",
    "maturin",
    "mesonpy",
    "pdm.backend",
    "poetry.core.masonry.api",
    "scikit_build_core.build",
    "uv_build",
];

/// Settings that make a build run the project's own code.
const HOOKS: [&str; 4] = [
    "build-system.backend-path",
    "tool.hatch.build.hooks.custom",
    "tool.poetry.build",
    "tool.setuptools.cmdclass",
];

/// Lists of requirements, and tables of such lists.
const LISTS: [&str; 3] =
    ["project.dependencies", "build-system.requires", "tool.uv.dev-dependencies"];
const TABLES: [&str; 3] =
    ["project.optional-dependencies", "dependency-groups", "tool.pdm.dev-dependencies"];

pub fn read(text: &str, model: &mut Model) -> Outcome {
    let project = toml::parse(text)?;
    let name = project.at("project.name").text().or(project.at("tool.poetry.name").text());
    model.name = name.map(normalized);
    model.local_names.extend(model.name.clone());
    project.at("tool.uv.workspace.members").texts().for_each(|it| model.member("members", it));
    backend(model, project.at("build-system.build-backend").text());
    for key in HOOKS {
        model.hook(key, project.at(key), "on install");
    }
    let lists = TABLES.iter().flat_map(|key| project.at(key).values());
    for text in lists.chain(LISTS.map(|key| project.at(key))).flat_map(Value::texts) {
        // What is not a requirement is PDM's `-e URL`, or stops the install.
        match Requirement::parse(text.trim_start_matches("-e ")) {
            Some(it) => model.dependency(&normalized(it.name), it.name, &it.source(model)),
            None => {
                let source = source_of(model, text.trim_start_matches("-e "));
                model.origin("A requirement", "", &source);
            }
        }
    }
    uv(model, project.at("tool.uv"));
    poetry(model, project.at("tool.poetry"));
    indexes(model, "tool.pdm.source", project.at("tool.pdm.source"));
    Ok(())
}

pub fn read_uv_toml(text: &str, model: &mut Model) -> Outcome {
    uv(model, &toml::parse(text)?);
    Ok(())
}

fn backend(model: &mut Model, named: Option<&str>) {
    let backend = named.unwrap_or(DEFAULT_BACKEND).trim_end_matches(":__legacy__");
    let weight = match named {
        None => Weight::Implied,
        Some(_) if USUAL_BACKENDS.contains(&backend) => Weight::Usual,
        Some(_) => Weight::Notable,
    };
    let sentence = format!("{} now runs the build backend {backend} on install.", model.path);
    model.add(Fact { weight, ..Fact::new(Sign::InstallHook, "build-backend", backend, sentence) });
}

/// URLs, or tables that each have one.
fn indexes(model: &mut Model, key: &str, list: &Value) {
    for url in list.items().iter().filter_map(|it| it.text().or(it.get("url").text())) {
        model.index(INDEX, key, url);
    }
}

fn uv(model: &mut Model, uv: &Value) {
    for key in ["index", "index-url", "extra-index-url", "find-links"] {
        indexes(model, key, uv.get(key));
        indexes(model, key, uv.get("pip").get(key));
    }
    let overrides =
        ["override-dependencies", "constraint-dependencies", "build-constraint-dependencies"];
    let overrides = overrides.iter().flat_map(|key| uv.get(key).texts());
    for requirement in overrides.filter_map(Requirement::parse) {
        model.origin(&normalized(requirement.name), requirement.name, &requirement.source(model));
    }
    for (name, specs) in uv.get("sources").entries() {
        for spec in specs.items() {
            match table_source(model, spec) {
                Source::Inside => drop(model.local_names.insert(normalized(name))),
                source => model.origin(&normalized(name), name, &source),
            }
        }
    }
}

fn poetry(model: &mut Model, poetry: &Value) {
    indexes(model, "tool.poetry.source", poetry.get("source"));
    let groups = poetry.get("group").values().map(|group| group.get("dependencies"));
    let tables = groups.chain([poetry.get("dependencies"), poetry.get("dev-dependencies")]);
    for (name, specs) in tables.flat_map(Value::entries).filter(|(name, _)| *name != "python") {
        for spec in specs.items() {
            model.dependency(&normalized(name), name, &table_source(model, spec));
        }
    }
}

/// The source in a table such as `{ git = "…", rev = "…" }`, which uv and Poetry write alike.
fn table_source(model: &Model, spec: &Value) -> Source {
    let field = |key| spec.get(key).text();
    if let Some(url) = field("git") {
        let reference = ["rev", "tag", "branch"].into_iter().find_map(field);
        return Source::Git(reference.map_or(url.to_owned(), |it| format!("{url}#{it}")).into());
    }
    match (field("url").or(field("path")).or(field("file")), field("index").or(field("source"))) {
        (Some(address), _) => source_of(model, address),
        (_, Some(index)) if !index.eq_ignore_ascii_case("pypi") => {
            Source::Registry(format!("the index {index}").into())
        }
        _ if spec.get("workspace").is_true() => Source::Inside,
        _ => Source::Configured,
    }
}
