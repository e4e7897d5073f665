//! The overview's plots, and the search for a commit.

use fantoccini::key::Key;
use tests::*;

use super::{Chromium, inspect, sign_in};
use crate::{audit::execute, stats::a_week};

#[test]
#[ignore = "needs Chromium"]
fn the_overview_is_plotted_and_leads_to_who_let_a_commit_in() {
    let world = World::new();
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    browser.click("nav [href='/overview']");
    browser.shows("No pushes in this period");
    inspect(&browser, "overview-empty");

    a_week(&world);
    let spread = "UPDATE pushes SET created_at = created_at - created_at % 6 * 86400000 WHERE state = 'landed'";
    execute(&world.gateway, spread);
    browser.press_reload();
    browser.shows("payroll is always approved");
    let bars = "[...document.querySelectorAll('.timeline rect, .bar rect.landed')]";
    let are_drawn = format!(
        "{bars}.map(it => it.getBoundingClientRect()).every(it => it.width * it.height > 0)"
    );
    assert_eq!(browser.evaluate(&format!("{bars}.length > 4 && {are_drawn}")), true);
    browser.click("#outcomes summary");
    inspect(&browser, "overview");
    browser.open(&format!("{}/overview?since=2d", world.gateway.url()));
    browser.shows("a bar for each hour");
    inspect(&browser, "overview-by-hour");

    let commit = world.upstream().tip("b3").unwrap();
    browser.type_in("[name=commit]", &format!("{}{}", &commit[..7], Key::Enter));
    browser.shows("Approved by admin, for payroll.");
    inspect(&browser, "why");
    browser.click("#push");
    browser.shows("Create branch b3");
}
