//! Slack and the webhook hear of bypasses.

use std::collections::BTreeSet;

use tests::*;

use super::{slack_stand_in::Slack, webhooks};
use crate::people::{MIGRATION, hold, migrations};

/// Has the gateway watch `agent/**` from now on, and waits for its first look at `acme/app`.
fn watch(world: &World, agent: &WorkingCopy) {
    world.github.set_rest_quota(1_000_000);
    world
        .gateway
        .set("VAUBAAN_WATCH_BRANCHES", "agent/**")
        .set("VAUBAAN_WATCH_EVERY", "200ms")
        .restart();
    agent.push("HEAD:refs/heads/agent/own").succeeds();
}

#[test]
fn the_webhook_of_a_bypass_is_tried_again_under_one_id() {
    let (world, receiver, agent) = webhooks::start();
    watch(&world, &agent);
    receiver.inbox().is_down = true;
    let person = world.person();
    let tip = person.commit_file("a", "a");
    person.push("HEAD:refs/heads/agent/own").succeeds();
    let seen =
        |all: &[(String, Value)]| all.iter().find(|it| it.1["type"] == "bypass.seen").cloned();
    let refused = eventually_some("a try fails", || seen(&receiver.inbox().refused));
    receiver.inbox().is_down = false;
    assert_eq!(eventually_some("a try succeeds", || seen(&receiver.inbox().taken)), refused);
    let (data, listed) = (&refused.1["data"], world.cli_json(&["bypass", "list"]));
    assert_eq!(
        (&data["id"], &data["old"], &data["new"]),
        (&listed[0]["id"], &json!(agent.head()), &json!(tip))
    );
}

#[test]
fn many_bypasses_are_a_few_slack_messages_that_count_them_all() {
    const BRANCHES: usize = 120;
    let slack = Slack::start();
    let world = slack.world().start();
    let agent = world.clone_as(&world.mission("schema", &migrations("")));
    watch(&world, &agent);
    let person = world.person();
    let tip = person.commit_file("a", "a");
    person.push("HEAD:refs/heads/agent/<!channel>").succeeds();
    let message = slack.card("pushes", "acme/app: agent/&lt;!channel&gt; was created").to_string();
    assert!(message.contains("/bypasses|") && !message.contains("<!channel>"), "{message}");

    slack.workspace().is_busy = true;
    let refspecs = Vec::from_iter((0..BRANCHES).map(|n| format!("{tip}:refs/heads/agent/{n}")));
    person.push(&refspecs.join(" ")).succeeds();
    eventually("all are listed", || {
        let listed = world.cli_json(&["bypass", "list"]);
        let names = listed.as_array().unwrap().iter().map(|it| it["ref"].to_string());
        BTreeSet::from_iter(names).len() == BRANCHES + 1
    });
    slack.workspace().is_busy = false;
    slack.card("pushes", &format!("{BRANCHES} moves went around it"));
    hold(&agent, "fix");
    slack.card("pushes", MIGRATION);
    assert_eq!(slack.workspace().messages.len(), 3);
}
