//! Turns what was found into hits: without credentials, and with the lines that show it.

use std::collections::{HashMap, HashSet};

use memchr::memmem;
use sha2::{Digest, Sha256};

use super::{
    source::{decoded, redacted, without_passwords},
    syntax::line_number,
};
use crate::{
    Line,
    signs::{Basis, Hit, Sign},
};

const MAX_HITS_WITH_LINES: usize = 100;
/// How far from the start of an entry its lines are looked for.
const MAX_SEARCH_BYTES: usize = 1 << 20;
const MAX_MATCHES: usize = 1000;
const MAX_LINE_BYTES: usize = 2000;

/// Where the lines of a hit are.
pub(super) struct Place<'a> {
    /// The start of a lock file's entry, whose first line is shown too.
    pub entry: Option<usize>,
    /// Each is looked for after the one before it. The line of the last that is found is shown.
    pub words: Vec<&'a str>,
}

/// The hits of one file.
pub(super) struct Evidence<'a> {
    path: &'a str,
    text: &'a str,
    pub hits: Vec<Hit>,
    facts: HashSet<(Sign, [u8; 32])>,
    counts: HashMap<Sign, usize>,
    /// By number, since many hits can share one long line.
    lines: HashMap<usize, Line>,
}

impl<'a> Evidence<'a> {
    pub fn new(path: &'a str, text: &'a str) -> Self {
        let (facts, counts, lines) = Default::default();
        Self { path, text, hits: Vec::new(), facts, counts, lines }
    }

    /// Gives the hit, unless there is one for the same fact.
    pub fn add(&mut self, sign: Sign, fact: &str, text: &str, place: Place) -> Option<&mut Hit> {
        let digest: [u8; 32] = Sha256::digest(fact).into();
        if !self.facts.insert((sign, digest)) {
            return None;
        }
        // The digest stands for what was taken out, so that an approval does not cover another query.
        let mut shown = redacted(fact);
        if shown != fact {
            shown = format!("{shown} {}", hex::encode(digest));
        }
        let mut hit = Hit::new(sign, Basis::Fact(shown), redacted(text));
        let count = self.counts.entry(sign).or_default();
        *count += 1;
        if *count <= MAX_HITS_WITH_LINES {
            let offsets = place.entry.into_iter().chain(self.find(&place));
            hit.lines = offsets.map(|offset| self.line_at(offset)).collect();
            hit.lines.dedup();
        }
        self.hits.push(hit);
        self.hits.last_mut()
    }

    fn find(&self, place: &Place) -> Option<usize> {
        let start = self.text.floor_char_boundary(place.entry.unwrap_or(0));
        let text = &self.text[..self.text.floor_char_boundary(start + MAX_SEARCH_BYTES)];
        let mut found = None;
        for word in place.words.iter().filter(|word| !word.is_empty()) {
            found = find_word(text, found.unwrap_or(start), word).or(found);
        }
        found
    }

    pub fn line_at(&mut self, offset: usize) -> Line {
        let number = line_number(self.text, offset);
        let line = self.lines.entry(number).or_insert_with(|| {
            let (before, after) = self.text.split_at(self.text.floor_char_boundary(offset));
            let start = before.rfind('\n').map_or(0, |at| at + 1);
            let end = before.len() + after.find('\n').unwrap_or(after.len());
            let line = self.text[start..end].trim();
            // Yarn writes a URL inside another value with percent signs.
            let line = if line.contains("%3A%2F%2F") || line.contains("%3A//") {
                decoded(line)
            } else {
                line.into()
            };
            let text = without_passwords(&redacted(&line));
            let text = text[..text.floor_char_boundary(MAX_LINE_BYTES)].to_owned();
            Line { path: self.path.to_owned(), number: number as u64, text }
        });
        line.clone()
    }
}

/// The first place from `start` where `word` is neither part of a longer name nor in a comment.
/// From the top of a file, a place that starts its line is preferred, since that is a key.
fn find_word(text: &str, start: usize, word: &str) -> Option<usize> {
    let in_name = |it: char| it.is_alphanumeric() || "-_".contains(it);
    let is_whole = |at: &usize| {
        !text[..*at].ends_with(in_name) && !text[at + word.len()..].starts_with(in_name)
    };
    let line_before = |at: usize| {
        let near = &text[text.floor_char_boundary(at.saturating_sub(200))..at];
        near.rsplit('\n').next().unwrap_or_default().trim_start()
    };
    let in_code = || {
        let places = memmem::find_iter(&text.as_bytes()[start..], word).take(MAX_MATCHES);
        let whole = places.map(|at| start + at).filter(is_whole);
        whole.filter(|at| !line_before(*at).starts_with(['#', ';']))
    };
    let is_key = |at: &usize| start > 0 || matches!(line_before(*at), "" | "\"" | "'");
    in_code().find(is_key).or_else(|| in_code().next())
}
