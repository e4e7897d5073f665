//! Everyday pushes: what lands, what git prints, and what GitHub is asked.

use tests::*;

#[test]
fn a_safe_push_is_staged_compared_and_landed() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let tip = agent.branch("fix").commit_file("src/lib.rs", "// fixed\n");
    insta::assert_snapshot!(agent.push("fix"));

    let moves = world.upstream().ref_log();
    let moves: Vec<_> =
        moves.iter().map(|it| (it.name.starts_with("refs/vaubaan/"), it.new.as_ref())).collect();
    assert_eq!(moves.len(), 3);
    assert_eq!(moves[0], (true, Some(&tip)), "staging comes first");
    assert!(moves.contains(&(false, Some(&tip))) && moves.contains(&(true, None)));
    let record = world.last_push();
    let expected = json!({
        "state": "landed", "code": null, "mission": "m", "repository": "acme/app", "commit_count": 1,
        "updates": [{ "ref": "refs/heads/fix", "old": null, "new": tip, "action": "create" }],
        "paths": ["src/lib.rs"], "findings": [], "compare": "agreed",
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&record[field], value, "{field}");
    }
}

#[test]
fn a_warm_push_costs_at_most_five_requests_and_without_compare_no_rest_call() {
    for (mode, most) in [("required", 5), ("off", 3)] {
        let world = World::builder().env("VAUBAAN_COMPARE", mode).start();
        let agent = world.clone_as(&world.mission("m", "guarded"));
        agent.branch("fix").commit_file("a", "1");
        agent.push("fix").succeeds();
        world.github.clear_requests();
        let tip = agent.commit_file("src/lib.rs", "2");
        agent.push("fix").succeeds();
        let requests = world.github.requests();
        let count = |on: On| requests.iter().filter(|request| on.matches(request)).count();
        assert!(requests.len() <= most, "{requests:#?}");
        assert_eq!((count(On::Push), count(On::Api)), if mode == "off" { (1, 0) } else { (2, 1) });
        assert_eq!(world.upstream().tip("fix"), Some(tip));
    }
}

#[test]
fn a_denied_push_sends_github_nothing() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "hardened"));
    let tip = agent.branch("fix").commit_file(WORKFLOW, "on: pull_request\n");
    insta::assert_snapshot!(agent.push("fix"));
    assert!(!world.upstream().has_object(&tip));
    assert!(!world.github.requests().iter().any(|request| On::Push.matches(request)));
    assert_eq!(world.last_push()["state"], "refused");
}

#[test]
fn each_preset_judges_refs_paths_and_size() {
    let world = World::new();
    let person = world.person();
    person.git(&["tag", "old"]);
    person.branch("theirs").commit_file("t", "t");
    person.push("theirs old").succeeds();
    let presets =
        ["open", "guarded", "hardened"].map(|preset| world.mission(preset, preset).remote());
    let agent = world.clone_from(&presets[0], &[]);
    let on_main = |write: &dyn Fn()| {
        agent.git(&["checkout", "--detach", "origin/main"]);
        write();
        agent.commit("Work")
    };
    let changing = |path: &str| on_main(&|| _ = agent.write(path, "# x\n")) + ":refs/heads/work";
    let plain = on_main(&|| _ = agent.write("a", "a"));
    let large = on_main(&|| (0..301).for_each(|n| _ = agent.write(format!("many/{n}"), "x")));
    let cases = [
        (format!("{plain}:refs/heads/work"), ["allow", "allow", "allow"]),
        (changing(".GitHub/Workflows/x.yml"), ["ask", "ask", "deny"]),
        (changing(".gitlab-ci.yml"), ["allow", "ask", "deny"]),
        (changing(".github/CODEOWNERS"), ["allow", "ask", "deny"]),
        (changing("AGENTS.md"), ["allow", "ask", "deny"]),
        (changing("Cargo.toml"), ["allow", "allow", "ask"]),
        (format!("{large}:refs/heads/work"), ["allow", "ask", "ask"]),
        (format!("{plain}:main"), ["allow", "ask", "deny"]),
        (":main".to_owned(), ["ask", "deny", "deny"]),
        (format!("+{plain}:theirs"), ["ask", "ask", "deny"]),
        (format!("{plain}:refs/tags/new"), ["allow", "ask", "deny"]),
        (":refs/tags/old".to_owned(), ["ask", "ask", "deny"]),
    ];
    let before = world.upstream().refs();
    for (refspec, verdicts) in cases {
        for (remote, verdict) in presets.iter().zip(verdicts) {
            agent
                .try_git(&["push", "-o", "check", remote, &refspec])
                .fails()
                .says(&format!("(check: {verdict})"));
        }
    }
    assert_eq!(world.upstream().refs(), before);
}

#[test]
fn a_mission_may_rewrite_and_delete_its_own_branch_until_someone_else_moves_it() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let first = agent.branch("own").commit_file("a", "1");
    agent.push("own own:shared").succeeds();
    agent.git(&["commit", "--amend", "--message", "Reworded"]);
    agent.push("--force own").succeeds();
    assert_eq!(world.upstream().tip("own"), Some(agent.head()));
    assert_eq!(world.upstream().undo_refs().into_values().collect::<Vec<_>>(), [first]);
    agent.push("--delete own").succeeds();
    assert_eq!(world.upstream().tip("own"), None);

    let person = world.person();
    person.git(&["switch", "shared"]);
    let theirs = person.commit_file("b", "b");
    person.push("shared").succeeds();
    agent.push("--force own:shared").fails().says("held").says("foreign-rewrite");
    assert_eq!(world.upstream().tip("shared"), Some(theirs));
}

#[test]
fn branches_and_both_kinds_of_tag_land_together() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "open"));
    agent.branch("one").commit_file("a", "a");
    agent.git(&["tag", "--annotate", "--message", "Release", "v1"]);
    agent.git(&["tag", "light"]);
    agent.branch("zwei/größe-日本").commit_file("b", "b");
    agent.push("--atomic --follow-tags one zwei/größe-日本 light").succeeds();
    for name in ["refs/heads/one", "refs/heads/zwei/größe-日本", "refs/tags/v1", "refs/tags/light"]
    {
        assert_eq!(world.upstream().tip(name), Some(agent.id(name)), "{name}");
    }
    assert!(world.upstream().staging_refs().is_empty());
    assert_eq!(world.last_push()["commit_count"], 2);
}

#[test]
fn a_ref_with_no_new_commit_is_reviewed_too() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.push("main:copy").succeeds().says("0 new commits");
    agent.git(&["tag", "--annotate", "--message", "Release", "v1"]);
    let id = agent.push("v1").fails().says("tags (ask)").push_id();
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(world.upstream().tip("copy"), Some(agent.head()));
    assert_eq!(world.upstream().tip("refs/tags/v1"), Some(agent.id("v1")));
}

#[test]
fn an_empty_repository_is_reviewed_from_the_empty_tree() {
    for commits in [1, 3] {
        let world = World::builder().empty_repository().start();
        let agent = world.clone_as(&world.mission("m", "guarded"));
        (0..commits).for_each(|n| drop(agent.commit_file(&format!("f{n}"), "x")));
        let id = agent.push("HEAD:refs/heads/first").fails().says("protected-update").push_id();
        assert_eq!(world.push_record(&id)["paths"].as_array().unwrap().len(), commits);
        world.cli(&["push", "approve", &id]).succeeds();
        assert_eq!(world.upstream().tip("first"), Some(agent.head()));
    }
}

#[test]
fn the_default_branch_may_have_any_name() {
    let world = World::new();
    let upstream = world.add_repository_with("acme/other", "trunk/2", &[("a", "a")]);
    let mission = world.mission_with("m", &["--repo", "acme/other"]);
    let agent = world.clone_from(&mission.remote_for("acme/other"), &[]);
    let tip = agent.commit_file("a", "b");
    agent.push("HEAD").fails().says("protected-update");
    agent.push("HEAD:refs/heads/main").succeeds();
    assert_eq!(upstream.tip("main"), Some(tip.clone()));
    assert_ne!(upstream.tip("trunk/2"), Some(tip));
}

#[test]
fn identity_comes_from_the_key_and_not_from_the_commit() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.git(&[
        "commit",
        "--allow-empty",
        "--author",
        "admin <admin@example.com>",
        "--message",
        "x",
    ]);
    agent.push("main").fails().says("held");
    let record = world.last_push();
    assert_eq!((&record["mission"], &record["votes"]), (&json!("m"), &json!([])));
    assert_eq!(record["key_id"], world.cli_json(&["key", "list"])[0]["id"]);
}

#[test]
fn a_compare_answer_that_disagrees_holds_the_push() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "open"));
    for (branch, lie) in [
        ("a", Effect::CompareExtraPath(WORKFLOW.into())),
        ("b", Effect::CompareExtraCommit("1".repeat(40))),
    ] {
        agent.branch(branch).commit_file(branch, "x");
        world.github.inject(Fault::new(On::Compare, lie).times(1));
        agent.push(branch).fails().says("held").says("compare (ask)");
        assert_eq!(world.last_push()["compare"], "disagreed");
        assert_eq!(world.upstream().tip(branch), None);
    }
}

#[test]
fn when_compare_is_down_the_mode_decides() {
    let world = World::builder().env("VAUBAAN_GITHUB_PATIENCE", "1s").start();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let tip = agent.branch("fix").commit_file("a", "a");
    world.github.inject(Fault::new(On::Compare, Effect::server_error(502)));
    agent.push("fix").fails().says("(unavailable: ").says("This is not a refusal");
    assert_eq!(world.upstream().refs().len(), 1, "nothing moved, and nothing is left staged");

    world.gateway.set("VAUBAAN_COMPARE", "best-effort").restart();
    agent.push("fix").succeeds();
    assert_eq!(world.last_push()["compare"], "unavailable");
    assert_eq!(world.upstream().tip("fix"), Some(tip));
}

#[test]
fn where_compare_cannot_answer_by_nature_the_local_review_stands() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    agent.git(&["switch", "--orphan", "pages"]);
    let tip = agent.commit_file("index.html", "x");
    agent.push("pages").succeeds();
    assert_eq!(world.upstream().tip("pages"), Some(tip));
}

#[test]
fn a_push_that_is_kept_off_main_is_sent_to_a_branch_that_it_may_use() {
    let world = World::new();
    let policy = "extends = 'hardened'\nbranches = ['main', 'agent/**']";
    let agent = world.clone_as(&world.mission("m", policy));
    let tip = agent.commit_file("a", "a");
    let advice = agent.push("main").fails().stderr;
    let command = advice.split_once("pull request: git ").unwrap().1.lines().next().unwrap();
    agent.try_git(&Vec::from_iter(command.split_whitespace())).succeeds().says("/pull/1");
    assert!(
        world.upstream().refs().iter().any(|(name, id)| name.contains("/agent/") && *id == tip)
    );
    agent.push(":main").fails().says("ask a person").never_says("git push");
    agent.push("main:agent").fails().says("(invalid: refs/heads/agent cannot exist beside");
}
