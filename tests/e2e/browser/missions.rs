//! A mission from its creation to its undo.

use fantoccini::key::Key;
use tests::*;

use super::{Chromium, inspect, sign_in};

#[test]
#[ignore = "needs Chromium"]
fn a_mission_is_created_with_a_confirmed_policy_found_and_undone() {
    let world = World::new();
    let browser = Chromium::start(&world);
    let open = |path: &str| browser.open(&format!("{}{path}", world.gateway.url()));
    let value =
        |selector: &str| browser.evaluate(&format!("document.querySelector('{selector}').value"));
    sign_in(&world, &browser);
    open("/missions");
    browser.type_in(".skip", &Key::Enter);
    let first_stop = "document.querySelector('main :is(a, button, input, select)').id";
    assert_eq!(browser.evaluate(first_stop), "new-mission");
    browser.type_in("#new-mission", &Key::Enter);

    let policy = "\n\nprotected = ['release']\n";
    browser.type_in("#new [name=name]", "upgrades");
    browser.type_in("#new [name=repositories]", "acme/*");
    browser.type_in("#new textarea", policy);
    browser.click("#new [value=hardened]");
    browser.click("#new button");
    browser.shows("Empty the box to use hardened");
    assert_eq!(value("#new textarea"), policy);
    browser.click("#new [value=own]");
    browser.click("#new button");
    browser.shows("line 3: protected replaces");
    browser.shows("The policy guards nothing");
    inspect(&browser, "confirming-a-policy");
    assert_eq!(world.cli_json(&["mission", "list"]), json!([]));
    browser.click("#warnings input");
    browser.click("#new button");
    browser.shows("Replace REPO");
    inspect(&browser, "key-with-warnings");

    let command = browser.evaluate("document.querySelector('#clone pre').textContent");
    let url = command.as_str().unwrap().replace("git clone ", "").replace("REPO", "app");
    let agent = world.clone_from(&url, &[]);
    agent.push("main:a main:b").succeeds();
    agent.push("main:c").succeeds();
    open("/missions");
    browser.type_in("[name=search]", &format!("GRADE{}", Key::Enter));
    browser.shows("1 mission found");
    inspect(&browser, "missions-found");
    browser.click(".title");
    browser.shows("2 landed");
    browser.click("#issue summary");
    browser.type_in("#issue [name=duration]", &format!("1M{}", Key::Enter));
    browser.shows("minutes or months");
    assert_eq!(value("#issue[open] [name=duration]"), "1M");
    inspect(&browser, "bad-duration");

    open("/missions/upgrades");
    let since = world.last_push()["updated_at"].as_str().unwrap().to_owned();
    browser.type_in("#undo input", &format!("{since}{}", Key::Enter));
    browser.shows("This leaves out 1 older push to 2 refs");
    inspect(&browser, "undo-leaving-out");
    let person = world.person();
    let theirs = person.commit("Theirs");
    person.push("main:b").succeeds();
    browser.click("#left-out a");
    browser.shows("Restore 2 refs");
    browser.click("main .danger");
    browser.find(".state.restored");
    assert_eq!(["a", "b", "c"].map(|name| world.upstream().tip(name)), [None, Some(theirs), None]);

    open("/missions/upgrades");
    browser.shows("Partly undone");
    inspect(&browser, "mission-undone");
    browser.click(".push-row:last-child .title");
    browser.shows("Undo the rest");
    inspect(&browser, "partly-undone");
}
