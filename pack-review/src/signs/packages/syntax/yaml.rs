//! YAML: settings through the workflow reader, and lock files as a stream of events.

use std::{cell::Cell, collections::HashSet};

use yaml_rust2::{Event, parser::Parser};

use super::{Entry, MAX_DEPTH, MAX_VALUES, Outcome, Receiver, TOO_MUCH, Value, twice};
use crate::workflow::yaml::{self, Node};

/// The parser keeps every token of a `{…}` or `[…]` that could still turn out to be a key.
const MAX_LOOK_AHEAD: usize = 256 << 10;

pub fn parse(text: &str) -> Result<Value, String> {
    yaml::parse(text.as_bytes()).map(|node| value_of(&node))
}

fn value_of(node: &Node) -> Value {
    match node {
        Node::Text(text, _) => Value::Text(text.to_string()),
        Node::List(items) => Value::List(items.iter().map(value_of).collect()),
        Node::Map(_) => {
            Value::Map(node.entries().map(|(key, node)| (key.into(), value_of(node))).collect())
        }
    }
}

/// Gives each top-level entry of each document, except that those named in `sections` are given
/// entry by entry. No package manager writes aliases or merge keys, so they are refused.
pub fn entries(text: &str, sections: &[&str], receiver: Receiver) -> Outcome {
    if ["\0", "\u{85}", "\u{2028}", "\u{2029}"].iter().any(|it| text.contains(it)) {
        return Err("has a NUL or a Unicode line separator, which can hide a line".to_owned());
    }
    let ahead = Cell::new(0);
    let characters = text.chars().take_while(|_| {
        ahead.update(|count| count + 1);
        ahead.get() <= MAX_LOOK_AHEAD
    });
    let parser = Parser::new(characters);
    let mut stream = Stream { parser, ahead: &ahead, text, line: 1, offset: 0, values: 0 };
    loop {
        match stream.next()? {
            Event::StreamEnd => return Ok(()),
            Event::StreamStart | Event::DocumentStart | Event::DocumentEnd => {}
            event => stream.section(event, "", sections, receiver)?,
        }
    }
}

struct Stream<'a, C> {
    parser: Parser<C>,
    /// The characters that the parser has taken since its last event.
    ahead: &'a Cell<usize>,
    text: &'a str,
    /// The line of the last event, and where that line starts.
    line: usize,
    offset: usize,
    /// The values in the current entry.
    values: usize,
}

impl<C: Iterator<Item = char>> Stream<'_, C> {
    fn next(&mut self) -> Result<Event, String> {
        let next = self.parser.next_token();
        if self.ahead.take() > MAX_LOOK_AHEAD {
            return Err(TOO_MUCH.to_owned());
        }
        let (event, marker) = next.map_err(|error| {
            format!("is not valid YAML (line {}: {})", error.marker().line(), error.info())
        })?;
        while self.line < marker.line() {
            let rest = &self.text[self.offset..];
            self.offset += rest.find('\n').map_or(rest.len(), |at| at + 1);
            self.line += 1;
        }
        Ok(event)
    }

    /// The next key of a mapping, or `None` at its end.
    fn key(&mut self) -> Result<Option<String>, String> {
        match self.next()? {
            Event::MappingEnd => Ok(None),
            Event::Scalar(key, ..) if key != "<<" => Ok(Some(key)),
            _ => Err(format!("has a key that is not plain text at line {}", self.line)),
        }
    }

    fn section(&mut self, start: Event, name: &str, sections: &[&str], to: Receiver) -> Outcome {
        match start {
            Event::MappingStart(..) => {}
            Event::Scalar(text, ..) if text.is_empty() || text == "~" => return Ok(()),
            _ => return Err(format!("lacks a YAML mapping at line {}", self.line)),
        }
        let mut seen = HashSet::new();
        while let Some(key) = self.key()? {
            let (offset, event) = (self.offset, self.next()?);
            if sections.contains(&key.as_str()) {
                self.section(event, &key, &[], to)?;
            } else {
                self.values = 0;
                to(Entry { section: name, key: &key, value: self.value(event, 0)?, offset })?;
            }
            if let Some(key) = seen.replace(key) {
                return Err(twice(&key));
            }
            if seen.len() > MAX_VALUES {
                return Err(TOO_MUCH.to_owned());
            }
        }
        Ok(())
    }

    fn value(&mut self, event: Event, depth: usize) -> Result<Value, String> {
        self.values += 1;
        if self.values > MAX_VALUES || depth > MAX_DEPTH {
            return Err(TOO_MUCH.to_owned());
        }
        match event {
            Event::Scalar(text, ..) => Ok(Value::Text(text)),
            Event::SequenceStart(..) => {
                let mut items = Vec::new();
                loop {
                    match self.next()? {
                        Event::SequenceEnd => return Ok(Value::List(items)),
                        event => items.push(self.value(event, depth + 1)?),
                    }
                }
            }
            Event::MappingStart(..) => {
                let mut entries = Vec::new();
                while let Some(key) = self.key()? {
                    let event = self.next()?;
                    entries.push((key, self.value(event, depth + 1)?));
                }
                Value::map(entries)
            }
            _ => Err(format!("has a YAML alias at line {}", self.line)),
        }
    }
}
