//! `vaubaan prune`.

use std::io::IsTerminal;

use anyhow::{Context, Result};

use super::{Client, Output, say};
use crate::domain::retention::{PruneRequest, Pruning};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  vaubaan prune --before 90d --dry-run\n\n\
    Approvals, rejections, undo, `why`, `stats` and receipts keep working. It is safe to interrupt.")]
pub(super) struct Args {
    /// Only pushes that ended before this date or time, in UTC unless it has a zone; or how long ago, such as 90d
    #[arg(long, value_name = "TIME")]
    before: String,
    /// Only say what would be pruned
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn run(
    Args { before, dry_run }: Args,
    client: &Client,
    out: Output,
) -> Result<()> {
    let mut all: Pruning =
        client.post("/prune", &PruneRequest { before, dry_run, after: None }).await?;
    while let Some(after) = all.next.clone() {
        if std::io::stderr().is_terminal() {
            eprintln!("{} so far\u{2026}", all.pushes);
        }
        let request = PruneRequest { before: all.before.into(), dry_run, after: Some(after) };
        let later = client.post("/prune", &request).await;
        all.add(later.context("pruning stopped before its end, and is safe to run again")?);
    }
    out.print(&all, |all| all.sentences().iter().for_each(|sentence| say!("{sentence}")))
}
