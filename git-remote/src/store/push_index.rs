//! The queue of pushes whose commits and holds are still to be indexed.

use super::{Conn, Tx, conditions::Conditions};
use crate::domain::{
    PushId, RepoName, Result, Time,
    push::{Push, Status},
};

/// Which part of the queue matters.
#[derive(Clone, Copy, Default)]
pub(crate) struct Part<'a> {
    pub repository: Option<&'a RepoName>,
    pub since: Option<Time>,
}

/// Queues a push that is being saved, if that can change its rows. `was` is the status that is stored now.
///
/// A push that lands without a hold is queued only once it has, so that indexing does not delay it.
pub(super) async fn note_change(tx: &mut Tx, push: &Push, was: Status) -> Result<()> {
    let is = push.status();
    if [was, is].contains(&Status::Held) || (is.is_final() && is != was) {
        let insert = "INSERT INTO unindexed_pushes VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let query = sqlx::query(insert).bind(&push.id).bind(push.repository.as_str());
        query.bind(push.created_at).execute(tx.sql()).await?;
    }
    Ok(())
}

/// Newest first.
pub(crate) async fn queued(conn: &mut Conn, part: Part<'_>, limit: u32) -> Result<Vec<PushId>> {
    let mut conditions = Conditions::default();
    let since = part.since.map_or(i64::MIN, Time::millis);
    conditions.add(|it| format!("created_at >= {}", it.number(since)));
    conditions.equal("repository", part.repository);
    let (select, order) = ("SELECT push FROM unindexed_pushes", "ORDER BY created_at DESC");
    let rows: Vec<(PushId,)> = conditions.fetch(conn, select, order, limit).await?;
    Ok(rows.into_iter().map(|(id,)| id).collect())
}

pub(crate) async fn dequeue(tx: &mut Tx, id: &PushId) -> Result<()> {
    sqlx::query("DELETE FROM unindexed_pushes WHERE push = $1").bind(id).execute(tx.sql()).await?;
    Ok(())
}
