//! Reviews and comments, of pull requests and issues.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    RepoContext,
    common_json::{self, CREATED_AT, fields_with_value, merged},
    page::Page,
    pulls,
};
use crate::{
    Backend, Error,
    reply::{Outcome, Reply},
    repository::Repository,
    state::lock,
};

/// GitHub's limit, in characters.
const MAX_BODY: usize = 65_536;

/// GitHub lists these separately.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum List {
    Reviews,
    OnDiff,
    Conversation,
}

/// A review or a comment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comment {
    /// Counts from 1 in each repository.
    pub id: u32,
    /// The login that wrote it.
    pub author: String,
    /// Its text.
    pub body: String,
    /// For a reply in a review thread, the id of the thread's first comment.
    pub in_reply_to: Option<u32>,
    /// The number of the pull request or issue.
    number: usize,
    list: List,
    /// The fields that only its list has.
    fields: Value,
}

impl Comment {
    fn new(number: usize, list: List, author: &str, body: &str, fields: Value) -> Self {
        let (author, body) = (author.into(), body.into());
        Self { id: 0, author, body, in_reply_to: None, number, list, fields }
    }

    fn add_to(mut self, repository: &Repository) -> Self {
        let mut comments = lock(&repository.comments);
        self.id = comments.last().map_or(1, |last| last.id + 1);
        comments.push(self.clone());
        self
    }
}

impl Backend {
    /// The reviews and comments of a pull request or an issue, oldest first.
    pub fn comments(&self, repository: &str, number: usize) -> Result<Vec<Comment>, Error> {
        let repository = self.state.repository(repository)?;
        Ok(lock(&repository.comments).iter().filter(|it| it.number == number).cloned().collect())
    }

    /// Adds a review whose `state` is `APPROVED`, `CHANGES_REQUESTED` or `COMMENTED`.
    pub fn add_review(
        &self,
        repository: &str,
        number: usize,
        author: &str,
        state: &str,
        body: &str,
    ) -> Result<(), Error> {
        let fields = json!({ "state": state });
        self.seed(repository, Comment::new(number, List::Reviews, author, body, fields))
    }

    /// Adds a comment: on a path and line of a pull request's diff if `diff_line` is given, else in the
    /// conversation of a pull request or an issue.
    pub fn add_comment(
        &self,
        repository: &str,
        number: usize,
        author: &str,
        diff_line: Option<(&str, u32)>,
        body: &str,
    ) -> Result<(), Error> {
        let (list, fields) = match diff_line {
            Some((path, line)) => {
                (List::OnDiff, json!({ "path": path, "line": line, "side": "RIGHT" }))
            }
            None => (List::Conversation, json!({})),
        };
        self.seed(repository, Comment::new(number, list, author, body, fields))
    }

    /// Sets the `author_association` of all that `login` writes in a repository. It is `MEMBER` until then.
    pub fn set_association(
        &self,
        repository: &str,
        login: &str,
        association: &str,
    ) -> Result<(), Error> {
        let repository = self.state.repository(repository)?;
        lock(&repository.associations).insert(login.to_lowercase(), association.into());
        Ok(())
    }

    fn seed(&self, repository: &str, comment: Comment) -> Result<(), Error> {
        let repository = self.state.repository(repository)?;
        if !has_list(&repository, comment.number, comment.list) {
            return Err(Error::NoPullRequest(comment.number));
        }
        comment.add_to(&repository);
        Ok(())
    }
}

fn has_list(repository: &Repository, number: usize, list: List) -> bool {
    repository.has_pull(number) || (list == List::Conversation && repository.has_issue(number))
}

fn number_with(context: &RepoContext, number: &str, list: List) -> Outcome<usize> {
    let number = number.parse().ok().filter(|it| has_list(&context.repository, *it, list));
    number.ok_or_else(Reply::not_found)
}

pub(super) fn in_list(context: &RepoContext, number: usize, list: List) -> Vec<Comment> {
    let comments = lock(&context.repository.comments);
    comments.iter().filter(|it| (it.number, it.list) == (number, list)).cloned().collect()
}

pub(super) fn list(context: &RepoContext, number: &str, list: List) -> Outcome {
    let comments = in_list(context, number_with(context, number, list)?, list);
    Ok(Page::answer(context, &comments, |comment| describe(context, comment)))
}

pub(super) fn get_on_diff(context: &RepoContext, id: &str) -> Outcome {
    Ok(Reply::json(200, &describe(context, &find_on_diff(context, id)?)))
}

pub(super) fn create(context: &RepoContext, number: &str) -> Outcome {
    let (number, body) = (number_with(context, number, List::Conversation)?, body(context)?);
    let comment = Comment::new(number, List::Conversation, context.token.actor(), &body, json!({}));
    Ok(Reply::json(201, &describe(context, &comment.add_to(&context.repository))))
}

/// Only the first comment of a thread takes replies.
pub(super) fn reply(context: &RepoContext, number: &str, id: &str) -> Outcome {
    let first = find_on_diff(context, id)?;
    if number.parse() != Ok(first.number) || first.in_reply_to.is_some() {
        return Err(Reply::not_found());
    }
    let (author, body) = (context.token.actor().into(), body(context)?);
    let reply = Comment { author, body, in_reply_to: Some(first.id), ..first };
    Ok(Reply::json(201, &describe(context, &reply.add_to(&context.repository))))
}

fn find_on_diff(context: &RepoContext, id: &str) -> Outcome<Comment> {
    let comments = lock(&context.repository.comments);
    let found = comments.iter().find(|it| it.list == List::OnDiff && id.parse() == Ok(it.id));
    found.cloned().ok_or_else(Reply::not_found)
}

fn body(context: &RepoContext) -> Outcome<String> {
    #[derive(Deserialize)]
    struct NewComment {
        body: String,
    }
    let NewComment { body } = context.call.json()?;
    if body.trim().is_empty() || body.chars().count() > MAX_BODY {
        let detail =
            json!({ "resource": "IssueComment", "field": "body", "code": "unprocessable" });
        return Err(Reply::detailed_error(422, "Validation Failed", detail));
    }
    Ok(body)
}

fn describe(context: &RepoContext, comment: &Comment) -> Value {
    let (Comment { id, number, author, body, .. }, api_url) = (comment, &context.api_url);
    // Comments are dated a second apart, so that a client can merge the three lists in order.
    let time = CREATED_AT.parse::<jiff::Timestamp>().unwrap_or_default()
        + jiff::SignedDuration::from_secs((*id).into());
    let times =
        if comment.list == List::Reviews { "submitted_at" } else { "created_at updated_at" };
    let page = if context.repository.has_pull(*number) { "pull" } else { "issues" };
    let common = json!({
        "id": id, "node_id": format!("PRC_{id}"), "user": common_json::user(&context.call.state.url, author),
        "html_url": format!("{}/{page}/{number}#comment-{id}", context.html_url), "body": body,
        "author_association": context.repository.association(author),
    });
    let pull_url = format!("{api_url}/pulls/{number}");
    let of_list = match comment.list {
        List::Reviews => json!({ "pull_request_url": pull_url }),
        List::Conversation => json!({
            "url": format!("{api_url}/issues/comments/{id}"), "issue_url": format!("{api_url}/issues/{number}"),
        }),
        List::OnDiff => {
            let commit = pulls::head_id(context, *number);
            json!({
                "url": format!("{api_url}/pulls/comments/{id}"), "pull_request_url": pull_url, "diff_hunk": "",
                "pull_request_review_id": null, "commit_id": commit, "original_commit_id": commit,
                "_links": fields_with_value("self html pull_request", json!({ "href": pull_url })),
            })
        }
    };
    let reply = comment.in_reply_to.map(|first| json!({ "in_reply_to_id": first }));
    let parts =
        [comment.fields.clone(), of_list, fields_with_value(times, time.to_string().into())];
    parts.into_iter().chain(reply).fold(common, merged)
}
