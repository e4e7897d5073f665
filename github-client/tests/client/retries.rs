use std::time::Duration;

use test_backend::{Backend, Effect, Fault, On, Options};

use crate::fixture::*;

#[tokio::test]
async fn reads_are_retried_after_transient_faults() {
    let f = Fixture::new();
    for effect in [Effect::server_error(503), Effect::DropRequest, Effect::CutAnswer(20)] {
        f.once(On::LsRefs, effect);
    }
    assert_eq!(f.repository.refs(&[MAIN]).await.unwrap().refs[MAIN].id, f.base);
    let stats = f.client.stats();
    assert_eq!((stats.requests, stats.retries, stats.rate_limit_waits), (4, 3, 0));
}

#[tokio::test]
async fn a_server_error_inside_a_reads_answer_is_retried() {
    let f = Fixture::new();
    let fault = f.once(On::LsRefs, answer(200, &[], "001dERR Internal Server Error"));
    assert_eq!(f.repository.refs(&[MAIN]).await.unwrap().refs[MAIN].id, f.base);
    assert_eq!(fault.hits(), 1);
}

#[tokio::test]
async fn an_outage_is_reported_in_githubs_words_without_the_credential() {
    let f = Fixture::new().impatient();
    let words = format!("Unicorn for {}", f.github.token());
    f.github.inject(Fault::new(On::Any, Effect::error(503, &words)));
    assert_error!(f.repository.refs(&[]).await, Unavailable, "503: Unicorn for [credential]");
}

#[tokio::test]
async fn a_push_that_never_connected_is_unavailable_not_lost() {
    // A socket that is bound but not listening refuses connections, and keeps its port ours.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    let repository =
        |patience| connect(&url, token("made-up"), patience).repository(&NAME.parse().unwrap());
    let push = moving(MAIN, None, Some([1; 20].into()));
    let pushed = repository(Duration::from_millis(200)).push(push).await;
    assert_error!(pushed, Unavailable, "could not be reached");
    // A read gives up long before its patience; this test would otherwise run for a day.
    let read = repository(Duration::from_secs(86_400)).refs(&[]).await;
    assert_error!(read, Unavailable, "could not be reached");
}

#[tokio::test]
async fn both_kinds_of_rate_limit_are_waited_out() {
    let f = Fixture::new();
    let second = Duration::from_secs(1);
    f.once(On::Compare, Effect::RateLimit(second));
    f.once(On::Compare, Effect::SecondaryRateLimit(second));
    f.repository.compare(f.base, f.base).await.unwrap();
    assert_eq!((f.requests(On::Compare).len(), f.client.stats().rate_limit_waits), (3, 2));
}

#[tokio::test]
async fn a_long_rate_limit_stops_every_api_call_but_not_git() {
    let f = Fixture::new();
    f.once(On::Compare, Effect::RateLimit(Duration::from_secs(600)));
    assert_error!(f.repository.compare(f.base, f.base).await, Unavailable, "rate limit");
    assert_error!(f.other("acme/other").checks(f.base).await, Unavailable, "rate limit");
    assert_eq!(f.requests(On::Api).len(), 1);
    f.repository.refs(&[]).await.unwrap();
}

#[tokio::test]
async fn a_bad_token_and_an_unknown_repository_are_refused_at_once() {
    let f = Fixture::new();
    assert_error!(f.other("acme/none").refs(&[]).await, Refused, "no repository acme/none");
    f.github.revoke_token(&f.github.token());
    assert_error!(f.repository.refs(&[]).await, Refused, "gateway's own credential", "operator");
    assert_eq!(f.requests(On::Any).len(), 2);
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_not_followed() {
    let (f, elsewhere) = (Fixture::new(), Backend::start(Options::default()).unwrap());
    let target = format!("{}/acme/app.git/git-upload-pack?signature=hidden", elsewhere.url());
    f.github.inject(Fault::new(On::Any, answer(307, &[("location", &target)], "")));
    let error = f.repository.refs(&[]).await.unwrap_err().to_string();
    assert!(error.contains("another host") && !error.contains("hidden"), "{error}");
    assert_error!(f.repository.push(f.branching("a")).await, Refused, "another host");
    assert_error!(f.repository.compare(f.base, f.base).await, Refused, "another host");
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_redirect_loop_ends() {
    let f = Fixture::new();
    let back = [("location", "/acme/app.git/git-upload-pack")];
    f.github.inject(Fault::new(On::Any, answer(307, &back, "")));
    assert_error!(f.repository.refs(&[]).await, Refused, "more than 5 times");
}
