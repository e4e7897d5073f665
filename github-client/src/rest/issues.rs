//! Reading an issue and its conversation.

use serde::{Deserialize, de::IgnoredAny};

use super::comments::{ApiComment, User};
use crate::app::Access;
use crate::http::{Call, Failure, printable};
use crate::{CommentKind, Comments, Error, Repository};

/// An issue. Anyone who can open one at GitHub may have written it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Issue {
    /// Its number in the repository.
    pub number: u64,
    /// The address of its web page.
    pub url: String,
    /// `open` or `closed`.
    pub state: String,
    /// The title.
    pub title: String,
    /// The description, in Markdown.
    pub body: String,
    /// The names of its labels.
    pub labels: Vec<String>,
    /// The author's login; `None` if the account was deleted.
    pub author: Option<String>,
    /// The author's association with the repository, such as `MEMBER` or `NONE`.
    pub author_association: Option<String>,
    /// When it was opened, in RFC 3339.
    pub created_at: Option<String>,
    /// Its conversation.
    pub comments: Comments,
}

#[derive(Deserialize)]
struct ApiIssue {
    number: u64,
    html_url: String,
    /// Gitea leaves it out, and moves no issue.
    repository_url: Option<String>,
    state: String,
    title: String,
    body: Option<String>,
    #[serde(default)]
    labels: Vec<Label>,
    user: Option<User>,
    author_association: Option<String>,
    created_at: Option<String>,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Label {
    Name(String),
    Object { name: Option<String> },
}

#[derive(Deserialize)]
struct ApiRepository {
    url: String,
}

impl Repository {
    /// One issue of this repository; [`Error::Missing`] if the number is unknown, is a pull
    /// request's, or is that of an issue which was moved to another repository.
    pub async fn issue(&self, number: u64) -> Result<Issue, Error> {
        let issue = self.issue_without_comments(number).await?;
        let path = format!("issues/{number}/comments");
        let list = self.pages::<Vec<ApiComment>>(Access::Issues, &path).await;
        let list = list.map_err(|failure| self.explain_issue(number, failure))?;
        let comments = list.pages.into_iter().flatten().map(|it| it.of_kind(CommentKind::Comment));
        Ok(Issue { comments: Comments { comments: comments.collect(), cut: list.cut }, ..issue })
    }

    pub(crate) fn explain_issue(&self, number: u64, failure: Failure) -> Error {
        let (name, forge) = (&self.name, self.forge());
        match failure {
            Failure::Rejected(rejection) if matches!(rejection.status, 404 | 410) => {
                Error::Missing(format!(
                    "{forge:#} has no issue {number} in {name} ({rejection}). Check the number."
                ))
            }
            failure => self.explain(Access::Issues, failure),
        }
    }

    pub(crate) async fn issue_without_comments(&self, number: u64) -> Result<Issue, Error> {
        let (name, explain) = (&self.name, |failure| self.explain_issue(number, failure));
        let call = Call::rest(self.api_url(&format!("issues/{number}")));
        let issue: ApiIssue = self.read(Access::Issues, &call).await.map_err(explain)?.json()?;
        if let Some(url) = &issue.repository_url
            && !self.is_at(url).await?
        {
            return Err(Error::Missing(format!(
                "Issue {number} was moved from {name} to another repository. Ask for it there."
            )));
        }
        if issue.pull_request.is_some() {
            return Err(Error::Missing(format!(
                "Number {number} in {name} is a pull request. Ask for the pull request instead."
            )));
        }
        let labels = issue.labels.into_iter().filter_map(|label| match label {
            Label::Name(name) => Some(name),
            Label::Object { name } => name,
        });
        Ok(Issue {
            number: issue.number,
            url: printable(&issue.html_url),
            state: issue.state,
            title: issue.title,
            body: issue.body.unwrap_or_default(),
            labels: labels.collect(),
            author: issue.user.map(|user| user.login),
            author_association: issue.author_association,
            created_at: issue.created_at,
            comments: Comments::default(),
        })
    }

    /// Whether `api_url` is this repository's. GitHub redirects both for a repository that was
    /// renamed and for an issue that was moved, and only the repository itself tells which it was.
    async fn is_at(&self, api_url: &str) -> Result<bool, Error> {
        if api_url.to_lowercase().ends_with(&format!("/repos/{}", self.name)) {
            return Ok(true);
        }
        let answer = self.read(Access::Issues, &self.record_call()).await;
        let own: ApiRepository = answer.map_err(|why| self.explain(Access::Issues, why))?.json()?;
        Ok(own.url.eq_ignore_ascii_case(api_url))
    }
}
