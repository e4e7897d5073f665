//! Telling the gateway's own moves of branches from those that went around it.
//!
//! There are two sources. A ref listing shows where each branch is now (`tips`), and the forge's
//! activity log, where there is one, shows each move and who made it (`activity`). Both are compared
//! with the gateway's record of its own moves, and `sightings` makes one report of what both show.

mod activity;
pub(crate) mod budget;
pub(crate) mod deletions;
mod gaps;
pub(crate) mod sightings;
mod status;
#[cfg(test)]
mod tests;
pub(crate) mod tips;

use std::time::Duration;

use pack_review::{BranchPatterns, Oid, Update};
use serde::{Deserialize, Serialize};

pub(crate) use activity::{Activity, ActivityPage};
pub(crate) use status::WatcherStatus;

use super::{Time, refs::BRANCHES};

/// How far apart the forge's clock and the gateway's may be.
pub(crate) const CLOCK_SKEW: Duration = Duration::from_secs(10 * 60);
/// The branches that `doctor --write` makes and deletes.
const DOCTOR_BRANCHES: &str = "refs/heads/vaubaan-doctor-";

/// The old and the new id of one move. `None` is a branch that does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Step {
    pub old: Option<Oid>,
    pub new: Option<Oid>,
}

/// One move of one ref, by anybody.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Move {
    pub name: String,
    pub step: Step,
}

impl Move {
    /// The tip that the branch had, if this move deleted the branch.
    pub fn deleted_tip(&self) -> Option<Oid> {
        self.step.old.filter(|_| self.step.new.is_none())
    }
}

impl From<&Update> for Move {
    fn from(update: &Update) -> Self {
        Self { name: update.name.clone(), step: Step { old: update.old, new: update.new } }
    }
}

impl Activity {
    pub fn moved(&self) -> Move {
        Move { name: self.name.clone(), step: Step { old: self.old, new: self.new } }
    }
}

/// What to make of a move that the gateway did not make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Bypass,
    Harmless,
    /// It cannot be told yet, and is judged again at the next look.
    Undecided,
}

/// Whether the ref of this full name is a watched branch.
pub(crate) fn is_watched(patterns: &BranchPatterns, name: &str) -> bool {
    name.strip_prefix(BRANCHES).is_some_and(|branch| patterns.matches(branch))
}

/// The prefixes of ref names under which all watched branches lie.
pub(crate) fn prefixes(patterns: &BranchPatterns) -> Vec<String> {
    patterns.texts().iter().map(|glob| super::refs::branch_prefix(glob)).collect()
}

/// Whether a run of `doctor --write`, of those that began at `runs`, accounts for a move of this ref at `at`.
pub(crate) fn is_doctors(name: &str, at: Time, runs: &[Time]) -> bool {
    let is_then = |began: Time| (began - CLOCK_SKEW..began + 2 * CLOCK_SKEW).contains(&at);
    name.starts_with(DOCTOR_BRANCHES) && runs.iter().copied().any(is_then)
}
