//! The queue of pushes whose commits and holds are still to be indexed.

use super::{Conn, Tx, conditions::Conditions};
use crate::domain::{
    PushId, RepoName, Result, Time,
    push::{Push, Status, history},
};

/// Which part of the queue matters.
#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    /// Those that arrived last come first.
    Pushes {
        repository: Option<&'a RepoName>,
        since: Option<Time>,
    },
    /// The holds of a repository that later pushes look for. Those that ended last come first.
    EndedHolds(&'a RepoName),
    Listed(&'a [PushId]),
}

/// Queues a push that is being saved, if that can change its rows. `was` is the status that is stored now.
///
/// A push that lands without a hold is queued only once it has, so that indexing does not delay it.
pub(super) async fn note_change(tx: &mut Tx, push: &Push, was: Status) -> Result<()> {
    let is = push.status();
    if [was, is].contains(&Status::Held) || (is.is_final() && is != was) {
        sqlx::query(
            "INSERT INTO unindexed_pushes (push, repository, created_at, hold_ended_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (push) DO UPDATE SET hold_ended_at = excluded.hold_ended_at",
        )
        .bind(&push.id)
        .bind(push.repository.as_str())
        .bind(push.created_at)
        .bind(history::is_ended_hold(push).then(|| push.updated_at.millis()))
        .execute(tx.sql())
        .await?;
    }
    Ok(())
}

pub(crate) async fn queued(conn: &mut Conn, part: Part<'_>, limit: u32) -> Result<Vec<PushId>> {
    let mut conditions = Conditions::default();
    let order = match part {
        Part::Pushes { repository, since } => {
            let since = since.map_or(i64::MIN, Time::millis);
            conditions.add(|it| format!("created_at >= {}", it.number(since)));
            conditions.equal("repository", repository);
            "ORDER BY created_at DESC"
        }
        Part::EndedHolds(repository) => {
            conditions.add(|_| "hold_ended_at IS NOT NULL".to_owned());
            conditions.equal("repository", Some(repository));
            "ORDER BY hold_ended_at DESC"
        }
        Part::Listed(ids) => {
            conditions.add(|it| format!("push IN {}", it.list(ids)));
            "ORDER BY push"
        }
    };
    let select = "SELECT push FROM unindexed_pushes";
    let rows: Vec<(PushId,)> = conditions.fetch(conn, select, order, limit).await?;
    Ok(rows.into_iter().map(|(id,)| id).collect())
}

pub(crate) async fn dequeue(tx: &mut Tx, id: &PushId) -> Result<()> {
    sqlx::query("DELETE FROM unindexed_pushes WHERE push = $1").bind(id).execute(tx.sql()).await?;
    Ok(())
}
