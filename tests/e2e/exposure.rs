//! `vaubaan exposure`. It needs no gateway.

use serde_json::json;
use tests::*;

const JOBS: &str = "\
on: [push, pull_request]
jobs:
  test:
    steps: [{ run: ./test.sh }]
  deploy:
    environment: staging
    permissions: { contents: write }
    steps:
      - uses: actions/checkout@v4
      - run: npm run ship && cargo test
        env: { KEY: '${{ secrets.AWS_KEY }}' }
";

fn clone_with(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.git(&["init", "--template=", "--initial-branch=main"]).run().succeeds();
    for (path, content) in files {
        sandbox.write(path, content);
        sandbox.git(&["add", path]).run().succeeds();
        sandbox.git(&["commit", "--message", "Add a file"]).run().succeeds();
    }
    sandbox
}

fn project() -> Sandbox {
    let manifest = r#"{ "scripts": { "ship": "node tools/ship.js" } }"#;
    clone_with(&[("package.json", manifest), ("tools/ship.js", ""), (WORKFLOW, JOBS)])
}

fn exposure(sandbox: &Sandbox, args: &str) -> Output {
    sandbox.vaubaan(&["exposure"]).args(args.split_whitespace()).run()
}

#[test]
fn it_shows_each_exposed_job_and_how_to_close_it() {
    let sandbox = project();
    insta::assert_snapshot!(exposure(&sandbox, ""), @r"
    --- stdout
    1 exposed job in 1 workflow. An agent can start each with its own code and a secret, a token that can write, or a self-hosted runner.

    .github/workflows/ci.yml, job deploy
      Starts on  push, pull_request
      Holds      secrets.AWS_KEY, contents: write
      Runs       npm run ship → package.json, tools/ship.js
                 cargo test → any source file
                 if they are added: .npmrc
      To close   - Run it only after a merge: `if: github.event_name == 'push' && github.ref == 'refs/heads/main'`.
                 - Make the environment staging require a reviewer, and list it in `[ci] gated_environments`.
                 - Move the steps that need a secret to a job that runs none of the repository's files. List a secret that can do no harm in `[ci] harmless_secrets`.
                 - Lower its `permissions` to `read`, and write from a job that runs none of the repository's files.

    Assumed, from the policy guarded:
      The agent may push to the branches **. Protected: main.
      The token of a job without `permissions` can only read (`[ci] default_token`).
      An environment makes nobody approve a run, unless it is in `[ci] gated_environments`.
      Each secret is of value, unless it is in `[ci] harmless_secrets`.
    --- exit code 0
    ");

    let found = exposure(&sandbox, "--json").succeeds().json();
    let job = &found["jobs"][0];
    assert_eq!([&job["workflow"], &job["job"]], [WORKFLOW, "deploy"]);
    assert_eq!(job["triggers"], json!(["push", "pull_request"]));
    assert_eq!(job["holds"], json!(["secrets.AWS_KEY", "contents: write"]));
    assert_eq!(job["files"], json!([".npmrc", "package.json", "tools/ship.js"]));
    assert_eq!(job["chains"]["tools/ship.js"], json!(["npm run ship", "tools/ship.js"]));
    assert_eq!((&job["runs_project"], &found["jobs"][1]), (&json!(true), &json!(null)));
}

#[test]
fn it_follows_the_policy_and_the_revision() {
    let sandbox = project();
    sandbox.write("gated.toml", "extends = 'guarded'\nci.gated_environments = ['staging']");
    exposure(&sandbox, "--policy gated.toml").succeeds().says("No job is exposed.");
    sandbox.write("old.toml", "extends = 'guarded'\nci.default_token = 'write'");
    exposure(&sandbox, "--policy old.toml").succeeds().says("job test").says("test.sh");
    exposure(&sandbox, "--rev HEAD~").succeeds().says("has no workflows");
}

#[test]
fn it_says_what_it_could_not_read() {
    let output = exposure(&clone_with(&[(WORKFLOW, "on: push\n\"\\e[2J\": 1\n\"\\e[2J\": 2")]), "");
    output.succeeds().says("ci.yml could not be read").never_says("No job is").never_says("\x1b");
    exposure(&Sandbox::default(), "").exits(1).says("not in a git repository");
    exposure(&project(), "--rev gone").exits(1).says("names no commit");
}
