//! The page of a push, as it changes under a reviewer's eyes and hands.

use fantoccini::key::Key;
use tests::*;

use super::{Chromium, RISKY_WORKFLOW, inspect, sign_in};
use crate::people::{self, add, migrations};

fn open(world: &World, id: &str) -> Chromium {
    let browser = Chromium::start(world);
    sign_in(world, &browser);
    browser.open(&format!("{}/pushes/{id}", world.gateway.url()));
    browser
}

const OFFERS_APPROVAL: &str = "document.querySelector('#approve').checkVisibility()";

#[test]
#[ignore = "needs Chromium"]
fn an_open_page_gains_the_votes_and_the_outcome_and_keeps_the_typed_reason() {
    let world = World::new();
    let [first, second] = ["reviewer-1", "reviewer-2"].map(|name| add(&world, name));
    let policy = migrations("reviewers = ['reviewer-1', 'reviewer-2']\napprovals = 2");
    let (id, _) = people::hold(&world.clone_as(&world.mission("schema", &policy)), "fix");
    let browser = open(&world, &id);
    browser.type_in("textarea", "Half a thought");
    world.gateway.cli_as(&first, &["push", "approve", &id, "--reason", "Fine by me"]).succeeds();
    browser.shows("1 of 2, waits for reviewer-2");
    browser.shows("Fine by me");
    assert_eq!(browser.evaluate("document.querySelector('textarea').value"), "Half a thought");
    inspect(&browser, "half-approved");
    world.gateway.cli_as(&second, &["push", "reject", &id, "--reason", "Not today"]).succeeds();
    browser.shows("reviewer-2 says: Not today");
    browser.shows("Rules that fired");
    assert_eq!(browser.evaluate("document.querySelector('#decision').checkVisibility()"), false);
}

#[test]
#[ignore = "needs Chromium"]
fn an_open_page_offers_the_receipt_once_the_push_has_landed() {
    let world = World::new();
    let (id, _) = people::hold(&world.clone_as(&world.mission("schema", &migrations(""))), "fix");
    let browser = open(&world, &id);
    assert_eq!(browser.evaluate("document.querySelectorAll('#receipt a').length"), 0);
    world.cli(&["push", "approve", &id]).succeeds();
    browser.shows("Download the receipt");
    browser.click_twice("#receipt a");
    let file = world.sandbox.path().join(format!("home/Downloads/receipt-{id}.json"));
    let expected = crate::receipts::receipt(&world.gateway, &id);
    eventually("it is saved", || std::fs::read_to_string(&file).is_ok_and(|it| it == expected));
    inspect(&browser, "receipt");
}

#[test]
#[ignore = "needs Chromium"]
fn an_open_page_withdraws_its_approval_when_the_pull_request_changes() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("fix-ci", "guarded"));
    agent.branch("fix").commit_file(WORKFLOW, RISKY_WORKFLOW);
    let browser = open(&world, &agent.push("-o pr fix").fails().push_id());
    assert_eq!(browser.evaluate(OFFERS_APPROVAL), true);
    agent.push("-o pr.title=Other fix").fails();
    browser.shows("The agent has changed its pull request");
    assert_eq!(browser.evaluate(OFFERS_APPROVAL), false);
}

#[test]
#[ignore = "needs Chromium"]
fn a_flagged_diff_that_fails_to_load_takes_the_approval_away_until_it_loads() {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "1s").start();
    let agent = world.clone_as(&world.mission("fix-ci", "guarded"));
    agent.branch("fix").commit_file("AGENTS.md", "First.\n");
    agent.commit_file("AGENTS.md", "Second.\n");
    let browser = open(&world, &agent.push("fix").fails().push_id());
    world.github.inject(Fault::new(On::Fetch, Effect::server_error(503)));
    browser.click(".versions .more");
    browser.shows("The diff could not be loaded");
    assert_eq!(browser.evaluate(OFFERS_APPROVAL), false);
    browser.find("#troubles .trouble");
    world.github.clear_faults();
    browser.click(".unread a");
    browser.find(".versions .diff");
    // By keyboard, since the buttons move when the banner about GitHub goes.
    browser.type_in("#approve", &Key::Enter);
    browser.find(".state.landed");
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
#[ignore = "needs Chromium"]
fn refs_tags_renames_and_long_lines_fit_a_phone() {
    let world = World::new();
    let person = world.person();
    let numbers = String::from_iter((0..12_000).map(|n| format!("{n}\n")));
    let long = |word| format!("{0}{word} {0}\n", "many words ".repeat(4000));
    person.write("numbers.txt", &numbers).commit_file("AGENTS.md", long("never"));
    person.push("main").succeeds();
    person.commit_file("draft.txt", "draft\n");
    person.push("HEAD:refs/heads/draft").succeeds();

    let agent = world.clone_as(&world.mission("release", "guarded"));
    agent.git(&["mv", WORKFLOW, ".github/workflows/test.yml"]);
    agent.remove("numbers.txt").write("CLAUDE.md", b"caf\xE9\n").write("AGENTS.md", long("always"));
    agent.commit_file("data/numbers.txt", numbers.replace("11500\n", "many\n"));
    agent.git(&["tag", "--annotate", "v1", "--message", "First release\n\nWith notes."]);
    let browser = open(&world, &agent.push("main v1 :draft").fails().says("held").push_id());
    browser.click("#files .more");
    browser.shows("11501");
    inspect(&browser, "several-refs");
    browser.emulate(375, 800, "light");
    let overflows =
        "[...document.querySelectorAll('td.no')].some(it => it.scrollWidth > it.clientWidth)";
    assert_eq!(browser.evaluate(overflows), false);
    let wraps = "[...document.querySelectorAll('#files td.no')].some(it => it.offsetHeight > 25)";
    assert_eq!(browser.evaluate(wraps), false);
}

#[test]
#[ignore = "needs Chromium"]
fn the_lines_since_a_rejection_open_in_place() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("fix-ci", "guarded"));
    agent.branch("fix").write("notes.txt", "Notes.\n").commit_file(WORKFLOW, RISKY_WORKFLOW);
    let first = agent.push("fix").fails().push_id();
    world.cli(&["push", "reject", &first, "--reason", "It needs no write access."]).succeeds();
    agent.commit_file(WORKFLOW, RISKY_WORKFLOW.replace("write-all", "read-all"));
    agent.push("fix").fails();
    agent.commit_file("README.md", "# app\nIt has CI.\n");
    let browser = open(&world, &agent.push("fix").fails().push_id());
    browser.shows("It needs no write access.");
    browser.click_twice(".earlier:last-child > a.more");
    browser.shows("The earlier push did not change this file.");
    assert_eq!(browser.evaluate("document.querySelectorAll('#since .file').length"), 2);
    assert_eq!(browser.evaluate(OFFERS_APPROVAL), true);
    inspect(&browser, "earlier-pushes");
}
