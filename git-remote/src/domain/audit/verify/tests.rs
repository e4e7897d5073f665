use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};

use super::*;
use crate::domain::audit::Actor;

/// Entries 1 and 2, a checkpoint, entries 3 and 4, and the final checkpoint.
fn export(key: &Ed25519KeyPair, third_action: &str) -> Vec<String> {
    let (mut lines, mut previous) = (Vec::new(), String::new());
    for (seq, action) in (1..).zip(["one", "two", third_action, "four"]) {
        let entry = Entry { seq, ..Entry::new(Actor::Gateway, action) };
        previous = entry.hash_after(&previous);
        lines.push(Line::Entry(Entry { hash: previous.clone(), ..entry }));
        if seq % 2 == 0 {
            lines.push(Line::Checkpoint(Checkpoint::sign(
                key,
                seq,
                previous.clone(),
                Time::from_millis(0),
                seq == 4,
            )));
        }
    }
    lines.iter().map(|line| serde_json::to_string(line).unwrap()).collect()
}

fn verify(input: &[u8], trusted: &[PublicKey], accepted: &[i64]) -> Result<Verified, Fault> {
    let mut verifier = Verifier::new(trusted, accepted);
    verifier.read(input)?;
    verifier.finish(false)
}

fn check(lines: &[String], trusted: &[PublicKey]) -> Result<Verified, Fault> {
    verify(lines.join("\n").as_bytes(), trusted, &[])
}

#[test]
fn each_kind_of_tampering_is_named() {
    type Tamper = fn(&mut Vec<String>);
    let key = Ed25519KeyPair::generate().unwrap();
    let cases: [(Tamper, i64, &str); 10] = [
        (|lines| lines[3] = lines[3].replace("three", "3"), 3, "Entry 3 was edited"),
        (|lines| lines[3] = lines[3].replacen('{', "{\"more\":1,", 1), 3, "unknown field"),
        (|lines| lines[3] = lines[3].replacen('{', "{\"action\":\"3\",", 1), 3, "duplicate"),
        (|lines| drop(lines.remove(0)), 1, "Entry 1 is missing"),
        (|lines| drop(lines.remove(4)), 4, "Entry 4 is missing"),
        (|lines| lines.swap(3, 4), 3, "Entry 3 is missing"),
        (|lines| lines.truncate(3), 3, "cut off after entry 2"),
        (|lines| lines[5].truncate(40), 5, "cut off after entry 4"),
        (|lines| lines[2] = lines[2].replace("false", "true"), 1, "false signature"),
        (|lines| lines.push(lines[0].clone()), 5, "after the final checkpoint"),
    ];
    for (tamper, entry, words) in cases {
        let mut lines = export(&key, "three");
        tamper(&mut lines);
        let fault = check(&lines, &[]).unwrap_err();
        assert!(fault.entry == entry && fault.message.contains(words), "{words}: {fault:?}");
    }
}

#[test]
fn a_rewritten_chain_needs_a_new_signature_which_a_trusted_key_exposes() {
    let [key, other] = [(); 2].map(|()| Ed25519KeyPair::generate().unwrap());
    let mut lines = export(&key, "three");
    lines[3..5].clone_from_slice(&export(&key, "forged")[3..5]);
    assert!(check(&lines, &[]).unwrap_err().message.contains("rewritten at or after entry 3"));

    let forged = export(&other, "forged");
    assert!(!check(&forged, &[]).unwrap().trusted);
    let message = check(&forged, &[PublicKey::of(&key)]).unwrap_err().message;
    let signer = hex::encode(other.public_key());
    assert!(message.contains(&format!("signed by {signer}, which is not a key")), "{message}");
}

#[test]
fn a_divergence_passes_only_if_its_own_number_is_accepted() {
    let text = export(&Ed25519KeyPair::generate().unwrap(), DIVERGED).join("\n");
    let passes = |accepted| verify(text.as_bytes(), &[], &[accepted]).is_ok();
    assert_eq!([2, 3].map(passes), [false, true]);
}

#[test]
fn a_line_that_is_not_text_is_named_with_the_entry_that_was_due() {
    let signed = export(&Ed25519KeyPair::generate().unwrap(), "three")[..3].join("\n");
    let fault = verify(&[signed.as_bytes(), b"\n\xff"].concat()[..], &[], &[]).unwrap_err();
    assert_eq!((fault.line, fault.entry), (4, 3));
}

#[test]
fn crlf_a_byte_order_mark_and_blank_lines_change_nothing() {
    let key = Ed25519KeyPair::generate().unwrap();
    let text = format!("\u{feff}{}\r\n\r\n", export(&key, "three").join("\r\n"));
    assert_eq!(verify(text.as_bytes(), &[PublicKey::of(&key)], &[]).unwrap().entries, 4);
}

/// A log of nine entries, from which files are cut.
struct Log {
    key: Ed25519KeyPair,
    entries: Vec<Entry>,
}

impl Log {
    fn new(action: &str) -> Self {
        let mut entries = Vec::<Entry>::new();
        for seq in 1..=9 {
            let entry = Entry { seq, ..Entry::new(Actor::Gateway, action) };
            let hash = entry.hash_after(entries.last().map_or("", |last| &last.hash));
            entries.push(Entry { hash, ..entry });
        }
        Self { key: Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap(), entries }
    }

    /// An archive of these entries, or an export if `last` is the newest entry.
    fn file(&self, first: i64, last: i64) -> String {
        let (at, hash) = (Time::from_millis(0), |seq| self.entries[seq as usize - 1].hash.clone());
        let boundary =
            |seq, is_final| Line::Boundary(Boundary::sign(&self.key, seq, hash(seq), at, is_final));
        let end = match last {
            9 => Line::Checkpoint(Checkpoint::sign(&self.key, last, hash(last), at, true)),
            _ => boundary(last, true),
        };
        let entries = self.entries[first as usize - 1..last as usize].iter().cloned();
        let start = (first > 1).then(|| boundary(first - 1, false));
        let lines = start.into_iter().chain(entries.map(Line::Entry)).chain([end]);
        lines.map(|line| serde_json::to_string(&line).unwrap() + "\n").collect()
    }
}

/// Checks the files one by one, and again joined into one, which must come to the same.
fn together(files: &[String], is_partial: bool) -> Result<(i64, i64, bool), String> {
    let run = |files: &[String]| {
        let mut verifier = Verifier::new(&[], &[]);
        let read = files.iter().try_for_each(|file| verifier.read(file.as_bytes()));
        let log = read.and_then(|()| verifier.finish(is_partial));
        log.map(|log| (log.first, log.last, log.is_archive)).map_err(|fault| fault.message)
    };
    assert_eq!(run(files).ok(), run(&[files.concat()]).ok());
    run(files)
}

#[test]
fn archives_and_the_rest_verify_alone_in_sequence_and_with_an_overlap() {
    let log = Log::new("act");
    let check = |ranges: &[(i64, i64)], is_partial| {
        together(&Vec::from_iter(ranges.iter().map(|it| log.file(it.0, it.1))), is_partial)
    };
    assert_eq!(check(&[(4, 6)], false), Ok((4, 6, true)));
    assert_eq!(check(&[(7, 9)], false), Ok((7, 9, false)));
    assert_eq!(check(&[(1, 3), (4, 6)], false), Ok((1, 6, true)));
    assert_eq!(check(&[(1, 3), (4, 6), (7, 9)], false), Ok((1, 9, false)));
    assert_eq!(check(&[(1, 3), (1, 3), (1, 6), (4, 9)], false), Ok((1, 9, false)));
    assert_eq!(check(&[(4, 6), (7, 9)], true), Ok((4, 9, false)));
    for (ranges, words) in [
        (&[(1, 3), (7, 9)][..], "Entries 4 to 6 are missing"),
        (&[(4, 6), (7, 9)], "Entries 1 to 3 are missing"),
        (&[(4, 6), (1, 3), (7, 9)], "out of order"),
        (&[(1, 6), (1, 3)], "out of order"),
        (&[(1, 9), (1, 3)], "after the final checkpoint"),
    ] {
        let message = check(ranges, false).unwrap_err();
        assert!(message.contains(words), "{ranges:?}: {message}");
    }
}

#[test]
fn a_file_of_another_log_or_with_a_changed_boundary_is_found() {
    let (log, other) = (Log::new("act"), Log::new("other"));
    let (archive, rest) = (log.file(1, 3), log.file(4, 9));
    let (start, headless) = rest.split_once('\n').unwrap();
    let (unfinished, end) = archive.trim_end().rsplit_once('\n').unwrap();
    let checkpoint =
        Checkpoint::sign(&log.key, 3, log.entries[2].hash.clone(), log.entries[2].at, false);
    let checkpoint = serde_json::to_string(&Line::Checkpoint(checkpoint)).unwrap();
    let starting_with = |line: &str| vec![format!("{line}\n{headless}")];
    for (files, words) in [
        (vec![archive.clone(), other.file(4, 9)], "another log"),
        (vec![archive.clone(), other.file(2, 9)], "another log"),
        (vec![archive.clone(), headless.into()], "Entry 1 is missing"),
        (vec![format!("{unfinished}\n"), rest.clone()], "cut off after entry 3"),
        (vec![archive.clone(), format!("{start}\n")], "cut off after entry 3"),
        (starting_with(&start.replace("\"seq\":3", "\"seq\":2")), "false signature"),
        (starting_with(&checkpoint), "Entry 1 is missing"),
        (starting_with(&checkpoint.replace("checkpoint", "boundary")), "false signature"),
        (starting_with(end), "Entry 1 is missing"),
        (vec![format!("{start}\n{end}\n")], "no whole entry"),
    ] {
        let message = together(&files, false).unwrap_err();
        assert!(message.contains(words), "{words}: {message}");
    }
}

#[test]
fn what_a_gateway_took_on_trust_must_be_signed_by_a_given_key_and_agree_with_the_archive() {
    let (log, rewritten) = (Log::new("act"), Log::new("rewritten"));
    let (own, at) = (Ed25519KeyPair::generate().unwrap(), Time::from_millis(0));
    let hash = |log: &Log, seq: i64| log.entries[seq as usize - 1].hash.clone();
    // An archive of entries 1 to 5, and an export whose one entry is about entry 3.
    let files = |signed_in: &Log, start_seq| {
        let last_signed = Checkpoint::sign(&own, 3, hash(signed_in, 3), at, false);
        let start = |seq| Boundary::sign(&log.key, seq, hash(&log, seq), at, false);
        let detail = serde_json::json!({ "last_signed": last_signed, "start": start(start_seq) });
        let entry = Entry { seq: 6, ..Entry::new(Actor::Gateway, UNCHECKED).detail(detail) };
        let hash = entry.hash_after(&hash(&log, 5));
        let end = Line::Checkpoint(Checkpoint::sign(&own, 6, hash.clone(), at, true));
        let export = [Line::Boundary(start(5)), Line::Entry(Entry { hash, ..entry }), end];
        [vec![log.file(1, 5)], export.map(|it| serde_json::to_string(&it).unwrap()).into()].concat()
    };
    let keys = [&own, &log.key].map(PublicKey::of);
    assert_eq!(check(&files(&log, 5), &keys).unwrap().public_keys.len(), 2);
    assert!(check(&files(&log, 5)[1..], &keys).is_ok());
    for (files, keys, words) in [
        (files(&log, 5), &keys[..1], "not a key that you gave"),
        (files(&rewritten, 5), &keys, "another entry 3"),
        (files(&log, 8), &keys, "another entry 8"),
    ] {
        let message = check(&files, keys).unwrap_err().message;
        assert!(message.contains(words), "{words}: {message}");
    }
}
