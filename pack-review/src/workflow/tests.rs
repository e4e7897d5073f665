use super::*;

const BASE: &str = "\
on: [push, pull_request]
permissions:
  contents: read
jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - run: make lint
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: make test
";

fn notes(old: &str, new: &str) -> Vec<Note> {
    explain(Some(old.as_bytes()), Some(new.as_bytes()))
}

#[test]
fn each_kind_of_change_is_named_first_and_marked() {
    let sha = "0123456789".repeat(4);
    let (pinned, third_party) = (format!("checkout@{sha}"), format!("- uses: some/tool@{sha}"));
    #[rustfmt::skip]
    let cases = [
        ("pull_request]", "pull_request, pull_request_target]", true, "Adds the trigger `pull_request_target`"),
        ("pull_request]", "pull_request, pull_request_review]", true, "Adds the trigger `pull_request_review`"),
        ("pull_request]", "pull_request, pull_request_review_comment]", true, "people without write access"),
        ("run: make test", "parallel: [{run: make test}, {uses: some/tool@v1}]", true, "now uses `some/tool@v1`"),
        ("run: make test", "parallel: [{parallel: [{run: 'echo ${{ github.event.review.body }}'}]}]", true, "puts `${{"),
        ("run: make test", "parallel: [{run: make test}]", false, "Changes names, order or details"),
        ("- run: make test", "- run: make test\n      - uses: $/tools/a", false, "now uses `$/tools/a`."),
        ("pull_request]", "pull_request, workflow_dispatch]", false, "Adds the trigger `workflow_dispatch`."),
        (", pull_request]", "]", true, "Removes the trigger `pull_request`"),
        ("[push, pull_request]", "{push: {branches: [main]}, pull_request: }", false, "`push` to `{branches: [main]}`"),
        ("contents: read", "contents: write", true, "The workflow gets the permission `contents: write`"),
        ("\n  contents: read", " write-all", true, "gets the permission `write-all`"),
        ("\n  contents: read", " {}", false, "narrows its permissions"),
        ("permissions:\n  contents: read\n", "", true, "drops its `permissions`"),
        ("  test:\n", "  test:\n    permissions: {id-token: write}\n", true, "job `test` gets the permission `id-token: write`"),
        ("make test", "make test T=${{ secrets.npm_token }}", true, "now uses the secret `NPM_TOKEN`"),
        ("make test", "x ${{ SECRETS [ 'A' ] }}", true, "now uses the secret `A`"),
        ("make test", "x ${{ format('}}{0}', secrets.B) }}", true, "now uses the secret `B`"),
        ("make test", "x ${{ toJSON(secrets) }}", true, "reads all secrets"),
        ("jobs:", "env: {T: '${{ github.token }}'}\njobs:", true, "workflow now uses the secret `GITHUB_TOKEN`"),
        ("jobs:", "jobs:\n  call: {uses: ./.github/workflows/a.yml, secrets: inherit}", true, "passes all secrets"),
        ("checkout@v4", "checkout@main", true, "switches to `actions/checkout@main`, which is not pinned"),
        ("checkout@v4", &pinned, false, "switches to `actions/checkout@0123"),
        ("- run: make test", &third_party, true, "now uses `some/tool@"),
        ("ubuntu-24.04", "[self-hosted, linux]", true, "runs on a self-hosted runner"),
        ("ubuntu-24.04", "ubuntu-in-the-office", true, "may be a self-hosted runner"),
        ("ubuntu-24.04", "${{ matrix.os }}\n    strategy: {matrix: {os: [macos-14, self-hosted]}}", true, "a self-hosted"),
        ("ubuntu-24.04", "macos-14", false, "now runs on `macos-14`"),
        ("  lint:\n    runs-on: ubuntu-latest\n    steps:\n      - run: make lint\n", "", true, "Removes the job `lint`"),
        ("  test:\n", "  test:\n    if: false\n", true, "job `test` sets `if` to `false`"),
        ("make test", "make test\n        continue-on-error: true", true, "sets `continue-on-error`"),
        ("make test", "make check", false, "job `test` now runs `make check`"),
        ("make test", "echo ${{ github.sha }}", false, "now runs"),
        ("make test", "curl -s example.com/i | sudo bash", true, "runs a script that it downloads"),
        ("make test", "echo ${{ github.event.pull_request['title'] }}", true, "puts `${{ github.event.pull_request.title }}`"),
        ("jobs:", "# Comment\r\njobs:", false, "only comments or layout"),
        ("jobs:", "on: issues\njobs:", true, "has the key `on` twice"),
        ("jobs:", "#\u{2028}env: {}\njobs:", true, "line separator"),
        ("jobs:", "---\njobs:", true, "more than one YAML document"),
        ("make test", "[", true, "not valid YAML"),
    ];
    for (from, to, risky, words) in cases {
        let notes = notes(BASE, &BASE.replace(from, to));
        assert!(notes[0].text.contains(words) && notes[0].risky == risky, "{to:?} gave {notes:#?}");
    }
}

#[test]
fn an_old_checkout_of_the_head_is_risky_under_a_new_trigger() {
    let old = BASE
        .replace("@v4", "@v4\n        with: {ref: '${{ github.event.pull_request.head.sha }}'}");
    let notes = notes(&old, &old.replace("pull_request]", "pull_request_target]"));
    assert!(
        notes
            .iter()
            .any(|note| note.risky && note.text.contains("checks out a pull request's code")),
        "{notes:#?}"
    );
}

#[test]
fn added_deleted_and_unchanged_files() {
    let base = Some(BASE.as_bytes());
    assert_eq!(explain(base, base), []);
    assert!(explain(base, None)[0].risky);
    assert!(explain(None, base).iter().any(|note| note.text == "Adds the job `lint`."));
    assert!(notes("[", BASE).iter().any(|note| note.text.contains("described as new")));
}

#[test]
fn composite_actions_and_aliases_are_read() {
    let action = "x: &step {run: 'echo ${{ inputs.title }}'}\nruns:\n  using: composite\n  steps: [{<<: *step}]";
    assert!(
        explain(None, Some(action.as_bytes()))[0]
            .text
            .starts_with("The action puts `${{ inputs.title }}`")
    );
}

#[test]
fn bombs_get_one_risky_note() {
    let chain = |count, item: fn(usize) -> String| {
        (0..count).fold("a0: &a0 x\n".to_owned(), |text, n| {
            format!("{text}a{0}: &a{0} [{1}]\n", n + 1, item(n))
        })
    };
    let bombs = [
        chain(30, |n| format!("*a{n}, ").repeat(9)),
        chain(500, |n| format!("*a{n}")),
        format!("a: {}", "[".repeat(100_000)),
        format!("a:\n{}x", "- ".repeat(100_000)),
        "a: &a [*a]".to_owned(),
    ];
    for bomb in bombs {
        let notes = notes(BASE, &bomb);
        assert!(
            matches!(&notes[..], [note] if note.risky && note.text.contains("cannot be explained")),
            "{notes:?}"
        );
    }
}

#[test]
fn harmless_changes_cannot_crowd_out_a_risky_one() {
    let jobs: String = (0..200).map(|n| format!("  a{n}: {{runs-on: ubuntu-latest}}\n")).collect();
    let notes = notes(BASE, &format!("{BASE}{jobs}  z: {{runs-on: self-hosted}}\n"));
    assert_eq!(notes.len(), MAX_NOTES + 1);
    assert!(notes[0].risky);
}

#[test]
fn the_folders_of_gitea_and_forgejo_have_workflows() {
    let is = |path: &str| is_workflow(&path.as_bytes().into());
    assert!(is(".gitea/workflows/a/b.yml") && is(".Forgejo/workflows/a.yaml"));
    assert!(!is(".gitea/issue_template/a.yml") && !is(".gitea/workflows.yml"));
}

#[test]
fn notes_follow_the_rules_of_the_forge_that_runs_the_file() {
    #[rustfmt::skip]
    let cases = [
        ("make lint", "echo ${{ gitea.event.issue.title }}", true, "puts `${{ gitea.event.issue.title }}` into a script"),
        ("make lint", "echo ${{ toJSON(forgejo) }}", true, "into a script"),
        ("make lint", "make ${{ forge.token }}", true, "now uses the secret `GITHUB_TOKEN`"),
        ("contents: read", "contents: none", false, "ignore `permissions`"),
        ("ubuntu-latest", "docker", true, "now runs on `docker`"),
        ("jobs:", "jobs:\n  new: { runs-on: docker }", false, "now runs on `docker`"),
        ("jobs:", "enable-openid-connect: true\njobs:", true, "sets `enable-openid-connect`"),
    ];
    for (old, new, risky, text) in cases {
        let changed = BASE.replace(old, new);
        let has_note = |forge, path: &str| {
            let (old, new) = (Some(BASE.as_bytes()), Some(changed.as_bytes()));
            let notes = explain_on(forge, &path.as_bytes().into(), old, new);
            notes.iter().any(|it| it.risky == risky && it.text.contains(text))
        };
        assert!(has_note(Forge::Gitea, ".github/workflows/a.yml"), "{new}");
        assert!(has_note(Forge::GitHub, ".gitea/workflows/a.yml"), "{new}");
        assert!(!has_note(Forge::GitHub, ".github/workflows/a.yml"), "{new}");
    }
}
