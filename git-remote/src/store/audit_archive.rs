//! Where the audit log starts once its oldest entries are archived, and deleting those entries.

use sqlx::AssertSqlSafe;

use super::{Conn, Json, Tx, shared};
use crate::domain::{Error, Result, Time, audit::Boundary};

const START: &str = "audit_start";
/// The actions whose entries are read for a fact that no other table has.
const FACTS: &str =
    "('key.issued', 'key.shortened', 'mission.stopped', 'mission.finished', 'database.restored')";

/// A table of the entries that meet `condition`, archived or not. The condition must name an action of `FACTS`.
pub(super) fn facts(condition: &str) -> String {
    let from = |table| format!("SELECT seq, at, actor, detail FROM {table} WHERE {condition}");
    format!("({} UNION ALL {}) AS facts", from("audit"), from("archived_facts"))
}

/// The boundary after the last archived entry. Rows up to it are no longer in the log, even before they are deleted.
pub(crate) async fn start(conn: &mut Conn) -> Result<Option<Boundary>> {
    let query = sqlx::query_scalar("SELECT value FROM shared WHERE name = $1").bind(START);
    Ok(query.fetch_optional(conn.sql()).await?.map(|Json(start)| start))
}

/// The number of the last archived entry, or 0.
pub(crate) async fn last_archived(conn: &mut Conn) -> Result<i64> {
    Ok(start(conn).await?.map_or(0, |start| start.seq))
}

pub(crate) async fn set_start(tx: &mut Tx, start: &Boundary) -> Result<()> {
    let text = serde_json::to_string(start).map_err(|why| Error::internal("audit log", why))?;
    shared::set(tx, START, Some(&text)).await
}

/// The number of the first entry above `after` whose time is `time` or later.
pub(crate) async fn first_since(conn: &mut Conn, after: i64, time: Time) -> Result<Option<i64>> {
    // The `+ 0` keeps the planner on the index by time.
    let query =
        sqlx::query_scalar("SELECT min(seq + 0) FROM audit WHERE at >= $1 AND seq + 0 > $2");
    Ok(query.bind(time).bind(after).fetch_one(conn.sql()).await?)
}

/// The number of the oldest archived entry that is still to be deleted.
pub(crate) async fn first_to_delete(conn: &mut Conn) -> Result<Option<i64>> {
    let last = last_archived(conn).await?;
    let query = sqlx::query_scalar("SELECT seq FROM audit WHERE seq <= $1 ORDER BY seq LIMIT 1");
    Ok(query.bind(last).fetch_optional(conn.sql()).await?)
}

/// Deletes the oldest `count` of the archived entries, with their checkpoints.
pub(crate) async fn delete_some(tx: &mut Tx, count: i64) -> Result<()> {
    let Some(first) = first_to_delete(tx).await? else { return Ok(()) };
    let last = last_archived(tx).await?.min(first + count - 1);
    // The `|| ''` keeps the planner on the range of numbers.
    let keep = format!(
        "INSERT INTO archived_facts SELECT seq, at, actor, action, mission, detail FROM audit
         WHERE seq <= $1 AND action || '' IN {FACTS} ON CONFLICT DO NOTHING"
    );
    let deletes = ["audit", "audit_people", "audit_checkpoints"]
        .map(|table| format!("DELETE FROM {table} WHERE seq <= $1"));
    for sql in [keep].into_iter().chain(deletes) {
        // A plan that PostgreSQL keeps would not know that the range is short.
        sqlx::query(AssertSqlSafe(sql)).persistent(false).bind(last).execute(tx.sql()).await?;
    }
    Ok(())
}
