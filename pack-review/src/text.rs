//! Small functions on text that several parts of the review use.

use std::{fmt::Debug, str::FromStr};

/// Compiles a pattern that is part of the program, for text or for bytes.
pub(crate) fn regex<Regex: FromStr<Err: Debug>>(pattern: &str) -> Regex {
    pattern.parse().expect("the pattern is fixed, and tested")
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Without its dot. Empty if the file's name has none.
pub(crate) fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}
