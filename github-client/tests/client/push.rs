use github_client::{PushReport, PushRequest};
use test_backend::{Effect, On, Permissions};

use crate::fixture::*;

#[tokio::test]
async fn staging_and_landing_are_one_atomic_request_each() {
    let f = Fixture::new();
    let tip = f.commit(&[("big", &incompressible_text(600_000))]);
    let stage = f.creating("refs/vaubaan/1", tip);
    let stage = PushRequest { options: vec!["ci.skip".into(), "a=b c".into()], ..stage };
    assert_accepted(f.repository.push(stage).await);
    let mut land = moving(MAIN, Some(f.base), Some(tip));
    land.commands.extend(moving("refs/vaubaan/1", Some(tip), None).commands);
    assert_accepted(f.repository.push(land).await);

    assert_eq!((f.upstream(MAIN), f.upstream("refs/vaubaan/1")), (Some(tip), None));
    let [stage, land] = &f.requests(On::Any)[..] else { panic!("two requests") };
    assert_eq!(stage.push_options, ["ci.skip", "a=b c"]);
    assert_eq!(stage.headers["content-length"], stage.bytes_in.to_string());
    assert_eq!(land.pack_objects, Some(0));
    assert_eq!(land.capabilities, ["report-status", "side-band-64k", "atomic", "quiet"]);
}

#[tokio::test]
async fn push_is_another_name_for_push_request() {
    let f = Fixture::new();
    let commands = f.branching("a").commands;
    let push = github_client::Push { commands, pack: None, options: Vec::new() };
    assert_accepted(f.repository.push(push).await);
}

#[tokio::test]
async fn a_wrong_old_id_declines_every_ref() {
    let f = Fixture::new();
    let tip = f.commit(&[]);
    let mut push = f.creating("refs/heads/new", tip);
    push.commands.extend(moving(MAIN, Some(tip), Some(f.base)).commands);
    let report = f.repository.push(push).await.unwrap();
    let PushReport::Declined { reasons, transient: false, .. } = report else {
        panic!("{report:?}")
    };
    assert_eq!(reasons.len(), 2);
    assert_eq!((f.upstream(MAIN), f.upstream("refs/heads/new")), (Some(f.base), None));
}

#[tokio::test]
async fn a_hooks_words_are_passed_on_without_the_credential_or_control_codes() {
    let f = Fixture::new();
    let words = format!("\x1b[2JNo pushes on Friday, {}", f.github.token());
    f.github.switch(|switches| switches.declining_hook = Some(words));
    let report = f.repository.push(f.branching("a")).await.unwrap();
    let reasons = [("refs/heads/a".into(), "pre-receive hook declined".into())].into();
    let messages = vec![" [2JNo pushes on Friday, [credential]".into()];
    assert_eq!(report, PushReport::Declined { reasons, messages, transient: false });
}

#[tokio::test]
async fn the_workflow_check_timeout_is_transient_and_left_to_the_caller() {
    let f = Fixture::new();
    f.once(On::Push, Effect::WorkflowCheckTimeout);
    let report = f.repository.push(f.branching("a")).await.unwrap();
    assert!(matches!(report, PushReport::Declined { transient: true, .. }), "{report:?}");
    assert_eq!(f.requests(On::Push).len(), 1);
}

#[tokio::test]
async fn a_push_without_a_whole_answer_is_lost_and_never_resent() {
    let f = Fixture::new();
    let effects = [
        (Effect::DropAnswer, true),
        (Effect::CutAnswer(10), true),
        (Effect::StatusAfterWork(502), true),
        (Effect::DropRequest, false),
        (answer(200, &[], "0017\x01000eunpack ok\n00000000"), false),
    ];
    for (n, (effect, applied)) in effects.into_iter().enumerate() {
        f.once(On::Push, effect);
        assert_error!(f.repository.push(f.branching(&n.to_string())).await, Lost, "Check the refs");
        assert_eq!(f.upstream(&format!("refs/heads/{n}")).is_some(), applied);
        assert_eq!(f.requests(On::Push).len(), n + 1);
    }
}

#[tokio::test]
async fn a_rate_limited_push_is_resent_with_its_whole_pack() {
    let f = Fixture::new();
    let tip = f.commit(&[("big", &incompressible_text(600_000))]);
    f.once(On::Push, answer(429, &[("retry-after", "1")], ""));
    assert_accepted(f.repository.push(f.creating("refs/heads/a", tip)).await);
    assert_eq!(f.upstream("refs/heads/a"), Some(tip));
}

#[tokio::test]
async fn a_credential_that_cannot_write_is_the_operators_problem() {
    let f = Fixture::new().with_token(Permissions::read_only());
    let result = f.repository.push(f.branching("a")).await;
    assert_error!(result, Refused, "Permission to acme/app.git denied", "operator", "Contents");
}

#[tokio::test]
async fn a_renamed_repository_is_read_written_and_compared() {
    let f = Fixture::new();
    f.github.rename_repository(NAME, "acme/renamed").unwrap();
    let tip = f.commit(&[("big", &incompressible_text(600_000))]);
    assert_eq!(f.repository.refs(&[MAIN]).await.unwrap().refs[MAIN].id, f.base);
    assert_accepted(f.repository.push(f.creating("refs/heads/a", tip)).await);
    assert_eq!(f.github.refs("acme/renamed").unwrap()["refs/heads/a"], tip.to_string());
    f.repository.compare(f.base, tip).await.unwrap();
}
