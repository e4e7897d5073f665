//! The gateway's own moves in a repository, as the watcher needs them.

use std::time::Duration;

use pack_review::Oid;

use crate::{
    domain::{
        RepoName, Result, Time,
        push::{Push, RefMove, State, effective},
        time::{DAY, HOUR},
        watch::{Activity, CLOCK_SKEW, Move, Step, tips::OwnMoves},
    },
    store::{
        Conn, Text, Tx,
        column::{Columns, from_row},
        ref_moves,
    },
};

/// How long after its push has ended GitHub may still apply an unanswered request.
const APPLIED_WITHIN: Duration = HOUR;
/// Of unconfirmed moves and of the runs of `doctor`.
const KEPT_FOR: Duration = DAY.saturating_mul(30);

from_row!(Move, |row| {
    name,
    step: Step { old: row.text_or_null("old_id")?, new: row.text_or_null("new_id")? },
});

/// The number of the repository's latest recorded move, or 0.
pub(crate) async fn last_number(conn: &mut Conn, repository: &RepoName) -> Result<i64> {
    let query = sqlx::query_scalar(
        "SELECT seq FROM ref_moves WHERE repository = $1 ORDER BY seq DESC LIMIT 1",
    );
    Ok(query.bind(repository.as_str()).fetch_optional(conn.sql()).await?.unwrap_or(0))
}

/// The moves after the one numbered `through`, those in flight, and those that may have happened since `listed_at`.
pub(crate) async fn since(
    conn: &mut Conn,
    repository: &RepoName,
    through: i64,
    listed_at: Time,
) -> Result<OwnMoves> {
    // Outside a transaction, a landing that ends between two queries is found by the later query.
    let in_flight = in_flight(conn, repository).await?;
    let query = sqlx::query(
        "SELECT seq, name, old_id, new_id FROM ref_moves WHERE repository = $1 AND seq > $2 ORDER BY seq",
    );
    let numbered = |row| Ok((sqlx::Row::try_get(&row, "seq")?, sqlx::FromRow::from_row(&row)?));
    let landed = query.bind(repository.as_str()).bind(through).try_map(numbered);
    let landed = landed.fetch_all(conn.sql()).await?;
    Ok(OwnMoves { landed, in_flight, unconfirmed: unconfirmed(conn, repository, listed_at).await? })
}

async fn in_flight(conn: &mut Conn, repository: &RepoName) -> Result<Vec<Move>> {
    // The `|| ''` keeps the planner on the index by state.
    let query =
        sqlx::query_as("SELECT * FROM pushes WHERE state = 'landing' AND repository || '' = $1");
    let landing: Vec<Push> = query.bind(repository.as_str()).fetch_all(conn.sql()).await?;
    let is_sent = |push: &&Push| matches!(&push.state, State::Landing(it) if it.attempts.sent);
    Ok(landing
        .iter()
        .filter(is_sent)
        .flat_map(|it| effective(&it.updates))
        .map(Move::from)
        .collect())
}

/// The moves of unanswered requests that GitHub may have made at `at` or later.
pub(crate) async fn unconfirmed(
    conn: &mut Conn,
    repository: &RepoName,
    at: Time,
) -> Result<Vec<Move>> {
    let query =
        sqlx::query_as("SELECT * FROM unconfirmed_moves WHERE repository = $1 AND ended_at >= $2");
    Ok(query.bind(repository.as_str()).bind(at - APPLIED_WITHIN).fetch_all(conn.sql()).await?)
}

/// Records the moves of a push that ends without landing, although a request for them may have taken effect.
pub(crate) async fn add_unconfirmed(tx: &mut Tx, push: &Push) -> Result<()> {
    let delete = sqlx::query("DELETE FROM unconfirmed_moves WHERE ended_at < $1");
    delete.bind(tx.now() - KEPT_FOR).execute(tx.sql()).await?;
    for update in effective(&push.updates) {
        sqlx::query("INSERT INTO unconfirmed_moves VALUES ($1, $2, $3, $4, $5)")
            .bind(push.repository.as_str())
            .bind(&update.name)
            .bind(update.old.map(Text))
            .bind(update.new.map(Text))
            .bind(tx.now())
            .execute(tx.sql())
            .await?;
    }
    Ok(())
}

/// Records that `doctor --write` begins to push to the repository.
pub(crate) async fn add_doctor_run(tx: &mut Tx, repository: &RepoName) -> Result<()> {
    let delete = sqlx::query("DELETE FROM doctor_runs WHERE began_at < $1");
    delete.bind(tx.now() - KEPT_FOR).execute(tx.sql()).await?;
    let insert = sqlx::query("INSERT INTO doctor_runs VALUES ($1, $2)");
    insert.bind(repository.as_str()).bind(tx.now()).execute(tx.sql()).await?;
    Ok(())
}

/// When each run of `doctor --write` began.
pub(crate) async fn doctor_runs(conn: &mut Conn, repository: &RepoName) -> Result<Vec<Time>> {
    let query = sqlx::query_scalar("SELECT began_at FROM doctor_runs WHERE repository = $1");
    Ok(query.bind(repository.as_str()).fetch_all(conn.sql()).await?)
}

/// Whether the gateway has ever put the ref at `id`.
pub(crate) async fn has_put(
    conn: &mut Conn,
    repository: &RepoName,
    name: &str,
    id: Oid,
) -> Result<bool> {
    let query = sqlx::query(
        "SELECT 1 FROM ref_moves WHERE repository = $1 AND name = $2 AND new_id = $3 LIMIT 1",
    );
    let query = query.bind(repository.as_str()).bind(name).bind(Text(id));
    Ok(query.fetch_optional(conn.sql()).await?.is_some())
}

/// The gateway's latest move of a ref that is at `tip`, unless the gateway has ever put the ref there.
pub(crate) async fn latest_elsewhere(
    conn: &mut Conn,
    repository: &RepoName,
    name: &str,
    tip: Oid,
) -> Result<Option<RefMove>> {
    let latest = ref_moves::latest(conn, repository, name, Some(tip)).await?;
    let Some(latest) = latest.filter(|it| it.update.new != Some(tip)) else { return Ok(None) };
    Ok((!has_put(conn, repository, name, tip).await?).then_some(latest))
}

/// The number of the gateway's move that an entry of the activity log shows, if it shows one.
///
/// One move accounts for one entry. An entry under the App's identity has the better claim, so it may
/// take a move that another actor's entry has taken.
pub(crate) async fn shown_by(
    conn: &mut Conn,
    repository: &RepoName,
    entry: &Activity,
) -> Result<Option<i64>> {
    let text = |id: Option<Oid>| id.map(|id| id.to_string()).unwrap_or_default();
    let query = sqlx::query_scalar(
        "SELECT seq FROM ref_moves WHERE repository = $1 AND name = $2
             AND coalesce(old_id, '') = $3 AND coalesce(new_id, '') = $4 AND landed_at >= $5
             AND NOT EXISTS (SELECT 1 FROM activity WHERE own_move = ref_moves.seq AND by_app >= $6)
         ORDER BY seq LIMIT 1",
    );
    let query = query.bind(repository.as_str()).bind(&entry.name);
    let query = query.bind(text(entry.old)).bind(text(entry.new)).bind(entry.at - CLOCK_SKEW);
    Ok(query.bind(i64::from(entry.by_app)).fetch_optional(conn.sql()).await?)
}
