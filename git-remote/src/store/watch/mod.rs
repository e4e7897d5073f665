//! The repositories that the watcher looks at, and what it knows of each.

pub(crate) mod activity;
pub(crate) mod own_moves;

use std::time::Duration;

use super::{
    Conn, Json, Text, Tx,
    column::{Columns, from_row},
    shared,
};
use crate::domain::{RepoName, Result, Time, watch::tips::Tips};

/// The row of `shared` with the time until which the watcher's REST requests have used its budget.
const PAID_UNTIL: &str = "watch:paid_until";

pub(crate) struct Watched {
    pub refusals: i64,
    pub version: i64,
    pub tips: Option<Tips>,
    pub first_listed_at: Option<Time>,
    pub listed_at: Option<Time>,
    pub activity_at: Time,
    pub activity_digest: Option<String>,
}

from_row!(Watched, |row| {
    tips: row.json_or_null("tips")?,
    refusals, version, first_listed_at, listed_at, activity_at, activity_digest,
});

pub(crate) async fn get(conn: &mut Conn, repository: &RepoName) -> Result<Option<Watched>> {
    let query = sqlx::query_as("SELECT * FROM watched_repositories WHERE repository = $1");
    Ok(query.bind(repository.as_str()).fetch_optional(conn.sql()).await?)
}

/// Adds a repository, which is then due. One that GitHub has been refusing becomes due too.
pub(crate) async fn add(tx: &mut Tx, repository: &RepoName) -> Result<()> {
    let insert = sqlx::query(
        "INSERT INTO watched_repositories (repository, due_at, refusals, version, activity_at) VALUES ($1, $2, 0, 0, $2)
         ON CONFLICT (repository) DO UPDATE SET due_at = $2 WHERE watched_repositories.refusals > 0",
    );
    insert.bind(repository.as_str()).bind(tx.now()).execute(tx.sql()).await?;
    let delete = sqlx::query("DELETE FROM former_names WHERE repository = $1");
    delete.bind(repository.as_str()).execute(tx.sql()).await?;
    Ok(())
}

/// Stops watching a repository under a name that it no longer has, until `add` is given that name.
pub(crate) async fn drop_former_name(tx: &mut Tx, name: &RepoName) -> Result<()> {
    for statement in [
        "DELETE FROM watched_repositories WHERE repository = $1",
        "DELETE FROM activity WHERE repository = $1",
        "INSERT INTO former_names VALUES ($1) ON CONFLICT DO NOTHING",
    ] {
        sqlx::query(statement).bind(name.as_str()).execute(tx.sql()).await?;
    }
    Ok(())
}

/// Whether `add` would change nothing.
pub(crate) async fn is_added(conn: &mut Conn, repository: &RepoName) -> Result<bool> {
    let query =
        sqlx::query("SELECT 1 FROM watched_repositories WHERE repository = $1 AND refusals = 0");
    Ok(query.bind(repository.as_str()).fetch_optional(conn.sql()).await?.is_some())
}

/// The repositories in which the gateway has moved a ref, and which have been neither added nor dropped.
pub(crate) async fn not_added(conn: &mut Conn) -> Result<Vec<RepoName>> {
    let query = sqlx::query_scalar(
        "SELECT DISTINCT repository FROM ref_moves EXCEPT SELECT repository FROM watched_repositories
         EXCEPT SELECT repository FROM former_names",
    );
    Ok(query.fetch_all(conn.sql()).await?.into_iter().map(|Text(name)| name).collect())
}

/// Up to `limit` of the repositories that are due, those that have waited longest first.
pub(crate) async fn due(conn: &mut Conn, limit: usize) -> Result<Vec<RepoName>> {
    let query = sqlx::query_scalar(
        "SELECT repository FROM watched_repositories WHERE due_at <= $1 ORDER BY due_at LIMIT $2",
    );
    let names = query.bind(conn.now()).bind(limit as i64).fetch_all(conn.sql()).await?;
    Ok(names.into_iter().map(|Text(name)| name).collect())
}

pub(crate) async fn schedule(tx: &mut Tx, repository: &RepoName, at: Time) -> Result<()> {
    let update = sqlx::query("UPDATE watched_repositories SET due_at = $2 WHERE repository = $1");
    update.bind(repository.as_str()).bind(at).execute(tx.sql()).await?;
    Ok(())
}

/// Makes due now each repository that would wait for longer than `every`, as after a change of that setting.
pub(crate) async fn bring_forward(tx: &mut Tx, every: Duration) -> Result<()> {
    let update = sqlx::query("UPDATE watched_repositories SET due_at = $1 WHERE due_at > $2");
    update.bind(tx.now()).bind(tx.now() + every).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn note_refusal(tx: &mut Tx, repository: &RepoName, due_at: Time) -> Result<()> {
    let update = sqlx::query(
        "UPDATE watched_repositories SET refusals = refusals + 1, due_at = $2 WHERE repository = $1",
    );
    update.bind(repository.as_str()).bind(due_at).execute(tx.sql()).await?;
    Ok(())
}

/// Records a listing that was asked for at `at`. `activity_digest` is its digest, if the activity log has been read with it.
pub(crate) async fn note_listing(
    tx: &mut Tx,
    repository: &RepoName,
    at: Time,
    activity_digest: Option<&str>,
) -> Result<()> {
    let update = sqlx::query(
        "UPDATE watched_repositories SET refusals = 0, listed_at = $2, first_listed_at = coalesce(first_listed_at, $2),
             activity_digest = coalesce($3, activity_digest)
         WHERE repository = $1",
    );
    update.bind(repository.as_str()).bind(at).bind(activity_digest).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn save_tips(tx: &mut Tx, repository: &RepoName, tips: &Tips) -> Result<()> {
    let update = sqlx::query(
        "UPDATE watched_repositories SET tips = $2, version = version + 1 WHERE repository = $1",
    );
    update.bind(repository.as_str()).bind(Json(tips)).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn set_activity_at(tx: &mut Tx, repository: &RepoName, at: Time) -> Result<()> {
    let update =
        sqlx::query("UPDATE watched_repositories SET activity_at = $2 WHERE repository = $1");
    update.bind(repository.as_str()).bind(at).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn paid_until(conn: &mut Conn) -> Result<Time> {
    Ok(shared::get(conn, PAID_UNTIL).await?.and_then(|it| it.parse().ok()).unwrap_or(conn.now()))
}

pub(crate) async fn set_paid_until(tx: &mut Tx, time: Time) -> Result<()> {
    shared::set(tx, PAID_UNTIL, Some(&String::from(time))).await
}

pub(crate) async fn count(conn: &mut Conn) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT count(*) FROM watched_repositories")
        .fetch_one(conn.sql())
        .await?)
}

/// How far the watcher has got.
pub(crate) struct Progress {
    pub repositories: i64,
    /// Those whose last look GitHub refused.
    pub refused: i64,
    /// The oldest of the others' latest listings.
    pub oldest_listing: Option<Time>,
}

from_row!(Progress, |row| { repositories, refused, oldest_listing });

pub(crate) async fn progress(conn: &mut Conn) -> Result<Progress> {
    let query = sqlx::query_as(
        "SELECT count(*) AS repositories, count(CASE WHEN refusals > 0 THEN 1 END) AS refused,
             min(CASE WHEN refusals = 0 THEN coalesce(listed_at, activity_at) END) AS oldest_listing
         FROM watched_repositories",
    );
    Ok(query.fetch_one(conn.sql()).await?)
}

/// When the database was last restored from a backup.
pub(crate) async fn restored_at(conn: &mut Conn) -> Result<Option<Time>> {
    let restores = super::audit_archive::facts("action = 'database.restored'");
    let sql = format!("SELECT at FROM {restores} ORDER BY seq DESC LIMIT 1");
    let query = sqlx::query_scalar(sqlx::AssertSqlSafe(sql));
    Ok(query.fetch_optional(conn.sql()).await?)
}

/// Makes the watcher start afresh. A restored database lacks the gateway's moves since its backup, which
/// would all look like bypasses.
pub(super) async fn start_afresh(tx: &mut Tx) -> Result<()> {
    sqlx::query("DELETE FROM activity").execute(tx.sql()).await?;
    let update = sqlx::query(
        "UPDATE watched_repositories SET tips = NULL, first_listed_at = NULL, listed_at = NULL, due_at = $1",
    );
    update.bind(tx.now()).execute(tx.sql()).await?;
    Ok(())
}
