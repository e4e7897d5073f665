//! An undo does what its preview said, and the pushes that it took back say so.

use tests::*;

fn last_id(world: &World) -> String {
    world.last_push()["id"].as_str().unwrap().to_owned()
}

fn results(undo: &Value) -> Vec<&str> {
    undo["refs"].as_array().unwrap().iter().map(|line| line["result"].as_str().unwrap()).collect()
}

/// A mission that has deleted a person's branch `old` and created `new`. Gives the tip of `old`.
fn replaced(world: &World, old: &str, new: &str) -> String {
    let person = world.person();
    let theirs = person.commit("Theirs");
    person.push(&format!("main:{old}")).succeeds();
    let policy = "extends = 'open'\n[rules.foreign-rewrite]\neffect = 'allow'";
    let agent = world.clone_as(&world.mission("m", policy));
    agent.push(&format!(":{old}")).succeeds();
    agent.push(&format!("main:refs/heads/{new}")).succeeds();
    theirs
}

#[test]
fn a_branch_comes_back_in_the_place_of_one_whose_name_conflicts_with_it() {
    for (old, new) in [("fix", "fix/login"), ("fix/login", "fix")] {
        let world = World::new();
        let theirs = replaced(&world, old, new);
        let preview = world.cli_json(&["mission", "undo", "m", "--dry-run"]);
        assert_eq!(results(&preview), ["planned"; 2]);
        assert_eq!(results(&world.cli_json(&["mission", "undo", "m", "--yes"])), ["restored"; 2]);
        assert_eq!([old, new].map(|name| world.upstream().tip(name)), [Some(theirs), None]);
        assert!(world.pushes().iter().all(|push| push["state"] == "landed"));
        assert_eq!(results(&world.cli_json(&["mission", "undo", "m", "--yes"])), ["unchanged"; 2]);
    }
}

#[test]
fn a_branch_is_skipped_while_a_conflicting_one_stays() {
    let world = World::new();
    replaced(&world, "fix", "fix/login");
    let deletion = world.pushes()[1]["id"].as_str().unwrap().to_owned();
    let preview = world.cli(&["push", "undo", &deletion, "--dry-run"]);
    preview.says("skipped It cannot exist beside fix/login");
    world.github.switch(|switches| switches.locked_branches = vec!["fix/login".into()]);
    let undo = world.cli(&["mission", "undo", "m", "--yes", "--json"]).exits(1).json();
    assert_eq!(results(&undo), ["skipped", "failed"]);
    assert!(world.upstream().tip("fix/login").is_some());
}

#[test]
fn the_default_branch_is_not_planned_for_deletion() {
    let world = World::builder().empty_repository().start();
    let agent = world.init(&world.mission("m", "open").remote(), &["--initial-branch=main"]);
    let tip = agent.commit_file("a", "a");
    agent.push("main").succeeds();
    world.cli(&["mission", "undo", "m", "--dry-run"]).says("skipped It is the default branch");
    assert_eq!(world.upstream().tip("main"), Some(tip));
}

#[test]
fn a_preview_counts_the_older_work_that_it_leaves_out() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "open"));
    agent.push("main:a main:b").succeeds();
    agent.push("main:c").succeeds();
    let since = world.last_push()["updated_at"].as_str().unwrap().to_owned();
    let preview = ["mission", "undo", "m", "--dry-run", "--since", &since];
    world.cli(&preview).succeeds().says("This leaves out 1 older push to 2 refs");
    assert_eq!(world.cli_json(&preview)["left_out"]["ref_count"], 2);
    world.cli(&preview[..4]).succeeds().never_says("leaves out");
}

#[test]
fn a_push_is_shown_as_undone_while_its_undo_stands() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "open"));
    agent.push("main:a main:b").succeeds();
    let id = last_id(&world);
    let undone_by = || {
        let (shown, listed) = (world.push_record(&id), world.pushes().pop().unwrap());
        assert_eq!(
            (&shown["state"], &shown["undone_by"]),
            (&json!("landed"), &listed["undone_by"])
        );
        shown["undone_by"].clone()
    };
    assert_eq!(undone_by(), json!([]));

    world.cli(&["push", "undo", &id]).succeeds();
    let undo = last_id(&world);
    assert_eq!(undone_by(), json!([undo]));
    world.cli(&["push", "show", &id]).says("is undone").says(&format!("Undone by:   {undo}"));
    world.cli(&["push", "list"]).says(&format!("{id}  undone"));

    world.cli(&["push", "undo", &undo]).succeeds();
    assert_eq!(undone_by(), json!([]));
    assert_eq!(world.push_record(&undo)["undone_by"], json!([last_id(&world)]));

    let person = world.person();
    let theirs = person.commit("Theirs");
    person.push("main:b").succeeds();
    world.cli(&["push", "undo", &id]).exits(1);
    assert_eq!(["a", "b"].map(|name| world.upstream().tip(name)), [None, Some(theirs)]);
    assert_eq!(undone_by(), json!([last_id(&world)]));
    assert_eq!(world.push_record(&id)["undone_refs"], json!(["refs/heads/a"]));
    world.cli(&["push", "show", &id]).says("is partly undone");
}

#[test]
fn a_second_undo_does_not_take_back_a_later_push_of_the_same_commit() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "open"));
    agent.push("main:a").succeeds();
    let id = last_id(&world);
    world.cli(&["push", "undo", &id]).succeeds();
    agent.push("main:a").succeeds();
    world.cli(&["push", "undo", &id]).exits(1).says("has already undone it");
    assert_eq!(world.upstream().tip("a"), Some(agent.head()));
}

#[test]
fn of_two_undos_at_once_one_restores_and_the_other_finds_nothing_to_do() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "open"));
    agent.push("main:a main:b").succeeds();
    let undo = ["push", "undo", &last_id(&world), "--json"];
    let pause = world.github.inject(Fault::new(On::Push, Effect::PauseBefore).times(1));
    let slow = world.gateway.cli_command(&world.gateway.admin_token(), &undo).start();
    pause.wait_for_hit();
    assert_eq!(results(&world.cli(&undo).succeeds().json()), ["restored"; 2]);
    pause.release();
    assert_eq!(results(&slow.wait().succeeds().json()), ["unchanged"; 2]);
    assert_eq!(["a", "b"].map(|name| world.upstream().tip(name)), [None, None]);
}
