//! Limiting a query of pushes to those that someone may see.

use super::{Conn, conditions::Conditions, names};
use crate::domain::{PersonName, RepoPatterns, Result, person::Sight};

/// Keeps the rows of the table `pushes` that are within sight.
pub(super) async fn narrow(
    conn: &mut Conn,
    conditions: &mut Conditions,
    sight: Sight<'_>,
) -> Result<()> {
    let condition = match sight {
        Sight::Everything => conditions.covered_by(None),
        Sight::Repositories(patterns) => in_repositories(conn, conditions, patterns).await?,
        Sight::MissionsOf(creator) => match few_missions(conn, creator).await? {
            Some(names) => format!("pushes.mission IN {}", conditions.list(names)),
            None => has_creator(conditions, creator),
        },
    };
    conditions.add(|_| condition);
    Ok(())
}

/// A condition on the column `repository`. It has whole names unless there are many, since no index finds a pattern.
pub(super) async fn in_repositories(
    conn: &mut Conn,
    conditions: &mut Conditions,
    patterns: &RepoPatterns,
) -> Result<String> {
    let mut known = Conditions::default();
    let select =
        format!("SELECT name FROM ({}) AS covered", names::pushed_within(&mut known, patterns));
    known.add(|_| "TRUE".to_owned());
    Ok(match known.few_names(conn, &select).await? {
        Some(names) => format!("repository IN {}", conditions.list(names)),
        None => conditions.covered_by(Some(patterns)),
    })
}

/// The names of the creator's missions, unless there are many.
pub(super) async fn few_missions(
    conn: &mut Conn,
    creator: &PersonName,
) -> Result<Option<Vec<String>>> {
    let mut conditions = Conditions::default();
    conditions.add(|it| created_by(it, creator));
    conditions.few_names(conn, "SELECT name FROM missions").await
}

/// A condition on the table `missions`.
pub(super) fn created_by(conditions: &mut Conditions, creator: &PersonName) -> String {
    format!("lower(missions.created_by) = lower({})", conditions.text(creator))
}

/// A condition on the table `pushes`.
pub(super) fn has_creator(conditions: &mut Conditions, creator: &PersonName) -> String {
    let created_by = created_by(conditions, creator);
    format!("EXISTS (SELECT 1 FROM missions WHERE missions.name = pushes.mission AND {created_by})")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        clock,
        store::{Store, conditions::FEW_NAMES, names::Names},
    };

    #[tokio::test]
    async fn a_creator_of_few_or_of_many_missions_sees_only_their_pushes() {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}/db", folder.path().display());
        let mut tx = Store::open(&url, Arc::new(clock::now)).await.unwrap().write().await.unwrap();
        let missions = "WITH RECURSIVE run (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM run WHERE n <= $1)
            INSERT INTO missions (name, created_by, repositories, policy_version, signing_keys, created_at, expires_at)
            SELECT 'run-' || n, iif(n = 0, 'few', 'many'), '[]', 1, '[]', 0, 0 FROM run";
        sqlx::query(missions).bind(i64::from(FEW_NAMES)).execute(tx.sql()).await.unwrap();
        let pushes = "INSERT INTO pushes (id, mission, repository, policy_version, identity, state, details, created_at, updated_at)
            SELECT name, name, 'acme/' || created_by, 1, '', 'held', '{}', 0, 0 FROM missions WHERE name IN ('run-0', 'run-1')";
        sqlx::query(pushes).execute(tx.sql()).await.unwrap();

        for (name, own) in [("few", "run-0"), ("many", "run-1")] {
            let creator = name.parse().unwrap();
            assert_eq!(few_missions(&mut tx, &creator).await.unwrap().is_some(), name == "few");
            let (sight, mut conditions) = (Sight::MissionsOf(&creator), Conditions::default());
            narrow(&mut tx, &mut conditions, sight).await.unwrap();
            let seen = conditions.fetch::<(String,)>(&mut tx, "SELECT id FROM pushes", "", 9).await;
            assert_eq!(seen.unwrap(), [(own.to_owned(),)]);
            assert_eq!(Names::PushingMissions(sight).offered(&mut tx).await.unwrap(), [own]);
            let repositories = Names::PushedRepositories(sight).offered(&mut tx).await.unwrap();
            assert_eq!(repositories, [format!("acme/{name}")]);
        }
    }
}
