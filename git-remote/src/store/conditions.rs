//! The `WHERE` clause of a query whose filters are optional.

use sqlx::{Any, AssertSqlSafe, FromRow, any::AnyRow};

use super::Conn;
use crate::domain::{RepoPatterns, Result};

/// Up to so many missions or repositories are looked up by name. With more, it is quicker to read a list in its
/// own order, and to test each row.
pub(super) const FEW_NAMES: u32 = 1000;

enum Parameter {
    Text(String),
    Number(i64),
}

/// Conditions that must all hold, and the values of their parameters.
#[derive(Default)]
pub(super) struct Conditions {
    all: Vec<String>,
    parameters: Vec<Parameter>,
}

impl Conditions {
    fn parameter(&mut self, value: Parameter) -> String {
        self.parameters.push(value);
        format!("${}", self.parameters.len())
    }

    /// The placeholder that stands for a text.
    pub fn text(&mut self, value: impl ToString) -> String {
        self.parameter(Parameter::Text(value.to_string()))
    }

    /// The placeholder that stands for a number.
    pub fn number(&mut self, value: i64) -> String {
        self.parameter(Parameter::Number(value))
    }

    /// What follows `LIKE` to find a part of a name. The part must have no `%` or `!`.
    pub fn containing(&mut self, part: &str) -> String {
        format!("{} ESCAPE '!'", self.text(format!("%{}%", part.replace('_', "!_"))))
    }

    /// What follows `IN`. With no values, nothing is in it.
    pub fn list(&mut self, values: impl IntoIterator<Item = impl ToString>) -> String {
        let each = Vec::from_iter(values.into_iter().map(|value| self.text(value)));
        format!("({})", if each.is_empty() { "NULL".to_owned() } else { each.join(", ") })
    }

    /// A condition that holds for the rows whose `repository` one of the patterns covers.
    pub fn covered_by(&mut self, patterns: Option<&RepoPatterns>) -> String {
        let Some(patterns) = patterns else { return "TRUE".to_owned() };
        if patterns.as_slice().is_empty() {
            return "FALSE".to_owned();
        }
        let each = patterns.as_slice().iter().map(|glob| {
            let like = glob.replace('_', "!_").replace('*', "%").replace('?', "_");
            format!("repository LIKE {} ESCAPE '!'", self.text(like))
        });
        // In groups, since SQLite bounds the depth of an expression.
        let groups = Vec::from_iter(each);
        let groups = Vec::from_iter(groups.chunks(32).map(|group| group.join(" OR ")));
        format!("(({}))", groups.join(") OR ("))
    }

    /// `write` gives the condition's SQL, which may hold outside values only as placeholders.
    pub fn add(&mut self, write: impl FnOnce(&mut Self) -> String) {
        let condition = write(self);
        self.all.push(condition);
    }

    /// Adds nothing for `None`.
    pub fn equal(&mut self, column: &str, value: Option<impl ToString>) {
        self.one_of(column, value.map(|value| vec![value.to_string()]));
    }

    /// Adds nothing for `None`.
    pub fn one_of(&mut self, column: &str, values: Option<Vec<String>>) {
        if let Some(values) = values {
            self.add(|it| format!("{column} IN {}", it.list(values)));
        }
    }

    /// The names that `select` gives under the conditions, unless there are more than `FEW_NAMES`.
    pub async fn few_names(self, conn: &mut Conn, select: &str) -> Result<Option<Vec<String>>> {
        let found: Vec<(String,)> = self.fetch(conn, select, "", FEW_NAMES + 1).await?;
        Ok((found.len() <= FEW_NAMES as usize)
            .then(|| found.into_iter().map(|(name,)| name).collect()))
    }

    /// How many rows of `table` meet the conditions. Counting goes in `order`, and stops at `most`.
    pub async fn count(
        self,
        conn: &mut Conn,
        table: &str,
        order: &str,
        most: u32,
    ) -> Result<usize> {
        let select = format!("SELECT count(*) FROM (SELECT 1 FROM {table}");
        let end = format!("{order} LIMIT {most}) AS counted");
        let rows: Vec<(i64,)> = self.fetch(conn, &select, &end, 1).await?;
        Ok(rows.first().map_or(0, |&(count,)| count as usize))
    }

    /// Runs `select`, with the conditions, `order` and a limit after it.
    pub async fn fetch<T: for<'r> FromRow<'r, AnyRow> + Send + Unpin>(
        mut self,
        conn: &mut Conn,
        select: &str,
        order: &str,
        limit: u32,
    ) -> Result<Vec<T>> {
        let limit = self.number(limit.into());
        let sql = format!("{select} WHERE {} {order} LIMIT {limit}", self.all.join(" AND "));
        // After five runs of a statement that is kept, PostgreSQL may plan it without its values. A plan for few
        // rows is then used for a million.
        let mut query = sqlx::query_as::<Any, T>(AssertSqlSafe(sql)).persistent(false);
        for parameter in self.parameters {
            query = match parameter {
                Parameter::Text(text) => query.bind(text),
                Parameter::Number(number) => query.bind(number),
            };
        }
        Ok(query.fetch_all(conn.sql()).await?)
    }
}
