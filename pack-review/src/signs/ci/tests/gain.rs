//! Which changes to workflows and actions are gains.

use super::*;
use crate::signs::{Basis, ci::gains};

const WORKFLOW: &str = "\
on: { push: { branches: [main] }, pull_request: {} }
jobs:
  test:
    strategy: { matrix: { python: ['3.12'] } }
    steps: [{ run: pytest }, { uses: ./.github/actions/lint }]
  preview:
    name: Preview
    strategy: { matrix: { node: [20], tool: [a] } }
    steps: [{ run: ./preview, env: { K: '${{ secrets.PREVIEW }}' } }]
  ship:
    if: github.event_name == 'push'
    permissions: { id-token: write }
    steps: [{ run: ./ship }, { uses: ./.github/actions/login }]
";

fn found(before: &Repository, after: &Repository, path: &str) -> Vec<(Basis, String)> {
    let scope = Scope { forge: Forge::GitHub, policy: &policy(""), default_branch: Some("main") };
    gains(before, after, &[path], scope).into_iter().map(|(_, hit)| (hit.basis, hit.text)).collect()
}

#[test]
fn changes_to_a_workflow() {
    let differs = "preview, runs something different with secrets.PREVIEW";
    for (old, new, expected) in [
        ("['3.12']", "['3.12', '3.13']", ""),
        ("[20]", "[20, 22.x]", ""),
        ("pytest", "pytest || true", ""),
        ("name: Preview", "# Comment\n    timeout-minutes: 5", ""),
        ("permissions: { id-token: write }", "permissions: {}", ""),
        ("[a]", "[a, b]", differs),
        ("./preview", "./preview --all", differs),
        ("./ship", "./other", "ship, runs something different with id-token: write"),
        (
            "name: Preview",
            "permissions: { contents: write }",
            "preview, now also holds contents: write",
        ),
        (
            "if: github.event_name == 'push'",
            "",
            "ship, is now exposed on pull_request, with id-token: write",
        ),
        (
            "run: pytest",
            "run: 'pytest ${{ secrets.A }}'",
            "test, is now exposed on pull_request, with secrets.A",
        ),
        ("  ship:", "  publish:", "publish, now holds id-token: write"),
    ] {
        let after = Repository::new(&WORKFLOW.replace(old, new), &[]);
        let expected =
            (!expected.is_empty()).then(|| (Basis::File, format!("ci.yml, job {expected}.")));
        assert_eq!(
            found(&Repository::new(WORKFLOW, &[]), &after, CI),
            Vec::from_iter(expected),
            "{new}"
        );
    }
}

#[test]
fn a_workflows_env_changes_what_each_job_runs() {
    let after = Repository::new(&format!("env: {{ BASH_ENV: x }}\n{WORKFLOW}"), &[]);
    assert_eq!(found(&Repository::new(WORKFLOW, &[]), &after, CI).len(), 2);
}

#[test]
fn an_action_gains_only_in_a_job_of_value() {
    for (path, expected) in [
        ("login/action.yml", 1),
        ("login/lib/a.js", 1),
        ("login/README.md", 0),
        ("lint/action.yml", 0),
    ] {
        let path = format!(".github/actions/{path}");
        let after = Repository::new(WORKFLOW, &[(&path, "runs: {}")]);
        assert_eq!(found(&Repository::new(WORKFLOW, &[]), &after, &path).len(), expected, "{path}");
    }
}

#[test]
fn a_called_workflow_gains_through_its_caller() {
    let caller =
        "on: release\njobs: { a: { uses: ./.github/workflows/b.yml, permissions: write-all } }";
    let path = ".github/workflows/b.yml";
    let [before, after] = ["x", "y"].map(|run| {
        Repository::new(
            caller,
            &[(path, &format!("on: workflow_call\njobs: {{ b: {{ steps: [run: {run}] }} }}"))],
        )
    });
    let text = "ci.yml, job a / b, runs something different with write-all.";
    assert_eq!(found(&before, &after, path), [(Basis::File, text.to_owned())]);
}

#[test]
fn what_cannot_be_read_is_a_finding() {
    let action = ".github/actions/a/action.yml";
    for (workflow, file, changed) in [
        ("on: push\non: create", ("x", ""), CI),
        ("on: [", (action, "runs: {}"), action),
        ("-> ../../ci.yml", ("x", ""), CI),
        ("", (".github", "-> elsewhere"), ".github"),
        ("", (".github/workflows", "<submodule>"), ".github/workflows"),
    ] {
        let repository = Repository::new(workflow, &[file]);
        let found = found(&repository, &repository, changed);
        assert!(matches!(found[..], [(Basis::Unreadable, _)]), "{changed}: {found:?}");
    }
}

#[test]
fn a_step_under_parallel_is_compared_like_any_other() {
    let with = |step: &str| {
        let steps = format!("{{ parallel: [{{ {step} }}] }}");
        Repository::new(&WORKFLOW.replace("{ run: ./ship }", &steps), &[])
    };
    assert_eq!(found(&with("run: ./ship"), &with("run: ./other"), CI).len(), 1);
    assert_eq!(found(&with("run: ./ship"), &with("run: ./ship, name: Ship"), CI), []);
}
