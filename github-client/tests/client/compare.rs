use std::time::Duration;

use github_client::{CompareError, Comparison};
use test_backend::{Effect, Fault, On};

use crate::fixture::*;

#[tokio::test]
async fn a_staged_rename_is_listed_under_both_names_in_one_request() {
    let f = Fixture::new();
    f.git(&["mv", "README", "MOVED"]);
    let commits = vec![f.commit(&[]), f.commit(&[("src/é.rs", "")])];
    f.stage(commits[1]).await;
    let seen = f.repository.compare(f.base, commits[1]).await.unwrap();
    let paths = ["README", "MOVED", "src/é.rs"].map(String::from).into();
    assert_eq!(seen, Comparison::Listed { merge_base: f.base, commits, paths, cut: false });
    assert_eq!(f.requests(On::Api).len(), 1);
}

#[tokio::test]
async fn three_hundred_files_count_as_cut() {
    let f = Fixture::new();
    let names: Vec<_> = (0..301).map(|n| n.to_string()).collect();
    let tip = f.commit(&Vec::from_iter(names.iter().map(|name| (name.as_str(), "same"))));
    f.stage(tip).await;
    let seen = f.repository.compare(f.base, tip).await.unwrap();
    assert!(matches!(seen, Comparison::Listed { cut: true, paths, .. } if paths.len() == 300));
}

#[tokio::test]
async fn lag_and_load_after_a_push_are_waited_out() {
    let f = Fixture::new();
    f.github.switch(|switches| switches.api_lag = Duration::from_millis(500));
    f.once(On::Compare, Effect::DiffUnavailable);
    let tip = f.commit(&[("a", "a")]);
    f.stage(tip).await;
    let seen = f.repository.compare(f.base, tip).await.unwrap();
    assert!(matches!(seen, Comparison::Listed { commits, .. } if commits == [tip]));
}

#[tokio::test]
async fn what_cannot_be_answered_by_nature_is_not_retried() {
    let f = Fixture::new();
    f.git(&["switch", "--orphan=apart"]);
    let unrelated = f.commit(&[("a", "a")]);
    f.stage(unrelated).await;
    f.once(On::Compare, Effect::DiffTooSlow);
    f.once(On::Compare, Effect::error(409, "Git Repository is empty."));
    for words in ["taking too long", "is empty", "No common ancestor"] {
        let seen = f.repository.compare(f.base, unrelated).await.unwrap();
        assert!(matches!(&seen, Comparison::Unanswerable(why) if why.contains(words)), "{seen:?}");
    }
    assert_eq!(f.requests(On::Compare).len(), 3);
}

#[tokio::test]
async fn an_unknown_commit_or_a_garbled_answer_is_unavailable_never_unanswerable() {
    let f = Fixture::new().impatient();
    assert_error!(f.repository.compare(f.base, f.commit(&[])).await, Unavailable, "404");
    f.github.inject(Fault::new(On::Compare, answer(200, &[], "{}")));
    assert_error!(f.repository.compare(f.base, f.base).await, Unavailable, "could not be read");
}

#[tokio::test]
async fn a_failure_of_one_diff_is_told_from_an_outage() {
    let f = Fixture::new().impatient();
    let tip = f.commit(&[("a", "a")]);
    let compare = || f.repository.compare_and_diagnose(f.base, tip);
    assert!(matches!(compare().await, Err(CompareError::Other(_))), "the commit is unknown");
    f.stage(tip).await;
    let slow_page = Effect::error(503, "This page is taking too long to load.");
    for effect in
        [Effect::server_error(502), slow_page, Effect::DiffUnavailable, Effect::DropAnswer]
    {
        let fault = Fault::new(On::Compare, effect);
        f.github.inject(fault.clone().path_contains(&tip.to_string()));
        assert!(matches!(compare().await, Err(CompareError::ThisDiff(_))), "{fault:?}");
        f.github.inject(fault.clone());
        assert!(matches!(compare().await, Err(CompareError::Other(_))), "{fault:?}");
        f.github.clear_faults();
    }
}

#[tokio::test]
async fn an_outage_that_ends_with_the_retries_is_not_blamed_on_the_diff() {
    let f = Fixture::new();
    let credentials = token(&f.github.token());
    let f = f.using(credentials, Duration::ZERO);
    f.once(On::Compare, Effect::server_error(502));
    let seen = f.repository.compare_and_diagnose(f.base, f.base).await;
    assert!(matches!(seen, Ok(Comparison::Listed { .. })), "{seen:?}");
}
