//! Control routes that seed issues and the jobs of GitHub Actions, and merge pull requests.

use serde::Deserialize;
use serde_json::json;

use super::{
    input::{filled, invalid, login, one_of, refusal},
    repositories::{DEFAULT_AUTHOR, commit_id},
};
use crate::{
    Backend, MergeMethod, NewJob, Step,
    git::is_object_id,
    reply::{Outcome, Reply},
};

const ASSOCIATIONS: &[&str] = &[
    "OWNER",
    "MEMBER",
    "COLLABORATOR",
    "CONTRIBUTOR",
    "FIRST_TIME_CONTRIBUTOR",
    "FIRST_TIMER",
    "MANNEQUIN",
    "NONE",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Issue {
    title: String,
    #[serde(default)]
    body: String,
    author: Option<String>,
    #[serde(default)]
    labels: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Transfer {
    to: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Association {
    login: String,
    association: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Job {
    commit: String,
    name: String,
    branch: Option<String>,
    workflow: Option<String>,
    event: Option<String>,
    #[serde(default)]
    fork: bool,
    #[serde(default)]
    steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Merge {
    method: MergeMethod,
    author: Option<String>,
    delete_branch: bool,
}

pub(super) fn merge(github: &Backend, repository: &str, number: usize, merge: Merge) -> Outcome {
    let author = login(merge.author.as_deref().unwrap_or(DEFAULT_AUTHOR))?;
    let commit =
        github.merge_pull_request(repository, number, author, merge.method).map_err(refusal)?;
    let pulls = github.pull_requests(repository)?;
    if let Some(pull) = pulls.iter().find(|pull| merge.delete_branch && pull.number == number) {
        github.delete_branch(repository, &pull.head, author)?;
    }
    Ok(Reply::json(201, &json!({ "commit": commit })))
}

pub(super) fn add_issue(github: &Backend, repository: &str, issue: Issue) -> Outcome {
    let author = login(issue.author.as_deref().unwrap_or(DEFAULT_AUTHOR))?;
    let (title, labels) = (filled("title", &issue.title)?, issue.labels.iter().map(String::as_str));
    let number = github.add_issue(repository, author, title, &issue.body, &Vec::from_iter(labels));
    Ok(Reply::json(201, &json!({ "number": number.map_err(refusal)? })))
}

pub(super) fn transfer_issue(github: &Backend, from: &str, number: usize, it: Transfer) -> Outcome {
    let number = github.transfer_issue(from, number, &it.to).map_err(refusal)?;
    Ok(Reply::json(201, &json!({ "number": number })))
}

pub(super) fn set_association(github: &Backend, repository: &str, it: Association) -> Outcome<()> {
    let association = one_of("association", &it.association, ASSOCIATIONS)?;
    github.set_association(repository, login(&it.login)?, association).map_err(refusal)
}

pub(super) fn add_job(github: &Backend, repository: &str, job: Job) -> Outcome {
    let (named, commit) = (job.commit.trim(), commit_id(github, repository, &job.commit)?);
    let branch = job.branch.as_deref().or((!is_object_id(named)).then_some(named));
    let branch = branch.ok_or_else(|| invalid("`commit` is an id, so give `branch` too"))?;
    let branch = filled("branch", branch.trim_start_matches("refs/heads/"))?;
    let mut new = NewJob::new(&commit, branch, filled("name", &job.name)?);
    new.workflow = job.workflow.unwrap_or(new.workflow);
    new.event = job.event.unwrap_or(new.event);
    (new.fork, new.steps) = (job.fork, job.steps);
    let job = github.add_job(repository, new).map_err(refusal)?;
    Ok(Reply::json(201, &json!({ "job_id": job.id, "run_id": job.run_id })))
}
