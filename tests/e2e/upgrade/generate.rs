//! Makes the fixture that `e2e/upgrade.rs` loads: has a gateway put a push in every state, kills it, and writes
//! down its SQLite database, its answers and the stand-in's repository.
//!
//! ```sh
//! VAUBAAN_BIN=path/to/released/vaubaan cargo run -p tests --example upgrade_fixture -- NEW_FOLDER
//! ```
//!
//! `schema-4/` was made so, with a build of commit 87b2362. It stands for what users have stored, so it is never
//! made again. A later release gets a folder of its own.

#![allow(clippy::unwrap_used, reason = "any failure ends the program")]

mod secret;

use std::{collections::BTreeMap, fs, path::PathBuf};

use axum::{Router, http::StatusCode};
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};
use tests::*;

/// The longest duration that the gateway takes. Only holds cannot be made to last so long.
const CENTURY: &str = "100y";
const RISKY: &str = "on: pull_request_target\n";
const TWO_FOR_MIGRATIONS: &str = "extends = 'guarded'\n\
    [rules.migrations]\neffect = 'ask'\npaths = ['db/migrations/**']\napprovals = 2";

struct Scenario {
    world: World,
    /// The id of each push, by the name under which the test looks it up.
    pushes: BTreeMap<&'static str, String>,
}

impl Scenario {
    fn agent(&self, mission: &str, policy: &str) -> WorkingCopy {
        // The path is stored as the policy's name, so it is a relative one.
        let file = format!("{mission}.toml");
        self.world.sandbox.write(&file, policy);
        let flags = ["--repo", REPOSITORY, "--policy", &file, "--expires", CENTURY];
        self.world.clone_as(&self.world.mission_with(mission, &flags))
    }

    /// Adds a reviewer, and gives their token.
    fn reviewer(&self, name: &str) -> String {
        self.world.cli_json(&["user", "add", name])["token"].as_str().unwrap().to_owned()
    }

    /// Gives the newest push a name, checks its state, and returns its id.
    #[track_caller]
    fn name_last(&mut self, name: &'static str, state: &str) -> String {
        let record = self.world.last_push();
        assert_eq!(record["state"], state, "{record:#}");
        let id = record["id"].as_str().unwrap().to_owned();
        self.pushes.insert(name, id.clone());
        id
    }

    /// Pushes a change to the workflow on a new branch. The branch and the hold both get `name`.
    #[track_caller]
    fn hold(&mut self, agent: &WorkingCopy, name: &'static str) -> String {
        commit_on_new_branch(agent, name, WORKFLOW, RISKY);
        agent.push(name).fails();
        self.name_last(name, "held")
    }

    #[track_caller]
    fn approve(&self, token: &str, id: &str) -> Output {
        self.world.gateway.cli_as(token, &["push", "approve", id])
    }

    /// One push for each way to end without landing.
    fn end_pushes(&mut self, agent: &WorkingCopy, reviewer: &str) {
        commit_on_new_branch(agent, "refused", secret::PATH, &secret::value());
        agent.push("refused").fails();
        let id = self.name_last("refused", "refused");
        let record = self.world.push_record(&id);
        let fingerprint = record["findings"][0]["secrets"][0]["fingerprint"].as_str().unwrap();
        self.world.gateway.cli_as(reviewer, &["push", "waive", &id, fingerprint]).succeeds();

        let id = self.hold(agent, "rejected");
        let reject = ["push", "reject", &id, "--reason", "Keep the trigger."];
        self.world.gateway.cli_as(reviewer, &reject).succeeds();

        self.hold(agent, "superseded");
        agent.commit_file("notes.txt", "More\n");
        agent.push("superseded").fails();
        let id = self.name_last("cancelled", "held");
        self.world.cli(&["push", "cancel", &id]).succeeds();

        let id = self.hold(agent, "stale");
        self.world.person().push("main:stale").succeeds();
        self.approve(reviewer, &id).exits(1);

        let refusal = Effect::RefusePush("pre-receive hook declined".into());
        let refusal = self.world.github.inject(Fault::new(On::BranchPush, refusal));
        commit_on_new_branch(agent, "failed", "notes.txt", "Failed\n");
        agent.push("failed").fails();
        self.name_last("failed", "failed");
        refusal.release();

        let brief = self.agent("brief", "extends = 'open'\nhold_for = '5s'");
        let id = self.hold(&brief, "expired");
        self.world.wait_for_state(&id, "expired");
    }

    /// Landings of the mission `undoable`: a new branch, a force push, and a branch that is then undone.
    fn land_pushes(&mut self) {
        let agent = self.agent("undoable", "extends = 'open'");
        commit_on_new_branch(&agent, "landed", "notes.txt", "Landed\n");
        agent.push("-o pr -o note=Small -o ci.skip landed").succeeds();
        self.name_last("landed", "landed");

        commit_on_new_branch(&agent, "forced", "notes.txt", "Forced\n");
        agent.push("forced").succeeds();
        self.name_last("overwritten", "landed");
        agent.git(&["commit", "--amend", "--message", "Reworded"]);
        agent.push("--force forced").succeeds();
        self.name_last("forced", "landed");

        commit_on_new_branch(&agent, "undone", "notes.txt", "Undone\n");
        agent.push("undone").succeeds();
        let id = self.name_last("undone", "landed");
        self.world.cli(&["push", "undo", &id]).succeeds();
        self.name_last("undo", "landed");
    }

    /// A hold that needs two votes. It has one from `reviewer`, and one from a person who is then disabled.
    fn hold_with_one_vote(&mut self, agent: &WorkingCopy, reviewer: &str) {
        commit_on_new_branch(agent, "held-with-a-vote", "db/migrations/1.sql", "SELECT 1;\n");
        agent.push("-o pr.title=Migrate held-with-a-vote").fails();
        let id = self.name_last("held-with-a-vote", "held");
        self.approve(&self.reviewer("reviewer-3"), &id).succeeds();
        self.world.cli(&["user", "disable", "reviewer-3"]).succeeds();
        self.approve(reviewer, &id).succeeds();
    }

    /// From now on, webhooks go to a receiver that answers 503.
    fn start_webhooks(&self) {
        let url = block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            let routes = Router::new().fallback(async || StatusCode::SERVICE_UNAVAILABLE);
            tokio::spawn(axum::serve(listener, routes).into_future());
            url
        });
        let secret = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(32));
        let gateway = &self.world.gateway;
        gateway.terminate().succeeds();
        gateway.set("VAUBAAN_WEBHOOK_URL", &url).set("VAUBAAN_WEBHOOK_SECRET", &secret).start();
    }

    /// Leaves one push in review and two landing: one whose request GitHub has received and not applied, and one
    /// that has not been sent. Returns the clients that are waiting for them.
    fn interrupt_pushes(&mut self, agent: &WorkingCopy, reviewer: &str) -> [Running; 2] {
        let [sent, unsent] = ["landing-sent", "landing-unsent"].map(|name| self.hold(agent, name));
        let World { github, gateway, .. } = &self.world;
        let pause = github.inject(Fault::new(On::BranchPush, Effect::PauseBefore));
        let approval = gateway.cli_command(reviewer, &["push", "approve", &sent]).start();
        pause.wait_for_hit();

        let id = unsent.clone();
        let reads_its_refs = move |request: &test_backend::Request| {
            request.arguments.iter().any(|argument| argument.contains(&id))
        };
        github.inject(Fault::new(On::LsRefs, Effect::server_error(502)).when(reads_its_refs));
        self.approve(reviewer, &unsent).exits(1).says("keeps trying");

        let pause = github.inject(Fault::new(On::Compare, Effect::PauseBefore));
        commit_on_new_branch(agent, "reviewing", "notes.txt", "Reviewing\n");
        let push = agent.spawn_push("reviewing");
        pause.wait_for_hit();
        self.name_last("reviewing", "reviewing");
        [approval, push]
    }
}

fn commit_on_new_branch(agent: &WorkingCopy, branch: &str, path: &str, content: &str) {
    agent.git(&["switch", "--no-track", "--create", branch, "origin/main"]);
    agent.commit_file(path, content);
}

async fn texts(database: &mut SqliteConnection, query: String) -> Vec<String> {
    sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(database).await.unwrap()
}

/// Every row as a line of JSON. Bytes are written as `{"hex": …}`. The digests of credentials and the gateway's own
/// secrets are left empty, for the test to make up.
async fn dump(database: PathBuf) -> String {
    let url = format!("sqlite://{}", database.display());
    let database = &mut SqliteConnection::connect(&url).await.unwrap();
    let mut lines = String::new();
    for table in texts(database, "SELECT name FROM sqlite_schema WHERE type = 'table'".into()).await
    {
        let columns =
            texts(database, format!("SELECT name FROM pragma_table_info('{table}')")).await;
        let fields = columns.iter().map(|name| {
            format!(
                "'{name}', iif(typeof({name}) = 'blob', json_object('hex', hex({name})), {name})"
            )
        });
        let query =
            format!("SELECT json_object({}) FROM {table}", Vec::from_iter(fields).join(", "));
        for row in texts(database, query).await {
            let mut row: Value = serde_json::from_str(&row).unwrap();
            match table.as_str() {
                "keys" | "credentials" => row["digest"] = "".into(),
                "shared" if row["name"] == "nonce-secret" || row["name"] == "browser_key" => {
                    row["value"] = "".into()
                }
                _ => {}
            }
            lines += &format!("{}\n", json!([table, row]));
        }
    }
    lines
}

fn main() {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("name the folder to make"));
    assert!(!folder.exists(), "{} exists, and a fixture is never made again", folder.display());
    let world = World::builder()
        .env("VAUBAAN_PUBLIC_URL", "https://git.example.com")
        .env("VAUBAAN_RESTORE_POINTS_FOR", CENTURY)
        .env("VAUBAAN_GITHUB_PATIENCE", "5s")
        .prepare();
    world.gateway.unset("VAUBAAN_DATABASE_URL").start();
    let mut scenario = Scenario { world, pushes: BTreeMap::new() };

    let reviewer = scenario.reviewer("reviewer-1");
    scenario.reviewer("reviewer-2");
    let agent = scenario.agent("work", TWO_FOR_MIGRATIONS);
    scenario.end_pushes(&agent, &reviewer);
    scenario.land_pushes();
    let approved = scenario.hold(&agent, "approved");
    scenario.approve(&reviewer, &approved).succeeds();
    scenario.world.upstream().wait_until_unstaged();
    scenario.hold_with_one_vote(&agent, &reviewer);
    let private = scenario.agent("private", "extends = 'open'\nhold_at = 'gateway'");
    scenario.hold(&private, "held-at-the-gateway");
    scenario.start_webhooks();
    scenario.hold(&agent, "held");
    let _clients = scenario.interrupt_pushes(&agent, &reviewer);

    let Scenario { world, pushes } = &scenario;
    let records =
        BTreeMap::from_iter(pushes.iter().map(|(name, id)| (name, world.push_record(id))));
    let answers = json!({
        "written_at": jiff::Timestamp::now(),
        "pushes": records,
        "people": world.cli_json(&["user", "list"]),
        "keys": world.cli_json(&["key", "list"]),
    });
    world.gateway.kill();
    let rows = block_on(dump(world.gateway.data_dir().join("vaubaan.db")));
    let export = ["fast-export", "--all", "--show-original-ids"];
    let repository = world.upstream().command(&export).run().succeeds().stdout;

    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("answers.json"), format!("{answers:#}\n")).unwrap();
    fs::write(folder.join("rows.jsonl"), rows).unwrap();
    fs::write(folder.join("repository.fast-export"), repository).unwrap();
}
