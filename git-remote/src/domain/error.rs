//! Why an operation did not happen, in words that say what to do next.

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Error {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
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
