//! The commits that a mission's clones of a repository probably have, newest first.

use pack_review::Oid;

use super::{Conn, Json, Tx};
use crate::domain::{MissionName, RepoName, Result};

pub(crate) async fn get(
    conn: &mut Conn,
    mission: &MissionName,
    repository: &RepoName,
) -> Result<Vec<Oid>> {
    let query =
        sqlx::query_scalar("SELECT tips FROM served WHERE mission = $1 AND repository = $2");
    let tips = query.bind(mission).bind(repository.as_str()).fetch_optional(conn.sql()).await?;
    Ok(tips.map(|Json(tips)| tips).unwrap_or_default())
}

pub(crate) async fn set(
    tx: &mut Tx,
    mission: &MissionName,
    repository: &RepoName,
    tips: &[Oid],
) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO served VALUES ($1, $2, $3) ON CONFLICT (mission, repository) DO UPDATE SET tips = excluded.tips",
    );
    query.bind(mission).bind(repository.as_str()).bind(Json(tips)).execute(tx.sql()).await?;
    Ok(())
}
