//! Comparing two commits. Gitea gives no merge base and no net difference. It lists each commit with
//! the paths that differ from its first parent, and runs git several times for each.

use std::{convert::identity, future::pending, time::Duration};

use serde::Deserialize;
use tokio::time::sleep;

use super::{Gitea, Version};
use crate::app::Access;
use crate::http::{Call, Failure, Rejection};
use crate::rest::Sha;
use crate::rest::compare::{diagnosis, without_retries};
use crate::{CompareError, Compared, Diff, Error, ObjectId};

/// Compare has no pages, so of more commits than this only the newest page is read, from the list of commits.
const MAX_COMMITS: usize = 100;
/// Most comparisons have ended by then, and need no count of their commits.
const COUNT_AFTER: Duration = Duration::from_millis(250);

#[derive(Deserialize)]
struct Comparison {
    commits: Vec<Commit>,
}

#[derive(Deserialize)]
struct Commit {
    #[serde(flatten)]
    id: Sha,
    parents: Option<Vec<Sha>>,
    files: Option<Vec<File>>,
}

#[derive(Deserialize)]
struct File {
    filename: String,
}

pub(super) async fn compare(
    gitea: &Gitea,
    base: ObjectId,
    head: ObjectId,
) -> Result<Compared, CompareError> {
    tokio::select! {
        whole = compare_and_diagnose(gitea, base, head) => whole,
        newest = newest_of_too_many(gitea, base, head) => newest.map_err(CompareError::Other),
    }
}

/// Never ends, unless there are too many commits for compare.
async fn newest_of_too_many(
    gitea: &Gitea,
    base: ObjectId,
    head: ObjectId,
) -> Result<Compared, Error> {
    sleep(COUNT_AFTER).await;
    let (base, head) = (base.to_string(), head.to_string());
    let query = [("sha", &*head), ("not", &base), ("stat", "false"), ("verification", "false")];
    let mut pager = gitea.pager(Access::Read, "commits", &query, 1);
    match pager.next(identity).await {
        Ok(Some(newest)) if pager.total > Some(MAX_COMMITS) => listed(newest, true),
        _ => pending().await,
    }
}

async fn compare_and_diagnose(
    gitea: &Gitea,
    base: ObjectId,
    head: ObjectId,
) -> Result<Compared, CompareError> {
    let call = |head: ObjectId| {
        let mut url = gitea.0.api_url(&format!("compare/{base}...{head}"));
        url.set_query(Some("verification=false"));
        Call::rest(url)
    };
    let error = match ask(gitea, call(head), base == head).await {
        Ok(compared) => return Ok(compared),
        Err(Failure::Rejected(rejection)) if rejection.status == 404 => {
            return Err(CompareError::Other(explain_not_found(gitea, rejection).await));
        }
        Err(failure) => gitea.0.explain(Access::Read, failure),
    };
    if !matches!(error, Error::Unavailable(_))
        || ask(gitea, without_retries(call(base)), true).await.is_err()
    {
        return Err(CompareError::Other(error));
    }
    ask(gitea, without_retries(call(head)), base == head)
        .await
        .map_err(|again| diagnosis(error, again))
}

async fn ask(gitea: &Gitea, call: Call<'_>, may_be_empty: bool) -> Result<Compared, Failure> {
    let commits = match gitea.0.read(Access::Read, &call).await {
        Ok(answer) => answer.json::<Comparison>()?.commits,
        Err(Failure::TooLarge(limit)) => {
            return Ok(Compared::Unanswerable(format!("the list is over {} MiB", limit >> 20)));
        }
        Err(failure) => return Err(failure),
    };
    if commits.is_empty() && !may_be_empty {
        return Ok(Compared::Unanswerable("it lists no commit, as for unrelated histories".into()));
    }
    Ok(listed(commits, false)?)
}

/// Gitea reads the repository itself, so it knows a commit as soon as git has it. A 404 comes from
/// a version that lacks the route, or that takes only names of branches and tags in it.
async fn explain_not_found(gitea: &Gitea, rejection: Rejection) -> Error {
    let (repository, forge) = (&gitea.0, gitea.0.forge());
    let version =
        repository.read(Access::Read, &Call::rest(repository.state.urls.api("version"))).await;
    Error::Refused(match version.ok().and_then(|answer| answer.json::<Version>().ok()) {
        Some(version) => format!(
            "{version} cannot compare two commits of {} ({rejection}), which usually means that it is too old. \
             The gateway's operator must upgrade it (Gitea 1.25 is known to work), or set VAUBAAN_COMPARE=off.",
            repository.name
        ),
        None => format!(
            "The host does not answer as {forge} does ({rejection}). The gateway's operator must check \
             VAUBAAN_FORGE and VAUBAAN_GITHUB_API_URL; `vaubaan doctor` helps with that."
        ),
    })
}

fn listed(newest_first: Vec<Commit>, cut: bool) -> Result<Compared, Error> {
    let cut = cut || newest_first.iter().any(|commit| commit.files.is_none());
    let diff = |Commit { id, parents, files }| {
        let from = parents.unwrap_or_default().first().map(Sha::id).transpose()?;
        let paths = files.into_iter().flatten().map(|file| file.filename).collect();
        Ok(Diff { from, to: id.id()?, paths })
    };
    let diffs: Vec<_> = newest_first.into_iter().rev().map(diff).collect::<Result<_, Error>>()?;
    Ok(Compared::Listed { commits: diffs.iter().map(|diff| diff.to).collect(), diffs, cut })
}
