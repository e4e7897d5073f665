use std::collections::BTreeMap;

use aws_lc_rs::signature::Ed25519KeyPair;
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use pack_review::{Action, Effect, Oid, Scanner, Update};
use serde_json::{Value, json};

use super::{
    envelope::{decode, message},
    *,
};
use crate::domain::{
    Time, Urls,
    audit::{self, Actor, Checkpoint, Entry, Line, PublicKey},
    push::{Origin, summary::ShortFinding, update},
};

fn pair(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

fn public(seed: u8) -> PublicKey {
    PublicKey::of(&pair(seed))
}

/// `None` for `-`.
fn id(digit: char) -> Option<Oid> {
    digit.to_string().repeat(40).parse().ok()
}

fn moving(name: &str, old: char, new: char) -> Update {
    update(format!("refs/{name}"), id(old), id(new), Action::Update)
}

fn record(updates: Vec<Update>) -> Record {
    let origin = Origin::Undo { by: "admin".parse().unwrap(), undoes: Default::default() };
    let (mission, repository) = ("m".parse().unwrap(), "acme/app".parse().unwrap());
    let push =
        Push::new(mission, Default::default(), repository, 1, origin, &[], Time::from_millis(0));
    let push = Push { id: "p".repeat(16).parse().unwrap(), updates, ..push };
    Record { push, covering: Vec::new(), policy: None, report: Default::default() }
}

fn statement(record: &Record) -> Value {
    let (urls, scanner) = (&Urls::new("https://gateway"), &Scanner::builtin());
    let issuer = Issuer { host: "https://github.com/", urls, scanner, now: Time::from_millis(1) };
    json!(Statement::new(record, &issuer))
}

fn signed(statement: &Value) -> String {
    Envelope::sign(&pair(1), statement.to_string().as_bytes()).to_text()
}

fn sample() -> String {
    signed(&statement(&record(vec![moving("heads/a~?>", '1', '2'), moving("heads/b", '3', '-')])))
}

fn edited(change: impl FnOnce(&mut Value)) -> String {
    let mut envelope = serde_json::from_str(&sample()).unwrap();
    change(&mut envelope);
    envelope.to_string()
}

fn check(receipt: &str) -> Result<Verified, Fault> {
    verify(receipt, &[public(1)])
}

#[test]
fn the_signed_message_is_dsse_s() {
    assert_eq!(message("a/b", "é".as_bytes()), "DSSEv1 3 a/b 2 é".as_bytes());
}

#[test]
fn each_fault_names_its_cause() {
    let (good, mut other) = (sample(), check(&sample()).unwrap().as_signed);
    other["predicate"]["mission"] = json!("other");
    let with = |field: &str, value: Value| {
        let mut statement = other.clone();
        statement[field] = value;
        signed(&statement)
    };
    let forged = BASE64_STANDARD.encode(other.to_string());
    for (receipt, cause, words) in [
        (edited(|it| it["payload"] = json!(forged)), Cause::Edited, "edited after it was signed"),
        (edited(|it| it["payload"] = json!("not base64!")), Cause::Edited, "not base64"),
        (edited(|it| it["signatures"][0]["sig"] = json!("")), Cause::Edited, "edited"),
        (edited(|it| it["signatures"] = json!([{ "sig": "" }])), Cause::Edited, "names no key"),
        (
            edited(|it| it["signatures"] = json!(vec![&it["signatures"][0]; 17])),
            Cause::Edited,
            "limit",
        ),
        (format!("{good}{good}"), Cause::Edited, "not valid JSON"),
        (
            good.replacen('{', &format!("{{\"payload\":\"{forged}\","), 1),
            Cause::NotAReceipt,
            "not a receipt",
        ),
        (format!("{}\n", &good[..100]), Cause::Cut, "cut short"),
        (" \n".to_owned(), Cause::Cut, "empty"),
        ("hello".to_owned(), Cause::NotAReceipt, "not a receipt"),
        (other.to_string(), Cause::NotAReceipt, "not a receipt"),
        (with("predicate", json!({})), Cause::NotAReceipt, "signature is good"),
        (signed(&json!([])), Cause::OtherType, "statement type"),
        (edited(|it| it["signatures"] = json!([])), Cause::Unsigned, "no signature"),
        (edited(|it| it["payloadType"] = json!("text/plain")), Cause::OtherType, "payload type"),
        (with("predicateType", json!("urn:other")), Cause::OtherType, "\"urn:other\""),
    ] {
        let fault = check(&receipt).unwrap_err();
        assert!(fault.cause == cause && fault.message.contains(words), "{words}: {fault:?}");
    }
}

#[test]
fn a_wrong_key_is_told_from_an_edit_and_a_private_one_is_not_printed() {
    let fault = verify(&sample(), &[public(2)]).unwrap_err();
    assert_eq!(fault.cause, Cause::WrongKey);
    assert_eq!([1, 2].map(|seed| fault.message.contains(&public(seed).to_string())), [true, false]);
    assert_eq!(verify(&sample(), &[public(2), public(1)]).unwrap().key, public(1));

    let relabelled = edited(|it| it["signatures"][0]["keyid"] = json!(public(2)));
    assert!(verify(&relabelled, &[public(2)]).is_err());
    assert_eq!(check(&relabelled).unwrap().key, public(1));

    let seed = hex::encode([1; 32]);
    let fault = verify(&sample(), &read_keys(&seed).unwrap()).unwrap_err();
    assert!(fault.cause == Cause::PrivateKey && !fault.message.contains(&seed));
}

#[test]
fn a_receipt_verifies_however_it_was_saved() {
    let pretty = format!("{:#}", serde_json::from_str::<Value>(&sample()).unwrap());
    let url_safe = edited(|it| {
        for place in ["/payload", "/signatures/0/sig"] {
            let text = it.pointer_mut(place).unwrap();
            *text = json!(BASE64_URL_SAFE_NO_PAD.encode(decode(text.as_str().unwrap()).unwrap()));
        }
    });
    assert!(url_safe.replace("in-toto", "").contains(['-', '_']));
    for text in [
        format!("\u{feff} {}\r\n\r\n", pretty.replace('\n', "\r\n")),
        url_safe,
        edited(|it| it["added"] = json!(1)),
        edited(|it| it["signatures"][0]["keyid"] = Value::Null),
    ] {
        assert_eq!(check(&text).unwrap().as_signed, check(&sample()).unwrap().as_signed);
    }
}

#[test]
fn keys_are_read_in_each_form_and_others_are_named() {
    let (key, pem) = (public(1), to_pem(&public(1)));
    for text in [
        pem.replace('\n', " \r\n  "),
        format!("\u{feff}{}\r\n", key.to_string().to_uppercase()),
        json!({ "public_key": key, "pem": pem }).to_string(),
    ] {
        assert_eq!(read_keys(&text).unwrap(), [public(1)], "{text}");
        assert!(is_key_text(&text));
    }
    for both in [pem.clone() + &to_pem(&public(2)), format!("{key},{}", public(2))] {
        assert_eq!(read_keys(&both).unwrap(), [public(1), public(2)]);
    }
    for (text, words) in [
        (pem.replace("PUBLIC", "PRIVATE"), "private key"),
        // The same, with the identifier of X25519.
        (pem.replace("K2Vw", "K2Vu"), "not an Ed25519 key"),
        (pem[..60].to_owned(), "cut short"),
        (pem.replace("PUBLIC KEY", "CERTIFICATE"), "neither"),
        (key.to_string()[1..].to_owned(), "neither"),
        (sample(), "neither"),
        (String::new(), "neither"),
    ] {
        assert!(read_keys(&text).unwrap_err().message.contains(words), "{text}");
    }
    assert!(!["audit.pem", "-", "cafe"].into_iter().any(is_key_text));
}

/// A change that base64 or JSON does not see, or one to `keyid`, may leave the signed statement whole.
#[test]
fn no_mutation_panics_or_verifies_as_another_statement() {
    let (mut random, good) = (fastrand::Rng::with_seed(15), sample());
    let original = check(&good).unwrap().as_signed;
    let mut mutated = |bytes: &[u8]| {
        let mut bytes = bytes.to_vec();
        let (at, other) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
        match random.u8(..5) {
            0 => bytes[at] ^= 1 << random.u8(..8),
            1 => bytes.insert(at, random.u8(..)),
            2 => bytes.truncate(at),
            3 => drop(bytes.drain(at.min(other)..=at.max(other))),
            _ => bytes.insert(at, bytes[other]),
        }
        bytes
    };
    let (envelope, keys) = (serde_json::from_str::<Value>(&good).unwrap(), [public(1)]);
    for _ in 0..2000 {
        if let Ok(verified) = verify(&String::from_utf8_lossy(&mutated(good.as_bytes())), &keys) {
            assert_eq!(verified.as_signed, original);
        }
        for place in ["/payload", "/signatures/0/sig"] {
            let mut envelope = envelope.clone();
            let text = envelope.pointer_mut(place).unwrap();
            *text =
                json!(BASE64_STANDARD.encode(mutated(&decode(text.as_str().unwrap()).unwrap())));
            assert!(verify(&envelope.to_string(), &keys).is_err(), "{envelope}");
        }
        if let Ok(read) = read_keys(&String::from_utf8_lossy(&mutated(to_pem(&keys[0]).as_bytes())))
        {
            assert_eq!(verify(&good, &read).is_ok(), read == keys);
        }
    }
}

#[test]
fn a_checkpoint_s_signature_and_a_receipt_s_never_pass_as_each_other() {
    let entry = Entry { seq: 1, ..Entry::new(Actor::Gateway, "a") };
    let entry = Entry { hash: entry.hash_after(""), ..entry };
    let checkpoint = Checkpoint::sign(&pair(1), 1, entry.hash.clone(), entry.at, true);
    let accepts = |checkpoint: Checkpoint| {
        let log = format!(
            "{}\n{}\n",
            json!(Line::Entry(entry.clone())),
            json!(Line::Checkpoint(checkpoint))
        );
        audit::Verifier::new(&[public(1)], &[]).read(log.as_bytes()).is_ok()
    };
    let text = format!(
        "20:vaubaan-checkpoint-1,1:1,64:{},24:1970-01-01T00:00:00.000Z,4:true,",
        entry.hash
    );
    let signature = hex::decode(&checkpoint.signature).unwrap();
    assert!(accepts(checkpoint.clone()) && public(1).has_signed(text.as_bytes(), &signature));

    let mut envelope = Envelope::sign(&pair(1), text.as_bytes());
    let signature_of_receipt = hex::encode(decode(&envelope.signatures[0].sig).unwrap());
    assert!(!accepts(Checkpoint { signature: signature_of_receipt, ..checkpoint }));
    envelope.signatures[0].sig = BASE64_STANDARD.encode(signature);
    assert_eq!(check(&envelope.to_text()).unwrap_err().cause, Cause::Edited);
}

#[test]
fn only_a_landed_tip_is_a_subject_and_matches_a_commit() {
    let mut record = record(vec![
        moving("heads/moved", '1', '2'),
        moving("heads/deleted", '3', '-'),
        moving("heads/gone", '-', '-'),
        moving("heads/unmoved", '4', '4'),
        moving("tags/light", '-', '2'),
        moving("tags/annotated", '-', 'a'),
        moving("tags/unknown", '-', 'c'),
    ]);
    let pair = |tag, commit| (id(tag).unwrap(), id(commit).unwrap());
    record.report.tag_commits = BTreeMap::from([pair('2', '2'), pair('a', 'b')]);
    let mut statement = statement(&record);
    let subject =
        |name: &str, kind: &str, digit| json!({ "name": name, "digest": { kind: id(digit) } });
    let expected = json!([
        subject("refs/heads/moved", "gitCommit", '2'),
        subject("refs/tags/light", "gitCommit", '2'),
        subject("refs/tags/annotated", "gitTag", 'a'),
        subject("refs/tags/annotated^{}", "gitCommit", 'b'),
        subject("refs/tags/unknown", "sha1", 'c'),
    ]);
    assert_eq!(
        (&statement["subject"], &statement["predicate"]["update_count"]),
        (&expected, &json!(6))
    );

    statement["predicate"]["reviewed_tips"] = json!(['2', 'a', 'b'].map(id));
    let verified = check(&signed(&statement)).unwrap();
    let tip = |digit: &str, count| verified.tip(&digit.repeat(count).parse().unwrap());
    assert_eq!(tip("2", 7).unwrap().refs, ["refs/heads/moved", "refs/tags/light"]);
    assert!(["A", "b"].iter().all(|digit| tip(digit, 40).is_ok()));
    for (digit, count, words) in [
        ("2", 6, "too short"),
        ("1", 40, "refs/heads/moved was there before"),
        ("3", 40, "refs/heads/deleted was there before"),
        ("4", 40, "refs/heads/unmoved was there before"),
        ("5", 40, "none of the tips"),
        ("c", 40, "did not review it"),
    ] {
        assert!(tip(digit, count).unwrap_err().message.contains(words), "{words}");
    }
}

#[test]
fn a_push_that_only_deletes_is_its_own_subject() {
    let statement = statement(&record(vec![moving("heads/a", '1', '-')]));
    let digest = token::digest("p".repeat(16));
    let expected = json!([{ "name": "push pppppppppppppppp", "digest": { "sha256": digest } }]);
    assert_eq!(statement["subject"], expected);
    assert!(check(&signed(&statement)).unwrap().tip(&digest[..40].parse().unwrap()).is_err());
}

#[test]
fn a_finding_keeps_no_message_and_no_secret_in_a_path() {
    let token = format!("ghp_{}", &token::digest("made up")[..36]);
    let mut finding =
        pack_review::Finding::new("r", Effect::Ask, "refs/heads/a".into(), "A line.".into());
    finding.paths = vec![format!("keys/{token}").as_bytes().into(); 9];
    let mut record = record(vec![moving("heads/a", '1', '2')]);
    record.push.summary.findings = vec![ShortFinding::whole(&finding)];
    let statement = statement(&record);
    let finding = &statement["predicate"]["findings"][0];
    assert_eq!(
        (finding["paths"].as_array().unwrap().len(), &finding["path_count"]),
        (5, &json!(9))
    );
    let text = statement.to_string();
    assert!(text.contains("keys/ghp_") && !text.contains(&token[4..]) && !text.contains("A line."));
}

#[test]
fn the_largest_receipt_is_far_below_what_verify_reads() {
    let name = |n| format!("tags/{n:x<245}");
    let mut record =
        record((0..=statement::MAX_LISTED).map(|n| moving(&name(n), '1', '2')).collect());
    record.report.tag_commits = BTreeMap::from([(id('2').unwrap(), id('3').unwrap())]);
    let receipt = signed(&statement(&record));
    assert!(
        receipt.len() < 16 << 20 && 4 * receipt.len() < MAX_BYTES as usize,
        "{}",
        receipt.len()
    );
    let Predicate { updates, update_count, .. } = check(&receipt).unwrap().statement.predicate;
    assert_eq!((updates.len(), update_count), (10_000, 10_001));
}
