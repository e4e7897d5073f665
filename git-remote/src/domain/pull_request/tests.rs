use pack_review::{Oid, Report};
use serde_json::{Value, json};

use super::*;
use crate::domain::PushId;

/// Each commit is a hex digit, and `-` is none.
fn id(digit: char) -> Option<Oid> {
    digit.to_string().repeat(40).parse().ok()
}

/// A push such as `force fix 31 2`: the action, the branch, the new commits from the tip down and
/// then their parent, and the dropped commits. Each new commit has a warning that says its digit.
fn report(push: &str, default_tip: char) -> Report {
    let words = Vec::from_iter(push.split(' '));
    let (name, chain) = (format!("refs/heads/{}", words[1]), Vec::from_iter(words[2].chars()));
    let commit = |it, parent| json!({ "id": id(it), "parents": [id(parent)], "author": "", "time": 0, "message": "" });
    let evidence = |pair: &[char]| {
        json!({ "sign": "new-package", "path": null, "commit": id(pair[0]), "text": pair[0], "chain": [],
            "lines": [], "unreadable": false })
    };
    let warning = json!({ "rule": "r", "effect": "allow", "ref": name, "paths": [], "message": "",
        "evidence": Value::from_iter(chain.windows(2).map(evidence)) });
    let mut report = json!(Report::default());
    report["updates"] = json!([{ "ref": name, "new": id(chain[0]), "action": words[0] }]);
    report["commits"] = chain.windows(2).map(|pair| commit(pair[0], pair[1])).collect();
    report["dropped"] = words.get(3).unwrap_or(&"").chars().map(|it| commit(it, '0')).collect();
    report["warnings"] = Value::from_iter((chain.len() > 1).then_some(warning));
    report["default_tip"] = json!(id(default_tip));
    serde_json::from_value(report).unwrap()
}

#[test]
fn the_warnings_are_those_of_the_commits_that_the_branch_would_merge() {
    // The pushes are newest first, and the pull request is from `fix`.
    for (case, pushes, base, default_tip, expected) in [
        ("several pushes", "update fix 32, create fix 210", None, '0', "321"),
        ("a person's commit between", "update fix 3a, create fix 10", None, '0', "31"),
        ("an amended commit", "force fix 31 2, create fix 210", None, '0', "31"),
        ("a rebase", "force fix 43a 21, create fix 210", None, 'a', "43"),
        ("another branch's commits", "create fix 2, create other 3210", None, '0', "21"),
        ("unrelated work", "create fix 20, create other 10", None, '0', "2"),
        ("an earlier branch of that name", "create fix 20, create fix 10", None, '0', "2"),
        ("work that is merged", "update fix 32, create fix 210", None, '2', "3"),
        ("a stacked branch", "create fix 21, create other 10", Some("other"), '0', "2"),
        ("another base than main", "create fix 21, update main 10", Some("next"), '1', "21"),
    ] {
        let reports = Vec::from_iter(pushes.split(", ").map(|push| report(push, default_tip)));
        let tip = reports[0].updates[0].new.unwrap();
        let mut work = BranchWork::new("refs/heads/fix", tip, base, Some("refs/heads/main"));
        reports.iter().for_each(|report| work.add(&PushId::random(), report, false));
        let items = work.warnings().into_iter().flat_map(|it| it.items);
        assert_eq!(String::from_iter(items.map(|(text, _)| text)), expected, "{case}");
    }
}

#[test]
fn an_undone_push_gives_no_warning() {
    let mut work = BranchWork::new("refs/heads/fix", id('1').unwrap(), None, None);
    work.add(&PushId::random(), &report("update fix 21", '0'), true);
    assert!(work.warnings().is_empty());
}

fn warning(reason: &str, items: &[&str]) -> Warning {
    let items = items.iter().map(|item| (item.to_string(), PushId::random())).collect();
    Warning { rule: "r".into(), reason: reason.into(), items, unlisted: 0 }
}

#[test]
fn text_from_a_push_stays_in_one_code_span() {
    for (sent, shown) in [
        ("@acme/team <img> [a](b)", "- ` @acme/team <img> [a](b) ` ("),
        ("a` @acme ``", "- ` a' @acme '' ` ("),
        ("a\n\n# b\r\u{202e}", r"- ` a\n\n# b\r\u{202e} ` ("),
        ("Fixes #1, closes: a/b#2", r#"- ` "Fixes" #1, "closes": a/b#2 ` ("#),
        ("resolve https://example.com/a/b/issues/3", r#"- ` "resolve" https:"#),
        ("fix the #1 test", "- ` fix the #1 test ` ("),
    ] {
        let body = body(&[warning("It is new.", &[sent])], None).unwrap();
        assert!(body.contains(shown) && body.contains("` r `: It is new.\n"), "{body}");
    }
    assert!(body(&[warning("Ask @a <!--", &[])], None).unwrap().contains(": ` Ask @a <!-- `\n"));
}

#[test]
fn the_warnings_come_first_and_whole_in_a_body_that_github_takes() {
    let long = "é".repeat(5000);
    let warnings = Vec::from_iter((0..30).map(|_| warning(&long, &[long.as_str(); 50])));
    let alone = body(&warnings, None).unwrap();
    assert!(alone.ends_with("- and 49 more\n\nAnd 10 more rules.\n"), "{alone}");
    let both = body(&warnings, Some(format!("<!--{}", "é".repeat(70_000)))).unwrap();
    assert!(both.starts_with(&format!("{alone}\n---\n\n<!--é")));
    assert_eq!(both.chars().count(), 65_536);
    assert_eq!(body(&[], Some("Own".into())).as_deref(), Some("Own"));
}

#[test]
fn an_edit_keeps_every_warning_once() {
    let (old, found) = (vec![warning("Old.", &["a", "b"])], vec![warning("Old.", &["c", "b"])]);
    let all = joined(old.clone(), found.clone());
    assert_eq!(String::from_iter(all[0].items.iter().map(|it| &*it.0)), "abc");
    assert!(joined(all.clone(), found) == all && joined(all.clone(), Vec::new()) == all);

    let description = body(&old, Some("Own\n".into())).unwrap();
    for sent in [&description, &description.replace('\n', "\r\n"), "Own\n"] {
        assert_eq!(without_warnings(&old, sent), "Own\n");
    }
    assert_eq!(without_warnings(&old, body(&old, None).unwrap().trim()), "");
}
