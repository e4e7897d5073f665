//! Missions, their policy versions and their keys.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use pack_review::Policy;
use sqlx::AssertSqlSafe;

use super::{
    Conn, Json, Tx,
    audit_archive::facts,
    column::{Columns, from_row},
    conditions::Conditions,
    policies::{self, Resolved},
    sight,
};
use crate::domain::{
    Agent, Error, KeyId, Kind, MissionName, Person, PersonName, Result, Time,
    mission::{Key, Mission, PolicyVersion},
    push::{ApprovalRules, Push},
    shared_policy::PolicyStamp,
};

from_row!(Mission, |row| {
    name, repositories: row.json("repositories")?, policy_version, signing_keys: row.json("signing_keys")?,
    labels: row.json("labels")?, template, created_by, created_at, expires_at, finished_at, stopped_at,
});
from_row!(Key, |row| { id, mission, digest, created_at, expires_at, revoked_at });
from_row!(PolicyVersion, |row| { version, name, text, written, follows, created_by, created_at });

pub(crate) async fn find(conn: &mut Conn, name: &MissionName) -> Result<Option<Mission>> {
    let query = sqlx::query_as("SELECT * FROM missions WHERE lower(name) = lower($1)");
    Ok(query.bind(name).fetch_optional(conn.sql()).await?)
}

pub(crate) async fn get(conn: &mut Conn, name: &MissionName) -> Result<Mission> {
    find(conn, name).await?.ok_or_else(|| unknown(name))
}

/// Another's mission is answered to a launcher like one that does not exist.
pub(crate) async fn get_for(conn: &mut Conn, by: &Person, name: &MissionName) -> Result<Mission> {
    find(conn, name).await?.filter(|mission| by.reaches(mission)).ok_or_else(|| unknown(name))
}

fn unknown(name: &MissionName) -> Error {
    Kind::NotFound.error(format!("There is no mission {name}. `vaubaan mission list` shows them."))
}

/// The name as the mission spells it, if there is such a mission.
pub(crate) async fn spelling(
    conn: &mut Conn,
    name: Option<MissionName>,
) -> Result<Option<MissionName>> {
    let Some(name) = name else { return Ok(None) };
    Ok(Some(find(conn, &name).await?.map_or(name, |mission| mission.name)))
}

/// The holder of a key, with the key's mission and that mission's current policy.
pub(crate) async fn agent(conn: &mut Conn, key: Key) -> Result<Agent> {
    let mission = get(conn, &key.mission).await?;
    let Resolved { policy, shared, .. } = policies::current(conn, &mission).await?;
    Ok(Agent { key, mission, policy, shared_policy: shared, as_of: conn.now() })
}

/// Who may approve a push of the mission. `current` is the policy that the mission has, with its stamp.
pub(crate) async fn approval_rules(
    conn: &mut Conn,
    push: &Push,
    mission: &Mission,
    (current, stamp): (Arc<Policy>, PolicyStamp),
) -> Result<ApprovalRules> {
    let mut rules = ApprovalRules::of(current, mission.created_by.clone());
    if push.arrived_under() != stamp {
        rules.reviewed = policies::at(conn, &mission.name, push.arrived_under()).await?;
    }
    for (rule, &under) in &push.summary.stopped_under {
        let policy = match under == stamp {
            true => rules.current.clone(),
            false => policies::at(conn, &mission.name, under).await?,
        };
        rules.stopped_under.insert(rule.clone(), policy);
    }
    Ok(rules)
}

/// Each active mission that follows no shared policy, by name, with its policy. Every schema has the
/// columns that are named here, and a finished mission has expired.
pub(crate) async fn active_policies(conn: &mut Conn) -> Result<Vec<(MissionName, Arc<Policy>)>> {
    use sqlx::Row;
    let query = sqlx::query_as::<_, (MissionName, i64)>(
        "SELECT name, policy_version FROM missions WHERE stopped_at IS NULL AND expires_at > $1 ORDER BY name",
    );
    let mut all = Vec::new();
    for (name, version) in query.bind(conn.now()).fetch_all(conn.sql()).await? {
        let query = sqlx::query("SELECT * FROM policies WHERE mission = $1 AND version = $2");
        let row = query.bind(&name).bind(version).fetch_one(conn.sql()).await?;
        if row.try_get::<String, _>("follows").is_err() {
            all.push((name, policies::compiled(conn, row.try_get("text")?)?));
        }
    }
    Ok(all)
}

pub(crate) async fn add(tx: &mut Tx, mission: &Mission) -> Result<()> {
    save(tx, mission).await?;
    super::labels::index(tx, mission).await
}

pub(crate) async fn save(tx: &mut Tx, mission: &Mission) -> Result<()> {
    sqlx::query(
        "INSERT INTO missions (name, repositories, policy_version, signing_keys, created_by, created_at, expires_at,
             stopped_at, labels, template, finished_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
         ON CONFLICT (name) DO UPDATE SET repositories = excluded.repositories,
             policy_version = excluded.policy_version, signing_keys = excluded.signing_keys,
             expires_at = excluded.expires_at, stopped_at = excluded.stopped_at, finished_at = excluded.finished_at",
    )
    .bind(&mission.name)
    .bind(Json(&mission.repositories))
    .bind(mission.policy_version)
    .bind(Json(&mission.signing_keys))
    .bind(&mission.created_by)
    .bind(mission.created_at)
    .bind(mission.expires_at)
    .bind(mission.stopped_at)
    .bind(Json(&mission.labels))
    .bind(&mission.template)
    .bind(mission.finished_at)
    .execute(tx.sql())
    .await?;
    Ok(())
}

/// The person or workload who did `action` to the mission, such as `mission.stopped`. Only the audit log has that.
pub(crate) async fn done_by(
    conn: &mut Conn,
    name: &MissionName,
    action: &str,
) -> Result<Option<PersonName>> {
    // The `|| ''` keeps the planner on the index by mission.
    let entries = facts("mission = $1 AND action || '' = $2");
    let query = sqlx::query_scalar(AssertSqlSafe(format!(
        "SELECT replace(actor, 'person:', '') FROM {entries}
         WHERE actor LIKE 'person:%' OR actor LIKE 'workload:%' ORDER BY seq DESC LIMIT 1"
    )));
    Ok(query.bind(name).bind(action).fetch_optional(conn.sql()).await?)
}

/// How many pushes the mission has in each state.
pub(crate) async fn push_counts(
    conn: &mut Conn,
    name: &MissionName,
) -> Result<BTreeMap<String, i64>> {
    // The `|| ''` keeps the planner on the index by mission.
    let query =
        sqlx::query_as("SELECT state || '', count(*) FROM pushes WHERE mission = $1 GROUP BY 1");
    Ok(query.bind(name).fetch_all(conn.sql()).await?.into_iter().collect())
}

pub(crate) async fn policy_version(
    conn: &mut Conn,
    mission: &MissionName,
    version: i64,
) -> Result<PolicyVersion> {
    let query = sqlx::query_as("SELECT * FROM policies WHERE mission = $1 AND version = $2");
    Ok(query.bind(mission).bind(version).fetch_one(conn.sql()).await?)
}

/// Newest first.
pub(crate) async fn policies(conn: &mut Conn, mission: &MissionName) -> Result<Vec<PolicyVersion>> {
    let query = sqlx::query_as("SELECT * FROM policies WHERE mission = $1 ORDER BY version DESC");
    Ok(query.bind(mission).fetch_all(conn.sql()).await?)
}

pub(crate) async fn add_policy(
    tx: &mut Tx,
    mission: &MissionName,
    policy: &PolicyVersion,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO policies (mission, version, name, text, created_by, created_at, follows, written)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
    )
        .bind(mission)
        .bind(policy.version)
        .bind(&policy.name)
        .bind(&policy.text)
        .bind(&policy.created_by)
        .bind(policy.created_at)
        .bind(&policy.follows)
        .bind(&policy.written)
        .execute(tx.sql())
        .await?;
    // Loading it starts the metrics of its rules. Most missions have a policy that is loaded already.
    let _ = policies::compiled(tx, policy.text.clone());
    Ok(())
}

/// Replaces the written text of the mission's current policy by one that means the same.
pub(crate) async fn reword_policy(tx: &mut Tx, mission: &Mission, written: &str) -> Result<()> {
    let query = sqlx::query("UPDATE policies SET written = $1 WHERE mission = $2 AND version = $3");
    query.bind(written).bind(&mission.name).bind(mission.policy_version).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn key(conn: &mut Conn, id: &KeyId) -> Result<Key> {
    let key = sqlx::query_as("SELECT * FROM keys WHERE id = $1")
        .bind(id)
        .fetch_optional(conn.sql())
        .await?;
    key.ok_or_else(|| unknown_key(id))
}

/// The key of another's mission is answered to a launcher like one that does not exist.
pub(crate) async fn key_for(conn: &mut Conn, by: &Person, id: &KeyId) -> Result<Key> {
    let key = key(conn, id).await?;
    let is_in_reach = by.reaches(&get(conn, &key.mission).await?);
    is_in_reach.then_some(key).ok_or_else(|| unknown_key(id))
}

fn unknown_key(id: &KeyId) -> Error {
    Kind::NotFound.error(format!("There is no key {id}. `vaubaan key list` shows them."))
}

pub(crate) async fn key_by_digest(conn: &mut Conn, digest: &str) -> Result<Option<Key>> {
    Ok(sqlx::query_as("SELECT * FROM keys WHERE digest = $1")
        .bind(digest)
        .fetch_optional(conn.sql())
        .await?)
}

/// Which keys to list.
#[derive(Clone, Copy, Default)]
pub(crate) struct KeyFilter<'a> {
    pub mission: Option<&'a MissionName>,
    /// Only those of the missions that this person created.
    pub creator: Option<&'a PersonName>,
}

/// Newest first, starting below `before`.
pub(crate) async fn keys(
    conn: &mut Conn,
    filter: KeyFilter<'_>,
    before: Option<&Key>,
    limit: u32,
) -> Result<Vec<Key>> {
    let (time, id) = before.map_or((i64::MAX, ""), |it| (it.created_at.millis(), &it.id));
    let mut conditions = Conditions::default();
    conditions.add(|it| {
        let (time, id) = (it.number(time), it.text(id));
        format!("created_at <= {time} AND (created_at < {time} OR id > {id})")
    });
    conditions.equal("mission", filter.mission);
    if let Some(creator) = filter.creator {
        match sight::few_missions(conn, creator).await? {
            Some(names) => conditions.one_of("mission", Some(names)),
            None => conditions.add(|it| {
                let created_by = sight::created_by(it, creator);
                format!(
                    "EXISTS (SELECT 1 FROM missions WHERE name = keys.mission AND {created_by})"
                )
            }),
        }
    }
    conditions.fetch(conn, "SELECT * FROM keys", "ORDER BY created_at DESC, id", limit).await
}

/// The missions with exactly these names.
pub(crate) async fn named(conn: &mut Conn, names: &[&MissionName]) -> Result<Vec<Mission>> {
    let mut conditions = Conditions::default();
    conditions.add(|it| format!("name IN {}", it.list(names)));
    conditions.fetch(conn, "SELECT * FROM missions", "", u32::MAX).await
}

/// The expiry that a key was issued with. A grace overwrites the key's own, so this reads the audit log.
pub(crate) async fn issued_expiry(conn: &mut Conn, key: &Key) -> Result<Option<Time>> {
    #[derive(serde::Deserialize)]
    struct Issued {
        expires_at: Option<Time>,
    }
    let entries = facts("mission = $1 AND action = 'key.issued' AND detail LIKE $2");
    let sql = format!("SELECT detail FROM {entries}");
    let query = sqlx::query_scalar::<_, Json<Issued>>(AssertSqlSafe(sql));
    let query = query.bind(&key.mission).bind(format!("%\"key\":\"{}\"%", key.id));
    Ok(query.fetch_optional(conn.sql()).await?.map_or(key.expires_at, |it| it.0.expires_at))
}

/// The keys of these missions that have been rotated with a grace. Only the audit log has that.
pub(crate) async fn graced_keys(
    conn: &mut Conn,
    missions: &[&MissionName],
) -> Result<HashSet<KeyId>> {
    #[derive(serde::Deserialize)]
    struct Shortened {
        key: KeyId,
    }
    let mut conditions = Conditions::default();
    let names = conditions.list(missions);
    let entries = facts(&format!("mission IN {names} AND action = 'key.shortened'"));
    conditions.add(|_| "TRUE".to_owned());
    let select = format!("SELECT detail FROM {entries}");
    let found: Vec<(Json<Shortened>,)> = conditions.fetch(conn, &select, "", u32::MAX).await?;
    Ok(found.into_iter().map(|(Json(it),)| it.key).collect())
}

pub(crate) async fn save_key(tx: &mut Tx, key: &Key) -> Result<()> {
    sqlx::query(
        "INSERT INTO keys VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, revoked_at = excluded.revoked_at",
    )
    .bind(&key.id)
    .bind(&key.mission)
    .bind(&key.digest)
    .bind(key.created_at)
    .bind(key.expires_at)
    .bind(key.revoked_at)
    .execute(tx.sql())
    .await?;
    Ok(())
}
