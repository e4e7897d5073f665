//! Waivers of secret findings.

use pack_review::RepoPath;
use serde::{Deserialize, Serialize};

use super::{
    Conn, Json, Tx,
    column::{Columns, from_row},
};
use crate::domain::{RepoName, Result, WaiverId, waiver::Waiver};

#[derive(Serialize, Deserialize)]
struct Detail {
    kind: String,
    path: Option<RepoPath>,
}

from_row!(Waiver, |row| {
    id, repository: row.text("repository")?, fingerprint, mission, push, waived_by, created_at,
    kind: row.json::<Detail>("detail")?.kind, path: row.json::<Detail>("detail")?.path,
});

pub(crate) async fn find(conn: &mut Conn, id: &WaiverId) -> Result<Option<Waiver>> {
    let query = sqlx::query_as("SELECT * FROM secret_waivers WHERE id = $1");
    Ok(query.bind(id).fetch_optional(conn.sql()).await?)
}

/// Newest first.
pub(crate) async fn list(conn: &mut Conn, repository: Option<&RepoName>) -> Result<Vec<Waiver>> {
    let query = sqlx::query_as(
        "SELECT * FROM secret_waivers WHERE repository = $1 OR $1 = '' ORDER BY created_at DESC, id",
    );
    Ok(query.bind(repository.map_or("", RepoName::as_str)).fetch_all(conn.sql()).await?)
}

/// Replaces the same author's earlier waiver of the same secret.
pub(crate) async fn add(tx: &mut Tx, waiver: &Waiver) -> Result<()> {
    let Waiver { repository, fingerprint, waived_by, .. } = waiver;
    let earlier = sqlx::query(
        "DELETE FROM secret_waivers WHERE repository = $1 AND fingerprint = $2 AND waived_by = $3",
    );
    earlier.bind(repository.as_str()).bind(fingerprint).bind(waived_by).execute(tx.sql()).await?;
    sqlx::query("INSERT INTO secret_waivers VALUES ($1, $2, $3, $4, $5, $6, $7, $8)")
        .bind(&waiver.id)
        .bind(repository.as_str())
        .bind(fingerprint)
        .bind(Json(Detail { kind: waiver.kind.clone(), path: waiver.path.clone() }))
        .bind(&waiver.mission)
        .bind(&waiver.push)
        .bind(waived_by)
        .bind(waiver.created_at)
        .execute(tx.sql())
        .await?;
    Ok(())
}

pub(crate) async fn delete(tx: &mut Tx, id: &WaiverId) -> Result<()> {
    sqlx::query("DELETE FROM secret_waivers WHERE id = $1").bind(id).execute(tx.sql()).await?;
    Ok(())
}
