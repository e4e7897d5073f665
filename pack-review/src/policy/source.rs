//! Deserializes a TOML file, with errors that name the file, the line and the likely fix.

use std::{fmt, fs::File, io::Read, ops::Range, path::Path};

use serde::{Serialize, de::DeserializeOwned};
use toml::de::{DeTable, Deserializer};

/// The size of the largest policy or cases file, and of a policy once expanded.
pub(super) const MAX_TEXT: usize = 1 << 20;

/// An error or a lint warning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// `None` for text that came from no file.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

/// Why a policy, or a file of cases, cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct PolicyError(pub Diagnostic);

pub(super) type Result<T> = std::result::Result<T, PolicyError>;

pub(super) fn read_file(path: &Path) -> std::result::Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot be read: {error}"))?;
    if bytes.len() > MAX_TEXT {
        return Err("is larger than 1 MiB".to_owned());
    }
    String::from_utf8(bytes).map_err(|_| "is not UTF-8 text; save it as UTF-8".to_owned())
}

/// The name that `typed` most likely stands for.
pub(super) fn nearest<'a>(
    typed: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed: String = typed.trim().to_lowercase().chars().take(100).collect();
    let scored = names.into_iter().map(|name| (strsim::damerau_levenshtein(&typed, name), name));
    scored
        .filter(|(distance, name)| *distance <= name.len().div_ceil(4))
        .min()
        .map(|(_, name)| name)
}

/// The end of a message about an unknown name: the nearest of `names`, or else all of them.
pub(super) fn suggest(typed: &str, names: &[&str]) -> String {
    match nearest(typed, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("expected one of: {}", names.join(", ")),
    }
}

/// The text of a policy or cases file, and the file's name if it has one.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub file: Option<&'a str>,
    pub text: &'a str,
}

impl Source<'_> {
    /// `check` sees the top-level table first, and can refuse the whole file with a message.
    pub fn parse<T: DeserializeOwned>(
        self,
        check: fn(&DeTable) -> Option<&'static str>,
    ) -> Result<T> {
        let text = self.without_bom();
        if text.len() > MAX_TEXT {
            return Err(self.error(None, "the text is larger than 1 MiB"));
        }
        let table = DeTable::parse(text).map_err(|error| {
            let before = &text[..text.floor_char_boundary(error.span().unwrap_or_default().start)];
            let line = text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next();
            let line = String::from_iter(line.unwrap_or_default().chars().take(60));
            self.error(error.span(), format!("not valid TOML: {}, in {line:?}", error.message()))
        })?;
        if let Some(message) = check(table.get_ref()) {
            return Err(self.error(0..0, message));
        }
        T::deserialize(Deserializer::from(table)).map_err(|it| self.error(it.span(), reword(&it)))
    }

    fn without_bom(&self) -> &str {
        self.text.trim_start_matches('\u{feff}')
    }

    /// The text of a value, as its author wrote it.
    pub fn written(&self, span: Range<usize>) -> &str {
        self.without_bom().get(span).unwrap_or_default()
    }

    /// A message about the line on which `span` starts.
    pub fn note(
        self,
        span: impl Into<Option<Range<usize>>>,
        message: impl Into<String>,
    ) -> Diagnostic {
        let text = self.without_bom().as_bytes();
        let before = span.into().map(|span| &text[..span.start.min(text.len())]);
        let line = before.map(|before| 1 + memchr::memchr_iter(b'\n', before).count());
        Diagnostic { file: self.file.map(str::to_owned), line, message: message.into() }
    }

    pub fn error(
        self,
        span: impl Into<Option<Range<usize>>>,
        message: impl Into<String>,
    ) -> PolicyError {
        PolicyError(self.note(span, message))
    }
}

/// Turns serde's message into one that names the key and says what to write instead.
fn reword(error: &toml::de::Error) -> String {
    // The keys that lead to the value are available only from `Display`: "MESSAGE\nin `a.b`\n".
    let (message, shown) = (error.message(), error.to_string());
    let path = shown.strip_prefix(message).and_then(|rest| rest.strip_prefix("\nin `"));
    let path = path.and_then(|path| path.strip_suffix("`\n")).unwrap_or_default();
    let key = path.rsplit('.').next().unwrap_or_default().escape_debug();
    let (found, expected) = message.rsplit_once(", expected ").unwrap_or_default();
    if let Some(typed) = found.strip_prefix("unknown field `").and_then(|it| it.strip_suffix('`')) {
        let known = Vec::from_iter(expected.split('`').skip(1).step_by(2));
        // A setting typed at the end of a file lands in the last table, which is rarely obvious.
        let can_be_last_table =
            ["effect", "file_size", "default_token"].iter().any(|it| known.contains(it));
        if can_be_last_table && super::read::TOP_LEVEL_KEYS.contains(&typed) {
            return format!("`{typed}` belongs at the top of the file, above the first [table]");
        }
        return format!("unknown key `{}`; {}", typed.escape_debug(), suggest(typed, &known));
    }
    let wanted = match (message.strip_prefix("{key}"), expected) {
        (Some(rest), _) => return format!("`{key}`{rest}"),
        (_, "a boolean") => "true or false, without quotes",
        (_, "i64") => "a whole number, zero or more, without quotes",
        (_, "a string") => "text in quotes",
        (_, "a sequence") => "a list, such as [\"a\", \"b\"]",
        (_, "a map") => "a table of keys and values",
        _ => return message.to_owned(),
    };
    format!("`{key}` must be {wanted}")
}
