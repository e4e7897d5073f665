//! Marking what changed in a long line, and folding the rest of it.

use std::ops::Range;

use pack_review::{LineKind, word_edits};

/// A line of more bytes than this is long.
const LONG: usize = 1000;
/// The bytes that stay in view on each side of an edit, and at each end of a line.
const KEPT: usize = 60;
/// Fewer bytes than this are not worth folding.
const SHORTEST_FOLD: usize = 100;

/// A range of a line's bytes, which never splits a character.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Span {
    Same(Range<usize>),
    Edited(Range<usize>),
    /// Bytes that both sides have, far from any edit.
    Folded(Range<usize>),
}

/// For each line of a hunk, its spans if the line is long and is context or replaces a long line.
pub(crate) fn spans(lines: &[(LineKind, &[u8])]) -> Vec<Option<Vec<Span>>> {
    let mut all = vec![None; lines.len()];
    let is_context = |at: &usize| lines[*at].0 == LineKind::Context;
    for run in Vec::from_iter(0..lines.len()).chunk_by(|a, b| is_context(a) == is_context(b)) {
        let long =
            |kind| run.iter().filter(move |&&at| lines[at].0 == kind && lines[at].1.len() > LONG);
        for &at in long(LineKind::Context) {
            all[at] = Some(around(lines[at].1, std::iter::empty()));
        }
        for (&old, &new) in long(LineKind::Removed).zip(long(LineKind::Added)) {
            let both = [lines[old].1, lines[new].1];
            let edits = word_edits(both[0], both[1]).into_iter().map(|it| narrowed(both, it));
            let edits = Vec::from_iter(edits);
            for (side, at) in [old, new].into_iter().enumerate() {
                all[at] = Some(around(both[side], edits.iter().map(|edit| edit[side].clone())));
            }
        }
    }
    all
}

/// The start of the character that the byte `at` belongs to.
pub(crate) fn character_start(line: &[u8], at: usize) -> usize {
    let continues = |at: usize| line.get(at).is_some_and(|byte| byte & 0xC0 == 0x80);
    (at.saturating_sub(3)..=at).rev().find(|&start| !continues(start)).unwrap_or(at)
}

/// An edit of long words, such as base64 data, without the bytes that the words share at their ends.
fn narrowed(lines: [&[u8]; 2], edit: [Range<usize>; 2]) -> [Range<usize>; 2] {
    let [old, new] = [0, 1].map(|side| &lines[side][edit[side].clone()]);
    if old.len().min(new.len()) < SHORTEST_FOLD {
        return edit;
    }
    let same = |(a, b): &(&u8, &u8)| a == b;
    let start = character_start(old, old.iter().zip(new).take_while(same).count());
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(same).count();
    let end = end - old[old.len() - end..].iter().take_while(|&byte| byte & 0xC0 == 0x80).count();
    edit.map(|range| range.start + start..range.end - end)
}

fn around(line: &[u8], edits: impl Iterator<Item = Range<usize>>) -> Vec<Span> {
    let (mut spans, mut at) = (Vec::new(), 0);
    for edit in edits.chain(std::iter::once(line.len()..line.len())) {
        if edit.start - at >= 2 * KEPT + SHORTEST_FOLD {
            let [start, end] = [at + KEPT, edit.start - KEPT].map(|it| character_start(line, it));
            spans.extend([Span::Same(at..start), Span::Folded(start..end)]);
            at = end;
        }
        spans.extend((at < edit.start).then_some(Span::Same(at..edit.start)));
        at = edit.end;
        spans.extend((!edit.is_empty()).then_some(Span::Edited(edit)));
    }
    spans
}
