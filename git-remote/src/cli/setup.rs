//! `vaubaan setup`.

use super::Output;
use crate::settings::Values;

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_args: Args, _values: &Values, _out: Output) -> anyhow::Result<()> {
    anyhow::bail!("this build has no such command")
}
