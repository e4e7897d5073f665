//! Exchanging a workload's OIDC token for a mission.

mod example;
pub(crate) mod issuer;

use std::{thread, time::Duration};

use issuer::{ACTIONS_CLAIMS, Issuer};
use tests::*;

/// A world with the template `agents`, which gives a job of GitHub Actions its own repository.
fn trusting_actions() -> (World, Issuer) {
    let (world, issuer) = (World::new(), Issuer::start());
    add_template(
        &world,
        "agents",
        "{claims.repository}",
        &issuer.trust_file(&world, ACTIONS_CLAIMS),
    );
    (world, issuer)
}

fn add_template(world: &World, name: &str, repository: &str, trust: &str) {
    let args =
        ["template", "create", name, "--repo", repository, "--expires", "2h", "--trust", trust];
    world.cli(&args).succeeds();
}

fn exchange(gateway: &Gateway, template: &str, token: &str) -> reqwest::RequestBuilder {
    let path = format!("/api/v1/templates/{template}/exchange");
    gateway.request(Method::POST, &path).bearer_auth(token)
}

/// Runs the CLI with the gateway's address, these variables and no API token.
fn in_workload(world: &World, variables: &[(&str, String)], args: &str) -> Output {
    let mut command = world.sandbox.vaubaan(&Vec::from_iter(args.split(' ')));
    command.env("VAUBAAN_URL", world.gateway.url()).envs(variables.iter().cloned());
    command.env("VAUBAAN_DATA_DIR", world.sandbox.fresh_path("none")).run()
}

fn remote(created: &Value) -> String {
    let with_key = format!("://agent:{}@", created["key"].as_str().unwrap());
    created["remotes"][0].as_str().unwrap().replace("://", &with_key)
}

fn audit(world: &World) -> Value {
    world.cli_json(&["audit", "list"])
}

#[test]
fn nobody_else_sets_a_workloads_labels_and_a_key_past_its_grace_finishes_nothing() {
    let (world, issuer) = (World::new(), Issuer::start());
    add_template(&world, "agents", REPOSITORY, &issuer.trust_file(&world, ACTIONS_CLAIMS));
    for line in ["mission create m --template agents", "template update agents"] {
        let args = Vec::from_iter(line.split(' ').chain(["--label", "run_id=1"]));
        world.cli(&args).exits(1).says("only from a token's claims");
    }

    let token = issuer.actions_token(&world, json!({}));
    let created = exchange(&world.gateway, "agents", &token).call().json();
    let [name, id, old] = ["name", "key_id", "key"].map(|it| created[it].as_str().unwrap());
    let new = world.cli_json(&["key", "rotate", id, "--grace", "1s"]);
    thread::sleep(Duration::from_secs(1));
    let finish = |key: &str| {
        let path = format!("/api/v1/missions/{name}/finish");
        world.gateway.request(Method::POST, &path).bearer_auth(key).call()
    };
    finish(old).has_status(401);
    let finished = finish(new["key"].as_str().unwrap()).has_status(200).json();
    assert_eq!([&finished["keys"], &finished["policies"]], [&json!([]); 2]);
}

#[test]
fn a_job_starts_and_finishes_a_mission_whose_hold_then_lands() {
    let (world, issuer) = trusting_actions();
    in_workload(&world, &[], "key exchange agents").fails().says("id-token: write");
    let job = issuer.actions_variables();
    let start = || in_workload(&world, &job, "key exchange agents --label issue=7 --json");
    let [created, other] = [(); 2].map(|()| start().succeeds().json());
    assert_eq!(created["repositories"], json!([REPOSITORY]));
    assert_eq!([&created["created_by"], &created["template"]], ["workload:agents", "agents"]);
    let labels = ["repository", "run_id", "actor", "issue"].map(|name| &created["labels"][name]);
    assert_eq!(labels, [REPOSITORY, "412", "dependabot[bot]", "7"]);
    assert_eq!(issuer.key_fetches(), 1);

    let agent = world.clone_from(&remote(&created), &[]);
    let tip = agent.commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("HEAD:refs/heads/fix").fails().says("held").push_id();
    let finish = |key: &Value, mission: &Value| {
        let key = [("VAUBAAN_KEY", key.as_str().unwrap().to_owned())];
        in_workload(&world, &key, &format!("mission finish {} --json", mission.as_str().unwrap()))
    };
    finish(&other["key"], &created["name"]).fails().says("only its own mission");
    finish(&json!(world.mission("m", "guarded").key), &json!("m")).fails().says("workload's token");
    for _ in 0..2 {
        let finished = finish(&created["key"], &created["name"]).succeeds().json();
        assert_eq!([&finished["state"], &finished["finished_by"]], ["finished", "workload:agents"]);
    }
    agent.try_git(&["fetch"]).fails();
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));

    world
        .cli(&["audit", "list"])
        .succeeds()
        .says("mission.exchanged")
        .never_says("person:workload");
    world
        .cli(&["user", "add", "workload:agents"])
        .fails()
        .says("stands for a template's workloads");
    let by_hand = ["mission", "create", "n", "--template", "agents"];
    world.cli(&by_hand).fails().says("vaubaan key exchange agents");
    world.cli(&["template", "update", "agents", "--no-trust"]).succeeds();
    let untrusting = ["template", "create", "other", "--repo", "{claims.repository}"];
    world.cli(&untrusting).fails().says("would trust none");
    start().fails().says("no template agents that trusts");
}

#[test]
fn a_pod_is_trusted_by_nested_claims_and_stored_keys() {
    let (world, issuer) = (World::new(), Issuer::start());
    world.sandbox.write("cluster/keys.json", format!("\u{feff}{}\r\n", issuer.key_set()));
    let trust = "\u{feff}issuer = 'kubernetes/serviceaccount'\r\njwks_file = 'keys.json'\r\n\
        [claims.'kubernetes.io']\r\nnamespace = 'agents'\r\n";
    add_template(&world, "cluster", "acme/*", &world.sandbox.write("cluster/trust.toml", trust));
    world.cli(&["template", "show", "cluster"]).says("kubernetes.io.namespace = agents");
    let start = |token: String| {
        let file = world.sandbox.write("jwt", token + "\n");
        in_workload(
            &world,
            &[],
            &format!("key exchange cluster --repo acme/app --token-file {file} --json"),
        )
    };
    let iss = "kubernetes/serviceaccount";
    let elsewhere = json!({ "iss": iss, "kubernetes.io": { "namespace": "default" } });
    start(issuer.pod_token(&world, elsewhere)).fails().says("does not trust this workload");
    let token = issuer.pod_token(&world, json!({ "iss": iss }));
    let created = start(token.clone()).succeeds().json();
    let labels = ["namespace", "serviceaccount", "pod"].map(|name| &created["labels"][name]);
    assert_eq!(labels, ["agents", "agent", "upgrade-x7k2p"]);
    world.clone_from(&remote(&created), &[]).push("main:fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), world.upstream().tip("main"));
    start(token).fails().says("a token works once");
    assert_eq!(issuer.key_fetches(), 0);
}

#[test]
fn a_refused_exchange_changes_nothing_and_leaves_its_token_usable() {
    let (world, issuer) = trusting_actions();
    let before = audit(&world);
    let token = |changes| issuer.actions_token(&world, changes);
    let send = |template, token: &str| exchange(&world.gateway, template, token);
    let stranger = Issuer::start();
    send("agents", &stranger.actions_token(&world, json!({}))).call().has_status(401);
    assert_eq!([issuer.key_fetches(), stranger.key_fetches()], [0, 0]);

    let good = token(json!({}));
    let (signed, _) = good.rsplit_once('.').unwrap();
    let [forged, unknown] = [send("agents", &format!("{signed}.AAAA")), send("none", &good)];
    let [forged, unknown] = [forged, unknown].map(|it| it.call().has_status(401).text());
    assert_eq!(forged, unknown.replace("none", "agents"));
    for (token, status, cause) in [
        (format!("{signed}."), 401, "unsigned"),
        (token(json!({ "exp": 1 })), 401, "expired"),
        (token(json!({ "aud": "https://github.com/acme" })), 401, "another audience"),
        (token(json!({ "repository_owner_id": "9" })), 403, "does not trust this workload"),
        (token(json!({ "repository": "acme/*" })), 403, "plain name"),
    ] {
        let answer = send("agents", &token).call().has_status(status).says(cause);
        assert!(!answer.text().contains("123456"), "{answer:?}");
    }
    for (asked, status, cause) in [
        (json!({ "repositories": ["acme/other"] }), 403, "outside template agents"),
        (json!({ "expires": "3h" }), 403, "at most 2h"),
        (json!({ "labels": { "Run_ID": "1" } }), 403, "only from a token's claims"),
        (json!({ "labels": { "namespace": "agents" } }), 403, "only from a token's claims"),
        (json!({ "policy": "open" }), 400, "unknown field"),
    ] {
        send("agents", &good).json(&asked).call().has_status(status).says(cause);
    }
    assert_eq!(audit(&world), before);
    send("agents", &good).json(&json!({ "repositories": ["Acme/App"] })).call().has_status(201);
}

#[test]
fn a_token_works_once_across_replicas_and_templates() {
    let (world, issuer) = trusting_actions();
    add_template(&world, "second", "acme/*", &issuer.trust_file(&world, ACTIONS_CLAIMS));
    let (replica, token) = (world.replica(), &issuer.actions_token(&world, json!({})));
    let mut statuses = thread::scope(|scope| {
        let send = |(gateway, name)| scope.spawn(move || exchange(gateway, name, token).call());
        let (first, second) = (&world.gateway, &replica);
        let all = [(first, "agents"), (second, "agents"), (first, "second"), (second, "second")];
        all.map(send).map(|answer| answer.join().unwrap().status)
    });
    statuses.sort();
    assert_eq!(statuses, [201, 401, 401, 401]);
}

#[test]
fn a_lost_answer_is_retried_only_with_the_same_token_and_idempotency_key() {
    let (world, issuer) = trusting_actions();
    let [token, other] = [(); 2].map(|()| issuer.actions_token(&world, json!({})));
    let send =
        |token, key| exchange(&world.gateway, "agents", token).header("Idempotency-Key", key);
    let [first, second] = [(); 2].map(|()| send(&token, "k").call().has_status(201).json());
    assert_eq!(first["name"], second["name"]);
    send(&token, "another").call().has_status(401).says("a token works once");
    send(&token, "k").json(&json!({ "expires": "1h" })).call().says("for another request");
    assert_ne!(send(&other, "k").call().has_status(201).json()["name"], first["name"]);
    let works = |created| world.try_git(&["ls-remote", &remote(created)]).is_success();
    assert_eq!([&first, &second].map(works), [false, true]);
    world.cli(&["mission", "finish", first["name"].as_str().unwrap()]).succeeds();
    send(&token, "k").call().has_status(409).says("is now finished");
}

#[test]
fn a_new_key_is_fetched_at_once_and_further_unknown_ones_are_not() {
    let (world, issuer) = trusting_actions();
    let send = |token: &str| exchange(&world.gateway, "agents", token).call();
    let [first, withdrawn] = [(); 2].map(|()| issuer.actions_token(&world, json!({})));
    send(&first).has_status(201);
    issuer.replace_key();
    let [second, third] = [(); 2].map(|()| issuer.actions_token(&world, json!({})));
    send(&second).has_status(201);
    for _ in 0..5 {
        send(&withdrawn).has_status(401);
    }
    assert_eq!(issuer.key_fetches(), 2);

    drop(issuer);
    send(&third).has_status(201);
    world.gateway.restart();
    send(&third).has_status(503).says("cannot get the keys");
}

#[test]
fn a_client_that_hangs_up_does_not_keep_the_keys_from_others() {
    let (world, issuer) = trusting_actions();
    issuer.delay_keys(Duration::from_secs(2));
    let send = || exchange(&world.gateway, "agents", &issuer.actions_token(&world, json!({})));
    assert!(send().timeout(Duration::from_secs(1)).try_call().is_err());
    send().call().has_status(201);
    assert_eq!(issuer.key_fetches(), 1);
}
