//! The files of npm, pnpm, Yarn and Bun, and the ways in which they all name a package.

pub(super) mod bun_lock;
pub(super) mod manifest;
pub(super) mod package_lock;
pub(super) mod pnpm_lock;
pub(super) mod settings;
pub(super) mod yarn_lock;
mod yarn_syntax;

use std::borrow::Cow;

use super::{
    model::Model,
    paths,
    source::{self, Source},
    syntax::Value,
};

const DEPENDENCY_KINDS: [&str; 4] =
    ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];

/// The dependencies of every kind in a manifest or a lock file's entry.
fn dependencies(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    DEPENDENCY_KINDS.iter().flat_map(|kind| value.get(kind).entries())
}

fn dependency_names(value: &Value) -> impl Iterator<Item = &str> {
    dependencies(value).map(|(name, _)| name)
}

/// `@scope/name@rest` as the name and the rest.
fn split_name(text: &str) -> (&str, &str) {
    match text.match_indices('@').find(|(at, _)| *at > 0) {
        Some((at, _)) => (&text[..at], &text[at + 1..]),
        None => (text, ""),
    }
}

/// The last package of a path such as `a/@scope/b`.
fn last_step(path: &str) -> &str {
    let mut slashes = path.rmatch_indices('/').map(|(at, _)| at + 1);
    let (last, before) = (slashes.next().unwrap_or(0), slashes.next().unwrap_or(0));
    &path[if path[before..].starts_with('@') { before } else { last }..]
}

/// What follows a dependency's name: a range, an alias, a path, a git repository or a URL.
struct Spec {
    /// The package that is installed, if the spec names one.
    target: Option<String>,
    source: Source,
}

impl Spec {
    /// `base` is the folder that paths start from, relative to the file.
    fn parse(model: &Model, base: &str, spec: &str) -> Self {
        let spec = spec.trim();
        // Yarn's `patch:name@spec#file` applies a file of the repository to what `spec` gives.
        match spec.strip_prefix("patch:") {
            Some(patched) => {
                let inner = source::decoded(patched.split('#').next().unwrap_or_default());
                let (name, spec) = split_name(&inner);
                let spec = Self::unpatched(model, base, spec);
                Self { target: spec.target.or_else(|| Some(name.to_owned())), ..spec }
            }
            None => Self::unpatched(model, base, spec),
        }
    }

    fn unpatched(model: &Model, base: &str, spec: &str) -> Self {
        let (protocol, rest) = spec.split_once(':').unwrap_or(("", spec));
        let path = |path| model.path_source(&paths::rebased(base, &source::decoded(path)));
        let is_archive = [".tgz", ".tar.gz", ".tar"].iter().any(|end| spec.ends_with(end));
        let source = match protocol.to_ascii_lowercase().as_str() {
            "npm" => return Self::alias(model, base, rest),
            "jsr" => Source::Registry("npm.jsr.io".into()),
            "catalog" | "runtime" => Source::Configured,
            "workspace" if !rest.contains('/') && rest != ".." => Source::Inside,
            "workspace" | "root" | "file" | "link" | "portal" => path(rest),
            "http" | "https" if !is_git_over_http(spec) => Source::Url(spec.into()),
            "" if is_archive || spec.starts_with(['.', '/', '\\']) || spec.starts_with("~/") => {
                path(spec)
            }
            // `$name` is how an override refers to a dependency's own range.
            "" if !spec.contains('/') || spec.starts_with('$') => Source::Configured,
            "" | "http" | "https" | "github" | "gitlab" | "bitbucket" | "gist" | "ssh" => {
                Source::Git(spec.into())
            }
            protocol if protocol.starts_with("git") => Source::Git(spec.into()),
            _ => Source::Url(spec.into()),
        };
        Self { target: None, source }
    }

    /// What follows `npm:`, which is `name`, `name@range` or, for Yarn, a range alone.
    fn alias(model: &Model, base: &str, rest: &str) -> Self {
        let (name, range) = split_name(rest);

        let is_range = !rest.contains('@')
            && (rest.is_empty()
                || rest.contains(['^', '~', '<', '>', '=', '*', ' ', '|'])
                || is_version(rest));
        let source = match range.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("npm:")) {
            true => Source::Url(range.into()),
            false => Self::unpatched(model, base, range).source,
        };
        Self { target: (!is_range).then(|| name.to_owned()), source }
    }
}

/// Whether the text starts with a number and a dot. A name can start with a digit too.
fn is_version(text: &str) -> bool {
    text.split_once('.').is_some_and(|(major, _)| major.parse::<u64>().is_ok())
}

fn is_git_over_http(url: &str) -> bool {
    source::without_query(url).ends_with(".git") || url.contains("#commit=")
}

/// The source for the address that a lock file has for one version of a package.
fn resolved(model: &mut Model, name: &str, version: &str, address: &str) -> Source {
    let source = Spec::parse(model, "", address).source;
    let Source::Url(url) = &source else { return source };
    let path = source::without_query(url);
    let path = if path.contains('%') { with_plain_scope(path).into() } else { Cow::from(path) };
    match registry_of(&path, name, version) {
        Some(registry) => model.lock.registry(registry),
        None if path.contains("/-/") && path.ends_with(".tgz") => Source::Misnamed(url.clone()),
        None => source,
    }
}

/// Registries may encode the `@` and `/` of a scope, and the `+` of a version.
fn with_plain_scope(url: &str) -> String {
    url.replace("%2f", "/").replace("%2F", "/").replace("/%40", "/@").replace("%2B", "+")
}

/// What comes before the package's name, in a URL that has the layout of a registry.
fn registry_of<'a>(url: &'a str, name: &str, version: &str) -> Option<&'a str> {
    if version.contains(['/', '\\']) || name.contains("..") {
        return None;
    }
    let (scope, short_name) = name.split_at(name.find('/').map_or(0, |at| at + 1));
    let folder = match url.strip_suffix(".tgz") {
        Some(url) => {
            let url = url.strip_suffix(version)?.strip_suffix('-')?.strip_suffix(short_name)?;
            let url = url.strip_suffix(scope).unwrap_or(url);
            url.strip_suffix("/-/").or_else(|| url.strip_suffix("/download/"))?
        }
        // GitHub Packages ends with `name/version/digest`.
        None => {
            let (url, digest) = url.rsplit_once('/')?;
            let is_digest = digest.len() >= 40 && digest.bytes().all(|it| it.is_ascii_hexdigit());
            url.strip_suffix(version).filter(|_| is_digest)?.strip_suffix('/')?
        }
    };
    let registry = folder.strip_suffix(name)?.strip_suffix('/')?;
    // After a scope, the name is that of another package.
    let (_, last) = registry.rsplit_once('/')?;
    (!last.starts_with('@')).then_some(registry)
}
