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

/// Reads a positive duration such as `90s`, `30m` or `30d`, and refuses one that is ambiguous.
pub(crate) fn duration(text: &str) -> Result<Duration> {
    check_unambiguous(text)?;
    lenient_duration(text)
}

/// Like `duration`, and reads the unit `M` as minutes.
///
/// It is for settings, which must not keep a gateway from starting after an upgrade, and for
/// durations that cannot be as long as a month.
pub(crate) fn lenient_duration(text: &str) -> Result<Duration> {
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(duration) if !duration.is_zero() && duration <= LONGEST => Ok(duration),
        _ => Err(Kind::Invalid
            .error(format!("{text:?} is not a duration. Write one like 90s, 30m, 12h or 30d."))),
    }
}

/// Fails for a duration with the unit `M`, which some programs read as minutes and others as months.
pub(crate) fn check_unambiguous(text: &str) -> Result<()> {
    check_unit(text, "M")
}

/// Like `check_unambiguous`, and fails for the unit `m` too. It is for the age from which records are removed:
/// months that were read as minutes would remove nearly all.
pub(crate) fn check_age_to_remove(text: &str) -> Result<()> {
    check_unambiguous(text).and(check_unit(text, "m"))
}

fn check_unit(text: &str, ambiguous: &str) -> Result<()> {
    let text = text.trim();
    let has_unit = text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == ambiguous);
    if !has_unit || lenient_duration(text).is_err() {
        return Ok(());
    }
    let [minutes, months] = ["min", "month"].map(|unit| text.replace(ambiguous, unit));
    Err(Kind::Invalid.error(format!(
        "{text:?} could mean minutes or months. Write {minutes} or {months}, or give days, like 30d."
    )))
}

/// Reads a time, which is local if it has no zone, or how long ago.
pub(crate) fn moment(text: &str, now: Time) -> Result<Time> {
    let text = text.trim();
    let span = text.trim_end_matches("ago");
    check_unambiguous(span)?;
    let local = || text.parse::<DateTime>().ok()?.to_zoned(TimeZone::system()).ok();
    let ago = || Some(now - duration(span).ok()?);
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

    #[test]
    fn a_capital_m_is_refused_with_spellings_that_work() {
        let message = duration(" 1M").unwrap_err().message;
        assert!(message.contains("Write 1min or 1month"), "{message}");
        assert!(["1 M", "1Y6M", "1M2d"].iter().all(|text| duration(text).is_err()));
        assert!(moment("1M ago", Time(0)).unwrap_err().message.contains("minutes or months"));
        for minute in [duration("1m"), duration("1MIN"), lenient_duration("1M")] {
            assert_eq!(minute.unwrap().as_secs(), 60);
        }
        assert!(duration("1Month").unwrap() > 30 * DAY);
    }
}
