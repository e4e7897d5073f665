//! Reviews a git push against a policy: pack in, findings out.
//!
//! [`review`] is synchronous and needs no clone. It fetches the objects that the pack lacks through
//! [`Upstream`], in batches. "Upstream" is the repository that the push is meant for.

mod analysis;
mod bounds;
mod cache;
mod changes;
mod changes_digest;
mod content;
mod diff;
mod download;
mod dropped;
mod error;
mod explain;
mod facts;
mod forge;
mod graph;
mod keeper;
mod listed_branches;
mod local;
mod moves;
mod names;
mod new_commits;
mod object;
mod pack;
mod passing;
mod policy;
mod push;
mod remedy;
mod replay;
mod report;
mod review;
mod secrets;
mod signature;
mod signs;
mod store;
mod text;
mod thin;
mod tip_ages;
mod upstream;
mod vouching;
pub mod workflow;

pub use cache::Cache;
pub use diff::{DiffReader, FileDiff, Hunk, LineKind, diff_each, diffs, hunks, word_edits};
pub use error::Error;
pub use forge::Forge;
pub use graph::is_ancestor;
pub use keeper::commit_keeping;
pub use listed_branches::AllBranches;
pub use local::{exposure, exposure_on};
pub use moves::{
    Base, BaseKind, Bases, Branches, Commits, FileChange, ListedCommit, Moves, Place, RefDiff,
    RefHistory, Reworked, Tag, Tagged,
};
pub use names::{Oid, RepoPath};
pub use policy::{
    BranchPatterns, CaseResult, Diagnostic, HoldAt, Limits, LoadedPolicy, Mode, Policy,
    PolicyError, PresetAdditions, Rule, RuleEffect, SharedPolicies, run_policy_cases,
    run_policy_cases_with,
};
pub use push::{Command, Push, ReviewInput, check_ref_name};
pub use remedy::{Remedy, Rewrite, RewriteBase};
pub use replay::{replay, replay_on, replay_with_warnings};
pub use report::{
    Action, Change, Commit, Effect, Entry, Evidence, Finding, Line, PathNote, Report, Secret,
    Update, Version,
};
pub use review::{
    ListedDiff, Review, Tip, review, review_on, review_with_limits, review_with_some_branches,
};
pub use secrets::{Scanner, SecretRulesError};
pub use signature::{SignatureError, Signers};
#[cfg(fuzzing)]
pub use signs::fuzzing;
pub use signs::{
    Sign,
    ci::{ExposedJob, Exposure, UnreadableFile},
    packages::{PackageChange, is_lock_file, package_changes},
};
pub use upstream::{Fetch, Filter, Source, Upstream, UpstreamError};
pub use vouching::{Unvouched, VouchesUpTo};
