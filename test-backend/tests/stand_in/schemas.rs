//! The stand-in's answers against GitHub's own description of them.

use reqwest::Method;
use serde_json::{Value, json};
use test_backend::{Membership, NewJob, Permissions};

use crate::support::*;

/// Turns OpenAPI 3.0's `nullable` into JSON Schema.
fn allow_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(allow_nulls),
        Value::Object(fields) => {
            fields.values_mut().for_each(allow_nulls);
            if fields.get("nullable") == Some(&Value::Bool(true)) {
                *value = json!({ "anyOf": [{ "type": "null" }, fields] });
            }
        }
        _ => {}
    }
}

struct Description(boon::Compiler);

impl Description {
    fn load() -> Self {
        let path = std::env::var("GITHUB_OPENAPI")
            .expect("GITHUB_OPENAPI names GitHub's OpenAPI 3.0 description");
        let mut document = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        allow_nulls(&mut document);
        let mut compiler = boon::Compiler::new();
        compiler.enable_format_assertions();
        compiler.add_resource("file:///github.json", document).unwrap();
        Self(compiler)
    }

    /// What is wrong with `answer` to `operation`, such as `get /user`.
    fn violation(&mut self, operation: &str, answer: &Answer) -> Option<String> {
        assert!(matches!(answer.status, 200 | 201), "{operation}: {answer:?}");
        let (method, template) = operation.split_once(' ').unwrap();
        let path = template.replace('/', "~1").replace('{', "%7B").replace('}', "%7D");
        let pointer = format!(
            "/paths/{path}/{method}/responses/{}/content/application~1json/schema",
            answer.status
        );
        let mut schemas = boon::Schemas::new();
        let schema =
            self.0.compile(&format!("file:///github.json#{pointer}"), &mut schemas).unwrap();
        schemas.validate(&answer.json, schema).err().map(|error| format!("{operation}: {error:#}"))
    }
}

fn convert_manifest(github: &test_backend::Backend) -> Answer {
    let manifest = json!({ "name": "Ours", "url": github.url(), "redirect_url": github.url() });
    let form = request(Method::POST, &format!("{}/settings/apps/new", github.url()));
    let made = send(form.form(&[("manifest", manifest.to_string())]));
    let code = made.header("location").split_once("code=").unwrap().1.to_owned();
    send(rest(github, Method::POST, &format!("/app-manifests/{code}/conversions"), ""))
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn answers_agree_with_githubs_schemas() {
    let fixture = Fixture::new();
    let github = &fixture.github;
    fixture.git("mv README.md renamed");
    let tip = fixture.commit("src/a b", "text\n");
    fixture.git("tag -m release v1");
    fixture.git("push origin main:fix v1");
    github.set_membership("acme/dba", "operator", Membership::Active);
    let app = github.install_app(Permissions::all());
    let (token, jwt) = (github.token(), jwt(&app, 540));
    let call = |method, path: &str, token: &str| send(rest(github, method, path, token));
    let write = |method, path, body| send(fixture.api(method, path).json(&body));
    let object = |kind: &str, name: &str| {
        fixture.get(&format!("/git/{kind}/{}", fixture.git(&format!("rev-parse {name}"))))
    };
    let mint = format!("/app/installations/{}/access_tokens", app.installation_id);
    let membership = "/orgs/acme/teams/dba/memberships/operator";
    let answers = [
        ("get /user", call(Method::GET, "/user", &token)),
        ("get /rate_limit", call(Method::GET, "/rate_limit", &token)),
        (
            "get /orgs/{org}/teams/{team_slug}/memberships/{username}",
            call(Method::GET, membership, &token),
        ),
        (
            "post /app/installations/{installation_id}/access_tokens",
            call(Method::POST, &mint, &jwt),
        ),
        ("get REPO/installation", call(Method::GET, "/repos/acme/app/installation", &jwt)),
        ("get REPO", fixture.get("")),
        ("get REPO/compare/{basehead}", fixture.get("/compare/main...fix")),
        ("get REPO/commits", fixture.get("/commits?sha=fix")),
        ("get REPO/commits/{ref}", fixture.get("/commits/fix")),
        ("get REPO/git/blobs/{file_sha}", object("blobs", "main:renamed")),
        ("get REPO/git/commits/{commit_sha}", object("commits", "main")),
        ("get REPO/git/tags/{tag_sha}", object("tags", "v1")),
        ("get REPO/git/trees/{tree_sha}", fixture.get("/git/trees/fix?recursive=1")),
        ("get REPO/git/ref/{ref}", fixture.get("/git/ref/tags/v1")),
        ("get REPO/git/matching-refs/{ref}", fixture.get("/git/matching-refs/heads")),
        (
            "post REPO/git/refs",
            write(Method::POST, "/git/refs", json!({ "ref": "refs/heads/a", "sha": fixture.root })),
        ),
        (
            "patch REPO/git/refs/{ref}",
            write(Method::PATCH, "/git/refs/heads/a", json!({ "sha": tip })),
        ),
        (
            "post REPO/pulls",
            write(Method::POST, "/pulls", json!({ "title": "Fix", "head": "fix", "base": "main" })),
        ),
        ("get REPO/pulls", fixture.get("/pulls")),
        ("get REPO/activity", fixture.get("/activity")),
        ("post REPO/rulesets", write(Method::POST, "/rulesets", crate::rulesets::lock_for(app.id))),
        ("get REPO/rules/branches/{branch}", fixture.get("/rules/branches/agent/a")),
    ];
    let issue = github.add_issue("acme/app", "author", "Broken", "It fails.", &["bug"]).unwrap();
    github.add_comment("acme/app", 1, "reviewer", Some(("renamed", 1)), "Why?").unwrap();
    let job = NewJob::new(&tip, "fix", "test").step("make", "no", true);
    let run = format!("/actions/runs/{}", github.add_job("acme/app", job).unwrap().run_id);
    let say = |path: &str| send(fixture.api(Method::POST, path).json(&json!({ "body": "So." })));
    let of_the_loop = [
        ("get REPO/issues/{issue_number}", fixture.get(&format!("/issues/{issue}"))),
        ("get REPO/issues/{issue_number}", fixture.get("/issues/1")),
        ("post REPO/issues/{issue_number}/comments", say("/issues/1/comments")),
        ("get REPO/issues/{issue_number}/comments", fixture.get("/issues/1/comments")),
        (
            "post REPO/pulls/{pull_number}/comments/{comment_id}/replies",
            say("/pulls/1/comments/1/replies"),
        ),
        (
            "patch REPO/pulls/{pull_number}",
            write(Method::PATCH, "/pulls/1", json!({ "title": "New" })),
        ),
        (
            "post REPO/statuses/{sha}",
            send(
                fixture
                    .api(Method::POST, &format!("/statuses/{tip}"))
                    .json(&json!({ "state": "success" })),
            ),
        ),
        ("get REPO/actions/runs", fixture.get(&format!("/actions/runs?head_sha={tip}"))),
        ("get REPO/actions/runs/{run_id}/jobs", fixture.get(&format!("{run}/jobs"))),
        (
            "post REPO/actions/runs/{run_id}/rerun-failed-jobs",
            send(fixture.api(Method::POST, &format!("{run}/rerun-failed-jobs"))),
        ),
    ];
    let mut description = Description::load();
    let converted = convert_manifest(github);
    assert_eq!(description.violation("post /app-manifests/{code}/conversions", &converted), None);
    let check = |(operation, answer): &(&str, _)| {
        description.violation(&operation.replace("REPO", "/repos/{owner}/{repo}"), answer)
    };
    let objections: Vec<_> = answers.iter().chain(&of_the_loop).filter_map(check).collect();
    assert!(objections.is_empty(), "{}", objections.join("\n"));
    assert!(
        description.violation("get /user", &fixture.get("")).is_some(),
        "a wrong answer is noticed"
    );
}
