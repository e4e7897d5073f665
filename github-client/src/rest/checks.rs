//! What CI says of a commit, from both of GitHub's APIs for it.

use serde::{Deserialize, Serialize};

use crate::app::Access;
use crate::http::Failure;
use crate::{Error, ObjectId, Repository};

/// A commit's check runs and statuses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Checks {
    /// The latest result of each.
    pub checks: Vec<Check>,
    /// Whether there were more than 1,000 of either kind.
    pub cut: bool,
}

/// One check run or commit status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The run's name, or the status's context.
    pub name: String,
    /// `pending` until it ends; then GitHub's word, such as `success`, `failure` or `skipped`.
    pub state: String,
    /// Its own short account.
    pub summary: Option<String>,
    /// Its page.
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
            Failure::Rejected(rejection) if rejection.says("no commit found") => Error::Missing(
                format!("GitHub does not have that commit ({rejection}). Push it first."),
            ),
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
