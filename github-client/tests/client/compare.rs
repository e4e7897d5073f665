use std::time::Duration;

use github_client::Comparison;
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
