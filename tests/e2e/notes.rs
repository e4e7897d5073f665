//! Refs under `refs/notes/`.

use tests::*;

use crate::signs::adoption::earlier_mission;

const NOTES: &str = "refs/notes/ai";

/// Adds a note to HEAD, and gives the notes' new tip.
fn annotate(copy: &WorkingCopy, text: &str) -> String {
    copy.git(&["notes", "--ref=ai", "add", "--force", "--message", text]);
    copy.id(NOTES)
}

#[test]
fn notes_land_with_a_branch_and_are_fetched_rewritten_and_undone() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let agent = world.clone_as(&mission);
    agent.branch("fix");
    for text in ["first", "second"] {
        let (tip, notes) = (agent.commit_file("a", text), annotate(&agent, text));
        agent.push("fix refs/notes/ai").succeeds().says("2 new commits");
        let upstream = world.upstream();
        assert_eq!([upstream.tip("fix"), upstream.tip(NOTES)], [Some(tip), Some(notes)]);
        assert_eq!(world.last_push()["compare"], "agreed");
    }
    let (other, second) = (world.clone_as(&mission), agent.id(NOTES));
    other.git(&["fetch", "origin", "refs/notes/*:refs/notes/*"]);
    assert_eq!(other.git(&["notes", "--ref=ai", "show", "origin/fix"]), "second");

    for refspec in ["+refs/notes/ai~:refs/notes/ai", ":refs/notes/ai"] {
        let id = agent.push(refspec).fails().says("notes-rewrite (ask)").push_id();
        world.cli(&["push", "diff", &id]).succeeds().says("Loses");
        world.cli(&["push", "approve", &id]).succeeds();
        assert_ne!(world.upstream().tip(NOTES).as_ref(), Some(&second));
        world.cli(&["push", "undo", &id]).succeeds().says("restored");
        assert_eq!(world.upstream().tip(NOTES).as_ref(), Some(&second));
    }
    assert!(world.upstream().staging_refs().is_empty());
}

#[test]
fn a_policy_names_the_notes_that_it_allows_and_a_stored_one_allows_none() {
    let world = World::new();
    let earlier = world.clone_as(&earlier_mission(&world));
    world.cli(&["mission", "update", "old", "--adopt-rules"]).succeeds();
    annotate(&earlier, "a");
    earlier.push(NOTES).fails().says("git_notes allows no notes");

    let agent = world.clone_as(&world.mission("m", "extends = 'guarded'\ngit_notes = ['ai']"));
    let notes = annotate(&agent, "a");
    agent.push("refs/notes/ai:refs/notes/commits").fails().says("git_notes allows only ai");
    agent.push(NOTES).succeeds();
    let upstream = world.upstream();
    assert_eq!([upstream.tip(NOTES), upstream.tip("refs/notes/commits")], [Some(notes), None]);
}

#[test]
fn a_secret_in_a_note_is_denied() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "open"));
    let token = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(36));
    let notes = annotate(&agent, &format!("Ran with ghp_{token}"));
    agent.push(NOTES).fails().says("github-token").never_says(&token);
    assert!(!world.upstream().has_object(&notes));
}

#[test]
fn a_commit_that_only_notes_reach_is_reviewed_when_a_branch_takes_it() {
    let world = World::new();
    let person = world.person();
    person.commit_file(WORKFLOW, "on: pull_request\n");
    person.push("HEAD:refs/notes/ai").succeeds();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.git(&["fetch", "origin", "refs/notes/ai:refs/notes/ai"]);
    annotate(&agent, "a");
    agent.push("refs/notes/ai refs/notes/ai~:refs/heads/fix").fails().says("workflows (ask)");
    assert_eq!(world.upstream().tip("fix"), None);
}
