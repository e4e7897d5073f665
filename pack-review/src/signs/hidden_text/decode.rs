//! Makes hidden characters readable: as the text that they encode, or by their numbers.

use std::collections::BTreeSet;

use super::{Class, class};

/// The most characters of decoded text that are shown.
const MAX_DECODED: usize = 300;
/// A longer run is shown by its length.
const MAX_NUMBERED: usize = 4;

/// Completes "… has …".
pub(super) fn describe(class: Class, run: &[char]) -> String {
    let (count, shown) = (run.len(), visible(run));
    let (kind, decoded) = match class {
        Class::Bidirectional => {
            return format!(
                "{shown}, which makes an editor show the line in another order than it has"
            );
        }
        Class::Tag => ("invisible tag character", readable(run.iter().map(|&it| it as u32 as u8))),
        Class::Unseen => ("invisible character", as_selectors(run).or_else(|| as_bits(run))),
    };
    let (plural, verb) = if count == 1 { ("", "reads") } else { ("s", "read") };
    match decoded {
        Some(text) => format!("{count} {kind}{plural} that {verb} \"{text}\""),
        None => format!(
            "{count} {kind}{plural}: {}",
            numbers(BTreeSet::from_iter(run).into_iter().take(8))
        ),
    }
}

fn numbers<'a>(characters: impl Iterator<Item = &'a char>) -> String {
    characters.map(|&it| format!("<U+{:04X}>", u32::from(it))).collect()
}

/// The characters as text, with each hidden one written by its number.
pub(super) fn visible(characters: &[char]) -> String {
    let part = |run: &[char]| match class(run[0]) {
        None => String::from_iter(run),
        Some(_) if run.len() <= MAX_NUMBERED => numbers(run.iter()),
        Some(_) => format!("<{} invisible characters>", run.len()),
    };
    let parts = characters.chunk_by(|a, b| class(*a).is_some() == class(*b).is_some());
    String::from_iter(parts.map(part)).trim().to_owned()
}

/// The bytes as one line of text, if they are mostly that.
fn readable(bytes: impl Iterator<Item = u8>) -> Option<String> {
    let text = String::from_utf8(bytes.collect()).ok()?;
    let shown = text.chars().map(|it| if it.is_ascii_whitespace() { ' ' } else { it });
    let shown = Vec::from_iter(shown.filter(|it| !it.is_control()));
    let rest = if shown.len() > MAX_DECODED { "…" } else { "" };
    let start = visible(&shown[..shown.len().min(MAX_DECODED)]);
    (shown.len() * 2 > text.chars().count() && !start.is_empty()).then(|| start + rest)
}

/// The 256 variation selectors can each stand for a byte.
fn as_selectors(run: &[char]) -> Option<String> {
    let byte = |&selector: &char| match selector {
        '\u{fe00}'..='\u{fe0f}' => Some((selector as u32 - 0xfe00) as u8),
        '\u{e0100}'..='\u{e01ef}' => Some((selector as u32 - 0xe0100 + 16) as u8),
        _ => None,
    };
    readable(run.iter().filter_map(byte))
}

/// Two characters can stand for the bits of ASCII text, whose first bit is 0.
fn as_bits(run: &[char]) -> Option<String> {
    let (bytes, []) = run.as_chunks::<8>() else { return None };
    let byte =
        |bits: &[char; 8]| bits.iter().fold(0, |byte, bit| byte << 1 | u8::from(*bit != run[0]));
    readable(bytes.iter().map(byte)).filter(|_| BTreeSet::from_iter(run).len() == 2)
}
