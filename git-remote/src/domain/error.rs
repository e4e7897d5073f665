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

impl Error {
    /// The message's first sentence, which says what happened, without its full stop.
    pub fn cause(&self) -> &str {
        self.message.split(". ").next().unwrap_or_default().trim_end_matches('.')
    }

    /// The same failure, where it leaves unknown what became of the push at `url`.
    pub fn leaving_unknown(self, url: &str) -> Self {
        self.kind.error(format!(
            "{}. The outcome is not known: the push may have landed, or may still land. \
             Repeating the command is safe. See {url}",
            self.cause()
        ))
    }
}
