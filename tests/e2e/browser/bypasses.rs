//! The banner about open bypasses, and their page.

use tests::*;

use super::{Chromium, inspect, sign_in};
use crate::{audit::execute, bypass_records::record};

#[test]
#[ignore = "needs Chromium"]
fn a_bypass_appears_in_an_open_inbox_and_is_acknowledged_once_from_a_page_that_is_not_stale() {
    let world = World::new();
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    let tip = world.upstream().tip("main").unwrap();
    let leak = record(&world, &format!("<em>agent/{}", "long".repeat(30)), None, &tip);
    let [_, latest] = [(); 2].map(|()| record(&world, "agent/fix", Some(&tip), &"1".repeat(40)));
    browser.shows("3 moves were made around the gateway");
    browser.click(".trouble a");
    browser.shows("<em>agent/long");

    browser.click(&format!("#bypass-{latest} summary"));
    inspect(&browser, "bypasses-open");
    browser.evaluate(&format!("document.querySelector('#bypass-{latest} select').value = 'ref'"));
    browser.type_in(&format!("#bypass-{latest} [name=note]"), "A fix by <b>hand");
    browser.click_twice(&format!("#bypass-{latest} form button"));
    browser.shows("1 move was made around the gateway");

    let again = format!(
        "UPDATE bypasses SET report = 9, leaked_credential = 1, actor = 'app[bot]' WHERE id = '{leak}'"
    );
    execute(&world.gateway, &again);
    browser.click(&format!("#bypass-{leak} summary"));
    browser.click(&format!("#bypass-{leak} form button"));
    browser.shows("Nothing was acknowledged");
    browser.errors();
    browser.click("#back");
    browser.shows("Leaked credential");
    browser.open(&format!("{}/bypasses", world.gateway.url()));
    browser.shows("A fix by <b>hand");
    inspect(&browser, "bypasses");

    world.cli(&["bypass", "acknowledge", &leak]).succeeds();
    browser.click(&format!("#bypass-{leak} summary"));
    browser.type_in(&format!("#bypass-{leak} [name=note]"), "Too late");
    browser.click(&format!("#bypass-{leak} form button"));
    browser.shows("already acknowledged, by admin");
    browser.errors();
    let entries = world.api(Method::GET, "/audit?action=bypass.acknowledged").call().json();
    assert_eq!(entries.as_array().unwrap().len(), 3);
}
