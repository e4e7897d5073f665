//! Pruning drops the details of ended pushes, and all that depends on those pushes keeps working.

mod archive;

use tests::*;

use crate::{
    audit::execute,
    console::visitor::{Visitor, Words},
    receipts::{kept::count, statement},
};

const PRUNED: &str = "details of this push were pruned";

fn setting() -> (World, Mission, WorkingCopy) {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let agent = world.clone_as(&mission);
    agent.branch("fix");
    (world, mission, agent)
}

#[track_caller]
fn prune(world: &World) -> Value {
    world.cli_json(&["prune", "--before", "now"])
}

#[track_caller]
fn held(agent: &WorkingCopy, arguments: &str) -> String {
    agent.push(arguments).fails().says("(held: ").push_id()
}

#[track_caller]
pub(crate) fn landed(world: &World, agent: &WorkingCopy, arguments: &str) -> String {
    agent.push(arguments).succeeds();
    world.last_push()["id"].as_str().unwrap().to_owned()
}

#[test]
fn only_ended_pushes_are_pruned_and_every_front_says_so() {
    let (world, mission, agent) = setting();
    for n in 0..50 {
        agent.write(format!("src/part-{n}.rs"), format!("// {n}\n"));
    }
    agent.commit("Split the library");
    let id = landed(&world, &agent, "-o pr.body=Described fix");
    let tip = agent.commit_file(WORKFLOW, "on: pull_request\n");
    let hold = held(&agent, "fix");
    let whole = [&id, &hold].map(|id| world.push_record(id));

    world.cli(&["prune", "--before", "1h"]).succeeds().says("No push");
    world.cli(&["prune", "--before", "6M"]).exits(1).says("minutes or months");
    let planned = world.cli_json(&["prune", "--before", "now", "--dry-run"]);
    assert_eq!(world.push_record(&id), whole[0]);
    let done = prune(&world);
    assert_eq!((&done["pushes"], &done["bytes"]), (&json!(1), &planned["bytes"]));
    assert!(done["bytes"].as_u64().unwrap() > 1000, "{done}");
    assert_eq!(prune(&world)["pushes"], 0);
    let entries = world.cli_json(&["audit", "list", "--action", "database.pruned"]);
    assert_eq!(entries.as_array().unwrap().len(), 3, "a dry run is not recorded");

    let (record, mut expected) = (world.push_record(&id), whole[0].clone());
    assert!(record["pruned_at"].is_string());
    (expected["paths"], expected["commits"]) = (json!([]), json!([]));
    (expected["has_diff"], expected["pruned_at"]) = (json!(false), record["pruned_at"].clone());
    expected["requested_pull_request"]["body"] = Value::Null;
    assert_eq!(record, expected);
    world.cli(&["push", "show", &id]).succeeds().says(PRUNED).says("1 new commit, 50 paths");
    world.cli(&["push", "diff", &id]).exits(1).says(PRUNED);
    world.cli(&["push", "diff", &id, "--json"]).exits(1).says(PRUNED);
    world.cli(&["push", "diff", &hold, "--since", &id]).exits(1).says("were pruned");
    let admin = Visitor::admin(&world);
    admin.reads(&format!("/pushes/{id}")).says(PRUNED).says("50 paths").never_says("New commits");
    admin.reads(&format!("/pushes/{id}/parts/files")).says(PRUNED);
    admin.reads("/pushes").says("details pruned");
    let mut tool =
        world.gateway.cli_command("", &["tool", "get_push", &json!({ "id": id }).to_string()]);
    tool.env("VAUBAAN_KEY", &mission.key).run().succeeds().says(PRUNED);

    assert_eq!(world.push_record(&hold), whole[1]);
    world.cli(&["push", "approve", &hold]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn a_pruned_approval_covers_the_same_change_and_no_version_in_passing() {
    let (world, _, agent) = setting();
    agent.commit_file(WORKFLOW, "on: pull_request\n");
    let approved = held(&agent, "fix");
    world.cli(&["push", "approve", &approved]).succeeds();
    agent.git(&["switch", "--create", "other", "origin/main"]);
    let passing = agent.commit_file(WORKFLOW, "on: pull_request_target\n");
    agent.commit_file(WORKFLOW, "on: schedule\n");
    world.cli(&["push", "approve", &held(&agent, "other")]).succeeds();
    assert_eq!(prune(&world)["pushes"], 2);

    agent.git(&["switch", "fix"]);
    agent.git(&["commit", "--amend", "--message", "Reworded"]);
    agent.push("--force fix").succeeds().says(&format!("under the approval of push {approved}"));
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    held(&agent, &format!("{passing}:refs/heads/cut"));
    assert_eq!(world.upstream().tip("cut"), None);
}

#[test]
fn a_pruned_rejection_still_refuses_and_is_shown_to_the_next_reviewer() {
    let (world, _, agent) = setting();
    agent.commit_file(WORKFLOW, "on: pull_request_target\n");
    let rejected = held(&agent, "fix");
    world.cli(&["push", "reject", &rejected, "--reason", "Not this trigger"]).succeeds();
    assert_eq!(prune(&world)["pushes"], 1);

    agent.push("fix").fails().says("Not this trigger").says(PRUNED);
    agent.git(&["commit", "--amend", "--no-edit", "--date", "2026-01-02T00:00:00Z"]);
    agent.push("fix").fails().says("Not this trigger").never_says("(held: ");
    assert_eq!(world.upstream().tip("fix"), None);
    Visitor::admin(&world).reads(&format!("/pushes/{rejected}")).says(WORKFLOW).says(PRUNED);

    let other = world.clone_as(&world.mission("other", "guarded"));
    other.write(WORKFLOW, "on: pull_request_target\n").commit("In other words");
    let again = held(&other, "HEAD:refs/heads/elsewhere");
    let follows = || {
        let earlier = world.push_record(&again)["earlier"][0].take();
        assert_eq!([&earlier["id"], &earlier["relation"]], [rejected.as_str(), "same_changes"]);
        assert_eq!(earlier["reason"], "Not this trigger");
    };
    follows();
    world.cli(&["push", "show", &again]).says("the details of that push were pruned");
    world.cli(&["push", "approve", &again]).succeeds();
    prune(&world);
    follows();
}

#[test]
fn why_stats_receipts_statuses_and_undo_work_on_pruned_pushes() {
    let world = World::builder().env("VAUBAAN_COMMIT_STATUS", "on").start();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let inner = agent.branch("fix").commit_file("a", "a");
    for n in 0..8 {
        agent.write(format!(".github/workflows/{n}.yml"), "on: push\n");
    }
    let first_tip = agent.commit("Add workflows");
    agent.git(&["tag", "--annotate", "v1", "--message", "One"]);
    let approved = held(&agent, "fix v1");
    world.cli(&["push", "approve", &approved]).succeeds();
    agent.git(&["reset", "--hard", &inner]);
    agent.commit_file("b", "b");
    let forced = landed(&world, &agent, "--force fix");
    let status = || world.push_record(&forced)["commit_statuses"][0]["state"].clone();
    eventually("the status is posted", || status() == "posted");
    let answers = || {
        let mut receipt = statement(&world, &approved);
        receipt["predicate"]["signed_at"].take();
        let stats = world.cli_json(&["stats"]);
        let why = world.cli_json(&["why", &inner, "--repo", REPOSITORY]);
        json!([receipt, why, stats["pushes"], stats["rules"], status()])
    };
    let before = answers();

    // As after an upgrade from a release that had no index and no receipts.
    world.gateway.kill();
    execute(
        &world.gateway,
        "DELETE FROM receipts; DELETE FROM unsigned_pushes; DELETE FROM pushed_commits; DELETE FROM rule_holds",
    );
    world.gateway.start();
    execute(
        &world.gateway,
        "INSERT INTO unindexed_pushes SELECT id, repository, created_at, NULL FROM pushes",
    );
    assert_eq!(prune(&world)["pushes"], 2);
    assert_eq!(["unindexed_pushes", "receipts"].map(|it| count(&world.gateway, it)), [0, 0]);
    assert_eq!(answers(), before);

    world.cli(&["push", "undo", &forced]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(first_tip));
    assert!(world.push_record(&forced)["pruned_at"].is_string());
}

#[test]
fn a_secret_of_a_pruned_refusal_can_be_waived() {
    let (world, _, agent) = setting();
    let token = String::from_iter((0..36).map(|_| fastrand::alphanumeric()));
    let tip = agent.commit_file("settings.py", format!("TOKEN = 'ghp_{token}'\n"));
    agent.push("fix").fails();
    prune(&world);
    let record = world.last_push();
    let fingerprint = record["findings"][0]["secrets"][0]["fingerprint"].as_str().unwrap();
    world.cli(&["push", "waive", record["id"].as_str().unwrap(), fingerprint]).succeeds();
    agent.push("fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

/// Copies a push and its report `copies` times.
pub(crate) fn multiply(world: &World, id: &str, copies: usize) {
    let numbers = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {copies})"
    );
    let copy = "CAST(1000000000000000 + n AS TEXT)";
    execute(
        &world.gateway,
        &format!(
            "{numbers} INSERT INTO reports SELECT {copy}, report FROM numbers, reports WHERE push = '{id}';
             {numbers} INSERT INTO pushes SELECT {copy}, mission, key_id, repository, policy_version, identity, state,
                 code, reason, details, created_at, updated_at, NULL FROM numbers, pushes WHERE id = '{id}'"
        ),
    );
}

#[test]
fn pruning_survives_a_kill_and_replicas_share_the_work_while_pushes_land() {
    let (world, _, agent) = setting();
    agent.commit_file("a", "a");
    let id = landed(&world, &agent, "fix");
    multiply(&world, &id, 300);
    execute(
        &world.gateway,
        "UPDATE reports SET report = substr(report, 1, 9) WHERE push = '1000000000000001'",
    );
    let pruned = || count(&world.gateway, "pushes WHERE pruned_at IS NOT NULL");
    let cutoff = world.cli_json(&["prune", "--before", "now", "--dry-run"])["before"].take();
    let arguments = ["prune", "--before", cutoff.as_str().unwrap(), "--json"];
    let start = |gateway: &Gateway| gateway.cli_command(&gateway.admin_token(), &arguments).start();

    let interrupted = start(&world.gateway);
    eventually("pruning has begun", || pruned() > 0);
    world.gateway.kill();
    interrupted.wait();
    let done = pruned();
    let half_done = format!(
        "pushes JOIN reports ON push = id WHERE id <> '{id}' AND id <> '1000000000000001'
         AND (pruned_at IS NULL) <> (report <> (SELECT report FROM reports WHERE push = '1000000000000002'))"
    );
    assert_eq!(count(&world.gateway, &half_done), 0, "a mark and its report change together");
    world.gateway.start();

    let replica = world.replica();
    let running = [&world.gateway, &replica].map(start);
    let tip = agent.commit_file("b", "b");
    agent.push("fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
    let results = running.map(|it| it.wait().succeeds().json());
    let counted: i64 = results.iter().map(|it| it["pushes"].as_i64().unwrap()).sum();
    assert_eq!((done + counted, pruned()), (300, 300));
    assert_eq!(results[0]["skipped"], 1, "the damaged report is left as it is");
}

#[test]
fn the_setting_prunes_in_the_background_and_forgets_what_ended_missions_were_served() {
    let (world, _, agent) = setting();
    agent.commit_file("a", "a");
    let id = landed(&world, &agent, "fix");
    world.clone_as(&world.mission("over", "guarded"));
    eventually("both clones are noted", || count(&world.gateway, "served") == 2);
    world.cli(&["mission", "finish", "over"]).succeeds();
    world.gateway.kill();
    for ambiguous in ["6M", "6m"] {
        let refusal =
            world.gateway.set("VAUBAAN_KEEP_DETAILS_FOR", ambiguous).try_start().unwrap_err();
        refusal.says("VAUBAAN_KEEP_DETAILS_FOR").says("minutes or months");
    }

    world.gateway.set("VAUBAAN_KEEP_DETAILS_FOR", "1s").start();
    eventually("it is pruned", || world.push_record(&id)["pruned_at"].is_string());
    eventually("one list is left", || count(&world.gateway, "served") == 1);
    assert_eq!(count(&world.gateway, "served WHERE mission = 'm'"), 1);
    let entries = world.cli_json(&["audit", "list", "--action", "database.pruned"]);
    assert_eq!(
        Vec::from_iter(entries.as_array().unwrap().iter().map(|it| &it["actor"])),
        ["gateway"]
    );
}

#[test]
fn the_console_previews_and_prunes_for_admins_only() {
    let (world, _, agent) = setting();
    agent.commit_file("a", "a");
    let id = landed(&world, &agent, "fix");
    let auditor = Visitor::added(&world, &[("name", "auditor-1"), ("role", "auditor")]);
    auditor.reads("/retention").says("kept for ever").never_says("Preview");
    auditor.post("/retention", &[("before", "now")]).has_status(403);
    let admin = Visitor::admin(&world);
    admin.get("/retention?before=soon").has_status(400).says("is not a date");
    admin.reads("/retention?before=now").says("Would prune 1 push");
    assert!(world.push_record(&id)["pruned_at"].is_null());
    Words::of(&admin.post("/retention", &[("before", "now")]).text()).says("Pruned 1 push");
    assert!(world.push_record(&id)["pruned_at"].is_string());
}
