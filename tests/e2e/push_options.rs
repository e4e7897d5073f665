//! `git push -o`: wait, check, note and pr.

use tests::*;

fn setting(path: &str) -> (World, WorkingCopy) {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.branch("fix").commit_file(path, "on: pull_request\n");
    (world, agent)
}

#[test]
fn a_waiting_push_ends_with_the_approval_and_its_pull_request() {
    let (world, agent) = setting(WORKFLOW);
    let mut waiting = agent.spawn_push("-o wait -o pr fix");
    let id = waiting.wait_for_text("Waiting up to").push_id();
    assert!(world.github.pull_requests(REPOSITORY).unwrap().is_empty());
    world.cli(&["push", "approve", &id]).succeeds().says("Pull request: http");
    insta::assert_snapshot!(waiting.wait());
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    assert_eq!(
        world.github.pull_requests(REPOSITORY).unwrap()[0].title,
        format!("Change {WORKFLOW}")
    );
}

#[test]
fn a_pull_request_is_opened_although_the_api_learns_of_the_branch_late() {
    let (world, agent) = setting("a");
    world.github.switch(|switches| switches.api_lag = std::time::Duration::from_secs(1));
    agent.push("-o pr fix").succeeds().never_says("No pull request");
    eventually("it is opened", || world.github.pull_requests(REPOSITORY).unwrap().len() == 1);
    agent.push("-o pr -o pr.base=none fix:other").succeeds().says("GitHub has no branch none");
}

#[test]
fn a_waiting_push_ends_with_the_rejection_or_when_its_time_is_up() {
    let (world, agent) = setting(WORKFLOW);
    let id = agent.push("-o wait=1s fix").fails().says("(held: ").push_id();
    let mut waiting = agent.spawn_push("-o wait=30m fix");
    waiting.wait_for_text("Waiting up to 30m");
    world.cli(&["push", "reject", &id, "--reason", "Not today."]).succeeds();
    waiting.wait().fails().says("(rejected: admin says: Not today.)");
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn an_interrupted_wait_leaves_one_hold_that_expires_on_time() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "extends = 'guarded'\nhold_for = '4s'"));
    agent.commit_file("a", "a");
    let mut waiting = agent.spawn_push("-o wait main");
    let id = waiting.wait_for_text("Waiting up to").push_id();
    waiting.kill();
    world.wait_for_state(&id, "expired");
    world.upstream().wait_until_unstaged();
    assert_eq!(world.pushes().len(), 1);
}

#[test]
fn a_check_reports_the_verdict_and_stages_nothing() {
    let (world, agent) = setting(WORKFLOW);
    insta::assert_snapshot!(agent.push("-o check fix"));
    agent.push("-o check main:copy").fails().says("(check: allow)");
    assert!(!world.github.requests().iter().any(|request| On::Push.matches(request)));
    assert_eq!(world.last_push()["code"], "check");
}

#[test]
fn a_note_reaches_the_reviewer_as_text_and_other_options_reach_github() {
    let (world, agent) = setting(WORKFLOW);
    let id = agent
        .try_git(&["push", "-o", "note=Trust me \x1b[8m", "-o", "ci.skip", "origin", "fix"])
        .push_id();
    world.cli(&["push", "show", &id]).says(r"Agent says:  Trust me \u{1b}[8m").never_says("\x1b");
    world.cli(&["push", "show", &id]).says("Option:      ci.skip");
    world.cli(&["push", "approve", &id]).succeeds();
    let passed_on: Vec<_> =
        world.github.requests().into_iter().flat_map(|request| request.push_options).collect();
    assert_eq!(passed_on, ["ci.skip"]);
    assert_eq!(world.push_record(&id)["options"], json!(["ci.skip"]));
}

#[test]
fn a_pull_request_is_opened_once_and_then_found() {
    let (world, agent) = setting("a");
    world.upstream().git(&["branch", "next", "main"]);
    let options = [
        "-o",
        "pr.title=Fix it",
        "-o",
        r"pr.body=One\nTwo",
        "-o",
        "pr.base=next",
        "-o",
        "pr.draft",
    ];
    agent.try_git(&[&["push", "origin", "fix"], &options[..]].concat()).succeeds().says("/pull/1");
    agent.commit_file("b", "b");
    agent.push("-o pr -o pr.base=next fix").succeeds().says("/pull/1");
    let opened = world.github.pull_requests(REPOSITORY).unwrap();
    assert_eq!(opened.len(), 1);
    assert_eq!((&*opened[0].title, &*opened[0].base, opened[0].draft), ("Fix it", "next", true));
}

#[test]
fn a_pull_request_that_github_refuses_does_not_unland_the_push() {
    let (world, agent) = setting("a");
    agent.push("-o pr.base=missing fix").succeeds().says("No pull request was opened");
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn a_bad_option_changes_nothing() {
    let (world, agent) = setting("a");
    agent.push("-o pr.titel=x fix").fails().says("(invalid: ").says("use pr, pr.title");
    agent.push("-o wait=soon fix").fails().says("(invalid: ").says("-o wait=30m");
    agent.push("-o repo.private=false fix").fails().says("(invalid: ").says("not passed on");
    agent.push("-o pr fix fix:other").fails().says("exactly one branch");
    assert_eq!(world.upstream().refs().len(), 1);
}

#[test]
fn a_check_that_could_not_be_made_is_not_advised_to_push() {
    let (world, agent) = setting("a");
    world.cli(&["pause"]).succeeds();
    agent.push("-o check fix").fails().says("with its -o options").never_says("git push origin");
}
