//! The command line. Most commands are clients of the API.

mod audit;
mod backup;
mod bypass;
mod client;
mod demo;
mod doctor;
mod exposure;
mod flags;
mod github;
mod key;
mod labels;
mod lock;
mod mission;
mod new_file;
mod output;
mod paged_list;
mod policy;
mod prune;
mod push;
mod reference;
mod setup;
mod stats;
mod template;
mod tool;
mod undo;
mod user;
mod verify;
mod waiver;
mod why;

use std::{process::ExitCode, str::FromStr};

use anyhow::Result;
use clap::{
    CommandFactory, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};

use crate::{
    domain::text,
    server::{self, Server},
    settings::{self, Layer, Values},
};
use client::Client;
use flags::{CommonFlags, ServerFlags};
use output::{Output, say};

/// A git remote that reviews what coding agents push to GitHub or Gitea.
#[derive(Parser)]
#[command(
    name = "vaubaan",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  vaubaan exposure                                In a clone, see what an agent's push could run in CI
  vaubaan demo                                    Try it on this machine, with no GitHub account
  vaubaan github connect --org acme               Make the gateway's GitHub App
  vaubaan serve                                   Run the gateway
  vaubaan mission create fix-ci --repo acme/app   Get a key for an agent
  vaubaan push list --state held                  See what is waiting

Exit codes: 0 done, 1 refused or failed, 2 wrong usage. `push wait` has two more."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print data as JSON
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
    #[command(flatten)]
    flags: CommonFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    #[command(after_help = "Example:\n  vaubaan serve --public-url https://git.example.com\n\n\
        It needs `vaubaan github connect` first, or VAUBAAN_GITHUB_TOKEN. Secrets have no flag; `vaubaan reference` lists every setting.")]
    Serve(ServerFlags),
    /// Try the gateway against a stand-in for GitHub, on loopback
    Demo(demo::Args),
    /// Show which CI jobs an agent's push could run with secrets, offline
    Exposure(exposure::Args),
    /// Connect the gateway to GitHub
    #[command(subcommand)]
    Github(github::Command),
    /// Check the settings, the forge's credential and the running gateway
    Doctor {
        #[command(flatten)]
        args: doctor::Args,
        #[command(flatten)]
        flags: ServerFlags,
    },
    /// Print or make the rule by which only the gateway may write agents' branches
    Lock {
        #[command(flatten)]
        args: lock::Args,
        #[command(flatten)]
        flags: ServerFlags,
    },
    /// Write the database to a file, also while the gateway is serving
    Backup(backup::BackupArgs),
    /// Fill an empty database from a backup
    Restore(backup::RestoreArgs),
    /// Drop the lists of files, commit messages and diffs of old pushes
    Prune(prune::Args),
    /// Say which repositories agents may reach, and under which policy
    #[command(subcommand)]
    Mission(mission::Command),
    /// Say which missions a launcher may create
    #[command(subcommand)]
    Template(template::Command),
    /// Issue and withdraw agents' keys
    #[command(subcommand)]
    Key(key::Command),
    /// See, decide and undo pushes
    #[command(subcommand)]
    Push(push::Command),
    /// Say which push landed a commit, and who approved it
    Why(why::Args),
    /// Check a landed push's receipt, offline
    Verify(verify::Args),
    /// Count pushes by state, and holds by rule
    Stats(stats::Args),
    /// See and revoke waivers of secret findings
    #[command(subcommand)]
    Waiver(waiver::Command),
    /// See and acknowledge moves that went around the gateway
    #[command(subcommand)]
    Bypass(bypass::Command),
    /// Turn away all pushes, on every replica, until `resume`
    Pause {
        /// Shown to agents
        #[arg(long)]
        reason: Option<String>,
    },
    /// Take pushes again after `pause`
    Resume,
    /// Read, check and try out policies offline, and share them between missions
    #[command(subcommand)]
    Policy(policy::Command),
    /// Manage reviewers, admins, auditors and launchers
    #[command(subcommand)]
    User(user::Command),
    /// Print a one-time link that signs you in to the console
    #[command(after_help = "Example:\n  vaubaan login --url https://git.example.com\n\n\
        In a terminal, it asks for your API token unless VAUBAAN_TOKEN is set.")]
    Login(user::LoginArgs),
    /// Read, export, archive and verify the audit log
    #[command(subcommand)]
    Audit(audit::Command),
    /// Print or apply an agent's git and MCP configuration
    Setup(setup::Args),
    /// Call one of an agent's MCP tools, or list them
    Tool(tool::Args),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  vaubaan completions bash > ~/.local/share/bash-completion/completions/vaubaan"
    )]
    Completions { shell: clap_complete::Shell },
    /// Print every command and setting, as Markdown
    Reference,
}

/// Parses one of an enum's words, and lists them in the help.
fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: strum::VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|word| word.parse())
}

/// Runs the `vaubaan` command with this process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(cli));
        // A review that is still running must not keep a stopped gateway alive.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        let message: Vec<_> = format!("{error:#}").lines().map(text::plain).collect();
        eprintln!("error: {}", message.join("\n"));
        ExitCode::FAILURE
    })
}

async fn run(cli: Cli) -> Result<ExitCode> {
    let (common, out) = (cli.flags.0, Output { json: cli.json });
    let for_client = || settings::gather(common.clone(), false);
    let for_server =
        |flags: Layer| settings::gather(common.clone().into_iter().chain(flags).collect(), true);
    // A settings file that an agent left in a clone could send an admin's token or an App's code anywhere.
    let for_github_admin = |flags: Layer| {
        let flags = common.clone().into_iter().chain(flags).collect();
        settings::with_stored_app(settings::gather(flags, false)?)
    };
    let client = || Client::new(&for_client()?);
    let policies = policy::Loader::new(&client);
    match cli.command {
        Command::Serve(flags) => serve(&for_server(flags.0)?).await?,
        Command::Demo(args) => demo::run(args, &policies, out).await?,
        Command::Exposure(args) => {
            tokio::task::block_in_place(|| exposure::run(&args, &policies, out))?
        }
        Command::Github(command) => return github::run(command, for_github_admin, out).await,
        Command::Doctor { args, flags } => {
            return doctor::run(args, &for_server(flags.0)?, out).await;
        }
        Command::Lock { args, flags } => lock::run(args, &for_github_admin(flags.0)?, out).await?,
        Command::Backup(args) => backup::backup(args, &for_server(Layer::new())?, out).await?,
        Command::Restore(args) => {
            backup::restore(args, &for_server(Layer::new())?, &common, out).await?
        }
        Command::Mission(command @ mission::Command::Finish { .. }) => {
            return mission::run(command, &Client::for_finish(&for_client()?)?, &policies, out)
                .await;
        }
        Command::Mission(command) => {
            return mission::run(command, &client()?, &policies, out).await;
        }
        Command::Prune(args) => prune::run(args, &client()?, out).await?,
        Command::Template(command) => template::run(command, &client()?, &policies, out).await?,
        Command::Key(command) => key::run(command, &for_client()?, out).await?,
        Command::Push(command) => return push::run(command, &client()?, out).await,
        Command::Why(args) => return why::run(args, &client()?, out).await,
        Command::Verify(args) => verify::run(&args, out)?,
        Command::Stats(args) => stats::run(args, &client()?, out).await?,
        Command::Waiver(command) => waiver::run(command, &client()?, out).await?,
        Command::Bypass(command) => bypass::run(command, &client()?, out).await?,
        Command::Pause { reason } => push::pause(true, reason, &client()?, out).await?,
        Command::Resume => push::pause(false, None, &client()?, out).await?,
        Command::Policy(command) => return policy::run(command, &policies, out).await,
        Command::User(command) => user::run(command, &client()?, out).await?,
        Command::Login(args) => user::login(args, &Client::for_login(&for_client()?)?, out).await?,
        Command::Audit(command) => return audit::run(command, &for_client()?, out).await,
        Command::Setup(args) => setup::run(args, &for_client()?, out).await?,
        Command::Tool(args) => return tool::run(args, &for_client()?, out).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "vaubaan", &mut script);
            output::raw(&script);
        }
        Command::Reference => output::raw(reference::markdown(Cli::command()).as_bytes()),
    }
    Ok(ExitCode::SUCCESS)
}

async fn serve(values: &Values) -> Result<()> {
    server::start_logging(values)?;
    let server = Server::bind(values).await?;
    say!("vaubaan is listening on {}", server.url);
    say!("Next: vaubaan mission create NAME --repo OWNER/REPO");
    server.run().await
}
