//! The files of pip, uv and Poetry, and the requirement syntax that they share.

pub(super) mod locks;
pub(super) mod pip;
pub(super) mod project;

use super::{model::Model, source::Source};

/// Every index is one subject, since a resolver may look for any package in any of them.
const INDEX: &str = "index";

/// Names are equal whatever their letter case and their runs of `-`, `_` and `.`.
fn normalized(name: &str) -> String {
    let parts = name.split(['-', '_', '.']).filter(|part| !part.is_empty());
    Vec::from_iter(parts).join("-").to_ascii_lowercase()
}

/// `name[extras] versions ; marker` or `name[extras] @ URL ; marker`, as in PEP 508.
struct Requirement<'a> {
    name: &'a str,
    versions: &'a str,
    url: Option<&'a str>,
}

impl<'a> Requirement<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let end = text.find(|it: char| !it.is_ascii_alphanumeric() && !"-_.".contains(it));
        let (name, rest) = text.split_at(end.unwrap_or(text.len()));
        let rest = match rest.trim_start().strip_prefix('[') {
            Some(extras) => extras.split_once(']')?.1.trim_start(),
            None => rest.trim_start(),
        };
        if !name.starts_with(|it: char| it.is_ascii_alphanumeric()) {
            return None;
        }
        if let Some(url) = rest.strip_prefix('@') {
            let url = url.split_whitespace().next()?.trim_end_matches(';');
            return Some(Self { name, versions: "", url: Some(url) });
        }
        let versions = rest.split(';').next()?.trim_end();
        let is_valid = versions.is_empty() || versions.starts_with(['<', '>', '=', '!', '~', '(']);
        is_valid.then_some(Self { name, versions, url: None })
    }

    fn source(&self, model: &Model) -> Source {
        self.url.map_or(Source::Configured, |url| source_of(model, url))
    }
}

/// The source for a URL or a path.
fn source_of(model: &Model, address: &str) -> Source {
    // How Hatch, PDM and uv write the project's own folder.
    let roots =
        ["{root:uri}", "file:///${PROJECT_ROOT}", "file://${PROJECT_ROOT}", "${PROJECT_ROOT}"];
    if let Some(path) = roots.iter().find_map(|root| address.strip_prefix(root)) {
        return model.path_source(&format!(".{path}"));
    }
    match address.strip_prefix("git+") {
        Some(url) => Source::Git(url.into()),
        None => model.local_source(address).unwrap_or_else(|| Source::Url(address.into())),
    }
}
