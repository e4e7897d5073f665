//! The gateway's credential may not change workflows, and a person changes one on `main`.

use tests::*;

fn start() -> (World, WorkingCopy) {
    let world = World::new();
    world.github.set_permissions(&world.github.token(), Permissions::all().without("workflows"));
    let agent = world.clone_as(&world.mission("m", "extends = 'guarded'\nhold_for = '1h'"));
    (world, agent)
}

fn change_the_workflow(world: &World, content: &str) -> String {
    let person = world.person();
    let tip = person.commit_file(WORKFLOW, content);
    person.push("main").succeeds();
    tip
}

/// Runs the commands in the `remote:` lines, as they are printed.
#[track_caller]
fn follow(agent: &WorkingCopy, heard: &Output) {
    let commands = heard.stderr.lines().filter_map(|line| line.strip_prefix("remote:   git "));
    let script = String::from_iter(commands.map(|command| format!("git {command}\n")));
    agent.git(&["-c", &format!("alias.follow=!set -e\n{script}"), "follow"]);
}

#[test]
fn a_branch_that_is_only_behind_lands_by_the_printed_commands() {
    let (world, agent) = start();
    agent.git(&["config", "pull.ff", "only"]);
    for (branch, staging, checked_out) in [("it's", "on", "it's"), ("unstaged", "off", "main")] {
        world.gateway.set("VAUBAAN_STAGING", staging).restart();
        let work = agent.branch(branch).commit_file(branch, "work");
        agent.git(&["switch", checked_out]);
        let theirs = change_the_workflow(&world, &format!("name: {staging}\n"));
        follow(&agent, &agent.push(branch).fails().says("(upstream: ").says("Merge main"));
        let parents = world.upstream().git(&["log", "-1", "--format=%P", branch]);
        assert_eq!(parents, format!("{work} {theirs}"));
        assert_eq!(agent.id(checked_out) == agent.head(), checked_out == branch);
    }
}

#[test]
fn where_a_merge_cannot_help_none_is_advised() {
    let (world, agent) = start();
    agent.branch("old").commit_file("a", "a");
    agent.push("old").succeeds();
    change_the_workflow(&world, "name: new\n");
    agent.push(":old").fails().says("old tip").says("operator").never_says("git pull");
    agent.commit_file(WORKFLOW, "name: mine\n");
    agent.push("old").fails().says("out of every commit").says("operator").never_says("git pull");
}
