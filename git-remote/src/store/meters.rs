//! How much of its limits each mission has used. Counting here makes a limit hold across replicas and restarts.

use super::{Conn, Tx};
use crate::domain::{
    MissionName, Result,
    meter::{Meter, Usage},
};

/// The usage in the window that is open now.
pub(crate) async fn usage(conn: &mut Conn, mission: &MissionName, meter: Meter) -> Result<Usage> {
    let query =
        sqlx::query_as("SELECT started_at, used FROM meters WHERE mission = $1 AND name = $2");
    let row: Option<(_, i64)> =
        query.bind(mission).bind(meter.name).fetch_optional(conn.sql()).await?;
    let stored = row.map(|(started_at, used)| Usage { started_at, used: used.unsigned_abs() });
    Ok(meter.usage(stored, conn.now()))
}

/// Counts `amount`, unless that would pass the limit.
pub(crate) async fn spend(
    tx: &mut Tx,
    mission: &MissionName,
    meter: Meter,
    amount: u64,
) -> Result<()> {
    let usage = meter.spend(usage(tx, mission, meter).await?, amount, tx.now())?;
    save(tx, mission, meter, usage).await
}

/// Counts what has happened already, whatever the limit. A negative `amount` gives some back.
pub(crate) async fn add(
    tx: &mut Tx,
    mission: &MissionName,
    meter: Meter,
    amount: i64,
) -> Result<()> {
    let usage = usage(tx, mission, meter).await?;
    save(tx, mission, meter, Usage { used: usage.used.saturating_add_signed(amount), ..usage })
        .await
}

async fn save(tx: &mut Tx, mission: &MissionName, meter: Meter, usage: Usage) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO meters VALUES ($1, $2, $3, $4)
         ON CONFLICT (mission, name) DO UPDATE SET started_at = excluded.started_at, used = excluded.used",
    );
    let used = i64::try_from(usage.used).unwrap_or(i64::MAX);
    query
        .bind(mission)
        .bind(meter.name)
        .bind(usage.started_at)
        .bind(used)
        .execute(tx.sql())
        .await?;
    Ok(())
}
