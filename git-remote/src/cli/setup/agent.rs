//! Where each coding agent keeps its MCP servers and its instructions, and how it names the key.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    apply::{home, path_in_variable},
    servers,
};
use crate::domain::text;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Agent {
    Claude,
    Cursor,
    Codex,
}

impl Agent {
    pub fn mcp_file(self) -> Result<PathBuf> {
        Ok(match self {
            Self::Claude => ".mcp.json".into(),
            Self::Cursor => ".cursor/mcp.json".into(),
            // Codex reads a project's own file only once someone has marked the project as trusted.
            Self::Codex => path_in_variable("CODEX_HOME")
                .map_or_else(|| home().map(|home| home.join(".codex")), Ok)?
                .join("config.toml"),
        })
    }

    /// An MCP file that lists only the gateway, as data.
    pub fn mcp(self, url: &str) -> Value {
        let bearing = |key: &str| json!({ "Authorization": format!("Bearer {key}") });
        let server = match self {
            Self::Claude => {
                json!({ "type": "http", "url": url, "headers": bearing("${VAUBAAN_KEY}") })
            }
            Self::Cursor => json!({ "url": url, "headers": bearing("${env:VAUBAAN_KEY}") }),
            Self::Codex => json!({ "url": url, "bearer_token_env_var": "VAUBAAN_KEY" }),
        };
        json!({ self.list_name(): { servers::OURS: server } })
    }

    /// The `text` of an MCP file, with the server in `mcp` added.
    pub fn merge(self, text: &str, mcp: &Value) -> Result<String> {
        let (list, server) = (self.list_name(), &mcp[self.list_name()][servers::OURS]);
        match self {
            Self::Claude | Self::Cursor => servers::in_json(text, list, server),
            Self::Codex => servers::in_toml(text, list, server),
        }
    }

    fn list_name(self) -> &'static str {
        match self {
            Self::Claude | Self::Cursor => "mcpServers",
            Self::Codex => "mcp_servers",
        }
    }

    /// How the agent's MCP client comes to trust the certificates in a file.
    pub fn trust_note(self, authority: &Path) -> String {
        let variable = match self {
            Self::Claude | Self::Cursor => "NODE_EXTRA_CA_CERTS",
            Self::Codex => "CODEX_CA_CERTIFICATE",
        };
        let path = text::shell_word(&authority.to_string_lossy());
        format!(
            "The MCP client does not read git's configuration. Before the agent starts: export {variable}={path}"
        )
    }
}
