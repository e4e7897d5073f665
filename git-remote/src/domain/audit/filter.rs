//! Which entries of the audit log to list.

use std::{ops::RangeInclusive, time::Duration};

use crate::domain::{
    Kind, MissionName, NamePart, PersonName, PushIdPrefix, RepoName, Result, Time, text,
    time::{self, DAY},
};

const SECOND: Duration = Duration::from_secs(1);
const MILLISECOND: Duration = Duration::from_millis(1);

/// An entry must meet every field that is given.
#[derive(Clone, Default)]
pub(crate) struct Filter {
    pub mission: Option<MissionName>,
    pub mission_part: Option<NamePart>,
    pub repository: Option<RepoName>,
    pub repository_part: Option<NamePart>,
    pub push: Option<PushIdPrefix>,
    /// A whole action, such as `push.held`.
    pub action: Option<String>,
    pub action_part: Option<NamePart>,
    /// Who acted, or whom the entry concerns.
    pub person: Option<PersonName>,
    pub person_part: Option<NamePart>,
    /// As typed: a date, a time, or how long ago.
    pub since: Option<String>,
    pub until: Option<String>,
}

impl Filter {
    /// The times from `since` to `until`, if either is given.
    pub fn period(&self, now: Time) -> Result<Option<RangeInclusive<Time>>> {
        let read = |typed: &Option<String>| typed.as_ref().map(|it| span(it, now)).transpose();
        let (since, until) = (read(&self.since)?, read(&self.until)?);
        let first = since.as_ref().map_or(Time::from_millis(i64::MIN), |span| *span.start());
        let last = until.as_ref().map_or(Time::from_millis(i64::MAX), |span| *span.end());
        if first > last {
            return Err(Kind::Invalid
                .error(format!("Since ({first}) is later than until ({last}). Swap them.")));
        }
        Ok(since.or(until).map(|_| first..=last))
    }
}

/// The milliseconds that a date or a time covers. It is in UTC unless it has a zone, as the log's times are.
pub(crate) fn span(typed: &str, now: Time) -> Result<RangeInclusive<Time>> {
    let typed = typed.trim();
    let with = |ending: &str| format!("{typed}{ending}").parse::<Time>().ok();
    let lasting = |start: Time, length| start..=start + length - MILLISECOND;
    if let Some(midnight) = with("T00:00Z") {
        return Ok(lasting(midnight, DAY));
    }
    if let Some(at) = with("").or_else(|| with("Z")) {
        return Ok(lasting(at, if typed.contains('.') { MILLISECOND } else { SECOND }));
    }
    time::check_unambiguous(typed.trim_end_matches("ago"))?;
    let ago = time::duration(typed.trim_end_matches("ago")).map_err(|_| {
        Kind::Invalid.error(format!(
            "{:?} is not a date. Write one like 2026-03-01, a time like 2026-03-01T14:00Z, or how long ago, like 2h or 7d.",
            text::cut(typed, 80)
        ))
    })?;
    Ok(lasting(now - ago, MILLISECOND))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn period(since: &str, until: &str) -> Result<[String; 2]> {
        let (since, until) = (Some(since.to_owned()), Some(until.to_owned()));
        let filter = Filter { since, until, ..Filter::default() };
        let period = filter.period("2026-03-09T00:00Z".parse().unwrap())?.unwrap();
        Ok([*period.start(), *period.end()].map(String::from))
    }

    #[test]
    fn both_ends_include_all_of_the_day_or_second_that_they_name() {
        for (typed, first, last) in [
            (" 2026-03-01 ", "01T00:00:00.000", "01T23:59:59.999"),
            ("2026-03-01T14:00:05Z", "01T14:00:05.000", "01T14:00:05.999"),
            ("2026-03-01 14:00", "01T14:00:00.000", "01T14:00:00.999"),
            ("2026-03-01T14:00:05.250+01:00", "01T13:00:05.250", "01T13:00:05.250"),
            ("2d ago", "07T00:00:00.000", "07T00:00:00.000"),
        ] {
            let expected = [first, last].map(|time| format!("2026-03-{time}Z"));
            assert_eq!(period(typed, typed).unwrap(), expected);
        }
    }

    #[test]
    fn an_ambiguous_unit_is_named() {
        assert!(period("1M", "1h").unwrap_err().message.contains("minutes or months"));
    }

    #[test]
    fn what_is_no_date_or_is_in_the_wrong_order_is_refused() {
        for since in ["", "soon", "2026-02-30", "03/01/2026", "2026-03-06"] {
            assert!(period(since, "2026-03-05").is_err(), "{since}");
        }
    }
}
