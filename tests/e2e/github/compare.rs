//! Compare fails on one diff.

use tests::*;

#[test]
fn a_diff_that_takes_too_long_lands_on_the_local_review_whatever_the_status() {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "1s").start();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    for status in [500, 503] {
        let tip = agent.commit_file("a", status.to_string());
        let fault = world.github.inject(Fault::new(On::Compare, Effect::DiffTooSlowWith(status)));
        agent.push("HEAD:refs/heads/fix").succeeds();
        assert_eq!((world.upstream().tip("fix"), fault.hits()), (Some(tip), 1));
        assert_eq!(world.last_push()["compare"], "skipped");
        fault.release();
    }
}

#[test]
fn a_failure_that_lasts_for_one_diff_holds_the_push_until_it_is_approved() {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "1s").start();
    let agent = world.clone_as(&world.mission("m", "open"));
    let tip = agent.branch("fix").commit_file("a", "a");
    let fail = |tip: &str| {
        world.github.inject(Fault::new(On::Compare, Effect::server_error(504)).path_contains(tip))
    };
    fail(&tip);
    let heard = agent.push("fix").fails().says("(held: ").says("compare (ask) on refs/heads/fix");
    let id = heard.says("keeps failing on this diff (HTTP 504").push_id();
    assert_eq!(world.upstream().tip("fix"), None);
    world.cli(&["push", "show", &id]).succeeds().says("a reviewer must decide");
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));

    world.gateway.set("VAUBAAN_COMPARE", "best-effort").restart();
    fail(&agent.commit_file("b", "b"));
    agent.push("fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}
