//! Whatever goes wrong gets a sentence with the next step, moves no ref and leaves nothing behind.

use tests::*;

fn setting() -> (World, Mission, WorkingCopy) {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "1s").start();
    let mission = world.mission("m", "open");
    let agent = world.clone_as(&mission);
    agent.branch("fix").commit_file("a", "a");
    (world, mission, agent)
}

#[track_caller]
fn assert_untouched(world: &World) {
    assert_eq!(world.upstream().refs().into_keys().collect::<Vec<_>>(), ["refs/heads/main"]);
    assert_eq!(std::fs::read_dir(world.gateway.data_dir().join("tmp")).unwrap().count(), 0);
}

#[test]
fn a_wrong_key_and_a_repository_outside_the_mission_reach_nothing() {
    let world = World::new();
    world.add_repository("acme/secret");
    let mission = world.mission("m", "open");
    let first_line = |url: &str| {
        world.try_git(&["ls-remote", url]).fails().stderr.lines().next().unwrap().to_owned()
    };
    insta::assert_snapshot!("wrong_key", first_line(&mission.with_key("vbk_wrong").remote()));
    insta::assert_snapshot!("outside", first_line(&mission.remote_for("acme/secret")));
    assert!(
        first_line(&mission.with_key(&world.gateway.admin_token()).remote())
            .contains("not known here")
    );
    for path in [
        "acme/secret.git/git-upload-pack",
        "acme/app%2f..%2fsecret/git-upload-pack",
        "acme/app.wiki/git-upload-pack",
    ] {
        let request = world
            .gateway
            .request(Method::POST, &format!("/git/{path}"))
            .basic_auth("a", Some(&mission.key));
        assert!([403, 404].contains(&request.body("0000").call().status), "{path}");
    }
    assert!(world.github.requests().is_empty());
}

#[test]
fn the_gateway_does_not_start_without_a_credential_or_with_a_bad_setting() {
    let world = World::builder().prepare();
    let refusal = || world.gateway.try_start().unwrap_err().exits(1);
    world.gateway.set("VAUBAAN_COMPARE", "sometimes");
    refusal().says("VAUBAAN_COMPARE").says("required, best-effort or off");
    world.gateway.unset("VAUBAAN_COMPARE").unset("VAUBAAN_GITHUB_TOKEN");
    refusal().says("Set VAUBAAN_GITHUB_TOKEN");

    let file = world.sandbox.write("token", format!("\u{feff}{}\r\n", world.github.token()));
    world.gateway.set("VAUBAAN_GITHUB_TOKEN_FILE", &file).start();
    assert_eq!(world.clone_as(&world.mission("m", "open")).read("README.md"), "# app\n");
}

#[test]
fn the_cli_says_when_the_gateway_is_not_there() {
    let world = World::new();
    world.gateway.kill();
    world.cli(&["push", "list"]).exits(1).says("does not answer").says("vaubaan serve");
}

#[test]
fn a_malformed_request_is_told_so() {
    let (world, mission, _) = setting();
    for body in ["zzzz", "0004", "0002", "ffff", "00ffshort", "000ahello\n0000"] {
        mission.rpc("git-receive-pack", body).call().has_status(400).says("standard git");
    }
    mission
        .rpc("git-upload-pack", "zzzz")
        .call()
        .says("ERR vaubaan: The fetch request is malformed");
    mission.request(Method::GET, "/info/refs").call().has_status(400).says("smart HTTP");
    assert_untouched(&world);
}

#[test]
fn bad_commands_and_bad_packs_are_invalid_and_nothing_goes_upstream() {
    let (world, mission, agent) = setting();
    let (tip, pack) = (agent.head(), agent.pack(&["HEAD", "^origin/main"]));
    let to = |name: &str| RawPush::new(NO_ID, &tip, name).pack(pack.clone());
    let fix = || to("refs/heads/fix");
    let cases = [
        ("a bad name", to("refs/heads/a..b")),
        ("a line break in a name", to("refs/heads/a\nok refs/heads/b")),
        ("not under refs", to("HEAD")),
        ("the same ref twice", fix().command(NO_ID, &tip, "refs/heads/fix")),
        ("an unknown capability", fix().capabilities("report-status side-band-64k session-id=1")),
        ("a SHA-256 id", RawPush::new(&"0".repeat(64), &"1".repeat(64), "refs/heads/fix")),
        ("a truncated pack", fix().pack(&pack[..pack.len() - 30])),
        ("trailing data", fix().pack([&pack[..], b"more"].concat())),
        ("missing objects", fix().pack(EMPTY_PACK)),
        ("no pack", fix().pack([])),
        (
            "a tag on a blob",
            RawPush::new(NO_ID, &agent.id("HEAD:a"), "refs/tags/blob").pack(pack.clone()),
        ),
    ];
    for (case, push) in cases {
        let report = mission.raw_push(&push).push_report();
        assert!(
            report.len() > 1
                && report[1..]
                    .iter()
                    .all(|line| line.starts_with("ng ") && line.contains(" invalid: ")),
            "{case}: {report:?}"
        );
    }
    assert!(!world.github.requests().iter().any(|request| On::Push.matches(request)));
    assert_untouched(&world);
}

#[test]
fn refs_other_than_branches_and_tags_are_refused() {
    let (world, _, agent) = setting();
    for name in ["refs/vaubaan/x", "refs/vaubaan/undo/x", "refs/pull/1/head", "refs/replace/x"] {
        agent
            .push(&format!("HEAD:{name}"))
            .fails()
            .says("(denied: ")
            .says("neither a branch nor a tag");
    }
    assert_untouched(&world);
}

#[test]
fn an_old_id_that_github_did_not_list_is_never_passed_on() {
    let (world, mission, _) = setting();
    world.upstream().git(&["branch", "victim", "main"]);
    mission
        .raw_push(&RawPush::new(&"1".repeat(40), NO_ID, "refs/heads/victim"))
        .says("ng refs/heads/victim stale: ");
    assert!(world.upstream().tip("victim").is_some());
}

#[test]
fn githubs_own_refusal_reaches_the_agent() {
    let (world, _, agent) = setting();
    world.github.switch(|switches| switches.locked_branches = vec!["main".into()]);
    insta::assert_snapshot!(agent.push("fix:main").fails());
    world
        .github
        .switch(|switches| switches.declining_hook = Some("The freeze lasts until Monday.".into()));
    agent.push("fix:other").fails().says("(upstream: ").says("The freeze lasts until Monday.");
    assert_eq!(world.last_push()["state"], "failed");
    assert_untouched(&world);
}

#[test]
fn a_token_without_a_permission_is_the_operators_problem_and_not_the_agents() {
    let (world, _, agent) = setting();
    world.github.set_permissions(&world.github.token(), Permissions::all().without("workflows"));
    agent.commit_file(WORKFLOW, "on: pull_request\n");
    agent.push("fix").fails().says("(upstream: ").says("without `workflows` permission");
    world.github.revoke_token(&world.github.token());
    agent.push("fix").fails().says("operator").never_says("Authentication failed");
    assert_untouched(&world);
}

#[test]
fn github_being_down_is_said_plainly() {
    let (world, _, agent) = setting();
    let fault = world.github.inject(Fault::new(On::Push, Effect::server_error(503)));
    agent.push("fix").fails().says("(unavailable: ").says("To try again: git push origin");
    fault.release();
    world.github.switch(|switches| switches.down = true);
    agent.push("fix").fails().says("remote: vaubaan: ").says("GitHub");
    agent.try_git(&["fetch"]).fails().says("remote: vaubaan: ").says("GitHub");
    assert_untouched(&world);
}

#[test]
fn a_sha256_repository_is_told_why() {
    let (world, mission, _) = setting();
    let other = world.init(&mission.remote(), &["--object-format=sha256"]);
    other.commit_file("a", "a");
    other.push("HEAD:refs/heads/fix").fails().says("hash algorithm");
    assert_untouched(&world);
}
