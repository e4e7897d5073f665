//! `vaubaan push undo` and `vaubaan mission undo`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use pack_review::Oid;
use serde_json::json;

use super::{
    Client, Output,
    output::{agrees, table},
    say,
};
use crate::{
    clock,
    domain::{
        MissionName, PushId, Time,
        push::undo::{MissionUndo, RefUndo, Undo, UndoResult},
        time,
    },
};

#[derive(Args)]
pub(super) struct MissionArgs {
    name: MissionName,
    /// How far back: a duration such as 2h, or a time such as 2026-03-01T14:00Z (local time if it has no zone).
    /// Default: the mission's start
    #[arg(long, value_name = "TIME", value_parser = |text: &str| time::moment(text, clock::now()))]
    since: Option<Time>,
    /// Only say what would be restored
    #[arg(long)]
    dry_run: bool,
    /// Restore without asking
    #[arg(long, short, conflicts_with = "dry_run")]
    yes: bool,
}

pub(super) async fn push(
    id: &PushId,
    dry_run: bool,
    client: &Client,
    out: Output,
) -> Result<ExitCode> {
    report(
        &client.post(&format!("/pushes/{id}/undo"), &json!({ "dry_run": dry_run })).await?,
        dry_run,
        out,
    )
}

pub(super) async fn mission(args: MissionArgs, client: &Client, out: Output) -> Result<ExitCode> {
    let path = format!("/missions/{}/undo", args.name);
    let preview: Undo =
        client.post(&path, &MissionUndo { since: args.since, until: None, dry_run: true }).await?;
    if args.dry_run || !preview.refs.iter().any(|line| line.result == UndoResult::Planned) {
        return report(&preview, args.dry_run, out);
    }
    if !(args.yes && out.json) {
        report(&preview, true, out)?;
    }
    if !args.yes && (out.json || !agrees("Restore the planned refs?")?) {
        bail!("Nothing was restored. To restore these refs, run the command again with --yes.");
    }
    report(
        &client
            .post(&path, &MissionUndo { since: args.since, until: preview.until, dry_run: false })
            .await?,
        false,
        out,
    )
}

/// Fails unless every ref is, or in a preview would be, as it was before.
fn report(undo: &Undo, is_preview: bool, out: Output) -> Result<ExitCode> {
    let show = |id: Option<Oid>| id.map_or("(none)".to_owned(), |id| id.short());
    let row = |line: &RefUndo| {
        let result = format!("{} {}", line.result, line.reason.as_deref().unwrap_or_default());
        [line.repository.clone(), line.name.clone(), show(line.from), show(line.to), result]
    };
    let heads = ["REPOSITORY", "REF", "FROM", "BACK TO", "RESULT"];
    out.print(undo, |undo| {
        table(heads, undo.refs.iter().map(row), "Nothing landed in that time.");
        if let Some(left_out) = &undo.left_out {
            say!("{left_out} To undo everything, leave out --since.");
        }
        if let Some(later) = undo.about_later_work() {
            say!("{later} To undo that too, run the command again.");
        }
    })?;
    let is_whole = undo
        .refs
        .iter()
        .all(|line| matches!(line.result, UndoResult::Restored | UndoResult::Unchanged));
    Ok(if is_whole || is_preview { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
