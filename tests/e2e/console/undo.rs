//! The undo forms, and how an undone push looks.

use tests::*;

use super::{
    agent,
    visitor::{Visitor, Words, capture, field, link},
};

#[test]
fn a_missions_undo_starts_from_everything_and_says_what_a_time_leaves_out() {
    let world = World::new();
    let (agent, admin) = (agent(&world, "guarded"), Visitor::admin(&world));
    agent.push("fix").succeeds();
    agent.push("fix:later").succeeds();
    assert!(!admin.page("/missions/fix-ci").contains("name=\"since\" value"));
    let since = world.last_push()["updated_at"].as_str().unwrap().to_owned();
    let partial = admin.reads(&format!("/missions/fix-ci/undo?since={since}"));
    partial.says("Restore 1 ref").says("This leaves out 1 older push to 1 ref");
    let refused = admin.get("/missions/fix-ci/undo?since=1M").has_status(400);
    refused.says("minutes or months").says("value=\"1M\"");

    let preview = admin.page("/missions/fix-ci/undo?since=");
    Words::of(&preview).says("Restore 2 refs").never_says("leaves out");
    let restore = || admin.post("/missions/fix-ci/undo", &[("until", &field(&preview, "until"))]);
    restore().has_status(200).says("Restored");
    assert_eq!(["fix", "later"].map(|name| world.upstream().tip(name)), [None, None]);

    agent.push("fix").succeeds();
    restore().has_status(200).says("has already undone it");
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn an_undone_push_says_so_and_offers_no_undo() {
    let world = World::new();
    let (agent, admin) = (agent(&world, "guarded"), Visitor::admin(&world));
    agent.push("fix").succeeds();
    let path = format!("/pushes/{}", world.last_push()["id"].as_str().unwrap());
    admin.post(&format!("{path}/undo"), &[]).has_status(200);
    let undone_by = format!("Undone by{}", world.last_push()["id"].as_str().unwrap());
    admin.reads(&path).says(&undone_by).never_says("Landed").never_says("Undo this push");
    admin.reads("/pushes").says("Undone Create branch fix");
    admin.reads(&format!("{path}/undo")).says("Nothing is left to undo").never_says("Restore 1");
}

#[test]
fn a_mission_undo_restores_what_was_previewed_and_says_what_landed_later() {
    let world = World::new();
    let (agent, admin) = (agent(&world, "open"), Visitor::admin(&world));
    agent.push("fix").succeeds();
    let preview = admin.page("/missions/fix-ci/undo?since=2h");
    assert!(!preview.contains("<input name=\"since\""));
    let change = admin.page(&link(&preview, "Change how far back").unwrap());
    assert_eq!(capture(&change, "<input name=\"since\"[^>]* value=\"(\\w*)"), "2h");
    Words::of(&change).never_says("Restore");

    agent.push("fix:later").succeeds();
    let until = field(&preview, "until");
    let result = admin.post("/missions/fix-ci/undo", &[("until", &until)]);
    result.says("1 push landed after the preview, and was not undone");
    assert_eq!(["fix", "later"].map(|name| world.upstream().tip(name).is_some()), [false, true]);
    let again = world.api(Method::POST, "/missions/fix-ci/undo").json(&json!({ "until": until }));
    assert_eq!(again.call().json()["later_push_count"], 1);

    let count = "3 landed (including 1 undo and what was undone)";
    admin.reads("/missions/fix-ci").says(count);
    world.cli(&["mission", "show", "fix-ci"]).says(count);
    world.cli(&["push", "list", "--state", "undone"]).exits(2).says("Use --state landed");
}
