//! Why an operation did not happen, in words that say what to do next.

use axum::http::StatusCode;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Error {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Invalid,
    Unauthenticated,
    Forbidden,
    NotFound,
    Conflict,
    Limit,
    /// GitHub said no.
    Upstream,
    /// It could not be checked or done just now, which is no judgement on the request.
    Unavailable,
}

impl Kind {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into() }
    }

    pub fn status(self) -> StatusCode {
        match self {
            Self::Invalid => StatusCode::BAD_REQUEST,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Conflict => StatusCode::CONFLICT,
            Self::Limit => StatusCode::TOO_MANY_REQUESTS,
            Self::Upstream => StatusCode::BAD_GATEWAY,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Unauthenticated => "unauthenticated",
            Self::Forbidden => "forbidden",
            Self::NotFound => "not_found",
            Self::Conflict => "conflict",
            Self::Limit => "limit",
            Self::Upstream => "upstream",
            Self::Unavailable => "unavailable",
        }
    }
}

impl Error {
    /// A fault of the gateway's own. The cause goes to the log, and the caller learns only which part failed.
    pub fn internal(part: &str, cause: impl std::fmt::Display) -> Self {
        tracing::error!(cause = ?cause.to_string(), "{part} failed");
        Kind::Unavailable.error(format!(
            "The gateway's {part} failed. Try again in a minute; if it lasts, ask its operator to read the log."
        ))
    }
}

impl From<sqlx::Error> for Error {
    fn from(cause: sqlx::Error) -> Self {
        Self::internal("database", cause)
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

impl From<github_client::Error> for Error {
    fn from(cause: github_client::Error) -> Self {
        use github_client::Error::{Lost, Missing, Refused, Unavailable};
        let kind = match cause {
            Refused(_) | Missing(_) => Kind::Upstream,
            Unavailable(_) | Lost(_) => Kind::Unavailable,
        };
        kind.error(cause.to_string())
    }
}

impl From<pack_review::Error> for Error {
    fn from(cause: pack_review::Error) -> Self {
        use pack_review::Error::{Invalid, Limit, Missing, Unavailable};
        match cause {
            Invalid(message) | Missing(message) => Kind::Invalid.error(message),
            Limit(message) => Kind::Limit.error(message),
            Unavailable(message) => Kind::Unavailable.error(message),
        }
    }
}
