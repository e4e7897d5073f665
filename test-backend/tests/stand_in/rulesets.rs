//! Rulesets: their API, and what they refuse.

use reqwest::Method;
use serde_json::{Value, json};
use test_backend::Permissions;

use crate::support::*;

pub fn lock_for(app: u64) -> Value {
    json!({
        "name": "lock", "enforcement": "active",
        "conditions": { "ref_name": { "include": ["refs/heads/agent/**/*"], "exclude": ["refs/heads/agent/free"] } },
        "rules": [{ "type": "creation" }, { "type": "update" }, { "type": "deletion" }],
        "bypass_actors": [{ "actor_type": "Integration", "actor_id": app }],
    })
}

#[test]
fn a_ruleset_stops_all_but_its_bypass_actors_over_git_and_rest() {
    let fixture = Fixture::new();
    let (github, app) = (&fixture.github, fixture.github.install_app(Permissions::all()));
    let write = |method, path, body| send(fixture.api(method, path).json(&body));
    fixture.git("push origin main:agent/old");
    assert_eq!(write(Method::POST, "/rulesets", lock_for(app.id)).status, 201);
    let (before, tip) = (github.refs(APP).unwrap(), fixture.commit("a", "a"));

    fixture.git_fails("push origin main:agent/a/b", &["GH013", "creations being restricted"]);
    fixture.git_fails("push origin main:agent/old", &["GH013", "Cannot update this protected ref"]);
    fixture.git_fails("push --atomic origin main :agent/old", &["Cannot delete this branch"]);
    for refused in [
        write(
            Method::POST,
            "/git/refs",
            json!({ "ref": "refs/heads/agent/a", "sha": fixture.root }),
        ),
        write(Method::PATCH, "/git/refs/heads/agent/old", json!({ "sha": fixture.root })),
        write(Method::DELETE, "/git/refs/heads/agent/old", json!({})),
    ] {
        assert!(matches!(refused.refusal(), (422, why) if why.contains("rule violations")));
    }
    assert_eq!(github.refs(APP).unwrap(), before);
    fixture.git("push origin main main:agent/free main:refs/tags/agent/a");

    let mint = format!("/app/installations/{}/access_tokens", app.installation_id);
    let minted = send(rest(github, Method::POST, &mint, &jwt(&app, 540))).json;
    let as_app = github.remote(APP, minted["token"].as_str().unwrap());
    fixture.git(&format!("push {as_app} main:agent/a/b :agent/old"));
    assert_eq!(fixture.tip("refs/heads/agent/a/b"), Some(tip));

    assert_eq!(column(&fixture.get("/rules/branches/agent%2Fx").json, "/type").len(), 3);
    write(Method::PUT, "/rulesets/1", json!({ "enforcement": "disabled" }));
    assert_eq!(fixture.get("/rules/branches/agent/x").json, json!([]));
    fixture.git("push origin :agent/a/b");
}

#[test]
fn only_an_admin_writes_rulesets_and_sees_who_bypasses_them() {
    let fixture = Fixture::new();
    let (github, app) = (&fixture.github, fixture.github.install_app(Permissions::all()));
    let create = |field: &str, value: Value| {
        let mut body = lock_for(app.id);
        body[field] = value;
        send(fixture.api(Method::POST, "/rulesets").json(&body))
    };
    for (field, value, why) in [
        ("enforcement", json!("on"), "Invalid request"),
        ("rules", json!([{ "type": "push" }]), "Invalid rule"),
        ("conditions", json!({ "ref_name": { "include": ["agent/*"] } }), "Invalid target"),
        ("bypass_actors", json!([{ "actor_type": "Integration", "actor_id": 1 }]), "must be part"),
    ] {
        let answer = create(field, value);
        assert!(answer.status == 422 && answer.text.contains(why), "{answer:?}");
    }
    assert_eq!(["a", "b", "a"].map(|name| create("name", name.into()).status), [201, 201, 422]);
    let page = fixture.get("/rulesets?per_page=1&page=2");
    assert!(column(&page.json, "/name") == ["b"] && page.header("link").contains("prev"));

    let writer = github.add_token("writer", Permissions::all().without("administration"));
    let as_writer = |method| send(rest(github, method, "/repos/acme/app/rulesets/1", &writer));
    let seen = as_writer(Method::GET).json;
    assert!(seen.get("bypass_actors").is_none() && seen["current_user_can_bypass"] == "never");
    assert_eq!(fixture.get("/rulesets/1").json["bypass_actors"][0]["bypass_mode"], "always");
    assert_eq!([Method::PUT, Method::DELETE].map(|it| as_writer(it).status), [403, 403]);
    assert_eq!(send(fixture.api(Method::DELETE, "/rulesets/1")).status, 204);
    assert_eq!(fixture.get("/rulesets/1").status, 404);
}
