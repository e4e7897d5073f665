//! The tests, skip marks and coverage floors in one version of a file.

use sha2::{Digest, Sha256};

use super::syntax::{self, FLOOR, IGNORED_FAILURE, Language, Role};
use crate::signs::Content;

/// A larger file is generated, and has no tests that a person keeps.
const MAX_SIZE: usize = 4 << 20;
const MAX_MARKS: usize = 10_000;
/// Only this many bytes of a line are searched.
const MAX_LINE: usize = 1_000;
/// Only this many lines of a test are compared to recognise it under another name.
const MAX_BODY: usize = 100;

#[derive(Clone)]
pub(super) struct Test {
    pub name: String,
    /// A digest of the test's text without its name and layout.
    pub body: [u8; 32],
}

/// A line that makes tests check less.
#[derive(Clone)]
pub(super) struct Mark {
    pub kind: MarkKind,
    /// The mark itself, or the command whose failure is ignored.
    pub what: String,
    /// The test that the mark is on or in.
    pub test: Option<String>,
    pub line: (u64, String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MarkKind {
    Skip,
    IgnoredFailure,
}

#[derive(Clone)]
pub(super) struct Floor {
    pub name: String,
    pub value: f64,
    pub line: (u64, String),
}

#[derive(Default)]
pub(crate) struct Inventory {
    pub(super) tests: Vec<Test>,
    pub(super) marks: Vec<Mark>,
    pub(super) floors: Vec<Floor>,
    /// The file mentions tests, although none may have been recognised.
    pub(super) mentions_tests: bool,
    /// Why the file could not be read, if so.
    pub(super) fault: Option<String>,
}

struct SourceLine<'a> {
    number: u64,
    indent: usize,
    text: &'a str,
}

impl SourceLine<'_> {
    fn numbered(&self) -> (u64, String) {
        (self.number, self.text.to_owned())
    }
}

/// The lines that are neither blank nor comments, so that a test in a comment counts as deleted.
fn source_lines(text: &str, has_attributes: bool, has_blocks: bool) -> Vec<SourceLine<'_>> {
    let (mut lines, mut in_block) = (Vec::new(), false);
    for (number, whole) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let text = whole.trim();
        let is_comment = in_block || (has_blocks && text.starts_with("/*"));
        in_block = is_comment && !text.contains("*/");
        let is_hash_comment = text.starts_with('#') && !has_attributes;
        if !(is_comment || is_hash_comment || text.is_empty() || text.starts_with("//")) {
            let indent = whole.len() - whole.trim_start().len();
            lines.push(SourceLine {
                number,
                indent,
                text: &text[..text.floor_char_boundary(MAX_LINE)],
            });
        }
    }
    lines
}

impl Inventory {
    pub fn of(path: &str, content: &Content) -> Self {
        let bytes = match content {
            Ok(bytes) if bytes.len() <= MAX_SIZE => bytes,
            other => {
                let why = other.as_ref().err().map_or("is larger than 4 MiB", String::as_str);
                return Self { fault: Some(why.to_owned()), ..Self::default() };
            }
        };
        let (text, mut inventory) = (String::from_utf8_lossy(bytes), Self::default());
        match (syntax::role(path), syntax::language(path)) {
            (Some(Role::Settings | Role::Script), _) => inventory.add_settings(path, &text),
            (Some(Role::RustSource), _) if !text.contains("test") => {}
            (_, Some(language)) => inventory.add_tests(language, &text),
            (_, None) => {}
        }
        if inventory.is_full() {
            let fault = "has more than 10,000 marks and coverage floors".to_owned();
            return Self { fault: Some(fault), ..Self::default() };
        }
        inventory
    }

    fn is_full(&self) -> bool {
        self.marks.len() + self.floors.len() > MAX_MARKS
    }

    fn add_tests(&mut self, language: &Language, text: &str) {
        self.mentions_tests = text.contains("#[cfg(test)]");
        let lines = source_lines(text, language.attribute.is_some(), language.has_block_comments);
        // The marks from `unplaced` on stand above the test that they are on.
        let (mut is_announced, mut unplaced, mut test_end) = (false, 0, 0);
        for (at, line) in lines.iter().enumerate() {
            if self.is_full() {
                return;
            }
            if let Some(mark) = language.mark.find(line.text) {
                let what = mark.as_str().trim_matches(|it: char| !it.is_alphabetic()).to_owned();
                let test = self.tests.last().filter(|_| at < test_end).map(|it| it.name.clone());
                self.marks.push(Mark { kind: MarkKind::Skip, what, test, line: line.numbered() });
            }
            is_announced |= language.attribute.as_ref().is_none_or(|it| it.is_match(line.text));
            let definition =
                is_announced.then(|| language.definition.captures(line.text)).flatten();
            let Some(name) = definition.and_then(|it| it.iter().skip(1).flatten().next()) else {
                if !line.text.starts_with(['#', '@', '[', ')'])
                    && line.indent <= lines[at.saturating_sub(1)].indent
                {
                    unplaced = self.marks.len();
                }
                continue;
            };
            let is_inside =
                |it: &&SourceLine| it.indent > line.indent || it.text.starts_with([')', '{']);
            let inside = lines[at + 1..].iter().take(MAX_BODY).take_while(is_inside);
            let body =
                std::iter::once(&line.text[name.end()..]).chain(inside.clone().map(|it| it.text));
            let body =
                body.flat_map(str::split_whitespace).fold(Sha256::new(), Sha256::chain_update);
            self.tests.push(Test { name: name.as_str().to_owned(), body: body.finalize().into() });
            let on_this = |mark: &&mut Mark| mark.test.is_none() || mark.line.0 == line.number;
            for mark in self.marks[unplaced..].iter_mut().filter(on_this) {
                mark.test = Some(name.as_str().to_owned());
            }
            (is_announced, unplaced, test_end) = (false, self.marks.len(), at + 1 + inside.count());
        }
    }

    fn add_settings(&mut self, path: &str, text: &str) {
        let lower = format!("{path}{text}").to_lowercase();
        let is_about_coverage =
            ["cov", "nyc", "c8", "tarpaulin"].iter().any(|it| lower.contains(it));
        // A command goes on in the next line after a backslash.
        let mut command = String::new();
        for line in source_lines(text, false, false) {
            if self.is_full() {
                return;
            }
            command += line.text.trim_end_matches('\\');
            let is_whole = !line.text.ends_with('\\') || command.len() > MAX_LINE;
            let command = if is_whole { std::mem::take(&mut command) } else { String::new() };
            if let Some(found) = IGNORED_FAILURE.captures(&command) {
                let what = found[1].rsplit(": \"").next().unwrap_or_default();
                let (kind, what) = (MarkKind::IgnoredFailure, what.trim().to_owned());
                self.marks.push(Mark { kind, what, test: None, line: line.numbered() });
            }
            for found in FLOOR.captures_iter(line.text) {
                let is_floor = found[1].contains("fail")
                    || (is_about_coverage && (&found[1] != "target" || path.contains("codecov")));
                let value = found[2].parse().ok().filter(|_| is_floor);
                let floor =
                    |value| Floor { name: found[1].to_owned(), value, line: line.numbered() };
                self.floors.extend(value.map(floor));
            }
        }
    }
}
