use futures_util::future::{FutureExt, join_all};
use github_client::{Error, PushReport, PushRequest};
use test_backend::{Effect, Fault, On};

use crate::fixture::*;

/// Queues `pushes` behind one that GitHub is slow to answer, and returns their results.
async fn behind_a_slow_push(
    f: &Fixture,
    pushes: Vec<PushRequest>,
) -> Vec<Result<PushReport, Error>> {
    let slow = Fault::new(On::Push, Effect::PauseBefore);
    let pause = f.github.inject(slow.when(|push| push.commands[0].name == "refs/heads/slow"));
    let mut first = f.repository.push(f.branching("slow")).boxed();
    assert!((&mut first).now_or_never().is_none());
    wait_for_hit(&pause).await;
    let mut queued: Vec<_> =
        pushes.into_iter().map(|push| f.repository.push(push).boxed()).collect();
    assert!(queued.iter_mut().all(|push| push.now_or_never().is_none()));
    pause.release();
    assert_accepted(first.await);
    join_all(queued).await
}

fn refs_per_request(f: &Fixture) -> Vec<usize> {
    f.requests(On::Push).iter().map(|push| push.commands.len()).collect()
}

#[tokio::test]
async fn a_burst_of_packs_never_overlaps() {
    let f = Fixture::new();
    f.github.switch(|switches| switches.overlapping_pushes_fail = true);
    let tip = f.commit(&[("a", "a")]);
    let pushes = (0..6).map(|n| f.repository.push(f.creating(&format!("refs/heads/{n}"), tip)));
    join_all(pushes).await.into_iter().for_each(assert_accepted);
    assert_eq!(f.github.refs(NAME).unwrap().len(), 7);
}

#[tokio::test]
async fn waiting_pushes_are_combined_up_to_a_bound() {
    let f = Fixture::new();
    let pushes = (0..205).map(|n| f.branching(&n.to_string())).collect();
    behind_a_slow_push(&f, pushes).await.into_iter().for_each(assert_accepted);
    assert_eq!(refs_per_request(&f), [1, 200, 5]);
    assert_eq!(f.github.refs(NAME).unwrap().len(), 207);
}

#[tokio::test]
async fn waiting_packs_are_joined_and_go_apart_if_that_is_refused() {
    for (has_twin, requests) in [(false, &[1, 3][..]), (true, &[1, 3, 1, 1, 1])] {
        let f = Fixture::new();
        // From this many objects, git keeps the pack, and refuses one that has an object twice.
        let files = |stem| Vec::from_iter((0..60).map(|n| format!("{stem}{n}")));
        let tips = ["a", "b", if has_twin { "a" } else { "c" }].map(|stem| {
            f.git(&["reset", "--hard", &f.base.to_string()]);
            f.commit(&Vec::from_iter(files(stem).iter().map(|it| (it.as_str(), it.as_str()))))
        });
        let name = |n| format!("refs/vaubaan/{n}");
        let pushes = (0..3).map(|n| f.creating(&name(n), tips[n])).collect();
        behind_a_slow_push(&f, pushes).await.into_iter().for_each(assert_accepted);
        assert_eq!(refs_per_request(&f), requests);
        assert_eq!([0, 1, 2].map(|n| f.upstream(&name(n))), tips.map(Some));
    }
}

#[tokio::test]
async fn pushes_with_options_or_to_the_same_ref_go_apart_and_in_order() {
    let f = Fixture::new();
    let with_option = PushRequest { options: vec!["x".into()], ..f.branching("b") };
    let delete = |name| moving(name, Some(f.base), None);
    let pushes = vec![f.branching("a"), with_option, delete("refs/heads/b"), f.branching("c")];
    behind_a_slow_push(&f, pushes).await.into_iter().for_each(assert_accepted);
    assert_eq!(refs_per_request(&f), [1, 2, 1, 1]);
    assert_eq!(f.upstream("refs/heads/b"), None);
}

#[tokio::test]
async fn one_bad_push_does_not_fail_those_combined_with_it() {
    let f = Fixture::new();
    let stale = moving("refs/heads/gone", Some(f.base), Some(f.base));
    let results = behind_a_slow_push(&f, vec![f.branching("a"), stale, f.branching("b")]).await;
    let accepted = results.iter().map(|result| matches!(result, Ok(PushReport::Accepted { .. })));
    assert_eq!(Vec::from_iter(accepted), [true, false, true], "{results:?}");
    assert_eq!(refs_per_request(&f), [1, 3, 1, 1, 1]);
    assert_eq!(f.upstream("refs/heads/b"), Some(f.base));
}

#[tokio::test]
async fn a_lost_combined_answer_is_lost_for_each() {
    let f = Fixture::new();
    f.github.inject(Fault::new(On::Push, Effect::DropAnswer).when(|push| push.commands.len() > 1));
    for result in behind_a_slow_push(&f, vec![f.branching("a"), f.branching("b")]).await {
        assert_error!(result, Lost);
    }
    assert_eq!(refs_per_request(&f), [1, 2]);
}

#[tokio::test]
async fn a_server_error_in_a_combined_request_is_lost_for_each_and_none_is_resent() {
    let f = Fixture::new();
    let effect = Effect::RefusePushAfterWork("Internal Server Error".into());
    f.github.inject(Fault::new(On::Push, effect).when(|push| push.commands.len() > 1));
    for result in behind_a_slow_push(&f, vec![f.branching("a"), f.branching("b")]).await {
        assert_error!(result, Lost, "Internal Server Error");
    }
    assert_eq!((refs_per_request(&f), f.upstream("refs/heads/b")), (vec![1, 2], Some(f.base)));
}

#[tokio::test]
async fn combining_costs_no_tag_its_event() {
    let f = Fixture::new();
    let tags = |names: &str| {
        let one = |name| moving(&format!("refs/tags/{name}"), None, Some(f.base)).commands;
        PushRequest { commands: names.chars().flat_map(one).collect(), ..PushRequest::default() }
    };
    let pushes = vec![tags("ab"), tags("cd"), tags("e"), tags("wxyz"), f.branching("f"), tags("g")];
    behind_a_slow_push(&f, pushes).await.into_iter().for_each(assert_accepted);
    assert_eq!(refs_per_request(&f), [1, 4, 3, 4]);
    let silent = f.github.ref_log(NAME).unwrap().into_iter().filter(|moved| !moved.has_event);
    assert_eq!(String::from_iter(silent.map(|moved| moved.name.replace("refs/tags/", ""))), "wxyz");
}

#[tokio::test]
async fn a_push_dropped_in_the_queue_is_never_sent() {
    let f = Fixture::new();
    assert!(f.repository.push(f.branching("dropped")).now_or_never().is_none());
    assert_accepted(f.repository.push(f.branching("kept")).await);
    assert_eq!(refs_per_request(&f), [1]);
    assert_eq!(f.upstream("refs/heads/dropped"), None);
}

#[tokio::test]
async fn a_push_dropped_while_waiting_to_retry_is_left_out() {
    let f = Fixture::new();
    let limit = f.once(On::Push, answer(429, &[("retry-after", "1")], ""));
    let mut pushes = ["dropped", "kept"].map(|name| f.repository.push(f.branching(name)).boxed());
    assert!(pushes.iter_mut().all(|push| push.now_or_never().is_none()));
    wait_for_hit(&limit).await;
    let [dropped, kept] = pushes;
    drop(dropped);
    assert_accepted(kept.await);
    assert_eq!(refs_per_request(&f), [2, 1]);
    assert_eq!(f.upstream("refs/heads/dropped"), None);
}

#[tokio::test]
async fn a_large_upload_lets_small_pushes_pass() {
    let f = Fixture::new();
    let tip = f.commit(&[("big", &incompressible_text(2 << 20))]);
    let pause = f.once(On::Push, Effect::PauseBefore);
    let (large, small) =
        tokio::join!(f.repository.push(f.creating("refs/heads/large", tip)), async {
            wait_for_hit(&pause).await;
            let small = f.repository.push(f.branching("small")).await;
            assert_eq!(f.upstream("refs/heads/large"), None);
            pause.release();
            small
        });
    assert_accepted(small);
    assert_accepted(large);
}
