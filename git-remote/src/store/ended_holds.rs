//! The holds that were rejected, were superseded or landed, by their refs and by what they brought.

use super::{Conn, Store, Text, Tx, conditions::Conditions, pushes, reports, shared};
use crate::domain::{
    PushId, Result, Time,
    push::{Push, Status, history},
};

const UPGRADE: &str = "upgrade:ended_holds";
const UPGRADED_AT_ONCE: i64 = 200;

/// Notes a push for which `history::is_ended_hold` holds.
pub(crate) async fn record(tx: &mut Tx, push: &Push) -> Result<()> {
    for name in history::refs(push) {
        sqlx::query(
            "INSERT INTO ended_hold_refs (push, name, mission, repository, state, pushed_at)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
        )
        .bind(&push.id)
        .bind(name)
        .bind(&push.mission)
        .bind(push.repository.as_str())
        .bind(Text(push.status()))
        .bind(push.created_at)
        .execute(tx.sql())
        .await?;
    }
    if push.status() == Status::Landed {
        return Ok(());
    }
    let report = reports::get(tx, &push.id).await?;
    for digest in history::Digests::of(&push.repository, &report).to_store() {
        sqlx::query(
            "INSERT INTO ended_hold_digests (push, digest, state, pushed_at)
             VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        )
        .bind(&push.id)
        .bind(digest)
        .bind(Text(push.status()))
        .bind(push.created_at)
        .execute(tx.sql())
        .await?;
    }
    Ok(())
}

/// The newest holds in `state` that the mission of `push` sent to this ref before `push`, each with its time.
pub(crate) async fn on_ref_before(
    conn: &mut Conn,
    push: &Push,
    name: &str,
    state: Status,
    limit: u32,
) -> Result<Vec<(Time, PushId)>> {
    let mut conditions = Conditions::default();
    conditions.equal("mission", Some(&push.mission));
    conditions.equal("repository", Some(push.repository.as_str()));
    conditions.equal("name", Some(name));
    conditions.equal("state", Some(state));
    conditions.add(|it| format!("pushed_at < {}", it.number(push.created_at.millis())));
    let select = "SELECT pushed_at, push FROM ended_hold_refs";
    conditions.fetch(conn, select, "ORDER BY pushed_at DESC", limit).await
}

/// Up to `limit` of the digests of these holds.
pub(crate) async fn digests_of(
    conn: &mut Conn,
    holds: impl IntoIterator<Item = &PushId>,
    limit: u32,
) -> Result<Vec<String>> {
    let mut conditions = Conditions::default();
    conditions.add(|it| format!("push IN {}", it.list(holds)));
    let select = "SELECT DISTINCT digest FROM ended_hold_digests";
    let rows: Vec<(String,)> = conditions.fetch(conn, select, "ORDER BY digest", limit).await?;
    Ok(rows.into_iter().map(|(digest,)| digest).collect())
}

/// The newest rejected holds, of any mission, that were sent before `time` and have one of the digests.
pub(crate) async fn rejected_with(
    conn: &mut Conn,
    digests: Vec<String>,
    time: Time,
    limit: u32,
) -> Result<Vec<(Time, PushId)>> {
    let mut conditions = Conditions::default();
    conditions.one_of("digest", Some(digests));
    conditions.add(|it| format!("state = 'rejected' AND pushed_at < {}", it.number(time.millis())));
    let select = "SELECT DISTINCT pushed_at, push FROM ended_hold_digests";
    conditions.fetch(conn, select, "ORDER BY pushed_at DESC", limit).await
}

/// Records the holds that ended before these tables existed. After an interruption it goes on where it was.
pub(super) async fn copy_from_pushes(store: &Store) -> Result<()> {
    loop {
        let mut tx = store.write().await?;
        let Some(done) = shared::get(&mut tx, UPGRADE).await? else { return Ok(()) };
        // The `|| ''` keeps the planner on the index by id.
        let query = sqlx::query_scalar(
            "SELECT id FROM pushes WHERE id > $1 AND (state || '' IN ('rejected', 'superseded')
                 OR state || '' = 'landed' AND details LIKE '%\"approves\":true%')
             ORDER BY id LIMIT $2",
        );
        let ids: Vec<PushId> = query.bind(done).bind(UPGRADED_AT_ONCE).fetch_all(tx.sql()).await?;
        for id in &ids {
            let push = pushes::get(&mut tx, id).await?;
            if history::is_ended_hold(&push) {
                record(&mut tx, &push).await?;
            }
        }
        shared::set(&mut tx, UPGRADE, ids.last().map(|id| &**id)).await?;
        tx.commit().await?;
    }
}
