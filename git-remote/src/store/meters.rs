//! How much of its limits each mission has used.

use super::{Conn, Tx};
use crate::{error::Result, ids::MissionName, time::Time};

/// When the meter's window opened, and the amount used since.
pub(crate) async fn get(
    conn: &mut Conn,
    mission: &MissionName,
    name: &str,
) -> Result<Option<(Time, i64)>> {
    let query =
        sqlx::query_as("SELECT started_at, used FROM meters WHERE mission = $1 AND name = $2");
    Ok(query.bind(mission).bind(name).fetch_optional(conn).await?)
}

pub(crate) async fn set(
    tx: &mut Tx,
    mission: &MissionName,
    name: &str,
    started_at: Time,
    used: i64,
) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO meters VALUES ($1, $2, $3, $4)
         ON CONFLICT (mission, name) DO UPDATE SET started_at = excluded.started_at, used = excluded.used",
    );
    query.bind(mission).bind(name).bind(started_at).bind(used).execute(&mut **tx).await?;
    Ok(())
}
