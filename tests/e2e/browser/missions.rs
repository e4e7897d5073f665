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

#[test]
#[ignore = "needs Chromium"]
fn a_labelled_mission_is_created_followed_by_its_labels_and_finished() {
    let world = World::new();
    let browser = Chromium::start(&world);
    let open = |path: &str| browser.open(&format!("{}{path}", world.gateway.url()));
    world.mission("other", "guarded");
    sign_in(&world, &browser);
    open("/missions/_new");
    browser.type_in("#new [name=name]", "run-412");
    browser.type_in("#new [name=repositories]", REPOSITORY);
    let workflow = "workflow=acme/agents/.github/workflows/run.yml@refs/heads/main";
    browser
        .type_in("#new [name=labels]", &format!("ticket=APP-12 {workflow} team=\"<b>Web</b> apps"));
    browser.click("#new button");
    browser.shows("A quote in the labels is not closed");
    browser.type_in("#new [name=labels]", &format!("{}\"{}", Key::End, Key::Enter));
    browser.find("#clone");
    let command = browser.evaluate("document.querySelector('#clone pre').textContent");
    let agent = world.clone_from(&command.as_str().unwrap().replace("git clone ", ""), &[]);
    agent.branch("fix").commit_file(WORKFLOW, "on: push");
    let id = agent.push("fix").fails().push_id();

    open("/");
    browser.shows("team=<b>Web</b> apps");
    inspect(&browser, "inbox-with-labels");
    open(&format!("/pushes/{id}"));
    inspect(&browser, "push-with-labels");
    browser.click(".labels .tag");
    browser.find(".push-row");
    inspect(&browser, "pushes-with-a-label");
    open("/missions");
    browser.click(".labels .tag");
    browser.shows("1 mission found");
    inspect(&browser, "missions-with-a-label");
    browser.click(".title");
    browser.click("#finish summary");
    inspect(&browser, "finishing-a-mission");
    browser.click("#finish button");
    browser.find(".state.finished");
    assert_eq!(world.push_record(&id)["state"], "held");
}
