//! Tables as the database itself describes them, so that a backup can miss none.

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, from_value};
use sqlx::{AnyConnection, AssertSqlSafe, Row, any::AnyRow};

use crate::store::{Dialect, column::placeholders};

pub(super) struct Table {
    pub name: String,
    /// Each one's name, and its type in lower case.
    columns: Vec<(String, String)>,
}

/// Every table but the list of migrations, in the order they were made.
pub(super) async fn all(conn: &mut AnyConnection, dialect: Dialect) -> Result<Vec<Table>> {
    let sql = match dialect {
        Dialect::Sqlite => {
            "SELECT t.name, c.name, lower(c.type) FROM sqlite_master t, pragma_table_info(t.name) c
             WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' ORDER BY t.rowid, c.cid"
        }
        Dialect::Postgres => {
            "SELECT t.relname::text, c.attname::text, format_type(c.atttypid, NULL)
             FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid JOIN pg_namespace n ON n.oid = t.relnamespace
             WHERE t.relkind = 'r' AND n.nspname = current_schema() AND c.attnum > 0 AND NOT c.attisdropped
             ORDER BY t.oid, c.attnum"
        }
    };
    let mut tables: Vec<Table> = Vec::new();
    for (name, column, kind) in
        sqlx::query_as::<_, (String, String, String)>(sql).fetch_all(conn).await?
    {
        match tables.last_mut() {
            Some(table) if table.name == name => table.columns.push((column, kind)),
            _ => tables.push(Table { name, columns: vec![(column, kind)] }),
        }
    }
    tables.retain(|table| table.name != "_sqlx_migrations");
    Ok(tables)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Table {
    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn select(&self) -> String {
        format!("SELECT * FROM {}", quoted(&self.name))
    }

    pub fn cells(&self, row: &AnyRow) -> Result<Vec<Value>> {
        let cell = |(n, (name, kind)): (usize, &(String, String))| {
            Ok(match kind.as_str() {
                "bigint" => row.try_get::<Option<i64>, _>(n)?.into(),
                "text" => row.try_get::<Option<String>, _>(n)?.into(),
                "bytea" => row
                    .try_get::<Option<Vec<u8>>, _>(n)?
                    .map(|data| BASE64_STANDARD.encode(data))
                    .into(),
                _ => bail!(
                    "{}.{name} is not vaubaan's. Give the gateway a database of its own.",
                    self.name
                ),
            })
        };
        self.columns.iter().enumerate().map(cell).collect()
    }

    /// Removes any rows that a migration put in, which the backup has too.
    pub async fn clear(&self, conn: &mut AnyConnection) -> Result<()> {
        sqlx::query(AssertSqlSafe(format!("DELETE FROM {}", quoted(&self.name))))
            .execute(conn)
            .await?;
        Ok(())
    }

    pub async fn insert(&self, conn: &mut AnyConnection, rows: Vec<Vec<Value>>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let width = self.columns.len();
        let values = placeholders(rows.len(), width);
        let mut query = sqlx::query(AssertSqlSafe(format!(
            "INSERT INTO {} VALUES {values}",
            quoted(&self.name)
        )));
        for row in rows {
            ensure!(row.len() == width, "A row has {} values, not {width}.", row.len());
            for (cell, (_, kind)) in row.into_iter().zip(&self.columns) {
                query = match kind.as_str() {
                    "bigint" => query.bind(from_value::<Option<i64>>(cell)?),
                    "text" => query.bind(from_value::<Option<String>>(cell)?),
                    _ => {
                        let data = from_value::<Option<String>>(cell)?
                            .map(|text| BASE64_STANDARD.decode(text));
                        query.bind(data.transpose().context("it is damaged")?)
                    }
                };
            }
        }
        query.execute(conn).await?;
        Ok(())
    }
}
