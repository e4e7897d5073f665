//! What a forge's REST API does for the gateway, in the same terms for every forge.

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    Checks, Comment, Comments, CompareError, Error, Issue, Job, Lock, LockHolder, LockSight,
    NewPullRequest, ObjectId, Probe, PullRequest, PullRequestEdit,
};

/// What a forge says of `base...head`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Compared {
    /// The forge listed the commits and paths.
    Listed {
        /// Commits that `head` reaches and `base` does not, oldest first.
        commits: Vec<ObjectId>,
        /// GitHub gives one, from the merge base to `head`. Gitea gives one for each commit.
        diffs: Vec<Diff>,
        /// Whether either list may be incomplete.
        cut: bool,
    },
    /// The forge cannot compare these commits, for this reason, and a retry would not help.
    Unanswerable(String),
}

/// The paths that differ between two commits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diff {
    /// `None` if `to` has no parent.
    pub from: Option<ObjectId>,
    /// The later commit.
    pub to: ObjectId,
    /// With both names of a rename.
    pub paths: Vec<String>,
}

/// Only this crate implements [`Api`], so a later release can add to it.
pub trait Sealed {}

/// The calls on one repository that differ between forges. Branches have their short names.
///
/// The others are methods of [`Repository`](crate::Repository), and work wherever there is an API:
/// `comment`, `job`, `job_log`, `post_status` and `current_name`.
#[async_trait]
pub trait Api: Sealed + Send + Sync {
    /// Compares two commits, which need be on no branch.
    async fn compare(&self, base: ObjectId, head: ObjectId) -> Result<Compared, CompareError>;

    /// Opens a pull request, or finds the open one between the same branches. Also says whether
    /// this call created it.
    async fn open_pull_request(&self, new: &NewPullRequest) -> Result<(PullRequest, bool), Error>;

    /// One pull request; [`Error::Missing`] if there is none of that number.
    async fn pull_request(&self, number: u64) -> Result<PullRequest, Error>;

    /// The newest open pull request from the branch `head`, or else a recent one of any state.
    async fn find_pull_request(&self, head: &str) -> Result<Option<PullRequest>, Error>;

    /// Whether somebody has set it to be merged as soon as its requirements are met.
    async fn merges_automatically(&self, pull: &PullRequest) -> Result<bool, Error>;

    /// Whether a pull request was merged while its head was `branch` at `tip`. False if the
    /// credential may not read pull requests.
    async fn has_merged_pull_request(&self, branch: &str, tip: ObjectId) -> Result<bool, Error>;

    /// Changes a pull request, and returns it as it then is. A draft stays a draft.
    async fn edit_pull_request(
        &self,
        pull: &PullRequest,
        edit: &PullRequestEdit,
    ) -> Result<PullRequest, Error>;

    /// The reviews, review comments and conversation of a pull request.
    async fn pull_request_comments(&self, number: u64) -> Result<Comments, Error>;

    /// Replies in the thread of the review comment `comment`; [`Error::Missing`] if that is not on
    /// this pull request.
    async fn reply(&self, pull_request: u64, comment: u64, body: &str) -> Result<Comment, Error>;

    /// One issue with its comments; [`Error::Missing`] if the number is not an issue's.
    async fn issue(&self, number: u64) -> Result<Issue, Error>;

    /// What CI says of a commit.
    async fn checks(&self, commit: ObjectId) -> Result<Checks, Error>;

    /// Whether a workflow has started for a commit.
    async fn has_run(&self, commit: ObjectId) -> Result<bool, Error>;

    /// The jobs of a workflow's run.
    async fn jobs(&self, run: u64) -> Result<Vec<Job>, Error>;

    /// Who the gateway is to a lock, and whether it may write the lock itself. `None` if no lock
    /// can name it.
    async fn lock_holder(&self) -> Result<Option<(LockHolder, bool)>, Error>;

    /// Reads the lock for `holder`. `as_admin` is for a credential that administers the repository.
    async fn lock(&self, holder: Option<&LockHolder>, as_admin: bool) -> Result<LockSight, Error>;

    /// The lock of `branches` for `holder`, as the forge's API takes it.
    fn lock_definition(&self, holder: &LockHolder, branches: &[String]) -> Result<Value, Error>;

    /// Creates that lock, or puts it in the place of the one whose id is `existing`.
    async fn put_lock(
        &self,
        existing: Option<u64>,
        holder: &LockHolder,
        branches: &[String],
    ) -> Result<Lock, Error>;

    /// Checks what the credential may do through the API, given the default branch and its tip.
    /// Writes nothing.
    async fn probe(&self, branch: &str, tip: ObjectId, compares: bool) -> Vec<Probe>;

    /// Checks the permission to post statuses. Creates nothing.
    async fn probe_statuses(&self) -> Probe;
}
