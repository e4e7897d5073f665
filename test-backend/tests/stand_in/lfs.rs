//! Git LFS.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use test_backend::Permissions;

use crate::support::*;

fn lfs(fixture: &Fixture, token: &str, path: &str, body: Value) -> Answer {
    let post =
        request(Method::POST, &format!("{}/{APP}.git/info/lfs/{path}", fixture.github.url()));
    send(
        post.basic_auth("x-access-token", Some(token))
            .header("accept", "application/vnd.git-lfs+json")
            .json(&body),
    )
}

fn follow(method: Method, action: &Value) -> RequestBuilder {
    let headers = action["header"].as_object().into_iter().flatten();
    let request = request(method, action["href"].as_str().unwrap());
    headers.fold(request, |request, (name, value)| request.header(name, value.as_str().unwrap()))
}

#[test]
fn an_object_goes_up_and_down_by_signed_links() {
    let fixture = Fixture::new();
    let (token, oid) = (fixture.github.token(), hex::encode(Sha256::digest("large")));
    let pointer = json!({ "oid": oid, "size": 5 });
    let batch = |token: &str, operation| {
        lfs(
            &fixture,
            token,
            "objects/batch",
            json!({ "operation": operation, "objects": [pointer] }),
        )
    };
    let object = |operation| batch(&token, operation).json["objects"][0].clone();
    assert_eq!(
        batch(&fixture.github.add_token("dba", Permissions::read_only()), "upload").status,
        403
    );
    assert_eq!(object("download")["error"]["code"], 404);

    let actions = &object("upload")["actions"];
    let verify = || send(follow(Method::POST, &actions["verify"]).json(&pointer)).status;
    let without_its_header =
        request(Method::PUT, actions["upload"]["href"].as_str().unwrap()).bearer_auth(&token);
    assert_eq!(send(without_its_header.body("large")).status, 400);
    assert_eq!(
        (send(follow(Method::PUT, &actions["upload"]).body("wrong")).status, verify()),
        (400, 404)
    );
    assert_eq!(
        (send(follow(Method::PUT, &actions["upload"]).body("large")).status, verify()),
        (200, 200)
    );
    assert_eq!(fixture.github.lfs_object(APP, &oid).unwrap().unwrap(), b"large");
    assert_eq!(object("upload").get("actions"), None);

    let download = &object("download")["actions"]["download"];
    assert_eq!(send(follow(Method::GET, download)).text, "large");
    assert_eq!(send(follow(Method::GET, download).bearer_auth(&token)).status, 400);
    assert_eq!(
        send(request(Method::GET, &format!("{}0", download["href"].as_str().unwrap()))).status,
        403
    );
}

#[test]
fn a_lock_has_one_owner() {
    let fixture = Fixture::new();
    let (owner, other) =
        (fixture.github.token(), fixture.github.add_token("dba", Permissions::all()));
    assert_eq!(
        [&owner, &other].map(|token| lfs(&fixture, token, "locks", json!({ "path": "a" })).status),
        [201, 409]
    );
    assert_eq!(
        column(&lfs(&fixture, &other, "locks/verify", json!({})).json["theirs"], "/path"),
        ["a"]
    );
    assert_eq!(
        [&other, &owner, &owner]
            .map(|token| lfs(&fixture, token, "locks/1/unlock", json!({})).status),
        [403, 200, 404]
    );
}
