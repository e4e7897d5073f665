//! Posting commit statuses.

use serde::Deserialize;
use serde_json::json;

use super::{
    RepoContext,
    checks::Check,
    commits,
    common_json::{self, CREATED_AT},
};
use crate::{
    Backend, Error,
    reply::{Outcome, Reply},
    state::lock,
};

const MAX_DESCRIPTION: usize = 140;
const MAX_FOR_COMMIT_AND_CONTEXT: usize = 1000;

/// A status that a client posted.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct PostedStatus {
    /// The commit's id.
    #[serde(skip)]
    pub commit: String,
    /// `pending`, `success`, `failure` or `error`.
    pub state: String,
    /// Its name.
    #[serde(default = "default_context")]
    pub context: String,
    /// Its text.
    pub description: Option<String>,
    /// The page that it links to.
    pub target_url: Option<String>,
}

fn default_context() -> String {
    "default".into()
}

impl Backend {
    /// Every status that clients have posted in a repository, oldest first.
    pub fn statuses(&self, repository: &str) -> Result<Vec<PostedStatus>, Error> {
        Ok(lock(&self.state.repository(repository)?.statuses).clone())
    }
}

pub(super) fn create(context: &RepoContext, id: &str) -> Outcome {
    let status: PostedStatus = context.call.json()?;
    let commit = commits::find(context, id)?.id;
    // Unlike the routes that read, this one takes no branch's name and no annotated tag's id.
    if commit != id {
        return Err(Reply::error(422, &format!("No commit found for SHA: {id}")));
    }
    let (status, mut all) = (PostedStatus { commit, ..status }, lock(&context.repository.statuses));
    if let Some(message) = objection(&status, &all) {
        let detail = json!({ "resource": "Status", "code": "custom", "message": message });
        return Err(Reply::detailed_error(422, "Validation Failed", detail));
    }
    all.push(status.clone());
    Check::from(&status).replace_in(&context.repository);
    let answer = json!({
        "id": all.len(), "node_id": format!("SC_{}", all.len()), "url": format!("{}/statuses/{id}", context.api_url),
        "state": status.state, "context": status.context, "description": status.description,
        "target_url": status.target_url, "avatar_url": null, "created_at": CREATED_AT, "updated_at": CREATED_AT,
        "creator": common_json::user(&context.call.state.url, context.token.actor()),
    });
    Ok(Reply::json(201, &answer))
}

fn objection(status: &PostedStatus, earlier: &[PostedStatus]) -> Option<&'static str> {
    let description = status.description.as_deref().unwrap_or_default();
    let alike =
        earlier.iter().filter(|it| (&it.commit, &it.context) == (&status.commit, &status.context));
    if !["pending", "success", "failure", "error"].contains(&status.state.as_str()) {
        Some("state is not included in the list")
    } else if description.chars().count() > MAX_DESCRIPTION {
        Some("description is too long (maximum is 140 characters)")
    } else if description.chars().any(|it| it.len_utf8() == 4) {
        Some("description doesn't accept 4-byte Unicode")
    } else if alike.count() >= MAX_FOR_COMMIT_AND_CONTEXT {
        Some("This SHA and context has reached the maximum number of statuses.")
    } else {
        None
    }
}
