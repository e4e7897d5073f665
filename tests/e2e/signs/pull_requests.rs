//! Warnings in the description of a pull request that the gateway opens.

use tests::*;

use super::{LOCK, NPM, PACKAGES, edit_script_and_skip_test, lock, skip_test, start};

fn add_package(agent: &WorkingCopy, name: &str) {
    agent.commit_file(LOCK, lock(&[&PACKAGES[..], &[(name, "1.0.0", NPM)]].concat()));
}

fn last_body(world: &World) -> String {
    world.github.pull_requests(REPOSITORY).unwrap().pop().unwrap().body.unwrap_or_default()
}

#[test]
fn the_warnings_of_earlier_pushes_come_before_the_agents_text_after_an_approval() {
    let (world, agent) = start("guarded");
    add_package(&agent, "@acme/team");
    agent.push("fix").succeeds();
    edit_script_and_skip_test(&agent);
    let id = agent.push("-o pr.body=<!-- fix").fails().push_id();
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));

    let body = last_body(&world);
    assert!(body.starts_with("### Warnings") && body.ends_with("\n---\n\n<!--"), "{body}");
    let (code, prose): (Vec<_>, Vec<_>) =
        body.split('`').enumerate().partition(|(n, _)| n % 2 == 1);
    for text in ["@acme/team", "test_answer"] {
        let has = |parts: &[(usize, &str)]| parts.iter().any(|(_, part)| part.contains(text));
        assert!(has(&code) && !has(&prose), "{body}");
    }
}

#[test]
fn the_warnings_of_pruned_pushes_reach_a_later_pull_request() {
    let (world, agent) = start("guarded");
    skip_test(&agent);
    agent.commit_file("a", "a");
    agent.push("fix").succeeds();
    add_package(&agent, "dropped");
    agent.push("fix").succeeds();
    assert_eq!(world.cli_json(&["prune", "--before", "now"])["pushes"], 2);
    agent.git(&["reset", "--hard", "HEAD~"]);
    agent.commit_file("b", "b");
    agent.push("-o pr +fix").succeeds();
    let body = last_body(&world);
    assert!(body.contains("test_answer") && !body.contains("new-packages"), "{body}");
}

#[test]
fn work_is_followed_to_another_branch_and_dropped_work_is_left_out() {
    let (world, agent) = start("guarded");
    skip_test(&agent);
    agent.push("fix").succeeds();
    add_package(&agent, "dropped");
    agent.push("fix").succeeds().says("new-packages (warn)");
    agent.git(&["reset", "--hard", "HEAD~"]);
    agent.commit_file("a", "a");
    for refspec in ["+fix", "fix:copy"] {
        agent.push(&format!("-o pr {refspec}")).succeeds();
        let body = last_body(&world);
        assert!(body.contains("weakened-tests") && !body.contains("new-packages"), "{body}");
    }

    agent.git(&["switch", "--create", "clean", "origin/main"]);
    agent.commit_file("b", "b");
    agent.push("-o pr.body=Mine clean").succeeds();
    assert_eq!(last_body(&world), "Mine");
}
