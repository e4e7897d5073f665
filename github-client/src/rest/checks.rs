//! A commit's CI results, from GitHub's APIs for check runs, commit statuses and workflow runs.

use std::collections::HashSet;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Pages;
use crate::app::Access;
use crate::http::{Call, Failure, Rejection};
use crate::{Error, ObjectId, Repository};

/// A commit's check runs and statuses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Checks {
    /// The latest result of each check run and status.
    pub checks: Vec<Check>,
    /// Whether the list is incomplete, because there are over 1,000 check runs or statuses.
    pub cut: bool,
    /// For each kind of result that is missing from `checks`, sentences that name it and say why.
    pub unread: Vec<String>,
}

/// One check run, workflow run or commit status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The run's name, or the status's context.
    pub name: String,
    /// `pending` until the check ends; then GitHub's result, such as `success`, `failure` or
    /// `skipped`.
    pub state: String,
    /// The run's summary, or the status's description.
    pub summary: Option<String>,
    /// The address of the check's web page.
    pub url: Option<String>,
    /// For a job of GitHub Actions, its id.
    pub job_id: Option<u64>,
    /// For a job or a run of GitHub Actions, the run's id.
    pub run_id: Option<u64>,
}

#[derive(Deserialize)]
struct Runs {
    check_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: Option<u64>,
    app: Option<RunApp>,
    details_url: Option<String>,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Option<Output>,
}

#[derive(Deserialize)]
struct RunApp {
    slug: Option<String>,
}

impl From<Run> for Check {
    fn from(run: Run) -> Self {
        // A job of Actions has the id of its check run, and its address is `…/actions/runs/RUN/job/ID`.
        let is_job = run.app.and_then(|app| app.slug).is_some_and(|slug| slug == "github-actions");
        let run_in = |url: &String| {
            url.rsplit_once("/actions/runs/")?.1.split_once("/job")?.0.parse::<u64>().ok()
        };
        let run_id = run.html_url.iter().chain(&run.details_url).find_map(run_in);
        Self {
            name: run.name,
            state: run.conclusion.unwrap_or_else(|| PENDING.into()),
            summary: run.output.and_then(|output| output.summary.or(output.title)),
            url: run.html_url,
            job_id: run.id.filter(|_| is_job),
            run_id: run_id.filter(|_| is_job),
        }
    }
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
}

#[derive(Deserialize)]
struct Statuses {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct WorkflowRuns {
    workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: Option<u64>,
    workflow_id: u64,
    name: Option<String>,
    event: String,
    conclusion: Option<String>,
    html_url: Option<String>,
}

pub(crate) const PENDING: &str = "pending";

impl Repository {
    /// The check runs and statuses of `commit`, as far as they can be read. If the credential may
    /// not read check runs, the commit's workflow runs take their place. Fails only if nothing can
    /// be read.
    pub async fn checks(&self, commit: ObjectId) -> Result<Checks, Error> {
        let (runs, statuses) = tokio::join!(self.check_runs(commit), self.statuses(commit));
        let workflow_runs = match runs {
            Err(Error::Refused(_)) => Some(self.workflow_runs(commit).await),
            _ => None,
        };
        let mut lists = vec![("Check runs", runs), ("Commit statuses", statuses)];
        lists.extend(workflow_runs.map(|runs| ("Actions runs", runs)));
        join(lists)
    }

    async fn check_runs(&self, commit: ObjectId) -> Result<Checks, Error> {
        let pages = self.pages_of_commit::<Runs>(Access::Checks, commit, "check-runs").await;
        let Pages { pages, cut } = pages.map_err(|failure| match failure {
            Failure::Rejected(rejection) if rejection.mentions("by personal access token") => {
                Error::Refused(format!(
                    "GitHub does not show them to a fine-grained token ({rejection}). Only an App \
                     or a classic token sees the checks of CI other than Actions."
                ))
            }
            failure => self.explain(Access::Checks, failure),
        })?;
        let checks = pages.into_iter().flat_map(|page| page.check_runs).map(Check::from);
        Ok(Checks { checks: checks.collect(), cut, unread: Vec::new() })
    }

    async fn statuses(&self, commit: ObjectId) -> Result<Checks, Error> {
        let pages = self.pages_of_commit::<Statuses>(Access::Statuses, commit, "status").await;
        let Pages { pages, cut } = pages.map_err(|why| self.explain(Access::Statuses, why))?;
        let checks = pages.into_iter().flat_map(|page| page.statuses).map(|status| {
            let Status { context, state, description, target_url } = status;
            Check {
                name: context,
                state,
                summary: description,
                url: target_url,
                job_id: None,
                run_id: None,
            }
        });
        Ok(Checks { checks: checks.collect(), cut, unread: Vec::new() })
    }

    /// The latest run of each workflow for each event.
    pub(crate) async fn workflow_runs(&self, commit: ObjectId) -> Result<Checks, Error> {
        let mut url = self.api_url("actions/runs");
        url.query_pairs_mut().append_pair("head_sha", &commit.to_string());
        let pages = self.pages_of::<WorkflowRuns>(Access::Actions, Call::rest(url)).await;
        let Pages { pages, cut } = pages.map_err(|why| self.explain(Access::Actions, why))?;
        let mut seen = HashSet::new();
        let newest_first = pages.into_iter().flat_map(|page| page.workflow_runs);
        let latest = newest_first.filter(|run| seen.insert((run.workflow_id, run.event.clone())));
        let checks = latest.map(|run| Check {
            name: run.name.unwrap_or_else(|| format!("Workflow {}", run.workflow_id)),
            state: run.conclusion.unwrap_or_else(|| PENDING.into()),
            summary: Some(format!("An Actions run for the event {}.", run.event)),
            url: run.html_url,
            job_id: None,
            run_id: run.id,
        });
        Ok(Checks { checks: checks.collect(), cut, unread: Vec::new() })
    }

    /// Retries while the API does not know a commit that git has, as happens just after a push.
    async fn pages_of_commit<Page: DeserializeOwned>(
        &self,
        access: Access,
        commit: ObjectId,
        list: &str,
    ) -> Result<Pages<Page>, Failure> {
        let path = format!("commits/{commit}/{list}");
        let rejection = match self.pages(access, &path).await {
            Err(Failure::Rejected(rejection)) if is_unknown_commit(&rejection) => rejection,
            other => return other,
        };
        if self.has(&[commit]).await?.is_empty() {
            let why = format!("GitHub does not have that commit ({rejection}). Push it first.");
            return Err(Error::Missing(why).into());
        }
        let transient = |rejection: &Rejection| is_unknown_commit(rejection).then_some(true);
        self.pages_of(access, Call { transient, ..Call::rest(self.api_url(&path)) }).await
    }
}

pub(super) fn is_unknown_commit(rejection: &Rejection) -> bool {
    rejection.mentions("no commit found")
}

/// Joins the lists that were read, and notes the others by their names.
fn join(lists: Vec<(&str, Result<Checks, Error>)>) -> Result<Checks, Error> {
    let (mut all, mut last_error, count) = (Checks::default(), None, lists.len());
    for (name, list) in lists {
        match list {
            Ok(Checks { checks, cut, .. }) => {
                all.checks.extend(checks);
                all.cut |= cut;
            }
            Err(missing @ Error::Missing(_)) => return Err(missing),
            Err(error) => {
                all.unread.push(format!("{name} could not be read. {error}"));
                last_error = Some(error);
            }
        }
    }
    last_error.filter(|_| all.unread.len() == count).map_or(Ok(all), Err)
}
