//! Identical clones share one pack from GitHub.

use tests::*;

use super::metric;

fn fetches(world: &World) -> usize {
    world.github.requests().iter().filter(|request| request.kind == Kind::Fetch).count()
}

/// Starts the clones, lets GitHub answer only when all have asked, and checks what each got.
fn clone_at_once(world: &World, count: usize) {
    let (mission, person) = (world.mission("fleet", "guarded"), world.person());
    let tip = person.write_noise("data.bin", 1 << 20, 1).commit("Add data");
    person.push("main").succeeds();
    world.github.clear_requests();
    let pause = world.github.inject(Fault::new(On::Fetch, Effect::PauseBefore));
    let start = |n| {
        world.sandbox.git(&["clone", "--bare", &mission.remote(), &format!("clone-{n}")]).start()
    };
    let clones: Vec<_> = (0..count).map(start).collect();
    eventually("all have asked", || {
        metric(world, "shared_clones_total") == Some(count as f64 - 1.0)
    });
    pause.release();
    for (n, clone) in clones.into_iter().enumerate() {
        clone.wait().succeeds();
        world.try_git(&["-C", &format!("clone-{n}"), "rev-parse", "HEAD"]).says(&tip);
    }
    assert_eq!(fetches(world), 1);
    let entries = world.cli_json(&["audit", "list", "--action", "git.fetch"]);
    assert_eq!(entries.as_array().unwrap().len(), count);
}

#[test]
fn thirty_two_clones_cost_one_fetch() {
    clone_at_once(&World::new(), 32);
}

#[test]
fn a_pack_too_large_to_keep_still_reaches_everyone() {
    let world = World::builder().env("VAUBAAN_PACK_CACHE_SIZE", "256KiB").start();
    clone_at_once(&world, 3);
    world.clone_as(&world.mission("late", "guarded"));
    assert_eq!(fetches(&world), 2);
}

#[test]
fn a_kept_pack_goes_to_no_revoked_key_and_no_other_repository() {
    let world = World::new();
    let (mission, tip) =
        (world.mission("fix-ci", "guarded"), world.upstream().tip("main").unwrap());
    let ask = |mission: &Mission, repository: &str| {
        let want = pkt_line(format!("want {tip} side-band-64k\n"));
        let request = post(&format!("{}/git-upload-pack", mission.remote_for(repository)));
        request.body([want, b"0000".into(), pkt_line("done\n")].concat()).call()
    };
    assert_eq!(ask(&mission, REPOSITORY).says("PACK").body, ask(&mission, REPOSITORY).body);
    assert_eq!(fetches(&world), 1);

    world.add_repository_with("acme/other", "main", &[("a", "a")]);
    let other = world.mission_with("other", &["--repo", "acme/other"]);
    let keys = world.cli_json(&["key", "list", "--mission", "fix-ci"]);
    world.cli(&["key", "revoke", keys[0]["id"].as_str().unwrap()]).succeeds();
    for (mission, repository, status, words) in [
        (&mission, REPOSITORY, 401, "This key was revoked"),
        (&other, REPOSITORY, 403, "acme/app is outside mission other"),
        (&other, "acme/other", 200, "not our ref"),
    ] {
        let answer = ask(mission, repository).has_status(status).says(words);
        assert!(!answer.text().contains("PACK"), "{answer:?}");
    }
}

#[test]
fn a_clone_sees_a_new_commit_a_new_tag_and_a_deleted_tag_at_once() {
    for (flags, protocol) in [("--depth=1", 2), ("--no-single-branch", 2), ("--single-branch", 0)] {
        let world = World::new();
        let (mission, person) = (world.mission("fix-ci", "guarded"), world.person());
        let protocol = format!("protocol.version={protocol}");
        let clone = || world.clone_from(&mission.remote(), &[flags, "-c", &protocol]);
        clone();
        clone();
        assert_eq!(metric(&world, "shared_clones_total"), Some(1.0), "{flags}");

        let tip = person.commit_file("a", "a");
        person.push("main").succeeds();
        assert_eq!(clone().head(), tip);
        person.git(&["tag", "-a", "v1", "-m", "One"]);
        person.push("v1").succeeds();
        assert_eq!(clone().git(&["tag"]), "v1", "{flags}");
        person.push(":v1").succeeds();
        let last = clone();
        assert_eq!(last.git(&["tag"]), "");
        last.try_git(&["cat-file", "-e", &person.id("v1")]).fails();
    }
}

#[test]
fn a_refused_cut_or_error_answer_is_not_served_again() {
    let error = Effect::Answer {
        status: 200,
        headers: [("content-type".into(), "application/x-git-upload-pack-result".into())].into(),
        body: "000cERR gone".into(),
    };
    let world = World::new();
    let mission = world.mission("fix-ci", "guarded");
    for effect in [Effect::error(403, "No"), Effect::CutAnswer(100), error] {
        world.github.inject(Fault::new(On::Fetch, effect));
        world.try_git(&["clone", &mission.remote(), "failed"]).fails();
        world.github.clear_faults();
    }
    assert_eq!(Some(world.clone_as(&mission).head()), world.upstream().tip("main"));
    assert_eq!(metric(&world, "shared_clones_total"), Some(0.0));
}
