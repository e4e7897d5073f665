//! The list of tools, and which of them a mission is offered.

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{
    model::{self, JsonObject, ToolAnnotations},
    schemars::JsonSchema,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ToolContext, github, mission, pushes, reads, writes};
use crate::domain::{Kind, Result, text};

/// A tool, as the type of its arguments.
pub(super) trait Call: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    /// It changes something, so a read-only mission does not have it.
    const WRITES: bool = false;
    /// What it changes is lost.
    const OVERWRITES: bool = false;
    /// A second call with the same arguments changes nothing more.
    const IS_IDEMPOTENT: bool = true;
    /// It needs the forge's REST API.
    const ASKS_FORGE: bool = false;
    /// It needs a forge that can start jobs again.
    const RERUNS_JOBS: bool = false;

    fn run(self, tool_context: &ToolContext) -> impl Future<Output = Result<Value>> + Send;
}

pub(super) struct Tool {
    pub name: &'static str,
    pub writes: bool,
    asks_forge: bool,
    reruns_jobs: bool,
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
    tool::<reads::GetIssue>(),
    tool::<reads::GetJobLog>(),
    tool::<writes::Comment>(),
    tool::<writes::UpdatePullRequest>(),
    tool::<writes::RerunFailedJobs>(),
];

pub(super) fn offered(tool_context: &ToolContext) -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().filter(move |tool| why_withheld(tool_context, tool).is_none())
}

/// `None` if the mission has the tool.
fn why_withheld(ToolContext { front, agent }: &ToolContext, tool: &Tool) -> Option<String> {
    let forge = front.urls.forge;
    if tool.asks_forge && !front.pull_requests.are_available() {
        Some(format!("This gateway makes no calls to {forge}'s API, so ask a person to do it."))
    } else if tool.reruns_jobs && !forge.traits().reruns_jobs {
        Some(format!("The gateway cannot do that at {forge}, so ask a person to do it."))
    } else if tool.writes && !agent.policy.may_write() {
        Some("It is read-only, so ask a person to do it.".into())
    } else if !agent.policy.allows_tool(tool.name) {
        Some("Its policy does not list it. Ask an admin to add it to the policy's `tools`.".into())
    } else {
        None
    }
}

/// The answer to a call of a tool that the mission does not have.
pub(super) fn not_offered(tool_context: &ToolContext, name: &str) -> String {
    let tool = TOOLS.iter().find(|tool| tool.name == name);
    let why = tool.and_then(|tool| why_withheld(tool_context, tool));
    let why = why.map(|why| format!(" {why}")).unwrap_or_default();
    let names = Vec::from_iter(offered(tool_context).map(|tool| tool.name)).join(", ");
    let names = if names.is_empty() { "none" } else { &names };
    format!("This mission has no such tool.{why} It has {names}.")
}

const fn tool<T: Call>() -> Tool {
    Tool {
        name: T::NAME,
        writes: T::WRITES,
        asks_forge: T::ASKS_FORGE,
        reruns_jobs: T::RERUNS_JOBS,
        describe: describe::<T>,
        run: run::<T>,
    }
}

fn describe<T: Call>() -> model::Tool {
    let hints = ToolAnnotations::new()
        .read_only(!T::WRITES)
        .destructive(T::OVERWRITES)
        .idempotent(T::IS_IDEMPOTENT)
        .open_world(T::ASKS_FORGE);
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_policy_can_name_exactly_these_tools() {
        assert!(super::TOOLS.iter().map(|tool| tool.name).eq(pack_review::Policy::tool_names()));
    }
}
