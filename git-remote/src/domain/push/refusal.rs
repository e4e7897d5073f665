//! Why a push did not land.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{Error, Kind, text};

/// The first word of each `ng` reason.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub(crate) enum Cause {
    /// The mission or its policy forbids the push.
    Denied,
    /// A reviewer has rejected the same changes.
    Rejected,
    Limit,
    /// A ref is not at the old id that the push names.
    Stale,
    Invalid,
    /// GitHub said no.
    Upstream,
    /// The push could not be checked or finished, which is no judgement on it.
    Unavailable,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Refusal {
    pub cause: Cause,
    /// One line.
    pub reason: String,
    /// Further lines: GitHub's own words, or a command to run.
    pub messages: Vec<String>,
}

impl Cause {
    pub fn because(self, reason: impl Into<String>) -> Refusal {
        Refusal { cause: self, reason: one_line(reason.into()), messages: Vec::new() }
    }

    pub fn code(self) -> Code {
        match self {
            Self::Denied => Code::Denied,
            Self::Rejected => Code::Rejected,
            Self::Limit => Code::Limit,
            Self::Stale => Code::Stale,
            Self::Invalid => Code::Invalid,
            Self::Upstream => Code::Upstream,
            Self::Unavailable => Code::Unavailable,
        }
    }

    /// Whether the same push may succeed later, as it does once an operator has replaced a refused credential.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Upstream | Self::Unavailable)
    }
}

/// The bound leaves room for a reviewer's longest reason, in any script.
pub(super) fn one_line(reason: String) -> String {
    text::cut(&text::plain(reason), 8200)
}

impl Refusal {
    pub fn with(self, messages: Vec<String>) -> Self {
        Self { messages, ..self }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let cause = match error.kind {
            Kind::Invalid => Cause::Invalid,
            Kind::Unauthenticated | Kind::Forbidden => Cause::Denied,
            Kind::Limit => Cause::Limit,
            Kind::Upstream => Cause::Upstream,
            Kind::NotFound | Kind::Conflict | Kind::Unavailable => Cause::Unavailable,
        };
        cause.because(error.message)
    }
}
