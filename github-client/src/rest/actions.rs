//! The runs and jobs of GitHub Actions.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::checks::PENDING;
use crate::app::Access;
use crate::http::{Call, Failure, printable};
use crate::{Error, ObjectId, Repository};

/// One run of a workflow.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// Its id.
    pub id: u64,
    /// The address of its web page.
    pub url: String,
    /// `pending` until it ends; then GitHub's result, such as `success` or `failure`.
    pub state: String,
    /// The commit that it ran on.
    pub commit: ObjectId,
    /// The short name of the branch or tag whose push or pull request started it. `None` for a
    /// fork's, and for a run that anything else started, such as a schedule or a person.
    pub pushed_ref: Option<String>,
}

/// One job of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Job {
    /// Its id.
    pub id: u64,
    /// The id of its run.
    pub run_id: u64,
    /// Its name, as the workflow gives it.
    pub name: String,
    /// The address of its web page.
    pub url: Option<String>,
    /// `pending` until it ends; then GitHub's result, such as `success` or `failure`.
    pub state: String,
    /// The first step that failed, or else the one that was cut short.
    pub failed_step: Option<Step>,
}

/// One step of a job.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// Its name, as the workflow gives it.
    pub name: String,
    conclusion: Option<String>,
    /// GitHub gives these in whole seconds.
    pub(super) started_at: Option<Timestamp>,
    pub(super) completed_at: Option<Timestamp>,
}

impl Run {
    /// Whether it has not ended.
    pub fn is_pending(&self) -> bool {
        self.state == PENDING
    }

    /// Whether it has ended with jobs that did not succeed.
    pub fn has_failed(&self) -> bool {
        is_failure(&self.state)
    }
}

impl Job {
    /// Whether it failed, ran out of time or was cancelled.
    pub fn has_failed(&self) -> bool {
        is_failure(&self.state)
    }
}

fn is_failure(state: &str) -> bool {
    matches!(state, "failure" | "timed_out" | "cancelled")
}

#[derive(Deserialize)]
struct ApiRun {
    id: u64,
    html_url: String,
    conclusion: Option<String>,
    event: String,
    head_sha: String,
    head_branch: Option<String>,
    repository: super::Id,
    head_repository: Option<super::Id>,
}

#[derive(Deserialize)]
pub(crate) struct ApiJobs {
    pub jobs: Vec<ApiJob>,
}

#[derive(Deserialize)]
pub(crate) struct ApiJob {
    id: u64,
    run_id: u64,
    name: String,
    html_url: Option<String>,
    conclusion: Option<String>,
    steps: Option<Vec<Step>>,
}

impl From<ApiJob> for Job {
    fn from(job: ApiJob) -> Self {
        let first = |is_wanted: fn(&str) -> bool| {
            job.steps
                .iter()
                .flatten()
                .find(|step| step.conclusion.as_deref().is_some_and(is_wanted))
        };
        Self {
            failed_step: first(|state| state == "failure").or(first(is_failure)).cloned(),
            id: job.id,
            run_id: job.run_id,
            name: job.name,
            url: job.html_url.as_deref().map(printable),
            state: job.conclusion.filter(|it| !it.is_empty()).unwrap_or_else(|| PENDING.into()),
        }
    }
}

impl Repository {
    /// One run; [`Error::Missing`] if the repository has none of that id.
    pub async fn run(&self, id: u64) -> Result<Run, Error> {
        let call = Call::rest(self.api_url(&format!("actions/runs/{id}")));
        let answer = self.read(Access::Actions, &call).await;
        let run: ApiRun = answer.map_err(|why| self.explain_actions("run", id, why))?.json()?;
        let is_pushed = run.head_repository == Some(run.repository)
            && matches!(&*run.event, "push" | "pull_request" | "pull_request_target");
        Ok(Run {
            id: run.id,
            url: printable(&run.html_url),
            state: run.conclusion.unwrap_or_else(|| PENDING.into()),
            commit: super::Sha { sha: run.head_sha }.id()?,
            pushed_ref: run.head_branch.filter(|_| is_pushed),
        })
    }

    /// The jobs of a run's latest attempt.
    pub async fn jobs(&self, run: u64) -> Result<Vec<Job>, Error> {
        let list =
            self.pages::<ApiJobs>(Access::Actions, &format!("actions/runs/{run}/jobs")).await;
        let list = list.map_err(|why| self.explain_actions("run", run, why))?;
        Ok(list.pages.into_iter().flat_map(|page| page.jobs).map(Job::from).collect())
    }

    /// One job; [`Error::Missing`] if the repository has none of that id.
    pub async fn job(&self, id: u64) -> Result<Job, Error> {
        let call = Call::rest(self.api_url(&format!("actions/jobs/{id}")));
        let answer = self.read(Access::Actions, &call).await;
        Ok(answer.map_err(|why| self.explain_actions("job", id, why))?.json::<ApiJob>()?.into())
    }

    /// Starts the failed jobs of a run again, with the jobs that depend on them.
    pub async fn rerun_failed_jobs(&self, run: u64) -> Result<(), Error> {
        let url = self.api_url(&format!("actions/runs/{run}/rerun-failed-jobs"));
        let call = Call::rest(url).json(&json!({}));
        self.write_once(Access::WriteActions, call, "the jobs may have been started")
            .await
            .map(drop)
    }

    pub(crate) fn explain_actions(&self, kind: &str, id: u64, failure: Failure) -> Error {
        match failure {
            Failure::Rejected(rejection) if rejection.status == 404 => Error::Missing(format!(
                "{} Actions has no {kind} {id} in {} ({rejection}). Take the id from the \
                 commit's checks.",
                self.forge(),
                self.name
            )),
            failure => self.explain(Access::Actions, failure),
        }
    }
}
