//! Push records and their reports.

use std::{collections::BTreeSet, io::Read};

use flate2::{
    Compression,
    read::{ZlibDecoder, ZlibEncoder},
};
use pack_review::Report;
use sqlx::{Any, AssertSqlSafe, FromRow, Row, any::AnyRow};

use super::{Conn, Json, Text, Tx};
use crate::{
    error::{Error, Result},
    ids::{MissionName, PushId},
    missions::RepoPatterns,
    push::{Code, Filter, Push, State},
    time::Time,
};

impl FromRow<'_, AnyRow> for Push {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            mission: row.try_get("mission")?,
            key: row.try_get("key_id")?,
            repository: row.try_get::<Text<_>, _>("repository")?.0,
            policy_version: row.try_get("policy_version")?,
            identity: row.try_get("identity")?,
            state: row.try_get::<Text<_>, _>("state")?.0,
            code: row.try_get::<Option<Text<Code>>, _>("code")?.map(|code| code.0),
            reason: row.try_get("reason")?,
            details: row.try_get::<Json<_>, _>("details")?.0,
            created_at: row.try_get("created_at")?,
            updated_at: row.try_get("updated_at")?,
            due_at: row.try_get("due_at")?,
            worker: row.try_get("worker")?,
        })
    }
}

pub(crate) async fn get(conn: &mut Conn, id: &PushId) -> Result<Option<Push>> {
    Ok(sqlx::query_as("SELECT * FROM pushes WHERE id = $1").bind(id).fetch_optional(conn).await?)
}

pub(crate) async fn save(tx: &mut Tx, push: &Push) -> Result<()> {
    sqlx::query(
        "INSERT INTO pushes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
         ON CONFLICT (id) DO UPDATE SET key_id = excluded.key_id, state = excluded.state,
             code = excluded.code, reason = excluded.reason,
             details = excluded.details, updated_at = excluded.updated_at, due_at = excluded.due_at,
             worker = excluded.worker",
    )
    .bind(&push.id)
    .bind(&push.mission)
    .bind(push.key.clone())
    .bind(push.repository.as_str())
    .bind(push.policy_version)
    .bind(&push.identity)
    .bind(Text(push.state))
    .bind(push.code.map(Text))
    // PostgreSQL's text cannot hold a NUL.
    .bind(push.reason.as_ref().map(|reason| reason.replace('\0', "\\0")))
    .bind(Json(&push.details))
    .bind(push.created_at)
    .bind(push.updated_at)
    .bind(push.due_at)
    .bind(push.worker.clone())
    .execute(&mut **tx)
    .await?;
    Ok(())
}

/// Newest first, starting below `before`.
pub(crate) async fn list(
    conn: &mut Conn,
    filter: &Filter,
    within: Option<&RepoPatterns>,
    before: Option<&Push>,
    limit: u32,
) -> Result<Vec<Push>> {
    let wanted = [
        ("state", filter.state.map(|state| state.to_string())),
        ("mission", filter.mission.as_ref().map(ToString::to_string)),
        ("repository", filter.repository.as_ref().map(ToString::to_string)),
    ];
    let (mut conditions, mut values) = (String::new(), Vec::new());
    let mut parameter = |value: String| {
        values.push(value);
        values.len() + 3
    };
    for (column, value) in wanted.into_iter().filter_map(|(column, value)| Some((column, value?))) {
        conditions += &format!(" AND {column} = ${}", parameter(value));
    }
    if let Some(patterns) = within {
        let each = patterns.as_slice().iter().map(|glob| {
            let like = glob.replace('_', "!_").replace('*', "%").replace('?', "_");
            format!("repository LIKE ${} ESCAPE '!'", parameter(like))
        });
        // In groups, since SQLite bounds the depth of an expression.
        let groups = Vec::from_iter(each);
        let groups = Vec::from_iter(groups.chunks(32).map(|group| group.join(" OR ")));
        conditions += &format!(" AND (({}))", groups.join(") OR ("));
    }
    let sql = format!(
        "SELECT * FROM pushes WHERE (created_at, id) < ($1, $2){conditions} ORDER BY created_at DESC, id DESC LIMIT $3"
    );
    let (time, id) =
        before.map_or((Time::from_millis(i64::MAX), ""), |push| (push.created_at, &push.id));
    let query =
        sqlx::query_as::<Any, _>(AssertSqlSafe(sql)).bind(time).bind(id).bind(i64::from(limit));
    Ok(values.into_iter().fold(query, |query, value| query.bind(value)).fetch_all(conn).await?)
}

pub(crate) async fn count(conn: &mut Conn, state: State) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT count(*) FROM pushes WHERE state = $1")
        .bind(Text(state))
        .fetch_one(conn)
        .await?)
}

/// The latest push with these very updates that is held, landing or rejected.
pub(crate) async fn same_as(conn: &mut Conn, identity: &str) -> Result<Option<Push>> {
    // The `|| ''` keeps the planner from walking every rejected push by the index on state.
    let query = sqlx::query_as(
        "SELECT * FROM pushes WHERE identity = $1 AND state || '' IN ('held', 'landing', 'rejected')
         ORDER BY created_at DESC LIMIT 1",
    );
    Ok(query.bind(identity).fetch_optional(conn).await?)
}

/// A mission's pushes that have not ended.
pub(crate) async fn unfinished(conn: &mut Conn, mission: &MissionName) -> Result<Vec<Push>> {
    let query = sqlx::query_as(
        "SELECT * FROM pushes WHERE state IN ('reviewing', 'held', 'landing') AND mission = $1",
    );
    Ok(query.bind(mission).fetch_all(conn).await?)
}

/// A mission's pushes that landed at or after `since`, oldest first.
///
/// A push is admitted only once its old ids are in place, so this is the order in which each ref
/// moved, even where a crash had a landing recorded late.
pub(crate) async fn landed_since(
    conn: &mut Conn,
    mission: &MissionName,
    since: Time,
) -> Result<Vec<Push>> {
    let query = sqlx::query_as(
        "SELECT * FROM pushes WHERE mission = $1 AND state = 'landed' AND updated_at >= $2
         ORDER BY created_at",
    );
    Ok(query.bind(mission).bind(since).fetch_all(conn).await?)
}

/// Pushes that the sweeper must look at, longest due first.
pub(crate) async fn due(conn: &mut Conn, limit: u32) -> Result<Vec<PushId>> {
    let query =
        sqlx::query_scalar("SELECT id FROM pushes WHERE due_at <= $1 ORDER BY due_at LIMIT $2");
    Ok(query.bind(Time::now()).bind(i64::from(limit)).fetch_all(conn).await?)
}

pub(crate) async fn renew_lease(tx: &mut Tx, id: &PushId, worker: &str, until: Time) -> Result<()> {
    let query = sqlx::query("UPDATE pushes SET due_at = $1 WHERE id = $2 AND worker = $3");
    query.bind(until).bind(id).bind(worker).execute(&mut **tx).await?;
    Ok(())
}

/// Notes the refs of a hold, so that a later push to one of them finds it.
pub(crate) async fn index_hold(tx: &mut Tx, push: &Push) -> Result<()> {
    for update in &push.details.updates {
        let query = sqlx::query("INSERT INTO held_refs VALUES ($1, $2, $3, $4)")
            .bind(&push.id)
            .bind(&push.mission);
        query.bind(push.repository.as_str()).bind(&update.name).execute(&mut **tx).await?;
    }
    Ok(())
}

pub(crate) async fn unindex_hold(tx: &mut Tx, id: &PushId) -> Result<()> {
    sqlx::query("DELETE FROM held_refs WHERE push = $1").bind(id).execute(&mut **tx).await?;
    Ok(())
}

/// The mission's holds that share a ref with `push`.
pub(crate) async fn holds_on_refs_of(conn: &mut Conn, push: &Push) -> Result<BTreeSet<PushId>> {
    let mut holds = BTreeSet::new();
    for update in &push.details.updates {
        let query = sqlx::query_scalar::<_, PushId>(
            "SELECT push FROM held_refs WHERE mission = $1 AND repository = $2 AND name = $3",
        );
        let query = query.bind(&push.mission).bind(push.repository.as_str()).bind(&update.name);
        holds.extend(query.fetch_all(&mut *conn).await?);
    }
    Ok(holds)
}

/// A report, ready to store. Packing a large one takes a while, so it is done before the transaction.
pub(crate) struct PackedReport(Vec<u8>);

impl PackedReport {
    pub fn new(report: &Report) -> Result<Self> {
        let json = serde_json::to_vec(report).map_err(|cause| Error::internal("report", cause))?;
        let mut packed = Vec::new();
        ZlibEncoder::new(json.as_slice(), Compression::fast()).read_to_end(&mut packed)?;
        Ok(Self(packed))
    }
}

pub(crate) async fn save_report(tx: &mut Tx, id: &PushId, report: &PackedReport) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO reports VALUES ($1, $2) ON CONFLICT (push) DO UPDATE SET report = excluded.report",
    );
    query.bind(id).bind(report.0.as_slice()).execute(&mut **tx).await?;
    Ok(())
}

/// `None` if the push ended before its review did.
pub(crate) async fn report(conn: &mut Conn, id: &PushId) -> Result<Option<Report>> {
    let query = sqlx::query_scalar::<_, Vec<u8>>("SELECT report FROM reports WHERE push = $1");
    let Some(packed) = query.bind(id).fetch_optional(conn).await? else { return Ok(None) };
    let unpack = move || {
        let mut json = Vec::new();
        ZlibDecoder::new(packed.as_slice()).read_to_end(&mut json)?;
        serde_json::from_slice(&json).map(Some).map_err(|cause| Error::internal("report", cause))
    };
    tokio::task::spawn_blocking(unpack).await?
}
