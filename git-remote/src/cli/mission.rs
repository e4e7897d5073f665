//! `vaubaan mission`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Args, Subcommand};
use pack_review::Policy;
use reqwest::Method;
use serde_json::json;

use super::{Client, Output, key, output::table, say, undo};
use crate::{
    domain::{self, MissionName, text, time},
    operations::missions::{CreatedMission, MissionChange, MissionInFull, MissionView, NewMission},
    settings,
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Create a mission, and print its first key
    #[command(after_help = "Examples:\n  vaubaan mission create fix-ci --repo acme/app\n  \
        vaubaan mission create upgrades --repo 'acme/*' --policy team.toml --expires 7d")]
    #[command(override_usage = "vaubaan mission create <NAME> --repo <OWNER/REPO>... [OPTIONS]")]
    Create {
        name: MissionName,
        /// A repository that it may reach; `*` matches any name
        #[arg(long = "repo", value_name = "OWNER/REPO", required = true, num_args = 1.., value_delimiter = ',')]
        repositories: Vec<String>,
        #[command(flatten)]
        options: MissionOptions,
    },
    /// List missions, newest first
    List,
    /// Show a mission, with its keys and policy versions
    Show { name: MissionName },
    /// Change a mission; a changed policy becomes a new version
    #[command(
        after_help = "Example:\n  vaubaan mission update fix-ci --policy team.toml --expires 30d"
    )]
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true)
        .args(["repositories", "policy", "expires", "signing_keys", "no_signing_keys"]))]
    #[command(override_usage = "vaubaan mission update <NAME> <OPTIONS>")]
    Update {
        name: MissionName,
        /// Replace the repositories that it may reach
        #[arg(long = "repo", value_name = "OWNER/REPO", num_args = 1.., value_delimiter = ',')]
        repositories: Option<Vec<String>>,
        #[command(flatten)]
        options: MissionOptions,
        /// Remove all its signing keys
        #[arg(long, conflicts_with = "signing_keys")]
        no_signing_keys: bool,
    },
    /// End a mission for good: its keys stop working and its waiting pushes are cancelled
    Stop { name: MissionName },
    /// Preview, then restore, the refs that a mission has moved
    #[command(after_help = "Example:\n  vaubaan mission undo fix-ci --since 2h")]
    Undo(undo::MissionArgs),
}

#[derive(Args)]
pub(super) struct MissionOptions {
    /// open, guarded, hardened or a policy file. A new mission's default is guarded
    #[arg(long, value_name = "PRESET|FILE")]
    policy: Option<String>,
    /// How long from now it lasts. A new mission's default is 30d
    #[arg(long, value_name = "DURATION", value_parser = checked_duration)]
    expires: Option<String>,
    /// An SSH or OpenPGP public key that may sign its pushes and commits; repeat it to give all
    #[arg(long = "signing-key", value_name = "FILE")]
    signing_keys: Vec<PathBuf>,
}

pub(super) fn checked_duration(text: &str) -> domain::Result<String> {
    time::duration(text).map(|_| text.to_owned())
}

impl MissionOptions {
    /// Reads the files. A policy file is expanded here, where the files that it extends are.
    fn read(self) -> Result<MissionChange> {
        let mut policy_text = None;
        if let Some(file) = self.policy.as_deref().filter(|name| Policy::preset(name).is_none()) {
            let (policy, warnings) = Policy::load(file)?;
            warnings.iter().for_each(|warning| eprintln!("warning: {}", text::plain(warning)));
            policy_text = Some(policy.to_toml());
        }
        let keys: Vec<_> = self
            .signing_keys
            .iter()
            .map(|path| settings::read_text(path))
            .collect::<Result<_>>()?;
        let signing_keys = (!keys.is_empty()).then_some(keys);
        Ok(MissionChange {
            repositories: None,
            policy: self.policy,
            policy_text,
            expires: self.expires,
            signing_keys,
        })
    }
}

pub(super) async fn run(command: Command, client: &Client, out: Output) -> Result<ExitCode> {
    match command {
        Command::Create { name, repositories, options } => {
            let MissionChange { policy, policy_text, expires, signing_keys, .. } =
                options.read()?;
            let new = NewMission {
                name,
                repositories,
                policy,
                policy_text,
                expires,
                signing_keys: signing_keys.unwrap_or_default(),
            };
            out.print(&client.post("/missions", &new).await?, print_created)?;
        }
        Command::List => {
            out.print(&client.get::<Vec<_>>("/missions").await?, |missions| print_list(missions))?
        }
        Command::Show { name } => {
            out.print(&client.get(&format!("/missions/{name}")).await?, print_in_full)?
        }
        Command::Update { name, repositories, options, no_signing_keys } => {
            let mut change = MissionChange { repositories, ..options.read()? };
            change.signing_keys = change.signing_keys.or(no_signing_keys.then(Vec::new));
            let request = client.request(Method::PATCH, &format!("/missions/{name}")).json(&change);
            out.print(&client.send(request).await?, print_in_full)?;
        }
        Command::Stop { name } => {
            let stopped: MissionInFull =
                client.post(&format!("/missions/{name}/stop"), &json!({})).await?;
            out.print(&stopped, |_| say!("Stopped mission {name}. Its keys no longer work, and its waiting pushes are cancelled."))?;
        }
        Command::Undo(args) => return undo::mission(args, client, out).await,
    }
    Ok(ExitCode::SUCCESS)
}

/// A remote's address with the key in it.
pub(super) fn with_key(remote: &str, key: &str) -> String {
    remote.replacen("://", &format!("://agent:{key}@"), 1)
}

fn print_created(CreatedMission { mission, key, .. }: &CreatedMission) {
    say!(
        "Created mission {}, with the policy {}, until {}.",
        mission.name,
        mission.policy,
        mission.expires_at
    );
    say!();
    say!("Its key, shown this once:");
    say!("  {key}");
    say!();
    say!("The agent clones with:");
    for remote in &mission.remotes {
        say!("  git clone {}", text::shell_word(&with_key(remote, key)));
    }
    say!("To keep the key off the agent's disk, see `vaubaan setup --help`.");
}

fn print_list(missions: &[MissionView]) {
    let row = |m: &MissionView| {
        [
            m.name.to_string(),
            m.state.to_string(),
            m.policy.clone(),
            m.expires_at.to_string(),
            m.repositories.join(", "),
        ]
    };
    let none = "No missions yet. Create one: vaubaan mission create NAME --repo OWNER/REPO";
    table(["NAME", "STATE", "POLICY", "EXPIRES", "REPOSITORIES"], missions.iter().map(row), none);
}

fn print_in_full(MissionInFull { mission, keys, policies }: &MissionInFull) {
    say!("Mission {} is {}.", mission.name, mission.state);
    say!("Created:  {} by {}", mission.created_at, mission.created_by);
    say!("Expires:  {}", mission.expires_at);
    mission.remotes.iter().for_each(|remote| say!("Remote:   {remote}"));
    if !mission.signing_keys.is_empty() {
        say!("Signing:  {}", text::count(mission.signing_keys.len(), "key"));
    }
    say!();
    let rows = policies.iter().map(|p| {
        [p.version.to_string(), p.name.clone(), p.created_at.to_string(), p.created_by.to_string()]
    });
    table(["VERSION", "POLICY", "SINCE", "BY"], rows, "");
    say!();
    key::print_list(keys);
}
