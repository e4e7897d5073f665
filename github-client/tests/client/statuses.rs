//! Posting commit statuses.

use github_client::{Error, ProbeResult, SuccessStatus};
use test_backend::{Effect, On, Permissions};

use crate::fixture::*;

fn status(description: &str) -> SuccessStatus<'_> {
    SuccessStatus { context: "gateway", description, target_url: "https://git.example.com/a" }
}

#[tokio::test]
async fn a_description_is_made_to_fit_and_the_status_is_read_back() {
    let f = Fixture::new().with_app(Permissions::all());
    f.repository.post_status(f.base, status(&"é🚀".repeat(100))).await.unwrap();
    let check = f.repository.checks(f.base).await.unwrap().checks.remove(0);
    assert_eq!((&*check.name, &*check.state), ("gateway", "success"));
    assert_eq!(check.summary, Some("é\u{fffd}".repeat(70)));
    assert_eq!(check.url.as_deref(), Some("https://git.example.com/a"));
}

#[tokio::test]
async fn failures_are_told_apart_and_cost_one_request_each() {
    let f = Fixture::new();
    let unknown = f.repository.post_status(f.commit(&[("a", "a")]), status("")).await;
    assert!(matches!(unknown, Err(Error::Missing(_))), "{unknown:?}");
    f.once(On::Api, Effect::StatusAfterWork(502));
    let lost = f.repository.post_status(f.base, status("")).await;
    assert!(matches!(lost, Err(Error::Lost(_))), "{lost:?}");
    f.github.switch(|switches| switches.max_creations_per_minute = Some(1));
    let limited = f.repository.post_status(f.base, status("")).await;
    assert!(matches!(limited, Err(Error::Unavailable(_))), "{limited:?}");
    assert_eq!((f.requests(On::Api).len(), f.github.statuses(NAME).unwrap().len()), (3, 1));
}

#[tokio::test]
async fn the_probe_names_a_missing_permission_and_posts_nothing() {
    for with in [Fixture::with_token, Fixture::with_app] {
        let f = with(Fixture::new(), Permissions::all());
        assert_eq!(f.repository.probe_statuses().await.result, ProbeResult::Ok);
        assert_eq!(f.github.statuses(NAME).unwrap(), []);
        let probe = with(Fixture::new(), Permissions::read_only());
        let probe = probe.repository.probe_statuses().await;
        assert_eq!(probe.result, ProbeResult::Failed);
        assert!(probe.detail.contains("write access to Commit statuses"), "{probe:?}");
    }
}
