//! `vaubaan template`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use reqwest::Method;

use super::{
    Client, Output,
    mission::{Warnings, checked_duration, read_policy, read_signing_keys},
    output::table,
    policy::Loader,
    say,
};
use crate::{
    domain::{
        Labels, PersonName, TemplateName,
        labels::Label,
        text,
        workload::{KeySet, Trust, TrustFile},
    },
    operations::missions::{TemplateChange, TemplateInFull, TemplateView},
    settings,
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Create a template, from which its launchers may create missions
    #[command(
        after_help = "Example:\n  vaubaan template create ci --repo 'acme/*' --policy guarded --expires 8h --launcher runner"
    )]
    #[command(mut_arg("repositories", |arg| arg.required(true)))]
    #[command(override_usage = "vaubaan template create <NAME> --repo <OWNER/REPO>... [OPTIONS]")]
    Create {
        name: TemplateName,
        #[command(flatten)]
        options: TemplateOptions,
    },
    /// List templates. A launcher gets those that name it
    List,
    /// Show a template
    Show { name: TemplateName },
    /// Change a template, for the missions that are created from now on. A list that is given replaces the present one
    #[command(
        after_help = "Example:\n  vaubaan template update ci --expires 4h --launcher runner,nightly"
    )]
    #[command(override_usage = "vaubaan template update <NAME> <OPTIONS>")]
    Update {
        name: TemplateName,
        #[command(flatten)]
        options: TemplateOptions,
        #[command(flatten)]
        emptied: Emptied,
    },
    /// Remove a template. The missions that were created from it go on
    Remove { name: TemplateName },
}

#[derive(Args)]
pub(super) struct TemplateOptions {
    /// A repository that its missions may reach; `*` matches any name, and {claims.NAME} stands for a trusted token's claim
    #[arg(long = "repo", value_name = "OWNER/REPO", num_args = 1.., value_delimiter = ',')]
    repositories: Option<Vec<String>>,
    /// The policy of its missions, as in `mission create`. Default, or '': what a mission gets when none is named
    #[arg(long, value_name = "PRESET|FILE")]
    policy: Option<String>,
    /// The longest that one of its missions lasts. A new template's default is 30d
    #[arg(long, value_name = "DURATION", value_parser = checked_duration)]
    expires: Option<String>,
    /// A launcher who may use it; repeat it to give all
    #[arg(long = "launcher", value_name = "USER", value_delimiter = ',')]
    launchers: Option<Vec<PersonName>>,
    /// A TOML file that says which workloads may exchange their OIDC token for a mission
    #[arg(long, value_name = "FILE")]
    trust: Option<PathBuf>,
    /// A label that each of its missions gets, and that a launcher cannot change; repeat it to give all
    #[arg(long = "label", value_name = "NAME=VALUE")]
    labels: Option<Vec<Label>>,
    /// An SSH or OpenPGP public key that may sign its missions' pushes and commits; repeat it to give all
    #[arg(long = "signing-key", value_name = "FILE")]
    signing_keys: Vec<PathBuf>,
    /// How many of its missions may be active at once. A new template's default is 10000
    #[arg(long, value_name = "N")]
    max_active: Option<i64>,
}

#[derive(Args)]
pub(super) struct Emptied {
    /// Remove all its launchers
    #[arg(long, conflicts_with = "launchers")]
    no_launchers: bool,
    /// Trust no workload any more
    #[arg(long, conflicts_with = "trust")]
    no_trust: bool,
    /// Remove all its labels
    #[arg(long, conflicts_with = "labels")]
    no_labels: bool,
    /// Remove all its signing keys
    #[arg(long, conflicts_with = "signing_keys")]
    no_signing_keys: bool,
}

impl TemplateOptions {
    /// Reads the files.
    fn read(self, policies: &Loader) -> Result<(TemplateChange, Warnings)> {
        let (policy_text, lint) =
            read_policy(self.policy.as_deref().filter(|it| !it.is_empty()), policies)?;
        let change = TemplateChange {
            repositories: self.repositories,
            policy: self.policy,
            policy_text,
            expires: self.expires,
            labels: self.labels.map(Labels::new).transpose()?,
            signing_keys: read_signing_keys(&self.signing_keys)?,
            launchers: self.launchers,
            trust: self.trust.as_deref().map(read_trust).transpose()?,
            remove_trust: false,
            max_active: self.max_active,
            seen_version: None,
        };
        Ok((change, Warnings::new(lint, false)))
    }
}

/// The keys that the file names are read here, and stored with the trust.
fn read_trust(path: &Path) -> Result<Trust> {
    let named = |path: &Path| path.display().to_string();
    let file = TrustFile::parse(&settings::read_text(path)?).with_context(|| named(path))?;
    let read_keys = |name: &String| {
        let path = path.parent().unwrap_or(path).join(name);
        KeySet::parse(&settings::read_text(&path)?).with_context(|| named(&path))
    };
    let keys = file.jwks_file.as_ref().map(read_keys).transpose()?;
    Ok(file.with_keys(keys))
}

pub(super) async fn run(
    command: Command,
    client: &Client,
    policies: &Loader<'_>,
    out: Output,
) -> Result<()> {
    let request =
        |method, name: &TemplateName| client.request(method, &format!("/templates/{name}"));
    let (mut shown, mut warnings): (TemplateInFull, _) = match command {
        Command::Create { name, options } => {
            let (change, warnings) = options.read(policies)?;
            (client.post("/templates", &change.into_new(name)).await?, warnings)
        }
        Command::Show { name } => {
            (client.send(request(Method::GET, &name)).await?, Warnings::default())
        }
        Command::Update { name, options, emptied } => {
            let (mut change, warnings) = options.read(policies)?;
            change.launchers = change.launchers.or(emptied.no_launchers.then(Vec::new));
            change.remove_trust = emptied.no_trust;
            change.labels = change.labels.or(emptied.no_labels.then(Labels::default));
            change.signing_keys = change.signing_keys.or(emptied.no_signing_keys.then(Vec::new));
            (client.send(request(Method::PATCH, &name).json(&change)).await?, warnings)
        }
        Command::List => {
            return out.print(&client.get::<Vec<_>>("/templates").await?, |all| print_list(all));
        }
        Command::Remove { name } => {
            return out.print(&client.send(request(Method::DELETE, &name)).await?, print_removed);
        }
    };
    warnings.print(&mut shown.warnings);
    shown.notes.iter().for_each(|note| eprintln!("warning: {}", text::plain(note)));
    out.print(&shown, |shown| print_one(&shown.template))
}

fn launchers(template: &TemplateView) -> String {
    match template.launchers.is_empty() {
        true => "none".to_owned(),
        false => template.launcher_names().join(", "),
    }
}

fn print_list(templates: &[TemplateView]) {
    let row = |it: &TemplateView| {
        [
            it.name.to_string(),
            it.policy_name().to_owned(),
            it.expires.clone(),
            it.active_missions.to_string(),
            launchers(it),
            it.repositories.join(", "),
        ]
    };
    table(
        ["NAME", "POLICY", "EXPIRES", "ACTIVE", "LAUNCHERS", "REPOSITORIES"],
        templates.iter().map(row),
        "No templates. An admin creates one: vaubaan template create NAME --repo OWNER/REPO --launcher USER",
    );
}

fn print_one(template: &TemplateView) {
    let TemplateView { name, version, updated_at, updated_by, .. } = template;
    say!("Template {name}, version {version}, set {updated_at} by {updated_by}.");
    say!("Repositories: {}", template.repositories.join(", "));
    say!("Policy:       {}", template.policy_name());
    say!("Expires:      after at most {}", template.expires);
    say!("Launchers:    {}", launchers(template));
    if let Some(trust) = &template.trust {
        say!("Issuer:       {} (keys: {})", trust.issuer, trust.key_source());
        say!("Audience:     {}", trust.audience_in_words());
        trust.claims_in_words().for_each(|(name, globs)| say!("Claim:        {name} = {globs}"));
    }
    template.labels.iter().for_each(|label| say!("Label:        {label}"));
    if !template.signing_keys.is_empty() {
        say!("Signing:      {}", text::count(template.signing_keys.len(), "key"));
    }
    say!("Missions:     {} active, of at most {}", template.active_missions, template.max_active);
    match template.trust {
        Some(_) => say!("To use it, in a trusted workload: vaubaan key exchange {name}"),
        None => say!("To use it: vaubaan mission create NAME --template {name} --repo OWNER/REPO"),
    }
}

fn print_removed(TemplateView { name, active_missions, .. }: &TemplateView) {
    say!("Removed template {name}.");
    if *active_missions > 0 {
        say!(
            "Its active missions go on ({active_missions}): vaubaan mission list --template {name} --state active"
        );
    }
}
