//! The REST API, apart from compare and Apps.

use reqwest::Method;
use serde_json::json;

use crate::support::*;

#[test]
fn requests_are_checked_as_github_checks_them() {
    let fixture = Fixture::new();
    let github = &fixture.github;
    assert_eq!(
        send(rest(github, Method::GET, "/repos/ACME/App", &github.token())).json["default_branch"],
        "main"
    );
    assert_eq!(
        send(rest(github, Method::GET, "/repos/acme/app", "wrong")).refusal(),
        (401, "Bad credentials")
    );
    assert_eq!(
        send(request(Method::GET, &format!("{}/api/v3/repos/{APP}", github.url()))).status,
        404
    );
    assert_eq!(send(fixture.api(Method::GET, "").header("user-agent", "")).status, 403);
    assert_eq!(
        send(fixture.api(Method::GET, "").header("x-github-api-version", "2020-01-01")).status,
        400
    );
    github.create_repository("acme/empty", "trunk").unwrap();
    let empty = send(rest(github, Method::GET, "/repos/acme/empty/commits", &github.token()));
    assert_eq!(empty.refusal(), (409, "Git Repository is empty."));
}

#[test]
fn refs_are_read_and_moved() {
    let fixture = Fixture::new();
    let (root, tip) = (fixture.root.clone(), fixture.commit("a", "a"));
    fixture.git("push origin main");
    let create = |id: &str| {
        send(
            fixture
                .api(Method::POST, "/git/refs")
                .json(&json!({ "ref": "refs/custom/one", "sha": id })),
        )
    };
    let update = |force| {
        send(
            fixture
                .api(Method::PATCH, "/git/refs/custom/one")
                .json(&json!({ "sha": root, "force": force })),
        )
    };
    let delete = |name| send(fixture.api(Method::DELETE, &format!("/git/refs/{name}")));
    assert_eq!(create(&"1".repeat(40)).refusal(), (422, "Object does not exist"));
    assert_eq!(create(&tip).status, 201);
    assert_eq!(create(&tip).refusal(), (422, "Reference already exists"));
    assert_eq!(update(false).refusal(), (422, "Update is not a fast forward"));
    assert_eq!(update(true).json["object"]["sha"], root);
    assert_eq!(
        (fixture.get("/git/ref/custom/one").status, fixture.get("/git/ref/custom/o").status),
        (200, 404)
    );
    for listing in ["/git/matching-refs/custom/o", "/git/refs/custom/o"] {
        assert_eq!(column(&fixture.get(listing).json, "/ref"), ["refs/custom/one"]);
    }
    assert_eq!(
        ["heads/main", "custom/one", "custom/one"].map(|name| delete(name).status),
        [422, 204, 422]
    );
    let log = fixture.github.ref_log(APP).unwrap();
    assert_eq!(
        log[2..].iter().map(|moved| moved.new.clone()).collect::<Vec<_>>(),
        [Some(tip), Some(root), None]
    );
}

#[test]
fn objects_are_read() {
    let fixture = Fixture::new();
    let tip = fixture.commit("src/a", "text");
    fixture.git("tag -m release v1");
    fixture.git("push origin main v1");
    let object = |kind: &str, name: &str| {
        fixture.get(&format!("/git/{kind}/{}", fixture.git(&format!("rev-parse {name}"))))
    };
    assert_eq!(column(&fixture.get("/git/trees/main").json["tree"], "/path"), ["README.md", "src"]);
    assert_eq!(
        column(&fixture.get("/git/trees/main?recursive=1").json["tree"], "/mode"),
        ["100644", "040000", "100644"]
    );
    assert_eq!(object("blobs", "main:src/a").json["content"], "dGV4dA==\n");
    assert_eq!(object("commits", "main").json["parents"][0]["sha"], fixture.root);
    assert_eq!(object("tags", "v1").json["object"]["sha"], tip);
    assert_eq!(object("tags", "main").status, 404);
    assert_eq!(
        column(&fixture.get(&format!("/commits/{}", fixture.root)).json["files"], "/filename"),
        ["README.md"]
    );
}

#[test]
fn a_pull_request_is_opened_once_and_lists_its_comments() {
    let fixture = Fixture::new();
    let tip = fixture.commit("a", "a\n");
    fixture.git("push origin main:fix main~:refs/heads/nothing");
    let open = |head| {
        send(
            fixture
                .api(Method::POST, "/pulls")
                .json(&json!({ "title": "Fix", "head": head, "base": "main" })),
        )
    };
    assert_eq!(open("absent").json["errors"][0]["field"], "head");
    assert_eq!(open("nothing").json["errors"][0]["message"], "No commits between main and nothing");
    assert_eq!(open("acme:fix").status, 201);
    assert_eq!(
        open("fix").json["errors"][0]["message"],
        "A pull request already exists for acme:fix."
    );
    assert_eq!(column(&fixture.get("/pulls?head=acme:fix").json, "/head/sha"), [&tip]);
    assert_eq!(fixture.get("/pulls?head=acme:other").json, json!([]));
    assert_eq!(fixture.get("/pulls/1").json["additions"], 1);

    fixture.github.add_review(APP, 1, "dba", "CHANGES_REQUESTED", "not yet").unwrap();
    fixture.github.add_comment(APP, 1, "dba", Some(("a", 1)), "here").unwrap();
    fixture.github.add_comment(APP, 1, "reviewer-1", None, "agreed").unwrap();
    for (list, body) in [
        ("/pulls/1/reviews", "not yet"),
        ("/pulls/1/comments", "here"),
        ("/issues/1/comments", "agreed"),
    ] {
        assert_eq!(column(&fixture.get(list).json, "/body"), [body]);
    }
    fixture.github.close_pull_request(APP, 1).unwrap();
    assert_eq!(open("fix").json["number"], 2);
    assert_eq!(column(&fixture.get("/pulls?state=all").json, "/state"), ["open", "closed"]);
}

#[test]
fn checks_and_statuses_belong_to_a_commit() {
    let fixture = Fixture::new();
    let (github, root) = (&fixture.github, &fixture.root);
    assert_eq!(fixture.get("/commits/main/status").json["state"], "pending");
    github.set_check_run(APP, root, "test", None, "").unwrap();
    github.set_check_run(APP, root, "test", Some("failure"), "2 tests failed").unwrap();
    github.set_check_run(APP, &"1".repeat(40), "elsewhere", Some("success"), "").unwrap();
    github.set_status(APP, root, "lint", "success", "clean").unwrap();
    assert_eq!(
        column(&fixture.get("/commits/heads/main/check-runs").json["check_runs"], "/conclusion"),
        ["failure"]
    );
    assert_eq!(fixture.get("/commits/main/status").json["state"], "success");
}
