//! An approval vouches for a push's tips, and not for what it held only in passing.

use tests::*;

const ADDED: &str = ".github/workflows/added.yml";

fn setting(policy: &str) -> (World, WorkingCopy) {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", policy));
    agent.branch("fix");
    (world, agent)
}

fn push_and_approve(world: &World, agent: &WorkingCopy) {
    world.cli(&["push", "approve", &agent.push("fix").fails().push_id()]).succeeds();
}

/// Returns the commit that has the file.
fn add_and_remove(agent: &WorkingCopy, path: &str, content: &str) -> String {
    let added = agent.commit_file(path, content);
    agent.remove(path).commit("Remove it");
    added
}

#[test]
fn a_version_that_was_approved_only_in_passing_is_not_trusted() {
    let (world, agent) = setting("guarded");
    let passing = agent.commit_file(WORKFLOW, "on: pull_request_target\n");
    agent.commit_file(WORKFLOW, "on: pull_request\n");
    push_and_approve(&world, &agent);
    agent.push("fix:from-the-tip").succeeds();
    let id =
        agent.push(&format!("{passing}:refs/heads/cut")).fails().says("workflows (ask)").push_id();
    assert_eq!(world.upstream().tip("cut"), None);
    world.cli(&["push", "approve", &id]).succeeds();
    agent.push(&format!("{passing}:refs/heads/cut-again")).succeeds();
}

#[test]
fn repeating_the_approved_commits_does_not_let_a_merge_bring_the_version_back() {
    let (world, agent) = setting("guarded");
    let passing = add_and_remove(&agent, ADDED, "on: push\n");
    push_and_approve(&world, &agent);
    let approved = agent.head();
    agent.git(&["reset", "--hard", "main"]);
    agent.commit("Another start");
    add_and_remove(&agent, ADDED, "on: push\n");
    agent.git(&["merge", "--no-edit", &passing]);
    agent.push("--force fix").fails().says("(held: ");
    assert_eq!(world.upstream().tip("fix"), Some(approved));
}

#[test]
fn an_edit_on_top_does_not_launder_the_version() {
    let (world, agent) =
        setting("extends = 'open'\n[rules.drop]\neffect = 'ask'\nadded_text = 'DROP'");
    let passing = add_and_remove(&agent, "m.sql", "DROP TABLE t;\n");
    push_and_approve(&world, &agent);
    agent.git(&["switch", "--create", "cut", &passing]);
    agent.commit_file("m.sql", "DROP TABLE t;\n-- harmless\n");
    let id = agent.push("cut").fails().says("drop (ask)").push_id();
    world.cli(&["push", "show", &id]).says("+DROP TABLE t;");
    assert_eq!(world.upstream().tip("cut"), None);
}

#[test]
fn a_deletion_in_passing_is_not_trusted_either() {
    let (world, agent) = setting("guarded");
    agent.remove(WORKFLOW).commit("Remove it");
    let without = agent.commit_file("a", "a");
    agent.git(&["revert", "--no-edit", "HEAD~"]);
    push_and_approve(&world, &agent);
    agent.push("fix:from-the-tip").succeeds();
    let id = agent.push(&format!("{without}:refs/heads/cut")).fails().push_id();
    world.cli(&["push", "show", &id]).says("deleted file");
    assert_eq!(world.upstream().tip("cut"), None);
}

#[test]
fn the_diff_ends_with_what_a_tip_really_holds() {
    let (world, agent) = setting("guarded");
    let added = add_and_remove(&agent, ADDED, "on: push\n");
    let id = agent.push(&format!("fix {added}:refs/heads/with-it")).fails().push_id();
    let shown = world.cli(&["push", "show", &id]).stdout;
    let last = shown.rsplit_once("\ndiff ").unwrap().1;
    assert!(last.contains("between the tips)\nnew file mode 100644\n"), "{shown}");
    assert!(last.ends_with("\n@@ -0,0 +1,1 @@\n+on: push\n"), "{shown}");
}
