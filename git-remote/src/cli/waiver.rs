//! `vaubaan waiver`. A waiver is given by `vaubaan push waive`.

use anyhow::Result;
use clap::Subcommand;
use reqwest::Method;
use serde_json::json;

use super::{Client, Output, output::table, say};
use crate::domain::{RepoName, WaiverId, waiver::Waiver};

#[derive(Subcommand)]
pub(super) enum Command {
    /// List waivers, newest first
    List {
        /// Only this repository's
        #[arg(long = "repo", value_name = "OWNER/REPO")]
        repository: Option<RepoName>,
    },
    /// Revoke a waiver, so that its secret is found again. For its author, and for admins
    Revoke { id: WaiverId },
}

pub(super) async fn run(command: Command, client: &Client, out: Output) -> Result<()> {
    match command {
        Command::List { repository } => {
            let request =
                client.request(Method::GET, "/waivers").query(&[("repository", repository)]);
            let heads = ["WAIVER", "REPOSITORY", "KIND", "PATH", "FINGERPRINT", "BY", "CREATED"];
            out.print(&client.send::<Vec<_>>(request).await?, |all| {
                table(heads, all.iter().map(row), "No waivers.")
            })
        }
        Command::Revoke { id } => {
            let revoked: Waiver = client.post(&format!("/waivers/{id}/revoke"), &json!({})).await?;
            out.print(&revoked, |it| {
                say!("Revoked waiver {id} of {} in {}.", it.fingerprint, it.repository)
            })
        }
    }
}

fn row(waiver: &Waiver) -> [String; 7] {
    [
        waiver.id.to_string(),
        waiver.repository.to_string(),
        waiver.kind.clone(),
        waiver.path.as_ref().map_or("(a message)".to_owned(), ToString::to_string),
        waiver.fingerprint.clone(),
        format!("{}{}", waiver.waived_by, if waiver.void { " (void)" } else { "" }),
        waiver.created_at.to_string(),
    ]
}
