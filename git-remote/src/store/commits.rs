//! The commits by which pushes are found.

use pack_review::Oid;
use sqlx::{AssertSqlSafe, Row};

use super::{
    Conn, Text, Tx,
    column::{Columns, ROWS_PER_INSERT, from_row, placeholders},
    conditions::Conditions,
    sight,
};
use crate::domain::{
    PushId, RepoName, Result,
    person::Sight,
    push::Push,
    why::{CommitPrefix, PushedCommit},
};

const COLUMNS: usize = 5;
/// Enough to show that a prefix is ambiguous.
const MATCHES: u32 = 3;

pub(crate) struct Found {
    pub push: PushId,
    pub commit: PushedCommit,
}

from_row!(Found, |row| {
    push,
    commit: PushedCommit {
        id: row.text("id")?,
        name: row.try_get("name")?,
        is_new: row.try_get::<i64, _>("is_new")? == 1,
    },
});

/// Rows that are there already stay as they are.
pub(crate) async fn add(tx: &mut Tx, push: &Push, commits: &[PushedCommit]) -> Result<()> {
    for commits in commits.chunks(ROWS_PER_INSERT) {
        let values = placeholders(commits.len(), COLUMNS);
        let sql = format!("INSERT INTO pushed_commits VALUES {values} ON CONFLICT DO NOTHING");
        let insert = commits.iter().fold(sqlx::query(AssertSqlSafe(sql)), |insert, commit| {
            let insert = insert.bind(Text(commit.id)).bind(push.repository.as_str()).bind(&push.id);
            insert.bind(commit.name.clone()).bind(i64::from(commit.is_new))
        });
        insert.execute(tx.sql()).await?;
    }
    Ok(())
}

/// SQLite reads the tables of a cross join in the order given.
const JOINED: &str = "FROM pushed_commits AS commits
    CROSS JOIN (SELECT id AS pushed, mission, state, created_at, updated_at FROM pushes) AS pushes";

/// The conditions on `JOINED` for the commits between two ids, of the pushes within sight.
async fn between(
    conn: &mut Conn,
    (low, high): (impl ToString, impl ToString),
    repository: Option<&RepoName>,
    within: Sight<'_>,
) -> Result<Conditions> {
    let mut conditions = Conditions::default();
    conditions
        .add(|it| format!("pushed = push AND id BETWEEN {} AND {}", it.text(low), it.text(high)));
    conditions.equal("repository", repository);
    sight::narrow(conn, &mut conditions, within).await?;
    Ok(conditions)
}

/// A few of the commits that start so, each with its repository.
pub(crate) async fn starting_with(
    conn: &mut Conn,
    prefix: &CommitPrefix,
    repository: Option<&RepoName>,
    within: Sight<'_>,
) -> Result<Vec<(Oid, RepoName)>> {
    let conditions = between(conn, prefix.bounds(), repository, within).await?;
    let select = format!("SELECT DISTINCT id, repository {JOINED}");
    let rows: Vec<(Text<Oid>, Text<RepoName>)> =
        conditions.fetch(conn, &select, "ORDER BY id, repository", MATCHES).await?;
    Ok(rows.into_iter().map(|(id, repository)| (id.0, repository.0)).collect())
}

/// The push that first landed the commit as a new one, and up to `limit` others that have it, newest first.
pub(crate) async fn pushes_with(
    conn: &mut Conn,
    (id, repository): &(Oid, RepoName),
    within: Sight<'_>,
    limit: u32,
) -> Result<(Option<Found>, Vec<Found>)> {
    let select = format!("SELECT commits.* {JOINED}");
    // The `|| ''` and the `+ 0` keep the planner from starting with an index of all pushes.
    let mut landed = between(conn, (id, id), Some(repository), within).await?;
    landed.add(|_| "is_new = 1 AND state || '' = 'landed'".to_owned());
    let first: Option<Found> =
        landed.fetch(conn, &select, "ORDER BY updated_at, push", 1).await?.pop();
    let mut others = between(conn, (id, id), Some(repository), within).await?;
    if let Some(first) = &first {
        others.add(|it| format!("push <> {}", it.text(&first.push)));
    }
    Ok((first, others.fetch(conn, &select, "ORDER BY created_at + 0 DESC, push", limit).await?))
}
