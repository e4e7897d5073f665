//! GitHub is busy, limits us, or is down.

use std::time::Duration;

use super::*;

const IMPATIENT: (&str, &str) = ("VAUBAAN_GITHUB_PATIENCE", "1s");
const LIMITS: [fn(Duration) -> Effect; 2] = [Effect::RateLimit, Effect::SecondaryRateLimit];

fn lands(request: &Request) -> bool {
    On::BranchPush.matches(request)
}

#[test]
fn a_workflow_check_timeout_is_retried_after_reading_the_ref() {
    let scene = Scene::new();
    scene.once(On::BranchPush, Effect::WorkflowCheckTimeout);
    scene.assert_pushing_again_lands();
    let requests = scene.world.github.requests();
    let from_the_first_try = requests.iter().skip_while(|request| !lands(request));
    let kinds: Vec<_> = from_the_first_try.map(|request| request.kind).collect();
    assert_eq!(kinds, [Kind::Push, Kind::LsRefs, Kind::Push]);
}

#[test]
fn a_short_rate_limit_is_waited_out() {
    let scene = Scene::new();
    let mut tips = Vec::new();
    for limit in LIMITS {
        tips.push(Some(scene.agent.commit("Go on")));
        let faults = [On::CustomRefPush, On::Compare, On::BranchPush]
            .map(|on| scene.once(on, limit(Duration::from_secs(1))));
        scene.agent.push(TO_WORK).succeeds();
        assert_eq!(faults.map(|fault| fault.hits()), [1; 3]);
    }
    assert_eq!(scene.landings(), tips);
    scene.assert_nothing_left();
}

#[test]
fn a_long_rate_limit_is_obeyed_and_is_no_denial() {
    for limit in LIMITS {
        let scene = Scene::new();
        scene.once(On::Compare, limit(Duration::from_secs(1800)));
        for _ in 0..2 {
            let heard = scene.agent.push(TO_WORK).fails().says("(unavailable: ");
            heard.says("rate limit").never_says("denied");
        }
        assert_eq!(scene.count_requests(|request| request.kind == Kind::Compare), 1);
        scene.assert_dropped("failed", "unavailable");
    }
}

#[test]
fn a_burst_lands_although_overlapping_pushes_fail() {
    let scene = Scene::new();
    let tips: Vec<_> = (0..12)
        .map(|n| {
            scene.agent.git(&["commit-tree", "HEAD^{tree}", "-p", "HEAD~", "-m", &n.to_string()])
        })
        .collect();
    scene.world.github.switch(|switches| {
        switches.overlapping_pushes_fail = true;
        switches.delay = Duration::from_millis(50);
    });
    let push = |tip| scene.agent.spawn_push(&format!("{tip}:refs/heads/burst-{tip}"));
    for push in tips.iter().map(push).collect::<Vec<_>>() {
        push.wait().succeeds();
    }
    let log = scene.world.upstream().ref_log();
    for tip in &tips {
        let moves = log.iter().filter(|moved| moved.name == format!("refs/heads/burst-{tip}"));
        assert_eq!(Vec::from_iter(moves.map(|moved| moved.new.as_ref())), [Some(tip)]);
    }
    scene.assert_nothing_left();
}

#[test]
fn an_approved_push_rides_out_an_outage() {
    let mut scene = Scene::with(&[IMPATIENT]);
    let (id, world) = (scene.hold(), &scene.world);
    let outage = world.github.inject(Fault::new(On::Any, Effect::server_error(503)));
    assert_eq!(approve(&world.gateway, &id), "landing");
    eventually("a try has failed", || records(&world.gateway)[0]["reason"].is_string());
    scene.agent.push("HEAD~:refs/heads/other").fails().never_says("denied");
    assert_eq!(scene.landings(), []);

    outage.release();
    scene.assert_landed_once();
}

#[test]
fn an_approved_push_outlasts_a_spell_of_busy_answers() {
    let mut scene = Scene::with(&[IMPATIENT]);
    let (id, world) = (scene.hold(), &scene.world);
    let busy =
        world.github.inject(Fault::new(On::BranchPush, Effect::WorkflowCheckTimeout).times(6));
    approve(&world.gateway, &id);
    scene.assert_landed_once();
    assert_eq!(busy.hits(), 6);
}

#[test]
fn a_staging_ref_that_cannot_be_removed_now_is_removed_later() {
    let mut scene = Scene::with(&[IMPATIENT]);
    let (id, world) = (scene.hold(), &scene.world);
    let outage = world.github.inject(Fault::new(On::CustomRefDelete, Effect::server_error(500)));
    world.cli(&["push", "reject", &id, "--reason", "Not now."]).succeeds();
    outage.wait_for_hit();
    assert_eq!(world.upstream().staging_refs().len(), 1);
    world.gateway.restart();
    outage.release();
    scene.assert_dropped("rejected", "rejected");
}

#[test]
fn an_approved_push_waits_for_a_credential_that_works() {
    let mut scene = Scene::with(&[IMPATIENT]);
    let (id, world) = (scene.hold(), &scene.world);
    world.github.revoke_token(&world.github.token());
    approve(&world.gateway, &id);
    eventually("a try has failed", || records(&world.gateway)[0]["reason"].is_string());
    assert_eq!(records(&world.gateway)[0]["state"], "landing");

    world.github.set_permissions(&world.github.token(), Permissions::all());
    scene.assert_landed_once();
}
