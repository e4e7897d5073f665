//! `vaubaan setup`, tried with real git.

use std::{fs, path::Path, process::Command};

use tests::*;

/// `vaubaan setup` as a sandbox runs it: with no token.
pub(crate) fn setup(world: &World, args: &[&str]) -> Command {
    let mut command = world.sandbox.vaubaan(&["setup", "--github-url", &world.github.url()]);
    command.args(args).env("VAUBAAN_URL", world.gateway.url());
    command
}

/// The files below `folder` that hold `text`.
pub(crate) fn files_with(folder: &Path, text: &str) -> Vec<String> {
    let grep = Command::new("grep").args(["-rlF", "--", text]).arg(folder).run();
    assert!(matches!(grep.status, Some(0 | 1)), "{grep:?}");
    grep.stdout.lines().map(str::to_owned).collect()
}

fn read(world: &World, path: &str) -> String {
    fs::read_to_string(world.sandbox.path().join(path)).unwrap()
}

#[test]
fn the_github_address_leads_through_the_gateway_and_the_key_reaches_no_disk() {
    let world = World::new();
    let mission = world.mission("fix-ci", "guarded");
    world.try_git(&["config", "--global", "credential.helper", "store"]).succeeds();
    setup(&world, &["--apply"]).env("VAUBAAN_KEY", &mission.key).run().succeeds();
    let git = |args: &[&str]| world.sandbox.git(args).env("VAUBAAN_KEY", &mission.key).run();

    let https = format!("{}/{REPOSITORY}", world.github.url());
    for address in [&https, "git@127.0.0.1:acme/app.git", "ssh://git@127.0.0.1/acme/app"] {
        // Looked at first, so that no ssh is ever started.
        git(&["ls-remote", "--get-url", address]).says(&world.gateway.url());
        git(&["ls-remote", address]).succeeds().says("refs/heads/main");
    }
    git(&["clone", &https]).succeeds();
    git(&["-C", "app", "commit", "--allow-empty", "--message", "Work"]).succeeds();
    git(&["-C", "app", "push", "origin", "HEAD:refs/heads/fix"]).succeeds().says("vaubaan: landed");
    assert!(world.upstream().tip("fix").is_some());
    assert_eq!(files_with(world.sandbox.path(), &mission.key), [""; 0]);

    world.try_git(&["ls-remote", &https]).fails().says("Set VAUBAAN_KEY");
}

#[test]
fn applying_keeps_what_was_there_and_can_be_repeated() {
    let world = World::new();
    let files = ["home/.gitconfig", ".mcp.json", "AGENTS.md"];
    let config = read(&world, files[0]);
    world
        .sandbox
        .write(files[1], "\u{feff}{\"mcpServers\": {\"other\": {\"command\": \"x\"}}, \"a\": 1}");
    world.sandbox.write(files[2], "# Rules\r\n\r\nBe brief.");
    setup(&world, &["--apply", "--url", "http://earlier.invalid"]).run().succeeds();
    setup(&world, &["--apply"]).run().succeeds();

    let applied = files.map(|file| read(&world, file));
    assert!(applied[0].starts_with(&config) && applied[2].starts_with("# Rules\r\n\r\nBe brief."));
    assert!(!applied.concat().contains("earlier.invalid"));
    let entry = json!({
        "type": "http",
        "url": world.gateway.url() + "/mcp",
        "headers": { "Authorization": "Bearer ${VAUBAAN_KEY}" },
    });
    assert_eq!(
        serde_json::from_str::<Value>(&applied[1]).unwrap(),
        json!({ "mcpServers": { "other": { "command": "x" }, "vaubaan": entry }, "a": 1 })
    );

    let again = setup(&world, &["--apply", "--json"]).run().succeeds().json();
    assert_eq!(files.map(|file| read(&world, file)), applied);
    assert_eq!(again["files"][0]["outcome"], "unchanged");
}

#[test]
fn printing_changes_nothing_and_can_be_limited_to_an_owner() {
    let world = World::new();
    let config = read(&world, "home/.gitconfig");
    setup(&world, &[]).run().succeeds().says("insteadOf").says("mcpServers").says("-o wait");
    let printed = setup(&world, &["--json", "--owner", "acme"]).run().succeeds().json();
    assert_eq!(read(&world, "home/.gitconfig"), config);
    assert!(!world.sandbox.path().join("AGENTS.md").exists());

    world.sandbox.write("home/.gitconfig", printed["git_config"].as_str().unwrap());
    for (repository, host) in [("acme/app", world.gateway.url()), ("else/lib", world.github.url())]
    {
        let address = format!("{}/{repository}", world.github.url());
        world.try_git(&["ls-remote", "--get-url", &address]).says(&format!("{host}/"));
    }
    setup(&world, &["--owner", "a\"b"]).run().exits(2);
}

#[test]
fn in_a_clone_nothing_is_left_for_the_agent_to_commit() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("fix-ci", "guarded"));
    agent.commit_file("AGENTS.md", "The project's own.\n");
    let applied = setup(&world, &["--apply"]).current_dir(agent.path()).run();
    applied.succeeds().says("--instructions-file");
    assert_eq!(agent.git(&["status", "--porcelain"]), "");
    assert!(agent.read(".mcp.json").contains("vaubaan"));
}

#[test]
fn a_file_that_cannot_be_merged_stops_it_before_any_change() {
    let world = World::new();
    let config = read(&world, "home/.gitconfig");
    for (file, text) in [(".mcp.json", "{ broken"), (".mcp.json", "[]")] {
        world.sandbox.write(file, text);
        setup(&world, &["--apply"]).run().exits(1).says(file);
        assert_eq!(
            (read(&world, file), read(&world, "home/.gitconfig")),
            (text.into(), config.clone())
        );
    }
}

#[test]
fn a_rewrite_that_would_lead_around_the_gateway_is_named() {
    let world = World::new();
    let github = world.github.url() + "/";
    let rule = "url.https://hidden@elsewhere.invalid/.pushInsteadOf";
    world.try_git(&["config", "--global", rule, &github]).succeeds();
    setup(&world, &["--apply"]).run().exits(1).says(&github).never_says("hidden");
}
