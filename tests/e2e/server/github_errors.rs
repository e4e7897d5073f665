//! When GitHub fails, an operator sees it: in the log, the metrics, the console, the API and `doctor`.

use test_backend::{Backend, Options};
use tests::*;

use super::{doctor, metric, troubles};
use crate::console::visitor::Visitor;

const KINDS: [&str; 6] =
    ["unreachable", "bad_answer", "server", "rate_limit", "credential", "permission"];
const TO_FIX: &str = "HEAD:refs/heads/fix";

fn start() -> (World, Mission, WorkingCopy) {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "200ms").start();
    let mission = world.mission_with("m", &["--repo", "acme/*"]);
    let agent = world.clone_as(&mission);
    agent.commit_file("a", "a");
    (world, mission, agent)
}

fn count(world: &World, kind: &str) -> f64 {
    metric(world, &format!("github_errors_total{{kind=\"{kind}\"}}")).expect("the series exists")
}

fn kinds(world: &World) -> Vec<Value> {
    troubles(world).into_iter().map(|mut trouble| trouble["kind"].take()).collect()
}

#[test]
fn a_stopped_upstream_is_shown_until_it_answers_again() {
    let (mut world, _, agent) = start();
    assert_eq!(KINDS.map(|kind| count(&world, kind)), [0.0; 6]);
    let same = Options {
        root: Some(world.sandbox.path().join("github")),
        listen: world.github.url().trim_start_matches("http://").parse().unwrap(),
        token: world.github.token(),
        ..Options::default()
    };
    world.github = Backend::start(Options::default()).unwrap();
    for _ in 0..2 {
        agent.push(TO_FIX).fails().says("could not be reached");
    }
    assert_eq!(count(&world, "unreachable"), 2.0);
    let log = world.gateway.log();
    let errors = Vec::from_iter(log.lines().filter(|line| line.contains("ERROR")));
    assert!(matches!(errors[..], [line] if line.contains("unreachable")), "{log}");

    let (admin, words) = (Visitor::admin(&world), "The gateway cannot reach GitHub.");
    admin.reads("/").says(words).says("acme/app").says("Check GitHub");
    let reviewer = Visitor::with_token(&world, &crate::people::add(&world, "reviewer-1"));
    reviewer.reads("/").says(words).never_says("acme/app");
    assert!(!world.gateway.request(Method::GET, "/login").call().text().contains(words));
    doctor(&world).exits(1).says(words);

    world.github = eventually_some("the port is free", || Backend::start(same.clone()).ok());
    agent.git(&["fetch"]);
    Visitor::admin(&world).reads("/").never_says(words);
    assert!(world.gateway.log().contains("GitHub answers again"));
}

#[test]
fn each_failure_has_its_kind_and_outlasts_the_calls_that_work() {
    let (world, _, agent) = start();
    let long = std::time::Duration::from_secs(600);
    for (on, effect, kind) in [
        (On::LsRefs, Effect::error(401, "Bad credentials"), "credential"),
        (On::LsRefs, Effect::error(404, "Not Found"), "permission"),
        (On::LsRefs, Effect::DropRequest, "bad_answer"),
        (On::Compare, Effect::server_error(503), "server"),
        (On::Push, Effect::RefusePush("Internal Server Error".into()), "server"),
        (On::Push, Effect::error(403, "Write access not granted"), "permission"),
        (On::Compare, Effect::RateLimit(long), "rate_limit"),
    ] {
        let (before, fault) = (count(&world, kind), world.github.inject(Fault::new(on, effect)));
        agent.push(TO_FIX).fails();
        assert!(count(&world, kind) > before, "{on:?}: {kind}");
        assert!(kinds(&world).contains(&json!(kind)), "{on:?}: {:?}", troubles(&world));
        fault.release();
    }
    assert_eq!(kinds(&world), ["rate_limit"]);
}

#[test]
fn lfs_and_background_work_are_counted_too() {
    let (world, mission, agent) = start();
    let objects = json!([{ "oid": "a".repeat(64), "size": 1 }]);
    let batch = mission.request(Method::POST, "/info/lfs/objects/batch");
    world.github.inject(Fault::new(On::Lfs, Effect::server_error(502)));
    batch.json(&json!({ "operation": "download", "objects": objects })).call().has_status(503);
    assert_eq!(count(&world, "server"), 1.0);

    agent.commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push(TO_FIX).fails().push_id();
    world.github.revoke_token(&world.github.token());
    world.cli(&["push", "approve", &id]).exits(1);
    let after_request = count(&world, "credential");
    eventually("the job's next try is counted", || count(&world, "credential") > after_request);
    assert!(!world.gateway.log().contains(&world.github.token()));
}

#[test]
fn expected_answers_and_failures_that_a_retry_overcomes_are_no_errors() {
    let (world, mission, agent) = start();
    world.gateway.set("VAUBAAN_GITHUB_PATIENCE", "30s").restart();
    world.try_git(&["ls-remote", &mission.remote_for("acme/typo")]).fails().says("no repository");
    world.github.inject(Fault::new(On::LsRefs, Effect::server_error(502)).times(1));
    let too_slow = Effect::error(503, "Sorry, this diff is taking too long to generate.");
    world.github.inject(Fault::new(On::Compare, too_slow));
    agent.push(TO_FIX).succeeds();
    assert_eq!(KINDS.map(|kind| count(&world, kind)), [0.0; 6]);
    assert!(troubles(&world).is_empty() && !world.gateway.log().contains("ERROR"));
}

#[test]
fn doctor_fails_for_the_running_gateways_credential_though_its_own_is_good() {
    for compare in ["required", "off"] {
        let (world, _, agent) = start();
        world.gateway.set("VAUBAAN_COMPARE", compare).restart();
        agent.git(&["fetch"]);
        doctor(&world).succeeds().says("runs, and GitHub accepts its credential");
        world.github.revoke_token(&world.github.token());
        let good = world.github.add_token("gateway", Permissions::all());
        world.gateway.set("VAUBAAN_GITHUB_TOKEN", &good);
        doctor(&world).exits(1).says("GitHub refuses the gateway's credential.");

        let reviewer = crate::people::add(&world, "reviewer-1");
        let check = world.gateway.request(Method::POST, "/api/v1/status/check");
        check.bearer_auth(reviewer).call().has_status(403);
        world.gateway.kill();
        doctor(&world).succeeds().says("No gateway is running at");
    }
}
