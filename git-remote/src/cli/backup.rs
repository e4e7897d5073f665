//! `vaubaan backup` and `vaubaan restore`. They open the database itself, with the gateway's settings.

mod steps;

use std::{fs::File, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use super::{Output, new_file::NewFile, say};
use crate::{
    domain::{push::Push, text},
    server::backup,
    settings::{Layer, Values},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  vaubaan backup \"vaubaan-$(date +%F).backup\"")]
pub(super) struct BackupArgs {
    /// The file to make. It must not exist yet
    file: PathBuf,
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  VAUBAAN_DATABASE_URL=postgres://… vaubaan restore vaubaan-2026-03-01.backup"
)]
pub(super) struct RestoreArgs {
    /// What `vaubaan backup` wrote
    file: PathBuf,
}

pub(super) async fn backup(args: BackupArgs, values: &Values, out: Output) -> Result<()> {
    let name = args.file.display();
    let mut file = NewFile::start(&args.file, ".vaubaan-backup-")?;
    let summary = backup::back_up(values, &mut file.draft).await?;
    file.finish()?;
    out.print(&summary, |summary| say!("Wrote {} to {name}.", text::count(summary.rows, "row")))
}

/// `flags` are the common options of this command, which the printed ones need too.
pub(super) async fn restore(
    args: RestoreArgs,
    values: &Values,
    flags: &Layer,
    out: Output,
) -> Result<()> {
    let failed = || format!("nothing was restored from {}", args.file.display());
    let restored =
        backup::restore(values, File::open(&args.file).with_context(failed)?, failed).await?;
    let flags = flags
        .iter()
        .map(|(name, value)| format!(" --{} {}", name.replace('_', "-"), text::shell_word(value)));
    let steps = steps::after(&restored, &format!("vaubaan{}", String::from_iter(flags)));
    let (contents, summary) = (&restored.contents, &restored.contents.summary);
    let ids = |pushes: &[Push]| Vec::from_iter(pushes.iter().map(|push| push.id.clone()));
    let report = json!({
        "created_at": summary.created_at, "schema": summary.schema, "rows": summary.rows,
        "audit_key": restored.audit_key, "audit_signers": contents.signers,
        "held": ids(&contents.held), "landing": ids(&contents.landing), "paused": contents.paused,
        "steps": steps,
    });
    out.print(&report, |_| {
        say!("Restored {}, as of {}.", text::count(summary.rows, "row"), summary.created_at);
        say!("What was done since then is undone here, but not in the repositories. Fill in the words in capitals:");
        for (number, step) in (1..).zip(&steps) {
            say!();
            say!("{number}. {}", step.text);
            step.commands.iter().for_each(|command| say!("     {command}"));
        }
    })
}
