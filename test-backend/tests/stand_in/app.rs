//! GitHub Apps.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use test_backend::Permissions;

use crate::support::*;

#[test]
fn only_a_valid_jwt_finds_the_installation() {
    let Fixture { github, .. } = Fixture::new();
    let (app, mut impostor) =
        (github.install_app(Permissions::all()), github.install_app(Permissions::all()));
    impostor.id = app.id;
    let find =
        |token: &str| send(rest(&github, Method::GET, "/repos/acme/app/installation", token));
    assert_eq!(find(&jwt(&app, 540)).json["id"], app.installation_id);
    for token in [jwt(&app, 900), jwt(&app, -1), jwt(&impostor, 540), github.token()] {
        assert_eq!(find(&token).status, 401);
    }
}

#[test]
fn tokens_are_narrowed_and_expire() {
    let fixture = Fixture::new();
    let github = &fixture.github;
    github.create_repository("acme/other", "main").unwrap();
    let app = github.install_app(Permissions::all().without("workflows"));
    let path = format!("/app/installations/{}/access_tokens", app.installation_id);
    let mint = |body| send(rest(github, Method::POST, &path, &jwt(&app, 540)).json(&body));
    let token = |body| mint(body).json["token"].as_str().unwrap().to_string();
    let status = |repository: &str, token: &str| {
        send(rest(github, Method::GET, &format!("/repos/{repository}"), token)).status
    };

    let too_much = mint(json!({ "permissions": { "workflows": "write" } }));
    assert_eq!(
        too_much.refusal(),
        (422, "The permissions requested are not granted to this installation.")
    );
    assert_eq!(mint(json!({ "repositories": ["absent"] })).status, 422);
    let narrow = token(json!({ "repositories": ["app"], "permissions": { "contents": "read" } }));
    assert_eq!((status(APP, &narrow), status("acme/other", &narrow)), (200, 404));
    fixture.git_fails(&format!("push {} main:new", github.remote(APP, &narrow)), &["403"]);
    let pulls = send(rest(github, Method::GET, "/repos/acme/app/pulls", &narrow));
    assert_eq!(pulls.refusal(), (403, "Resource not accessible by integration"));

    github.expire_app_tokens();
    assert_eq!((status(APP, &narrow), status(APP, &token(json!({})))), (401, 200));
    github.switch(|switches| switches.app_token_lag = Duration::from_secs(600));
    assert_eq!(status(APP, &token(json!({}))), 401);
    github.switch(|switches| {
        (switches.app_token_lag, switches.app_token_lifetime) = Default::default()
    });
    assert_eq!(status(APP, &token(json!({}))), 401);
}
