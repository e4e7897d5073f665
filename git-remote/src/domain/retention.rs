//! Requests to prune pushes and to archive the audit log, and their results.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Kind, PushId, Result, Time, audit, text, time};

/// How far another machine's clock may be ahead of this one.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

/// Reads the time that `prune` and `audit archive` stop at. A date means its start.
pub(crate) fn cutoff(typed: &str, now: Time) -> Result<Time> {
    if typed.trim().eq_ignore_ascii_case("now") {
        return Ok(now);
    }
    time::check_age_to_remove(typed.trim().trim_end_matches("ago"))?;
    let before = *audit::span(typed, now)?.start();
    if before > now + CLOCK_SKEW {
        return Err(Kind::Invalid.error(format!(
            "{before} is in the future. Give an earlier time, how long ago, like 90d, or the word now."
        )));
    }
    Ok(now.min(before))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PruneRequest {
    /// Only pushes that ended before this: a date or a time, in UTC unless it has a zone, or how long ago, such as `90d`.
    pub before: String,
    /// Only count, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// The `next` of the previous answer.
    #[serde(default)]
    pub after: Option<PushId>,
}

/// What was pruned, or in a dry run would be.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Pruning {
    pub before: Time,
    pub dry_run: bool,
    pub pushes: usize,
    /// By how much the stored values shrink. The database reuses that space, and its files do not shrink.
    pub bytes: u64,
    /// Pushes that are old enough and were left whole: their pull request is still to be opened, or their report is damaged.
    pub skipped: usize,
    /// Null once all is done. Otherwise the request ran out of time: send it again with this as `after`.
    pub next: Option<PushId>,
}

impl Pruning {
    /// Adds the answer to the request that went on where this one stopped.
    pub fn add(&mut self, later: Self) {
        self.pushes += later.pushes;
        self.bytes += later.bytes;
        self.skipped += later.skipped;
        self.next = later.next;
    }

    pub fn sentences(&self) -> Vec<String> {
        let (pushes, size) = (count_of_pushes(self.pushes), text::size(self.bytes));
        let before = self.before;
        let done = match (self.pushes, self.dry_run) {
            (0, _) => format!("No push that ended before {before} is left to prune."),
            (_, true) => {
                format!("Would prune {pushes} that ended before {before}, and free {size}.")
            }
            (_, false) => format!("Pruned {pushes} that ended before {before}, and freed {size}."),
        };
        let skipped = (self.skipped > 0).then(|| {
            format!(
                "Skipped {}, because a pull request is still to be opened or a report is damaged.",
                count_of_pushes(self.skipped)
            )
        });
        [done].into_iter().chain(skipped).collect()
    }
}

fn count_of_pushes(count: usize) -> String {
    format!("{count} {}", if count == 1 { "push" } else { "pushes" })
}

/// The entries in an archive file.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ArchivedEntries {
    /// The `seq` of its first entry.
    pub first: i64,
    /// The `seq` of its last entry.
    pub last: i64,
    /// The `hash` of its last entry.
    pub hash: String,
}

/// What the gateway keeps.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct RetentionStatus {
    /// `VAUBAAN_KEEP_DETAILS_FOR` of the replica that answers. Null: for ever.
    pub keep_details_for_seconds: Option<u64>,
    /// The last entry of the audit log that has been archived.
    pub archived_through: Option<i64>,
    /// When that was done.
    pub archived_at: Option<Time>,
}

impl RetentionStatus {
    /// A sentence, if entries have been archived.
    pub fn archive_note(&self) -> Option<String> {
        let (last, at) = self.archived_through.zip(self.archived_at)?;
        Some(format!(
            "Entries 1 to {last} have been moved to archive files, most recently at {at}, and are not listed."
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_means_its_start_and_a_likely_slip_is_refused() {
        let now = "2026-03-09T12:00Z".parse().unwrap();
        let read = |typed| cutoff(typed, now).map(|time| time.to_string());
        assert_eq!(read("2026-03-01").unwrap(), "2026-03-01T00:00:00Z");
        assert_eq!(read("2d").unwrap(), "2026-03-07T12:00:00Z");
        assert_eq!([" Now", "2026-03-09T12:00:05Z"].map(|it| cutoff(it, now).unwrap()), [now; 2]);
        assert_eq!(read("6min").unwrap(), "2026-03-09T11:54:00Z");
        assert!(["", "soon"].iter().all(|typed| read(typed).is_err()));
        assert!(read("2027-03-01").unwrap_err().message.contains("in the future"));
        for typed in ["6M", "6m", " 6 m ago "] {
            assert!(read(typed).unwrap_err().message.contains("minutes or months"), "{typed}");
        }
    }
}
