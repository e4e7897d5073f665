//! Checking archives and an export, with nothing but the files.

#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    io::{BufRead, Read},
};

use serde::{Deserialize, Serialize};

use super::{Boundary, Checkpoint, DIVERGED, Entry, PublicKey, UNCHECKED, format::Line};
use crate::domain::Time;

/// Several times the entry of a push with the most refs and the longest names.
const MAX_LINE: u64 = 256 << 20;

/// What sound files hold.
#[derive(Debug, Serialize)]
pub(crate) struct Verified {
    pub entries: i64,
    /// The numbers of the first and the last entry, and the hash of the last.
    pub first: i64,
    pub last: i64,
    pub hash: String,
    pub exported_at: Time,
    /// The last file is an archive, so the log has later entries.
    pub is_archive: bool,
    pub public_keys: BTreeSet<PublicKey>,
    /// Whether the signers were checked against keys from outside the files.
    pub trusted: bool,
}

/// The first thing wrong with the files.
#[derive(Debug, Serialize, thiserror::Error)]
#[error("line {line}: {message}")]
pub(crate) struct Fault {
    pub line: u64,
    /// The first entry that cannot be relied on.
    pub entry: i64,
    pub message: String,
}

/// The last line of an archive or an export.
#[derive(Clone, Copy)]
struct End {
    at: Time,
    is_archive: bool,
}

/// Reads pieces of one log, oldest first. A piece is an archive or an export, and a file may have several.
///
/// A piece may repeat entries of the one before it, as it does after an interrupted archiving.
#[derive(Default)]
pub(crate) struct Verifier<'a> {
    trusted: &'a [PublicKey],
    accepted: &'a [i64],
    line: u64,
    /// The number and hash of the last entry.
    seq: i64,
    hash: String,
    /// The last entry that a checkpoint has signed.
    signed: i64,
    signers: BTreeSet<PublicKey>,
    piece_count: usize,
    /// How many entries come before the first piece.
    skipped: i64,
    /// How many entries come before the present piece.
    piece_start: i64,
    /// The first half of each hash from entry `skipped` on, which takes 16 bytes for each entry.
    hashes: Vec<u128>,
    /// The number and hash of the previous piece's last entry, until this piece has reached that entry.
    join: Option<(i64, String)>,
    /// `None` inside a piece, and before the first.
    end: Option<End>,
}

fn first_half(hash: &str) -> u128 {
    hash.get(..32).and_then(|half| u128::from_str_radix(half, 16).ok()).unwrap_or_default()
}

impl<'a> Verifier<'a> {
    /// With no `trusted` key, any signer passes. `accepted` lists the `audit.diverged` entries that are explained.
    pub fn new(trusted: &'a [PublicKey], accepted: &'a [i64]) -> Self {
        Self { trusted, accepted, ..Self::default() }
    }

    /// Reads the next file.
    pub fn read(&mut self, mut input: impl BufRead) -> Result<(), Fault> {
        let (mut text, pieces_before) = (String::new(), self.piece_count);
        self.line = 0;
        loop {
            text.clear();
            self.line += 1;
            match (&mut input).take(MAX_LINE).read_line(&mut text) {
                Ok(0) if self.piece_count == pieces_before => return Err(self.empty()),
                Ok(0) => return self.end.map(drop).ok_or_else(|| self.cut_off()),
                Ok(_) => self.read_line(text.trim_start_matches('\u{feff}').trim())?,
                Err(why) => {
                    return Err(self.fault(self.seq + 1, format!("It cannot be read: {why}.")));
                }
            }
        }
    }

    /// Several pieces must start with the log's first entry, unless they are meant to be `partial`.
    pub fn finish(self, partial: bool) -> Result<Verified, Fault> {
        let End { at, is_archive } = self.end.ok_or_else(|| self.cut_off())?;
        if self.skipped > 0 && self.piece_count > 1 && !partial {
            let message = format!(
                "Entries 1 to {} are missing. Give every archive, oldest first, or pass --partial.",
                self.skipped
            );
            return Err(Fault { line: 1, entry: 1, message });
        }
        Ok(Verified {
            entries: self.seq - self.skipped,
            first: self.skipped + 1,
            last: self.seq,
            hash: self.hash,
            exported_at: at,
            is_archive,
            trusted: !self.trusted.is_empty(),
            public_keys: self.signers,
        })
    }

    fn fault(&self, entry: i64, message: String) -> Fault {
        Fault { line: self.line, entry, message }
    }

    fn read_line(&mut self, text: &str) -> Result<(), Fault> {
        let next = self.seq + 1;
        if text.is_empty() {
            return Ok(());
        }
        if self.end.is_some_and(|end| !end.is_archive) {
            let message = "It was added after the final checkpoint. An export comes last, after every archive.";
            return Err(self.fault(next, message.into()));
        }
        let line = serde_json::from_str(text).map_err(|why| match why.is_eof() {
            true => self.cut_off(),
            false => self.fault(
                next,
                format!("Where entry {next} or a checkpoint is due, this is not what `vaubaan audit export` writes: {why}."),
            ),
        })?;
        let is_between_pieces = self.end.is_some() || self.piece_count == 0;
        match &line {
            Line::Boundary(start) if !start.is_final && is_between_pieces => {
                self.trust(start.signer(), "boundary", start.seq)?;
                return self.start_piece(start.seq, start.hash.clone());
            }
            _ if is_between_pieces => self.start_piece(0, String::new())?,
            _ => {}
        }
        match line {
            Line::Entry(entry) => self.entry(entry),
            Line::Checkpoint(it) => self.signed_line(&it, it.signer(), false),
            Line::Boundary(it) if it.is_final => self.signed_line(&it, it.signer(), true),
            Line::Boundary(_) => Err(self.cut_off()),
        }
    }

    /// Starts a piece that follows entry `seq`.
    fn start_piece(&mut self, seq: i64, hash: String) -> Result<(), Fault> {
        let next = self.seq + 1;
        if !(0..i64::MAX / 2).contains(&seq) {
            return Err(self.fault(next, format!("No log has an entry {seq}.")));
        }
        if self.piece_count == 0 {
            self.skipped = seq;
        } else if seq >= next {
            let message = format!(
                "Entries {next} to {seq} are missing. Give every archive, oldest first, and then the export."
            );
            return Err(self.fault(next, message));
        } else {
            self.join = Some((self.seq, self.hash.clone()));
            // Entries before the first piece count only if they are given in order.
            if seq < self.skipped {
                return Err(self.out_of_order());
            }
        }
        self.hashes.truncate((seq - self.skipped) as usize);
        self.hashes.push(first_half(&hash));
        (self.seq, self.hash, self.signed, self.end) = (seq, hash, seq, None);
        self.piece_start = seq;
        self.piece_count += 1;
        self.check_join()
    }

    /// A hash covers all earlier entries, so two pieces that agree on one entry agree on all that they share.
    fn check_join(&mut self) -> Result<(), Fault> {
        match self.join.take_if(|(seq, _)| *seq == self.seq) {
            Some((seq, hash)) if hash != self.hash => Err(self.fault(
                seq,
                format!("Entry {seq} is not the one that the previous archive ends with. One of the two is from another log, or was rewritten."),
            )),
            _ => Ok(()),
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
            if entry.action == UNCHECKED {
                self.unchecked(&entry)?;
            }
            self.hashes.push(first_half(&entry.hash));
            (self.seq, self.hash) = (seq, entry.hash);
            return self.check_join();
        };
        Err(self.fault(next, message))
    }

    /// A gateway has found the entry that it signed last archived. It has neither the archive nor the keys of other
    /// replicas, so it leaves both checks to this function.
    fn unchecked(&mut self, entry: &Entry) -> Result<(), Fault> {
        #[derive(Deserialize)]
        struct Detail {
            last_signed: Checkpoint,
            start: Boundary,
        }
        if self.accepted.contains(&entry.seq) {
            return Ok(());
        }
        let detail = serde_json::from_str::<Detail>(&entry.detail).ok();
        let start = detail.as_ref().map(|it| &it.start).filter(|start| !start.is_final);
        self.trust(start.and_then(|start| start.signer()), "boundary in the detail", entry.seq)?;
        let mut signed = detail.iter().flat_map(|it| [&it.last_signed, &*it.start]);
        match signed.find(|it| self.contradicts(it.seq, &it.hash)) {
            None => Ok(()),
            Some(Checkpoint { seq, .. }) => Err(self.fault(
                entry.seq,
                format!(
                    "Entry {0} records a signature of entry {seq}, and these files have another entry {seq}: the \
                     database was rewritten or taken back. If you know why, pass --accept-divergence {0}.",
                    entry.seq
                ),
            )),
        }
    }

    /// Whether what has been read shows that entry `seq` does not have this hash.
    fn contradicts(&self, seq: i64, hash: &str) -> bool {
        let index = usize::try_from(seq.saturating_sub(self.skipped));
        index.is_ok_and(|index| self.hashes.get(index) != Some(&first_half(hash)))
    }

    /// `signer` is that of the `what` of entry `seq`.
    fn trust(&mut self, signer: Option<PublicKey>, what: &str, seq: i64) -> Result<(), Fault> {
        let message = match signer {
            None => format!("The {what} of entry {seq} has a false signature."),
            Some(signer) if !self.trusted.is_empty() && !self.trusted.contains(&signer) => format!(
                "The {what} of entry {seq} is signed by {signer}, which is not a key that you gave. \
                 If it is another replica's or an earlier one, give it with --key too."
            ),
            Some(signer) => {
                self.signers.insert(signer);
                return Ok(());
            }
        };
        Err(self.fault(self.signed + 1, message))
    }

    /// A checkpoint, or the boundary that ends an archive.
    fn signed_line(
        &mut self,
        line: &Checkpoint,
        signer: Option<PublicKey>,
        is_archive: bool,
    ) -> Result<(), Fault> {
        let (seq, next) = (line.seq, self.seq + 1);
        let what = if is_archive { "boundary" } else { "checkpoint" };
        self.trust(signer, what, seq)?;
        if seq > self.seq {
            let message = format!("Entry {next} is missing: this {what} is of entry {seq}.");
            return Err(self.fault(next, message));
        }
        if (seq, &line.hash) != (self.seq, &self.hash) {
            let first = (self.signed + 1).min(self.seq);
            let message = format!(
                "The chain was rewritten at or after entry {first}: entry {} is not what was signed at {}.",
                self.seq, line.at
            );
            return Err(self.fault(first, message));
        }
        if line.is_final && seq == self.piece_start {
            return Err(self.empty());
        }
        if line.is_final && self.join.is_some() {
            return Err(self.out_of_order());
        }
        self.signed = seq;
        self.end = line.is_final.then_some(End { at: line.at, is_archive });
        Ok(())
    }

    fn out_of_order(&self) -> Fault {
        let message = "The files are out of order: this one is older than the one before it. Give the oldest first.";
        self.fault(self.seq + 1, message.into())
    }

    fn empty(&self) -> Fault {
        let message = "The file has no whole entry. Make one with `vaubaan audit export`.";
        self.fault(self.seq + 1, message.into())
    }

    fn cut_off(&self) -> Fault {
        match self.seq {
            0 => self.empty(),
            last => self.fault(
                last + 1,
                format!("The file is cut off after entry {last}: its final checkpoint is missing."),
            ),
        }
    }
}
