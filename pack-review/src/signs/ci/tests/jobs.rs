//! Which jobs are exposed, and what they hold.

use super::*;

const KEY: &str = "env: { K: '${{ secrets.KEY }}' }";

fn workflow(on: &str, job: &str) -> String {
    format!("on: {on}\njobs:\n  one:\n    {}\n", job.replace('\n', "\n    "))
}

fn triggers(workflow: &str, settings: &str) -> String {
    let exposure = Repository::new(workflow, &[]).exposure(settings);
    assert_eq!(exposure.unreadable, [], "{workflow}");
    Vec::from_iter(exposure.jobs.iter().map(|job| job.triggers.join(" "))).join("; ")
}

fn holds(workflow: &str, files: Pairs, settings: &str) -> String {
    let exposure = Repository::new(workflow, files).exposure(settings);
    let jobs = exposure.jobs.iter().map(|job| format!("{}: {}", job.job, job.holds.join(", ")));
    Vec::from_iter(jobs).join("; ")
}

#[test]
fn a_push_filter_is_compared_with_the_policy() {
    let (agents, releases) = ("branches = ['agent/**']", "protected = ['@default', 'release/**']");
    for (filter, settings, exposed) in [
        ("{}", "", true),
        ("{ paths: [src] }", "", true),
        ("{ branches: [main] }", "", false),
        ("{ branches: main }", "", false),
        ("{ branches: [main, staging] }", "", true),
        ("{ branches: [main, staging] }", agents, false),
        ("{ tags: ['v*'] }", "", false),
        ("{ tags-ignore: ['v*'] }", "", false),
        ("{ tags: ['v*'], branches: ['**'] }", "", true),
        ("{ tags: ['v*'], branches-ignore: [main] }", "", true),
        ("{ branches-ignore: ['**'] }", "", false),
        ("{ branches-ignore: ['agent/**'] }", agents, false),
        ("{ branches-ignore: ['agent/*'] }", agents, true),
        ("{ branches: ['**', '!agent/**'] }", agents, false),
        ("{ branches: ['**', '!agent/**', 'agent/ci'] }", agents, true),
        ("{ branches: ['*'] }", agents, false),
        ("{ branches: ['feature/**'] }", agents, false),
        ("{ branches: ['agents?/**'] }", agents, true),
        ("{ branches: ['release/*'] }", releases, false),
        ("{ branches: ['release*'] }", releases, true),
        ("{ branches: ['v[0-9]+'] }", "branches = ['v12']", true),
        ("{ branches: ['v[0-9]+'] }", "branches = ['vx']", false),
        ("{}", "branches = []", false),
        ("{}", "branches = ['@default']", false),
    ] {
        let found = triggers(&workflow(&format!("{{ push: {filter} }}"), KEY), settings);
        assert_eq!(found == "push", exposed, "{filter} with {settings}");
    }
}

#[test]
fn only_some_events_run_the_agents_code() {
    let checkout = |with: &str| format!("- {{ uses: actions/checkout@v4, with: {{ {with} }} }}");
    let run = |script: &str| format!("{}\n- run: {script}", checkout(""));
    let head = checkout("ref: '${{ github.event.pull_request.head.sha }}'");
    for (on, steps, exposed) in [
        ("create", checkout(""), true),
        ("pull_request", checkout(""), true),
        ("{ pull_request: { branches: [main] } }", checkout(""), true),
        ("pull_request_review", checkout(""), true),
        ("[schedule, workflow_dispatch, release, merge_group, workflow_call]", head.clone(), false),
        ("pull_request_target", checkout(""), false),
        ("pull_request_target", head.clone(), true),
        ("pull_request_target", checkout("ref: '${{ github.head_ref }}'"), true),
        (
            "pull_request_target",
            checkout("ref: '${{ github.event.pull_request.base.sha }}'"),
            false,
        ),
        ("pull_request_target", checkout("ref: '${{ github.sha }}'"), false),
        ("pull_request_target", checkout("ref: gh-pages"), false),
        (
            "pull_request_target",
            run("git fetch origin pull/${{ github.event.number }}/head"),
            false,
        ),
        ("pull_request_target", run("git fetch origin pull/$N/head:pr && git switch pr"), true),
        ("pull_request_target", run("git checkout \"$GITHUB_HEAD_REF\""), true),
        ("issue_comment", run("gh pr checkout $NUMBER"), true),
        ("issue_comment", run("gh pr comment $NUMBER"), false),
        ("issue_comment", checkout("ref: 'refs/pull/${{ github.event.issue.number }}/head'"), true),
        ("issue_comment", checkout("ref: '${{ steps.find.outputs.sha }}'"), true),
        ("workflow_run", checkout(""), false),
        ("workflow_run", checkout("ref: '${{ github.event.workflow_run.head_sha }}'"), true),
        (
            "{ workflow_run: { branches: [main] } }",
            checkout("ref: '${{ github.event.workflow_run.head_sha }}'"),
            false,
        ),
    ] {
        let found = triggers(&workflow(on, &format!("{KEY}\nsteps:\n{steps}")), "");
        assert_eq!(!found.is_empty(), exposed, "{on}: {steps}");
    }
}

#[test]
fn a_condition_that_cannot_be_decided_is_true() {
    const BOTH: &str = "push pull_request";
    for (condition, expected) in [
        ("false", ""),
        ("${{ false }}", ""),
        ("github.event_name == 'PUSH'", "push"),
        ("${{ github.event_name != 'push' }}", "pull_request"),
        ("github.ref == 'refs/heads/main'", ""),
        ("github['ref'] == 'refs/heads/staging'", "push"),
        ("github.ref != 'refs/heads/main'", BOTH),
        ("github.ref_name == github.event.repository.default_branch", ""),
        ("github.ref == format('refs/heads/{0}', github.event.repository.default_branch)", ""),
        ("startsWith(github.ref, 'refs/tags/')", ""),
        ("contains(github.ref, 'refs/tags/v')", ""),
        ("github.ref_type == 'tag'", ""),
        ("contains(github.ref, 'main')", BOTH),
        ("startsWith(github.ref, 'refs/heads/main')", "push"),
        ("${{ !startsWith(github.ref, 'refs/heads/') }}", "pull_request"),
        ("contains(fromJSON('[\"release\", \"schedule\"]'), github.event_name)", ""),
        ("github.ref == 'refs/heads/main' || vars.FORCE", BOTH),
        ("github.ref == 'refs/heads/main' && vars.FORCE", ""),
        ("github.event.pull_request.head.repo.fork", ""),
        ("github.event.pull_request.head.repo.full_name == github.repository", "pull_request"),
        ("github.event.pull_request.head.repo.full_name != github.repository", "push"),
        ("github.event.pull_request.merged == true", ""),
        ("github.repository == 'acme/app' && github.actor != 'bot'", BOTH),
        ("inputs.publish", ""),
        ("${{ false }} && ${{ false }}", BOTH),
        ("newFunction(github.ref)", BOTH),
    ] {
        let job = format!("{KEY}\nif: >-\n  {condition}");
        assert_eq!(triggers(&workflow("[push, pull_request]", &job), ""), expected, "{condition}");
    }
}

#[test]
fn a_job_that_needs_a_skipped_one_is_skipped() {
    for (condition, expected) in [
        ("true", ""),
        ("always()", "push"),
        ("'!cancelled()'", "push"),
        ("success()", ""),
        ("always() && needs.b.result == 'success'", ""),
    ] {
        let jobs = format!("{KEY}\nneeds: [b]\nif: {condition}");
        let others = "  b: { needs: c }\n  c: { if: github.ref_type == 'tag' }";
        assert_eq!(triggers(&(workflow("push", &jobs) + others), ""), expected, "{condition}");
    }
}

#[test]
fn what_is_of_value() {
    let (write, gated) = ("ci.default_token = 'write'", "ci.gated_environments = ['prod']");
    let reads = |expression: &str| format!("steps:\n- run: echo ${{{{ {expression} }}}}");
    for (job, settings, expected) in [
        (&*reads("secrets.aws_key"), "", "secrets.AWS_KEY"),
        (&reads("secrets['KEY']"), "", "secrets.KEY"),
        (&reads("toJSON(secrets)"), "", "toJSON(secrets)"),
        (&reads("secrets[matrix.name]"), "", "secrets[…]"),
        (&reads("secrets.CODECOV_TOKEN"), "", ""),
        (&reads("secrets.GITHUB_TOKEN || github.token"), "", ""),
        (&reads("'no secrets here'"), "", ""),
        ("container: { credentials: { password: '${{ secrets.HUB }}' } }", "", "secrets.HUB"),
        ("permissions: { contents: write, issues: write }", "", "contents: write"),
        ("permissions: { id-token: write }", "", "id-token: write"),
        ("permissions: { pull-requests: write, checks: write, security-events: write }", "", ""),
        ("permissions: write-all", "", "write-all"),
        ("permissions: read-all", write, ""),
        ("permissions: {}", write, ""),
        (
            "name: x",
            write,
            "actions: write, contents: write, deployments: write, packages: write, pages: write",
        ),
        ("runs-on: [self-hosted, linux]", "", "self-hosted runner"),
        ("runs-on: { group: builders }", "", "self-hosted runner builders"),
        ("runs-on: ubuntu-22.04-arm", "", ""),
        ("runs-on: linux-x64-16core", "", ""),
        ("runs-on: ${{ vars.RUNNER }}", "", ""),
        (
            "runs-on: ${{ matrix.os }}\nstrategy: { matrix: { os: [macos-14, [self-hosted, arm]] } }",
            "",
            "self-hosted runner",
        ),
        (
            "runs-on: ${{ matrix.on.os }}\nstrategy: { matrix: { include: [{ on: { os: gpu } }] } }",
            "",
            "self-hosted runner gpu",
        ),
        ("environment: prod\npermissions: write-all", gated, ""),
        ("environment: { name: Prod }\npermissions: write-all", gated, ""),
        (
            "environment: ${{ vars.A && 'prod' || 'test' }}\npermissions: write-all",
            gated,
            "write-all",
        ),
        ("environment: prod\npermissions: write-all", "", "write-all"),
        ("uses: acme/ci/.github/workflows/a.yml@v1\nsecrets: inherit", "", "secrets: inherit"),
        (
            "uses: acme/ci/.github/workflows/a.yml@v1\nsecrets: { a: '${{ secrets.B }}' }",
            "",
            "secrets.B",
        ),
    ] {
        let found = holds(&workflow("push", job), &[], settings);
        assert_eq!(found.trim_start_matches("one: "), expected, "{job}");
    }
}

#[test]
fn a_job_has_its_workflows_env_and_permissions() {
    let text = format!(
        "on: push\n{KEY}\npermissions: write-all\njobs: {{ a: {{}}, b: {{ permissions: {{}} }} }}"
    );
    assert_eq!(holds(&text, &[], ""), "a: secrets.KEY, write-all; b: secrets.KEY");
}

#[test]
fn a_called_workflow_has_what_its_caller_gives() {
    let called = "on: { workflow_call: { inputs: { ship: { type: boolean, default: true } } } }\njobs:\n  \
        lint: { steps: [{ run: ./lint.sh }] }\n  \
        ship: { if: inputs.ship, env: { K: '${{ secrets.token }}' }, steps: [{ run: ./ship.sh }] }";
    let files = [(".github/workflows/called.yml", called)];
    let calling = |on, rest| workflow(on, &format!("uses: ./.github/workflows/called.yml\n{rest}"));
    let passes = "secrets: { token: '${{ secrets.NPM }}' }";
    for (on, rest, expected) in [
        ("push", "", ""),
        ("push", passes, "one / ship: secrets.NPM"),
        ("release", passes, ""),
        ("push", "secrets: { token: '${{ secrets.CODECOV_TOKEN }}' }", ""),
        ("push", "secrets: inherit\nwith: { ship: false }", "one / lint: secrets: inherit"),
        (
            "push",
            "permissions: { pages: write }",
            "one / lint: pages: write; one / ship: pages: write",
        ),
    ] {
        assert_eq!(holds(&calling(on, rest), &files, ""), expected, "{on}: {rest}");
    }
    assert_reach(&calling("push", passes), &files, "ship.sh .github/workflows/called.yml !lint.sh");
    assert_reach(&calling("push", passes).replace("./", "$/"), &files, "ship.sh");
    assert_reach(&calling("push", passes), &[], ".github/workflows/called.yml");
}

#[test]
fn the_default_branch_counts_for_pull_requests_only() {
    let steps = "steps:\n- { run: ./a.sh, if: github.event_name == 'push' }\n- run: ./b.sh";
    let exposure =
        Repository::new(&workflow("[push, pull_request]", &format!("{KEY}\n{steps}")), &[])
            .exposure("");
    let hits = |jobs| ["a.sh", "b.sh"].map(|path| exposure.reach(path, jobs).is_some());
    assert_eq!((hits(Jobs::All), hits(Jobs::OfDefaultBranch)), ([true, true], [false, true]));
}

#[test]
fn only_the_checkout_of_the_head_is_in_reach() {
    let steps = "steps:\n- uses: actions/checkout@v4\n\
        - { uses: actions/checkout@v4, with: { ref: '${{ github.head_ref }}', path: pr } }\n\
        - { uses: actions/checkout@v4, with: { repository: acme/tools, path: pr/tools } }\n\
        - run: ./trusted.sh; pr/a.sh; pr/tools/b.sh";
    let text = workflow("pull_request_target", &format!("{KEY}\n{steps}"));
    assert_reach(
        &text,
        &[("trusted.sh", "cd pr; ./c.sh")],
        "a.sh c.sh !trusted.sh !pr/a.sh !tools/b.sh !b.sh",
    );
}
