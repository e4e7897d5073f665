//! Typed values out of a TOML file, with errors that name the file, the line and the likely fix.

use std::{fmt, fs::File, io::Read, path::Path};

use bytesize::ByteSize;
use serde::Serialize;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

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

/// Ends a message about a name that is not among `names`.
pub(super) fn suggest(typed: &str, names: &[&str]) -> String {
    match nearest(typed, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("expected one of: {}", names.join(", ")),
    }
}

pub(super) struct Source<'a> {
    file: Option<&'a str>,
    text: &'a str,
    root: Spanned<DeValue<'a>>,
}

impl<'a> Source<'a> {
    pub fn parse(file: Option<&'a str>, text: &'a str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let fail = |offset, message| PolicyError(locate(file, text, offset, message));
        if text.len() > MAX_TEXT {
            return Err(fail(None, "the text is larger than 1 MiB".to_owned()));
        }
        let table = DeTable::parse(text).map_err(|error| {
            let offset = error.span().map(|span| text.floor_char_boundary(span.start));
            let start =
                offset.and_then(|offset| text[..offset].rfind('\n')).map_or(0, |end| end + 1);
            let line = String::from_iter(
                text[start..].lines().next().unwrap_or_default().chars().take(60),
            );
            fail(offset, format!("not valid TOML: {}, in {line:?}", error.message()))
        })?;
        Ok(Self { file, text, root: Spanned::new(0..0, DeValue::Table(table.into_inner())) })
    }

    pub fn root(&self) -> Field<'_> {
        Field { source: self, key: "", value: &self.root }
    }
}

fn locate(file: Option<&str>, text: &str, offset: Option<usize>, message: String) -> Diagnostic {
    let line = offset.map(|offset| {
        1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count()
    });
    Diagnostic { file: file.map(str::to_owned), line, message }
}

/// A value, and the key that it stands under.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    source: &'a Source<'a>,
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Field<'a> {
    pub fn note(self, message: impl Into<String>) -> Diagnostic {
        locate(self.source.file, self.source.text, Some(self.value.span().start), message.into())
    }

    pub fn error(self, message: impl Into<String>) -> PolicyError {
        PolicyError(self.note(message))
    }

    fn expected(self, what: &str) -> PolicyError {
        self.error(format!("`{}` must be {what}", self.key.escape_debug()))
    }

    pub fn unknown(self, known: &[&str]) -> PolicyError {
        self.error(format!(
            "unknown key `{}`; {}",
            self.key.escape_debug(),
            suggest(self.key, known)
        ))
    }

    pub fn get(self, key: &'a str) -> Option<Self> {
        Some(Self { key, value: self.value.get_ref().get(key)?, ..self })
    }

    pub fn optional<T>(
        self,
        key: &'a str,
        read: impl FnOnce(Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// Refuses a table that has any other key.
    pub fn only(self, known: &[&str]) -> Result<()> {
        let other = self.entries()?.into_iter().find(|field| !known.contains(&field.key));
        other.map_or(Ok(()), |field| Err(field.unknown(known)))
    }

    /// A table's entries, in the order written.
    pub fn entries(self) -> Result<Vec<Self>> {
        let table = self
            .value
            .get_ref()
            .as_table()
            .ok_or_else(|| self.expected("a table of keys and values"))?;
        let mut fields: Vec<_> =
            table.iter().map(|(key, value)| Self { key: key.get_ref(), value, ..self }).collect();
        fields.sort_by_key(|field| field.value.span().start);
        Ok(fields)
    }

    pub fn items(self) -> Result<Vec<Self>> {
        let array = self
            .value
            .get_ref()
            .as_array()
            .ok_or_else(|| self.expected("a list, such as [\"a\", \"b\"]"))?;
        Ok(array.iter().map(|value| Self { value, ..self }).collect())
    }

    pub fn list<T>(self, each: impl Fn(Self) -> Result<T>) -> Result<Vec<T>> {
        self.items()?.into_iter().map(each).collect()
    }

    /// A string exactly as written.
    pub fn raw(self) -> Result<&'a str> {
        self.value.get_ref().as_str().ok_or_else(|| self.expected("text in quotes"))
    }

    /// A glob or regular expression. Text copied from a page may bring characters that would stop it matching.
    pub fn pattern(self) -> Result<&'a str> {
        let text = self.raw()?;
        if text.contains(['\u{a0}', '\u{200b}', '\u{202f}', '\u{feff}']) {
            return Err(
                self.error(format!("{text:?} has a no-break or zero-width space; type it again"))
            );
        }
        Ok(text)
    }

    pub fn text(self) -> Result<String> {
        match self.raw()?.trim() {
            "" => Err(self.expected("text that is not empty")),
            text if text.len() > 1000 => Err(self.expected("at most 1,000 bytes long")),
            text => Ok(text.to_owned()),
        }
    }

    pub fn flag(self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("true or false, without quotes"))
    }

    pub fn count(self) -> Result<u64> {
        let integer = self.value.get_ref().as_integer();
        integer
            .and_then(|integer| i64::from_str_radix(integer.as_str(), integer.radix()).ok())
            .and_then(|integer| u64::try_from(integer).ok())
            .ok_or_else(|| self.expected("a whole number, zero or more, without quotes"))
    }

    pub fn size(self) -> Result<u64> {
        let bytes = match self.raw() {
            Ok(text) => text.trim().parse::<ByteSize>().ok().map(|size| size.as_u64()),
            Err(_) => self.count().ok(),
        };
        bytes
            .filter(|&bytes| bytes < 1 << 50)
            .ok_or_else(|| self.expected("a size below 1PiB, such as \"100MiB\""))
    }

    pub fn choice<T: Copy>(self, options: &[T], name: fn(T) -> &'static str) -> Result<T> {
        let typed = self.raw()?.trim();
        options.iter().copied().find(|&option| name(option).eq_ignore_ascii_case(typed)).ok_or_else(
            || {
                let names: Vec<_> = options.iter().copied().map(name).collect();
                self.error(format!(
                    "`{}` cannot be {typed:?}; {}",
                    self.key,
                    suggest(typed, &names)
                ))
            },
        )
    }
}
