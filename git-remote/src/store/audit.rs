//! The audit log's rows.

use sqlx::{Any, AssertSqlSafe};

use super::{Conn, Tx, column::from_row};
use crate::domain::{
    Result,
    audit::{Checkpoint, Entry, Filter},
};

from_row!(Entry, |row| { seq, at, actor, action, mission, repository, push, detail, hash });
from_row!(Checkpoint, |row| { seq, hash, at, is_final: false, public_key, signature });

/// The number and hash of the newest entry.
pub(crate) async fn head(conn: &mut Conn) -> Result<Option<(i64, String)>> {
    Ok(sqlx::query_as("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1")
        .fetch_optional(conn.sql())
        .await?)
}

/// Appends an entry, in the transaction of the act that it records.
pub(crate) async fn record(tx: &mut Tx, entry: Entry) -> Result<()> {
    let at = tx.now();
    append(tx, Entry { at, ..entry }).await
}

/// Appends an entry that has its time already.
pub(crate) async fn append(tx: &mut Tx, mut entry: Entry) -> Result<()> {
    let (last, previous) = head(tx).await?.unwrap_or_default();
    entry.seq = last + 1;
    entry.hash = entry.hash_after(&previous);
    sqlx::query("INSERT INTO audit VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)")
        .bind(entry.seq)
        .bind(entry.at)
        .bind(&entry.actor)
        .bind(&entry.action)
        .bind(entry.mission.clone())
        .bind(entry.repository.clone())
        .bind(entry.push.clone())
        .bind(&entry.detail)
        .bind(&entry.hash)
        .execute(tx.sql())
        .await?;
    Ok(())
}

pub(crate) async fn hash_of(conn: &mut Conn, seq: i64) -> Result<Option<String>> {
    let query = sqlx::query_scalar("SELECT hash FROM audit WHERE seq = $1");
    Ok(query.bind(seq).fetch_optional(conn.sql()).await?)
}

/// Newest first, starting below `before`.
pub(crate) async fn list(
    conn: &mut Conn,
    filter: &Filter,
    before: i64,
    limit: u32,
) -> Result<Vec<Entry>> {
    let wanted = [
        ("mission", filter.mission.as_deref()),
        ("repository", filter.repository.as_ref().map(|name| name.as_str())),
        ("push", filter.push.as_deref()),
        ("action", filter.action.as_deref()),
    ];
    let (columns, values): (Vec<_>, Vec<_>) =
        wanted.into_iter().filter_map(|(column, value)| Some((column, value?))).unzip();
    let conditions: String =
        columns.iter().zip(3..).map(|(column, n)| format!(" AND {column} = ${n}")).collect();
    let sql = format!("SELECT * FROM audit WHERE seq < $1{conditions} ORDER BY seq DESC LIMIT $2");
    let query = sqlx::query_as::<Any, _>(AssertSqlSafe(sql)).bind(before).bind(i64::from(limit));
    Ok(values
        .into_iter()
        .fold(query, |query, value| query.bind(value))
        .fetch_all(conn.sql())
        .await?)
}

/// Oldest first, from above `after` up to and including `until`.
pub(crate) async fn entries(
    conn: &mut Conn,
    after: i64,
    until: i64,
    limit: u32,
) -> Result<Vec<Entry>> {
    let query =
        sqlx::query_as("SELECT * FROM audit WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3");
    Ok(query.bind(after).bind(until).bind(i64::from(limit)).fetch_all(conn.sql()).await?)
}

/// The checkpoints of the entries above `after`, up to and including `until`.
pub(crate) async fn checkpoints(
    conn: &mut Conn,
    after: i64,
    until: i64,
) -> Result<Vec<Checkpoint>> {
    let query = sqlx::query_as(
        "SELECT * FROM audit_checkpoints WHERE seq > $1 AND seq <= $2 ORDER BY seq, at",
    );
    Ok(query.bind(after).bind(until).fetch_all(conn.sql()).await?)
}

/// Does nothing if a replica with the same key has signed that entry.
pub(crate) async fn insert_checkpoint(tx: &mut Tx, checkpoint: &Checkpoint) -> Result<()> {
    sqlx::query("INSERT INTO audit_checkpoints VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING")
        .bind(checkpoint.seq)
        .bind(&checkpoint.hash)
        .bind(checkpoint.at)
        .bind(&checkpoint.public_key)
        .bind(&checkpoint.signature)
        .execute(tx.sql())
        .await?;
    Ok(())
}
