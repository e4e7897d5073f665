//! Fetching and pushing.

use reqwest::Method;
use test_backend::{Kind, On, Permissions};

use crate::support::*;

/// Sends one ref command with an empty pack, and returns the answer.
fn raw_push(scene: &Scene, command: &str) -> String {
    let line = format!("{command}\0report-status");
    let pack =
        hex::decode("5041434b0000000200000000029d08823bd8a8eab510ad6ac75c823cfd3ed31e").unwrap();
    let body = [format!("{:04x}{line}0000", line.len() + 4).into_bytes(), pack].concat();
    let post = request(Method::POST, &format!("{}/{APP}/git-receive-pack", scene.github.url()));
    let post = post.header("content-type", "application/x-git-receive-pack-request");
    send(post.basic_auth("x-access-token", Some(scene.github.token())).body(body)).text
}

#[test]
fn a_large_push_is_cloned_back_by_both_protocols_and_logged() {
    let scene = Scene::new();
    let mut dice = fastrand::Rng::with_seed(1);
    let tip = scene
        .commit("noise", std::iter::repeat_with(|| dice.u8(..)).take(2 << 20).collect::<Vec<_>>());
    (0..40).for_each(|number| drop(scene.git(&format!("tag -m tag v{number}"))));
    scene.github.clear_requests();
    scene.git("push --atomic --tags -o first -o second=2 origin main");
    let push = scene.github.requests().pop().unwrap();
    assert_eq!(
        (push.kind, push.status, push.commands.len(), push.pack_objects),
        (Kind::Push, Some(200), 41, Some(43))
    );
    assert_eq!(push.push_options, ["first", "second=2"]);
    assert_eq!(push.token, Some(scene.github.token()));
    assert!(push.bytes_in > 2 << 20);

    for (version, name) in [(0, "ACME/App"), (2, APP)] {
        let url = scene.github.remote(name, &scene.github.token());
        scene.git(&format!(
            "-c protocol.version={version} clone {} v{version}",
            url.trim_end_matches(".git")
        ));
        assert_eq!(scene.git(&format!("-C v{version} rev-parse HEAD")), tip);
        let fetch = scene.github.requests().pop().unwrap();
        assert_eq!((fetch.kind, fetch.headers["content-encoding"].as_str()), (Kind::Fetch, "gzip"));
        assert!(fetch.bytes_out > 2 << 20);
    }
    assert_eq!(
        scene.github.requests().iter().filter(|request| On::LsRefs.matches(request)).count(),
        1
    );
}

#[test]
fn only_githubs_filters_work() {
    let scene = Scene::new();
    let url = scene.git("remote get-url origin");
    scene.git(&format!("clone --filter=blob:none {url} blobless"));
    scene.git(&format!("clone --filter=tree:0 {url} treeless"));
    assert!(
        scene.dir.path().join("treeless/README.md").exists(),
        "trees and blobs can be wanted by id"
    );
    scene.git_fails(
        &format!("clone --filter=tree:1 {url} a"),
        &["tree filter allows max depth 0, but got 1"],
    );
    scene.git_fails(
        &format!("clone --filter=combine:tree:0+blob:none {url} a"),
        &["'combine' not supported"],
    );
    scene.git_fails(&format!("clone --filter=blob:limit=1 {url} a"), &["not supported"]);
    scene.github.switch(|switches| switches.other_filters = true);
    scene.git(&format!("clone --filter=blob:limit=1 {url} a"));
}

#[test]
fn tokens_are_checked() {
    let scene = Scene::new();
    let remote =
        |permissions| scene.github.remote(APP, &scene.github.add_token("dba", permissions));
    scene.git_fails(
        &format!("ls-remote {}", scene.github.remote(APP, "wrong")),
        &["Invalid username or token."],
    );
    scene.git_fails(
        &format!("ls-remote {}", remote(Permissions::all().only(&["acme/other"]))),
        &["not found"],
    );
    let reader = remote(Permissions::read_only());
    assert!(scene.git(&format!("ls-remote {reader}")).contains(&scene.root));
    scene.git_fails(
        &format!("push {reader} main:new"),
        &["Permission to acme/app.git denied to dba.", "403"],
    );
    let url = format!("{}/{APP}/info/refs?service=git-upload-pack", scene.github.url());
    assert_eq!(send(request(Method::GET, &url).bearer_auth(scene.github.token())).status, 401);
}

#[test]
fn the_ref_log_has_what_really_moved() {
    let scene = Scene::new();
    let (root, tip) = (scene.root.clone(), scene.commit("a", "a"));
    scene.git("push origin main:refs/custom/a");
    assert!(
        raw_push(&scene, &format!("{root} {tip} refs/heads/main")).contains("ok refs/heads/main")
    );
    let stale = raw_push(&scene, &format!("{root} {tip} refs/heads/main"));
    assert!(
        stale.contains(&format!(
            "cannot lock ref 'refs/heads/main': is at {tip} but expected {root}"
        )),
        "{stale}"
    );
    scene.git("push origin :refs/custom/a");
    let log = scene.github.ref_log(APP).unwrap();
    let moves: Vec<_> = log
        .iter()
        .map(|moved| (moved.name.as_str(), moved.old.as_ref(), moved.new.as_ref()))
        .collect();
    let expected = [
        ("refs/heads/main", None, Some(&root)),
        ("refs/custom/a", None, Some(&tip)),
        ("refs/heads/main", Some(&root), Some(&tip)),
        ("refs/custom/a", Some(&tip), None),
    ];
    assert_eq!(moves, expected);
    assert!(log.iter().all(|moved| moved.token == scene.github.token()));
}

#[test]
fn reserved_names_and_broken_objects_are_refused() {
    let scene = Scene::new();
    scene.git_fails("push origin main:refs/pull/1/head", &["deny updating a hidden ref"]);
    scene.git_fails(&format!("push origin main:refs/heads/{}", "a".repeat(40)), &["GH002"]);
    scene.git_fails(&format!("push origin main:refs/heads/{}", "b".repeat(250)), &["GH005"]);
    scene.git_fails("push origin :main", &["refusing to delete the current branch"]);
    scene.write(
        "broken",
        format!(
            "tree {}\nauthor a\ncommitter a\n\nno e-mail\n",
            scene.git("rev-parse HEAD^{tree}")
        ),
    );
    let broken = scene.git("hash-object -t commit --literally -w broken");
    scene.git_fails(
        &format!("push origin {broken}:refs/heads/broken"),
        &["fsck error", "index-pack failed", "(failed)"],
    );
    assert_eq!(scene.github.ref_log(APP).unwrap().len(), 1);
    scene.github.switch(|switches| switches.relaxed_fsck_checks.push("missingEmail".into()));
    scene.git(&format!("push origin {broken}:refs/heads/broken"));
}

#[test]
fn a_new_workflow_needs_its_permission_unless_a_branch_has_it() {
    let scene = Scene::new();
    let limited = scene
        .github
        .remote(APP, &scene.github.add_token("agent", Permissions::all().without("workflows")));
    let harmless = scene.commit("a", "a");
    let tip = scene.commit(".github/workflows/ci.yml", "on: push");
    let reason = "(refusing to allow a GitHub App to create or update workflow `.github/workflows/ci.yml` \
                  without `workflows` permission)";
    scene.git_fails(&format!("push --atomic {limited} main main~:refs/heads/a"), &[reason]);
    assert!(!scene.github.has_object(APP, &harmless).unwrap());
    scene.git_fails(&format!("push {limited} main:refs/custom/a main~:refs/heads/a"), &[reason]);
    assert_eq!((scene.tip("refs/heads/a"), scene.tip("refs/custom/a")), (Some(harmless), None));

    scene.git("push origin main:refs/custom/a");
    scene.git_fails(&format!("push {limited} main"), &[reason]);
    scene.github.switch(|switches| switches.custom_refs_exempt_workflows = true);
    scene.git(&format!("push {limited} main"));
    scene.github.switch(|switches| switches.custom_refs_exempt_workflows = false);
    scene.git("commit --amend --message=again");
    scene.git(&format!("push {limited} main:same-content"));
    assert_eq!(scene.tip("refs/heads/main"), Some(tip));
}

#[test]
fn branch_protection_and_hooks_refuse() {
    let scene = Scene::new();
    scene.github.switch(|switches| switches.protected_branches.push("main".into()));
    let tip = scene.commit("a", "a");
    scene.git("push origin main");
    let words = [
        "GH006: Protected branch update failed for refs/heads/main.",
        "(protected branch hook declined)",
    ];
    scene.git_fails("push --force origin main~:main", &words);
    scene.github.switch(|switches| switches.locked_branches.push("main".into()));
    scene.commit("b", "b");
    scene.git_fails("push origin main", &["through a pull request"]);
    scene.github.switch(|switches| switches.declining_hook = Some("closed for the release".into()));
    scene.git_fails(
        "push origin main:other",
        &["remote: closed for the release", "(pre-receive hook declined)"],
    );
    assert_eq!((scene.tip("refs/heads/main"), scene.tip("refs/heads/other")), (Some(tip), None));
}

#[test]
fn rules_on_content_refuse() {
    let scene = Scene::new();
    scene.github.switch(|switches| {
        switches.max_file_size = Some(1000);
        switches.restricted_paths.push("vault".into());
        switches.require_lfs_objects = true;
    });
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 1\n",
        "0".repeat(64)
    );
    for (path, content, code) in [
        ("big", "x".repeat(1001), "GH001"),
        ("vault/a", "a".into(), "GH013"),
        ("p", pointer, "GH008"),
    ] {
        let tip = scene.commit(path, content);
        scene.git_fails("push origin main:refs/custom/a", &[code]);
        assert!(!scene.github.has_object(APP, &tip).unwrap());
        scene.git("reset --hard HEAD~");
    }
}

#[test]
fn push_protection_follows_its_switches() {
    let scene = Scene::new();
    scene.github.switch(|switches| switches.blocked_secrets.push("made-up-secret".into()));
    scene.commit("settings", "key = made-up-secret");
    let tip = scene.commit("settings", "key = gone");
    let words = [
        "GH013",
        "Push cannot contain secrets",
        "(push declined due to repository rule violations)",
    ];
    scene.git_fails("push origin main:refs/custom/a", &words);
    scene.github.switch(|switches| switches.scans_custom_refs = false);
    scene.git("push origin main:refs/custom/a");
    scene.git_fails("push origin main", &words);
    scene.github.switch(|switches| switches.rescans_moved_commits = false);
    scene.git("push origin main");
    assert_eq!(scene.tip("refs/heads/main"), Some(tip));
}

#[test]
fn a_renamed_repository_redirects() {
    let scene = Scene::new();
    scene.github.rename_repository(APP, "acme/renamed").unwrap();
    let tip = scene.commit("a", "a");
    scene.git("push origin main");
    assert_eq!(scene.github.refs("acme/renamed").unwrap()["refs/heads/main"], tip);
    let moved = scene.get("");
    assert_eq!(
        (moved.status, send(scene.api(Method::PATCH, "/git/refs/heads/main")).status),
        (301, 307)
    );
    let found =
        send(request(Method::GET, moved.header("location")).bearer_auth(scene.github.token()));
    assert_eq!(found.json["full_name"], "acme/renamed");
}

#[test]
fn any_local_repository_is_imported_or_refused_with_a_reason() {
    let scene = Scene::new();
    let import = |name: &str, folder: &str| {
        let copy = scene.github.import_repository(name, &scene.dir.path().join(folder))?;
        Ok::<_, test_backend::Error>(move |line: &str| {
            succeeded(git_command(&copy, line).output().unwrap())
        })
    };
    let tip = scene.commit("src/a", "a");
    scene.git("tag -m tag v1");
    scene.git("branch --move trunk");
    let whole = import("copy/whole", "src").unwrap();
    assert_eq!(
        (whole("branch --show-current"), whole("rev-parse v1^{}")),
        ("trunk".into(), tip.clone())
    );

    scene.git("checkout --detach HEAD~");
    let detached = import("copy/detached", "").unwrap();
    assert_eq!(
        (detached("rev-parse HEAD"), detached("rev-parse trunk")),
        (scene.root.clone(), tip)
    );

    scene.git("clone --no-local --depth=1 --branch=trunk . shallow");
    let shallow = import("copy/shallow", "shallow").unwrap();
    assert_eq!(
        shallow("rev-parse --is-shallow-repository HEAD:src/a"),
        format!("false\n{}", whole("rev-parse HEAD:src/a"))
    );

    scene.git("init --initial-branch=first empty");
    assert_eq!(import("copy/empty", "empty").unwrap()("branch --show-current"), "first");

    scene.git("init --object-format=sha256 long-ids");
    let refusal = |name, folder| import(name, folder).err().unwrap().to_string();
    assert!(refusal("copy/bad", "long-ids").contains("SHA-256"));
    assert!(refusal("copy/bad", "absent").starts_with("cannot copy the repository"));
    assert!(refusal("COPY/whole", "").contains("already exists"));
    assert!(refusal("../up", "").contains("not a repository name"));
}
