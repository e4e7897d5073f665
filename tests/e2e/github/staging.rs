//! `VAUBAAN_STAGING=off`, for hosts whose rules pass over commits that a staging ref has.

use std::{fs, os::unix::fs::PermissionsExt};

use tests::*;

/// Refuses new commits on branches unless their message names a ticket.
const HOOK: &str = r#"#!/bin/sh
while read old new name; do
    case $name in refs/heads/*) ;; *) continue ;; esac
    if git rev-list --invert-grep --grep=TICKET "$new" --not --all 2>/dev/null | grep -q .; then
        echo "Name a ticket."
        exit 1
    fi
done
"#;

fn install_hook(world: &World) {
    let path = world.sandbox.write(world.upstream().path().join("hooks/pre-receive"), HOOK);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_hook_sees_the_commits_of_allowed_and_of_held_pushes() {
    let world = World::builder().env("VAUBAAN_STAGING", "off").start();
    install_hook(&world);
    let agent = world.clone_as(&world.mission("m", "extends = 'guarded'\nhold_at = 'github'"));
    agent.branch("fix").commit_file("a", "a");
    agent.push("fix").fails().says("(upstream: ").says("Name a ticket.");
    let held = agent.commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("fix").fails().says("(held: ").push_id();
    assert!(!world.upstream().has_object(&held));
    world.cli(&["push", "approve", &id]).says("hook declined");
    assert_eq!(world.upstream().tip("fix"), None);

    agent.git(&["reset", "--soft", "origin/main"]);
    let tip = agent.commit("TICKET-1: Fix it");
    let id = agent.push("-o pr fix").fails().says("(held: ").push_id();
    world.cli(&["push", "approve", &id]).succeeds().says("Pull request: http");
    assert_eq!(world.upstream().tip("fix"), Some(tip));
    let moved = Vec::from_iter(world.upstream().ref_log().into_iter().map(|moved| moved.name));
    assert_eq!(moved, ["refs/heads/fix"], "no other ref ever reaches the commits");
}

#[test]
fn doctor_finds_a_hook_that_staging_gets_past_and_names_the_setting() {
    let world = World::builder().prepare();
    install_hook(&world);
    let branch_rules = || {
        let doctor = ["doctor", "--repo", REPOSITORY, "--write", "--json"];
        let rows = world.gateway.local_command(&doctor).run().json();
        rows.as_array().unwrap().iter().find(|row| row["check"] == "branch-rules").unwrap().clone()
    };
    let (before, row) = (world.upstream().refs(), branch_rules());
    assert_eq!(row["result"], "warning", "{row}");
    assert!(row["fix"].as_str().unwrap().contains("VAUBAAN_STAGING=off"), "{row}");
    world.gateway.set("VAUBAAN_STAGING", "off");
    assert_eq!(branch_rules()["result"], "skipped");
    assert_eq!(world.upstream().refs(), before);
}
