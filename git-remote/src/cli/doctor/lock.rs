//! Whether a repository's agent branches are locked, and whether they are watched.

use reqwest::Method;

use super::{PATIENCE, Probe, ProbeResult};
use crate::{
    cli::client::Client,
    domain::{
        RepoName,
        lock::{LockReport, LockState},
        watch::WatcherStatus,
    },
    server::lock::locks,
    settings::{GITHUB_APP_ID, Values, WatchSettings},
};

/// The checks `lock` and `watcher`.
pub(super) async fn probe(values: &Values, name: &RepoName) -> [Probe; 2] {
    let report = async { anyhow::Ok(locks(values, None)?.look(name, &[]).await?) };
    let (report, running) = tokio::join!(report, ask_gateway(values, name));
    let finds_leaks = match &running {
        Ok(running) if running.on => running.finds_leaks,
        _ => values.is_set(&GITHUB_APP_ID),
    };
    // The check `settings` has reported any that are wrong.
    let set = WatchSettings::read(values).ok().flatten().map(|it| it.status(finds_leaks));
    let watcher = match running {
        Ok(running) => Watcher {
            needs_restart: set.is_some_and(|it| it.summary() != running.summary()),
            status: running,
            is_running: true,
        },
        Err(_) => {
            Watcher { status: set.unwrap_or_default(), is_running: false, needs_restart: false }
        }
    };
    let lock = match &report {
        Ok(report) => of_lock(report, &watcher.status.branches),
        Err(error) => Probe::new("lock", ProbeResult::Skipped, format!("{error:#}")),
    };
    [lock, of_watcher(&watcher, report.ok().filter(|it| it.state != LockState::Unknown).as_ref())]
}

/// The running gateway's watcher, or else the one that the settings describe.
struct Watcher {
    status: WatcherStatus,
    is_running: bool,
    /// The settings describe another watcher than the one that runs.
    needs_restart: bool,
}

/// The check `gateway` reports a failure of this.
async fn ask_gateway(values: &Values, name: &RepoName) -> anyhow::Result<WatcherStatus> {
    let client = Client::new(values)?;
    let request = client.request(Method::GET, "/watcher").query(&[("repository", name)]);
    client.send(request.timeout(PATIENCE)).await
}

fn of_lock(report: &LockReport, watched: &[String]) -> Probe {
    let result = match report.state {
        LockState::Locked => ProbeResult::Ok,
        LockState::Blocking => ProbeResult::Failed,
        LockState::Unknown => return Probe::new("lock", ProbeResult::Skipped, &report.summary),
        LockState::Unlocked if report.holder().is_none() => {
            let why = "A lock needs an App, which `vaubaan github connect` makes.";
            return Probe::new("lock", ProbeResult::Skipped, format!("{} {why}", report.summary));
        }
        LockState::Unlocked | LockState::Altered => ProbeResult::Warning,
    };
    let mut probe = Probe::new("lock", result, &report.summary);
    let more = if report.lock.is_none() { watched } else { &[] };
    probe.fix = (result != ProbeResult::Ok).then(|| fix(report, more));
    probe
}

fn of_watcher(watcher: &Watcher, report: Option<&LockReport>) -> Probe {
    let Watcher { status, is_running, needs_restart } = watcher;
    let (mut warnings, mut remarks, mut next) = (status.gaps(), Vec::new(), None);
    if *needs_restart {
        warnings.push("The settings here differ. Restart the gateway with them.".to_owned());
    }
    if status.on && !is_running {
        remarks.push("That is by the settings, since no gateway answers.".to_owned());
    }
    if let Some(report) = report.filter(|_| !status.branches.is_empty()) {
        let unlocked = report.unlocked(&status.branches).join(", ");
        if unlocked.is_empty() {
            remarks.push("The lock covers all of that.".to_owned());
        } else {
            warnings.push(format!("Not locked, so a move is not stopped: {unlocked}."));
            next = Some(
                report
                    .lockable(&status.branches)
                    .map_or_else(|why| why.message, |_| fix(report, &status.branches)),
            );
        }
    }
    let result = match (warnings.is_empty(), status.on) {
        (false, _) => ProbeResult::Warning,
        (true, true) => ProbeResult::Ok,
        (true, false) => ProbeResult::Skipped,
    };
    let detail = [vec![status.summary()], remarks, warnings].concat().join(" ");
    let mut probe = Probe::new("watcher", result, detail);
    probe.fix = next;
    probe
}

fn fix(report: &LockReport, more: &[String]) -> String {
    match report.lockable(&[]) {
        Ok(_) => report.command(&report.suggestion(more)),
        Err(why) => why.message,
    }
}
