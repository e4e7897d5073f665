//! An admin steps in while a push is under way.

use super::*;

fn revoke_key(world: &World) {
    let key = records(&world.gateway)[0]["key_id"].take();
    world.cli(&["key", "revoke", key.as_str().unwrap()]).succeeds();
}

fn stop_mission(world: &World) {
    world.cli(&["mission", "stop", "work"]).succeeds();
}

fn pause(world: &World) {
    world.cli(&["pause", "--reason", "an incident"]).succeeds();
}

/// What git hears if `act` is done while the push waits for GitHub's answer to `on`.
fn interrupt(scene: &Scene, on: On, act: fn(&World)) -> Output {
    let (push, pause) = scene.push_until(on, Effect::PauseBefore);
    act(&scene.world);
    pause.release();
    push.wait().fails()
}

#[test]
fn a_revoked_key_stages_nothing_more() {
    let scene = Scene::new();
    interrupt(&scene, On::Fetch, revoke_key).says("(denied: ");
    scene.assert_dropped("refused", "denied");
    assert!(!scene.world.upstream().has_object(&scene.tip));
}

#[test]
fn a_staged_push_does_not_land_for_a_revoked_key_or_a_stopped_mission() {
    for act in [revoke_key, stop_mission] {
        let scene = Scene::new();
        interrupt(&scene, On::Compare, act).says("(denied: ");
        scene.assert_dropped("refused", "denied");
    }
}

#[test]
fn stopping_a_mission_cancels_an_approved_push_that_waits_for_github() {
    let mut scene = Scene::with(&[("VAUBAAN_GITHUB_PATIENCE", "1s")]);
    let (id, world) = (scene.hold(), &scene.world);
    world.github.switch(|switches| switches.down = true);
    assert_eq!(approve(&world.gateway, &id), "landing");
    stop_mission(world);
    world.github.switch(|switches| switches.down = false);
    scene.assert_dropped("cancelled", "cancelled");
}

#[test]
fn a_pause_turns_away_a_push_in_review() {
    let scene = Scene::new();
    interrupt(&scene, On::Compare, pause).says("(unavailable: ").says("an incident");
    scene.assert_dropped("failed", "unavailable");
    scene.world.cli(&["resume"]).succeeds();
    scene.assert_pushing_again_lands();
}

#[test]
fn a_pause_outlasts_a_crash_and_keeps_an_approved_push_waiting() {
    let mut scene = Scene::with(&[("VAUBAAN_GITHUB_PATIENCE", "1s")]);
    let (id, world) = (scene.hold(), &scene.world);
    pause(world);
    world.gateway.restart();
    assert_eq!(approve(&world.gateway, &id), "landing");
    eventually("the landing meets the pause", || {
        records(&world.gateway)[0]["reason"].as_str().is_some_and(|why| why.contains("paused"))
    });
    assert_eq!(scene.landings(), []);
    world.cli(&["resume"]).succeeds();
    scene.assert_landed_once();
}
