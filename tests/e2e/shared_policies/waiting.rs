//! A push that waits while its policy changes.

use tests::*;

use super::{follower, put};
use crate::{people::add, waivers::commit_secret};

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

#[test]
fn a_denial_still_stands_after_a_landing_was_postponed() {
    let (world, _, id) = held("@company", BASE);
    world.gateway.set("VAUBAAN_GITHUB_PATIENCE", "4s").restart();
    let request = world.github.inject(Fault::new(On::BranchPush, Effect::DropRequest));
    let approve = ["push", "approve", &id];
    let _approval = world.gateway.cli_command(&world.gateway.admin_token(), &approve).start();
    request.wait_for_hit();
    put(&world, "company", &FOR_DBA.replace("ask", "deny"), &[]).succeeds();
    let says_why =
        || world.push_record(&id)["reason"].as_str().is_some_and(|it| it.contains("sql"));
    eventually("the landing meets the denial", says_why);
    let sent = request.hits();
    world.wait_for_state(&id, "failed");
    assert_eq!(request.hits(), sent);
    assert!(says_why());
    assert_eq!(world.push_record(&id)["judged_again"]["gained_rules"], json!(["sql"]));
}

#[test]
fn a_waiver_that_a_later_review_relied_on_can_be_revoked() {
    let world = World::new();
    let asks = format!("{BASE}hold_at = 'gateway'\n[rules.secrets]\neffect = 'ask'");
    put(&world, "company", &asks, &[]).succeeds();
    let agent = follower(&world, "m", "@company");
    commit_secret(&agent, "fixture");
    let id = agent.push("fix").fails().says("(held: ").push_id();
    let secret = world.push_record(&id)["findings"][0]["secrets"][0]["fingerprint"].take();
    world.cli(&["push", "waive", &id, secret.as_str().unwrap()]).succeeds();
    put(&world, "company", BASE, &[]).succeeds();
    eventually("it is judged again", || world.push_record(&id)["judged_again"].is_object());
    let waiver = world.cli_json(&["waiver", "list"])[0]["id"].take();
    world.cli(&["waiver", "revoke", waiver.as_str().unwrap()]).succeeds();
    world.cli(&["push", "approve", &id]).exits(1);
    assert_eq!(world.push_record(&id)["state"], "refused");
    assert_eq!(world.upstream().tip("fix"), None);
}

/// The pause keeps the hold from being judged before the votes are counted.
#[test]
fn no_vote_lands_a_hold_that_is_older_than_a_new_hold_for() {
    let needs = |approvals| format!("[rules.workflows]\napprovals = {approvals}");
    for is_cast_before in [false, true] {
        let (world, _, id) = held("@company", &format!("{BASE}{}", needs(2)));
        if is_cast_before {
            world.cli(&["push", "approve", &id]).succeeds();
        }
        world.cli(&["pause"]).succeeds();
        std::thread::sleep(std::time::Duration::from_secs(1));
        give_own(&world, &format!("{BASE}hold_for = '1s'\n{}", needs(1)));
        if !is_cast_before {
            world.cli(&["push", "approve", &id]).exits(1).says("has expired");
        }
        assert_eq!(world.push_record(&id)["state"], "held");
        world.cli(&["resume"]).succeeds();
        world.wait_for_state(&id, "expired");
        assert_eq!(world.upstream().tip("fix"), None);
    }
}

#[test]
fn a_gained_rule_keeps_its_terms_once_it_is_dropped() {
    let (world, agent, id) = held("@company", BASE);
    let [first, second] = ["r1", "r2"].map(|name| add(&world, &format!("{name} --group dba")));
    put(&world, "company", &format!("{FOR_DBA}approvals = 2"), &[]).succeeds();
    eventually("the hold has the rule", || required(&world, &id) == ["sql", "workflows"]);
    world.gateway.cli_as(&first, &["push", "approve", &id]).succeeds();
    put(&world, "company", BASE, &[]).succeeds();
    let version = || world.push_record(&id)["judged_again"]["shared_policy"]["version"].take();
    eventually("it is judged again", || version() == 3);
    assert_eq!(world.push_record(&id)["state"], "held");
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), None);
    world.gateway.cli_as(&second, &["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn a_comment_in_a_missions_own_policy_is_kept_and_ends_no_rejection() {
    for (policy, text) in [("guarded", BASE), ("@company", "extends = '@company'\n")] {
        let (world, agent, id) = held(policy, BASE);
        world.cli(&["push", "reject", &id, "--reason", "Not this."]).succeeds();
        let commented = format!("# Agreed with security.\n{text}");
        give_own(&world, &commented);
        let mission = world.cli_json(&["mission", "show", "m"]);
        assert_eq!(mission["policy_version"], 1);
        assert_eq!(mission["policies"][0]["written"], commented);
        agent.push("fix").fails().says("(rejected: ");
    }
}

/// It comes to the same today, but no longer follows the shared policy in that key.
#[test]
fn restating_a_key_of_a_shared_policy_makes_a_version() {
    let (world, _, _) = held("@company", &format!("{BASE}lfs = false"));
    give_own(&world, "extends = '@company'\nlfs = false");
    assert_eq!(world.cli_json(&["mission", "show", "m"])["policy_version"], 2);
}

#[test]
fn why_names_only_those_whose_approval_counted() {
    let terms = |terms: &str| format!("{BASE}[rules.workflows]\n{terms}");
    let (world, agent, id) = held("@company", &terms("approvals = 2"));
    let dba = add(&world, "r1 --group dba");
    world.cli(&["push", "approve", &id]).succeeds();
    put(&world, "company", &terms("reviewers = ['dba']"), &[]).succeeds();
    world.gateway.cli_as(&dba, &["push", "approve", &id]).succeeds();
    let first = agent.head();
    agent.git(&["commit", "--amend", "-m", "Reworded"]);
    agent.push("--force fix").succeeds();
    put(&world, "company", BASE, &[]).succeeds();
    for commit in [first, agent.head()] {
        assert_eq!(world.cli_json(&["why", &commit])["approvers"], json!(["r1"]));
    }
}
