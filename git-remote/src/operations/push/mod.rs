//! The life of a push, from admission to clean-up.

mod admit;
mod capacity;
mod clean_up;
mod covering;
mod decide;
pub(crate) mod diff;
mod facts;
pub(super) mod history;
mod holds;
mod intake;
mod jobs;
mod judge_again;
mod land;
mod landed;
mod lifecycle;
mod pause;
mod queries;
mod restore_bundles;
mod review;
mod stage;
mod undo;

use std::time::Duration;

pub(crate) use admit::{Admission, Intake, Request};
pub(crate) use capacity::{Capacity, Spool};
pub(crate) use decide::{Decided, Decisions};
pub(crate) use diff::Diffs;
pub(crate) use holds::{cancel_waiting, recount, waiting_with};
pub(crate) use intake::Admitted;
pub(crate) use jobs::PushJobs;
pub(crate) use judge_again::judge_holds_again;
pub(crate) use land::Lander;
pub(crate) use lifecycle::{Lifecycle, PushTx, Receivers};
pub(super) use queries::with_requirements;
pub(crate) use queries::{MAX_LISTED, Pushes, VotingOptions};
pub(crate) use review::Reviewer;
pub(crate) use undo::Undoer;

/// Tries at one write to GitHub before it is postponed or the agent is told.
const ATTEMPTS: i64 = 5;

async fn wait_before_attempt(earlier_failures: i64) {
    let (first, longest) = (Duration::from_millis(100), Duration::from_secs(2));
    tokio::time::sleep(crate::domain::job::back_off(first, longest, earlier_failures)).await;
}
