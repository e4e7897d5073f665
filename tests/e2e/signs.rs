//! Holds, denials and warnings by signs, as git, the CLI, the API and the console show them.

pub(crate) mod adoption;
mod lock_files;
mod pull_requests;

use tests::*;

use crate::{audit::export, console::visitor::Visitor};

pub(crate) const SCRIPT: &str = "tools/ship.sh";
pub(crate) const LOCK: &str = "package-lock.json";
pub(crate) const TEST: &str = "tests/test_app.py";
const SHIP: &str = ".github/workflows/ship.yml";
const SHIP_JOB: &str = "\
on: push
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: sh tools/ship.sh
        env:
          KEY: ${{ secrets.AWS_KEY }}
";
const RUNS: &str = "tools/ship.sh runs in ";
const RUN_LINE: &str = ".github/workflows/ship.yml:7";

/// An npm lock file with these packages: each a name, a version and a host.
pub(crate) fn lock(packages: &[(&str, &str, &str)]) -> String {
    let entry = |&(name, version, host): &(&str, &str, &str)| {
        let resolved = format!("https://{host}/{name}/-/{name}-{version}.tgz");
        (format!("node_modules/{name}"), json!({ "version": version, "resolved": resolved }))
    };
    let root = (String::new(), json!({ "name": "app" }));
    let packages = Value::from_iter([root].into_iter().chain(packages.iter().map(entry)));
    format!("{:#}\n", json!({ "name": "app", "lockfileVersion": 3, "packages": packages }))
}

pub(crate) const NPM: &str = "registry.npmjs.org";
pub(crate) const PACKAGES: [(&str, &str, &str); 3] =
    [("left", "1.0.0", NPM), ("right", "1.0.0", NPM), ("up", "1.0.0", NPM)];

/// Gives `main` a job that runs `SCRIPT` with a secret, a lock file and a test.
pub(crate) fn furnish(world: &World) {
    let person = world.person();
    person.write(SHIP, SHIP_JOB).write(SCRIPT, "echo ship\n").write(LOCK, lock(&PACKAGES));
    person.write(TEST, "def test_answer():\n    assert True\n").commit("Ship it");
    person.push("main").succeeds();
}

/// A furnished repository, and an agent on its new branch `fix`.
fn start(policy: &str) -> (World, WorkingCopy) {
    let world = World::new();
    furnish(&world);
    let agent = world.clone_as(&world.mission("m", policy));
    agent.branch("fix");
    (world, agent)
}

/// Commits what `guarded` warns of as `weakened-tests`.
pub(crate) fn skip_test(agent: &WorkingCopy) -> String {
    agent.commit_file(TEST, "@pytest.mark.skip\ndef test_answer():\n    assert True\n")
}

/// Commits what `guarded` holds as `ci-reach`, and what it warns of.
pub(crate) fn edit_script_and_skip_test(agent: &WorkingCopy) -> String {
    agent.write(SCRIPT, "echo \"$KEY\"\n");
    skip_test(agent)
}

fn rules(list: &Value) -> Vec<String> {
    let rule = |it: &Value| format!("{} {}", it["rule"], it["effect"]).replace('"', "");
    list.as_array().unwrap().iter().map(rule).collect()
}

#[test]
fn a_hold_by_a_sign_shows_its_sentence_once_and_its_lines_in_each_front() {
    let (world, agent) = start("guarded");
    let tip = edit_script_and_skip_test(&agent);
    let pushed = agent.push("fix").fails().says("(held: ");
    let id = pushed.push_id();
    assert_eq!(world.upstream().tip("fix"), None);
    for output in [pushed, world.cli(&["push", "show", &id]).succeeds()] {
        let text = output.says("ci-reach (ask)").says("weakened-tests (warn)").to_string();
        assert!(text.contains(RUN_LINE) && text.contains("secrets.AWS_KEY"), "{text}");
        assert_eq!(text.matches(RUNS).count(), 1, "{text}");
    }
    world.cli(&["push", "list"]).says("ci-reach, weakened-tests (warn)");

    for record in [world.push_record(&id), world.pushes().remove(0)] {
        assert_eq!(rules(&record["findings"]), ["ci-reach ask"]);
        assert_eq!(rules(&record["warnings"]), ["weakened-tests warn"]);
        let evidence = &record["findings"][0]["evidence"][0];
        assert_eq!(
            [&evidence["sign"], &evidence["path"], &evidence["commit"]],
            ["ci-reach", SCRIPT, &tip]
        );
        assert_eq!(record["warnings"][0]["evidence"][0]["path"], TEST);
    }
    let admin = Visitor::admin(&world);
    admin.reads(&format!("/pushes/{id}")).says(RUN_LINE).says("Warnings").says("weakened-tests");
    assert_eq!(admin.page(&format!("/pushes/{id}")).matches(RUNS).count(), 1);
    admin.reads("/").says("weakened-tests (warn)");
    assert!(export(&world.gateway).replace('\\', "").contains(r#""warnings":["weakened-tests"]"#));

    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn a_warning_stops_nothing_and_is_said_on_a_check_and_on_landing() {
    let (world, agent) = start("guarded");
    let tip = skip_test(&agent);
    agent.push("-o check fix").fails().says("(check: allow)").says("weakened-tests (warn)");
    assert_eq!(world.upstream().tip("fix"), None);
    agent.push("fix").succeeds().says("weakened-tests (warn)").says("pytest.mark.skip");
    assert_eq!(world.upstream().tip("fix"), Some(tip));
    assert_eq!(world.last_push()["findings"], json!([]));
}

#[test]
fn an_approval_covers_a_rebase_and_the_warnings_are_said_each_time() {
    let (world, agent) = start("guarded");
    edit_script_and_skip_test(&agent);
    let mut waiting = agent.spawn_push("-o wait fix");
    let id = waiting.wait_for_text("Waiting up to").says("weakened-tests (warn)").push_id();
    world.cli(&["push", "approve", &id]).succeeds();
    waiting.wait().succeeds();

    let person = world.person();
    person.commit_file("other", "x");
    person.push("main").succeeds();
    agent.git(&["pull", "--rebase", "origin", "main"]);
    let again = agent.push("--force fix").succeeds().says(&format!("approval of push {id}"));
    again.says("weakened-tests (warn)").never_says("ci-reach");
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));

    agent.commit_file(SCRIPT, "echo more\n");
    agent.push("fix").fails().says("ci-reach (ask)");
    assert_eq!(world.upstream().tip("fix"), Some(agent.id("HEAD~")));
}

#[test]
fn a_policy_that_observes_lands_the_push_and_says_both() {
    let (world, agent) = start("extends = 'guarded'\nmode = 'observe'");
    let tip = edit_script_and_skip_test(&agent);
    let pushed = agent.push("fix").succeeds().says("ci-reach (would ask)");
    pushed.says(RUN_LINE).says("weakened-tests (warn)");
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn the_advice_after_a_denial_by_a_sign_leads_to_a_push_that_lands() {
    let (world, agent) = start("hardened");
    agent.commit_file("kept.txt", "kept\n");
    agent.write("other.txt", "other\n");
    let denied = agent.commit_file("notes.txt", "plain \u{202e}hidden\n");
    let output =
        agent.push("HEAD:refs/heads/agent/fix").says("hidden-text (deny)").says("correct it first");
    assert!(!world.upstream().has_object(&denied));
    crate::advice::follow(&agent, &output).succeeds();
    let files = world.upstream().git(&["diff", "--name-only", "main", "agent/fix"]);
    assert_eq!(files, "kept.txt\nother.txt");
}

#[test]
fn a_denial_of_the_whole_push_is_not_advised_to_take_another_branch() {
    let (world, agent) = start("extends = 'guarded'\n[rules.ci-runs-project]\neffect = 'deny'");
    let person = world.person();
    person.commit_file(SHIP, SHIP_JOB.replace("sh tools/ship.sh", "cargo test"));
    person.push("main").succeeds();
    agent.git(&["pull", "origin", "main"]);
    agent.commit_file("src/lib.rs", "pub fn other() {}\n");
    let output = agent.push("fix").fails().says("ci-runs-project (deny)").says("as a whole");
    let id = world.last_push()["id"].as_str().unwrap().to_owned();
    output.never_says("new branch").never_says("git reset");
    assert_eq!(world.upstream().tip("fix"), None);
    Visitor::admin(&world).reads(&format!("/pushes/{id}")).says("secrets.AWS_KEY");
}

#[test]
fn a_workflows_notes_are_in_gits_output_the_record_and_the_patch() {
    let (world, agent) = start("guarded");
    agent.commit_file(SHIP, SHIP_JOB.replace("on: push", "on: pull_request_target"));
    let note = "risky: Adds the trigger `pull_request_target`";
    let id = agent.push("fix").fails().says(note).push_id();
    world.cli(&["push", "diff", &id]).succeeds().says(note);
    let (record, diff) = (world.push_record(&id), world.cli_json(&["push", "diff", &id]));
    let finding =
        record["findings"].as_array().unwrap().iter().find(|it| it["rule"] == "workflows");
    let [recorded, computed] = [finding.unwrap(), &diff["patches"][0]].map(|it| &it["notes"][0]);
    assert_eq!((&recorded["text"], &recorded["risky"]), (&computed["text"], &json!(true)));
}

#[test]
fn a_match_in_another_letter_case_is_explained() {
    let (world, agent) = start("guarded");
    agent.write(".GitHub/workflows/new.yml", "on: push\n");
    agent.commit_file("docs/agents.md", "About agents.\n");
    let pushed = agent.push("fix").fails();
    let id = pushed.push_id();
    let page = Visitor::admin(&world).page(&format!("/pushes/{id}"));
    for text in [pushed.stderr, world.cli(&["push", "diff", &id]).succeeds().stdout, page] {
        assert_eq!(text.matches("in another letter case").count(), 2, "{text}");
    }
}

#[test]
fn the_page_of_a_denied_push_has_the_notes_although_it_has_no_diff() {
    let (world, agent) = start("hardened");
    agent.commit_file(SHIP, SHIP_JOB.replace("on: push", "on: pull_request_target"));
    agent.push("fix").fails().says("workflows (deny)");
    let page = format!("/pushes/{}", world.last_push()["id"].as_str().unwrap());
    Visitor::admin(&world).reads(&page).says("Adds the trigger");
}
