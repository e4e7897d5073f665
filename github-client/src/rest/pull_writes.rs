//! Editing a pull request, and commenting on it.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::comments::ApiComment;
use super::pulls::ApiPullRequest;
use crate::app::Access;
use crate::http::{Call, Failure};
use crate::{Comment, CommentKind, Error, PullRequest, Repository};

pub(crate) const MAYBE_POSTED: &str = "the comment may have been posted";

/// What to change in a pull request. `None` keeps what it has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PullRequestEdit {
    /// The title.
    pub title: Option<String>,
    /// The description, in Markdown.
    pub body: Option<String>,
    /// The short name of the branch to merge into.
    pub base: Option<String>,
    /// Whether to close it without merging.
    pub close: bool,
}

#[derive(Deserialize)]
struct ApiReviewComment {
    pull_request_url: String,
    in_reply_to_id: Option<u64>,
}

pub(crate) fn no_review_comment(pull_request: u64, comment: u64) -> Error {
    Error::Missing(format!(
        "Pull request {pull_request} has no review comment {comment}. Give the id of one of its \
         comments on the diff, or comment without replying."
    ))
}

impl Repository {
    /// Changes a pull request, and returns it as it then is.
    pub async fn edit_pull_request(
        &self,
        number: u64,
        edit: &PullRequestEdit,
    ) -> Result<PullRequest, Error> {
        self.patch_pull_request(number, edit).await?.try_into()
    }

    pub(crate) async fn patch_pull_request(
        &self,
        number: u64,
        edit: &PullRequestEdit,
    ) -> Result<ApiPullRequest, Error> {
        let fields = [
            ("title", edit.title.as_deref()),
            ("body", edit.body.as_deref()),
            ("base", edit.base.as_deref()),
            ("state", edit.close.then_some("closed")),
        ];
        let body = fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let call = Call::rest(self.api_url(&format!("pulls/{number}"))).json(&body);
        let answer = self.read(Access::WritePulls, &Call { method: Method::PATCH, ..call }).await;
        let answer = answer.map_err(|failure| self.explain(Access::WritePulls, failure))?;
        answer.json()
    }

    /// Adds a comment to a pull request's conversation.
    pub async fn comment(&self, pull_request: u64, body: &str) -> Result<Comment, Error> {
        self.post_comment(&format!("issues/{pull_request}/comments"), CommentKind::Comment, body)
            .await
    }

    /// Replies in the thread of the review comment `comment`; [`Error::Missing`] if that is not on
    /// this pull request.
    pub async fn reply(
        &self,
        pull_request: u64,
        comment: u64,
        body: &str,
    ) -> Result<Comment, Error> {
        let missing = || no_review_comment(pull_request, comment);
        let call = Call::rest(self.api_url(&format!("pulls/comments/{comment}")));
        let answer =
            self.read(Access::ReadPulls, &call).await.map_err(|failure| match failure {
                Failure::Rejected(rejection) if rejection.status == 404 => missing(),
                failure => self.explain(Access::ReadPulls, failure),
            })?;
        let found: ApiReviewComment = answer.json()?;
        if !found.pull_request_url.ends_with(&format!("/pulls/{pull_request}")) {
            return Err(missing());
        }
        // GitHub takes replies only to the first comment of a thread.
        let first = found.in_reply_to_id.unwrap_or(comment);
        let path = format!("pulls/{pull_request}/comments/{first}/replies");
        self.post_comment(&path, CommentKind::ReviewComment, body).await
    }

    async fn post_comment(
        &self,
        path: &str,
        kind: CommentKind,
        body: &str,
    ) -> Result<Comment, Error> {
        let call = Call::rest(self.api_url(path)).json(&json!({ "body": body }));
        let answer = self.write_once(Access::WritePulls, call, MAYBE_POSTED).await?;
        Ok(answer.json::<ApiComment>()?.of_kind(kind))
    }
}
