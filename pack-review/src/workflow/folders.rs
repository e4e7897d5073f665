//! The folders in which each forge looks for workflows.

use super::platform::{FORGEJO, GITEA, GITHUB, Platform};
use crate::Forge;

pub(crate) struct Folder {
    pub path: &'static str,
    pub platform: &'static Platform,
    /// The folder that the forge runs instead of this one, if the commit has it.
    pub replaced_by: Option<&'static str>,
}

const OF_GITHUB: Folder =
    Folder { path: ".github/workflows", platform: &GITHUB, replaced_by: None };
const OF_GITEA: Folder = Folder { path: ".gitea/workflows", platform: &GITEA, replaced_by: None };
const OF_FORGEJO: Folder =
    Folder { path: ".forgejo/workflows", platform: &FORGEJO, replaced_by: None };
/// `.forgejo/workflows` replaces no folder here, because Gitea does not read it.
const OF_GITHUB_AT_GITEA: Folder =
    Folder { platform: &GITEA, replaced_by: Some(OF_GITEA.path), ..OF_GITHUB };

pub(crate) const ALL: [Folder; 3] = [OF_GITHUB, OF_GITEA, OF_FORGEJO];

/// The folders that this forge may run.
pub(crate) fn at(forge: Forge) -> &'static [Folder] {
    match forge {
        Forge::GitHub => &[OF_GITHUB],
        Forge::Gitea => &[OF_GITHUB_AT_GITEA, OF_GITEA, OF_FORGEJO],
        Forge::Git => &ALL,
    }
}

/// The folder that, if this forge is Forgejo, is run instead of all others.
pub(crate) fn may_replace_all(forge: Forge) -> Option<&'static Folder> {
    (forge == Forge::Gitea).then_some(&OF_FORGEJO)
}

/// The folder that has `path` at any depth. One that the forge does not run has its own forge's rules.
pub(crate) fn containing(forge: Forge, path: &str) -> Option<&'static Folder> {
    at(forge).iter().chain(&ALL).find(|folder| folder.name_of(path).is_some())
}

/// The rules for a workflow or action at `path`.
pub(crate) fn platform(forge: Forge, path: &str) -> &'static Platform {
    containing(forge, path).or(at(forge).first()).map_or(&GITHUB, |folder| folder.platform)
}

/// Whether a file at `path` is a workflow that an event can start.
pub(crate) fn is_workflow(forge: Forge, path: &str) -> bool {
    containing(forge, path).is_some_and(|folder| folder.has_workflow(path))
}

/// Whether a job of this platform can call a file at `path`.
pub(crate) fn is_callable(platform: &Platform, path: &str) -> bool {
    if platform.has_nested_workflows { is_yaml(path) } else { OF_GITHUB.has_workflow(path) }
}

fn is_yaml(path: &str) -> bool {
    let path = path.to_lowercase();
    path.ends_with(".yml") || path.ends_with(".yaml")
}

impl Folder {
    /// The folder above, such as `.github`.
    pub fn top(&self) -> &'static str {
        self.path.split_once('/').map_or(self.path, |(top, _)| top)
    }

    fn name_of<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.strip_prefix(self.path)?.strip_prefix('/')
    }

    pub fn has_workflow(&self, path: &str) -> bool {
        let is_read = |name: &str| self.platform.has_nested_workflows || !name.contains('/');
        self.name_of(path).is_some_and(|name| is_read(name) && is_yaml(name))
    }
}
