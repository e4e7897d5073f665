//! Missions and keys, through the CLI.

use tests::*;

fn ls_remote(world: &World, mission: &Mission) -> Output {
    world.try_git(&["ls-remote", &mission.remote()])
}

fn with_issued_key(mission: &Mission, issued: &Value) -> Mission {
    mission.with_key(issued["key"].as_str().unwrap())
}

#[test]
fn a_mission_is_created_listed_and_shown() {
    let world = World::new();
    insta::assert_snapshot!(
        "create",
        world.cli(&["mission", "create", "fix-ci", "--repo", "acme/app"])
    );
    insta::assert_snapshot!("show", world.cli(&["mission", "show", "FIX-CI"]));
    let listed = &world.cli_json(&["mission", "list"])[0];
    let time = |field: &str| listed[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(time("expires_at").duration_since(time("created_at")).as_hours(), 30 * 24);
    assert_eq!((&listed["policy"], &listed["key"]), (&json!("guarded"), &Value::Null));
    world.cli(&["mission", "create", "Fix-CI", "--repo", "acme/app"]).exits(1).says("already");
    world
        .cli(&["mission", "create", "a b", "--repo", "acme/app"])
        .exits(2)
        .says("not a mission name");
    world.cli(&["mission", "create", "b", "--repo", "app"]).exits(1).says("Write OWNER/REPO");
}

#[test]
fn a_key_is_stored_only_as_a_digest() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    assert!(mission.key.starts_with("vbk_"));
    ls_remote(&world, &mission).succeeds();
    for file in std::fs::read_dir(world.gateway.data_dir()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains(&mission.key));
    }
    assert!(!world.gateway.log().contains(&mission.key));
}

#[test]
fn keys_are_issued_rotated_and_revoked_one_by_one() {
    let world = World::new();
    let first = world.mission("m", "guarded");
    let issued = world.cli_json(&["key", "issue", "m"]);
    let rotated = world.cli_json(&["key", "rotate", issued["id"].as_str().unwrap()]);
    insta::assert_snapshot!(
        ls_remote(&world, &with_issued_key(&first, &issued)).fails().stderr.lines().next().unwrap()
    );
    let graced =
        world.cli_json(&["key", "rotate", rotated["id"].as_str().unwrap(), "--grace", "1h"]);
    world.cli(&["key", "revoke", graced["id"].as_str().unwrap()]).succeeds();
    ls_remote(&world, &with_issued_key(&first, &graced)).fails().says("revoked");
    ls_remote(&world, &with_issued_key(&first, &rotated)).succeeds();
    ls_remote(&world, &first).succeeds();
    assert_eq!(world.cli_json(&["key", "list", "--mission", "m"]).as_array().unwrap().len(), 4);
}

#[test]
fn a_rotated_key_works_for_its_grace_and_no_longer() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let old = world.cli_json(&["key", "issue", "m"]);
    let rotate =
        |grace| world.cli_json(&["key", "rotate", old["id"].as_str().unwrap(), "--grace", grace]);

    let before = jiff::Timestamp::now().as_millisecond();
    rotate("1h");
    let after = jiff::Timestamp::now().as_millisecond();
    let keys = world.cli_json(&["key", "list"]);
    let listed = keys.as_array().unwrap().iter().find(|key| key["id"] == old["id"]).unwrap();
    let end: jiff::Timestamp = listed["expires_at"].as_str().unwrap().parse().unwrap();
    let an_hour_before_its_end = end.as_millisecond() - 3_600_000;
    assert!((before..=after).contains(&an_hour_before_its_end), "{listed}");
    ls_remote(&world, &with_issued_key(&mission, &old)).succeeds();

    let new = rotate("1ms");
    ls_remote(&world, &with_issued_key(&mission, &old)).fails().says("This key expired");
    ls_remote(&world, &with_issued_key(&mission, &new)).succeeds();
}

#[test]
fn keys_and_missions_expire_and_a_mission_can_be_extended() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let brief =
        with_issued_key(&mission, &world.cli_json(&["key", "issue", "m", "--expires", "1ms"]));
    ls_remote(&world, &brief).fails().says("This key expired").says("Ask an admin for a new key");
    world.cli(&["mission", "update", "m", "--expires", "1ms"]).succeeds();
    ls_remote(&world, &mission).fails().says("expired").says("Ask an admin to extend");
    world.cli(&["mission", "update", "m", "--expires", "1d"]).succeeds();
    ls_remote(&world, &mission).succeeds();
}

#[test]
fn stopping_a_mission_ends_its_keys_and_its_holds() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let agent = world.clone_as(&mission);
    let tip = agent.commit_file("a", "a");
    let id = agent.push("main").fails().push_id();
    world.cli(&["mission", "stop", "m"]).succeeds();
    assert_eq!(world.push_record(&id)["state"], "cancelled");
    agent.push("main:fix").fails().says("Mission m was stopped");
    mission
        .raw_push(&RawPush::new(NO_ID, &tip, "refs/heads/fix"))
        .has_status(401)
        .says("Mission m was stopped");
    world.cli(&["key", "issue", "m"]).exits(1);
    assert_eq!(world.upstream().refs().len(), 1);
}

#[test]
fn each_push_records_the_policy_version_that_judged_it() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "hardened"));
    let tip = agent.commit_file("a", "a");
    agent.push("main").fails().says("denied");
    for _ in 0..2 {
        world.cli(&["mission", "update", "m", "--policy", "open"]).succeeds();
    }
    agent.push("main").succeeds();
    let versions: Vec<_> =
        world.pushes().iter().map(|push| push["policy_version"].clone()).collect();
    assert_eq!(versions, [2, 1]);
    let policies = &world.cli_json(&["mission", "show", "m"])["policies"];
    assert_eq!((&policies[0]["name"], &policies[1]["name"]), (&json!("open"), &json!("hardened")));
    assert_eq!(world.upstream().tip("main"), Some(tip));
}

#[test]
fn the_cli_finds_the_gateway_of_the_local_data_folder() {
    let world = World::builder().prepare();
    world.gateway.unset("VAUBAAN_ADMIN_TOKEN").start();
    let local = |args: &[&str]| {
        world.sandbox.vaubaan(args).env("VAUBAAN_DATA_DIR", world.gateway.data_dir()).run()
    };
    local(&["mission", "create", "m", "--repo", "acme/app"]).succeeds();
    assert_eq!(local(&["mission", "list", "--json"]).json()[0]["name"], "m");
    let mode =
        std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(world.gateway.data_dir()).unwrap());
    assert_eq!(mode & 0o077, 0, "the data folder is private");
}

#[test]
fn a_settings_file_that_an_agent_could_have_committed_is_not_read_unasked() {
    let world = World::new();
    let clone = world.person();
    clone.write("vaubaan.toml", format!("\u{feff}URL = ' {} '\r\n", world.gateway.url()));
    let list = |extra: &[&str]| {
        let mut command = world.sandbox.vaubaan(&["push", "list"]);
        command
            .args(extra)
            .current_dir(clone.path())
            .env("VAUBAAN_TOKEN", world.gateway.admin_token())
            .run()
    };
    list(&[]).exits(1).says("--config vaubaan.toml");
    list(&["--config", "vaubaan.toml"]).succeeds();
}
