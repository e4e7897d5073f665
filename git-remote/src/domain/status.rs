//! What keeps one gateway process from working as it should.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ForgeKind, Time, bypass::OpenBypasses};

/// The state of the gateway process that answers. Each replica has its own.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct GatewayStatus {
    /// The kind of host that it is in front of.
    #[serde(default)]
    #[schema(value_type = String, example = "github")]
    pub forge: ForgeKind,
    /// Empty if nothing is known to be wrong.
    pub troubles: Vec<Trouble>,
    /// When the gateway began to try the forge for this answer. Null if it did not try.
    pub github_tried_at: Option<Time>,
    /// Of those that the caller may see, on all replicas. Null if the database did not answer.
    #[serde(default)]
    pub open_bypasses: Option<OpenBypasses>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Trouble {
    pub part: TroubledPart,
    /// For the forge: the `kind` of the metric `github_errors_total`.
    pub kind: Option<String>,
    /// What is wrong.
    pub message: String,
    /// The cause, which can name a repository or a file. Only admins and auditors get it.
    pub detail: Option<String>,
    /// What an operator should do.
    pub fix: String,
    pub since: Option<Time>,
    /// When it was last seen.
    pub last_at: Time,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TroubledPart {
    Github,
    /// A credential or certificate file that was replaced, and is not in use.
    Files,
    Disk,
    Database,
}

impl Trouble {
    pub fn new(part: TroubledPart, message: impl Into<String>, fix: &str, now: Time) -> Self {
        let (kind, detail, since) = Default::default();
        Self { part, kind, message: message.into(), detail, fix: fix.into(), since, last_at: now }
    }
}
