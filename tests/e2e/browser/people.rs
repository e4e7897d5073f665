//! People, their tokens and the audit log.

use fantoccini::key::Key;
use tests::*;

use super::{Chromium, inspect, sign_in};
use crate::people::add;

#[test]
#[ignore = "needs Chromium"]
fn a_stale_form_is_refused_and_a_person_is_let_back_in() {
    let world = World::new();
    add(&world, "dba");
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    browser.open(&format!("{}/people/dba", world.gateway.url()));
    world.cli(&["user", "update", "dba", "--repo", "acme/app"]).succeeds();
    browser.type_in("[name=repositories]", &format!("tools/*{}", Key::Enter));
    browser.shows("Changed meanwhile to: acme/app");
    inspect(&browser, "person-conflict");
    browser.click("#settings button");
    browser.shows("Saved. dba is a reviewer.");
    assert_eq!(world.cli_json(&["user", "show", "dba"])["repositories"], json!(["tools/*"]));

    browser.click("#disable summary");
    browser.click("#disable button");
    browser.click("#enable button");
    browser.shows("dba is enabled");
    inspect(&browser, "person-enabled");
    browser.click("#new-link button");
    browser.find("#link");
    inspect(&browser, "person-link");
    browser
        .open(browser.evaluate("document.querySelector('#link pre').innerText").as_str().unwrap());

    browser.click(".viewer a");
    browser.click("#issue button");
    browser.shows("and it expires at");
    browser.click(".popover summary");
    browser.shows("It is your only token.");
    inspect(&browser, "token-revoking");
    browser.click(".popover button");
    browser.shows("Your only token is revoked");
    inspect(&browser, "token-revoked");
}

#[test]
#[ignore = "needs Chromium"]
fn an_auditor_filters_a_log_of_long_names_on_a_phone() {
    let world = World::new();
    let long = "w".repeat(100);
    let token = add(&world, &format!("{long} --role auditor"));
    world.mission(&long, "guarded");
    let browser = Chromium::start(&world);
    let link = world.gateway.cli_as(&token, &["login", "--json"]).succeeds().json();
    browser.open(link["url"].as_str().unwrap());
    browser.click("nav [href='/audit']");
    browser.shows("mission.created");
    inspect(&browser, "audit-long-names");
    assert_eq!(browser.evaluate("document.querySelector('[name=person]').list.options.length"), 2);

    browser.type_in("[name=person]", "WWW");
    browser.type_in("[name=since]", &format!("lately{}", Key::Enter));
    browser.shows("is not a date");
    assert_eq!(browser.evaluate("document.querySelector('[name=person]').value"), "WWW");
    inspect(&browser, "audit-bad-filter");
    for (name, path) in [("people", "/people"), ("person", &format!("/people/{long}"))] {
        browser.open(&format!("{}{path}", world.gateway.url()));
        inspect(&browser, &format!("{name}-as-auditor"));
    }
}
