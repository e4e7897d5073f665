//! Moves of refs that the gateway did not make.

use pack_review::{Oid, VouchesUpTo};
use sqlx::{Row, any::AnyRow};

use super::{
    Conn, Text, Tx,
    column::{Columns, from_row},
    conditions::Conditions,
};
use crate::domain::{
    BypassId, BypassIdPrefix, RepoName, Result,
    bypass::{Acknowledgement, Bypass, BypassState, Filter, ListedBypass, News, OpenBypasses},
    person::Sight,
};

from_row!(Bypass, |row| {
    id, repository: row.text("repository")?, name, old: row.text_or_null("old_id")?,
    new: row.text_or_null("new_id")?, actor, leaked_credential: flag(row, "leaked_credential")?,
    listed: flag(row, "listed")?, logged: flag(row, "logged")?, seen_at, acknowledged: acknowledgement(row)?,
});
from_row!(ListedBypass, |row| { bypass: Bypass::from_row(row)?, report });

fn flag(row: &AnyRow, column: &str) -> sqlx::Result<bool> {
    Ok(row.try_get::<i64, _>(column)? != 0)
}

fn acknowledgement(row: &AnyRow) -> sqlx::Result<Option<Acknowledgement>> {
    let Some(at) = row.try_get("acknowledged_at")? else { return Ok(None) };
    Ok(Some(Acknowledgement {
        by: row.try_get("acknowledged_by")?,
        at,
        note: row.try_get("note")?,
    }))
}

pub(crate) async fn find(conn: &mut Conn, id: &BypassId) -> Result<Option<Bypass>> {
    let query = sqlx::query_as("SELECT * FROM bypasses WHERE id = $1");
    Ok(query.bind(id).fetch_optional(conn.sql()).await?)
}

/// The newest 100 of one ref, newest first.
pub(crate) async fn of_ref(
    conn: &mut Conn,
    repository: &RepoName,
    name: &str,
) -> Result<Vec<Bypass>> {
    let query = sqlx::query_as(
        "SELECT * FROM bypasses WHERE repository = $1 AND substr(name, 1, 200) = substr($2, 1, 200) AND name = $2
         ORDER BY seq DESC LIMIT 100",
    );
    Ok(query.bind(repository.as_str()).bind(name).fetch_all(conn.sql()).await?)
}

/// The number of the latest report, or 0.
pub(crate) async fn last_report(conn: &mut Conn) -> Result<i64> {
    let query = sqlx::query_scalar("SELECT report FROM bypasses ORDER BY report DESC LIMIT 1");
    Ok(query.fetch_optional(conn.sql()).await?.unwrap_or(0))
}

/// Adds an open bypass, and gives the number of its report.
pub(crate) async fn add(tx: &mut Tx, bypass: &Bypass) -> Result<i64> {
    let report = last_report(tx).await? + 1;
    let insert = sqlx::query(
        "INSERT INTO bypasses
             (seq, report, id, repository, name, old_id, new_id, actor, leaked_credential, listed, logged, seen_at)
         VALUES ($1, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
    );
    insert
        .bind(report)
        .bind(&bypass.id)
        .bind(bypass.repository.as_str())
        .bind(&bypass.name)
        .bind(bypass.old.map(Text))
        .bind(bypass.new.map(Text))
        .bind(&bypass.actor)
        .bind(i64::from(bypass.leaked_credential))
        .bind(i64::from(bypass.listed))
        .bind(i64::from(bypass.logged))
        .bind(bypass.seen_at)
        .execute(tx.sql())
        .await?;
    Ok(report)
}

/// Saves who made the move, and which sources have shown it.
pub(crate) async fn save_sources(tx: &mut Tx, bypass: &Bypass) -> Result<()> {
    let update = sqlx::query(
        "UPDATE bypasses SET actor = $2, leaked_credential = $3, listed = $4, logged = $5 WHERE id = $1",
    );
    update
        .bind(&bypass.id)
        .bind(&bypass.actor)
        .bind(i64::from(bypass.leaked_credential))
        .bind(i64::from(bypass.listed))
        .bind(i64::from(bypass.logged))
        .execute(tx.sql())
        .await?;
    Ok(())
}

/// Makes a bypass open and the latest to be reported. Gives the number of that report.
pub(crate) async fn report_again(tx: &mut Tx, id: &BypassId) -> Result<i64> {
    let report = last_report(tx).await? + 1;
    let update = sqlx::query(
        "UPDATE bypasses SET report = $2, acknowledged_by = NULL, acknowledged_at = NULL, note = NULL WHERE id = $1",
    );
    update.bind(id).bind(report).execute(tx.sql()).await?;
    Ok(report)
}

/// Up to two of those whose ids start with `prefix`.
pub(crate) async fn starting_with(
    conn: &mut Conn,
    prefix: &BypassIdPrefix,
) -> Result<Vec<ListedBypass>> {
    let (lowest, highest) = prefix.bounds();
    let query = sqlx::query_as("SELECT * FROM bypasses WHERE id BETWEEN $1 AND $2 LIMIT 2");
    Ok(query.bind(lowest).bind(highest).fetch_all(conn.sql()).await?)
}

/// A launcher sees no bypass, since none belongs to a mission.
fn matching(sight: Sight<'_>, filter: &Filter) -> Conditions {
    let mut conditions = Conditions::default();
    conditions.add(|it| match sight {
        Sight::Everything => it.covered_by(None),
        Sight::Repositories(patterns) => it.covered_by(Some(patterns)),
        Sight::MissionsOf(_) => "FALSE".to_owned(),
    });
    conditions.equal("repository", filter.repository.as_ref());
    conditions.equal("name", filter.name.as_ref());
    if filter.without_leaks {
        conditions.add(|_| "leaked_credential = 0".to_owned());
    }
    if let Some(state) = filter.state {
        let not = if state == BypassState::Open { "" } else { "NOT" };
        conditions.add(|_| format!("acknowledged_at IS {not} NULL"));
    }
    conditions
}

/// Up to `limit` of those whose report is before the number `before`, last reported first.
pub(crate) async fn list(
    conn: &mut Conn,
    sight: Sight<'_>,
    filter: &Filter,
    before: Option<i64>,
    limit: u32,
) -> Result<Vec<ListedBypass>> {
    let mut conditions = matching(sight, filter);
    if let Some(before) = before {
        conditions.add(|it| format!("report < {}", it.number(before)));
    }
    conditions.fetch(conn, "SELECT * FROM bypasses", "ORDER BY report DESC", limit).await
}

/// The latest that put a ref at an id from `lowest` to `highest`.
pub(crate) async fn latest_to(
    conn: &mut Conn,
    sight: Sight<'_>,
    repository: Option<&RepoName>,
    (lowest, highest): (String, String),
) -> Result<Option<Bypass>> {
    let mut conditions =
        matching(sight, &Filter { repository: repository.cloned(), ..Filter::default() });
    conditions.add(|it| format!("new_id BETWEEN {} AND {}", it.text(lowest), it.text(highest)));
    Ok(conditions.fetch(conn, "SELECT * FROM bypasses", "ORDER BY seq DESC", 1).await?.pop())
}

/// How many rows there are, and how many of them were made with a leaked credential.
async fn count(conn: &mut Conn, conditions: Conditions) -> Result<(usize, usize)> {
    let select = "SELECT count(*), count(nullif(leaked_credential, 0)) FROM bypasses";
    let counts: Vec<(i64, i64)> = conditions.fetch(conn, select, "", 1).await?;
    Ok(counts.first().map_or((0, 0), |&(all, leaked)| (all as usize, leaked as usize)))
}

/// Of those that match the filter in all but its state.
pub(crate) async fn count_open(
    conn: &mut Conn,
    sight: Sight<'_>,
    filter: Filter,
) -> Result<OpenBypasses> {
    let open = matching(sight, &Filter { state: Some(BypassState::Open), ..filter });
    let (count, leaked_credential_count) = count(conn, open).await?;
    Ok(OpenBypasses { count, leaked_credential_count })
}

/// What has been reported after the report with this number. `first` has up to `limit`.
pub(crate) async fn news(conn: &mut Conn, after: i64, limit: u32) -> Result<News> {
    let last_report = last_report(conn).await?;
    let since = || {
        let mut conditions = Conditions::default();
        conditions.add(|it| {
            format!("report > {} AND report <= {}", it.number(after), it.number(last_report))
        });
        conditions
    };
    let (count, leaked_credential_count) = count(conn, since()).await?;
    let order = "ORDER BY leaked_credential DESC, report";
    let first = since().fetch(conn, "SELECT * FROM bypasses", order, limit).await?;
    Ok(News { first, count, leaked_credential_count, last_report })
}

pub(crate) async fn acknowledge(tx: &mut Tx, id: &BypassId, given: &Acknowledgement) -> Result<()> {
    let update = sqlx::query(
        "UPDATE bypasses SET acknowledged_by = $2, acknowledged_at = $3, note = $4 WHERE id = $1",
    );
    update.bind(id).bind(&given.by).bind(given.at).bind(&given.note).execute(tx.sql()).await?;
    Ok(())
}

/// For each ref with an open bypass, the old id of its earliest.
pub(crate) async fn vouching_limits(conn: &mut Conn, repository: &RepoName) -> Result<VouchesUpTo> {
    let query = sqlx::query_as(
        "SELECT name, old_id FROM bypasses WHERE seq IN (
             SELECT min(seq) FROM bypasses WHERE repository = $1 AND acknowledged_at IS NULL GROUP BY name)",
    );
    let rows: Vec<(String, Option<Text<Oid>>)> =
        query.bind(repository.as_str()).fetch_all(conn.sql()).await?;
    Ok(rows.into_iter().map(|(name, old)| (name, old.map(|old| old.0))).collect())
}

pub(crate) async fn any_open(conn: &mut Conn, repository: &RepoName) -> Result<bool> {
    let query = sqlx::query(
        "SELECT 1 FROM bypasses WHERE repository = $1 AND acknowledged_at IS NULL LIMIT 1",
    );
    Ok(query.bind(repository.as_str()).fetch_optional(conn.sql()).await?.is_some())
}
