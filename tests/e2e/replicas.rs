//! Two gateways that share nothing but a PostgreSQL database.

use std::sync::mpsc;

use axum::{Json, Router, http::StatusCode, routing};
use tests::*;

use crate::{
    crashes::{HOLD_AT_GATEWAY, Scene, TO_WORK, WORK, approve, ended, records},
    notifications::server::{Server, made_up},
};

/// The agent's `origin` is the scene's gateway, and its remote `other` is the replica.
fn pair(policy: &str) -> (Scene, Gateway) {
    let scene = Scene::in_world(World::new(), policy);
    assert!(scene.world.postgres_url().is_some(), "set VAUBAAN_TEST_POSTGRES");
    let replica = scene.world.replica();
    scene.agent.git(&["remote", "add", "other", &scene.mission.through(&replica).remote()]);
    (scene, replica)
}

fn push_to_other(scene: &Scene) -> Output {
    scene.agent.try_git(&["push", "other", TO_WORK])
}

fn advertise(mission: &Mission) {
    mission.request(Method::GET, "/info/refs?service=git-receive-pack").call().has_status(200);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_advertises_and_the_other_takes_the_push() {
    let (scene, replica) = pair("guarded");
    advertise(&scene.mission);
    let push = RawPush::new(NO_ID, &scene.tip, WORK).pack(scene.agent.pack(&["HEAD", "^HEAD~"]));
    let report = scene.mission.through(&replica).raw_push(&push).push_report();
    assert_eq!(report, ["unpack ok", "ok refs/heads/work"]);
    scene.assert_landed_once();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_review_does_not_rest_on_an_older_advertisement_than_the_agent_saw() {
    let (scene, replica) = pair("guarded");
    let (person, through_replica) = (scene.world.person(), scene.mission.through(&replica));
    let risky = person.commit_file(WORKFLOW, "on: pull_request_target\n");
    person.push("HEAD:refs/heads/withdrawn").succeeds();
    advertise(&through_replica);
    person.push(":withdrawn").succeeds();
    advertise(&scene.mission);

    through_replica.raw_push(&RawPush::new(NO_ID, &risky, WORK)).says("ng refs/heads/work held");
    assert_eq!(scene.landings(), []);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn limits_count_the_pushes_to_both() {
    let (scene, _replica) = pair("extends = \"guarded\"\n[limits]\npushes_per_day = 2\n");
    scene.agent.push(TO_WORK).succeeds();
    let second = scene.agent.commit("Second");
    push_to_other(&scene).succeeds();
    scene.agent.commit("Third");
    scene.agent.push(TO_WORK).fails().says("(limit: ");
    push_to_other(&scene).fails().says("(limit: ");
    assert_eq!(scene.landings(), [Some(scene.tip.clone()), Some(second)]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_pause_and_a_stop_reach_both() {
    let (scene, _replica) = pair("guarded");
    scene.world.cli(&["pause"]).succeeds();
    push_to_other(&scene).fails().says("paused");
    scene.world.cli(&["resume"]).succeeds();
    scene.world.cli(&["mission", "stop", "work"]).succeeds();
    push_to_other(&scene).fails().says("stopped");
    assert_eq!(scene.landings(), []);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_hold_outlives_the_replica_that_made_it_and_its_disk() {
    for policy in ["guarded", HOLD_AT_GATEWAY] {
        let (mut scene, replica) = pair(policy);
        let (id, first) = (scene.hold(), &scene.world.gateway);
        assert_eq!(push_to_other(&scene).fails().says("held").push_id(), id);
        first.kill();
        std::fs::remove_dir_all(first.data_dir()).unwrap();

        assert_eq!(approve(&replica, &id), "landed");
        first.start();
        scene.assert_landed_once();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn opposite_decisions_at_once_come_to_one() {
    let (mut scene, replica) = pair("guarded");
    let (id, first) = (scene.hold(), &scene.world.gateway);
    let token = first.admin_token();
    let decisions = [
        first.cli_command(&token, &["push", "approve", &id]).start(),
        replica.cli_command(&token, &["push", "approve", &id]).start(),
        replica.cli_command(&token, &["push", "reject", &id, "--reason", "No."]).start(),
    ];
    match decisions.map(|decision| decision.wait().is_success()) {
        // The second approval repeats the first, which is no error.
        [true, true, false] => scene.assert_landed_once(),
        [false, false, true] => scene.assert_dropped("rejected", "rejected"),
        taken => panic!("exactly one decision must be taken: {taken:?}"),
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_wait_ends_with_the_decision_made_at_the_other() {
    let (mut scene, replica) = pair("guarded");
    scene.tip = scene.agent.commit_file(WORKFLOW, "on: pull_request\n");
    let mut waiting = scene.agent.spawn_push(&format!("-o wait {TO_WORK}"));
    let id = waiting.wait_for_text("Waiting up to").push_id();
    assert_eq!(approve(&replica, &id), "landed");
    waiting.wait().succeeds();
    scene.assert_landed_once();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_survivor_finishes_a_decided_push() {
    for pause in [Effect::PauseBefore, Effect::PauseAfter] {
        let (scene, replica) = pair("guarded");
        let (_push, pause) = scene.push_until(On::BranchPush, pause);
        scene.world.gateway.kill();
        scene.assert_landed_once_at(&replica);
        scene.release(&pause);
        scene.assert_landed_once_at(&replica);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_survivor_drops_an_undecided_push() {
    let (scene, replica) = pair("guarded");
    let (_push, _pause) = scene.push_until(On::Compare, Effect::PauseBefore);
    assert_eq!(scene.world.upstream().staging_refs().len(), 1);
    scene.world.gateway.kill();
    assert_eq!(ended(&replica)["state"], "failed");
    scene.assert_nothing_left();
    assert_eq!(scene.landings(), []);

    push_to_other(&scene).succeeds();
    scene.assert_landed_once_at(&replica);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_survivor_delivers_what_is_left_in_the_outbox() {
    let (sender, delivered) = mpsc::channel();
    let take = move |Json(event): Json<Value>| async move { sender.send(event).unwrap() };
    let routes = Router::new().route("/down", routing::post(StatusCode::SERVICE_UNAVAILABLE));
    let receiver = Server::start(routes.route("/up", routing::post(take)));
    let [down, up] = ["down", "up"].map(|path| format!("{}/{path}", receiver.url));
    let mut scene = Scene::with(&[
        ("VAUBAAN_WEBHOOK_URL", &down),
        ("VAUBAAN_WEBHOOK_SECRET", &made_up("whsec_")),
    ]);
    let (id, world) = (scene.hold(), &scene.world);
    assert!(world.postgres_url().is_some(), "set VAUBAAN_TEST_POSTGRES");
    assert_eq!(approve(&world.gateway, &id), "landed");
    world.gateway.kill();
    world.gateway.set("VAUBAAN_WEBHOOK_URL", &up);
    let _replica = world.replica();

    for expected in ["push.held", "push.decided", "push.landed"] {
        let event = eventually_some("an event is delivered", || delivered.try_recv().ok());
        assert_eq!([&event["type"], &event["data"]["id"]], [expected, &id]);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_replica_does_not_land_what_the_other_has_dropped() {
    let (scene, replica) = pair("guarded");
    let (push, pause) = scene.push_until(On::Compare, Effect::PauseAfter);
    scene.world.gateway.signal("STOP");
    assert_eq!(ended(&replica)["state"], "failed");
    pause.release();
    scene.world.gateway.signal("CONT");

    push.wait().fails().says("(unavailable: ");
    scene.assert_dropped("failed", "unavailable");
    assert_eq!(records(&replica).len(), 1);
}
