//! However a rejected commit comes again, a file that `main` has is shown as changed, and not as new.

use tests::*;

use super::{agent, held, rejected, workflow};
use crate::console::visitor::Visitor;

const POLICIES: [&str; 2] = ["guarded", "extends = 'guarded'\nhold_at = 'gateway'"];

#[track_caller]
fn shows_no_new_file(world: &World, id: &str) {
    let printed = world.cli(&["push", "show", id, "--all"]).succeeds().says(WORKFLOW);
    printed.never_says("new file").never_says("@@ -0,0");
    let page = Visitor::admin(world).page(&format!("/pushes/{id}"));
    assert!(page.contains("change changed") && !page.contains("change added"), "{page}");
}

#[test]
fn a_commit_that_github_or_the_gateway_has_seen_keeps_its_base() {
    for policy in POLICIES {
        let world = World::new();
        let mission = world.mission("m", policy);
        let agent = world.clone_as(&mission);
        rejected(&world, agent.branch("fix"));
        let commit = agent.head();
        shows_no_new_file(&world, &held(&agent, "fix:other"));
        if world.upstream().has_object(&commit) {
            let bare = RawPush::new(NO_ID, &commit, "refs/heads/bare");
            mission.raw_push(&bare.pack(agent.pack(&["HEAD", "^HEAD"]))).says("held");
            shows_no_new_file(&world, world.last_push()["id"].as_str().unwrap());
        }
        let changed = format!(
            "extends = 'guarded'\nhold_for = '1h'\n{}",
            policy.lines().nth(1).unwrap_or("")
        );
        let changed =
            world.sandbox.write(world.sandbox.fresh_path("policy").with_extension("toml"), changed);
        world.cli(&["mission", "update", "m", "--policy", &changed]).succeeds();
        let person = world.person();
        person.commit_file("README.md", "# moved on\n");
        person.push("main").succeeds();
        world.gateway.restart();
        shows_no_new_file(&world, &held(&agent, "fix"));
        agent.commit_file(WORKFLOW, workflow("pull_request"));
        shows_no_new_file(&world, &held(&agent, "fix"));
    }
}

#[test]
fn a_commit_that_has_landed_in_passing_is_compared_with_main() {
    for policy in POLICIES {
        let world = World::new();
        let agent = agent(&world, "m", policy);
        rejected(&world, &agent);
        let commit = agent.head();
        agent.commit_file(WORKFLOW, workflow("pull_request"));
        world.cli(&["push", "approve", &held(&agent, "fix")]).succeeds();
        for name in ["refs/heads/again", "refs/tags/again"] {
            let id = agent.push(&format!("{commit}:{name}")).fails().push_id();
            shows_no_new_file(&world, &id);
        }
        agent.git(&["switch", "--create", "on-top", &commit]);
        agent.commit_file(WORKFLOW, workflow("schedule"));
        let id = held(&agent, "on-top");
        shows_no_new_file(&world, &id);
        world.cli(&["push", "reject", &id, "--reason", "Still no"]).succeeds();
        agent.git(&["commit", "--amend", "--no-edit", "--date", "2001-01-01T00:00:00Z"]);
        shows_no_new_file(&world, &agent.push("on-top").fails().says("Still no").push_id());
        assert_eq!(world.upstream().tip("again").or(world.upstream().tip("on-top")), None);
    }
}

#[test]
fn a_file_that_the_earlier_push_deleted_is_not_new_in_the_next() {
    let world = World::new();
    let agent = agent(&world, "m", "guarded");
    agent.remove(WORKFLOW).commit("Remove it");
    held(&agent, "fix");
    agent.git(&["reset", "--hard", "main"]);
    agent.commit_file(WORKFLOW, workflow("pull_request"));
    let id = held(&agent, "fix");
    shows_no_new_file(&world, &id);
    let lines = Visitor::admin(&world).page(&format!("/pushes/{id}/parts/since"));
    assert!(lines.contains("change changed") && !lines.contains("change added"), "{lines}");
}
