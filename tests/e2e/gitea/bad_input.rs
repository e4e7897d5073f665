//! Tokens, repositories and servers with which a push cannot land. Each gets the next step, and no ref moves.

use tests::*;

use super::check;
use crate::{
    agent_tools::Tools,
    forge_contract::{Host, OnGitea},
};

#[test]
#[ignore = "needs Gitea"]
fn a_token_that_lacks_a_scope_is_told_which() {
    let host = OnGitea::prepare();
    let (OnGitea { world, gitea }, (mission, agent)) = (&host, host.start("open"));
    let with = |scope| {
        world
            .gateway
            .set("VAUBAAN_GITHUB_TOKEN", &gitea.token_of(Gitea::GATEWAY, &[scope]))
            .restart()
    };
    let before = host.refs();
    agent.branch("fix").commit_file("a", "a");
    for (scope, lacks, probe) in
        [("read:user", "read:repository", "read"), ("read:repository", "write:repository", "write")]
    {
        with(scope);
        agent.push("fix").fails().says(&format!("must grant it the scope {lacks}"));
        let said = check(world, REPOSITORY, probe);
        assert!(said.starts_with("failed") && said.contains(lacks), "{said}");
        assert_eq!(host.refs(), before);
    }

    with("write:repository");
    agent.push("-o pr fix").succeeds().says("Pull request:");
    let comment = json!({ "repository": REPOSITORY, "number": 1, "body": "x" });
    let said = Tools::connect(world, &mission).refuses("comment", comment, "upstream");
    assert!(said.contains("must grant it the scopes write:repository and write:issue"), "{said}");
    assert!(check(world, REPOSITORY, "comments").starts_with("warning"));
    assert!(check(world, REPOSITORY, "lock").contains("the scope read:user"));
}

#[test]
#[ignore = "needs Gitea"]
fn a_repository_that_takes_no_push_says_why() {
    let host = OnGitea::prepare();
    let (OnGitea { world, gitea }, (_, agent)) = (&host, host.start("open"));
    let before = host.refs();
    agent.branch("fix").commit_file("a", "a");
    let is_refused = |repository: &str, why: &str| {
        let said =
            check(world, repository, if why == "may only read" { "account" } else { "write" });
        assert!(said.contains("failed") && said.contains(why), "{said}");
        assert_eq!(said.contains("Grant"), why == "may only read", "{said}");
    };

    gitea.grant(REPOSITORY, Gitea::GATEWAY, "read");
    agent.push("fix").fails().says("permission denied").says("with write access for its account");
    is_refused(REPOSITORY, "may only read");
    gitea.grant(REPOSITORY, Gitea::GATEWAY, "write");
    gitea.send(Method::PATCH, "/repos/acme/app", json!({ "archived": true }));
    agent.push("fix").fails().says("acme/app is archived").says("unarchive it");
    is_refused(REPOSITORY, "unarchive it");
    assert_eq!(host.refs(), before);

    let source = format!("{}/{REPOSITORY}.git", gitea.url);
    let mirror = json!({ "clone_addr": source, "auth_token": gitea.token, "repo_owner": "acme", "repo_name": "copy", "mirror": true });
    gitea.create("/repos/migrate", mirror);
    gitea.grant("acme/copy", Gitea::GATEWAY, "write");
    let remote = world.mission_with("other", &["--repo", "acme/copy"]).remote_for("acme/copy");
    agent
        .try_git(&["push", &remote, "fix"])
        .fails()
        .says("acme/copy is a mirror")
        .says("Push to the repository that");
    is_refused("acme/copy", "is a mirror");
    assert!(
        !agent
            .git(&["ls-remote", &gitea.remote("acme/copy", &gitea.token)])
            .contains(&agent.head())
    );
    assert_eq!(world.api(Method::GET, "/status").call().json()["troubles"], json!([]));
}

/// No such server is at hand, so a relay answers as Gitea does for a route that it lacks.
#[test]
#[ignore = "needs Gitea"]
fn a_server_that_is_too_old_for_compare_works_once_compare_is_off() {
    let host = OnGitea::prepare();
    let (world, relay) = (&host.world, Relay::start(&host.gitea.url));
    relay.answer("/compare/", 404, "404 page not found");
    relay.answer("/api/v1/version", 200, r#"{"version":"1.21.11"}"#);
    world.gateway.set("VAUBAAN_GITHUB_URL", &relay.url);
    let (before, (_, agent)) = (host.refs(), host.start("open"));
    agent.branch("fix").commit_file("a", "a");
    agent.push("fix").fails().says("Gitea 1.21.11 cannot compare").says("set VAUBAAN_COMPARE=off");
    eventually("the staging ref is removed", || host.refs() == before);
    assert!(
        check(world, REPOSITORY, "compare").starts_with("failed: Gitea 1.21.11 cannot compare")
    );

    world.gateway.set("VAUBAAN_COMPARE", "off").restart();
    agent.push("-o pr fix").succeeds().says("Pull request:");
    assert_eq!(host.tip("fix"), Some(agent.head()));
}

#[test]
#[ignore = "needs Gitea"]
fn doctor_notices_a_gitea_that_is_not_named() {
    let host = OnGitea::prepare();
    let (world, before) = (&host.world, host.refs());
    world.gateway.unset("VAUBAAN_FORGE").set("VAUBAAN_GITHUB_PATIENCE", "1s");
    let said = check(world, REPOSITORY, "forge");
    assert!(
        said.starts_with("failed")
            && said.contains("is Gitea 1.")
            && said.contains("Set VAUBAAN_FORGE=gitea"),
        "{said}"
    );
    let (_, agent) = host.start("open");
    agent.branch("fix").commit_file("a", "a");
    agent.push("fix").fails().says("vaubaan doctor");
    eventually("the staging ref is removed", || host.refs() == before);

    for (name, value) in [("VAUBAAN_COMPARE", "off"), ("VAUBAAN_FORGE", "git")] {
        world.gateway.set(name, value).restart();
        let said = check(world, REPOSITORY, "forge");
        assert!(said.starts_with("warning") && said.contains("Set VAUBAAN_FORGE=gitea"), "{said}");
        agent.commit_file("a", name);
        agent.push("fix").succeeds();
        assert_eq!(host.tip("fix"), Some(agent.head()));
    }
}
