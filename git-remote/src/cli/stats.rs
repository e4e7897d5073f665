//! `vaubaan stats`.

use anyhow::Result;
use reqwest::Method;

use super::{Client, Output, labels::LabelFilter, output::table, say};
use crate::domain::{
    MissionName, RepoAddress,
    stats::{DEFAULT_SINCE, RuleStats, Stats},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  vaubaan stats --since 30d --label team=payments")]
pub(super) struct Args {
    /// How long ago, like 12h or 30d, or a date or time in UTC
    #[arg(long, value_name = "TIME", default_value = DEFAULT_SINCE)]
    since: String,
    /// Only this repository's pushes
    #[arg(long = "repo", value_name = "OWNER/REPO")]
    repository: Option<RepoAddress>,
    /// Only this mission's pushes
    #[arg(long)]
    mission: Option<MissionName>,
    #[command(flatten)]
    labels: LabelFilter,
}

pub(super) async fn run(args: Args, client: &Client, out: Output) -> Result<()> {
    let request = client.request(Method::GET, "/stats").query(&[("since", args.since)]);
    let request =
        request.query(&[("repository", args.repository)]).query(&[("mission", args.mission)]);
    out.print(&client.send(request.query(&args.labels.read()?.to_query())).await?, show)
}

fn show(stats: &Stats) {
    let counts = stats.pushes.iter().filter(|(_, count)| **count > 0);
    let counts = Vec::from_iter(counts.map(|(state, count)| format!("{count} {state}")));
    match stats.total() {
        0 => return say!("No pushes since {}.", stats.since),
        1 => say!("1 push since {}: {}.", stats.since, counts.join(", ")),
        all => say!("{all} pushes since {}: {}.", stats.since, counts.join(", ")),
    }
    say!();
    let heads =
        ["RULE", "HELD", "APPROVED", "REJECTED", "WAITING", "SHARE APPROVED", "MEDIAN WAIT"];
    table(heads, stats.rules.iter().map(row), "No rule held a push.");
    let advice = Vec::from_iter(stats.rules.iter().filter_map(RuleStats::advice));
    if !advice.is_empty() {
        say!();
    }
    advice.iter().for_each(|line| say!("{line}"));
}

fn row(rule: &RuleStats) -> [String; 7] {
    let [held, approved, rejected, waiting] =
        [rule.held, rule.approved, rule.rejected, rule.waiting].map(|count| count.to_string());
    let [share, wait] = [rule.share_approved(), rule.wait()].map(|it| it.unwrap_or("-".to_owned()));
    [rule.rule.clone(), held, approved, rejected, waiting, share, wait]
}
