//! The contract's cases. They name no forge.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use tests::*;

use super::host::{Host, Pull};
use crate::{agent_tools::Tools, server::metric};

const CI: &str = "name: CI\non: [push]\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: echo\n";

fn here(mut arguments: Value) -> Value {
    arguments["repository"] = REPOSITORY.into();
    arguments
}

fn made_up_token() -> String {
    format!("ghp_{}", String::from_iter((0..36).map(|_| fastrand::alphanumeric())))
}

fn collect_garbage(host: &impl Host) {
    host.git(&["reflog", "expire", "--expire=now", "--all"]);
    host.git(&["gc", "--prune=now"]);
}

/// Has the forge lose the tip that the last push dropped, and gives that push's id.
fn lose_last_restore_point(host: &impl Host) -> String {
    let id = host.world().last_push()["id"].as_str().unwrap().to_owned();
    host.git(&["update-ref", "-d", &format!("refs/vaubaan/undo/{id}-0")]);
    collect_garbage(host);
    id
}

pub fn pushes_land_wait_and_are_denied<H: Host>(host: &H) {
    let world = host.world();
    world.gateway.set("VAUBAAN_COMMIT_STATUS", "on");
    let (_, agent) = host.start("guarded");
    let safe = agent.branch("fix").commit_file("notes.txt", "fixed\n");
    agent.push("fix").succeeds();
    assert_eq!(
        (host.tip("fix"), &world.last_push()["compare"]),
        (Some(safe.clone()), &json!("agreed"))
    );
    eventually("the tip has its status", || !host.statuses(&safe).is_empty());

    let risky = agent.commit_file(H::WORKFLOW, CI);
    let id = agent.push("-o pr fix").fails().says("held").says("workflows").push_id();
    assert_eq!((host.tip("fix"), host.own_refs(false)), (Some(safe), vec![risky.clone()]));
    assert!(!agent.git(&["ls-remote", "origin"]).contains("vaubaan") && host.pulls().is_empty());
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!((host.tip("fix"), host.own_refs(false)), (Some(risky.clone()), vec![]));
    eventually("it has its pull request", || host.pulls().len() == 1);
    eventually("it has its status", || {
        host.statuses(&risky).iter().any(|it| it.contains("approved by admin"))
    });

    let before = host.refs();
    agent.commit_file("token", made_up_token());
    agent.push("fix").fails().says("denied").says(&format!("Nothing was sent to {}.", H::NAME));
    assert_eq!(host.refs(), before);

    agent.push(":fix").succeeds();
    assert_eq!((host.tip("fix"), host.own_refs(true)), (None, vec![risky.clone()]));
    world.cli(&["push", "undo", world.last_push()["id"].as_str().unwrap()]).succeeds();
    assert_eq!(host.tip("fix"), Some(risky));
}

pub fn compare_agrees_on_awkward_history(host: &impl Host) {
    let (world, (_, agent)) = (host.world(), host.start("open"));
    let lands = |refspec: &str, branch: &str, compare: &str| {
        agent.push(refspec).succeeds();
        assert_eq!(
            (host.tip(branch), &world.last_push()["compare"]),
            (Some(agent.head()), &json!(compare))
        );
    };
    agent.branch("fix").write("gone", "a").write("a b/\u{e9}\"", "b");
    agent.write(OsStr::from_bytes(b"cut\xe2\x82"), "c").commit("Add");
    agent.git(&["mv", "README.md", "READ.md"]);
    agent.remove("gone").commit("Rename, and take one back");
    lands("fix", "fix", "agreed");

    let person = host.person();
    person.commit_file("theirs", "x");
    person.push("main").succeeds();
    agent.git(&["pull", "--no-rebase", "--no-edit", "origin", "main"]);
    lands("fix", "fix", "agreed");
    agent.git(&["rebase", "origin/main"]);
    agent.commit("Change nothing");
    lands("--force fix", "fix", "agreed");

    agent.git(&["switch", "--orphan", "anew"]);
    agent.commit_file("a", "a");
    lands("anew", "anew", "skipped");
    agent.git(&["switch", "fix"]);
    agent.git(&["merge", "--no-edit", "--allow-unrelated-histories", "anew"]);
    lands("fix", "fix", "agreed");
}

pub fn a_branch_that_has_moved_is_not_overwritten<H: Host>(host: &H) {
    let (world, (_, agent)) = (host.world(), host.start("guarded"));
    agent.push("main:refs/heads/fix").succeeds();
    agent.commit_file(H::WORKFLOW, CI);
    let id = agent.push("HEAD:fix").fails().push_id();
    let person = host.person();
    let theirs = person.commit_file("theirs", "x");
    person.push("HEAD:fix").succeeds();
    world.cli(&["push", "show", &id]).says(&format!("has moved at {}", H::NAME));
    world.cli(&["push", "approve", &id]).fails();
    world.wait_for_state(&id, "stale");
    assert_eq!(host.tip("fix"), Some(theirs));
    eventually("the staging ref is removed", || host.own_refs(false).is_empty());
}

pub fn bundled_restore_points_outlast_garbage_collection(host: &impl Host) {
    let (world, (_, agent)) = (host.world(), host.start("guarded"));
    agent.branch("fix").commit_file("notes.txt", "fixed\n");
    agent.push("fix").succeeds();
    let mut rewrites = Vec::new();
    for n in 0..5 {
        let dropped = agent.head();
        agent.git(&["commit", "--amend", "--message", &format!("Try {n}")]);
        agent.push("--force fix").succeeds();
        // The first restore point is lost, which must not cost the others.
        match n {
            0 => _ = lose_last_restore_point(host),
            _ => rewrites.push((world.last_push(), dropped)),
        }
        eventually("three are bundled", || host.own_refs(true).len() < 3);
    }
    collect_garbage(host);
    for (push, dropped) in rewrites.into_iter().rev() {
        world.cli(&["push", "undo", push["id"].as_str().unwrap()]).succeeds().says("restored");
        assert_eq!(host.tip("fix"), Some(dropped));
    }
}

pub fn an_undo_fails_once_its_commits_are_gone(host: &impl Host) {
    let (world, (_, agent)) = (host.world(), host.start("guarded"));
    agent.branch("fix").commit_file("notes.txt", "fixed\n");
    agent.push("fix").succeeds();
    agent.git(&["commit", "--amend", "--message", "Reworded"]);
    agent.push("--force fix").succeeds();
    let id = lose_last_restore_point(host);
    world.cli(&["push", "undo", &id]).exits(1).says("no longer has the commits");
    assert_eq!((host.tip("fix"), host.own_refs(true)), (Some(agent.head()), vec![]));
}

pub fn a_large_edit_arrives_as_deltas(host: &impl Host) {
    // git keeps a pack of over 100 objects as it came, and the gateway makes deltas of over 1 MiB of files.
    let (person, mut dice) = (host.person(), fastrand::Rng::with_seed(1));
    let paths = Vec::from_iter((0..110).map(|n| format!("data/{n}.txt")));
    for path in &paths {
        person.write(path, String::from_iter((0..1300).map(|_| format!("{}\n", dice.u64(..)))));
    }
    person.commit("Add the data");
    person.push("main").succeeds();

    let (_, agent) = host.start("open");
    agent.branch("fix");
    for path in &paths {
        agent.write(path, agent.read(path) + "0\n");
    }
    let tip = agent.commit("Extend the data");
    agent.push("fix").succeeds();
    assert_eq!(host.tip("fix"), Some(tip));
    let stored =
        host.git(&["cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(deltabase)"]);
    let [new, old] = ["fix", "main"].map(|branch| agent.id(&format!("{branch}:{}", paths[0])));
    assert!(stored.contains(&format!("{new} {old}")), "the file was sent whole");
    host.git(&["fsck", "--strict"]);
}

pub fn a_pull_request_is_opened_once_and_a_draft_stays_one(host: &impl Host) {
    let (mission, agent) = host.start("open");
    let tools = Tools::connect(host.world(), &mission);
    let pull = |is_open| [Pull { head: "a/fix".into(), is_draft: true, is_open }];
    agent.branch("a/fix").commit_file("a", "a");
    agent
        .push("-o pr -o pr.draft -o pr.title=First a/fix")
        .succeeds()
        .says("Pull request:")
        .never_says("not applied");
    agent.commit_file("b", "b");
    agent
        .push("-o pr -o pr.draft -o pr.title=First a/fix")
        .succeeds()
        .says("Pull request:")
        .never_says("not applied");
    let again =
        tools.call("open_pull_request", here(json!({ "branch": "a/fix", "title": "Other" })));
    assert_eq!(
        [&again["number"], &again["own"], &again["untrusted_title"]],
        [&json!(1), &json!(true), &json!("First")]
    );
    assert!(again["notes"][0].as_str().unwrap().contains("already open"));
    let said = tools.refuses(
        "open_pull_request",
        here(json!({ "branch": "a/fix", "title": "T", "base": "none" })),
        "upstream",
    );
    assert!(said.contains("has no branch none"), "{said}");

    agent.push("main:refs/heads/next").succeeds();
    let edited = tools.call(
        "update_pull_request",
        here(json!({ "branch": "a/fix", "title": "Second", "base": "next" })),
    );
    assert_eq!([&edited["untrusted_title"], &edited["base"]], ["Second", "next"]);
    tools.refuses("update_pull_request", here(json!({ "number": 1, "base": "a/fix" })), "invalid");
    assert_eq!(host.pulls(), pull(true));
    tools.call("update_pull_request", here(json!({ "number": 1, "state": "closed" })));
    assert_eq!(host.pulls(), pull(false));
    assert_eq!(
        tools.call("get_pull_request", here(json!({ "branch": "a/fix" })))["state"],
        "closed"
    );
    tools.refuses("get_pull_request", here(json!({ "branch": "next" })), "not_found");
}

pub fn reviews_and_issues_are_read_and_answered(host: &impl Host) {
    let (mission, agent) = host.start("open");
    let tools = Tools::connect(host.world(), &mission);
    agent.branch("fix").commit_file("a", "a\n");
    agent.push("-o pr fix").succeeds();
    host.review("Not yet", "a", "Why?");
    let find = |text: &str| {
        let all = tools.call("get_pull_request", here(json!({ "number": 1 })))["comments"].take();
        let has_text = |it: &&Value| it["untrusted_body"].as_str().unwrap().ends_with(text);
        all.as_array().unwrap().iter().find(has_text).unwrap().clone()
    };
    assert_eq!(
        [&find("Not yet")["kind"], &find("Not yet")["state"]],
        ["review", "CHANGES_REQUESTED"]
    );
    let first = find("Why?");
    assert_eq!(
        [&first["path"], &first["line"], &first["author"]],
        [&json!("a"), &json!(1), &json!("person")]
    );
    let reply = tools
        .call("comment", here(json!({ "number": 1, "reply_to": first["id"], "body": "Because." })));
    tools.call(
        "comment",
        here(json!({ "number": 1, "reply_to": reply["id"], "body": "And more." })),
    );
    assert_eq!([&reply["in_reply_to"], &find("And more.")["in_reply_to"]], [&first["id"]; 2]);
    tools.refuses(
        "comment",
        here(json!({ "number": 1, "reply_to": 999, "body": "x" })),
        "not_found",
    );
    tools.call("comment", here(json!({ "branch": "fix", "body": "Done." })));
    assert_eq!(find("Done.")["kind"], "comment");

    let number = host.strangers_issue("It fails", "Yes");
    let issue = tools.call("get_issue", here(json!({ "number": number })));
    assert_eq!([&issue["untrusted_title"], &issue["author_association"]], ["It fails", "NONE"]);
    let association = issue["comments"][0]["author_association"].as_str().unwrap();
    assert!(["MEMBER", "COLLABORATOR"].contains(&association), "{issue}");
    for missing in [1, number + 1] {
        tools.refuses("get_issue", here(json!({ "number": missing })), "not_found");
    }
}

pub fn a_failed_check_leads_to_its_log<H: Host>(host: &H) {
    let (mission, agent) = host.start("open");
    let tools = Tools::connect(host.world(), &mission);
    agent.branch("fix").commit_file(H::WORKFLOW, CI);
    host.world().cli(&["push", "approve", &agent.push("fix").fails().push_id()]).succeeds();
    let token = made_up_token();
    host.fail_job("fix", &format!("collected\nFAILED with {token}"));
    let check = tools.call("get_checks", here(json!({ "revision": "fix" })))["checks"][0].take();
    assert_eq!(check["state"], "failure", "{check}");
    for id in ["job_id", "run_id"] {
        let log = tools.call("get_job_log", here(json!({ id: check[id] })));
        let text = log["untrusted_log"].as_str().unwrap();
        assert!(text.contains("collected\nFAILED with ghp_********"), "{text}");
        assert!(
            tools.refuses("get_job_log", here(json!({ id: 99 })), "not_found").contains(" 99 in ")
        );
    }
}

pub fn a_lock_keeps_people_out_and_lets_the_gateway_in(host: &impl Host) {
    let (world, (_, agent), person) = (host.world(), host.start("open"), host.person());
    let apply = |globs: &str| {
        let mut lock = world.gateway.local_command(&[
            "lock",
            "--repo",
            REPOSITORY,
            "--branches",
            globs,
            "--apply",
        ]);
        lock.run_with_input(host.admin_token().as_bytes())
    };
    apply("agent/**,**/bot").succeeds().says("The gateway can bypass it. Nobody else can.");
    apply("agent/**,**/bot").succeeds().says("Nothing was changed");
    apply("ma*").fails().says("the default branch");

    agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/agent/a/x").succeeds();
    agent.git(&["commit", "--amend", "--message", "Again"]);
    agent.push("--force HEAD:agent/a/x").succeeds();
    let before = host.refs();
    for refspec in [
        "+main:refs/heads/agent/a/x",
        ":agent/a/x",
        "main:refs/heads/agent/new",
        "main:refs/heads/bot",
    ] {
        person.push(refspec).fails();
    }
    assert_eq!((host.refs(), host.tip("agent/a/x")), (before, Some(agent.head())));

    apply("agent/**").succeeds().says("Takes **/bot out of the lock");
    person.push("main:refs/heads/bot").succeeds();
}

pub fn the_watcher_reports_a_move_but_not_a_merged_branch(host: &impl Host) {
    let world = host.world();
    world.gateway.set("VAUBAAN_WATCH_BRANCHES", "agent/**").set("VAUBAAN_WATCH_EVERY", "200ms");
    let (_, agent) = host.start("open");
    let wait_for_looks = || {
        let looks = || metric(world, "watch_looks_total{outcome=\"ok\"}").unwrap();
        let before = looks();
        eventually("the watcher looks", || looks() >= before + 7.0);
    };
    agent.commit_file("a", "a");
    agent.push("HEAD:refs/heads/agent/merged HEAD:refs/heads/agent/moved").succeeds();
    wait_for_looks();
    host.squash_and_delete("agent/merged");
    let person = host.person();
    person.git(&["switch", "agent/moved"]);
    let theirs = person.commit_file("b", "b");
    person.push("agent/moved").succeeds();
    wait_for_looks();
    let bypasses = world.cli_json(&["bypass", "list"]);
    let [only] = &bypasses.as_array().unwrap()[..] else { panic!("{bypasses}") };
    assert_eq!([&only["ref"], &only["new"]], ["refs/heads/agent/moved", &theirs]);
}

pub fn doctor_finds_what_the_gateway_relies_on<H: Host>(host: &H) {
    let (gateway, before) = (&host.world().gateway, host.refs());
    gateway.set("VAUBAAN_COMMIT_STATUS", "on");
    let rows = gateway
        .local_command(&["doctor", "--repo", REPOSITORY, "--write", "--json"])
        .run()
        .succeeds()
        .json();
    let row =
        |check: &str| rows.as_array().unwrap().iter().find(|it| it["check"] == check).unwrap();
    let relied_on = "forge credential read write compare pull-requests checks issues custom-refs compare-staged filters \
        ancestry compare-and-swap atomic-landing stage-workflow lfs-transfer clean-up commit-status";
    for check in relied_on.split_whitespace() {
        assert_eq!(row(check)["result"], "ok", "{}", row(check));
    }
    assert!(row("forge")["detail"].as_str().unwrap().contains(H::NAME));
    assert_eq!(host.refs(), before);
}
