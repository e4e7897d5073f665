//! What CI says of a commit. Every job of Gitea Actions reports as a commit status, whose link has
//! the run's number and the job's place in it, and not the ids that the API takes.

use serde::Deserialize;

use super::{Gitea, pages::MAX_PAGES};
use crate::app::Access;
use crate::http::{Failure, Rejection};
use crate::rest::actions::ApiJobs;
use crate::{Check, Checks, Error, Job, ObjectId};

/// What the link of a job's status, and the address of its page, have before the run's number.
const RUNS: &str = "/actions/runs/";
/// Each run of a commit costs requests for its jobs. They are read for so many runs, the newest.
const MAX_RUNS: usize = 20;

#[derive(Deserialize)]
struct Statuses {
    statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    status: String,
    description: String,
    target_url: String,
}

#[derive(Deserialize)]
struct Runs {
    workflow_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
}

pub(super) async fn checks(gitea: &Gitea, commit: ObjectId) -> Result<Checks, Error> {
    let mut all = statuses(gitea, commit).await?;
    if !all.checks.iter().any(|check| is_job(gitea, check)) {
        return Ok(all);
    }
    match jobs_of_commit(gitea, commit).await {
        Ok(jobs) => {
            for check in all.checks.iter_mut().filter(|check| is_job(gitea, check)) {
                let job = jobs.iter().find(|job| place(&job.url) == place(&check.url));
                (check.job_id, check.run_id) = job.map(|job| (job.id, job.run_id)).unzip();
            }
        }
        Err(why) => all.unread.push(format!("The ids of the jobs could not be read. {why}")),
    }
    Ok(all)
}

pub(super) async fn has_run(gitea: &Gitea, commit: ObjectId) -> Result<bool, Error> {
    Ok(statuses(gitea, commit).await?.checks.iter().any(|check| is_job(gitea, check)))
}

pub(super) async fn jobs(gitea: &Gitea, run: u64) -> Result<Vec<Job>, Error> {
    let mut pager =
        gitea.pager(Access::Actions, &format!("actions/runs/{run}/jobs"), &[], MAX_PAGES);
    let jobs = pager.rest(|page: ApiJobs| page.jobs).await.and_then(|jobs| match jobs.is_empty() {
        // Every run has a job, and Gitea lists none for a run that does not exist.
        true => {
            Err(Failure::Rejected(Rejection { status: 404, message: "no job is listed".into() }))
        }
        false => Ok(jobs),
    });
    Ok(jobs
        .map_err(|why| gitea.0.explain_actions("run", run, why))?
        .into_iter()
        .map(Job::from)
        .collect())
}

/// The ids of the newest runs on a commit.
pub(super) async fn runs(gitea: &Gitea, commit: ObjectId) -> Result<Vec<u64>, Error> {
    let mut pager =
        gitea.pager(Access::Actions, "actions/runs", &[("head_sha", &commit.to_string())], 1);
    let (forge, name) = (gitea.0.forge(), &gitea.0.name);
    let runs = pager.rest(|page: Runs| page.workflow_runs).await.map_err(|failure| match failure {
        Failure::Rejected(rejection) if rejection.mentions("should be the owner") => Error::Refused(format!(
            "{forge} lists the runs of {name} only to its owners, and the gateway's account is none. Ask a person \
             for a job's log."
        )),
        Failure::Rejected(rejection) if rejection.status == 404 => Error::Refused(format!(
            "{forge} lists no runs in {name}: Actions is off there, or the server is too old. Ask a person for a \
             job's log."
        )),
        failure => gitea.0.explain(Access::Actions, failure),
    })?;
    Ok(runs.into_iter().take(MAX_RUNS).map(|run| run.id).collect())
}

async fn jobs_of_commit(gitea: &Gitea, commit: ObjectId) -> Result<Vec<Job>, Error> {
    let runs = runs(gitea, commit).await?.into_iter().map(|run| jobs(gitea, run));
    Ok(futures_util::future::try_join_all(runs).await?.concat())
}

async fn statuses(gitea: &Gitea, commit: ObjectId) -> Result<Checks, Error> {
    let repository = &gitea.0;
    let mut pager =
        gitea.pager(Access::Statuses, &format!("commits/{commit}/status"), &[], MAX_PAGES);
    let statuses = pager.rest(|page: Statuses| page.statuses.unwrap_or_default()).await;
    let statuses = statuses.map_err(|failure| match failure {
        Failure::Rejected(rejection) if rejection.mentions("object does not exist") => {
            Error::Missing(format!(
                "{} does not have that commit. Push it first.",
                repository.forge()
            ))
        }
        failure => repository.explain(Access::Statuses, failure),
    })?;
    let check = |Status { context, status, description, target_url }| Check {
        name: context,
        state: status,
        summary: Some(description).filter(|it| !it.is_empty()),
        // A job's link is relative to the host.
        url: match target_url.starts_with('/') {
            true => repository.state.urls.web("").join(&target_url).ok().map(String::from),
            false => Some(target_url).filter(|it| !it.is_empty()),
        },
        job_id: None,
        run_id: None,
    };
    Ok(Checks {
        checks: statuses.into_iter().map(check).collect(),
        cut: pager.is_cut(),
        unread: Vec::new(),
    })
}

fn is_job(Gitea(repository): &Gitea, check: &Check) -> bool {
    let host = repository.state.urls.web("");
    place(&check.url).is_some()
        && check.url.as_ref().is_some_and(|url| url.starts_with(host.as_str()))
}

/// The run's number and the job's place in it.
fn place(url: &Option<String>) -> Option<&str> {
    Some(url.as_ref()?.rsplit_once(RUNS)?.1)
}
