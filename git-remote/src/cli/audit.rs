//! `vaubaan audit`.

use std::{fs::File, io::BufReader, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Client, Output,
    output::{self, table},
    say,
};
use crate::{
    domain::{
        MissionName, NamePart, PersonName, PushIdPrefix, RepoAddress, RepoPart,
        audit::{self, PublicKey, Verified},
        receipt,
    },
    operations::audit::EntryView,
    settings::Values,
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// List entries, newest first
    #[command(after_help = "Example:\n  vaubaan audit list --mission fix-ci --action push.landed")]
    List(Box<Listing>),
    /// Print the whole log as JSON Lines, ending with a signed checkpoint
    #[command(after_help = "Example:\n  vaubaan audit export > audit.jsonl")]
    Export,
    /// Check an export, offline
    #[command(
        after_help = "Example:\n  vaubaan audit verify audit.jsonl --key \"$(cat audit.pub)\""
    )]
    Verify(VerifyArgs),
    /// Print the public key that verifies this gateway's checkpoints and receipts
    #[command(after_help = "Example:\n  vaubaan audit key > audit.pub")]
    Key {
        /// Print it as PEM, which cosign and OpenSSL read
        #[arg(long)]
        pem: bool,
    },
}

#[derive(Args, Serialize)]
pub(super) struct Listing {
    /// Only this mission's
    #[arg(long)]
    mission: Option<MissionName>,
    /// Only those of missions with this in their name. A whole name means only that one
    #[arg(long, value_name = "TEXT")]
    mission_part: Option<NamePart>,
    /// Only this repository's
    #[arg(long = "repo", value_name = "OWNER/REPO")]
    repository: Option<RepoAddress>,
    /// Only those of repositories with this in their name. A whole name means only that one
    #[arg(long = "repo-part", value_name = "TEXT")]
    repository_part: Option<RepoPart>,
    /// Only this push's. The start of its id will do
    #[arg(long, value_name = "ID")]
    push: Option<PushIdPrefix>,
    /// Only this action, such as push.held
    #[arg(long)]
    action: Option<String>,
    /// Only those of actions with this in their name. A whole name means only that one
    #[arg(long, value_name = "TEXT")]
    action_part: Option<NamePart>,
    /// Only what this person did, and what concerns them
    #[arg(long, value_name = "NAME")]
    person: Option<PersonName>,
    /// Only those of people with this in their name. A whole name means only that one
    #[arg(long, value_name = "TEXT")]
    person_part: Option<NamePart>,
    /// Only from this date or time on, in UTC unless it has a zone; or how long ago, such as 2h
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only up to this date or time. A date includes its whole day
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Start below this entry, for the next page
    #[arg(long, value_name = "ENTRY")]
    before: Option<i64>,
    /// How many to list, at most 1,000
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
}

#[derive(Args)]
pub(super) struct VerifyArgs {
    /// What `audit export` printed
    file: PathBuf,
    /// Trust only these signers, as `audit key` printed them. Repeat it for each replica's key
    #[arg(long = "key", value_name = "PUBLIC_KEY", value_delimiter = ',')]
    keys: Vec<PublicKey>,
    /// Let this `audit.diverged` entry pass, because you know why the log was taken back
    #[arg(long, value_name = "ENTRY")]
    accept_divergence: Vec<i64>,
}

pub(super) async fn run(command: Command, values: &Values, out: Output) -> Result<ExitCode> {
    match command {
        Command::List(listing) => {
            let client = Client::new(values)?;
            let request = client.request(Method::GET, "/audit").query(&listing);
            out.print(&client.send::<Vec<_>>(request).await?, |entries| print_list(entries))?;
        }
        Command::Export => export(&Client::new(values)?).await?,
        Command::Verify(args) => return verify(&args, out),
        Command::Key { pem } => {
            let key: Value = Client::new(values)?.get("/audit/key").await?;
            let public: PublicKey = (key["public_key"].as_str().and_then(|it| it.parse().ok()))
                .context(
                    "The gateway's answer has no key. Use the gateway's version of vaubaan.",
                )?;
            out.print(&key, |_| match pem {
                true => output::raw(receipt::to_pem(&public).as_bytes()),
                false => say!("{public}"),
            })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn print_list(entries: &[EntryView]) {
    let cell = |text: &Option<String>| text.as_deref().unwrap_or("-").to_owned();
    let row = |entry: &EntryView| {
        [
            entry.seq.to_string(),
            entry.at.to_string(),
            entry.actor.clone(),
            entry.action.clone(),
            cell(&entry.mission),
            cell(&entry.repository),
            cell(&entry.push),
            entry.concerns.as_deref().unwrap_or("-").to_owned(),
        ]
    };
    let heads = ["ENTRY", "TIME", "ACTOR", "ACTION", "MISSION", "REPOSITORY", "PUSH", "CONCERNS"];
    table(heads, entries.iter().map(row), "No entries.");
}

async fn export(client: &Client) -> Result<()> {
    let mut answer = client.response(client.request(Method::GET, "/audit/export")).await?;
    while let Some(chunk) = answer.chunk().await.context("the export was cut off; run it again")? {
        output::raw(&chunk);
    }
    Ok(())
}

fn verify(args: &VerifyArgs, out: Output) -> Result<ExitCode> {
    let name = args.file.display();
    let file = File::open(&args.file).with_context(|| format!("cannot read {name}"))?;
    let outcome = audit::verify(BufReader::new(file), &args.keys, &args.accept_divergence);
    let report = json!({ "ok": outcome.is_ok(), "log": outcome.as_ref().ok(), "fault": outcome.as_ref().err() });
    out.print(&report, |_| outcome.iter().for_each(print_verified))?;
    outcome.with_context(|| name.to_string())?;
    Ok(ExitCode::SUCCESS)
}

fn print_verified(log: &Verified) {
    say!(
        "Entries 1 to {} are whole and in order, as exported at {}.",
        log.entries,
        log.exported_at
    );
    log.public_keys.iter().for_each(|key| say!("Signed by {key}"));
    if log.trusted {
        say!("Every signature is by a key that you gave.");
    } else {
        say!(
            "No --key was given, so this proves only that the file agrees with itself: anyone could have"
        );
        say!(
            "rewritten it and signed it anew. Give the key that `vaubaan audit key` prints to rule that out."
        );
    }
}
