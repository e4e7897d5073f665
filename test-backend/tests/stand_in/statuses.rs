//! Posting commit statuses, within GitHub's limits.

use reqwest::Method;
use serde_json::json;

use crate::support::*;

fn post(fixture: &Fixture, commit: &str, description: &str) -> Answer {
    let body = json!({ "state": "success", "context": "ci", "description": description });
    send(fixture.api(Method::POST, &format!("/statuses/{commit}")).json(&body))
}

#[test]
fn a_status_needs_a_commit_and_a_description_that_fits() {
    let fixture = Fixture::new();
    fixture.git("tag -m release v1");
    fixture.git("push origin v1");
    let (root, tag) = (&fixture.root, fixture.git("rev-parse v1"));
    for (commit, description) in [(&tag, ""), (root, "🚀"), (root, &"a".repeat(141))] {
        assert_eq!(post(&fixture, commit, description).status, 422, "{commit} {description}");
    }
    for description in ["first", &"é".repeat(140)] {
        assert_eq!(post(&fixture, root, description).status, 201);
    }
    let combined = fixture.get("/commits/main/status").json;
    assert_eq!(combined["total_count"], 1);
    assert_eq!(combined["statuses"][0]["description"], "é".repeat(140));
    assert_eq!(fixture.github.statuses(APP).unwrap().len(), 2);
}

#[test]
fn statuses_and_comments_share_the_limits_on_creating_content() {
    let fixture = Fixture::new();
    let issue = fixture.github.add_issue(APP, "author", "Broken", "", &[]).unwrap();
    let comment = fixture.api(Method::POST, &format!("/issues/{issue}/comments"));
    assert_eq!(send(comment.json(&json!({ "body": "So." }))).status, 201);
    for limits in [(Some(1), None), (None, Some(1))] {
        fixture
            .github
            .switch(|it| (it.max_creations_per_minute, it.max_creations_per_hour) = limits);
        let refused = post(&fixture, &fixture.root, "");
        assert_eq!((refused.status, refused.header("retry-after")), (403, "60"));
    }
    assert_eq!(fixture.get("").status, 200);
}
