//! The recent entries of each repository's activity log, and whether each has been judged.

use std::collections::BTreeMap;

use sqlx::Row;

use crate::{
    domain::{RepoName, Result, Time, watch::Activity},
    store::{
        Conn, Text, Tx,
        column::{Columns, from_row},
    },
};

from_row!(Activity, |row| {
    old: row.text_or_null("old_id")?,
    new: row.text_or_null("new_id")?,
    by_app: row.try_get::<i64, _>("by_app")? == 1,
    id, name, actor, at,
});

/// The id and the time of each stored entry.
pub(crate) async fn stored(conn: &mut Conn, repository: &RepoName) -> Result<BTreeMap<i64, Time>> {
    let query = sqlx::query_as("SELECT id, at FROM activity WHERE repository = $1");
    Ok(query.bind(repository.as_str()).fetch_all(conn.sql()).await?.into_iter().collect())
}

/// Adds an entry as not judged, unless it is stored already.
pub(crate) async fn add(tx: &mut Tx, repository: &RepoName, entry: &Activity) -> Result<()> {
    sqlx::query("INSERT INTO activity VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, NULL) ON CONFLICT DO NOTHING")
        .bind(repository.as_str())
        .bind(entry.id)
        .bind(&entry.name)
        .bind(entry.old.map(Text))
        .bind(entry.new.map(Text))
        .bind(entry.actor.as_deref())
        .bind(i64::from(entry.by_app))
        .bind(entry.at)
        .execute(tx.sql())
        .await?;
    Ok(())
}

/// Oldest first.
pub(crate) async fn unjudged(conn: &mut Conn, repository: &RepoName) -> Result<Vec<Activity>> {
    let query = sqlx::query_as(
        "SELECT * FROM activity WHERE repository = $1 AND judged = 0 ORDER BY at, id",
    );
    Ok(query.bind(repository.as_str()).fetch_all(conn.sql()).await?)
}

/// `own_move` is the number of the gateway's move that the entry shows, if it shows one. An entry that
/// had been taken for that move is then to be judged again.
pub(crate) async fn set_judged(
    tx: &mut Tx,
    repository: &RepoName,
    id: i64,
    own_move: Option<i64>,
) -> Result<()> {
    if let Some(number) = own_move {
        let undo =
            sqlx::query("UPDATE activity SET judged = 0, own_move = NULL WHERE own_move = $1");
        undo.bind(number).execute(tx.sql()).await?;
    }
    let update = sqlx::query(
        "UPDATE activity SET judged = 1, own_move = $3 WHERE repository = $1 AND id = $2",
    );
    update.bind(repository.as_str()).bind(id).bind(own_move).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn remove_judged_before(
    tx: &mut Tx,
    repository: &RepoName,
    time: Time,
) -> Result<()> {
    let delete =
        sqlx::query("DELETE FROM activity WHERE repository = $1 AND judged = 1 AND at < $2");
    delete.bind(repository.as_str()).bind(time).execute(tx.sql()).await?;
    Ok(())
}
