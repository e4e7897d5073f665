//! The two dialects of INI that npm and pip read.

use std::collections::BTreeMap;

use super::{Value, bad_line};

/// The lines that are neither blank nor comments.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.split(['\n', '\r']);
    lines.filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';']))
}

fn section_name(line: &str) -> Option<&str> {
    line.strip_prefix('[')?.strip_suffix(']')
}

/// An `.npmrc`. A key alone means `true`, and `key[]` adds to a list. As in npm, what is under a
/// `[section]` is no setting.
pub fn npmrc(text: &str) -> Result<Value, String> {
    let (mut entries, mut lists) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for line in lines(text).take_while(|line| !is_npm_section(line)) {
        let (key, value) = line.split_once('=').unwrap_or((line, "true"));
        let (key, value) = (npm_word(key), Value::Text(npm_word(value)));
        match key.strip_suffix("[]") {
            Some(key) => lists.entry(key.to_owned()).or_default().push(value),
            None => entries.push((key, value)),
        }
    }
    entries.extend(lists.into_iter().map(|(key, items)| (key, Value::List(items))));
    Value::map(entries)
}

fn is_npm_section(line: &str) -> bool {
    section_name(line.trim_end_matches([' ', '\t'])).is_some_and(|name| !name.contains(']'))
}

/// A key or value without its quotes, or without the comment that follows it.
fn npm_word(word: &str) -> String {
    let word = word.trim_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
    let in_single_quotes = word.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    if in_single_quotes.is_some() || (word.starts_with('"') && word.ends_with('"')) {
        let word = in_single_quotes.unwrap_or(word);
        return serde_json::from_str(word).unwrap_or_else(|_| word.to_owned());
    }
    let mut comments = word.match_indices(['#', ';']).map(|(at, _)| at);
    let end = comments.find(|at| !word[..*at].ends_with('\\')).unwrap_or(word.len());
    word[..end].trim_end().to_owned()
}

/// A `pip.conf`, with keys such as `global.index-url`. A line that is indented more than its key
/// continues the value.
pub fn pip_conf(text: &str) -> Result<Value, String> {
    let mut entries = Vec::<(String, String)>::new();
    let (mut section, mut key_indent) = (None, usize::MAX);
    for line in lines(text) {
        let indent = line.chars().take_while(|it| it.is_whitespace()).count();
        if let Some((_, value)) = entries.last_mut().filter(|_| indent > key_indent) {
            value.extend([" ", line.trim()]);
        } else if let Some((name, _)) =
            line.trim().strip_prefix('[').and_then(|it| it.split_once(']'))
        {
            (section, key_indent) = (Some(name).filter(|name| name.len() < 100), usize::MAX);
        } else {
            let (section, (key, value)) =
                section.zip(line.split_once(['=', ':'])).ok_or_else(|| bad_line(text, line))?;
            let key = key.trim().trim_start_matches("--").to_lowercase().replace('_', "-");
            entries.push((format!("{section}.{key}"), value.trim().to_owned()));
            key_indent = indent;
        }
    }
    Value::map(entries.into_iter().map(|(key, value)| (key, Value::Text(value))).collect())
}
