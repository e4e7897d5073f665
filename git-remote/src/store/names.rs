//! The names that lists can be filtered by.
//!
//! A part of a name is first turned into whole names, so that the list itself is still read by an index.

use super::{Conn, conditions::Conditions};
use crate::domain::{NamePart, PersonName, RepoPatterns, Result, name_part::MAX_NAMES};

#[derive(Clone, Copy)]
pub(crate) enum Names<'a> {
    Missions,
    People,
    AuditedActions,
    AuditedRepositories,
    /// The missions that have pushed to a repository within the patterns.
    PushingMissions(Option<&'a RepoPatterns>),
    /// The repositories within the patterns that have been pushed to.
    PushedRepositories(Option<&'a RepoPatterns>),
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

impl Names<'_> {
    /// A query with the one column `name`.
    fn query(self, conditions: &mut Conditions) -> String {
        match self {
            Self::Missions => "SELECT name FROM missions ORDER BY lower(name)".to_owned(),
            Self::People => {
                let first_admin = conditions.text(PersonName::first_admin());
                format!("SELECT {first_admin} AS name UNION ALL SELECT name FROM people")
            }
            Self::AuditedActions => distinct("audit", "action"),
            Self::AuditedRepositories => distinct("audit", "repository"),
            Self::PushingMissions(within) => format!(
                "SELECT name FROM missions
                 WHERE EXISTS (SELECT 1 FROM pushes WHERE mission = missions.name AND {}) ORDER BY lower(name)",
                conditions.covered_by(within)
            ),
            Self::PushedRepositories(within) => {
                let within = conditions.covered_by(within);
                format!("{} WHERE {within}", distinct("pushes", "repository"))
            }
        }
    }

    async fn containing(
        self,
        conn: &mut Conn,
        part: &str,
        order: &str,
        limit: usize,
    ) -> Result<Vec<String>> {
        let mut conditions = Conditions::default();
        let select = format!("SELECT name FROM ({}) AS candidates", self.query(&mut conditions));
        let like = format!("%{}%", part.replace('_', "!_"));
        conditions.add(|it| format!("lower(name) LIKE {} ESCAPE '!'", it.text(like)));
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
