//! Reviews a git push against a policy: pack in, findings out.

mod facts;
mod names;
mod report;

pub use names::{Oid, RepoPath};
pub use report::{Action, Change, Commit, Effect, Entry, Finding, Report, Secret, Update, Version};
