//! The API's requests that carried an `Idempotency-Key`, and their answers.

use std::time::Duration;

use super::{
    Conn, Text, Tx,
    bounded::Bounded,
    column::{Columns, from_row},
};
use crate::domain::{
    Result,
    form::SubmissionState,
    idempotency::{KeptAnswer, KeyedRequest, Record},
};

const REQUESTS: Bounded = Bounded { table: "keyed_requests", each_person: 50_000, in_all: 200_000 };
pub(super) const ANSWERS: Bounded =
    Bounded { table: "keyed_answers", each_person: 2000, in_all: 4000 };

from_row!(Record, |row| { content, state: row.text("state")?, issued, repeats, created_at });

pub(crate) async fn find(conn: &mut Conn, request: &KeyedRequest) -> Result<Option<Record>> {
    let query =
        sqlx::query_as("SELECT * FROM keyed_requests WHERE digest = $1 AND expires_at > $2");
    Ok(query.bind(&request.digest).bind(conn.now()).fetch_optional(conn.sql()).await?)
}

/// A request that has issued a secret is done, and any other is running.
pub(crate) async fn add(
    tx: &mut Tx,
    request: &KeyedRequest,
    issued: Option<&str>,
    lasts: Duration,
) -> Result<()> {
    REQUESTS.make_room(tx, &request.caller).await?;
    sqlx::query("INSERT INTO keyed_requests VALUES ($1, $2, $3, $4, $5, 0, $6, $7)")
        .bind(&request.digest)
        .bind(&request.caller)
        .bind(&request.content)
        .bind(Text(issued.map_or(SubmissionState::Running, |_| SubmissionState::Done)))
        .bind(issued)
        .bind(tx.now())
        .bind(tx.now() + lasts)
        .execute(tx.sql())
        .await?;
    Ok(())
}

pub(crate) async fn set_done(tx: &mut Tx, request: &KeyedRequest) -> Result<()> {
    let update = sqlx::query("UPDATE keyed_requests SET state = $1 WHERE digest = $2");
    update.bind(Text(SubmissionState::Done)).bind(&request.digest).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn replace_issued(tx: &mut Tx, request: &KeyedRequest, id: &str) -> Result<()> {
    sqlx::query("UPDATE keyed_requests SET issued = $1, repeats = repeats + 1 WHERE digest = $2")
        .bind(id)
        .bind(&request.digest)
        .execute(tx.sql())
        .await?;
    Ok(())
}

pub(crate) async fn delete(tx: &mut Tx, request: &KeyedRequest) -> Result<()> {
    let delete = sqlx::query("DELETE FROM keyed_requests WHERE digest = $1");
    delete.bind(&request.digest).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn answer(conn: &mut Conn, request: &KeyedRequest) -> Result<Option<KeptAnswer>> {
    let query = sqlx::query_as::<_, (i64, Vec<u8>)>(
        "SELECT status, body FROM keyed_answers WHERE digest = $1",
    );
    let row = query.bind(&request.digest).fetch_optional(conn.sql()).await?;
    Ok(row.and_then(|(status, body)| Some(KeptAnswer { status: status.try_into().ok()?, body })))
}

/// Also drops any answer that is left from an earlier use of the key.
pub(crate) async fn set_answer(
    tx: &mut Tx,
    request: &KeyedRequest,
    answer: Option<KeptAnswer>,
    lasts: Duration,
) -> Result<()> {
    let delete = sqlx::query("DELETE FROM keyed_answers WHERE digest = $1");
    delete.bind(&request.digest).execute(tx.sql()).await?;
    let Some(KeptAnswer { status, body }) = answer else { return Ok(()) };
    ANSWERS.make_room(tx, &request.caller).await?;
    sqlx::query("INSERT INTO keyed_answers VALUES ($1, $2, $3, $4, $5, $6)")
        .bind(&request.digest)
        .bind(&request.caller)
        .bind(i64::from(status))
        .bind(body)
        .bind(tx.now())
        .bind(tx.now() + lasts)
        .execute(tx.sql())
        .await?;
    Ok(())
}
