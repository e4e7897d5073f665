//! The states of a push, and the codes that say why one has not landed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    error::{Error, Kind},
    text,
};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Reviewing,
    Held,
    Landing,
    Landed,
    Refused,
    Rejected,
    Expired,
    Superseded,
    Cancelled,
    Stale,
    Failed,
}

impl State {
    pub fn leads_to(self, next: Self) -> bool {
        use State::*;
        matches!(
            (self, next),
            (Reviewing, Refused | Held | Landing | Failed)
                | (Held, Landing | Rejected | Refused | Expired | Superseded | Cancelled)
                | (Landing, Landed | Stale | Failed | Cancelled)
        )
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Reviewing | Self::Held | Self::Landing)
    }
}

/// The first word of each `ng` reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Code {
    Held,
    Denied,
    Rejected,
    Expired,
    Superseded,
    Cancelled,
    Limit,
    Stale,
    Invalid,
    Upstream,
    Unavailable,
    Check,
}

text::as_words!(State, Code, super::Compare, super::undo::UndoResult);

/// Why a push did not land.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub code: Code,
    /// One line.
    pub reason: String,
    /// Further lines: GitHub's own words, or a command to run.
    pub messages: Vec<String>,
}

impl Code {
    pub fn because(self, reason: impl AsRef<str>) -> Refusal {
        Refusal {
            code: self,
            reason: text::cut(&text::plain(reason.as_ref()), 4000),
            messages: Vec::new(),
        }
    }
}

impl Refusal {
    pub fn with(self, messages: Vec<String>) -> Self {
        Self { messages, ..self }
    }

    /// The state in which this leaves a push that was in `from`.
    pub(super) fn ends(&self, from: State) -> State {
        match (self.code, from) {
            (Code::Held, _) => State::Held,
            (Code::Rejected | Code::Superseded, State::Reviewing) => State::Refused,
            (Code::Rejected, _) => State::Rejected,
            (Code::Expired, _) => State::Expired,
            (Code::Superseded, _) => State::Superseded,
            (Code::Cancelled, _) => State::Cancelled,
            (Code::Stale, State::Landing) => State::Stale,
            (Code::Upstream | Code::Unavailable, _) | (_, State::Landing) => State::Failed,
            (Code::Denied | Code::Limit | Code::Stale | Code::Invalid | Code::Check, _) => {
                State::Refused
            }
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match error.kind {
            Kind::Invalid => Code::Invalid,
            Kind::Unauthenticated | Kind::Forbidden => Code::Denied,
            Kind::Limit => Code::Limit,
            Kind::Upstream => Code::Upstream,
            Kind::NotFound | Kind::Conflict | Kind::Unavailable => Code::Unavailable,
        };
        code.because(error.message)
    }
}

impl From<github_client::Error> for Refusal {
    fn from(error: github_client::Error) -> Self {
        Error::from(error).into()
    }
}
