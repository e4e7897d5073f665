//! A real Gitea on loopback, and the gateway in front of it.

use std::{net::TcpListener, process::Command, sync::Arc};

use reqwest::RequestBuilder;
use tests::*;

use crate::peers::program;

/// Gitea with SQLite and one admin. It talks to nothing outside, and stops when dropped.
pub(crate) struct Gitea {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    /// The admin's password.
    pub password: String,
    /// The admin's API token, with every scope.
    pub token: String,
    _server: Running,
    _sandbox: Arc<Sandbox>,
}

impl Gitea {
    pub const ADMIN: &str = "operator";

    /// Starts the program that `VAUBAAN_TEST_GITEA` names.
    pub fn start() -> Self {
        let sandbox = Arc::new(Sandbox::default());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let url = format!("http://127.0.0.1:{port}");
        sandbox.write("custom/conf/app.ini", configuration(port));
        let mut server = command(&sandbox, "web").start();
        eventually("Gitea answers", || {
            assert!(server.is_running(), "Gitea stopped: {:?}", server.output());
            get(&format!("{url}/api/healthz")).try_call().is_ok_and(|answer| answer.status == 200)
        });
        let password: String = std::iter::repeat_with(fastrand::alphanumeric).take(24).collect();
        let create = format!(
            "admin user create --admin --username {0} --email {0}@example.com --password {password} \
             --must-change-password=false --access-token --access-token-scopes all",
            Self::ADMIN
        );
        let created = command(&sandbox, &create).run().succeeds();
        let token = created.stdout.split_whitespace().last().unwrap().to_owned();
        Self { url, password, token, _server: server, _sandbox: sandbox }
    }

    /// A request as the admin, to a path below `/api/v1`.
    pub fn api(&self, method: Method, path: &str) -> RequestBuilder {
        request(method, &format!("{}/api/v1{path}", self.url)).bearer_auth(&self.token)
    }

    /// Posts `body` to the API, and returns what was created.
    #[track_caller]
    pub fn create(&self, path: &str, body: Value) -> Value {
        self.api(Method::POST, path).json(&body).call().has_status(201).json()
    }
}

fn command(sandbox: &Sandbox, words: &str) -> Command {
    let mut command = sandbox.command(program("VAUBAAN_TEST_GITEA"));
    command.arg("--work-path").arg(sandbox.path()).args(words.split_whitespace());
    command
}

fn configuration(port: u16) -> String {
    format!(
        "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
        [server]
        HTTP_ADDR = 127.0.0.1
        HTTP_PORT = {port}
        ROOT_URL = http://127.0.0.1:{port}/
        DISABLE_SSH = true
        OFFLINE_MODE = true
        LFS_START_SERVER = true
        [database]
        DB_TYPE = sqlite3
        SQLITE_JOURNAL_MODE = WAL
        SQLITE_TIMEOUT = 30000
        [security]
        INSTALL_LOCK = true
        [cron.update_checker]
        ENABLED = false
        [actions]
        ENABLED = false
        [log]
        LEVEL = Warn
        "
    )
}

/// A Gitea that has a private `acme/app` with one commit, and a gateway whose upstream it is.
fn in_front_of_gitea() -> (Gitea, World) {
    let gitea = Gitea::start();
    gitea.create("/orgs", json!({ "username": "acme" }));
    let app =
        json!({ "name": "app", "private": true, "auto_init": true, "default_branch": "main" });
    gitea.create("/orgs/acme/repos", app);
    let world = World::builder()
        .env("VAUBAAN_GITHUB_URL", &gitea.url)
        .env("VAUBAAN_GITHUB_TOKEN", &gitea.token)
        .env("VAUBAAN_COMPARE", "off")
        .start();
    (gitea, world)
}

/// The refs that Gitea lists to its admin, as lines of id and name.
fn refs(gitea: &Gitea, world: &World, pattern: &str) -> String {
    let host = gitea.url.replace("://", &format!("://{}:{}@", Gitea::ADMIN, gitea.password));
    world.try_git(&["ls-remote", &format!("{host}/acme/app.git"), pattern]).succeeds().stdout
}

#[test]
#[ignore = "needs Gitea"]
fn pushes_land_wait_and_are_denied_in_front_of_gitea() {
    let (gitea, world) = in_front_of_gitea();
    let refs = |pattern| refs(&gitea, &world, pattern);
    let agent = world.clone_as(&world.mission("fix-ci", "guarded"));

    let safe = agent.branch("fix").commit_file("src/lib.rs", "// fixed\n");
    agent.push("fix").succeeds();
    assert!(refs("refs/heads/fix").starts_with(&safe));

    let risky = agent.commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("fix").fails().says("held").says("workflows").push_id();
    assert!(refs("refs/heads/fix").starts_with(&safe), "a held push moves nothing");
    assert!(refs("refs/vaubaan/*").starts_with(&risky), "it is staged");
    assert!(!agent.git(&["ls-remote", "origin"]).contains("vaubaan"));
    world.cli(&["push", "approve", &id]).succeeds();
    assert!(refs("refs/heads/fix").starts_with(&risky));
    assert_eq!(refs("refs/vaubaan/*"), "");

    let main = refs("refs/heads/main");
    agent.git(&["switch", "--orphan", "anew"]);
    agent.commit_file("a", "a");
    agent.push("--force anew:main").fails().says("denied").says("protected-rewrite");
    assert_eq!(refs("refs/heads/main"), main);

    agent.push(":fix").succeeds();
    assert_eq!(refs("refs/heads/fix"), "");
    assert!(refs("refs/vaubaan/undo/*").starts_with(&risky), "the old tip is kept");
}

#[test]
#[ignore = "needs Gitea and git-lfs"]
fn lfs_objects_reach_gitea_and_come_back() {
    let (gitea, world) = in_front_of_gitea();
    crate::peers::install_lfs(&world);
    let mission = world.mission("assets", "open");
    let agent = world.clone_as(&mission);
    crate::peers::commit_large_file(&agent, 1);
    crate::peers::with_lfs(agent.command(&["push", "origin", "main"])).succeeds();

    let content = std::fs::read(agent.path().join("model.bin")).unwrap();
    let stored = gitea.api(Method::GET, "/repos/acme/app/media/model.bin?ref=main").call();
    assert!(stored.has_status(200).body == content);
    assert!(crate::peers::clone_large_file(&world, &mission.remote(), &[]) == content);
}
