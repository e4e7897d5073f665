//! A database of its own for each world, on the server that `VAUBAAN_TEST_POSTGRES` names.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::block_on;

/// Dropped with its world.
pub(crate) struct Database {
    server: String,
    name: String,
}

impl Database {
    pub fn from_environment() -> Option<Self> {
        let server = std::env::var("VAUBAAN_TEST_POSTGRES").ok().filter(|url| !url.is_empty())?;
        let database = Self { server, name: format!("vaubaan_test_{:016x}", fastrand::u64(..)) };
        let created = database.execute(format!("CREATE DATABASE {}", database.name));
        created.expect(
            "VAUBAAN_TEST_POSTGRES names a running server, and a user who may create databases",
        );
        Some(database)
    }

    pub fn url(&self) -> String {
        let mut url = url::Url::parse(&self.server).expect("the server was reached by this URL");
        url.set_path(&self.name);
        url.into()
    }

    fn execute(&self, statement: String) -> sqlx::Result<()> {
        block_on(async {
            let mut connection = PgConnection::connect(&self.server).await?;
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
            connection.close().await
        })
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Err(error) =
            self.execute(format!("DROP DATABASE IF EXISTS {} WITH (FORCE)", self.name))
        {
            eprintln!("the database {} is left behind: {error}", self.name);
        }
    }
}
