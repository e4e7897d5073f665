//! Pull requests. Gitea cannot list them by their branch, and a draft is one whose title has a prefix.

use serde::Deserialize;
use serde_json::json;

use super::comments::Members;
use super::{Gitea, Record, pages::MAX_PAGES};
use crate::app::Access;
use crate::http::{Call, Failure};
use crate::rest::pulls::{ApiPullRequest, Attempts};
use crate::{Error, NewPullRequest, ObjectId, PullRequest, PullRequestEdit};

/// Gitea's default prefixes, which it matches in any letter case.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];
/// Of the closed pull requests, only so many pages are searched, with the latest changes first.
const CLOSED_PAGES: usize = 4;

pub(super) async fn open(
    gitea: &Gitea,
    new: &NewPullRequest,
) -> Result<(PullRequest, bool), Error> {
    new.check_head()?;
    let (repository, title) =
        (&gitea.0, if new.draft { as_draft(&new.title) } else { new.title.clone() });
    let body = json!({ "head": new.head, "base": new.base, "title": title, "body": new.body });
    // This is safe to retry: Gitea refuses a duplicate, which is then looked up.
    let attempts = Attempts::start();
    let count_attempt = || attempts.add_one();
    let call = Call {
        still_wanted: &count_attempt,
        ..Call::rest(repository.api_url("pulls")).json(&body)
    };
    let rejection = match repository.read(Access::WritePulls, &call).await {
        Ok(answer) => return Ok((convert(answer.json()?)?, true)),
        Err(Failure::Rejected(rejection)) => rejection,
        Err(failure) => return Err(repository.explain(Access::WritePulls, failure)),
    };
    if rejection.status == 404 {
        let record = gitea.record().await?;
        if !record.empty {
            repository.check_branches_exist(new, &rejection).await?;
        }
        return Err(explain_not_found(gitea, &record));
    }
    if rejection.status == 409
        && let Some(pull) =
            find_open(gitea, |it| is_from(it, &new.head) && it.base.name == new.base)
                .await
                .map_err(|why| repository.explain(Access::ReadPulls, why))?
    {
        let is_new = attempts.have_opened(&pull, &NewPullRequest { title, ..new.clone() });
        return Ok((convert(pull)?, is_new));
    }
    Err(repository.explain(Access::WritePulls, Failure::Rejected(rejection)))
}

pub(super) async fn get(gitea: &Gitea, number: u64) -> Result<PullRequest, Error> {
    let pull = gitea.get(Access::ReadPulls, &format!("pulls/{number}")).await;
    match pull.map_err(|failure| gitea.0.explain_pull(number, failure)) {
        Ok(pull) => with_association(gitea, pull).await,
        Err(Error::Missing(_)) if !gitea.record().await?.has_pull_requests => {
            Err(gitea.turned_off("pull requests"))
        }
        Err(error) => Err(error),
    }
}

pub(super) async fn find(gitea: &Gitea, head: &str) -> Result<Option<PullRequest>, Error> {
    let is_wanted = |it: &ApiPullRequest| is_from(it, head);
    let found = match find_open(gitea, is_wanted).await {
        Ok(None) => find_closed(gitea, is_wanted).await,
        open => open,
    };
    match found {
        Ok(Some(found)) => with_association(gitea, found).await.map(Some),
        Ok(None) => Ok(None),
        Err(failure) => Err(explain_list(gitea, failure).await),
    }
}

pub(super) async fn has_merged(gitea: &Gitea, branch: &str, tip: ObjectId) -> Result<bool, Error> {
    let is_it = |it: &ApiPullRequest| {
        is_from(it, branch) && it.merged_at.is_some() && it.head.tip.id().is_ok_and(|id| id == tip)
    };
    match find_closed(gitea, is_it).await {
        Ok(found) => Ok(found.is_some()),
        Err(Failure::Rejected(rejection)) if matches!(rejection.status, 403 | 404) => Ok(false),
        Err(failure) => Err(gitea.0.explain(Access::ReadPulls, failure)),
    }
}

pub(super) async fn edit(
    gitea: &Gitea,
    pull: &PullRequest,
    edit: &PullRequestEdit,
) -> Result<PullRequest, Error> {
    let title = edit
        .title
        .as_deref()
        .map(|title| if pull.draft { as_draft(title) } else { title.to_owned() });
    let edited =
        gitea.0.patch_pull_request(pull.number, &PullRequestEdit { title, ..edit.clone() }).await?;
    Ok(PullRequest { author_association: pull.author_association.clone(), ..convert(edited)? })
}

/// Only the timeline shows it.
pub(super) async fn merges_automatically(gitea: &Gitea, number: u64) -> Result<bool, Error> {
    #[derive(Deserialize)]
    struct Event {
        r#type: String,
    }
    let mut pager = gitea
        .pager(Access::Issues, &format!("issues/{number}/timeline"), &[], MAX_PAGES)
        .with_gaps();
    let events = pager.rest(Option::<Vec<Event>>::unwrap_or_default).await;
    let events = events.map_err(|failure| gitea.0.explain(Access::Issues, failure))?;
    if pager.is_cut() {
        return Err(Error::Refused(format!(
            "Pull request {number} has too long a history to tell whether it merges automatically. Ask a person."
        )));
    }
    let latest = events.iter().rfind(|it| it.r#type.ends_with("scheduled_merge"));
    Ok(latest.is_some_and(|it| it.r#type == "pull_scheduled_merge"))
}

/// The newest open pull request that `is_wanted`.
async fn find_open(
    gitea: &Gitea,
    is_wanted: impl Fn(&ApiPullRequest) -> bool,
) -> Result<Option<ApiPullRequest>, Failure> {
    let mut pager = gitea.pager(Access::ReadPulls, "pulls", &[("state", "open")], MAX_PAGES);
    let found = pager.find(is_wanted).await?;
    if found.is_none() && pager.is_cut() {
        let name = &gitea.0.name;
        return Err(Failure::Other(Error::Refused(format!(
            "{name} has too many open pull requests to find one by its branch. Give the pull request's number."
        ))));
    }
    Ok(found)
}

async fn find_closed(
    gitea: &Gitea,
    is_wanted: impl Fn(&ApiPullRequest) -> bool,
) -> Result<Option<ApiPullRequest>, Failure> {
    let query = [("state", "closed"), ("sort", "recentupdate")];
    gitea.pager(Access::ReadPulls, "pulls", &query, CLOSED_PAGES).find(is_wanted).await
}

pub(super) async fn explain_list(gitea: &Gitea, failure: Failure) -> Error {
    if !matches!(&failure, Failure::Rejected(rejection) if rejection.status == 404) {
        return gitea.0.explain(Access::ReadPulls, failure);
    }
    match gitea.record().await {
        Ok(record) => explain_not_found(gitea, &record),
        Err(error) => error,
    }
}

/// Gitea answers 404 for all pull requests of a repository that has them turned off, or that it takes for empty.
fn explain_not_found(gitea: &Gitea, record: &Record) -> Error {
    let (forge, name) = (gitea.0.forge(), &gitea.0.name);
    match record.empty {
        true => Error::unavailable(format!("{forge} has noticed no commit in {name} yet")),
        false => gitea.turned_off("pull requests"),
    }
}

/// Once a branch is deleted, only `label` has its name.
fn is_from(pull: &ApiPullRequest, branch: &str) -> bool {
    pull.head.label.as_deref() == Some(branch) && !pull.is_from_fork()
}

async fn with_association(gitea: &Gitea, pull: ApiPullRequest) -> Result<PullRequest, Error> {
    let pull = convert(pull)?;
    Ok(PullRequest {
        author_association: Members::of(gitea).await?.association(&pull.author),
        ..pull
    })
}

fn convert(mut pull: ApiPullRequest) -> Result<PullRequest, Error> {
    if let Some(branch) = pull.head.label.take().filter(|label| !label.is_empty()) {
        pull.head.name = branch;
    }
    if pull.draft {
        pull.title = without_prefix(&pull.title).to_owned();
    }
    pull.try_into()
}

fn as_draft(title: &str) -> String {
    format!("{} {}", DRAFT_PREFIXES[0], without_prefix(title))
}

fn without_prefix(title: &str) -> &str {
    let rest = |prefix: &&str| {
        title.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
    };
    DRAFT_PREFIXES.iter().find_map(rest).map_or(title, |(_, rest)| rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_has_one_prefix() {
        for title in ["Fix it", "WIP: Fix it", "wip:Fix it", "[Wip] Fix it"] {
            assert_eq!(as_draft(title), "WIP: Fix it");
        }
        assert_eq!(["Wipe", "WIPé", "é"].map(without_prefix), ["Wipe", "WIPé", "é"]);
    }
}
