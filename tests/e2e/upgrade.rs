//! The gateway takes over a database that the first release was killed on, with a push in every state.
//!
//! `upgrade/generate.rs` says how the fixture was made, and what each of its pushes is.

mod fixture;
mod secret;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use axum::{Router, http::HeaderMap};
use fixture::Fixture;
use tests::*;

use crate::{
    audit::{export, verify},
    backup::keeps,
    crashes::has_ended,
    notifications::server::{Server, made_up},
    receipts,
};

fn upgraded() -> Fixture {
    let fixture = Fixture::load();
    fixture.world.gateway.start();
    fixture
}

/// A clone made with the key that the mission had before the upgrade.
fn agent(fixture: &Fixture, mission: &str) -> WorkingCopy {
    let login = format!("://agent:{}@", fixture.credential(mission));
    let url = fixture.world.gateway.url().replace("://", &login);
    fixture.world.clone_from(&format!("{url}/git/{REPOSITORY}.git"), &[])
}

#[test]
fn ended_pushes_people_and_keys_answer_as_they_did() {
    let fixture = upgraded();
    let Fixture { world, answers, .. } = &fixture;
    let records = answers["pushes"].as_object().unwrap().values();
    let states = BTreeSet::from_iter(records.clone().map(|it| it["state"].as_str().unwrap()));
    let all =
        "reviewing held landing landed refused rejected expired superseded cancelled stale failed";
    assert_eq!(states, BTreeSet::from_iter(all.split(' ')));

    let ended = records.filter(|record| has_ended(record));
    let pushes = ended.map(|then| (then, world.push_record(then["id"].as_str().unwrap())));
    let lists = [("people", "user"), ("keys", "key")]
        .map(|(name, command)| (&answers[name], world.cli_json(&[command, "list"])));
    for (then, now) in pushes.chain(lists) {
        assert!(keeps(then, &now), "the answer was {then:#}, and is now {now:#}");
    }
    assert_eq!(world.pushes().len(), fixture.rows("pushes").len());
}

#[test]
fn a_new_push_follows_a_rejection_from_before_the_upgrade() {
    let fixture = upgraded();
    let (world, rejected) = (&fixture.world, fixture.record("rejected"));
    let agent = agent(&fixture, rejected["mission"].as_str().unwrap());
    agent.branch("rejected").commit_file(WORKFLOW, "on: schedule\n");
    let id = agent.push("rejected").fails().says("(held: ").push_id();
    let earlier = &world.push_record(&id)["earlier"][0];
    assert_eq!(
        (&earlier["id"], &earlier["reason"]),
        (&rejected["id"], &json!("Keep the trigger."))
    );
    assert_eq!(world.push_record(fixture.id("cancelled"))["earlier"][0]["state"], "superseded");
}

#[test]
fn interrupted_pushes_end_and_holds_land_on_approval() {
    let fixture = Fixture::load();
    let (world, upstream) = (&fixture.world, fixture.world.upstream());
    let is_staged = |push| upstream.staging_refs().keys().any(|it| it.contains(fixture.id(push)));
    assert!(is_staged("reviewing"));
    world.gateway.start();

    world.wait_for_state(fixture.id("reviewing"), "failed");
    eventually("its staging ref is removed", || !is_staged("reviewing"));
    assert_eq!(upstream.tip("reviewing"), None);
    for name in ["landing-sent", "landing-unsent"] {
        world.wait_for_state(fixture.id(name), "landed");
        assert_eq!(upstream.tip(name), fixture.tip(name));
    }

    for name in ["held", "held-at-the-gateway", "held-with-a-vote"] {
        let (then, now) = (fixture.record(name), world.push_record(fixture.id(name)));
        assert_eq!((&now["state"], upstream.tip(name)), (&json!("held"), None));
        for field in ["updates", "commits", "findings", "requirements"] {
            assert!(keeps(&then[field], &now[field]), "{field} was {:#}: {now:#}", then[field]);
        }
        world.cli(&["push", "show", fixture.id(name)]).succeeds().says("\n+");
        let approve = ["push", "approve", fixture.id(name)];
        world.gateway.cli_as(fixture.credential("reviewer-2"), &approve).succeeds();
        assert_eq!(upstream.tip(name), fixture.tip(name));
    }
    let opened = eventually_some("the requested pull request is opened", || {
        world.github.pull_requests(REPOSITORY).unwrap().pop()
    });
    assert_eq!((&*opened.title, &*opened.head), ("Migrate", "held-with-a-vote"));
    upstream.wait_until_unstaged();

    let log = export(&world.gateway);
    let last_hash = fixture.rows("audit").pop().unwrap()["hash"].as_str().unwrap();
    assert!(log.contains(last_hash), "the log goes on from the earlier release's last entry");
    verify(world, &log, &[]).succeeds();
}

#[test]
fn undelivered_webhooks_are_delivered_with_their_ids_and_bodies() {
    let fixture = Fixture::load();
    let received = Arc::new(Mutex::new(Vec::new()));
    let inbox = received.clone();
    let server = Server::start(Router::new().fallback(move |headers: HeaderMap, body: String| {
        inbox.lock().unwrap().push(json!([headers["webhook-id"].to_str().unwrap(), body]));
        async {}
    }));
    let gateway = &fixture.world.gateway;
    gateway.set("VAUBAAN_WEBHOOK_URL", &server.url);
    gateway.set("VAUBAAN_WEBHOOK_SECRET", &made_up("whsec_")).start();

    let waiting = fixture.rows("outbox");
    assert!(waiting.iter().any(|row| row["push"] == fixture.id("held")));
    for row in waiting {
        let expected = json!([row["id"], row["body"]]);
        eventually(&format!("{expected} arrives"), || received.lock().unwrap().contains(&expected));
    }
}

#[test]
fn a_waiver_an_own_branch_and_an_approval_still_count() {
    let fixture = upgraded();
    let (agent, upstream) = (agent(&fixture, "work"), fixture.world.upstream());
    let tip = agent.branch("waived").commit_file(secret::PATH, secret::value());
    agent.push("waived").succeeds();
    agent.commit_file("elsewhere.txt", secret::value());
    agent.push("waived").fails().says("(denied: ");
    assert_eq!(upstream.tip("waived"), Some(tip));

    agent.git(&["switch", "approved"]);
    agent.git(&["commit", "--amend", "--message", "Reworded"]);
    let covered = format!("under the approval of push {}", fixture.id("approved"));
    agent.push("--force approved").succeeds().says(&covered);
    assert_eq!(upstream.tip("approved"), Some(agent.head()));

    // Another mission made this branch.
    agent.push("--force main:landed").fails().says("foreign-rewrite (ask)");
    assert_eq!(upstream.tip("landed"), fixture.tip("landed"));
}

#[test]
fn earlier_landings_can_be_undone() {
    let fixture = upgraded();
    let (world, upstream) = (&fixture.world, fixture.world.upstream());
    assert_eq!(upstream.tip("forced"), fixture.tip("forced"));
    world.cli(&["push", "undo", fixture.id("forced")]).succeeds();
    assert_eq!(upstream.tip("forced"), fixture.tip("overwritten"));

    world.cli(&["mission", "undo", "undoable", "--yes"]).succeeds();
    assert_eq!(["landed", "forced", "undone"].map(|name| upstream.tip(name)), [None, None, None]);
    assert_eq!(upstream.tip("approved"), fixture.tip("approved"));
}

/// The first release lacks these names. It passes the other tests in this file.
#[test]
fn what_was_added_later_is_filled_in_for_earlier_records() {
    let fixture = upgraded();
    let waivers = fixture.world.cli_json(&["waiver", "list"]);
    let expected = json!([{
        "repository": REPOSITORY, "path": secret::PATH, "mission": "work",
        "push": fixture.id("refused"), "waived_by": "reviewer-1",
    }]);
    assert!(keeps(&expected, &waivers), "{waivers:#}");
    let hold = fixture.world.push_record(fixture.id("held-with-a-vote"));
    assert_eq!(hold["requested_pull_request"]["title"], "Migrate");
    assert_eq!(hold["update_count"], 1);
    let records = fixture.world.pushes();
    let undo = records.iter().find(|it| it["undoes"] == json!([fixture.id("undone")])).unwrap();
    assert_eq!(fixture.world.push_record(fixture.id("undone"))["undone_by"], json!([undo["id"]]));
}

#[test]
fn earlier_pushes_are_found_by_commit_and_counted() {
    let fixture = upgraded();
    let world = &fixture.world;
    let why = world.cli_json(&["why", &fixture.tip("approved").unwrap(), "--repo", REPOSITORY]);
    let voter = &fixture.record("approved")["votes"][0]["person"];
    assert_eq!(
        (&why["push"], &why["approvers"]),
        (&json!(fixture.id("approved")), &json!([voter]))
    );
    let stats = world.cli_json(&["stats", "--since", "2000-01-01"]);
    let counts = stats["pushes"].as_object().unwrap().values().map(|it| it.as_u64().unwrap());
    assert_eq!(counts.sum::<u64>() as usize, fixture.rows("pushes").len());
    let rule = &stats["rules"][0];
    assert_eq!((&rule["rule"], &rule["rejected"]), (&json!("workflows"), &json!(1)), "{stats:#}");
}

#[test]
fn earlier_landings_get_receipts_when_asked_that_say_when_they_were_signed() {
    let (before, fixture) = (jiff::Timestamp::now(), upgraded());
    let (world, approved) = (&fixture.world, fixture.record("approved"));
    // Only the two pushes that were still landing are signed unasked.
    eventually("they are signed", || receipts::kept::count(&world.gateway, "receipts") >= 2);
    let counts =
        ["receipts", "unsigned_pushes"].map(|it| receipts::kept::count(&world.gateway, it));
    assert_eq!(counts, [2, 0]);

    let statement = receipts::statement(world, fixture.id("approved"));
    let policies = fixture.rows("policies");
    let policy = policies.iter().find(|row| row["mission"] == approved["mission"]).unwrap();
    receipts::assert_says(
        &statement,
        json!({
            "updates": approved["updates"], "landed_at": approved["updated_at"],
            "approvers": ["reviewer-1"], "approvers_from_votes": true,
            "findings": [{ "rule": "workflows" }], "finding_count": 1,
            "policy": { "sha256": receipts::sha256(policy["text"].as_str().unwrap()) },
        }),
    );
    let signed_at = statement["predicate"]["signed_at"].as_str().unwrap();
    assert!(signed_at.parse::<jiff::Timestamp>().unwrap() > before);
    for name in ["approved", "forced", "landed", "undo", "undone"] {
        let [first, again] = [(); 2].map(|()| receipts::receipt(&world.gateway, fixture.id(name)));
        assert_eq!(first, again);
        let verified = receipts::verify(world, &first, &receipts::pem(&world.gateway), &[]);
        verified.succeeds().says("signed later than the landing");
    }
}

#[test]
fn earlier_audit_entries_are_found_by_person() {
    let entries = upgraded().world.cli_json(&["audit", "list", "--person", "reviewer-3"]);
    let entries = entries.as_array().unwrap();
    let about_them = entries.iter().filter(|entry| entry["concerns"] == "reviewer-3");
    let actions = Vec::from_iter(about_them.map(|entry| &entry["action"]));
    assert_eq!(actions, ["user.disabled", "token.issued", "user.added"]);
}

#[test]
fn earlier_holds_show_the_difference_of_each_ref() {
    let fixture = upgraded();
    let world = &fixture.world;
    let holds = world.cli_json(&["push", "list", "--state", "held"]);
    assert!(holds.as_array().unwrap().len() >= 2, "{holds:#}");
    for hold in holds.as_array().unwrap() {
        let shown = world.cli_json(&["push", "diff", hold["id"].as_str().unwrap()]);
        let (update, patch) = (&shown["refs"][0], &shown["patches"][0]);
        assert_eq!((&patch["path"], &patch["refs"][0]), (&hold["paths"][0], &update["ref"]));
        assert!(update["base"].is_string() && update["new_count"] == 1, "{shown:#}");
    }
}

#[test]
fn doctor_names_the_missions_that_lack_rules_and_an_earlier_hold_gets_notes() {
    let fixture = Fixture::load();
    let world = &fixture.world;
    let doctor = world.gateway.local_command(&["doctor"]).run().succeeds();
    doctor.says("vaubaan mission update work --adopt-rules");
    world.gateway.start();
    let diff = world.cli_json(&["push", "diff", fixture.id("held")]);
    assert!(diff["patches"][0]["notes"][0]["text"].is_string(), "{diff:#}");
}
