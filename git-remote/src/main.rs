//! `vaubaan`: a git remote that reviews. `docs/architecture.md` follows one push through these modules.

mod api;
mod audit;
mod cli;
mod console;
mod error;
mod gateway;
mod git;
mod ids;
mod lfs;
mod mcp;
mod missions;
mod notify;
mod people;
mod push;
mod server;
mod settings;
mod store;
mod text;
mod time;
mod token;

fn main() -> std::process::ExitCode {
    cli::main()
}
