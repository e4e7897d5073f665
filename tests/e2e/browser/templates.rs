//! A template from its creation to its removal, and a launcher's mission from it.

use tests::*;

use super::{Chromium, inspect, sign_in};

#[test]
#[ignore = "needs Chromium"]
fn a_template_is_created_changed_used_by_its_launcher_and_removed() {
    let world = World::new();
    let browser = Chromium::start(&world);
    let open = |path: &str| browser.open(&format!("{}{path}", world.gateway.url()));
    sign_in(&world, &browser);
    open("/templates");
    browser.click("#new-template");
    for (name, typed) in [
        ("name", "ci"),
        ("repositories", "acme/*"),
        ("launchers", "runner"),
        ("policy", "open"),
        ("policy_text", "extends = 'guarded'\n"),
        ("expires", "8h"),
        ("labels", "team='<em>Web apps'"),
    ] {
        browser.type_in(&format!("#new [name={name}]"), typed);
    }
    browser.click("#new button");
    browser.shows("Empty one of the two");
    inspect(&browser, "new-template");
    browser.evaluate("document.querySelector('#new [name=policy]').value = ''");
    browser.click("#new button");
    browser.shows("Nobody is named runner yet");
    browser.shows("team=<em>Web apps");

    world.cli(&["template", "update", "ci", "--max-active", "50"]).succeeds();
    browser.type_in("#settings [name=repositories]", " tools/lint");
    browser.click("#settings button");
    browser.shows("has changed template ci meanwhile");
    inspect(&browser, "stale-template");
    browser.click("#settings button");
    browser.shows("acme/*, tools/lint");
    browser.shows("0 of at most 50");

    crate::people::add(&world, "runner --role launcher");
    browser.open(world.cli_json(&["login", "--user", "runner"])["url"].as_str().unwrap());
    open("/templates");
    inspect(&browser, "templates");
    browser.click(".title");
    browser.type_in("#launch [name=name]", "run-412");
    browser.type_in("#launch [name=repositories]", "acme/app.wiki");
    browser.click("#launch button");
    browser.shows("acme/app.wiki is outside template ci");
    inspect(&browser, "launchers-template");
    browser.evaluate("document.querySelector('#launch [name=repositories]').value = 'acme/app'");
    browser.click("#launch button");
    browser.shows("A new key for run-412");
    browser.evaluate("location.reload()");
    browser.shows("nothing was done again");
    open("/missions");
    inspect(&browser, "launchers-missions");
    browser.click(".title");
    browser.click("#finish summary");
    browser.click("#finish button");
    browser.find(".state.finished");
    inspect(&browser, "launchers-mission");

    sign_in(&world, &browser);
    open("/templates/ci");
    browser.click("#remove summary");
    browser.click("#remove button");
    browser.shows("No templates yet");
}
