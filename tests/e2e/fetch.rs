//! Clone, fetch and ls-remote through the gateway.

use std::io::Write;

use tests::*;

#[test]
fn both_protocol_versions_clone_and_never_list_the_gateways_refs() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let agent = world.clone_as(&mission);
    let held = agent.commit_file(WORKFLOW, "on: pull_request\n");
    agent.push("HEAD:refs/heads/fix").fails().says("held");
    assert_eq!(world.upstream().staging_refs().len(), 1);

    for version in ["protocol.version=0", "protocol.version=2"] {
        let listed = world.try_git(&["-c", version, "ls-remote", &mission.remote()]).succeeds();
        listed.says("refs/heads/main").never_says("vaubaan");
        let mirror = world.clone_from(&mission.remote(), &["--mirror", "-c", version]);
        assert_eq!(mirror.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
        mirror.try_git(&["cat-file", "-e", &held]).fails();
    }
    let for_push = mission.request(Method::GET, "/info/refs?service=git-receive-pack").call();
    assert!(!for_push.says("refs/heads/main").text().contains("refs/vaubaan"));
}

#[test]
fn a_fetch_brings_what_people_have_pushed() {
    let world = World::new();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    let person = world.person();
    let tip = person.commit_file("a", "a");
    person.push("main").succeeds();
    agent.git(&["pull", "--ff-only"]);
    assert_eq!(agent.head(), tip);
}

#[test]
fn a_clone_of_forty_tags_works_though_git_gzips_the_request() {
    let world = World::new();
    let script: String = (0..40)
        .map(|n| format!("commit refs/tags/v{n}\ncommitter p <p@example.com> {n} +0000\ndata 0\n"))
        .collect();
    world.upstream().command(&["fast-import"]).run_with_input(script.as_bytes()).succeeds();
    let agent = world.clone_as(&world.mission("m", "guarded"));
    assert_eq!(agent.git(&["tag"]).lines().count(), 40);
}

#[test]
fn a_gzipped_request_is_capped_after_inflating() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    bomb.write_all(&vec![b'0'; 40 << 20]).unwrap();
    let request = mission.rpc("git-upload-pack", bomb.finish().unwrap());
    request.header("content-encoding", "gzip").call().says("ERR vaubaan").says("over 32.0 MiB");
    assert!(world.github.requests().is_empty());
}

#[test]
fn a_partial_clone_fetches_lazily_and_pushes() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    for (filter, branch) in [("--filter=blob:none", "no-blobs"), ("--filter=tree:0", "no-trees")] {
        let agent = world.clone_from(&mission.remote(), &[filter]);
        assert_eq!(agent.read("README.md"), "# app\n");
        let tip = agent.branch(branch).commit_file("README.md", branch);
        agent.push(branch).succeeds();
        assert_eq!(world.upstream().tip(branch), Some(tip));
    }
}

#[test]
fn every_spelling_of_a_repository_is_one_repository_with_one_policy() {
    let world = World::new();
    let site = world.add_repository("acme/x.github.io");
    let mission = world.mission_with("m", &["--repo", "Acme/X.github.io"]);
    let base = mission.remote_for("acme/x.github.io").replace("acme/x.github.io.git", "");
    let agent = world.clone_from(&format!("{base}acme/x.github.io"), &[]);
    agent.commit_file(WORKFLOW, "on: pull_request\n");
    let ids = ["acme/x.github.io", "acme/x.github.io.git", "ACME/X.GitHub.io.git/"].map(|name| {
        let pushed = agent.try_git(&["push", &format!("{base}{name}"), "HEAD:refs/heads/fix"]);
        pushed.fails().says("held").push_id()
    });
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    assert_eq!(world.last_push()["repository"], "acme/x.github.io");
    assert_eq!(site.tip("fix"), None);
}

#[test]
fn a_renamed_repository_still_clones_and_takes_pushes() {
    let world = World::new();
    let mission = world.mission("m", "guarded");
    world.github.rename_repository(REPOSITORY, "acme/renamed").unwrap();
    let agent = world.clone_as(&mission);
    let tip = agent.branch("fix").commit_file("a", "a");
    agent.push("fix").succeeds();
    assert_eq!(world.upstream_of("acme/renamed").tip("fix"), Some(tip));
    assert_eq!(world.last_push()["compare"], "agreed");
}

#[test]
fn a_submodule_is_added_and_cloned_through_the_gateway() {
    let world = World::new();
    world.add_repository_with("acme/lib", "main", &[("lib.txt", "lib\n")]);
    let mission = world.mission_with("m", &["--repo", "acme/*", "--policy", "open"]);
    let agent = world.clone_as(&mission);
    agent.git(&["submodule", "add", "../lib.git", "vendor/lib"]);
    let tip = agent.commit("Add a submodule");
    agent.push("main").succeeds();
    assert_eq!(world.upstream().tip("main"), Some(tip));
    assert_eq!(world.last_push()["paths"], json!([".gitmodules", "vendor/lib"]));
    let fresh = world.clone_from(&mission.remote(), &["--recurse-submodules"]);
    assert_eq!(fresh.read("vendor/lib/lib.txt"), "lib\n");
}
