//! Fetching and pushing.

use reqwest::Method;
use test_backend::{Kind, On, Permissions};

use crate::support::*;

/// Sends one ref command with an empty pack, and returns the answer.
fn raw_push(fixture: &Fixture, command: &str) -> String {
    let line = format!("{command}\0report-status");
    let pack =
        hex::decode("5041434b0000000200000000029d08823bd8a8eab510ad6ac75c823cfd3ed31e").unwrap();
    let body = [format!("{:04x}{line}0000", line.len() + 4).into_bytes(), pack].concat();
    let post = request(Method::POST, &format!("{}/{APP}/git-receive-pack", fixture.github.url()));
    let post = post.header("content-type", "application/x-git-receive-pack-request");
    send(post.basic_auth("x-access-token", Some(fixture.github.token())).body(body)).text
}

#[test]
fn a_large_push_is_cloned_back_by_both_protocols_and_logged() {
    let fixture = Fixture::new();
    let mut dice = fastrand::Rng::with_seed(1);
    let tip = fixture
        .commit("noise", std::iter::repeat_with(|| dice.u8(..)).take(2 << 20).collect::<Vec<_>>());
    (0..40).for_each(|number| drop(fixture.git(&format!("tag -m tag v{number}"))));
    fixture.github.clear_requests();
    fixture.git("push --atomic --tags -o first -o second=2 origin main");
    let push = fixture.github.requests().pop().unwrap();
    assert_eq!(
        (push.kind, push.status, push.commands.len(), push.pack_objects),
        (Kind::Push, Some(200), 41, Some(43))
    );
    assert_eq!(push.push_options, ["first", "second=2"]);
    assert_eq!(push.token, Some(fixture.github.token()));
    assert!(push.bytes_in > 2 << 20);

    for (version, name) in [(0, "ACME/App"), (2, APP)] {
        let url = fixture.github.remote(name, &fixture.github.token());
        fixture.git(&format!(
            "-c protocol.version={version} clone {} v{version}",
            url.trim_end_matches(".git")
        ));
        assert_eq!(fixture.git(&format!("-C v{version} rev-parse HEAD")), tip);
        let fetch = fixture.github.requests().pop().unwrap();
        assert_eq!((fetch.kind, fetch.headers["content-encoding"].as_str()), (Kind::Fetch, "gzip"));
        assert!(fetch.bytes_out > 2 << 20);
    }
    assert_eq!(
        fixture.github.requests().iter().filter(|request| On::LsRefs.matches(request)).count(),
        1
    );
}

#[test]
fn only_githubs_filters_work() {
    let fixture = Fixture::new();
    let url = fixture.git("remote get-url origin");
    fixture.git(&format!("clone --filter=blob:none {url} blobless"));
    fixture.git(&format!("clone --filter=tree:0 {url} treeless"));
    assert!(
        fixture.dir.path().join("treeless/README.md").exists(),
        "trees and blobs can be wanted by id"
    );
    fixture.git_fails(
        &format!("clone --filter=tree:1 {url} a"),
        &["tree filter allows max depth 0, but got 1"],
    );
    fixture.git_fails(
        &format!("clone --filter=combine:tree:0+blob:none {url} a"),
        &["'combine' not supported"],
    );
    fixture.git_fails(&format!("clone --filter=blob:limit=1 {url} a"), &["not supported"]);
    fixture.github.switch(|switches| switches.other_filters = true);
    fixture.git(&format!("clone --filter=blob:limit=1 {url} a"));
}

#[test]
fn tokens_are_checked() {
    let fixture = Fixture::new();
    let remote =
        |permissions| fixture.github.remote(APP, &fixture.github.add_token("dba", permissions));
    fixture.git_fails(
        &format!("ls-remote {}", fixture.github.remote(APP, "wrong")),
        &["Invalid username or token."],
    );
    fixture.git_fails(
        &format!("ls-remote {}", remote(Permissions::all().only(&["acme/other"]))),
        &["not found"],
    );
    let reader = remote(Permissions::read_only());
    assert!(fixture.git(&format!("ls-remote {reader}")).contains(&fixture.root));
    fixture.git_fails(
        &format!("push {reader} main:new"),
        &["Permission to acme/app.git denied to dba.", "403"],
    );
    let url = format!("{}/{APP}/info/refs?service=git-upload-pack", fixture.github.url());
    assert_eq!(send(request(Method::GET, &url).bearer_auth(fixture.github.token())).status, 401);
}

#[test]
fn the_ref_log_has_what_really_moved() {
    let fixture = Fixture::new();
    let (root, tip) = (fixture.root.clone(), fixture.commit("a", "a"));
    fixture.git("push origin main:refs/custom/a");
    assert!(
        raw_push(&fixture, &format!("{root} {tip} refs/heads/main")).contains("ok refs/heads/main")
    );
    let stale = raw_push(&fixture, &format!("{root} {tip} refs/heads/main"));
    assert!(
        stale.contains(&format!(
            "cannot lock ref 'refs/heads/main': is at {tip} but expected {root}"
        )),
        "{stale}"
    );
    fixture.git("push origin :refs/custom/a");
    let log = fixture.github.ref_log(APP).unwrap();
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
    assert!(log.iter().all(|moved| moved.token == fixture.github.token()));
}

#[test]
fn reserved_names_and_broken_objects_are_refused() {
    let fixture = Fixture::new();
    fixture.git_fails("push origin main:refs/pull/1/head", &["deny updating a hidden ref"]);
    fixture.git_fails(&format!("push origin main:refs/heads/{}", "a".repeat(40)), &["GH002"]);
    fixture.git_fails(&format!("push origin main:refs/heads/{}", "b".repeat(250)), &["GH005"]);
    fixture.git_fails("push origin :main", &["refusing to delete the current branch"]);
    fixture.write(
        "broken",
        format!(
            "tree {}\nauthor a\ncommitter a\n\nno e-mail\n",
            fixture.git("rev-parse HEAD^{tree}")
        ),
    );
    let broken = fixture.git("hash-object -t commit --literally -w broken");
    fixture.git_fails(
        &format!("push origin {broken}:refs/heads/broken"),
        &["fsck error", "index-pack failed", "(failed)"],
    );
    assert_eq!(fixture.github.ref_log(APP).unwrap().len(), 1);
    fixture.github.switch(|switches| switches.relaxed_fsck_checks.push("missingEmail".into()));
    fixture.git(&format!("push origin {broken}:refs/heads/broken"));
}

#[test]
fn a_new_workflow_needs_its_permission_unless_a_branch_has_it() {
    let fixture = Fixture::new();
    let limited = fixture
        .github
        .remote(APP, &fixture.github.add_token("agent", Permissions::all().without("workflows")));
    let harmless = fixture.commit("a", "a");
    let tip = fixture.commit(".github/workflows/ci.yml", "on: push");
    let reason = "(refusing to allow a GitHub App to create or update workflow `.github/workflows/ci.yml` \
                  without `workflows` permission)";
    fixture.git_fails(&format!("push --atomic {limited} main main~:refs/heads/a"), &[reason]);
    assert!(!fixture.github.has_object(APP, &harmless).unwrap());
    fixture.git_fails(&format!("push {limited} main:refs/custom/a main~:refs/heads/a"), &[reason]);
    assert_eq!((fixture.tip("refs/heads/a"), fixture.tip("refs/custom/a")), (Some(harmless), None));

    fixture.git("push origin main:refs/custom/a");
    fixture.git_fails(&format!("push {limited} main"), &[reason]);
    fixture.github.switch(|switches| switches.custom_refs_exempt_workflows = true);
    fixture.git(&format!("push {limited} main"));
    fixture.github.switch(|switches| switches.custom_refs_exempt_workflows = false);
    fixture.git("commit --amend --message=again");
    fixture.git(&format!("push {limited} main:same-content"));
    assert_eq!(fixture.tip("refs/heads/main"), Some(tip));
}

#[test]
fn without_that_permission_a_ref_behind_the_workflows_can_be_updated_but_not_created() {
    let fixture = Fixture::new();
    let token = fixture.github.add_token("agent", Permissions::all().without("workflows"));
    let limited = fixture.github.remote(APP, &token);
    fixture.commit(".github/workflows/ci.yml", "on: push");
    let behind = fixture.commit("a", "a");
    fixture.commit(".github/workflows/ci.yml", "on: pull_request");
    fixture.git("push origin main main~2:refs/heads/old");
    fixture.git(&format!("push {limited} {behind}:refs/heads/old"));
    let create = format!("push {limited} {behind}:refs/custom/new");
    fixture.git_fails(&create, &["without `workflows` permission"]);
    fixture.github.switch(|switches| switches.new_refs_need_current_workflows = false);
    fixture.git(&create);
}

#[test]
fn branch_protection_and_hooks_refuse() {
    let fixture = Fixture::new();
    fixture.github.switch(|switches| switches.protected_branches.push("main".into()));
    let tip = fixture.commit("a", "a");
    fixture.git("push origin main");
    let words = [
        "GH006: Protected branch update failed for refs/heads/main.",
        "(protected branch hook declined)",
    ];
    fixture.git_fails("push --force origin main~:main", &words);
    fixture.github.switch(|switches| switches.locked_branches.push("main".into()));
    fixture.commit("b", "b");
    fixture.git_fails("push origin main", &["through a pull request"]);
    fixture
        .github
        .switch(|switches| switches.declining_hook = Some("closed for the release".into()));
    fixture.git_fails(
        "push origin main:other",
        &["remote: closed for the release", "(pre-receive hook declined)"],
    );
    assert_eq!(
        (fixture.tip("refs/heads/main"), fixture.tip("refs/heads/other")),
        (Some(tip), None)
    );
}

#[test]
fn rules_on_content_refuse() {
    let fixture = Fixture::new();
    fixture.github.switch(|switches| {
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
        let tip = fixture.commit(path, content);
        fixture.git_fails("push origin main:refs/custom/a", &[code]);
        assert!(!fixture.github.has_object(APP, &tip).unwrap());
        fixture.git("reset --hard HEAD~");
    }
}

#[test]
fn push_protection_follows_its_switches() {
    let fixture = Fixture::new();
    fixture.github.switch(|switches| switches.blocked_secrets.push("made-up-secret".into()));
    fixture.commit("settings", "key = made-up-secret");
    let tip = fixture.commit("settings", "key = gone");
    let words = [
        "GH013",
        "Push cannot contain secrets",
        "(push declined due to repository rule violations)",
    ];
    fixture.git_fails("push origin main:refs/custom/a", &words);
    fixture.github.switch(|switches| switches.scans_custom_refs = false);
    fixture.git("push origin main:refs/custom/a");
    fixture.git_fails("push origin main", &words);
    fixture.github.switch(|switches| switches.rescans_moved_commits = false);
    fixture.git("push origin main");
    assert_eq!(fixture.tip("refs/heads/main"), Some(tip));
}

#[test]
fn a_renamed_repository_redirects() {
    let fixture = Fixture::new();
    fixture.github.rename_repository(APP, "acme/renamed").unwrap();
    let tip = fixture.commit("a", "a");
    fixture.git("push origin main");
    assert_eq!(fixture.github.refs("acme/renamed").unwrap()["refs/heads/main"], tip);
    let moved = fixture.get("");
    assert_eq!(
        (moved.status, send(fixture.api(Method::PATCH, "/git/refs/heads/main")).status),
        (301, 307)
    );
    let found =
        send(request(Method::GET, moved.header("location")).bearer_auth(fixture.github.token()));
    assert_eq!(found.json["full_name"], "acme/renamed");
}

#[test]
fn any_local_repository_is_imported_or_refused_with_a_reason() {
    let fixture = Fixture::new();
    let import = |name: &str, folder: &str| {
        let copy = fixture.github.import_repository(name, &fixture.dir.path().join(folder))?;
        Ok::<_, test_backend::Error>(move |line: &str| {
            succeeded(git_command(&copy, line).output().unwrap())
        })
    };
    let tip = fixture.commit("src/a", "a");
    fixture.git("tag -m tag v1");
    fixture.git("branch --move trunk");
    let whole = import("copy/whole", "src").unwrap();
    assert_eq!(
        (whole("branch --show-current"), whole("rev-parse v1^{}")),
        ("trunk".into(), tip.clone())
    );

    fixture.git("checkout --detach HEAD~");
    let detached = import("copy/detached", "").unwrap();
    assert_eq!(
        (detached("rev-parse HEAD"), detached("rev-parse trunk")),
        (fixture.root.clone(), tip)
    );

    fixture.git("clone --no-local --depth=1 --branch=trunk . shallow");
    let shallow = import("copy/shallow", "shallow").unwrap();
    assert_eq!(
        shallow("rev-parse --is-shallow-repository HEAD:src/a"),
        format!("false\n{}", whole("rev-parse HEAD:src/a"))
    );

    fixture.git("init --initial-branch=first empty");
    assert_eq!(import("copy/empty", "empty").unwrap()("branch --show-current"), "first");

    fixture.git("init --object-format=sha256 long-ids");
    let refusal = |name, folder| import(name, folder).err().unwrap().to_string();
    assert!(refusal("copy/bad", "long-ids").contains("SHA-256"));
    assert!(refusal("copy/bad", "absent").starts_with("cannot copy the repository"));
    assert!(refusal("COPY/whole", "").contains("already exists"));
    assert!(refusal("../up", "").contains("not a repository name"));
}
