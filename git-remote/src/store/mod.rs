//! The database: one set of plain queries for SQLite and PostgreSQL.
//!
//! Write transactions run one at a time across all replicas, so code may read, decide and write
//! inside one without further locking. Nothing slow, and no call to GitHub, belongs in one.

pub(crate) mod audit;
pub(crate) mod backup;
mod column;
pub(crate) mod history;
pub(crate) mod meters;
pub(crate) mod missions;
pub(crate) mod outbox;
pub(crate) mod packs;
pub(crate) mod people;
pub(crate) mod pushes;
pub(crate) mod shared;

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use sqlx::{
    Any, AnyPool, Executor,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migrator},
    pool::PoolConnection,
};
use tokio::sync::{Mutex, OwnedMutexGuard};

pub(crate) use column::{Json, Text};

use crate::error::{Error, Result};

pub(crate) type Conn = sqlx::AnyConnection;

static MIGRATOR: Migrator = sqlx::migrate!();
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Store {
    pool: AnyPool,
    dialect: Dialect,
    /// Queues this process's writers, which SQLite would otherwise make sleep and retry.
    writer: Arc<Mutex<()>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    pub fn of(url: &str) -> anyhow::Result<Self> {
        match url.split_once(':') {
            Some(("sqlite", _)) => Ok(Self::Sqlite),
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres),
            _ => bail!("VAUBAAN_DATABASE_URL must start with postgres:// or sqlite://."),
        }
    }
}

/// A write transaction. Dropping it rolls it back.
pub(crate) struct Tx {
    inner: sqlx::Transaction<'static, Any>,
    _turn: OwnedMutexGuard<()>,
}

impl Store {
    /// Connects, and brings the schema up to date. A database from a newer version is left untouched.
    pub async fn open(url: &str) -> anyhow::Result<Self> {
        let store = Self::connect(url).await?;
        store.refuse_newer_schema().await?;
        match MIGRATOR.run(&store.pool).await {
            Err(MigrateError::VersionMismatch(_)) => {
                bail!("The database was not made by a release of vaubaan.")
            }
            other => other.context("cannot bring the database's schema up to date")?,
        }
        Ok(store)
    }

    async fn connect(url: &str) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let dialect = Dialect::of(url)?;
        let (url, set_up) = match dialect {
            Dialect::Sqlite => (
                if url.contains('?') { url.to_owned() } else { format!("{url}?mode=rwc") },
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL",
            ),
            // A frozen replica must not keep the write lock from the others.
            Dialect::Postgres => {
                (url.to_owned(), "SET idle_in_transaction_session_timeout = '30s'")
            }
        };
        let pool = AnyPoolOptions::new()
            .max_connections(8)
            .acquire_timeout(PATIENCE)
            .test_before_acquire(dialect == Dialect::Postgres)
            .after_connect(move |conn, _| Box::pin(async move { conn.execute(set_up).await.map(drop) }))
            .connect(&url)
            .await
            .context("cannot open the database; check VAUBAAN_DATABASE_URL, and that the database is running")?;
        Ok(Self { pool, dialect, writer: Arc::default() })
    }

    async fn refuse_newer_schema(&self) -> anyhow::Result<()> {
        // A new database has no such table; any other fault comes up again when migrating.
        let applied = sqlx::query_scalar::<_, i64>("SELECT version FROM _sqlx_migrations")
            .fetch_all(&self.pool)
            .await;
        if let Some(version) =
            applied.unwrap_or_default().into_iter().find(|&v| !MIGRATOR.version_exists(v))
        {
            bail!(
                "The database was written by a newer vaubaan (schema {version}), and has been left untouched. \
                 Run that version again, or restore a backup made before the upgrade."
            );
        }
        Ok(())
    }

    pub async fn read(&self) -> Result<PoolConnection<Any>> {
        Ok(self.pool.acquire().await?)
    }

    /// A transaction that sees the database as it was at one moment, and holds up no writer.
    pub async fn snapshot(&self) -> Result<sqlx::Transaction<'static, Any>> {
        let begin = match self.dialect {
            Dialect::Sqlite => "BEGIN",
            Dialect::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        };
        Ok(self.pool.begin_with(begin).await?)
    }

    pub async fn write(&self) -> Result<Tx> {
        let begin = match self.dialect {
            Dialect::Sqlite => "BEGIN IMMEDIATE",
            Dialect::Postgres => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(8417)"
            }
        };
        let start = async {
            let turn = self.writer.clone().lock_owned().await;
            Ok(Tx { inner: self.pool.begin_with(begin).await?, _turn: turn })
        };
        tokio::time::timeout(3 * PATIENCE, start)
            .await
            .map_err(|late| Error::internal("database", late))?
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

impl Tx {
    pub async fn commit(self) -> Result<()> {
        Ok(self.inner.commit().await?)
    }
}

impl Deref for Tx {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.inner
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Conn {
        &mut self.inner
    }
}
