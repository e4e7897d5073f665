//! Signing in, and teams.

use std::collections::HashMap;

use reqwest::Method;
use test_backend::{Backend, Membership, Options};

use crate::support::*;

/// The example of RFC 7636, appendix B.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

#[test]
fn a_code_is_good_once_and_only_with_its_verifier() {
    let github = Backend::start(Options::default()).unwrap();
    let app = github.add_oauth_app();
    let authorize = || -> HashMap<String, String> {
        let query =
            format!("state=s&scope=read:org&code_challenge={CHALLENGE}&code_challenge_method=S256");
        let url =
            format!("{}/login/oauth/authorize?client_id={}&{query}", github.url(), app.client_id);
        let answer = send(request(Method::GET, &url).query(&[("redirect_uri", github.url())]));
        url::Url::parse(answer.header("location")).unwrap().query_pairs().into_owned().collect()
    };
    let exchange = |code: &str, secret: &str, verifier: &str, accept: &str| {
        let form = [
            ("client_id", &*app.client_id),
            ("client_secret", secret),
            ("code", code),
            ("code_verifier", verifier),
        ];
        let post = request(Method::POST, &format!("{}/login/oauth/access_token", github.url()));
        send(post.header("accept", accept).form(&form))
    };
    assert_eq!(authorize()["error"], "access_denied");
    github.sign_in_as(Some("reviewer-1"));
    let (back, secret) = (authorize(), &app.client_secret);
    assert_eq!(back["state"], "s");
    assert!(
        exchange(&back["code"], "wrong", VERIFIER, "*/*")
            .text
            .starts_with("error=incorrect_client_credentials")
    );
    assert!(
        exchange(&authorize()["code"], secret, "wrong", "*/*")
            .text
            .starts_with("error=bad_verification_code")
    );
    let granted = exchange(&back["code"], secret, VERIFIER, "application/json").json;
    assert_eq!(
        exchange(&back["code"], secret, VERIFIER, "application/json").json["error"],
        "bad_verification_code"
    );

    let get = |path: &str| {
        send(rest(&github, Method::GET, path, granted["access_token"].as_str().unwrap()))
    };
    assert_eq!(get("/user").json["login"], "reviewer-1");
    let membership = || get("/orgs/acme/teams/dba/memberships/reviewer-1");
    assert_eq!(membership().status, 404);
    github.set_membership("acme/dba", "reviewer-1", Membership::Pending);
    assert_eq!(membership().json["state"], "pending");
}
