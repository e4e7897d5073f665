//! Moments, stored as milliseconds since 1970 and shown as RFC 3339.

use std::{fmt, ops, str::FromStr, time::Duration};

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Kind, Result};

pub(crate) const HOUR: Duration = Duration::from_secs(3600);
pub(crate) const DAY: Duration = Duration::from_secs(86_400);
const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String, format = DateTime)]
pub(crate) struct Time(i64);

impl Time {
    pub fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }
}

/// Reads a positive duration such as `90s`, `30m` or `30d`.
pub(crate) fn duration(text: &str) -> Result<Duration> {
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(duration) if !duration.is_zero() && duration <= LONGEST => Ok(duration),
        _ => Err(Kind::Invalid
            .error(format!("{text:?} is not a duration. Write one like 90s, 30m, 12h or 30d."))),
    }
}

/// Reads a time, which is local if it has no zone, or how long ago.
pub(crate) fn moment(text: &str, now: Time) -> Result<Time> {
    let text = text.trim();
    let local = || text.parse::<DateTime>().ok()?.to_zoned(TimeZone::system()).ok();
    let ago = || Some(now - duration(text.trim_end_matches("ago")).ok()?);
    let at = text.parse().ok().or_else(|| Some(Time(local()?.timestamp().as_millisecond())));
    at.or_else(ago).ok_or_else(|| {
        Kind::Invalid.error("Write a duration such as 2h, or a time such as 2026-03-01T14:00Z.")
    })
}

impl ops::Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.min(LONGEST).as_millis() as i64))
    }
}

impl ops::Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.min(LONGEST).as_millis() as i64))
    }
}

/// To the second, for people. JSON keeps the milliseconds.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", self.timestamp())
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        format!("{:.3}", time.timestamp())
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.parse::<Timestamp>()?.as_millisecond()))
    }
}

impl TryFrom<String> for Time {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_durations_are_read_as_people_write_them() {
        let now: Time = "2026-03-01T14:00:00.250Z".parse().unwrap();
        assert_eq!(
            (now.to_string(), now.millis() % 1000),
            ("2026-03-01T14:00:00Z".to_owned(), 250)
        );
        assert_eq!(moment(" 2h ago", now).unwrap(), now - 2 * HOUR);
        assert_eq!(duration("36600D").unwrap(), LONGEST);
        assert!(["0s", "36601d", "soon"].iter().all(|text| duration(text).is_err()));
    }
}
