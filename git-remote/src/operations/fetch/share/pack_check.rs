//! Tells, as it streams by, whether an answer to a fetch is a whole pack with no error in it.

use gix_packetline::decode::{PacketLineOrWantedSize, hex_prefix};

const FLUSH: &[u8] = b"0000";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Unfinished,
    Whole,
    Faulty,
}

#[derive(Default)]
pub(super) struct PackCheck {
    /// The start of the next packet: its length, and the byte that says what it is.
    head: Vec<u8>,
    /// What is left of the current one.
    skip: usize,
    has_pack: bool,
}

impl PackCheck {
    pub fn feed(&mut self, mut bytes: &[u8]) -> Verdict {
        loop {
            let skipped = self.skip.min(bytes.len());
            self.skip -= skipped;
            let Some((&byte, rest)) = bytes[skipped..].split_first() else {
                return Verdict::Unfinished;
            };
            bytes = rest;
            self.head.push(byte);
            let Some((length, kind)) = self.head.split_at_checked(4) else { continue };
            match (hex_prefix(length), kind) {
                _ if length == FLUSH && self.has_pack => {
                    return if bytes.is_empty() { Verdict::Whole } else { Verdict::Faulty };
                }
                (Ok(PacketLineOrWantedSize::Line(_)), _) => {}
                (Ok(PacketLineOrWantedSize::Wanted(_)), []) => continue,
                // Band 3 and `ERR` carry errors.
                (Ok(PacketLineOrWantedSize::Wanted(size)), [kind]) if !matches!(kind, 3 | b'E') => {
                    self.has_pack |= *kind == 1;
                    self.skip = usize::from(size).saturating_sub(1);
                }
                _ => return Verdict::Faulty,
            }
            self.head.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    #[test]
    fn only_a_pack_that_ends_well_is_whole_however_it_is_split() {
        for (answer, verdict) in [
            ("000dpackfile\n0007\x02hi0009\x0100000000", Whole),
            ("000eshallow 1\n00000008NAK\n0009\x01PACK0000", Whole),
            ("000eshallow 1\n0000", Unfinished),
            ("000dpackfile\n0009\x01PACK", Unfinished),
            ("000dpackfile\n0009\x01PACK0009\x03oops0000", Faulty),
            ("000cERR gone", Faulty),
            ("0008NAK\nPACK", Faulty),
        ] {
            for size in 1..=answer.len() {
                let mut pack_check = PackCheck::default();
                let mut verdicts =
                    answer.as_bytes().chunks(size).map(|chunk| pack_check.feed(chunk));
                let found = verdicts.find(|&verdict| verdict != Unfinished);
                assert_eq!(found.unwrap_or(Unfinished), verdict, "{answer:?} in {size}s");
            }
        }
    }
}
