//! The last hour's requests that the forge counts as creating content, from all replicas.

use std::time::Duration;

use super::{Conn, Tx};
use crate::domain::{Result, time::HOUR, token};

/// Counts one request as made now. Returns the id by which `remove` takes it back.
pub(crate) async fn add(tx: &mut Tx) -> Result<String> {
    let old = sqlx::query("DELETE FROM content_writes WHERE at <= $1").bind(tx.now() - HOUR);
    old.execute(tx.sql()).await?;
    let id = token::random_text(16);
    let insert = sqlx::query("INSERT INTO content_writes (id, at) VALUES ($1, $2)");
    insert.bind(&id).bind(tx.now()).execute(tx.sql()).await?;
    Ok(id)
}

pub(crate) async fn remove(tx: &mut Tx, id: &str) -> Result<()> {
    sqlx::query("DELETE FROM content_writes WHERE id = $1").bind(id).execute(tx.sql()).await?;
    Ok(())
}

/// `period` is at most an hour.
pub(crate) async fn count_within(conn: &mut Conn, period: Duration) -> Result<i64> {
    let query = sqlx::query_scalar("SELECT count(*) FROM content_writes WHERE at > $1");
    Ok(query.bind(conn.now() - period).fetch_one(conn.sql()).await?)
}
