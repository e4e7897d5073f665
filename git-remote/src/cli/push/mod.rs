//! `vaubaan push`, `pause` and `resume`.

mod diff;
mod receipt;
mod show;
mod wait;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{
    Subcommand,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};
use reqwest::Method;
use serde_json::json;
use strum::VariantNames;

use super::{
    Client, Output,
    labels::{self, LabelFilter},
    output::Table,
    paged_list::PagedList,
    say, undo,
};
use crate::{
    domain::{
        MissionName, NamePart, Pause, PushId, RepoAddress, RepoPart,
        push::{Ballot, PushView, Status},
        refs::short_name,
    },
    operations::push::MAX_LISTED,
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// List pushes, newest first
    #[command(after_help = "Example:\n  vaubaan push list --state held --repo acme/app")]
    List {
        /// Only those in this state
        #[arg(long, ignore_case = true, value_parser = state())]
        state: Option<Status>,
        /// Only this mission's
        #[arg(long)]
        mission: Option<MissionName>,
        /// Only those of missions with this in their name. A whole name means only that one
        #[arg(long, value_name = "TEXT")]
        mission_part: Option<NamePart>,
        /// Only those to this repository
        #[arg(long = "repo", value_name = "OWNER/REPO")]
        repository: Option<RepoAddress>,
        /// Only those of repositories with this in their name. A whole name means only that one
        #[arg(long = "repo-part", value_name = "TEXT")]
        repository_part: Option<RepoPart>,
        #[command(flatten)]
        labels: LabelFilter,
        /// At most this many. Default: 50, or all with --json
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Print only the ids
        #[arg(long, short)]
        quiet: bool,
    },
    /// Show a push: its findings, commits and diff
    Show {
        id: PushId,
        /// Print every ref, every file and every version in passing, with long lines whole
        #[arg(long)]
        all: bool,
    },
    /// Show what a push does to its refs, and the diff of every file
    #[command(after_help = "Example:\n  vaubaan push diff 4kq0c8x1m2vb7t9d --ref main")]
    Diff {
        id: PushId,
        #[command(flatten)]
        choice: diff::Choice,
    },
    /// Print a landed push's signed receipt, which `vaubaan verify` checks
    Receipt(receipt::Args),
    /// Wait until a push has ended, and exit 0 only if it landed
    Wait(wait::Args),
    /// Approve a held push, and wait for it to land
    Approve {
        id: PushId,
        /// A word for the record
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// The digest that `push show` printed. The vote is refused if the push's pull request has changed since
        #[arg(long)]
        digest: Option<String>,
    },
    /// Reject a held push
    #[command(
        after_help = "Example:\n  vaubaan push reject 4kq0c8x1m2vb7t9d --reason 'Pin the action to a commit.'"
    )]
    Reject {
        id: PushId,
        /// What the agent should change
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Withdraw a waiting push without judging it
    Cancel { id: PushId },
    /// Declare one secret finding harmless in the push's repository, wherever you may decide on it
    Waive { id: PushId, fingerprint: String },
    /// Restore the refs that a push moved, unless they have moved since
    Undo {
        id: PushId,
        /// Only say what would be restored
        #[arg(long)]
        dry_run: bool,
    },
    /// Stop keeping the old tips of a force push or delete
    DropRestorePoints { id: PushId },
}

/// Reads a state. Lists show the word `undone`, which is no state, so that word gets advice.
fn state() -> impl TypedValueParser<Value = Status> {
    let words = Status::VARIANTS.iter().map(PossibleValue::new);
    let advice = "An undone push keeps the state landed. Use --state landed: that list marks each one as undone.";
    PossibleValuesParser::new(words.chain([PossibleValue::new("undone").hide(true)]))
        .try_map(move |word| word.parse().map_err(|_| advice))
}

pub(super) async fn run(command: Command, client: &Client, out: Output) -> Result<ExitCode> {
    match command {
        Command::List {
            state,
            mission,
            mission_part,
            repository,
            repository_part,
            labels,
            limit,
            quiet,
        } => {
            let filter = json!({
                "state": state, "mission": mission, "mission_part": mission_part,
                "repository": repository, "repository_part": repository_part,
            });
            let limit = limit.unwrap_or(if out.json { usize::MAX } else { 50 });
            let given = filter.as_object().into_iter().flatten();
            let given = Vec::from_iter(given.filter(|(_, value)| !value.is_null()));
            let labels = labels.read()?.to_query();
            let request = || client.request(Method::GET, "/pushes").query(&given).query(&labels);
            let list =
                PagedList { request, limit, page_size: MAX_LISTED, cursor: |it: &PushView| &it.id };
            let mut table = Table::new(HEADS);
            let print_page = |page: &[PushView]| match quiet {
                true => page.iter().for_each(|record| say!("{}", record.id)),
                false => table.print(page.iter().map(row)),
            };
            let count = list.print(client, out, print_page).await?;
            if !quiet && !out.json {
                table.finish("No pushes.");
                if count == limit {
                    eprintln!("These are the newest {limit}. For more, raise --limit.");
                }
            }
        }
        Command::Show { id, all } => {
            let record = client.get(&format!("/pushes/{id}")).await?;
            out.print(&record, show::print_record)?;
            if !out.json {
                diff::print(client, &record, &diff::Choice::of_show(all)).await?;
                show::print_approval_command(&record);
            }
        }
        Command::Diff { id, choice } => diff::run(client, &id, choice, out).await?,
        Command::Receipt(args) => receipt::run(args, client, out).await?,
        Command::Wait(args) => return wait::run(&args, client, out).await,
        Command::Approve { id, reason, digest } => {
            let record = client
                .post(&format!("/pushes/{id}/approve"), &Ballot { reason, updates_digest: digest })
                .await?;
            out.print(&record, print_approved)?;
            explain_unless_landed(&record)?;
        }
        Command::Reject { id, reason } => {
            let ballot = Ballot { reason: Some(reason), ..Ballot::default() };
            let record: PushView = client.post(&format!("/pushes/{id}/reject"), &ballot).await?;
            out.print(&record, |_| {
                say!(
                    "Rejected push {id}. The agent reads your reason when it waits or pushes again."
                )
            })?;
        }
        Command::Cancel { id } => {
            let record: PushView = client.post(&format!("/pushes/{id}/cancel"), &json!({})).await?;
            out.print(&record, |_| say!("Cancelled push {id}."))?;
        }
        Command::Waive { id, fingerprint } => {
            let record: PushView = client
                .post(&format!("/pushes/{id}/waive"), &json!({ "fingerprint": fingerprint }))
                .await?;
            out.print(&record, |record| {
                say!("Waived {fingerprint} in {}. {}", record.repository, record.after_waivers())
            })?;
        }
        Command::Undo { id, dry_run } => return undo::push(&id, dry_run, client, out).await,
        Command::DropRestorePoints { id } => {
            let record: PushView = client
                .send(client.request(Method::DELETE, &format!("/pushes/{id}/restore-points")))
                .await?;
            out.print(&record, |_| say!("Dropped the restore points of push {id}."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

const HEADS: [&str; 8] =
    ["PUSH", "STATE", "PUSHED", "MISSION", "REPOSITORY", "REFS", "RULES", "LABELS"];

fn row(record: &PushView) -> [String; 8] {
    let first = record.updates.first().map_or("", |update| short_name(&update.name));
    let more = record.update_count.saturating_sub(1);
    [
        record.id.to_string(),
        match record.code.filter(|code| code.to_string() != record.state.to_string()) {
            Some(code) => format!("{} ({code})", record.state),
            None => record.shown_state(),
        },
        record.created_at.to_string(),
        record.mission.to_string(),
        record.repository.clone(),
        if more > 0 { format!("{first} +{more}") } else { first.to_owned() },
        record.rules().join(", "),
        labels::cell(&record.labels),
    ]
}

fn print_approved(record: &PushView) {
    match record.state {
        Status::Landed => {
            say!("Approved push {}, and it has landed in {}.", record.id, record.repository);
            show::print_updates(record);
            show::print_pull_request(record);
        }
        Status::Held => {
            say!("Approved push {}. More approvals are due:", record.id);
            show::print_requirements(record);
        }
        _ => {}
    }
}

fn explain_unless_landed(record: &PushView) -> Result<()> {
    let PushView { id, state, reason, messages, url, .. } = record;
    let why = reason.iter().chain(messages).map(String::as_str).collect::<Vec<_>>().join("\n");
    match state {
        Status::Landed | Status::Held => Ok(()),
        Status::Landing => bail!(
            "Push {id} is approved, but has not landed yet. The gateway keeps trying; \
             follow it with `vaubaan push wait {id}`, or at {url} {why}"
        ),
        _ => bail!("Push {id} did not land ({state}). {why}"),
    }
}

pub(super) async fn pause(
    paused: bool,
    reason: Option<String>,
    client: &Client,
    out: Output,
) -> Result<()> {
    let now: Pause =
        client.send(client.request(Method::PUT, "/pause").json(&Pause { paused, reason })).await?;
    out.print(&now, |now| match now.paused {
        true => {
            say!("All pushes are paused. Fetches and undo still work. To go on: vaubaan resume")
        }
        false => say!("Pushes are taken again."),
    })
}
