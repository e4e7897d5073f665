//! Push records.

use std::collections::BTreeSet;

use super::{Conn, Json, Text, Tx, conditions::Conditions, labels, names::Names, push_row, sight};
use crate::domain::{
    Kind, MissionName, Person, PersonName, PushId, RepoName, Result,
    person::{Role, Sight},
    push::{Caller, Filter, Push, Status},
};

async fn find(conn: &mut Conn, id: &PushId, is_wanted: impl Fn(&Push) -> bool) -> Result<Push> {
    let query = sqlx::query_as("SELECT * FROM pushes WHERE id = $1").bind(id);
    query.fetch_optional(conn.sql()).await?.filter(is_wanted).ok_or_else(|| {
        Kind::NotFound.error(format!("There is no push {id} that you may see. Check the id."))
    })
}

pub(crate) async fn get(conn: &mut Conn, id: &PushId) -> Result<Push> {
    find(conn, id, |_| true).await
}

/// A push that the caller may not see is answered like one that does not exist.
pub(crate) async fn get_for(conn: &mut Conn, caller: Caller<'_>, id: &PushId) -> Result<Push> {
    let Caller::Person(launcher @ Person { role: Role::Launcher, .. }) = caller else {
        return find(conn, id, |push| caller.may_see(push)).await;
    };
    let query = sqlx::query_as(
        "SELECT * FROM missions WHERE name = (SELECT mission FROM pushes WHERE id = $1)",
    );
    let mission = query.bind(id).fetch_optional(conn.sql()).await?;
    find(conn, id, |_| mission.as_ref().is_some_and(|mission| launcher.reaches(mission))).await
}

/// `was` is the status that is stored now.
pub(crate) async fn save(tx: &mut Tx, push: &Push, was: Status) -> Result<()> {
    let (key, reason, details) = push_row::flatten(push);
    sqlx::query(
        "INSERT INTO pushes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
         ON CONFLICT (id) DO UPDATE SET key_id = excluded.key_id, state = excluded.state, code = excluded.code,
             reason = excluded.reason, details = excluded.details, updated_at = excluded.updated_at,
             pruned_at = excluded.pruned_at",
    )
    .bind(&push.id)
    .bind(&push.mission)
    .bind(key)
    .bind(push.repository.as_str())
    .bind(push.policy_version)
    .bind(&push.identity)
    .bind(Text(push.status()))
    .bind(push.state.code().map(Text))
    // PostgreSQL's text cannot hold a NUL.
    .bind(reason.map(|reason| reason.replace('\0', "\\0")))
    .bind(Json(details))
    .bind(push.created_at)
    .bind(push.updated_at)
    .bind(push.pruned.as_ref().map(|it| it.at.millis()))
    .execute(tx.sql())
    .await?;
    super::push_index::note_change(tx, push, was).await?;
    super::receipts::note_change(tx, push, was).await?;
    match (was == Status::Held, push.status() == Status::Held) {
        (false, true) => index_hold(tx, push).await,
        (true, false) => unindex_hold(tx, &push.id).await,
        _ => Ok(()),
    }
}

/// Newest first, starting below `before`.
pub(crate) async fn list(
    conn: &mut Conn,
    filter: &Filter,
    within: Sight<'_>,
    before: Option<&Push>,
    limit: u32,
) -> Result<Vec<Push>> {
    let missions = Names::PushingMissions(within).meant_by(conn, filter.mission_part.as_ref());
    let missions = missions.await?;
    let repositories =
        Names::PushedRepositories(within).meant_by(conn, filter.repository_part.as_ref()).await?;
    let (time, id) = before.map_or((i64::MAX, ""), |push| (push.created_at.millis(), &push.id));
    let mut conditions = Conditions::default();
    conditions.add(|it| format!("(created_at, id) < ({}, {})", it.number(time), it.text(id)));
    conditions.equal("state", filter.state);
    conditions.equal("mission", filter.mission.as_ref());
    conditions.one_of("mission", missions);
    conditions.equal("repository", filter.repository.as_ref());
    conditions.one_of("repository", repositories);
    sight::narrow(conn, &mut conditions, within).await?;
    labels::narrow(conn, &mut conditions, "pushes.mission", &filter.labels).await?;
    conditions.fetch(conn, "SELECT * FROM pushes", "ORDER BY created_at DESC, id DESC", limit).await
}

pub(crate) async fn count(conn: &mut Conn, state: Status) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT count(*) FROM pushes WHERE state = $1")
        .bind(Text(state))
        .fetch_one(conn.sql())
        .await?)
}

/// The latest push with these very updates that is held, landing or rejected.
pub(crate) async fn same_as(conn: &mut Conn, identity: &str) -> Result<Option<Push>> {
    // The `|| ''` keeps the planner from walking every rejected push by the index on state.
    let query = sqlx::query_as(
        "SELECT * FROM pushes WHERE identity = $1 AND state || '' IN ('held', 'landing', 'rejected')
         ORDER BY created_at DESC LIMIT 1",
    );
    Ok(query.bind(identity).fetch_optional(conn.sql()).await?)
}

/// The latest rejected push with the same mission, repository, policy and changes.
pub(crate) async fn rejected_like(conn: &mut Conn, push: &Push) -> Result<Option<Push>> {
    let Some(digest) = &push.summary.changes_digest else { return Ok(None) };
    // In JSON, no text that the agent wrote has a quote that is not escaped.
    let query = sqlx::query_as::<_, Push>(
        "SELECT * FROM pushes WHERE state = 'rejected' AND mission = $1 AND repository || '' = $2
             AND details LIKE $3
         ORDER BY created_at DESC LIMIT 1",
    );
    let query = query.bind(&push.mission).bind(push.repository.as_str());
    let field = format!("%\"changes_digest\":\"{digest}\"%");
    let latest = query.bind(field).fetch_optional(conn.sql()).await?;
    Ok(latest.filter(|it| it.last_judged_under() == push.last_judged_under()))
}

/// A mission's pushes that are held or landing.
pub(crate) async fn waiting(conn: &mut Conn, mission: &MissionName) -> Result<Vec<PushId>> {
    let query = sqlx::query_scalar(
        "SELECT id FROM pushes WHERE state IN ('held', 'landing') AND mission = $1",
    );
    Ok(query.bind(mission).fetch_all(conn.sql()).await?)
}

/// The held and landing pushes that a person has voted on, and perhaps a few others.
pub(crate) async fn voted_on_by(conn: &mut Conn, person: &PersonName) -> Result<Vec<PushId>> {
    let query = sqlx::query_scalar(
        "SELECT id FROM pushes WHERE state IN ('held', 'landing') AND details LIKE $1",
    );
    Ok(query.bind(format!("%\"person\":\"{person}\"%")).fetch_all(conn.sql()).await?)
}

/// The mission's later pushes to the same repository that were held or allowed, newest first.
pub(crate) async fn later_than(conn: &mut Conn, push: &Push) -> Result<Vec<PushId>> {
    // The `|| ''` keeps the planner on the index by mission and time.
    let query = sqlx::query_scalar(
        "SELECT id FROM pushes WHERE mission = $1 AND created_at > $2 AND repository || '' = $3 AND key_id IS NOT NULL
             AND state || '' NOT IN ('reviewing', 'refused', 'failed', 'stale')
         ORDER BY created_at DESC",
    );
    Ok(query
        .bind(&push.mission)
        .bind(push.sent_at())
        .bind(push.repository.as_str())
        .fetch_all(conn.sql())
        .await?)
}

/// Notes the refs of a hold, so that a later push to one of them finds it.
async fn index_hold(tx: &mut Tx, push: &Push) -> Result<()> {
    for update in &push.updates {
        let query = sqlx::query("INSERT INTO held_refs VALUES ($1, $2, $3, $4)")
            .bind(&push.id)
            .bind(&push.mission);
        query.bind(push.repository.as_str()).bind(&update.name).execute(tx.sql()).await?;
    }
    Ok(())
}

async fn unindex_hold(tx: &mut Tx, id: &PushId) -> Result<()> {
    sqlx::query("DELETE FROM held_refs WHERE push = $1").bind(id).execute(tx.sql()).await?;
    Ok(())
}

/// The mission's holds that share a ref with `push`.
pub(crate) async fn holds_on_refs_of(conn: &mut Conn, push: &Push) -> Result<BTreeSet<PushId>> {
    let mut holds = BTreeSet::new();
    for update in &push.updates {
        holds.extend(holds_on(conn, &push.mission, &push.repository, &update.name).await?);
    }
    Ok(holds)
}

/// The mission's holds that have this ref.
pub(crate) async fn holds_on(
    conn: &mut Conn,
    mission: &MissionName,
    repository: &RepoName,
    name: &str,
) -> Result<Vec<PushId>> {
    let query = sqlx::query_scalar(
        "SELECT push FROM held_refs WHERE mission = $1 AND repository = $2 AND name = $3",
    );
    Ok(query.bind(mission).bind(repository.as_str()).bind(name).fetch_all(conn.sql()).await?)
}
