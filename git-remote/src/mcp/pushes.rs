//! Tools for following a mission's own pushes.

use std::time::Duration;

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{Desk, tools::Call};
use crate::{
    error::{Kind, Result},
    git,
    ids::PushId,
    push::{self, Caller, Filter, Push, State, decide, view},
    text,
};

/// Of each list in an answer, which has to fit a model's context.
const MAX_ITEMS: usize = 100;
const PAGE: u32 = 20;
/// Many clients give up on a call after a minute.
const DEFAULT_WAIT_SECONDS: u64 = 50;
const MAX_WAIT_SECONDS: u64 = 600;
/// Each wait polls the database.
static WAITS: Semaphore = Semaphore::const_new(1000);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListPushes {
    /// Only pushes in this state: reviewing, held, landing, landed, refused, rejected, expired, superseded, cancelled, stale or failed.
    #[schemars(with = "Option<String>")]
    state: Option<State>,
    /// Only pushes older than the one with this id.
    #[schemars(with = "Option<String>")]
    before: Option<PushId>,
}

impl Call for ListPushes {
    const NAME: &str = "list_pushes";
    const DESCRIPTION: &str = "List your mission's pushes, newest first, 20 at a time. Use it to find a push's id, \
        or with state \"held\" to see what still waits for a reviewer.";

    async fn run(self, desk: &Desk) -> Result<Value> {
        let filter = Filter { state: self.state, ..Filter::default() };
        let caller = Caller::Agent(&desk.agent);
        let pushes = view::list(&desk.gateway, caller, filter, self.before.as_ref(), PAGE).await?;
        Ok(json!({ "pushes": Vec::from_iter(pushes.iter().map(|push| summary(desk, push))) }))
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
    const DESCRIPTION: &str = "Read one of your pushes: its state, the rules that fired, the reviewer's reason if \
        it was rejected, and what to do next. Only the state \"landed\" means that the branch has moved.";

    async fn run(self, desk: &Desk) -> Result<Value> {
        Ok(detail(desk, own(desk, &self.id).await?))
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

    async fn run(self, desk: &Desk) -> Result<Value> {
        own(desk, &self.id).await?;
        let _place = WAITS.try_acquire().map_err(|_| {
            Kind::Limit
                .error("Too many calls are waiting. Use get_push, and try again in a minute.")
        })?;
        let seconds = self.seconds.unwrap_or(DEFAULT_WAIT_SECONDS).min(MAX_WAIT_SECONDS);
        let wait = Duration::from_secs(seconds);
        Ok(detail(desk, push::wait_until(&desk.gateway, &self.id, wait, Push::is_done).await?))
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

    async fn run(self, desk: &Desk) -> Result<Value> {
        Ok(detail(desk, decide::cancel(&desk.gateway, Caller::Agent(&desk.agent), &self.id).await?))
    }
}

async fn own(desk: &Desk, id: &PushId) -> Result<Push> {
    push::get(&mut *desk.gateway.store.read().await?, Caller::Agent(&desk.agent), id).await
}

fn summary(desk: &Desk, push: &Push) -> Value {
    let updates = &push.details.updates;
    json!({
        "id": push.id,
        "state": push.state,
        "done": push.is_done(),
        "code": push.code,
        "reason": push.reason,
        "url": desk.gateway.push_url(&push.id),
        "repository": push.repository.as_str(),
        "refs": Vec::from_iter(updates.iter().take(10).map(|update| &update.name)),
        "ref_count": updates.len(),
        "created_at": push.created_at,
    })
}

fn detail(desk: &Desk, push: Push) -> Value {
    let mut answer = summary(desk, &push);
    let mut lines = match push.state {
        State::Reviewing => vec!["vaubaan: still being reviewed.".to_owned()],
        _ => git::explain(&desk.gateway, &push),
    };
    // The next steps come last, so a long account loses its middle.
    if lines.len() > MAX_ITEMS {
        lines.splice(MAX_ITEMS - 10..lines.len() - 9, ["…".to_owned()]);
    }
    let mut record = view::Record::brief(&desk.gateway, push);
    record.updates.truncate(MAX_ITEMS);
    record.findings.truncate(MAX_ITEMS);
    answer["explanation"] = Vec::from_iter(lines.iter().map(text::plain)).join("\n").into();
    answer["updates"] = json!(record.updates);
    answer["findings"] = json!(record.findings);
    answer["pull_request"] = json!(record.pull_request);
    answer["expires_at"] = json!(record.expires_at);
    answer
}
