//! Counting pushes and holds. Each count reads one index in the order that it groups by, and no table.

use std::time::Duration;

use super::{
    Conn, Text, Tx,
    conditions::Conditions,
    labels,
    names::{self, Names},
    sight,
};
use crate::domain::{
    Result, Time,
    person::Sight,
    push::{Filter, Push, Status},
    stats::{HoldGroup, HoldOutcome, HourCount},
    time::{DAY, HOUR},
};

/// Replaces the rows of a push that is or was held.
pub(crate) async fn record_hold(tx: &mut Tx, push: &Push) -> Result<()> {
    let Some((outcome, wait)) = HoldOutcome::of(push) else { return Ok(()) };
    sqlx::query("DELETE FROM rule_holds WHERE push = $1").bind(&push.id).execute(tx.sql()).await?;
    for rule in &push.summary.asking {
        sqlx::query("INSERT INTO rule_holds VALUES ($1, $2, $3, $4, $5, $6, $7)")
            .bind(&push.id)
            .bind(rule)
            .bind(&push.mission)
            .bind(push.repository.as_str())
            .bind(push.created_at)
            .bind(Text(outcome))
            .bind(wait.map(|wait| wait.as_secs() as i64))
            .execute(tx.sql())
            .await?;
    }
    Ok(())
}

/// The pushes since a time that are within sight, and that a filter's missions, repositories and labels select.
pub(crate) struct Selection<'a> {
    pub within: Sight<'a>,
    pub filter: &'a Filter,
    pub since: Time,
}

impl Selection<'_> {
    /// The expression that the table's index starts with, which numbers each `unit` of time, and the conditions.
    ///
    /// Each `|| ''` and `+ 0` keeps the planner from another index, by which it would read the table's rows.
    async fn conditions(&self, conn: &mut Conn, unit: Duration) -> Result<(String, Conditions)> {
        let (filter, within) = (self.filter, self.within);
        let missions = Names::PushingMissions(within).meant_by(conn, filter.mission_part.as_ref());
        let missions = missions.await?;
        let named = Names::PushedRepositories(within)
            .meant_by(conn, filter.repository_part.as_ref())
            .await?;
        let (since, unit) = (self.since.millis(), unit.as_millis() as i64);
        let (number, mut conditions) = (format!("created_at / {unit}"), Conditions::default());
        conditions.add(|it| format!("{number} >= {}", it.number(since / unit)));
        conditions.add(|it| format!("created_at + 0 >= {}", it.number(since)));
        conditions.equal("mission || ''", filter.mission.as_ref());
        conditions.one_of("mission || ''", missions);
        conditions.equal("repository || ''", filter.repository.as_ref());
        conditions.one_of("repository || ''", named);
        match within {
            Sight::Everything => {}
            // Matching the patterns once for each repository is cheaper than once for each push.
            Sight::Repositories(patterns) => {
                conditions.add(|it| {
                    format!("repository || '' IN ({})", names::pushed_within(it, patterns))
                });
            }
            Sight::MissionsOf(creator) => conditions.add(|it| {
                let own = sight::created_by(it, creator);
                format!("mission || '' IN (SELECT name FROM missions WHERE {own})")
            }),
        }
        if !filter.labels.is_empty() {
            conditions.add(|it| {
                format!("mission || '' IN ({})", labels::missions_with(it, &filter.labels))
            });
        }
        Ok((number, conditions))
    }

    pub async fn pushes(&self, conn: &mut Conn) -> Result<Vec<HourCount>> {
        let (hour, conditions) = self.conditions(conn, HOUR).await?;
        let select = format!("SELECT {hour}, state, count(*) FROM pushes");
        let rows: Vec<(i64, Text<Status>, i64)> =
            conditions.fetch(conn, &select, &format!("GROUP BY {hour}, state"), u32::MAX).await?;
        let count = |(hour, Text(state), count): (i64, _, i64)| HourCount {
            start: Time::from_millis(hour * HOUR.as_millis() as i64),
            state,
            count: count.unsigned_abs(),
        };
        Ok(rows.into_iter().map(count).collect())
    }

    /// The waits come as one text for each group, since the two databases share no function for a median.
    pub async fn holds(&self, conn: &mut Conn) -> Result<Vec<HoldGroup>> {
        let (day, conditions) = self.conditions(conn, DAY).await?;
        let select = "SELECT rule, outcome, count(*), coalesce(string_agg(CAST(wait_seconds AS TEXT), ','), '')
            FROM rule_holds";
        let rows: Vec<(String, Text<HoldOutcome>, i64, String)> = conditions
            .fetch(conn, select, &format!("GROUP BY {day}, rule, outcome"), u32::MAX)
            .await?;
        let group = |(rule, Text(outcome), count, waits): (_, _, i64, String)| HoldGroup {
            rule,
            outcome,
            count: count.unsigned_abs(),
            waits: waits.split(',').filter_map(|seconds| seconds.parse().ok()).collect(),
        };
        Ok(rows.into_iter().map(group).collect())
    }
}
