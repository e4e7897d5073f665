//! `vaubaan user` and `vaubaan login`.

use super::{Client, Output};

#[derive(clap::Subcommand)]
pub(super) enum Command {}

#[derive(clap::Args)]
pub(super) struct LoginArgs {}

pub(super) async fn run(command: Command, _client: &Client, _out: Output) -> anyhow::Result<()> {
    match command {}
}

pub(super) async fn login(_args: LoginArgs, _client: &Client, _out: Output) -> anyhow::Result<()> {
    anyhow::bail!("this build has no such command")
}
