//! What a forge can do besides git: compare, pull requests and checks.

use github_client::{CompareError, Repository};
use pack_review::{Oid, RepoPath};

use super::{Checks, Comments, PullRequest, Remote, objects::convert};
use crate::domain::{
    Kind, Result, pull_request::MAX_TITLE, push::NewPullRequest, refs::short_name, text,
};

/// The percentage of the REST quota that only compare may use, so that pushes can be checked whatever else agents do.
const COMPARE_RESERVE: u8 = 25;
/// GitHub's hourly quota for a token, and the least for an App.
const USUAL_QUOTA: u64 = 5000;

pub(crate) enum Comparison {
    /// If `cut`, the forge listed only part of the difference.
    Listed { merge_base: Oid, commits: Vec<Oid>, paths: Vec<RepoPath>, cut: bool },
    /// The forge cannot compare these two commits, for this reason.
    Unanswerable(String),
    /// The forge keeps failing on these two commits while it compares others. This sentence says how.
    Failing(String),
}

/// A repository's pull requests and checks. Its requests stay out of the reserve for compare.
pub(crate) struct Api(Repository);

impl Remote {
    pub async fn compare(&self, base: Oid, tip: Oid) -> Result<Comparison> {
        let answer = match self.repository.compare_and_diagnose(base.into(), tip.into()).await {
            Ok(answer) => answer,
            Err(why @ CompareError::ThisDiff(_)) => {
                return Ok(Comparison::Failing(why.to_string()));
            }
            Err(CompareError::Other(error)) => return Err(error.into()),
        };
        Ok(match answer {
            github_client::Comparison::Listed { merge_base, commits, paths, cut } => {
                let paths = paths.iter().map(|path| path.as_bytes().into()).collect();
                Comparison::Listed {
                    merge_base: merge_base.into(),
                    commits: convert(&commits),
                    paths,
                    cut,
                }
            }
            github_client::Comparison::Unanswerable(why) => Comparison::Unanswerable(why),
        })
    }

    /// How many API requests the forge allows in an hour.
    pub fn quota(&self) -> u64 {
        Api(self.repository.clone()).quota()
    }

    pub fn api(&self) -> Result<Api> {
        if !self.forge.has_api {
            return Err(Kind::Upstream.error(
                "This gateway makes no REST calls. Ask a person to open the pull request.",
            ));
        }
        if self.repository.name().is_wiki() {
            return Err(Kind::Invalid.error(
                "A wiki has no pull requests and no checks. Push to its default branch instead.",
            ));
        }
        Ok(Api(self.repository.leaving_reserve(COMPARE_RESERVE)))
    }
}

impl Api {
    pub fn quota(&self) -> u64 {
        self.0.rate_limit().map_or(USUAL_QUOTA, |it| it.limit)
    }

    /// How many requests this value has made.
    pub fn requests(&self) -> u64 {
        self.0.rest_requests()
    }

    /// Opens a pull request from the branch `head`, or finds the one that is open.
    pub async fn open_pull_request(&self, head: &str, new: NewPullRequest) -> Result<PullRequest> {
        let base = match new.base {
            Some(base) => Some(base),
            None => self.0.refs(&["HEAD"]).await?.head,
        };
        let new = github_client::NewPullRequest {
            head: short_name(head).to_owned(),
            base: short_name(&base.ok_or_else(|| Kind::Invalid.error("Name a base branch."))?)
                .to_owned(),
            title: text::cut(new.title.as_deref().unwrap_or(short_name(head)), MAX_TITLE),
            body: new.body.unwrap_or_default(),
            draft: new.draft,
        };
        Ok(self.0.open_pull_request(&new).await?)
    }

    pub async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        Ok(self.0.pull_request(number).await?)
    }

    pub async fn pull_request_from(&self, branch: &str) -> Result<Option<PullRequest>> {
        Ok(self.0.find_pull_request(short_name(branch)).await?)
    }

    pub async fn comments(&self, pull_request: u64) -> Result<Comments> {
        Ok(self.0.pull_request_comments(pull_request).await?)
    }

    pub async fn checks(&self, commit: Oid) -> Result<Checks> {
        Ok(self.0.checks(commit.into()).await?)
    }
}
