//! Reviews a git push against a policy: pack in, findings out.

mod facts;
mod names;
mod policy;
mod report;
mod secrets;
mod signature;
pub mod workflow;

pub use names::{Oid, RepoPath};
pub use policy::*;
pub use report::{Action, Change, Commit, Effect, Entry, Finding, Report, Secret, Update, Version};
pub use secrets::*;
pub use signature::*;
