//! `/api/v1`: its description, and how it pages and fails. `roles.rs` has who may call it.

use std::collections::BTreeSet;

use tests::*;

#[test]
fn the_description_defines_every_schema_that_it_names() {
    let world = World::new();
    let description = world.gateway.request(Method::GET, "/api/v1/openapi.json").call();
    let (text, schemas) = (description.text(), &description.json()["components"]["schemas"]);
    for name in
        text.split("#/components/schemas/").skip(1).map(|rest| rest.split('"').next().unwrap())
    {
        assert!(schemas[name].is_object(), "{name}");
    }
}

/// Run with `INSTA_UPDATE=always` to rewrite the file, and check in its diff that nothing was taken away.
#[test]
fn the_description_is_the_one_that_is_committed() {
    let world = World::new();
    let mut served =
        world.gateway.request(Method::GET, "/api/v1/openapi.json").call().has_status(200).json();
    served.sort_all_objects();
    let served = format!("{served:#}\n");
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/api/openapi.json");
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(path, &served).unwrap();
    }
    let committed = std::fs::read_to_string(path).unwrap();
    let difference = committed.lines().zip(served.lines()).position(|(old, new)| old != new);
    assert!(
        committed == served,
        "{path} differs from what is served, first at line {}. Rewrite it with INSTA_UPDATE=always.",
        difference.unwrap_or(served.lines().count()) + 1
    );
}

/// Users' programs read these names. Add to them, and never remove or change one.
#[test]
fn a_push_record_has_exactly_these_fields() {
    let world = World::new();
    let policy = "extends = 'guarded'\n[rules.workflows]\napprovals = 2";
    let agent = world.clone_as(&world.mission("m", policy));
    agent.branch("fix").commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("fix").fails().says("(held: ").push_id();
    world.cli(&["push", "approve", &id]).succeeds();
    let record = world.api(Method::GET, &format!("/pushes/{id}")).call().has_status(200).json();
    for (object, names) in [
        (
            &record,
            "id state code reason messages url mission key_id repository policy_version pruned_at updates \
             shared_policy judged_again unvouched commit_statuses \
             updates_digest commit_count commits dropped path_count paths has_diff findings compare \
             compare_notes note options certificate pull_request requirements votes covered_by \
             supersedes superseded_by earlier undo_by undoes created_at updated_at expires_at restorable_until \
             update_count void_votes requested_pull_request check_only rewrite_from at_github \
             restorable cancellable undone_by undone_refs warnings warning_count finding_count labels forge",
        ),
        (&record["updates"][0], "ref old new action"),
        (&record["commits"][0], "id author message"),
        (
            &record["findings"][0],
            "rule effect observed ref paths path_count message commits secrets evidence evidence_count \
             notes note_count",
        ),
        (&record["requirements"][0], "rule reviewers approvals approved_by waiting_for"),
        (&record["votes"][0], "person approves reason at"),
    ] {
        let found = BTreeSet::from_iter(object.as_object().unwrap().keys().map(String::as_str));
        assert_eq!(found, BTreeSet::from_iter(names.split(' ')));
    }
}

#[test]
fn pushes_are_listed_newest_first_by_page_and_filter() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.commit_file("a", "a");
    for refspec in ["main:one", "main", "main:two"] {
        agent.push(refspec);
    }
    let refs = |query: &str| -> Vec<_> {
        let page =
            world.api(Method::GET, &format!("/pushes?{query}")).call().has_status(200).json();
        page.as_array().unwrap().iter().map(|push| push["updates"][0]["ref"].clone()).collect()
    };
    assert_eq!(refs("limit=2"), ["refs/heads/two", "refs/heads/main"]);
    assert_eq!(
        refs(&format!("before={}", world.pushes()[1]["id"].as_str().unwrap())),
        ["refs/heads/one"]
    );
    assert_eq!(refs("state=held&mission=M&repository=Acme/App"), ["refs/heads/main"]);
    assert!(refs("repository=acme/other").is_empty());
}

#[test]
fn every_error_has_a_code_and_a_message() {
    let world = World::new();
    let cases = [
        (world.api(Method::POST, "/missions").body("{"), 400, "invalid"),
        (
            world.api(Method::POST, "/missions").json(&json!({ "name": "m", "repos": [] })),
            400,
            "invalid",
        ),
        (world.api(Method::GET, "/pushes?state=lost"), 400, "invalid"),
        (world.api(Method::GET, "/pushes/%00"), 404, "not_found"),
        (world.api(Method::GET, "/missions/none"), 404, "not_found"),
        (world.api(Method::GET, "/nothing"), 404, "not_found"),
    ];
    for (request, status, code) in cases {
        let problem = request.call().has_status(status).json();
        assert!(problem["code"] == code && problem["message"].is_string(), "{problem}");
    }
    let key = world.mission("m", "guarded").key;
    let request = world.gateway.request(Method::GET, "/api/v1/pushes").bearer_auth(key);
    request.call().has_status(401).says("agent's key");
}
