//! The settings of npm, pnpm, Yarn and Bun.

use super::{manifest, yarn_syntax};
use crate::signs::{
    Sign,
    packages::{
        model::{Fact, Model},
        syntax::{Outcome, Value, ini, toml, yaml},
    },
};

#[derive(Clone, Copy)]
enum Meaning {
    /// Names code to run, or a file of further settings.
    Hook,
    /// Install scripts run when it has this value, and do not when it has the other.
    RunsScriptsIf(bool),
    /// Lists packages whose install scripts run.
    Trusted,
    /// Lists packages whose install scripts do not run.
    Distrusted,
    /// Says for each package whether its install scripts run.
    TrustByName,
    Registry,
}

/// The tools spell these with dashes or in camel case.
const SETTINGS: [(&str, Meaning); 22] = [
    ("scriptshell", Meaning::Hook),
    ("nodeoptions", Meaning::Hook),
    ("git", Meaning::Hook),
    ("onloadscript", Meaning::Hook),
    ("userconfig", Meaning::Hook),
    ("globalconfig", Meaning::Hook),
    ("pnpmfile", Meaning::Hook),
    ("globalpnpmfile", Meaning::Hook),
    ("yarnpath", Meaning::Hook),
    ("onlybuiltdependenciesfile", Meaning::Hook),
    ("ignorescripts", Meaning::RunsScriptsIf(false)),
    ("ignoredepscripts", Meaning::RunsScriptsIf(false)),
    ("ignorepnpmfile", Meaning::RunsScriptsIf(false)),
    ("enablescripts", Meaning::RunsScriptsIf(true)),
    ("dangerouslyallowallbuilds", Meaning::RunsScriptsIf(true)),
    ("onlybuiltdependencies", Meaning::Trusted),
    ("neverbuiltdependencies", Meaning::Distrusted),
    ("allowbuilds", Meaning::TrustByName),
    ("registry", Meaning::Registry),
    ("registries", Meaning::Registry),
    ("npmregistryserver", Meaning::Registry),
    ("scopes", Meaning::Registry),
];

pub fn read_npmrc(text: &str, model: &mut Model) -> Outcome {
    read_all(model, &ini::npmrc(text)?);
    Ok(())
}

pub fn read_yarnrc(text: &str, model: &mut Model) -> Outcome {
    let mut entries = Vec::new();
    yarn_syntax::entries(text, &mut |entry| {
        entries.push((entry.key.to_owned(), entry.value));
        Ok(())
    })?;
    read_all(model, &Value::map(entries)?);
    Ok(())
}

pub fn read_yarnrc_yml(text: &str, model: &mut Model) -> Outcome {
    let settings = yaml::parse(text)?;
    read_all(model, &settings);
    manifest::package_extensions(model, &settings);
    for (scope, settings) in settings.get("npmScopes").entries() {
        registry(model, &format!("npmScopes.{scope}"), settings.get("npmRegistryServer"));
    }
    for plugin in settings.get("plugins").items() {
        model.hook("plugins", plugin, "when Yarn starts");
    }
    Ok(())
}

pub fn read_bunfig(text: &str, model: &mut Model) -> Outcome {
    let settings = toml::parse(text)?;
    read_all(model, settings.get("install"));
    model.hook("install.security.scanner", settings.at("install.security.scanner"), "on install");
    for file in settings.get("preload").items() {
        model.hook("preload", file, "when Bun starts");
    }
    Ok(())
}

pub(super) fn read_all(model: &mut Model, settings: &Value) {
    for (key, value) in settings.entries() {
        // Such as `@scope:registry`, and Yarn's `--install.ignore-scripts`.
        let name = key.rsplit([':', '.']).next().unwrap_or_default();
        let name = name.replace(['-', '_'], "").to_ascii_lowercase();
        if let Some((_, meaning)) = SETTINGS.iter().find(|(known, _)| *known == name) {
            read_one(model, key, value, *meaning);
        }
    }
}

fn read_one(model: &mut Model, key: &str, value: &Value, meaning: Meaning) {
    match meaning {
        Meaning::Hook => model.hook(key, value, "on install"),
        // Only the plain word counts as stopping scripts: `${NAME}` could be either.
        Meaning::RunsScriptsIf(runs) if value.text() != Some(&(!runs).to_string()) => {
            model.hook(key, value, "on install");
        }
        // Its absence is as safe as `false`.
        Meaning::RunsScriptsIf(_) if key.starts_with("dangerously") => {}
        Meaning::RunsScriptsIf(_) => {
            model.guards.insert(key.to_owned());
        }
        Meaning::Trusted => trust(model, key, value.texts()),
        Meaning::Distrusted => {
            model
                .guards
                .extend(value.texts().map(|name| format!("{name} in neverBuiltDependencies")));
        }
        Meaning::TrustByName => trust_by_map(model, key, value.entries()),
        Meaning::Registry => registry(model, key, value),
    }
}

/// A URL, a table with one, or a table of either by scope.
fn registry(model: &mut Model, key: &str, value: &Value) {
    let url = |value: &'_ Value| value.text().or(value.get("url").text()).map(str::to_owned);
    let by_scope = value.entries().filter(|_| url(value).is_none());
    let by_scope = by_scope.filter_map(|(scope, it)| Some((format!("{key}.{scope}"), url(it)?)));
    let plain = value.items().iter().filter_map(|it| Some((key.to_owned(), url(it)?)));
    for (key, url) in plain.chain(by_scope).filter(|(_, url)| !url.is_empty()) {
        match url.contains("://") {
            true => model.index(&key, &key, &url),
            false => model.source_setting(&key, &url),
        }
    }
}

/// Packages that may run their install scripts. The fact is the same in whichever list they are.
pub(super) fn trust<'a>(model: &mut Model, key: &str, names: impl Iterator<Item = &'a str>) {
    for name in names {
        let sentence = format!("{name} may now run its install scripts ({key}).");
        model.add(
            Fact::new(Sign::InstallHook, "install scripts of", name, sentence).at(&[key, name]),
        );
    }
}

pub(super) fn trust_by_map<'a>(
    model: &mut Model,
    key: &str,
    entries: impl Iterator<Item = (&'a str, &'a Value)>,
) {
    trust(model, key, entries.filter(|(_, value)| value.is_true()).map(|(name, _)| name));
}
