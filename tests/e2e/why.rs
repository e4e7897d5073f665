//! `why`: which push landed a commit, and who approved it.

use tests::*;

use crate::{audit::execute, backup::keeps, console::visitor::Visitor};

fn why(world: &World, commit: &str) -> Output {
    world.cli(&["why", commit, "--repo", REPOSITORY, "--json"])
}

#[track_caller]
fn has(answer: Output, expected: Value) {
    let answer = answer.json();
    assert!(keeps(&expected, &answer), "{answer:#}");
}

/// Adds a reviewer of these repositories, and returns their token.
pub(crate) fn reviewer(world: &World, name: &str, repositories: &str) -> String {
    world.cli(&["user", "add", name, "--role", "reviewer", "--repo", repositories]).succeeds();
    world.cli_json(&["user", "token", "issue", name])["token"].as_str().unwrap().to_owned()
}

#[test]
fn a_commit_below_the_tip_is_followed_from_its_hold_to_its_undo() {
    let world = World::new();
    let policy = "extends = 'guarded'\n[rules.hidden-text]\neffect = 'warn'\n";
    let policy = world.sandbox.write("policy.toml", policy);
    let flags = ["--repo", REPOSITORY, "--policy", &policy, "--label", "ticket=APP-12"];
    let mission = world.mission_with("run-1", &flags);
    let (agent, token) = (world.clone_as(&mission), reviewer(&world, "r1", REPOSITORY));
    let inner = agent.branch("fix").commit_file(WORKFLOW, "on: pull_request\n");
    let tip = agent.commit_file("notes.md", "a\u{202e}b\n");
    let id = agent.push("fix").fails().says("held").push_id();
    let held = json!([{ "push": id, "state": "held", "brought": true }]);
    has(
        why(&world, &inner).exits(1),
        json!({ "landed": false, "push": null, "other_pushes": held }),
    );

    world.gateway.cli_as(&token, &["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip.clone()));
    let landed = json!({
        "commit": inner, "push": id, "mission": "run-1", "labels": { "ticket": "APP-12" },
        "ref": "refs/heads/fix", "landed_at": world.push_record(&id)["updated_at"], "approvers": ["r1"],
        "rules": ["workflows"], "warnings": [{ "rule": "hidden-text" }], "other_pushes": [],
    });
    has(why(&world, &inner[..7].to_uppercase()).succeeds(), landed);
    world
        .cli(&["why", &inner])
        .succeeds()
        .says("Approved by r1, for workflows.")
        .says("ticket=APP-12");
    let page = Visitor::with_token(&world, &token).reads(&format!("/why?commit=+{}", &inner[..9]));
    page.says("Approved by r1").says("refs/heads/fix").says("hidden-text");

    agent.git(&["reset", "--soft", "origin/main"]);
    agent.commit("Squashed");
    agent.push("--force fix").succeeds();
    has(why(&world, &agent.head()).succeeds(), json!({ "approvers": ["r1"], "covered_by": [id] }));

    let squashed = world.last_push()["id"].as_str().unwrap().to_owned();
    world.cli(&["push", "undo", &squashed]).succeeds();
    let undo = &world.last_push()["id"];
    has(why(&world, &agent.head()).succeeds(), json!({ "push": squashed, "undone_by": undo }));
    let restored = json!([{ "push": undo, "undo_by": "admin", "brought": false }]);
    has(
        why(&world, &tip).succeeds(),
        json!({ "push": id, "undone_by": null, "other_pushes": restored }),
    );
}

#[test]
fn every_commit_of_a_long_push_is_found_on_its_own_ref_even_without_the_report() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("import", "open"));
    let commit = "commit refs/heads/long\ncommitter a <a@example.com> 0 +0000\ndata 1\nm\n";
    let script = format!("{commit}from {}\n{}", agent.head(), commit.repeat(2_100));
    agent.command(&["fast-import", "--quiet"]).run_with_input(script.as_bytes()).succeeds();
    let side = agent.branch("side").commit_file("side", "side");
    let tagged = agent.commit_file("tagged", "tagged");
    agent.git(&["tag", "--annotate", "--message", "One", "v1"]);
    agent.push(&format!("long {side}:refs/heads/side v1")).succeeds();

    has(why(&world, &side).succeeds(), json!({ "ref": "refs/heads/side", "approvers": [] }));
    execute(&world.gateway, "DELETE FROM reports");
    has(why(&world, &tagged).succeeds(), json!({ "ref": "refs/tags/v1" }));
    for revision in ["long", "long~1000", "long~2100"] {
        has(why(&world, &agent.id(revision)).succeeds(), json!({ "ref": "refs/heads/long" }));
    }
}

#[test]
fn what_the_gateway_did_not_land_exits_with_1_and_says_what_is_known() {
    let world = World::new();
    let agent =
        world.clone_as(&world.mission("run-1", "extends = 'guarded'\nbranches = ['agent/**']"));
    let root = agent.head();
    world.cli(&["why", &root]).exits(1).says("None has it at all");
    agent.push("main:agent/copy").succeeds();
    world.cli(&["why", &root]).exits(1).says("as the tip of refs/heads/agent/copy");

    let rejected = agent.commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("HEAD:refs/heads/agent/fix").fails().push_id();
    world.cli(&["push", "reject", &id, "--reason", "No"]).succeeds();
    world
        .cli(&["why", &rejected])
        .exits(1)
        .says("only in pushes that have not landed")
        .says("rejected");

    world.cli(&["why", "HEAD"]).exits(2).says("git rev-parse");
    world.api(Method::GET, "/why?commit=abc%25").call().has_status(400).says("not a commit id");
    Visitor::admin(&world).get("/why?commit=%3Cb%3E").has_status(400).says("not a commit id");
}

#[test]
fn a_reviewer_finds_commits_only_in_their_repositories() {
    let world = World::new();
    world.add_repository("acme/tools");
    let mission = world.mission_with("run-1", &["--repo", "acme/*"]);
    let agent = world.clone_as(&mission);
    let commit = agent.branch("fix").commit_file("a", "a");
    agent.push("fix").succeeds();
    let token = reviewer(&world, "r1", "acme/tools");
    let ask =
        |flags: &[&str]| world.gateway.cli_as(&token, &[&["why", &commit[..8]], flags].concat());
    ask(&[]).exits(1).never_says("run-1").never_says(&commit);
    ask(&["--repo", REPOSITORY]).exits(1).says("not one of your repositories");

    agent.git(&["push", &mission.remote_for("acme/tools"), "fix"]);
    ask(&[]).succeeds().says("in acme/tools").never_says(REPOSITORY);
    world.cli(&["why", &commit]).exits(1).says("Name the repository");
}

#[test]
fn a_launcher_finds_and_counts_only_the_pushes_of_its_own_missions() {
    let world = World::new();
    world.cli(&["user", "add", "runner", "--role", "launcher"]).succeeds();
    world
        .cli(&["template", "create", "runs", "--repo", REPOSITORY, "--launcher", "runner"])
        .succeeds();
    let token = world.cli_json(&["user", "token", "issue", "runner"])["token"].take();
    let cli = |line: &str| {
        world.gateway.cli_as(token.as_str().unwrap(), &Vec::from_iter(line.split(' ')))
    };
    let created =
        cli("mission create own --template runs --repo acme/app --json").succeeds().json();
    let other = world.mission("other", "guarded");
    let own = other.with_key(created["key"].as_str().unwrap());
    let [own, other] = [(own, "own"), (other, "other")].map(|(mission, branch)| {
        let agent = world.clone_as(&mission);
        let commit =
            agent.branch(branch).commit_file(WORKFLOW, format!("on: pull_request # {branch}"));
        world.cli(&["push", "approve", &agent.push(branch).fails().push_id()]).succeeds();
        commit
    });
    cli(&format!("why {own} --repo acme/app")).succeeds().says("Approved by admin");
    cli(&format!("why {other} --repo acme/app")).exits(1).says("None has it at all");
    has(
        cli("stats --repo acme/app --json"),
        json!({ "pushes": { "landed": 1 }, "rules": [{ "held": 1 }] }),
    );
}

#[test]
fn indexing_that_was_cut_short_is_done_again_and_passes_a_damaged_report() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("run-1", "guarded"));
    let first = agent.branch("fix").commit_file("a", "a");
    agent.commit_file("b", "b");
    agent.push("fix").succeeds();
    let (id, last) = (world.last_push()["id"].as_str().unwrap().to_owned(), agent.commit("Last"));
    agent.push("fix").succeeds();
    why(&world, &last).succeeds();

    world.gateway.kill();
    let damage = format!(
        "DELETE FROM pushed_commits WHERE id = '{first}';
         UPDATE reports SET report = substr(report, 1, 9) WHERE push <> '{id}';
         INSERT INTO unindexed_pushes (push, repository, created_at) SELECT id, repository, created_at FROM pushes"
    );
    execute(&world.gateway, &damage);
    world.gateway.start();
    has(why(&world, &first).succeeds(), json!({ "push": id, "other_pushes": [] }));
}
