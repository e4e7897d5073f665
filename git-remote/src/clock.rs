//! The time of day. Operations get it from a `Clock`, which a test can replace.

use std::sync::Arc;

use crate::domain::Time;

pub(crate) type Clock = Arc<dyn Fn() -> Time + Send + Sync>;

/// The system's time.
pub(crate) fn now() -> Time {
    Time::from_millis(jiff::Timestamp::now().as_millisecond())
}
