//! Control routes that create repositories, and seed their checks and pull requests.

use std::num::NonZeroU32;

use serde::Deserialize;
use serde_json::json;

use super::{
    input::{filled, invalid, login, no_fields, one_of, parse, refusal, unchanged},
    no_such_route, work,
};
use crate::{
    Backend,
    first_commit::{self, Files},
    reply::{Outcome, Reply},
    repository,
};

const CONCLUSIONS: &[&str] = &[
    "success",
    "failure",
    "neutral",
    "cancelled",
    "skipped",
    "timed_out",
    "action_required",
    "stale",
];
const STATUS_STATES: &[&str] = &["pending", "success", "failure", "error"];
const REVIEW_STATES: &[&str] = &["APPROVED", "CHANGES_REQUESTED", "COMMENTED"];
pub(super) const DEFAULT_AUTHOR: &str = "reviewer";
const MAX_NAME_BYTES: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRepository {
    name: String,
    default_branch: Option<String>,
    #[serde(default, deserialize_with = "first_commit::deserialize")]
    files: Files,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Renaming {
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CheckRun {
    commit: String,
    name: String,
    conclusion: Option<String>,
    #[serde(default)]
    summary: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Status {
    commit: String,
    context: String,
    state: String,
    #[serde(default)]
    description: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Comment {
    author: Option<String>,
    body: String,
    path: Option<String>,
    line: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Review {
    author: Option<String>,
    state: String,
    #[serde(default)]
    body: String,
}

pub(super) fn create(github: &Backend, new: NewRepository) -> Outcome {
    let name = new_name(&new.name)?;
    let branch = branch_name(new.default_branch.as_deref().unwrap_or("main"))?;
    first_commit::check_paths(&new.files).map_err(invalid)?;
    let created = github.state.add_repository(name, |git| {
        repository::initialize(git, branch)?;
        if new.files.is_empty() { Ok(()) } else { first_commit::write(git, branch, &new.files) }
    });
    created.map_err(refusal)?;
    let answer = json!({
        "name": name,
        "default_branch": branch,
        "commit": github.refs(name)?.into_values().next(),
        "clone_url": github.remote(name, &github.token()),
    });
    Ok(Reply::json(201, &answer))
}

/// Answers a request for `path` below the repository `name`.
pub(super) fn change(
    github: &Backend,
    name: &str,
    method: &str,
    path: &[&str],
    body: &[u8],
) -> Outcome {
    let name = name.strip_suffix(".git").unwrap_or(name);
    match (method, path) {
        ("PATCH", []) => {
            let to = parse::<Renaming>(body)?.name;
            github.rename_repository(name, new_name(&to)?).map_err(refusal)?;
        }
        ("POST", ["check-runs"]) => set_check_run(github, name, parse(body)?)?,
        ("POST", ["statuses"]) => set_status(github, name, parse(body)?)?,
        ("POST", ["jobs"]) => return work::add_job(github, name, parse(body)?),
        ("POST", ["issues"]) => return work::add_issue(github, name, parse(body)?),
        ("POST", ["issues", number, "transfer"]) => {
            return work::transfer_issue(github, name, pull_number(number)?, parse(body)?);
        }
        ("PUT", ["associations"]) => work::set_association(github, name, parse(body)?)?,
        ("POST", ["pulls" | "issues", number, "comments"]) => {
            add_comment(github, name, pull_number(number)?, parse(body)?)?;
        }
        ("POST", ["pulls", number, "reviews"]) => {
            add_review(github, name, pull_number(number)?, parse(body)?)?;
        }
        ("POST", ["pulls", number, "close"]) => {
            no_fields(body)?;
            github.close_pull_request(name, pull_number(number)?).map_err(refusal)?;
        }
        ("POST", ["pulls", number, "merge"]) => {
            return work::merge(github, name, pull_number(number)?, parse(body)?);
        }
        ("POST", ["lfs-objects"]) => {
            let oid = github.add_lfs_object(name, body).map_err(refusal)?;
            return Ok(Reply::json(201, &json!({ "oid": oid, "size": body.len() })));
        }
        _ => return Err(no_such_route()),
    }
    Ok(Reply::empty(204))
}

fn set_check_run(github: &Backend, repository: &str, run: CheckRun) -> Outcome<()> {
    let commit = commit_id(github, repository, &run.commit)?;
    let name = filled("name", &run.name)?;
    let conclusion = run.conclusion.map(|it| one_of("conclusion", &it, CONCLUSIONS)).transpose()?;
    github.set_check_run(repository, &commit, name, conclusion, &run.summary).map_err(refusal)
}

fn set_status(github: &Backend, repository: &str, status: Status) -> Outcome<()> {
    let commit = commit_id(github, repository, &status.commit)?;
    let context = filled("context", &status.context)?;
    let state = one_of("state", &status.state, STATUS_STATES)?;
    github.set_status(repository, &commit, context, state, &status.description).map_err(refusal)
}

fn add_comment(github: &Backend, repository: &str, number: usize, comment: Comment) -> Outcome<()> {
    let author = login(comment.author.as_deref().unwrap_or(DEFAULT_AUTHOR))?;
    let body = filled("body", &comment.body)?;
    let diff_line = match (&comment.path, comment.line) {
        (Some(path), Some(line)) => Some((filled("path", path)?, line.get())),
        (None, None) => None,
        _ => return Err(invalid("give both `path` and `line`, or neither")),
    };
    github.add_comment(repository, number, author, diff_line, body).map_err(refusal)
}

fn add_review(github: &Backend, repository: &str, number: usize, review: Review) -> Outcome<()> {
    let author = login(review.author.as_deref().unwrap_or(DEFAULT_AUTHOR))?;
    let state = one_of("state", &review.state, REVIEW_STATES)?;
    github.add_review(repository, number, author, state, &review.body).map_err(refusal)
}

/// The full id of the commit that a branch, a tag or an id names.
pub(super) fn commit_id(github: &Backend, repository: &str, commit: &str) -> Outcome<String> {
    let git = &github.state.repository(repository).map_err(refusal)?.git;
    let peeled = format!("{}^{{commit}}", commit.trim());
    let found = git.text(&["rev-parse", "--verify", "--end-of-options", &peeled]);
    found.ok().filter(|id| crate::git::is_object_id(id)).ok_or_else(|| {
        let advice = "push it first, and give its id or its branch";
        unchanged(404, format!("{repository} has no commit {commit:?}; {advice}"))
    })
}

fn pull_number(text: &str) -> Outcome<usize> {
    text.parse().map_err(|_| unchanged(404, format!("{text:?} is not a number; write pulls/1")))
}

/// Refuses names that could not be stored or reached. The stand-in's own paths start with `_`.
fn new_name(name: &str) -> Outcome<&str> {
    if name.starts_with('_') || name.len() > MAX_NAME_BYTES {
        return Err(invalid(format!(
            "{name:?} is not a repository name; write at most {MAX_NAME_BYTES} characters, and no '_' first"
        )));
    }
    Ok(name)
}

/// Refuses names that `git init` takes but that make no usable branch. It refuses the others itself.
fn branch_name(name: &str) -> Outcome<&str> {
    let is_usable = !matches!(name, "" | "HEAD" | "@")
        && !name.starts_with('-')
        && !name.starts_with("refs/")
        && !name.contains(char::is_control)
        && name.len() <= MAX_NAME_BYTES;
    is_usable.then_some(name).ok_or_else(|| {
        invalid(format!("{name:?} is not a branch name; write a short one, like main"))
    })
}
