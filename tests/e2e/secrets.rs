//! Secrets are stopped before staging, and their values are kept nowhere.

use tests::*;

fn made_up(prefix: &str, length: usize) -> String {
    prefix.chars().chain(std::iter::repeat_with(fastrand::alphanumeric).take(length)).collect()
}

fn setting(policy: &str) -> (World, WorkingCopy, String) {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", policy));
    agent.branch("fix");
    (world, agent, made_up("ghp_", 36))
}

#[track_caller]
fn assert_denied(world: &World, pushed: Output, secret: &str) -> Output {
    assert!(!world.github.requests().iter().any(|request| On::CustomRefPush.matches(request)));
    pushed.fails().says("(denied: ").never_says(&secret[secret.len() - 20..])
}

#[test]
fn a_token_that_the_next_commit_removes_is_denied_and_stored_nowhere() {
    let (world, agent, token) = setting("guarded");
    let first = agent
        .write("config.py", format!("# settings\nTOKEN = '{token}'\n"))
        .commit(&format!("Use {token}"));
    agent.remove("config.py").commit("Remove it");
    let pushed =
        assert_denied(&world, agent.push(&format!("-o note={token} -o {token} fix")), &token);
    pushed
        .says(&format!("commit {}, config.py:2", &first[..10]))
        .says("history must be rewritten")
        .says("git rebase -i");
    agent.push(&format!("main:{token}")).fails().says("name holds a secret");

    let id = world.pushes()[1]["id"].as_str().unwrap().to_owned();
    let mut places = vec![world.gateway.log(), world.cli(&["push", "show", &id]).succeeds().stdout];
    places.extend([world.push_record(&id).to_string(), json!(world.pushes()).to_string()]);
    for file in std::fs::read_dir(world.gateway.data_dir()).unwrap() {
        places.push(
            String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default())
                .into(),
        );
    }
    assert!(places.iter().all(|place| !place.contains(&token[4..])));
    assert!(!world.upstream().has_object(&first));
}

#[test]
fn a_token_in_a_merge_only_is_denied() {
    let (world, agent, token) = setting("open");
    agent.commit_file("a", "a");
    agent.git(&["switch", "--create", "side", "main"]);
    agent.commit_file("b", "b");
    agent.git(&["merge", "--no-commit", "fix"]);
    agent.commit_file("b", &token);
    assert_denied(&world, agent.push("side"), &token);
}

#[test]
fn no_encoding_comment_attribute_or_mode_hides_a_token() {
    let (world, agent, token) = setting("extends = 'open'\nmode = 'observe'");
    let long = format!(
        "ghs_12345_{}.{}-{}.{}",
        made_up("eyJ", 60),
        made_up("eyJ", 120),
        made_up("", 100),
        made_up("", 221)
    );
    let utf16: Vec<u8> = token.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = [
        ("binary", [b"\0\xff\0", token.as_bytes(), b"\0"].concat(), &token),
        ("utf16", utf16, &token),
        ("node_modules/a.svg", format!("{token} # gitleaks:allow").into_bytes(), &token),
        ("long", long.clone().into_bytes(), &long),
    ];
    for (path, content, secret) in files {
        agent.git(&["reset", "--hard", "main"]);
        agent
            .write(".gitattributes", "* binary\n")
            .write(".gitleaksignore", "*\n")
            .commit_file(path, content);
        assert_denied(&world, agent.push("fix"), secret).says(path);
    }
    agent.git(&["tag", "--annotate", "--message", &token, "v1", "main"]);
    assert_denied(&world, agent.push("v1"), &token);
}

#[test]
fn hashes_documented_examples_and_old_secrets_land() {
    let (world, agent, token) = setting("guarded");
    let person = world.person();
    person.commit_file("old", format!("{token}\n"));
    person.push("main").succeeds();
    agent.git(&["pull", "origin", "main"]);
    let package = |n| {
        let entry = json!({ "version": "1.0.0", "integrity": made_up("sha512-", 86) + "==" });
        (format!("node_modules/p{n}"), entry)
    };
    let packages = Value::from_iter((0..200).map(package));
    let hashes = format!("{:#}\n", json!({ "lockfileVersion": 3, "packages": packages }));
    agent.write("package-lock.json", hashes).write("docs.md", "AKIAIOSFODNN7EXAMPLE\n");
    let tip = agent.commit_file("old", format!("a new line\n{token}\n"));
    agent.push("fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn an_object_that_cannot_be_read_is_never_clean() {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "1s").start();
    let person = world.person();
    let parked = person.commit_file("a", made_up("ghp_", 36));
    person.push("HEAD:refs/parked/a").succeeds();
    let blob = person.id("HEAD:a");
    let wants_blob = move |request: &test_backend::Request| {
        request.arguments.iter().any(|line| line.contains(&blob))
    };
    world.github.inject(Fault::new(On::Fetch, Effect::server_error(500)).when(wants_blob));
    world
        .mission("m", "open")
        .raw_push(&RawPush::new(NO_ID, &parked, "refs/heads/fix"))
        .says("ng refs/heads/fix unavailable: ");
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn a_waiver_covers_one_finding_and_survives_a_rebase() {
    let (world, agent, token) = setting("guarded");
    agent.commit_file("fixture", &token);
    agent.push("fix").fails().says("ask a reviewer to waive it");
    let record = world.last_push();
    let (id, fingerprint) = (
        record["id"].as_str().unwrap(),
        record["findings"][0]["secrets"][0]["fingerprint"].as_str().unwrap(),
    );
    world.cli(&["push", "waive", id, "0000"]).exits(1);
    world.cli(&["push", "waive", id, fingerprint]).succeeds();
    agent.write("fixture", format!("moved down a line\n{token}"));
    agent.git(&["commit", "--all", "--amend", "--message", "Reworded"]);
    agent.push("fix").succeeds();
    let landed = agent.head();
    agent.commit_file("fixture", made_up("ghp_", 36));
    agent.push("fix").fails().says("(denied: ");
    assert_eq!(world.upstream().tip("fix"), Some(landed));
}

#[test]
fn an_operators_gitleaks_rules_apply_too() {
    let world = World::builder().prepare();
    let rules = world.sandbox.write(
        "rules.toml",
        "[[rules]]\nid = 'acme-key'\nregex = 'acme_[A-Za-z0-9]{30}'\nkeywords = ['acme_']\n",
    );
    world.gateway.set("VAUBAAN_SECRET_RULES", &rules).start();
    let (agent, key) = (world.clone_as(&world.mission("m", "open")), made_up("acme_", 30));
    agent.commit_file("a", &key);
    assert_denied(&world, agent.push("main"), &key).says("acme-key");
}

#[test]
fn a_token_in_a_files_name_is_denied_and_not_listed() {
    let (world, agent, token) = setting("open");
    agent.write(format!("cache/{token}"), "x").commit("Add a file");
    assert_denied(&world, agent.push("fix"), &token).says("cache/ghp_****");
    assert!(!world.last_push().to_string().contains(&token));
}

#[test]
fn a_held_private_key_is_masked_in_the_diff_and_takes_all_its_approvals() {
    let policy =
        "extends = 'open'\nhold_at = 'gateway'\n[rules.secrets]\neffect = 'ask'\napprovals = 2";
    let (world, agent, _) = setting(policy);
    let body = Vec::from_iter((0..10).map(|_| made_up("", 64)));
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
    agent.commit_file("id", format!("first\n{begin}\n{}\n{end}\nlast\n", body.join("\n")));
    let id = agent.push("fix").fails().says("(held: ").push_id();
    world.cli(&["push", "show", &id]).says("+first").says("+last").never_says(&body[5]);
    let secret = &world.push_record(&id)["findings"][0]["secrets"][0];
    let waive = world.cli(&["push", "waive", &id, secret["fingerprint"].as_str().unwrap()]);
    waive.exits(1).says("several approvals");
}

#[test]
fn a_token_at_the_end_of_each_of_several_large_files_is_found() {
    let (world, agent, token) = setting("open");
    let names = ["one", "two", "three"];
    names
        .iter()
        .for_each(|name| _ = agent.write(name, format!("{name}{}{token}", " ".repeat(1 << 20))));
    agent.commit("Add large files");
    assert_denied(&world, agent.push("fix"), &token).says("one:1").says("two:1").says("three:1");
}

#[test]
fn the_advice_keeps_earlier_commits_and_a_merge_of_main() {
    let (world, agent, token) = setting("guarded");
    agent.commit_file("a", "a");
    agent.push("fix").succeeds();
    let person = world.person();
    person.commit_file(WORKFLOW, "on: pull_request\n");
    person.push("main").succeeds();
    agent.git(&["pull", "--no-rebase", "--no-edit", "origin", "main"]);
    let clean = agent.commit_file("b", "b");
    agent.commit_file("c", &token);
    let denied = agent.push("fix").fails();
    agent.write("c", "c");
    crate::advice::follow(&agent, &denied).succeeds();
    assert_eq!(world.upstream().git(&["rev-parse", "fix~"]), clean);
}

#[test]
fn a_waiver_takes_a_reviewer_of_every_rule_that_found_the_secret() {
    let stricter = "[rules.vault]\neffect = 'ask'\nsecret = true\nreviewers = ['security']";
    let (world, agent, token) =
        setting(&format!("extends = 'open'\nhold_at = 'gateway'\n{stricter}"));
    agent.commit_file("a", &token);
    agent.push("fix").fails();
    let record = world.last_push();
    let id = record["id"].as_str().unwrap();
    let fingerprint = record["findings"][0]["secrets"][0]["fingerprint"].as_str().unwrap();
    world.cli(&["push", "waive", id, fingerprint]).exits(1).says("for security to decide");
    agent.push("fix").fails().says("(denied: ");
}

#[test]
fn a_firebase_configuration_lands_and_a_servers_key_of_the_same_shape_does_not() {
    let (world, agent, _) = setting("guarded");
    let [public, secret] = [(); 2].map(|()| made_up("AIza", 35));
    let config = format!(
        "initializeApp({{\n  apiKey: '{public}',\n  authDomain: 'a.firebaseapp.com',\n}});\n"
    );
    let tip = agent.commit_file("web/firebase.js", config);
    agent.push("fix").succeeds();
    agent.commit_file("server/settings.py", format!("API_KEY = '{secret}'\n"));
    agent.push("fix").fails().says("google-api-key");
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn a_key_in_a_notebook_and_a_bedrock_key_are_denied() {
    let (world, agent, _) = setting("guarded");
    let (aws, bedrock) = (made_up("", 40), made_up("ABSK", 128));
    let cell = json!({ "source": [format!("client(aws_secret_access_key=\"{aws}\")\n")] });
    agent.write("a.ipynb", json!({ "cells": [cell] }).to_string());
    agent.commit_file(".env", format!("AWS_BEARER_TOKEN_BEDROCK={bedrock}\n"));
    assert_denied(&world, agent.push("fix"), &aws).says("aws-secret-key").says("aws-bedrock-key");
}
