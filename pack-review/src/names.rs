//! Object ids and paths, with the text forms that records use.

use std::{fmt, str::FromStr};

use gix::{
    ObjectId,
    bstr::{BStr, BString, ByteSlice},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

/// A SHA-1 object id, written as 40 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(ObjectId);

impl Oid {
    /// The first ten digits, for messages.
    pub fn short(&self) -> String {
        self.0.to_hex_with_len(10).to_string()
    }
}

impl From<ObjectId> for Oid {
    fn from(id: ObjectId) -> Self {
        Self(id)
    }
}

impl From<Oid> for ObjectId {
    fn from(id: Oid) -> Self {
        id.0
    }
}

impl FromStr for Oid {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match ObjectId::from_hex(text.as_bytes()) {
            Ok(id) if text.len() == 40 => Ok(Self(id)),
            _ => Err(format!("{text:?} is not an object id of 40 hex digits")),
        }
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Oid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Oid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

/// A path inside a repository. Paths are bytes.
///
/// One that is not UTF-8, or that starts with `"`, is written in git's quoted form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(BString);

impl RepoPath {
    pub fn as_bstr(&self) -> &BStr {
        self.0.as_bstr()
    }
}

impl From<&[u8]> for RepoPath {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl From<BString> for RepoPath {
    fn from(bytes: BString) -> Self {
        Self(bytes)
    }
}

impl FromStr for RepoPath {
    type Err = String;

    /// Reads the form that `Display` writes.
    fn from_str(text: &str) -> Result<Self, String> {
        let (path, _) = gix::quote::ansi_c::undo(text.into())
            .map_err(|_| format!("{text:?} is badly quoted"))?;
        Ok(Self(path.into_owned()))
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Ok(text) = self.0.to_str()
            && !text.starts_with('"')
        {
            return f.write_str(text);
        }
        f.write_str("\"")?;
        for &byte in self.0.iter() {
            match byte {
                b'"' | b'\\' => write!(f, "\\{}", char::from(byte))?,
                7..=13 => write!(f, "\\{}", char::from(b"abtnvfr"[usize::from(byte - 7)]))?,
                b' '..=b'~' => write!(f, "{}", char::from(byte))?,
                _ => write!(f, "\\{byte:03o}")?,
            }
        }
        f.write_str("\"")
    }
}

impl Serialize for RepoPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for RepoPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
