//! What a push's page says of its commit statuses.

use tests::*;

use super::{Chromium, inspect, sign_in};
use crate::commit_statuses::with_statuses;

#[test]
#[ignore = "needs Chromium"]
fn githubs_refusal_of_a_status_is_shown_as_text_and_fits_a_phone() {
    let world = with_statuses().start();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let words = format!("<em>Not accessible {}", "x".repeat(80));
    world
        .github
        .inject(Fault::new(On::Api, Effect::error(403, &words)).path_contains("/statuses/"));
    let script = "for n in $(seq 7); do git commit -q --allow-empty -m $n; git branch fix-$n; done";
    agent.shell(script).succeeds();
    agent.push("refs/heads/fix-*:refs/heads/fix-*").succeeds();
    eventually("a try fails", || world.last_push()["commit_statuses"][0]["error"].is_string());
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    browser.open(world.last_push()["url"].as_str().unwrap());
    browser.shows("<em>Not accessible");
    browser.shows("And 2 more");
    inspect(&browser, "commit-statuses");
}
