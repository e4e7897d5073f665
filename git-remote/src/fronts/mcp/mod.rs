//! Tools for agents, over the Model Context Protocol. Each request stands alone, so any replica can answer it.

mod github;
mod mission;
mod pushes;
mod reads;
mod refused;
mod tools;
mod writes;

use std::sync::Arc;

use axum::{
    Json, Router,
    body::{Body, HttpBody},
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header},
    response::{IntoResponse, Response},
    routing::any,
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde_json::{Value, json};
use url::Url;

use super::http::{self, ConnectionSlot, Reservation, Sender};
use crate::{
    domain::{Agent, Error, Hosts, Kind, Result, Urls, text},
    operations::{
        agents::Agents,
        pull_requests::PullRequests,
        push::{Decisions, Pushes},
    },
};
use refused::Refused;

/// Room for the longest pull request description that GitHub takes.
const MAX_REQUEST: usize = 512 << 10;

const INSTRUCTIONS: &str = "Your git remote is a gateway that reviews each push: it lands, is held for a person, or \
    is denied. Push with git as usual. These tools read your mission's rules, follow your pushes, read issues and CI's \
    logs, and work with pull requests. None can approve a push. A held push lands by itself once approved, so wait for it; do not work around it.";

pub(crate) struct McpFront {
    pub agents: Arc<Agents>,
    pub decisions: Arc<Decisions>,
    pub hosts: Hosts,
    pub pull_requests: PullRequests,
    pub pushes: Arc<Pushes>,
    pub urls: Urls,
}

pub(crate) fn routes(front: McpFront) -> Router {
    let serve = async |State(front), request| {
        serve(front, request).await.unwrap_or_else(|error| refuse(&error))
    };
    Router::new().route("/mcp", any(serve)).with_state(Arc::new(front))
}

async fn serve(front: Arc<McpFront>, request: Request) -> Result<Response> {
    let key = presented_key(&front, request.headers())?;
    match front.agents.authenticate(key).await {
        Ok(agent) => {
            ConnectionSlot::take(request.extensions(), &agent.mission.name)?;
            let sender = Sender::Mission(agent.mission.name.clone());
            answer(ToolContext { front, agent }, sender, request).await
        }
        Err(why) if why.kind == Kind::Unauthenticated => {
            answer(Refused(why), Sender::Unknown, request).await
        }
        Err(other) => Err(other),
    }
}

async fn answer(
    handler: impl ServerHandler + Clone,
    sender: Sender,
    request: Request,
) -> Result<Response> {
    let (parts, body) = request.into_parts();
    // The transport reads the body and enforces its limit, so the room is reserved for the length that is declared.
    let declared =
        body.size_hint().upper().map_or(MAX_REQUEST, |length| MAX_REQUEST.min(length as usize));
    let mut reservation = Reservation::new(sender);
    reservation.grow(declared)?;
    // A page that rebinds a name to this address has no key, so the gateway may be called by any name.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(MAX_REQUEST);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions, config);
    Ok(service.handle(Request::from_parts(parts, body)).await.map(Body::new))
}

fn presented_key<'a>(front: &McpFront, headers: &'a HeaderMap) -> Result<&'a str> {
    let origin_of = |url: &str| Url::parse(url).ok().map(|url| url.origin());
    let is_foreign = |origin: &HeaderValue| {
        origin.to_str().ok().and_then(origin_of) != origin_of(front.urls.base())
    };
    if headers.get(header::ORIGIN).is_some_and(is_foreign) {
        return Err(Kind::Forbidden
            .error("Pages of other sites may not call these tools. Use an MCP client."));
    }
    if !headers.contains_key(header::AUTHORIZATION) {
        return Err(Kind::Unauthenticated
            .error("Send the mission's key as a Bearer token. `vaubaan setup` prints the entry."));
    }
    // A client whose variable is not set sends the header with no key.
    Ok(http::presented(headers, "Bearer").unwrap_or_default())
}

fn refuse(error: &Error) -> Response {
    let body = json!({ "jsonrpc": "2.0", "error": { "code": -32000, "message": error.message } });
    let challenge = (error.kind == Kind::Unauthenticated)
        .then_some([(header::WWW_AUTHENTICATE, "Bearer realm=\"vaubaan\"")]);
    (error.kind.status(), challenge, Json(body)).into_response()
}

/// One request of one agent.
#[derive(Clone)]
struct ToolContext {
    front: Arc<McpFront>,
    agent: Agent,
}

impl ServerHandler for ToolContext {
    fn get_info(&self) -> ServerConfig {
        server_info(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(tool_list(tools::offered(self).map(|tool| (tool.describe)()).collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut arguments = Value::Object(call.arguments.unwrap_or_default());
        let named = name_repository(&self.front.hosts, &mut arguments);
        let recorded =
            self.front.agents.record_tool_call(&self.agent, &call.name, &arguments).await;
        if let Err(error) = recorded.and(named) {
            return Ok(failure(&error).into());
        }
        let Some(tool) = tools::offered(self).find(|tool| tool.name == call.name) else {
            return Err(ErrorData::invalid_params(tools::not_offered(self, &call.name), None));
        };
        let running = (tool.run)(self, arguments);
        // What only reads ends when the client leaves. What writes is finished, and so recorded.
        let outcome = match tool.writes {
            true => Some(running.await),
            false => context.ct.run_until_cancelled(running).await,
        };
        let outcome =
            outcome.unwrap_or_else(|| Err(Kind::Unavailable.error("The call was cancelled.")));
        Ok(outcome.map_or_else(|error| failure(&error), CallToolResult::structured).into())
    }
}

/// Puts `owner/repo` in place of a repository's address, for the tool and for the audit log.
fn name_repository(hosts: &Hosts, arguments: &mut Value) -> Result<()> {
    if let Some(Value::String(typed)) = arguments.get_mut("repository") {
        *typed = hosts.name_in(typed)?.to_string();
    }
    Ok(())
}

fn server_info(instructions: &str) -> ServerConfig {
    ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
        .with_server_info(Implementation::new("vaubaan", env!("CARGO_PKG_VERSION")))
        .with_instructions(instructions)
}

fn tool_list(tools: Vec<Tool>) -> ListToolsResult {
    ListToolsResult::with_all_items(tools).with_ttl_ms(0).with_cache_scope(CacheScope::Private)
}

fn failure(Error { kind, message }: &Error) -> CallToolResult {
    CallToolResult::structured_error(
        json!({ "error": kind.to_string(), "message": text::plain(message) }),
    )
}
