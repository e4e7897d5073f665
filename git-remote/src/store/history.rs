//! What earlier pushes and fetches mean for the next push to a repository.

use std::collections::BTreeSet;

use github_client::RepoName;
use pack_review::{Oid, Version};

use super::{Conn, Json, Text, Tx};
use crate::{
    error::Result,
    ids::{MissionName, PushId},
    token,
};

/// The latest landing on a ref.
#[derive(sqlx::FromRow)]
pub(crate) struct Landing {
    pub mission: MissionName,
    pub tip: Text<Oid>,
    pub own: i64,
    pub approval: Option<PushId>,
}

/// The ref's latest landing, if it was the mission's and the ref is still at `tip`.
pub(crate) async fn unbroken_landing(
    conn: &mut Conn,
    repository: &RepoName,
    name: &str,
    mission: &MissionName,
    tip: Option<Oid>,
) -> Result<Option<Landing>> {
    let Some(tip) = tip else { return Ok(None) };
    let query = sqlx::query_as(
        "SELECT * FROM landings WHERE repository = $1 AND name = $2 AND mission = $3 AND tip = $4",
    );
    Ok(query
        .bind(repository.as_str())
        .bind(name)
        .bind(mission)
        .bind(Text(tip))
        .fetch_optional(conn)
        .await?)
}

/// Replaces a ref's latest landing, or with `None` forgets it.
pub(crate) async fn set_landing(
    tx: &mut Tx,
    repository: &RepoName,
    name: &str,
    landing: Option<Landing>,
) -> Result<()> {
    let delete = sqlx::query("DELETE FROM landings WHERE repository = $1 AND name = $2");
    delete.bind(repository.as_str()).bind(name).execute(&mut **tx).await?;
    if let Some(Landing { mission, tip, own, approval }) = landing {
        let insert = sqlx::query("INSERT INTO landings VALUES ($1, $2, $3, $4, $5, $6)")
            .bind(repository.as_str());
        insert
            .bind(name)
            .bind(mission)
            .bind(tip)
            .bind(own)
            .bind(approval)
            .execute(&mut **tx)
            .await?;
    }
    Ok(())
}

pub(crate) async fn distrusted(conn: &mut Conn, repository: &RepoName) -> Result<Vec<Version>> {
    let query = sqlx::query_scalar::<_, Json<Version>>(
        "SELECT version FROM distrusted WHERE repository = $1",
    );
    Ok(query
        .bind(repository.as_str())
        .fetch_all(conn)
        .await?
        .into_iter()
        .map(|version| version.0)
        .collect())
}

/// A path can be longer than an index allows, so versions are keyed by digest.
fn digest(Version { path, entry, deleted_in }: &Version) -> String {
    token::digest(serde_json::json!([path, entry.mode, entry.id, deleted_in]).to_string())
}

pub(crate) async fn distrust(tx: &mut Tx, repository: &RepoName, version: &Version) -> Result<()> {
    let insert = sqlx::query("INSERT INTO distrusted VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
    insert
        .bind(repository.as_str())
        .bind(digest(version))
        .bind(Json(version))
        .execute(&mut **tx)
        .await?;
    Ok(())
}

pub(crate) async fn trust(tx: &mut Tx, repository: &RepoName, version: &Version) -> Result<()> {
    let delete = sqlx::query("DELETE FROM distrusted WHERE repository = $1 AND digest = $2");
    delete.bind(repository.as_str()).bind(digest(version)).execute(&mut **tx).await?;
    Ok(())
}

pub(crate) async fn waivers(conn: &mut Conn, repository: &RepoName) -> Result<BTreeSet<String>> {
    let query =
        sqlx::query_scalar::<_, String>("SELECT fingerprint FROM waivers WHERE repository = $1");
    Ok(query.bind(repository.as_str()).fetch_all(conn).await?.into_iter().collect())
}

pub(crate) async fn waive(tx: &mut Tx, repository: &RepoName, fingerprint: &str) -> Result<()> {
    let insert = sqlx::query("INSERT INTO waivers VALUES ($1, $2) ON CONFLICT DO NOTHING");
    insert.bind(repository.as_str()).bind(fingerprint).execute(&mut **tx).await?;
    Ok(())
}

pub(crate) async fn served(
    conn: &mut Conn,
    mission: &MissionName,
    repository: &RepoName,
) -> Result<Vec<Oid>> {
    let query = sqlx::query_scalar::<_, Json<Vec<Oid>>>(
        "SELECT tips FROM served WHERE mission = $1 AND repository = $2",
    );
    Ok(query
        .bind(mission)
        .bind(repository.as_str())
        .fetch_optional(conn)
        .await?
        .unwrap_or_default()
        .0)
}

pub(crate) async fn set_served(
    tx: &mut Tx,
    mission: &MissionName,
    repository: &RepoName,
    tips: &[Oid],
) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO served VALUES ($1, $2, $3) ON CONFLICT (mission, repository) DO UPDATE SET tips = excluded.tips",
    );
    query.bind(mission).bind(repository.as_str()).bind(Json(tips)).execute(&mut **tx).await?;
    Ok(())
}
