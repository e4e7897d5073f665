//! A push that waits while its policy changes.

use tests::*;

use super::{follower, put};
use crate::people::add;

const BASE: &str = "extends = 'guarded'\n";
const FOR_DBA: &str =
    "extends = 'guarded'\n[rules.sql]\neffect = 'ask'\npaths = ['**/*.sql']\nreviewers = ['dba']\n";

/// A push that `workflows` holds, and that also has a file which no rule of `BASE` minds.
fn held(policy: &str, first_version: &str) -> (World, WorkingCopy, String) {
    let world = World::new();
    put(&world, "company", first_version, &[]).succeeds();
    let agent = follower(&world, "m", policy);
    agent.branch("fix").write("a.sql", "drop table a").commit_file(WORKFLOW, "on: push");
    let id = agent.push("fix").fails().says("(held: ").push_id();
    (world, agent, id)
}

fn required(world: &World, id: &str) -> Vec<String> {
    let record = world.push_record(id);
    let rules = record["requirements"].as_array().unwrap().iter();
    rules.map(|it| it["rule"].as_str().unwrap().to_owned()).collect()
}

fn give_own(world: &World, text: &str) {
    world
        .cli(&["mission", "update", "m", "--policy", &world.sandbox.write("own.toml", text)])
        .succeeds();
}

#[test]
fn a_new_rule_that_asks_shows_on_the_hold_and_needs_its_own_reviewer() {
    type Change = fn(&World);
    let changes: [(&str, Change); 2] = [
        ("@company", |world| drop(put(world, "company", FOR_DBA, &[]).succeeds())),
        ("guarded", |world| give_own(world, FOR_DBA)),
    ];
    for (policy, change) in changes {
        let (world, agent, id) = held(policy, BASE);
        let dba = add(&world, "reviewer-1 --group dba");
        let seen = world.push_record(&id)["updates_digest"].as_str().unwrap().to_owned();
        change(&world);
        eventually("the hold has the rule", || required(&world, &id) == ["sql", "workflows"]);
        world.cli(&["push", "show", &id]).succeeds().says("with new findings of sql");
        let approve = |flags: &[&str]| {
            world.gateway.cli_as(&dba, &[&["push", "approve", &id], flags].concat())
        };
        approve(&["--digest", &seen]).exits(1).says("gained a finding");
        world.cli(&["push", "approve", &id]).succeeds();
        assert_eq!(world.upstream().tip("fix"), None);
        approve(&[]).succeeds();
        assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    }
}

#[test]
fn an_approval_from_before_a_new_rule_does_not_land_the_push() {
    let (world, agent, id) = held("guarded", BASE);
    world.gateway.set("VAUBAAN_GITHUB_PATIENCE", "500ms").restart();
    world.cli(&["pause"]).succeeds();
    world.cli(&["push", "approve", &id]).exits(1).says("keeps trying");
    give_own(&world, &FOR_DBA.replace("reviewers = ['dba']", ""));
    world.cli(&["resume"]).succeeds();
    world.wait_for_state(&id, "held");
    let record = world.push_record(&id);
    assert_eq!(
        (&record["votes"], &record["void_votes"][0]["person"]),
        (&json!([]), &json!("admin"))
    );
    assert_eq!(world.upstream().tip("fix"), None);
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn a_new_rule_that_denies_ends_the_hold_once_a_pause_is_over() {
    let (world, _, id) = held("@company", BASE);
    world.cli(&["pause"]).succeeds();
    put(&world, "company", &FOR_DBA.replace("ask", "deny"), &[]).succeeds().says("judged again: 1");
    assert_eq!(world.push_record(&id)["state"], "held");
    world.cli(&["resume"]).succeeds();
    world.wait_for_state(&id, "refused");
    world.cli(&["push", "show", &id]).says("forbids this push (sql)").says("a.sql");
    world.upstream().wait_until_unstaged();
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn new_terms_recount_a_hold_and_keep_its_votes() {
    let terms = |hours, approvals| {
        format!("{BASE}hold_for = '{hours}h'\n[rules.workflows]\napprovals = {approvals}")
    };
    let (world, agent, id) = held("@company", &terms(1, 2));
    world.cli(&["push", "approve", &id]).succeeds();
    let expiry = || {
        world.push_record(&id)["expires_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
    };
    let later = expiry() + jiff::SignedDuration::from_hours(2);
    put(&world, "company", &terms(3, 2), &[]).succeeds();
    eventually("the hold lasts longer", || expiry() == later);
    assert_eq!(world.upstream().tip("fix"), None);
    put(&world, "company", &terms(3, 1), &[]).succeeds();
    world.upstream().wait_for_tip("fix", &agent.head());
}
