//! `vaubaan demo`: the real gateway in front of the GitHub stand-in, in a folder that goes away afterwards.

mod sample;
mod tour;

use std::{
    io::{self, Write},
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use pack_review::Policy;
use secrecy::ExposeSecret;
use serde_json::json;
use test_backend::Backend;

use self::tour::Tour;
use super::{Output, mission::with_key, policy, say};
use crate::{
    clock,
    domain::{
        Person,
        person::Account,
        policy_warnings::WarningCode,
        text::{plain, shell_word},
    },
    operations::{
        missions::{CreatedMission, Missions, NewMission},
        people::NewLink,
    },
    server::{Server, Signals},
    settings::{self, Layer, Values},
};

const REPOSITORY: &str = "acme/app";
/// The policy for which the tour is written.
const USUAL_POLICY: &str = "guarded";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  vaubaan demo --from ~/src/my-project\n  \
    vaubaan demo --policy team.toml --json\n\n\
    With --json it prints one line once it is ready, with its addresses, key and tokens.")]
pub(super) struct Args {
    /// Start from a copy of this local repository, instead of a sample
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// The mission's policy: open, guarded, hardened, a policy file, or your gateway's @NAME. Default: guarded
    #[arg(long, value_name = "PRESET|FILE", default_value = USUAL_POLICY, hide_default_value = true)]
    policy: String,
    /// A loopback address and port. Default: 127.0.0.1:8417, or a free port if that is taken or with --json
    #[arg(long, value_name = "ADDRESS", env = "VAUBAAN_LISTEN", hide_env = true)]
    listen: Option<SocketAddr>,
}

/// A demo that has its ports and its mission.
struct Demo {
    server: Server,
    github: Backend,
    values: Values,
    mission: CreatedMission,
    /// A one-time link to the console.
    sign_in_url: String,
}

pub(super) async fn run(args: Args, policies: &policy::Loader<'_>, out: Output) -> Result<()> {
    let listen = listen_address(args.listen, out)?;
    let policy = policies.load(&args.policy)?;
    // They are caught before there is a folder, so that a signal during the start leaves none behind.
    let mut signals = Signals::catch()?;
    let folder = tempfile::Builder::new().prefix("vaubaan-demo-").tempdir()?;
    let demo = Demo::start(&args, &policy, listen, folder.path()).await?;
    if signals.next().now_or_never().is_some() {
        return Ok(());
    }
    let tour = demo.tour(folder.path(), args.from.is_none())?;
    let as_admin = format!("VAUBAAN_TOKEN_FILE={} {}", tour.token_file, tour.program);
    demo.server.for_people().sign_in.demo_program.get_or_init(|| as_admin);
    if out.json {
        demo.print_json()?;
    } else {
        demo.print_addresses();
        tour.print((args.policy != USUAL_POLICY).then_some(&policy));
    }
    demo.server.run().await
}

fn listen_address(chosen: Option<SocketAddr>, out: Output) -> Result<SocketAddr> {
    let usual: SocketAddr = settings::listen(&Values::default())?;
    // Scripts start demos side by side, and two could both find the usual port free.
    let listen = chosen.unwrap_or_else(|| match !out.json && TcpListener::bind(usual).is_ok() {
        true => usual,
        false => SocketAddr::new(usual.ip(), 0),
    });
    ensure!(
        listen.ip().is_loopback(),
        "The demo serves on loopback only. Give an address like 127.0.0.1:8417."
    );
    Ok(listen)
}

impl Demo {
    async fn start(
        args: &Args,
        policy: &Policy,
        listen: SocketAddr,
        folder: &Path,
    ) -> Result<Self> {
        let source =
            args.from.clone().map_or_else(|| sample::create(&folder.join("sample")), Ok)?;
        let github = start_stand_in(&source)?;
        // Nothing comes from the environment or a settings file, so no real credential or database is touched.
        let chosen = [
            (settings::LISTEN, listen.to_string()),
            (settings::DATA_DIR, folder.join("data").display().to_string()),
            (settings::GITHUB_URL, github.url()),
            (settings::GITHUB_TOKEN, github.token()),
        ];
        let chosen = Layer::from(chosen.map(|(key, value)| (key.name.to_owned(), value)));
        let values = Values::default().or(chosen);
        let server = Server::bind(&values).await?;
        let operations = server.for_people();
        let admin = Account::first_admin().person(clock::now()).context("there is no admin")?;
        let mission = create_mission(&operations.missions, &admin, &args.policy, policy).await?;
        let sign_in_url = operations.people.link(&admin, NewLink::default()).await?.url;
        Ok(Self { server, github, values, mission, sign_in_url })
    }

    fn clone_url(&self) -> String {
        with_key(&self.server.for_people().urls.remote(REPOSITORY), &self.mission.key)
    }

    fn tour(&self, folder: &Path, is_sample: bool) -> Result<Tour<'_>> {
        let word = |path: PathBuf| shell_word(&path.display().to_string());
        Ok(Tour {
            url: self.server.for_people().urls.base(),
            remote: shell_word(&self.clone_url()),
            clone: word(folder.join("app")),
            program: word(std::env::current_exe()?),
            token_file: word(folder.join("data/admin-token")),
            key: shell_word(&self.mission.key),
            control_url: format!("{}/_control/repositories/{REPOSITORY}", self.github.url()),
            control_token: self.github.token(),
            is_sample,
        })
    }

    fn print_addresses(&self) {
        say!("vaubaan is listening on {}", self.server.url);
        say!(
            "A stand-in for GitHub holds {REPOSITORY} at {}. Nothing leaves this machine.",
            self.github.url()
        );
        say!("Sign in to the console with this one-time link: {}", self.sign_in_url);
    }

    fn print_json(&self) -> Result<()> {
        let Self { server, github, values, mission, sign_in_url } = self;
        let admin_token =
            settings::data_dir(values)?.admin_token()?.context("there is no admin token")?;
        let ready = json!({
            "url": server.url,
            "admin_token": admin_token.expose_secret(),
            "sign_in_url": sign_in_url,
            "mission": mission.mission.name,
            "key": mission.key,
            "repository": REPOSITORY,
            "clone_url": self.clone_url(),
            "github_url": github.url(),
            "github_token": github.token(),
            "github_clone_url": github.remote(REPOSITORY, &github.token()),
            "pid": std::process::id(),
        });
        // `say!` would exit on a closed pipe without removing the folders.
        writeln!(io::stdout(), "{ready}").context("cannot write the output")
    }
}

fn start_stand_in(source: &Path) -> Result<Backend> {
    let github = Backend::start(test_backend::Options::default())
        .context("cannot start the stand-in for GitHub")?;
    github
        .import_repository(REPOSITORY, source)
        .with_context(|| format!("cannot copy {}", source.display()))?;
    github.set_reset_point()?;
    Ok(github)
}

/// Creates the mission, and prints the warnings that loading the policy could not give.
async fn create_mission(
    missions: &Missions,
    admin: &Person,
    policy_name: &str,
    policy: &Policy,
) -> Result<CreatedMission> {
    let new = NewMission {
        name: "demo".parse().map_err(anyhow::Error::msg)?,
        repositories: vec![REPOSITORY.to_owned()],
        policy: Some(policy_name.to_owned()),
        policy_text: Policy::preset(policy_name).is_none().then(|| policy.to_toml()),
        expires: None,
        signing_keys: Vec::new(),
        labels: Default::default(),
        template: None,
    };
    let created = missions.create(admin, new).await?;
    for warning in created.warnings.iter().filter(|it| it.code != WarningCode::Lint) {
        eprintln!("warning: {}", plain(warning));
    }
    Ok(created)
}
