//! `vaubaan policy`.

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(super) enum Command {}

pub(super) fn run(command: Command, _json: bool) -> anyhow::Result<ExitCode> {
    match command {}
}
