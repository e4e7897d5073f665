//! What an agent must be told when a pull request is not what it would expect.

use crate::domain::{PushId, Urls, push::NewPullRequest, refs::short_name};

/// For a pull request that was open already, with this title, description and draft state: what the
/// agent asked for and did not get.
pub(crate) fn not_applied(
    asked: &NewPullRequest,
    title: &str,
    body: &str,
    draft: bool,
) -> Option<String> {
    let differences = [
        ("title", asked.title.as_ref().is_some_and(|asked| asked.trim() != title.trim())),
        ("description", asked.body.as_ref().is_some_and(|asked| !body.contains(asked.trim()))),
        ("draft state", asked.draft && !draft),
    ];
    let kept = Vec::from_iter(differences.iter().filter(|it| it.1).map(|it| it.0));
    (!kept.is_empty()).then(|| {
        format!(
            "The pull request was already open, so the {} that you gave was not applied. \
             Ask a person to edit it.",
            kept.join(" and ")
        )
    })
}

/// That the branch at GitHub lacks the commits of a held push.
pub(crate) fn held_push(branch: &str, push: &PushId, urls: &Urls) -> String {
    format!(
        "Your push {push} to {} is held for a reviewer, so the branch at GitHub lacks its commits \
         until it lands: {}",
        short_name(branch),
        urls.push(push)
    )
}
