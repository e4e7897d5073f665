//! Tables that remember requests for a while, and that no client can grow past a bound.

use sqlx::AssertSqlSafe;

use super::Tx;
use crate::domain::{PersonName, Result};

/// A table whose rows expire, and of which a further row past either bound ends the oldest.
pub(super) struct Bounded {
    pub table: &'static str,
    pub each_person: i64,
    pub in_all: i64,
}

impl Bounded {
    /// Makes room for one more row of this person's.
    pub async fn make_room(&self, tx: &mut Tx, person: &PersonName) -> Result<()> {
        let Self { table, each_person, in_all } = self;
        let oldest = |filter: &str, most: i64| {
            format!(
                "DELETE FROM {table} WHERE digest IN (SELECT digest FROM {table} {filter}
                 ORDER BY created_at DESC LIMIT {most} OFFSET {})",
                most - 1
            )
        };
        let expired = format!("DELETE FROM {table} WHERE expires_at <= $1");
        sqlx::query(AssertSqlSafe(expired)).bind(tx.now()).execute(tx.sql()).await?;
        let own = oldest("WHERE person = $1", *each_person);
        sqlx::query(AssertSqlSafe(own)).bind(person).execute(tx.sql()).await?;
        sqlx::query(AssertSqlSafe(oldest("", *in_all))).execute(tx.sql()).await?;
        Ok(())
    }
}
