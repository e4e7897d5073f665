//! The agent's MCP tools and `vaubaan setup`.
