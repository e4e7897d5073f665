use github_client::{Fetch, Filter, ObjectId, Ref};
use test_backend::{Effect, On};

use crate::fixture::*;

fn ask(want: ObjectId, filter: Filter) -> Fetch {
    Fetch { wants: vec![want], haves: vec![], depth: None, filter }
}

#[tokio::test]
async fn refs_come_peeled_in_one_request() {
    let f = Fixture::new();
    f.git(&["tag", "--message=first", "v1"]);
    assert_accepted(f.repository.push(f.creating("refs/tags/v1", f.id("v1"))).await);
    f.stage(f.commit(&[])).await;
    f.github.clear_requests();

    let found = f.repository.refs(&["refs/heads/", "refs/tags/"]).await.unwrap();
    assert_eq!(found.head.as_deref(), Some(MAIN));
    assert_eq!(Vec::from_iter(found.refs.keys()), [MAIN, "refs/tags/v1"]);
    assert_eq!(found.refs["refs/tags/v1"], Ref { id: f.id("v1"), peeled: Some(f.base) });
    assert_eq!(f.requests(On::Any).len(), 1);
}

#[tokio::test]
async fn an_empty_repository_names_its_default_branch() {
    let f = Fixture::new();
    f.github.create_repository("acme/empty", "trunk").unwrap();
    let found = f.other("acme/empty").refs(&["refs/"]).await.unwrap();
    assert_eq!((found.head.as_deref(), found.refs.len()), (Some("refs/heads/trunk"), 0));
}

#[tokio::test]
async fn a_fetch_gives_a_pack_of_just_what_was_asked() {
    let f = Fixture::new();
    let tip = f.commit(&[("a", "a")]);
    f.stage(tip).await;
    let (tree, blob) = (f.id("HEAD^{tree}"), f.id("HEAD:a"));
    for (ask, mut right) in [
        (Fetch { depth: Some(1), ..ask(tip, Filter::NoBlobs) }, vec![tip, tree]),
        (ask(tip, Filter::NoTrees), vec![tip, f.base]),
        (Fetch { haves: vec![f.base], ..ask(tip, Filter::NoTrees) }, vec![tip]),
        (Fetch { haves: vec![tip], depth: Some(1), ..ask(f.base, Filter::NoTrees) }, vec![]),
        (ask(blob, Filter::NoTrees), vec![blob]),
        (Fetch { wants: vec![], ..ask(tip, Filter::NoTrees) }, vec![]),
    ] {
        right.sort();
        assert_eq!(f.ids_in(f.repository.fetch(&ask).await.unwrap()).await, right, "{ask:?}");
    }
}

#[tokio::test]
async fn an_object_that_github_lacks_is_missing() {
    let f = Fixture::new();
    let local = f.commit(&[]);
    assert_error!(f.repository.fetch(&ask(local, Filter::NoTrees)).await, Missing, "not our ref");
    assert_eq!(f.repository.has(&[local, f.base]).await.unwrap(), [f.base]);
    assert!(f.repository.has(&[local]).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_fetch_cut_early_is_retried_and_one_cut_late_is_an_error() {
    let f = Fixture::new();
    f.stage(f.commit(&[("big", &incompressible_text(400_000))])).await;
    let ask = ask(f.id("HEAD:big"), Filter::NoTrees);
    f.once(On::Fetch, Effect::CutAnswer(6));
    assert_eq!(f.ids_in(f.repository.fetch(&ask).await.unwrap()).await, ask.wants);
    f.once(On::Fetch, Effect::CutAnswer(200_000));
    assert!(read_to_end(f.repository.fetch(&ask).await.unwrap()).await.is_err());
}

#[tokio::test]
async fn both_protocols_are_relayed_raw() {
    let f = Fixture::new();
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    for (v2, expected) in [(true, "version 2"), (false, MAIN)] {
        let offer = f.repository.advertise_upload_pack(v2).await.unwrap();
        assert!(text(read_to_end(offer).await.unwrap()).contains(expected));
    }
    let request = format!("0032want {}\n00000009done\n", f.base);
    let answer = f.repository.upload_pack(false, request.into()).await.unwrap();
    assert!(text(read_to_end(answer).await.unwrap()).starts_with("0008NAK\nPACK"));
}

#[tokio::test]
async fn a_sha256_repository_is_refused_by_name() {
    let f = Fixture::new();
    // What stock git does: it hangs up on a SHA-1 client, and names its hash only when asked.
    f.once(On::LsRefs, answer(200, &[], ""));
    f.once(On::Advertisement, answer(200, &[], "000eversion 2\n0019object-format=sha256\n0000"));
    assert_error!(f.repository.refs(&["refs/"]).await, Refused, "SHA-256");
}

#[tokio::test]
async fn a_web_page_in_place_of_git_is_refused_with_the_setting_to_check() {
    let f = Fixture::new();
    f.github.inject(test_backend::Fault::new(On::Git, answer(200, &[], "<html>Sign in</html>")));
    assert_error!(f.repository.refs(&["refs/"]).await, Refused, "VAUBAAN_GITHUB_URL");
}
