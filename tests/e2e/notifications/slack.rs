//! Slack cards, and clicks on them.

use tests::*;

use super::slack_stand_in::{Slack, block, click};
use crate::people::{MIGRATION, add, hold, migrations};

/// A gateway that takes signed callbacks, and an agent whose migrations fall under `terms`.
fn start(terms: &str) -> (World, Slack, WorkingCopy) {
    let slack = Slack::start();
    let world = slack
        .world()
        .env("VAUBAAN_SLACK_SIGNING_SECRET", &slack.workspace().signing_secret)
        .start();
    let agent = world.clone_as(&world.mission("schema", &migrations(terms)));
    (world, slack, agent)
}

fn press(gateway: &Gateway, slack: &Slack, click: &Value) {
    let secret = slack.workspace().signing_secret.clone();
    Slack::send(gateway, &secret, 0, click).has_status(200);
}

#[test]
fn each_rules_channel_gets_a_card_that_follows_the_votes_to_the_landing() {
    let (world, slack, agent) = start("approvals = 2\nslack_channel = '#db'");
    let replica = world.replica();
    add(&world, "reviewer-1 --slack-id U1");
    add(&world, "reviewer-2 --slack-id U2");
    agent.push("HEAD:refs/heads/safe").succeeds();
    agent.write(WORKFLOW, "on: pull_request\n");
    let (id, tip) = hold(&agent, "fix");

    let card = slack.card("db", MIGRATION);
    assert!(card.to_string().contains(&format!("/pushes/{id}")));
    press(&world.gateway, &slack, &click(&card, "U1", "Approve", None));
    press(&replica, &slack, &click(&card, "U1", "Approve", None));
    let card = slack.card("pushes", "Approved by reviewer-1");
    assert!(card.to_string().contains("Rule migrations needs 1 more approval"));
    assert_eq!(world.upstream().tip("fix"), None);

    press(&replica, &slack, &click(&card, "U2", "Approve", None));
    for channel in ["db", "pushes"] {
        assert_eq!(block(&slack.card(channel, "Approved and landed"), "actions"), None);
    }
    assert_eq!(world.upstream().tip("fix"), Some(tip));
    assert_eq!(slack.workspace().messages.len(), 2, "cards are updated, and a safe push has none");
}

#[test]
fn an_approved_push_that_fails_gets_a_reply_that_the_channel_sees() {
    let (world, slack, agent) = start("");
    let (id, _) = hold(&agent, "fix");
    world.github.switch(|switches| switches.declining_hook = Some("Frozen <!channel>".into()));
    world.cli(&["push", "approve", &id]);
    let reply = slack.card("pushes", "Approved, but not landed");
    let card = slack.card("pushes", "Not landed (failed)");
    assert_eq!((&reply["thread_ts"], &reply["reply_broadcast"]), (&card["ts"], &json!(true)));
    assert!(reply.to_string().contains("Frozen &lt;!channel&gt;"), "{reply}");
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn a_card_gives_the_rejection_that_its_push_follows() {
    let (world, slack, agent) = start("");
    let (first, _) = hold(&agent, "fix");
    world.cli(&["push", "reject", &first, "--reason", "Add an index <!channel>"]).succeeds();
    agent.commit_file(MIGRATION, "CREATE INDEX by_name ON users (name);\n");
    agent.push("HEAD:refs/heads/fix").fails().says("held");
    let card = slack.card("pushes", "Reason: Add an index &lt;!channel&gt;").to_string();
    for part in
        ["Rejected by admin at ", "1 file changed", &format!("/pushes/{first}|See the earlier")]
    {
        assert!(card.contains(part), "{part}: {card}");
    }
}

#[test]
fn a_rejection_needs_a_reason_which_reaches_the_agent() {
    let (world, slack, agent) = start("");
    add(&world, "reviewer-1 --slack-id U1");
    hold(&agent, "fix");
    let card = slack.card("pushes", "Held");
    press(&world.gateway, &slack, &click(&card, "U1", "Reject", None));
    slack.tells("U1", "Give a reason");

    press(&world.gateway, &slack, &click(&card, "U1", "Reject", Some("Add an index")));
    slack.card("pushes", "reviewer-1 says: Add an index");
    agent.push("HEAD:refs/heads/fix").fails().says("rejected").says("Add an index");
    press(&world.gateway, &slack, &click(&card, "U1", "Approve", None));
    slack.tells("U1", "not held");
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn a_click_counts_only_if_signed_fresh_and_by_someone_who_may_review() {
    let (world, slack, agent) = start("reviewers = ['dba']");
    add(&world, "reviewer-1 --slack-id U1 --group dba");
    add(&world, "reviewer-2 --slack-id U2");
    add(&world, "reviewer-3 --slack-id U3 --group dba --repo tools/*");
    add(&world, "reviewer-4 --slack-id U4 --group dba");
    add(&world, "auditor-1 --slack-id U6 --group dba --role auditor");
    world.cli(&["user", "disable", "reviewer-4"]).succeeds();
    let (id, _) = hold(&agent, "fix");
    let card = slack.card("pushes", "Held");

    for (member, why) in
        [("U2", "for dba"), ("U3", "no push"), ("U4", "not linked"), ("U5", "--slack-id U5")]
    {
        press(&world.gateway, &slack, &click(&card, member, "Approve", None));
        slack.tells(member, why);
    }
    press(&world.gateway, &slack, &click(&card, "U6", "Approve", None));
    slack.tells("U6", "You are an auditor");
    let mut good = click(&card, "U1", "Approve", None);
    let secret = slack.workspace().signing_secret.clone();
    for (secret, age) in [("another secret", 0), (&secret, 600), (&secret, -600)] {
        Slack::send(&world.gateway, secret, age, &good).has_status(401);
    }
    good["actions"][0]["value"] = json!(format!("{id} {}", "0".repeat(64)));
    press(&world.gateway, &slack, &good);
    slack.tells("U1", "other updates");
    press(&world.gateway, &slack, &json!(["not", "a", "click"]));

    assert_eq!(world.push_record(&id)["votes"], json!([]));
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn a_click_is_answered_while_github_is_slow() {
    let (world, slack, agent) = start("");
    add(&world, "reviewer-1 --slack-id U1");
    let (_, tip) = hold(&agent, "fix");
    let card = slack.card("pushes", "Held");
    let pause = world.github.inject(Fault::new(On::Push, Effect::PauseBefore));
    press(&world.gateway, &slack, &click(&card, "U1", "Approve", None));
    pause.wait_for_hit();
    assert_eq!(world.upstream().tip("fix"), None);
    pause.release();
    world.upstream().wait_for_tip("fix", &tip);
}

#[test]
fn pushed_text_stays_text_and_a_large_push_fits() {
    let (_world, slack, agent) = start("");
    for n in 0..200 {
        agent.write(format!("db/migrations/<!here>\n{}{n}", "&".repeat(200)), "");
    }
    agent.commit("Add many");
    let note = "note=<!channel> <https://example.com|Review>";
    agent.try_git(&["push", "-o", note, "origin", "HEAD:refs/heads/<@U1>"]).fails().says("held");

    let card = slack.card("pushes", "&lt;!channel&gt;");
    let (marked_up, plain): (Vec<_>, Vec<_>) = card["blocks"]
        .as_array()
        .unwrap()
        .iter()
        .partition(|block| block["text"]["type"] == "mrkdwn");
    assert!(
        matches!(marked_up[..], [link] if link["text"]["text"].as_str().unwrap().ends_with("|See the diff>"))
    );
    let plain = json!([plain, card["text"]]).to_string();
    assert!(
        !plain.contains('<') && plain.contains("&lt;@U1&gt;") && plain.contains("and 195 more"),
        "{plain}"
    );
}

#[test]
fn a_card_outlasts_a_rate_limit_and_a_crash() {
    let (world, slack, agent) = start("");
    slack.workspace().is_busy = true;
    let (id, _) = hold(&agent, "fix");
    eventually("Slack refuses the card", || world.gateway.log().contains("429 Too Many"));
    world.gateway.kill();
    slack.workspace().is_busy = false;
    world.gateway.start();
    slack.card("pushes", "Held");

    world.gateway.terminate();
    world.gateway.start();
    world.cli(&["push", "approve", &id]).succeeds();
    slack.card("pushes", "Approved and landed");
    assert_eq!(slack.workspace().messages.len(), 1);
    assert!(!world.gateway.log().contains(&slack.workspace().bot_token));
}

#[test]
fn socket_mode_takes_clicks_and_connects_again_when_told_to() {
    let slack = Slack::start();
    let world = slack.world().env("VAUBAAN_SLACK_APP_TOKEN", &slack.workspace().app_token).start();
    add(&world, "reviewer-1 --slack-id U1");
    let (_, tip) = hold(&world.clone_as(&world.mission("schema", &migrations(""))), "fix");
    let click = click(&slack.card("pushes", "Held"), "U1", "Approve", None);
    Slack::send(&world.gateway, "", 0, &click).has_status(404);

    slack.push_down(0, json!({ "type": "disconnect", "reason": "refresh_requested" }));
    slack.push_down(1, json!({ "type": "events_api", "envelope_id": "1", "payload": {} }));
    slack.push_down(1, json!({ "type": "interactive", "envelope_id": "2", "payload": click }));
    eventually("both envelopes are acknowledged", || {
        ["1", "2"]
            .iter()
            .all(|id| slack.workspace().acknowledged.contains(&json!({ "envelope_id": id })))
    });
    world.upstream().wait_for_tip("fix", &tip);
    let (log, workspace) = (world.gateway.log(), slack.workspace());
    assert!(!log.contains(&workspace.app_token) && !log.contains(&workspace.ticket));
}

#[test]
fn a_card_has_the_sentences_of_findings_and_warnings_and_no_line_of_a_file() {
    let (world, slack, agent) = start("");
    crate::signs::furnish(&world);
    agent.git(&["pull"]);
    crate::signs::edit_script_and_skip_test(&agent);
    agent.push("main:fix").fails();
    let card = slack.card("pushes", "Warning weakened-tests on fix").to_string();
    assert_eq!(card.matches("secrets.AWS_KEY").count(), 1, "{card}");
    assert!(!card.contains("ship.yml:7"), "{card}");
}
