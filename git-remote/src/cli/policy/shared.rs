//! `vaubaan policy put`, `list`, `history` and `remove`: the policies that a gateway keeps.

use anyhow::Result;
use pack_review::Policy;
use reqwest::Method;

use super::Loader;
use crate::{
    cli::{
        Client,
        mission::Warnings,
        output::{Output, say, table},
    },
    domain::{
        PolicyName,
        policy_warnings::Warning,
        shared_policy::Difference,
        text::{count, cut},
    },
    operations::shared_policies::{
        Followers, ListedPolicy, MAX_VERSIONS_LISTED, NewVersion, PutPolicy, VersionView,
        WrittenVersion,
    },
};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// Share a policy as @NAME, or give it a new version, which its missions get at once
    #[command(after_help = "Examples:\n  vaubaan policy put company company.toml --dry-run\n  \
        vaubaan policy put default team.toml    What a mission gets when it names no policy")]
    Put(Put),
    /// List the shared policies
    List,
    /// List the versions of a shared policy, newest first
    History {
        name: PolicyName,
        /// Only versions below this one
        #[arg(long, value_name = "VERSION")]
        before: Option<i64>,
    },
    /// Remove a shared policy that nothing follows
    Remove { name: PolicyName },
}

#[derive(clap::Args)]
pub(in crate::cli) struct Put {
    name: PolicyName,
    /// A policy file, which is kept as it is written; or a preset or @NAME to extend
    file: String,
    /// Only print the difference and the missions that would get it
    #[arg(long)]
    dry_run: bool,
    /// Change nothing unless the policy is at this version; 0 if it must be new
    #[arg(long, value_name = "VERSION")]
    base_version: Option<i64>,
    /// At a terminal, do not ask about a policy that guards nothing
    #[arg(long, short)]
    yes: bool,
}

pub(super) async fn run(command: Command, loader: &Loader<'_>, out: Output) -> Result<()> {
    let client = &loader.client()?;
    match command {
        Command::Put(args) => put(args, loader, client, out).await,
        Command::List => {
            out.print(&client.get::<Vec<_>>("/policies").await?, |all| print_list(all))
        }
        Command::History { name, before } => {
            let request = client.request(Method::GET, &format!("/policies/{name}/history"));
            let versions: Vec<_> = client.send(request.query(&[("before", before)])).await?;
            out.print(&versions, |versions| print_history(versions))
        }
        Command::Remove { name } => {
            let request = client.request(Method::DELETE, &format!("/policies/{name}"));
            out.print(&client.send::<VersionView>(request).await?, |_| {
                say!("Removed @{name}. `vaubaan policy history {name}` still lists its versions.");
            })
        }
    }
}

async fn put(args: Put, loader: &Loader<'_>, client: &Client, out: Output) -> Result<()> {
    let Put { name, file, dry_run, base_version, yes } = args;
    let extends_itself = format!(
        "Nothing was changed. `extends` would go round in a loop: @{name} extends @{name}. Extend a preset instead."
    );
    let shared = |base: &str| match base.parse() == Ok(name.clone()) {
        true => Err(extends_itself.clone()),
        false => loader.shared(base),
    };
    let loaded = Policy::load_with(&file, &shared)?;
    let text = loader.text(&loaded)?.unwrap_or_else(|| format!("extends = {:?}\n", file.trim()));
    let mut warnings = Warnings::new(Warning::of_lint(loaded.warnings), !yes && !out.json);
    let send = async |dry_run| {
        let new = NewVersion { text: text.clone(), base_version, dry_run };
        client
            .send::<PutPolicy>(client.request(Method::PUT, &format!("/policies/{name}")).json(&new))
            .await
    };
    if warnings.may_ask() && !dry_run {
        warnings.ask_about(send(true).await?.warnings)?;
    }
    let mut put = send(dry_run).await?;
    warnings.print(&mut put.warnings);
    out.print(&put, print_put)
}

fn print_put(put: &PutPolicy) {
    let VersionView { name, version, .. } = &put.about;
    if !put.changed {
        return say!("@{name} stays at version {version}: nothing differs.");
    }
    print_difference(&put.difference);
    match put.dry_run {
        true => say!("This would be version {version} of @{name}. Nothing was changed."),
        false => say!("@{name} is now at version {version}."),
    }
    print_followers(name, &put.followers);
    if put.hold_count > 0 {
        let verb = if put.dry_run { "would be" } else { "are" };
        say!("Held pushes that {verb} judged again: {}", put.hold_count);
    }
}

fn print_difference(Difference { text, expanded }: &Difference) {
    for (heading, lines) in [("The text:", text), ("With all that it inherits:", expanded)] {
        if !lines.is_empty() {
            say!("{heading}");
            lines.lines().for_each(|line| say!("{line}"));
            say!();
        }
    }
}

fn print_followers(name: &PolicyName, followers: &Followers) {
    if !followers.extended_by.is_empty() {
        let names = Vec::from_iter(followers.extended_by.iter().map(|name| format!("@{name}")));
        say!("Extended by: {}", cut(&names.join(", "), 500));
    }
    if !followers.templates.is_empty() {
        let names = Vec::from_iter(followers.templates.iter().map(|name| &**name));
        say!("Templates that give it to new missions: {}", cut(&names.join(", "), 500));
    }
    let missions = Vec::from_iter(followers.missions.iter().map(|name| &**name)).join(", ");
    let all = count(followers.mission_count as usize, "mission");
    match (followers.mission_count, followers.unlisted()) {
        (0, _) => say!(
            "No mission follows it. For one that does: vaubaan mission create NAME --repo OWNER/REPO --policy @{name}"
        ),
        (_, 0) => say!("Followed by {all}: {missions}"),
        (_, more) => say!("Followed by {all}: {missions} and {more} more"),
    }
}

fn extends(about: &VersionView) -> String {
    about.extends.as_ref().map(|name| format!("@{name}")).unwrap_or_default()
}

fn print_list(policies: &[ListedPolicy]) {
    let rows = policies.iter().map(|ListedPolicy { about, mission_count }| {
        [
            format!("@{}", about.name),
            about.version.to_string(),
            mission_count.to_string(),
            about.created_at.to_string(),
            about.created_by.to_string(),
            extends(about),
        ]
    });
    let none = "No shared policies yet. Share one: vaubaan policy put NAME FILE";
    table(["NAME", "VERSION", "MISSIONS", "SINCE", "BY", "EXTENDS"], rows, none);
}

fn print_history(versions: &[WrittenVersion]) {
    let rows = versions.iter().map(|WrittenVersion { about, .. }| {
        [
            about.version.to_string(),
            about.created_at.to_string(),
            about.created_by.to_string(),
            extends(about),
        ]
    });
    table(["VERSION", "SINCE", "BY", "EXTENDS"], rows, "There is no earlier version.");
    let Some(VersionView { name, version, .. }) = versions.last().map(|it| &it.about) else {
        return;
    };
    if versions.len() == MAX_VERSIONS_LISTED as usize && *version > 1 {
        eprintln!("For earlier ones, add --before {version}.");
    }
    eprintln!("To read one: vaubaan policy show @{name} --written --version {version}");
}
