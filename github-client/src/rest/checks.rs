//! A commit's CI results, from GitHub's check runs API and its commit statuses API.

use serde::{Deserialize, Serialize};

use crate::app::Access;
use crate::http::Failure;
use crate::{Error, ObjectId, Repository};

/// A commit's check runs and statuses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Checks {
    /// The latest result of each check run and status.
    pub checks: Vec<Check>,
    /// Whether the list is incomplete, because there are over 1,000 check runs or statuses.
    pub cut: bool,
}

/// One check run or commit status.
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
}

#[derive(Deserialize)]
struct Runs {
    check_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Option<Output>,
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

impl Repository {
    /// The check runs and statuses of `commit`.
    pub async fn checks(&self, commit: ObjectId) -> Result<Checks, Error> {
        let paths = ["check-runs", "status"].map(|list| format!("commits/{commit}/{list}"));
        let (runs, statuses) = tokio::try_join!(
            self.pages::<Runs>(Access::Checks, &paths[0]),
            self.pages::<Statuses>(Access::Checks, &paths[1]),
        )
        .map_err(|failure| match failure {
            Failure::Rejected(rejection) if rejection.mentions("no commit found") => {
                Error::Missing(format!(
                    "GitHub does not have that commit ({rejection}). Push it first."
                ))
            }
            failure => self.explain(Access::Checks, failure),
        })?;
        let cut = runs.cut || statuses.cut;
        let runs = runs.pages.into_iter().flat_map(|page| page.check_runs).map(|run| Check {
            name: run.name,
            state: run.conclusion.unwrap_or_else(|| "pending".into()),
            summary: run.output.and_then(|output| output.summary.or(output.title)),
            url: run.html_url,
        });
        let statuses = statuses.pages.into_iter().flat_map(|page| page.statuses).map(|status| {
            let Status { context, state, description, target_url } = status;
            Check { name: context, state, summary: description, url: target_url }
        });
        Ok(Checks { checks: runs.chain(statuses).collect(), cut })
    }
}
