//! What the watcher of a running gateway does, and how far it has got.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{ForgeKind, Time};

/// Listings are late once they are older than this many periods, and than `LATE_AFTER`.
const LATE_AFTER_PERIODS: u32 = 3;
const LATE_AFTER: Duration = Duration::from_secs(30);

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct WatcherStatus {
    /// The kind of host that it looks at.
    #[serde(default)]
    #[schema(value_type = String, example = "github")]
    pub forge: ForgeKind,
    /// If not, the fields below are empty.
    pub on: bool,
    /// Globs of the watched branches.
    pub branches: Vec<String>,
    /// The time between two looks at a repository.
    pub every_ms: u64,
    /// Whether it reports a move of any branch under the App's identity.
    pub finds_leaks: bool,
    pub repository_count: usize,
    /// Of those, the ones whose last look the forge refused.
    pub refused_count: usize,
    /// Set while looks are late: some repository that the forge does not refuse has not been listed since then.
    pub late_since: Option<Time>,
    /// Whether the repository that was asked about is watched. Null if none was named.
    pub has_repository: Option<bool>,
}

impl WatcherStatus {
    pub fn is_late(oldest_listing: Time, every: Duration, now: Time) -> bool {
        now.since(oldest_listing) > LATE_AFTER.max(every.saturating_mul(LATE_AFTER_PERIODS))
    }

    /// What it looks for.
    pub fn summary(&self) -> String {
        let branches = (!self.branches.is_empty()).then(|| self.branches.join(", "));
        let what = match (self.on, branches, self.finds_leaks) {
            (true, Some(branches), true) => format!("at {branches}, and for a leaked credential,"),
            (true, Some(branches), false) => format!("at {branches}"),
            (true, None, true) => "only for a leaked credential,".to_owned(),
            _ => {
                return "The watcher is off. Set VAUBAAN_WATCH_BRANCHES to hear of moves around the gateway.".to_owned();
            }
        };
        let every = humantime::format_duration(Duration::from_millis(self.every_ms));
        format!("The watcher looks {what} every {every}.")
    }

    /// Each reason why a bypass may not have been reported yet.
    pub fn gaps(&self) -> Vec<String> {
        let gaps = [
            (self.has_repository == Some(false)).then(|| {
                "That repository is not watched until a mission fetches from it or pushes to it.".to_owned()
            }),
            self.late_since.map(|at| {
                format!("Looks are failing or late: a repository has not been listed since {at}. See the gateway's log.")
            }),
            (self.refused_count > 0).then(|| {
                let (forge, refused, all) = (self.forge, self.refused_count, self.repository_count);
                format!("{forge:#} refuses {refused} of the {all} watched repositories. The gateway's log names them.")
            }),
        ];
        gaps.into_iter().flatten().collect()
    }
}
