//! `package.json` and `pnpm-workspace.yaml`.

use super::{Spec, dependencies, last_step, settings, split_name};
use crate::signs::{
    Sign,
    packages::{
        model::{Fact, Model},
        source::Source,
        syntax::{Outcome, Value, json, yaml},
    },
};

/// The scripts that an install runs.
const HOOKS: [&str; 9] = [
    "preinstall",
    "install",
    "postinstall",
    "prepublish",
    "preprepare",
    "prepare",
    "postprepare",
    "dependencies",
    "pnpm:devPreinstall",
];

pub fn read(text: &str, model: &mut Model) -> Outcome {
    let manifest = json::parse(text)?;
    model.name = manifest.get("name").text().map(str::to_owned);
    let workspaces = manifest.get("workspaces");
    for pattern in workspaces.texts().chain(workspaces.get("packages").texts()) {
        model.member("workspaces", pattern);
    }
    scripts(model, manifest.get("scripts"));
    for (name, spec) in dependencies(&manifest) {
        dependency(model, name, spec);
    }
    overrides(model, "", manifest.get("overrides"));
    overrides(model, "", manifest.get("resolutions"));
    // Bun keeps its catalogs in either place.
    catalogs(model, &manifest);
    catalogs(model, workspaces);
    pnpm_settings(model, manifest.get("pnpm"));
    settings::trust(model, "trustedDependencies", manifest.get("trustedDependencies").texts());
    settings::trust_by_map(model, "allowScripts", manifest.get("allowScripts").entries());
    let built =
        manifest.get("dependenciesMeta").entries().map(|(name, it)| (name, it.get("built")));
    settings::trust_by_map(model, "dependenciesMeta", built);
    package_manager(model, manifest.get("packageManager").text().unwrap_or_default());
    Ok(())
}

pub fn read_pnpm_workspace(text: &str, model: &mut Model) -> Outcome {
    let workspace = yaml::parse(text)?;
    workspace.get("packages").texts().for_each(|pattern| model.member("packages", pattern));
    catalogs(model, &workspace);
    pnpm_settings(model, &workspace);
    Ok(())
}

fn scripts(model: &mut Model, scripts: &Value) {
    for hook in HOOKS {
        let command = scripts.get(hook).to_string();
        if !command.trim().is_empty() {
            let sentence = format!("{} now runs `{command}` on install ({hook}).", model.path);
            let fact = Fact::new(Sign::InstallHook, hook, &command, sentence);
            model.add(fact.at(&["\"scripts\"", &format!("\"{hook}\"")]));
        }
    }
}

fn dependency(model: &mut Model, name: &str, spec: &Value) {
    let Spec { target, source } = Spec::parse(model, "", spec.text().unwrap_or_default());
    let target = target.as_deref().unwrap_or(name);
    if source != Source::Inside {
        model.alias(name, target);
    }
    model.dependency(target, name, &source);
}

fn catalogs(model: &mut Model, value: &Value) {
    let catalogs = value.get("catalogs").values().chain([value.get("catalog")]);
    for (name, spec) in catalogs.flat_map(Value::entries) {
        dependency(model, name, spec);
    }
}

/// npm nests its overrides, and writes `.` for the package that encloses them.
fn overrides(model: &mut Model, enclosing: &str, value: &Value) {
    for (selector, value) in value.entries() {
        let name = if selector == "." { enclosing } else { selected_name(selector) };
        let Some(spec) = value.text() else {
            overrides(model, name, value);
            continue;
        };
        let Spec { target, source } = Spec::parse(model, "", spec);
        if let Some(target) = target.filter(|_| source != Source::Inside) {
            model.alias(name, &target);
        }
        model.origin(name, name, &source);
    }
}

/// The last package of a selector such as `a@1>b`, `**/@scope/b` or `a/b@>=2`.
fn selected_name(selector: &str) -> &str {
    let is_step = |at: &usize| !selector[..*at].ends_with(['@', ' ', '|']);
    let step = selector.rmatch_indices('>').map(|(at, _)| at).find(is_step);
    let selector = step.map_or(selector, |at| &selector[at + 1..]);
    split_name(last_step(selector)).0
}

/// What pnpm takes from `pnpm-workspace.yaml`, or from `pnpm` in `package.json`.
fn pnpm_settings(model: &mut Model, pnpm: &Value) {
    overrides(model, "", pnpm.get("overrides"));
    settings::read_all(model, pnpm);
    package_extensions(model, pnpm);
    for name in pnpm.get("configDependencies").keys() {
        let sentence = format!("{name} can now run code in pnpm on install (configDependencies).");
        let fact = Fact::new(Sign::InstallHook, "configDependencies", name, sentence);
        model.add(fact.at(&["configDependencies", name]));
    }
}

/// Corepack downloads and runs what a URL here names.
fn package_manager(model: &mut Model, value: &str) {
    let (name, version) = split_name(value);
    if version.contains(':') {
        model.origin(name, "packageManager", &Source::Url(version.into()));
    }
}

/// Dependencies that the project adds to other packages' manifests.
pub(super) fn package_extensions(model: &mut Model, settings: &Value) {
    for (name, spec) in settings.get("packageExtensions").values().flat_map(dependencies) {
        dependency(model, name, spec);
    }
}
