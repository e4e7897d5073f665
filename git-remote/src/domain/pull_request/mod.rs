//! What the gateway says about a pull request: warnings for the person who merges, and notes for the agent.

mod body;
pub(crate) mod notes;
#[cfg(test)]
mod tests;
mod work;

pub(crate) use body::body;
pub(crate) use work::{BranchWork, Warning};

/// In bytes. GitHub takes 256 characters.
pub(crate) const MAX_TITLE: usize = 250;
