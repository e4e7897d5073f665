//! Faults of the gateway's own, as opposed to those of a request.

use crate::domain::{Error, Kind};

impl Error {
    /// A fault of the gateway's own. The cause goes to the log, and the caller learns only which part failed.
    pub fn internal(part: &str, cause: impl std::fmt::Display) -> Self {
        tracing::error!(cause = ?cause.to_string(), "{part} failed");
        Kind::Unavailable.error(format!(
            "The gateway's {part} failed. Try again in a minute; if it lasts, ask its operator to read the log."
        ))
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::internal("disk", cause)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(cause: tokio::task::JoinError) -> Self {
        Self::internal("worker", cause)
    }
}
