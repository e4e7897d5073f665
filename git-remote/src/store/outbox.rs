//! Notifications that are waiting to be sent, and the Slack cards that they keep up to date.

use super::{Conn, Json, Tx};
use crate::{
    error::Result,
    ids::PushId,
    notify::{Letter, Medium, Posted},
    time::Time,
    token,
};

/// Queues a letter, and drops those that are `keep` or more places ahead of it. Gives how many it dropped.
pub(crate) async fn add(
    tx: &mut Tx,
    push: &PushId,
    medium: Medium,
    channel: &str,
    body: &str,
    keep: i64,
) -> Result<u64> {
    let last = sqlx::query_scalar("SELECT seq FROM outbox ORDER BY seq DESC LIMIT 1");
    let seq = last.fetch_optional(&mut **tx).await?.unwrap_or(0_i64) + 1;
    sqlx::query("INSERT INTO outbox VALUES ($1, $2, $3, $4, $5, $6, $7, 0, $7)")
        .bind(seq)
        .bind(format!("msg_{}", token::random_text(24)))
        .bind(push)
        .bind(medium.as_str())
        .bind(channel)
        .bind(body)
        .bind(Time::now())
        .execute(&mut **tx)
        .await?;
    let oldest = sqlx::query("DELETE FROM outbox WHERE seq <= $1").bind(seq - keep);
    Ok(oldest.execute(&mut **tx).await?.rows_affected())
}

/// Letters whose time has come, and that wait for no earlier one about the same push to the same place.
pub(crate) async fn due(conn: &mut Conn, medium: Medium, limit: usize) -> Result<Vec<Letter>> {
    let query = sqlx::query_as(
        "SELECT * FROM outbox WHERE medium = $1 AND due_at <= $2 AND NOT EXISTS (
             SELECT 1 FROM outbox AS earlier WHERE earlier.push = outbox.push
                 AND earlier.medium = outbox.medium AND earlier.channel = outbox.channel
                 AND earlier.seq < outbox.seq)
         ORDER BY due_at, seq LIMIT $3",
    );
    Ok(query.bind(medium.as_str()).bind(Time::now()).bind(limit as i64).fetch_all(conn).await?)
}

/// Does nothing if another process has since begun a later try.
pub(crate) async fn put_off(tx: &mut Tx, letter: &Letter, until: Time) -> Result<()> {
    let query =
        sqlx::query("UPDATE outbox SET tries = $1, due_at = $2 WHERE id = $3 AND tries <= $1");
    query.bind(letter.tries).bind(until).bind(&letter.id).execute(&mut **tx).await?;
    Ok(())
}

pub(crate) async fn remove(tx: &mut Tx, letter: &Letter) -> Result<()> {
    sqlx::query("DELETE FROM outbox WHERE id = $1").bind(&letter.id).execute(&mut **tx).await?;
    Ok(())
}

pub(crate) async fn card_channels(conn: &mut Conn, push: &PushId) -> Result<Vec<String>> {
    let query = sqlx::query_scalar("SELECT channel FROM slack_cards WHERE push = $1");
    Ok(query.bind(push).fetch_all(conn).await?)
}

pub(crate) async fn posted(
    conn: &mut Conn,
    push: &PushId,
    channel: &str,
) -> Result<Option<Posted>> {
    let query = sqlx::query_scalar::<_, Json<Posted>>(
        "SELECT posted FROM slack_cards WHERE push = $1 AND channel = $2 AND posted IS NOT NULL",
    );
    Ok(query.bind(push).bind(channel).fetch_optional(conn).await?.map(|posted| posted.0))
}

pub(crate) async fn save_card(
    tx: &mut Tx,
    push: &PushId,
    channel: &str,
    posted: Option<&Posted>,
) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO slack_cards VALUES ($1, $2, $3)
         ON CONFLICT (push, channel) DO UPDATE SET posted = excluded.posted",
    );
    query.bind(push).bind(channel).bind(posted.map(Json)).execute(&mut **tx).await?;
    Ok(())
}

/// Forgets the cards that will not change again.
pub(crate) async fn prune_cards(tx: &mut Tx) -> Result<()> {
    let query = sqlx::query(
        "DELETE FROM slack_cards
         WHERE NOT EXISTS (SELECT 1 FROM outbox WHERE outbox.push = slack_cards.push AND medium = 'slack')
             AND NOT EXISTS (
                 SELECT 1 FROM pushes WHERE id = slack_cards.push AND state IN ('held', 'landing'))",
    );
    query.execute(&mut **tx).await?;
    Ok(())
}
