//! `vaubaan mission`.

mod warnings;

use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Args, Subcommand};
use pack_review::Policy;
use reqwest::Method;
use serde_json::json;

pub(super) use crate::operations::missions::with_key;

pub(super) use self::warnings::Warnings;
use super::{
    Client, Output, key,
    labels::{self, LabelFilter},
    one_of,
    output::{Table, table},
    paged_list::PagedList,
    policy::Loader,
    say, undo,
};
use crate::{
    domain::{
        self, Labels, MissionName, PersonName, TemplateName,
        labels::Label,
        mission::{Filter, MissionState, Validity},
        policy_warnings::Warning,
        text, time,
    },
    operations::missions::{
        Address, CreatedMission, MAX_MISSIONS_LISTED, MissionChange, MissionInFull, MissionView,
        NewMission,
    },
    settings,
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Create a mission, and print its first key
    #[command(after_help = "Examples:\n  vaubaan mission create fix-ci --repo acme/app\n  \
        vaubaan mission create upgrades --repo 'acme/*' --policy team.toml --expires 7d\n  \
        vaubaan mission create run-412 --template ci --repo acme/app --label ticket=APP-12")]
    #[command(
        override_usage = "vaubaan mission create <NAME> --repo <OWNER/REPO>... [OPTIONS]\n       \
        vaubaan mission create <NAME> --template <TEMPLATE> [OPTIONS]"
    )]
    Create {
        name: MissionName,
        /// Take its policy from this template, which also gives the default and the most for --repo and --expires
        #[arg(long)]
        template: Option<TemplateName>,
        /// A repository that it may reach; `*` matches any name
        #[arg(long = "repo", value_name = "OWNER/REPO", required_unless_present = "template", num_args = 1.., value_delimiter = ',')]
        repositories: Vec<String>,
        /// A label, which shows on its pushes and filters lists; repeat it to give several
        #[arg(long = "label", value_name = "NAME=VALUE")]
        labels: Vec<Label>,
        #[command(flatten)]
        options: MissionOptions,
        /// Make a retry safe: with the same text, it prints the same mission with a fresh key
        #[arg(long, value_name = "TEXT", value_parser = checked_idempotency_key)]
        idempotency_key: Option<String>,
    },
    /// List missions, newest first
    #[command(after_help = "Example:\n  vaubaan mission list --search acme/app --state active")]
    List {
        /// Only those with this in their name or in a repository, in any letter case
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
        /// Only those in this state
        #[arg(long, ignore_case = true, value_parser = one_of::<MissionState>())]
        state: Option<MissionState>,
        /// Only those that were created from this template
        #[arg(long)]
        template: Option<TemplateName>,
        /// Only those that this person created
        #[arg(long, value_name = "USER")]
        created_by: Option<PersonName>,
        #[command(flatten)]
        labels: LabelFilter,
        /// At most this many. Default: all
        #[arg(long, value_name = "N")]
        limit: Option<NonZeroUsize>,
    },
    /// Show a mission, with its activity, keys and policy versions
    Show { name: MissionName },
    /// Change a mission; a changed policy becomes a new version
    #[command(
        after_help = "Examples:\n  vaubaan mission update fix-ci --policy team.toml --expires 30d\n  \
        vaubaan mission update fix-ci --adopt-rules"
    )]
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true)
        .args(["repositories", "policy", "expires", "signing_keys", "no_signing_keys", "adopt_rules"]))]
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
        /// Add the rules that its preset has gained, and keep all else in its policy
        #[arg(long, conflicts_with = "policy")]
        adopt_rules: bool,
        /// Change nothing unless its policy is at this version
        #[arg(long, value_name = "VERSION")]
        base_version: Option<i64>,
    },
    /// End a mission whose run is over: its keys stop working, and its held pushes still land on approval
    #[command(
        after_help = "With no API token, it uses the key in VAUBAAN_KEY, which can finish a mission from `key exchange`."
    )]
    Finish { name: MissionName },
    /// End a mission for good: its keys stop working and its waiting pushes are cancelled
    Stop { name: MissionName },
    /// Preview, then restore, the refs that a mission has moved
    #[command(after_help = "Example:\n  vaubaan mission undo fix-ci --since 2h")]
    Undo(undo::MissionArgs),
}

#[derive(Args)]
pub(super) struct MissionOptions {
    /// open, guarded, hardened, a policy file, or @NAME for a shared policy. A new mission's default is @default if there is one, else guarded
    #[arg(long, value_name = "PRESET|FILE")]
    policy: Option<String>,
    /// How long from now it lasts. A new mission's default is 30d
    #[arg(long, value_name = "DURATION", value_parser = checked_duration)]
    expires: Option<String>,
    /// An SSH or OpenPGP public key that may sign its pushes and commits; repeat it to give all
    #[arg(long = "signing-key", value_name = "FILE")]
    signing_keys: Vec<PathBuf>,
    /// At a terminal, do not ask about a policy that guards nothing or that nobody can approve
    #[arg(long, short)]
    yes: bool,
}

pub(super) fn checked_duration(text: &str) -> domain::Result<String> {
    time::duration(text).map(|_| text.to_owned())
}

pub(super) fn checked_idempotency_key(text: &str) -> domain::Result<String> {
    domain::idempotency::checked_key(text.as_bytes()).map(|_| text.trim().to_owned())
}

/// The text and lint of `--policy`, if it names a file. That is merged here with the files that it extends.
pub(super) fn read_policy(
    typed: Option<&str>,
    policies: &Loader,
) -> Result<(Option<String>, Vec<Warning>)> {
    let Some(name) = typed.filter(|name| Policy::shared_name(name).is_none()) else {
        return Ok((None, Vec::new()));
    };
    let loaded = policies.read(name)?;
    Ok((policies.text(&loaded)?, Warning::of_lint(loaded.warnings)))
}

/// `None` for no file.
pub(super) fn read_signing_keys(files: &[PathBuf]) -> Result<Option<Vec<String>>> {
    let keys: Vec<_> = files.iter().map(|path| settings::read_text(path)).collect::<Result<_>>()?;
    Ok((!keys.is_empty()).then_some(keys))
}

impl MissionOptions {
    /// Reads the files.
    fn read(
        self,
        repositories: Option<Vec<String>>,
        policies: &Loader,
        out: Output,
    ) -> Result<Draft> {
        let (policy_text, lint) = read_policy(self.policy.as_deref(), policies)?;
        let signing_keys = read_signing_keys(&self.signing_keys)?;
        let change = MissionChange {
            repositories,
            policy: self.policy,
            policy_text,
            expires: self.expires,
            signing_keys,
            ..MissionChange::default()
        };
        Ok(Draft { change, warnings: Warnings::new(lint, !self.yes && !out.json) })
    }
}

/// What the options ask for, with the files read.
struct Draft {
    change: MissionChange,
    warnings: Warnings,
}

pub(super) async fn run(
    command: Command,
    client: &Client,
    policies: &Loader<'_>,
    out: Output,
) -> Result<ExitCode> {
    match command {
        Command::Create { name, template, repositories, labels, options, idempotency_key } => {
            let labels = Labels::new(labels)?;
            let Draft { change, mut warnings } =
                options.read(Some(repositories.clone()), policies, out)?;
            if template.is_none() {
                warnings.confirm(client, None, &change).await?;
            }
            let MissionChange { policy, policy_text, expires, signing_keys, .. } = change;
            let new = NewMission {
                name,
                template,
                repositories,
                policy,
                policy_text,
                expires,
                signing_keys: signing_keys.unwrap_or_default(),
                labels,
            };
            let request = client.post_once("/missions", idempotency_key.as_deref(), &new);
            let mut created: CreatedMission = client.send(request).await?;
            warnings.print(&mut created.warnings);
            out.print(&created, print_created)?;
        }
        Command::List { search, state, template, created_by, labels, limit } => {
            let filter = Filter { search, state, labels: labels.read()?, template, created_by };
            let (search, state) = (filter.search.as_ref(), filter.state);
            let request = || {
                let request = client.request(Method::GET, "/missions");
                request
                    .query(&[("search", search)])
                    .query(&[("state", state)])
                    .query(&[("template", &filter.template)])
                    .query(&[("created_by", &filter.created_by)])
                    .query(&filter.labels.to_query())
            };
            let list = PagedList {
                request,
                limit: limit.map_or(usize::MAX, NonZeroUsize::get),
                page_size: MAX_MISSIONS_LISTED,
                cursor: |it: &MissionView| &it.name,
            };
            let mut table = Table::new(HEADS);
            let count = list.print(client, out, |page| table.print(page.iter().map(row))).await?;
            if !out.json {
                finish_list(table, count, &filter, limit.map(NonZeroUsize::get));
            }
        }
        Command::Show { name } => {
            let mut shown: MissionInFull = client.get(&format!("/missions/{name}")).await?;
            Warnings::default().print(&mut shown.warnings);
            out.print(&shown, print_in_full)?
        }
        Command::Update {
            name,
            repositories,
            options,
            no_signing_keys,
            adopt_rules,
            base_version,
        } => {
            let Draft { mut change, mut warnings } = options.read(repositories, policies, out)?;
            warnings.confirm(client, Some(&name), &change).await?;
            change.signing_keys = change.signing_keys.or(no_signing_keys.then(Vec::new));
            (change.adopt_rules, change.base_version) = (adopt_rules, base_version);
            let request = client.request(Method::PATCH, &format!("/missions/{name}")).json(&change);
            let mut updated: MissionInFull = client.send(request).await?;
            warnings.print(&mut updated.warnings);
            out.print(&updated, print_in_full)?;
        }
        Command::Finish { name } => {
            let finished = client.post(&format!("/missions/{name}/finish"), &json!({})).await?;
            out.print(&finished, print_finished)?;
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

pub(super) fn print_created(CreatedMission { mission, key, key_id, .. }: &CreatedMission) {
    say!(
        "Created mission {}, with the policy {}, until {}.",
        mission.name,
        mission.policy,
        mission.expires_at
    );
    say!();
    say!("Its key, shown this once:");
    say!("  {key}");
    say!("The key's id is {key_id}, and it expires at {}.", mission.expires_at);
    say!();
    say!("The agent clones with:");
    for address in mission.addresses() {
        say!("  {}", address.clone_command(key));
        address.hint.inspect(|hint| say!("    {hint}"));
    }
    say!("To keep the key off the agent's disk, see `vaubaan setup --help`.");
}

fn print_finished(MissionInFull { mission, push_counts, .. }: &MissionInFull) {
    let name = &mission.name;
    if mission.state == Validity::Stopped {
        return say!("Mission {name} was stopped already, which cancelled its waiting pushes.");
    }
    say!("Finished mission {name}. Its keys no longer work.");
    if let Some(held) = push_counts.get("held") {
        say!("Held pushes, which still land on approval: {held}");
    }
}

const HEADS: [&str; 6] = ["NAME", "STATE", "POLICY", "EXPIRES", "REPOSITORIES", "LABELS"];

fn row(m: &MissionView) -> [String; 6] {
    [
        m.name.to_string(),
        m.state.to_string(),
        m.policy.clone(),
        m.expires_at.to_string(),
        m.repositories.join(", "),
        labels::cell(&m.labels),
    ]
}

fn finish_list(table: Table<6>, count: usize, filter: &Filter, limit: Option<usize>) {
    let none = match filter.is_blank() {
        true => "No missions yet. Create one: vaubaan mission create NAME --repo OWNER/REPO",
        false => "No mission matches.",
    };
    table.finish(none);
    match count {
        0 => {}
        count if Some(count) == limit => {
            eprintln!("These are the newest {count}. For more, raise --limit.")
        }
        count => eprintln!("{}.", text::count(count, "mission")),
    }
}

fn print_in_full(in_full: &MissionInFull) {
    let MissionInFull { mission, keys, policies, stopped_by, push_counts, .. } = in_full;
    say!("Mission {} is {}.", mission.name, mission.state);
    say!("Created:  {} by {}", mission.created_at, mission.created_by);
    say!("Expires:  {}", mission.expires_at);
    let by = |name: &Option<_>| name.as_ref().map(|name| format!(" by {name}")).unwrap_or_default();
    mission.finished_at.inspect(|at| say!("Finished: {at}{}", by(&in_full.finished_by)));
    mission.stopped_at.inspect(|at| say!("Stopped:  {at}{}", by(stopped_by)));
    mission.template.iter().for_each(|template| say!("Template: {template}"));
    mission.labels.iter().for_each(|label| say!("Label:    {label}"));
    let counts = Vec::from_iter(push_counts.keys().map(|state| in_full.count_in(state)));
    say!("Pushes:   {}", if counts.is_empty() { "none".to_owned() } else { counts.join(", ") });
    for Address { url, hint } in mission.addresses() {
        say!("Remote:   {url}");
        hint.inspect(|hint| say!("          {hint}"));
    }
    if !mission.signing_keys.is_empty() {
        say!("Signing:  {}", text::count(mission.signing_keys.len(), "key"));
    }
    say!();
    let rows = policies.iter().map(|p| {
        [p.version.to_string(), p.name.clone(), p.created_at.to_string(), p.created_by.to_string()]
    });
    table(["VERSION", "POLICY", "SINCE", "BY"], rows, "");
    in_full.shared_policy.iter().for_each(|shared| say!("It follows {shared}."));
    if let Some(additions) = &in_full.preset_additions {
        say!("{additions}");
        say!("To adopt them: {}", additions.command);
    }
    say!();
    key::print_list(keys);
}
