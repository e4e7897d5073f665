use std::time::{Duration, Instant};

use github_client::{NewPullRequest, Repository};
use test_backend::{Effect, Fault, MergeMethod, On, Permissions};

use crate::fixture::*;

fn watching(f: &Fixture, name: &str) -> Repository {
    f.other(name).watching(25)
}

fn push_as(f: &Fixture, login: &str, refspecs: &[&str]) {
    let remote = f.github.remote(NAME, &f.github.add_token(login, Permissions::all()));
    f.git(&[&["push", &remote], refspecs].concat());
}

#[tokio::test]
async fn one_read_only_token_serves_an_owner_and_a_look_is_one_request() {
    let f = Fixture::new().with_app(Permissions::all());
    f.github.create_repository("acme/other", "main").unwrap();
    for name in [NAME, "acme/other"] {
        watching(&f, name).activity(None).await.unwrap().unwrap();
    }
    assert_eq!(f.requests(On::AccessToken).len(), 1);

    f.github.clear_requests();
    let refs = watching(&f, NAME).refs_and_default_branch(&["refs/heads/agent/"]).await.unwrap();
    assert_eq!((refs.refs[MAIN].id, f.requests(On::Any).len()), (f.base, 1));
    let minted = token(&f.requests(On::Git).pop().unwrap().token.unwrap());
    let f = f.using(minted, PATIENCE);
    assert_error!(f.repository.push(f.branching("a")).await, Refused, "403");
}

#[tokio::test]
async fn activity_names_who_moved_each_branch_page_by_page() {
    let f = Fixture::new().with_app(Permissions::all());
    assert_accepted(f.repository.push(f.branching("a")).await);
    let many = Vec::from_iter((0..99).map(|n| format!("main:refs/heads/n{n}")));
    push_as(&f, "ghost", &Vec::from_iter(many.iter().map(String::as_str)));
    push_as(&f, "person", &[":a", "main:refs/tags/v1"]);

    let watched = watching(&f, NAME);
    let first = watched.activity(None).await.unwrap().unwrap();
    let second = watched.activity(first.next.as_deref()).await.unwrap().unwrap();
    assert_eq!((first.entries.len(), second.entries.len(), second.next), (100, 1, None));
    let seen = [&first.entries[0], &first.entries[1], &second.entries[0]]
        .map(|it| (it.old, it.new, it.actor.as_deref(), it.by_app));
    let base = Some(f.base);
    let by_app = (None, base, Some("stand-in[bot]"), true);
    assert_eq!(seen, [(base, None, Some("person"), false), (None, base, None, false), by_app]);

    let f = f.with_token(Permissions::all());
    let page = watching(&f, NAME).activity(first.next.as_deref()).await.unwrap().unwrap();
    assert!(!page.entries[0].by_app);
}

#[tokio::test]
async fn a_missing_api_is_told_apart_from_an_outage_and_a_rate_limit() {
    let f = Fixture::new().with_app(Permissions::all());
    let watched = watching(&f, NAME);
    f.github.switch(|switches| switches.activity_api = false);
    assert_eq!(watched.activity(None).await, Ok(None));
    assert_eq!((f.requests(On::AccessToken).len(), f.client.troubles().len()), (1, 0));

    let started = Instant::now();
    f.github.inject(Fault::new(On::Api, Effect::server_error(503)));
    assert_error!(watched.activity(None).await, Unavailable, "503");
    assert!(started.elapsed() < PATIENCE);
    f.github.clear_faults();
    f.once(On::Api, Effect::RateLimit(Duration::from_secs(600)));
    assert_error!(watched.activity(None).await, Unavailable, "Try again in");
}

#[tokio::test]
async fn a_repository_that_refuses_the_owners_token_gets_its_own() {
    let f = Fixture::new().with_app(Permissions::all());
    let watched = watching(&f, NAME);
    watched.refs(&[]).await.unwrap();
    let owners = f.requests(On::Git).pop().unwrap().token.unwrap();
    f.github.set_permissions(&owners, Permissions::read_only().only(&["acme/other"]));
    for _ in 0..2 {
        assert!(watched.activity(None).await.unwrap().is_some());
        watched.refs(&[]).await.unwrap();
    }
    assert_eq!(f.requests(On::AccessToken).len(), 2);
}

#[tokio::test]
async fn a_repository_that_is_gone_is_no_trouble_and_is_asked_about_once() {
    let f = Fixture::new().with_app(Permissions::all());
    for gone in ["other/gone", "acme/gone"] {
        watching(&f, NAME).refs(&[]).await.unwrap();
        f.github.clear_requests();
        for _ in 0..3 {
            assert_error!(watching(&f, gone).refs(&[]).await, Refused, "404");
        }
        assert_eq!(f.requests(On::Api).len(), 1);
    }
    let f = f.impatient();
    f.repository.refs(&[]).await.unwrap();
    f.once(On::Git, answer(404, &[], "Repository not found."));
    assert_error!(watching(&f, NAME).refs(&[]).await, Refused, "404");
    assert!(f.client.troubles().is_empty());
}

#[tokio::test]
async fn a_merge_counts_only_for_the_tip_that_was_merged() {
    let f = Fixture::new().with_app(Permissions::all());
    let tip = f.commit(&[("a", "a")]);
    push_as(&f, "person", &["main:fix"]);
    let [head, base, title, body] = ["fix", "main", "Fix", ""].map(String::from);
    let new = NewPullRequest { head, base, title, body, draft: false };
    f.repository.open_pull_request(&new).await.unwrap();
    let watched = watching(&f, NAME);
    assert_eq!(watched.has_merged_pull_request("fix", tip).await, Ok(false));

    f.github.merge_pull_request(NAME, 1, "person", MergeMethod::Squash).unwrap();
    let later = f.commit(&[("b", "b")]);
    push_as(&f, "person", &["main:fix"]);
    f.github.delete_branch(NAME, "fix", "person").unwrap();
    assert_eq!(watched.has_merged_pull_request("fix", tip).await, Ok(true));
    assert_eq!(watched.has_merged_pull_request("fix", later).await, Ok(false));

    let f = f.with_app(Permissions::all().without("pull_requests"));
    assert_eq!(watching(&f, NAME).has_merged_pull_request("fix", tip).await, Ok(false));
}
