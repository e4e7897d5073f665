//! The page of a repository's lock.

use fantoccini::key::Key;

use super::{Chromium, inspect, sign_in};
use crate::lock::{apply, world_without_administration};

#[test]
#[ignore = "needs Chromium"]
fn the_lock_is_shown_and_its_ruleset_printed() {
    let world = world_without_administration();
    world.gateway.start();
    world.mission("fix", "guarded");
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    browser.open(&format!("{}/missions/fix", world.gateway.url()));
    inspect(&browser, "lock-link");
    browser.click("#lock");
    browser.shows("There is no lock");
    browser.type_in("[name=branches]", &format!("agent/**, <em>{}", Key::Enter));
    browser.shows("refs/heads/agent/**/*");
    browser.shows("Creates the lock for agent/**, <em>.");
    inspect(&browser, "lock-plan");

    apply(&world, "agent/**,<em>").succeeds();
    browser.press_reload();
    browser.shows("A lock is in force for agent/**, <em>.");
    browser.click_twice(".filters button");
    browser.shows("The lock has these branches already.");
    inspect(&browser, "lock");
    assert_eq!(browser.evaluate("document.querySelectorAll('em').length"), 0);
}
