//! `vaubaan backup` and `vaubaan restore`.

use super::Output;
use crate::settings::Values;

#[derive(clap::Args)]
pub(super) struct BackupArgs {}

#[derive(clap::Args)]
pub(super) struct RestoreArgs {}

pub(super) async fn backup(
    _args: BackupArgs,
    _values: &Values,
    _out: Output,
) -> anyhow::Result<()> {
    anyhow::bail!("this build has no such command")
}

pub(super) async fn restore(
    _args: RestoreArgs,
    _values: &Values,
    _out: Output,
) -> anyhow::Result<()> {
    anyhow::bail!("this build has no such command")
}
