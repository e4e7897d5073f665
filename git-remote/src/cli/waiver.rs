//! `vaubaan waiver`. A waiver is given by `vaubaan push waive`.

use anyhow::Result;
use clap::Subcommand;
use reqwest::Method;
use serde_json::json;

use super::{Client, Output, output::table, say};
use crate::domain::{
    RepoAddress, WaiverId,
    waiver::{ListedWaiver, Waiver},
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// List waivers, newest first
    List {
        /// Only this repository's
        #[arg(long = "repo", value_name = "OWNER/REPO")]
        repository: Option<RepoAddress>,
    },
    /// Revoke a waiver. For its author, and for admins
    Revoke { id: WaiverId },
}

pub(super) async fn run(command: Command, client: &Client, out: Output) -> Result<()> {
    match command {
        Command::List { repository } => {
            let heads =
                ["WAIVER", "STATE", "BY", "CREATED", "REPOSITORY", "FINGERPRINT", "KIND", "PATH"];
            out.print(&list(client, repository.as_ref()).await?, |all| {
                table(heads, all.iter().map(row), "No waivers.")
            })
        }
        Command::Revoke { id } => {
            let revoked: Waiver = client.post(&format!("/waivers/{id}/revoke"), &json!({})).await?;
            let all = list(client, Some(&revoked.repository)).await?;
            out.print(&revoked, |Waiver { fingerprint, repository, .. }| {
                say!("Revoked waiver {id} of {fingerprint} in {repository}.");
                for ListedWaiver { waiver, state } in
                    all.iter().filter(|it| it.waiver.fingerprint == *fingerprint)
                {
                    say!(
                        "{} has waived it too: waiver {}, which is {state}.",
                        waiver.waived_by,
                        waiver.id
                    );
                }
            })
        }
    }
}

async fn list(
    client: &Client,
    repository: Option<&impl serde::Serialize>,
) -> Result<Vec<ListedWaiver>> {
    client.send(client.request(Method::GET, "/waivers").query(&[("repository", repository)])).await
}

fn row(ListedWaiver { waiver, state }: &ListedWaiver) -> [String; 8] {
    [
        waiver.id.to_string(),
        state.to_string(),
        waiver.waived_by.to_string(),
        waiver.created_at.to_string(),
        waiver.repository.to_string(),
        waiver.fingerprint.clone(),
        waiver.kind.clone(),
        waiver.path.as_ref().map_or("(a message)".to_owned(), ToString::to_string),
    ]
}
