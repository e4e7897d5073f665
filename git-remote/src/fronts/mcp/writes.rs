//! Tools that write to a mission's own pull requests, and rerun their CI.

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    ToolContext,
    github::{pull, with_notes},
    tools::Call,
};
use crate::{
    domain::{Kind, Result},
    operations::pull_requests::{Changes, Which},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Comment {
    /// OWNER/REPO.
    repository: String,
    /// The pull request's number. Give this or `branch`.
    number: Option<u64>,
    /// The branch that it was opened from.
    branch: Option<String>,
    /// The text, in Markdown.
    body: String,
    /// To reply in a review thread: the `id` of a comment of the kind review_comment, from get_pull_request.
    reply_to: Option<u64>,
}

impl Call for Comment {
    const NAME: &str = "comment";
    const DESCRIPTION: &str = "Comment on a pull request that your mission opened, or reply in one of its review \
        threads. The comment starts with your mission's name. Text with a secret in it is refused. Each call posts \
        one more comment.";
    const WRITES: bool = true;
    const IS_IDEMPOTENT: bool = false;
    const ASKS_FORGE: bool = true;

    async fn run(self, ToolContext { front, agent }: &ToolContext) -> Result<Value> {
        let Self { repository, number, branch, body, reply_to } = self;
        let which = Which { repository: &repository, number, branch: branch.as_deref() };
        let (number, posted) = front.pull_requests.comment(agent, which, reply_to, &body).await?;
        Ok(json!({
            "number": number,
            "id": posted.id,
            "kind": posted.kind,
            "in_reply_to": posted.in_reply_to,
            "url": posted.url,
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UpdatePullRequest {
    /// OWNER/REPO.
    repository: String,
    /// The pull request's number. Give this or `branch`.
    number: Option<u64>,
    /// The branch that it was opened from.
    branch: Option<String>,
    /// A new title, of one line.
    title: Option<String>,
    /// A new description, in Markdown, in place of the whole old one.
    body: Option<String>,
    /// Another branch to merge into: one that you may push, and that is not protected.
    base: Option<String>,
    /// "closed" closes it without merging. You cannot reopen it.
    state: Option<String>,
}

impl Call for UpdatePullRequest {
    const NAME: &str = "update_pull_request";
    const DESCRIPTION: &str = "Change the title, description or base of an open pull request that your mission \
        opened, or close it. What you leave out is kept. The gateway's warnings stay at the top of the \
        description. Text with a secret in it is refused. Only a person can merge.";
    const WRITES: bool = true;
    const OVERWRITES: bool = true;
    const ASKS_FORGE: bool = true;

    async fn run(self, ToolContext { front, agent }: &ToolContext) -> Result<Value> {
        let Self { repository, number, branch, title, body, base, state } = self;
        let close = match state.map(|state| state.trim().to_lowercase()).as_deref() {
            None => false,
            Some("closed") => true,
            Some(_) => {
                return Err(Kind::Invalid.error(
                    "`state` can only be \"closed\". Ask a person to merge or reopen a pull request.",
                ));
            }
        };
        let which = Which { repository: &repository, number, branch: branch.as_deref() };
        let changes = Changes { title, body, base, close };
        let edited = front.pull_requests.update(agent, which, changes).await?;
        let held = front.pull_requests.held_push(agent, &repository, &edited.head).await?;
        Ok(with_notes(pull(&edited, true), held, None))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RerunFailedJobs {
    /// OWNER/REPO.
    repository: String,
    /// The `run_id` of a check in the answer of get_checks.
    run_id: u64,
}

impl Call for RerunFailedJobs {
    const NAME: &str = "rerun_failed_jobs";
    const DESCRIPTION: &str = "Start the failed jobs of an Actions run again, on the same commit. The run \
        must have ended, and be for the tip of your mission's own branch or pull request. Use it when get_job_log \
        shows a failure that your code did not cause; otherwise push a fix. Then follow it with get_checks.";
    const WRITES: bool = true;
    const IS_IDEMPOTENT: bool = false;
    const ASKS_FORGE: bool = true;
    const RERUNS_JOBS: bool = true;

    async fn run(self, ToolContext { front, agent }: &ToolContext) -> Result<Value> {
        let run = front.pull_requests.rerun(agent, &self.repository, self.run_id).await?;
        let commit = run.commit.to_string();
        Ok(json!({ "run_id": run.id, "url": run.url, "commit": commit, "state": "pending" }))
    }
}
