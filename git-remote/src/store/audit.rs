//! The audit log's rows.

use std::{collections::BTreeSet, ops::RangeInclusive};

use sqlx::AssertSqlSafe;

use super::{
    Conn, Store, Tx, audit_archive,
    column::{from_row, placeholders},
    conditions::Conditions,
    names::Names,
    shared,
};
use crate::domain::{
    Kind, PushIdPrefix, Result, Time,
    audit::{Checkpoint, Entry, Filter, PublicKey},
    name_part::{MAX_NAMES, few_enough},
};

/// Set by the migration that made `audit_people`, and removed once the earlier entries are in that table.
const UPGRADE: &str = "upgrade:audit_people";
const INDEXED_AT_ONCE: i64 = 500;

from_row!(Entry, |row| { seq, at, actor, action, mission, repository, push, detail, hash });
from_row!(Checkpoint, |row| { seq, hash, at, is_final: false, public_key, signature });

/// The number and hash of the newest entry.
pub(crate) async fn head(conn: &mut Conn) -> Result<Option<(i64, String)>> {
    Ok(sqlx::query_as("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1")
        .fetch_optional(conn.sql())
        .await?)
}

/// Appends an entry, in the transaction of the act that it records.
pub(crate) async fn record(tx: &mut Tx, entry: Entry) -> Result<()> {
    let at = tx.now();
    append(tx, Entry { at, ..entry }).await
}

/// Appends an entry that has its time already.
pub(crate) async fn append(tx: &mut Tx, mut entry: Entry) -> Result<()> {
    let (last, previous) = head(tx).await?.unwrap_or_default();
    let damaged = "The audit log is damaged: no number follows that of its last entry. Restore an earlier backup.";
    entry.seq = last.checked_add(1).ok_or_else(|| Kind::Unavailable.error(damaged))?;
    entry.hash = entry.hash_after(&previous);
    sqlx::query("INSERT INTO audit VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)")
        .bind(entry.seq)
        .bind(entry.at)
        .bind(&entry.actor)
        .bind(&entry.action)
        .bind(entry.mission.clone())
        .bind(entry.repository.clone())
        .bind(entry.push.clone())
        .bind(&entry.detail)
        .bind(&entry.hash)
        .execute(tx.sql())
        .await?;
    index_people(tx, &[entry]).await
}

/// Notes who acted in each entry, and whom it concerns.
async fn index_people(tx: &mut Tx, entries: &[Entry]) -> Result<()> {
    let rows = BTreeSet::from_iter(entries.iter().flat_map(|entry| {
        let people = entry.acting_person().into_iter().chain(entry.concerns());
        people.map(|name| (name.to_ascii_lowercase(), entry.seq))
    }));
    if rows.is_empty() {
        return Ok(());
    }
    let values = placeholders(rows.len(), 2);
    let sql = format!("INSERT INTO audit_people VALUES {values} ON CONFLICT DO NOTHING");
    let mut query = sqlx::query(AssertSqlSafe(sql));
    for (person, seq) in rows {
        query = query.bind(person).bind(seq);
    }
    query.execute(tx.sql()).await?;
    Ok(())
}

/// Fills `audit_people` from the entries that an earlier version wrote. Does nothing once that is done.
pub(super) async fn index_earlier_people(store: &Store) -> Result<()> {
    let mut tx = store.write().await?;
    if shared::get(&mut tx, UPGRADE).await?.is_none() {
        return Ok(());
    }
    let mut after = 0;
    loop {
        let query = sqlx::query_as(
            "SELECT * FROM audit WHERE seq > $1 AND actor NOT LIKE 'key:%' ORDER BY seq LIMIT $2",
        );
        let page: Vec<Entry> = query.bind(after).bind(INDEXED_AT_ONCE).fetch_all(tx.sql()).await?;
        let Some(last) = page.last() else { break };
        after = last.seq;
        index_people(&mut tx, &page).await?;
    }
    shared::set(&mut tx, UPGRADE, None).await?;
    tx.commit().await
}

pub(crate) async fn hash_of(conn: &mut Conn, seq: i64) -> Result<Option<String>> {
    let query = sqlx::query_scalar("SELECT hash FROM audit WHERE seq = $1");
    Ok(query.bind(seq).fetch_optional(conn.sql()).await?)
}

/// Newest first, starting below `before`.
pub(crate) async fn list(
    conn: &mut Conn,
    filter: &Filter,
    before: i64,
    limit: u32,
) -> Result<Vec<Entry>> {
    let oldest = audit_archive::last_archived(conn).await? + 1;
    let (mut conditions, mut seqs) = (Conditions::default(), oldest..=before.saturating_sub(1));
    if let Some(period) = filter.period(conn.now())? {
        let (first, last) = ends_of(conn, &period).await?;
        seqs = first.max(oldest)..=last.min(*seqs.end());
        // The `+ 0` keeps the planner from reading the whole period by the index on time, and sorting it.
        let (since, until) = (period.start().millis(), period.end().millis());
        conditions
            .add(|it| format!("at + 0 BETWEEN {} AND {}", it.number(since), it.number(until)));
    }
    let (first, last) = (conditions.number(*seqs.start()), conditions.number(*seqs.end()));
    let in_range = format!("seq BETWEEN {first} AND {last}");
    conditions.equal("mission", filter.mission.as_ref());
    conditions.equal("repository", filter.repository.as_ref());
    conditions.equal("action", filter.action.as_ref());
    for (column, names, part) in [
        ("mission", Names::Missions, &filter.mission_part),
        ("repository", Names::AuditedRepositories, &filter.repository_part),
        ("action", Names::AuditedActions, &filter.action_part),
    ] {
        conditions.one_of(column, names.meant_by(conn, part.as_ref()).await?);
    }
    if let Some(prefix) = &filter.push {
        conditions.one_of("push", Some(pushes_starting(conn, prefix).await?));
    }
    let named = filter.person.as_ref().map(|name| vec![name.to_string()]);
    let meant = Names::People.meant_by(conn, filter.person_part.as_ref()).await?;
    for people in named.into_iter().chain(meant) {
        let people = conditions.list(people.iter().map(|name| name.to_ascii_lowercase()));
        conditions.add(|_| {
            format!("seq IN (SELECT seq FROM audit_people WHERE person IN {people} AND {in_range})")
        });
    }
    conditions.add(|_| in_range);
    conditions.fetch(conn, "SELECT * FROM audit", "ORDER BY seq DESC", limit).await
}

/// The lowest and the highest number of the entries in a period, or zeros if it has none. Entries between the
/// two can lie outside the period, since a read is recorded late and replicas' clocks differ.
async fn ends_of(conn: &mut Conn, period: &RangeInclusive<Time>) -> Result<(i64, i64)> {
    // The `+ 0` keeps the planner on the index by time.
    let query = sqlx::query_as(
        "SELECT coalesce(min(seq + 0), 0), coalesce(max(seq + 0), 0) FROM audit WHERE at BETWEEN $1 AND $2",
    );
    Ok(query.bind(period.start()).bind(period.end()).fetch_one(conn.sql()).await?)
}

async fn pushes_starting(conn: &mut Conn, prefix: &PushIdPrefix) -> Result<Vec<String>> {
    let (lowest, highest) = prefix.bounds();
    let query = sqlx::query_scalar(
        "SELECT DISTINCT push FROM audit WHERE push BETWEEN $1 AND $2 ORDER BY push LIMIT $3",
    );
    let query = query.bind(lowest).bind(highest).bind(MAX_NAMES as i64 + 1);
    few_enough(query.fetch_all(conn.sql()).await?, prefix)
}

/// Oldest first, from above `after` up to and including `until`.
pub(crate) async fn entries(
    conn: &mut Conn,
    after: i64,
    until: i64,
    limit: u32,
) -> Result<Vec<Entry>> {
    let query =
        sqlx::query_as("SELECT * FROM audit WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3");
    Ok(query.bind(after).bind(until).bind(i64::from(limit)).fetch_all(conn.sql()).await?)
}

/// The checkpoints of the entries above `after`, up to and including `until`.
pub(crate) async fn checkpoints(
    conn: &mut Conn,
    after: i64,
    until: i64,
) -> Result<Vec<Checkpoint>> {
    let query = sqlx::query_as(
        "SELECT * FROM audit_checkpoints WHERE seq > $1 AND seq <= $2 ORDER BY seq, at",
    );
    Ok(query.bind(after).bind(until).fetch_all(conn.sql()).await?)
}

/// The keys that the checkpoints name.
pub(super) async fn signers(conn: &mut Conn) -> Result<Vec<PublicKey>> {
    let query = sqlx::query_scalar("SELECT DISTINCT public_key FROM audit_checkpoints ORDER BY 1");
    let keys: Vec<String> = query.fetch_all(conn.sql()).await?;
    Ok(keys.iter().filter_map(|key| key.parse().ok()).collect())
}

/// Does nothing if a replica with the same key has signed that entry.
pub(crate) async fn insert_checkpoint(tx: &mut Tx, checkpoint: &Checkpoint) -> Result<()> {
    sqlx::query("INSERT INTO audit_checkpoints VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING")
        .bind(checkpoint.seq)
        .bind(&checkpoint.hash)
        .bind(checkpoint.at)
        .bind(&checkpoint.public_key)
        .bind(&checkpoint.signature)
        .execute(tx.sql())
        .await?;
    Ok(())
}
