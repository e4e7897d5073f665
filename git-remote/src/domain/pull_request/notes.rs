//! What an agent must be told when a pull request is not what it would expect.

use super::MAX_TITLE;
use crate::domain::{PushId, Urls, push::NewPullRequest, refs::short_name, text};

/// Warnings can crowd out the end of a long description, so only this many bytes of it are compared.
const COMPARED_BODY: usize = 20_000;

/// What the agent asked for, and a pull request with this title, description and draft state lacks.
/// One that was open already is not edited.
pub(crate) fn not_applied(
    asked: &NewPullRequest,
    title: &str,
    body: &str,
    draft: bool,
) -> Option<String> {
    let has_title = |asked: &str| text::cut(asked, MAX_TITLE).trim() == title.trim();
    let has_body =
        |asked: &str| body.contains(asked[..asked.floor_char_boundary(COMPARED_BODY)].trim());
    let differences = [
        ("title", !asked.title.as_deref().is_none_or(has_title)),
        ("description", !asked.body.as_deref().is_none_or(has_body)),
        ("draft state", asked.draft && !draft),
    ];
    let kept = Vec::from_iter(differences.iter().filter(|it| it.1).map(|it| it.0));
    (!kept.is_empty()).then(|| {
        format!(
            "The pull request was already open, so the {} that you gave was not applied. \
             Use update_pull_request if it is your own, or ask a person to edit it.",
            kept.join(" and ")
        )
    })
}

/// If a draft was asked for, and the forge has opened an ordinary pull request.
pub(crate) fn not_a_draft(asked: &NewPullRequest, draft: bool) -> Option<String> {
    (asked.draft && !draft).then(|| {
        "The pull request was opened, but not as a draft. Ask a person to mark it as one.".into()
    })
}

/// That the branch at the forge lacks the commits of a held push.
pub(crate) fn held_push(branch: &str, push: &PushId, urls: &Urls) -> String {
    format!(
        "Your push {push} to {} is held for a reviewer, so the branch at {} lacks its commits \
         until it lands: {}",
        short_name(branch),
        urls.forge,
        urls.push(push)
    )
}
