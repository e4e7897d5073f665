//! The watcher reports each move that went around the gateway once, and none of the gateway's own.

use test_backend::MergeMethod;
use tests::*;

use crate::{backup::move_house, server::metric};

const X: &str = "HEAD:refs/heads/agent/x";

/// A world that watches `agent/**`, with a quota that keeps the watcher's budget out of the way.
fn watching(every: &str) -> World {
    let builder = World::builder().env("VAUBAAN_WATCH_BRANCHES", "agent/**");
    let world = builder.env("VAUBAAN_WATCH_EVERY", every).prepare();
    world.github.set_rest_quota(1_000_000);
    world
}

/// Starts the gateway. Returns an agent that has landed `agent/x`, and a person's clone that is on that branch.
fn after_one_push(world: &World) -> (WorkingCopy, WorkingCopy) {
    world.gateway.start();
    let agent = world.clone_as(&world.mission("m", "open"));
    agent.commit_file("a", "a");
    agent.push(X).succeeds();
    let person = world.person();
    person.git(&["switch", "--detach", "origin/agent/x"]);
    (agent, person)
}

fn looks(world: &World, outcome: &str) -> f64 {
    metric(world, &format!("watch_looks_total{{outcome=\"{outcome}\"}}")).unwrap()
}

/// Waits for enough looks that both a listing and the activity log have been read since now.
fn wait_for_looks(world: &World, outcome: &str) {
    let before = looks(world, outcome);
    eventually("the watcher looks", || looks(world, outcome) >= before + 7.0);
}

/// Oldest first.
fn bypasses(world: &World) -> Vec<Value> {
    let mut all: Vec<Value> = serde_json::from_value(world.cli_json(&["bypass", "list"])).unwrap();
    all.reverse();
    all
}

/// The branch, the new id and the actor of each report.
fn reports(world: &World) -> Value {
    let brief = |it: &Value| {
        json!([it["ref"].as_str().unwrap()["refs/heads/".len()..], it["new"], it["actor"]])
    };
    bypasses(world).iter().map(brief).collect()
}

fn settled_reports(world: &World) -> Value {
    wait_for_looks(world, "ok");
    reports(world)
}

#[test]
fn each_kind_of_move_is_reported_once_across_replicas_and_restarts() {
    let world = watching("200ms");
    world.person().push("main:refs/heads/agent/from-before").succeeds();
    let (agent, person) = after_one_push(&world);
    let _replica = world.replica();
    let theirs = person.commit_file("b", "b");
    person.push(X).succeeds();
    person.push("HEAD:refs/heads/agent/new").succeeds();
    person.push("HEAD:refs/heads/unwatched").succeeds();
    eventually("both are reported", || bypasses(&world).len() == 2);
    assert_eq!(bypasses(&world)[0]["old"], agent.head());

    world.gateway.kill();
    person.push("--force HEAD~:refs/heads/agent/x").succeeds();
    person.push(":agent/new").succeeds();
    world.gateway.start();
    let expected = json!([
        ["agent/x", theirs, "person"],
        ["agent/new", theirs, "person"],
        ["agent/x", agent.head(), "person"],
        ["agent/new", null, "person"],
    ]);
    assert_eq!(settled_reports(&world), expected);
    let audit = world.cli_json(&["audit", "list", "--action", "bypass.seen"]);
    assert_eq!(audit.as_array().unwrap().len(), 4);
}

#[test]
fn a_move_that_came_and_went_is_seen_only_with_the_activity_api() {
    for has_api in [true, false] {
        let world = watching("200ms");
        world.github.switch(|it| it.activity_api = has_api);
        let (agent, person) = after_one_push(&world);
        wait_for_looks(&world, "ok");
        world.gateway.kill();
        let theirs = person.commit_file("b", "b");
        person.push(X).succeeds();
        person.push("--force HEAD~:refs/heads/agent/x").succeeds();
        person.push("HEAD:refs/heads/agent/stays").succeeds();
        world.gateway.start();
        let expected = match has_api {
            true => json!([
                ["agent/x", theirs, "person"],
                ["agent/x", agent.head(), "person"],
                ["agent/stays", theirs, "person"]
            ]),
            false => json!([["agent/stays", theirs, null]]),
        };
        assert_eq!(settled_reports(&world), expected);
    }
}

#[test]
fn an_actor_that_the_activity_api_names_late_is_added_to_the_report() {
    let world = watching("200ms");
    world.github.switch(|it| it.activity_lag = std::time::Duration::from_secs(3600));
    let (_, person) = after_one_push(&world);
    let theirs = person.commit_file("b", "b");
    person.push(X).succeeds();
    assert_eq!(settled_reports(&world), json!([["agent/x", theirs, null]]));
    world.github.switch(|it| it.activity_lag = Default::default());
    assert_eq!(settled_reports(&world), json!([["agent/x", theirs, "person"]]));
}

#[test]
fn a_push_reports_its_own_branch_and_trusts_no_other_before_the_next_look() {
    let world = watching("1h");
    world.gateway.start();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let ours = agent.commit_file("a", "a");
    agent.push(X).succeeds();
    let person = world.person();
    person.git(&["switch", "--detach", "origin/agent/x"]);
    let theirs = person.commit_file("b", "b");
    person.push(X).succeeds();
    agent.git(&["pull", "origin", "agent/x"]);
    agent.commit_file("c", "c");
    agent.push(X).succeeds();
    assert_eq!(reports(&world), json!([["agent/x", theirs, "person"]]));
    assert_eq!(bypasses(&world)[0]["old"], ours);

    let workflow = person.commit_file(WORKFLOW, "on: pull_request\n");
    person.push("HEAD:refs/heads/agent/side").succeeds();
    agent.git(&["fetch"]);
    agent.push("origin/agent/side:refs/heads/agent/copy").fails().says("held").says(WORKFLOW);
    assert_eq!(world.upstream().tip("agent/copy"), None);
    eventually("it is reported", || {
        reports(&world)[1] == json!(["agent/side", workflow, "person"])
    });
}

#[test]
fn a_second_review_trusts_no_branch_that_was_moved_before_the_next_look() {
    let world = watching("1h");
    world.gateway.start();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.write("a.sql", "drop table a").commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push(X).fails().says("held").push_id();
    let person = world.person();
    person.git(&["fetch", "origin", "refs/vaubaan/*:refs/staged/*"]);
    person.push(&format!("{}:refs/heads/agent/side", agent.head())).succeeds();

    let stricter = "extends = 'guarded'\n[rules.sql]\neffect = 'deny'\npaths = ['*.sql']\n";
    let stricter = world.sandbox.write("stricter.toml", stricter);
    world.cli(&["mission", "update", "m", "--policy", &stricter]).succeeds();
    world.cli(&["push", "approve", &id]).exits(1);
    world.wait_for_state(&id, "refused");
    assert_eq!(world.upstream().tip("agent/x"), None);
}

#[test]
fn a_renamed_repository_is_watched_under_one_name() {
    for has_activity_api in [true, false] {
        let world = watching("200ms");
        world.use_app();
        world.github.switch(|it| it.activity_api = has_activity_api);
        let (_, person) = after_one_push(&world);
        wait_for_looks(&world, "ok");
        world.github.rename_repository(REPOSITORY, "acme/new").unwrap();
        let mission = world.mission_with("n", &["--repo", "acme/new", "--policy", "open"]);
        let agent = world.clone_from(&mission.remote().replace(REPOSITORY, "acme/new"), &[]);
        agent.git(&["switch", "--detach", "origin/agent/x"]);
        agent.commit_file("b", "b");
        agent.push(X).succeeds();
        wait_for_looks(&world, "ok");
        world.gateway.restart();
        assert_eq!(settled_reports(&world), json!([]));

        person.push("HEAD:refs/heads/agent/theirs").succeeds();
        wait_for_looks(&world, "ok");
        let all =
            Vec::from_iter(bypasses(&world).iter().map(|it| json!([it["repository"], it["ref"]])));
        assert_eq!(all, [json!(["acme/new", "refs/heads/agent/theirs"])]);
    }
}

#[test]
fn a_new_pattern_reports_no_move_from_before_it() {
    let world = watching("200ms");
    let (_, person) = after_one_push(&world);
    wait_for_looks(&world, "ok");
    world.gateway.kill();
    person.push("HEAD:refs/heads/bot/earlier HEAD:refs/heads/agent/earlier").succeeds();
    world.gateway.set("VAUBAAN_WATCH_BRANCHES", "agent/**,bot/**").start();
    wait_for_looks(&world, "ok");
    person.push("HEAD:refs/heads/bot/later").succeeds();
    let tip = person.head();
    let expected = json!([["agent/earlier", tip, "person"], ["bot/later", tip, "person"]]);
    assert_eq!(settled_reports(&world), expected);
}

#[test]
fn landings_undos_doctor_and_merged_branches_are_never_reported() {
    let world = watching("200ms");
    world.use_app();
    let (agent, _) = after_one_push(&world);
    let in_flight = world.github.inject(Fault::new(On::BranchPush, Effect::PauseAfter).times(1));
    agent.git(&["commit", "--amend", "--message", "Reworded"]);
    let push = agent.spawn_push(&format!("--force {X}"));
    in_flight.wait_for_hit();
    assert_eq!(settled_reports(&world), json!([]));
    in_flight.release();
    push.wait().succeeds();
    world.cli(&["push", "undo", world.last_push()["id"].as_str().unwrap()]).succeeds();

    for (branch, method) in
        [("agent/merged", MergeMethod::Merge), ("agent/squashed", MergeMethod::Squash)]
    {
        agent.git(&["switch", "--detach", "origin/main"]);
        agent.commit_file(branch, "done");
        agent.push(&format!("HEAD:refs/heads/{branch}")).succeeds();
        world.merge_and_delete(branch, method);
    }
    world.cli(&["push", "approve", &agent.push(":agent/x").fails().push_id()]).succeeds();
    assert_eq!(world.upstream().tip("agent/x"), None);
    world
        .gateway
        .local_command(&["doctor", "--repo", REPOSITORY, "--write"])
        .run()
        .says("clean-up");
    assert_eq!(settled_reports(&world), json!([]));
}

#[test]
fn a_landing_that_was_never_confirmed_is_not_taken_for_a_leak() {
    let world = watching("200ms");
    world.use_app();
    world.gateway.set("VAUBAAN_STAGING", "off");
    let (agent, person) = after_one_push(&world);
    world.github.inject(Fault::new(On::BranchPush, Effect::DropAnswer).times(1));
    let reading_back = Fault::new(On::LsRefs, Effect::PauseBefore).when(crate::crashes::reads_back);
    let reading_back = world.github.inject(reading_back);
    agent.commit_file("b", "ours");
    let push = agent.spawn_push(X);
    reading_back.wait_for_hit();
    let theirs = person.commit_file("b", "theirs");
    person.push(&format!("--force {X}")).succeeds();
    reading_back.release();
    push.wait().fails().says("stale");
    assert_eq!(settled_reports(&world), json!([["agent/x", theirs, "person"]]));
}

#[test]
fn a_move_under_the_apps_identity_is_a_leaked_credential_on_any_branch() {
    let world = watching("200ms");
    let app = world.use_app();
    let (_, person) = after_one_push(&world);
    person.push("HEAD:refs/heads/by-a-person").succeeds();
    let thief = world.clone_with_leaked_token(&app);
    let stolen = thief.commit_file("b", "b");
    thief.push("main").succeeds();
    assert_eq!(settled_reports(&world), json!([["main", stolen, "stand-in[bot]"]]));
    assert_eq!(bypasses(&world)[0]["leaked_credential"], true);
}

#[test]
fn an_outage_delays_a_report_and_invents_none() {
    let world = watching("200ms");
    world.gateway.set("VAUBAAN_GITHUB_PATIENCE", "100ms");
    let (agent, person) = after_one_push(&world);
    agent.push("HEAD:refs/heads/agent/squashed").succeeds();
    let is_gateways = {
        let token = world.github.token();
        move |request: &test_backend::Request| request.token.as_ref() == Some(&token)
    };
    let fail = |on, effect| world.github.inject(Fault::new(on, effect).when(is_gateways.clone()));
    let (git, api) =
        (fail(On::LsRefs, Effect::CutAnswer(60)), fail(On::Api, Effect::server_error(503)));
    wait_for_looks(&world, "unavailable");
    world.merge_and_delete("agent/squashed", MergeMethod::Squash);
    let theirs = person.commit_file("b", "b");
    person.push(X).succeeds();
    wait_for_looks(&world, "unavailable");
    assert_eq!(reports(&world), json!([]));
    git.release();
    assert_eq!(settled_reports(&world), json!([["agent/x", theirs, null]]));
    api.release();
    assert_eq!(settled_reports(&world), json!([["agent/x", theirs, "person"]]));
}

#[test]
fn a_look_at_an_unchanged_repository_is_one_request() {
    for has_activity_api in [true, false] {
        let world = watching("200ms");
        world.use_app();
        world.github.switch(|it| it.activity_api = has_activity_api);
        after_one_push(&world);
        wait_for_looks(&world, "ok");
        let before = looks(&world, "ok");
        world.github.clear_requests();
        wait_for_looks(&world, "ok");
        let requests = world.github.requests();
        // One look may have begun before each count.
        assert!(requests.len() as f64 <= looks(&world, "ok") - before + 1.0, "{requests:#?}");
        assert!(requests.iter().filter(|it| it.kind == Kind::LsRefs).count() * 2 > requests.len());
    }
}

#[test]
fn a_move_that_a_landing_repeats_is_reported_all_the_same() {
    let world = watching("200ms");
    world.use_app();
    world.github.switch(|it| it.activity_lag = std::time::Duration::from_secs(3600));
    let (agent, person) = after_one_push(&world);
    wait_for_looks(&world, "ok");
    let (old, new) = (agent.head(), person.commit_file("b", "b"));
    world.gateway.kill();
    person.push(X).succeeds();
    agent.git(&["pull", person.path().to_str().unwrap(), "HEAD"]);
    person.push("--force HEAD~:refs/heads/agent/x").succeeds();
    world.gateway.start();
    agent.push(X).succeeds();
    world.github.switch(|it| it.activity_lag = Default::default());
    let expected = json!([["agent/x", old, "person"], ["agent/x", new, "person"]]);
    assert_eq!(settled_reports(&world), expected);
}

#[test]
fn a_branch_whose_name_is_too_long_for_an_index_is_reported() {
    let world = watching("200ms");
    let (agent, _) = after_one_push(&world);
    let mut dice = fastrand::Rng::with_seed(1);
    let parts = (0..15).map(|_| String::from_iter((0..200).map(|_| dice.alphanumeric())));
    let name = format!("agent/{}", Vec::from_iter(parts).join("/"));
    world.upstream().git(&["branch", &name, &agent.head()]);
    assert_eq!(settled_reports(&world), json!([[name, agent.head(), null]]));
}

#[test]
fn until_the_first_look_a_branch_that_is_not_where_the_gateway_left_it_takes_no_push() {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "100ms").prepare();
    let (agent, person) = after_one_push(&world);
    let theirs = person.commit_file("b", "b");
    person.push(X).succeeds();
    agent.git(&["pull", "origin", "agent/x"]);
    world.github.switch(|it| it.activity_api = false);
    let is_watchers =
        |request: &test_backend::Request| request.arguments.iter().any(|it| it.contains("/agent/"));
    let outage = Fault::new(On::LsRefs, Effect::server_error(503)).when(is_watchers);
    let outage = world.github.inject(outage);
    let gateway = world.gateway.set("VAUBAAN_WATCH_BRANCHES", "agent/**");
    gateway.set("VAUBAAN_WATCH_EVERY", "200ms").restart();
    agent.commit_file("c", "c");
    agent.push(X).fails().says("unavailable").says("refs/heads/agent/x");
    agent.push("HEAD:refs/heads/agent/other").succeeds().says("2 new commits");
    assert_eq!(world.upstream().tip("agent/x"), Some(theirs.clone()));
    outage.release();
    agent.push(X).succeeds();
    assert_eq!(settled_reports(&world), json!([["agent/x", theirs, null]]));
}

#[test]
fn turning_the_watcher_on_finds_a_branch_that_is_not_where_the_gateway_left_it() {
    let world = World::builder().prepare();
    let (agent, person) = after_one_push(&world);
    agent.push("HEAD:refs/heads/agent/untouched").succeeds();
    let theirs = person.commit_file("b", "b");
    person.push(X).succeeds();
    person.push("HEAD:refs/heads/agent/from-before").succeeds();
    world.github.switch(|it| it.activity_api = false);
    world
        .gateway
        .set("VAUBAAN_WATCH_BRANCHES", "agent/**")
        .set("VAUBAAN_WATCH_EVERY", "200ms")
        .restart();
    assert_eq!(settled_reports(&world), json!([["agent/x", theirs, null]]));
}

#[test]
fn pushes_that_a_restored_backup_lacks_are_not_reported() {
    let world = watching("200ms");
    world.use_app();
    let (agent, person) = after_one_push(&world);
    world.gateway.local_command(&["backup", "copy.gz"]).run().succeeds();
    agent.commit_file("b", "b");
    agent.push(X).succeeds();
    move_house(&world, None);
    // The activity API's times are whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    world.gateway.local_command(&["restore", "copy.gz"]).run().says("Bypasses since the backup");
    world.gateway.start();
    assert_eq!(settled_reports(&world), json!([]));
    person.push(&format!("--force {X}")).succeeds();
    assert_eq!(settled_reports(&world), json!([["agent/x", person.head(), "person"]]));
}
