//! git applies the rest of an atomic push if it lacks the objects for one ref. Such a push has not landed.

use tests::*;

fn lose(world: &World, names: impl IntoIterator<Item = String>) {
    let upstream = world.upstream();
    names.into_iter().for_each(|name| _ = upstream.git(&["update-ref", "-d", &name]));
    upstream.collect_garbage();
}

/// An agent that has pushed the branches `one` and `two`, and has then rewritten both with a change to `path`.
fn about_to_force(world: &World, path: &str) -> WorkingCopy {
    let agent = world.clone_as(&world.mission("m", "guarded"));
    for (file, is_pushed) in [("first", true), (path, false)] {
        for branch in ["one", "two"] {
            agent.git(&["switch", "--force-create", branch, "main"]);
            agent.commit_file(file, format!("name: {branch}\n"));
        }
        if is_pushed {
            agent.push("one two").succeeds();
        }
    }
    agent
}

#[test]
fn an_undo_whose_restore_point_is_lost_fails_also_if_the_answer_is_lost() {
    let world = World::new();
    let (upstream, agent) = (world.upstream(), about_to_force(&world, "second"));
    agent.push("--force one").succeeds();
    let forced = world.last_push()["id"].as_str().unwrap().to_owned();
    lose(&world, upstream.undo_refs().into_keys());
    let before = upstream.refs();
    for is_answered in [true, false] {
        if !is_answered {
            world.github.inject(Fault::new(On::Push, Effect::DropAnswer).times(1));
        }
        let undo = world.cli(&["push", "undo", &forced]);
        undo.exits(1).says("no longer has the commits for refs/heads/one");
        assert_eq!(
            (upstream.refs(), &world.last_push()["state"]),
            (before.clone(), &json!("failed"))
        );
    }
    assert_eq!(world.push_record(&forced)["undone_refs"], json!([]));
}

#[test]
fn an_approved_push_moves_no_ref_if_the_commits_for_one_are_lost() {
    for branches in ["one", "one two"] {
        let world = World::new();
        let (upstream, agent) = (world.upstream(), about_to_force(&world, WORKFLOW));
        let before = upstream.refs();
        let id = agent.push(&format!("--force {branches}")).fails().says("held").push_id();
        let staged = upstream.staging_refs().into_iter();
        lose(&world, staged.filter(|(_, tip)| *tip == agent.id("one")).map(|(name, _)| name));
        world.cli(&["push", "approve", &id]).fails().says("no longer has the commits");
        world.wait_for_state(&id, "failed");
        upstream.wait_until_unstaged();
        assert_eq!(upstream.refs(), before);
    }
}
