//! Pruning in the console, and the pages of what was pruned or archived.

use fantoccini::key::Key;
use tests::*;

use super::{Chromium, a_days_work, inspect, sign_in};

#[test]
#[ignore = "needs Chromium"]
fn pushes_are_pruned_once_and_their_pages_say_so() {
    let world = World::new();
    let pushes = a_days_work(&world);
    world.cli(&["audit", "archive", "old.jsonl", "--before", "now"]).succeeds();
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    let open = |path: &str| browser.open(&format!("{}{path}", world.gateway.url()));
    open("/audit");
    browser.shows("have been moved to archive files");
    inspect(&browser, "audit-archived");
    browser.click("#retention");
    browser.type_in("[name=before]", &format!("<em>{}", Key::Enter));
    browser.shows("\"<em>\" is not a date");
    browser.errors();
    open("/retention");
    inspect(&browser, "retention");
    browser.type_in("[name=before]", &format!("now{}", Key::Enter));
    browser.shows("Would prune");
    inspect(&browser, "retention-preview");
    browser.click_twice("#confirm");
    browser.shows("Pruned ");
    browser.press_reload();
    browser.shows("Pruned ");
    inspect(&browser, "retention-done");
    let entries = world.cli_json(&["audit", "list", "--action", "database.pruned"]);
    assert_eq!(entries.as_array().unwrap().len(), 1);

    let pruned = pushes.iter().filter(|(_, id)| world.push_record(id)["pruned_at"].is_string());
    let inspected = pruned.inspect(|(name, id)| {
        open(&format!("/pushes/{id}"));
        browser.shows("The details of this push were pruned");
        inspect(&browser, &format!("pruned-{name}"));
    });
    assert!(inspected.count() >= 3);
}
