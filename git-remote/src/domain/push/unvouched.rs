//! Commits that are reviewed although a branch has them, because that branch was moved around the gateway.

use pack_review::Report;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{ForgeKind, refs::short_name, text::count};

const LISTED_BRANCHES: usize = 5;

/// Stored as JSON, so its field names are a stored format.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Unvouched {
    /// How many of the push's new commits they are.
    pub commit_count: usize,
    /// Up to 5 of the branches that were moved around the gateway, by their full names.
    pub branches: Vec<String>,
    /// The push is held or denied for one of those commits.
    pub at_fault: bool,
}

impl Unvouched {
    pub fn of(Report { unvouched, .. }: &Report) -> Option<Self> {
        (!unvouched.is_empty()).then(|| Self {
            commit_count: unvouched.commits.len(),
            branches: unvouched.branches.iter().take(LISTED_BRANCHES).cloned().collect(),
            at_fault: unvouched.is_at_fault,
        })
    }

    pub fn note(&self, forge: ForgeKind) -> String {
        let names = Vec::from_iter(self.branches.iter().map(|name| short_name(name)));
        let moved = match &names[..] {
            [] => "a branch was".to_owned(),
            [name] => format!("{name} was"),
            names => format!("{} were", names.join(", ")),
        };
        format!(
            "The review includes {} that {forge} already had, because {moved} moved around the gateway \
             and no admin had acknowledged that.",
            count(self.commit_count, "commit")
        )
    }
}
