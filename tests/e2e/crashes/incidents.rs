//! GitHub reports a failure of its own as the refusal of a ref.

use super::*;

const SERVER_ERROR: &str = "Internal Server Error";

fn before_the_work() -> Effect {
    Effect::RefusePush(SERVER_ERROR.into())
}

fn after_the_work() -> Effect {
    Effect::RefusePushAfterWork(SERVER_ERROR.into())
}

#[test]
fn an_allowed_push_lands_once_through_each_kind_of_failure() {
    let scene = Scene::new();
    let mut tips = Vec::new();
    for on in [On::CustomRefPush, On::BranchPush] {
        for effect in [
            before_the_work(),
            after_the_work(),
            Effect::RefusePushAfterWork("failed".into()),
            Effect::FailUnpack("unable to create temporary object directory".into()),
        ] {
            tips.push(Some(scene.agent.commit("Go on")));
            let fault = scene.once(on, effect);
            scene.agent.push(TO_WORK).succeeds();
            assert_eq!(fault.hits(), 1);
        }
    }
    assert_eq!(scene.landings(), tips);
    assert!(records(&scene.world.gateway).iter().all(|record| record["state"] == "landed"));
    scene.assert_nothing_left();
}

#[test]
fn an_approved_push_outlasts_an_incident_and_so_does_its_undo() {
    let mut scene = Scene::new();
    let (id, world) = (scene.hold(), &scene.world);
    world.github.inject(Fault::new(On::BranchPush, before_the_work()).times(5));
    scene.once(On::BranchPush, after_the_work());
    approve(&world.gateway, &id);
    scene.assert_landed_once();

    scene.once(On::BranchPush, before_the_work());
    scene.once(On::BranchPush, after_the_work());
    world.cli(&["push", "undo", &id]).succeeds();
    assert_eq!(ended(&world.gateway)["state"], "landed");
    assert_eq!(scene.landings(), [Some(scene.tip.clone()), None]);
}

#[test]
fn a_staging_that_keeps_failing_is_no_refusal_and_its_ref_is_removed() {
    let mut scene = Scene::new();
    let incident = scene.world.github.inject(Fault::new(On::CustomRefPush, before_the_work()));
    scene.agent.push(TO_WORK).fails().says("(unavailable: ").says(SERVER_ERROR);
    incident.release();

    let (id, world) = (scene.hold(), &scene.world);
    scene.once(On::CustomRefDelete, before_the_work());
    world.cli(&["push", "reject", &id, "--reason", "Not now."]).succeeds();
    scene.assert_dropped("rejected", "rejected");
}

#[test]
fn a_hook_that_quotes_a_server_error_is_still_final() {
    let mut scene = Scene::new();
    let (id, world) = (scene.hold(), &scene.world);
    let words = format!("The tracker answers: {SERVER_ERROR}");
    world.github.switch(|switches| switches.declining_hook = Some(words));
    approve(&world.gateway, &id);
    assert_eq!(ended(&world.gateway)["code"], "upstream");
    assert_eq!(scene.count_requests(|request| On::BranchPush.matches(request)), 1);
}
