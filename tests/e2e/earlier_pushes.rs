//! A reviewer sees the rejected and superseded holds that a push follows, and what has changed since.

mod pushed_again;

use tests::*;

use crate::{
    audit::execute,
    console::visitor::{Visitor, Words, link},
};

const REASON: &str = "Not on <every> pull request";

fn workflow(trigger: &str) -> String {
    format!("name: CI\non: {trigger}\njobs: {{}}\n")
}

fn agent(world: &World, mission: &str, policy: &str) -> WorkingCopy {
    let agent = world.clone_as(&world.mission(mission, policy));
    agent.branch("fix");
    agent
}

#[track_caller]
fn held(agent: &WorkingCopy, arguments: &str) -> String {
    agent.push(arguments).fails().says("(held: ").push_id()
}

/// Pushes a change to the workflow, with whatever else was written, and has it rejected.
#[track_caller]
fn rejected(world: &World, agent: &WorkingCopy) -> String {
    agent.commit_file(WORKFLOW, workflow("pull_request_target"));
    let id = held(agent, "fix");
    world.cli(&["push", "reject", &id, "--reason", REASON]).succeeds();
    world.upstream().wait_until_unstaged();
    id
}

/// The id and the relation of each push that this one follows.
#[track_caller]
fn follows(world: &World, id: &str) -> Value {
    let record = world.push_record(id);
    record["earlier"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["id"], it["relation"]]))
        .collect()
}

#[test]
fn a_rejection_is_shown_through_a_superseded_push_with_what_changed_since() {
    let world = World::new();
    let agent = agent(&world, "m", "guarded");
    let first = rejected(&world, agent.write("same.txt", "same\n").write("gone.txt", "gone\n"));
    agent.remove("gone.txt").commit_file(WORKFLOW, workflow("pull_request"));
    let second = held(&agent, "fix");
    agent.write("README.md", "# app\nMore.\n").commit_file(WORKFLOW, workflow("schedule"));
    let third = held(&agent, "fix");

    assert_eq!(follows(&world, &third), json!([[second, "same_commit"], [first, "same_commit"]]));
    let earlier = &world.push_record(&third)["earlier"][1];
    assert_eq!((&earlier["rejected_by"], &earlier["reason"]), (&json!("admin"), &json!(REASON)));
    assert_eq!(earlier["ended_at"], world.push_record(&first)["updated_at"]);
    let summary =
        "1 file changed, 1 file added to the push, 1 file gone from the push, 1 file the same";
    world
        .cli(&["push", "show", &third])
        .says(&format!("/pushes/{first}\n  Rejected by admin at "))
        .says(REASON)
        .says(summary)
        .says(&format!("changed, flagged, earlier version still in a commit, 1 new version in passing: {WORKFLOW}"))
        .says(&format!("vaubaan push diff {third} --since {first}"));
    world
        .cli(&["push", "diff", &third, "--since", &first])
        .succeeds()
        .says("-on: pull_request_target\n+on: schedule\n")
        .says(" # app\n+More.\n")
        .says("-gone\n")
        .never_says("same.txt")
        .never_says("new file");
    world.cli(&["push", "diff", &third, "--since"]).says("-on: pull_request\n+on: schedule\n");
    world.cli(&["push", "diff", &first, "--since"]).exits(1).says("follows no rejected");

    let admin = Visitor::admin(&world);
    let page = admin.page(&format!("/pushes/{third}"));
    assert!(page.contains(&format!("href=\"/pushes/{first}\"")) && !page.contains("<every>"));
    Words::of(&page).says("Rejected by admin just now").says("pull request").says(summary);
    let lines = link(&page, "Show what changed in 3 files").unwrap();
    admin.reads(&lines).says("pull_request_target").says("More.").never_says("same.txt");
}

#[test]
fn a_rejection_follows_the_changes_to_other_messages_branches_and_missions() {
    let world = World::new();
    let first = agent(&world, "run-1", "guarded");
    let id = rejected(&world, &first);
    first.git(&["commit", "--amend", "--message", "Reworded"]);
    assert_eq!(follows(&world, &held(&first, "fix:reworded")), json!([[id, "same_changes"]]));
    first.commit("Empty");
    assert_eq!(follows(&world, &held(&first, "fix:empty")), json!([[id, "same_changes"]]));

    let second = agent(&world, "run-2", "guarded");
    second.write("more.txt", "more\n").commit_file(WORKFLOW, workflow("pull_request_target"));
    let output = second.push("fix").fails().never_says(&id).never_says("run-1").never_says(REASON);
    let retry = output.push_id();
    assert_eq!(follows(&world, &retry), json!([[id, "same_version"]]));
    Visitor::admin(&world).reads(&format!("/pushes/{retry}")).says("from mission run-1");
    second.write(WORKFLOW, workflow("schedule")).git(&["commit", "--all", "--amend", "--no-edit"]);
    assert_eq!(
        follows(&world, &held(&second, "fix")),
        json!([[retry, "same_ref"], [id, "indirect"]])
    );

    world.add_repository("acme/other");
    let other = world.mission_with("run-3", &["--repo", "acme/other"]);
    let elsewhere = world.clone_from(&other.remote_for("acme/other"), &[]);
    elsewhere.branch("fix").commit_file(WORKFLOW, workflow("pull_request_target"));
    let unrelated = held(&elsewhere, "fix");
    assert_eq!(follows(&world, &unrelated), json!([]));
    world.cli(&["push", "diff", &unrelated, "--since", &id]).exits(1).says("another repository");
}

#[test]
fn a_launcher_learns_nothing_of_another_missions_rejection() {
    let world = World::new();
    let id = rejected(&world, &agent(&world, "other", "guarded"));
    let token = crate::people::add(&world, "runner --role launcher");
    let template = "template create runs --repo acme/app --policy guarded --launcher runner";
    world.cli(&Vec::from_iter(template.split(' '))).succeeds();
    let run = |line: &str| world.gateway.cli_as(&token, &Vec::from_iter(line.split(' ')));
    let created = run("mission create run --template runs --repo acme/app --json").json();
    let login = format!("://agent:{}@", created["key"].as_str().unwrap());
    let agent =
        world.clone_from(&created["remotes"][0].as_str().unwrap().replace("://", &login), &[]);
    agent.branch("fix").commit_file(WORKFLOW, workflow("pull_request_target"));
    let retry = held(&agent, "fix");
    assert_eq!(follows(&world, &retry), json!([[id, "same_changes"]]));
    run(&format!("push show {retry}")).succeeds().never_says(&id).never_says(REASON);
    run(&format!("push diff {retry} --since {id}")).exits(1).says("no push");
}

#[test]
fn a_rejection_stays_with_its_ref_until_an_approval() {
    let world = World::new();
    let agent = agent(&world, "m", "guarded");
    let id = rejected(&world, &agent);
    let last = || world.last_push()["id"].as_str().unwrap().to_owned();
    agent.git(&["reset", "--hard", "main"]);
    for (file, expected) in [("a", json!([[id, "same_ref"]])), ("b", json!([]))] {
        agent.commit_file(file, file);
        agent.push("fix").succeeds();
        assert_eq!(follows(&world, &last()), expected);
    }
    agent.commit_file(WORKFLOW, workflow("pull_request"));
    let approved = held(&agent, "fix");
    world.cli(&["push", "approve", &approved]).succeeds();
    assert_eq!(follows(&world, &approved), json!([[id, "same_ref"]]));
    agent.commit_file(WORKFLOW, workflow("schedule"));
    assert_eq!(follows(&world, &held(&agent, "fix")), json!([]));
}

#[test]
fn the_page_says_which_lines_it_cannot_compare_and_still_offers_an_approval() {
    for policy in ["guarded", "extends = 'guarded'\nhold_at = 'gateway'"] {
        let world = World::new();
        let agent = agent(&world, "m", policy);
        let first = rejected(&world, &agent);
        agent.commit_file(WORKFLOW, workflow("pull_request"));
        world.upstream().git(&["gc", "--quiet", "--prune=now"]);
        let on_top = held(&agent, "fix");
        world
            .cli(&["push", "diff", &on_top, "--since"])
            .succeeds()
            .says("-on: pull_request_target");
        world.cli(&["push", "cancel", &on_top]).succeeds();
        world.upstream().wait_until_unstaged();

        world.upstream().git(&["gc", "--quiet", "--prune=now"]);
        agent.git(&["reset", "--hard", "main"]);
        agent.write("README.md", "# app\nMore.\n").commit_file(WORKFLOW, workflow("schedule"));
        let id = held(&agent, "fix");
        world.cli(&["push", "show", &id]).succeeds().says(REASON).says("1 file changed");
        let printed = world.cli(&["push", "diff", &id, "--since", &first]);
        printed.exits(1).says("no longer kept").says("+More.").says("1 file could not be compared");
        let admin = Visitor::admin(&world);
        let page = admin.page(&format!("/pushes/{id}"));
        assert!(page.contains("id=\"approve\""));
        admin
            .reads(&link(&page, "Show what changed").unwrap())
            .says("no longer kept")
            .says("More.");
        admin.vote(&id, "approve", "").has_status(303);
        assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
    }
}

#[test]
fn a_rejection_with_a_damaged_report_is_indexed_and_found_by_its_ref() {
    let world = World::new();
    let agent = agent(&world, "m", "guarded");
    let first = rejected(&world, &agent);
    world.gateway.kill();
    execute(
        &world.gateway,
        "DELETE FROM ended_hold_refs; DELETE FROM ended_hold_digests; DELETE FROM unindexed_pushes;
         UPDATE reports SET report = substr(report, 1, 9);
         INSERT INTO unindexed_pushes SELECT id, repository, created_at, updated_at FROM pushes",
    );
    world.gateway.start();
    agent.commit_file(WORKFLOW, workflow("pull_request"));
    assert_eq!(follows(&world, &held(&agent, "fix")), json!([[first, "same_ref"]]));
}
