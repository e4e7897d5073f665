//! A file's hunks as the rows of a table.

use std::ops::Range;

use pack_review::{Hunk, LineKind};

use super::highlight::{Colours, LineHighlighter};
use crate::{
    domain::diff::{Span, character_start, spans},
    fronts::console::filters::write_visible,
};

/// A longer line goes on in further rows, so that a page can end within it. No line is ever cut off.
const LONGEST_ROW: usize = 4000;
/// About what a row's own markup weighs.
const ROW_WEIGHT: usize = 150;

/// Which rows of a file to show.
#[derive(Clone, Copy)]
pub(in crate::fronts::console) struct Window {
    pub from: usize,
    /// Whether the unchanged parts of long lines are folded.
    pub folds: bool,
}

#[derive(Default)]
pub(in crate::fronts::console) struct Table {
    pub blocks: Vec<Block>,
    pub has_folds: bool,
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
    /// The whole line without its ending, and the parts of it that are in this row.
    line: &'a [u8],
    spans: Vec<Span>,
    /// A remark on a line ending that is not a plain line feed.
    ending: &'static str,
}

impl Table {
    /// How wide the columns of line numbers are, in digits.
    pub fn digits(&self) -> u32 {
        let numbers = self.blocks.iter().flat_map(|block| &block.rows).flat_map(|row| row.numbers);
        numbers.flatten().fold(1000, u32::max).ilog10() + 1
    }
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

/// The rows in `window`, until their HTML has used up `room` bytes.
pub(super) fn table(
    hunks: &[Hunk],
    window: Window,
    room: &mut usize,
    line_highlighter: &LineHighlighter,
) -> Table {
    let (mut table, mut at) = (Table::default(), 0);
    for hunk in hunks {
        let mut rows = Vec::new();
        let (mut old, mut new) = (line_highlighter.clone(), line_highlighter.clone());
        for row in plain_rows(hunk, window.folds) {
            at += 1;
            if at <= window.from {
                continue;
            }
            if *room == 0 {
                table.rest = Some(at - 1);
                break;
            }
            table.has_folds |= row.spans.iter().any(|span| matches!(span, Span::Folded(_)));
            let before = (row.kind != LineKind::Added).then(|| old.colour(row.line));
            let after = (row.kind != LineKind::Removed).then(|| new.colour(row.line));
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
fn split_ending(line: &[u8]) -> (&[u8], &'static str) {
    match (line.strip_suffix(b"\r\n"), line.strip_suffix(b"\n")) {
        (Some(text), _) => (text, "CRLF"),
        (_, Some(text)) => (text, ""),
        _ => (line, "no newline at end"),
    }
}

fn plain_rows(hunk: &Hunk, folds: bool) -> impl Iterator<Item = PlainRow<'_>> {
    let changed = |(kind, _): &(LineKind, Vec<u8>)| *kind != LineKind::Context;
    let lines = hunk.lines.chunk_by(move |a, b| changed(a) == changed(b)).flat_map(|run| {
        let removed = run.iter().filter(|(kind, _)| *kind == LineKind::Removed).count();
        let (old, new) = run.split_at(removed);
        let counterpart = move |n: usize| n.checked_sub(removed).map_or(new.get(n), |n| old.get(n));
        run.iter().enumerate().map(move |(n, line)| (line, counterpart(n)))
    });
    let texts = hunk.lines.iter().map(|(kind, line)| (*kind, split_ending(line).0));
    let (mut old, mut new) = (hunk.old_start.., hunk.new_start..);
    lines.zip(spans(&Vec::from_iter(texts))).flat_map(move |(((kind, line), counterpart), long)| {
        let mut numbers = [
            if *kind == LineKind::Added { None } else { old.next() },
            if *kind == LineKind::Removed { None } else { new.next() },
        ];
        let (line, ending) = split_ending(line);
        let counterpart = counterpart.map(|(_, other)| split_ending(other).0);
        let rows = in_rows(line, long.unwrap_or_else(|| short_spans(line, counterpart)), folds);
        let last = rows.len() - 1;
        rows.into_iter().enumerate().map(move |(n, spans)| PlainRow {
            kind: *kind,
            numbers: std::mem::take(&mut numbers),
            line,
            spans,
            ending: if n == last && *kind != LineKind::Context { ending } else { "" },
        })
    })
}

/// `counterpart` is the line that this one replaces, or is replaced by.
fn short_spans(line: &[u8], counterpart: Option<&[u8]>) -> Vec<Span> {
    let text = |bytes| str::from_utf8(bytes).ok();
    let both = text(line).zip(counterpart.and_then(text));
    let edit = both.map(|(line, other)| edited(line, other)).unwrap_or_default();
    vec![Span::Same(0..edit.start), Span::Edited(edit.clone()), Span::Same(edit.end..line.len())]
}

/// Divides a line's spans among one or more rows.
fn in_rows(line: &[u8], spans: Vec<Span>, folds: bool) -> Vec<Vec<Span>> {
    let (mut rows, mut row, mut room) = (Vec::new(), Vec::new(), LONGEST_ROW);
    for span in spans {
        let (like, mut left): (fn(_) -> _, _) = match span {
            Span::Folded(_) if folds => {
                row.push(span);
                continue;
            }
            Span::Same(range) | Span::Folded(range) => (Span::Same, range),
            Span::Edited(range) => (Span::Edited, range),
        };
        while left.len() > room {
            let end = character_start(line, left.start + room).max(left.start);
            row.push(like(left.start..end));
            rows.push(std::mem::take(&mut row));
            (left.start, room) = (end, LONGEST_ROW);
        }
        room -= left.len();
        row.push(like(left));
    }
    rows.push(row);
    rows
}

impl PlainRow<'_> {
    fn html(&self, colours: &Colours) -> String {
        let mut html = String::new();
        for span in &self.spans {
            match span {
                Span::Same(range) => self.write(&mut html, range.clone(), colours, "span"),
                Span::Edited(range) => self.write(&mut html, range.clone(), colours, "mark"),
                Span::Folded(range) => {
                    html += &format!("<span class=\"fold\">{} unchanged bytes</span>", range.len());
                }
            }
        }
        if !self.ending.is_empty() {
            html += &format!("<span class=\"ending\">{}</span>", self.ending);
        }
        html
    }

    /// Appends a part of the line, with each of its colours in an `element`.
    fn write(&self, html: &mut String, range: Range<usize>, colours: &Colours, element: &str) {
        let class = |at: usize| {
            let colour = colours[..colours.partition_point(|&(start, _)| start <= at)].last();
            colour.map_or("", |&(_, class)| class)
        };
        for run in Vec::from_iter(range).chunk_by(|&a, &b| class(a) == class(b)) {
            let class = class(run[0]);
            let is_bare = class.is_empty() && element == "span";
            html.extend((!is_bare).then(|| format!("<{element} class=\"{class}\">")));
            for chunk in self.line[run[0]..run[0] + run.len()].utf8_chunks() {
                write_visible(html, chunk.valid(), &['\t']);
                let odd = |byte| format!("<span class=\"unseen\">0x{byte:02X}</span>");
                html.extend(chunk.invalid().iter().map(odd));
            }
            html.extend((!is_bare).then(|| format!("</{element}>")));
        }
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
        let table = table(
            &hunks,
            Window { from: 0, folds: true },
            &mut 10_000,
            &LineHighlighter::default(),
        );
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
                let page = table(
                    &hunks,
                    Window { from, folds: true },
                    &mut room.clone(),
                    &LineHighlighter::default(),
                );
                shown.extend(page.blocks[0].rows.iter().map(|row| row.html.as_str()));
                next = page.rest;
            }
            assert_eq!(shown, format!("a{long}z"));
        }
    }
}
