//! The pages of `vaubaan github connect`.

use tests::*;

use super::{Chromium, inspect};
use crate::connect::{address, connect, unconnected};

#[test]
#[ignore = "needs Chromium"]
fn an_app_is_made_and_installed_through_reloads_and_a_double_click() {
    let world = unconnected();
    let browser = Chromium::start(&world);
    let mut run = connect(&world, &["--org", "acme", "--name", "\"><em>Ours & 'all'"]).start();
    let start = address(&mut run, "/start/");
    browser.open(&format!("{start}x"));
    browser.shows("There is no such page.");
    inspect(&browser, "connect-missing");
    browser.open(&start);
    browser.press_reload();
    browser.shows("contents: write");
    assert_eq!(browser.evaluate("document.querySelectorAll('em').length"), 0);
    inspect(&browser, "connect-create");
    browser.click_twice("button");
    browser.shows("em-ours-all is made");
    browser.press_reload();
    browser.shows("em-ours-all is made");
    inspect(&browser, "connect-install");
    browser.click("a.button");
    browser.click("button");
    run.wait().succeeds().says("em-ours-all is installed on acme");
}

#[test]
#[ignore = "needs Chromium"]
fn the_address_that_needs_no_server_posts_the_manifest() {
    let world = unconnected();
    let browser = Chromium::start(&world);
    let mut run = connect(&world, &["--org", "acme"]).start();
    browser.open(&address(&mut run, "data:text/html"));
    inspect(&browser, "connect-alone");
    browser.click("button");
    browser.shows("vaubaan-acme is made");
}
