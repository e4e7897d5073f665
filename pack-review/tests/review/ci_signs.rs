//! What `ci-reach`, `ci-runs-project` and `workflow-gain` must find, and what they must leave alone.

use std::sync::Arc;

use pack_review::{
    Effect, Finding, Forge, Oid, Policy, Report, VouchesUpTo, exposure, exposure_on, replay_on,
    review_on,
};

use crate::world::{MAIN, TOPIC, WORKFLOW, World, put, put_as, remove, rules};

const JOBS: &str = "\
on: { pull_request: {}, push: { tags: ['v*'] } }
jobs:
  test:
    strategy: { matrix: { python: ['3.12'] } }
    steps:
      - uses: actions/checkout@v4
      - run: tools/test.sh
  deploy:
    env: { KEY: '${{ secrets.AWS_KEY }}' }
    steps:
      - uses: actions/checkout@v4
      - run: npm run ship && make -C site upload && ./later.sh && cat notes.sh
  release:
    if: startsWith(github.ref, 'refs/tags/')
    permissions: { contents: write }
    steps:
      - uses: actions/checkout@v4
      - run: tools/release.sh
";

fn project(workflow: &str) -> (World, Oid) {
    let files = [
        put(WORKFLOW, workflow),
        put("package.json", r#"{ "scripts": { "ship": "node tools/ship.js" } }"#),
        put("tools/ship.js", "require('./sign')"),
        put("tools/sign.js", ""),
        put("site/Makefile", "upload:\n\t./upload\nclean:\n\t./clean.sh\n"),
        put_as("120000", "site/upload", "../tools/upload.sh"),
        put("tools/upload.sh", ""),
    ];
    World::with_main(&files.concat())
}

fn pushed(world: &mut World, base: Oid, edits: &str, settings: &str) -> Report {
    let tip = world.commit(&[base], edits);
    let mut push = world.push(&[(TOPIC, tip)]);
    push.policy = Arc::new(Policy::parse(&format!("extends = 'guarded'\n{settings}")).unwrap());
    world.report(push)
}

fn sentences(findings: &[Finding]) -> Vec<&str> {
    findings.iter().flat_map(|it| &it.evidence).map(|it| it.text.as_str()).collect()
}

#[test]
fn a_change_to_what_an_exposed_job_runs_is_held() {
    let (mut world, root) = project(JOBS);
    let report = pushed(&mut world, root, &put("tools/ship.js", "// new"), "");
    assert_eq!(
        sentences(&report.findings),
        [
            "tools/ship.js runs in ci.yml, job deploy, with secrets.AWS_KEY (npm run ship → tools/ship.js)."
        ]
    );
    let lines = report.findings[0].evidence[0].lines.iter().map(|it| (it.path.as_str(), it.number));
    assert_eq!(Vec::from_iter(lines), [(WORKFLOW, 12), ("package.json", 1)]);
    for edits in [
        put("tools/sign.js", "// new"),
        put("tools/upload.sh", "# new"),
        put("site/GNUmakefile", "upload:"),
        put("later.sh", "# new"),
        put_as("120000", "site/upload", "clean.sh"),
        remove("tools") + &put_as("120000", "tools", "site"),
    ] {
        let report = pushed(&mut world, root, &edits, "");
        assert_eq!((report.verdict, rules(&report)), (Effect::Ask, vec!["ci-reach"]), "{edits}");
    }
}

#[test]
fn other_changes_land() {
    let (mut world, root) = project(JOBS);
    for path in ["tools/test.sh", "tools/release.sh", "site/clean.sh", "notes.sh", "src/a.js"] {
        let report = pushed(&mut world, root, &put(path, "# new"), "");
        assert_eq!((report.verdict, report.warnings.len()), (Effect::Allow, 0), "{path}");
    }
    let harmless = "ci.harmless_secrets = ['AWS_*']";
    assert_eq!(pushed(&mut world, root, &put("later.sh", ""), harmless).verdict, Effect::Allow);
}

#[test]
fn the_default_branchs_workflow_counts_for_an_older_branch() {
    let (mut world, root) = project("on: push");
    let main = world.commit(&[root], &put(WORKFLOW, JOBS));
    world.publish(&[(MAIN, main)]);
    assert_eq!(rules(&pushed(&mut world, root, &put("tools/ship.js", "// new"), "")), ["ci-reach"]);
}

#[test]
fn a_job_that_runs_the_project_warns_once() {
    let (mut world, root) = project(&JOBS.replace("cat notes.sh", "cargo test"));
    let report = pushed(&mut world, root, &(put("src/a.rs", "") + &put("src/b.rs", "")), "");
    assert_eq!(report.verdict, Effect::Allow);
    assert_eq!(
        sentences(&report.warnings),
        ["The project's code runs in ci.yml, job deploy, with secrets.AWS_KEY (cargo test)."]
    );
    assert_eq!(pushed(&mut world, root, &put("README.md", "Hello"), "").warnings, []);
}

#[test]
fn a_rule_can_hold_only_the_workflow_changes_that_gain() {
    let (mut world, root) = project(JOBS);
    let only_gains = "rules.workflows.finds = ['workflow-gain']";
    for (old, new, verdict) in [
        ("['3.12']", "['3.12', '3.13']", Effect::Allow),
        ("tools/test.sh", "tools/test.sh --fast", Effect::Allow),
        ("tools/test.sh", "tools/test.sh ${{ secrets.NPM }}", Effect::Ask),
        ("tools/release.sh", "tools/release.sh --force", Effect::Ask),
        ("if: startsWith", "if: true || startsWith", Effect::Ask),
        ("  deploy:", "  test:", Effect::Ask),
    ] {
        let report = pushed(&mut world, root, &put(WORKFLOW, &JOBS.replace(old, new)), only_gains);
        assert_eq!(report.verdict, verdict, "{new}");
    }
    let link = remove(".github/workflows") + &put_as("120000", ".github/workflows", "../site");
    assert_eq!(pushed(&mut world, root, &link, only_gains).verdict, Effect::Ask);
}

fn pushed_to(forge: Forge, world: &mut World, base: Oid, edits: &str, policy: &str) -> Report {
    let tip = world.commit(&[base], edits);
    let mut push = world.push(&[(TOPIC, tip)]);
    push.policy = Arc::new(Policy::parse(policy).unwrap());
    review_on(forge, push, &VouchesUpTo::new(), world.source()).unwrap().report().clone()
}

#[test]
fn the_forge_decides_what_a_job_holds_although_the_cache_is_shared() {
    let (mut world, root) = project(JOBS);
    let (edits, guarded) = (put("tools/test.sh", "# new"), "extends = 'guarded'");
    let held = ["tools/test.sh runs in ci.yml, job test, with a token that can write."];
    for (forge, expected) in [(Forge::GitHub, &[][..]), (Forge::Gitea, &held), (Forge::Git, &[])] {
        let report = pushed_to(forge, &mut world, root, &edits, guarded);
        assert_eq!(sentences(&report.findings), expected, "{forge:?}");
    }
    let other = pushed_to(Forge::Gitea, &mut world, root, &put("src/a.js", ""), guarded);
    assert_eq!(other.verdict, Effect::Allow);
}

#[test]
fn giteas_folder_replaces_githubs_until_it_is_removed() {
    let (mut world, root) = project(JOBS);
    let (own, guarded) = (".gitea/workflows/checks/lint.yml", "extends = 'guarded'");
    let lint = put(own, "on: push\njobs: { lint: { steps: [{ run: ./lint.sh }] } }");
    let added = pushed_to(Forge::Gitea, &mut world, root, &lint, "extends = 'open'");
    assert_eq!(rules(&added), ["workflows"]);
    assert!(added.findings[0].notes.iter().any(|it| it.text == "Adds the job `lint`."));

    let main = world.commit(&[root], &lint);
    world.publish(&[(MAIN, main)]);
    for (path, verdict) in [("lint.sh", Effect::Ask), ("tools/ship.js", Effect::Allow)] {
        let report = pushed_to(Forge::Gitea, &mut world, main, &put(path, "# new"), guarded);
        assert_eq!(report.verdict, verdict, "{path}");
    }
    let only_gains = "extends = 'guarded'\nrules.workflows.finds = ['workflow-gain']\n\
        rules.ci-config.except_paths = ['.{gitea,forgejo}/workflows/**']";
    let removed = pushed_to(Forge::Gitea, &mut world, main, &remove(own), only_gains);
    assert!(sentences(&removed.findings)[0].starts_with("Without .gitea/workflows,"));

    let policy = Policy::preset("guarded").unwrap();
    let (clone, rev) = (&world.clone.0, &main.to_string());
    assert_eq!(exposure(clone, rev, &policy).unwrap().workflows, [WORKFLOW, own]);
    assert_eq!(exposure_on(Forge::Gitea, clone, rev, &policy).unwrap().workflows, [own]);
}

#[test]
fn a_replay_reads_workflows_as_its_forge_does() {
    let (mut world, root) = project(JOBS);
    let tip = world.commit(&[root], &put("tools/test.sh", "# new")).to_string();
    let (policy, scanner) = (Policy::preset("guarded").unwrap(), world.push(&[]).scanner);
    for (forge, expected) in [(Forge::GitHub, 0), (Forge::Gitea, 1)] {
        let mut counts = Vec::new();
        replay_on(
            forge,
            &world.clone.0,
            &tip,
            Some(1),
            &policy,
            &scanner,
            &mut |_, _, found, _| counts.push(found.len()),
        )
        .unwrap();
        assert_eq!(counts, [expected], "{forge:?}");
    }
}
