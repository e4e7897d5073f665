//! Searches one buffer: first for all keywords in one pass, then with the regex of each rule whose
//! keyword was found.

use std::{cmp::Reverse, collections::BTreeSet, ops::Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use sha2::{Digest, Sha256};

use super::{STARS, Scanner, private_key::key_material, rule::SecretRule};

pub(super) struct Match<'a> {
    pub rule: &'a SecretRule,
    pub match_start: usize,
    /// The position of the secret's value in the buffer.
    pub span: Range<usize>,
    /// The ranges of the buffer to mask: the whole value or, for a private key, each line of key material.
    pub to_mask: Vec<Range<usize>>,
    pub masked: String,
    /// A digest of the value without white space, so that a key has the same digest with other line
    /// endings or indentation.
    pub digest: [u8; 32],
}

/// One way to read a buffer as text. Every encoding in which a keyword occurs is searched, so
/// UTF-16 is found with or without a byte order mark, and in the middle of a binary file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Encoding {
    Bytes,
    Utf16 { offset: usize, big_endian: bool },
}

impl Encoding {
    /// The two UTF-16 encodings in which the byte at `position` is an ASCII character.
    fn utf16_at(position: usize) -> [Self; 2] {
        [
            Self::Utf16 { offset: position % 2, big_endian: false },
            Self::Utf16 { offset: 1 - position % 2, big_endian: true },
        ]
    }
}

/// Finds each keyword in two forms: as ASCII, and with a zero between its bytes, as in UTF-16.
pub(super) struct Keywords {
    automaton: AhoCorasick,
    rule_of: Vec<usize>,
}

impl Keywords {
    fn new(rules: &[SecretRule]) -> Self {
        let (mut patterns, mut rule_of) = (Vec::new(), Vec::new());
        for (index, rule) in rules.iter().enumerate() {
            for keyword in &rule.keywords {
                let utf16 = keyword.bytes().flat_map(|byte| [0, byte]).skip(1).collect();
                patterns.extend([keyword.as_bytes().to_vec(), utf16]);
                rule_of.push(index);
            }
        }
        let mut builder = AhoCorasick::builder();
        let automaton =
            builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA)).build(patterns);
        Self {
            automaton: automaton.expect("a rule file is too small to overflow the automaton"),
            rule_of,
        }
    }
}

impl Scanner {
    /// The secrets whose match begins at `start` or later, in order. Where several values begin at
    /// one byte, only the longest is kept.
    pub(super) fn search(
        &self,
        bytes: &[u8],
        start: usize,
        applies: impl Fn(&SecretRule) -> bool,
    ) -> Vec<Match<'_>> {
        let mut found = Vec::new();
        let candidates = Vec::from_iter(
            self.candidates(bytes).into_iter().filter(|&(_, rule)| applies(&self.rules[rule])),
        );
        for group in candidates.chunk_by(|a, b| a.0 == b.0) {
            let latin1;
            let (text, width, shift) = match group[0].0 {
                Encoding::Bytes => (bytes, 1, 0),
                Encoding::Utf16 { offset, big_endian } => {
                    latin1 = utf16_to_latin1(bytes.get(offset..).unwrap_or_default(), big_endian);
                    (&latin1[..], 2, offset + usize::from(big_endian))
                }
            };
            let place = |index: usize| index * width + shift;
            let place_range = |range: Range<usize>| place(range.start)..place(range.end - 1) + 1;
            for rule in group.iter().map(|&(_, rule)| &self.rules[rule]) {
                for (match_start, span) in
                    rule.find(text, start.saturating_sub(shift).div_ceil(width))
                {
                    let value = &text[span.clone()];
                    let words = value.split(u8::is_ascii_whitespace);
                    let to_mask = key_material(text, match_start, &span);
                    let to_mask = to_mask.unwrap_or_else(|| vec![span.clone()]);
                    found.push(Match {
                        rule,
                        match_start: place(match_start),
                        span: place_range(span),
                        to_mask: to_mask.into_iter().map(place_range).collect(),
                        masked: format!(
                            "{}{STARS}",
                            String::from_utf8_lossy(&value[..rule.prefix])
                        ),
                        digest: words.fold(Sha256::new(), Sha256::chain_update).finalize().into(),
                    });
                }
            }
        }
        found.sort_by_key(|found| (found.span.start, Reverse(found.span.end)));
        found.dedup_by_key(|found| found.span.start);
        found
    }

    /// The pairs of an encoding and a rule's index that are worth searching `bytes` with.
    fn candidates(&self, bytes: &[u8]) -> BTreeSet<(Encoding, usize)> {
        let keywords = self.keywords.get_or_init(|| Keywords::new(&self.rules));
        let mut candidates = BTreeSet::new();
        for seen in keywords.automaton.find_overlapping_iter(bytes) {
            let pattern = seen.pattern().as_usize();
            let rule = keywords.rule_of[pattern / 2];
            match pattern % 2 {
                0 => candidates.extend([(Encoding::Bytes, rule)]),
                _ => candidates
                    .extend(Encoding::utf16_at(seen.start()).map(|encoding| (encoding, rule))),
            }
        }
        for (rule, _) in self.rules.iter().enumerate().filter(|(_, rule)| rule.keywords.is_empty())
        {
            candidates.insert((Encoding::Bytes, rule));
            if memchr::memchr(0, bytes).is_some() {
                candidates.extend(
                    [0, 1]
                        .into_iter()
                        .flat_map(Encoding::utf16_at)
                        .map(|encoding| (encoding, rule)),
                );
            }
        }
        candidates
    }
}

/// Converts each UTF-16 unit to one byte. Credentials are ASCII, so any unit past Latin-1 becomes
/// `0xff`.
fn utf16_to_latin1(bytes: &[u8], big_endian: bool) -> Vec<u8> {
    let low = usize::from(big_endian);
    bytes.chunks_exact(2).map(|unit| if unit[1 - low] == 0 { unit[low] } else { 0xff }).collect()
}
