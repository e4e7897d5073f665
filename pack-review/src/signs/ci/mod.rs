//! The signs `ci-reach`, `ci-runs-project` and `workflow-gain`: which GitHub Actions jobs an agent
//! can start, what they hold, and which files they run.
#![allow(unused_variables)]

use serde::Serialize;

use super::{Hit, Tree};
use crate::Policy;

/// All that decides, besides the files, whether a job is exposed. Of the policy, only `branches`,
/// `protected` and `[ci]` may be read, because results are cached by those.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub policy: &'a Policy,
    /// The short name. `None` in an empty repository.
    pub default_branch: Option<&'a str>,
}

/// Which of a tree's exposed jobs count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Jobs {
    All,
    /// Those that the default branch's workflows run on another branch's code: on `pull_request`,
    /// `pull_request_target`, `workflow_run` or a comment.
    OfDefaultBranch,
}

/// The jobs that an agent can start with its own code, and that hold something of value.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Exposure {
    pub jobs: Vec<ExposedJob>,
    /// The files that had to be read and could not be. Jobs and files may be missing for that.
    pub unreadable: Vec<UnreadableFile>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExposedJob {
    pub workflow: String,
    pub job: String,
    pub triggers: Vec<String>,
    pub holds: Vec<String>,
    pub files: Vec<String>,
    pub runs_project: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnreadableFile {
    pub path: String,
    /// Completes "It …".
    pub why: String,
}

pub(crate) fn exposure(tree: &dyn Tree, scope: Scope) -> Exposure {
    Exposure::default()
}

impl Exposure {
    /// The `ci-reach` hit for a change to `path`, which matches in any letter case.
    pub(crate) fn reach(&self, path: &str, jobs: Jobs) -> Option<Hit> {
        None
    }

    /// The `ci-runs-project` hit for a change to `path`. Its text is the same for every path.
    pub(crate) fn runs_project(&self, path: &str, jobs: Jobs) -> Option<Hit> {
        None
    }
}

/// Whether a change to this path can be a `workflow-gain`.
pub(crate) fn may_gain(path: &str) -> bool {
    false
}

/// The `workflow-gain` hits of one commit, each with its path among `changed`.
pub(crate) fn gains<'a>(
    before: &dyn Tree,
    after: &dyn Tree,
    changed: &[&'a str],
    scope: Scope,
) -> Vec<(&'a str, Hit)> {
    Vec::new()
}
