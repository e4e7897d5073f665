//! Shared policies, and the missions that follow them.

use std::collections::BTreeMap;

use sqlx::AssertSqlSafe;

use super::{
    Conn, Text, Tx,
    column::{Columns, from_row},
};
use crate::domain::{
    Kind, MissionName, PolicyName, PushId, Result,
    job::JobKind,
    shared_policy::{Extension, Latest, SharedPolicy},
};

from_row!(SharedPolicy, |row| {
    name, revision, cause: row.text("cause")?, version, extends, expanded_at, created_by, created_at,
    written, expanded,
});
from_row!(Extension, |row| { follows, written, owner });

/// The missions with their current policies, where a policy can still judge a push: the mission is
/// active at the time `$1`, or has a push that waits.
const FOLLOWERS: &str = "policies JOIN missions
        ON missions.name = policies.mission AND missions.policy_version = policies.version
    WHERE policies.follows IS NOT NULL AND missions.stopped_at IS NULL AND (missions.expires_at > $1
        OR missions.name IN (SELECT mission FROM pushes WHERE state IN ('held', 'landing')))";

/// The names as a list in SQL. A name has no character that needs escaping.
fn listed(names: &[PolicyName]) -> String {
    let quoted = names.iter().map(|name| format!("'{name}'"));
    format!("({})", Vec::from_iter(quoted.chain(["''".to_owned()])).join(", "))
}

/// `None` if there never was such a policy, or it has been removed.
pub(crate) async fn find(conn: &mut Conn, name: &PolicyName) -> Result<Option<SharedPolicy>> {
    let query = sqlx::query_as::<_, SharedPolicy>(
        "SELECT * FROM shared_policies WHERE name = $1 ORDER BY revision DESC LIMIT 1",
    );
    Ok(query.bind(name).fetch_optional(conn.sql()).await?.filter(SharedPolicy::exists))
}

/// `missing` is the kind of the error if there is no such policy.
pub(crate) async fn get(conn: &mut Conn, name: &PolicyName, missing: Kind) -> Result<SharedPolicy> {
    find(conn, name).await?.ok_or_else(|| name.unknown(missing))
}

pub(crate) async fn latest(conn: &mut Conn) -> Result<Latest> {
    let query = sqlx::query_as::<_, SharedPolicy>(
        "SELECT shared_policies.* FROM (SELECT name, max(revision) AS revision FROM shared_policies GROUP BY name) AS last
         JOIN shared_policies ON shared_policies.name = last.name AND shared_policies.revision = last.revision",
    );
    Ok(query.fetch_all(conn.sql()).await?.into_iter().map(|it| (it.name.clone(), it)).collect())
}

/// The number of the last change to any shared policy. 0 before the first.
pub(crate) async fn revision(conn: &mut Conn) -> Result<i64> {
    let query =
        sqlx::query_scalar("SELECT revision FROM shared_policies ORDER BY revision DESC LIMIT 1");
    Ok(query.fetch_optional(conn.sql()).await?.unwrap_or(0))
}

/// The versions below `before`, newest first, each as it was when it was put.
pub(crate) async fn versions(
    conn: &mut Conn,
    name: &PolicyName,
    before: i64,
    limit: u32,
) -> Result<Vec<SharedPolicy>> {
    let query = sqlx::query_as(
        "SELECT * FROM shared_policies WHERE name = $1 AND cause = 'put' AND version < $2
         ORDER BY revision DESC LIMIT $3",
    );
    Ok(query.bind(name).bind(before).bind(i64::from(limit)).fetch_all(conn.sql()).await?)
}

pub(crate) async fn add(tx: &mut Tx, policy: &SharedPolicy) -> Result<()> {
    sqlx::query("INSERT INTO shared_policies VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)")
        .bind(&policy.name)
        .bind(policy.revision)
        .bind(Text(policy.cause))
        .bind(policy.version)
        .bind(&policy.extends)
        .bind(policy.expanded_at)
        .bind(&policy.created_by)
        .bind(policy.created_at)
        .bind(&policy.written)
        .bind(&policy.expanded)
        .execute(tx.sql())
        .await?;
    Ok(())
}

/// How many missions follow each of these policies directly. A policy with none is left out.
pub(crate) async fn follower_counts(
    conn: &mut Conn,
    names: &[PolicyName],
) -> Result<BTreeMap<PolicyName, i64>> {
    let query = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT follows, count(*) FROM {FOLLOWERS} AND follows IN {} GROUP BY follows",
        listed(names)
    )));
    Ok(query.bind(conn.now()).fetch_all(conn.sql()).await?.into_iter().collect())
}

/// The first missions, by name, that follow one of these policies directly.
pub(crate) async fn followers(
    conn: &mut Conn,
    names: &[PolicyName],
    limit: u32,
) -> Result<Vec<MissionName>> {
    let query = sqlx::query_scalar(AssertSqlSafe(format!(
        "SELECT policies.mission FROM {FOLLOWERS} AND follows IN {} ORDER BY 1 LIMIT $2",
        listed(names)
    )));
    Ok(query.bind(conn.now()).bind(i64::from(limit)).fetch_all(conn.sql()).await?)
}

/// Each distinct text with which missions extend one of these policies.
pub(crate) async fn extensions(conn: &mut Conn, names: &[PolicyName]) -> Result<Vec<Extension>> {
    let query = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT follows, written, 'mission ' || min(policies.mission) AS owner FROM {FOLLOWERS}
             AND written IS NOT NULL AND follows IN {} GROUP BY follows, written",
        listed(names)
    )));
    Ok(query.bind(conn.now()).fetch_all(conn.sql()).await?)
}

/// A query for the holds of the missions that follow one of these policies.
fn holds(names: &[PolicyName]) -> String {
    format!(
        "SELECT pushes.id FROM pushes WHERE pushes.state = 'held' AND (
             SELECT follows FROM missions JOIN policies
                 ON missions.name = policies.mission AND missions.policy_version = policies.version
             WHERE missions.name = pushes.mission) IN {}",
        listed(names)
    )
}

/// The holds that `judge_holds_again` would return.
pub(crate) async fn holds_under(conn: &mut Conn, names: &[PolicyName]) -> Result<Vec<PushId>> {
    Ok(sqlx::query_scalar(AssertSqlSafe(holds(names))).fetch_all(conn.sql()).await?)
}

/// Has each hold of a mission that follows one of these policies judged again, and returns those holds.
pub(crate) async fn judge_holds_again(tx: &mut Tx, names: &[PolicyName]) -> Result<Vec<PushId>> {
    let query = sqlx::query_scalar(AssertSqlSafe(format!(
        "UPDATE jobs SET kind = $1, due_at = $2, tries = 0, worker = NULL WHERE id IN ({}) RETURNING push",
        holds(names)
    )));
    Ok(query.bind(Text(JobKind::JudgeAgain)).bind(tx.now()).fetch_all(tx.sql()).await?)
}
