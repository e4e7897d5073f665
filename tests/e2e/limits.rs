//! Limits are refused with the measured value, the limit and, where time helps, when to retry.

use tests::*;

fn limited(limits: &str) -> (World, WorkingCopy) {
    let world = World::new();
    let agent =
        world.clone_as(&world.mission("m", &format!("extends = 'open'\n[limits]\n{limits}")));
    agent.branch("fix");
    (world, agent)
}

#[test]
fn an_oversized_pack_gets_both_numbers_and_not_a_broken_connection() {
    let world = World::builder().env("VAUBAAN_MAX_PACK_SIZE", "5MiB").start();
    let agent = world.clone_as(&world.mission("m", "open"));
    agent.write_noise("large", 6 << 20, 1).commit("Add a large file");
    insta::assert_snapshot!(agent.push("main"));
    assert_eq!(world.last_push()["code"], "limit");
    assert!(!world.upstream().has_object(&agent.head()));
}

#[test]
fn commits_paths_and_file_size_are_limited() {
    let (world, agent) = limited("commits = 2\npaths = 3\nfile_size = '1KiB'");
    let refused = |measured: &str, limit: &str| {
        agent.push("fix").fails().says("(limit: ").says(measured).says(limit);
        agent.git(&["reset", "--hard", "main"]);
    };
    (0..3).for_each(|_| drop(agent.commit("Empty")));
    refused("new commits reached 3", "limit is 2");
    agent.write("a", "").write("b", "").write("c", "").commit_file("d", "");
    refused("reached 4", "limit is 3");
    agent.write_noise("large", 2048, 1).commit("Large");
    refused("2.0 KiB", "limit is 1.0 KiB");
    assert_eq!(world.upstream().refs().len(), 1);
}

#[test]
fn push_rates_are_counted_in_the_database() {
    for name in ["pushes_per_minute", "pushes_per_day"] {
        let (world, agent) = limited(&format!("{name} = 2"));
        agent.push("fix:one").succeeds();
        agent.push("fix:two").succeeds();
        world.gateway.restart();
        agent
            .push("fix:three")
            .fails()
            .says("(limit: ")
            .says(&format!("make 3 where the mission's {name} is 2. Retry in"));
        assert_eq!(world.upstream().tip("three"), None);
    }
}

#[test]
fn one_mission_cannot_take_all_the_spool() {
    let world = World::builder().env("VAUBAAN_MAX_SPOOL_SIZE", "4MiB").start();
    let [greedy, modest] =
        ["greedy", "modest"].map(|name| world.clone_as(&world.mission(name, "open")));
    let pause = world.github.inject(Fault::new(On::Compare, Effect::PauseBefore).times(1));
    greedy.write_noise("large", 1900 << 10, 1).commit("Large");
    let first = greedy.spawn_push("main:first");
    pause.wait_for_hit();
    greedy.push("main:second").fails().says("(unavailable: ").says("no room");
    let tip = modest.write_noise("large", 1 << 20, 2).commit("Large");
    modest.push("main:modest").succeeds();
    pause.release();
    first.wait().succeeds();
    assert_eq!(world.upstream().tip("modest"), Some(tip));
}

#[test]
fn a_pause_turns_pushes_away_and_lets_fetches_through() {
    let (world, agent) = limited("");
    world.cli(&["pause", "--reason", "incident 7"]).succeeds();
    agent.push("fix").fails().says("(unavailable: An admin has paused all pushes (incident 7)");
    agent.git(&["fetch"]);
    assert_eq!(world.upstream().tip("fix"), None);
    world.cli(&["resume"]).succeeds();
    agent.push("fix").succeeds();
}

/// The bytes of all rows, as a backup has them before compression. That is the same on both databases.
fn stored_bytes(world: &World) -> usize {
    let file = world.sandbox.fresh_path("backup").display().to_string();
    world.gateway.local_command(&["backup", &file]).run().succeeds();
    crate::backup::unpacked(world, &file).len()
}

#[test]
fn refused_pushes_of_many_long_names_store_little() {
    let world = World::new();
    let policy = "extends = 'open'\nbranches = ['agent/**']\n[rules.tags]\neffect = 'deny'";
    let (mission, before) = (world.mission("m", policy), world.upstream().refs());
    let tip = &before["refs/heads/main"];
    let at_first = stored_bytes(&world);
    // These are refused by the kind of ref, by the mission's branches, and by a rule in the review.
    let prefixes = ["refs/other/", "refs/heads/", "refs/tags/"];
    for prefix in prefixes.iter().cycle().take(10) {
        let name = || {
            let random = std::iter::repeat_with(|| fastrand::digit(16)).take(200);
            String::from_iter(prefix.chars().chain(random))
        };
        let first = RawPush::new(NO_ID, tip, &name());
        let push = (1..10_000).fold(first, |push, _| push.command(NO_ID, tip, &name()));
        let report = mission.raw_push(&push).push_report();
        let denied = report.iter().filter(|it| it.starts_with("ng ") && it.contains(" denied: "));
        assert_eq!(denied.count(), 10_000, "{:?}", report.get(1));
    }
    assert_eq!(world.upstream().refs(), before);
    let grown = stored_bytes(&world) - at_first;
    assert!(grown < 3 << 20, "the stored data grew by {} KiB", grown >> 10);

    let listed = world.pushes();
    assert_eq!(listed.len(), 10);
    for push in listed {
        let record = world.push_record(push["id"].as_str().unwrap());
        assert_eq!(
            (&record["state"], &record["update_count"]),
            (&json!("refused"), &json!(10_000))
        );
        assert!((1..10_000).contains(&record["updates"].as_array().unwrap().len()));
    }
}

#[test]
fn one_missions_pushes_get_half_of_githubs_quota_for_compare() {
    let world = World::new();
    world.github.set_rest_quota(10);
    let [greedy, other] =
        ["greedy", "other"].map(|name| world.clone_as(&world.mission(name, "open")));
    greedy.commit_file("a", "a");
    greedy.push("HEAD:refs/heads/first").succeeds();
    // Each branch starts at main, so that each tip needs a comparison of its own.
    let refspec = |n: usize| {
        greedy.git(&["reset", "--hard", "origin/main"]);
        format!("{}:refs/heads/b{n}", greedy.commit_file("a", n.to_string()))
    };
    greedy
        .push(&Vec::from_iter((0..10).map(refspec)).join(" "))
        .fails()
        .says("compares_per_hour is 5");
    assert_eq!((world.upstream().tip("b0"), world.upstream().staging_refs().len()), (None, 0));

    let tip = other.commit_file("b", "b");
    other.push("HEAD:refs/heads/other").succeeds();
    assert_eq!(world.upstream().tip("other"), Some(tip));
}

#[test]
fn a_restart_does_not_lower_a_missions_share_of_a_large_quota() {
    let world = World::new();
    world.github.set_rest_quota(15_000);
    let agent = world.clone_as(&world.mission("m", "open"));
    agent.branch("fix").commit_file("a", "a");
    agent.push("fix").succeeds();
    world.gateway.kill();
    let nearly_all = "UPDATE meters SET used = 7499 WHERE name = 'compares_per_hour'";
    crate::audit::execute(&world.gateway, nearly_all);
    world.gateway.start();
    let tip = agent.commit_file("b", "b");
    agent.push("fix").succeeds();
    agent.commit_file("c", "c");
    agent.push("fix").fails().says("compares_per_hour is 7500");
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}
