use std::time::Duration;

use futures_util::future::join_all;
use github_client::{Client, Config, Credentials, ProbeResult, PushReport};
use test_backend::{On, Permissions};

use crate::fixture::*;

fn last_token(f: &Fixture) -> String {
    f.requests(On::Git).pop().unwrap().token.unwrap()
}

#[tokio::test]
async fn a_burst_mints_one_token_good_only_for_reading_one_repository() {
    let f = Fixture::new().with_app(Permissions::all());
    f.github.create_repository("acme/other", "main").unwrap();
    let reads = join_all((0..8).map(|_| f.repository.refs(&[MAIN]))).await;
    assert!(reads.iter().all(Result::is_ok), "{reads:?}");
    assert_eq!(f.requests(On::AccessToken).len(), 1);

    let minted = token(&last_token(&f));
    let f = f.using(minted, PATIENCE);
    assert_error!(f.repository.push(f.branching("a")).await, Refused, "403");
    assert_error!(f.other("acme/other").refs(&[]).await, Refused, "404");
}

#[tokio::test]
async fn a_token_that_ends_early_is_minted_again() {
    let f = Fixture::new().with_app(Permissions::all());
    assert_accepted(f.repository.push(f.branching("a")).await);
    f.github.expire_app_tokens();
    let tip = f.commit(&[("big", &incompressible_text(600_000))]);
    assert_accepted(f.repository.push(f.creating("refs/heads/b", tip)).await);
    assert_eq!((f.upstream("refs/heads/b"), f.requests(On::AccessToken).len()), (Some(tip), 2));
}

#[tokio::test]
async fn a_token_is_renewed_before_github_would_refuse_it() {
    let f = Fixture::new().with_app(Permissions::all());
    f.github.switch(|switches| switches.app_token_lifetime = Duration::from_secs(4));
    f.repository.refs(&[]).await.unwrap();
    tokio::time::sleep(Duration::from_millis(2600)).await;
    f.repository.refs(&[]).await.unwrap();
    assert_eq!((f.requests(On::AccessToken).len(), f.requests(On::Git).len()), (2, 2));
}

#[tokio::test]
async fn a_new_tokens_lag_is_waited_out() {
    let f = Fixture::new().with_app(Permissions::all());
    f.github.switch(|switches| switches.app_token_lag = Duration::from_millis(500));
    assert_accepted(f.repository.push(f.branching("a")).await);
    assert_eq!(f.requests(On::AccessToken).len(), 1);
}

#[tokio::test]
async fn workflows_are_asked_for_only_when_granted() {
    let f = Fixture::new().with_app(Permissions::all().without("workflows"));
    assert_accepted(f.repository.push(f.branching("a")).await);
    let tip = f.commit(&[(".github/workflows/ci.yml", "on: push")]);
    let report = f.repository.push(f.creating("refs/heads/ci", tip)).await.unwrap();
    assert!(matches!(report, PushReport::Declined { transient: false, .. }), "{report:?}");

    let f = f.with_app(Permissions::all());
    assert_accepted(f.repository.push(f.creating("refs/heads/ci", tip)).await);
}

#[tokio::test]
async fn what_the_installation_lacks_is_named() {
    let f = Fixture::new().with_app(Permissions::read_only().only(&[NAME]));
    f.github.create_repository("acme/other", "main").unwrap();
    assert_error!(f.other("acme/other").refs(&[]).await, Refused, "not installed on acme/other");
    assert_error!(f.repository.push(f.branching("a")).await, Refused, "write access to Contents");
}

#[tokio::test]
async fn an_app_without_issues_and_actions_pushes_and_hears_what_a_tool_lacks() {
    let f = Fixture::new().with_app(Permissions::all().without("issues").without("actions"));
    assert_accepted(f.repository.push(f.branching("a")).await);
    assert_error!(f.repository.issue(1).await, Refused, "read access to Issues");
    assert_error!(f.repository.job(1).await, Refused, "read access to Actions");
    assert_error!(f.repository.rerun_failed_jobs(1).await, Refused, "write access to Actions");
    assert!(f.client.troubles().is_empty());
    let probes = f.repository.probe_access(true).await;
    let warned = probes.iter().filter(|probe| probe.result == ProbeResult::Warning);
    assert_eq!(Vec::from_iter(warned.map(|probe| probe.check)), ["issues", "job-logs", "reruns"]);
}

#[tokio::test]
async fn a_renamed_repository_still_gets_its_token() {
    let f = Fixture::new().with_app(Permissions::all());
    f.github.rename_repository(NAME, "acme/renamed").unwrap();
    assert_eq!(f.repository.refs(&[MAIN]).await.unwrap().refs[MAIN].id, f.base);
}

#[test]
fn bad_settings_are_refused_before_any_request() {
    let config = |credentials, extra_roots_pem| {
        let url = "http://git.invalid".parse().unwrap();
        Config { url, api_url: None, credentials, extra_roots_pem, patience: PATIENCE }
    };
    let app = Credentials::App { id: "1".into(), key_pem: "not a key".into() };
    assert_error!(Client::new(config(app, None)), Refused, "VAUBAAN_GITHUB_APP_KEY_FILE");
    let roots = Some(b"not a certificate".to_vec());
    assert_error!(Client::new(config(token("made-up"), roots)), Refused, "VAUBAAN_EXTRA_ROOTS");
}
