//! Checking an export, with nothing but the file.

use std::{
    collections::BTreeSet,
    io::{BufRead, Read},
};

use serde::Serialize;

use super::{Checkpoint, DIVERGED, Entry, PublicKey, format::Line};
use crate::domain::Time;

/// Several times the entry of a push with the most refs and the longest names.
const MAX_LINE: u64 = 256 << 20;

/// What a sound export holds.
#[derive(Debug, Serialize)]
pub(crate) struct Verified {
    pub entries: i64,
    pub exported_at: Time,
    pub public_keys: BTreeSet<PublicKey>,
    /// Whether the signers were checked against keys from outside the file.
    pub trusted: bool,
}

/// The first thing wrong with an export.
#[derive(Debug, Serialize, thiserror::Error)]
#[error("line {line}: {message}")]
pub(crate) struct Fault {
    pub line: u64,
    /// The first entry that cannot be relied on.
    pub entry: i64,
    pub message: String,
}

/// With no `trusted` key, any signer passes. `accepted` lists the `audit.diverged` entries that are explained.
pub(crate) fn verify(
    mut input: impl BufRead,
    trusted: &[PublicKey],
    accepted: &[i64],
) -> Result<Verified, Fault> {
    let mut chain = Chain { trusted, accepted, ..Chain::default() };
    let mut text = String::new();
    loop {
        text.clear();
        chain.line += 1;
        match (&mut input).take(MAX_LINE).read_line(&mut text) {
            Ok(0) => return chain.finish(),
            Ok(_) => chain.read(text.trim_start_matches('\u{feff}').trim())?,
            Err(why) => {
                return Err(chain.fault(chain.seq + 1, format!("It cannot be read: {why}.")));
            }
        }
    }
}

#[derive(Default)]
struct Chain<'a> {
    trusted: &'a [PublicKey],
    accepted: &'a [i64],
    line: u64,
    /// The number and hash of the last entry.
    seq: i64,
    hash: String,
    /// The last entry that a checkpoint has signed.
    signed: i64,
    signers: BTreeSet<PublicKey>,
    exported_at: Option<Time>,
}

impl Chain<'_> {
    fn fault(&self, entry: i64, message: String) -> Fault {
        Fault { line: self.line, entry, message }
    }

    fn read(&mut self, text: &str) -> Result<(), Fault> {
        let next = self.seq + 1;
        if text.is_empty() {
            return Ok(());
        }
        if self.exported_at.is_some() {
            return Err(self.fault(next, "It was added after the final checkpoint.".into()));
        }
        match serde_json::from_str(text) {
            Ok(Line::Entry(entry)) => self.entry(entry),
            Ok(Line::Checkpoint(checkpoint)) => self.checkpoint(checkpoint),
            Err(why) if why.is_eof() => Err(self.cut_off()),
            Err(why) => Err(self.fault(
                next,
                format!("Where entry {next} or a checkpoint is due, this is not what `vaubaan audit export` writes: {why}."),
            )),
        }
    }

    fn entry(&mut self, entry: Entry) -> Result<(), Fault> {
        let (last, next, seq) = (self.seq, self.seq + 1, entry.seq);
        let message = if seq != next {
            format!("Entry {next} is missing: entry {seq} stands in its place.")
        } else if entry.hash_after(&self.hash) != entry.hash {
            let other = format!(" (Or entry {last} was, and was given a new hash.)");
            format!("Entry {seq} was edited.{}", if last > self.signed { &other } else { "" })
        } else if entry.action == DIVERGED && !self.accepted.contains(&seq) {
            format!(
                "Entry {seq} records that by {} the log had lost entries which a gateway had signed: the \
                 database was rewritten or taken back. If you know why, pass --accept-divergence {seq}.",
                entry.at
            )
        } else {
            (self.seq, self.hash) = (seq, entry.hash);
            return Ok(());
        };
        Err(self.fault(next, message))
    }

    fn checkpoint(&mut self, checkpoint: Checkpoint) -> Result<(), Fault> {
        let (seq, next, unsigned) = (checkpoint.seq, self.seq + 1, self.signed + 1);
        let Some(signer) = checkpoint.signer() else {
            let message = format!("The checkpoint of entry {seq} has a false signature.");
            return Err(self.fault(unsigned, message));
        };
        if !self.trusted.is_empty() && !self.trusted.contains(&signer) {
            let message = format!(
                "The checkpoint of entry {seq} is signed by {signer}, which is not a key that you gave. \
                 If it is another replica's or an earlier one, give it with --key too."
            );
            return Err(self.fault(unsigned, message));
        }
        if seq > self.seq {
            let message = format!("Entry {next} is missing: this checkpoint is of entry {seq}.");
            return Err(self.fault(next, message));
        }
        if (seq, &checkpoint.hash) != (self.seq, &self.hash) {
            let first = unsigned.min(self.seq);
            let message = format!(
                "The chain was rewritten at or after entry {first}: entry {} is not what was signed at {}.",
                self.seq, checkpoint.at
            );
            return Err(self.fault(first, message));
        }
        self.signed = seq;
        self.signers.insert(signer);
        self.exported_at = checkpoint.is_final.then_some(checkpoint.at);
        Ok(())
    }

    fn cut_off(&self) -> Fault {
        let message = match self.seq {
            0 => "The file has no whole entry. Make one with `vaubaan audit export`.".to_owned(),
            last => {
                format!("The file is cut off after entry {last}: its final checkpoint is missing.")
            }
        };
        self.fault(self.seq + 1, message)
    }

    fn finish(self) -> Result<Verified, Fault> {
        Ok(Verified {
            entries: self.seq,
            exported_at: self.exported_at.ok_or_else(|| self.cut_off())?,
            trusted: !self.trusted.is_empty(),
            public_keys: self.signers,
        })
    }
}

#[cfg(test)]
mod tests {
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
}
