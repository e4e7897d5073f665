//! Finding what can be pruned.

use sqlx::Row;

use super::{Conn, Tx, conditions::Conditions};
use crate::domain::{MissionName, PushId, Result, Time, push::Push};

/// The missions that ended before the time `$1`.
const ENDED: &str = "SELECT 1 FROM missions WHERE name = served.mission
    AND (expires_at < $1 OR stopped_at < $1 OR finished_at < $1)";

/// The pushes that ended before `before` and are not pruned, oldest first, starting above `after`.
pub(crate) async fn candidates(
    conn: &mut Conn,
    before: Time,
    after: Option<&Push>,
    limit: u32,
) -> Result<Vec<PushId>> {
    let (time, id) = after.map_or((i64::MIN, ""), |push| (push.created_at.millis(), &push.id));
    let mut conditions = Conditions::default();
    conditions.add(|it| format!("(created_at, id) > ({}, {})", it.number(time), it.text(id)));
    conditions.add(|it| {
        let before = it.number(before.millis());
        // The `|| ''` keeps the planner on the index of pushes that are not pruned.
        format!(
            "pruned_at IS NULL AND created_at < {before} AND updated_at < {before}
             AND state || '' NOT IN ('reviewing', 'held', 'landing')"
        )
    });
    let rows: Vec<(PushId,)> =
        conditions.fetch(conn, "SELECT id FROM pushes", "ORDER BY created_at, id", limit).await?;
    Ok(rows.into_iter().map(|(id,)| id).collect())
}

/// By how many bytes a push's row shrinks from `whole` to `pruned`. The mark of pruning can make it grow.
pub(crate) fn shrinkage(whole: &Push, pruned: &Push) -> i64 {
    let size =
        |push| serde_json::to_vec(&super::push_row::flatten(push).2).map_or(0, |it| it.len());
    size(whole) as i64 - size(pruned) as i64
}

/// The bytes in the lists of served commits of the missions that ended before `before`.
pub(crate) async fn served_bytes(conn: &mut Conn, before: Time) -> Result<i64> {
    let sql = format!(
        "SELECT CAST(coalesce(sum(length(tips)), 0) AS BIGINT) FROM served WHERE EXISTS ({ENDED})"
    );
    Ok(sqlx::query_scalar(sqlx::AssertSqlSafe(sql)).bind(before).fetch_one(conn.sql()).await?)
}

/// Some of the missions that ended before `before`, and still have a list of served commits.
pub(crate) async fn ended_with_served(
    conn: &mut Conn,
    before: Time,
    limit: u32,
) -> Result<Vec<MissionName>> {
    let sql = format!("SELECT mission FROM served WHERE EXISTS ({ENDED}) LIMIT $2");
    let query = sqlx::query_scalar(sqlx::AssertSqlSafe(sql)).bind(before).bind(i64::from(limit));
    Ok(query.fetch_all(conn.sql()).await?)
}

/// Deletes a mission's lists of served commits, and gives the bytes that they had.
pub(crate) async fn delete_served(tx: &mut Tx, mission: &MissionName) -> Result<i64> {
    let delete =
        sqlx::query("DELETE FROM served WHERE mission = $1 RETURNING CAST(length(tips) AS BIGINT)");
    let rows = delete.bind(mission).fetch_all(tx.sql()).await?;
    Ok(rows.iter().map(|row| row.try_get::<i64, _>(0)).sum::<sqlx::Result<_>>()?)
}
