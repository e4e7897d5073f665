//! The database fails just as a push lands. Everybody is told what GitHub said, or else where to look.

use super::*;
use crate::{
    audit::execute,
    console::visitor::{Visitor, Words},
};

/// Without this table no change to a push can be written, as on a full disk.
const WRITES: &str = "audit";
/// Without this table no push can be read either, as when the database is away.
const READS: &str = "pushes";

/// Runs `act`, with `table` gone from the moment at which GitHub pauses a request until `act` has returned.
fn without<T: Send>(
    scene: &Scene,
    table: &str,
    pause: FaultHandle,
    act: impl FnOnce() -> T + Send,
) -> T {
    let gateway = &scene.world.gateway;
    let result = std::thread::scope(|scope| {
        let acting = scope.spawn(act);
        pause.wait_for_hit();
        execute(gateway, &format!("ALTER TABLE {table} RENAME TO away"));
        pause.release();
        acting.join().unwrap()
    });
    execute(gateway, &format!("ALTER TABLE away RENAME TO {table}"));
    result
}

fn at_landing(scene: &Scene) -> FaultHandle {
    scene.once(On::BranchPush, Effect::PauseAfter)
}

#[test]
fn git_hears_ok() {
    for table in [WRITES, READS] {
        let scene = Scene::new();
        let push = without(&scene, table, at_landing(&scene), || scene.agent.push(TO_WORK));
        push.succeeds().says("landed");
        scene.assert_landed_once();
    }
}

#[test]
fn without_githubs_word_git_gets_the_address() {
    let during_review: fn(&Scene) -> _ = |scene| scene.once(On::Compare, Effect::PauseBefore);
    let after_lost_request: fn(&Scene) -> _ = |scene| {
        scene.world.github.inject(Fault::new(On::BranchPush, Effect::DropRequest));
        scene.pause_reading_back()
    };
    for pause in [during_review, after_lost_request] {
        let scene = Scene::new();
        let pause = pause(&scene);
        let push = without(&scene, READS, pause, || scene.agent.push(TO_WORK));
        let id = push.fails().says("database").never_says("Try again").push_id();
        assert_eq!(records(&scene.world.gateway)[0]["id"], id);
        assert_eq!(scene.landings(), []);
    }
}

#[test]
fn an_approver_and_a_waiting_push_hear_that_it_has_landed() {
    for table in [WRITES, READS] {
        let mut scene = Scene::new();
        let id = scene.hold();
        let mut waiting = scene.agent.spawn_push(&format!("-o wait {TO_WORK}"));
        waiting.wait_for_text("Waiting up to");
        let approve = || (scene.world.cli(&["push", "approve", &id]), waiting.wait());
        let (approval, push) = without(&scene, table, at_landing(&scene), approve);
        approval.succeeds().says("it has landed");
        push.succeeds();
        scene.assert_landed_once();
    }
}

#[test]
fn the_console_says_that_it_has_landed() {
    let mut scene = Scene::new();
    let id = scene.hold();
    let admin = Visitor::admin(&scene.world);
    let page = without(&scene, READS, at_landing(&scene), || admin.vote(&id, "approve", ""));
    Words::of(&page.has_status(200).text()).says("The push has landed").says(&id);
    scene.assert_landed_once();
}

#[test]
fn an_undo_is_reported_as_done() {
    let scene = Scene::new();
    scene.assert_pushing_again_lands();
    let id = scene.world.last_push()["id"].as_str().unwrap().to_owned();
    let undo = || scene.world.cli(&["push", "undo", &id]);
    without(&scene, READS, at_landing(&scene), undo).succeeds().says("restored");
    assert_eq!(scene.world.upstream().tip(WORK), None);
    assert_eq!(ended(&scene.world.gateway)["undoes"], json!([id]));
}
