//! Deleting a ref that is already gone is no fault, as with plain git.

use tests::*;

/// A world in which a person has made the branches `a` and `b`, and an agent of this policy.
fn setting(policy: &str) -> (World, WorkingCopy) {
    let world = World::new();
    for name in ["a", "b"] {
        world.upstream().git(&["branch", name, "main"]);
    }
    let agent = world.clone_as(&world.mission("m", policy));
    (world, agent)
}

const MAY_DELETE: &str = "extends = 'open'\n[rules.foreign-rewrite]\neffect = 'allow'";

#[test]
fn alone_it_changes_nothing_and_no_rule_stops_it() {
    let (world, agent) = setting("hardened");
    let before = world.upstream().refs();
    for name in ["refs/heads/gone", "refs/heads/a/gone", "refs/tags/gone", "refs/notes/gone"] {
        agent.push(&format!(":{name}")).succeeds().says(&format!("{name} was already gone"));
    }
    let id = world.last_push()["id"].as_str().unwrap().to_owned();
    world.cli(&["push", "diff", &id]).succeeds().says("already gone");
    assert_eq!(world.upstream().refs(), before);
}

#[test]
fn the_ref_beside_it_is_deleted() {
    let (world, agent) = setting(MAY_DELETE);
    agent.push(":refs/heads/gone :a").succeeds();
    assert_eq!(world.upstream().tip("a"), None);
}

#[test]
fn a_ref_may_go_after_the_advertisement() {
    let (world, _) = setting("guarded");
    let (mission, tip) = (world.mission("n", "guarded"), world.upstream().tip("a").unwrap());
    mission.request(Method::GET, "/info/refs?service=git-receive-pack").call().has_status(200);
    world.upstream().git(&["branch", "-D", "a"]);
    let report = mission.raw_push(&RawPush::new(&tip, NO_ID, "refs/heads/a")).push_report();
    assert_eq!(report, ["unpack ok", "ok refs/heads/a"]);
}

#[test]
fn a_ref_may_go_while_the_landing_is_on_its_way() {
    let (world, agent) = setting(MAY_DELETE);
    let pause = world.github.inject(Fault::new(On::Push, Effect::PauseBefore));
    let push = agent.spawn_push(":a :b");
    pause.wait_for_hit();
    world.upstream().git(&["branch", "-D", "a"]);
    pause.release();
    push.wait().succeeds().says("refs/heads/a was already gone");
    assert_eq!(world.upstream().tip("b"), None);
}

#[test]
fn a_ref_may_go_while_the_push_is_held_and_undo_does_not_bring_it_back() {
    let (world, agent) = setting("guarded");
    let id = agent.push(":a :b").fails().says("held").push_id();
    world.upstream().git(&["branch", "-D", "a"]);
    world.cli(&["push", "diff", &id]).succeeds().never_says("cannot land");
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("b"), None);
    world.cli(&["push", "undo", &id]).succeeds();
    assert_eq!(["a", "b"].map(|name| world.upstream().tip(name).is_some()), [false, true]);
}

#[test]
fn deleting_a_branch_whose_creation_is_held_ends_that_hold() {
    let (world, agent) = setting("guarded");
    agent.branch("fix").commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("fix").fails().push_id();
    agent.push(":refs/heads/fix").succeeds();
    assert_eq!(world.push_record(&id)["state"], "superseded");
}
