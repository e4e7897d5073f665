//! `kill -9` at each step of a push, and SIGTERM.

use std::{io::Write, net::TcpStream};

use super::*;

fn address(gateway: &Gateway) -> String {
    gateway.url().replace("http://", "")
}

/// Kills the gateway while GitHub pauses one of the push's requests, and starts it again.
fn crash_at(scene: &Scene, on: On, pause: Effect) -> FaultHandle {
    let (push, pause) = scene.push_until(on, pause);
    scene.world.gateway.restart();
    push.wait().fails();
    pause
}

fn undecided_push_is_dropped(on: On, pause: Effect) {
    let scene = Scene::new();
    let pause = crash_at(&scene, on, pause);
    scene.assert_dropped("failed", "unavailable");
    scene.release(&pause);
    scene.assert_pushing_again_lands();
}

#[test]
fn during_the_upload() {
    let mut scene = Scene::new();
    scene.tip = scene.agent.write_noise("large.bin", 1 << 20, 1).commit("Add a large file");
    let pack = scene.agent.pack(&["HEAD", "^origin/main"]);
    let body = RawPush::new(NO_ID, &scene.tip, WORK).pack(pack).to_bytes();
    let (gateway, key) = (&scene.world.gateway, &scene.mission.key);
    let head = format!(
        "POST /git/{REPOSITORY}.git/git-receive-pack HTTP/1.1\r\nhost: {}\r\nauthorization: Bearer {key}\r\n\
         content-type: application/x-git-receive-pack-request\r\ncontent-length: {}\r\n\r\n",
        address(gateway),
        body.len()
    );
    let mut upload = TcpStream::connect(address(gateway)).unwrap();
    upload.write_all(&[head.as_bytes(), &body[..body.len() / 2]].concat()).unwrap();
    eventually("the push is admitted", || !records(gateway).is_empty());
    gateway.restart();

    scene.assert_dropped("failed", "unavailable");
    assert!(!scene.world.upstream().has_object(&scene.tip));
    scene.assert_pushing_again_lands();
}

#[test]
fn during_the_review() {
    undecided_push_is_dropped(On::Fetch, Effect::PauseBefore);
}

#[test]
fn before_github_has_staged() {
    let scene = Scene::new();
    let pause = crash_at(&scene, On::CustomRefPush, Effect::PauseBefore);
    scene.assert_dropped("failed", "unavailable");
    eventually("the gateway looks for the staging ref", || scene.count_requests(reads_back) > 0);

    // The dead process's request takes effect only now.
    scene.release(&pause);
    assert_eq!(scene.world.upstream().ref_log()[0].new, Some(scene.tip.clone()));
    scene.assert_nothing_left();
    scene.assert_pushing_again_lands();
}

#[test]
fn after_github_has_staged() {
    undecided_push_is_dropped(On::CustomRefPush, Effect::PauseAfter);
}

#[test]
fn during_the_comparison() {
    undecided_push_is_dropped(On::Compare, Effect::PauseBefore);
}

#[test]
fn before_github_has_landed() {
    let scene = Scene::new();
    let pause = crash_at(&scene, On::BranchPush, Effect::PauseBefore);
    scene.assert_landed_once();

    // The dead process's request arrives when its old id is right again, and must still do nothing.
    scene.world.person().push(":work").succeeds();
    scene.release(&pause);
    assert_eq!(scene.world.upstream().tip("work"), None);
    scene.assert_landed_once();
}

#[test]
fn after_github_has_landed() {
    let scene = Scene::new();
    let (push, _pause) = scene.push_until(On::BranchPush, Effect::PauseAfter);
    scene.world.gateway.kill();
    push.wait().fails();
    // The branch is back where the push expects it, which must not make it land again.
    scene.world.person().push(":work").succeeds();
    scene.world.gateway.start();

    scene.assert_landed_once();
    assert_eq!(scene.world.upstream().tip("work"), None);
}

#[test]
fn right_after_an_acknowledged_approval() {
    for policy in ["guarded", HOLD_AT_GATEWAY] {
        let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "1s").start();
        let mut scene = Scene::in_world(world, policy);
        let (id, world) = (scene.hold(), &scene.world);
        world.github.switch(|switches| switches.down = true);
        assert_eq!(approve(&world.gateway, &id), "landing");
        world.gateway.kill();
        world.github.switch(|switches| switches.down = false);
        world.gateway.start();
        scene.assert_landed_once();
    }
}

#[test]
fn sigterm_lets_a_push_finish() {
    let scene = Scene::new();
    let gateway = &scene.world.gateway;
    let (push, pause) = scene.push_until(On::Compare, Effect::PauseBefore);
    gateway.signal("TERM");
    eventually("it stops listening", || TcpStream::connect(address(gateway)).is_err());
    pause.release();

    push.wait().succeeds();
    gateway.wait().succeeds();
    gateway.start();
    scene.assert_landed_once();
}

#[test]
fn sigterm_ends_a_wait_and_keeps_the_hold() {
    let mut scene = Scene::new();
    let (id, gateway) = (scene.hold(), &scene.world.gateway);
    let mut waiting = scene.agent.spawn_push(&format!("-o wait {TO_WORK}"));
    waiting.wait_for_text("Waiting up to");
    gateway.terminate().succeeds();
    assert_eq!(waiting.wait().fails().says("(held: ").push_id(), id);

    gateway.start();
    assert_eq!(approve(gateway, &id), "landed");
    scene.assert_landed_once();
}
