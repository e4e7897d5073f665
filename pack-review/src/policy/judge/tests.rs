use super::*;
use crate::{
    Action, Entry, Update,
    facts::{ChangeFacts, Content},
};

const FILE: u32 = 0o100644;
const LINK: u32 = 0o120000;
const SUBMODULE: u32 = 0o160000;

fn id(number: usize) -> Oid {
    format!("{number:040x}").parse().unwrap()
}

/// A new branch with one commit for each path, mode and content. Commit ids count from `first`.
fn push_from(first: usize, files: &[(&[u8], u32, usize)]) -> Facts {
    let mut facts = Facts::default();
    for (number, &(path, mode, blob)) in (first..).zip(files) {
        let change = Change {
            path: path.into(),
            commit: Some(id(number)),
            old: None,
            new: Some(Entry { mode, id: id(blob) }),
        };
        facts.changes.push(ChangeFacts {
            change,
            content: Some(Content::default()),
            hits: Vec::new(),
        });
        facts.commits.push(CommitFacts {
            id: id(number),
            matched: BTreeSet::new(),
            signed: false,
            message: 0,
            secrets: Vec::new(),
        });
    }
    let all = Vec::from_iter(0..files.len() as u32);
    let update = Update {
        name: "refs/heads/a".into(),
        old: None,
        new: Some(id(first)),
        action: Action::Create,
    };
    facts.refs.push(RefFacts {
        update,
        protected: false,
        own: false,
        commits: all.clone(),
        changes: all,
        hits: Vec::new(),
        secrets: Vec::new(),
    });
    facts
}

fn push(paths: &[&str]) -> Facts {
    push_from(1, &Vec::from_iter(paths.iter().map(|path| (path.as_bytes(), FILE, 1))))
}

fn policy(text: &str) -> Policy {
    Policy::parse(&format!("extends = 'guarded'\n{text}")).unwrap()
}

fn fired(policy: &Policy, facts: &Facts) -> String {
    Vec::from_iter(policy.judge(facts).findings.into_iter().map(|finding| finding.rule)).join(" ")
}

fn secret() -> Secret {
    Secret {
        kind: "kind".into(),
        commit: id(1),
        path: None,
        line: 1,
        masked: String::new(),
        fingerprint: String::new(),
    }
}

#[test]
fn the_presets_catch_disguises_and_pass_everyday_files() {
    #[rustfmt::skip]
    let cases: &[(&str, u32, &[&[u8]])] = &[
        ("workflows", FILE, &[b".GitHub/Workflows/a.yml", b".github/workflows/\xff\n.yml", ".github/action\u{17f}/a/b".as_bytes()]),
        ("workflows", FILE, &[b"action.yml", b"tools/setup/Action.yaml"]),
        ("repo-control", FILE, &[b".github/secret_scanning.yml", b".github/chainguard/release.sts.yaml"]),
        ("workflows", LINK, &[b".github", b".github/workflows"]),
        ("ci-config workflows", FILE, &[b".gitea/workflows/a/b.yml", b".Forgejo/workflows/README"]),
        ("workflows", FILE, &[b".gitea/actions/a/run.sh"]),
        ("ci-config workflows", LINK, &[b".gitea", b".forgejo", b".gitea/workflows"]),
        ("workflows", LINK, &[b".forgejo/actions"]),
        ("dependencies workflows", SUBMODULE, &[b".github/actions"]),
        ("ci-config dependencies workflows", SUBMODULE, &[b".gitea", b".forgejo/workflows"]),
        ("", FILE, &[b".gitea/issue_template.md", b"docs/.gitea/workflows/a.yml"]),
        ("ci-config", FILE, &[b".gitlab-ci.yml", b"a/Jenkinsfile", b"renovate.json5", b".github/dependabot.yaml"]),
        ("repo-control", FILE, &[b"docs/CODEOWNERS", b"a\nb/.gitattributes", b".husky/pre-push", b"lefthook.yml"]),
        ("agent-config", FILE, &[b"a/b/agents.md", b"\xff/.claude/settings.json", b".vscode/tasks.json", b".mcp.json"]),
        ("agent-config", LINK, &[b".claude", b"a/.cursor", b".vscode", b"AGENTS.md"]),
        ("dependencies", FILE, &[b"a/Cargo.lock", b"requirements-dev.txt", b".npmrc", b"Dockerfile"]),
        ("dependencies", SUBMODULE, &[b"vendor/a"]),
        ("", FILE, &[b"README.md", b"src/agents.rs", b".gitignore", b".github/ISSUE_TEMPLATE/a.md", b"docs/workflows/a.yml", b"transaction.yml"]),
        ("", LINK, &[b"docs/latest"]),
    ];
    let hardened = Policy::preset("hardened").unwrap();
    for &(rules, mode, paths) in cases {
        for path in paths {
            let fired = fired(&hardened, &push_from(1, &[(path, mode, 1)]));
            assert_eq!(
                BTreeSet::from_iter(fired.split(' ')),
                BTreeSet::from_iter(rules.split(' ')),
                "{}",
                path.escape_ascii()
            );
        }
    }
}

#[test]
fn the_presets_judge_each_kind_of_ref_update() {
    use {Action::*, Effect::*};
    let cases = [
        ("heads/main", Update, true, false, "protected-update", [Allow, Ask, Deny]),
        ("heads/main", Force, true, true, "protected-rewrite", [Ask, Deny, Deny]),
        ("heads/a", Update, false, false, "", [Allow, Allow, Allow]),
        ("heads/a", Force, false, true, "own-rewrite", [Allow, Allow, Ask]),
        ("heads/a", Delete, false, false, "foreign-rewrite", [Ask, Ask, Deny]),
        ("tags/v1", Create, false, false, "tags", [Allow, Ask, Deny]),
        ("tags/v1", Force, false, false, "tag-rewrite", [Ask, Ask, Deny]),
        ("notes/ai", Update, false, false, "", [Allow, Allow, Allow]),
        ("notes/ai", Force, false, false, "notes-rewrite", [Ask, Ask, Deny]),
    ];
    let presets = ["open", "guarded", "hardened"].map(|name| Policy::preset(name).unwrap());
    for (name, action, protected, own, rule, verdicts) in cases {
        let mut facts = push(&[]);
        let pushed = &mut facts.refs[0];
        (pushed.update.name, pushed.update.action, pushed.protected, pushed.own) =
            (format!("refs/{name}"), action, protected, own);
        pushed.update.old = (action != Create).then(|| id(9));
        assert_eq!(
            presets.each_ref().map(|preset| preset.judge(&facts).verdict),
            verdicts,
            "{name} {action:?}"
        );
        assert_eq!(fired(&presets[2], &facts), rule);
    }
}

#[test]
fn a_large_push_is_measured_by_its_new_commits_and_flags_nothing() {
    let paths = Vec::from_iter((0..301).map(|n| n.to_string()));
    let mut facts = push(&Vec::from_iter(paths.iter().map(String::as_str)));
    let judgement = policy("").judge(&facts);
    assert!(
        judgement.findings[0]
            .message
            .ends_with("301 paths, more than 300. It brings 301 new commits, more than 250.")
    );
    assert_eq!(judgement.flagged, [0_u32; 0]);
    facts.refs[0].commits.truncate(250);
    facts.changes[300].change.commit = None;
    assert_eq!(fired(&policy(""), &facts), "");
}

#[test]
fn each_ref_is_judged_by_its_own_changes() {
    let mut facts = push(&["a", "AGENTS.md", "docs/AGENTS.md"]);
    facts.refs.extend(push(&["a"]).refs);
    facts.refs[1].update.name = "refs/heads/clean".into();
    let judgement = policy("[rules.agent-config]\nexcept_paths = ['docs/**']").judge(&facts);
    assert!(
        matches!(&judgement.findings[..], [it] if it.name == "refs/heads/a" && it.paths.len() == 1)
    );
    assert_eq!((judgement.flagged, judgement.vouched.len()), (vec![1], 1));
}

#[test]
fn content_conditions_must_hold_for_one_change() {
    let policy = policy(
        "[rules.a]\neffect = 'ask'\npaths = ['*.sql']\nadded_text = 'DROP$'\nlarger_than = 10\nbinary = false",
    );
    assert!(
        !policy.wants_added_text(&b"a.txt"[..].into())
            && policy.wants_added_text(&b"A.SQL"[..].into())
    );
    for (line, size, binary, rules) in [
        ("DROP\r\n", 11, false, "a"),
        ("DROP", 10, false, ""),
        ("DROP", 11, true, ""),
        ("a", 11, false, ""),
    ] {
        let mut facts = push(&["a.sql"]);
        let mut content = Content { size, binary, ..Content::default() };
        policy.match_added(&facts.changes[0].change.path, line.as_bytes(), &mut content.matched);
        facts.changes[0].content = Some(content);
        assert_eq!(fired(&policy, &facts), rules, "{line} {size} {binary}");
    }
}

#[test]
fn commit_conditions_and_paths_must_meet_in_one_commit() {
    let policy = policy(
        "[rules.a]\neffect = 'ask'\npaths = ['db/**']\nexcept_authors = ['*@example.com']\nexcept_message = '^db:'",
    );
    assert!(
        policy.match_commit(b"dba@EXAMPLE.com", b"x").is_empty()
            && policy.match_commit(b"a@b", b"db: x").is_empty()
    );
    let mut facts = push(&["a", "db/a"]);
    facts.commits[0].matched = policy.match_commit(b"dba@example.com.invalid", b"x");
    assert_eq!(fired(&policy, &facts), "");
    facts.commits[1].matched = facts.commits[0].matched.clone();
    let judgement = policy.judge(&facts);
    assert_eq!(
        (&judgement.findings[0].commits[..], &judgement.vouched["refs/heads/a"]),
        (&[id(2)][..], &None)
    );
}

#[test]
fn only_secrets_block_while_observing() {
    let policy = policy("mode = 'observe'\nrequire_signed_commits = true");
    let judgement = policy.judge(&push(&["AGENTS.md"]));
    assert_eq!(
        Vec::from_iter(judgement.findings.iter().map(|it| (&*it.rule, it.observed))),
        [(SIGNED_COMMITS, true), ("agent-config", true)]
    );
    assert_eq!(judgement.verdict, Effect::Allow);
    let places: [fn(&mut Facts) -> &mut Vec<Secret>; 3] = [
        |facts| &mut facts.refs[0].secrets,
        |facts| &mut facts.commits[0].secrets,
        |facts| &mut facts.changes[0].content.as_mut().unwrap().secrets,
    ];
    for place in places {
        let mut facts = push(&["a"]);
        facts.commits[0].signed = true;
        place(&mut facts).push(secret());
        let judgement = policy.judge(&facts);
        assert_eq!(
            (judgement.verdict, &judgement.findings[0].secrets[..]),
            (Effect::Deny, &[secret()][..])
        );
    }
}

#[test]
fn an_approval_covers_a_rebase_and_nothing_else() {
    let vouched = |facts: &Facts| policy("").judge(facts).vouched.remove("refs/heads/a").unwrap();
    let path = &b"AGENTS.md"[..];
    let approved = vouched(&push_from(1, &[(path, FILE, 1), (path, FILE, 2)])).unwrap();
    assert_eq!(
        vouched(&push_from(50, &[(path, FILE, 1), (b"a", FILE, 9), (path, FILE, 2)])).unwrap(),
        approved
    );

    let mut other_start = push_from(1, &[(path, FILE, 1), (path, FILE, 2)]);
    other_start.changes[0].change.old = Some(Entry { mode: FILE, id: id(7) });
    let others = [
        other_start,
        push_from(1, &[(path, FILE, 1)]),
        push_from(1, &[(path, FILE, 2), (path, FILE, 1)]),
        push_from(1, &[(path, FILE, 1), (path, LINK, 2)]),
        push_from(1, &[(b"a/AGENTS.md", FILE, 1), (b"a/AGENTS.md", FILE, 2)]),
    ];
    others
        .iter()
        .for_each(|facts| assert!(vouched(facts).unwrap().is_disjoint(&approved), "{facts:?}"));

    let mut protected = push(&["AGENTS.md"]);
    protected.refs[0].protected = true;
    assert_eq!(vouched(&protected), None);
}

#[test]
fn only_an_enforced_ask_needs_an_approval() {
    let refs_to_approve = |text| policy(text).judge(&push(&["AGENTS.md"])).vouched.len();
    assert_eq!(refs_to_approve(""), 1);
    assert_eq!(refs_to_approve("mode = 'observe'"), 0);
    assert_eq!(refs_to_approve("[rules.agent-config]\neffect = 'deny'"), 0);
}

#[test]
fn a_rule_about_commits_alone_fires_on_the_commits_that_match() {
    let policy = policy("[rules.wip]\neffect = 'deny'\nmessage = '^WIP'");
    let mut facts = push(&["a", "b"]);
    assert_eq!(fired(&policy, &facts), "");
    facts.commits[1].matched = policy.match_commit(b"a@b", b"WIP: b");
    let findings = policy.judge(&facts).findings;
    assert!(
        matches!(&findings[..], [it] if it.rule == "wip" && it.commits == [id(2)]),
        "{findings:?}"
    );
}

#[test]
fn past_the_bound_one_digest_covers_the_content_of_every_path() {
    let policy = Policy::parse("[rules.all]\neffect = 'ask'\npaths = ['**']").unwrap();
    let digests = |count: usize, last_blob: usize| {
        let paths = Vec::from_iter((0..count).map(|n| n.to_string()));
        let mut files = Vec::from_iter(paths.iter().map(|path| (path.as_bytes(), FILE, 1)));
        files[count - 1].2 = last_blob;
        policy.judge(&push_from(1, &files)).vouched.remove("refs/heads/a").unwrap().unwrap()
    };
    assert_eq!(digests(coverage::MAX_DIGESTS, 1).len(), coverage::MAX_DIGESTS);
    let combined = digests(coverage::MAX_DIGESTS + 1, 1);
    assert_eq!(combined.len(), 1);
    assert!(combined.is_disjoint(&digests(coverage::MAX_DIGESTS + 1, 2)));
}
