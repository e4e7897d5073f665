//! `vaubaan push receipt`.

use std::io::{IsTerminal, stdout};

use anyhow::Result;

use crate::{
    cli::{Client, Output, output, say},
    domain::{
        PushId,
        receipt::{Envelope, PolicyText},
    },
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  vaubaan push receipt 4kq0c8x1m2vb7t9d > receipt.json")]
pub(in crate::cli) struct Args {
    id: PushId,
    /// Print instead the policy whose SHA-256 is in the receipt
    #[arg(long)]
    policy: bool,
}

pub(super) async fn run(Args { id, policy }: Args, client: &Client, out: Output) -> Result<()> {
    if !policy {
        let receipt: Envelope = client.get(&format!("/pushes/{id}/receipt")).await?;
        output::raw(receipt.to_text().as_bytes());
        return Ok(());
    }
    let policy: PolicyText = client.get(&format!("/pushes/{id}/receipt/policy")).await?;
    // A terminal gets the text with its controls escaped, and a file gets it exactly.
    out.print(&policy, |policy| match stdout().is_terminal() {
        true => policy.text.lines().for_each(|line| say!("{line}")),
        false => output::raw(policy.text.as_bytes()),
    })
}
