use github_client::{CommentKind, NewPullRequest, PullRequestState};
use test_backend::{Effect, On, Permissions};

use crate::fixture::*;

/// An App, so that each call is shown to work with its own narrow token.
async fn with_branch() -> (Fixture, NewPullRequest) {
    let f = Fixture::new().with_app(Permissions::all());
    let tip = f.commit(&[("a", "a")]);
    assert_accepted(f.repository.push(f.creating("refs/heads/fix/é&1", tip)).await);
    let [head, base, title, body] = ["fix/é&1", "main", "Fix it", "Why"].map(String::from);
    (f, NewPullRequest { head, base, title, body, draft: true })
}

#[tokio::test]
async fn a_pull_request_is_opened_once_even_if_the_answer_is_lost() {
    let (f, new) = with_branch().await;
    assert_eq!(f.repository.find_pull_request(&new.head).await.unwrap(), None);
    let lost = test_backend::Fault::new(On::Api, Effect::DropAnswer).path_contains("/pulls");
    f.github.inject(lost.times(1));
    let pull = f.repository.open_pull_request(&new).await.unwrap();
    assert_eq!((pull.number, pull.head_id, pull.draft), (1, f.id("HEAD"), true));
    assert_eq!(pull.url, format!("{}/pull/1", f.client.web_url(f.repository.name())));
    assert_eq!(f.repository.open_pull_request(&new).await.unwrap(), pull);
    assert_eq!(f.repository.pull_request(1).await.unwrap(), pull);
    assert_eq!(f.github.pull_requests(NAME).unwrap().len(), 1);

    f.github.close_pull_request(NAME, 1).unwrap();
    let found = f.repository.find_pull_request(&new.head).await.unwrap().unwrap();
    assert_eq!(found.state, PullRequestState::Closed);
    assert_eq!(serde_json::json!(found)["head_id"], f.id("HEAD").to_string());
}

#[tokio::test]
async fn what_cannot_be_opened_or_found_is_explained() {
    let (f, new) = with_branch().await;
    let no_base = NewPullRequest { base: "none".into(), ..new.clone() };
    assert_error!(f.repository.open_pull_request(&no_base).await, Refused, "base is invalid");
    let foreign = NewPullRequest { head: "fork:fix".into(), ..new };
    assert_error!(f.repository.open_pull_request(&foreign).await, Refused, "this repository");
    assert_error!(f.repository.pull_request(9).await, Missing, "no pull request 9");
    assert_error!(f.repository.pull_request_comments(9).await, Missing);
}

#[tokio::test]
async fn check_runs_and_statuses_come_as_one_list() {
    let (f, _) = with_branch().await;
    let tip = f.id("HEAD").to_string();
    f.github.set_check_run(NAME, &tip, "test", Some("failure"), "2 failed").unwrap();
    f.github.set_check_run(NAME, &tip, "lint", None, "running").unwrap();
    f.github.set_status(NAME, &tip, "deploy", "success", "live").unwrap();
    let checks = f.repository.checks(f.id("HEAD")).await.unwrap().checks.into_iter();
    let mut seen: Vec<_> =
        checks.map(|c| format!("{} {} {}", c.name, c.state, c.summary.unwrap())).collect();
    seen.sort();
    assert_eq!(seen, ["deploy success live", "lint pending running", "test failure 2 failed"]);
}

#[tokio::test]
async fn a_branch_and_a_commit_that_the_api_does_not_know_yet_are_waited_for() {
    let (f, new) = with_branch().await;
    let tip = f.commit(&[("b", "b")]);
    f.github.switch(|switches| switches.api_lag = std::time::Duration::from_secs(1));
    assert_accepted(f.repository.push(f.creating("refs/heads/late", tip)).await);
    let new = NewPullRequest { head: "late".into(), ..new };
    let (pull, checks) =
        tokio::join!(f.repository.open_pull_request(&new), f.repository.checks(tip));
    assert_eq!((pull.unwrap().head_id, checks.unwrap().unread), (tip, Vec::new()));

    let retries = f.client.stats().retries;
    let absent = NewPullRequest { head: "lat".into(), ..new };
    assert_error!(f.repository.open_pull_request(&absent).await, Refused, "no branch lat in");
    assert_error!(f.repository.checks(f.commit(&[])).await, Missing, "Push it first");
    assert_eq!(f.client.stats().retries, retries);
}

#[tokio::test]
async fn an_app_reads_the_kinds_of_result_that_it_may() {
    for (lacks, names, unread) in [
        ("checks", vec!["deploy", "test"], "Check runs could not be read"),
        ("statuses", vec!["test"], "Commit statuses could not be read"),
    ] {
        let f = Fixture::new().with_app(Permissions::all().without(lacks));
        f.github.set_check_run(NAME, &f.base.to_string(), "test", None, "").unwrap();
        f.github.set_status(NAME, &f.base.to_string(), "deploy", "success", "").unwrap();
        let found = f.repository.checks(f.base).await.unwrap();
        assert_eq!(Vec::from_iter(found.checks.iter().map(|check| &check.name)), names);
        assert!(matches!(&found.unread[..], [why] if why.starts_with(unread)), "{found:?}");
    }
}

#[tokio::test]
async fn comments_of_every_kind_are_paged_up_to_a_bound() {
    let (f, new) = with_branch().await;
    f.repository.open_pull_request(&new).await.unwrap();
    f.github.add_review(NAME, 1, "reviewer-1", "CHANGES_REQUESTED", "No").unwrap();
    f.github.add_comment(NAME, 1, "reviewer-1", Some(("a", 1)), "Here").unwrap();
    let chat =
        |count| (0..count).for_each(|_| f.github.add_comment(NAME, 1, "dba", None, "+1").unwrap());
    chat(101);
    let all = f.repository.pull_request_comments(1).await.unwrap();
    assert_eq!((all.comments.len(), all.cut), (103, false));
    let of = |kind| all.comments.iter().find(|comment| comment.kind == kind).unwrap();
    assert_eq!(of(CommentKind::Review).state.as_deref(), Some("CHANGES_REQUESTED"));
    assert_eq!(of(CommentKind::ReviewComment).path.as_deref(), Some("a"));
    assert_eq!(of(CommentKind::Comment).author.as_deref(), Some("dba"));

    chat(900);
    let all = f.repository.pull_request_comments(1).await.unwrap();
    assert_eq!((all.comments.len(), all.cut), (1002, true));
}
