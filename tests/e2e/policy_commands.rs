//! The `vaubaan policy` commands. They need no gateway.

use tests::*;

const POLICY: &str = "extends = 'guarded'\nbranches = ['agent/**']\n\n\
    [rules.migrations]\neffect = 'ask'\npaths = ['db/**']\nadded_text = 'DROP'\n";

const CASES: &str = "policy = 'policy.toml'\n\n\
    [[cases]]\nname = 'a drop waits'\nbranch = 'agent/a'\npaths = ['db/1.sql']\nadded_text = 'DROP TABLE a'\n\
    expect = 'ask'\nrules = ['migrations']\n\n\
    [[cases]]\nname = 'main is out of reach'\nbranch = 'main'\nexpect = 'deny'\n";

fn policy(sandbox: &Sandbox, args: &str) -> Output {
    sandbox.vaubaan(&["policy"]).args(args.split(' ')).run()
}

/// A sandbox that is a repository of five commits, of which `guarded` holds two and denies one.
fn history(token: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.git(&["init", "--template="]).run().succeeds();
    let commits = [
        ("README.md", "id: acme_a1b2c3d4", "Start"),
        (WORKFLOW, "on: push", "Add CI"),
        (".env", token, "Add settings"),
        (WORKFLOW, "on: issues", "Clear the screen \x1b[2J"),
        ("db/1.sql", "DROP TABLE a", "Drop a table"),
    ];
    for (path, content, message) in commits {
        sandbox.write(path, content);
        sandbox.git(&["add", path]).run().succeeds();
        sandbox.git(&["commit", "--message", message]).run().succeeds();
    }
    sandbox
}

fn made_up_token() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    format!("ghp_{}", String::from_iter((0..36).map(|_| random.alphanumeric())))
}

#[test]
fn show_prints_a_policy_that_stands_alone() {
    let sandbox = Sandbox::default();
    sandbox.write("policy.toml", POLICY);
    let shown = policy(&sandbox, "show policy.toml").succeeds().never_says("extends").stdout;
    sandbox.write("shown.toml", &shown);
    assert_eq!(policy(&sandbox, "show shown.toml").succeeds().stdout, shown);
    policy(&sandbox, "lint shown.toml --strict").succeeds();

    let json = policy(&sandbox, "show policy.toml --json").succeeds().json();
    assert_eq!(json["branches"], json!(["agent/**"]));
    assert_eq!(json["rules"]["workflows"]["effect"], "ask");
    policy(&sandbox, "show gaurded").exits(1).says("did you mean `guarded`?");
}

#[test]
fn lint_names_the_file_the_line_and_the_fix() {
    let sandbox = Sandbox::default();
    sandbox.write("base.toml", POLICY.replace("paths", "pahts"));
    sandbox.write("policy.toml", "extends = 'base.toml'\nprotected = ['release/**']\n");
    policy(&sandbox, "lint policy.toml")
        .exits(1)
        .says("base.toml:6: unknown key `pahts`; did you mean `paths`?");
    assert_eq!(policy(&sandbox, "lint policy.toml --json").exits(1).json()["errors"][0]["line"], 6);

    sandbox.write("base.toml", POLICY);
    policy(&sandbox, "lint policy.toml").succeeds().says("warning: policy.toml:2: `protected`");
    let json = policy(&sandbox, "lint policy.toml --strict --json").exits(1).json();
    assert_eq!(
        (&json["errors"], &json["warnings"][0]["file"]),
        (&json!([]), &json!("policy.toml"))
    );
}

#[test]
fn test_runs_a_teams_own_cases() {
    let sandbox = Sandbox::default();
    sandbox.write("ci/policy.toml", POLICY);
    sandbox.write("ci/cases.toml", CASES);
    policy(&sandbox, "test ci/cases.toml").succeeds().says("2 passed, 0 failed");
    insta::assert_snapshot!(policy(&sandbox, "test ci/cases.toml --policy hardened"), @"
    --- stdout
    FAILED  a drop waits
            ci/cases.toml:3: expected ask (migrations), got allow (no rule)
    ok      main is out of reach
    1 passed, 1 failed.
    --- exit code 1
    ");
    assert_eq!(
        policy(&sandbox, "test ci/cases.toml --json").json()[1]["rules"],
        json!(["branches"])
    );

    policy(&sandbox, "test ci/policy.toml").exits(1).says("no `[[cases]]`");
    sandbox.write("ci/cases.toml", CASES.replace("paths", "path"));
    policy(&sandbox, "test ci/cases.toml").exits(1).says("cases.toml:6: unknown key `path`");
}

#[test]
fn replay_sums_a_history_up_by_rule() {
    let token = made_up_token();
    let sandbox = history(&token);
    insta::assert_snapshot!(policy(&sandbox, "replay guarded"), @r"
    --- stdout
    5 commits, each judged as one push to an unprotected branch:
      allowed       2  40.0%
      held          2  40.0%
      denied        1  20.0%

    secrets (deny): 1 commit
             1 ×  .env
      732a39caae  Add settings
                  github-token in .env, line 1

    workflows (ask): 2 commits
             2 ×  .github/workflows/ci.yml
      9241b81701  Clear the screen \u{1b}[2J
      d0cab8e669  Add CI
    --- exit code 0
    ");

    sandbox.write("policy.toml", format!("mode = 'observe'\n{POLICY}"));
    let all = policy(&sandbox, "replay policy.toml --json").succeeds().never_says(&token).json();
    assert_eq!([&all["allowed"], &all["held"], &all["denied"]], [1, 3, 1]);
    assert_eq!(all["rules"]["workflows"]["paths"][WORKFLOW], 2);

    let some =
        policy(&sandbox, "replay policy.toml --rev HEAD~ --max 2 --rule secrets --json").json();
    assert_eq!([&some["pushes"], &some["allowed"]], [2, 0]);
    assert_eq!(Vec::from_iter(some["rules"].as_object().unwrap().keys()), ["secrets"]);
}

#[test]
fn replay_tries_out_an_operators_secret_rules() {
    let sandbox = history("nothing");
    sandbox.write("rules.toml", "[[rules]]\nid = 'acme-token'\nregex = 'acme_\\w{8}'\n");
    let output = policy(&sandbox, "replay open --secret-rules rules.toml").succeeds();
    output.says("acme-token in README.md, line 1").never_says("a1b2c3d4");
}

#[test]
fn replay_says_what_is_wrong_with_its_input() {
    policy(&Sandbox::default(), "replay open").exits(1).says("not in a git repository");
    let sandbox = history("nothing");
    policy(&sandbox, "replay open --rev gone").exits(1).says("names no commit");
    policy(&sandbox, "replay open --rule workflow").exits(1).says("workflows");
    policy(&sandbox, "replay open --secret-rules gone.toml").exits(1).says("gone.toml");
    policy(&sandbox, "replay open --max 0").exits(2);
}

#[test]
fn test_and_replay_know_signs_and_warnings() {
    let sandbox = history("nothing");
    let case = "policy = 'guarded'\n[[cases]]\nbranch = 'a'\npaths = ['a.js']\nexpect = 'warn'\n";
    sandbox.write("cases.toml", format!("{case}finds = ['new-package']\nrules = ['new-packages']"));
    policy(&sandbox, "test cases.toml").succeeds();
    policy(&sandbox, "test cases.toml --policy hardened")
        .exits(1)
        .says("expected warn (new-packages), got ask");
    sandbox.write("cases.toml", case);
    policy(&sandbox, "test cases.toml").exits(1).says("expected warn, got allow (no rule)");

    sandbox.write("a.js", "// \u{202e}");
    sandbox.git(&["add", "a.js"]).run().succeeds();
    sandbox.git(&["commit", "--message", "Turn around"]).run().succeeds();
    policy(&sandbox, "replay guarded")
        .says("hidden-text (ask): 1 commit")
        .says("a.js:1 has <U+202E>");
    let json = policy(&sandbox, "replay open --max 1 --rule hidden-text --json").json();
    assert_eq!([&json["allowed"], &json["warned"]], [1, 1]);
    assert_eq!(
        (&json["rules"], &json["warnings"]["hidden-text"]["effect"]),
        (&json!({}), &json!("warn"))
    );
}
