//! Held pushes, from the hold to each of its ends; and what an approval goes on to cover.

use tests::*;

const RISKY: &str = "on: pull_request_target\n";

/// A world in which the branch `fix` is held, with the id of the push.
fn held(policy: &str) -> (World, WorkingCopy, String) {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", policy));
    agent.branch("fix").commit_file(WORKFLOW, RISKY);
    let id = agent.push("fix").fails().says("(held: ").push_id();
    (world, agent, id)
}

#[track_caller]
fn assert_ended_cleanly(world: &World, id: &str, state: &str) {
    assert_eq!(world.push_record(id)["state"], state);
    assert_eq!(world.upstream().refs().into_keys().collect::<Vec<_>>(), ["refs/heads/main"]);
}

#[test]
fn a_hold_survives_a_restart_and_lands_on_approval_with_no_second_push() {
    let (world, agent, id) = held("guarded");
    assert_eq!(world.upstream().tip("fix"), None);
    world.gateway.restart();
    let again = agent.push("fix");
    insta::assert_snapshot!("git_prints_a_hold", again);
    assert_eq!((again.push_id(), world.pushes().len()), (id.clone(), 1));
    insta::assert_snapshot!("push_show", world.cli(&["push", "show", &id]));
    insta::assert_snapshot!("push_approve", world.cli(&["push", "approve", &id]));
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    assert!(world.upstream().staging_refs().is_empty());
    world.cli(&["push", "reject", &id, "--reason", "No"]).exits(1).says("is landed, not held");
}

#[test]
fn a_rejection_reaches_the_agent_when_it_pushes_again() {
    let (world, agent, id) = held("guarded");
    world.cli(&["push", "reject", &id]).exits(2).says("--reason");
    world
        .cli(&["push", "reject", &id, "--reason", "Keep the trigger\nas it is.\x1b[2J"])
        .succeeds();
    insta::assert_snapshot!(agent.push("fix"));
    world.cli(&["push", "approve", &id]).exits(1).says("is rejected, not held");
    assert_ended_cleanly(&world, &id, "rejected");
}

#[test]
fn approving_a_force_push_after_the_branch_has_moved_overwrites_nothing() {
    let world = World::new();
    let person = world.person();
    person.branch("theirs").commit_file("a", "1");
    person.push("theirs").succeeds();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.commit_file("b", "b");
    let id = agent.push("--force main:theirs").fails().push_id();
    let theirs = person.commit_file("a", "2");
    person.push("theirs").succeeds();
    world.cli(&["push", "approve", &id]).exits(1).says("stale").says("Nothing was overwritten");
    assert_eq!(world.upstream().tip("theirs"), Some(theirs));
    assert_eq!(world.upstream().refs().len(), 2);
}

#[test]
fn only_a_push_that_is_held_or_lands_supersedes_a_hold() {
    let (world, agent, first) = held("extends = 'guarded'\n[rules.agent-config]\neffect = 'deny'");
    agent.commit_file("AGENTS.md", "x");
    agent.push("fix").fails().says("(denied: ");
    assert_eq!(world.push_record(&first)["state"], "held");

    agent.git(&["reset", "--hard", "HEAD~"]);
    let tip = agent.commit_file("a", "a");
    let second = agent.push("fix").fails().push_id();
    assert_eq!(world.push_record(&first)["superseded_by"], second);
    assert_eq!(world.upstream().staging_refs().into_values().collect::<Vec<_>>(), [tip]);

    agent.push("main:fix").succeeds();
    assert_eq!(world.push_record(&second)["state"], "superseded");
    world.cli(&["push", "approve", &second]).exits(1).says("is superseded, not held");
    assert!(world.upstream().staging_refs().is_empty());
}

#[test]
fn a_hold_expires() {
    let (world, _, id) = held("extends = 'guarded'\nhold_for = '1s'");
    world.wait_for_state(&id, "expired");
    world.upstream().wait_until_unstaged();
    world.cli(&["push", "approve", &id]).exits(1).says("is expired, not held");
    assert_ended_cleanly(&world, &id, "expired");
}

#[test]
fn a_hold_can_be_cancelled() {
    let (world, _, id) = held("guarded");
    world.cli(&["push", "cancel", &id]).succeeds();
    assert_ended_cleanly(&world, &id, "cancelled");
}

#[test]
fn approval_checks_the_deny_rules_and_the_mission_again() {
    for (change, cause) in [
        (["--policy", "hardened"], "policy forbids this push (workflows)"),
        (["--repo", "acme/other"], "acme/app is outside mission m"),
    ] {
        let (world, _, id) = held("guarded");
        world.cli(&[&["mission", "update", "m"], &change[..]].concat()).succeeds();
        world.cli(&["push", "approve", &id]).exits(1).says("did not land (refused)").says(cause);
        assert_ended_cleanly(&world, &id, "refused");
    }
}

#[test]
fn a_vote_for_other_updates_does_not_count() {
    let (world, _, id) = held("guarded");
    let vote = world.api(Method::POST, &format!("/pushes/{id}/approve"));
    vote.json(&json!({ "updates_digest": "0".repeat(64) })).call().has_status(409);
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn a_hold_at_the_gateway_sends_github_nothing_until_approval() {
    let (world, agent, id) = held("extends = 'guarded'\nhold_at = 'gateway'");
    assert!(!world.upstream().has_object(&agent.head()));
    world.gateway.set("VAUBAAN_MAX_HELD_PACK_SIZE", "10KiB").restart();
    world.cli(&["push", "show", &id]).succeeds().says("+on: pull_request_target");
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));

    let large = agent.write_noise("large", 20 << 10, 1).commit_file(WORKFLOW, "on: push\n");
    agent.push("fix").fails().says("(limit: ").says("can hold 10.0 KiB");
    assert!(!world.upstream().has_object(&large));
}

fn rebase_on_a_moved_main(world: &World, agent: &WorkingCopy) {
    let person = world.person();
    person.commit("Main moves");
    person.push("main").succeeds();
    agent.git(&["pull", "--rebase", "origin", "main"]);
}

#[test]
fn a_rebase_does_not_ask_twice_but_another_change_does() {
    let (world, agent, id) = held("guarded");
    world.cli(&["push", "approve", &id]).succeeds();
    for _ in 0..2 {
        agent.commit_file("a", agent.head());
        rebase_on_a_moved_main(&world, &agent);
        agent.push("--force fix").succeeds().says(&format!("under the approval of push {id}"));
        assert_eq!(world.last_push()["covered_by"], json!([id]));
        assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    }
    rebase_on_a_moved_main(&world, &agent);
    agent.push("-o check fix:elsewhere").says("(check: ask)");
    agent.commit_file(WORKFLOW, "on: schedule\n");
    agent.commit_file(WORKFLOW, RISKY);
    agent.push("--force fix").fails().says("held");
}

#[test]
fn an_approval_ends_with_a_new_policy_an_undo_or_a_move_by_someone_else() {
    let ends: [fn(&World); 3] = [
        |world| drop(world.cli(&["mission", "update", "m", "--policy", "open"]).succeeds()),
        |world| {
            drop(world.cli(&["push", "undo", world.last_push()["id"].as_str().unwrap()]).succeeds())
        },
        |world| {
            let person = world.person();
            person.git(&["switch", "fix"]);
            person.commit("Theirs");
            person.push("fix").succeeds();
        },
    ];
    for end in ends {
        let (world, agent, id) =
            held("extends = 'guarded'\n[rules.foreign-rewrite]\neffect = 'allow'");
        world.cli(&["push", "approve", &id]).succeeds();
        agent.commit_file("a", "a");
        agent.push("fix").succeeds();
        end(&world);
        rebase_on_a_moved_main(&world, &agent);
        agent.push("--force fix").fails().says("held").says("workflows (ask)");
    }
}

#[test]
fn an_approval_in_one_repository_does_not_cover_another() {
    let world = World::new();
    let other = world.add_repository("other/app");
    let mission = world.mission_with("m", &["--repo", "*/app"]);
    let agent = world.clone_as(&mission);
    agent.branch("fix").commit_file(WORKFLOW, RISKY);
    world.cli(&["push", "approve", &agent.push("fix").fails().push_id()]).succeeds();
    agent.try_git(&["push", &mission.remote_for("other/app"), "fix"]).fails().says("held");
    assert_eq!(other.tip("fix"), None);
}

#[test]
fn an_observing_policy_records_findings_and_holds_nothing() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "extends = 'hardened'\nmode = 'observe'"));
    let tip = agent.branch("fix").commit_file(WORKFLOW, RISKY);
    agent.push("fix").succeeds().says("workflows (would deny)");
    assert_eq!(world.last_push()["findings"][0]["observed"], true);
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn the_same_push_sent_several_times_at_once_is_held_once() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.branch("fix").commit_file(WORKFLOW, RISKY);
    let pause = world.github.inject(Fault::new(On::Compare, Effect::PauseBefore));
    let pushes = [(); 3].map(|()| agent.spawn_push("fix"));
    eventually("all are being compared", || pause.hits() == 3);
    pause.release();
    let ids = pushes.map(|push| push.wait().fails().says("(held: ").push_id());
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    world.cli(&["push", "reject", &ids[0], "--reason", "No."]).succeeds();
    assert_ended_cleanly(&world, &ids[0], "rejected");
}

#[test]
fn an_approved_push_that_has_to_wait_does_not_land_under_a_policy_that_denies_it() {
    let (world, _, id) = held("guarded");
    world.gateway.set("VAUBAAN_GITHUB_PATIENCE", "500ms").restart();
    world.cli(&["pause"]).succeeds();
    world.cli(&["push", "approve", &id]).exits(1).says("keeps trying");
    world.cli(&["mission", "update", "m", "--policy", "hardened"]).succeeds();
    world.cli(&["resume"]).succeeds();
    world.wait_for_state(&id, "cancelled");
    world.upstream().wait_until_unstaged();
    assert_ended_cleanly(&world, &id, "cancelled");
}

#[test]
fn a_rejected_push_is_judged_anew_only_under_a_new_policy() {
    let (world, agent, id) = held("guarded");
    world.cli(&["push", "reject", &id, "--reason", "Not yet."]).succeeds();
    agent.push("fix").fails().says("(rejected: ");
    world.cli(&["mission", "update", "m", "--policy", "hardened"]).succeeds();
    agent.push("fix").fails().never_says("(rejected: ");
    assert_eq!(world.upstream().tip("fix"), None);
}

fn key_of(world: &World, id: &str) -> String {
    world.push_record(id)["key_id"].as_str().unwrap().to_owned()
}

/// Waits until the agent's key has expired, and checks that the hold then still lands on approval.
#[track_caller]
fn assert_lands_once_the_key_has_expired(world: &World, agent: &WorkingCopy, id: &str) {
    eventually("the key expires", || agent.try_git(&["ls-remote"]).contains("expired at"));
    assert_eq!(world.push_record(id)["state"], "held");
    world.cli(&["push", "approve", id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn a_hold_outlives_a_rotation_with_a_grace() {
    let (world, agent, id) = held("guarded");
    world.cli(&["key", "rotate", &key_of(&world, &id), "--grace", "1s"]).succeeds();
    assert_lands_once_the_key_has_expired(&world, &agent, &id);
}

#[test]
fn a_hold_outlives_its_key() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let agent = world.clone_as(&mission);
    agent.branch("fix").commit_file(WORKFLOW, RISKY);
    // The key must last until the push is held. On a slow machine that takes a longer-lived one.
    let id = ["2s", "8s", "32s"].into_iter().find_map(|life| {
        let issued = world.cli_json(&["key", "issue", "m", "--expires", life]);
        let remote = mission.with_key(issued["key"].as_str().unwrap()).remote();
        agent.git(&["remote", "set-url", "origin", &remote]);
        let pushed = agent.push("fix");
        pushed.contains("(held: ").then(|| pushed.push_id())
    });
    assert_lands_once_the_key_has_expired(&world, &agent, &id.expect("the push is held"));
}

#[test]
fn a_hold_outlives_its_missions_expiry() {
    let (world, agent, id) = held("guarded");
    world.cli(&["mission", "update", "m", "--expires", "1ms"]).succeeds();
    assert_lands_once_the_key_has_expired(&world, &agent, &id);
}

#[test]
fn revoking_or_stopping_cancels_a_hold_even_after_its_key_has_expired() {
    for command in ["key revoke KEY", "key rotate KEY", "mission stop m"] {
        let (world, _, id) = held("guarded");
        let key = key_of(&world, &id);
        world.cli(&["key", "rotate", &key, "--grace", "1ms"]).succeeds();
        world.cli(&Vec::from_iter(command.replace("KEY", &key).split(' '))).succeeds();
        world.cli(&["push", "approve", &id]).exits(1).says("is cancelled, not held");
        world.upstream().wait_until_unstaged();
        assert_ended_cleanly(&world, &id, "cancelled");
    }
}

/// Keeps one push to `fix` waiting for compare while a later one is held and `meanwhile` is called with its id.
/// Checks that the earlier push then ends as superseded, and returns the later one's id.
#[track_caller]
fn overtake(world: &World, agent: &WorkingCopy, meanwhile: impl FnOnce(&str)) -> String {
    agent.branch("fix").commit_file(WORKFLOW, RISKY);
    let pause = world.github.inject(Fault::new(On::Compare, Effect::PauseBefore).times(1));
    let slow = agent.spawn_push("fix");
    pause.wait_for_hit();
    let earlier = world.last_push()["id"].as_str().unwrap().to_owned();
    agent.commit_file(WORKFLOW, "on: schedule\n");
    let later = agent.push("fix").fails().says("(held: ").push_id();
    meanwhile(&later);
    pause.release();
    slow.wait().fails();
    let record = world.push_record(&earlier);
    assert_eq!([&record["state"], &record["superseded_by"]], ["superseded", &later]);
    later
}

#[test]
fn a_slow_push_is_superseded_by_a_later_one_that_was_held_first() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let later = overtake(&world, &agent, |_| {});
    assert_eq!(world.push_record(&later)["state"], "held");
    world.cli(&["push", "approve", &later]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    world.upstream().wait_until_unstaged();
}

#[test]
fn a_slow_push_is_superseded_by_a_later_one_that_was_rejected_meanwhile() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let later = overtake(&world, &agent, |later| {
        world.cli(&["push", "reject", later, "--reason", "No."]).succeeds();
    });
    world.upstream().wait_until_unstaged();
    assert_ended_cleanly(&world, &later, "rejected");
}

/// Approves a hold during a pause, and watches the stand-in for longer than a landing waits between its first tries.
fn approved_push_waits_without_requests(policy_changes: bool) {
    let (world, agent, id) = held("guarded");
    world.gateway.set("VAUBAAN_GITHUB_PATIENCE", "2s").restart();
    if policy_changes {
        world.cli(&["mission", "update", "m", "--policy", "open"]).succeeds();
    }
    world.cli(&["pause"]).succeeds();
    world.github.clear_requests();
    world.cli(&["push", "approve", &id]).exits(1).says("has not landed yet");
    if policy_changes {
        // The approval itself may review the push under the new policy.
        world.github.clear_requests();
    }
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert_eq!(Vec::from_iter(world.github.requests().iter().map(|request| request.kind)), []);
    assert_eq!(world.push_record(&id)["state"], "landing");

    world.cli(&["resume"]).succeeds();
    world.wait_for_state(&id, "landed");
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn an_approved_push_costs_github_nothing_during_a_pause() {
    approved_push_waits_without_requests(false);
}

#[test]
fn an_approved_push_is_not_reviewed_again_and_again_during_a_pause() {
    approved_push_waits_without_requests(true);
}
