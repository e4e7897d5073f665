//! The banner about a gateway that is in trouble.

use tests::*;

use super::{Chromium, inspect, sign_in};

#[test]
#[ignore = "needs Chromium"]
fn a_refused_credential_appears_in_an_open_inbox_fits_a_phone_and_goes() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let browser = Chromium::start(&world);
    sign_in(&world, &browser);
    let words = format!("<em>Bad credentials {}", "x".repeat(80));
    let fault = world.github.inject(Fault::new(On::Git, Effect::error(401, &words)));
    agent.try_git(&["fetch"]).fails();
    browser.shows("GitHub refuses the gateway's credential.");
    browser.shows("<em>Bad credentials");
    inspect(&browser, "trouble");
    fault.release();
    agent.git(&["fetch"]);
    eventually("the banner goes", || {
        browser.evaluate("document.querySelector('.trouble')").is_null()
    });
}
