//! The OIDC tokens that have been exchanged. There is at most one for each mission, and none is dropped early.

use super::{Conn, Tx};
use crate::domain::{MissionName, Result, Time};

/// The mission that the token was exchanged for.
pub(crate) async fn mission(conn: &mut Conn, digest: &str) -> Result<Option<MissionName>> {
    let query = sqlx::query_scalar("SELECT mission FROM used_tokens WHERE digest = $1");
    Ok(query.bind(digest).fetch_optional(conn.sql()).await?)
}

pub(crate) async fn add(
    tx: &mut Tx,
    digest: &str,
    mission: &MissionName,
    until: Time,
) -> Result<()> {
    let expired = sqlx::query("DELETE FROM used_tokens WHERE expires_at <= $1");
    expired.bind(tx.now()).execute(tx.sql()).await?;
    let insert = sqlx::query("INSERT INTO used_tokens VALUES ($1, $2, $3)");
    insert.bind(digest).bind(mission).bind(until).execute(tx.sql()).await?;
    Ok(())
}
