//! Issues. They share their numbers with pull requests, which the API also serves as issues.

use serde_json::{Value, json};

use super::{
    RepoContext,
    comments::{self, List},
    common_json::{self, CREATED_AT, fields_with_value, merged},
    page::Page,
};
use crate::{
    Backend, Error,
    reply::{Outcome, Reply},
    state::lock,
};

#[derive(Clone)]
pub(crate) struct Issue {
    pub number: usize,
    title: String,
    body: Option<String>,
    author: String,
    labels: Vec<String>,
    open: bool,
    /// The repository and the number that it was transferred to.
    moved_to: Option<(String, usize)>,
}

impl Backend {
    /// Opens an issue, and returns its number.
    pub fn add_issue(
        &self,
        repository: &str,
        author: &str,
        title: &str,
        body: &str,
        labels: &[&str],
    ) -> Result<usize, Error> {
        let issue = Issue {
            number: 0,
            title: title.into(),
            body: (!body.is_empty()).then(|| body.into()),
            author: author.into(),
            labels: labels.iter().map(|label| label.to_string()).collect(),
            open: true,
            moved_to: None,
        };
        self.number_issue(repository, issue)
    }

    /// Moves an issue, without its comments, to another repository, and returns its number there. Its
    /// former address redirects.
    pub fn transfer_issue(&self, from: &str, number: usize, to: &str) -> Result<usize, Error> {
        let repository = self.state.repository(from)?;
        let index = lock(&repository.issues).iter().position(|issue| issue.number == number);
        let index = index.ok_or(Error::NoIssue(number))?;
        let issue = lock(&repository.issues)[index].clone();
        let new_number = self.number_issue(to, issue)?;
        lock(&repository.issues)[index].moved_to = Some((to.into(), new_number));
        Ok(new_number)
    }

    fn number_issue(&self, repository: &str, issue: Issue) -> Result<usize, Error> {
        let repository = self.state.repository(repository)?;
        let number = repository.next_number();
        lock(&repository.issues).push(Issue { number, ..issue });
        Ok(number)
    }
}

/// The issues, newest first, without the pull requests that GitHub lists among them.
pub(super) fn list(context: &RepoContext) -> Reply {
    let mut issues = lock(&context.repository.issues).clone();
    issues.retain(|issue| issue.moved_to.is_none());
    issues.reverse();
    Page::answer(context, &issues, |issue| describe(context, issue))
}

pub(super) fn get(context: &RepoContext, number: &str) -> Outcome {
    let number: usize = number.parse().map_err(|_| Reply::not_found())?;
    let pull = lock(&context.repository.pulls).iter().find(|it| it.number == number).cloned();
    if let Some(pull) = pull {
        let (title, body, author, open) = (pull.title, pull.body, pull.author, pull.open);
        let issue = Issue { number, title, body, author, labels: Vec::new(), open, moved_to: None };
        let url = format!("{}/pulls/{number}", context.api_url);
        let links = fields_with_value("url html_url diff_url patch_url", url.into());
        let answer = merged(describe(context, &issue), json!({ "pull_request": links }));
        return Ok(Reply::json(200, &answer));
    }
    let issue = lock(&context.repository.issues).iter().find(|it| it.number == number).cloned();
    match issue.ok_or_else(Reply::not_found)? {
        Issue { moved_to: Some((name, number)), .. } => {
            let base_url = &context.call.state.url;
            Err(Reply::redirect(301, &format!("{base_url}/api/v3/repos/{name}/issues/{number}")))
        }
        issue => Ok(Reply::json(200, &describe(context, &issue))),
    }
}

fn describe(context: &RepoContext, issue: &Issue) -> Value {
    let Issue { number, title, body, author, open, .. } = issue;
    let url = format!("{}/issues/{number}", context.api_url);
    let labels = Vec::from_iter(issue.labels.iter().map(|name| json!({ "name": name })));
    let fields = json!({
        "id": number, "node_id": format!("I_{number}"), "number": number, "url": url, "repository_url": context.api_url,
        "html_url": format!("{}/issues/{number}", context.html_url), "title": title, "body": body, "labels": labels,
        "state": if *open { "open" } else { "closed" }, "closed_at": (!open).then_some(CREATED_AT), "locked": false,
        "user": common_json::user(&context.call.state.url, author),
        "author_association": context.repository.association(author),
        "comments": comments::in_list(context, *number, List::Conversation).len(),
    });
    let parts = [
        common_json::links(&url, "labels comments events"),
        fields_with_value("assignee milestone", Value::Null),
        fields_with_value("created_at updated_at", CREATED_AT.into()),
    ];
    parts.into_iter().fold(fields, merged)
}
