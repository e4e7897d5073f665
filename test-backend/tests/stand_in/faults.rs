//! Faults, and the switches that act like them.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Stdio,
    time::{Duration, Instant},
};

use reqwest::Method;
use test_backend::{Backend, Effect, Fault, On, Options};

use crate::support::*;

#[test]
fn a_fault_applies_only_to_the_requests_that_it_selects() {
    let fixture = Fixture::new();
    let statuses = |fault| {
        fixture.github.inject(fault);
        let statuses: Vec<_> = (0..12).map(|_| fixture.get("").status).collect();
        fixture.github.clear_faults();
        statuses
    };
    let fault = Fault::new(On::Api, Effect::server_error(502));
    assert_eq!(statuses(fault.clone()), [502; 12]);
    assert_eq!(statuses(fault.clone().skip(1).times(2))[..4], [200, 502, 502, 200]);
    assert_eq!(statuses(fault.clone().path_contains("acme/other")), [200; 12]);
    assert_eq!(statuses(fault.clone().when(|request| request.method == "POST")), [200; 12]);
    let drawn = statuses(fault.clone().probability(0.5, 7));
    assert!(drawn.contains(&200) && drawn.contains(&502));
    assert_eq!(statuses(fault.probability(0.5, 7)), drawn);
}

#[test]
fn both_rate_limits_carry_their_headers() {
    let fixture = Fixture::new();
    fixture.github.inject(Fault::new(On::Api, Effect::RateLimit(Duration::from_secs(5))).times(1));
    fixture
        .github
        .inject(Fault::new(On::Api, Effect::SecondaryRateLimit(Duration::from_secs(7))).times(1));
    let (hourly, secondary) = (fixture.get(""), fixture.get(""));
    assert_eq!((hourly.status, hourly.header("x-ratelimit-remaining")), (403, "0"));
    assert_eq!((secondary.status, secondary.header("retry-after")), (429, "7"));
}

#[test]
fn a_failed_push_moves_the_ref_only_if_the_fault_follows_the_work() {
    let fixture = Fixture::new();
    let cases = [
        (Effect::DropRequest, false),
        (Effect::WorkflowCheckTimeout, false),
        (Effect::server_error(503), false),
        (Effect::FailUnpack("index-pack failed".into()), false),
        (Effect::RefusePushAfterWork("Internal Server Error".into()), true),
        (Effect::DropAnswer, true),
        (Effect::StatusAfterWork(502), true),
        (Effect::CutAnswer(6), true),
    ];
    for (number, (effect, moves)) in cases.into_iter().enumerate() {
        let fault = fixture.github.inject(Fault::new(On::BranchPush, effect.clone()));
        fixture.git(&format!("push origin main:refs/custom/{number}"));
        fixture.git_fails(&format!("push origin main:refs/heads/{number}"), &[]);
        assert_eq!(fixture.tip(&format!("refs/heads/{number}")).is_some(), moves, "{effect:?}");
        fault.release();
    }
}

#[test]
fn a_paused_push_waits_for_its_release_and_fails_those_that_overlap_it() {
    let fixture = Fixture::new();
    fixture.github.switch(|switches| switches.overlapping_pushes_fail = true);
    for (effect, branch, moved_while_paused) in
        [(Effect::PauseBefore, "a", false), (Effect::PauseAfter, "b", true)]
    {
        let pause = fixture.github.inject(Fault::new(On::Push, effect).times(1));
        let push = fixture
            .command(&format!("push origin main:{branch}"))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        pause.wait_for_hit();
        assert_eq!(fixture.tip(&format!("refs/heads/{branch}")).is_some(), moved_while_paused);
        fixture
            .git_fails("push origin main:overlapping", &["fatal error in commit_refs", "(failed)"]);
        pause.release();
        succeeded(push.wait_with_output().unwrap());
        assert!(fixture.tip(&format!("refs/heads/{branch}")).is_some());
    }
}

#[test]
fn it_can_be_slow_or_down() {
    let fixture = Fixture::new();
    fixture.github.switch(|switches| switches.down = true);
    assert!(
        try_send(fixture.api(Method::GET, "")).unwrap_err().is_request(),
        "no status line is sent"
    );
    assert_eq!(fixture.github.requests().pop().unwrap().status, None);
    fixture
        .github
        .switch(|switches| (switches.down, switches.delay) = (false, Duration::from_millis(200)));
    let start = Instant::now();
    assert_eq!(fixture.get("").status, 200);
    assert!(start.elapsed() >= Duration::from_millis(200));
}

#[test]
fn a_stalled_body_gets_408() {
    let fixture = Fixture::new();
    fixture.github.switch(|switches| switches.stall_limit = Duration::from_millis(50));
    let mut socket =
        TcpStream::connect(fixture.github.url().trim_start_matches("http://")).unwrap();
    socket
        .write_all(
            b"POST /acme/app/git-receive-pack HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n00",
        )
        .unwrap();
    let mut status_line = [0; 12];
    socket.read_exact(&mut status_line).unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 408");
}

#[tokio::test]
async fn it_starts_and_stops_inside_a_runtime_with_a_request_paused() {
    let github = Backend::start(Options::default()).unwrap();
    let pause = github.inject(Fault::new(On::Any, Effect::PauseBefore));
    let waiting =
        tokio::spawn(request(Method::GET, &format!("{}/api/v3/user", github.url())).send());
    while pause.hits() == 0 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    drop(github);
    assert!(waiting.await.unwrap().is_err());
}
