use pack_review::{Command, Effect::Deny, Report};
use serde_json::json;

use super::*;
use crate::domain::push::checks::*;

fn command(name: &str, old: char, new: char) -> Vec<Command> {
    vec![Command { name: format!("refs/{name}"), old: id(old), new: id(new) }]
}

/// The refusal's lines, or nothing.
fn words(outcome: Result<(), Refusal>) -> String {
    outcome.err().map(|why| [vec![why.reason], why.messages].concat().join(" ")).unwrap_or_default()
}

/// A report of the commits 2, 3 and 4 on top of 1, pushed to `main`, with one denial that has these further fields.
fn denied(more: serde_json::Value) -> Report {
    let commit = |this, parent| json!({ "id": id(this), "parents": [id(parent)], "author": "", "time": 0, "message": "" });
    let mut finding = json!({ "rule": "r", "effect": "deny", "ref": "refs/heads/main", "paths": [], "message": "" });
    finding.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
    let mut report = Report::default();
    report.updates =
        vec![moving("refs/heads/other", '1', '1'), moving("refs/heads/main", '1', '4')];
    report.commits =
        serde_json::from_value(json!([commit('4', '3'), commit('3', '2'), commit('2', '1')]))
            .unwrap();
    report.findings = vec![serde_json::from_value(finding).unwrap()];
    report
}

#[test]
fn each_check_of_a_ref_passes_what_is_right_and_names_what_is_wrong() {
    let (listed, scanner) = (refs("refs/heads/main=1 refs/heads/a/b=2"), Scanner::builtin());
    let agent = |settings| facts(settings, "").agent;
    let (limited, read_only) =
        (agent("branches = ['agent/**']\ntags = ['v*']"), agent("branches = []\ntags = ['v*']"));
    let secret = token::generate(token::KEY_PREFIX);
    let policy = Policy::preset("guarded").unwrap();
    let reviewed_with = |default: &str| {
        let summary =
            Summary { default_branch: Some(format!("refs/heads/{default}")), ..Summary::default() };
        let refs = Refs { head: Some("refs/heads/a".to_owned()), ..Refs::default() };
        check_default_branch(&policy, &Push { summary, ..held(&[]) }, &refs)
    };
    for (outcome, expected) in [
        (check_name(&scanner, "refs/heads/a"), ""),
        (check_name(&scanner, "refs/tags/a"), ""),
        (check_name(&scanner, "refs/notes/a"), ""),
        (check_name(&scanner, "refs/replace/a"), "Push only branches and tags"),
        (check_name(&scanner, &format!("refs/heads/{secret}")), "holds a secret"),
        (check_one_branch(&command("heads/a", '-', '1')), ""),
        (check_one_branch(&command("heads/a", '1', '-')), "has 0"),
        (check_one_branch(&command("tags/a", '-', '1')), "has 0"),
        (check_old_ids(&command("heads/main", '1', '3'), &listed), ""),
        (check_old_ids(&command("heads/main", '2', '3'), &listed), "is now at 1111"),
        (check_old_ids(&command("heads/gone", '-', '-'), &listed), ""),
        (check_name_conflicts(&command("heads/ab", '-', '1'), &listed), ""),
        (check_name_conflicts(&command("heads/a", '-', '1'), &listed), "beside refs/heads/a/b"),
        (
            check_name_conflicts(&command("heads/main/x", '-', '1'), &listed),
            "beside refs/heads/main.",
        ),
        (check_scope(&limited, &command("heads/agent/x", '-', '1'), &listed), ""),
        (
            check_scope(&limited, &command("heads/fix/x", '-', '1'), &listed),
            "origin 1111111111:refs/heads/agent/x",
        ),
        (check_scope(&limited, &command("tags/x", '-', '1'), &listed), "Allowed tags: v*"),
        (check_scope(&read_only, &command("tags/x", '-', '1'), &listed), "may not push tags"),
        (
            check_scope(&agent("tags = []"), &command("tags/x", '-', '1'), &listed),
            "may not push tags",
        ),
        (reviewed_with("a"), ""),
        (reviewed_with("b"), "a has become the default branch"),
        (check_default_branch(&policy, &held(&[]), &listed), ""),
        (Err(denial(&denied(json!({})))), "forbids this push (r)"),
    ] {
        let words = words(outcome);
        assert!(
            words.contains(expected) && words.is_empty() == expected.is_empty(),
            "{expected}: {words}"
        );
    }
    assert_eq!(
        [listed.default_branch(), refs("").default_branch()],
        [Some("refs/heads/main"), None]
    );
}

#[test]
fn only_the_name_of_a_file_that_a_commit_adds_is_checked_for_a_secret() {
    let (secret, entry) = (
        token::generate(token::KEY_PREFIX),
        Some(pack_review::Entry { mode: 0, id: id('1').unwrap() }),
    );
    for (path, old, commit, passes) in [
        ("a", None, '2', true),
        (&*secret, entry, '2', true),
        (&secret, None, '-', true),
        (&secret, None, '2', false),
    ] {
        let mut report = Report::default();
        report.files = vec![pack_review::Change {
            path: path.as_bytes().into(),
            commit: id(commit),
            old,
            new: entry,
        }];
        assert_eq!(check_file_names(&Scanner::builtin(), &report).is_ok(), passes);
    }
}

#[test]
fn a_branch_that_a_rule_stops_whatever_it_holds_is_offered_another() {
    let (agent, listed) =
        (facts("branches = ['main', 'agent/*']", "").agent, refs("refs/heads/main=1"));
    let (mut report, mut summary) = (denied(json!({})), Summary::default());
    assert_eq!(propose_other_branch(&agent, &listed, &report, "x"), None);
    report.remedy.stopped_refs.push(report.updates[1].name.clone());
    let other = propose_other_branch(&agent, &listed, &report, "x").unwrap();
    assert_eq!((&*other.name, &other.instead_of), ("refs/heads/agent/x", &report.updates[1].name));
    summary.take_from(&report);
    assert_eq!(summary.base, id('1'));
}

#[test]
fn a_denied_merge_is_rewritten_from_the_merged_commit_unless_the_ref_must_fast_forward() {
    for (action, base) in [(Action::Create, '9'), (Action::Update, '2')] {
        let (mut report, mut summary) = (denied(json!({})), Summary::default());
        report.updates[1].action = action;
        let bases = ['2', '9'].map(|commit| json!({ "commit": id(commit) }));
        let rewrite = json!({
            "ref": report.updates[1].name, "tip": id('4'), "bases": bases, "left_out": [],
            "needs_message": false, "tag_needs_message": false,
        });
        report.remedy.rewrites.push(serde_json::from_value(rewrite).unwrap());
        summary.take_from(&report);
        assert_eq!(summary.base, id(base));
    }
}

#[test]
fn the_view_takes_its_paths_dropped_commits_and_secrets_from_the_report() {
    let secret = json!({ "kind": "key", "commit": id('2'), "path": "a", "line": 7, "masked": "k…", "fingerprint": "f" });
    let mut report = denied(json!({ "secrets": [secret] }));
    report.dropped = report.commits.split_off(1);
    let path = "a".as_bytes().into();
    report.files = vec![pack_review::Change { path, commit: None, old: None, new: None }];
    let view = PushView::new(&held(&[]), &Urls::new(""), start()).with_report(&report);
    assert_eq!((view.commits.len(), view.dropped.len(), view.paths.len()), (1, 2, 1));
    assert_eq!(
        view.findings[0].secrets[0].to_string(),
        "commit 2222222222, a:7: key k… (fingerprint f)"
    );
}

#[test]
fn a_shortened_report_keeps_a_finding_of_every_rule() {
    let mut report = denied(json!({ "paths": ["a", "b", "c"] }));
    let other = pack_review::Finding::new("other", Deny, String::new(), String::new());
    report.findings = [vec![report.findings[0].clone(); 60], vec![other]].concat();
    let mut push = held(&[]);
    push.summary.take_from(&report);
    assert_eq!((push.summary.findings.len(), push.summary.commit_count), (51, 3));
    summary::shorten_report(&mut report, 2);
    let view = PushView::new(&push, &Urls::new(""), start()).with_report(&report);
    let listed = view.findings.iter().map(|it| (it.rule.as_str(), it.paths.len(), it.path_count));
    assert_eq!(
        (Vec::from_iter(listed), view.commits.len()),
        (vec![("r", 2, 3), ("r", 2, 3), ("other", 0, 0)], 2)
    );
}
