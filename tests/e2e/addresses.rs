//! A repository's address, in the forms that people type and that git sends.

use tests::*;

use crate::{
    console::visitor::Visitor,
    peers::{clone_large_file, commit_large_file, install_lfs, with_lfs},
};

const ENDINGS: [&str; 8] = [
    "acme/app",
    "acme/app/",
    "acme/app.git//",
    "acme/app/.git",
    "/acme/app",
    "acme//app.git",
    "ACME/App.GIT",
    "acme/app//",
];

fn remotes(mission: &Mission) -> [String; 8] {
    ENDINGS.map(|ending| mission.remote().replace("acme/app.git", ending))
}

#[test]
fn git_pushes_to_a_remote_however_its_path_is_spelled() {
    let world = World::new();
    let mission = world.mission("fix-ci", "guarded");
    let agent = world.clone_as(&mission);
    let tip = agent.commit_file("a", "a");
    for (number, remote) in remotes(&mission).iter().enumerate() {
        agent.git(&["push", remote, &format!("HEAD:refs/heads/b{number}")]);
        assert_eq!(world.upstream().tip(&format!("b{number}")).as_ref(), Some(&tip), "{remote}");
    }
    world
        .try_git(&["ls-remote", &mission.remote_for("/acme//other")])
        .fails()
        .says("outside mission");
}

#[test]
#[ignore = "needs git-lfs"]
fn git_lfs_fetches_from_a_remote_however_its_path_is_spelled() {
    let world = World::new();
    install_lfs(&world);
    let mission = world.mission("assets", "open");
    let agent = world.clone_as(&mission);
    commit_large_file(&agent, 1);
    with_lfs(agent.command(&["push", "origin", "main"])).succeeds();
    for remote in remotes(&mission) {
        assert_eq!(clone_large_file(&world, &remote, &[]).len(), 3_000_000, "{remote}");
    }
}

#[test]
fn people_name_a_repository_by_any_of_its_addresses() {
    let world = World::new();
    let web = format!("{}/Acme/App.git/", world.github.url().replace("://", "://user:hidden@"));
    let mission = world.mission_with("fix-ci", &["--repo", &web, "git@127.0.0.1:tools/*"]);
    let shown = world.cli_json(&["mission", "show", "fix-ci"]);
    assert_eq!(shown["repositories"], json!([REPOSITORY, "tools/*"]));
    let reviewer = world.cli_json(&["user", "add", "reviewer-1", "--repo", &web]);
    assert_eq!(reviewer["repositories"], json!([REPOSITORY]));
    world.gateway.local_command(&["doctor", "--repo", &web]).run().succeeds().never_says("hidden");

    world.clone_as(&mission).push("main:fix").succeeds();
    let id = world.last_push()["id"].as_str().unwrap().to_owned();
    for address in [&web, &mission.remotes[0], "ssh://git@127.0.0.1:22/acme/app", "acme/app/"] {
        for flag in ["--repo", "--repo-part"] {
            world.cli(&["push", "list", flag, address]).succeeds().says(&id);
            world.cli(&["audit", "list", flag, address]).succeeds().says(&id);
        }
        world.cli(&["waiver", "list", "--repo", address]).succeeds();
        world.cli(&["mission", "list", "--search", address]).succeeds().says("fix-ci");
    }
    let admin = Visitor::admin(&world);
    for page in ["/pushes", "/audit"] {
        assert!(admin.page(&format!("{page}?repository=git@127.0.0.1:acme/app.git")).contains(&id));
        assert!(!admin.page(&format!("{page}?repository=git@127.0.0.1:acme/ap")).contains(&id));
    }
}

#[test]
fn an_address_on_another_host_names_no_repository_here() {
    let world = World::new();
    world.mission("fix-ci", "guarded");
    let (elsewhere, before) =
        ("https://user:hidden@other.invalid/acme/app", world.github.requests().len());
    for command in [
        "mission create other --repo",
        "mission update fix-ci --repo",
        "mission list --search",
        "user add reviewer-1 --repo",
        "push list --repo",
        "push list --repo-part",
        "audit list --repo",
        "waiver list --repo",
        "doctor --repo",
    ] {
        let words = Vec::from_iter(command.split(' ').chain([elsewhere]));
        let refused = world.gateway.local_command(&words).run().exits(1);
        refused.says("other.invalid").says(&world.github.url()).never_says("hidden");
    }
    let admin = Visitor::admin(&world);
    for page in ["/missions?search", "/pushes?repository", "/audit?repository"] {
        let refused = admin.get(&format!("{page}=other.invalid/acme/app")).has_status(400);
        refused.says("is not a repository at").says("value=\"other.invalid/acme/app\"");
    }
    assert_eq!(world.github.requests().len(), before);
}
