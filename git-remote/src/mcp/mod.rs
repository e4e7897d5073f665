//! Tools for agents, over the Model Context Protocol. Each request stands alone, so any replica can answer it.

mod github;
mod mission;
mod pushes;
mod tools;

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header},
    response::{IntoResponse, Response},
    routing::any,
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde_json::{Value, json};
use url::Url;

use crate::{
    error::{Error, Kind, Result},
    gateway::Gateway,
    missions::{self, Agent, Meter},
    server::Seat,
    text,
};

/// Room for the longest pull request description that GitHub takes.
const MAX_REQUEST: usize = 512 << 10;
/// Of each call's arguments, in the audit log.
const MAX_AUDITED: usize = 1000;

const INSTRUCTIONS: &str = "Your git remote is a gateway that reviews each push: it lands, is held for a person, or \
    is denied. Push with git as usual. These tools read your mission's rules, follow your pushes and work with pull \
    requests. None can approve a push. A held push lands by itself once approved, so wait for it; do not work around it.";

pub(crate) fn routes(_gateway: &Arc<Gateway>) -> Router<Arc<Gateway>> {
    Router::new().route("/mcp", any(serve))
}

async fn serve(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    let admitted = admit(&gateway, request.headers()).await;
    let agent = match admitted
        .and_then(|agent| Seat::take(request.extensions(), &agent.mission.name).map(|()| agent))
    {
        Ok(agent) => agent,
        Err(error) => return turn_away(&error),
    };
    // A page that rebinds a name to this address has no key, so the gateway may be called by any name.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(MAX_REQUEST);
    let desk = Desk { gateway, agent };
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(desk.clone()), sessions, config);
    service.handle(request).await.map(Body::new)
}

async fn admit(gateway: &Gateway, headers: &HeaderMap) -> Result<Agent> {
    let origin_of = |url: &str| Url::parse(url).ok().map(|url| url.origin());
    let is_foreign =
        |origin: &HeaderValue| origin.to_str().ok().and_then(origin_of) != origin_of(&gateway.url);
    if headers.get(header::ORIGIN).is_some_and(is_foreign) {
        return Err(Kind::Forbidden
            .error("Pages of other sites may not call these tools. Use an MCP client."));
    }
    let key = crate::token::presented(headers, "Bearer").ok_or_else(|| {
        Kind::Unauthenticated
            .error("Send the mission's key as a Bearer token. `vaubaan setup` prints the entry.")
    })?;
    missions::authenticate(gateway, key).await
}

fn turn_away(error: &Error) -> Response {
    let body = json!({ "jsonrpc": "2.0", "error": { "code": -32000, "message": error.message } });
    let challenge = (error.kind == Kind::Unauthenticated)
        .then_some([(header::WWW_AUTHENTICATE, "Bearer realm=\"vaubaan\"")]);
    (error.kind.status(), challenge, Json(body)).into_response()
}

/// The gateway, as one agent may use it.
#[derive(Clone)]
struct Desk {
    gateway: Arc<Gateway>,
    agent: Agent,
}

impl Desk {
    /// Counts and records a call before it runs.
    async fn record(&self, tool: &str, arguments: &Value) -> Result<()> {
        let kept = |text: &str| text::cut(&self.gateway.scanner.mask(text), MAX_AUDITED);
        let detail = json!({ "tool": kept(tool), "arguments": kept(&arguments.to_string()) });
        let mut entry = self.agent.audit("mcp.call").detail(detail);
        if let Some(repository) =
            arguments["repository"].as_str().and_then(|name| name.parse().ok())
        {
            entry = entry.repository(&repository);
        }
        let mut tx = self.gateway.store.write().await?;
        Meter::RequestsPerMinute.spend(&mut tx, &self.agent, 1).await?;
        entry.record(&mut tx).await?;
        tx.commit().await
    }
}

impl ServerHandler for Desk {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("vaubaan", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let offered = tools::offered(self).map(|tool| (tool.describe)());
        let list = ListToolsResult::with_all_items(offered.collect());
        Ok(list.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(call.arguments.unwrap_or_default());
        if let Err(error) = self.record(&call.name, &arguments).await {
            return Ok(failure(&error).into());
        }
        let Some(tool) = tools::offered(self).find(|tool| tool.name == call.name) else {
            let names: Vec<_> = tools::offered(self).map(|tool| tool.name).collect();
            let words = format!("This mission has no such tool. It has {}.", names.join(", "));
            return Err(ErrorData::invalid_params(words, None));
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

fn failure(Error { kind, message }: &Error) -> CallToolResult {
    CallToolResult::structured_error(
        json!({ "error": kind.as_str(), "message": text::plain(message) }),
    )
}
