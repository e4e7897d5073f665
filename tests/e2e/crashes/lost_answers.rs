//! GitHub may or may not have done what it was asked, and the gateway has to find out.

use super::*;

const COMPARE_OFF: (&str, &str) = ("VAUBAAN_COMPARE", "off");

fn losses() -> [Effect; 5] {
    use Effect::*;
    [DropAnswer, CutAnswer(10), StatusAfterWork(502), DropRequest, Effect::server_error(503)]
}

/// Pushes a commit through each kind of loss.
fn each_loss_lands_once(scene: &Scene, on: On) {
    let mut tips = Vec::new();
    for effect in losses() {
        tips.push(Some(scene.agent.commit_file("notes.txt", format!("{effect:?}"))));
        let fault = scene.once(on, effect);
        scene.agent.push(TO_WORK).succeeds();
        assert_eq!(fault.hits(), 1);
    }
    assert_eq!(scene.landings(), tips);
    let records = records(&scene.world.gateway);
    assert_eq!(Vec::from_iter(records.iter().map(|record| &record["state"])), ["landed"; 5]);
    scene.assert_nothing_left();
}

#[test]
fn of_a_staging() {
    each_loss_lands_once(&Scene::new(), On::CustomRefPush);
}

#[test]
fn of_a_landing() {
    each_loss_lands_once(&Scene::new(), On::BranchPush);
}

#[test]
fn of_a_landing_with_compare_off() {
    each_loss_lands_once(&Scene::with(&[COMPARE_OFF]), On::BranchPush);
}

/// Loses the landing to `loss`, and has a person push a commit on top of `base` before the gateway looks.
fn overtake(scene: &Scene, loss: Effect, base: &str) -> Output {
    scene.once(On::BranchPush, loss);
    let looking = scene.pause_reading_back();
    let push = scene.agent.spawn_push(TO_WORK);
    looking.wait_for_hit();
    let person = scene.world.person();
    person.git(&["switch", "--detach", base]);
    let theirs = person.commit_file("theirs.txt", "theirs\n");
    person.push("--force HEAD:refs/heads/work").succeeds();
    looking.release();
    let heard = push.wait();
    assert_eq!(scene.world.upstream().tip("work"), Some(theirs));
    heard
}

#[test]
fn a_landing_is_recognised_after_somebody_has_overwritten_it() {
    let scene = Scene::new();
    overtake(&scene, Effect::DropAnswer, "origin/main").succeeds();
    scene.assert_landed_once();
}

#[test]
fn with_compare_off_a_landing_is_recognised_after_somebody_has_built_on_it() {
    let scene = Scene::with(&[COMPARE_OFF]);
    overtake(&scene, Effect::DropAnswer, "origin/work").succeeds();
    scene.assert_landed_once();
}

#[test]
fn a_hold_at_the_gateway_is_recognised_after_somebody_has_overwritten_it() {
    let mut scene = Scene::in_world(World::new(), HOLD_AT_GATEWAY);
    let (id, world) = (scene.hold(), &scene.world);
    let pause = scene.once(On::BranchPush, Effect::PauseAfter);
    let approve = ["push", "approve", &id];
    let _approval = world.gateway.cli_command(&world.gateway.admin_token(), &approve).start();
    pause.wait_for_hit();
    world.gateway.kill();
    world.person().push("--force main:work").succeeds();
    world.gateway.start();

    scene.assert_landed_once();
    eventually("the witness is removed", || world.upstream().undo_refs().is_empty());
}

#[test]
fn a_request_that_never_arrived_is_stale_once_somebody_has_moved_the_ref() {
    for scene in [Scene::new(), Scene::with(&[COMPARE_OFF])] {
        overtake(&scene, Effect::DropRequest, "origin/main").fails().says("(stale: ");
        scene.assert_dropped("stale", "stale");
    }
}

#[test]
fn a_delete_is_not_repeated_after_somebody_has_restored_the_branch() {
    let scene = Scene::new();
    scene.agent.push(TO_WORK).succeeds();
    let person = scene.world.person();
    scene.once(On::BranchPush, Effect::DropAnswer);
    let looking = scene.pause_reading_back();
    let delete = scene.agent.spawn_push(":work");
    looking.wait_for_hit();
    person.push(&format!("{}:{WORK}", scene.tip)).succeeds();
    looking.release();

    delete.wait().succeeds();
    assert_eq!(scene.landings(), [Some(scene.tip.clone()), None]);
    assert_eq!(scene.world.upstream().tip("work"), Some(scene.tip.clone()));
    assert_eq!(Vec::from_iter(scene.world.upstream().undo_refs().values()), [&scene.tip]);
}

/// Lets the dead process's request take effect after its successor has looked, and found nothing moved.
fn arrive_late(scene: &Scene, request: &FaultHandle) {
    eventually("the gateway has looked, and drawn its conclusion", || {
        scene.count_requests(reads_back) > 1 || has_ended(&records(&scene.world.gateway)[0])
    });
    scene.release(request);
    scene.assert_landed_once();
}

#[test]
fn with_compare_off_a_request_that_outlives_the_gateway_is_still_recorded() {
    let scene = Scene::with(&[COMPARE_OFF]);
    let (_push, request) = scene.push_until(On::BranchPush, Effect::PauseBefore);
    scene.world.gateway.restart();
    arrive_late(&scene, &request);
}

#[test]
fn a_request_on_its_way_when_the_key_is_revoked_is_still_recorded() {
    let scene = Scene::new();
    let (_push, request) = scene.push_until(On::BranchPush, Effect::PauseBefore);
    let looking = scene.pause_reading_back();
    scene.world.gateway.restart();
    let key = records(&scene.world.gateway)[0]["key_id"].take();
    scene.world.cli(&["key", "revoke", key.as_str().unwrap()]).succeeds();
    looking.release();
    arrive_late(&scene, &request);
}

#[test]
fn a_push_whose_answers_are_all_lost_is_not_given_up() {
    let scene = Scene::with(&[("VAUBAAN_GITHUB_PATIENCE", "2s")]);
    let outage = scene.world.github.inject(Fault::new(On::BranchPush, Effect::server_error(504)));
    scene.agent.push(TO_WORK).fails().says("(unavailable: ");
    // Behind a 504, GitHub may still be at work, so the push cannot be called failed.
    assert_eq!(records(&scene.world.gateway)[0]["state"], "landing");
    outage.release();
    scene.assert_landed_once();
}
