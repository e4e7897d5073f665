//! Where a waiver counts, who sees it, and how it is taken back.

use tests::*;

use crate::{backup::keeps, people::add};

/// Commits a new made-up token in this file, on the branch `fix`, and returns the token.
pub(crate) fn commit_secret(agent: &WorkingCopy, path: &str) -> String {
    let random = std::iter::repeat_with(fastrand::alphanumeric).take(36);
    let token = String::from_iter("ghp_".chars().chain(random));
    agent.branch("fix").commit_file(path, &token);
    token
}

/// Pushes `fix`, which must be denied for a secret, and has the holder of `token` waive that secret. Returns the
/// record of the denied push.
#[track_caller]
pub(crate) fn push_and_waive(world: &World, agent: &WorkingCopy, token: &str) -> Value {
    assert_denied(world, agent);
    let record = world.last_push();
    let fingerprint = record["findings"][0]["secrets"][0]["fingerprint"].as_str().unwrap();
    let waive = ["push", "waive", record["id"].as_str().unwrap(), fingerprint];
    world.gateway.cli_as(token, &waive).succeeds();
    assert_allowed(agent);
    record
}

/// It only asks for the verdict, because a secret that has landed is no longer new.
#[track_caller]
fn assert_allowed(agent: &WorkingCopy) {
    agent.push("-o check fix").says("(check: allow)");
}

#[track_caller]
pub(crate) fn assert_denied(world: &World, agent: &WorkingCopy) {
    agent.push("fix").fails().says("(denied: ").says("secrets");
    assert_eq!(world.upstream().tip("fix"), None);
    assert!(!world.upstream().has_object(&agent.head()));
}

/// A world in which `reviewer-1`, whose token is returned, has waived the secret on the agent's branch `fix`.
fn waived() -> (World, WorkingCopy, String) {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "open"));
    let author = add(&world, "reviewer-1");
    commit_secret(&agent, "fixture");
    push_and_waive(&world, &agent, &author);
    (world, agent, author)
}

fn newest_id(world: &World) -> String {
    world.cli_json(&["waiver", "list"])[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_waiver_counts_only_where_its_author_could_have_given_it() {
    let (world, agent, _) = waived();
    let strict = "extends = 'open'\n[rules.secrets]\nreviewers = ['security']";
    agent.git(&["remote", "set-url", "origin", &world.mission("strict", strict).remote()]);
    assert_denied(&world, &agent);

    push_and_waive(&world, &agent, &add(&world, "reviewer-2 --group security"));
    agent.push("fix").succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn the_waiver_of_a_disabled_person_does_not_count() {
    let (world, agent, _) = waived();
    world.cli(&["user", "disable", "reviewer-1"]).succeeds();
    assert_denied(&world, &agent);
}

#[test]
fn waivers_are_listed_newest_first_to_those_who_may_see_their_repository() {
    let world = World::new();
    world.add_repository("tools/app");
    let mission = world.mission_with("m", &["--repo", "*/app", "--policy", "open"]);
    let (author, limited) = (add(&world, "reviewer-1"), add(&world, "reviewer-2 --repo tools/*"));
    let mut secrets = Vec::new();
    let [older, newer] = [REPOSITORY, "tools/app"].map(|repository| {
        let agent = world.clone_from(&mission.remote_for(repository), &[]);
        secrets.push(commit_secret(&agent, "fixture"));
        let record = push_and_waive(&world, &agent, &author);
        let found = &record["findings"][0]["secrets"][0];
        json!({
            "repository": repository, "fingerprint": found["fingerprint"], "kind": found["kind"],
            "path": "fixture", "mission": "m", "push": record["id"], "waived_by": "reviewer-1",
        })
    });

    let all = world.cli_json(&["waiver", "list"]);
    assert!(keeps(&json!([newer, older]), &all), "{all:#}");
    let [newer, older] = [&all[0], &all[1]];
    let time = |it: &Value| it["created_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(time(newer) >= time(older));
    let table = world.cli(&["waiver", "list"]).succeeds().says("reviewer-1").says("tools/app");
    table.says(older["id"].as_str().unwrap()).never_says(&secrets[0]);
    assert_eq!(world.cli_json(&["waiver", "list", "--repo", "Acme/App"]), json!([older]));

    let list = |token: &str, query: &str| {
        let request = world.gateway.request(Method::GET, &format!("/api/v1/waivers{query}"));
        request.bearer_auth(token).call().has_status(200).json()
    };
    assert_eq!(list(&author, ""), all);
    assert_eq!(list(&author, "?repository=acme/app"), json!([older]));
    assert_eq!(list(&limited, ""), json!([newer]));
    assert_eq!(list(&limited, "?repository=acme/app"), json!([]));
}

#[test]
fn a_revoked_waiver_lets_its_secret_through_no_more() {
    let (world, agent, _) = waived();
    world.cli(&["waiver", "revoke", "0000000000000000"]).exits(1).says("There is no waiver");
    assert_allowed(&agent);

    world.cli(&["waiver", "revoke", &newest_id(&world)]).succeeds();
    assert_denied(&world, &agent);
    assert_eq!(world.cli_json(&["waiver", "list"]), json!([]));
    let entries = world.cli_json(&["audit", "list", "--action", "waiver.revoked"]);
    let expected = json!([{ "actor": "person:admin", "repository": REPOSITORY }]);
    assert!(keeps(&expected, &entries), "{entries:#}");
}

#[test]
fn a_reviewer_revokes_only_their_own_waivers() {
    let (world, agent, author) = waived();
    let path = format!("/api/v1/waivers/{}/revoke", newest_id(&world));
    let revoke = |token: &str| {
        world.gateway.request(Method::POST, &path).bearer_auth(token).json(&json!({})).call()
    };
    revoke(&add(&world, "reviewer-2")).has_status(403);
    assert_allowed(&agent);
    revoke(&author).has_status(200);
    assert_denied(&world, &agent);
}

#[test]
fn a_held_push_does_not_land_with_a_secret_whose_waiver_has_become_void() {
    let (world, agent, _) = waived();
    agent.commit_file(WORKFLOW, "on: pull_request\n");
    let id = agent.push("fix").fails().says("(held: ").push_id();
    world.cli(&["user", "disable", "reviewer-1"]).succeeds();
    world.cli(&["push", "approve", &id]).exits(1).says("forbids this push (secrets)");
    assert_eq!(world.upstream().tip("fix"), None);
}
