//! `vaubaan bypass`.

use anyhow::Result;
use clap::Subcommand;
use pack_review::Oid;
use reqwest::Method;

use super::{Client, Output, one_of, output::Table, paged_list::PagedList, say};
use crate::{
    domain::{
        BypassIdPrefix, RepoAddress,
        bypass::{
            Acknowledge, Acknowledged, Bypass, BypassState, Earlier, ListedBypass, REPLACE_THE_KEY,
        },
        refs::short_name,
        watch::WatcherStatus,
    },
    operations::bypasses::MAX_LISTED,
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// List moves that went around the gateway, newest first
    #[command(after_help = "Example:\n  vaubaan bypass list --state open --repo acme/app")]
    List {
        /// Only those in this state
        #[arg(long, ignore_case = true, value_parser = one_of::<BypassState>())]
        state: Option<BypassState>,
        /// Only this repository's
        #[arg(long = "repo", value_name = "OWNER/REPO")]
        repository: Option<RepoAddress>,
        /// Only this branch's, or this full ref name's
        #[arg(long = "ref", value_name = "NAME")]
        name: Option<String>,
        /// At most this many. Default: 50, or all with --json
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Print only the ids
        #[arg(long, short)]
        quiet: bool,
    },
    /// Say that a bypass has been dealt with, so that its branch vouches for its commits again. For admins
    #[command(
        after_help = "Example:\n  vaubaan bypass acknowledge 7hq2 --earlier repository --note 'A release by hand'"
    )]
    Acknowledge {
        /// The bypass's id, or its start
        id: BypassIdPrefix,
        /// Also those that were reported before it: of the same ref, of the same repository, or all. Leaked credentials only if it is one
        #[arg(long, value_name = "WHICH", ignore_case = true, value_parser = one_of::<Earlier>())]
        earlier: Option<Earlier>,
        /// A word for the record
        #[arg(long, alias = "reason", value_name = "TEXT")]
        note: Option<String>,
    },
}

pub(super) async fn run(command: Command, client: &Client, out: Output) -> Result<()> {
    match command {
        Command::List { state, repository, name, limit, quiet } => {
            let limit = limit.unwrap_or(if out.json { usize::MAX } else { 50 });
            let request = || {
                let all = client.request(Method::GET, "/bypasses").query(&[("state", state)]);
                all.query(&[("repository", &repository)]).query(&[("ref", &name)])
            };
            let cursor: fn(&ListedBypass) -> &str = |it| &it.bypass.id;
            let list = PagedList { request, limit, page_size: MAX_LISTED, cursor };
            if quiet || out.json {
                let print_ids = |page: &[_]| page.iter().for_each(|it| say!("{}", cursor(it)));
                return list.print(client, out, print_ids).await.map(drop);
            }
            let (mut table, mut has_open_leak) = (Table::new(HEADS), false);
            let print_page = |page: &[ListedBypass]| {
                let bypasses = || page.iter().map(|it| &it.bypass);
                table.print(bypasses().map(row));
                has_open_leak |=
                    bypasses().any(|it| it.leaked_credential && it.acknowledged.is_none());
            };
            let count = list.print(client, out, print_page).await?;
            table.finish(match state.is_some() || repository.is_some() || name.is_some() {
                true => "No bypass matches. Names must be exact.",
                false => "No bypasses.",
            });
            if count == limit && limit > 0 {
                say!("These are the newest {limit}. For more, raise --limit.");
            }
            if has_open_leak {
                say!();
                say!("The gateway's GitHub credential has leaked. {REPLACE_THE_KEY}");
            }
            let watcher =
                client.request(Method::GET, "/watcher").query(&[("repository", &repository)]);
            let watcher: WatcherStatus = client.send(watcher).await?;
            say!("{}", watcher.summary());
            watcher.gaps().iter().for_each(|gap| say!("{gap}"));
            Ok(())
        }
        Command::Acknowledge { id, earlier, note } => {
            let wanted = Acknowledge { note, earlier, report: None };
            let done = client.post(&format!("/bypasses/{id}/acknowledge"), &wanted).await?;
            out.print(&done, print_acknowledged)
        }
    }
}

const HEADS: [&str; 8] = ["BYPASS", "STATE", "SEEN", "REPOSITORY", "REF", "OLD", "NEW", "ACTOR"];

fn row(bypass: &Bypass) -> [String; 8] {
    let id = |id: Option<Oid>| id.map_or("(none)".to_owned(), |id| id.short());
    let leaked = if bypass.leaked_credential { " (leaked credential)" } else { "" };
    [
        bypass.id.to_string(),
        bypass.state().to_string(),
        bypass.seen_at.to_string(),
        bypass.repository.to_string(),
        short_name(&bypass.name).to_owned(),
        id(bypass.old),
        id(bypass.new),
        format!("{}{leaked}", bypass.actor.as_deref().unwrap_or("(unknown)")),
    ]
}

fn print_acknowledged(done: &Acknowledged) {
    let bypass = &done.bypass.bypass;
    match (done.acknowledged_count, &bypass.acknowledged) {
        (0, Some(first)) => {
            say!("Bypass {} was already acknowledged, by {} at {}.", bypass.id, first.by, first.at)
        }
        (1, _) => say!("Acknowledged 1 bypass. {}.", bypass.line()),
        (count, _) => say!("Acknowledged {count} bypasses, up to {}.", bypass.id),
    }
    if done.still_open_count > 0 {
        say!(
            "{} does not vouch for all its commits yet. Open bypasses of it: {}. See: vaubaan bypass list --state open",
            short_name(&bypass.name),
            done.still_open_count
        );
    }
    if done.open_leak_count > 0 {
        say!("Moves made with a leaked credential that are still open: {}.", done.open_leak_count);
    }
    if bypass.leaked_credential {
        say!("Unless that has been dealt with: {REPLACE_THE_KEY}");
    }
}
