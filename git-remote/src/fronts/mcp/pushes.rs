//! Tools for following a mission's own pushes.

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ToolContext, tools::Call};
use crate::{
    domain::{
        PushId, Result,
        push::{Caller, Filter, PushView, Status},
        text,
    },
    fronts::git,
};

/// Of each list in an answer, which has to fit a model's context.
const MAX_ITEMS: usize = 100;
const PAGE: u32 = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListPushes {
    /// Only pushes in this state: reviewing, held, landing, landed, refused, rejected, expired, superseded, cancelled, stale or failed.
    #[schemars(with = "Option<String>")]
    state: Option<Status>,
    /// Only pushes older than the one with this id.
    #[schemars(with = "Option<String>")]
    before: Option<PushId>,
}

impl Call for ListPushes {
    const NAME: &str = "list_pushes";
    const DESCRIPTION: &str = "List your mission's pushes, newest first, 20 at a time. Use it to find a push's id, \
        or with state \"held\" to see what still waits for a reviewer.";

    async fn run(self, tool_context: &ToolContext) -> Result<Value> {
        let filter = Filter { state: self.state, ..Filter::default() };
        let caller = Caller::Agent(&tool_context.agent);
        let pushes =
            tool_context.front.pushes.list(caller, filter, self.before.as_ref(), PAGE).await?;
        Ok(json!({ "pushes": Vec::from_iter(pushes.iter().map(summary)) }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetPush {
    /// The push's id: the last part of the URL that git printed.
    #[schemars(with = "String")]
    id: PushId,
}

impl Call for GetPush {
    const NAME: &str = "get_push";
    const DESCRIPTION: &str = "Read one of your pushes: its state, the rules that fired or warn, the reviewer's \
        reason if it was rejected, and what to do next. Only the state \"landed\" means that the branch has moved.";

    async fn run(self, tool_context: &ToolContext) -> Result<Value> {
        Ok(detail(own(tool_context, &self.id).await?))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WaitForPush {
    /// The push's id: the last part of the URL that git printed.
    #[schemars(with = "String")]
    id: PushId,
    /// How long to wait. Default 50, at most 600.
    seconds: Option<u64>,
}

impl Call for WaitForPush {
    const NAME: &str = "wait_for_push";
    const DESCRIPTION: &str = "Wait until a held push is decided and has landed, or until the time is up, then \
        answer as get_push does. If `done` is false, nobody has decided yet: call again, or go on with other work.";

    async fn run(self, tool_context: &ToolContext) -> Result<Value> {
        let caller = Caller::Agent(&tool_context.agent);
        Ok(detail(tool_context.front.pushes.wait_for_end(caller, &self.id, self.seconds).await?))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CancelPush {
    /// The push's id: the last part of the URL that git printed.
    #[schemars(with = "String")]
    id: PushId,
}

impl Call for CancelPush {
    const NAME: &str = "cancel_push";
    const DESCRIPTION: &str = "Withdraw a held push that you no longer want, so that nobody reviews it. Your \
        commits stay in your clone. To replace a held push, just push the branch again.";
    const WRITES: bool = true;

    async fn run(self, tool_context: &ToolContext) -> Result<Value> {
        let caller = Caller::Agent(&tool_context.agent);
        Ok(detail(tool_context.front.decisions.cancel(caller, &self.id).await?.0))
    }
}

async fn own(tool_context: &ToolContext, id: &PushId) -> Result<PushView> {
    tool_context.front.pushes.brief(Caller::Agent(&tool_context.agent), id).await
}

fn summary(push: &PushView) -> Value {
    json!({
        "id": push.id,
        "state": push.state,
        "done": push.is_done(),
        "code": push.code,
        "reason": push.reason,
        "url": push.url,
        "repository": push.repository,
        "refs": Vec::from_iter(push.updates.iter().take(10).map(|update| &update.name)),
        "ref_count": push.update_count,
        "created_at": push.created_at,
    })
}

fn detail(mut push: PushView) -> Value {
    let mut answer = summary(&push);
    let mut lines = match push.state {
        Status::Reviewing => vec!["vaubaan: still being reviewed.".to_owned()],
        _ => git::account(&push),
    };
    if lines.len() > MAX_ITEMS {
        lines.splice(MAX_ITEMS.., ["…".to_owned()]);
    }
    lines.extend(git::next_steps(&push));
    if push.state == Status::Landed && !push.votes.is_empty() {
        lines.push(git::FETCH_AFTER_LANDING.to_owned());
    }
    push.updates.truncate(MAX_ITEMS);
    push.findings.truncate(MAX_ITEMS);
    push.warnings.truncate(MAX_ITEMS);
    answer["explanation"] = Vec::from_iter(lines.iter().map(text::plain)).join("\n").into();
    answer["updates"] = json!(push.updates);
    answer["findings"] = json!(push.findings);
    answer["warnings"] = json!(push.warnings);
    answer["requested_pull_request"] = json!(push.requested_pull_request);
    answer["pull_request"] = json!(push.pull_request);
    answer["expires_at"] = json!(push.expires_at);
    answer["pruned_at"] = json!(push.pruned_at);
    answer
}
