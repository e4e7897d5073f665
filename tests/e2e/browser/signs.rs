//! Evidence, warnings, the table of packages, and adopting new rules.

use tests::*;

use super::{Chromium, RISKY_WORKFLOW, inspect, sign_in};
use crate::signs::{
    LOCK, NPM, SCRIPT, adoption::earlier_mission, edit_script_and_skip_test, furnish, lock,
};

#[test]
#[ignore = "needs Chromium"]
fn evidence_leads_to_its_diff_and_fits_a_phone() {
    let world = World::new();
    furnish(&world);
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let names = ["<em>marked", "a", "b", "c", &"long-name-".repeat(12)];
    let new = names.iter().map(|name| (*name, "1.0.0", NPM));
    let moved = [("left", "1.0.0", "other.example.net"), ("right", "1.1.0", NPM)];
    agent.write(LOCK, lock(&Vec::from_iter(new.chain(moved)))).write(WORKFLOW, RISKY_WORKFLOW);
    let tip = edit_script_and_skip_test(&agent);
    let id = agent.push("main:fix").fails().push_id();

    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    browser.open(&format!("{}/pushes/{id}", world.gateway.url()));
    browser.shows("Packages: 5 added, 1 removed, 2 moved.");
    browser.click("#warnings .further summary");
    browser.shows("<em>marked");
    assert_eq!(browser.evaluate("document.querySelectorAll('em').length"), 0);
    inspect(&browser, "signs");
    browser.click("#rules .to-diff");
    assert_eq!(
        browser.evaluate("document.querySelector(':target .file-name').textContent"),
        SCRIPT
    );
    browser.press_reload();
    browser.click_twice("#approve");
    browser.find(".state.landed");
    browser.find("#warnings .evidence");
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
#[ignore = "needs Chromium"]
fn new_rules_are_adopted_once_by_a_double_click_and_a_reload() {
    let world = World::new();
    earlier_mission(&world);
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    browser.open(&format!("{}/missions/old", world.gateway.url()));
    browser.shows("has gained rules");
    inspect(&browser, "new-rules");
    browser.click_twice("#additions .primary");
    browser.shows("version 2");
    browser.press_reload();
    browser.shows("version 2");
    assert_eq!(browser.evaluate("document.querySelector('#additions')"), Value::Null);
    assert_eq!(world.cli_json(&["mission", "show", "old"])["policy_version"], 2);
}
