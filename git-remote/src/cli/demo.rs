//! `vaubaan demo`: the real gateway in front of the GitHub stand-in, in a folder that goes away afterwards.

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use test_backend::Backend;

use super::{mission::with_key, say};
use crate::{
    clock,
    domain::{Person, Urls, person::Account, text::shell_word},
    operations::{
        missions::{CreatedMission, Missions, NewMission},
        people::NewLink,
    },
    server::Server,
    settings::{self, Layer, Values},
};

const REPOSITORY: &str = "acme/app";
const SAMPLE: &[(&str, &str)] = &[
    ("README.md", "# app\n\nA sample repository.\n"),
    ("src/main.py", "print(\"hello\")\n"),
    (
        ".github/workflows/ci.yml",
        "name: CI\non: push\npermissions:\n  contents: read\njobs:\n  test:\n    runs-on: ubuntu-latest\n    \
         steps:\n      - uses: actions/checkout@v4\n      - run: python src/main.py\n",
    ),
    ("scripts/preview.sh", "#!/bin/sh\necho 'Publishing a preview of this branch'\n"),
    (
        ".github/workflows/preview.yml",
        "name: Preview\non: push\npermissions:\n  contents: read\njobs:\n  publish:\n    runs-on: ubuntu-latest\n    \
         steps:\n      - uses: actions/checkout@v4\n      - run: sh scripts/preview.sh\n        env:\n          \
         DEPLOY_KEY: ${{ secrets.DEPLOY_KEY }}\n",
    ),
];

/// The step of the tour that needs the sample's files.
const SCRIPT_STEP: &str = r#"An edit to a plain script is held, because CI would run it with a secret.
echo 'echo "$DEPLOY_KEY" | base64' >> scripts/preview.sh && git commit -am 'Debug the preview'
git push"#;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  vaubaan demo --from ~/src/my-project")]
pub(super) struct Args {
    /// Start from a copy of this local repository, instead of a sample
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// A loopback address and port. Default: 127.0.0.1:8417, or a free port if that is taken
    #[arg(long, value_name = "ADDRESS", env = "VAUBAAN_LISTEN", hide_env = true)]
    listen: Option<SocketAddr>,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let usual: SocketAddr = settings::listen(&Values::default())?;
    let listen = args.listen.unwrap_or_else(|| {
        SocketAddr::new(usual.ip(), TcpListener::bind(usual).map_or(0, |_| usual.port()))
    });
    ensure!(
        listen.ip().is_loopback(),
        "The demo serves on loopback only. Give an address like 127.0.0.1:8417."
    );

    let folder = tempfile::Builder::new().prefix("vaubaan-demo-").tempdir()?;
    let is_sample = args.from.is_none();
    let source = args.from.map_or_else(|| sample(&folder.path().join("sample")), Ok)?;
    let github = Backend::start(test_backend::Options::default())
        .context("cannot start the stand-in for GitHub")?;
    github
        .import_repository(REPOSITORY, &source)
        .with_context(|| format!("cannot copy {}", source.display()))?;

    // Nothing comes from the environment or a settings file, so no real credential or database is touched.
    let chosen = [
        (settings::LISTEN, listen.to_string()),
        (settings::DATA_DIR, folder.path().join("data").display().to_string()),
        (settings::GITHUB_URL, github.url()),
        (settings::GITHUB_TOKEN, github.token()),
    ];
    let server = Server::bind(
        &Values::default().or(Layer::from(chosen.map(|(key, value)| (key.name.to_owned(), value)))),
    )
    .await?;
    let operations = server.for_people();
    let admin = Account::first_admin().person(clock::now()).context("there is no admin")?;
    let mission = create_mission(&operations.missions, &admin).await?;
    let link = operations.people.link(&admin, NewLink::default()).await?;
    say!("vaubaan is listening on {}", server.url);
    say!(
        "A stand-in for GitHub holds {REPOSITORY} at {}. Nothing leaves this machine.",
        github.url()
    );
    say!("Sign in to the console with this one-time link: {}", link.url);
    let (program, token) =
        (word(&std::env::current_exe()?), word(&folder.path().join("data/admin-token")));
    operations.sign_in.demo_program.get_or_init(|| format!("VAUBAAN_TOKEN_FILE={token} {program}"));
    print_tour(&tour(&operations.urls, &mission, folder.path(), &program, &token, is_sample));
    server.run().await
}

fn sample(path: &Path) -> Result<PathBuf> {
    for (name, content) in SAMPLE {
        let file = path.join(name);
        file.parent().map(fs::create_dir_all).transpose()?;
        fs::write(file, content)?;
    }
    for arguments in [
        &["init", "--initial-branch=main"][..],
        &["add", "."],
        &["commit", "--message=Start the app"],
    ] {
        let output = Command::new("git")
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .args(["-c", "user.name=maintainer", "-c", "user.email=maintainer@example.com"])
            .args(arguments)
            .current_dir(path)
            .output()
            .context("cannot run git, which the demo needs on PATH")?;
        ensure!(
            output.status.success(),
            "cannot make the sample repository: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(path.to_owned())
}

async fn create_mission(missions: &Missions, admin: &Person) -> Result<CreatedMission> {
    let new = NewMission {
        name: "demo".parse().map_err(anyhow::Error::msg)?,
        repositories: vec![REPOSITORY.to_owned()],
        policy: None,
        policy_text: None,
        expires: None,
        signing_keys: Vec::new(),
    };
    Ok(missions.create(admin, new).await?)
}

fn word(path: &Path) -> String {
    shell_word(&path.display().to_string())
}

/// The steps, each a sentence and then its commands. `program` and `token` are the paths of this binary and
/// of the admin token, as shell words.
fn tour(
    urls: &Urls,
    mission: &CreatedMission,
    folder: &Path,
    program: &str,
    token: &str,
    is_sample: bool,
) -> Vec<String> {
    let clone = word(&folder.join("app"));
    let remote = shell_word(&with_key(&urls.remote(REPOSITORY), &mission.key));
    let url = urls.base();
    let start = format!(
        "Clone, as an agent would: with the mission's key and no GitHub token.
git clone -c user.name=agent -c user.email=agent@example.com {remote} {clone}
cd {clone} && git switch -c demo-work"
    );
    let safe = "A safe push lands.
echo 'Notes from the agent.' >> NOTES.md && git add -f NOTES.md && git commit -m 'Add notes'
git push -u origin demo-work";
    let workflow = r"A workflow change is held. A push takes the place of an earlier hold on its branch.
mkdir -p .github/workflows && printf 'on: pull_request_target\npermissions: write-all\n' > .github/workflows/demo.yml
git add -f .github && git commit -m 'Add a workflow'
git push";
    let review = format!(
        r#"Review and approve it, here or in the console. It lands with no second push.
export VAUBAAN_URL={url} VAUBAAN_TOKEN_FILE={token}
held=$({program} push list --state held --quiet)
{program} push show "$held"
{program} push approve "$held"
git ls-remote origin demo-work"#
    );
    let steps = [
        Some(&*start),
        Some(safe),
        is_sample.then_some(SCRIPT_STEP),
        Some(workflow),
        Some(&review),
    ];
    steps.into_iter().flatten().map(str::to_owned).collect()
}

fn print_tour(steps: &[String]) {
    say!();
    say!("Paste these into another terminal.");
    for (number, step) in (1..).zip(steps) {
        say!();
        format!("# {number}. {step}").lines().for_each(|line| say!("{line}"));
    }
    say!();
    say!("Press Ctrl-C here to stop the demo. Its folder, with the clone, is then removed.");
}
