//! The switch that stops all pushes, on every replica. Fetches, decisions and undo go on.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Kind, Result};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pause {
    pub paused: bool,
    /// Shown to agents whose pushes are turned away.
    pub reason: Option<String>,
}

impl Pause {
    /// Fails while pushes are paused.
    pub fn check(&self) -> Result<()> {
        let Self { paused: true, reason } = self else { return Ok(()) };
        let reason = reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        Err(Kind::Unavailable.error(format!(
            "An admin has paused all pushes{reason}. Nothing lands until `vaubaan resume`."
        )))
    }
}
