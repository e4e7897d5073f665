//! Editing a shared policy, and a mission's own.

use fantoccini::key::Key;
use tests::*;

use super::{Chromium, inspect, sign_in};
use crate::shared_policies::{SQL, follower, put};

#[test]
#[ignore = "needs Chromium"]
fn a_policy_is_saved_only_after_its_difference_was_shown_and_never_over_a_newer_one() {
    let world = World::new();
    let browser = Chromium::start(&world);
    let open = |path: &str| browser.open(&format!("{}{path}", world.gateway.url()));
    let version = || world.cli_json(&["policy", "list"])[0]["version"].clone();
    let append = |text: &str| browser.type_in("#editor textarea", text);
    sign_in(&world, &browser);
    open("/policies");
    browser.type_in("#new-policy", &Key::Enter);
    browser.type_in("[name=name]", "default");
    append("# <em>Ours</em>\nprotectd = ['release']\n");
    browser.click("#check");
    browser.shows("line 3: unknown key protectd");
    browser.evaluate("document.querySelector('textarea').value = document.querySelector('textarea').value.replace('ctd', 'cted')");
    browser.click("#check");
    browser.shows("line 3: protected replaces");
    assert_eq!(version(), Value::Null);
    browser.click_twice("#save");
    browser.shows("No mission follows it");
    browser.find("#written");
    assert_eq!(version(), 1);

    open("/missions/_new");
    browser.find("[value='@default']:checked");
    inspect(&browser, "new-mission-with-a-shared-policy");
    let agent = follower(&world, "run-1", "@default");
    agent.branch("fix").write("a.sql", "drop table a").commit_file(WORKFLOW, "on: push");
    let id = agent.push("fix").fails().push_id();
    open("/policies");
    inspect(&browser, "policies");
    browser.click(".title");
    browser.click("#edit");
    append(SQL);
    browser.click("#check");
    browser.shows("Followed by 1 mission: run-1");
    browser.shows("+[rules.sql]");
    inspect(&browser, "policy-difference");
    append("approvals = 1\n");
    browser.click("#save");
    browser.shows("Nothing was saved yet");
    assert_eq!(version(), 1);
    browser.click("#save");
    browser.shows("Since version 1");
    assert_eq!(browser.evaluate("document.querySelectorAll('em').length"), 0);
    inspect(&browser, "policy");
    browser.click("#remove summary");
    browser.click("#remove button");
    browser.shows("@default is in use");
    open(&format!("/pushes/{id}"));
    browser.shows("with new findings of sql");
    browser.shows("drop table a");
    inspect(&browser, "push-judged-again");

    open("/policies/default/edit");
    append("# Mine\n");
    browser.click("#check");
    browser.find("#save");
    put(&world, "default", "extends = 'hardened'", &[]).succeeds();
    browser.click("#save");
    browser.shows("is at version 3, and your edit began at version 2");
    browser.until("document.querySelector('textarea').value.endsWith('# Mine\\n')");
    inspect(&browser, "policy-stale");
    assert_eq!(version(), 3);

    open("/missions/run-1");
    browser.click("#edit-policy");
    append("lfs = true # For the models\n");
    browser.click("#check");
    browser.shows("-lfs = false");
    browser.click("#save");
    browser.click("#written summary");
    browser.shows("# For the models");
    browser.shows("It follows @default version 3");
    inspect(&browser, "mission-with-its-own-policy");
}
