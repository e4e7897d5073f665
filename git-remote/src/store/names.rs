//! The names that lists can be filtered by.
//!
//! A part of a name is first turned into whole names, so that the list itself is still read by an index.

use super::{Conn, conditions::Conditions, sight};
use crate::domain::{
    NamePart, PersonName, RepoPatterns, Result, name_part::MAX_NAMES, person::Sight,
};

#[derive(Clone, Copy)]
pub(crate) enum Names<'a> {
    Missions,
    People,
    AuditedActions,
    AuditedRepositories,
    /// The missions that have a push within sight.
    PushingMissions(Sight<'a>),
    /// The repositories that have a push within sight.
    PushedRepositories(Sight<'a>),
}

/// A query for the different values of an indexed column. It makes one look-up for each, and not one for each row.
fn distinct(table: &str, column: &str) -> String {
    format!(
        "WITH RECURSIVE known ({column}) AS (
             SELECT min({column}) FROM {table}
             UNION ALL
             SELECT (SELECT min({column}) FROM {table} WHERE {column} > known.{column})
             FROM known WHERE {column} IS NOT NULL
         ) SELECT {column} AS name FROM known"
    )
}

/// A query for the repositories that have a push, and that one of the patterns covers.
pub(super) fn pushed_within(conditions: &mut Conditions, patterns: &RepoPatterns) -> String {
    format!("{} WHERE {}", distinct("pushes", "repository"), conditions.covered_by(Some(patterns)))
}

impl Names<'_> {
    /// A query with the one column `name`.
    async fn query(self, conn: &mut Conn, conditions: &mut Conditions) -> Result<String> {
        let repositories = || distinct("pushes", "repository");
        Ok(match self {
            Self::Missions => "SELECT name FROM missions ORDER BY lower(name)".to_owned(),
            Self::People => {
                let first_admin = conditions.text(PersonName::first_admin());
                format!("SELECT {first_admin} AS name UNION ALL SELECT name FROM people")
            }
            Self::AuditedActions => distinct("audit", "action"),
            Self::AuditedRepositories => distinct("audit", "repository"),
            Self::PushingMissions(within) => {
                let (of_mission, of_push) = match within {
                    Sight::Everything => ("TRUE".to_owned(), "TRUE".to_owned()),
                    Sight::Repositories(patterns) => (
                        "TRUE".to_owned(),
                        sight::in_repositories(conn, conditions, patterns).await?,
                    ),
                    Sight::MissionsOf(creator) => {
                        (sight::created_by(conditions, creator), "TRUE".to_owned())
                    }
                };
                format!(
                    "SELECT name FROM missions WHERE {of_mission}
                     AND EXISTS (SELECT 1 FROM pushes WHERE mission = missions.name AND {of_push}) ORDER BY lower(name)"
                )
            }
            Self::PushedRepositories(Sight::Everything) => repositories(),
            Self::PushedRepositories(Sight::Repositories(patterns)) => {
                pushed_within(conditions, patterns)
            }
            Self::PushedRepositories(Sight::MissionsOf(creator)) => {
                match sight::few_missions(conn, creator).await? {
                    Some(names) => format!(
                        "SELECT DISTINCT repository AS name FROM pushes WHERE mission IN {} ORDER BY 1",
                        conditions.list(names)
                    ),
                    None => format!(
                        "{} WHERE EXISTS (SELECT 1 FROM pushes WHERE pushes.repository = known.repository AND {})",
                        repositories(),
                        sight::has_creator(conditions, creator)
                    ),
                }
            }
        })
    }

    async fn containing(
        self,
        conn: &mut Conn,
        part: &str,
        order: &str,
        limit: usize,
    ) -> Result<Vec<String>> {
        let mut conditions = Conditions::default();
        let select = format!(
            "SELECT name FROM ({}) AS candidates",
            self.query(conn, &mut conditions).await?
        );
        conditions.add(|it| format!("lower(name) LIKE {}", it.containing(part)));
        let rows: Vec<(String,)> = conditions.fetch(conn, &select, order, limit as u32).await?;
        Ok(rows.into_iter().map(|(name,)| name).collect())
    }

    /// Up to `MAX_NAMES` of them.
    pub async fn offered(self, conn: &mut Conn) -> Result<Vec<String>> {
        self.containing(conn, "", "", MAX_NAMES).await
    }

    /// Those that a part stands for, if one is given.
    pub(super) async fn meant_by(
        self,
        conn: &mut Conn,
        part: Option<&NamePart>,
    ) -> Result<Option<Vec<String>>> {
        let part = match (part, self) {
            (None, _) => return Ok(None),
            (Some(part), Self::AuditedRepositories | Self::PushedRepositories(_)) => {
                part.of_repository()
            }
            (Some(part), _) => part.clone(),
        };
        // The shortest first, so that the limit cannot cut off a name that was typed whole.
        let found =
            self.containing(conn, part.as_str(), "ORDER BY length(name)", MAX_NAMES + 1).await?;
        part.select(found).map(Some)
    }
}
