//! The audit log's rows.

use super::{Conn, Tx};
use crate::{audit::Entry, error::Result};

/// The number and hash of the newest entry.
pub(crate) async fn head(conn: &mut Conn) -> Result<Option<(i64, String)>> {
    Ok(sqlx::query_as("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1")
        .fetch_optional(conn)
        .await?)
}

pub(crate) async fn insert(tx: &mut Tx, entry: &Entry) -> Result<()> {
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
        .execute(&mut **tx)
        .await?;
    Ok(())
}
