//! Double clicks, reloads, second tabs and sign-ins that end.

use fantoccini::key::Key;
use tests::*;

use super::{Chromium, inspect, sign_in};
use crate::people::add;

/// Pushes a workflow change, and gives the address that git printed for it.
pub(super) fn held_page(world: &World, mission: &str) -> String {
    let agent = world.clone_as(&world.mission(mission, "guarded"));
    agent.commit_file(WORKFLOW, "on: pull_request_target\n");
    let pushed = agent.push(&format!("HEAD:refs/heads/{mission}")).fails();
    let page = format!("{}/pushes/{}", world.gateway.url(), pushed.push_id());
    pushed.says(&page);
    page
}

fn has_reason(browser: &Chromium, reason: &str) {
    browser.until(&format!("document.querySelector('#decision textarea').value === {reason:?}"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_double_click_and_a_reload_show_the_one_key_and_approve_once() {
    let world = World::new();
    let (browser, page) = (Chromium::start(&world), held_page(&world, "fix"));
    sign_in(&world, &browser);
    browser.open(&format!("{}/missions/_new", world.gateway.url()));
    browser.type_in("#new [name=name]", "docs");
    browser.type_in("#new [name=repositories]", "acme/app");
    browser.click_twice("#new button.primary");
    browser.shows("This form was sent more than once");
    let key = || browser.evaluate("document.querySelector('#key pre').textContent");
    let first = key();
    browser.press_reload();
    assert_eq!(key(), first);
    assert_eq!(world.cli_json(&["key", "list", "--mission", "docs"]).as_array().unwrap().len(), 1);
    inspect(&browser, "repeated");

    browser.open(&page);
    browser.click_twice("#approve");
    browser.find(".state.landed");
    assert_eq!(browser.evaluate("location.origin + location.pathname"), page);
    inspect(&browser, "approved-twice");
}

#[test]
#[ignore = "needs Chromium"]
fn going_back_to_a_draft_that_was_sent_does_not_offer_it_again() {
    let world = World::new();
    let browser = Chromium::start(&world);
    add(&world, "dba");
    let sign_in =
        || browser.open(world.cli_json(&["login", "--user", "dba"])["url"].as_str().unwrap());
    sign_in();
    browser.open(&format!("{}/tokens", world.gateway.url()));
    for change in ["disable", "enable"] {
        world.cli(&["user", change, "dba"]).succeeds();
    }
    browser.click("#issue button");
    browser.shows("Sign in to vaubaan");
    sign_in();
    browser.shows("filled in again");
    browser.click("#issue button");
    browser.shows("Copy it now");
    browser.evaluate("history.back()");
    browser.until("location.search.includes('draft') && document.querySelector('#issue') && !document.querySelector('.notice')");
}

#[test]
#[ignore = "needs Chromium"]
fn the_link_that_git_printed_opens_in_both_tabs_after_a_sign_in() {
    let world = World::new();
    let (browser, page) = (Chromium::start(&world), held_page(&world, "fix"));
    browser.open(&page);
    browser.shows("Sign in to vaubaan");
    browser.in_another_tab(|| {
        sign_in(&world, &browser);
        assert_eq!(browser.evaluate("location.href"), page);
    });
    browser.find("#decision");
    assert_eq!(browser.evaluate("location.href"), page);
}

#[test]
#[ignore = "needs Chromium"]
fn a_reason_outlasts_a_change_of_layout_and_the_end_of_a_sign_in() {
    let world = World::new();
    let (browser, page) = (Chromium::start(&world), held_page(&world, "fix"));
    add(&world, "reviewer-1");
    let link = || world.cli_json(&["login", "--user", "reviewer-1"])["url"].take();
    browser.open(link().as_str().unwrap());
    browser.open(&page);
    browser.type_in("#decision textarea", "Too <b>wide");
    browser.click(".switch a[href*=split]");
    browser.find(".switch a[href*=split][aria-current]");
    has_reason(&browser, "Too <b>wide");

    world.cli(&["user", "disable", "reviewer-1"]).succeeds();
    browser.shows("Your sign-in has ended");
    inspect(&browser, "ended");
    browser.click("#reject");
    browser.shows("Nothing was recorded");
    browser.shows("Too <b>wide");
    inspect(&browser, "unrecorded");

    world.cli(&["user", "enable", "reviewer-1"]).succeeds();
    browser.in_another_tab(|| {
        browser.open(link().as_str().unwrap());
        has_reason(&browser, "Too <b>wide");
    });
    has_reason(&browser, "Too <b>wide");
    browser.find(".switch a[href*=split][aria-current]");
    inspect(&browser, "given-back");
    browser.click("#reject");
    browser.find(".state.rejected");
    browser.shows("Too <b>wide");
}

#[test]
#[ignore = "needs Chromium"]
fn a_stale_tab_keeps_its_text_and_can_sign_out() {
    let world = World::new();
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    browser.open(&format!("{}/people", world.gateway.url()));
    browser.in_another_tab(|| sign_in(&world, &browser));
    browser.type_in("#new [name=name]", &format!("dba{}", Key::Enter));
    browser.shows("Nothing was recorded");
    inspect(&browser, "stale");
    browser.click("#back");
    browser.find("#new [name=name][value=dba]");

    browser.in_another_tab(|| sign_in(&world, &browser));
    browser.click(".viewer button");
    browser.shows("You are still signed in");
    inspect(&browser, "sign-out");
    browser.click("#sign-out button");
    browser.shows("Sign in to vaubaan");
}
