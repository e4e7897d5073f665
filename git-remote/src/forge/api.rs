//! What a forge can do besides git: compare, pull requests, issues and CI.

use github_client::{CompareError, Compared, Diff, Repository, SuccessStatus};
use pack_review::{ListedDiff, Oid};

use super::{
    Checks, Comment, Comments, Issue, Job, JobLog, PullRequest, PullRequestEdit, Remote, Run,
    objects::convert, or_not_found,
};
use crate::domain::{
    Error, Kind, Result, pull_request::MAX_TITLE, push::NewPullRequest, refs::short_name, text,
};

/// The percentage of the REST quota that only compare may use, so that pushes can be checked whatever else agents do.
pub(super) const COMPARE_RESERVE: u8 = 25;
/// GitHub's hourly quota for a token, and the least for an App. It stands in where a forge states none.
const USUAL_QUOTA: u64 = 5000;

pub(crate) enum Comparison {
    /// If `cut`, the forge listed only part of the difference.
    Listed { commits: Vec<Oid>, diffs: Vec<ListedDiff>, cut: bool },
    /// The forge cannot compare these two commits, for this reason.
    Unanswerable(String),
    /// The forge keeps failing on these two commits while it compares others. This sentence says how.
    Failing(String),
}

/// A repository's pull requests and checks. Its requests stay out of the reserve for compare.
pub(crate) struct Api {
    /// For the calls that are the same at every forge.
    repository: Repository,
    calls: Box<dyn github_client::Api>,
}

impl Remote {
    pub async fn compare(&self, base: Oid, tip: Oid) -> Result<Comparison> {
        let api = self.api_of(&self.repository).ok_or_else(no_api)?;
        let listed = |Diff { from, to, paths }| ListedDiff {
            from: from.map(Into::into),
            to: to.into(),
            paths: paths.iter().map(|path| path.as_bytes().into()).collect(),
        };
        Ok(match api.compare(base.into(), tip.into()).await {
            Ok(Compared::Listed { commits, diffs, cut }) => Comparison::Listed {
                commits: convert(&commits),
                diffs: diffs.into_iter().map(listed).collect(),
                cut,
            },
            Ok(Compared::Unanswerable(why)) => Comparison::Unanswerable(why),
            Err(why @ CompareError::ThisDiff(_)) => Comparison::Failing(why.to_string()),
            Err(CompareError::Other(error)) => return Err(error.into()),
        })
    }

    /// How many API requests the forge allows in an hour.
    pub fn quota(&self) -> u64 {
        quota(&self.repository)
    }

    /// Whether the forge has told this process its quota. It does so with each answer of its API, or never.
    pub fn knows_quota(&self) -> bool {
        self.repository.rate_limit().is_some()
    }

    pub fn api(&self) -> Result<Api> {
        let repository = self.repository.leaving_reserve(COMPARE_RESERVE);
        let calls = self.api_of(&repository).ok_or_else(no_api)?;
        if repository.name().is_wiki() {
            return Err(Kind::Invalid.error(
                "A wiki has no pull requests and no checks. Push to its default branch instead.",
            ));
        }
        Ok(Api { repository, calls })
    }
}

fn no_api() -> Error {
    Kind::Upstream.error("This gateway makes no REST calls. Ask a person to open the pull request.")
}

fn quota(repository: &Repository) -> u64 {
    repository.rate_limit().map_or(USUAL_QUOTA, |it| it.limit)
}

impl Api {
    pub fn quota(&self) -> u64 {
        quota(&self.repository)
    }

    /// How many requests this value has made.
    pub fn requests(&self) -> u64 {
        self.repository.rest_requests()
    }

    /// Opens a pull request from the branch `head`, or finds the one that is open. Also says whether it is new.
    pub async fn open_pull_request(
        &self,
        head: &str,
        new: NewPullRequest,
    ) -> Result<(PullRequest, bool)> {
        let base = match new.base {
            Some(base) => Some(base),
            None => self.repository.refs(&["HEAD"]).await?.head,
        };
        let new = github_client::NewPullRequest {
            head: short_name(head).to_owned(),
            base: short_name(&base.ok_or_else(|| Kind::Invalid.error("Name a base branch."))?)
                .to_owned(),
            title: text::cut(new.title.as_deref().unwrap_or(short_name(head)), MAX_TITLE),
            body: new.body.unwrap_or_default(),
            draft: new.draft,
        };
        Ok(self.calls.open_pull_request(&new).await?)
    }

    pub async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        Ok(self.calls.pull_request(number).await?)
    }

    pub async fn pull_request_from(&self, branch: &str) -> Result<Option<PullRequest>> {
        Ok(self.calls.find_pull_request(short_name(branch)).await?)
    }

    pub async fn merges_automatically(&self, pull: &PullRequest) -> Result<bool> {
        Ok(self.calls.merges_automatically(pull).await?)
    }

    pub async fn comments(&self, pull_request: u64) -> Result<Comments> {
        Ok(self.calls.pull_request_comments(pull_request).await?)
    }

    pub async fn edit_pull_request(
        &self,
        pull: &PullRequest,
        edit: &PullRequestEdit,
    ) -> Result<PullRequest> {
        Ok(self.calls.edit_pull_request(pull, edit).await?)
    }

    /// Comments in a pull request's conversation, or in the thread of its review comment `reply_to`.
    pub async fn comment(&self, number: u64, reply_to: Option<u64>, body: &str) -> Result<Comment> {
        match reply_to {
            Some(comment) => self.calls.reply(number, comment, body).await.map_err(or_not_found),
            None => Ok(self.repository.comment(number, body).await?),
        }
    }

    pub async fn issue(&self, number: u64) -> Result<Issue> {
        self.calls.issue(number).await.map_err(or_not_found)
    }

    pub async fn run(&self, id: u64) -> Result<Run> {
        self.repository.run(id).await.map_err(or_not_found)
    }

    pub async fn jobs(&self, run: u64) -> Result<Vec<Job>> {
        self.calls.jobs(run).await.map_err(or_not_found)
    }

    pub async fn job(&self, id: u64) -> Result<Job> {
        self.repository.job(id).await.map_err(or_not_found)
    }

    /// The last `lines` lines of the job's failing step, or else of its log.
    pub async fn job_log(&self, job: &Job, lines: usize) -> Result<JobLog> {
        self.repository.job_log(job, lines).await.map_err(or_not_found)
    }

    pub async fn rerun_failed_jobs(&self, run: u64) -> Result<()> {
        Ok(self.repository.rerun_failed_jobs(run).await?)
    }

    /// Marks a commit as successful. `NotFound` means that this commit takes no status.
    pub async fn post_status(
        &self,
        commit: Oid,
        context: &str,
        description: &str,
        target_url: &str,
    ) -> Result<()> {
        let status = SuccessStatus { context, description, target_url };
        self.repository.post_status(commit.into(), status).await.map_err(or_not_found)
    }

    pub async fn checks(&self, commit: Oid) -> Result<Checks> {
        Ok(self.calls.checks(commit.into()).await?)
    }
}
