//! The hourly quota of REST requests.

use reqwest::Method;
use test_backend::Permissions;

use crate::support::*;

/// The status, and the limit, remaining and used requests in the headers.
fn quota(answer: &Answer) -> (u16, [u64; 3]) {
    let number = |name| answer.header(&format!("x-ratelimit-{name}")).parse().unwrap();
    (answer.status, ["limit", "remaining", "used"].map(number))
}

#[test]
fn by_default_requests_are_counted_against_a_limit_too_high_to_reach() {
    let (status, [limit, remaining, used]) = quota(&Fixture::new().get(""));
    assert_eq!((status, remaining, used), (200, limit - 1, 1));
    assert!(limit >= 1_000_000_000);
}

#[test]
fn a_spent_quota_refuses_rest_requests_until_a_new_hour_starts() {
    let fixture = Fixture::new();
    fixture.github.set_rest_quota(2);
    assert_eq!(quota(&fixture.get("")), (200, [2, 1, 1]));
    assert_eq!(quota(&fixture.get("/pulls/9")), (404, [2, 0, 2]));
    let refused = fixture.get("");
    assert_eq!(quota(&refused), (403, [2, 0, 2]));
    assert_eq!(refused.refusal().1, "API rate limit exceeded.");

    let status = send(rest(&fixture.github, Method::GET, "/rate_limit", &fixture.github.token()));
    assert_eq!(quota(&status), (200, [2, 0, 2]));
    assert_eq!(status.json["resources"]["core"]["used"], 2);
    assert!(fixture.git("ls-remote origin").contains(&fixture.root));

    fixture.github.set_rest_quota(2);
    let renewed = fixture.get("");
    assert_eq!(quota(&renewed), (200, [2, 1, 1]));
    let reset = |answer: &Answer| answer.header("x-ratelimit-reset").parse::<i64>().unwrap();
    assert!(reset(&renewed) > reset(&refused));
    assert!((3500..3700).contains(&(reset(&renewed) - jiff::Timestamp::now().as_second())));
}

#[test]
fn the_tokens_of_one_user_or_installation_share_a_quota() {
    let fixture = Fixture::new();
    let github = &fixture.github;
    let app = github.install_app(Permissions::all());
    github.set_rest_quota(1);
    let mint = || {
        let path = format!("/app/installations/{}/access_tokens", app.installation_id);
        let minted = send(rest(github, Method::POST, &path, &jwt(&app, 60)));
        minted.json["token"].as_str().unwrap().to_owned()
    };
    let personal = |login| github.add_token(login, Permissions::all());
    let statuses = [personal("ann"), personal("ann"), personal("bob"), mint(), mint()]
        .map(|token| send(rest(github, Method::GET, &format!("/repos/{APP}"), &token)).status);
    assert_eq!(statuses, [200, 403, 200, 200, 403]);
}
