//! A repository with many branches, in which several agents push at once.

use tests::*;

const LIMITED: &str = "extends = 'guarded'\nbranches = ['agent/**']";

fn add_branches(world: &World, count: usize) {
    let script =
        String::from_iter((0..count).map(|n| format!("create refs/heads/people/{n} main\n")));
    let mut update = world.upstream().command(&["update-ref", "--stdin"]);
    update.run_with_input(script.as_bytes()).succeeds();
}

fn count(world: &World, kind: Kind) -> usize {
    world.github.requests().iter().filter(|request| request.kind == kind).count()
}

#[test]
fn a_limited_missions_push_and_its_approval_list_none_of_other_peoples_branches() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", LIMITED));
    add_branches(&world, 1_000);
    world.github.clear_requests();
    agent.branch("agent/x").commit_file("a", "a");
    agent.push("agent/x").succeeds();
    let tip = agent.commit_file(WORKFLOW, "on: push\n");
    agent.push("agent/x").fails().says("held");
    world.cli(&["push", "approve", world.last_push()["id"].as_str().unwrap()]).succeeds();
    assert_eq!(world.upstream().tip("agent/x"), Some(tip));
    let largest = world.github.requests().iter().map(|it| it.bytes_in + it.bytes_out).max();
    assert!(largest < Some(16 << 10), "{largest:?}");
}

#[test]
fn a_limited_mission_builds_on_a_branch_that_it_is_not_told_of_and_cannot_move_it() {
    let world = World::new();
    let person = world.person();
    let develop = person.branch("develop").commit_file(WORKFLOW, "on: push\n");
    person.push("develop").succeeds();
    let agent = world.clone_as(&world.mission("m", LIMITED));
    agent.git(&["switch", "develop"]);
    agent.push("--all").succeeds();
    assert!(world.pushes().is_empty());

    let tip = agent.branch("agent/x").commit_file("a", "a");
    agent.push("--all").succeeds();
    assert_eq!(world.last_push()["updates"].as_array().unwrap().len(), 1);
    agent.push("agent/x:develop").fails().says("denied").says("may not push to develop");
    let tips = ["agent/x", "develop"].map(|name| world.upstream().tip(name));
    assert_eq!(tips, [Some(tip), Some(develop)]);
}

#[test]
fn a_limited_mission_is_told_of_a_branch_in_the_way_before_anything_is_staged() {
    let world = World::new();
    world.person().push("main:agent").succeeds();
    let agent = world.clone_as(&world.mission("m", LIMITED));
    agent.commit_file("a", "a");
    agent.push("HEAD:agent/x").fails().says("cannot exist beside refs/heads/agent");
}

#[test]
fn agents_that_push_at_once_share_a_listing_that_is_no_older_than_their_pushes() {
    let world = World::new();
    let agents = [0, 1, 2, 3].map(|n| world.clone_as(&world.mission(&format!("m{n}"), "guarded")));
    let tips = [0, 1, 2, 3].map(|n| agents[n].commit_file("a", n.to_string()));
    add_branches(&world, 300);
    world.github.clear_requests();
    let pause = world.github.inject(Fault::new(On::LsRefs, Effect::PauseAfter).times(1));
    let first = agents[0].spawn_push("HEAD:b0");
    eventually("the first listing is made", || pause.hits() == 1);
    // The paused answer does not have this branch, so a push that was shown it would be stale.
    world.upstream().git(&["branch", "b1", "main"]);
    let others = [1, 2, 3].map(|n| agents[n].spawn_push(&format!("HEAD:b{n}")));
    std::thread::sleep(std::time::Duration::from_secs(1));
    pause.release();
    for push in [first].into_iter().chain(others) {
        push.wait().succeeds();
    }
    assert_eq!([0, 1, 2, 3].map(|n| world.upstream().tip(&format!("b{n}"))), tips.map(Some));
    assert!(count(&world, Kind::LsRefs) < 4);
}

#[test]
fn a_fetch_is_spared_the_request_for_capabilities_and_still_sees_the_newest_refs() {
    let world = World::new();
    let (agent, person) = (world.clone_as(&world.mission("m", "guarded")), world.person());
    let tip = person.commit_file("a", "a");
    person.push("main").succeeds();
    world.github.clear_requests();
    agent.git(&["fetch"]);
    assert_eq!(agent.id("origin/main"), tip);
    assert_eq!(count(&world, Kind::FetchAdvertisement), 0);
}
