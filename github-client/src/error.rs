//! What can go wrong, sorted by what the caller should do about it.

/// A failed call. The text is whole sentences: GitHub's own message, then the next step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// GitHub is down, its rate limit lasts longer than the client waits, or the rest of the REST
    /// quota is reserved. A push was certainly not applied.
    #[error("{0}")]
    Unavailable(String),
    /// Trying again will not help: the credential, its permissions or the request must change.
    #[error("{0}")]
    Refused(String),
    /// GitHub does not have the object or pull request that was asked for.
    #[error("{0}")]
    Missing(String),
    /// A push was sent, and GitHub gave no complete answer or reported a server error, so it may
    /// have applied the push. Read the refs before any retry.
    #[error("{0}")]
    Lost(String),
}

/// How the text of an error for a push that was applied in part ends.
const IN_PART: &str = "and applied the rest of the atomic push.";

impl Error {
    /// Whether this [`Lost`](Self::Lost) is for a push of which GitHub refused one ref, and moved another.
    pub fn is_partial_push(&self) -> bool {
        matches!(self, Self::Lost(text) if text.ends_with(IN_PART))
    }

    pub(crate) fn partial_push(refusal: impl std::fmt::Display) -> Self {
        Self::Lost(format!("{refusal}, {IN_PART}"))
    }

    pub(crate) fn unavailable(what: impl std::fmt::Display) -> Self {
        Self::Unavailable(format!("{what}. Try again in a minute."))
    }

    pub(crate) fn unreadable(forge: impl std::fmt::Display, why: impl std::fmt::Display) -> Self {
        Self::Unavailable(format!(
            "{forge:#}'s answer could not be read ({why}). Try again; if it persists, the \
             gateway's operator should run `vaubaan doctor`."
        ))
    }

    pub(crate) fn lost(what: impl std::fmt::Display) -> Self {
        Self::Lost(format!(
            "{what}, so the push may have been applied. Check the refs before pushing again."
        ))
    }

    pub(crate) fn sha256() -> Self {
        Self::Refused(
            "The upstream repository uses SHA-256 object ids, which the gateway does not support. \
             Use a SHA-1 repository."
                .into(),
        )
    }
}
