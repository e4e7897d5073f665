//! TOML. The parser needs many times a text's size, so a lock file is parsed in parts.

use std::collections::HashSet;

use toml_parser::{Source, lexer::TokenKind};

use super::{Builder, Entry, Outcome, Receiver, TOO_MUCH, Value, line_number, offset_in, twice};

const MAX_PART_BYTES: usize = 2 << 20;
/// Each `{`, `[` and `.` outside a string can open a table, which costs the parser a kilobyte.
const MAX_TABLES: usize = 40_000;

pub fn parse(text: &str) -> Result<Value, String> {
    parse_part(text, 0, text.len())?.into_manifest()
}

/// Gives each `[[package]]` with the key `package`, and each other top-level entry.
///
/// A part ends before a line `[[package]]`. If that line is inside a string, the part is malformed.
pub fn entries(text: &str, receiver: Receiver) -> Outcome {
    let headers = text.lines().filter(|line| line.trim_start().starts_with("[[package]]"));
    let ends = headers.filter_map(|line| offset_in(text, line)).chain([text.len()]);
    let (mut offset, mut seen) = (0, HashSet::new());
    for end in ends {
        let mut entries = parse_part(text, offset, end)?.into_entries();
        // The tables at the end of a file refer to its packages.
        entries.sort_by_key(|(key, _)| key != "package");
        for (key, value) in entries {
            let mut give = |value| receiver(Entry { section: "", key: &key, value, offset });
            match value {
                Value::List(packages) if key == "package" => {
                    packages.into_iter().try_for_each(give)?;
                }
                _ if !seen.insert(key.clone()) => return Err(twice(&key)),
                value => give(value)?,
            }
        }
        offset = end;
    }
    Ok(())
}

fn parse_part(text: &str, start: usize, end: usize) -> Result<Value, String> {
    let part = &text[start..end];
    if part.len() > MAX_PART_BYTES {
        return Err("has an entry that is larger than 2 MiB".to_owned());
    }
    if part.len() > MAX_TABLES && tables(part) > MAX_TABLES {
        return Err(TOO_MUCH.to_owned());
    }
    let deserializer = toml::Deserializer::parse(part).map_err(|error| {
        let line = line_number(text, start + error.span().map_or(0, |span| span.start));
        format!("is not valid TOML (line {line}: {})", error.message())
    })?;
    Builder::build(deserializer).map_err(|_| TOO_MUCH.to_owned())
}

fn tables(text: &str) -> usize {
    use TokenKind::{Dot, LeftCurlyBracket, LeftSquareBracket};
    let kinds = Source::new(text).lex().map(|token| token.kind());
    kinds.filter(|kind| matches!(kind, Dot | LeftCurlyBracket | LeftSquareBracket)).count()
}
