//! JSON, with the comments and trailing commas that Bun allows.

use std::{borrow::Cow, collections::HashSet, fmt};

use jsonc_parser::{Scanner, ScannerOptions, tokens::Token};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, Visitor},
};

use super::{Builder, Entry, Outcome, Receiver, Value, offset_in, twice};

pub fn parse(text: &str) -> Result<Value, String> {
    let mut top = Vec::new();
    entries(text, &[], &mut |entry| {
        top.push((entry.key.to_owned(), entry.value));
        Ok(())
    })?;
    Value::map(top)?.into_manifest()
}

/// Gives each top-level entry, except that those named in `sections` are given entry by entry.
pub fn entries(text: &str, sections: &[&str], receiver: Receiver) -> Outcome {
    let text = &*strict(text);
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let read = Section { text, name: "", sections, receiver }.deserialize(&mut deserializer);
    read.and_then(|()| deserializer.end()).map_err(|error| match error.to_string() {
        message if message.starts_with("invalid type") => "is not a JSON object".to_owned(),
        message if error.is_data() => message,
        message => format!("is not valid JSON ({message})"),
    })
}

/// The text with spaces in place of comments and trailing commas, so that offsets stay the same.
/// What the scanner cannot read is left for the parser to refuse.
fn strict(text: &str) -> Cow<'_, str> {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let (mut strict, mut comma) = (Cow::Borrowed(text), None);
    while let Ok(Some(token)) = scanner.scan() {
        let here = scanner.token_start()..scanner.token_end();
        let blank = match token {
            Token::CommentLine(_) | Token::CommentBlock(_) => Some(here),
            Token::CloseBrace | Token::CloseBracket => comma.take(),
            _ => {
                comma = (token == Token::Comma).then_some(here);
                None
            }
        };
        if let Some(range) = blank
            && let Some(part) = text.get(range.clone())
        {
            let spaces = part.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' });
            strict.to_mut().replace_range(range, &String::from_iter(spaces));
        }
    }
    strict
}

/// Borrowed unless it has an escape, so that its address gives its offset.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Whole(Value);

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Builder::build(deserializer).map(Self)
    }
}

struct Section<'a> {
    text: &'a str,
    name: &'a str,
    sections: &'a [&'a str],
    receiver: Receiver<'a>,
}

impl<'de> DeserializeSeed<'de> for Section<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Section<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let Self { text, name, sections, receiver } = self;
        let (mut seen, mut offset) = (HashSet::new(), 0);
        while let Some(Key(key)) = access.next_key()? {
            if !seen.insert(key.clone()) {
                return Err(Error::custom(twice(&key)));
            }
            if seen.len() > super::MAX_VALUES {
                return Err(Error::custom(super::TOO_MUCH));
            }
            offset = offset_in(text, &key).unwrap_or(offset);
            if sections.contains(&&*key) {
                access.next_value_seed(Section { text, name: &key, sections: &[], receiver })?;
            } else {
                let Whole(value) = access.next_value()?;
                receiver(Entry { section: name, key: &key, value, offset })
                    .map_err(Error::custom)?;
            }
        }
        Ok(())
    }
}
