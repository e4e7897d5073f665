//! The compare API.

use std::{fs::File, time::Duration};

use serde_json::json;
use test_backend::{Effect, Fault, On};

use crate::support::*;

#[test]
fn files_are_the_net_diff_from_the_merge_base() {
    let fixture = Fixture::new();
    fixture.commit("kind", "file\n");
    let fork = fixture.commit("old name", "the same long content\n");
    fixture.git("branch topic");
    fixture.commit("only-on-main", "x");
    fixture.git("switch topic");
    let first = fixture.commit("passing", "x");
    for gone in ["passing", "kind", "old name"] {
        std::fs::remove_file(fixture.dir.path().join(gone)).unwrap();
    }
    std::os::unix::fs::symlink("target", fixture.dir.path().join("kind")).unwrap();
    fixture.write("README.md", "one\n2\n3\n");
    fixture.write("z.bin", [0, 1, 2]);
    let second = fixture.commit("new name", "the same long content\n");
    fixture.git("push origin main topic:a/topic");

    let answer = fixture.get("/compare/main...acme:a/topic").json;
    assert_eq!(
        [&answer["status"], &answer["ahead_by"], &answer["behind_by"]],
        [&json!("diverged"), &json!(2), &json!(1)]
    );
    assert_eq!(answer["merge_base_commit"]["sha"], fork);
    assert_eq!(column(&answer["commits"], "/sha"), [&first, &second]);
    assert_eq!(column(&answer["commits"], "/parents/0/sha"), [&fork, &first]);
    let files = &answer["files"];
    assert_eq!(column(files, "/filename"), ["README.md", "kind", "new name", "z.bin"]);
    assert_eq!(column(files, "/status"), ["modified", "changed", "renamed", "added"]);
    assert_eq!(
        (&files[0]["patch"], &files[0]["changes"]),
        (&json!("@@ -1,2 +1,3 @@\n one\n-two\n+2\n+3"), &json!(3))
    );
    assert_eq!(files[2]["previous_filename"], "old name");
    assert!(files[2].get("patch").is_none() && files[3].get("patch").is_none());
    for (range, status) in [
        ("main...main", "identical"),
        (&format!("main...{fork}"), "behind"),
        (&format!("{fork}...main"), "ahead"),
    ] {
        assert_eq!(fixture.get(&format!("/compare/{range}")).json["status"], status);
    }
}

#[test]
fn long_lists_are_cut_and_paged() {
    let fixture = Fixture::new();
    let commit = |n: u32| {
        let from = if n == 0 { format!("from {}\n", fixture.root) } else { String::new() };
        let file = format!("M 644 inline f{n:03}\ndata 2\nx\n");
        format!(
            "commit refs/heads/long\ncommitter a <a@example.com> 1 +0000\ndata 3\n{n:03}\n{from}{file}\n"
        )
    };
    fixture.write("script", (0..310).map(commit).collect::<String>());
    let script = File::open(fixture.dir.path().join("script")).unwrap();
    succeeded(fixture.command("fast-import").stdin(script).output().unwrap());
    fixture.git("push origin long");

    let unpaged = fixture.get("/compare/main...long").json;
    let (messages, files) =
        (column(&unpaged["commits"], "/commit/message"), column(&unpaged["files"], "/filename"));
    assert_eq!(
        (unpaged["total_commits"].as_u64(), messages.len(), messages[0]),
        (Some(310), 250, "060")
    );
    assert_eq!((files.len(), files[299]), (300, "f299"));
    let first = fixture.get("/compare/main...long?per_page=500");
    assert_eq!(column(&first.json["commits"], "/commit/message")[99], "099");
    assert!(
        first
            .header("link")
            .contains("/repositories/1000/compare/main...long?per_page=500&page=2>; rel=\"next\"")
    );
    let last = fixture.get("/compare/main...long?per_page=100&page=4").json;
    assert_eq!((column(&last["commits"], "/sha").len(), last.get("files")), (10, None));
    assert_eq!(column(&fixture.get("/commits?sha=long").json, "/sha").len(), 30);
}

#[test]
fn what_cannot_be_compared_is_not_found() {
    let fixture = Fixture::new();
    fixture.git("switch --orphan other");
    fixture.commit("a", "a");
    fixture.git("push origin other");
    assert_eq!(
        fixture.get("/compare/main...other").refusal(),
        (404, "No common ancestor between main and other.")
    );
    for range in ["main..main", "main...absent", "main...--all", "main...fork:main"] {
        assert_eq!(
            fixture.get(&format!("/compare/{range}")).refusal(),
            (404, "Not Found"),
            "{range}"
        );
    }
}

#[test]
fn what_is_unknown_of_github_is_a_switch() {
    let fixture = Fixture::new();
    let tip = fixture.commit("a", "a");
    fixture.git("tag -m tag v1 HEAD~");
    fixture.git("push origin v1 main:refs/custom/a");
    let status = |head: &str| fixture.get(&format!("/compare/{}...{head}", fixture.root)).status;
    let tag = fixture.git("rev-parse v1");
    assert_eq!((status(&tip), status(&tag)), (200, 404));
    fixture.github.switch(|switches| {
        (switches.compare_sees_custom_refs, switches.compare_peels_tag_ids) = (false, true)
    });
    assert_eq!((status(&tip), status(&tag)), (404, 200));
    fixture.github.switch(|switches| switches.api_lag = Duration::from_secs(3600));
    assert_eq!(
        fixture.get(&format!("/commits/{tip}")).refusal(),
        (422, &*format!("No commit found for SHA: {tip}"))
    );
}

#[test]
fn faults_make_it_fail_or_lie() {
    let fixture = Fixture::new();
    let invented = "5".repeat(40);
    let lies =
        [Effect::CompareExtraPath("extra".into()), Effect::CompareExtraCommit(invented.clone())];
    for effect in [Effect::DiffTooSlow, Effect::DiffUnavailable].into_iter().chain(lies) {
        fixture.github.inject(Fault::new(On::Compare, effect).times(1));
    }
    let compare = || fixture.get("/compare/main...main");
    for status in [422, 500] {
        let answer = compare();
        assert_eq!(
            (answer.status, column(&answer.json["errors"], "/code")),
            (status, vec!["not_available"])
        );
    }
    assert_eq!(column(&compare().json["files"], "/filename"), ["extra"]);
    assert_eq!(column(&compare().json["commits"], "/sha"), [&invented]);
    assert_eq!(compare().json["status"], "identical");
}
