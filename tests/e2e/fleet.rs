//! The roll-out of docs/fleet.md, from an empty gateway to the morning after.

use std::fs;

use test_backend::NewJob;
use tests::*;

use crate::workloads::issuer::{ACTIONS_CLAIMS, Issuer};

const COMPANY: &str = include_str!("../../docs/examples/company.toml");
const LAUNCH: &str = "mission create run-412 --template runs --repo acme/app --label ticket=APP-12 --idempotency-key run-412 --json";
const MIGRATION: &str = "db/migrations/1.sql";

/// The people, the policy and the templates of steps 2 to 4.
struct Company {
    world: World,
    issuer: Issuer,
    reviewer: String,
    dba: String,
    launcher: String,
}

/// One run of an agent, in its sandbox.
struct AgentRun {
    name: String,
    key: String,
    clone: WorkingCopy,
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

impl Company {
    fn set_up() -> Self {
        let world = World::new();
        let token = |line| world.cli_json(&words(line))["token"].as_str().unwrap().to_owned();
        let reviewer = token("user add reviewer-1");
        let dba = token("user add reviewer-2 --group dba");
        let launcher = token("user add runner --role launcher");
        let company = Self { world, issuer: Issuer::start(), reviewer, dba, launcher };
        company.put_policy(COMPANY, &[]).succeeds();
        let trust = company.issuer.trust_file(&company.world, ACTIONS_CLAIMS);
        for template in [
            "runs --repo acme/* --expires 8h --launcher runner".to_owned(),
            format!("agents --repo {{claims.repository}} --expires 2h --trust {trust}"),
        ] {
            let line = format!("template create {template} --policy @company");
            company.world.cli(&words(&line)).succeeds();
        }
        company
    }

    fn put_policy(&self, text: &str, flags: &[&str]) -> Output {
        let file = self.world.sandbox.fresh_path("company.toml");
        fs::write(&file, text).unwrap();
        self.world.cli(&[&["policy", "put", "company", file.to_str().unwrap()], flags].concat())
    }

    fn cli_as(&self, token: &str, line: &str) -> Output {
        self.world.gateway.cli_as(token, &words(line))
    }

    /// The CLI where there is no API token, and only these variables.
    fn in_sandbox(&self, variables: &[(&str, String)], args: &[&str]) -> Output {
        let mut command = self.world.sandbox.vaubaan(args);
        command.env("VAUBAAN_URL", self.world.gateway.url()).envs(variables.iter().cloned());
        command.env("VAUBAAN_DATA_DIR", self.world.sandbox.fresh_path("none")).run()
    }

    fn start(&self, created: Output) -> AgentRun {
        let created = created.succeeds().json();
        let [name, key, remote] = [&created["name"], &created["key"], &created["remotes"][0]]
            .map(|text| text.as_str().unwrap().to_owned());
        let clone = self.world.clone_from(&remote.replace("://", &format!("://agent:{key}@")), &[]);
        AgentRun { name, key, clone }
    }

    fn tool(&self, run: &AgentRun, name: &str, mut arguments: Value) -> Value {
        arguments["repository"] = REPOSITORY.into();
        let args = ["tool", name, &arguments.to_string(), "--json"];
        self.in_sandbox(&[("VAUBAAN_KEY", run.key.clone())], &args).succeeds().json()
    }
}

impl AgentRun {
    fn branch(&self) -> String {
        format!("agent/{}/fix", self.name)
    }

    fn push(&self, options: &str) -> Output {
        self.clone.push(format!("HEAD:refs/heads/{} {options}", self.branch()).trim())
    }
}

/// The orchestrator's first answer is lost, so it asks again. It can get no more than its template.
fn launch(company: &Company) -> AgentRun {
    let create = |rest: &str| {
        company.cli_as(&company.launcher, &format!("mission create run-412 --template runs {rest}"))
    };
    create("--repo other/app").exits(1).says("outside template runs");
    create("--expires 9h").exits(1).says("at most 8h");
    let [lost, run] = [(); 2].map(|()| company.start(company.cli_as(&company.launcher, LAUNCH)));
    lost.clone.try_git(&["fetch"]).fails().says("revoked");
    run
}

/// The agent reads its issue, opens a pull request, and finds out why CI failed.
fn work_on_an_issue(company: &Company, run: &AgentRun) {
    let (world, github) = (&company.world, &company.world.github);
    github.add_issue(REPOSITORY, "maintainer", "Orders lack a total", "Add one.", &[]).unwrap();
    let issue = company.tool(run, "get_issue", json!({ "number": 1 }));
    assert_eq!(issue["untrusted_body"], "Add one.");

    let tip = run.clone.commit_file("src/orders.rs", "// total\n");
    run.clone.push("HEAD:refs/heads/agent/other/fix").fails().says("agent/run-412/");
    run.push("-o pr").succeeds().says("Pull request:");
    assert_eq!(world.upstream().tip(&run.branch()).as_ref(), Some(&tip));

    let job = NewJob::new(&tip, &run.branch(), "test").step("test", "no column total", true);
    github.add_job(REPOSITORY, job).unwrap();
    let checks = company.tool(run, "get_checks", json!({ "revision": run.branch() }));
    let log = company.tool(run, "get_job_log", json!({ "job_id": checks["checks"][0]["job_id"] }));
    assert!(log["untrusted_log"].as_str().unwrap().contains("no column total"), "{log}");
    company.tool(run, "comment", json!({ "number": 2, "body": "It needs a migration." }));
    assert_eq!(github.comments(REPOSITORY, 2).unwrap().len(), 1);
}

/// A migration is rejected, made again, and outlasts a late repeat of the launch and the run's end.
/// Gives that hold and its first commit.
fn leave_a_hold(company: &Company, run: &AgentRun) -> (String, String) {
    run.clone.commit_file(MIGRATION, "DROP TABLE orders;\n");
    let rejected = run.push("").fails().says("migrations (ask)").push_id();
    company.cli_as(&company.dba, &format!("push reject {rejected} --reason Keep-it")).succeeds();

    run.clone.git(&["reset", "--hard", "HEAD~"]);
    let commit = run.clone.commit_file(MIGRATION, "ALTER TABLE orders ADD total INT;\n");
    run.clone.commit_file("README.md", "Orders have a total.\n");
    let held = run.push("").fails().push_id();
    company.cli_as(&company.launcher, LAUNCH).succeeds();
    run.clone.try_git(&["fetch"]).fails().says("expired");
    company.cli_as(&company.launcher, &format!("push approve {held}")).exits(1).says("launcher");
    company.cli_as(&company.launcher, "mission finish run-412").succeeds();
    (held, commit)
}

/// A job with no secret starts a run, whose push is held. Gives that hold.
fn run_as_a_workload(company: &Company) -> (AgentRun, String) {
    let job = company.issuer.actions_variables();
    let run = company.start(company.in_sandbox(&job, &words("key exchange agents --json")));
    run.clone.write("deploy/production/app.yml", "replicas: 0\n");
    run.clone.commit_file(WORKFLOW, "on: pull_request\n");
    let held = run.push("").fails().says("held").push_id();
    let key = [("VAUBAAN_KEY", run.key.clone())];
    company.in_sandbox(&key, &["mission", "finish", &run.name]).succeeds();
    company.cli_as(&company.launcher, &format!("push show {held}")).exits(1).says("no push");
    (run, held)
}

#[test]
fn a_company_rolls_out_a_fleet() {
    let company = Company::set_up();
    let (world, upstream) = (&company.world, company.world.upstream());
    let run = launch(&company);
    work_on_an_issue(&company, &run);
    let (held, commit) = leave_a_hold(&company, &run);
    let (job, jobs_hold) = run_as_a_workload(&company);
    world.gateway.restart();

    let as_reviewer = |line: &str| company.cli_as(&company.reviewer, line);
    let why = format!("why {} --repo acme/app --json", &commit[..7]);
    as_reviewer(&why).exits(1);
    let inbox = as_reviewer("push list --state held --label ticket=APP-12 --quiet");
    assert_eq!(inbox.stdout.trim(), held);
    as_reviewer(&format!("push show {held}")).says("Keep-it").says("ticket=APP-12");
    as_reviewer(&format!("push approve {held}")).exits(1).says("dba");
    company.cli_as(&company.dba, &format!("push approve {held}")).succeeds();
    assert_eq!(upstream.tip(&run.branch()), Some(run.clone.head()));
    let answer = as_reviewer(&why).succeeds().json();
    assert_eq!([&answer["push"], &answer["mission"]], [&held, "run-412"]);
    assert_eq!(answer["labels"], json!({ "ticket": "APP-12" }));
    assert_eq!(answer["approvers"], json!(["reviewer-2"]));

    let rule = "[rules.production]\neffect = 'deny'\npaths = ['deploy/production/**']\nreason = 'People only.'";
    let stricter = format!("{COMPANY}\n{rule}");
    company
        .put_policy(&stricter, &["--dry-run"])
        .says("would be judged again: 1")
        .says("agents, runs");
    company.put_policy(&stricter, &[]).succeeds();
    world.wait_for_state(&jobs_hold, "refused");
    as_reviewer(&format!("push show {jobs_hold}")).says("People only.").says("run_id=412");
    assert_eq!(upstream.tip(&job.branch()), None);
    world.cli(&words("policy remove company")).exits(1).says("template");

    let stats = as_reviewer("stats --label ticket=APP-12 --json").succeeds().json();
    assert_eq!(["landed", "rejected", "refused"].map(|state| &stats["pushes"][state]), [2, 1, 1]);
    let rule = &stats["rules"][0];
    assert_eq!(rule["rule"], "migrations");
    assert_eq!(["held", "approved", "rejected"].map(|count| &rule[count]), [2, 1, 1]);
    upstream.wait_until_unstaged();
}
