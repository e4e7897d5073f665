//! `audit archive`: old entries move to files that verify together with the rest.

use std::fs;

use tests::*;

use super::{landed, prune, setting};
use crate::{
    audit::{execute, export},
    backup::move_house,
    console::visitor::Visitor,
    receipts::kept::count,
};

fn try_archive(world: &World, file: &str) -> Output {
    world.cli(&["audit", "archive", file, "--before", "now", "--json"])
}

#[track_caller]
fn archive(world: &World, file: &str) -> Value {
    try_archive(world, file).succeeds().json()
}

fn read(world: &World, file: &str) -> String {
    fs::read_to_string(world.sandbox.path().join(file)).unwrap()
}

/// Verifies the files, of which `rest` is a fresh export.
fn verify(world: &World, arguments: &[&str]) -> Output {
    world.sandbox.write("rest", export(&world.gateway));
    world.sandbox.vaubaan(&[&["audit", "verify"], arguments].concat()).run()
}

#[test]
fn archives_verify_with_the_rest_and_a_missing_reordered_or_altered_one_is_found() {
    let world = World::new();
    world.mission("old", "guarded");
    let young = world.mission("young", "guarded");
    let entries = world.cli_json(&["audit", "list", "--mission", &young.name]);
    let cutoff = entries[1]["at"].as_str().unwrap();
    world.cli(&["audit", "archive", "-", "--before", "now"]).exits(1).says("must be a file");
    world.cli(&["audit", "archive", "none", "--before", "1h"]).succeeds().says("No entry");
    assert!(!world.sandbox.path().join("none").exists());
    world.cli(&["audit", "archive", "one", "--before", cutoff]).succeeds().says("entries 1 to 2");
    assert_eq!(world.cli_json(&["audit", "list", "--mission", "old"]), json!([]));
    assert_eq!(world.cli_json(&["audit", "list", "--mission", &young.name]), entries);
    world.cli(&["audit", "list"]).says("Entries 1 to 2 have been moved").says("audit.archived");
    Visitor::admin(&world).reads("/audit").says("Entries 1 to 2 have been moved");

    let one = read(&world, "one");
    try_archive(&world, "one").exits(1).says("already exists");
    try_archive(&world, "no/such/folder").exits(1).says("nothing was archived");
    assert_eq!(read(&world, "one"), one);
    let two = archive(&world, "two");
    assert_eq!(two["first"], 3);
    let left = ["audit", "audit_people", "audit_checkpoints"]
        .map(|table| count(&world.gateway, &format!("{table} WHERE seq <= {}", two["last"])));
    assert_eq!(left, [0; 3]);
    world.gateway.restart();

    let key = world.cli(&["audit", "key"]).stdout;
    verify(&world, &["one", "two", "rest", "--key", &key]).succeeds().says("Entries 1 to");
    verify(&world, &["one"]).succeeds().says("The log goes on after entry 2");
    verify(&world, &["rest"]).succeeds().says("were not checked");
    verify(&world, &["one", "rest"]).exits(1).says("Entries 3 to").says("are missing");
    verify(&world, &["two", "rest"]).exits(1).says("Entries 1 to 2 are missing");
    verify(&world, &["two", "rest", "--partial"]).succeeds();
    verify(&world, &["two", "one", "rest"]).exits(1).says("out of order");
    world.sandbox.write("one", one.replace("\"old\"", "\"new\""));
    let report = verify(&world, &["one", "two", "rest", "--json"]).exits(1).json();
    assert_eq!((&report["file"], &report["fault"]["entry"]), (&json!("one"), &json!(1)));
}

#[test]
fn nothing_is_removed_unless_the_file_verifies_and_has_the_oldest_entries() {
    let world = World::new();
    world.mission("m", "guarded");
    let newest = world.cli_json(&["audit", "list"])[0].take();
    let remove = |body| world.api(Method::POST, "/audit/archive").json(&body).call();
    remove(json!({ "first": 1, "last": 2, "hash": "other" })).has_status(409);
    remove(json!({ "first": 2, "last": 2, "hash": newest["hash"] })).has_status(409);
    execute(&world.gateway, "UPDATE audit SET actor = 'person:dba' WHERE seq = 2");
    try_archive(&world, "one").exits(1).says("nothing was archived").says("Entry 2 was edited");
    let files = fs::read_dir(world.sandbox.path()).unwrap().map(|it| it.unwrap().file_name());
    let is_archive =
        |name: &std::ffi::OsString| name == "one" || name.display().to_string().contains("archive");
    assert_eq!(files.filter(is_archive).count(), 0);
    assert_eq!(count(&world.gateway, "audit WHERE seq <= 2"), 2);
}

#[test]
fn an_archiving_that_stopped_at_either_step_loses_nothing() {
    let world = World::new();
    world.mission("m", "guarded");
    // The command was killed once its file was on disk.
    let first = world.api(Method::GET, "/audit/archive?before=now").call().has_status(200);
    world.sandbox.write("one", first.text());
    assert_eq!(count(&world.gateway, "audit WHERE seq <= 2"), 2);
    execute(&world.gateway, "CREATE TABLE undeleted AS SELECT * FROM audit");
    let last = archive(&world, "two")["last"].take();

    // The gateway was killed before it had deleted any row.
    world.gateway.kill();
    execute(&world.gateway, "INSERT INTO audit SELECT * FROM undeleted");
    world.gateway.start();
    verify(&world, &["one", "two", "rest"]).succeeds();
    eventually("the rows are deleted", || {
        count(&world.gateway, &format!("audit WHERE seq <= {last}")) == 0
    });
}

#[test]
fn a_replica_whose_last_signed_entry_was_archived_reports_no_divergence() {
    let world = World::new();
    world.mission("m", "guarded");
    let replica = world.replica();
    export(&replica);
    replica.kill();
    // On SQLite, the two share a data folder.
    let checkpoint = replica.data_dir().join("audit-checkpoint");
    let signed = fs::read(&checkpoint).unwrap();
    world.mission("later", "guarded");
    archive(&world, "one");
    fs::write(checkpoint, signed).unwrap();
    replica.start();
    export(&replica);
    assert_eq!(count(&world.gateway, "audit WHERE action = 'audit.unchecked'"), 1);
    verify(&world, &["one", "rest"]).succeeds();
}

#[test]
fn facts_from_archived_entries_and_pruned_pushes_survive_a_backup() {
    let (world, _, agent) = setting();
    agent.commit_file("a", "a");
    let push = landed(&world, &agent, "fix");
    let key = world.cli_json(&["key", "issue", "m", "--expires", "2h"])["id"].take();
    let key = key.as_str().unwrap();
    world.cli(&["key", "rotate", key, "--grace", "5m"]).succeeds();
    world.mission("over", "guarded");
    world.cli(&["mission", "finish", "over"]).succeeds();
    world.cli(&["mission", "stop", "over"]).succeeds();
    prune(&world);
    let answers = || {
        let commands =
            [&["key", "list"][..], &["mission", "show", "over"], &["push", "show", &push]];
        commands.map(|command| world.cli_json(command))
    };
    let before = answers();
    assert_eq!([&before[1]["stopped_by"], &before[1]["finished_by"]], ["admin"; 2]);
    archive(&world, "one");
    assert_eq!(answers(), before);

    world.gateway.local_command(&["backup", "backup"]).run().succeeds();
    move_house(&world, None);
    world.gateway.local_command(&["restore", "backup"]).run().succeeds();
    world.gateway.start();
    assert_eq!(answers(), before);
    assert_eq!(prune(&world)["pushes"], 0);
    verify(&world, &["one", "rest"]).succeeds();
    let next = world.cli_json(&["key", "rotate", key]);
    let time = |field: &str| next[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(time("expires_at").duration_since(time("created_at")).as_mins(), 120);
}
