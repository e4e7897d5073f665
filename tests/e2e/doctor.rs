//! `vaubaan doctor`.

use tests::*;

const WRITE: [&str; 4] = ["doctor", "--repo", REPOSITORY, "--write"];

/// Doctor needs no running gateway.
fn world() -> World {
    World::builder().env("VAUBAAN_GITHUB_PATIENCE", "1s").prepare()
}

fn run(world: &World, args: &[&str]) -> Output {
    world.gateway.local_command(args).run()
}

/// The names of the checks with this result, from the output of `--json`.
fn checks(output: &Output, result: &str) -> Vec<String> {
    let rows = output.json();
    let rows = rows.as_array().unwrap().iter().filter(|row| row["result"] == result);
    rows.map(|row| row["check"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn writing_tries_every_assumption_without_git_and_cleans_up() {
    let world = world();
    world.github.switch(|switches| switches.blocked_secrets = vec!["ghp_".into()]);
    let before = world.upstream().refs();
    let output = world.gateway.local_command(&WRITE).env("PATH", "").run().succeeds();
    let elapsed = regex::Regex::new("after [0-9]+ ms").unwrap();
    insta::assert_snapshot!(elapsed.replace(&output.to_string(), "after [N] ms"), @r"
    --- stdout
    CHECK               RESULT   DETAIL
    settings            ok       The settings are valid.
    mission-rules       skipped  There is no database yet, or it cannot be read.
    forge               ok       http://127.0.0.1:[PORT]/ is GitHub.
    credential          ok       http://127.0.0.1:[PORT]/api/v3/ accepts the token.
    read                ok       The default branch of acme/app is main.
    fetch-capabilities  ok       Offered: shallow, filter, wait-for-done.
    write               ok       The credential may push.
    push-capabilities   ok       Offered: atomic, delete-refs, report-status, side-band-64k.
    push-options        ok       Offered: push-options.
    lfs                 ok       LFS objects are stored at http://127.0.0.1:[PORT], which answers.
    compare             ok       The compare API answers.
    workflows           ok       The credential may change workflows.
    pull-requests       ok       The credential may read pull requests.
    checks              ok       The credential may read checks and statuses.
    issues              ok       The credential may read issues.
    job-logs            ok       The credential may read Actions runs and their logs.
    reruns              ok       The credential may rerun jobs.
    lock                skipped  There is no lock, so anybody with write access can push to agents' branches. A lock needs an App, which `vaubaan github connect` makes.
    watcher             skipped  The watcher is off. Set VAUBAAN_WATCH_BRANCHES to hear of moves around the gateway.
    new-branch          ok       A push needs no advertisement first.
    custom-refs         ok       A ref under refs/vaubaan/ is accepted and listed.
    compare-staged      ok       The API listed the staged commit after [N] ms.
    filters             ok       blob:none and tree:0 work, and trees and blobs can be fetched by id.
    ancestry            ok       Fetches tell which commits GitHub has, and which are ancestors.
    compare-and-swap    ok       A wrong old id on one ref stops the whole push.
    atomic-landing      ok       One empty pack moved a branch, dropped the staging ref and kept the old tip.
    stage-workflow      ok       A workflow change can be staged.
    push-protection     ok       GitHub refused a made-up token when it was staged.
    paths-filter        ok       A paths filter sees staged commits on a new branch.
    branch-rules        skipped  No rule refused an unsigned commit. To try a ruleset or a hook, have it refuse one on the branches vaubaan-doctor-*-guarded.
    lfs-transfer        ok       An LFS object was uploaded and downloaded.
    clean-up            ok       Every ref made for these checks is gone.
    gateway             skipped  No gateway is running with this data folder. To ask another, set VAUBAAN_URL.

    Nothing failed.
    --- exit code 0
    ");
    assert_eq!(world.upstream().refs(), before);
    assert!(world.upstream().ref_log().iter().all(|moved| moved.name.contains("doctor-")));
}

#[test]
fn without_write_nothing_is_changed_here_or_there() {
    let world = world();
    let output = run(&world, &["doctor", "--repo", "Acme/App.git", "--json"]).succeeds();
    assert!(checks(&output, "ok").contains(&"write".into()), "{output:?}");
    assert!(!world.github.requests().iter().any(|request| On::Push.matches(request)));
    assert!(!world.gateway.data_dir().exists());
}

#[test]
fn a_missing_or_bad_credential_fails_with_its_fix() {
    let world = world();
    world.github.revoke_token(&world.github.token());
    run(&world, &WRITE).exits(1).says("Bad credentials").says("Put a current token in");
    world.gateway.unset("VAUBAAN_GITHUB_TOKEN");
    let output = run(&world, &["doctor", "--json"]).exits(1).says("Set VAUBAAN_GITHUB_TOKEN");
    assert_eq!(checks(&output, "failed"), ["settings"]);
}

#[test]
fn a_token_that_cannot_write_fails_and_is_not_used_to_try() {
    let world = world();
    world.github.set_permissions(&world.github.token(), Permissions::read_only());
    let output = run(&world, &[&WRITE[..], &["--json"]].concat()).exits(1);
    assert_eq!(checks(&output.says("Grant write access to Contents"), "failed"), ["write"]);
    assert!(!world.github.requests().iter().any(|request| On::Push.matches(request)));
}

#[test]
fn a_missing_workflows_permission_fails() {
    let world = world();
    world.github.set_permissions(&world.github.token(), Permissions::all().without("workflows"));
    let output = run(&world, &["doctor", "--repo", REPOSITORY, "--json"]).exits(1);
    assert_eq!(checks(&output.says("write access to Workflows"), "failed"), ["workflows"]);

    world.github.switch(|switches| switches.fine_grained_tokens = true);
    let output = run(&world, &[&WRITE[..], &["--json"]].concat()).exits(1);
    assert_eq!(checks(&output, "failed"), ["stage-workflow"]);
}

#[test]
fn lfs_storage_that_the_gateway_may_not_use_is_a_warning() {
    let world = world();
    let by_another_name = world.github.url().replace("127.0.0.1", "localhost");
    world.github.switch(|switches| switches.lfs_transfer_url = Some(by_another_name));
    let output = run(&world, &[&WRITE[..], &["--json"]].concat()).succeeds();
    assert_eq!(checks(&output.says("private addresses"), "warning"), ["lfs", "lfs-transfer"]);
}

#[test]
fn a_broken_assumption_fails_and_compare_off_avoids_the_api() {
    let world = world();
    world.github.switch(|switches| switches.compare_sees_custom_refs = false);
    let before = world.upstream().refs();
    run(&world, &WRITE).exits(1).says("Set VAUBAAN_COMPARE=off");
    assert_eq!(world.upstream().refs(), before);

    world.gateway.set("VAUBAAN_COMPARE", "off");
    world.github.clear_requests();
    run(&world, &WRITE).succeeds();
    assert!(!world.github.requests().iter().any(|request| On::Api.matches(request)));
}

#[test]
fn wrong_usage_and_an_unknown_repository_are_explained() {
    let world = world();
    run(&world, &["doctor", "--write"]).exits(2).says("--repo");
    run(&world, &["doctor", "--repo", "acme"]).exits(2).says("OWNER/REPO");
    run(&world, &["doctor", "--repo", "acme/none"]).exits(1).says("no repository acme/none");
    world.gateway.set("VAUBAAN_PUBLIC_URL", "https://example.com/gate");
    run(&world, &["doctor"]).exits(1).says("must have no path");
}
