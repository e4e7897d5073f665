//! Pages that refresh themselves, and popovers.

use fantoccini::key::Key;
use tests::*;

use super::{Chromium, forms::held_page, inspect, sign_in};

/// Waits until the page has been answered `count` more of its polls.
fn wait_for_polls(browser: &Chromium, count: u64) {
    let polls =
        "performance.getEntriesByType('resource').filter(it => it.initiatorType == 'fetch').length";
    let before = browser.evaluate(polls).as_u64().unwrap();
    browser.until(&format!("{polls} >= {}", before + count));
}

#[test]
#[ignore = "needs Chromium"]
fn an_open_inbox_gains_and_loses_the_pause_banner() {
    let world = World::new();
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    browser.evaluate("document.querySelector('#pause-switch').isTheFirst = true");
    wait_for_polls(&browser, 2);
    assert_eq!(browser.evaluate("document.querySelector('#pause-switch').isTheFirst"), true);

    world.cli(&["pause", "--reason", "An incident"]).succeeds();
    browser.shows("All pushes are paused. An incident");
    assert_eq!(browser.evaluate("document.querySelectorAll('.popover').length"), 0);
    world.cli(&["resume"]).succeeds();
    browser.shows("Pause all pushes");
    assert_eq!(browser.evaluate("document.querySelectorAll('.paused').length"), 0);

    browser.open(&held_page(&world, "fix"));
    world.cli(&["pause"]).succeeds();
    browser.shows("All pushes are paused");
    assert_eq!(browser.errors(), [Value::Null; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_refresh_keeps_typed_text_the_focus_and_a_click_that_has_begun() {
    let world = World::new();
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    browser.click(".popover summary");
    browser.type_in(".popover [name=reason]", &format!("An ident{}", Key::Left.repeat(5)));
    // Another sign-in changes the token in the form, so the next poll replaces the form.
    let token = "document.querySelector('.popover [name=csrf]').value";
    let first = browser.evaluate(token);
    browser.in_another_tab(|| sign_in(&world, &browser));
    browser.until(&format!("{token} !== {first}"));
    browser.keys("inc");

    let button = browser.middle_of(".popover button");
    browser.mouse(&button, &["down"]);
    held_page(&world, "fix");
    wait_for_polls(&browser, 1);
    assert_eq!(browser.evaluate("document.querySelectorAll('.push-row').length"), 0);
    browser.mouse(&button, &["up"]);
    browser.shows("All pushes are paused. An incident");
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_does_not_land_on_a_button_that_has_just_moved_under_it() {
    let world = World::new();
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    // Without the space above it, the Pause button is where Resume will appear.
    browser.evaluate("document.querySelector('main').style.paddingTop = '0'");
    // The page's clock stands still, so the click comes at once however slow the machine is.
    browser.evaluate("performance.now = () => 1e9");
    world.cli(&["pause"]).succeeds();
    browser.click(".paused button");
    browser.shows("The page changed just as you clicked");
    browser.find(".paused");

    browser.evaluate("performance.now = () => 2e9");
    browser.click(".paused button");
    browser.shows("Pause all pushes");
}

#[test]
#[ignore = "needs Chromium"]
fn a_popover_closes_and_gives_back_the_focus() {
    let world = World::new();
    world.mission("fix", "guarded");
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    browser.open(&format!("{}/missions/fix", world.gateway.url()));
    let (issue, stop) = (".popover:has([action$='/keys'])", ".popover:has([action$='/stop'])");
    let open = || browser.evaluate("document.querySelectorAll('.popover[open]').length");

    browser.click(&format!("{issue} summary"));
    browser.type_in(&format!("{issue} [name=duration]"), &format!("1h{}", Key::Escape));
    browser.find(&format!("{issue}:not([open]) > summary:focus"));

    browser.click(&format!("{issue} summary"));
    browser.click("h1");
    browser.find(&format!("{issue}:not([open]) > summary:focus"));

    browser.click(&format!("{issue} summary"));
    browser.click(&format!("{stop} summary"));
    browser.find(&format!("{stop}[open]"));
    assert_eq!(open(), 1);
    inspect(&browser, "popover");

    browser.type_in(&format!("{stop} button"), &Key::Tab);
    assert_eq!(open(), 0);
}

#[test]
#[ignore = "needs Chromium"]
fn an_open_push_can_be_decided_after_a_sign_in_in_another_tab() {
    let world = World::new();
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    browser.open(&held_page(&world, "fix"));
    let token = "document.querySelector('#decision [name=csrf]').value";
    let first = browser.evaluate(token);
    browser.in_another_tab(|| sign_in(&world, &browser));
    browser.until(&format!("{token} !== {first}"));
    browser.click("#approve");
    browser.find(".state.landed");
}
