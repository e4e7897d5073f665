//! The console's forms that have been sent, and their sealed results and drafts.

use std::time::Duration;

use super::{Conn, Text, Tx, bounded::Bounded, idempotency::ANSWERS};
use crate::domain::{PersonName, Result, Time, form::SubmissionState};

const SUBMISSIONS: Bounded =
    Bounded { table: "form_submissions", each_person: 2000, in_all: 100_000 };
const SEALED: Bounded = Bounded { table: "sealed_values", each_person: 50, in_all: 2000 };

/// The tables whose rows backups leave out.
pub(super) const NOT_BACKED_UP: [&str; 3] = [SUBMISSIONS.table, SEALED.table, ANSWERS.table];

/// The state of a submission, and when it was sent.
pub(crate) async fn submission(
    conn: &mut Conn,
    digest: &str,
) -> Result<Option<(SubmissionState, Time)>> {
    let query = sqlx::query_as("SELECT state, created_at FROM form_submissions WHERE digest = $1");
    let row = query.bind(digest).fetch_optional(conn.sql()).await?;
    Ok(row.map(|(Text(state), sent_at)| (state, sent_at)))
}

pub(crate) async fn add_submission(
    tx: &mut Tx,
    person: &PersonName,
    digest: &str,
    lasts: Duration,
) -> Result<()> {
    SUBMISSIONS.make_room(tx, person).await?;
    sqlx::query("INSERT INTO form_submissions VALUES ($1, $2, $3, $4, $5)")
        .bind(digest)
        .bind(person)
        .bind(Text(SubmissionState::Running))
        .bind(tx.now())
        .bind(tx.now() + lasts)
        .execute(tx.sql())
        .await?;
    Ok(())
}

pub(crate) async fn set_state(tx: &mut Tx, digest: &str, state: SubmissionState) -> Result<()> {
    let update = sqlx::query("UPDATE form_submissions SET state = $1 WHERE digest = $2");
    update.bind(Text(state)).bind(digest).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn delete_submission(tx: &mut Tx, digest: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM form_submissions WHERE digest = $1");
    delete.bind(digest).execute(tx.sql()).await?;
    Ok(())
}

pub(crate) async fn sealed(
    conn: &mut Conn,
    person: &PersonName,
    digest: &str,
) -> Result<Option<Vec<u8>>> {
    let query = sqlx::query_scalar(
        "SELECT sealed FROM sealed_values WHERE digest = $1 AND person = $2 AND expires_at > $3",
    );
    Ok(query.bind(digest).bind(person).bind(conn.now()).fetch_optional(conn.sql()).await?)
}

pub(crate) async fn add_sealed(
    tx: &mut Tx,
    person: &PersonName,
    digest: &str,
    sealed: Vec<u8>,
    lasts: Duration,
) -> Result<()> {
    SEALED.make_room(tx, person).await?;
    sqlx::query("INSERT INTO sealed_values VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING")
        .bind(digest)
        .bind(person)
        .bind(tx.now())
        .bind(tx.now() + lasts)
        .bind(sealed)
        .execute(tx.sql())
        .await?;
    Ok(())
}

pub(crate) async fn delete_sealed(tx: &mut Tx, person: &PersonName, digest: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM sealed_values WHERE digest = $1 AND person = $2");
    delete.bind(digest).bind(person).execute(tx.sql()).await?;
    Ok(())
}
