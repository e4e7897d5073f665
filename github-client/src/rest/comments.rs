//! A pull request's reviews, review comments and conversation, which GitHub lists separately.

use serde::{Deserialize, Serialize};

use crate::app::Access;
use crate::{Error, Repository};

/// A pull request's reviews and comments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Comments {
    /// Oldest first.
    pub comments: Vec<Comment>,
    /// Whether the list is incomplete, because there are over 1,000 comments of one kind.
    pub cut: bool,
}

/// One review or comment. Anyone who can comment at GitHub may have written it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Comment {
    /// Whether this is a review, a comment on the diff or a comment in the conversation.
    pub kind: CommentKind,
    /// The author's login; `None` if the account was deleted.
    pub author: Option<String>,
    /// The author's association with the repository, such as `MEMBER` or `NONE`.
    pub author_association: Option<String>,
    /// The text, in Markdown.
    pub body: String,
    /// A review's verdict, such as `APPROVED` or `CHANGES_REQUESTED`.
    pub state: Option<String>,
    /// The file that a review comment is on.
    pub path: Option<String>,
    /// The line that a review comment is on; `None` if later commits made the comment outdated.
    pub line: Option<u64>,
    /// When the comment was made, in RFC 3339.
    pub created_at: Option<String>,
    /// The address of the comment on the pull request's web page.
    pub url: Option<String>,
    /// Its id among the comments of its kind.
    pub id: Option<u64>,
    /// For a reply in a review thread, the id of the thread's first comment.
    pub in_reply_to: Option<u64>,
}

/// The kinds of [`Comment`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CommentKind {
    /// A review's verdict and summary.
    Review,
    /// A comment on the diff.
    ReviewComment,
    /// A comment in the conversation.
    Comment,
}

#[derive(Deserialize)]
pub(crate) struct ApiComment {
    id: Option<u64>,
    in_reply_to_id: Option<u64>,
    user: Option<User>,
    author_association: Option<String>,
    body: Option<String>,
    state: Option<String>,
    path: Option<String>,
    line: Option<u64>,
    created_at: Option<String>,
    submitted_at: Option<String>,
    html_url: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct User {
    pub login: String,
}

impl ApiComment {
    pub fn of_kind(self, kind: CommentKind) -> Comment {
        Comment {
            kind,
            author: self.user.map(|user| user.login),
            author_association: self.author_association,
            body: self.body.unwrap_or_default(),
            state: self.state,
            path: self.path,
            line: self.line,
            created_at: self.submitted_at.or(self.created_at),
            url: self.html_url,
            id: self.id,
            in_reply_to: self.in_reply_to_id,
        }
    }
}

impl Repository {
    /// The reviews, review comments and conversation of a pull request.
    pub async fn pull_request_comments(&self, number: u64) -> Result<Comments, Error> {
        let mut all = Comments::default();
        // Reviews are read first, so that an issue's number fails at once: GitHub lists a
        // conversation for an issue, but answers 404 for its reviews.
        for (kind, path) in [
            (CommentKind::Review, format!("pulls/{number}/reviews")),
            (CommentKind::ReviewComment, format!("pulls/{number}/comments")),
            (CommentKind::Comment, format!("issues/{number}/comments")),
        ] {
            let list = self.pages::<Vec<ApiComment>>(Access::ReadPulls, &path).await;
            let list = list.map_err(|failure| self.explain_pull(number, failure))?;
            all.cut |= list.cut;
            // A pending review is an unsent draft by the person whose token the gateway holds.
            let sent = |comment: &ApiComment| comment.state.as_deref() != Some("PENDING");
            let comments = list.pages.into_iter().flatten().filter(sent);
            all.comments.extend(comments.map(|comment| comment.of_kind(kind)));
        }
        all.comments.sort_by(|a, b| a.created_at.cmp(&b.created_at));
        Ok(all)
    }
}
