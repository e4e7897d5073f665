//! Pull requests.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    RepoContext,
    comments::{self, List},
    commits::{self, Comparison, without_owner},
    common_json::{self, CREATED_AT, fields_with_value, merged},
    diff,
    page::Page,
};
use crate::{
    Backend, Error,
    access::Level,
    reply::{Outcome, Reply},
    state::lock,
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
    /// The short name of the branch to merge into.
    pub base: String,
    /// Whether it is a draft.
    pub draft: bool,
    /// Whether the pull request is open.
    pub open: bool,
    /// Whether it was merged.
    pub merged: bool,
    /// The login that opened it.
    pub author: String,
    /// The ids of head and base when the pull request was opened. They are reported if a branch is
    /// later deleted.
    #[serde(skip)]
    opening_ids: [String; 2],
    #[serde(skip)]
    created_at: jiff::Timestamp,
}

impl PullRequest {
    /// `ids` are those of head and base just before the merge. They are reported from now on.
    pub(crate) fn set_merged(&mut self, ids: [String; 2]) {
        (self.open, self.merged, self.opening_ids) = (false, true, ids);
    }
}

impl Backend {
    /// The pull requests of a repository, oldest first.
    pub fn pull_requests(&self, repository: &str) -> Result<Vec<PullRequest>, Error> {
        Ok(lock(&self.state.repository(repository)?.pulls).clone())
    }

    /// Closes a pull request without merging it.
    pub fn close_pull_request(&self, repository: &str, number: usize) -> Result<(), Error> {
        self.change_pull(repository, number, |pull| pull.open = false)
    }

    pub(crate) fn change_pull(
        &self,
        name: &str,
        number: usize,
        change: impl FnOnce(&mut PullRequest),
    ) -> Result<(), Error> {
        let repository = self.state.repository(name)?;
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

pub(super) fn create(context: &RepoContext) -> Outcome {
    context.require("contents", Level::Read)?;
    let NewPull { title, head, base, body, draft } = context.call.json()?;
    let head = without_owner(context, &head).trim_start_matches("refs/heads/").to_string();
    let base = base.trim_start_matches("refs/heads/").to_string();
    let custom = |message: String| invalid(json!({ "code": "custom", "message": message }));
    let tip = |field, branch| {
        branch_tip(context, branch)
            .filter(|tip| !is_too_new(context, branch, tip))
            .ok_or_else(|| invalid(json!({ "field": field, "code": "invalid" })))
    };
    let opening_ids = [tip("head", &head)?, tip("base", &base)?];
    if title.is_empty() {
        return Err(invalid(json!({ "field": "title", "code": "missing_field" })));
    }
    let comparison = Comparison::of(context, &opening_ids[1], &opening_ids[0])
        .map_err(|_| custom(format!("The {head} branch has no history in common with {base}")))?;
    if comparison.ahead.is_empty() {
        return Err(custom(format!("No commits between {base} and {head}")));
    }
    let mut pulls = lock(&context.repository.pulls);
    if pulls.iter().any(|pull| pull.open && pull.head == head && pull.base == base) {
        return Err(custom(format!(
            "A pull request already exists for {}:{head}.",
            context.repository.owner()
        )));
    }
    let (number, draft, author) =
        (context.repository.next_number(), draft.unwrap_or(false), context.token.actor().into());
    let pull = PullRequest {
        number,
        title,
        body,
        head,
        base,
        draft,
        open: true,
        merged: false,
        author,
        opening_ids,
        created_at: jiff::Timestamp::now(),
    };
    pulls.push(pull.clone());
    drop(pulls);
    Ok(Reply::json(201, &detail_json(context, &pull)?))
}

/// Whether the API has yet to learn of the branch or of its tip.
fn is_too_new(context: &RepoContext, branch: &str, tip: &str) -> bool {
    let (repository, lag) = (&context.repository, context.call.switches.api_lag);
    repository.created_within(&format!("refs/heads/{branch}"), lag)
        || repository.pushed_within(tip, lag)
}

pub(super) fn list(context: &RepoContext) -> Outcome {
    let call = context.call;
    // GitHub ignores a `head` without its owner, and lists everything.
    let head = call
        .parameter("head")
        .filter(|head| head.contains(':'))
        .map(|head| without_owner(context, head));
    let state = call.parameter("state").unwrap_or("open");
    let wanted = |pull: &&PullRequest| {
        (state == "all" || pull.open == (state == "open"))
            && head.is_none_or(|head| head == pull.head)
            && call.parameter("base").is_none_or(|base| base == pull.base)
    };
    let pulls: Vec<_> =
        lock(&context.repository.pulls).iter().rev().filter(wanted).cloned().collect();
    Ok(Page::answer(context, &pulls, |pull| summary_json(context, pull)))
}

pub(super) fn get(context: &RepoContext, number: &str) -> Outcome {
    Ok(Reply::json(200, &detail_json(context, &find(context, number)?)?))
}

#[derive(Deserialize)]
struct Edit {
    title: Option<String>,
    body: Option<String>,
    base: Option<String>,
    state: Option<String>,
}

pub(super) fn update(context: &RepoContext, number: &str) -> Outcome {
    let (mut pull, edit) = (find(context, number)?, context.call.json::<Edit>()?);
    let bad = |field| invalid(json!({ "field": field, "code": "invalid" }));
    if let Some(base) = edit.base {
        let tip = branch_tip(context, &base).filter(|_| pull.open && base != pull.head);
        (pull.opening_ids[1], pull.base) = (tip.ok_or_else(|| bad("base"))?, base);
    }
    pull.open = match edit.state.as_deref() {
        None => pull.open,
        Some(state @ ("open" | "closed")) if !pull.merged => state == "open",
        Some(_) => return Err(bad("state")),
    };
    (pull.title, pull.body) = (edit.title.unwrap_or(pull.title), edit.body.or(pull.body));
    if pull.title.is_empty() {
        return Err(bad("title"));
    }
    let answer = detail_json(context, &pull)?;
    if let Some(stored) =
        lock(&context.repository.pulls).iter_mut().find(|it| it.number == pull.number)
    {
        *stored = pull;
    }
    Ok(Reply::json(200, &answer))
}

/// The tip of a pull request's head branch.
pub(super) fn head_id(context: &RepoContext, number: usize) -> Option<String> {
    let [head, _] = ids(context, &find(context, &number.to_string()).ok()?);
    Some(head)
}

fn find(context: &RepoContext, number: &str) -> Outcome<PullRequest> {
    lock(&context.repository.pulls)
        .iter()
        .find(|pull| number.parse() == Ok(pull.number))
        .cloned()
        .ok_or_else(Reply::not_found)
}

fn branch_tip(context: &RepoContext, branch: &str) -> Option<String> {
    context.repository.tips([format!("refs/heads/{branch}").as_str()]).into_values().next()
}

/// The ids of head and base.
fn ids(context: &RepoContext, pull: &PullRequest) -> [String; 2] {
    if pull.merged {
        return pull.opening_ids.clone();
    }
    let [head, base] = pull.opening_ids.clone();
    [
        branch_tip(context, &pull.head).unwrap_or(head),
        branch_tip(context, &pull.base).unwrap_or(base),
    ]
}

fn summary_json(context: &RepoContext, pull: &PullRequest) -> Value {
    let (base_url, owner, number) =
        (&context.call.state.url, context.repository.owner(), pull.number);
    let (url, html_url) = (
        format!("{}/pulls/{number}", context.api_url),
        format!("{}/pull/{number}", context.html_url),
    );
    let side = |branch: &str, id: String| {
        let (label, user) = (format!("{owner}:{branch}"), common_json::user(base_url, &owner));
        json!({ "label": label, "ref": branch, "sha": id, "user": user, "repo": common_json::repository(context) })
    };
    let [head, base] = ids(context, pull);
    let fields = json!({
        "id": number, "node_id": format!("PR_{number}"), "number": number, "url": url, "html_url": html_url,
        "state": if pull.open { "open" } else { "closed" }, "title": pull.title, "body": pull.body, "draft": pull.draft,
        "head": side(&pull.head, head), "base": side(&pull.base, base), "user": common_json::user(base_url, &pull.author),
        "labels": [], "locked": false, "author_association": context.repository.association(&pull.author), "closed_at": (!pull.open).then_some(CREATED_AT),
        "_links": fields_with_value("self html issue comments review_comments review_comment commits statuses", json!({ "href": url })),
    });
    let parts = [
        common_json::links(
            &url,
            "comments commits diff issue patch review_comment review_comments statuses",
        ),
        fields_with_value("assignee auto_merge merge_commit_sha milestone", Value::Null),
        json!({ "merged_at": pull.merged.then_some(CREATED_AT) }),
        fields_with_value("created_at updated_at", format!("{:.0}", pull.created_at).into()),
    ];
    parts.into_iter().fold(fields, merged)
}

fn detail_json(context: &RepoContext, pull: &PullRequest) -> Outcome<Value> {
    let [head, base] = ids(context, pull);
    let comparison = Comparison::of(context, &base, &head)?;
    let (files, changed_files) =
        diff::files(context, &comparison.merge_base.id, &head, 0..commits::MAX_FILES_OF_A_COMMIT)?;
    let lines = |sign| files.iter().map(|file| file.count(sign)).sum::<usize>();
    let comments = |list| comments::in_list(context, pull.number, list).len();
    let more = json!({
        "commits": comparison.ahead.len(), "changed_files": changed_files, "additions": lines('+'), "deletions": lines('-'),
        "comments": comments(List::Conversation), "review_comments": comments(List::OnDiff),
        "merged": pull.merged, "merged_by": null, "mergeable": null, "mergeable_state": "unknown", "maintainer_can_modify": false,
    });
    Ok(merged(summary_json(context, pull), more))
}
