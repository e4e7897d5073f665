//! What the gateway says about a pull request: warnings for the person who merges, and notes for the agent.

mod body;
pub(crate) mod notes;
pub(crate) mod own;
#[cfg(test)]
mod tests;
mod work;

pub(crate) use body::{body, without_warnings};
pub(crate) use own::Opened;
pub(crate) use work::{BranchWork, Warning, joined};

/// In bytes. GitHub takes 256 characters.
pub(crate) const MAX_TITLE: usize = 250;
