//! The list of tools, and which of them a mission is offered.

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{
    model::{self, JsonObject, ToolAnnotations},
    schemars::JsonSchema,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ToolContext, github, mission, pushes};
use crate::domain::{Kind, Result, text};

/// A tool, as the type of its arguments.
pub(super) trait Call: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    /// It changes something, so a read-only mission does not have it.
    const WRITES: bool = false;
    /// It needs GitHub's REST API.
    const ASKS_GITHUB: bool = false;

    fn run(self, tool_context: &ToolContext) -> impl Future<Output = Result<Value>> + Send;
}

pub(super) struct Tool {
    pub name: &'static str,
    pub writes: bool,
    asks_github: bool,
    pub describe: fn() -> model::Tool,
    pub run: fn(&ToolContext, Value) -> BoxFuture<'_, Result<Value>>,
}

const TOOLS: &[Tool] = &[
    tool::<mission::GetMission>(),
    tool::<pushes::ListPushes>(),
    tool::<pushes::GetPush>(),
    tool::<pushes::WaitForPush>(),
    tool::<pushes::CancelPush>(),
    tool::<github::OpenPullRequest>(),
    tool::<github::GetPullRequest>(),
    tool::<github::GetChecks>(),
];

pub(super) fn offered(tool_context: &ToolContext) -> impl Iterator<Item = &'static Tool> {
    let may_write = tool_context.agent.policy.may_write();
    let has_api = tool_context.front.pull_requests.are_available();
    TOOLS.iter().filter(move |tool| (may_write || !tool.writes) && (has_api || !tool.asks_github))
}

const fn tool<T: Call>() -> Tool {
    Tool {
        name: T::NAME,
        writes: T::WRITES,
        asks_github: T::ASKS_GITHUB,
        describe: describe::<T>,
        run: run::<T>,
    }
}

fn describe<T: Call>() -> model::Tool {
    let hints = ToolAnnotations::new()
        .read_only(!T::WRITES)
        .destructive(false)
        .idempotent(true)
        .open_world(T::ASKS_GITHUB);
    model::Tool::new(T::NAME, T::DESCRIPTION, JsonObject::new())
        .with_input_schema::<T>()
        .annotate(hints)
}

fn run<T: Call>(tool_context: &ToolContext, arguments: Value) -> BoxFuture<'_, Result<Value>> {
    let call = serde_json::from_value::<T>(arguments).map_err(|why| {
        let why = text::cut(&why.to_string(), 300);
        Kind::Invalid
            .error(format!("The arguments do not fit: {why}. See the schema of {}.", T::NAME))
    });
    async move { call?.run(tool_context).await }.boxed()
}
