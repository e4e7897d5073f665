//! The holds that were rejected, were superseded or landed, by their refs and by what they brought.

use sqlx::AssertSqlSafe;

use super::{
    Conn, Text, Tx,
    column::{ROWS_PER_INSERT, placeholders},
    conditions::Conditions,
};
use crate::domain::{
    PushId, Result, Time,
    push::{Push, Status, history::FoundBy},
};

/// Rows that are there already stay as they are.
pub(crate) async fn add(tx: &mut Tx, push: &Push, found_by: &FoundBy) -> Result<()> {
    for names in found_by.refs.chunks(ROWS_PER_INSERT) {
        let sql = format!(
            "INSERT INTO ended_hold_refs (push, name, mission, repository, state, pushed_at)
             VALUES {} ON CONFLICT DO NOTHING",
            placeholders(names.len(), 6)
        );
        let insert = names.iter().fold(sqlx::query(AssertSqlSafe(sql)), |insert, name| {
            let insert = insert.bind(&push.id).bind(name).bind(&push.mission);
            insert.bind(push.repository.as_str()).bind(Text(push.status())).bind(push.created_at)
        });
        insert.execute(tx.sql()).await?;
    }
    for digests in found_by.digests.chunks(ROWS_PER_INSERT) {
        let sql = format!(
            "INSERT INTO ended_hold_digests (push, digest, state, pushed_at)
             VALUES {} ON CONFLICT DO NOTHING",
            placeholders(digests.len(), 4)
        );
        let insert = digests.iter().fold(sqlx::query(AssertSqlSafe(sql)), |insert, digest| {
            insert.bind(&push.id).bind(digest).bind(Text(push.status())).bind(push.created_at)
        });
        insert.execute(tx.sql()).await?;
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
