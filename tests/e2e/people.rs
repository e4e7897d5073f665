//! People, their tokens, and whose approval counts.

use tests::*;

pub(crate) const MIGRATION: &str = "db/migrations/1.sql";

/// Runs `user add` with these space-separated arguments, and gives the token.
pub(crate) fn add(world: &World, arguments: &str) -> String {
    let words: Vec<_> = ["user", "add"].into_iter().chain(arguments.split(' ')).collect();
    world.cli_json(&words)["token"].as_str().unwrap().to_owned()
}

/// A policy with a rule for migrations, which has these further lines.
pub(crate) fn migrations(terms: &str) -> String {
    format!(
        "extends = 'guarded'\n[rules.migrations]\neffect = 'ask'\npaths = ['db/migrations/**']\n{terms}\n"
    )
}

/// Pushes a migration to a new branch, and gives the held push's id and its tip.
pub(crate) fn hold(agent: &WorkingCopy, branch: &str) -> (String, String) {
    let tip = agent.commit_file(MIGRATION, branch);
    (agent.push(&format!("HEAD:refs/heads/{branch}")).fails().says("held").push_id(), tip)
}

fn held_under(world: &World, terms: &str) -> (String, String) {
    hold(&world.clone_as(&world.mission("schema", &migrations(terms))), "fix")
}

fn approve(world: &World, token: &str, id: &str) -> Output {
    world.gateway.cli_as(token, &["push", "approve", id])
}

#[test]
fn a_rule_needs_distinct_people_from_its_reviewers() {
    let world = World::new();
    let (by_group, by_name) = (add(&world, "reviewer-1 --group DBA"), add(&world, "reviewer-2"));
    let outsider = add(&world, "reviewer-3 --group web");
    let (id, tip) = held_under(&world, "reviewers = ['dba', 'reviewer-2']\napprovals = 2");

    approve(&world, &outsider, &id).exits(1).says("dba");
    approve(&world, &world.gateway.admin_token(), &id).exits(1).says("dba");
    approve(&world, &by_group, &id).succeeds();
    let second_token = world.cli_json(&["user", "token", "issue", "Reviewer-1"]);
    approve(&world, second_token["token"].as_str().unwrap(), &id).succeeds();
    assert_eq!(world.push_record(&id)["requirements"][0]["approved_by"], json!(["reviewer-1"]));
    assert_eq!(world.upstream().tip("fix"), None);

    approve(&world, &by_name, &id).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn one_rejection_is_final_and_its_reason_reaches_the_agent() {
    let world = World::new();
    let tokens = ["reviewer-1", "reviewer-2", "reviewer-3"].map(|name| add(&world, name));
    let agent = world.clone_as(&world.mission("schema", &migrations("approvals = 2")));
    let (id, _) = hold(&agent, "fix");
    approve(&world, &tokens[0], &id).succeeds();
    world
        .gateway
        .cli_as(&tokens[1], &["push", "reject", &id, "--reason", "Add an index"])
        .succeeds();
    approve(&world, &tokens[2], &id).exits(1).says("rejected");
    agent.push("HEAD:refs/heads/fix").fails().says("reviewer-2 says: Add an index");
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn a_policy_can_bar_the_creator_of_the_mission() {
    let world = World::new();
    let reviewer = add(&world, "reviewer-1");
    let policy = format!("creator_may_approve = false\n{}", migrations(""));
    let (id, tip) = hold(&world.clone_as(&world.mission("schema", &policy)), "fix");
    world.cli(&["push", "approve", &id]).exits(1).says("creator");
    assert_eq!(world.upstream().tip("fix"), None);
    approve(&world, &reviewer, &id).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn a_reviewer_neither_sees_nor_decides_outside_their_repositories() {
    let world = World::new();
    let token = add(&world, "reviewer-1 --repo tools/*");
    let (id, tip) = held_under(&world, "");
    let cli = |words: &[&str]| world.gateway.cli_as(&token, words);
    assert_eq!(cli(&["push", "list", "--json"]).succeeds().json(), json!([]));
    cli(&["push", "show", &id]).exits(1).never_says(MIGRATION);
    cli(&["push", "reject", &id, "--reason", "No"]).exits(1);
    approve(&world, &token, &id).exits(1).says("no push");
    assert_eq!(world.upstream().tip("fix"), None);

    world.cli(&["user", "update", "reviewer-1", "--repo", "Acme/*"]).succeeds().says("acme/*");
    approve(&world, &token, &id).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn the_vote_of_a_disabled_person_does_not_count() {
    let world = World::new();
    let tokens = ["reviewer-1", "reviewer-2", "reviewer-3"].map(|name| add(&world, name));
    let (id, tip) = held_under(&world, "approvals = 2");
    approve(&world, &tokens[0], &id).succeeds();
    world.cli(&["user", "disable", "reviewer-1"]).succeeds();
    approve(&world, &tokens[1], &id).succeeds();
    assert_eq!(world.upstream().tip("fix"), None);
    approve(&world, &tokens[2], &id).succeeds();
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn an_agents_key_is_nobodys_token_and_a_token_is_no_key() {
    let world = World::new();
    let mission = world.mission("schema", &migrations(""));
    let (id, _) = hold(&world.clone_as(&mission), "fix");
    for words in
        [&["push", "approve", &id][..], &["login"], &["user", "add", "agent"], &["user", "list"]]
    {
        world.gateway.cli_as(&mission.key, words).exits(1).says("agent's key");
    }
    assert_eq!(world.upstream().tip("fix"), None);
    world.try_git(&["ls-remote", &mission.with_key(&add(&world, "reviewer-1")).remote()]).fails();
}

#[test]
fn a_reviewer_manages_their_own_tokens_and_nothing_else() {
    let world = World::new();
    let token = add(&world, "reviewer-1");
    let admin = add(&world, "operator --role admin");
    let cli =
        |token: &str, words: &str| world.gateway.cli_as(token, &Vec::from_iter(words.split(' ')));
    for words in [
        "user list",
        "user add reviewer-2",
        "user show operator",
        "user update reviewer-1 --role admin",
        "user move reviewer-1 --issuer https://id.example.com --subject 1",
        "user disable operator",
        "user enable operator",
        "user token issue operator",
        "user token list operator",
        "user token revoke operator 1",
        "login --user operator",
        "login --user admin",
    ] {
        cli(&token, words).exits(1).says("Only an admin");
    }
    cli(&admin, "user list").succeeds().says("reviewer-1").never_says(&token);

    let issued = cli(&token, "user token issue reviewer-1 --json").succeeds().json();
    let (second, id) = (issued["token"].as_str().unwrap(), issued["id"].as_str().unwrap());
    cli(second, "user show").succeeds().says("reviewer-1");
    cli(&token, "user token list reviewer-1").succeeds().says(id).never_says(second);
    cli(&token, &format!("user token revoke reviewer-1 {id}")).succeeds();
    cli(second, "user show").exits(1).says("not known");

    let brief = cli(&token, "user token issue reviewer-1 --expires 1s --json").succeeds().json();
    eventually("the token expires", || {
        !cli(brief["token"].as_str().unwrap(), "user show").is_success()
    });
    assert!(!world.gateway.log().contains(&token));
}

#[test]
fn what_cannot_be_a_person_is_refused_with_the_cause() {
    let world = World::new();
    add(&world, "reviewer-1 --slack-id u01 --issuer https://id.example.com/ --subject 1");
    let before = world.cli_json(&["user", "list"]);
    for (words, cause) in [
        ("add Admin", "taken"),
        ("add REVIEWER-1", "taken"),
        ("add <b>", "not a person's name"),
        ("add reviewer-2 --slack-id U01", "is reviewer-1"),
        ("add reviewer-2 --slack-id @reviewer", "member id"),
        ("add reviewer-2 --repo app", "OWNER/REPO"),
        ("add reviewer-2 --role admin --repo acme/app", "every repository"),
        ("add reviewer-2 --group a\u{202e}", "visible"),
        ("add reviewer-2 --issuer id.example.com --subject 2", "https://"),
        (
            "add reviewer-2 --issuer https://ID.example.com --subject 1",
            "reviewer-1 has that identity",
        ),
        ("disable admin", "VAUBAAN_ADMIN_TOKEN"),
        ("token issue admin", "VAUBAAN_ADMIN_TOKEN"),
        ("disable reviewer-9", "Nobody is named"),
    ] {
        world
            .cli(&Vec::from_iter(["user"].into_iter().chain(words.split(' '))))
            .fails()
            .says(cause);
    }
    assert_eq!(world.cli_json(&["user", "list"]), before);
}

#[test]
fn a_reviewers_list_has_exactly_the_repositories_that_their_patterns_cover() {
    let world = World::new();
    let mission = world.mission_with("m", &["--repo", "*/*"]);
    for name in ["acme/a_b", "acme/axb", "acme/lib1", "acme/lib12", "tools/x"] {
        world.add_repository(name);
        world.clone_from(&mission.remote_for(name), &[]).push("main:copy").succeeds();
    }
    let padding: String = (0..997).map(|n| format!(" --repo none/{n}")).collect();
    let token = add(&world, &format!("dba{padding} --repo Acme/a_b --repo acme/lib? --repo t*/*"));
    let listed = world.gateway.cli_as(&token, &["push", "list", "--json"]).succeeds().json();
    let names = Vec::from_iter(listed.as_array().unwrap().iter().map(|it| &it["repository"]));
    assert_eq!(names, ["tools/x", "acme/lib1", "acme/a_b"]);
}
