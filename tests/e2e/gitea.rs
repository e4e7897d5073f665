//! What is particular to Gitea, against a real one. `forge_contract` has what all forges share.

mod bad_input;
mod fault_run;
mod lock;

use tests::*;

use crate::{
    agent_tools::Tools,
    forge_contract::{Host, OnGitea},
};

/// One of `doctor`'s checks as `RESULT: DETAIL FIX`.
fn check(world: &World, repository: &str, name: &str) -> String {
    let rows =
        world.gateway.local_command(&["doctor", "--repo", repository, "--json"]).run().json();
    let row = rows.as_array().unwrap().iter().find(|row| row["check"] == name);
    let text =
        |field: &str| row.unwrap_or_else(|| panic!("{rows}"))[field].as_str().unwrap_or_default();
    format!("{}: {} {}", text("result"), text("detail"), text("fix"))
}

#[test]
#[ignore = "needs Gitea"]
fn its_workflows_are_read_by_its_rules_and_nothing_names_github() {
    let host = OnGitea::prepare();
    let (world, person) = (&host.world, host.person());
    let job = "on: push\npermissions: {contents: read}\njobs:\n  a:\n    runs-on: x\n    steps:\n      - uses: actions/checkout@v4\n      - run: sh build.sh\n";
    person.write("build.sh", "true\n").commit_file(OnGitea::WORKFLOW, job);
    person.push("main").succeeds();
    let (mission, agent) = host.start("guarded");
    agent.branch("fix").commit_file("build.sh", "env\n");
    let held = agent.push("fix").fails().says("ci-reach").says("a token that can write");
    assert_eq!(host.tip("fix"), None);

    let id = held.push_id();
    let cookie = world.gateway.sign_in(&world.gateway.admin_token());
    let page = |path: &str| {
        world
            .gateway
            .request(Method::GET, path)
            .header("cookie", &cookie)
            .call()
            .has_status(200)
            .text()
    };
    assert!(page(&format!("/pushes/{id}")).contains("s own comparison agrees"));
    let tools = Tools::connect(world, &mission);
    assert!(tools.names().ends_with("get_job_log comment update_pull_request"));
    let said = [
        held.to_string(),
        world.cli(&["push", "show", &id]).succeeds().to_string(),
        page("/bypasses"),
        page(&format!("/pushes/{id}")),
        page("/lock?repository=acme/app&branches=agent/**"),
        format!("{:?}", tools.try_call("rerun_failed_jobs", json!({}))),
        tools.refuses(
            "get_checks",
            json!({ "repository": REPOSITORY, "revision": "fix" }),
            "not_found",
        ),
        world.gateway.local_command(&["doctor", "--repo", REPOSITORY]).run().succeeds().to_string(),
    ];
    host.gitea.kill();
    let while_down = [agent.push("main:other").fails().to_string(), page("/"), world.gateway.log()];
    for text in said.iter().chain(&while_down) {
        assert!(!text.contains("GitHub"), "{text}");
    }
    for text in said[3..].iter().chain(&while_down) {
        assert!(text.contains("Gitea"), "{text}");
    }
}

#[test]
#[ignore = "needs Gitea"]
fn a_comparison_that_differs_holds_the_push_and_a_long_one_is_read_in_part() {
    let host = OnGitea::prepare();
    let (world, relay) = (&host.world, Relay::start(&host.gitea.url));
    world.gateway.set("VAUBAAN_GITHUB_URL", &relay.url);
    let (_, agent) = host.start("open");
    let (base, tip) = (agent.head(), agent.branch("fix").commit_file("a", "a"));
    let commit = json!({ "sha": tip, "parents": [{ "sha": base }], "files": [{ "filename": "a" }, { "filename": "unseen" }] });
    relay.answer(&format!("...{tip}"), 200, &json!({ "commits": [commit] }).to_string());
    agent.push("fix").fails().says("Gitea sees this push differently").says("\"unseen\"");
    assert_eq!(host.tip("fix"), None);

    agent.git(&["switch", "--create", "long", "main"]);
    agent
        .shell("for n in $(seq 400); do echo $n >n && git add n && git commit -qm $n; done")
        .succeeds();
    agent.push("long").succeeds();
    assert_eq!(
        (host.tip("long"), &world.last_push()["compare"]),
        (Some(agent.head()), &json!("partial"))
    );
}

#[test]
#[ignore = "needs Gitea"]
fn an_agent_hears_what_gitea_keeps_from_the_gateway_and_cannot_turn_an_automatic_merge() {
    let host = OnGitea::prepare();
    let (mission, agent) = host.start("open");
    let (tools, gitea) = (Tools::connect(&host.world, &mission), &host.gitea);
    agent.branch("fix").commit_file("a", "a");
    agent.push("-o pr fix").succeeds();
    let checks = eventually_some("the workflow starts", || {
        let checks =
            tools.call("get_checks", json!({ "repository": REPOSITORY, "revision": "fix" }));
        checks["checks"][0].is_object().then_some(checks)
    });
    assert_eq!(
        [&checks["checks"][0]["state"], &checks["checks"][0]["job_id"]],
        [&json!("pending"), &Value::Null]
    );
    assert!(checks["unread"][0].as_str().unwrap().contains("only to its owners"), "{checks}");

    agent.push("main:refs/heads/next").succeeds();
    let rule = json!({ "rule_name": "main", "enable_status_check": true, "status_check_contexts": ["never"] });
    gitea.create("/repos/acme/app/branch_protections", rule);
    for _ in 0..60 {
        gitea.create("/repos/acme/app/issues/1/comments", json!({ "body": "More than a page" }));
    }
    let later = json!({ "Do": "merge", "merge_when_checks_succeed": true });
    eventually("the merge is scheduled", || {
        gitea.api(Method::POST, "/repos/acme/app/pulls/1/merge").json(&later).call().status == 201
    });
    let turn = json!({ "repository": REPOSITORY, "number": 1, "base": "next" });
    assert!(
        tools
            .refuses("update_pull_request", turn.clone(), "forbidden")
            .contains("merge automatically")
    );
    gitea.send(Method::DELETE, "/repos/acme/app/pulls/1/merge", json!({}));
    assert_eq!(tools.call("update_pull_request", turn)["base"], "next");

    gitea.send(
        Method::PATCH,
        "/repos/acme/app",
        json!({ "has_issues": false, "has_pull_requests": false }),
    );
    for tool in ["get_issue", "get_pull_request"] {
        let said =
            tools.refuses(tool, json!({ "repository": REPOSITORY, "number": 1 }), "upstream");
        assert!(said.contains("to turn them on"), "{said}");
    }
}

#[test]
#[ignore = "needs Gitea"]
fn setup_sends_its_addresses_through_the_gateway_for_wikis_and_after_a_rename_too() {
    let OnGitea { world, gitea } = &OnGitea::prepare();
    gitea.create("/repos/acme/app/wiki/new", json!({ "title": "Home", "content_base64": "" }));
    world.gateway.start();
    let mission = world
        .mission_with("m", &["--repo", REPOSITORY, "--repo", "acme/app.wiki", "--policy", "open"]);
    let mut setup = world.sandbox.vaubaan(&["setup", "--apply"]);
    setup.env("VAUBAAN_URL", world.gateway.url()).env("VAUBAAN_FORGE", "gitea");
    setup.run().fails().says("set VAUBAAN_GITHUB_URL");
    setup.args(["--github-url", &gitea.url]).run().succeeds();
    let git =
        |args: &[&str]| world.sandbox.git(args).env("VAUBAAN_KEY", &mission.key).run().succeeds();
    let pushes = |folder: &str, refspec: &str| {
        git(&["-C", folder, "commit", "--allow-empty", "--message", "Work"]);
        git(&["-C", folder, "push", "origin", refspec]).says("vaubaan: landed")
    };
    for name in [REPOSITORY, "acme/app.wiki"] {
        git(&["clone", &format!("{}/{name}.git", gitea.url)]);
    }
    pushes("app.wiki", "HEAD");
    gitea.send(Method::PATCH, "/repos/acme/app", json!({ "name": "renamed" }));
    git(&["-C", "app", "commit", "--allow-empty", "--message", "Work"]);
    git(&["-C", "app", "push", "-o", "pr", "origin", "HEAD:refs/heads/fix"])
        .says("acme/renamed/pulls/1");
    assert!(gitea.repository_path("acme/renamed").join("refs/heads/fix").exists());
}

#[test]
#[ignore = "needs Gitea and git-lfs"]
fn lfs_objects_reach_gitea_and_come_back() {
    let host = OnGitea::prepare();
    crate::peers::install_lfs(&host.world);
    let (mission, agent) = host.start("open");
    crate::peers::commit_large_file(&agent, 1);
    crate::peers::with_lfs(agent.command(&["push", "origin", "main"])).succeeds();

    let content = std::fs::read(agent.path().join("model.bin")).unwrap();
    let stored = host.gitea.api(Method::GET, "/repos/acme/app/media/model.bin?ref=main").call();
    assert!(stored.has_status(200).body == content);
    assert!(crate::peers::clone_large_file(&host.world, &mission.remote(), &[]) == content);
}
