//! The warnings that the description of a pull request passes on to the person who merges.

mod body;
#[cfg(test)]
mod tests;
mod work;

pub(crate) use body::body;
pub(crate) use work::{BranchWork, Warning};
