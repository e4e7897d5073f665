use std::fs;

use super::*;

const EVERY_KEY: &str = r##"
extends = "hardened"
mode = "observe"
branches = ["agent/**", "@default"]
tags = []
git_notes = ["ai"]
protected = ["@default", "release/**"]
hold_for = "90m"
require_signed_push = true
require_signed_commits = true
creator_may_approve = false
[limits]
commits = 1
paths = 2
file_size = 1001
pack_size = "5MB"
pushes_per_minute = 3
pushes_per_day = 4
lfs_file_size = "1 gib"
lfs_bytes_per_day = 0
[ci]
default_token = "write"
harmless_secrets = ["A_*"]
gated_environments = ["prod"]
[rules.all]
effect = "ask"
reason = "With \"quotes\",\na line break, \\, \u001B, \U0001F512 and é"
reviewers = ["dba"]
approvals = 2
slack_channel = "#db"
branches = ["a"]
tags = ["b"]
git_notes = ["c"]
actions = ["force"]
protected = true
own = false
paths = ["c/**"]
link_paths = ["d"]
submodule_paths = []
except_paths = ["c/*.md"]
larger_than = "1KiB"
binary = false
added_text = '\bDROP\s'
secret = true
finds = ["ci-reach"]
message = "^a'"
except_message = 'b$'
authors = ["*@example.com"]
except_authors = ["ci@example.com"]
over = { commits = 5 }
"##;

fn load(files: &[(&str, &str)]) -> Result<(Policy, Vec<Diagnostic>), PolicyError> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("sub")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    Policy::load(folder.path().join(files[0].0).to_str().unwrap())
}

#[test]
fn the_stored_form_reads_back_unchanged() {
    let presets = ["open", "guarded", "hardened"].map(|name| Policy::preset(name).unwrap());
    for policy in presets.iter().chain([&Policy::parse(EVERY_KEY).unwrap()]) {
        let stored = policy.to_toml();
        let (again, warnings) = load(&[("a.toml", &stored)]).unwrap();
        assert!(!stored.contains("extends"));
        assert_eq!(
            (again.to_toml(), again.limits, again.hold_for),
            (stored, policy.limits, policy.hold_for)
        );
        assert!(warnings.iter().all(|warning| warning.message.contains("`all`")), "{warnings:?}");
    }
}

/// Stored policies are compared as text, so this text can never change.
#[test]
fn the_stored_form_is_stable_to_the_byte() {
    let stored = include_str!("stored.toml").replace("\r\n", "\n");
    assert_eq!(Policy::parse(&stored).unwrap().to_toml(), stored);
}

#[test]
fn the_stored_form_keeps_every_key() {
    let written: toml::Table = EVERY_KEY.parse().unwrap();
    let stored: toml::Table = Policy::parse(EVERY_KEY).unwrap().to_toml().parse().unwrap();
    assert_eq!(stored["rules"]["all"], written["rules"]["all"]);
    for key in written
        .keys()
        .filter(|key| !["extends", "hold_for", "limits", "rules"].contains(&key.as_str()))
    {
        assert_eq!(stored[key], written[key]);
    }
}

#[test]
fn a_file_as_people_type_it_reads_like_a_clean_one() {
    let clean = "extends = 'guarded'\nmode = 'observe'\nhold_for = '30m'\nbranches = ['@default', 'a/**']\n\
        [rules.x]\neffect = 'ask'\npaths = ['db/**', 'a.sql']\nauthors = ['*@example.com']";
    let typed = "\u{feff}extends = ' Guarded'\r\nmode = 'OBSERVE '\r\nhold_for = '30M'\r\n\
        branches = ['@Default', 'refs/heads/a/']\r\n[rules.x]\r\neffect = 'Ask'\r\npaths = ['/db/', ' ./a.sql']\r\n\
        authors = ['@example.com']";
    assert_eq!(Policy::parse(typed).unwrap().to_toml(), Policy::parse(clean).unwrap().to_toml());
}

#[test]
fn errors_name_the_line_and_the_fix() {
    let cases = [
        ("brances = []", "line 2: unknown key `brances`; did you mean `branches`?"),
        ("mode = 'observ'", "did you mean `observe`?"),
        ("mode = observe", "line 2: not valid TOML"),
        ("mode\u{a0}= 'observe'", "mode\\u{a0}="),
        ("[rules.tags]\nmessage = 'a\u{a0}b'", "no-break"),
        ("[rules.tags]\nexcept_message = ''", "would match everything"),
        ("branches = 'main'", "must be a list"),
        ("branches = ['a, b']", "one glob in each string"),
        ("branches = ['refs/tags/v1']", "short names"),
        ("protected = ['@main']", "only special name"),
        ("lfs = 'no'", "`lfs` must be true or false, without quotes"),
        ("mode = 1", "`mode` must be text in quotes"),
        ("rules = 1", "`rules` must be a table of keys and values"),
        ("[limits]\npaths = '1'", "`paths` must be a whole number"),
        ("[limits]\nother = 1", "unknown key `other`; expected one of: commits, paths, file_size,"),
        ("[rules.tags]\nlfs = true", "line 3: `lfs` belongs at the top"),
        ("[rules.tags]\nover = [1, 2]", "`over` must be a table of keys and values"),
        ("[rules.tags]\nover = { path = 1 }", "unknown key `path`; did you mean `paths`?"),
        ("[rules.tags]\nreviewers = [\n'a',\n' ']", "line 5: `reviewers` must be text that is not"),
        ("hold_for = 72", "such as \"30m\""),
        ("[limits]\nfile_size = 'big'", "line 3: `file_size` must be a size"),
        ("[limits]\ncommits = -1", "whole number"),
        ("[limits]\nmode = 'observe'", "belongs at the top"),
        ("[rules.workflow]\nreviewers = ['a']", "did you mean `workflows`?"),
        ("[rules.CI_config]\neffect = 'allow'", "did you mean `ci-config`?"),
        ("[rules.'a b']\neffect = 'ask'", "rule name"),
        ("[rules.tags]\napprovals = 0", "from 1 to 100"),
        ("[rules.tags]\nbranches = ['@default']", "protected = true"),
        (
            "[rules.tags]\npaths = [\n'a',\n'db\\x']",
            "line 5: the pattern \"db\\\\x\" has a backslash",
        ),
        ("[rules.tags]\npaths = ['**.sql']", "must stand alone"),
        ("[rules.tags]\npaths = ['!a']", "except_paths"),
        ("[rules.tags]\npaths = ['../a']", "never matches"),
        ("[rules.tags]\npaths = ['[a']", "not a valid pattern"),
        ("[rules.tags]\nadded_text = '('", "unclosed group"),
        ("[rules.tags]\nmessage = \"\\bWIP\"", "single quotes"),
        ("[rules.tags]\nauthors = ['example.com']", "*@example.com"),
        ("[rules.tags]\nover = {}", "needs `paths`"),
        ("[rules.secrets]\neffect = 'warn'", "line 2: `secrets` cannot warn"),
        ("[rules.tags]\nfinds = ['install-hooks']", "did you mean `install-hook`?"),
        ("[rules.tags]\nfinds = 'ci-reach'", "must be a list"),
        ("[ci]\ndefault_token = 'admin'", "expected one of: read, write"),
        ("[ci]\nharmless_secret = []", "did you mean `harmless_secrets`?"),
        ("[ci]\nlfs = true", "belongs at the top"),
        ("[rules.hidden_text]\neffect = 'allow'", "did you mean `hidden-text`?"),
        ("[rules.secrets]\nsecret = false", "can only be true"),
        (
            "[rules.secrets]\neffect = 'ask'",
            "line 2: `secrets` can only ask with `hold_at = \"gateway\"`",
        ),
    ];
    for (text, words) in cases {
        let error = Policy::parse(&format!("extends = 'guarded'\n{text}")).unwrap_err().to_string();
        assert!(error.contains(words), "{text}: {error}");
    }
    assert!(
        Policy::parse("extends = 'Cargo.toml'").unwrap_err().to_string().contains("only a preset")
    );
    assert!(Policy::load("gaurded").unwrap_err().to_string().contains("did you mean `guarded`?"));
}

#[test]
fn lint_warns_of_what_is_probably_not_meant() {
    let cases = [
        ("protected = ['release/**']", "lacks \"@default\""),
        ("[rules.docs]\neffect = 'allow'\npaths = ['docs/**']", "does nothing"),
        ("[rules.dependencies]\nreviewers = ['a']", "does nothing"),
        ("[rules.workflows]\neffect = 'allow'\npaths = ['a.yml']", "use `except_paths`"),
        ("[rules.secrets]\neffect = 'allow'", "credentials reach the forge"),
        ("[rules.workflow]\neffect = 'deny'", "every push; did you mean `workflows`?"),
        ("[rules.tags]\neffect = 'deny'\nreviewers = ['a']", "never asked"),
        ("[rules.new-packages]\nreviewers = ['a']", "only warns"),
        ("[rules.ci-reach]\nfinds = []", "can never fire"),
        ("[rules.ci-reach]\neffect = 'ask'\npaths = ['a/**']", "replaces the preset's rule"),
        ("[ci]\nharmless_secrets = ['*']", "matches every secret"),
        (
            "[ci]\n[rules.ci-reach]\neffect = 'allow'\n[rules.ci-runs-project]\neffect = 'allow'",
            "`[ci]` does nothing",
        ),
        ("[rules.tags]\nactions = ['update']", "can never fire"),
        ("[rules.notes-rewrite]\nown = true", "can never fire"),
        ("[rules.a]\neffect = 'ask'\npaths = []", "can never fire"),
        ("[rules.a]\neffect = 'ask'\npaths = ['*.sql']", "\"**/*.sql\""),
        ("[rules.a]\neffect = 'ask'\npaths = ['db/migrations']", "\"db/migrations/**\""),
        (
            "[rules.a]\neffect = 'ask'\npaths = ['a/**']\nbranches = ['staging']",
            "by way of another branch",
        ),
    ];
    for (text, words) in cases {
        let (_, warnings) = load(&[("a.toml", &format!("extends = 'guarded'\n{text}"))]).unwrap();
        assert!(
            matches!(&warnings[..], [it] if it.message.contains(words) && it.line >= Some(2)),
            "{text}: {warnings:?}"
        );
    }
}

#[test]
fn a_file_that_extends_nothing_keeps_the_secrets_rule() {
    let (policy, warnings) = load(&[("a.toml", "lfs = false")]).unwrap();
    assert_eq!(
        Vec::from_iter(policy.rules().map(|(name, rule)| (name, rule.effect))),
        [(SECRETS, Effect::Deny)]
    );
    assert!(warnings[0].message.contains("extends = \"guarded\""));
    assert!(Policy::parse("# Nothing").unwrap_err().to_string().contains("is empty"));
}

#[test]
fn extends_is_relative_to_the_file_and_bounded() {
    let (policy, _) = load(&[
        ("a.toml", "extends = 'sub/b.toml'\n[rules.tags]\napprovals = 2"),
        ("sub/b.toml", "extends = 'c.toml'\n[rules.tags]\nreviewers = ['b']"),
        ("sub/c.toml", "extends = 'guarded'\n[rules.tags]\nreviewers = ['c']"),
    ])
    .unwrap();
    let rule = policy.rule("tags").unwrap();
    assert_eq!(
        (rule.effect, rule.approvals, &rule.reviewers[..]),
        (Effect::Ask, 2, &["b".to_owned()][..])
    );

    let error = |files: &[(&str, &str)]| load(files).unwrap_err().to_string();
    assert!(
        error(&[("a", "extends = 'sub/b'"), ("sub/b", "extends = '../a'")])
            .contains("extending itself")
    );
    assert!(error(&[("a", "\nextends = 'gone.toml'")]).contains("a:2: the policy file"));
    let chain = Vec::from_iter((0..20).map(|n| (n.to_string(), format!("extends = '{}'", n + 1))));
    assert!(
        error(&Vec::from_iter(chain.iter().map(|(a, b)| (a.as_str(), b.as_str()))))
            .contains("more than 16 files")
    );
}

#[test]
fn where_a_mission_may_push() {
    let policy = Policy::parse("branches = ['agent/*', '@default']\ntags = ['v*']").unwrap();
    let cases = [
        ("refs/heads/agent/a", true),
        ("refs/heads/agent/a/b", false),
        ("refs/heads/Agent/a", false),
        ("refs/heads/trunk", true),
        ("refs/heads/@default", false),
        ("refs/tags/v1", true),
        ("refs/tags/trunk", false),
        ("refs/notes/v1", false),
    ];
    for (name, allowed) in cases {
        assert_eq!(policy.may_push(name, Some("trunk")), allowed, "{name}");
    }
    assert!(policy.is_protected("first", None) && !policy.is_protected("first", Some("trunk")));
    let notes = Policy::parse("git_notes = [' refs/notes/ai']").unwrap();
    assert!(notes.may_push("refs/notes/ai", None) && !notes.may_push("refs/notes/commits", None));
    let read_only = Policy::parse("extends = 'open'\nbranches = []").unwrap();
    assert!(!read_only.may_push("refs/notes/ai", None));
    assert!(!read_only.may_write() && !read_only.may_push("refs/tags/v1", None));
}

#[test]
fn pasted_text_is_linted_by_its_own_line_numbers() {
    let pasted = "\u{feff}\r\n\r\nextends = 'guarded'\r\nhold_for = '1M'\r\n";
    let (policy, warnings) = Policy::parse_and_lint(pasted).unwrap();
    assert_eq!(policy.hold_for.as_secs(), 60);
    assert!(
        matches!(&warnings[..], [it] if it.line == Some(4) && it.message.contains("`months`")),
        "{warnings:?}"
    );
    assert_eq!(Policy::parse_and_lint(&pasted.replace("1M", "1Month")).unwrap().1, []);
}

#[test]
fn a_policy_guards_nothing_if_only_secrets_can_stop_a_push() {
    for (text, guards_nothing) in [
        ("lfs = false", true),
        ("extends = 'hardened'\nmode = 'observe'", true),
        ("[rules.a]\neffect = 'deny'\npaths = []", true),
        ("[rules.a]\neffect = 'deny'\npaths = ['/a']", false),
        ("extends = 'open'", false),
        ("branches = []", false),
    ] {
        assert_eq!(Policy::parse(text).unwrap().guards_nothing(), guards_nothing, "{text}");
    }
}

#[test]
fn the_names_in_the_ci_table_match_as_at_github() {
    let text = "[ci]\nharmless_secrets = [' secrets.Sonar_* ']\ngated_environments = ['Prod/*']";
    let ci = Policy::parse(text).unwrap().ci;
    assert!(
        ci.is_harmless("SONAR_TOKEN") && !ci.is_harmless("AWS_KEY") && ci.is_gated("prod/eu/1")
    );
    assert!(Policy::preset("hardened").unwrap().ci.is_harmless("CODECOV_TOKEN"));
}

#[test]
fn a_files_own_rule_keeps_its_meaning_under_the_name_of_a_rule_about_signs() {
    let rule = |name: &str, table: &str| {
        let policy =
            Policy::parse(&format!("extends = 'guarded'\n[rules.{name}]\n{table}")).unwrap();
        Policy::parse(&policy.to_toml()).unwrap().rule(name).unwrap().when.finds.is_some()
    };
    let own = "effect = 'deny'\npaths = ['hooks/**']";
    assert!(
        !rule("install-hooks", own) && !rule("install_hooks", own) && !rule("Hidden-Text", own)
    );
    assert!(rule("install-hooks", "effect = 'deny'\nexcept_paths = ['a/**']"));
    assert!(rule("install-hooks", "paths = ['web/**']"));
}

#[test]
fn a_stored_policy_gains_the_rules_of_its_own_preset_and_keeps_the_rest() {
    for name in ["open", "guarded", "hardened"] {
        let text = format!("extends = '{name}'\nhold_for = '1h'\n[rules.workflows]\napprovals = 2");
        let (whole, mut stored) = (Policy::parse(&text).unwrap(), Policy::parse(&text).unwrap());
        stored.rules.retain(|_, rule| rule.when.finds.is_none());
        stored.ci = Default::default();
        let additions = Policy::parse(&stored.to_toml()).unwrap().preset_additions().unwrap();
        assert_eq!((additions.preset, additions.rules.len()), (name, 7));
        assert_eq!(additions.policy.to_toml(), whole.to_toml());
        assert!(whole.preset_additions().is_none());
    }
    assert!(
        Policy::parse("[rules.workflows]\neffect = 'ask'").unwrap().preset_additions().is_none()
    );
}

#[test]
fn a_stored_rule_gains_the_presets_paths_unless_its_author_chose_them() {
    let additions = |paths: &str| {
        let text = format!("extends = 'guarded'\n[rules.workflows]\npaths = [{paths}]");
        Policy::parse(&text).unwrap().preset_additions()
    };
    let earlier = additions("'.github/workflows/**', '.github/actions/**'").unwrap();
    assert_eq!(earlier.rules, ["workflows"]);
    assert_eq!(earlier.policy.to_toml(), Policy::preset("guarded").unwrap().to_toml());
    assert!(additions("'.github/workflows/**'").is_none());
}

#[test]
fn a_stored_rule_gains_the_folders_of_gitea_and_forgejo() {
    let links = "['.github', '.github/workflows', '.github/actions']";
    let text = format!(
        "extends = 'open'\n[rules.workflows]\nlink_paths = {links}\nsubmodule_paths = {links}\n\
         paths = ['.github/workflows/**', '.github/actions/**', '**/action.{{yml,yaml}}']"
    );
    let stored = Policy::parse(&Policy::parse(&text).unwrap().to_toml()).unwrap();
    assert!(!stored.to_toml().contains("forgejo}/actions"));
    let additions = stored.preset_additions().unwrap();
    assert_eq!(additions.rules, ["workflows"]);
    assert_eq!(additions.policy.to_toml(), Policy::preset("open").unwrap().to_toml());
}
