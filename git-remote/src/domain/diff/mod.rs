//! What a push changes, as every front shows it: by ref, by file and by line.

mod files;
mod long_lines;
mod patch;
mod refs;
#[cfg(test)]
mod tests;

pub(crate) use files::{File, Outline, Role};
pub(crate) use long_lines::{Span, character_start, spans};
pub(crate) use patch::{Content, Patch, Patches};
pub(crate) use refs::{RefChange, RefChanges, RefCommit, Tagged};
