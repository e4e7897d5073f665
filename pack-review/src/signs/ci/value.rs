//! The values of `${{ }}` expressions, and comparisons of them whose result may be unknown.

use super::{
    branches::Branches,
    files::Budget,
    text::{HEAD, UNKNOWN, UNKNOWNS, is_known},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Value {
    /// May have unknown parts. `null` is the empty text.
    Text(String),
    Bool(bool),
    List(Vec<Value>),
    /// The name of the agent's branch, after a prefix.
    Branch(&'static str),
    /// This repository's `owner/name`.
    Repository,
}

impl Value {
    pub fn unknown() -> Self {
        Self::Text(UNKNOWN.into())
    }

    pub fn from_json(json: serde_json::Value) -> Self {
        match json {
            serde_json::Value::String(text) => Self::Text(text),
            serde_json::Value::Bool(truth) => Self::Bool(truth),
            serde_json::Value::Array(items) => {
                Self::List(items.into_iter().map(Self::from_json).collect())
            }
            _ => Self::unknown(),
        }
    }

    /// The value as YAML reads it without quotes: `true` and `false` are not texts.
    pub fn typed(self) -> Self {
        match &self {
            Self::Text(text) => text.parse().map_or(self, Self::Bool),
            _ => self,
        }
    }

    /// A list's items, or the value itself.
    pub fn items(self) -> impl Iterator<Item = Self> {
        if let Self::List(items) = self { items.into_iter() } else { vec![self].into_iter() }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Bool(truth) => truth.to_string(),
            Self::Branch(prefix) => format!("{prefix}{HEAD}"),
            Self::List(_) | Self::Repository => UNKNOWN.into(),
        }
    }

    /// About how many bytes the value takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::List(items) => items.iter().map(|item| 32 + item.size()).sum(),
            _ => 0,
        }
    }

    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::Bool(truth) => Some(*truth),
            Self::Text(text) if text.is_empty() => Some(false),
            // YAML's `0` is false, and its `"0"` is true.
            Self::Text(text) if text.chars().all(|it| it == UNKNOWN || it == '0') => None,
            _ => Some(true),
        }
    }
}

/// Compares values as GitHub does, in any letter case. `None` is "it depends on the run".
pub(super) struct Comparer<'a> {
    pub branches: Option<&'a Branches<'a>>,
    pub budget: &'a Budget,
}

impl Comparer<'_> {
    pub fn equals(&self, a: &Value, b: &Value) -> Option<bool> {
        use Value::{Bool, Branch, Repository, Text};
        match (a, b) {
            (Bool(a), Bool(b)) => Some(a == b),
            (Repository, Repository) => Some(true),
            (Bool(truth), Text(text)) | (Text(text), Bool(truth)) => {
                text.is_empty().then_some(!truth)
            }
            (Repository, Text(text)) | (Text(text), Repository) => text.is_empty().then_some(false),
            (Branch(prefix), Text(text)) | (Text(text), Branch(prefix)) if is_known(text) => {
                let name = text.strip_prefix(prefix).filter(|name| !name.is_empty());
                let may_be = name.is_some_and(|name| {
                    self.branches.is_none_or(|branches| branches.has(name, self.budget))
                });
                (!may_be).then_some(false)
            }
            _ => texts_equal(&a.text().to_lowercase(), &b.text().to_lowercase()),
        }
    }

    pub fn starts_with(&self, value: &Value, start: &Value) -> Option<bool> {
        let start = Some(start.text()).filter(|it| is_known(it))?;
        if let (Value::Branch(prefix), Some(branches)) = (value, self.branches)
            && let Some(name) = start.strip_prefix(prefix).filter(|name| !name.is_empty())
        {
            return branches.open_patterns(name, self.budget).is_empty().then_some(false);
        }
        let (text, start) = (value.text().to_lowercase(), start.to_lowercase());
        let known = known_start(&text);
        let depends = known.len() < text.len() && start.starts_with(known);
        if known.starts_with(&start) { Some(true) } else { (!depends).then_some(false) }
    }

    pub fn ends_with(&self, value: &Value, end: &Value) -> Option<bool> {
        let (text, end) = (value.text().to_lowercase(), end.text().to_lowercase());
        (is_known(&text) && is_known(&end)).then(|| text.ends_with(&end))
    }

    pub fn contains(&self, whole: &Value, part: &Value) -> Option<bool> {
        if let Value::List(items) = whole {
            let results = Vec::from_iter(items.iter().map(|item| self.equals(item, part)));
            let is_found = results.contains(&Some(true));
            return (is_found || !results.contains(&None)).then_some(is_found);
        }
        let (text, wanted) = (whole.text().to_lowercase(), part.text().to_lowercase());
        if text.starts_with("refs/") && wanted.starts_with("refs/") {
            return self.starts_with(whole, part);
        }
        (is_known(&text) && is_known(&wanted)).then(|| text.contains(&wanted))
    }
}

fn known_start(text: &str) -> &str {
    text.split(UNKNOWNS).next().unwrap_or(text)
}

fn known_end(text: &str) -> &str {
    text.rsplit(UNKNOWNS).next().unwrap_or(text)
}

fn texts_equal(a: &str, b: &str) -> Option<bool> {
    let may_be = |partial: &str, known: &str| {
        known.starts_with(known_start(partial)) && known.ends_with(known_end(partial))
    };
    match (is_known(a), is_known(b)) {
        (true, true) => Some(a == b),
        (false, true) => (!may_be(a, b)).then_some(false),
        (true, false) => (!may_be(b, a)).then_some(false),
        (false, false) => None,
    }
}
