//! Work that is due at a given time, and that any replica may do.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use super::{
    PushId, Time,
    time::{DAY, HOUR},
};

/// How long a landing or a notification is tried again before the gateway gives it up.
pub(crate) const GIVE_UP_AFTER: Duration = DAY.saturating_mul(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum JobKind {
    /// Leased by the process that reviews a push. If the lease runs out, the job fails the push.
    FailReview,
    /// Ends a hold that nobody has decided.
    Expire,
    /// Reviews a hold under the policy that its mission has now. It then gives way to `Expire`.
    JudgeAgain,
    Land,
    /// After a push has ended: removes its refs under `refs/vaubaan/`, and opens its pull request.
    CleanUp,
    Webhook,
    Slack,
    BypassWebhook,
    /// Tells Slack of all the bypasses that it has not been told of.
    BypassSlack,
}

/// The body of a Slack job that replies to the push's card, and does not change the card.
pub(crate) const SLACK_REPLY: &str = "reply";

#[derive(Clone, Debug)]
pub(crate) struct Job {
    /// A push has at most one job that is not a notification, and that job's id is the push's.
    pub id: String,
    pub kind: JobKind,
    /// In a job about bypasses: the id of the one for which it was queued, which has the same form.
    pub push: PushId,
    /// The Slack channel. Empty for other kinds.
    pub channel: String,
    /// The webhook's payload, `SLACK_REPLY`, or the last report of a bypass that Slack was told of. Otherwise empty.
    pub body: String,
    pub created_at: Time,
    /// How many tries have failed.
    pub tries: i64,
    /// The token of the latest lease, unless that lease was released.
    pub worker: Option<String>,
}

impl JobKind {
    /// How long a job waits after `tries` earlier failures and one more.
    pub fn retry_delay(self, tries: i64) -> Duration {
        let is_urgent = matches!(self, Self::Land | Self::JudgeAgain);
        let longest = if is_urgent { Duration::from_secs(15) } else { HOUR };
        back_off(Duration::from_secs(1), longest, tries)
    }
}

/// A wait that is `first` after no earlier failure, and doubles with each one up to `longest`.
pub(crate) fn back_off(first: Duration, longest: Duration, earlier_failures: i64) -> Duration {
    let waits = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest);
    waits.without_max_times().build().nth(earlier_failures.clamp(0, 64) as usize).unwrap_or(longest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_longest_for_their_kind() {
        let waits =
            |kind: JobKind| [0, 1, 3, 4, 12, i64::MAX].map(|n| kind.retry_delay(n).as_secs());
        assert_eq!(waits(JobKind::Land), [1, 2, 8, 15, 15, 15]);
        assert_eq!(waits(JobKind::Webhook), [1, 2, 8, 16, 3600, 3600]);
    }
}
