//! Undo restores what the gateway moved, and never overwrites anyone else's work.

use tests::*;

fn last_id(world: &World) -> String {
    world.last_push()["id"].as_str().unwrap().to_owned()
}

/// An agent that has force-pushed `fix`, and the tip that this dropped.
fn after_a_force_push(world: &World) -> (WorkingCopy, String) {
    let agent = world.clone_as(&world.mission("m", "open"));
    let dropped = agent.branch("fix").commit_file("a", "a");
    agent.push("fix").succeeds();
    agent.git(&["commit", "--amend", "--message", "Reworded"]);
    agent.push("--force fix").succeeds();
    (agent, dropped)
}

#[test]
fn a_force_push_is_undone_even_after_a_clean_up_and_the_undo_can_be_undone() {
    let world = World::new();
    let (agent, dropped) = after_a_force_push(&world);
    world.upstream().collect_garbage();
    let id = last_id(&world);
    world.cli(&["push", "undo", &id, "--dry-run"]).succeeds().says("planned");
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    insta::assert_snapshot!(world.cli(&["push", "undo", &id]));
    assert_eq!(world.upstream().tip("fix"), Some(dropped));
    world.cli(&["push", "undo", &id]).succeeds().says("unchanged");
    world.cli(&["push", "undo", &last_id(&world)]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn a_mission_is_undone_after_a_preview_except_where_others_have_worked_since() {
    let world = World::new();
    let root = world.upstream().tip("main");
    let agent = world.clone_as(&world.mission("m", "open"));
    agent.push("main:doomed").succeeds();
    let since = jiff::Timestamp::now().to_string();
    for content in ["1", "2"] {
        agent.commit_file("a", content);
        agent.push("main main:new main:shared").succeeds();
    }
    agent.push(":doomed").succeeds();
    let person = world.person();
    person.git(&["switch", "shared"]);
    let theirs = person.commit("Theirs");
    person.push("shared").succeeds();

    let before = world.upstream().refs();
    world.cli(&["mission", "undo", "m", "--since", &since]).exits(1).says("planned").says("--yes");
    assert_eq!(world.upstream().refs(), before);
    world.cli(&["pause"]).succeeds();
    world
        .cli(&["mission", "undo", "m", "--since", &since, "--yes"])
        .exits(1)
        .says("restored")
        .says("moved since");
    let tips = ["main", "new", "doomed", "shared"].map(|name| world.upstream().tip(name));
    assert_eq!(tips, [root.clone(), None, root, Some(theirs)]);
}

#[test]
fn every_ref_of_a_push_of_many_is_undone() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "open"));
    let names = Vec::from_iter((0..120).map(|n| format!("b{n}")));
    let existing = || {
        let refs = world.upstream().refs();
        names.iter().filter(|name| refs.contains_key(&format!("refs/heads/{name}"))).count()
    };
    agent
        .push(&Vec::from_iter(names.iter().map(|name| format!("main:{name}"))).join(" "))
        .succeeds();
    assert_eq!(existing(), 120);
    world.cli(&["push", "undo", &last_id(&world)]).succeeds();
    assert_eq!(existing(), 0);
}

#[test]
fn restore_points_can_be_dropped_early() {
    let world = World::new();
    let (agent, _) = after_a_force_push(&world);
    let id = last_id(&world);
    world.cli(&["push", "drop-restore-points", &id]).succeeds();
    assert!(world.upstream().undo_refs().is_empty());
    world.cli(&["push", "undo", &id]).exits(1).says("expired or was dropped");
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn restore_points_expire() {
    let world = World::builder().env("VAUBAAN_RESTORE_POINTS_FOR", "1s").start();
    after_a_force_push(&world);
    eventually("the restore point is removed", || world.upstream().undo_refs().is_empty());
    assert_eq!(
        world.upstream().ref_log().iter().filter(|it| it.name.contains("/undo/")).count(),
        2
    );
}

/// Amends and forces `fix` so many times, and gives each push's id with the tip that it dropped.
fn rewrite_again_and_again(world: &World, count: usize) -> Vec<(String, String)> {
    let (agent, first) = after_a_force_push(world);
    let mut rewrites = vec![(last_id(world), first)];
    for n in 1..count {
        let dropped = agent.head();
        agent.git(&["commit", "--amend", "--message", &format!("Try {n}")]);
        agent.push("--force fix").succeeds();
        rewrites.push((last_id(world), dropped));
        assert!(world.upstream().undo_refs().len() <= 3);
        eventually("three are bundled", || world.upstream().undo_refs().len() < 3);
    }
    rewrites
}

#[test]
fn a_branchs_restore_points_take_three_refs_at_most_and_each_can_be_used_or_dropped() {
    let world = World::new();
    let (upstream, mut rewrites) = (world.upstream(), rewrite_again_and_again(&world, 6));
    let (first, dropped) = rewrites.remove(0);
    world.cli(&["push", "drop-restore-points", &first]).succeeds();
    upstream.collect_garbage();
    assert!(!upstream.has_object(&dropped));
    for (id, dropped) in rewrites.into_iter().rev() {
        world.cli(&["push", "undo", &id]).succeeds().says("restored");
        assert_eq!(upstream.tip("fix"), Some(dropped));
        assert!(upstream.undo_refs().len() <= 3);
    }
    upstream.git(&["fsck", "--strict"]);
}

#[test]
fn a_restore_point_leaves_a_bundle_that_was_made_after_the_backup() {
    let world = World::new();
    let (agent, dropped) = after_a_force_push(&world);
    let (upstream, id) = (world.upstream(), last_id(&world));
    world.gateway.local_command(&["backup", "backup"]).run().succeeds();
    for message in ["Second", "Third"] {
        agent.git(&["commit", "--amend", "--message", message]);
        agent.push("--force fix").succeeds();
    }
    eventually("they are bundled", || upstream.undo_refs().len() == 1);
    crate::backup::move_house(&world, None);
    world.gateway.local_command(&["restore", "backup"]).run().succeeds();
    world.gateway.start();
    assert!(upstream.restorable_ids().contains(&dropped));
    world.cli(&["push", "drop-restore-points", &id]).succeeds();
    assert_eq!(upstream.undo_refs(), [].into());
}

#[test]
fn a_bundle_goes_with_its_last_restore_point_even_if_github_has_lost_another() {
    let world = World::new();
    let (upstream, rewrites) = (world.upstream(), rewrite_again_and_again(&world, 3));
    let (bundle, _) = upstream.undo_refs().pop_first().unwrap();
    let [first, second, third] = [0, 1, 2].map(|n| rewrites[n].1.as_str());
    let without_the_second =
        upstream.git(&["commit-tree", "-m", "By hand", "-p", first, "-p", third, "main^{tree}"]);
    upstream.git(&["update-ref", &bundle, &without_the_second]);
    upstream.collect_garbage();
    assert!(!upstream.has_object(second));

    world.cli(&["push", "drop-restore-points", &rewrites[0].0]).succeeds();
    assert_eq!(upstream.git(&["rev-parse", &format!("{bundle}^@")]), third);
    for (id, _) in &rewrites[1..] {
        world.cli(&["push", "drop-restore-points", id]).succeeds();
    }
    assert!(upstream.undo_refs().is_empty());
}

#[test]
fn a_ref_that_github_will_not_restore_does_not_keep_the_others() {
    let world = World::new();
    let root = world.upstream().tip("main");
    let agent = world.clone_as(&world.mission("m", "open"));
    let tip = Some(agent.commit_file("a", "a"));
    agent.push("main main:a main:locked main:z").succeeds();
    world.github.switch(|switches| switches.locked_branches = vec!["locked".into()]);
    world.cli(&["push", "undo", &last_id(&world)]).exits(1).says("restored").says("failed");
    let tips = ["a", "locked", "main", "z"].map(|name| world.upstream().tip(name));
    assert_eq!(tips, [None, tip, root, None]);
}
