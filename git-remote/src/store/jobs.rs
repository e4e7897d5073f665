//! The job queue.

use super::{
    Conn, Text, Tx,
    column::{Columns, from_row},
};
use crate::domain::{
    PushId, Result, Time,
    job::{Job, JobKind},
    token,
};

/// When a receiver is away for long, the oldest notifications past this many are dropped.
const MAX_NOTIFICATIONS: i64 = 50_000;

from_row!(Job, |row| { id, kind: row.text("kind")?, push, channel, body, created_at, tries, worker });

/// Replaces the push's job. Whoever had a lease on the former job loses it.
pub(crate) async fn schedule(
    tx: &mut Tx,
    push: &PushId,
    kind: JobKind,
    due_at: Time,
) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO jobs VALUES ($1, $2, $1, 0, '', '', $3, 0, $4, NULL) ON CONFLICT (id) DO UPDATE SET
             kind = excluded.kind, created_at = excluded.created_at, tries = 0, due_at = excluded.due_at, worker = NULL",
    );
    query.bind(push).bind(Text(kind)).bind(tx.now()).bind(due_at).execute(tx.sql()).await?;
    Ok(())
}

/// Queues a notification behind those about the same push to the same place.
pub(crate) async fn notify(
    tx: &mut Tx,
    push: &PushId,
    kind: JobKind,
    channel: &str,
    body: &str,
) -> Result<()> {
    let last = sqlx::query_scalar("SELECT seq FROM jobs ORDER BY seq DESC LIMIT 1");
    let seq = last.fetch_optional(tx.sql()).await?.unwrap_or(0_i64) + 1;
    sqlx::query("INSERT INTO jobs VALUES ($1, $2, $3, $4, $5, $6, $7, 0, $7, NULL)")
        .bind(format!("msg_{}", token::random_text(24)))
        .bind(Text(kind))
        .bind(push)
        .bind(seq)
        .bind(channel)
        .bind(body)
        .bind(tx.now())
        .execute(tx.sql())
        .await?;
    let oldest =
        sqlx::query("DELETE FROM jobs WHERE seq > 0 AND seq <= $1").bind(seq - MAX_NOTIFICATIONS);
    let dropped = oldest.execute(tx.sql()).await?.rows_affected();
    if dropped > 0 {
        tracing::error!(dropped, "the outbox is full, so its oldest notification was dropped");
    }
    Ok(())
}

pub(crate) async fn find(conn: &mut Conn, id: &str) -> Result<Option<Job>> {
    Ok(sqlx::query_as("SELECT * FROM jobs WHERE id = $1")
        .bind(id)
        .fetch_optional(conn.sql())
        .await?)
}

/// Jobs of these kinds that are due, and that wait for no earlier notification. Longest due first.
pub(crate) async fn due(conn: &mut Conn, kinds: &[JobKind], limit: usize) -> Result<Vec<Job>> {
    let kinds = Vec::from_iter(kinds.iter().map(|kind| format!("'{kind}'"))).join(", ");
    let query = sqlx::query_as(sqlx::AssertSqlSafe(format!(
        "SELECT * FROM jobs WHERE kind IN ({kinds}) AND due_at <= $1 AND NOT EXISTS (
             SELECT 1 FROM jobs AS earlier WHERE earlier.push = jobs.push AND earlier.kind = jobs.kind
                 AND earlier.channel = jobs.channel AND earlier.seq < jobs.seq)
         ORDER BY due_at, seq LIMIT $2"
    )));
    Ok(query.bind(conn.now()).bind(limit as i64).fetch_all(conn.sql()).await?)
}

/// Whether the push's job is being worked on, or is due.
pub(crate) async fn is_active(conn: &mut Conn, push: &PushId) -> Result<bool> {
    let query =
        sqlx::query("SELECT id FROM jobs WHERE id = $1 AND (worker IS NOT NULL OR due_at <= $2)");
    Ok(query.bind(push).bind(conn.now()).fetch_optional(conn.sql()).await?.is_some())
}

pub(crate) async fn lease(tx: &mut Tx, id: &str, worker: &str, until: Time) -> Result<()> {
    let query = sqlx::query("UPDATE jobs SET due_at = $1, worker = $3 WHERE id = $2");
    query.bind(until).bind(id).bind(worker).execute(tx.sql()).await?;
    Ok(())
}

/// Does nothing if the lease was lost.
pub(crate) async fn renew(tx: &mut Tx, id: &str, worker: &str, until: Time) -> Result<()> {
    let query = sqlx::query("UPDATE jobs SET due_at = $1 WHERE id = $2 AND worker = $3");
    query.bind(until).bind(id).bind(worker).execute(tx.sql()).await?;
    Ok(())
}

/// Counts a failed try, releases the lease, and makes the job due after `wait` or else after its back-off.
pub(crate) async fn retry(tx: &mut Tx, id: &str, wait: Option<std::time::Duration>) -> Result<()> {
    let Some(job) = find(tx, id).await? else { return Ok(()) };
    let due_at = tx.now() + wait.unwrap_or(job.kind.retry_delay(job.tries));
    let query =
        sqlx::query("UPDATE jobs SET tries = tries + 1, due_at = $1, worker = NULL WHERE id = $2");
    query.bind(due_at).bind(id).execute(tx.sql()).await?;
    Ok(())
}

/// Counts a try that ended in a fault, and makes the job due after its back-off. The job keeps its `worker`.
pub(crate) async fn back_off(tx: &mut Tx, job: &Job, worker: &str) -> Result<()> {
    let query =
        sqlx::query("UPDATE jobs SET tries = tries + 1, due_at = $1 WHERE id = $2 AND worker = $3");
    query
        .bind(tx.now() + job.kind.retry_delay(job.tries))
        .bind(&job.id)
        .bind(worker)
        .execute(tx.sql())
        .await?;
    Ok(())
}

/// Makes every job of a kind due now, unless it is being worked on.
pub(crate) async fn make_due(tx: &mut Tx, kind: JobKind) -> Result<()> {
    let query =
        sqlx::query("UPDATE jobs SET due_at = $1, tries = 0 WHERE kind = $2 AND worker IS NULL");
    query.bind(tx.now()).bind(Text(kind)).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn delete(tx: &mut Tx, id: &str) -> Result<()> {
    sqlx::query("DELETE FROM jobs WHERE id = $1").bind(id).execute(tx.sql()).await?;
    Ok(())
}
