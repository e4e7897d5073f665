//! What a push changes: the agent is blamed for all of its own work, and for nobody else's.

use tests::*;

const RISKY: &str = "on: pull_request_target\n";

fn setting() -> (World, WorkingCopy) {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.branch("fix");
    (world, agent)
}

fn move_main(world: &World, work: impl Fn(&WorkingCopy)) {
    let person = world.person();
    work(&person);
    person.commit("A person's work");
    person.push("main").succeeds();
}

#[test]
fn a_workflow_change_on_main_is_free_to_merge_and_to_rebase_onto() {
    let (world, agent) = setting();
    agent.commit_file("a", "a");
    agent.push("fix").succeeds();
    for (content, how) in [("on: merge\n", "--no-rebase"), ("on: rebase\n", "--rebase")] {
        move_main(&world, |person| _ = person.write(WORKFLOW, content));
        agent.git(&["pull", how, "--no-edit", "origin", "main"]);
        agent.push("--force-with-lease fix").succeeds();
        assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
        assert_eq!(world.last_push()["findings"], json!([]));
    }
}

#[test]
fn merging_five_hundred_files_and_editing_one_changes_one_path() {
    let (world, agent) = setting();
    agent.commit_file("a", "a");
    agent.push("fix").succeeds();
    move_main(&world, |person| (0..500).for_each(|n| _ = person.write(format!("many/{n}"), "x")));
    agent.git(&["pull", "--no-rebase", "--no-edit", "origin", "main"]);
    let tip = agent.commit_file("a", "b");
    agent.push("fix").succeeds();
    let record = world.last_push();
    assert_eq!((&record["paths"], &record["compare"]), (&json!(["a"]), &json!("partial")));
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn a_merge_that_edits_a_workflow_is_held() {
    let (world, agent) = setting();
    agent.commit_file("a", "a");
    move_main(&world, |person| _ = person.write("b", "b"));
    agent.git(&["pull", "--no-rebase", "--no-commit", "origin", "main"]);
    agent.commit_file(WORKFLOW, RISKY);
    agent.push("fix").fails().says("held").says(WORKFLOW);
    assert_eq!(world.upstream().tip("fix"), None);
}

#[test]
fn a_clone_that_is_behind_is_not_blamed_and_does_not_resend_its_history() {
    let world = World::new();
    move_main(&world, |person| _ = person.write_noise("large", 2 << 20, 1));
    // Were the history resent, the pack would be over this limit.
    let agent =
        world.clone_as(&world.mission("m", "extends = 'guarded'\n[limits]\npack_size = '1MiB'"));
    move_main(&world, |person| _ = person.write(WORKFLOW, RISKY));
    let tip = agent.branch("fix").commit_file("a", "a");
    agent.push("fix").succeeds().says("1 new commit, 1 path");

    let unserved = world.mission("other", "guarded");
    agent.commit_file("b", "b");
    let whole_history =
        RawPush::new(NO_ID, &agent.head(), "refs/heads/again").pack(agent.pack(&["HEAD"]));
    unserved.raw_push(&whole_history).says("1 new commit, 1 path");
    assert_eq!(world.upstream().tip("fix"), Some(tip));
    assert_eq!(world.upstream().tip("again"), Some(agent.head()));
}

#[test]
fn an_amended_branch_lands_and_its_record_lists_what_was_dropped() {
    let (world, agent) = setting();
    let first = agent.commit_file("a", "a");
    agent.push("fix").succeeds();
    agent.git(&["commit", "--amend", "--message", "Reworded"]);
    agent.push("--force-with-lease fix").succeeds();
    let record = world.last_push();
    assert_eq!(
        (&record["updates"][0]["action"], &record["dropped"][0]["id"]),
        (&json!("force"), &json!(first))
    );
    assert_eq!(world.upstream().tip("fix"), Some(agent.head()));
}

#[test]
fn a_held_or_rejected_commit_is_reviewed_again_under_a_harmless_one() {
    let (world, agent) = setting();
    agent.commit_file(WORKFLOW, RISKY);
    let first = agent.push("fix").fails().push_id();
    let harmless = agent.commit_file("a", "a");
    agent.push("fix:other").fails().says("held").says(WORKFLOW);
    world.cli(&["push", "reject", &first, "--reason", "No."]).succeeds();
    let without_its_parent =
        RawPush::new(NO_ID, &harmless, "refs/heads/third").pack(agent.pack(&["HEAD", "^HEAD~"]));
    world
        .mission("other", "guarded")
        .raw_push(&without_its_parent)
        .says("ng refs/heads/third held")
        .says(WORKFLOW);
    assert_eq!(
        world.upstream().refs().keys().filter(|name| name.starts_with("refs/heads/")).count(),
        1
    );
}

#[test]
fn a_clean_ref_waits_with_a_risky_one_in_either_order() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let agent = world.clone_as(&mission);
    let clean = agent.commit_file("a", "a");
    let risky = agent.commit_file(WORKFLOW, RISKY);
    for (name, first, second) in [("a", &clean, &risky), ("b", &risky, &clean)] {
        let push = RawPush::new(NO_ID, first, &format!("refs/heads/{name}1")).command(
            NO_ID,
            second,
            &format!("refs/heads/{name}2"),
        );
        let report = mission.raw_push(&push.pack(agent.pack(&["HEAD"]))).push_report();
        assert_eq!(report.iter().filter(|line| line.contains(" held: ")).count(), 2, "{report:?}");
        assert_eq!(
            world.upstream().tip(&format!("{name}1")).or(world.upstream().tip(&format!("{name}2"))),
            None
        );
    }
}

#[test]
fn a_commit_that_no_pushed_ref_reaches_never_gets_upstream() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let agent = world.clone_as(&mission);
    let tip = agent.commit_file("a", "a");
    let stray = agent.commit_file("stray", "stray");
    let push =
        RawPush::new(NO_ID, &tip, "refs/heads/fix").pack(agent.pack(&["HEAD", "^origin/main"]));
    assert_eq!(mission.raw_push(&push).push_report(), ["unpack ok", "ok refs/heads/fix"]);
    assert!(
        !world.upstream().has_object(&stray)
            && !world.upstream().has_object(&agent.id("HEAD:stray"))
    );
}

#[test]
fn moving_a_workflow_out_of_its_folder_is_held() {
    let (world, agent) = setting();
    agent.git(&["mv", WORKFLOW, "ci.yml"]);
    agent.commit("Move");
    agent.push("fix").fails().says("held");
    assert_eq!(world.last_push()["paths"], json!([WORKFLOW, "ci.yml"]));
}

#[test]
fn a_workflow_added_and_removed_deep_in_a_long_push_is_found() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "open"));
    let commit = |n: u32| {
        let from = if n == 1 { "from refs/heads/main\n" } else { "" };
        let change = match n {
            300 => "M 644 inline .github/workflows/x.yml\ndata 1\nx\n".to_owned(),
            301 => "D .github/workflows/x.yml\n".to_owned(),
            _ => format!("M 644 inline d{}/{n}\ndata 1\nx\n", n % 20),
        };
        format!(
            "commit refs/heads/long\ncommitter a <a@example.com> {n} +0000\ndata 0\n{from}{change}"
        )
    };
    agent
        .command(&["fast-import"])
        .run_with_input((1..=600).map(commit).collect::<String>().as_bytes())
        .succeeds();
    let id = agent
        .push("long")
        .fails()
        .says("600 new commits, 599 paths")
        .says("workflows/x.yml")
        .push_id();
    world
        .cli(&["push", "show", &id])
        .succeeds()
        .says("new file mode")
        .says("deleted file mode")
        .says("see --all");
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("long"), Some(agent.id("long")));
}

#[test]
fn nothing_reaches_a_protected_branch_by_way_of_another() {
    let world = World::new();
    let person = world.person();
    person.branch("theirs").write_noise("blob.bin", 4096, 1).commit_file(WORKFLOW, RISKY);
    person.push("theirs").succeeds();
    let policy = "extends = 'open'\n[rules.big]\neffect = 'ask'\nlarger_than = '1KiB'";
    let agent = world.clone_as(&world.mission("m", policy));
    agent
        .push("origin/theirs:main")
        .fails()
        .says("0 new commits")
        .says("workflows (ask)")
        .says("big (ask)");
    assert_ne!(world.upstream().tip("main"), Some(person.head()));
}

#[test]
fn a_path_that_is_not_utf8_is_quoted_as_git_does() {
    let (world, agent) = setting();
    let script = "commit refs/heads/odd\ncommitter a <a@example.com> 1 +0000\ndata 0\nfrom refs/heads/main\n\
                  M 644 inline \"caf\\351\\n\"\ndata 1\nx\nM 644 inline \"\\\"q\"\ndata 1\nx\n";
    agent.command(&["fast-import"]).run_with_input(script.as_bytes()).succeeds();
    agent.push("odd").succeeds();
    assert_eq!(world.last_push()["paths"], json!([r#""\"q""#, r#""caf\351\n""#]));
}
