//! Receipts: what they say, and what `verify` and cosign make of them.

pub(crate) mod kept;

use std::{env, io::ErrorKind, net::TcpListener};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use tests::*;

use crate::{
    backup::keeps,
    console::visitor::{Visitor, link},
    people::add,
    shared_policies::{SQL, follower, put},
};

pub(crate) fn receipt(gateway: &Gateway, id: &str) -> String {
    gateway.cli(&["push", "receipt", id]).succeeds().stdout
}

pub(crate) fn pem(gateway: &Gateway) -> String {
    gateway.cli(&["audit", "key", "--pem"]).succeeds().stdout
}

/// Verifies with no gateway, token or data folder at hand.
pub(crate) fn verify(world: &World, receipt: &str, key: &str, flags: &[&str]) -> Output {
    let [receipt, key] =
        [receipt, key].map(|text| world.sandbox.write(world.sandbox.fresh_path("file"), text));
    world.sandbox.vaubaan(&[&["verify", &receipt, "--key", &key], flags].concat()).run()
}

/// The statement in a push's receipt, which must verify.
pub(crate) fn statement(world: &World, id: &str) -> Value {
    let (receipt, key) = (receipt(&world.gateway, id), pem(&world.gateway));
    verify(world, &receipt, &key, &["--json"]).succeeds().json()["statement"].take()
}

#[track_caller]
pub(crate) fn assert_says(statement: &Value, predicate: Value) {
    assert!(keeps(&predicate, &statement["predicate"]), "{statement:#}");
}

pub(crate) fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

/// Gives the id of the push, which must land.
fn land(world: &World, agent: &WorkingCopy, arguments: &str) -> String {
    agent.push(arguments).succeeds();
    world.pushes()[0]["id"].as_str().unwrap().to_owned()
}

/// An agent of the mission `fix-ci`, and its landed push of one commit to `fix`.
fn landed(world: &World) -> (WorkingCopy, String) {
    let agent = world.clone_as(&world.mission("fix-ci", "guarded"));
    agent.branch("fix").commit_file("a.txt", "a");
    let id = land(world, &agent, "fix");
    (agent, id)
}

/// The receipt with another mission's name in its payload.
fn edited(receipt: &str) -> String {
    let payload = serde_json::from_str::<Value>(receipt).unwrap()["payload"].take();
    let payload = payload.as_str().unwrap();
    let statement = String::from_utf8(BASE64_STANDARD.decode(payload).unwrap()).unwrap();
    receipt.replace(payload, &BASE64_STANDARD.encode(statement.replace("fix-ci", "fix-cd")))
}

#[test]
fn a_receipt_names_what_landed_and_who_let_it() {
    let world = World::new();
    let (agent, allowed) = landed(&world);
    let (old, tip) = (agent.head(), agent.commit_file(WORKFLOW, "on: pull_request\n"));
    let id = agent.push("fix").fails().push_id();
    world.cli(&["push", "receipt", &id]).exits(1).says("has not landed (held)");
    world.gateway.cli_as(&add(&world, "reviewer-1"), &["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip.clone()));

    let approved = statement(&world, &id);
    assert_eq!(approved["_type"], "https://in-toto.io/Statement/v1");
    assert_eq!(
        approved["subject"],
        json!([{ "name": "refs/heads/fix", "digest": { "gitCommit": tip } }])
    );
    let policy = world.sandbox.vaubaan(&["policy", "show", "guarded"]).run().succeeds().stdout;
    assert_says(
        &approved,
        json!({
            "push": id, "host": world.github.url(), "repository": REPOSITORY, "mission": "fix-ci",
            "updates": [{ "ref": "refs/heads/fix", "old": old, "new": tip, "action": "update" }],
            "policy": { "sha256": sha256(&policy), "version": 1 },
            "findings": [{ "rule": "workflows", "effect": "ask", "paths": [WORKFLOW] }],
            "approvers": ["reviewer-1"], "landed_at": world.push_record(&id)["updated_at"],
        }),
    );
    assert_eq!(approved["predicate"].get("approvers_from_votes"), None);
    assert_says(&statement(&world, &allowed), json!({ "approvers": [], "findings": [] }));

    agent.git(&["commit", "--amend", "--message", "Reworded"]);
    let covered = land(&world, &agent, "--force fix");
    assert_says(
        &statement(&world, &covered),
        json!({ "covered_by": [id], "approvers": ["reviewer-1"] }),
    );

    let undo = world.cli_json(&["push", "undo", &covered])["refs"][0]["push"].take();
    let undo = undo.as_str().unwrap();
    assert_says(
        &statement(&world, undo),
        json!({ "undo_by": "admin", "undoes": [covered], "policy": null }),
    );
    world.cli(&["push", "receipt", undo, "--policy"]).exits(1).says("is an undo");

    let key = pem(&world.gateway);
    for (id, words) in [
        (&*allowed, "allowed by the policy"),
        (&id, "approved by reviewer-1\n"),
        (&covered, "covered by the approval of push"),
        (undo, "an undo by admin"),
    ] {
        verify(&world, &receipt(&world.gateway, id), &key, &[]).succeeds().says(words);
    }
    agent.branch("other").commit_file(WORKFLOW, "on: schedule\n");
    let rejected = agent.push("other").fails().push_id();
    world.cli(&["push", "reject", &rejected, "--reason", "No"]).succeeds();
    world.cli(&["push", "receipt", &rejected]).exits(1).says("did not land (rejected)");
}

#[test]
fn a_receipt_verifies_offline_unless_it_is_edited_cut_or_of_another_key() {
    let world = World::new();
    let (agent, id) = landed(&world);
    let (text, key) = (receipt(&world.gateway, &id), pem(&world.gateway));
    let hex = world.cli(&["audit", "key"]).succeeds().stdout.trim().to_owned();
    world.gateway.kill();

    let on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    verify(&world, &on_windows(&text), &on_windows(&key), &["--commit", &agent.head()])
        .succeeds()
        .says("landed as the tip of refs/heads/fix")
        .never_says("signed later");
    for key in [&hex, &key] {
        let mut piped = world.sandbox.vaubaan(&["verify", "-", "--key", key]);
        piped.run_with_input(text.as_bytes()).succeeds().says(&hex);
    }

    let other = "1".repeat(64);
    verify(&world, &text, &other, &[]).exits(1).says("Wrong key").says(&hex).never_says(&other);
    verify(&world, &text[..text.len() / 2], &key, &[]).exits(1).says("cut short");
    verify(&world, &key, &key, &[]).exits(1).says("not a receipt");
    verify(&world, &text, &key, &["--commit", &agent.id("main")]).exits(1).says("none of the tips");
    let report =
        verify(&world, &edited(&text), &key, &["--json"]).exits(1).never_says("fix-cd").json();
    assert_eq!((&report["ok"], &report["fault"]["cause"]), (&json!(false), &json!("edited")));
    let private = std::fs::read_to_string(world.gateway.data_dir().join("audit-key")).unwrap();
    verify(&world, &text, &private, &[]).exits(1).says("private key").never_says(private.trim());
    let missing = world.sandbox.vaubaan(&["verify", "-", "--key", "nowhere.pem"]).run();
    missing.exits(1).says("Cannot read the key file nowhere.pem");
    let mut piped = world.sandbox.vaubaan(&["verify", "-", "--key", &hex]);
    piped.run_with_input(b"\xff\xfe{\0}\0").exits(1).says("saved as UTF-8");
}

#[test]
fn a_tag_stands_for_its_commit_and_a_deletion_for_none() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("release", "branches = ['**']\ntags = ['*']"));
    let commit = agent.branch("fix").commit_file("a.txt", "a");
    land(&world, &agent, "fix");
    agent.git(&["tag", "--annotate", "v1", "--message", "First"]);
    agent.git(&["tag", "light"]);
    let (tags, key) = (land(&world, &agent, "light v1"), pem(&world.gateway));
    let expected = json!([
        { "name": "refs/tags/light", "digest": { "gitCommit": commit } },
        { "name": "refs/tags/v1", "digest": { "gitTag": world.upstream().refs()["refs/tags/v1"] } },
        { "name": "refs/tags/v1^{}", "digest": { "gitCommit": commit } },
    ]);
    assert_eq!(statement(&world, &tags)["subject"], expected);
    let pointed = receipt(&world.gateway, &tags);
    verify(&world, &pointed, &key, &["--commit", &commit]).exits(1).says("did not review it");
    let newer = agent.commit_file("b.txt", "b");
    agent.git(&["tag", "--annotate", "v2", "--message", "Second"]);
    let brought = receipt(&world.gateway, &land(&world, &agent, "v2"));
    verify(&world, &brought, &key, &["--commit", &newer]).succeeds();

    let deletion = receipt(&world.gateway, &land(&world, &agent, ":fix"));
    verify(&world, &deletion, &key, &[]).succeeds().says(&format!("(delete) {commit} -> none"));
    verify(&world, &deletion, &key, &["--commit", &commit]).exits(1).says("there before the push");
}

#[test]
fn the_digest_is_of_the_policy_that_judged_last_whatever_it_has_become() {
    let world = World::new();
    put(&world, "company", "extends = 'guarded'", &[]).succeeds();
    let own = world.sandbox.write("own.toml", "extends = '@company'\nbranches = ['{mission}/**']");
    let agent = follower(&world, "m", &own);
    agent.branch("m/fix").commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("m/fix").fails().push_id();
    put(&world, "company", &format!("extends = 'guarded'\n{SQL}"), &[]).succeeds();
    eventually("it is judged again", || world.push_record(&id)["judged_again"].is_object());
    world.cli(&["push", "approve", &id]).succeeds();
    let then = world.cli(&["policy", "show", &own]).succeeds().stdout;
    put(&world, "company", "extends = 'hardened'", &[]).succeeds();

    assert_eq!(world.cli(&["push", "receipt", &id, "--policy"]).succeeds().stdout, then);
    let policy = json!({ "sha256": sha256(&then), "shared": { "name": "company", "version": 2 } });
    assert_says(&statement(&world, &id), json!({ "policy": policy }));
}

#[test]
fn the_page_of_a_landed_push_offers_the_receipt_the_key_and_the_policy() {
    let world = World::new();
    let (_, id) = landed(&world);
    let (admin, path) = (Visitor::admin(&world), format!("/pushes/{id}"));
    let [text, key, policy] = ["Download the receipt", "Public key", "Policy"].map(|label| {
        let file = admin.get(&link(&admin.page(&path), label).unwrap()).has_status(200);
        assert!(file.header("content-disposition").unwrap().starts_with("attachment"));
        file.text()
    });
    assert_eq!(text, world.api(Method::GET, &format!("{path}/receipt")).call().text());
    verify(&world, &text, &key, &[]).succeeds().says(&sha256(&policy));

    let reviewer = Visitor::with_token(&world, &add(&world, "reviewer-1"));
    assert_eq!(link(&reviewer.page(&path), "Policy"), None);
    reviewer.get(&format!("{path}/receipt/policy")).has_status(403);
    let outsider = Visitor::with_token(&world, &add(&world, "reviewer-2 --repo other/*"));
    outsider.get(&format!("{path}/receipt")).has_status(404);
}

#[test]
#[ignore = "needs cosign"]
fn cosign_verifies_a_receipt_offline_and_refuses_an_edited_one() {
    let cosign = env::var("VAUBAAN_TEST_COSIGN").expect("`.ci/peers` sets VAUBAAN_TEST_COSIGN");
    let page = include_str!("../../docs/proof.md").replace("\\\n", "");
    let command = page.lines().find_map(|line| line.strip_prefix("cosign ")).unwrap();
    let world = World::new();
    let (agent, id) = landed(&world);
    let [text, deletion] =
        [id, land(&world, &agent, ":fix")].map(|id| receipt(&world.gateway, &id));
    world.sandbox.write("audit.pem", pem(&world.gateway));
    // Any request that cosign made would come here, and go no further.
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let run = |receipt: &str| {
        world.sandbox.write("receipt.json", receipt);
        let proxies = [("HTTPS_PROXY", &address), ("HTTP_PROXY", &address)];
        world.sandbox.command(&cosign).args(command.split_whitespace()).envs(proxies).run()
    };
    run(&text).succeeds().says("Verified OK");
    run(&deletion).succeeds().says("Verified OK");
    run(&edited(&text)).fails().says("signature");
    proxy.set_nonblocking(true).unwrap();
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
