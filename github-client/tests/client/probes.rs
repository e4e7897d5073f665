use github_client::{Probe, ProbeResult};
use test_backend::{On, Permissions, Switches};

use crate::fixture::*;

fn with_result(probes: &[Probe], result: ProbeResult) -> Vec<&str> {
    probes.iter().filter(|probe| probe.result == result).map(|probe| probe.check).collect()
}

/// Runs the write probes, which must leave the refs as they found them.
async fn probe_writes(f: &Fixture, change: impl FnOnce(&mut Switches)) -> Vec<Probe> {
    f.github.switch(change);
    let before = f.github.refs(NAME).unwrap();
    let probes = f.repository.probe_writes(true).await;
    assert_eq!(f.github.refs(NAME).unwrap(), before, "{probes:#?}");
    probes
}

#[tokio::test]
async fn each_unknown_of_push_protection_is_told_apart() {
    let f = Fixture::new();
    for (on, staged, moved, result, words) in [
        (true, true, true, ProbeResult::Ok, "when it was staged"),
        (true, false, true, ProbeResult::Ok, "refused to land"),
        (true, false, false, ProbeResult::Warning, "not in a staged one"),
        (false, true, true, ProbeResult::Skipped, "even in a direct push"),
    ] {
        let probes = probe_writes(&f, |switches| {
            switches.blocked_secrets = if on { vec!["ghp_".into()] } else { vec![] };
            (switches.scans_custom_refs, switches.rescans_moved_commits) = (staged, moved);
        })
        .await;
        assert!(with_result(&probes, ProbeResult::Failed).is_empty(), "{probes:#?}");
        let probe = probes.iter().find(|probe| probe.check == "push-protection").unwrap();
        assert!(probe.result == result && probe.detail.contains(words), "{probe:?}");
    }
}

#[tokio::test]
async fn a_rule_on_signed_commits_is_tried_with_and_without_staging() {
    let f = Fixture::new();
    for (sees_staged, result) in [(true, ProbeResult::Ok), (false, ProbeResult::Warning)] {
        let probes = probe_writes(&f, |switches| {
            switches.signed_branch_suffixes = vec!["-guarded".into()];
            switches.rescans_moved_commits = sees_staged;
        })
        .await;
        assert!(with_result(&probes, result).contains(&"branch-rules"), "{probes:#?}");
    }
}

#[tokio::test]
async fn a_paths_filter_that_misses_staged_commits_is_a_warning() {
    let f = Fixture::new().impatient();
    let probes =
        probe_writes(&f, |switches| switches.paths_filters_see_moved_commits = false).await;
    assert_eq!(with_result(&probes, ProbeResult::Warning), ["paths-filter"], "{probes:#?}");
}

#[tokio::test]
async fn each_broken_assumption_fails_its_own_probe() {
    let f = Fixture::new().impatient();
    let probes = probe_writes(&f, |switches| switches.compare_sees_custom_refs = false).await;
    assert_eq!(with_result(&probes, ProbeResult::Failed), ["compare-staged"]);

    let probes = probe_writes(&f, |switches| switches.filters = false).await;
    assert_eq!(
        with_result(&probes, ProbeResult::Failed),
        ["compare-staged", "filters", "ancestry"]
    );

    let probes =
        probe_writes(&f, |switches| switches.hidden_refs.push("refs/vaubaan/".into())).await;
    assert_eq!(with_result(&probes, ProbeResult::Failed), ["custom-refs"]);
}

#[tokio::test]
async fn missing_capabilities_and_permissions_are_found_without_writing() {
    let lacking =
        Permissions::all().without("workflows").without("pull_requests").without("checks");
    let f = Fixture::new().with_app(lacking);
    f.github.switch(|switches| (switches.atomic, switches.filters) = (false, false));
    let probes = f.repository.probe_access(true).await;
    let failed = with_result(&probes, ProbeResult::Failed);
    assert_eq!(failed, ["fetch-capabilities", "push-capabilities", "workflows"], "{probes:#?}");
    assert_eq!(
        with_result(&probes, ProbeResult::Warning),
        ["pull-requests", "checks"],
        "{probes:#?}"
    );
    assert!(f.requests(On::Push).is_empty());
}

#[tokio::test]
async fn an_empty_repository_is_left_empty() {
    let f = Fixture::new();
    f.github.create_repository("acme/empty", "main").unwrap();
    let probes = f.other("acme/empty").probe_writes(true).await;
    assert_eq!(with_result(&probes, ProbeResult::Failed), ["new-branch"]);
    assert!(f.requests(On::Push).is_empty());
}
