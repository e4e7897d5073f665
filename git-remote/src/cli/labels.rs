//! Labels on the command line and in tables.

use clap::Args;

use crate::domain::{Labels, Result, labels::Label, text};

/// The width of a table's column of labels. `--json` and `show` have them whole.
const MAX_CELL: usize = 60;

#[derive(Args)]
pub(super) struct LabelFilter {
    /// Only those with this label, in any letter case; repeat it to ask for several at once
    #[arg(long = "label", value_name = "NAME=VALUE")]
    labels: Vec<Label>,
}

impl LabelFilter {
    pub fn read(self) -> Result<Labels> {
        Labels::new(self.labels)
    }
}

pub(super) fn cell(labels: &Labels) -> String {
    text::cut(&labels.to_string(), MAX_CELL)
}
