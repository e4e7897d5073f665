//! `vaubaan audit`.

mod archive;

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
        audit::{PublicKey, Verified, Verifier},
        receipt,
        retention::RetentionStatus,
    },
    operations::audit::EntryView,
    settings::Values,
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// List entries, newest first
    #[command(after_help = "Example:\n  vaubaan audit list --mission fix-ci --action push.landed")]
    List(Box<Listing>),
    /// Print every entry that is not archived as JSON Lines, ending with a signed checkpoint
    #[command(after_help = "Example:\n  vaubaan audit export > audit.jsonl")]
    Export,
    /// Move old entries out of the log, to a signed file that still verifies together with the rest
    Archive(archive::Args),
    /// Check an export, an archive, or all of them together, offline
    #[command(
        after_help = "Examples:\n  vaubaan audit verify audit.jsonl --key \"$(cat audit.pub)\"\n  \
        vaubaan audit verify audit-2025.jsonl audit-2026.jsonl audit.jsonl --key \"$(cat audit.pub)\""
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
    /// What `audit archive` wrote, oldest first, and then what `audit export` printed
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Let several files start after entry 1, because the oldest archives are not at hand
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    signers: Signers,
}

/// What a log is checked against.
#[derive(Args)]
struct Signers {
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
            // A gateway from before archiving has no such route.
            if !out.json
                && let Ok(status) = client.get::<RetentionStatus>("/retention").await
                && let Some(note) = status.archive_note()
            {
                eprintln!("{note}");
            }
        }
        Command::Export => export(&Client::new(values)?).await?,
        Command::Archive(args) => archive::run(args, &Client::new(values)?, out).await?,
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
    let mut verifier = Verifier::new(&args.signers.keys, &args.signers.accept_divergence);
    let mut read = Ok(());
    for path in &args.files {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        read = verifier.read(BufReader::new(file)).map_err(|fault| (path, fault));
        if read.is_err() {
            break;
        }
    }
    // What is found only at the end is that the first file is not the log's first.
    let finish = |()| verifier.finish(args.partial).map_err(|fault| (&args.files[0], fault));
    let outcome =
        read.and_then(finish).map_err(|(path, fault)| (path.display().to_string(), fault));
    let (file, fault) = outcome.as_ref().err().map(|(file, fault)| (file, fault)).unzip();
    let report = json!({ "ok": outcome.is_ok(), "log": outcome.as_ref().ok(), "fault": fault, "file": file });
    out.print(&report, |_| outcome.iter().for_each(print_verified))?;
    outcome.map_err(|(file, fault)| anyhow::Error::new(fault).context(file))?;
    Ok(ExitCode::SUCCESS)
}

fn print_verified(log: &Verified) {
    let Verified { first, last, exported_at, .. } = log;
    let how = if log.is_archive { "archived" } else { "exported" };
    say!("Entries {first} to {last} are whole and in order, as {how} at {exported_at}.");
    if *first > 1 {
        say!(
            "Entries 1 to {} are in archives that were not given, and were not checked.",
            first - 1
        );
    }
    if log.is_archive {
        say!(
            "The log goes on after entry {last}. To check the rest, also give the later archives and an export."
        );
    }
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
