use futures_util::future::join_all;
use github_client::{LfsObject, LfsOperation, NewPullRequest, Repository};
use test_backend::{Effect, Fault, On, Permissions};

use crate::fixture::*;

const RESERVED: &str = "kept for checking pushes. Try again in 3";

fn quota(repository: &Repository) -> Option<(u64, u64)> {
    repository.rate_limit().map(|rate_limit| (rate_limit.limit, rate_limit.remaining))
}

#[tokio::test]
async fn a_token_has_one_quota_for_all_repositories() {
    let f = Fixture::new();
    f.github.set_rest_quota(10);
    f.repository.refs(&[]).await.unwrap();
    assert_eq!(quota(&f.repository), None);
    f.repository.compare(f.base, f.base).await.unwrap();
    assert_eq!(quota(&f.other("else/where")), Some((10, 9)));
    assert_error!(f.repository.pull_request(9).await, Missing);
    assert_eq!(quota(&f.repository), Some((10, 8)));
}

#[tokio::test]
async fn an_app_has_a_quota_for_each_owner_which_minting_does_not_use() {
    let f = Fixture::new().with_app(Permissions::all());
    f.github.set_rest_quota(10);
    f.repository.compare(f.base, f.base).await.unwrap();
    assert_eq!(quota(&f.other("acme/other")), Some((10, 9)));
    assert_eq!((quota(&f.other("else/where")), f.repository.rest_requests()), (None, 1));
}

#[tokio::test]
async fn a_late_answer_does_not_raise_what_remains() {
    let f = Fixture::new();
    f.github.set_rest_quota(10);
    let pause = f.once(On::Compare, Effect::PauseAfter);
    let (late, ()) = tokio::join!(f.repository.compare(f.base, f.base), async {
        wait_for_hit(&pause).await;
        f.repository.compare(f.base, f.base).await.unwrap();
        pause.release();
    });
    late.unwrap();
    assert_eq!(quota(&f.repository), Some((10, 8)));
}

#[tokio::test]
async fn a_reserve_stops_only_the_rest_requests_of_its_own_handle() {
    let f = Fixture::new();
    f.github.set_rest_quota(4);
    let limited = f.repository.leaving_reserve(50);
    for _ in 0..2 {
        limited.compare(f.base, f.base).await.unwrap();
    }
    assert_error!(limited.clone().compare(f.base, f.base).await, Unavailable, RESERVED);
    assert_eq!((f.requests(On::Api).len(), limited.rest_requests()), (2, 2));

    assert_accepted(limited.push(f.branching("a")).await);
    let object = LfsObject { oid: "a".repeat(64), size: 1 };
    limited.lfs_batch(LfsOperation::Upload, &[object]).await.unwrap();
    f.repository.compare(f.base, f.base).await.unwrap();
    assert_eq!((limited.rest_requests(), f.repository.rest_requests()), (2, 1));
}

#[tokio::test]
async fn a_burst_does_not_reach_into_the_reserve() {
    let f = Fixture::new();
    f.github.set_rest_quota(10);
    f.repository.compare(f.base, f.base).await.unwrap();
    let limited = f.repository.leaving_reserve(50);
    let results = join_all((0..20).map(|_| limited.compare(f.base, f.base))).await;
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 4);
    assert_eq!(quota(&limited), Some((10, 5)));
}

#[tokio::test]
async fn the_reserve_is_checked_before_each_page() {
    let f = Fixture::new();
    let tip = f.commit(&[("a", "a")]);
    assert_accepted(f.repository.push(f.creating("refs/heads/fix", tip)).await);
    let [head, base, title, body] = ["fix", "main", "Fix it", ""].map(String::from);
    let new = NewPullRequest { head, base, title, body, draft: false };
    f.repository.open_pull_request(&new).await.unwrap();
    (0..301).for_each(|_| f.github.add_review(NAME, 1, "ann", "COMMENTED", "+1").unwrap());
    f.github.set_rest_quota(4);
    let limited = f.repository.leaving_reserve(50);
    assert_error!(limited.pull_request_comments(1).await, Unavailable, RESERVED);
    assert_eq!((limited.rest_requests(), quota(&limited)), (2, Some((4, 2))));
}

#[tokio::test]
async fn the_reserve_is_checked_before_each_retry() {
    let f = Fixture::new();
    f.github.set_rest_quota(4);
    let limited = f.repository.leaving_reserve(50);
    // Compare is retried for as long as GitHub does not know the commit.
    assert_error!(limited.compare(f.base, [7; 20].into()).await, Unavailable, RESERVED);
    assert_eq!(f.requests(On::Compare).len(), 2);
}

#[tokio::test]
async fn clones_share_a_count_that_includes_retries_and_redirects() {
    let f = Fixture::new();
    f.github.rename_repository(NAME, "acme/renamed").unwrap();
    f.github.inject(Fault::new(On::Compare, Effect::server_error(502)).times(1));
    f.repository.clone().compare(f.base, f.base).await.unwrap();
    assert_eq!((f.repository.rest_requests(), f.requests(On::Api).len()), (3, 3));
    assert_eq!(f.other(NAME).rest_requests(), 0);
    assert_eq!(f.repository.leaving_reserve(0).rest_requests(), 0);
}
