//! `vaubaan push wait`.

use tests::*;

/// Pushes a new branch that is held, and returns the id of the push.
fn hold(agent: &WorkingCopy, branch: &str) -> String {
    agent.branch(branch).commit_file(WORKFLOW, format!("name: {branch}\non: push\n"));
    agent.push(branch).fails().says("(held: ").push_id()
}

fn start_waiting(world: &World, args: &[&str]) -> Running {
    let gateway = &world.gateway;
    gateway.cli_command(&gateway.admin_token(), &["push", "wait"]).args(args).start()
}

#[test]
fn a_wait_outlasts_restarts_and_ends_when_the_push_lands() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let id = hold(&agent, "fix");
    let mut through_a_stop = start_waiting(&world, &[&id, "--json"]);
    through_a_stop.wait_for_text("which is held");
    world.gateway.terminate().succeeds();
    let mut from_an_outage = start_waiting(&world, &[&id]);
    for wait in [&mut through_a_stop, &mut from_an_outage] {
        wait.wait_for_text("Trying again");
    }
    world.gateway.start();
    from_an_outage.wait_for_text("which is held");
    world.gateway.restart();
    assert!(through_a_stop.is_running() && from_an_outage.is_running());

    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(through_a_stop.wait().succeeds().json()["state"], "landed");
    from_an_outage.wait().succeeds().says("has landed in acme/app").says("refs/heads/fix");
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    world.cli(&["push", "wait", &id]).succeeds().never_says("Waiting");
}

#[test]
fn other_ends_a_timeout_and_an_error_have_their_own_exit_codes() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let agent = world.clone_as(&mission);
    let first = hold(&agent, "fix");
    let briefly = ["push", "wait", &first, "--timeout", "100ms"];
    world.cli(&briefly).exits(4).says("The time is up").says("workflows: 0 of 1 approval");
    assert_eq!(world.cli(&[&briefly[..], &["--json"]].concat()).exits(4).json()["state"], "held");
    world.gateway.cli_as(&mission.key, &["push", "wait", &first]).exits(1).says("agent's key");
    world.cli(&["push", "wait", &"0".repeat(16)]).exits(1).never_says("Trying again");
    world.cli(&["push", "wait", &first, "--timeout", "soon"]).exits(2).says("like 90s");

    agent.commit_file("more", "x");
    let second = agent.push("fix").fails().says("(held: ").push_id();
    let superseded = world.cli(&["push", "wait", &first]).exits(3).says("(superseded)");
    superseded.says(&format!("vaubaan push wait {second}"));

    let mut wait = start_waiting(&world, &[&second]);
    wait.wait_for_text("which is held");
    world.cli(&["push", "reject", &second, "--reason", "Not now."]).succeeds();
    wait.wait().exits(3).says("(rejected)").says("Not now.");
    assert_eq!(world.upstream().tip("fix"), None);

    world.gateway.kill();
    world.cli(&briefly).exits(1).says("does not answer");
}
