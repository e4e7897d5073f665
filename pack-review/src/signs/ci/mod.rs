//! The signs `ci-reach`, `ci-runs-project` and `workflow-gain`: which CI jobs an agent
//! can start, what they hold, and which files they run. `docs/exposure.md` defines them.
//!
//! `workflows` finds the files, `jobs` lists the jobs that hold something of value, `reach` follows
//! their steps, `exposed` reports the result, and `gain` compares the jobs of two trees.

mod advice;
mod branches;
mod context;
mod events;
mod exposed;
mod files;
mod gain;
mod holds;
mod jobs;
mod matrix;
mod reach;
mod text;
mod value;
mod workflows;

pub use exposed::{ExposedJob, Exposure, UnreadableFile};
pub(crate) use gain::{gains, may_gain};

use super::Tree;
use crate::{Forge, Policy};
use files::Files;

/// Enough for the deepest nesting that the bounds let through to the parsers. Memory is used only
/// as far as the stack grows.
const STACK_SIZE: usize = 256 << 20;

/// All that decides, besides the files, whether a job is exposed. Of the policy, only `branches`,
/// `protected` and `[ci]` may be read, because results are cached by those.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub forge: Forge,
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

pub(crate) fn exposure(tree: &dyn Tree, scope: Scope) -> Exposure {
    stacker::grow(STACK_SIZE, || {
        let files = Files::new(tree);
        let mut workflows = workflows::of(&files, scope.forge);
        workflows.retain(|it| it.replaced_by.is_none());
        let mut exposed = Vec::new();
        for workflow in &workflows {
            let jobs = jobs::of_value(workflow, &files, scope);
            exposed.extend(jobs.iter().filter_map(|job| ExposedJob::new(job, &files)));
        }
        Exposure::new(exposed, workflows, files.unreadable(), scope)
    })
}

#[cfg(test)]
mod tests;
