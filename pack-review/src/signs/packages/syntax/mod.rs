//! JSON, TOML, YAML and INI as one tree of strings.
//!
//! A manifest becomes one tree. A lock file is read one entry at a time, so that no tree of the
//! whole file is ever in memory. Every error completes "It …".

pub(super) mod ini;
pub(super) mod json;
mod plain_yaml;
pub(super) mod toml;
pub(super) mod yaml;

use std::{cell::Cell, fmt};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

const MAX_DEPTH: usize = 64;
/// The most values in a manifest, or in one entry of a lock file.
const MAX_VALUES: usize = 200_000;
const MAX_KEY_BYTES: usize = 16 << 10;
/// A manifest's key is repeated in the sentence of each fact below it.
const MAX_MANIFEST_KEY_BYTES: usize = 1 << 10;
const TOO_MUCH: &str = "nests or repeats too much to be read";

pub(super) type Outcome = Result<(), String>;

/// Numbers and booleans are text. A map is sorted by its keys.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Value {
    Absent,
    Text(String),
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
}

impl Value {
    pub fn map(mut entries: Vec<(String, Value)>) -> Result<Self, String> {
        if entries.iter().any(|(key, _)| key.len() > MAX_KEY_BYTES) {
            return Err("has a key that is longer than 16 KiB".to_owned());
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(twice(&pair[0].0)),
            None => Ok(Self::Map(entries)),
        }
    }

    /// Checks the bound on the keys of a file that is read whole.
    fn into_manifest(self) -> Result<Self, String> {
        match self.has_long_key() {
            true => Err("has a key that is longer than 1 KiB".to_owned()),
            false => Ok(self),
        }
    }

    fn has_long_key(&self) -> bool {
        match self {
            Self::List(items) => items.iter().any(Self::has_long_key),
            _ => self
                .entries()
                .any(|(key, it)| key.len() > MAX_MANIFEST_KEY_BYTES || it.has_long_key()),
        }
    }

    pub fn get(&self, key: &str) -> &Value {
        let Self::Map(entries) = self else { return &Self::Absent };
        let at = entries.binary_search_by(|(name, _)| name.as_str().cmp(key));
        at.map_or(&Self::Absent, |at| &entries[at].1)
    }

    /// The value at a path of keys, such as `tool.uv.index`.
    pub fn at(&self, path: &str) -> &Value {
        path.split('.').fold(self, Self::get)
    }

    pub fn exists(&self) -> bool {
        *self != Self::Absent
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn is_true(&self) -> bool {
        self.text() == Some("true")
    }

    /// A list's items. Any other value counts as a list of one.
    pub fn items(&self) -> &[Value] {
        match self {
            Self::Absent => &[],
            Self::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Self::text)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        let entries = if let Self::Map(entries) = self { entries.as_slice() } else { &[] };
        entries.iter().map(|(key, value)| (key.as_str(), value))
    }

    pub fn into_entries(self) -> Vec<(String, Value)> {
        if let Self::Map(entries) = self { entries } else { Vec::new() }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.entries().map(|(_, value)| value)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => Ok(()),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => {
                write!(f, "[{}]", Vec::from_iter(items.iter().map(Self::to_string)).join(", "))
            }
            Self::Map(entries) => {
                let entries = entries.iter().map(|(key, value)| format!("{key}: {value}"));
                write!(f, "{{{}}}", Vec::from_iter(entries).join(", "))
            }
        }
    }
}

/// One entry of a lock file.
pub(super) struct Entry<'a> {
    /// The top-level key that the entry is under. Empty for an entry at the top level.
    pub section: &'a str,
    pub key: &'a str,
    pub value: Value,
    /// Where the entry starts in the file.
    pub offset: usize,
}

/// Takes each entry of a lock file in turn.
pub(super) type Receiver<'r> = &'r mut dyn FnMut(Entry) -> Outcome;

pub(super) fn twice(key: &str) -> String {
    format!("has the key `{key}` twice in one place")
}

/// Where `part` starts in `text`, if it is a slice of it.
pub(super) fn offset_in(text: &str, part: &str) -> Option<usize> {
    part.as_ptr().addr().checked_sub(text.as_ptr().addr()).filter(|at| *at <= text.len())
}

pub(super) fn line_number(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count()
}

/// The error for a line, which is a slice of `text`, that a line-based format does not allow.
pub(super) fn bad_line(text: &str, line: &str) -> String {
    format!("is malformed at line {}", line_number(text, offset_in(text, line).unwrap_or(0)))
}

/// Builds a [`Value`] from a serde format, within the bounds.
#[derive(Clone, Copy)]
struct Builder<'a> {
    values: &'a Cell<usize>,
    depth: usize,
}

impl Builder<'_> {
    fn build<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        Builder { values: &Cell::new(0), depth: 0 }.deserialize(deserializer)
    }
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.values.update(|count| count + 1);
        if self.values.get() > MAX_VALUES || self.depth > MAX_DEPTH {
            return Err(Error::custom(TOO_MUCH));
        }
        deserializer.deserialize_any(Builder { depth: self.depth + 1, ..self })
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Absent)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::Text(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = access.next_key()? {
            entries.push((key, access.next_value_seed(self)?));
        }
        Value::map(entries).map_err(Error::custom)
    }
}
