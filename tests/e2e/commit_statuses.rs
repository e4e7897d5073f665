//! The status `vaubaan` on landed tips.

use test_backend::FaultHandle;
use tests::*;

use crate::{agent_tools::Tools, console::visitor::Visitor, credentials::world_with_app};

const WARNING: &str =
    "extends = 'guarded'\n[rules.notes]\neffect = 'warn'\nreason = 'Notes'\npaths = ['NOTES']";

pub(crate) fn with_statuses() -> WorldBuilder {
    World::builder().env("VAUBAAN_COMMIT_STATUS", "on")
}

/// The descriptions that a commit was sent, oldest first.
fn posted(world: &World, commit: &str) -> Vec<String> {
    let all = world.github.statuses(REPOSITORY).unwrap().into_iter();
    all.filter(|it| it.commit == commit).filter_map(|it| it.description).collect()
}

#[track_caller]
fn wait_for(world: &World, commit: &str, expected: &[&str]) {
    eventually(&format!("{commit} has {expected:?}"), || posted(world, commit) == expected);
}

/// The record of the push's first status, once `is_done` says so.
#[track_caller]
fn recorded(world: &World, push: &str, is_done: impl Fn(&Value) -> bool) -> Value {
    let status = || world.push_record(push)["commit_statuses"][0].clone();
    eventually(&format!("the status of push {push} is as expected"), || is_done(&status()));
    status()
}

fn last_id(world: &World) -> String {
    world.pushes()[0]["id"].as_str().unwrap().to_owned()
}

fn on_statuses(world: &World, effect: Effect) -> FaultHandle {
    world.github.inject(Fault::new(On::Api, effect).path_contains("/statuses/"))
}

fn approve(world: &World, held: Output) -> String {
    let id = held.fails().push_id();
    world.cli(&["push", "approve", &id]).succeeds();
    id
}

fn metrics(world: &World) -> Response {
    world.gateway.request(Method::GET, "/metrics").call()
}

#[test]
fn a_status_says_who_let_the_tip_in_counts_the_warnings_and_links_to_the_record() {
    let (world, _) = world_with_app(with_statuses());
    let mission = world.mission("m", WARNING);
    let agent = world.clone_as(&mission);
    // git has its answer while GitHub has not taken the status.
    let pause = on_statuses(&world, Effect::PauseBefore);
    let tip = agent.branch("fix").commit_file("NOTES", "a");
    agent.push("fix").succeeds();
    pause.wait_for_hit();
    pause.release();
    let id = last_id(&world);
    let record = recorded(&world, &id, |it| it["state"] == "posted");
    let description = "allowed; 1 warning";
    assert_eq!(
        record,
        json!({ "commit": tip, "state": "posted", "description": description, "push": id, "error": null })
    );
    let status = world.github.statuses(REPOSITORY).unwrap().remove(0);
    assert_eq!((&*status.context, &*status.state), ("vaubaan", "success"));
    assert_eq!(status.description.as_deref(), Some(description));
    assert_eq!(status.target_url.as_deref(), world.push_record(&id)["url"].as_str());
    world.cli(&["push", "show", &id]).says("\"allowed; 1 warning\" was posted.");
    Visitor::admin(&world).reads(&format!("/pushes/{id}")).says("was posted.");
    metrics(&world).says("vaubaan_commit_statuses_total{state=\"posted\"} 1");
    let of_fix = json!({ "repository": REPOSITORY, "revision": "fix" });
    let checks = || Tools::connect(&world, &mission).call("get_checks", of_fix.clone());
    assert_eq!(checks()["checks"], json!([]));
    world.github.set_check_run(REPOSITORY, &tip, "vaubaan", Some("success"), "A job").unwrap();
    assert_eq!(checks()["checks"][0]["untrusted_summary"], "A job");

    let approved = agent.commit_file(WORKFLOW, "on: pull_request\n");
    approve(&world, agent.push("fix"));
    wait_for(&world, &approved, &["approved by admin"]);
    agent.git(&["commit", "--amend", "--message", "Reworded"]);
    let covered = agent.head();
    agent.git(&["switch", "--detach", "main"]);
    let beside = agent.branch("beside").commit_file("b", "b");
    agent.push("+fix beside").succeeds();
    wait_for(&world, &covered, &["approved by admin in an earlier push"]);
    wait_for(&world, &beside, &["allowed"]);
}

#[test]
fn a_status_claims_no_review_that_did_not_happen_and_hides_no_approval() {
    let world = with_statuses().start();
    let (person, wiki) = (world.person(), "acme/app.wiki");
    person.commit_file("theirs", "a");
    person.push("main").succeeds();
    world.add_repository(wiki);
    let args = ["--repo", REPOSITORY, "--repo", wiki, "--policy", "guarded"];
    let mission = world.mission_with("m", &args);
    let page = world.clone_from(&mission.remote_for(wiki), &[]);
    page.branch("draft").commit_file("Home.md", "a");
    page.push("draft").succeeds();
    let agent = world.clone_as(&mission);
    agent.push("main:refs/heads/theirs").succeeds();
    agent.push(":theirs").succeeds();

    let tip = agent.branch("fix").commit_file("a", "a");
    agent.push("fix fix:twin").succeeds();
    wait_for(&world, &tip, &["allowed"]);
    approve(&world, agent.push("fix:main"));
    wait_for(&world, &tip, &["allowed", "approved by admin"]);
    agent.push("fix:copy").succeeds();

    agent.git(&["tag", "--message", "Release", "annotated"]);
    agent.git(&["notes", "add", "--message", "Note"]);
    let last = agent.commit_file("b", "b");
    agent.git(&["tag", "light"]);
    approve(&world, agent.push("annotated light refs/notes/commits"));
    wait_for(&world, &last, &["approved by admin"]);
    let requests = world.github.requests();
    assert_eq!(requests.iter().filter(|it| it.path.contains("/statuses/")).count(), 3);
}

#[test]
fn statuses_outlast_an_outage_and_a_restart_and_replaced_tips_are_skipped() {
    let world = with_statuses().start();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let outage = on_statuses(&world, Effect::server_error(502));
    let replaced = agent.branch("fix").commit_file("a", "a");
    agent.push("fix").succeeds();
    let first = last_id(&world);
    recorded(&world, &first, |it| it["error"].is_string());
    let on_two_refs = agent.commit_file("b", "b");
    agent.push("fix").succeeds();
    agent.push("fix:keep").succeeds();
    let tip = agent.commit_file("c", "c");
    agent.push("fix").succeeds();
    recorded(&world, &first, |it| it["state"] == "replaced");
    world.gateway.terminate();
    outage.release();
    world.gateway.start();
    wait_for(&world, &tip, &["allowed"]);
    wait_for(&world, &on_two_refs, &["allowed"]);
    assert_eq!(posted(&world, &replaced), [""; 0]);

    // A tip that comes back gets the status of the push that brought it.
    agent.push(&format!("{replaced}:refs/heads/back")).succeeds();
    wait_for(&world, &replaced, &["allowed"]);
    let link = world.github.statuses(REPOSITORY).unwrap().pop().unwrap().target_url.unwrap();
    assert!(link.ends_with(&first), "{link}");
}

#[test]
fn replicas_share_a_pace_that_counts_pull_requests_and_leaves_room_for_them() {
    let world = with_statuses().start();
    world.github.switch(|switches| switches.max_creations_per_minute = Some(41));
    let _replica = world.replica();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.branch("first").commit_file("a", "a");
    agent.push("-o pr first").succeeds();
    let script =
        "for n in $(seq 50); do git commit -q --allow-empty -m $n; git branch many/$n; done";
    agent.shell(script).succeeds();
    agent.push("refs/heads/many/*:refs/heads/many/*").succeeds();
    eventually("the minute's pace is used", || {
        metrics(&world).text().contains("vaubaan_commit_statuses_waiting 12\n")
    });
    agent.branch("second").commit_file("b", "b");
    agent.push("-o pr second").succeeds();
    assert_eq!(world.github.pull_requests(REPOSITORY).unwrap().len(), 2);
    recorded(&world, &last_id(&world), |it| it["state"] == "waiting");
    let mut commits =
        Vec::from_iter(world.github.statuses(REPOSITORY).unwrap().into_iter().map(|it| it.commit));
    commits.sort();
    commits.dedup();
    assert_eq!(commits.len(), 39);
    assert!(world.github.requests().iter().all(|request| request.status != Some(403)));
}

#[test]
fn a_missing_permission_is_named_and_stops_no_push() {
    let world = with_statuses().start();
    let grant = |permissions| world.github.set_permissions(&world.github.token(), permissions);
    let doctor = || world.gateway.local_command(&["doctor", "--repo", REPOSITORY]).run();
    let permission = "write access to Commit statuses";
    grant(Permissions::all().without("statuses"));
    doctor().exits(1).says(permission);
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let tip = agent.branch("fix").commit_file("a", "a");
    agent.push("fix").succeeds();
    let id = last_id(&world);
    recorded(&world, &id, |it| it["error"].is_string());
    world.cli(&["push", "show", &id]).says("waits to be posted").says(permission);
    grant(Permissions::all());
    wait_for(&world, &tip, &["allowed"]);
    doctor().succeeds().says("The credential may post commit statuses.");
}

#[test]
fn statuses_are_off_by_default_and_need_an_api() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let before = agent.branch("before").commit_file("a", "a");
    agent.push("before").succeeds();
    world.gateway.terminate();
    world.gateway.set("VAUBAAN_COMMIT_STATUS", "On").set("VAUBAAN_COMPARE", "off");
    world.gateway.try_start().unwrap_err().says("VAUBAAN_COMMIT_STATUS=on needs the host's API");
    world.gateway.unset("VAUBAAN_COMPARE").start();
    let after = agent.branch("after").commit_file("b", "b");
    agent.push("after").succeeds();
    wait_for(&world, &after, &["allowed"]);
    assert_eq!(posted(&world, &before), [""; 0]);
}
