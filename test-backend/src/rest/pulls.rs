//! Pull requests, and what people say on them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Scope,
    commits::{self, Comparison, without_owner},
    diff,
    page::Page,
    shapes::{self, CREATED_AT, each, merged},
};
use crate::{
    Backend, Error,
    access::Level,
    reply::{Outcome, Reply},
    site::lock,
};

/// A pull request that was opened through the API.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PullRequest {
    /// Counts from 1 in each repository.
    pub number: usize,
    /// Its title.
    pub title: String,
    /// Its description.
    pub body: Option<String>,
    /// The short name of the branch with the changes.
    pub head: String,
    /// The short name of the branch that they are for.
    pub base: String,
    /// Whether it is a draft.
    pub draft: bool,
    /// Whether it has not been closed.
    pub open: bool,
    /// The login that opened it.
    pub author: String,
    /// The ids of head and base when it was opened, which stand once a branch is gone.
    #[serde(skip)]
    first_ids: [String; 2],
    #[serde(skip)]
    remarks: Vec<Remark>,
}

/// A review or a comment.
#[derive(Clone, Debug)]
struct Remark {
    /// The end of the path that lists it.
    list: &'static str,
    author: String,
    fields: Value,
}

impl Backend {
    /// The pull requests of a repository, oldest first.
    pub fn pull_requests(&self, repository: &str) -> Result<Vec<PullRequest>, Error> {
        Ok(lock(&self.site.repository(repository)?.pulls).clone())
    }

    /// Closes a pull request without merging it.
    pub fn close_pull_request(&self, repository: &str, number: usize) -> Result<(), Error> {
        self.change_pull(repository, number, |pull| pull.open = false)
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
        let remark = Remark {
            list: "pulls/reviews",
            author: author.into(),
            fields: json!({ "state": state, "body": body }),
        };
        self.change_pull(repository, number, |pull| pull.remarks.push(remark))
    }

    /// Adds a comment on a pull request: on a path and line of its diff if `place` is given, else in its conversation.
    pub fn add_comment(
        &self,
        repository: &str,
        number: usize,
        author: &str,
        place: Option<(&str, u32)>,
        body: &str,
    ) -> Result<(), Error> {
        let (list, fields) = match place {
            Some((path, line)) => (
                "pulls/comments",
                json!({ "body": body, "path": path, "line": line, "side": "RIGHT" }),
            ),
            None => ("issues/comments", json!({ "body": body })),
        };
        self.change_pull(repository, number, |pull| {
            pull.remarks.push(Remark { list, author: author.into(), fields })
        })
    }

    fn change_pull(
        &self,
        name: &str,
        number: usize,
        change: impl FnOnce(&mut PullRequest),
    ) -> Result<(), Error> {
        let repository = self.site.repository(name)?;
        let mut pulls = lock(&repository.pulls);
        pulls
            .iter_mut()
            .find(|pull| pull.number == number)
            .map(change)
            .ok_or(Error::NoPullRequest(number))
    }
}

#[derive(Deserialize)]
struct NewPull {
    title: String,
    head: String,
    base: String,
    body: Option<String>,
    draft: Option<bool>,
}

fn invalid(detail: Value) -> Reply {
    Reply::detailed_error(
        422,
        "Validation Failed",
        merged(detail, json!({ "resource": "PullRequest" })),
    )
}

pub(super) fn create(scope: &Scope) -> Outcome {
    scope.require("contents", Level::Read)?;
    let NewPull { title, head, base, body, draft } = scope.call.json()?;
    let head = without_owner(scope, &head).trim_start_matches("refs/heads/").to_string();
    let base = base.trim_start_matches("refs/heads/").to_string();
    let custom = |message: String| invalid(json!({ "code": "custom", "message": message }));
    let tip = |field, branch| {
        branch_tip(scope, branch)
            .ok_or_else(|| invalid(json!({ "field": field, "code": "invalid" })))
    };
    let first_ids = [tip("head", &head)?, tip("base", &base)?];
    if title.is_empty() {
        return Err(invalid(json!({ "field": "title", "code": "missing_field" })));
    }
    let comparison = Comparison::of(scope, &first_ids[1], &first_ids[0])
        .map_err(|_| custom(format!("The {head} branch has no history in common with {base}")))?;
    if comparison.ahead.is_empty() {
        return Err(custom(format!("No commits between {base} and {head}")));
    }
    let mut pulls = lock(&scope.repository.pulls);
    if pulls.iter().any(|pull| pull.open && pull.head == head && pull.base == base) {
        return Err(custom(format!(
            "A pull request already exists for {}:{head}.",
            scope.repository.owner()
        )));
    }
    let (number, draft, author) =
        (pulls.len() + 1, draft.unwrap_or(false), scope.token.actor().into());
    let pull = PullRequest {
        number,
        title,
        body,
        head,
        base,
        draft,
        open: true,
        author,
        first_ids,
        remarks: Vec::new(),
    };
    pulls.push(pull.clone());
    drop(pulls);
    Ok(Reply::json(201, &in_full(scope, &pull)?))
}

pub(super) fn list(scope: &Scope) -> Outcome {
    let call = scope.call;
    // GitHub ignores a `head` without its owner, and lists everything.
    let head = call
        .parameter("head")
        .filter(|head| head.contains(':'))
        .map(|head| without_owner(scope, head));
    let state = call.parameter("state").unwrap_or("open");
    let wanted = |pull: &&PullRequest| {
        (state == "all" || pull.open == (state == "open"))
            && head.is_none_or(|head| head == pull.head)
            && call.parameter("base").is_none_or(|base| base == pull.base)
    };
    let pulls: Vec<_> =
        lock(&scope.repository.pulls).iter().rev().filter(wanted).cloned().collect();
    Ok(Page::answer(scope, &pulls, |pull| in_brief(scope, pull)))
}

pub(super) fn get(scope: &Scope, number: &str) -> Outcome {
    Ok(Reply::json(200, &in_full(scope, &find(scope, number)?)?))
}

/// Answers one of the lists that [`Remark::list`] names.
pub(super) fn remarks(scope: &Scope, number: &str, list: &str) -> Outcome {
    let pull = find(scope, number)?;
    let remarks: Vec<_> =
        (1..).zip(&pull.remarks).filter(|(_, remark)| remark.list == list).collect();
    Ok(Page::answer(scope, &remarks, |(id, remark): &(i64, _)| {
        // A second apart, so that the three lists can be merged in order.
        let time = CREATED_AT.parse::<jiff::Timestamp>().unwrap_or_default()
            + jiff::SignedDuration::from_secs(*id);
        let times = if list == "pulls/reviews" { "submitted_at" } else { "created_at updated_at" };
        let common = json!({
            "id": id, "node_id": format!("PRC_{id}"), "user": shapes::user(&scope.call.site.url, &remark.author),
            "html_url": format!("{}/pull/{number}#comment-{id}", scope.html_url), "author_association": "MEMBER",
        });
        [remark.fields.clone(), each(times, time.to_string().into())]
            .into_iter()
            .fold(common, merged)
    }))
}

fn find(scope: &Scope, number: &str) -> Outcome<PullRequest> {
    lock(&scope.repository.pulls)
        .iter()
        .find(|pull| number.parse() == Ok(pull.number))
        .cloned()
        .ok_or_else(Reply::not_found)
}

fn branch_tip(scope: &Scope, branch: &str) -> Option<String> {
    scope.repository.tips([format!("refs/heads/{branch}").as_str()]).into_values().next()
}

/// The ids of head and base.
fn ids(scope: &Scope, pull: &PullRequest) -> [String; 2] {
    let [head, base] = pull.first_ids.clone();
    [branch_tip(scope, &pull.head).unwrap_or(head), branch_tip(scope, &pull.base).unwrap_or(base)]
}

fn in_brief(scope: &Scope, pull: &PullRequest) -> Value {
    let (site, owner, number) = (&scope.call.site.url, scope.repository.owner(), pull.number);
    let (url, html_url) =
        (format!("{}/pulls/{number}", scope.api_url), format!("{}/pull/{number}", scope.html_url));
    let side = |branch: &str, id: String| {
        let (label, user) = (format!("{owner}:{branch}"), shapes::user(site, &owner));
        json!({ "label": label, "ref": branch, "sha": id, "user": user, "repo": shapes::repository(scope) })
    };
    let [head, base] = ids(scope, pull);
    let fields = json!({
        "id": number, "node_id": format!("PR_{number}"), "number": number, "url": url, "html_url": html_url,
        "state": if pull.open { "open" } else { "closed" }, "title": pull.title, "body": pull.body, "draft": pull.draft,
        "head": side(&pull.head, head), "base": side(&pull.base, base), "user": shapes::user(site, &pull.author),
        "labels": [], "locked": false, "author_association": "MEMBER", "closed_at": (!pull.open).then_some(CREATED_AT),
        "_links": each("self html issue comments review_comments review_comment commits statuses", json!({ "href": url })),
    });
    let parts = [
        shapes::links(
            &url,
            "comments commits diff issue patch review_comment review_comments statuses",
        ),
        each("assignee auto_merge merge_commit_sha merged_at milestone", Value::Null),
        each("created_at updated_at", CREATED_AT.into()),
    ];
    parts.into_iter().fold(fields, merged)
}

fn in_full(scope: &Scope, pull: &PullRequest) -> Outcome<Value> {
    let [head, base] = ids(scope, pull);
    let comparison = Comparison::of(scope, &base, &head)?;
    let (files, changed_files) =
        diff::files(scope, &comparison.merge_base.id, &head, 0..commits::MAX_FILES_OF_A_COMMIT)?;
    let lines = |sign| files.iter().map(|file| file.count(sign)).sum::<usize>();
    let remarks = |list| pull.remarks.iter().filter(|remark| remark.list == list).count();
    let more = json!({
        "commits": comparison.ahead.len(), "changed_files": changed_files, "additions": lines('+'), "deletions": lines('-'),
        "comments": remarks("issues/comments"), "review_comments": remarks("pulls/comments"),
        "merged": false, "merged_by": null, "mergeable": null, "mergeable_state": "unknown", "maintainer_can_modify": false,
    });
    Ok(merged(in_brief(scope, pull), more))
}
