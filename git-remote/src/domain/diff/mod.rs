//! What a push changes, as every front shows it: by ref, by file and by line.

mod file;
mod long_lines;
mod outline;
mod packages;
mod patch;
mod refs;
mod since;
#[cfg(test)]
mod tests;

pub(crate) use file::{File, Role};
pub(crate) use long_lines::{Span, character_start, spans};
pub(crate) use outline::Outline;
pub(crate) use packages::{Package, Packages};
pub(crate) use patch::{Content, Note, Patch, Patches, hunk_header};
pub(crate) use refs::{RefChange, RefChanges, RefCommit, Tagged};
pub(crate) use since::{Since, flagged_versions};
