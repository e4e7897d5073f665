//! How a new version of a policy differs from the one before.

use pack_review::{LineKind, hunks};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::SharedPolicy;
use crate::domain::{diff::hunk_header, text};

const MAX_LINES: usize = 1000;
const MAX_LINE_BYTES: usize = 2000;

/// Each field is the hunks of a unified diff, cut after 1,000 lines, and empty if nothing differs.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = PolicyDifference)]
pub(crate) struct Difference {
    /// Of the text as its author wrote it.
    pub text: String,
    /// Of the policy with all that it inherits.
    pub expanded: String,
}

impl Difference {
    /// Each argument is the old text and the new one.
    pub fn new(written: [&str; 2], expanded: [&str; 2]) -> Self {
        Self { text: unified(written), expanded: unified(expanded) }
    }

    /// Of a first version, only the text is given, since all that it inherits would be new too.
    pub fn between(earlier: Option<&SharedPolicy>, written: &str, expanded: &str) -> Self {
        match earlier {
            Some(earlier) => Self::new([&earlier.written, written], [&earlier.expanded, expanded]),
            None => Self::new(["", written], ["", ""]),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.expanded.is_empty()
    }
}

/// A byte order mark and the kind of line break are no difference.
fn unified(sides: [&str; 2]) -> String {
    let [old, new] = sides.map(|side| {
        let lines = side.trim_start_matches('\u{feff}').trim_end().lines();
        String::from_iter(lines.flat_map(|line| [line, "\n"]))
    });
    let (new_lines, mut lines) = (Vec::from_iter(new.lines()), Vec::new());
    for hunk in hunks(old.as_bytes(), new.as_bytes()) {
        if lines.len() > MAX_LINES {
            break;
        }
        let above = new_lines.iter().take((hunk.new_start as usize).saturating_sub(1));
        let table = above.rev().find(|line| line.starts_with('[')).unwrap_or(&"");
        lines.push(format!("{} {table}", hunk_header(&hunk)).trim_end().to_owned());
        lines.extend(hunk.lines.iter().map(|(kind, line)| {
            let mark = match kind {
                LineKind::Context => ' ',
                LineKind::Added => '+',
                LineKind::Removed => '-',
            };
            format!("{mark}{}", String::from_utf8_lossy(line).trim_end_matches('\n'))
        }));
    }
    if lines.len() > MAX_LINES {
        lines.truncate(MAX_LINES);
        lines.push("@@ More lines differ. @@".to_owned());
    }
    lines.iter().map(|line| text::cut(line, MAX_LINE_BYTES) + "\n").collect()
}
