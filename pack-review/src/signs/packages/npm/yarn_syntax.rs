//! The syntax of Yarn 1's `yarn.lock` and `.yarnrc`: lines of `key value`, and `key:` above an
//! indented block.

use std::{collections::HashSet, iter::Peekable};

use crate::signs::packages::syntax::{Entry, Outcome, Receiver, Value, bad_line, offset_in, twice};

const MAX_DEPTH: usize = 8;
const MAX_BLOCK_LINES: usize = 100_000;

/// Gives each top-level entry. Several keys for one block are joined with `, `.
pub fn entries(text: &str, receiver: Receiver) -> Outcome {
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let mut lines = text.split(['\n', '\r']).filter(is_content).peekable();
    let mut seen = HashSet::new();
    while let Some(line) = lines.next() {
        let (keys, value) = entry(line, &mut lines, 0, &mut 0).map_err(|error| match error {
            Error::Line(line) => bad_line(text, line),
            Error::Other(why) => why,
        })?;
        let offset = offset_in(text, line).unwrap_or(0);
        receiver(Entry { section: "", key: &keys.join(", "), value, offset })?;
        if let Some(key) = keys.into_iter().find_map(|key| seen.replace(key)) {
            return Err(twice(&key));
        }
        if seen.len() > 4 * MAX_BLOCK_LINES {
            return Err("has too many entries".to_owned());
        }
    }
    Ok(())
}

enum Error<'a> {
    Line(&'a str),
    Other(String),
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn entry<'a>(
    line: &'a str,
    lines: &mut Peekable<impl Iterator<Item = &'a str>>,
    depth: usize,
    count: &mut usize,
) -> Result<(Vec<String>, Value), Error<'a>> {
    *count += 1;
    let is_bounded = depth <= MAX_DEPTH && *count <= MAX_BLOCK_LINES;
    let (keys, value) = split(line.trim()).filter(|_| is_bounded).ok_or(Error::Line(line))?;
    if let Some(value) = value {
        return Ok((keys, Value::Text(value)));
    }
    let mut block = Vec::new();
    while let Some(inner) = lines.next_if(|next| indent(next) > indent(line)) {
        let (keys, value) = entry(inner, lines, depth + 1, count)?;
        let [key] = <[String; 1]>::try_from(keys).map_err(|_| Error::Line(inner))?;
        block.push((key, value));
    }
    Ok((keys, Value::map(block).map_err(Error::Other)?))
}

/// A line's keys, and its value unless a block follows.
fn split(line: &str) -> Option<(Vec<String>, Option<String>)> {
    let is_end = |rest: &str| rest.is_empty() || rest.starts_with('#');
    let (key, mut rest) = word(line, &[' ', '\t', ',', ':'])?;
    let mut keys = vec![key];
    while let Some(more) = rest.strip_prefix(',').filter(|_| keys.len() < 1000) {
        let (key, after) = word(more.trim_start(), &[' ', '\t', ',', ':'])?;
        keys.push(key);
        rest = after;
    }
    match rest.strip_prefix(':').map(str::trim_start) {
        Some(rest) if is_end(rest) => Some((keys, None)),
        after_colon => {
            let (value, rest) = word(after_colon.unwrap_or(rest), &[' ', '\t'])?;
            (is_end(rest) && keys.len() == 1).then_some((keys, Some(value)))
        }
    }
}

/// A JSON string or a bare word, and what follows it.
fn word<'a>(text: &'a str, ends: &[char]) -> Option<(String, &'a str)> {
    if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let word = strings.next()?.ok()?;
        return Some((word, text.get(strings.byte_offset()..)?.trim_start()));
    }
    let (word, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
    let is_word = !word.is_empty() && !word.starts_with(['<', '>', '=', '|']);
    is_word.then(|| (word.to_owned(), rest.trim_start()))
}
