//! `Idempotency-Key`: a POST that carries it happens once.

use std::thread;

use tests::*;

const HEADER: &str = "Idempotency-Key";
const REFS: &str = "/git/acme/app.git/info/refs?service=git-upload-pack";

fn keyed(gateway: &Gateway, key: &str, path: &str, body: &Value) -> Response {
    gateway.api(Method::POST, path).header(HEADER, key).json(body).call()
}

fn works(world: &World, key: &Value) -> bool {
    world.gateway.request(Method::GET, REFS).basic_auth("agent", key.as_str()).call().status == 200
}

fn count(world: &World, path: &str) -> usize {
    world.api(Method::GET, path).call().json().as_array().unwrap().len()
}

#[test]
fn a_repeated_creation_gives_the_same_mission_a_fresh_key_until_it_ends() {
    let world = World::new();
    let create = |name: &str, repository: &str, key: &str| {
        let args = ["mission", "create", name, "--repo", repository, "--idempotency-key", key];
        world.cli(&[&args[..], &["--json"]].concat())
    };
    create("m", "no repository", "run-1").fails().says("is not a repository");
    let first = create("m", REPOSITORY, "run-1").succeeds().json();
    world.gateway.kill();
    world.gateway.start();
    let second = create("m", REPOSITORY, "run-1").succeeds().json();
    assert_eq!([&first["name"], &first["created_at"]], [&second["name"], &second["created_at"]]);
    assert_eq!([&first, &second].map(|it| works(&world, &it["key"])), [false, true]);

    create("other", REPOSITORY, "run-1").fails().says("for another request").says("use a new key");
    create("m", REPOSITORY, "run-2").fails().says("There is a mission m already");
    create("m", REPOSITORY, "é").exits(2).says("printable ASCII");
    assert!(count(&world, "/missions") == 1 && works(&world, &second["key"]));

    world.cli(&["key", "revoke", second["key_id"].as_str().unwrap()]).succeeds();
    create("m", REPOSITORY, "run-1").fails().says("is now revoked");
    for (end, state) in [("finish", "finished"), ("stop", "stopped")] {
        world.cli(&["mission", end, "m"]).succeeds();
        create("m", REPOSITORY, "run-1").fails().says(&format!("mission m is now {state}"));
    }
    assert_eq!(count(&world, "/keys"), 2);
}

#[test]
fn duplicates_that_reach_two_replicas_at_once_happen_once() {
    let world = World::new();
    let replica = world.replica();
    let at_once = |path: &str, body: Value| {
        thread::scope(|scope| {
            let body = &body;
            let send = |gateway| scope.spawn(move || keyed(gateway, path, path, body));
            let sent = [&world.gateway, &replica, &world.gateway, &replica].map(send);
            sent.map(|answer| answer.join().unwrap())
        })
    };
    let firsts = |answers: &[Response]| {
        answers.iter().filter(|it| it.header("idempotent-replayed").is_none()).count()
    };
    for (path, body) in [
        ("/missions", json!({ "name": "m", "repositories": [REPOSITORY] })),
        ("/missions/m/keys", json!({ "expires": "1h" })),
    ] {
        let answers = at_once(path, body).map(|answer| answer.has_status(201));
        let working = answers.iter().filter(|it| works(&world, &it.json()["key"])).count();
        assert_eq!((firsts(&answers), working), (1, 1), "{path}");
    }
    let answers = at_once("/missions/m/stop", json!({})).map(|answer| answer.has_status(200));
    assert!(firsts(&answers) == 1 && answers.iter().all(|it| it.body == answers[0].body));
}

#[test]
fn a_repeat_of_any_other_post_gets_the_first_answer_and_does_nothing() {
    let world = World::new();
    let disable = || keyed(&world.gateway, "k", "/users/r1/disable", &json!({}));
    disable().has_status(404);
    world.cli(&["user", "add", "r1"]).succeeds();
    let first = disable().has_status(200);
    world.cli(&["user", "enable", "r1"]).succeeds();
    assert_eq!(disable().has_status(200).json(), first.json());
    assert!(world.api(Method::GET, "/users/r1").call().json()["disabled_at"].is_null());
    keyed(&world.gateway, "k", "/users/r1/enable", &json!({})).has_status(409);

    let token = world.cli_json(&["user", "add", "a2", "--role", "admin"])["token"].clone();
    let request = world.gateway.request(Method::POST, "/api/v1/users/r1/disable");
    request.bearer_auth(token.as_str().unwrap()).header(HEADER, "k").call().has_status(200);
    assert!(world.api(Method::GET, "/users/r1").call().json()["disabled_at"].is_string());
}

#[test]
fn each_secret_that_is_shown_once_is_replaced_by_a_repeat() {
    let world = World::new();
    let twice = |path: &str, body: Value, status| {
        [(); 2].map(|()| keyed(&world.gateway, path, path, &body).has_status(status).json())
    };
    let signs_in = |answer: &Value| {
        let request = world.gateway.request(Method::GET, "/api/v1/user");
        request.bearer_auth(answer["token"].as_str().unwrap()).call().status == 200
    };
    let added = twice("/users", json!({ "name": "r1" }), 201);
    assert_eq!(added.each_ref().map(signs_in), [false, true]);
    let tokens = twice("/users/r1/tokens", json!({ "expires": "1h" }), 201);
    assert_eq!(tokens.each_ref().map(signs_in), [false, true]);
    assert_eq!(tokens[0]["expires_at"], tokens[1]["expires_at"]);
    assert_eq!(count(&world, "/users/r1/tokens"), 2);
    let links = twice("/login-links", json!({ "user": "r1" }), 201);
    assert_ne!(links[0]["url"], links[1]["url"]);
    world.cli(&["user", "disable", "r1"]).succeeds();
    world.cli(&["user", "enable", "r1"]).succeeds();
    keyed(&world.gateway, "/users", "/users", &json!({ "name": "r1" })).says("has ended");

    let created = world.cli_json(&["mission", "create", "m", "--repo", REPOSITORY]);
    let path = format!("/keys/{}/rotate", created["key_id"].as_str().unwrap());
    let [first, second] = twice(&path, json!({}), 200);
    let keys = [created, first, second].map(|it| works(&world, &it["key"]));
    assert_eq!(keys, [false, false, true]);
}

#[test]
fn a_launcher_gets_a_fresh_key_only_while_its_template_names_it() {
    let world = World::new();
    let added = world.cli_json(&["user", "add", "runner", "--role", "launcher"]);
    world.cli(&["template", "create", "ci", "--repo", "acme/*", "--launcher", "runner"]).succeeds();
    let args = ["mission", "create", "m", "--template", "ci", "--idempotency-key", "k", "--json"];
    let create = || world.gateway.cli_as(added["token"].as_str().unwrap(), &args);
    let [first, second] = [(); 2].map(|()| create().succeeds().json());
    world.cli(&["template", "update", "ci", "--no-launchers"]).succeeds();
    create().fails().says("names you as a launcher");
    assert_eq!([first, second].map(|it| works(&world, &it["key"])), [false, true]);
}
