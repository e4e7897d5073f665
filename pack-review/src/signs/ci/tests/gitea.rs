//! Workflows at Gitea and Forgejo.

use super::*;
use crate::signs::{Basis, ci::gains};

const GITEA: &str = ".gitea/workflows/ci.yml";
const FORGEJO: &str = ".forgejo/workflows/ci.yml";
const HARMLESS: &str = "ci.harmless_secrets = ['GITEA_TOKEN']";

fn repository(files: Pairs) -> Repository {
    Repository(files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect())
}

fn workflow(on: &str, job: &str) -> String {
    format!("on: {on}\njobs:\n  one:\n    {}\n", job.replace('\n', "\n    "))
}

fn exposure_of(path: &str, on: &str, job: &str, settings: &str) -> Exposure {
    repository(&[(path, &workflow(on, job))]).exposure_on(Forge::Gitea, settings)
}

fn holds(exposure: &Exposure) -> String {
    Vec::from_iter(exposure.jobs.iter().map(|job| job.holds.join(", "))).join("; ")
}

fn gained(forge: Forge, before: Pairs, after: Pairs, changed: &str) -> Vec<String> {
    let scope = Scope { forge, policy: &policy(""), default_branch: Some("main") };
    let hits = gains(&repository(before), &repository(after), &[changed], scope);
    hits.into_iter().map(|(_, hit)| hit.text).collect()
}

#[test]
fn each_forge_reads_its_own_folders() {
    let (nested, nested_github) = (".gitea/workflows/a/b/c.yaml", ".github/workflows/a/c.yml");
    #[rustfmt::skip]
    let cases: &[(Forge, &[&str], &[&str])] = &[
        (Forge::GitHub, &[CI, GITEA, FORGEJO, nested_github], &[CI]),
        (Forge::Git, &[CI, GITEA, FORGEJO, nested, nested_github], &[CI, nested, GITEA, FORGEJO]),
        (Forge::Gitea, &[CI, GITEA, FORGEJO], &[GITEA, FORGEJO]),
        (Forge::Gitea, &[CI, FORGEJO], &[CI, FORGEJO]),
        (Forge::Gitea, &[CI, nested_github, ".gitea/issue_template.md"], &[nested_github, CI]),
        (Forge::Gitea, &[CI, ".gitea/workflows/docs/README"], &[]),
        (Forge::Gitea, &[CI, ".gitea/workflows"], &[CI]),
        (Forge::Gitea, &[CI, ".Gitea/workflows/ci.yml"], &[CI]),
    ];
    for &(forge, paths, expected) in cases {
        let files = Vec::from_iter(paths.iter().map(|&path| (path, "on: push")));
        assert_eq!(
            repository(&files).exposure_on(forge, "").workflows,
            expected,
            "{forge:?} {paths:?}"
        );
    }
}

#[test]
fn a_link_in_place_of_a_folder_is_unreadable_and_replaces_nothing() {
    let files = [(CI, "on: push"), (".gitea/workflows", "-> ../ci")];
    let exposure = repository(&files).exposure_on(Forge::Gitea, "");
    assert_eq!(exposure.workflows, [CI]);
    assert_eq!(exposure.unreadable[0].path, ".gitea/workflows");
}

/// Has the folders `a` and `b` in every folder of `.gitea/workflows` down to this depth, no file
/// there, and one workflow of GitHub's.
struct Folders(usize);

impl Tree for Folders {
    fn kind(&self, path: &str) -> Option<FileKind> {
        Some(if path.ends_with(".yml") { FileKind::File } else { FileKind::Folder })
    }

    fn list(&self, folder: &str) -> Vec<(String, FileKind)> {
        match folder.strip_prefix(".gitea/workflows") {
            Some(rest) if rest.len() / 2 < self.0 => {
                ["a", "b"].map(|name| (name.to_owned(), FileKind::Folder)).into()
            }
            None if folder == ".github/workflows" => vec![("ci.yml".to_owned(), FileKind::File)],
            _ => Vec::new(),
        }
    }

    fn read(&self, _: &str) -> Option<Content> {
        Some(Ok(Arc::new("on: push".into())))
    }
}

#[test]
fn folders_without_files_replace_nothing_and_too_many_are_unreadable() {
    let scope = Scope { forge: Forge::Gitea, policy: &policy(""), default_branch: Some("main") };
    let few = exposure(&Folders(2), scope);
    assert_eq!((few.workflows, few.unreadable), (vec![CI.to_owned()], Vec::new()));
    assert_eq!(exposure(&Folders(60), scope).unreadable[0].path, ".gitea/workflows");
    let hits = gains(&repository(&[]), &Folders(60), &[GITEA], scope);
    assert_eq!(hits[0].1.basis, Basis::Unreadable);
}

#[test]
fn the_token_writes_whatever_the_permissions_say() {
    let text = workflow("push", "permissions: { contents: read }");
    for (forge, path, expected) in [
        (Forge::Gitea, CI, "a token that can write"),
        (Forge::Gitea, GITEA, "a token that can write"),
        (Forge::Git, FORGEJO, "a token that can write"),
        (Forge::Git, CI, ""),
    ] {
        let exposure = repository(&[(path, &text)]).exposure_on(forge, "");
        assert_eq!(holds(&exposure), expected, "{forge:?} {path}");
    }
}

#[test]
fn what_a_job_holds_beside_a_harmless_token() {
    let tokens = "env: { A: '${{ secrets.GITHUB_TOKEN }}${{ gitea.token }}', B: '${{ secrets.forgejo_token }}' }";
    let gated = format!("{HARMLESS}\nci.gated_environments = ['prod']");
    for (path, job, expected) in [
        (GITEA, "runs-on: docker", ""),
        (GITEA, "runs-on: [self-hosted]", "self-hosted runner"),
        (GITEA, "permissions: { code: write, id-token: write }", "code: write"),
        (GITEA, tokens, "secrets.FORGEJO_TOKEN"),
        (FORGEJO, tokens, ""),
        (FORGEJO, "enable-openid-connect: true", "enable-openid-connect"),
        (FORGEJO, "enable-openid-connect: false", ""),
        (GITEA, "environment: prod\nenv: { A: '${{ secrets.KEY }}' }", "secrets.KEY"),
    ] {
        assert_eq!(holds(&exposure_of(path, "push", job, &gated)), expected, "{path} {job}");
    }
}

#[test]
fn githubs_workflows_know_nothing_of_gitea() {
    let job = "if: gitea.ref == 'refs/heads/main'\nenable-openid-connect: true\nenv: { A: '${{ secrets.GITEA_TOKEN }}' }";
    let exposure = Repository::new(&workflow("[push, pull_request_sync]", job), &[]).exposure("");
    assert_eq!(holds(&exposure), "secrets.GITEA_TOKEN");
    assert_eq!(exposure.jobs[0].triggers, ["push"]);
}

#[test]
fn conditions_are_decided_under_each_name_of_the_context() {
    for (on, condition, is_exposed) in [
        ("[push, pull_request]", "gitea.ref == 'refs/heads/main'", false),
        ("push", "Forgejo.ref_name == 'main'", false),
        ("push", "forge['event_name'] == 'release'", false),
        ("push", "gitea.ref != 'refs/heads/main'", true),
        ("pull_request", "endsWith(github.ref, '/head')", true),
        ("pull_request", "!contains(github.ref_name, '/')", true),
        ("pull_request_review", "!startsWith(github.ref, 'refs/')", true),
        ("pull_request_sync", "true", true),
        ("pull_request_comment", "true", false),
    ] {
        let exposure = exposure_of(GITEA, on, &format!("if: ${{{{ {condition} }}}}"), "");
        assert_eq!(!exposure.jobs.is_empty(), is_exposed, "{on} {condition}");
    }
}

#[test]
fn a_pull_request_runs_the_workflows_of_its_head() {
    let steps = "steps: [{ uses: actions/checkout@v4, with: { ref: '${{ gitea.head_ref }}' } }, { run: ./a.sh }]";
    for (on, of_default_branch) in [("pull_request", false), ("pull_request_target", true)] {
        let exposure = exposure_of(GITEA, on, steps, "");
        assert!(exposure.reach("a.sh", Jobs::All).is_some(), "{on}");
        assert_eq!(exposure.reach("a.sh", Jobs::OfDefaultBranch).is_some(), of_default_branch);
    }
}

#[test]
fn steps_are_followed_in_giteas_and_forgejos_spellings() {
    let caller = workflow("push", "uses: ./ci/called.yml");
    let called = with_steps(
        "- run: ${{ gitea.workspace }}/a.sh && $FORGEJO_WORKSPACE/b.sh && echo C=c.sh >> $FORGEJO_ENV\n\
         - run: ./$C\n\
         - { uses: 'https://github.com/actions/github-script@v7', with: { script: \"require('./d.js')\" } }\n\
         - uses: ./.gitea/actions/shell\n\
         - uses: ./.gitea/actions/go",
    );
    let shell = "runs: { using: composite, steps: [{ shell: bash, run: '${{ forge.action_path }}/e.sh; $FORGEJO_ACTION_PATH/f.sh' }] }";
    let files = [
        (FORGEJO, caller.as_str()),
        ("ci/called.yml", &called),
        (".gitea/actions/shell/action.yml", shell),
        (".gitea/actions/go/action.yml", "runs: { using: go, main: main.go }"),
    ];
    let exposure = repository(&files).exposure_on(Forge::Gitea, "");
    let paths = "ci/called.yml a.sh b.sh c.sh d.js .gitea/actions/shell/e.sh .gitea/actions/shell/f.sh .gitea/actions/go/lib/g.go";
    for path in paths.split(' ') {
        assert!(exposure.reach(path, Jobs::All).is_some(), "{path} in {:?}", exposure.jobs);
    }
    assert!(exposure.reach("other.go", Jobs::All).is_none());
}

#[test]
fn advice_and_assumptions_fit_the_forge() {
    let exposure = exposure_of(GITEA, "push", "runs-on: self-hosted\nenvironment: prod", "");
    let advice = exposure.jobs[0].remedies.join("\n");
    for absent in ["environment", "GitHub", "`permissions"] {
        assert!(!advice.contains(absent), "{absent} in {advice}");
    }
    assert!(advice.contains("list GITEA_TOKEN") && advice.contains("new container"), "{advice}");
    let checkout = "steps: [{ uses: actions/checkout@v4, with: { ref: '${{ gitea.head_ref }}' } }]";
    let on_target = exposure_of(GITEA, "pull_request_target", checkout, "");
    assert_eq!(on_target.jobs[0].remedies[0], "Do not check out the head in this job.");
    let assumed = exposure.assumptions.join("\n");
    assert!(assumed.contains("each job's token can write") && !assumed.contains("default_token"));
    let assumed = exposure_of(GITEA, "push", "runs-on: a", HARMLESS).assumptions.join("\n");
    assert!(assumed.contains("default_token") && !assumed.contains("gated_environments"));
}

#[test]
fn removing_the_folder_that_replaced_githubs_is_a_gain() {
    let (text, readme) = (workflow("push", "runs-on: ubuntu-latest"), ".gitea/workflows/README");
    let (without, with) = ([(CI, text.as_str())], [(CI, text.as_str()), (readme, "")]);
    assert_eq!(
        gained(Forge::Gitea, &with, &without, readme),
        [
            "Without .gitea/workflows, .github/workflows/ci.yml runs, and its job one is now exposed on push, with a token that can write."
        ]
    );
    assert_eq!(gained(Forge::Gitea, &without, &with, readme), [""; 0]);
    assert_eq!(gained(Forge::Git, &with, &without, readme), [""; 0]);
}

#[test]
fn removing_forgejos_folder_is_a_gain_since_forgejo_then_runs_another() {
    let text = workflow("push", "runs-on: x");
    let (without, with) = ([(GITEA, text.as_str())], [(GITEA, text.as_str()), (FORGEJO, &text)]);
    let gains = gained(Forge::Gitea, &with, &without, FORGEJO);
    assert!(gains[0].starts_with("Without .forgejo/workflows, .gitea/workflows/ci.yml runs"));
    assert_eq!(gained(Forge::Git, &with, &without, FORGEJO), [""; 0]);
}

#[test]
fn another_runner_by_way_of_the_matrix_is_a_gain() {
    let on = |os| {
        workflow(
            "push",
            &format!("runs-on: ${{{{ matrix.os }}}}\nstrategy: {{matrix: {{os: [{os}]}}}}"),
        )
    };
    let (before, after) = (on("ubuntu-latest"), on("ubuntu-prod"));
    assert_eq!(gained(Forge::Gitea, &[(GITEA, &before)], &[(GITEA, &after)], GITEA).len(), 1);
}

#[test]
fn a_workflow_gains_even_where_the_forge_does_not_run_it() {
    let (old, new) = (workflow("push", "runs-on: docker"), workflow("push", "runs-on: production"));
    for (forge, path) in [(Forge::Gitea, GITEA), (Forge::Gitea, CI), (Forge::GitHub, FORGEJO)] {
        let other = (".gitea/workflows/README", "");
        assert_eq!(
            gained(forge, &[(path, &old), other], &[(path, &new), other], path),
            ["ci.yml, job one, runs something different with a token that can write."],
            "{forge:?} {path}"
        );
    }
}
