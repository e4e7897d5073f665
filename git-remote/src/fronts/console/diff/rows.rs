//! A file's hunks as the rows of a table.

use std::ops::Range;

use pack_review::{Hunk, LineKind};

use super::highlight::{Colours, LineHighlighter};
use crate::fronts::console::filters::write_visible;

/// A longer line goes on in further rows, so that a page can end within it. No line is ever cut off.
const LONGEST_ROW: usize = 4000;
/// About what a row's own markup weighs.
const ROW_WEIGHT: usize = 150;

#[derive(Default)]
pub(in crate::fronts::console) struct Table {
    pub blocks: Vec<Block>,
    /// The first row for which there was no room.
    pub rest: Option<usize>,
}

/// As much of a hunk as is shown.
pub(in crate::fronts::console) struct Block {
    pub heading: String,
    pub rows: Vec<Row>,
}

pub(in crate::fronts::console) struct Row {
    kind: LineKind,
    /// The line's number before and after. A row that continues a line has none.
    pub numbers: [Option<u32>; 2],
    pub html: String,
}

/// A row before it is coloured.
struct PlainRow<'a> {
    kind: LineKind,
    numbers: [Option<u32>; 2],
    text: &'a str,
    /// A remark on a line ending that is not a plain line feed.
    ending: &'static str,
    /// The line that this one replaces, or is replaced by.
    counterpart: Option<&'a str>,
}

impl Row {
    pub fn class(&self) -> &'static str {
        match self.kind {
            LineKind::Context => "same",
            LineKind::Added => "add",
            LineKind::Removed => "del",
        }
    }
}

impl Block {
    /// The rows side by side: old on the left, new on the right.
    pub fn pairs(&self) -> Vec<[Option<&Row>; 2]> {
        let changed = |row: &Row| row.kind != LineKind::Context;
        let mut pairs = Vec::new();
        for run in self.rows.chunk_by(|a, b| changed(a) == changed(b)) {
            let without = |kind| Vec::from_iter(run.iter().filter(|row| row.kind != kind));
            let (old, new) = (without(LineKind::Added), without(LineKind::Removed));
            let pair = |n| [old.get(n).copied(), new.get(n).copied()];
            pairs.extend((0..old.len().max(new.len())).map(pair));
        }
        pairs
    }
}

/// The rows from number `from` on, until their HTML has used up `room` bytes.
pub(super) fn table(
    hunks: &[Hunk],
    from: usize,
    room: &mut usize,
    line_highlighter: &LineHighlighter,
) -> Table {
    let (mut table, mut at) = (Table::default(), 0);
    for hunk in hunks {
        let mut rows = Vec::new();
        let (mut old, mut new) = (line_highlighter.clone(), line_highlighter.clone());
        for row in plain_rows(hunk) {
            at += 1;
            if at <= from {
                continue;
            }
            if *room == 0 {
                table.rest = Some(at - 1);
                break;
            }
            let before = (row.kind != LineKind::Added).then(|| old.colour(row.text));
            let after = (row.kind != LineKind::Removed).then(|| new.colour(row.text));
            let html = row.html(&after.or(before).unwrap_or_default());
            *room = room.saturating_sub(html.len() + ROW_WEIGHT);
            rows.push(Row { kind: row.kind, numbers: row.numbers, html });
        }
        if !rows.is_empty() {
            let heading = format!("@@ -{} +{} @@", hunk.old_start, hunk.new_start);
            table.blocks.push(Block { heading, rows });
        }
        if table.rest.is_some() {
            break;
        }
    }
    table
}

/// A line's text, and the remark on its ending.
pub(super) fn split_ending(line: &[u8]) -> (&str, &'static str) {
    let line = str::from_utf8(line).expect("masking secrets leaves every line as UTF-8");
    match (line.strip_suffix("\r\n"), line.strip_suffix('\n')) {
        (Some(text), _) => (text, "CRLF"),
        (_, Some(text)) => (text, ""),
        _ => (line, "no newline at end"),
    }
}

fn plain_rows(hunk: &Hunk) -> impl Iterator<Item = PlainRow<'_>> {
    let changed = |(kind, _): &(LineKind, Vec<u8>)| *kind != LineKind::Context;
    let lines = hunk.lines.chunk_by(move |a, b| changed(a) == changed(b)).flat_map(|run| {
        let removed = run.iter().filter(|(kind, _)| *kind == LineKind::Removed).count();
        let (old, new) = run.split_at(removed);
        let counterpart = move |n: usize| n.checked_sub(removed).map_or(new.get(n), |n| old.get(n));
        run.iter().enumerate().map(move |(n, line)| (line, counterpart(n)))
    });
    let (mut old, mut new) = (hunk.old_start.., hunk.new_start..);
    lines.flat_map(move |((kind, line), counterpart)| {
        let mut numbers = [
            if *kind == LineKind::Added { None } else { old.next() },
            if *kind == LineKind::Removed { None } else { new.next() },
        ];
        let (whole, ending) = split_ending(line);
        let counterpart = counterpart.filter(|_| whole.len() <= LONGEST_ROW);
        let mut left = Some(whole);
        std::iter::from_fn(move || {
            let (text, rest) =
                left.map(|left| left.split_at(left.floor_char_boundary(LONGEST_ROW)))?;
            left = Some(rest).filter(|rest| !rest.is_empty());
            Some(PlainRow {
                kind: *kind,
                numbers: std::mem::take(&mut numbers),
                text,
                ending: if left.is_none() && *kind != LineKind::Context { ending } else { "" },
                counterpart: counterpart.map(|(_, line)| split_ending(line).0),
            })
        })
    })
}

impl PlainRow<'_> {
    fn html(&self, colours: &Colours) -> String {
        let edit = self.counterpart.map(|other| edited(self.text, other)).unwrap_or_default();
        let style = |at: usize| {
            let colour = colours[..colours.partition_point(|&(start, _)| start <= at)].last();
            (colour.map_or("", |&(_, class)| class), edit.contains(&at))
        };
        let starts: Vec<_> = self.text.char_indices().map(|(at, c)| (at, c, style(at))).collect();
        let mut html = String::new();
        for span in starts.chunk_by(|a, b| a.2 == b.2) {
            let text: String = span.iter().map(|&(_, c, _)| c).collect();
            let (open, close) = match span[0].2 {
                ("", false) => (String::new(), ""),
                (class, false) => (format!("<span class=\"{class}\">"), "</span>"),
                (class, true) => (format!("<mark class=\"{class}\">"), "</mark>"),
            };
            html += &open;
            write_visible(&mut html, &text, &['\t']);
            html += close;
        }
        if !self.ending.is_empty() {
            html += &format!("<span class=\"ending\">{}</span>", self.ending);
        }
        html
    }
}

/// The words of `line` that differ from `other`; nothing if the two have no word in common at either end.
fn edited(line: &str, other: &str) -> Range<usize> {
    fn shared<'a>(a: impl Iterator<Item = &'a str>, b: impl Iterator<Item = &'a str>) -> usize {
        a.zip(b).take_while(|(a, b)| a == b).map(|(word, _)| word.len()).sum()
    }
    fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
        text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_')
    }
    let start = shared(words(line), words(other));
    let end = line.len() - shared(words(&line[start..]).rev(), words(&other[start..]).rev());
    let alike = line[..start].chars().chain(line[end..].chars()).any(char::is_alphanumeric);
    if alike { start..end } else { 0..0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use LineKind::{Added, Context, Removed};

    fn hunk(lines: &[(LineKind, &str)]) -> [Hunk; 1] {
        let lines = lines.iter().map(|&(kind, line)| (kind, line.into())).collect();
        [Hunk { old_start: 7, new_start: 9, lines }]
    }

    #[test]
    fn only_the_words_that_differ_are_marked() {
        assert_eq!(edited("let é = new(1);", "let é = old(1);"), 9..13);
        assert_eq!(edited("  one", "  two"), 0..0);
    }

    #[test]
    fn replaced_lines_stand_side_by_side() {
        let hunks = hunk(&[(Context, "a\n"), (Removed, "b\n"), (Added, "c\n"), (Added, "d\r\n")]);
        let table = table(&hunks, 0, &mut 10_000, &LineHighlighter::default());
        let pairs = table.blocks[0].pairs();
        let number = |pair: &[Option<&Row>; 2], side: usize| pair[side]?.numbers[side];
        let numbers: Vec<_> = pairs.iter().map(|pair| (number(pair, 0), number(pair, 1))).collect();
        assert_eq!(numbers, [(Some(7), Some(9)), (Some(8), Some(10)), (None, Some(11))]);
        assert_eq!(table.blocks[0].rows[3].html, "d<span class=\"ending\">CRLF</span>");
    }

    #[test]
    fn pages_of_any_size_show_every_character_once() {
        let long = "é".repeat(LONGEST_ROW + 1);
        let hunks = hunk(&[(Added, "a\n"), (Added, &format!("{long}\n")), (Added, "z\n")]);
        for room in [1, 5000, 100_000] {
            let (mut shown, mut next) = (String::new(), Some(0));
            while let Some(from) = next {
                let page = table(&hunks, from, &mut room.clone(), &LineHighlighter::default());
                shown.extend(page.blocks[0].rows.iter().map(|row| row.html.as_str()));
                next = page.rest;
            }
            assert_eq!(shown, format!("a{long}z"));
        }
    }
}
