//! Decides which parts of a matched private key to mask.
//!
//! A rule's match can run past the key, because commands consist of base64 characters too. The
//! fingerprint covers the whole match, but masking the whole match would hide those commands from a
//! reviewer. So only these words of base64 are masked:
//!
//! | Length | Position | Further condition |
//! |---|---|---|
//! | That of the key's first line | Anywhere | Looks random |
//! | 40 or more | First on its line | Looks random |
//! | 16 to 39 | First on its line | Looks random, and ends the key or does not start with `/` |
//! | Under 16 | First on its line | Ends the key, has an even length, and is padded or looks random |
//! | OpenPGP's `=XXXX` checksum | First on its line | The footer follows |
//!
//! A word is first on its line if only punctuation and masked words precede it; an escaped line
//! break starts a line too. A word ends the key if the footer follows, or if it is padded, is a
//! multiple of four characters long and follows a line of the key.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use crate::text::regex;

/// The line length of a PEM file, assumed until the key's first line has been seen.
const PEM_WIDTH: usize = 64;
const MIN_FULL_LINE: usize = 40;
/// A shorter word is too often a command that looks random by chance.
const MIN_PART_OF_LINE: usize = 16;

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i-u)-----BEGIN[A-Z0-9 _-]{0,100}?PRIVATE KEY(?: BLOCK)?-----|Private-Lines: [0-9]+")
});

/// Matches if only punctuation, white space and an OpenPGP checksum come before a key's footer.
static FOOTER_FOLLOWS: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r#"(?:[\s"'`,;+#*>/]|\\+[nrt]?)*"#;
    regex(&format!(r"(?-u)\A{gap}(?:=[A-Za-z0-9+/]{{4}}{gap})?(?:-----END|Private-(?:MAC|Hash):)"))
});

/// A line break, an escaped tab, or a word of base64 in which JSON may have escaped `/`, `+` and `=`.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?-u)(?<line_break>[\r\n]|\\+(?:[nr]|u000[aAdD]))|\\+t",
        r"|(?<word>(?:[A-Za-z0-9+/=]|\\+(?:/|u002[bB]|u003[dD]))+)",
    ))
});

/// The ranges of key material within `value`, or `None` if the match is not of a private key.
///
/// A rule matched `text` from `match_start` on, and took `value` to be the secret.
pub(super) fn key_material(
    text: &[u8],
    match_start: usize,
    value: &Range<usize>,
) -> Option<Vec<Range<usize>>> {
    let header = HEADER.find_at(&text[..value.end], match_start);
    let start = header.filter(|header| header.start() <= value.start)?.end().max(value.start);
    let (mut ranges, mut width) = (Vec::new(), None);
    let (mut first_on_line, mut follows_key_line) = (true, false);
    for token in TOKEN.captures_iter(&text[start..value.end]) {
        first_on_line |= token.name("line_break").is_some();
        let Some(found) = token.name("word") else { continue };
        let word = unescape(found.as_bytes());
        if is_punctuation(&word) {
            continue;
        }
        let range = start + found.start()..start + found.end();
        let is_key = (first_on_line || word.len() == width.unwrap_or(PEM_WIDTH))
            && is_key_material(&word, follows_key_line, &text[range.end..]);
        if is_key {
            ranges.push(range);
            width = width.or(Some(word.len()));
        }
        first_on_line &= is_key;
        follows_key_line = is_key && !word.ends_with('=');
    }
    Some(ranges)
}

/// On their own, `+` and `//` join strings and start comments.
fn is_punctuation(word: &str) -> bool {
    word.bytes().all(|byte| b"+/".contains(&byte))
}

fn unescape(word: &[u8]) -> String {
    let word = String::from_utf8_lossy(word);
    let word = word.replace("\\u002b", "+").replace("\\u002B", "+");
    word.replace("\\u003d", "=").replace("\\u003D", "=").replace('\\', "")
}

/// `rest` is the text after `word`.
fn is_key_material(word: &str, follows_key_line: bool, rest: &[u8]) -> bool {
    let footer_follows = || FOOTER_FOLLOWS.is_match(rest);
    // A patch puts `+` in front of each added line.
    let in_patch = word.starts_with('+');
    // The OpenPGP checksum is a word of its own, or ends the only word of a key without line breaks.
    if let Some((before, checksum)) = word.rsplit_once('=')
        && checksum.len() == 4
    {
        let before = before.trim_end_matches('=');
        let is_whole_key =
            before.len() >= MIN_FULL_LINE && !before.contains('=') && looks_random(before);
        return (is_punctuation(before) || is_whole_key) && footer_follows();
    }
    let data = word.trim_end_matches('=');
    let is_padded = data.len() < word.len();
    if data.contains('=') {
        return false;
    }
    let ends_key =
        || (is_padded && follows_key_line && word.len().is_multiple_of(4)) || footer_follows();
    match word.len() {
        MIN_FULL_LINE.. => looks_random(data),
        MIN_PART_OF_LINE.. => looks_random(data) && (!word.starts_with('/') || ends_key()),
        len => {
            (len.is_multiple_of(2) || in_patch) && (is_padded || looks_random(data)) && ends_key()
        }
    }
}

/// Lower-case letters and slashes make up 42% of random base64, and nearly all of a command or path.
fn looks_random(data: &str) -> bool {
    let plain = data.bytes().filter(|byte| byte.is_ascii_lowercase() || *byte == b'/').count();
    plain * 5 < data.len() * 4
}
