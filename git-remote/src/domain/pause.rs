//! The switch that stops all pushes, on every replica. Fetches, decisions and undo go on.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Kind, Result, text};

/// In characters, so that whatever fits the console's field is kept whole.
const MAX_REASON: usize = 500;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pause {
    pub paused: bool,
    /// Shown to agents whose pushes are turned away.
    pub reason: Option<String>,
}

impl Pause {
    /// The reason as one line. A long one is cut, since a pause must not fail over its wording.
    pub fn stored_reason(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or_default().trim().replace("\r\n", "\n");
        let end = reason.char_indices().nth(MAX_REASON).map_or(reason.len(), |(at, _)| at);
        text::plain(text::cut(&reason, end))
    }

    /// Fails while pushes are paused.
    pub fn check(&self) -> Result<()> {
        let Self { paused: true, reason } = self else { return Ok(()) };
        let reason = reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        Err(Kind::Unavailable.error(format!(
            "An admin has paused all pushes{reason}. Nothing lands until an admin resumes them."
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_is_cut_by_characters_and_a_line_break_is_one() {
        let stored = |reason| Pause { paused: true, reason: Some(reason) }.stored_reason();
        let most = "漢".repeat(MAX_REASON - 2);
        assert_eq!(stored(format!("{most}\r\n字")), format!("{most}\\n字"));
        assert_eq!(stored(format!("{most}字字字")), format!("{most}字字…"));
    }
}
