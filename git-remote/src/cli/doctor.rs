//! `vaubaan doctor`: the settings, the missions' rules, the credential, what the gateway assumes of the forge,
//! and what the running gateway says.

mod gateway;
mod lock;

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
pub(super) use github_client::Probe;
use github_client::{Client, ProbeResult, Uses};
use tokio::time::timeout;

use super::output::{Output, say, table};
use crate::{
    domain::{Hosts, RepoAddress, RepoName, mission::PresetAdditions},
    server::{Server, inspect},
    settings::{self, CompareMode, ForgeSettings, Switch, Values},
};

/// Someone is waiting, and would rather see a failure than have it ridden out.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  vaubaan doctor --repo acme/app\n  vaubaan doctor --repo acme/scratch --write"
)]
pub(super) struct Args {
    /// Also check what the credential may do in this repository
    #[arg(long, value_name = "OWNER/REPO")]
    repo: Option<RepoAddress>,
    /// Also push to it, trying each behaviour that the gateway relies on. Use a scratch repository
    #[arg(long, requires = "repo")]
    write: bool,
}

impl Args {
    /// The checks that write nothing.
    pub fn of(repo: Option<RepoAddress>) -> Self {
        Self { repo, write: false }
    }
}

pub(super) async fn run(args: Args, values: &Values, out: Output) -> Result<ExitCode> {
    let probes = probe(&args, values).await;
    out.print(&probes, |probes| show(probes, &args))?;
    Ok(exit_code(&probes))
}

pub(super) async fn probe(args: &Args, values: &Values) -> Vec<Probe> {
    let ask_gateway = async {
        // `examine` reports an address that is wrong.
        let Ok(name) = repository(args, values) else { return Default::default() };
        gateway::probe(values, name.as_ref()).await
    };
    let (mut probes, of_gateway) = tokio::join!(examine(args, values), ask_gateway);
    probes.extend(of_gateway);
    probes
}

pub(super) fn exit_code(probes: &[Probe]) -> ExitCode {
    if any_failed(probes) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// Each stage runs only if nothing before it has failed.
async fn examine(args: &Args, values: &Values) -> Vec<Probe> {
    let connected =
        connect(values).and_then(|connected| Ok((connected, repository(args, values)?)));
    let ((client, uses), name) = match connected {
        Ok(connected) => connected,
        Err(error) => {
            return vec![Probe::new("settings", ProbeResult::Failed, format!("{error:#}"))];
        }
    };
    let mut probes = vec![Probe::new("settings", ProbeResult::Ok, "The settings are valid.")];
    let conflicts = settings::app_conflicts(values).into_iter();
    probes.extend(conflicts.map(|why| Probe::new("stored-app", ProbeResult::Warning, why)));
    probes.extend(probe_missions(values).await);
    let (forge, credential) =
        tokio::join!(client.probe_forge(uses.api), client.probe_credential(uses.api));
    probes.push(forge);
    if !any_failed(&probes) {
        probes.push(credential);
    }
    let Some(repository) = name.map(|name| client.repository(&name)) else {
        return probes;
    };
    if !any_failed(&probes) {
        probes.extend(repository.probe_access_for(uses).await);
    }
    let has_access = !any_failed(&probes);
    if has_access {
        probes.extend(lock::probe(values, repository.name()).await);
    }
    if args.write && has_access {
        // Without a database, or with one of an earlier release, there is no watcher to tell.
        let _ = timeout(PATIENCE, inspect::announce_probes(values, repository.name())).await;
        probes.extend(repository.probe_writes_for(uses).await);
    }
    if settings::posts_statuses(values).unwrap_or(false)
        && !any_failed(&probes)
        && let Some(api) = repository.api()
    {
        probes.push(api.probe_statuses().await);
    }
    probes
}

/// One warning for each active mission that lacks rules of its preset.
async fn probe_missions(values: &Values) -> Vec<Probe> {
    let probe = |result, detail: &str| Probe::new("mission-rules", result, detail);
    let Ok(Ok(lacking)) = timeout(PATIENCE, inspect::preset_additions(values)).await else {
        return vec![probe(
            ProbeResult::Skipped,
            "There is no database yet, or it cannot be read.",
        )];
    };
    if lacking.is_empty() {
        return vec![probe(ProbeResult::Ok, "No active mission lacks a rule of its preset.")];
    }
    let warning = |(name, additions): (_, PresetAdditions)| {
        let mut warning = probe(ProbeResult::Warning, &format!("{name}: {additions}"));
        warning.fix = Some(additions.command);
        warning
    };
    lacking.into_iter().map(warning).collect()
}

/// The client, and what the gateway would use of the forge.
fn connect(values: &Values) -> Result<(Client, Uses)> {
    let ForgeSettings { kind, has_api, compare } = ForgeSettings::read(values)?;
    let staging = values.required::<Switch>(&settings::STAGING)? == Switch::On;
    Server::check(values)?;
    let mut config = settings::github(values)?;
    config.patience = config.patience.min(PATIENCE);
    Ok((
        Client::for_forge(kind, config)?,
        Uses { api: has_api, compare: compare != CompareMode::Off, staging },
    ))
}

pub(super) fn repository(args: &Args, values: &Values) -> Result<Option<RepoName>> {
    let gateway = settings::public_url(values)?.or_else(|| super::client::gateway_url(values).ok());
    Ok(Hosts::new(settings::github_url(values)?, gateway.as_ref()).filter(args.repo.clone())?)
}

fn any_failed(probes: &[Probe]) -> bool {
    probes.iter().any(|probe| probe.result == ProbeResult::Failed)
}

pub(super) fn show(probes: &[Probe], args: &Args) {
    let rows = probes.iter().flat_map(|probe| {
        let result = match probe.result {
            ProbeResult::Ok => "ok",
            ProbeResult::Warning => "warning",
            ProbeResult::Failed => "FAILED",
            ProbeResult::Skipped => "skipped",
        };
        let fix = probe.fix.iter().map(|fix| [String::new(), String::new(), format!("Fix: {fix}")]);
        [[probe.check.into(), result.into(), probe.detail.clone()]].into_iter().chain(fix)
    });
    table(["CHECK", "RESULT", "DETAIL"], rows, "");
    say!();
    if any_failed(probes) {
        say!("Put right what failed, then run this again: later checks wait on earlier ones.");
    } else if args.repo.is_none() {
        say!("Nothing failed. Next: vaubaan doctor --repo OWNER/REPO");
    } else if !args.write {
        say!("Nothing failed. To try real pushes, add --write on a scratch repository.");
    } else {
        say!("Nothing failed.");
    }
}
