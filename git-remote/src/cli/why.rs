//! `vaubaan why`.

use std::process::ExitCode;

use anyhow::Result;
use reqwest::Method;

use super::{Client, Output, output::table, say};
use crate::domain::{
    RepoAddress,
    why::{CommitPrefix, OtherPush, Why},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  vaubaan why 4f2a9c1 --repo acme/app\n\n\
    It exits with 1 if the gateway did not land the commit.")]
pub(super) struct Args {
    /// Any commit that a push brought: its id, or the first 4 digits or more
    commit: CommitPrefix,
    /// Where to look. Default: in every repository that you may see
    #[arg(long = "repo", value_name = "OWNER/REPO")]
    repository: Option<RepoAddress>,
}

pub(super) async fn run(args: Args, client: &Client, out: Output) -> Result<ExitCode> {
    let request = client.request(Method::GET, "/why").query(&[("commit", args.commit)]);
    let why: Why = client.send(request.query(&[("repository", args.repository)])).await?;
    out.print(&why, show)?;
    Ok(if why.landed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn show(why: &Why) {
    let place = why.repository.as_ref().map(|repository| format!(" in {repository}"));
    say!("Commit {}{}", why.commit, place.unwrap_or_default());
    say!("{}", why.verdict());
    if let (Some(at), Some(mission), Some(url)) = (why.landed_at, &why.mission, &why.url) {
        say!();
        say!("Landed    {at} on {}", why.name.as_deref().unwrap_or("a tag"));
        say!("Mission   {mission}");
        if !why.labels.is_empty() {
            say!("Labels    {}", why.labels);
        }
        say!("Push      {url}");
        why.covered_by.iter().for_each(|id| say!("Covered   by the approval of push {id}"));
        why.undone_by.iter().for_each(|id| say!("Undone    by push {id}"));
        why.warnings.iter().for_each(|it| say!("Warning   {}: {}", it.rule, it.message));
    }
    if !why.other_pushes.is_empty() {
        say!();
        table(
            ["ALSO IN PUSH", "STATE", "AT", "MISSION", "HOW"],
            why.other_pushes.iter().map(row),
            "",
        );
    }
}

fn row(other: &OtherPush) -> [String; 5] {
    let OtherPush { push, state, updated_at, mission, .. } = other;
    [
        push.to_string(),
        state.to_string(),
        updated_at.to_string(),
        mission.to_string(),
        other.words(),
    ]
}
