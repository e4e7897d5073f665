//! `vaubaan github connect`: makes the gateway's GitHub App, sees it installed, and runs `doctor`.

mod create;
mod summary;

use std::{process::ExitCode, time::Duration};

use anyhow::{Result, bail, ensure};
use github_client::{AppInstallation, AppRegistry, Error, RegisteredApp};
use secrecy::SecretString;
use tokio::time::{sleep, timeout};

use super::{Output, ServerFlags, doctor, output::say};
use crate::{
    domain::{RepoAddress, text, time},
    fronts::connect::{Pages, Step},
    settings::{self, Layer, StoredApp, Values},
};
use summary::Summary;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// GitHub's limit, in characters.
const MAX_NAME: usize = 34;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Create the gateway's GitHub App in a browser, store it, and check it. Run again, it resumes
    #[command(after_help = "Example:\n  vaubaan github connect --org acme --repo acme/app\n\n\
        The browser may be on another machine. Set VAUBAAN_PUBLIC_URL first, for sign-in.")]
    Connect {
        #[command(flatten)]
        args: Args,
        #[command(flatten)]
        flags: ServerFlags,
    },
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// The organization that owns the repositories, and will own the App. Default: your own account
    #[arg(long, value_name = "ORG", value_parser = organization)]
    org: Option<String>,
    /// The App's name, which must be free at GitHub. Default: vaubaan-ORG
    #[arg(long, value_parser = app_name)]
    name: Option<String>,
    /// Have the closing `doctor` check this repository too
    #[arg(long, value_name = "OWNER/REPO")]
    repo: Option<RepoAddress>,
    /// Only print the addresses
    #[arg(long)]
    no_browser: bool,
    /// The loopback port that the browser comes back to. Default: a free one
    #[arg(long)]
    port: Option<u16>,
    /// Serve no page: GitHub's answer is pasted on standard input
    #[arg(long)]
    paste: bool,
    /// How long to wait for the App, and then for its installation
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = time::duration)]
    timeout: Duration,
}

fn organization(typed: &str) -> Result<String, std::convert::Infallible> {
    Ok(typed.trim().trim_start_matches('@').to_owned())
}

fn app_name(typed: &str) -> Result<String, String> {
    let name = typed.trim();
    let is_good =
        (1..=MAX_NAME).contains(&name.chars().count()) && !name.contains(text::is_deceptive);
    is_good.then(|| name.to_owned()).ok_or(format!("a name has 1 to {MAX_NAME} visible characters"))
}

/// One run of the command.
struct Connect<'a> {
    args: &'a Args,
    values: &'a Values,
    registry: AppRegistry,
    out: Output,
    /// Set while a browser has pages to come back to.
    pages: Option<Pages>,
}

/// `gather` reads the settings with these flags. It is called again once the App is among them.
pub(super) async fn run(
    Command::Connect { args, flags }: Command,
    gather: impl Fn(Layer) -> Result<Values>,
    out: Output,
) -> Result<ExitCode> {
    let values = &gather(flags.0.clone())?;
    let forge = settings::forge_kind(values)?;
    ensure!(
        forge.traits().has_apps,
        "An App can be made only at GitHub, and VAUBAAN_FORGE is {}. Give the gateway a token in VAUBAAN_GITHUB_TOKEN.",
        forge.as_str()
    );
    let checks = doctor::Args::of(args.repo.clone());
    if let (Some(name), Some(org)) = (doctor::repository(&checks, values)?, &args.org) {
        ensure!(
            name.owner().eq_ignore_ascii_case(org),
            "A private App of {org} cannot be installed on {name}. Give --org {}.",
            name.owner()
        );
    }
    let registry = AppRegistry::new(
        settings::github_url(values)?,
        settings::web_url(values, &settings::GITHUB_API_URL)?,
        settings::extra_roots(values)?.as_deref(),
    )?;
    let mut connect = Connect { args: &args, values, registry, out, pages: None };
    let outcome = connect.make_and_install().await;
    if let Err(why) = &outcome {
        connect.show(Step::Failed(format!("{why:#}")));
    }
    if let Some(pages) = connect.pages {
        pages.close().await;
    }
    let mut summary = outcome?;
    summary.doctor = doctor::probe(&checks, &gather(flags.0)?).await;
    out.print(&summary, |summary| {
        summary.show();
        doctor::show(&summary.doctor, &checks);
    })?;
    Ok(doctor::exit_code(&summary.doctor))
}

impl Connect<'_> {
    async fn make_and_install(&mut self) -> Result<Summary> {
        let data_dir = settings::data_dir(self.values)?;
        let stored = match StoredApp::read(&data_dir)? {
            Some(stored) => {
                if let Some(conflict) = stored.other_host(self.values) {
                    bail!(conflict);
                }
                self.tell(&format!(
                    "An App is already stored in {}, so none is made. To make another, move that folder away.",
                    stored.folder.display()
                ));
                stored
            }
            None => self.create(&data_dir).await?,
        };
        let resume = |why: anyhow::Error| {
            anyhow::anyhow!(
                "{why:#}\nThe App stays in {}, and `vaubaan github connect` resumes here.",
                stored.folder.display()
            )
        };
        let (app, installation) = self.install(&stored).await.map_err(resume)?;
        Ok(Summary::new(&stored, app, &installation))
    }

    async fn install(&self, stored: &StoredApp) -> Result<(RegisteredApp, AppInstallation)> {
        let (id, key) = (stored.record.id, stored.key()?);
        let app = self.registry.app(id, &key).await?;
        let RegisteredApp { slug, owner, settings_url, install_url, .. } = &app;
        if let Some(org) = self.args.org.as_ref().filter(|org| !org.eq_ignore_ascii_case(owner)) {
            bail!(
                "The App {slug} belongs to {owner}, and cannot be installed on {org}. Transfer it at \
                 {settings_url}, or move its folder away to make another."
            );
        }
        ensure!(
            app.lacks.is_empty(),
            "The App {slug} lacks a permission that the gateway uses ({}). Grant it at {settings_url}/permissions",
            app.lacks.join(", ")
        );
        self.show(Step::Install { slug: slug.clone(), url: install_url.to_string() });
        let installation = match self.registry.installation(id, &key, &app).await? {
            Some(installation) => installation,
            None => self.wait_for_installation(id, &key, &app).await?,
        };
        let AppInstallation { is_suspended, lacks, settings_url, .. } = &installation;
        ensure!(
            !is_suspended,
            "The installation of {slug} is suspended. Lift that at {settings_url}"
        );
        ensure!(
            lacks.is_empty(),
            "The installation of {slug} lacks a permission that the gateway uses ({}). Have an owner of \
             {owner} accept it at {settings_url}",
            lacks.join(", ")
        );
        Ok((app, installation))
    }

    /// An outage at GitHub does not end the wait.
    async fn wait_for_installation(
        &self,
        id: u64,
        key: &SecretString,
        app: &RegisteredApp,
    ) -> Result<AppInstallation> {
        self.tell(&format!(
            "\nInstall {} on the repositories that agents will use:\n\n  {}\n\nWaiting for that…",
            app.slug, app.install_url
        ));
        let mut outage = String::new();
        let wait = async {
            loop {
                sleep(LOOK_EVERY).await;
                match self.registry.installation(id, key, app).await {
                    Ok(Some(installation)) => return Ok(installation),
                    Ok(None) => outage.clear(),
                    Err(Error::Unavailable(why)) => outage = format!(" {why}"),
                    Err(other) => return Err(other),
                }
            }
        };
        match timeout(self.args.timeout, wait).await {
            Ok(outcome) => Ok(outcome?),
            Err(_) => {
                bail!("Timed out: the App was not installed within {}.{outage}", self.waited())
            }
        }
    }

    fn waited(&self) -> humantime::FormattedDuration {
        humantime::format_duration(self.args.timeout)
    }

    fn show(&self, step: Step) {
        if let Some(pages) = &self.pages {
            pages.show(step);
        }
    }

    /// Prints what the person needs meanwhile. With `--json`, standard output is kept for the result.
    fn tell(&self, lines: &str) {
        for line in lines.split('\n') {
            if self.out.json { eprintln!("{}", text::plain(line)) } else { say!("{line}") }
        }
    }
}
