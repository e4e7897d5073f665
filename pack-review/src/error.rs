//! Why a review could not reach a verdict.

use std::io;

/// Each variant holds whole sentences for the pusher.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The push is malformed.
    #[error("{0}")]
    Invalid(String),
    /// Neither the pack nor upstream has an object that the push needs.
    #[error("{0}")]
    Missing(String),
    /// The push exceeds one of the policy's limits, or a fixed bound.
    #[error("{0}")]
    Limit(String),
    /// Something could not be read, so nothing is known about the push.
    #[error("{0}")]
    Unavailable(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn invalid(what: impl std::fmt::Display) -> Self {
        Self::Invalid(format!("{what}. Run `git fsck`, repair what it reports, and push again."))
    }

    pub(crate) fn missing(what: impl std::fmt::Display) -> Self {
        Self::Missing(format!(
            "The push needs an object that is neither in its pack nor upstream ({what}). \
             Run `git fetch` (with `--unshallow` in a shallow clone) and push again."
        ))
    }

    pub(crate) fn unavailable(why: impl std::fmt::Display) -> Self {
        let why = why.to_string();
        Self::Unavailable(format!(
            "The review could not be finished: {}. Try again.",
            why.trim_end_matches('.')
        ))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::unavailable(error)
    }
}
