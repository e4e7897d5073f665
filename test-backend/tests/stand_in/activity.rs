//! The activity API, and merging.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use crate::support::*;

#[test]
fn each_way_of_moving_a_branch_is_listed_with_its_actor() {
    let fixture = Fixture::new();
    let github = &fixture.github;
    let earlier = fixture.get("/activity").json.as_array().unwrap().len();
    let branch = json!({ "ref": "refs/heads/fix", "sha": fixture.root });
    send(fixture.api(Method::POST, "/git/refs").json(&branch));
    fixture.commit("a", "a");
    fixture.git("push origin main:fix main:refs/tags/v1");
    fixture.git("commit --amend -m other");
    fixture.git("push -f origin main:fix");
    let pull = json!({ "title": "Fix", "head": "fix", "base": "main" });
    send(fixture.api(Method::POST, "/pulls").json(&pull));
    let merge = || {
        let url = format!("{}/_control/repositories/acme/app/pulls/1/merge", github.url());
        let how = json!({ "author": "person", "delete_branch": true });
        send(request(Method::POST, &url).bearer_auth(github.token()).json(&how))
    };
    let merged = merge().json;
    assert_eq!(merge().status, 404);
    fixture.git("fetch origin main");
    assert_eq!(fixture.git("rev-parse FETCH_HEAD"), merged["commit"]);
    assert_eq!(fixture.git("rev-parse FETCH_HEAD^2"), fixture.git("rev-parse main"));

    let listed = fixture.get("/activity").json;
    let kinds = ["branch_deletion", "pr_merge", "force_push", "push", "branch_creation"];
    assert_eq!(listed.as_array().unwrap().len(), earlier + kinds.len());
    assert_eq!(column(&listed, "/activity_type")[..5], kinds);
    assert_eq!(column(&listed, "/actor/login")[..3], ["person", "person", "operator"]);
    assert_eq!(column(&fixture.get("/activity?ref=fix&actor=person").json, "/ref").len(), 1);
    assert_eq!(fixture.get("/activity?after=nonsense").status, 422);

    github.switch(|switches| switches.activity_lag = Duration::from_secs(600));
    assert_eq!(fixture.get("/activity").json, json!([]));
}
