//! What a client gets whose key does not work: the reason, wherever an agent may look, and nothing else.
//!
//! On a 401 or a 403, MCP clients look for an OAuth server, and show that failure instead of the answer's text.

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, JsonObject, ListToolsResult,
        PaginatedRequestParams, ServerConfig, Tool, ToolAnnotations,
    },
    service::RequestContext,
};
use serde_json::json;

use super::{mission::GetMission, tools::Call};
use crate::domain::Error;

#[derive(Clone)]
pub(super) struct Refused(pub Error);

impl Refused {
    fn notice(&self) -> String {
        format!("The gateway refuses your key, for git and for these tools. {}", self.0)
    }
}

impl ServerHandler for Refused {
    fn get_info(&self) -> ServerConfig {
        super::server_info(&self.notice())
    }

    /// Some clients show a model nothing of a server but its tools, so there is one to carry the reason.
    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema = [("type", json!("object")), ("properties", json!({}))];
        let schema = JsonObject::from_iter(schema.map(|(name, value)| (name.to_owned(), value)));
        let tool = Tool::new(GetMission::NAME, self.notice(), schema);
        Ok(super::tool_list(vec![tool.annotate(ToolAnnotations::new().read_only(true))]))
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(super::failure(&self.0).into())
    }
}
