//! `vaubaan audit`.

use std::process::ExitCode;

use super::Output;
use crate::settings::Values;

#[derive(clap::Subcommand)]
pub(super) enum Command {}

pub(super) async fn run(
    command: Command,
    _values: &Values,
    _out: Output,
) -> anyhow::Result<ExitCode> {
    match command {}
}
