//! The pull requests that the gateway opened for missions.

use sqlx::Row;

use super::{
    Conn, Json, Tx,
    column::{Columns, from_row},
};
use crate::domain::{MissionName, RepoName, Result, pull_request::Opened};

from_row!(Opened, |row| {
    number: row.try_get::<i64, _>("number")?.cast_unsigned(),
    repository: row.text("repository")?,
    warnings: row.json("warnings")?,
    mission, branch,
});

/// The record of a pull request, if it was opened for this mission.
pub(crate) async fn of_mission(
    conn: &mut Conn,
    mission: &MissionName,
    repository: &RepoName,
    number: u64,
) -> Result<Option<Opened>> {
    let query = sqlx::query_as(
        "SELECT * FROM pull_requests WHERE repository = $1 AND number = $2 AND mission = $3",
    );
    let query = query.bind(repository.as_str()).bind(number.cast_signed()).bind(mission);
    Ok(query.fetch_optional(conn.sql()).await?)
}

/// A number comes again only in a repository that was deleted and created anew, so the later record wins.
pub(crate) async fn save(tx: &mut Tx, opened: &Opened) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO pull_requests (repository, number, mission, branch, warnings, opened_at)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (repository, number) DO UPDATE
         SET mission = excluded.mission, branch = excluded.branch, warnings = excluded.warnings",
    );
    let query = query.bind(opened.repository.as_str()).bind(opened.number.cast_signed());
    let query = query.bind(&opened.mission).bind(&opened.branch).bind(Json(&opened.warnings));
    query.bind(tx.now()).execute(tx.sql()).await?;
    Ok(())
}
