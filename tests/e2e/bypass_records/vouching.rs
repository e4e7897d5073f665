//! A branch that was moved around the gateway does not vouch for its commits until an admin acknowledges that.

use tests::*;

use super::record;

const WHY: &str = "1 commit that GitHub already had, because side was moved around the gateway";

/// A person pushes a file to the new branch `side`, and an agent checks it out. Gives the agent and that commit.
fn after_a_direct_push(world: &World, path: &str, content: &str) -> (WorkingCopy, String) {
    let person = world.person();
    let around = person.commit_file(path, content);
    person.push("HEAD:refs/heads/side").succeeds();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.git(&["switch", "side"]);
    (agent, around)
}

#[test]
fn commits_that_came_around_the_gateway_are_reviewed_until_the_bypass_is_acknowledged() {
    let world = World::new();
    let (agent, around) = after_a_direct_push(&world, WORKFLOW, "name: around\non: push\n");
    let bypass = record(&world, "side", None, &around);
    agent.push("HEAD:refs/heads/copy").fails().says("held").says(WHY);
    let tip = agent.commit_file("notes.txt", "Mine\n");
    let id = agent.push("side").fails().says("held").says(WHY).push_id();
    world.cli(&["push", "show", &id]).says(WHY).says("+name: around").says("+Mine");
    let record = world.push_record(&id);
    assert_eq!(
        (&record["compare"], &record["unvouched"]["commit_count"]),
        (&json!("agreed"), &json!(1))
    );
    assert_eq!((world.upstream().tip("side"), world.upstream().tip("copy")), (Some(around), None));

    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("side"), Some(tip));
    agent.commit_file("notes.txt", "More\n");
    agent.push("side").succeeds().says(&format!("under the approval of push {id}"));
    agent.push("HEAD:refs/heads/next").fails().says("held");

    world.cli(&["bypass", "acknowledge", &bypass]).succeeds();
    agent
        .push("HEAD:refs/heads/after")
        .succeeds()
        .says("0 new commits")
        .never_says("around the gateway");
    assert_eq!(world.upstream().tip("after"), Some(agent.head()));
}

#[test]
fn a_push_that_was_held_before_the_bypass_was_seen_is_reviewed_again_before_it_lands() {
    let world = World::new();
    let (agent, around) = after_a_direct_push(&world, WORKFLOW, "name: around\non: push\n");
    let tip = agent.commit_file(WORKFLOW, "name: around\non: push\n# Mine\n");
    let id = agent.push("side").fails().says("held").push_id();
    world.cli(&["push", "diff", &id]).never_says("+name: around");

    record(&world, "side", None, &around);
    world.cli(&["push", "approve", &id]).exits(1).says("Your vote was not counted");
    assert_eq!(world.upstream().tip("side"), Some(around));
    world.cli(&["push", "show", &id]).says(WHY).says("+name: around");
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("side"), Some(tip));
}

#[test]
fn an_agent_that_is_denied_for_such_a_commit_is_told_to_ask_an_admin() {
    let world = World::new();
    let token = String::from_iter((0..36).map(|_| fastrand::alphanumeric()));
    let (agent, around) =
        after_a_direct_push(&world, "settings.py", &format!("TOKEN = 'ghp_{token}'\n"));
    record(&world, "side", world.upstream().tip("main").as_deref(), &around);
    agent.commit_file("notes.txt", "Mine\n");
    agent
        .push("side")
        .fails()
        .says("denied")
        .says(WHY)
        .says("Ask an admin")
        .never_says("git reset");
    assert_eq!(world.upstream().tip("side"), Some(around));
}

#[test]
fn a_branch_that_was_moved_away_and_back_is_not_the_missions_own() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let tip = agent.branch("fix").commit_file("notes.txt", "Mine\n");
    agent.push("fix").succeeds();
    record(&world, "fix", Some(&tip), &agent.id("origin/main"));
    agent.git(&["commit", "--amend", "--message", "Reworded"]);
    agent.push("--force fix").fails().says("held");
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}
