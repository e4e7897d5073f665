//! `vaubaan lock`: prints or makes the rule by which only the gateway may write agents' branches.

mod admin_token;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use reqwest::Method;
use secrecy::SecretString;

use super::{
    client::{Client, gateway_url},
    output::{Output, say},
};
use crate::{
    domain::{
        Hosts, RepoAddress,
        lock::{LockReport, LockState},
        text,
    },
    server::lock::{audit, locks},
    settings::{self, Values},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  vaubaan lock --repo acme/app                                  Say whether it is locked
  vaubaan lock --repo acme/app --branches 'agent/**'            Print the lock, and what it costs
  vaubaan lock --repo acme/app --branches 'agent/**' --apply
  gh auth token | vaubaan lock --repo acme/app --branches 'agent/**' --apply

Unless the gateway's own credential administers the repository, --apply asks for a token that does. \
The token is sent only to the forge's API, and is not stored.")]
pub(super) struct Args {
    /// The repository
    #[arg(long, value_name = "OWNER/REPO")]
    repo: RepoAddress,
    /// Globs of the branches to lock, with commas between them or the flag repeated. They replace those of the present lock
    #[arg(long, value_name = "GLOB", alias = "branch")]
    branches: Vec<String>,
    /// Create the lock at the forge, or update it
    #[arg(long, requires = "branches")]
    apply: bool,
    /// Read the admin's token for the forge from this file, and do not ask for it. Without --apply, look as that admin
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

pub(super) async fn run(args: Args, values: &Values, out: Output) -> Result<()> {
    let credential = [&settings::GITHUB_TOKEN, &settings::GITHUB_APP_ID, &settings::GITHUB_APP_KEY];
    let has_credential = credential.iter().any(|setting| values.is_set(setting));
    let gateway = gateway_url(values).ok();
    // This machine's credential and database may be those of another gateway than the one that is named.
    let is_named = values.is_set(&settings::URL);
    let is_local = !is_named && (has_credential || gateway.is_none());
    let planned = if is_local {
        let gateway = settings::public_url(values)?.or(gateway);
        let name = Hosts::new(settings::github_url(values)?, gateway.as_ref()).name(&args.repo)?;
        locks(values, None)?.look(&name, &args.branches).await?
    } else {
        ask_gateway(&args, &Client::new(values)?).await?
    };
    if !args.apply {
        let planned = match &args.token_file {
            Some(file) => {
                locks(values, Some(ask_for_token(Some(file), &planned, values)?))?
                    .look_as_admin(planned)
                    .await?
            }
            None => planned,
        };
        out.print(&planned, show_plan)?;
        let is_blocking = planned.state == LockState::Blocking && planned.ruleset.is_none();
        ensure!(!is_blocking, "The lock keeps the gateway out. Apply it again.");
        return Ok(());
    }
    let token = match &args.token_file {
        None if is_local && planned.app_may_administer => None,
        file => Some(ask_for_token(file.as_deref(), &planned, values)?),
    };
    let report = locks(values, token)?.apply(planned).await?;
    if !report.changes.is_empty() && (is_named || audit(values, &report).await.is_err()) {
        eprintln!(
            "note: the gateway's audit log lacks this change. It has those that are made where its database can be \
             written, with VAUBAAN_URL unset."
        );
    }
    out.print(&report, show_applied)
}

fn ask_for_token(
    file: Option<&Path>,
    planned: &LockReport,
    values: &Values,
) -> Result<SecretString> {
    let (host, forge) = (settings::github_url(values)?, planned.forge);
    // The gateway's answer must not choose where the token goes.
    ensure!(
        planned.repository_url
            == format!("{}/{}", host.as_str().trim_end_matches('/'), planned.repository),
        "The gateway's repository is {}, but your token would go to {host} . Set VAUBAAN_GITHUB_URL to the \
         gateway's {forge}.",
        planned.repository_url
    );
    ensure!(
        settings::forge_kind(values)? == forge,
        "The gateway's forge is {forge}. Set VAUBAAN_FORGE={}.",
        forge.as_str()
    );
    let api = settings::web_url(values, &settings::GITHUB_API_URL)?.unwrap_or(host);
    admin_token::read(file, planned, &api)
}

async fn ask_gateway(args: &Args, client: &Client) -> Result<LockReport> {
    let repository = args.repo.to_string();
    let branches = args.branches.iter().map(|it| ("branches", it));
    let query = Vec::from_iter(branches.chain([("repository", &repository)]));
    client.send(client.request(Method::GET, "/lock").query(&query)).await
}

/// Standard output gets only the ruleset, so that it can be saved or piped.
fn show_plan(report: &LockReport) {
    let Some(ruleset) = &report.ruleset else { return show_state(report) };
    format!("{ruleset:#}").lines().for_each(|line| say!("{line}"));
    let words = &report.forge.traits().lock;
    let changes = match report.changes.is_empty() {
        true => vec![String::new(), "The lock has these branches already.".into()],
        false => list(&format!("This {}", words.noun), &report.changes),
    };
    let next = [
        String::new(),
        match words.import_page {
            Some(_) => format!(
                "Nothing was changed. Import the {} at {}, or run:",
                words.noun, report.forge
            ),
            None => "Nothing was changed. To make the lock, run:".into(),
        },
        format!("  {}", report.command(&report.branches)),
    ];
    let now = [String::new(), format!("{}: {}", report.repository, report.summary)];
    for line in
        now.into_iter().chain(changes).chain(list("What a lock costs", &report.costs)).chain(next)
    {
        eprintln!("{}", text::plain(line));
    }
}

fn show_state(report: &LockReport) {
    say!("{}: {}", report.repository, report.summary);
    match (&report.lock, report.lockable(&[])) {
        (Some(lock), _) => {
            say!("{}", lock.url);
            if report.state != LockState::Locked {
                say!("To repair it: {}", report.command(&report.suggestion(&[])));
            }
        }
        (None, Ok(_)) if report.state == LockState::Unknown => {}
        (None, Ok(_)) => {
            say!("Next: vaubaan lock --repo {} --branches 'agent/**'", report.repository)
        }
        (None, Err(why)) => say!("{why}"),
    }
}

fn show_applied(report: &LockReport) {
    show_state(report);
    if report.changes.is_empty() {
        return say!("Nothing was changed: the lock was like this already.");
    }
    let lines = [list("This change", &report.changes), list("What a lock costs", &report.costs)];
    lines.concat().iter().for_each(|line| say!("{line}"));
}

/// An empty line, a heading and its items.
fn list(heading: &str, items: &[String]) -> Vec<String> {
    let items = items.iter().map(|item| format!("  - {item}"));
    [String::new(), format!("{heading}:")].into_iter().chain(items).collect()
}
