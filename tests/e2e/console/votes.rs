//! Votes and waivers say what they did, and are safe to send twice.

use tests::*;

use super::{
    agent, hold,
    visitor::{Visitor, Words, field, link},
};
use crate::{
    people::{self, add, migrations},
    waivers::commit_secret,
};

const ASK_ABOUT_SECRETS: &str =
    "extends = 'guarded'\nhold_at = 'gateway'\n[rules.secrets]\neffect = 'ask'";

#[test]
fn a_rule_waits_only_for_the_reviewers_who_have_not_approved() {
    let world = World::new();
    let [first, _] = ["reviewer-1", "reviewer-2"].map(|name| add(&world, name));
    let policy = migrations("reviewers = ['Reviewer-1', 'reviewer-2']\napprovals = 2");
    let (id, _) = people::hold(&world.clone_as(&world.mission("schema", &policy)), "fix");
    world
        .gateway
        .cli_as(&first, &["push", "approve", &id])
        .says("1 of 2 approvals, waits for reviewer-2");
    assert_eq!(world.push_record(&id)["requirements"][0]["waiting_for"], json!(["reviewer-2"]));
    let admin = Visitor::admin(&world);
    for path in [format!("/pushes/{id}"), format!("/pushes/{id}/status"), "/".to_owned()] {
        admin.reads(&path).says("waits for reviewer-2").never_says("Reviewer-1");
    }
}

#[test]
fn the_same_vote_again_is_no_error_and_counts_once() {
    let world = World::new();
    let agent = agent(&world, "guarded");
    let (id, other) = (hold(&agent), add(&world, "reviewer-1"));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| world.cli(&["push", "approve", &id]).succeeds().says("it has landed"));
        }
    });
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    assert_eq!(world.push_record(&id)["votes"].as_array().unwrap().len(), 1);
    world.gateway.cli_as(&other, &["push", "approve", &id]).exits(1).says("not held");
    world.cli(&["push", "reject", &id, "--reason", "No"]).exits(1).says("not held");

    agent.commit_file(WORKFLOW, "on: push\n");
    let id = agent.push("fix").fails().push_id();
    let reject = |reason| world.cli(&["push", "reject", &id, "--reason", reason]);
    reject("No").succeeds();
    reject("No").succeeds();
    reject("Another reason").exits(1).says("not held");
    world.cli(&["push", "approve", &id]).exits(1).says("not held");
}

#[test]
fn a_reason_that_fits_the_box_reaches_the_agent_whole() {
    let world = World::new();
    let agent = agent(&world, "guarded");
    let reason = format!("{}\r\n終", "理".repeat(1998));
    Visitor::admin(&world).vote(&hold(&agent), "reject", &reason).has_status(303);
    agent.push("fix").fails().says(&reason.replace("\r\n", " "));
}

#[test]
fn each_of_many_secrets_can_be_waived() {
    let world = World::new();
    let agent = agent(&world, "guarded");
    let token =
        |_| format!("ghp_{}\n", String::from_iter((0..36).map(|_| fastrand::alphanumeric())));
    agent.commit_file("fixtures.txt", String::from_iter((0..25).map(token)));
    agent.push("fix").fails().says("denied");
    let (path, admin) =
        (format!("/pushes/{}", world.last_push()["id"].as_str().unwrap()), Visitor::admin(&world));
    for waived in 0..25 {
        let page = admin.page(&path);
        Words::of(&page).never_says("can push again");
        assert_eq!(page.contains("would still deny"), waived > 0);
        admin
            .post(&format!("{path}/waive"), &[("fingerprint", &field(&page, "fingerprint"))])
            .has_status(303);
    }
    admin.reads(&path).says("Waived 25 of 25. The agent can push again.");
    agent.push("fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn a_push_held_only_for_a_waived_secret_lands_when_it_is_sent_again() {
    for has_other_finding in [false, true] {
        let world = World::new();
        let agent = world.clone_as(&world.mission("fix-ci", ASK_ABOUT_SECRETS));
        commit_secret(&agent, "fixture");
        if has_other_finding {
            agent.commit_file(WORKFLOW, "on: push\n");
        }
        let id = agent.push("fix").fails().says("held").push_id();
        let record = world.push_record(&id);
        let fingerprint = record["findings"][0]["secrets"][0]["fingerprint"].as_str().unwrap();
        let said =
            world.cli(&["push", "waive", &id, fingerprint]).says("stays held until it is approved");
        assert_eq!(said.stdout.contains("sends it again"), !has_other_finding);
        Visitor::admin(&world)
            .reads(&format!("/pushes/{id}"))
            .says("stays held")
            .never_says("can push again");
        assert_eq!(world.upstream().tip("fix"), None);
        if has_other_finding {
            assert_eq!(agent.push("fix").fails().push_id(), id);
        } else {
            agent.push("fix").succeeds();
            assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
            assert_eq!(world.push_record(&id)["state"], "superseded");
        }
    }
}

#[test]
fn waive_is_offered_only_to_those_who_may() {
    let world = World::new();
    let policy = format!("{ASK_ABOUT_SECRETS}\nreviewers = ['security']");
    let agent = world.clone_as(&world.mission("fix-ci", &policy));
    commit_secret(&agent, "fixture");
    let path = format!("/pushes/{}", agent.push("fix").fails().push_id());
    Visitor::admin(&world).reads(&path).says("You cannot waive it").never_says("Waive…");
    Visitor::added(&world, &[("name", "reviewer-1"), ("groups", "security")])
        .reads(&path)
        .says("Waive…");
}

#[test]
fn a_waiver_does_not_promise_that_a_rejected_push_can_be_sent_again() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("fix-ci", ASK_ABOUT_SECRETS));
    commit_secret(&agent, "fixture");
    let id = agent.push("fix").fails().push_id();
    let record = world.cli_json(&["push", "reject", &id, "--reason", "No"]);
    let fingerprint = record["findings"][0]["secrets"][0]["fingerprint"].as_str().unwrap();
    world.cli(&["push", "waive", &id, fingerprint]).says("changes nothing for this push");
    agent.push("fix").fails().says("rejected");
}

#[test]
fn a_waiver_that_was_not_recorded_reopens_the_form_of_its_own_secret() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("fix-ci", ASK_ABOUT_SECRETS));
    let secret = commit_secret(&agent, "first");
    agent.commit_file("second", format!("{}0123", &secret[..secret.len() - 4]));
    let id = agent.push("fix").fails().push_id();
    let second = world.push_record(&id)["findings"][0]["secrets"][1]["fingerprint"].take();
    let (second, admin) = (second.as_str().unwrap(), Visitor::admin(&world));
    let stale = [("csrf", "earlier"), ("from", "0"), ("fingerprint", second), ("why", "kept")];
    let refusal = admin.post_as_is(&format!("/pushes/{id}/waive"), &stale).has_status(403).text();
    let page = admin.page(&link(&refusal, "Go back").unwrap());
    assert_eq!(field(page.split_once("class=\"popover\" open>").unwrap().1, "fingerprint"), second);
}
