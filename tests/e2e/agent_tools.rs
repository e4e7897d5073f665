//! What an agent is given beside git: `vaubaan setup`, and the tools at `/mcp`.

mod agents;
mod mcp;
mod rewriting;
mod setup;
mod the_loop;

pub(crate) use mcp::Tools;
pub(crate) use setup::{files_with, setup};
