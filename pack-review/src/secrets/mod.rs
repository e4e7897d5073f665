//! Finds credentials in files and messages. No marker in the scanned data switches a rule off.

mod builtin;
mod firebase;
mod gitleaks;
mod private_key;
mod quoting;
mod rule;
mod search;
#[cfg(test)]
mod tests;

use std::{
    collections::HashSet,
    io::{self, Read},
    ops::Range,
    sync::OnceLock,
};

use sha2::{Digest, Sha256};

pub use gitleaks::SecretRulesError;
use rule::SecretRule;
use search::Keywords;

use crate::RepoPath;

/// A stream is searched in windows of this many bytes.
const WINDOW: usize = 512 << 10;
/// How many bytes of the next window are searched too. A secret up to this length is always seen
/// whole.
const OVERLAP: usize = 32 << 10;
/// How many bytes of the previous window are kept, so that a regex can tell whether a match starts
/// a word.
const CONTEXT: usize = 4;
/// How many different secrets of one file are reported singly.
const MAX_HITS: usize = 1000;
const STARS: &str = "********";

/// A set of secret rules. A rule's regex is compiled when one of the rule's keywords is first seen.
pub struct Scanner {
    rules: Vec<SecretRule>,
    keywords: OnceLock<Keywords>,
}

/// One secret, without its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hit {
    pub kind: String,
    /// The line on which the secret first occurs, counted from 1.
    pub line: u64,
    pub masked: String,
    /// A digest of kind, path and value.
    pub fingerprint: String,
    /// A digest of the value alone, to find the same secret in another version of the file. Never
    /// stored.
    pub value_digest: [u8; 32],
}

impl Scanner {
    pub fn builtin() -> Self {
        Self { rules: builtin::rules(), keywords: OnceLock::new() }
    }

    /// The built-in rules, and those of a file in the gitleaks format.
    pub fn with_gitleaks(toml_text: &str) -> Result<Self, SecretRulesError> {
        let mut scanner = Self::builtin();
        scanner.rules.extend(gitleaks::rules(toml_text)?);
        Ok(scanner)
    }

    /// Replaces each secret by its provider's fixed prefix and stars. Line breaks are kept.
    /// In a private key, each line of key material is replaced, and any other text is kept.
    ///
    /// Rules that are limited to some paths do not apply.
    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.masked(None, text.as_bytes())).into_owned()
    }

    /// Like [`mask`](Self::mask), for a whole file and with the rules for its path.
    pub fn mask_file(&self, path: &RepoPath, content: &[u8]) -> Vec<u8> {
        self.masked(Some(path), content)
    }

    fn masked(&self, path: Option<&RepoPath>, bytes: &[u8]) -> Vec<u8> {
        let (mut masked, mut done) = (Vec::with_capacity(bytes.len()), 0);
        for (range, replacement) in self.replacements(path, bytes) {
            if range.start >= done {
                masked.extend_from_slice(&bytes[done..range.start]);
                masked.extend_from_slice(replacement.as_bytes());
                done = range.start;
            }
            let past = range.end.clamp(done, bytes.len());
            masked.extend(bytes[done..past].iter().filter(|&&byte| byte == b'\n'));
            done = past;
        }
        masked.extend_from_slice(&bytes[done..]);
        masked
    }

    /// The ranges to mask, in order of their start, each with the text that replaces it. They may overlap.
    ///
    /// Searches the same windows as `scan`, so that nothing is hidden from a reader that was not also reported.
    fn replacements(&self, path: Option<&RepoPath>, bytes: &[u8]) -> Vec<(Range<usize>, String)> {
        let (mut replacements, mut start) = (Vec::new(), 0);
        while start < bytes.len() {
            let (from, until) = (start.saturating_sub(CONTEXT), start + WINDOW + OVERLAP);
            let end = if until > bytes.len() { bytes.len() } else { start + WINDOW };
            let window = &bytes[from..until.min(bytes.len())];
            let all = self.search(window, start - from, |rule| rule.applies_to(path));
            for found in all.into_iter().filter(|found| from + found.match_start < end) {
                for range in found.to_mask {
                    replacements.push((from + range.start..from + range.end, found.masked.clone()));
                }
            }
            start = end;
        }
        replacements.sort_by_key(|(range, _)| range.start);
        replacements
    }

    /// The different secrets in a file, or in a message if there is no path. Reads to the end, in bounded memory.
    pub(crate) fn scan(
        &self,
        path: Option<&RepoPath>,
        data: &mut dyn Read,
    ) -> io::Result<Vec<Hit>> {
        let mut hits = Hits { path, list: Vec::new(), seen: HashSet::new(), overflow: None };
        let mut by_name = self
            .rules
            .iter()
            .find(|rule| rule.matches_by_path_alone(path))
            .map(|rule| (rule, Sha256::new()));
        let (mut window, mut start, mut line) = (Vec::new(), 0, 1);
        loop {
            let wanted = start + WINDOW + OVERLAP - window.len();
            let is_last = (&mut *data).take(wanted as u64).read_to_end(&mut window)? < wanted;
            let end = if is_last { window.len() } else { start + WINDOW };
            by_name.iter_mut().for_each(|(_, content)| content.update(&window[start..end]));
            let mut counted = start;
            for found in self.search(&window, start, |rule| rule.applies_to(path)) {
                // A match that begins in the overlap belongs to the next window.
                if found.match_start < end {
                    let at = found.span.start.clamp(counted, end);
                    line += count_lines(&window[counted..at]);
                    counted = at;
                    hits.add(&found.rule.id, line, found.masked, found.digest);
                }
            }
            if is_last {
                break;
            }
            line += count_lines(&window[counted..end]);
            window.drain(..end - CONTEXT);
            start = CONTEXT;
        }
        if let Some((rule, content)) = by_name {
            hits.add(&rule.id, 1, STARS.to_owned(), content.finalize().into());
        }
        Ok(hits.finish())
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

/// Collects the hits of one file. Past `MAX_HITS`, all further secrets are combined into one hit
/// whose digest changes whenever any of them does, so many old or waived secrets cannot hide a new
/// one.
struct Hits<'a> {
    path: Option<&'a RepoPath>,
    list: Vec<Hit>,
    seen: HashSet<[u8; 32]>,
    overflow: Option<(u64, Sha256)>,
}

impl Hits<'_> {
    fn add(&mut self, kind: &str, line: u64, masked: String, value_digest: [u8; 32]) {
        if self.seen.contains(&value_digest) {
            return;
        }
        if self.list.len() < MAX_HITS {
            self.seen.insert(value_digest);
            self.push(kind, line, masked, value_digest);
        } else {
            self.overflow.get_or_insert_with(|| (line, Sha256::new())).1.update(value_digest);
        }
    }

    fn push(&mut self, kind: &str, line: u64, masked: String, value_digest: [u8; 32]) {
        let path: &[u8] = self.path.map_or(&[], |path| path.as_bstr());
        let digest = Sha256::digest([kind.as_bytes(), &[0], path, &[0], &value_digest].concat());
        let fingerprint = hex::encode(&digest[..16]);
        self.list.push(Hit { kind: kind.to_owned(), line, masked, fingerprint, value_digest });
    }

    fn finish(mut self) -> Vec<Hit> {
        if let Some((line, rest)) = self.overflow.take() {
            self.push("too-many-secrets", line, STARS.to_owned(), rest.finalize().into());
        }
        self.list
    }
}
