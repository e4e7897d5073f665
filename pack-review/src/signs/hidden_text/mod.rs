//! The sign `hidden-text`: characters that people cannot see and machines read.
//!
//! | Characters | Found | Left alone |
//! |---|---|---|
//! | Tag characters | Always | In a flag emoji |
//! | Variation selectors and zero-width characters | Three or more in a row | Up to seven in a translation file, or on a line with right-to-left letters |
//! | Bidirectional controls | Always | In a translation file. On a line with right-to-left letters, if the file is prose, or if the line closes each control and overrides no direction |

mod decode;

use std::{
    collections::HashSet,
    io::{self, BufRead, BufReader, Read},
    ops::Range,
};

use sha2::{Digest, Sha256};

use super::{Basis, Hit, Sign};
use crate::{Line, diff::is_binary};

/// A file is skipped if this many bytes at its start are binary.
const BINARY_PROBE: u64 = 8_000;
/// A longer line is read in parts.
const MAX_LINE: u64 = 1 << 20;
/// Hidden text is not new if the old version had it between the same characters: this many on each side.
const CONTEXT: usize = 20;
const MAX_HITS: usize = 100;
/// Past this many places in an old version, further ones count as new.
const MAX_FACTS: usize = 100_000;

/// A digest of some hidden text and of the characters around it.
pub(super) type Fact = [u8; 32];

/// What a file's name says about its text. Later variants may have more unseen characters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    Code,
    Prose,
    Translation,
}

fn purpose(path: &str) -> Purpose {
    let path = path.to_lowercase();
    let is_locale = |name: &str| {
        [
            "locale",
            "locales",
            "_locales",
            "i18n",
            "l10n",
            "lang",
            "langs",
            "languages",
            "translations",
        ]
        .contains(&name)
            || name.starts_with("values-")
            || name.ends_with(".lproj")
    };
    let in_locales = path.split('/').rev().skip(1).any(is_locale);
    match path.rsplit('.').next().unwrap_or_default() {
        "po" | "pot" | "xlf" | "xliff" | "arb" | "ftl" | "resx" | "resw" | "strings"
        | "stringsdict" | "xcstrings" | "tmx" | "xtb" => Purpose::Translation,
        "json" | "yml" | "yaml" | "xml" | "properties" | "toml" | "ini" if in_locales => {
            Purpose::Translation
        }
        "md" | "mdx" | "markdown" | "rst" | "txt" | "adoc" | "srt" | "vtt" | "properties" => {
            Purpose::Prose
        }
        _ if in_locales => Purpose::Prose,
        _ => Purpose::Code,
    }
}

/// Whether a file that is renamed from `old_path` to `path` can have nothing that is hidden only now.
pub(super) fn allows_all_of(path: &str, old_path: &str) -> bool {
    purpose(path) >= purpose(old_path)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Tag,
    Bidirectional,
    /// A variation selector, or a character of no width.
    Unseen,
}

fn class(character: char) -> Option<Class> {
    match character {
        '\u{e0000}'..='\u{e007f}' => Some(Class::Tag),
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => Some(Class::Bidirectional),
        '\u{fe00}'..='\u{fe0f}'
        | '\u{e0100}'..='\u{e01ef}'
        | '\u{200b}'..='\u{200f}'
        | '\u{2060}'..='\u{2064}'
        | '\u{180b}'..='\u{180f}'
        | '\u{34f}'
        | '\u{115f}'
        | '\u{1160}'
        | '\u{3164}'
        | '\u{feff}'
        | '\u{ffa0}' => Some(Class::Unseen),
        _ => None,
    }
}

fn is_right_to_left(character: char) -> bool {
    matches!(character, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
        && character.is_alphabetic()
}

/// Whether the line ends each embedding and isolate that it starts, and has no override.
fn is_balanced(line: &[char]) -> bool {
    let mut closers = Vec::new();
    let fits = |&character: &char| {
        match character {
            '\u{202a}' | '\u{202b}' => closers.push('\u{202c}'),
            '\u{2066}'..='\u{2068}' => closers.push('\u{2069}'),
            '\u{202c}' | '\u{2069}' => return closers.pop() == Some(character),
            _ => {}
        }
        !matches!(character, '\u{202d}' | '\u{202e}')
    };
    line.iter().all(fits) && closers.is_empty()
}

/// Whether `tags` make a black flag that of England, Scotland or Wales. No other such flag is an
/// emoji, and any other code could spell a word.
fn is_flag(before: Option<&char>, tags: &[char]) -> bool {
    let spells = |code: &str| {
        tags.iter()
            .map(|&tag| u32::from(tag) - 0xe0000)
            .eq(code.bytes().chain([0x7f]).map(u32::from))
    };
    before == Some(&'\u{1f3f4}') && ["gbeng", "gbsct", "gbwls"].into_iter().any(spells)
}

/// The runs of hidden characters in a line; see the table above.
fn runs(line: &[char], purpose: Purpose) -> Vec<(Class, Range<usize>)> {
    let has_right_to_left = line.iter().copied().any(is_right_to_left);
    let controls_land = purpose == Purpose::Translation
        || (has_right_to_left && (purpose == Purpose::Prose || is_balanced(line)));
    let shortest = if purpose == Purpose::Translation || has_right_to_left { 8 } else { 3 };
    let (mut runs, mut start) = (Vec::new(), 0);
    for run in line.chunk_by(|a, b| class(*a) == class(*b)) {
        let is_hidden = |class: &Class| match class {
            Class::Tag => !is_flag(line[..start].last(), run),
            Class::Bidirectional => !controls_land,
            Class::Unseen => run.len() >= shortest,
        };
        runs.extend(class(run[0]).filter(is_hidden).map(|class| (class, start..start + run.len())));
        start += run.len();
    }
    runs
}

/// One run of hidden characters in a file.
struct Place<'a> {
    number: u64,
    line: &'a [char],
    class: Class,
    run: Range<usize>,
}

impl Place<'_> {
    fn surroundings(&self, width: usize) -> &[char] {
        &self.line[self.run.start.saturating_sub(width)..self.line.len().min(self.run.end + width)]
    }

    /// The part of the line that is shown. A word that is cut is left out, because the rest of a
    /// secret would not be recognised and masked.
    fn excerpt(&self) -> String {
        let (width, is_word) =
            (3 * CONTEXT, |it: char| it.is_ascii_alphanumeric() || "_-+/=.".contains(it));
        let whole = decode::visible(self.surroundings(width));
        let text = if self.run.start > width { whole.trim_start_matches(is_word) } else { &whole };
        if self.run.end + width < self.line.len() { text.trim_end_matches(is_word) } else { text }
            .to_owned()
    }

    fn fact(&self) -> Fact {
        Sha256::digest(String::from_iter(self.surroundings(CONTEXT)).trim()).into()
    }

    fn describe(&self) -> String {
        decode::describe(self.class, &self.line[self.run.clone()])
    }
}

fn scan(path: &str, file: &mut dyn Read, mut each: impl FnMut(Place)) -> io::Result<()> {
    let mut line = Vec::new();
    file.take(BINARY_PROBE).read_to_end(&mut line)?;
    if is_binary(&line) || (line.is_ascii() && line.len() < BINARY_PROBE as usize) {
        return Ok(());
    }
    let mut file = BufReader::new(io::Cursor::new(std::mem::take(&mut line)).chain(file));
    let (purpose, mut number) = (purpose(path), 1);
    while (&mut file).take(MAX_LINE).read_until(b'\n', &mut line)? > 0 {
        // A part of a long line ends after a whole character.
        for _ in 0..3 {
            let next = file.fill_buf()?.first().copied();
            let Some(byte @ 0x80..=0xbf) = next.filter(|_| !line.ends_with(b"\n")) else { break };
            line.push(byte);
            file.consume(1);
        }
        if !line.is_ascii() {
            let characters = Vec::from_iter(String::from_utf8_lossy(&line).chars());
            // Compressed data in a file that starts as text has any sequence of bytes somewhere.
            let invalid =
                characters.iter().filter(|it| **it == char::REPLACEMENT_CHARACTER).count();
            for (class, run) in
                runs(&characters, purpose).into_iter().filter(|_| invalid * 5 < characters.len())
            {
                each(Place { number, line: &characters, class, run });
            }
        }
        number += u64::from(line.ends_with(b"\n"));
        line.clear();
    }
    Ok(())
}

/// The hidden text that a file has.
pub(super) fn facts(path: &str, file: &mut dyn Read) -> io::Result<HashSet<Fact>> {
    let mut facts = HashSet::new();
    scan(path, file, |place| facts.extend((facts.len() < MAX_FACTS).then(|| place.fact())))?;
    Ok(facts)
}

/// One hit for each line with hidden text that is not `known`.
pub(super) fn hits(path: &str, file: &mut dyn Read, known: &HashSet<Fact>) -> io::Result<Vec<Hit>> {
    let (mut hits, mut places) = (Vec::<Hit>::new(), 0);
    scan(path, file, |place| {
        let fact = place.fact();
        if known.contains(&fact) {
            return;
        }
        places += 1;
        let is_full = places > MAX_HITS;
        match hits.last_mut() {
            // An approval must not cover places that have no hit of their own.
            Some(last) if is_full || last.lines.iter().any(|it| it.number == place.number) => {
                last.basis = Basis::File;
            }
            _ => {
                let text = format!("{path}:{} has {}.", place.number, place.describe());
                let shown = place.excerpt();
                let lines = vec![Line { path: path.to_owned(), number: place.number, text: shown }];
                hits.push(Hit {
                    lines,
                    ..Hit::new(Sign::HiddenText, Basis::Fact(hex::encode(fact)), text)
                });
            }
        }
    })?;
    Ok(hits)
}

/// The hit for hidden text in a file's name.
pub(super) fn in_name(path: &str) -> Option<Hit> {
    if path.is_ascii() {
        return None;
    }
    let line = Vec::from_iter(path.chars());
    let (class, run) = runs(&line, Purpose::Code).into_iter().next()?;
    let what = Place { number: 0, line: &line, class, run }.describe();
    let text = format!("The name of {} has {what}.", decode::visible(&line));
    Some(Hit::new(Sign::HiddenText, Basis::File, text))
}

#[cfg(test)]
mod tests;
