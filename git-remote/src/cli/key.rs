//! `vaubaan key`.

mod exchange;

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Subcommand;
use reqwest::Method;
use serde_json::json;

use super::{
    Client, Output,
    mission::checked_duration,
    output::{Table, table},
    paged_list::PagedList,
    say,
};
use crate::{
    domain::{KeyId, MissionName, mission::Validity},
    operations::missions::{IssuedKey, KeyView, MAX_KEYS_LISTED, NewKey, Rotation},
    settings::Values,
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Issue another key to a mission
    #[command(after_help = "Example:\n  vaubaan key issue fix-ci --expires 8h")]
    Issue {
        #[arg(value_name = "MISSION")]
        name: MissionName,
        /// How long the key lasts. It never outlasts its mission, which is the default
        #[arg(long, value_name = "DURATION", value_parser = checked_duration)]
        expires: Option<String>,
    },
    /// Start a mission from a template with a workload's OIDC token, and print its key
    Exchange(exchange::Args),
    /// List keys, newest first
    List {
        /// Only this mission's
        #[arg(long)]
        mission: Option<MissionName>,
        /// At most this many. Default: all
        #[arg(long, value_name = "N")]
        limit: Option<NonZeroUsize>,
    },
    /// Issue a new key in place of an old one, whose waiting pushes are cancelled unless it gets a grace
    Rotate {
        id: KeyId,
        /// Let the old key work this much longer, instead of revoking it now
        #[arg(long, value_name = "DURATION", value_parser = checked_duration)]
        grace: Option<String>,
    },
    /// Stop a key from working, and cancel its waiting pushes
    Revoke { id: KeyId },
}

pub(super) async fn run(command: Command, values: &Values, out: Output) -> Result<()> {
    let client = || Client::new(values);
    match command {
        Command::Exchange(args) => exchange::run(args, values, out).await,
        Command::Issue { name, expires } => out.print(
            &client()?.post(&format!("/missions/{name}/keys"), &NewKey { expires }).await?,
            print_issued,
        ),
        Command::List { mission, limit } => {
            let (client, mut table) = (client()?, Table::new(HEADS));
            let list = PagedList {
                request: || client.request(Method::GET, "/keys").query(&[("mission", &mission)]),
                limit: limit.map_or(usize::MAX, NonZeroUsize::get),
                page_size: MAX_KEYS_LISTED,
                cursor: |it: &KeyView| &it.id,
            };
            list.print(&client, out, |page| table.print(page.iter().map(row))).await?;
            if !out.json {
                table.finish(NONE);
            }
            Ok(())
        }
        Command::Rotate { id, grace } => out.print(
            &client()?.post(&format!("/keys/{id}/rotate"), &Rotation { grace }).await?,
            print_issued,
        ),
        Command::Revoke { id } => {
            let revoked: KeyView =
                client()?.post(&format!("/keys/{id}/revoke"), &json!({})).await?;
            out.print(&revoked, |key| say!("Revoked key {id} of mission {}.", key.mission))
        }
    }
}

fn print_issued(IssuedKey { view, key, replaced, cancelled_pushes, notes }: &IssuedKey) {
    say!(
        "Issued key {} to mission {}, until {}. It is shown this once:",
        view.id,
        view.mission,
        view.expires_at
    );
    say!("  {key}");
    notes.iter().for_each(|note| say!("{note}"));
    let Some(KeyView { id, state, expires_at, .. }) = replaced else { return };
    match (state, cancelled_pushes.is_empty()) {
        (Validity::Revoked, true) => say!("Revoked key {id}. It had no waiting push."),
        (Validity::Revoked, false) => say!("Revoked key {id}, and cancelled its waiting pushes:"),
        _ => say!("Key {id} ends at {expires_at}. No push was cancelled."),
    }
    cancelled_pushes.iter().for_each(|id| say!("  {id}"));
}

const HEADS: [&str; 5] = ["KEY", "MISSION", "STATE", "CREATED", "EXPIRES"];
const NONE: &str = "No keys.";

fn row(key: &KeyView) -> [String; 5] {
    [
        key.id.to_string(),
        key.mission.to_string(),
        key.state.to_string(),
        key.created_at.to_string(),
        format!("{}{}", key.expires_at, if key.in_grace { " (already rotated)" } else { "" }),
    ]
}

pub(super) fn print_list(keys: &[KeyView]) {
    table(HEADS, keys.iter().map(row), NONE);
}
