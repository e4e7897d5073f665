use github_client::{SignIn, SignInConfig};
use test_backend::{Backend, Membership, Options};

use crate::fixture::assert_error;

const BACK: &str = "https://gateway.invalid/back";
const VERIFIER: &str = "0123456789-0123456789-0123456789-0123456789";

fn start() -> (Backend, SignIn) {
    let github = Backend::start(Options::default()).unwrap();
    let app = github.add_oauth_app();
    github.sign_in_as(Some("reviewer-1"));
    let config = SignInConfig {
        url: github.url().parse().unwrap(),
        api_url: None,
        client_id: app.client_id,
        client_secret: app.client_secret.into(),
        extra_roots_pem: None,
    };
    (github, SignIn::new(config).unwrap())
}

/// Plays the browser, up to the redirect that carries the code.
async fn consent(sign_in: &SignIn) -> String {
    let browser = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let page = browser.build().unwrap().get(sign_in.authorize_url(BACK, "a&b", VERIFIER));
    let answer = page.send().await.unwrap();
    let back: url::Url = answer.headers()["location"].to_str().unwrap().parse().unwrap();
    let field = |name| back.query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned();
    assert_eq!(field("state"), "a&b");
    field("code")
}

#[tokio::test]
async fn only_active_memberships_count() {
    let (github, sign_in) = start();
    github.set_membership("acme/dba", "reviewer-1", Membership::Active);
    github.set_membership("acme/admins", "reviewer-1", Membership::Pending);
    let teams = ["acme/admins", "Acme/DBA", "acme/none"].map(String::from);
    let person = sign_in.finish(BACK, &consent(&sign_in).await, VERIFIER, &teams).await.unwrap();
    assert_eq!((person.login.as_str(), person.teams), ("reviewer-1", vec!["Acme/DBA".to_owned()]));
}

#[tokio::test]
async fn a_wrong_verifier_a_used_code_and_a_bad_team_name_are_refused() {
    let (_github, sign_in) = start();
    let other = VERIFIER.replace('0', "x");
    assert_error!(sign_in.finish(BACK, &consent(&sign_in).await, &other, &[]).await, Refused);
    let code = consent(&sign_in).await;
    assert_error!(
        sign_in.finish(BACK, &code, VERIFIER, &["dba".into()]).await,
        Refused,
        "ORG/TEAM"
    );
    assert_error!(sign_in.finish(BACK, &code, VERIFIER, &[]).await, Refused, "Sign in again");
}
