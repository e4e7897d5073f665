//! YAML. A lock file is divided into entries by its indentation, and each is parsed alone.
//!
//! If a string or a `{…}` goes on past the end of an entry, that entry is malformed. So a file is
//! either divided as a YAML parser would divide it, or refused.

use std::collections::HashSet;

use super::{
    Entry, MAX_VALUES, Outcome, Receiver, TOO_MUCH, Value, bad_line, line_number, offset_in,
    plain_yaml, twice,
};
use crate::workflow::yaml::{self, Node};

const MAX_ENTRY_BYTES: usize = 1 << 20;

pub fn parse(text: &str) -> Result<Value, String> {
    value_of(&yaml::parse(text.as_bytes())?, &mut 0).into_manifest()
}

/// Adds the size of the value, with its aliases expanded, to `size`.
fn value_of(node: &Node, size: &mut usize) -> Value {
    *size += 1 + node.text().map_or(0, str::len);
    *size += node.entries().map(|(key, _)| key.len()).sum::<usize>();
    match node {
        Node::Text(text, _) => Value::Text(text.to_string()),
        Node::List(items) => Value::List(items.iter().map(|it| value_of(it, size)).collect()),
        Node::Map(_) => {
            Value::Map(node.entries().map(|(key, it)| (key.into(), value_of(it, size))).collect())
        }
    }
}

/// Gives each top-level entry of each document, except that those named in `sections` are given
/// entry by entry.
pub fn entries(text: &str, sections: &[&str], receiver: Receiver) -> Outcome {
    let has_lone_return = text.match_indices('\r').any(|(at, _)| !text[at..].starts_with("\r\n"));
    if has_lone_return
        || ['\0', '\u{85}', '\u{2028}', '\u{2029}'].iter().any(|it| text.contains(*it))
    {
        return Err("has a NUL or an unusual line end, which can hide a line".to_owned());
    }
    let mut reader = Reader { text, sections, receiver, expanded_size: 0 };
    let markers = text.lines().filter(|line| line.trim_end_matches(' ') == "---");
    let mut start = 0;
    for marker in markers.filter_map(|line| offset_in(text, line)) {
        reader.mapping("", &text[start..marker])?;
        start = marker + "---".len();
    }
    reader.mapping("", &text[start..])
}

struct Reader<'a> {
    text: &'a str,
    sections: &'a [&'a str],
    receiver: Receiver<'a>,
    expanded_size: usize,
}

impl Reader<'_> {
    /// `block` is a whole document, or the lines below a section's key.
    fn mapping(&mut self, section: &str, block: &str) -> Outcome {
        let mut seen = HashSet::new();
        for part in parts(block) {
            let part = part.map_err(|line| bad_line(self.text, line))?;
            for key in self.part(section, part)? {
                if let Some(key) = seen.replace(key) {
                    return Err(twice(&key));
                }
            }
            if seen.len() > MAX_VALUES {
                return Err(TOO_MUCH.to_owned());
            }
        }
        Ok(())
    }

    /// Gives the entries of one part, and returns its keys.
    fn part(&mut self, section: &str, part: &str) -> Result<Vec<String>, String> {
        let is_section = |key: &str| section.is_empty() && self.sections.contains(&key);
        let (first, below) = part.split_once('\n').unwrap_or((part, ""));
        if let Some(key) = first.trim_end().strip_suffix(':').filter(|key| is_section(key)) {
            return self.mapping(key, below).map(|()| vec![key.to_owned()]);
        }
        let offset = offset_in(self.text, part).unwrap_or(0);
        let value = self.value(part);
        let value = value.map_err(|why| {
            format!("{why}, in the entry that starts at line {}", line_number(self.text, offset))
        })?;
        let mut keys = Vec::new();
        for (key, value) in value.into_entries() {
            if section.is_empty() && self.sections.contains(&key.as_str()) {
                for (inner, value) in value.into_entries() {
                    (self.receiver)(Entry { section: &key, key: &inner, value, offset })?;
                }
            } else {
                (self.receiver)(Entry { section, key: &key, value, offset })?;
            }
            keys.push(key);
        }
        Ok(keys)
    }

    fn value(&mut self, part: &str) -> Result<Value, String> {
        if let Some(value) =
            Some(part).filter(|it| it.len() <= MAX_ENTRY_BYTES).and_then(plain_yaml::parse)
        {
            return Ok(value);
        }
        let value = value_of(&yaml::parse(part.as_bytes())?, &mut self.expanded_size);
        if self.expanded_size > 2 * self.text.len() {
            return Err(TOO_MUCH.to_owned());
        }
        Ok(value)
    }
}

/// Each line that is indented as the first is, with the lines that continue it. The error is a line
/// that is indented less, or with a tab.
fn parts(block: &str) -> impl Iterator<Item = Result<&str, &str>> {
    let mut lines = plain_yaml::lines(block).peekable();
    let level = lines.peek().map_or(0, |(indent, _)| *indent);
    std::iter::from_fn(move || {
        let (indent, first) = lines.next()?;
        if indent != level || first.starts_with('\t') {
            return Some(Err(first));
        }
        // A list may be as far left as its key, and `: ` starts the value of a `? ` key.
        let continues = |(indent, line): &(usize, &str)| {
            *indent > level
                || (*indent == level && matches!(line.split(' ').next(), Some("-" | ":")))
        };
        while lines.next_if(continues).is_some() {}
        let start_of = |(indent, line): (usize, &str)| Some(offset_in(block, line)? - indent);
        let end = lines.peek().copied().and_then(start_of).unwrap_or(block.len());
        Some(Ok(&block[start_of((indent, first))?..end]))
    })
}
