//! Every move of a ref that the gateway has made.

use std::collections::BTreeMap;

use pack_review::{Oid, Update};
use sqlx::{AssertSqlSafe, Row};

use super::{
    Conn, Store, Text, Tx,
    column::{Columns, from_row, placeholders},
    pushes, shared,
};
use crate::domain::{
    MissionName, PushId, RepoName, Result, Time,
    push::{
        Origin, Push, RefMove, effective,
        undo::{Undoes, Undone},
    },
};

/// The row of `shared` by which a migration asks for `copy_from_pushes`.
const UPGRADE: &str = "upgrade:ref_moves";
/// Few enough for both databases' limits on parameters.
const MOVES_PER_INSERT: usize = 50;
const COLUMNS: usize = 13;
/// Holds for a row of `moves` that is an undo, or whose ref has had an undo of the same mission since.
const PRECEDES_AN_UNDO: &str = "EXISTS (
    SELECT 1 FROM ref_moves AS undos WHERE undos.is_undo = 1 AND undos.repository = moves.repository
        AND undos.name = moves.name AND undos.seq >= moves.seq AND undos.mission || '' = moves.mission)";

/// Holds for the moves of the ref `$2` in the repository `$1` that needed a restore point: see `drops_old_tip`.
const IS_REWRITE: &str = "ref_moves.repository = $1 AND ref_moves.name = $2
    AND action IN ('force', 'delete') AND old_id IS NOT NULL";

from_row!(RefMove, |row| {
    repository: row.text("repository")?,
    update: Update {
        name: row.try_get("name")?,
        old: row.text_or_null("old_id")?,
        new: row.text_or_null("new_id")?,
        action: serde_json::from_value(row.try_get::<String, _>("action")?.into()).map_err(sqlx::Error::decode)?,
    },
    is_undo: row.try_get::<i64, _>("is_undo")? == 1,
    own: row.try_get::<i64, _>("own")? == 1,
    mission, push, approval, pushed_at, landed_at,
});

/// The latest move of a ref that is at `tip`. A ref with no tip continues no series, so nothing is read for it.
pub(crate) async fn latest(
    conn: &mut Conn,
    repository: &RepoName,
    name: &str,
    tip: Option<Oid>,
) -> Result<Option<RefMove>> {
    if tip.is_none() {
        return Ok(None);
    }
    let query = sqlx::query_as(
        "SELECT * FROM ref_moves WHERE repository = $1 AND name = $2 ORDER BY seq DESC LIMIT 1",
    );
    Ok(query.bind(repository.as_str()).bind(name).fetch_optional(conn.sql()).await?)
}

/// The latest move of a ref, if the mission of `push` made it and the ref is still at `tip`.
pub(crate) async fn leading_to(
    conn: &mut Conn,
    push: &Push,
    name: &str,
    tip: Option<Oid>,
) -> Result<Option<RefMove>> {
    let latest = latest(conn, &push.repository, name, tip).await?;
    Ok(latest.filter(|latest| latest.leads_to(&push.mission, tip)))
}

/// Appends the moves that a landed push made.
pub(crate) async fn record(tx: &mut Tx, push: &Push) -> Result<()> {
    let last = sqlx::query_scalar("SELECT seq FROM ref_moves ORDER BY seq DESC LIMIT 1");
    let mut seq: i64 = last.fetch_optional(tx.sql()).await?.unwrap_or(0);
    for updates in Vec::from_iter(effective(&push.updates)).chunks(MOVES_PER_INSERT) {
        let values = placeholders(updates.len(), COLUMNS);
        let mut insert =
            sqlx::query(AssertSqlSafe(format!("INSERT INTO ref_moves VALUES {values}")));
        for update in updates {
            let latest = latest(tx, &push.repository, &update.name, update.old).await?;
            let moved = RefMove::new(push, update, latest);
            seq += 1;
            insert = insert
                .bind(seq)
                .bind(moved.repository.as_str())
                .bind(&update.name)
                .bind(update.old.map(Text))
                .bind(update.new.map(Text))
                .bind(update.action.as_str())
                .bind(&moved.mission)
                .bind(&moved.push)
                .bind(i64::from(moved.is_undo))
                .bind(i64::from(moved.own))
                .bind(moved.approval.clone())
                .bind(moved.pushed_at)
                .bind(moved.landed_at);
        }
        insert.execute(tx.sql()).await?;
    }
    Ok(())
}

/// Whether a ref has been forced or deleted at least `count` times.
pub(crate) async fn has_rewrites(
    conn: &mut Conn,
    repository: &RepoName,
    name: &str,
    count: usize,
) -> Result<bool> {
    let sql = format!("SELECT seq FROM ref_moves WHERE {IS_REWRITE} LIMIT $3");
    let query = sqlx::query(AssertSqlSafe(sql)).bind(repository.as_str()).bind(name);
    Ok(query.bind(count as i64).fetch_all(conn.sql()).await?.len() == count)
}

/// The pushes that forced or deleted a ref and that have a job, newest first, each with the tip that it dropped.
/// A push has a job for as long as it has restore points.
pub(crate) async fn rewrites_with_a_job(
    conn: &mut Conn,
    repository: &RepoName,
    name: &str,
) -> Result<Vec<(PushId, Oid)>> {
    let query = sqlx::query_as::<_, RefMove>(AssertSqlSafe(format!(
        "SELECT ref_moves.* FROM ref_moves JOIN jobs ON jobs.id = ref_moves.push WHERE {IS_REWRITE}
         ORDER BY ref_moves.seq DESC"
    )));
    let moves = query.bind(repository.as_str()).bind(name).fetch_all(conn.sql()).await?;
    Ok(moves.into_iter().filter_map(|it| Some((it.push, it.update.old?))).collect())
}

pub(crate) async fn of_push(conn: &mut Conn, push: &PushId) -> Result<Vec<RefMove>> {
    let query = sqlx::query_as("SELECT * FROM ref_moves WHERE push = $1 ORDER BY seq");
    Ok(query.bind(push).fetch_all(conn.sql()).await?)
}

/// In the order in which each ref moved.
pub(crate) async fn of_mission(conn: &mut Conn, mission: &MissionName) -> Result<Vec<RefMove>> {
    let query =
        sqlx::query_as("SELECT * FROM ref_moves WHERE mission = $1 ORDER BY pushed_at, seq");
    Ok(query.bind(mission).fetch_all(conn.sql()).await?)
}

/// Up to `limit` of a mission's landed pushes to a repository, newest first and without undos. Those
/// that moved the ref `name` are the last to be left out.
pub(crate) async fn latest_pushes(
    conn: &mut Conn,
    mission: &MissionName,
    repository: &RepoName,
    name: &str,
    limit: u32,
) -> Result<Vec<PushId>> {
    // The `|| ''` keeps the planner on the index by mission.
    let query = sqlx::query_scalar(
        "SELECT push FROM (
             SELECT push, max(seq) AS last FROM ref_moves WHERE mission = $1 AND repository || '' = $2 AND is_undo = 0
             GROUP BY push ORDER BY max(CASE WHEN name = $3 THEN 1 ELSE 0 END) DESC, max(seq) DESC LIMIT $4
         ) AS chosen ORDER BY last DESC",
    );
    let query = query.bind(mission).bind(repository.as_str()).bind(name).bind(i64::from(limit));
    Ok(query.fetch_all(conn.sql()).await?)
}

/// How many of a mission's landed pushes are undos.
pub(crate) async fn undo_count(conn: &mut Conn, mission: &MissionName) -> Result<i64> {
    let query = sqlx::query_scalar(
        "SELECT count(DISTINCT push) FROM ref_moves WHERE mission = $1 AND is_undo = 1",
    );
    Ok(query.bind(mission).fetch_one(conn.sql()).await?)
}

/// Which moves of these pushes have been taken back. It costs one query if none of their refs has had an undo since.
pub(crate) async fn undone(conn: &mut Conn, ids: &[&PushId]) -> Result<Undone> {
    if ids.is_empty() {
        return Ok(Undone::default());
    }
    let sql = format!(
        "SELECT mission, min(landed_at) FROM ref_moves AS moves WHERE push IN {} AND {PRECEDES_AN_UNDO}
         GROUP BY mission",
        placeholders(1, ids.len())
    );
    let query = sqlx::query_as::<_, (MissionName, Time)>(AssertSqlSafe(sql));
    let query = ids.iter().fold(query, |query, id| query.bind(*id));
    let mut moves = Vec::new();
    for (mission, since) in query.fetch_all(conn.sql()).await? {
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT * FROM ref_moves AS moves WHERE mission = $1 AND landed_at >= $2 AND {PRECEDES_AN_UNDO}
             ORDER BY pushed_at, seq"
        )));
        moves.extend(query.bind(mission).bind(since).fetch_all(conn.sql()).await?);
    }
    Ok(Undone::new(&moves, &undoes(conn, &moves).await?))
}

/// For each undo that made one of `moves`, the pushes that it takes back.
pub(crate) async fn undoes(conn: &mut Conn, moves: &[RefMove]) -> Result<Undoes> {
    let mut all = BTreeMap::new();
    for RefMove { push, .. } in moves.iter().filter(|it| it.is_undo) {
        if !all.contains_key(push)
            && let Origin::Undo { undoes, .. } = pushes::get(conn, push).await?.origin
        {
            all.insert(push.clone(), undoes);
        }
    }
    Ok(all)
}

/// Records the moves of the pushes that landed before this table existed, once and in one transaction.
pub(super) async fn copy_from_pushes(store: &Store) -> Result<()> {
    let mut tx = store.write().await?;
    if shared::get(&mut tx, UPGRADE).await?.is_none() {
        return Ok(());
    }
    let landed = sqlx::query_scalar(
        "SELECT id FROM pushes WHERE state = 'landed' ORDER BY updated_at, created_at",
    );
    for id in landed.fetch_all(tx.sql()).await? {
        let push = pushes::get(&mut tx, &id).await?;
        record(&mut tx, &push).await?;
    }
    shared::set(&mut tx, UPGRADE, None).await?;
    tx.commit().await
}
