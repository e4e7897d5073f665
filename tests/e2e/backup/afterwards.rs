//! What `restore` says is left to do, followed as printed.

use std::{env, path::PathBuf};

use tests::*;

use super::{local, move_house, on_sqlite};
use crate::{
    audit::export,
    people::{hold, migrations},
};

/// Runs, in a shell, the one printed command that has `words`.
#[track_caller]
fn follow(world: &World, printed: &Output, words: &str, old_folder: &str) -> Output {
    let mut lines =
        printed.stdout.lines().filter(|line| line.starts_with("  ") && line.contains(words));
    let line = lines.next().unwrap_or_else(|| panic!("no command has {words:?}: {printed:?}"));
    let bin = world.sandbox.fresh_path("bin");
    std::fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink(vaubaan_binary(), bin.join("vaubaan")).unwrap();
    let mut shell = world.sandbox.command("sh");
    shell.args(["-c", &line.replace("OLD_DATA_DIR", old_folder)]);
    shell.env("PATH", format!("{}:{}", bin.display(), env::var("PATH").unwrap()));
    shell.env("VAUBAAN_TOKEN", world.gateway.admin_token()).run()
}

/// Restores into a fresh folder, which is named by its flag. Gives the folder before it too.
fn restore(world: &World, flags: &[&str]) -> (Output, PathBuf) {
    let old = world.gateway.data_dir();
    move_house(world, None);
    let new = world.gateway.data_dir();
    let args = [&["restore", "backup", "--data-dir", new.to_str().unwrap()], flags].concat();
    (local(world, &args).succeeds(), old)
}

#[test]
fn a_new_audit_key_and_a_revived_hold_are_named_with_steps_that_work() {
    let world = on_sqlite();
    world.gateway.start();
    let (id, _) = hold(&world.clone_as(&world.mission("schema", &migrations(""))), "fix");
    export(&world.gateway);
    let key = world.cli_json(&["audit", "key"])["public_key"].take();
    local(&world, &["backup", "backup"]).succeeds();
    world.cli(&["push", "reject", &id, "--reason", "No"]).succeeds();

    let (printed, first) = restore(&world, &[]);
    let printed =
        printed.says("new audit key").says("rejected").says("key revoke").never_says("paused");
    world.gateway.start();
    for words in
        ["push reject", "key list", "mission list", "user list", "waiver list", "audit export"]
    {
        follow(&world, &printed, words, "").succeeds();
    }
    follow(&world, &printed, "audit verify", "").succeeds().says("a key that you gave");
    assert_eq!(world.push_record(&id)["state"], "rejected");

    let report = restore(&world, &["--json"]).0.json();
    assert_eq!((&report["held"], &report["audit_signers"]), (&json!([id]), &json!([key])));
    assert_eq!(report["audit_key"]["state"], "missing");
    assert!(report["steps"].to_string().contains(&format!("push reject {id}")));

    follow(&world, &restore(&world, &[]).0, "cp ", first.to_str().unwrap()).succeeds();
    world.gateway.start();
    assert_eq!(world.cli_json(&["audit", "key"])["public_key"], key);

    world.gateway.set("VAUBAAN_AUDIT_KEY_FILE", first.join("audit-key").to_str().unwrap());
    restore(&world, &[]).0.never_says("audit key");
    world.sandbox.write(first.join("audit-key"), "ab".repeat(32));
    restore(&world, &[]).0.says("did not sign the restored log");
}

#[test]
fn a_push_that_was_landing_waits_until_the_operator_has_looked() {
    let world = on_sqlite();
    world.gateway.start();
    let agent = world.clone_as(&world.mission("schema", &migrations("")));
    let (id, _) = hold(&agent, "fix");
    let stall = world.github.inject(Fault::new(On::Push, Effect::PauseBefore));
    let approval =
        world.gateway.cli_command(&world.gateway.admin_token(), &["push", "approve", &id]).start();
    stall.wait_for_hit();
    local(&world, &["backup", "backup"]).succeeds();
    stall.release();
    approval.wait().succeeds();
    world.cli(&["push", "undo", &id]).succeeds();

    let printed = restore(&world, &[]).0.says("Landing again: 1").says("paused");
    world.gateway.set("VAUBAAN_GITHUB_PATIENCE", "1s").start();
    agent.push("origin/main:refs/heads/other").fails().says("restored from a backup");
    follow(&world, &printed, &id, "").succeeds();
    follow(&world, &printed, " resume", "").succeeds();
    eventually("the push ends", || world.push_record(&id)["state"] != "landing");
    assert_eq!(world.upstream().tip("fix"), None);
}
