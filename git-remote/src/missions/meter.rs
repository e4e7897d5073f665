//! Limits over time. They are counted in the database, so they hold across replicas and restarts.

use std::time::Duration;

use serde::Serialize;

use super::Agent;
use crate::{
    error::{Kind, Result},
    store::{self, Conn, Tx},
    text,
    time::{DAY, Time},
};

const MINUTE: Duration = Duration::from_secs(60);
/// Each audited call that is not a push adds a row, so these too need a bound.
const REQUESTS_PER_MINUTE: u64 = 12_000;
/// A flood of pushes past a limit must not fill the database with refusals.
const RECORDED_REFUSALS_PER_MINUTE: u64 = 60;

/// A window opens at a meter's first use, and the count starts again when it closes.
#[derive(Clone, Copy)]
pub(crate) enum Meter {
    PushesPerMinute,
    PushesPerDay,
    LfsBytesPerDay,
    /// Fetches, LFS batches and MCP calls.
    RequestsPerMinute,
    RecordedRefusals,
}

#[derive(Serialize)]
pub(crate) struct Reading {
    pub name: &'static str,
    pub limit: u64,
    pub used: u64,
    pub resets_at: Time,
}

impl Meter {
    fn terms(self, agent: &Agent) -> (&'static str, u64, Duration) {
        let limits = &agent.policy.limits;
        match self {
            Self::PushesPerMinute => ("pushes_per_minute", limits.pushes_per_minute, MINUTE),
            Self::PushesPerDay => ("pushes_per_day", limits.pushes_per_day, DAY),
            Self::LfsBytesPerDay => ("lfs_bytes_per_day", limits.lfs_bytes_per_day, DAY),
            Self::RequestsPerMinute => ("requests_per_minute", REQUESTS_PER_MINUTE, MINUTE),
            Self::RecordedRefusals => ("recorded_refusals", RECORDED_REFUSALS_PER_MINUTE, MINUTE),
        }
    }

    pub async fn read(self, conn: &mut Conn, agent: &Agent) -> Result<Reading> {
        let (name, limit, window) = self.terms(agent);
        let open = store::meters::get(conn, &agent.mission.name, name).await?;
        let (started_at, used) =
            open.filter(|&(start, _)| !(start + window).has_passed()).unwrap_or((Time::now(), 0));
        Ok(Reading { name, limit, used: used.unsigned_abs(), resets_at: started_at + window })
    }

    /// Counts `amount`, or refuses with the measured value, the limit and when to retry.
    pub async fn spend(self, tx: &mut Tx, agent: &Agent, amount: u64) -> Result<()> {
        let Reading { name, limit, used, resets_at } = self.read(tx, agent).await?;
        let total = used.saturating_add(amount);
        if total > limit {
            let show = |n: u64| {
                if matches!(self, Self::LfsBytesPerDay) { text::size(n) } else { n.to_string() }
            };
            let wait = humantime::format_duration(Duration::from_secs(
                resets_at.since(Time::now()).as_secs() + 1,
            ));
            return Err(Kind::Limit.error(format!(
                "This would make {} where the mission's {name} is {}. Retry in {wait}, at {resets_at}.",
                show(total),
                show(limit)
            )));
        }
        let started_at = resets_at - self.terms(agent).2;
        store::meters::set(
            tx,
            &agent.mission.name,
            name,
            started_at,
            total.try_into().unwrap_or(i64::MAX),
        )
        .await
    }
}
