use pack_review::{Change, Effect, Entry, FileDiff, Finding, Hunk, LineKind, Report, Scanner};

use super::*;

/// Each version is a hex digit, and `-` is no file.
fn change(path: &str, old: char, new: char) -> Change {
    let entry = |digit: char| {
        Some(Entry { mode: 0o100_644, id: digit.to_string().repeat(40).parse().ok()? })
    };
    Change { path: path.as_bytes().into(), commit: None, old: entry(old), new: entry(new) }
}

fn shown(line: &[u8], spans: &[Span]) -> String {
    let text = |range: &std::ops::Range<usize>| str::from_utf8(&line[range.clone()]).unwrap();
    let part = |span: &Span| match span {
        Span::Same(range) => text(range).to_owned(),
        Span::Edited(range) => format!("[{}]", text(range)),
        Span::Folded(_) => "…".to_owned(),
    };
    spans.iter().map(part).collect()
}

#[test]
fn every_edit_of_a_long_line_stays_in_view_and_the_rest_is_folded() {
    let filler = String::from_iter((0..3000).map(|n| format!("é{n} ")));
    let old = format!("{filler}one {filler}two {filler}");
    let new = format!("{filler}ONE {filler}TWO {filler}");
    let lines = [
        (LineKind::Context, filler.as_bytes()),
        (LineKind::Removed, old.as_bytes()),
        (LineKind::Added, b"a short line"),
        (LineKind::Added, new.as_bytes()),
        (LineKind::Added, filler.as_bytes()),
    ];
    let [Some(context), Some(before), None, Some(after), None] = &spans(&lines)[..] else {
        panic!()
    };
    assert_eq!(shown(filler.as_bytes(), context).matches('…').count(), 1);
    for (line, spans, edits) in
        [(&old, before, ["[one ]", "[two ]"]), (&new, after, ["[ONE ]", "[TWO ]"])]
    {
        let text = shown(line.as_bytes(), spans);
        assert!(text.len() < 500 && edits.iter().all(|edit| text.contains(edit)), "{text}");
    }
}

#[test]
fn an_edit_inside_one_long_word_is_found() {
    let [old, new] = ["é", "è"].map(|odd| format!("{0}{odd}{0}", "A".repeat(45_000)));
    let all = spans(&[(LineKind::Removed, old.as_bytes()), (LineKind::Added, new.as_bytes())]);
    let text = shown(new.as_bytes(), all[1].as_ref().unwrap());
    assert!(text.len() < 300 && text.contains("A[è]A"), "{text}");
}

#[test]
fn the_spans_of_any_two_lines_cover_them_and_hide_no_difference() {
    let words: [&[u8]; 7] = [b"a", b"bb ", b";", "é".as_bytes(), b"\xE9", b"\x80", &[b'x'; 150]];
    let mut state = 1_usize;
    let mut below = |bound: usize| {
        state = (state * 48_271) % 0x7FFF_FFFF;
        state % bound
    };
    for _ in 0..200 {
        let old = Vec::from_iter((0..200).map(|_| words[below(words.len())]));
        let mut new = old.clone();
        for _ in 0..below(5) {
            let at = below(new.len() - 2);
            new.splice(at..at + below(3), vec![words[below(words.len())]; below(3)]);
        }
        let lines = [old.concat(), new.concat()];
        let all = spans(&[(LineKind::Removed, &lines[0]), (LineKind::Added, &lines[1])]);
        let unedited = [0, 1].map(|side| {
            let (mut at, mut same) = (0, Vec::<u8>::new());
            for span in all[side].as_ref().unwrap() {
                let (Span::Same(range) | Span::Folded(range) | Span::Edited(range)) = span;
                assert_eq!(std::mem::replace(&mut at, range.end), range.start);
                same.extend(
                    lines[side][range.clone()].iter().filter(|_| !matches!(span, Span::Edited(_))),
                );
            }
            assert_eq!(at, lines[side].len());
            same
        });
        assert_eq!(unedited[0], unedited[1]);
    }
}

#[test]
fn flagged_files_are_ordered_by_effect_then_content_then_kind_then_rarity() {
    let expected =
        ["z/denied", "y/risky", ".github/workflows/a.yml", "x/rare", "a/1", "a/2", "0/observed"];
    let mut report = Report::default();
    report.files = expected.map(|path| change(path, '1', '2')).into();
    report.flagged.clone_from(&report.files);
    for (effect, paths, observed) in [
        (Effect::Deny, &expected[..1], false),
        (Effect::Ask, &[expected[1], expected[2], expected[4], expected[5]][..], false),
        (Effect::Ask, &expected[3..4], false),
        (Effect::Deny, &expected[6..], true),
    ] {
        let mut finding = Finding::new("rule", effect, String::new(), String::new());
        finding.paths = paths.iter().map(|path| path.as_bytes().into()).collect();
        finding.observed = observed;
        report.findings.push(finding);
    }
    let outline = Outline::recorded(&report).ranked(&report, &[change("y/risky", '1', '2')]);
    assert_eq!(
        Vec::from_iter(outline.flagged().iter().map(|it| it.change.path.to_string())),
        expected
    );
}

#[test]
fn of_a_file_that_no_ref_ends_up_with_a_risky_version_is_unfolded() {
    let mut report = Report::default();
    report.files = vec![change("a", '1', '1')];
    report.flagged = vec![change("a", '1', '2'), change("a", '2', '3'), change("a", '3', '1')];
    let outline = Outline::of_push(&report, &[]).ranked(&report, &report.flagged[1..2]);
    let [file] = outline.flagged() else { panic!("{outline:?}") };
    assert_eq!((&file.role, &file.change), (&Role::InPassing, &report.flagged[1]));
    assert!(file.versions.iter().map(|it| &it.change).eq([&report.flagged[0], &report.flagged[2]]));
}

#[test]
fn a_files_kind_is_named_on_either_side() {
    for (old, new, expected) in [
        (0o100_644, 0o100_644, None),
        (0o120_000, 0, Some("symbolic link")),
        (0, 0o160_000, Some("submodule")),
        (0o120_000, 0o100_644, Some("symbolic link → plain file")),
        (0o100_644, 0o100_755, Some("plain file → executable")),
    ] {
        let plain = change("a", '1', '2');
        let [old, new] =
            [old, new].map(|mode| plain.old.filter(|_| mode > 0).map(|it| Entry { mode, ..it }));
        let file = File::new(&Change { old, new, ..plain }, Role::Recorded, false);
        assert_eq!(file.kind().as_deref(), expected);
    }
}

#[test]
fn bytes_that_are_not_utf8_stay_distinct_in_a_patch() {
    let (old, new) = (b"caf\xE9\n".to_vec(), b"caf\xE8\n".to_vec());
    let lines = vec![(LineKind::Removed, old.clone()), (LineKind::Added, new.clone())];
    let diff = FileDiff::Text { old, new, hunks: vec![Hunk { old_start: 1, new_start: 1, lines }] };
    let file = File::new(&change("a", '1', '2'), Role::Recorded, false);
    let patch = Content::new(file, Ok(diff), &Scanner::builtin()).patch(&[]);
    assert_eq!(
        (patch.text.as_str(), patch.escaped),
        ("@@ -1,1 +1,1 @@\n-caf\\xE9\n+caf\\xE8\n", true)
    );
}
