//! A repository's wiki, which has git and no REST API.

use tests::*;

use crate::{console::visitor::Visitor, credentials::world_with_app};

const WIKI: &str = "acme/app.wiki";

fn add_wiki(world: &World) -> Upstream<'_> {
    world.add_repository_with(WIKI, "master", &[("Home.md", "Welcome\n")])
}

#[test]
fn a_wiki_is_cloned_pushed_and_held_with_its_repositorys_token() {
    let (world, _) = world_with_app(World::builder().env("VAUBAAN_COMPARE", "required"));
    let wiki = add_wiki(&world);
    let mission = world.mission_with("m", &["--repo", "Acme/App.wiki.git", "--policy", "guarded"]);
    let agent = world.clone_from(&mission.remote_for(WIKI), &[]);
    let tip = agent.commit_file("Home.md", "Welcome back\n");
    let id = agent.push("master").fails().says("protected-update (ask)").push_id();
    Visitor::admin(&world).reads(&format!("/pushes/{id}")).says("Home.md");
    world.cli(&["push", "approve", &id]).succeeds();
    assert_eq!(wiki.tip("master"), Some(tip));

    let draft = agent.branch("draft").commit_file("Draft.md", "Soon\n");
    agent.push("-o pr draft").succeeds().says("A wiki has no pull requests");
    assert_eq!(wiki.tip("draft"), Some(draft));
    assert!(wiki.staging_refs().is_empty());
    assert!(!world.github.requests().iter().any(|request| On::Compare.matches(request)));
    let doctor = world.gateway.local_command(&["doctor", "--repo", WIKI, "--write"]).run();
    doctor.succeeds().says("A wiki has no REST API");
}

#[test]
fn a_mission_reaches_a_wiki_only_by_asking_for_one() {
    let world = World::new();
    add_wiki(&world);
    let list = |mission: &Mission, name| world.try_git(&["ls-remote", &mission.remote_for(name)]);
    let code = world.mission_with("code", &["--repo", "acme/*"]);
    list(&code, WIKI).fails().says("ends in .wiki");
    let wikis = world.mission_with("wikis", &["--repo", "acme/*.wiki"]);
    list(&wikis, WIKI).succeeds().says("refs/heads/master");
    list(&wikis, REPOSITORY).fails().says("outside mission");
    list(&wikis, "acme/other.wiki").fails().says("first page");
}

#[test]
fn the_stand_in_has_no_api_for_a_wiki() {
    let world = World::builder().prepare();
    add_wiki(&world);
    for (name, status) in [(REPOSITORY, 200), (WIKI, 404)] {
        let url = format!("{}/api/v3/repos/{name}", world.github.url());
        let request = request(Method::GET, &url).header("user-agent", "test");
        request.bearer_auth(world.github.token()).call().has_status(status);
    }
}
