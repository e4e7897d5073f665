use pack_review::Report;
use serde_json::{Value, json};

use crate::domain::push::{
    Summary,
    summary::{ShortFinding, shorten_report},
    view::{Finding, Listed},
};

/// A finding with this many items of evidence and notes, each about a file of its own.
fn finding(rule: &str, evidence: usize, notes: usize, text: &str) -> pack_review::Finding {
    let line = json!({ "path": "ci.yml", "number": 7, "text": text });
    let item = |n| {
        json!({ "sign": "ci-reach", "path": format!("f{n}"), "commit": null, "text": text, "chain": [],
            "lines": [line, line], "unreadable": false })
    };
    let note = |n| json!({ "path": format!("f{}", 2 - n % 3), "risky": n == 0, "text": text });
    let message = if evidence > 0 { format!("Why. {text}") } else { "Why.".to_owned() };
    let finding = json!({ "rule": rule, "effect": "ask", "ref": "r", "paths": ["f0", "f1", "f2"], "message": message,
        "evidence": Value::from_iter((0..evidence).map(item)), "evidence_count": evidence,
        "notes": Value::from_iter((0..notes).map(note)) });
    serde_json::from_value(finding).unwrap()
}

#[test]
fn a_finding_lists_a_few_items_and_counts_the_rest() {
    for (evidence, notes, text, expected) in [
        (0, 0, "", "f0|f1|and 1 more"),
        (0, 2, "It is.", "f2|  risky: It is.|f0|and 1 more|and 1 more note"),
        (1, 0, "f0 runs.", "f0 runs.|  ci.yml:7: f0 runs."),
        (3, 1, "It is.", "f0: It is.|  ci.yml:7: It is.|and 2 more|f2|  risky: It is."),
    ] {
        let shown = Finding::from(ShortFinding::whole(&finding("r", evidence, notes, text)));
        let lines = shown.details(Listed { paths: 2, sentences: 1, lines: 1 });
        assert_eq!((shown.reason(), &*lines.join("|")), ("Why.", expected));
    }
}

#[test]
fn evidence_and_notes_leave_a_summary_and_a_refusals_report_small() {
    let bytes = |data: Value| data.to_string().len();
    let mut report = Report::default();
    let many = (0..60).map(|n| finding(&format!("r{}", n % 4), 100, 100, &"x".repeat(300)));
    report.findings = many.collect();
    report.warnings.clone_from(&report.findings);
    let mut summary = Summary::default();
    summary.take_from(&report);
    assert!(bytes(json!(summary)) < 64 << 10);
    summary.shorten();
    assert!(bytes(json!(summary)) < 24 << 10);
    let ShortFinding { finding, note_count, .. } = &summary.warnings[3];
    assert_eq!((summary.warning_count, finding.evidence_count, *note_count), (60, 100, 100));
    shorten_report(&mut report, 1);
    assert!(bytes(json!(report)) < 24 << 10);
}
