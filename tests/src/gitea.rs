//! A real Gitea on loopback.

use std::{
    collections::BTreeMap,
    env,
    net::TcpListener,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, PoisonError},
};

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::{Call, Gateway, REPOSITORY, Run, Running, Sandbox, World, eventually, get, request};

/// Gitea with SQLite and one admin. It talks to nothing outside, and stops when dropped.
pub struct Gitea {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    /// The password of every account.
    pub password: String,
    /// The admin's API token, with every scope.
    pub token: String,
    server: Mutex<Option<Running>>,
    sandbox: Arc<Sandbox>,
}

impl Gitea {
    /// The admin's login.
    pub const ADMIN: &str = "operator";
    /// The login of the gateway's account.
    pub const GATEWAY: &str = "gateway";
    /// The scopes that the docs ask for.
    pub const SCOPES: [&str; 3] = ["write:repository", "write:issue", "read:user"];

    /// Starts the program that `VAUBAAN_TEST_GITEA` names.
    #[track_caller]
    pub fn start() -> Self {
        let sandbox = Arc::new(Sandbox::default());
        let listener = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
        let port = listener.expect("loopback has a free port").port();
        sandbox.write("custom/conf/app.ini", configuration(port));
        let (url, token, server) =
            (format!("http://127.0.0.1:{port}"), String::new(), Mutex::default());
        let password = std::iter::repeat_with(fastrand::alphanumeric).take(24).collect();
        let gitea = Self { url, password, token, server, sandbox };
        gitea.restart();
        let create = format!(
            "admin user create --admin --username {0} --email {0}@example.com --password {1} \
             --must-change-password=false --access-token --access-token-scopes all",
            Self::ADMIN,
            gitea.password
        );
        let created = gitea.command(&create).run().succeeds();
        let token =
            created.stdout.split_whitespace().last().expect("the token is printed").to_owned();
        Self { token, ..gitea }
    }

    /// Starts it with a private copy of the stand-in's `acme/app`, which the accounts `gateway` and `person` may
    /// write. The world's gateway stands in for it from its next start on.
    #[track_caller]
    pub fn behind(world: &World) -> Self {
        let gitea = Self::start();
        gitea.create("/orgs", json!({ "username": "acme" }));
        for login in [Self::GATEWAY, "person"] {
            gitea.add_account(login);
        }
        gitea.add_repository(REPOSITORY);
        world.upstream().git(&["push", &gitea.remote(REPOSITORY, &gitea.token), "main"]);
        eventually("Gitea has noticed the commit", || {
            gitea.read("/repos/acme/app")["empty"] == false
        });
        world
            .gateway
            .set("VAUBAAN_FORGE", "gitea")
            .set("VAUBAAN_GITHUB_URL", &gitea.url)
            .set("VAUBAAN_GITHUB_TOKEN", &gitea.token_of(Self::GATEWAY, &Self::SCOPES));
        gitea
    }

    /// Makes it the OpenID Connect provider of a gateway that has been started, from that gateway's next start on.
    #[track_caller]
    pub fn signs_in_to<'a>(&self, gateway: &'a Gateway) -> &'a Gateway {
        let back = format!("{}/login/oidc/callback", gateway.url());
        let app =
            json!({ "name": "vaubaan", "redirect_uris": [back], "confidential_client": true });
        let app = self.create("/user/applications/oauth2", app);
        let text = |field: &str| app[field].as_str().expect("the application is shown whole");
        gateway
            .set("VAUBAAN_OIDC_ISSUER", &self.url)
            .set("VAUBAAN_OIDC_CLIENT_ID", text("client_id"))
            .set("VAUBAAN_OIDC_CLIENT_SECRET", text("client_secret"))
    }

    /// `kill -9`. The git processes that it has started go on.
    pub fn kill(&self) {
        self.server.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// `kill -9` if it is running, then a start on the same port.
    #[track_caller]
    pub fn restart(&self) {
        self.kill();
        let mut server = self.command("web").start();
        eventually("Gitea answers", || {
            if !server.is_running() {
                // While it was down, its port may have been lent to some outgoing connection.
                assert!(server.output().contains("in use"), "Gitea stopped: {:?}", server.output());
                server = self.command("web").start();
            }
            get(&format!("{}/api/healthz", self.url)).try_call().is_ok_and(|it| it.status == 200)
        });
        *self.server.lock().unwrap_or_else(PoisonError::into_inner) = Some(server);
    }

    /// A request as the admin, to a path below `/api/v1`.
    pub fn api(&self, method: Method, path: &str) -> RequestBuilder {
        request(method, &format!("{}/api/v1{path}", self.url)).bearer_auth(&self.token)
    }

    /// Sends `body` as the admin, which must succeed.
    #[track_caller]
    pub fn send(&self, method: Method, path: &str, body: Value) {
        let answer = self.api(method, path).json(&body).call();
        assert!(answer.status < 300, "{path}: {answer:?}");
    }

    /// Reads from the API as the admin.
    #[track_caller]
    pub fn read(&self, path: &str) -> Value {
        self.api(Method::GET, path).call().has_status(200).json()
    }

    /// Posts `body` to the API, and returns what was created.
    #[track_caller]
    pub fn create(&self, path: &str, body: Value) -> Value {
        self.api(Method::POST, path).json(&body).call().has_status(201).json()
    }

    /// Adds an account that is in no organisation.
    #[track_caller]
    pub fn add_account(&self, login: &str) {
        let (email, password) = (format!("{login}@example.com"), &self.password);
        let account = json!({ "username": login, "email": email, "password": password, "must_change_password": false });
        self.create("/admin/users", account);
    }

    /// Adds an empty private repository, which the accounts `gateway` and `person` may write.
    #[track_caller]
    pub fn add_repository(&self, name: &str) {
        let (owner, repo) = name.split_once('/').expect("the name has an owner");
        self.create(
            &format!("/orgs/{owner}/repos"),
            json!({ "name": repo, "private": true, "default_branch": "main" }),
        );
        for login in [Self::GATEWAY, "person"] {
            self.grant(name, login, "write");
        }
    }

    /// Gives an account `read`, `write` or `admin` access to a repository.
    #[track_caller]
    pub fn grant(&self, repository: &str, login: &str, permission: &str) {
        let path = format!("/repos/{repository}/collaborators/{login}");
        self.send(Method::PUT, &path, json!({ "permission": permission }));
    }

    /// A new token of an account's.
    #[track_caller]
    pub fn token_of(&self, login: &str, scopes: &[&str]) -> String {
        let request = request(Method::POST, &format!("{}/api/v1/users/{login}/tokens", self.url));
        let token = json!({ "name": fastrand::u64(..).to_string(), "scopes": scopes });
        let made =
            request.basic_auth(login, Some(&self.password)).json(&token).call().has_status(201);
        made.json()["sha1"].as_str().expect("the token is shown").to_owned()
    }

    /// A repository's git URL, with `token` in it.
    pub fn remote(&self, repository: &str, token: &str) -> String {
        format!("{}/{repository}.git", self.url.replace("://", &format!("://token:{token}@")))
    }

    /// The folder of a bare repository.
    pub fn repository_path(&self, name: &str) -> PathBuf {
        self.sandbox.path().join(format!("data/gitea-repositories/{name}.git"))
    }

    /// Runs git in the bare `acme/app`, which must succeed, and returns its standard output, trimmed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let output = self.sandbox.git(args).current_dir(self.repository_path(REPOSITORY)).run();
        output.succeeds().stdout.trim().into()
    }

    /// Every ref of `acme/app` by its full name, read without a request.
    #[track_caller]
    pub fn refs(&self) -> BTreeMap<String, String> {
        let listed = self.git(&["for-each-ref", "--format=%(refname) %(objectname)"]);
        listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, id)| (name.into(), id.into()))
            .collect()
    }

    fn command(&self, words: &str) -> Command {
        let program = env::var_os("VAUBAAN_TEST_GITEA");
        let mut command = self
            .sandbox
            .command(program.expect("VAUBAAN_TEST_GITEA is set by: eval \"$(.ci/peers DIR)\""));
        command.arg("--work-path").arg(self.sandbox.path()).args(words.split_whitespace());
        command
    }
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
        [migrations]
        ALLOW_LOCALNETWORKS = true
        ALLOWED_DOMAINS = 127.0.0.1
        [git.config]
        core.logAllRefUpdates = true
        [log]
        LEVEL = Warn
        "
    )
}
