//! Issues, reviews and comments. Gitea keeps comments on the diff under their review, and a thread is
//! the comments on one line.

use std::{collections::HashMap, convert::identity};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;

use super::{Gitea, pages::MAX_PAGES};
use crate::app::Access;
use crate::http::{Call, Failure};
use crate::rest::comments::{ApiComment, User};
use crate::rest::pull_writes::{MAYBE_POSTED, no_review_comment};
use crate::{Comment, CommentKind, Comments, Error, Issue};

/// The comments on the diff cost a request for each review. They are read for so many reviews, the newest.
const MAX_REVIEWS_READ: usize = 100;
const REQUESTS_AT_ONCE: usize = 4;
const MAX_CONVERSATION: usize = 1000;

#[derive(Deserialize)]
struct Review {
    id: u64,
    state: String,
    #[serde(default)]
    dismissed: bool,
    comments_count: u64,
    #[serde(flatten)]
    text: ApiComment,
}

#[derive(Deserialize)]
struct DiffComment {
    id: u64,
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    text: ApiComment,
}

/// A line of the diff. One of the two numbers is 0.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Place {
    path: String,
    /// In the new version of the file.
    position: u64,
    original_position: u64,
}

impl Review {
    /// Its verdict in GitHub's words. `None` for an unsent draft, and for a request to review.
    fn verdict(&self) -> Option<&'static str> {
        match &*self.state {
            "APPROVED" | "REQUEST_CHANGES" if self.dismissed => Some("DISMISSED"),
            "APPROVED" => Some("APPROVED"),
            "REQUEST_CHANGES" => Some("CHANGES_REQUESTED"),
            "COMMENT" => Some("COMMENTED"),
            _ => None,
        }
    }
}

impl DiffComment {
    fn in_thread_of(self, first: u64) -> Comment {
        let Self { id, place: Place { path, position, original_position }, text } = self;
        Comment {
            id: Some(id),
            in_reply_to: (first != id).then_some(first),
            path: Some(path),
            line: Some(position.max(original_position)),
            ..text.of_kind(CommentKind::ReviewComment)
        }
    }
}

/// The people to whom the repository's issues can be assigned: its owner, collaborators and teams.
pub(super) struct Members(Vec<User>);

impl Members {
    pub async fn of(gitea: &Gitea) -> Result<Self, Error> {
        let members = gitea.get(Access::Read, "assignees").await;
        members.map(Self).map_err(|failure| gitea.0.explain(Access::Read, failure))
    }

    /// Gitea does not say how an author is associated with the repository. This is the nearest of GitHub's words.
    pub fn association(&self, author: &Option<String>) -> Option<String> {
        let is_member = self.0.iter().any(|member| author.as_ref() == Some(&member.login));
        Some(if is_member { "COLLABORATOR" } else { "NONE" }.to_owned())
    }

    fn associate(&self, mut all: Comments) -> Comments {
        all.comments.iter_mut().for_each(|it| it.author_association = self.association(&it.author));
        all
    }
}

pub(super) async fn issue(gitea: &Gitea, number: u64) -> Result<Issue, Error> {
    let issue = match gitea.0.issue_without_comments(number).await {
        Err(Error::Missing(_)) if !gitea.record().await?.has_issues => {
            return Err(gitea.turned_off("issues"));
        }
        issue => issue?,
    };
    let (comments, members) = tokio::try_join!(conversation(gitea, number), Members::of(gitea))?;
    let author_association = members.association(&issue.author);
    Ok(Issue { author_association, comments: members.associate(comments), ..issue })
}

pub(super) async fn of_pull_request(gitea: &Gitea, number: u64) -> Result<Comments, Error> {
    let Reviews { reviews, on_diff, cut } = Reviews::of(gitea, number).await?;
    let (mut all, members) = tokio::try_join!(conversation(gitea, number), Members::of(gitea))?;
    all.cut |= cut;
    all.comments.extend(reviews.into_iter().map(|review| Comment {
        id: Some(review.id),
        state: review.verdict().map(str::to_owned),
        ..review.text.of_kind(CommentKind::Review)
    }));
    let mut first_on = HashMap::new();
    all.comments.extend(on_diff.into_iter().map(|comment| {
        let first = *first_on.entry(comment.place.clone()).or_insert(comment.id);
        comment.in_thread_of(first)
    }));
    // Times have the server's offset, which changes with the seasons.
    all.comments.sort_by_cached_key(|it| {
        it.created_at.as_ref().and_then(|at| at.parse::<jiff::Timestamp>().ok())
    });
    Ok(members.associate(all))
}

/// A reply is a new review with one comment, on the line of the thread.
pub(super) async fn reply(
    gitea: &Gitea,
    number: u64,
    to: u64,
    body: &str,
) -> Result<Comment, Error> {
    let on_diff = Reviews::of(gitea, number).await?.on_diff;
    let place =
        &on_diff.iter().find(|it| it.id == to).ok_or_else(|| no_review_comment(number, to))?.place;
    let first = on_diff.iter().find(|it| it.place == *place).map_or(to, |it| it.id);
    let comment = json!({
        "path": place.path, "new_position": place.position, "old_position": place.original_position, "body": body,
    });
    let call = Call::rest(gitea.0.api_url(&format!("pulls/{number}/reviews")));
    let call = call.json(&json!({ "event": "COMMENT", "comments": [comment] }));
    let review: Review =
        gitea.0.write_once(Access::WritePulls, call, MAYBE_POSTED).await?.json()?;
    // The reply exists by now, so a failure to read it back must not look like a failure to post it.
    Ok(
        match comments_of_review(gitea, number, review.id).await.ok().and_then(|mut all| all.pop())
        {
            Some(posted) => posted.in_thread_of(first),
            None => Comment {
                in_reply_to: Some(first),
                ..review.text.of_kind(CommentKind::ReviewComment)
            },
        },
    )
}

/// This list has no pages.
async fn conversation(gitea: &Gitea, number: u64) -> Result<Comments, Error> {
    let all =
        gitea.get::<Vec<ApiComment>>(Access::Issues, &format!("issues/{number}/comments")).await;
    let all = all.map_err(|failure| gitea.0.explain_issue(number, failure))?;
    let cut = all.len() > MAX_CONVERSATION;
    let comments =
        all.into_iter().take(MAX_CONVERSATION).map(|it| it.of_kind(CommentKind::Comment));
    Ok(Comments { comments: comments.collect(), cut })
}

/// The reviews that have been sent.
struct Reviews {
    reviews: Vec<Review>,
    /// Their comments on the diff, oldest first.
    on_diff: Vec<DiffComment>,
    cut: bool,
}

impl Reviews {
    async fn of(gitea: &Gitea, number: u64) -> Result<Self, Error> {
        let explain = |failure| gitea.0.explain_pull(number, failure);
        let mut pager =
            gitea.pager(Access::ReadPulls, &format!("pulls/{number}/reviews"), &[], MAX_PAGES);
        let mut reviews: Vec<Review> = pager.rest(identity).await.map_err(explain)?;
        reviews.retain(|review| review.verdict().is_some());
        let with_comments =
            Vec::from_iter(reviews.iter().rev().filter(|it| it.comments_count > 0).map(|it| it.id));
        let cut = pager.is_cut() || with_comments.len() > MAX_REVIEWS_READ;
        let lists = stream::iter(with_comments)
            .take(MAX_REVIEWS_READ)
            .map(|id| comments_of_review(gitea, number, id));
        let mut on_diff: Vec<_> =
            lists.buffered(REQUESTS_AT_ONCE).try_concat().await.map_err(explain)?;
        on_diff.sort_by_key(|comment| comment.id);
        Ok(Self { reviews, on_diff, cut })
    }
}

async fn comments_of_review(
    gitea: &Gitea,
    number: u64,
    review: u64,
) -> Result<Vec<DiffComment>, Failure> {
    gitea.get(Access::ReadPulls, &format!("pulls/{number}/reviews/{review}/comments")).await
}
