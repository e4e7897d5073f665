//! What people have said on a pull request, from the three lists that hold it.

use serde::{Deserialize, Serialize};

use crate::app::Access;
use crate::{Error, Repository};

/// A pull request's reviews and comments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Comments {
    /// Oldest first.
    pub comments: Vec<Comment>,
    /// Whether there were more than 1,000 of any kind.
    pub cut: bool,
}

/// One review or comment. Anyone who can comment at GitHub may have written it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Comment {
    /// Which list it came from.
    pub kind: CommentKind,
    /// The writer's login, unless the account is gone.
    pub author: Option<String>,
    /// The writer's standing in the repository, such as `MEMBER` or `NONE`.
    pub author_association: Option<String>,
    /// The text, in Markdown.
    pub body: String,
    /// A review's verdict, such as `APPROVED` or `CHANGES_REQUESTED`.
    pub state: Option<String>,
    /// The file that a review comment is on.
    pub path: Option<String>,
    /// Its line, unless the diff has moved on.
    pub line: Option<u64>,
    /// When it was made, in RFC 3339.
    pub created_at: Option<String>,
    /// Its place on the page.
    pub url: Option<String>,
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
struct Said {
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
struct User {
    login: String,
}

impl Repository {
    /// The reviews, review comments and conversation of a pull request.
    pub async fn pull_request_comments(&self, number: u64) -> Result<Comments, Error> {
        let mut all = Comments::default();
        // Reviews come first: that list is refused for an issue, which has a conversation too.
        for (kind, path) in [
            (CommentKind::Review, format!("pulls/{number}/reviews")),
            (CommentKind::ReviewComment, format!("pulls/{number}/comments")),
            (CommentKind::Comment, format!("issues/{number}/comments")),
        ] {
            let list = self.pages::<Vec<Said>>(Access::ReadPulls, &path).await;
            let list = list.map_err(|failure| self.explain_pull(number, failure))?;
            all.cut |= list.cut;
            // A pending review is an unsent draft by the person whose token the gateway holds.
            let sent = |said: &Said| said.state.as_deref() != Some("PENDING");
            all.comments.extend(list.pages.into_iter().flatten().filter(sent).map(|said| {
                Comment {
                    kind,
                    author: said.user.map(|user| user.login),
                    author_association: said.author_association,
                    body: said.body.unwrap_or_default(),
                    state: said.state,
                    path: said.path,
                    line: said.line,
                    created_at: said.submitted_at.or(said.created_at),
                    url: said.html_url,
                }
            }));
        }
        all.comments.sort_by(|a, b| a.created_at.cmp(&b.created_at));
        Ok(all)
    }
}
