//! A stand-in, a gateway, and the clients of both.

use std::{collections::BTreeMap, sync::Arc};

use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use test_backend::{Backend, Options};

use crate::{
    Gateway, Mission, Output, Run, Sandbox, Upstream, WorkingCopy, database::Database, eventually,
    sandbox::EPOCH,
};

/// The repository that every world has.
pub const REPOSITORY: &str = "acme/app";

/// The workflow that it starts with.
pub const WORKFLOW: &str = ".github/workflows/ci.yml";

const FILES: [(&str, &str); 3] = [
    ("README.md", "# app\n"),
    ("src/lib.rs", "pub fn answer() -> u32 {\n    42\n}\n"),
    (
        WORKFLOW,
        "name: CI\non: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: cargo test\n",
    ),
];

/// All that one test talks to. It can be shared between threads, and leaves nothing behind.
pub struct World {
    // In the order in which they are stopped.
    /// The gateway.
    pub gateway: Gateway,
    /// The stand-in, for faults, switches and the request log.
    pub github: Backend,
    database: Option<Database>,
    /// The folder, for files and for other programs.
    pub sandbox: Arc<Sandbox>,
}

/// A world with other settings.
#[derive(Default)]
pub struct WorldBuilder {
    settings: Vec<(String, String)>,
    empty: bool,
}

impl WorldBuilder {
    /// Gives the gateway an environment variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// Leaves `acme/app` without a commit.
    pub fn empty_repository(self) -> Self {
        Self { empty: true, ..self }
    }

    /// Makes the world, and starts its gateway.
    #[track_caller]
    pub fn start(self) -> World {
        let world = self.prepare();
        world.gateway.start();
        world
    }

    /// Makes the world without starting its gateway, for settings that depend on the rest of it.
    pub fn prepare(self) -> World {
        let sandbox = Arc::new(Sandbox::default());
        let options = Options { root: Some(sandbox.path().join("github")), ..Options::default() };
        let github = Backend::start(options).expect("the stand-in starts");
        let database = Database::from_environment();
        let usual = [
            ("VAUBAAN_LISTEN", "127.0.0.1:0".into()),
            ("VAUBAAN_DATA_DIR", sandbox.path().join("data").display().to_string()),
            ("VAUBAAN_GITHUB_URL", github.url()),
            ("VAUBAAN_GITHUB_TOKEN", github.token()),
            (
                "VAUBAAN_ADMIN_TOKEN",
                std::iter::repeat_with(fastrand::alphanumeric).take(48).collect(),
            ),
        ];
        let usual = usual
            .into_iter()
            .chain(database.as_ref().map(|database| ("VAUBAAN_DATABASE_URL", database.url())));
        let settings: BTreeMap<_, _> =
            usual.map(|(name, value)| (name.into(), value)).chain(self.settings).collect();
        let world =
            World { gateway: Gateway::new(sandbox.clone(), settings), github, database, sandbox };
        world.add_repository_with(REPOSITORY, "main", if self.empty { &[] } else { &FILES });
        world
    }
}

impl World {
    /// A running gateway in front of `acme/app`, whose `main` has `README.md`, `src/lib.rs` and a workflow.
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "starting servers is no default value")]
    pub fn new() -> Self {
        Self::builder().start()
    }

    /// For a world with other settings.
    pub fn builder() -> WorldBuilder {
        WorldBuilder::default()
    }

    /// Adds a repository with the same first commit as `acme/app`.
    pub fn add_repository(&self, name: &str) -> Upstream<'_> {
        self.add_repository_with(name, "main", &FILES)
    }

    /// Adds a repository with one commit of these paths and contents, or with no commit if there are none.
    pub fn add_repository_with(
        &self,
        name: &str,
        default_branch: &str,
        files: &[(&str, &str)],
    ) -> Upstream<'_> {
        self.github.create_repository(name, default_branch).expect("the name is valid and free");
        let upstream = self.upstream_of(name);
        if !files.is_empty() {
            let committer = format!("committer person <person@example.com> {EPOCH} +0000");
            let mut script =
                format!("commit refs/heads/{default_branch}\n{committer}\ndata 6\nStart\n");
            script.extend(
                files.iter().map(|(path, text)| {
                    format!("M 644 inline {path}\ndata {}\n{text}\n", text.len())
                }),
            );
            upstream
                .command(&["fast-import", "--quiet"])
                .run_with_input(script.as_bytes())
                .succeeds();
        }
        upstream
    }

    /// `acme/app`, as GitHub has it.
    pub fn upstream(&self) -> Upstream<'_> {
        self.upstream_of(REPOSITORY)
    }

    /// Any repository, as GitHub has it.
    pub fn upstream_of(&self, name: &str) -> Upstream<'_> {
        Upstream { world: self, name: name.into() }
    }

    /// The URL of this world's PostgreSQL database; `None` on SQLite.
    pub fn postgres_url(&self) -> Option<String> {
        self.database.as_ref().map(Database::url)
    }

    /// Starts another gateway on the same database. It has a data folder of its own, unless SQLite keeps the
    /// database there.
    #[track_caller]
    pub fn replica(&self) -> Gateway {
        let settings = self.gateway.settings();
        let replica = Gateway::new(self.sandbox.clone(), settings.clone());
        if settings.contains_key("VAUBAAN_DATABASE_URL") {
            replica.set("VAUBAAN_DATA_DIR", &self.sandbox.fresh_path("data").display().to_string());
        }
        replica.set("VAUBAAN_LISTEN", "127.0.0.1:0").start();
        replica
    }

    /// Creates a mission for `acme/app`. `policy` is a preset's name, or the text of a policy file.
    #[track_caller]
    pub fn mission(&self, name: &str, policy: &str) -> Mission {
        let is_text = policy.contains(['=', '\n']);
        let file = is_text.then(|| {
            self.sandbox.write(self.sandbox.fresh_path("policy").with_extension("toml"), policy)
        });
        self.mission_with(
            name,
            &["--repo", REPOSITORY, "--policy", file.as_deref().unwrap_or(policy)],
        )
    }

    /// Runs `mission create NAME` with these arguments.
    #[track_caller]
    pub fn mission_with(&self, name: &str, args: &[&str]) -> Mission {
        Mission::create(&self.gateway, name, args)
    }

    /// An agent's clone of `acme/app`, through the gateway.
    #[track_caller]
    pub fn clone_as(&self, mission: &Mission) -> WorkingCopy {
        self.clone_from(&mission.remote(), &[])
    }

    /// An agent's clone of any URL, with flags such as `--depth=1`.
    #[track_caller]
    pub fn clone_from(&self, url: &str, flags: &[&str]) -> WorkingCopy {
        WorkingCopy::clone_of(&self.sandbox, "agent", url, flags)
    }

    /// An agent's new repository, made with these flags of `git init`, whose `origin` is `url`.
    #[track_caller]
    pub fn init(&self, url: &str, flags: &[&str]) -> WorkingCopy {
        WorkingCopy::init(&self.sandbox, url, flags)
    }

    /// A person's clone of `acme/app`, straight from GitHub.
    #[track_caller]
    pub fn person(&self) -> WorkingCopy {
        self.person_in(REPOSITORY)
    }

    /// A person's clone of any repository, straight from GitHub, with a token that is not the gateway's.
    #[track_caller]
    pub fn person_in(&self, repository: &str) -> WorkingCopy {
        let token = self.github.add_token("person", test_backend::Permissions::all());
        WorkingCopy::clone_of(&self.sandbox, "person", &self.github.remote(repository, &token), &[])
    }

    /// Runs git outside any repository, however it ends.
    #[track_caller]
    pub fn try_git(&self, args: &[&str]) -> Output {
        self.sandbox.git(args).run()
    }

    /// Runs the CLI as the first admin.
    #[track_caller]
    pub fn cli(&self, args: &[&str]) -> Output {
        self.gateway.cli(args)
    }

    /// Runs the CLI as the first admin with `--json`; it must succeed.
    #[track_caller]
    pub fn cli_json(&self, args: &[&str]) -> Value {
        self.gateway.cli_json(args)
    }

    /// A request as the first admin, to a path below `/api/v1`.
    pub fn api(&self, method: Method, path: &str) -> RequestBuilder {
        self.gateway.api(method, path)
    }

    /// The records of `push list`, newest first.
    #[track_caller]
    pub fn pushes(&self) -> Vec<Value> {
        serde_json::from_value(self.cli_json(&["push", "list"]))
            .expect("`push list` prints an array")
    }

    /// The record of `push show`.
    #[track_caller]
    pub fn push_record(&self, id: &str) -> Value {
        self.cli_json(&["push", "show", id])
    }

    /// The whole record of the newest push.
    #[track_caller]
    pub fn last_push(&self) -> Value {
        self.push_record(
            self.pushes().first().and_then(|push| push["id"].as_str()).expect("a push is recorded"),
        )
    }

    /// Waits until a push is in `state`.
    #[track_caller]
    pub fn wait_for_state(&self, id: &str, state: &str) {
        eventually(&format!("push {id} is {state}"), || self.push_record(id)["state"] == state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Call, Effect, Fault, NO_ID, On, RawPush, post};

    #[test]
    fn the_same_work_has_the_same_ids_in_every_world() {
        let work = || {
            let world = World::builder().prepare();
            let person = world.person();
            let tip = person.commit_file("a", "a");
            let output = person.push("main").succeeds();
            assert_eq!(world.upstream().tip("main"), Some(tip));
            output.to_string()
        };
        assert_eq!(work(), work());
    }

    #[test]
    fn git_takes_a_push_that_was_put_together_by_hand() {
        let world = World::builder().prepare();
        let person = world.person();
        let (root, tip) = (person.head(), person.commit_file("a", "a"));
        let with_pack = RawPush::new(&root, &tip, "refs/heads/main")
            .option("a")
            .pack(person.pack(&["HEAD", "^HEAD~"]));
        let staging = RawPush::new(NO_ID, &tip, "refs/vaubaan/a").capabilities("report-status");
        for (push, status) in [(with_pack, "ok refs/heads/main"), (staging, "ok refs/vaubaan/a")] {
            let request =
                post(&format!("{}/git-receive-pack", person.git(&["remote", "get-url", "origin"])));
            let request = request.header("content-type", "application/x-git-receive-pack-request");
            assert_eq!(request.body(push.to_bytes()).call().push_report(), ["unpack ok", status]);
        }
        assert_eq!(world.upstream().staging_refs().into_values().collect::<Vec<_>>(), [tip]);
    }

    #[test]
    fn a_push_in_the_background_can_be_interrupted() {
        let world = World::builder().prepare();
        let person = world.person();
        let pause = world.github.inject(Fault::new(On::Push, Effect::PauseBefore));
        let mut push = person.spawn_push("main:copy");
        pause.wait_for_hit();
        push.signal("TERM");
        assert_eq!(push.wait().status, None);
        pause.release();
        world.upstream().wait_for_tip("copy", &person.head());
    }
}
