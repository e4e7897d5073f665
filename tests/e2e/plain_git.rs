//! `VAUBAAN_FORGE=git`, and settings that name another forge than the host is.

use tests::*;

use crate::agent_tools::Tools;

#[test]
fn a_plain_git_host_gets_reviewed_pushes_and_no_api_call() {
    let world = World::builder().env("VAUBAAN_FORGE", "git").start();
    let mission = world.mission("m", "guarded");
    let agent = world.clone_as(&mission);
    let tip = agent.branch("fix").commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("-o pr fix").fails().says("held").push_id();
    let cookie = world.gateway.sign_in(&world.gateway.admin_token());
    let page = world
        .gateway
        .request(Method::GET, &format!("/pushes/{id}"))
        .header("cookie", cookie)
        .call()
        .text();
    assert!(
        page.contains("The git host was not asked")
            && !page.contains("GitHub")
            && !page.contains("/commit/")
    );
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
    eventually("it says why there is no pull request", || {
        world.push_record(&id)["pull_request"]["error"]
            .as_str()
            .is_some_and(|it| it.contains("Ask a person"))
    });

    assert_eq!(
        Tools::connect(&world, &mission).names(),
        "get_mission list_pushes get_push wait_for_push cancel_push"
    );
    world.cli(&["lock", "--repo", REPOSITORY]).fails().says("VAUBAAN_FORGE is git");
    assert!(world.github.requests().iter().all(|it| it.kind != Kind::Api));
    let doctor = world.gateway.local_command(&["doctor", "--repo", REPOSITORY, "--write"]).run();
    doctor.succeeds().says("Set VAUBAAN_FORGE=github, for pull requests");
}

#[test]
fn a_named_forge_keeps_its_pull_requests_without_compare() {
    let world =
        World::builder().env("VAUBAAN_FORGE", " GitHub ").env("VAUBAAN_COMPARE", "off").start();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let tip = agent.branch("fix").commit_file("a", "a");
    agent.push("-o pr fix").succeeds().says("Pull request:");
    assert_eq!(world.upstream().tip("fix"), Some(tip));
    assert!(world.github.requests().iter().all(|it| !it.path.contains("/compare/")));
}

#[test]
fn a_github_that_is_called_gitea_is_noticed_and_lands_nothing() {
    let world = World::builder().env("VAUBAAN_FORGE", "gitea").start();
    let (before, run) =
        (world.upstream().refs(), |args: &[&str]| world.gateway.local_command(args).run());
    run(&["doctor"])
        .fails()
        .says("is GitHub, but the gateway is set up for Gitea")
        .says("Set VAUBAAN_FORGE=github");
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.branch("fix").commit_file("a", "a");
    agent.push("fix").fails().says("does not answer as Gitea does");
    eventually("the staging ref is removed", || world.upstream().refs() == before);

    run(&["github", "connect"]).fails().says("only at GitHub");
    world.gateway.set("VAUBAAN_GITHUB_CLIENT_ID", "id");
    run(&["doctor"]).fails().says("VAUBAAN_OIDC_ISSUER");
}
