//! Receipts, the policies that they name, and the queue of landed pushes that have none yet.

use super::{Conn, Tx};
use crate::domain::{
    PushId, Result, Time,
    push::{Push, Status},
    receipt::PolicyText,
};

/// Queues a push that is being saved, if it has just landed. `was` is the status that is stored now.
pub(super) async fn note_change(tx: &mut Tx, push: &Push, was: Status) -> Result<()> {
    if push.status() == Status::Landed && was != Status::Landed {
        let query = sqlx::query(
            "INSERT INTO unsigned_pushes (push, due_at) VALUES ($1, 0) ON CONFLICT (push) DO NOTHING",
        );
        query.bind(&push.id).execute(tx.sql()).await?;
    }
    Ok(())
}

/// The queued pushes that are due. Those that were never postponed come first.
pub(crate) async fn due(conn: &mut Conn, limit: u32) -> Result<Vec<PushId>> {
    let query = sqlx::query_scalar(
        "SELECT push FROM unsigned_pushes WHERE due_at <= $1 ORDER BY due_at LIMIT $2",
    );
    Ok(query.bind(conn.now()).bind(i64::from(limit)).fetch_all(conn.sql()).await?)
}

pub(crate) async fn postpone(tx: &mut Tx, id: &PushId, until: Time) -> Result<()> {
    let query = sqlx::query("UPDATE unsigned_pushes SET due_at = $1 WHERE push = $2");
    query.bind(until).bind(id).execute(tx.sql()).await?;
    Ok(())
}

/// Takes the push off the queue. If it has a receipt already, that one stays.
pub(crate) async fn add(
    tx: &mut Tx,
    id: &PushId,
    envelope: &str,
    policy: Option<&PolicyText>,
) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO receipts (push, envelope, policy_digest) VALUES ($1, $2, $3) ON CONFLICT (push) DO NOTHING",
    );
    query
        .bind(id)
        .bind(envelope)
        .bind(policy.map(|it| it.sha256.clone()))
        .execute(tx.sql())
        .await?;
    if let Some(PolicyText { sha256, text }) = policy {
        let query = sqlx::query(
            "INSERT INTO receipt_policies (digest, text) VALUES ($1, $2) ON CONFLICT (digest) DO NOTHING",
        );
        query.bind(sha256).bind(text).execute(tx.sql()).await?;
    }
    sqlx::query("DELETE FROM unsigned_pushes WHERE push = $1").bind(id).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn find(conn: &mut Conn, id: &PushId) -> Result<Option<String>> {
    let query = sqlx::query_scalar("SELECT envelope FROM receipts WHERE push = $1");
    Ok(query.bind(id).fetch_optional(conn.sql()).await?)
}

/// The policy that a push's receipt names.
pub(crate) async fn policy(conn: &mut Conn, id: &PushId) -> Result<Option<PolicyText>> {
    let query = sqlx::query_scalar(
        "SELECT text FROM receipt_policies WHERE digest = (SELECT policy_digest FROM receipts WHERE push = $1)",
    );
    Ok(query.bind(id).fetch_optional(conn.sql()).await?.map(PolicyText::new))
}
