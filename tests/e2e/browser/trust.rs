//! A template's trust, written, shown, kept and removed.

use tests::*;

use super::{Chromium, inspect, sign_in};
use crate::workloads::issuer::Issuer;

#[test]
#[ignore = "needs Chromium"]
fn a_trust_is_written_in_the_console_and_a_workloads_mission_shows_its_claims() {
    let (world, issuer) = (World::new(), Issuer::start());
    let browser = Chromium::start(&world);
    let open = |path: &str| browser.open(&format!("{}{path}", world.gateway.url()));
    let set = |name: &str, text: &str| {
        browser
            .evaluate(&format!("document.querySelector('[name={name}]').value = {}", json!(text)))
    };
    sign_in(&world, &browser);
    open("/templates/_new");
    browser.type_in("#new [name=name]", "agents");
    browser.type_in("#new [name=repositories]", "{claims.repository}");
    set("trust", "issuer = 'https://id.example.com'\njwks_file = 'keys.json'\n[claims]\n");
    browser.click("#new button");
    browser.shows("The console cannot read a jwks_file");
    set("trust_keys", &issuer.key_set().to_string());
    browser.click("#new button");
    browser.shows("would accept every workload");
    browser.type_in("#new [name=trust]", "workflow = ['<b>Agent</b>', 'Other']");
    browser.click("#new button");
    browser.shows("<b>Agent</b> or Other");
    browser.shows("1 key, stored");
    inspect(&browser, "template-with-trust");

    let trust = || world.cli_json(&["template", "show", "agents"])["trust"].clone();
    let before = trust();
    set("max_active", "5");
    browser.click("#settings button");
    browser.shows("Version 2");
    assert_eq!(trust(), before);

    let claims = json!({ "iss": "https://id.example.com", "workflow": "<b>Agent</b>" });
    let request = world.gateway.request(Method::POST, "/api/v1/templates/agents/exchange");
    request.bearer_auth(issuer.actions_token(&world, claims)).call().has_status(201);
    open("/missions");
    inspect(&browser, "workloads-missions");
    browser.click(".title");
    browser.shows("workflow=<b>Agent</b>");
    inspect(&browser, "workloads-mission");

    open("/templates/agents");
    let file = issuer.trust_file(&world, "sub = 'changed'");
    let changed = world.cli_json(&["template", "update", "agents", "--trust", &file]);
    set("repositories", "acme/*");
    browser.click("#settings button");
    browser.shows("has changed template agents meanwhile");
    browser.click("#settings button");
    browser.shows("Version 4");
    assert_eq!(trust(), changed["trust"]);
    set("trust", "");
    browser.click("#settings button");
    browser.shows("Version 5");
    assert_eq!(trust(), Value::Null);
}
