//! Labels, which tie a mission and its pushes to a ticket, a run or a team.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Error, Kind, Result, text};

const MAX_LABELS: usize = 32;
const MAX_NAME: usize = 100;
const MAX_VALUE: usize = 1000;
/// Of all names and values together. Each push keeps a copy of them.
const MAX_BYTES: usize = 4096;

/// One label, written `NAME=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub name: String,
    pub value: String,
}

/// Values by name. They are kept as written, and compared in any letter case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "BTreeMap<String, String>")]
pub(crate) struct Labels(BTreeMap<String, String>);

impl Label {
    pub fn new(name: &str, value: &str) -> Result<Self> {
        let (name, value) = (name.trim(), value.trim());
        let is_name = name.len() <= MAX_NAME
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        if !is_name {
            return Err(Kind::Invalid.error(format!(
                "{:?} is not a label's name. Use up to {MAX_NAME} letters, digits and `-_./`, starting with a letter or digit.",
                text::cut(name, 80)
            )));
        }
        if !(1..=MAX_VALUE).contains(&value.len()) || value.contains(text::is_deceptive) {
            return Err(Kind::Invalid.error(format!(
                "The label {name} needs a value of 1 to {MAX_VALUE} bytes, on one line and with no invisible character."
            )));
        }
        Ok(Self { name: name.to_owned(), value: value.to_owned() })
    }

    /// The form in which labels are compared.
    pub fn folded(&self) -> Self {
        Self { name: self.name.to_lowercase(), value: self.value.to_lowercase() }
    }
}

impl FromStr for Label {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let (name, value) = written.split_once('=').ok_or_else(|| {
            Kind::Invalid.error(format!(
                "{:?} is not a label. Write NAME=VALUE, like ticket=APP-12.",
                text::cut(written, 80)
            ))
        })?;
        Self::new(name, value)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.value)
    }
}

impl Labels {
    /// A label may come twice, but a name may not have two values. The first spelling is kept.
    pub fn new(labels: impl IntoIterator<Item = Label>) -> Result<Self> {
        let mut by_name = BTreeMap::<String, Label>::new();
        for label in labels {
            let first = by_name.entry(label.folded().name).or_insert_with(|| label.clone());
            if first.folded() != label.folded() {
                return Err(Kind::Invalid.error(format!(
                    "The label {} is {:?}, so it cannot also be {:?}. Leave that one out, or give it another name.",
                    first.name, first.value, label.value
                )));
            }
        }
        let bytes: usize = by_name.values().map(|it| it.name.len() + it.value.len()).sum();
        if by_name.len() > MAX_LABELS || bytes > MAX_BYTES {
            return Err(Kind::Invalid.error(format!(
                "There may be {MAX_LABELS} labels, of {MAX_BYTES} bytes together. Give fewer, or shorter ones."
            )));
        }
        Ok(Self(by_name.into_values().map(|it| (it.name, it.value)).collect()))
    }

    /// From texts of the form `NAME=VALUE`.
    pub fn parse(written: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Self::new(written.into_iter().map(|it| it.as_ref().parse()).collect::<Result<Vec<_>>>()?)
    }

    /// From one line, with spaces between the labels and a shell's quotes around any that has a space.
    pub fn parse_line(line: &str) -> Result<Self> {
        Self::parse(shlex::split(line).ok_or_else(|| {
            Kind::Invalid.error("A quote in the labels is not closed. Write them like: ticket=APP-12 team=\"Web apps\"")
        })?)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Label> {
        self.0.iter().map(|(name, value)| Label { name: name.clone(), value: value.clone() })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The parameters that filter a list of the API by these labels.
    pub fn to_query(&self) -> Vec<(&'static str, String)> {
        self.iter().map(|label| ("label", label.to_string())).collect()
    }
}

impl TryFrom<BTreeMap<String, String>> for Labels {
    type Error = Error;

    fn try_from(written: BTreeMap<String, String>) -> Result<Self> {
        let labels = written.iter().map(|(name, value)| Label::new(name, value));
        Self::new(labels.collect::<Result<Vec<_>>>()?)
    }
}

/// The form that `parse_line` reads.
impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.iter().map(|label| text::shell_word(&label.to_string()));
        f.write_str(&Vec::from_iter(words).join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn why_not(written: &[&str]) -> String {
        Labels::parse(written).unwrap_err().message
    }

    #[test]
    fn a_label_is_trimmed_and_its_value_may_hold_any_visible_text() {
        let labels = Labels::parse([" Run = a=b, \"c\" ", "team=é#1", "TEAM=É#1"]).unwrap();
        assert_eq!(
            serde_json::json!(labels),
            serde_json::json!({"Run": "a=b, \"c\"", "team": "é#1"})
        );
        assert_eq!(Labels::parse_line(&labels.to_string()).unwrap(), labels);
        assert!(Labels::parse_line("a='b").is_err() && Labels::parse_line(" ").unwrap().is_empty());
    }

    #[test]
    fn what_is_not_a_label_is_refused_with_its_cause() {
        assert!(why_not(&["ticket"]).contains("NAME=VALUE"));
        for name in ["=a", "a b=c", "-a=b", "<b>=c"] {
            assert!(why_not(&[name]).contains("not a label's name"), "{name}");
        }
        for value in ["a=", "a=b\nc", "a=b\0", "a=\u{202e}b"] {
            assert!(why_not(&[value]).contains("needs a value"), "{value}");
        }
        assert!(why_not(&["a=1", "A=2"]).contains("cannot also be"));
        assert!(serde_json::from_str::<Labels>(r#"{"a": "1", "A": "2"}"#).is_err());
    }

    #[test]
    fn labels_are_bounded_in_number_and_in_size() {
        let many =
            |count, size| Labels::parse((0..count).map(|n| format!("l{n}={}", "v".repeat(size))));
        assert!(many(MAX_LABELS, 100).is_ok() && many(4, MAX_VALUE).is_ok());
        assert!(many(MAX_LABELS + 1, 1).is_err());
        assert!(many(1, MAX_VALUE + 1).is_err() && many(5, MAX_VALUE).is_err());
    }
}
