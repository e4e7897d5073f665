//! The commit statuses that wait or have ended, and the landed pushes that are still to get theirs.

use std::collections::BTreeSet;

use pack_review::Oid;
use sqlx::AssertSqlSafe;

use super::{
    Conn, Json, Text, Tx,
    column::{Columns, ROWS_PER_INSERT, from_row},
};
use crate::domain::{
    PushId, RepoName, Result, Time,
    commit_status::{CommitStatus, CommitStatusView},
    push::{Push, Status},
};

/// The queries spell this out, since both databases use a partial index only then.
const WAITING: &str = "state = 'waiting'";

from_row!(CommitStatus, |row| {
    repository: row.text("repository")?,
    commit: row.text("commit_id")?,
    refs: row.json("refs")?,
    state: row.text("state")?,
    push, description, error, place, queued_at, due_at, failing_since,
});

pub(crate) async fn add_unplanned(tx: &mut Tx, push: &PushId) -> Result<()> {
    let insert = sqlx::query("INSERT INTO unplanned_statuses (push, landed_at) VALUES ($1, $2)");
    insert.bind(push).bind(tx.now()).execute(tx.sql()).await?;
    Ok(())
}

/// Oldest first.
pub(crate) async fn unplanned(conn: &mut Conn, limit: i64) -> Result<Vec<PushId>> {
    let query =
        sqlx::query_scalar("SELECT push FROM unplanned_statuses ORDER BY landed_at, push LIMIT $1");
    Ok(query.bind(limit).fetch_all(conn.sql()).await?)
}

/// False if another process has removed it.
pub(crate) async fn remove_unplanned(tx: &mut Tx, push: &PushId) -> Result<bool> {
    let delete = sqlx::query("DELETE FROM unplanned_statuses WHERE push = $1");
    Ok(delete.bind(push).execute(tx.sql()).await?.rows_affected() == 1)
}

pub(crate) async fn find(
    conn: &mut Conn,
    repository: &RepoName,
    commit: Oid,
) -> Result<Option<CommitStatus>> {
    let query =
        sqlx::query_as("SELECT * FROM commit_statuses WHERE repository = $1 AND commit_id = $2");
    Ok(query.bind(repository.as_str()).bind(Text(commit)).fetch_optional(conn.sql()).await?)
}

/// The statuses of a landed push's tips, those that were queued first coming first.
pub(crate) async fn of_push(conn: &mut Conn, push: &Push) -> Result<Vec<CommitStatusView>> {
    let updates = push.updates.iter().filter(|_| push.status() == Status::Landed);
    let tips = Vec::from_iter(BTreeSet::from_iter(updates.filter_map(|update| update.new)));
    let mut found = Vec::<CommitStatus>::new();
    for tips in tips.chunks(ROWS_PER_INSERT) {
        let places = Vec::from_iter((0..tips.len()).map(|n| format!("${}", n + 2))).join(", ");
        let sql = format!(
            "SELECT * FROM commit_statuses WHERE repository = $1 AND commit_id IN ({places})"
        );
        let query = sqlx::query_as(AssertSqlSafe(sql)).bind(push.repository.as_str());
        let query = tips.iter().fold(query, |query, tip| query.bind(Text(*tip)));
        found.extend(query.fetch_all(conn.sql()).await?);
    }
    found.sort_by_key(|status| (status.place, status.commit));
    Ok(found.into_iter().map(Into::into).collect())
}

pub(crate) async fn save(tx: &mut Tx, status: &CommitStatus) -> Result<()> {
    sqlx::query(
        "INSERT INTO commit_statuses
             (repository, commit_id, push, description, refs, state, error, place, queued_at, due_at, failing_since)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (repository, commit_id) DO UPDATE SET
             push = excluded.push, description = excluded.description, refs = excluded.refs, state = excluded.state,
             error = excluded.error, place = excluded.place, queued_at = excluded.queued_at, due_at = excluded.due_at,
             failing_since = excluded.failing_since",
    )
    .bind(status.repository.as_str())
    .bind(Text(status.commit))
    .bind(&status.push)
    .bind(&status.description)
    .bind(Json(&status.refs))
    .bind(Text(status.state))
    .bind(status.error.clone())
    .bind(status.place)
    .bind(status.queued_at)
    .bind(status.due_at)
    .bind(status.failing_since)
    .execute(tx.sql())
    .await?;
    Ok(())
}

/// The due status whose turn it is.
pub(crate) async fn next(conn: &mut Conn) -> Result<Option<CommitStatus>> {
    let query = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT * FROM commit_statuses WHERE {WAITING} AND due_at <= $1 ORDER BY place, queued_at LIMIT 1"
    )));
    Ok(query.bind(conn.now()).fetch_optional(conn.sql()).await?)
}

pub(crate) async fn count_waiting(conn: &mut Conn) -> Result<i64> {
    let sql = format!("SELECT count(*) FROM commit_statuses WHERE {WAITING}");
    Ok(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(conn.sql()).await?)
}

/// The waiting statuses that are least worth keeping: a push's later tips, and then the oldest.
pub(crate) async fn least_wanted(conn: &mut Conn, count: i64) -> Result<Vec<CommitStatus>> {
    let query = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT * FROM commit_statuses WHERE {WAITING} ORDER BY place DESC, queued_at LIMIT $1"
    )));
    Ok(query.bind(count).fetch_all(conn.sql()).await?)
}

/// Up to `limit` of the statuses that have been waiting since `time` or longer.
pub(crate) async fn waiting_since(
    conn: &mut Conn,
    time: Time,
    limit: i64,
) -> Result<Vec<CommitStatus>> {
    let query = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT * FROM commit_statuses WHERE {WAITING} AND queued_at <= $1 LIMIT $2"
    )));
    Ok(query.bind(time).bind(limit).fetch_all(conn.sql()).await?)
}

/// The first failure among a repository's waiting statuses.
pub(crate) async fn failing_since(conn: &mut Conn, repository: &RepoName) -> Result<Option<Time>> {
    let query = sqlx::query_scalar(AssertSqlSafe(format!(
        "SELECT failing_since FROM commit_statuses WHERE {WAITING} AND repository = $1
             AND failing_since IS NOT NULL ORDER BY failing_since LIMIT 1"
    )));
    Ok(query.bind(repository.as_str()).fetch_optional(conn.sql()).await?)
}

/// Has none of a repository's waiting statuses tried before `until`.
pub(crate) async fn postpone(tx: &mut Tx, repository: &RepoName, until: Time) -> Result<()> {
    let query = sqlx::query(AssertSqlSafe(format!(
        "UPDATE commit_statuses SET due_at = $2 WHERE {WAITING} AND repository = $1 AND due_at < $2"
    )));
    query.bind(repository.as_str()).bind(until).execute(tx.sql()).await?;
    Ok(())
}
