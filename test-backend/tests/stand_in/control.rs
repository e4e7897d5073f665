//! Seeding and resetting over HTTP.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use test_backend::{Backend, Effect, Fault, On};

use crate::support::*;

/// A request such as `POST repositories`, with no content type.
fn control_request(github: &Backend, line: &str, body: impl ToString) -> RequestBuilder {
    let (method, path) = line.split_once(' ').unwrap();
    request(method.parse().unwrap(), &format!("{}/_control/{path}", github.url()))
        .bearer_auth(github.token())
        .body(body.to_string())
}

#[track_caller]
fn control(github: &Backend, line: &str, body: impl ToString) -> Value {
    let answer = send(control_request(github, line, body));
    assert!(answer.status < 300, "{line}: {answer:?}");
    answer.json
}

/// Pushes the branch `fix`, and opens pull request 1 from it. Returns its tip.
fn open_pull_request(fixture: &Fixture) -> String {
    let tip = fixture.commit("fix", "x");
    fixture.git("push origin HEAD:refs/heads/fix");
    let pull = json!({ "title": "Fix", "head": "fix", "base": "main" });
    assert_eq!(send(fixture.api(Method::POST, "/pulls").json(&pull)).status, 201);
    tip
}

#[test]
fn a_repository_is_created_empty_or_with_a_first_commit() {
    let fixture = Fixture::new();
    let github = &fixture.github;
    let files = json!({ "README.md": "one\r\n", "a b/\"é\\": "data 3\n", "empty": "" });
    let new = json!({ "name": "acme/new", "default_branch": "release/1", "files": files });
    let created = control(github, "POST repositories", new);
    fixture.git(&format!("clone {} copy", created["clone_url"].as_str().unwrap()));
    assert_eq!(fixture.git("-C copy branch --show-current"), "release/1");
    assert_eq!(created["commit"], fixture.git("-C copy rev-parse HEAD"));
    for (path, text) in files.as_object().unwrap() {
        let path = fixture.dir.path().join("copy").join(path);
        assert_eq!(*text, std::fs::read_to_string(path).unwrap());
    }

    let empty = control(github, "POST repositories", "\u{feff}{\"name\": \"acme/empty\"}\r\n");
    assert_eq!((&empty["commit"], &empty["default_branch"]), (&Value::Null, &json!("main")));
    control(github, "PATCH repositories/acme/empty", json!({ "name": "acme/renamed" }));
    assert!(github.refs("acme/renamed").unwrap().is_empty());
    let stored = control(github, "POST repositories/acme/new/lfs-objects", "large");
    let content = github.lfs_object("acme/new", stored["oid"].as_str().unwrap()).unwrap();
    assert_eq!(content.unwrap(), b"large");
}

#[test]
fn issues_and_jobs_are_seeded_and_a_log_takes_no_credential() {
    let fixture = Fixture::new();
    let tip = open_pull_request(&fixture);
    let line = |method: &str, route: &str| format!("{method} repositories/acme/app/{route}");
    let seed = |route: &str, body: Value| control(&fixture.github, &line("POST", route), body);
    let outsider = json!({ "login": "Author", "association": "none" });
    control(&fixture.github, &line("PUT", "associations"), outsider);
    assert_eq!(seed("issues", json!({ "title": "Broken", "author": "author" }))["number"], 2);
    seed("issues/2/comments", json!({ "body": "It is." }));
    let issue = fixture.get("/issues/2").json;
    assert_eq!((&issue["author_association"], &issue["comments"]), (&json!("NONE"), &json!(1)));
    assert_eq!(seed("issues/2/transfer", json!({ "to": "acme/app" }))["number"], 3);

    let steps = json!([{ "name": "make", "output": "no", "failed": true }]);
    let job = seed("jobs", json!({ "commit": "fix", "name": "test", "steps": steps }));
    let run = fixture.get(&format!("/actions/runs/{}", job["run_id"])).json;
    assert_eq!([&run["head_branch"], &run["conclusion"]], ["fix", "failure"]);
    let link = format!("{}/_logs/1000", fixture.github.url());
    assert_eq!(send(request(Method::GET, &link).bearer_auth(fixture.github.token())).status, 400);
    assert_eq!(send(request(Method::GET, &link)).status, 403);
    let nameless = json!({ "commit": tip, "name": "test" });
    assert_eq!(send(control_request(&fixture.github, &line("POST", "jobs"), nameless)).status, 422);
}

#[test]
fn what_is_seeded_is_served_by_the_rest_api() {
    let fixture = Fixture::new();
    let tip = open_pull_request(&fixture);
    for (route, body, read, pointer, expected) in [
        (
            "check-runs",
            json!({ "commit": "fix", "name": "test" }),
            "/commits/fix/check-runs",
            "/check_runs/0/status",
            "in_progress",
        ),
        (
            "check-runs",
            json!({ "commit": tip[..8], "name": "test", "conclusion": "FAILURE" }),
            "/commits/fix/check-runs",
            "/check_runs/0/conclusion",
            "failure",
        ),
        (
            "statuses",
            json!({ "commit": tip, "context": "ci", "state": "success" }),
            "/commits/fix/status",
            "/state",
            "success",
        ),
        (
            "pulls/1/comments",
            json!({ "body": "Why?", "author": "ci[bot]" }),
            "/issues/1/comments",
            "/0/user/login",
            "ci[bot]",
        ),
        (
            "pulls/1/comments",
            json!({ "body": "Here.", "path": "fix", "line": 1 }),
            "/pulls/1/comments",
            "/0/path",
            "fix",
        ),
        (
            "pulls/1/reviews",
            json!({ "state": "approved" }),
            "/pulls/1/reviews",
            "/0/state",
            "APPROVED",
        ),
        ("pulls/1/close", json!({}), "/pulls/1", "/state", "closed"),
    ] {
        control(&fixture.github, &format!("POST repositories/{APP}/{route}"), body);
        assert_eq!(fixture.get(read).json.pointer(pointer), Some(&json!(expected)), "{route}");
    }
}

#[test]
fn tokens_apps_teams_and_the_quota_are_set_up() {
    let fixture = Fixture::new();
    let github = &fixture.github;
    let get = |path: &str, token: &str| send(rest(github, Method::GET, path, token));
    let new = json!({ "login": "reader", "permissions": { "read_only": true } });
    let token = control(github, "POST tokens", new)["token"].as_str().unwrap().to_owned();
    assert_eq!(get("/user", &token).json["login"], "reader");
    let push = format!("push {} main:new", github.remote(APP, &token));
    fixture.git_fails(&push, &["403"]);
    control(
        github,
        &format!("PUT tokens/{token}"),
        json!({ "permissions": { "repositories": [APP] } }),
    );
    fixture.git(&push);

    let member = json!({ "team": "acme/dba", "login": "reader", "state": "pending" });
    control(github, "PUT memberships", member);
    assert_eq!(get("/orgs/acme/teams/dba/memberships/reader", &token).json["state"], "pending");
    control(github, "PUT quota", json!({ "limit": 7 }));
    assert_eq!(get("/user", &token).header("x-ratelimit-limit"), "7");
    control(github, &format!("DELETE tokens/{token}"), "");
    assert_eq!(get("/user", &token).status, 401);

    let app = control(github, "POST apps", "");
    let jwt = signed_jwt(app["id"].as_u64().unwrap(), app["private_key_pem"].as_str().unwrap(), 60);
    let mint = format!("/app/installations/{}/access_tokens", app["installation_id"]);
    let minted = send(rest(github, Method::POST, &mint, &jwt)).json;
    let status = || get("/repos/acme/app", minted["token"].as_str().unwrap()).status;
    assert_eq!(status(), 200);
    control(github, "DELETE app-tokens", "");
    assert_eq!(status(), 401);

    let client = control(github, "POST oauth-apps", "");
    control(github, "PUT sign-in", json!({ "login": "reader" }));
    let query = [
        ("client_id", client["client_id"].as_str().unwrap()),
        ("redirect_uri", "http://app.invalid/"),
    ];
    let authorize = request(Method::GET, &format!("{}/login/oauth/authorize", github.url()));
    assert!(send(authorize.query(&query)).header("location").contains("code="));
}

#[test]
fn bad_input_is_explained_and_changes_nothing() {
    let fixture = Fixture::new();
    open_pull_request(&fixture);
    let refused = |line: &str, body: &str, status: u16, words: &str| {
        let answer = send(control_request(&fixture.github, line, body));
        let (got, message) = answer.refusal();
        assert!(got == status && message.contains(words), "{line} {body:.99}: {got} {message}");
        assert!(message.len() < 3000);
    };
    let long = "n".repeat(5000);
    for (fields, status, words) in [
        (json!({ "name": "ACME/App" }), 409, "already exists"),
        (json!({ "name": "../new" }), 422, "write OWNER/NAME"),
        (json!({ "name": "_control/new" }), 422, "no '_' first"),
        (json!({ "name": format!("acme/{long}") }), 422, "at most 200"),
        (json!({ "branch": "main" }), 400, "unknown field `branch`"),
        (json!({ "default_branch": "a..b" }), 422, "a..b"),
        (json!({ "default_branch": "refs/heads/main" }), 422, "like main"),
        (json!({ "files": { "../a": "" } }), 422, "like src/main.py"),
        (json!({ "files": { "/a": "" } }), 422, "like src/main.py"),
        (json!({ "files": { "a\nb": "" } }), 422, "like src/main.py"),
        (json!({ "files": { ".GIT/config": "" } }), 422, "like src/main.py"),
        (json!({ "files": { "git~1/config": "" } }), 422, "git refused"),
        (json!({ "files": { "a": "", "a/b": "" } }), 422, "both a file and a folder"),
        (json!({ "files": { "a": 1 } }), 400, "expected a string"),
    ] {
        let mut body = json!({ "name": "acme/new" });
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        refused("POST repositories", &body.to_string(), status, words);
    }
    for (route, body, status, words) in [
        (
            "other/statuses",
            r#"{"commit": "fix", "context": "ci", "state": "error"}"#,
            404,
            "create it first",
        ),
        (
            "app/statuses",
            r#"{"commit": "fix", "context": "ci", "state": "ok"}"#,
            422,
            "pending, success",
        ),
        ("app/check-runs", r#"{"commit": "gone", "name": "test"}"#, 404, "push it first"),
        ("app/check-runs", r#"{"commit": "^fix", "name": "test"}"#, 404, "push it first"),
        ("app/check-runs", r#"{"commit": "fix", "name": " "}"#, 422, "`name` is empty"),
        ("app/pulls/2/comments", r#"{"body": "x"}"#, 404, "open it first"),
        ("app/pulls/one/comments", r#"{"body": "x"}"#, 404, "not a number"),
        ("app/pulls/1/comments", r#"{"body": "x", "line": 1}"#, 422, "both `path` and `line`"),
        ("app/pulls/1/comments", r#"{"body": "x", "author": "a b"}"#, 422, "not a login"),
        ("app/pulls/1/reviews", "", 400, "missing field `state`"),
    ] {
        refused(&format!("POST repositories/acme/{route}"), body, status, words);
    }
    refused("POST repositories", "name=acme/new", 400, "send one JSON object");
    refused(
        "POST repositories",
        r#"{"name": "acme/new", "files": {"a": "", "a": ""}}"#,
        400,
        "twice",
    );
    refused("POST repositories", &" ".repeat((16 << 20) + 1), 413, "over 16 MiB");
    refused("POST reset", r#"{"repository": "acme/app"}"#, 400, "unknown field");
    refused("POST apps", r#"{"permissions": {"without": ["flows"]}}"#, 422, "workflows");
    refused("GET reset", "", 404, "POST reset");

    assert!(fixture.github.refs("acme/new").is_err());
    control(&fixture.github, "POST repositories", json!({ "name": "acme/new" }));
    assert_eq!(fixture.get("/issues/1/comments").json, json!([]));
    for list in ["check-runs", "status"] {
        assert_eq!(fixture.get(&format!("/commits/fix/{list}")).json["total_count"], 0);
    }
}

#[test]
fn a_reset_gives_back_the_state_at_the_reset_point() {
    let fixture = Fixture::new();
    let github = &fixture.github;
    fixture.git("push origin main:old main:folder/old");
    github.switch(|switches| switches.protected_branches = vec!["main".into()]);
    github.set_reset_point().unwrap();
    let (refs, switches) = (github.refs(APP).unwrap(), control(github, "GET switches", ""));

    for _ in 0..2 {
        let tip = open_pull_request(&fixture);
        fixture.git("push origin main :old :folder/old");
        fixture.git("push origin main:old/new main:folder");
        github.set_check_run(APP, &fixture.root, "test", None, "").unwrap();
        let oid = github.add_lfs_object(APP, b"large").unwrap();
        let token = github.add_token("reader", test_backend::Permissions::all());
        github.create_repository("acme/new", "main").unwrap();
        github.rename_repository("acme/new", "acme/newer").unwrap();
        github.rename_repository(APP, "acme/renamed").unwrap();
        github.revoke_token(&github.token());
        github.set_rest_quota(0);
        github.switch(|switches| switches.down = true);
        github.inject(Fault::new(On::Any, Effect::server_error(500)));

        control(github, "POST reset", "");
        assert!(github.requests().is_empty() && github.ref_log(APP).unwrap().is_empty());
        assert_eq!(github.refs(APP).unwrap(), refs);
        assert_eq!(control(github, "GET switches", ""), switches);
        assert!(!github.has_object(APP, &tip).unwrap());
        assert_eq!(github.lfs_object(APP, &oid).unwrap(), None);
        assert!(github.refs("acme/newer").is_err() && github.refs("acme/renamed").is_err());
        assert_eq!(fixture.get("/pulls?state=all").json, json!([]));
        assert_eq!(fixture.get("/commits/main/check-runs").json["total_count"], 0);
        assert_eq!(send(rest(github, Method::GET, "/user", &token)).status, 401);
        succeeded(git_command(&github.repository_path(APP).unwrap(), "fsck").output().unwrap());
        fixture.git(&format!("reset --hard {}", fixture.root));
    }
}

#[test]
fn a_push_that_was_paused_before_a_reset_does_not_land_after_it() {
    let fixture = Fixture::new();
    fixture.github.set_reset_point().unwrap();
    let pause = fixture.github.inject(Fault::new(On::Push, Effect::PauseBefore));
    std::thread::scope(|scope| {
        scope.spawn(|| fixture.git_fails("push origin main:late", &["503"]));
        pause.wait_for_hit();
        control(&fixture.github, "POST reset", "");
    });
    assert_eq!(fixture.tip("refs/heads/late"), None);
}

#[test]
fn a_reset_loses_no_object_of_a_repository_that_was_repacked() {
    let fixture = Fixture::new();
    fixture.github.set_reset_point().unwrap();
    let folder = fixture.github.repository_path(APP).unwrap();
    succeeded(git_command(&folder, "gc --quiet").output().unwrap());
    let answer = send(control_request(&fixture.github, "POST reset", ""));
    assert!(answer.status == 500 && answer.text.contains("restart the stand-in"), "{answer:?}");
    assert!(fixture.github.has_object(APP, &fixture.root).unwrap());
}
