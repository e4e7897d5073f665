//! The few forms of YAML that make up nearly all of a lock file, read several times faster than a
//! full parser reads them. `None` means that the text has another form and needs that parser.

use std::iter::Peekable;

use super::Value;

const MAX_DEPTH: usize = 8;

/// The indentation and the rest of each line that is neither blank nor a comment.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.lines().filter_map(|line| {
        let indent = line.bytes().take_while(|byte| *byte == b' ').count();
        let first = line.bytes().skip(indent).find(|byte| !b" \t".contains(byte))?;
        (first != b'#').then(|| (indent, &line[indent..]))
    })
}

pub fn parse(text: &str) -> Option<Value> {
    let mut lines = lines(text).peekable();
    let value = block(&mut lines, 0).filter(|value| matches!(value, Value::Map(_)))?;
    lines.next().is_none().then_some(value)
}

/// Lines of `key: value` and `key:`, or lines of `- value`, that are indented alike.
fn block<'a>(
    lines: &mut Peekable<impl Iterator<Item = (usize, &'a str)>>,
    depth: usize,
) -> Option<Value> {
    let level = lines.peek().filter(|_| depth < MAX_DEPTH)?.0;
    let (mut entries, mut items) = (Vec::new(), Vec::new());
    while let Some((_, line)) = lines.next_if(|(indent, _)| *indent == level) {
        if let Some(item) = line.strip_prefix("- ") {
            items.push(whole_value(item)?);
            continue;
        }
        let (key, rest) = scalar(line, false)?;
        let value = match rest {
            ":" if lines.peek()?.0 > level => block(lines, depth + 1)?,
            _ => whole_value(rest.strip_prefix(": ")?)?,
        };
        entries.push((key.to_owned(), value));
    }
    match (entries.is_empty(), items.is_empty()) {
        (false, true) => Value::map(entries).ok(),
        (true, false) => Some(Value::List(items)),
        _ => None,
    }
}

/// A scalar, `[a, b]` or `{a: b, c: d}`, with nothing after it.
fn whole_value(text: &str) -> Option<Value> {
    let Some(mut rest) = text.strip_prefix(['[', '{']) else {
        let (text, _) = scalar(text, false).filter(|(_, rest)| rest.is_empty())?;
        return Some(Value::Text(text.to_owned()));
    };
    let is_map = text.starts_with('{');
    let (end, mut entries) = (if is_map { "}" } else { "]" }, Vec::new());
    while rest != end {
        let mut key = "";
        if is_map {
            (key, rest) = scalar(rest, true)?;
            rest = rest.strip_prefix(": ")?;
        }
        let (value, after) = scalar(rest, true)?;
        entries.push((key.to_owned(), Value::Text(value.to_owned())));
        rest = if after == end { after } else { after.strip_prefix(", ")? };
    }
    match is_map {
        true => Value::map(entries).ok(),
        false => Some(Value::List(entries.into_iter().map(|(_, value)| value).collect())),
    }
}

/// A quoted string without escapes or a plain one without a comment, and what follows it.
fn scalar(text: &str, in_brackets: bool) -> Option<(&str, &str)> {
    let bytes = text.as_bytes();
    let first = *bytes.first()?;
    if first == b'"' || first == b'\'' {
        let (inner, rest) = text[1..].split_once(char::from(first))?;
        return (!inner.contains('\\') && inner != "<<").then_some((inner, rest));
    }
    let ends_here = |at: usize| match bytes[at] {
        b':' => matches!(bytes.get(at + 1), None | Some(b' ' | b',' | b'}' | b']')),
        b',' | b'[' | b']' | b'{' | b'}' => in_brackets,
        byte => byte == b'#' || byte < b' ',
    };
    let (plain, rest) =
        text.split_at((0..bytes.len()).find(|at| ends_here(*at)).unwrap_or(bytes.len()));
    let starts_plainly = first.is_ascii_alphanumeric() || b"/^~._".contains(&first);
    (starts_plainly && !plain.ends_with(' ') && !plain.starts_with("...")).then_some((plain, rest))
}

#[cfg(test)]
mod tests {
    use super::{super::yaml, parse};

    #[test]
    fn whatever_it_reads_the_full_parser_reads_alike() {
        let pieces = [
            "a", "b", "/c@1(d)", "'q'", "\"r\"", "a: ", "b: ", "c:\n  ", "\n", "\n", "\n  ",
            "\n    ", ": ", ":", "- ", "{", "}", "[", "]", ", ", ",", " ", "#", " #", "\t", "'",
            "\"", "\\", "~", "|", "&", "*", "?", "é", "{a: b}", "[a, b]", "...", "-",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut read = 0;
        for _ in 0..300_000 {
            let tail =
                String::from_iter((0..rng.usize(1..8)).map(|_| pieces[rng.usize(..pieces.len())]));
            let text = ["k: ", "k:\n  ", "k: {a: ", ""][rng.usize(..4)].to_owned() + &tail;
            if let Some(value) = parse(&text) {
                assert_eq!(Ok(value), yaml::parse(&text), "{text:?}");
                read += 1;
            }
        }
        assert!(read > 3000, "{read}");
    }
}
