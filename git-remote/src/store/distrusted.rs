//! Flagged versions of files that approved pushes had in some commit and at no tip. A later push to one asks again.

use pack_review::Version;

use super::{Conn, Json, Tx};
use crate::domain::{RepoName, Result, token};

pub(crate) async fn list(conn: &mut Conn, repository: &RepoName) -> Result<Vec<Version>> {
    let query = sqlx::query_scalar("SELECT version FROM distrusted WHERE repository = $1");
    let versions: Vec<Json<_>> = query.bind(repository.as_str()).fetch_all(conn.sql()).await?;
    Ok(versions.into_iter().map(|version| version.0).collect())
}

/// A path can be longer than an index allows, so versions are keyed by digest.
fn digest(Version { path, entry, deleted_in }: &Version) -> String {
    token::digest(serde_json::json!([path, entry.mode, entry.id, deleted_in]).to_string())
}

pub(crate) async fn add(tx: &mut Tx, repository: &RepoName, version: &Version) -> Result<()> {
    let insert = sqlx::query("INSERT INTO distrusted VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
    insert
        .bind(repository.as_str())
        .bind(digest(version))
        .bind(Json(version))
        .execute(tx.sql())
        .await?;
    Ok(())
}

pub(crate) async fn remove(tx: &mut Tx, repository: &RepoName, version: &Version) -> Result<()> {
    let delete = sqlx::query("DELETE FROM distrusted WHERE repository = $1 AND digest = $2");
    delete.bind(repository.as_str()).bind(digest(version)).execute(tx.sql()).await?;
    Ok(())
}
