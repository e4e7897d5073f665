//! The database: one set of plain queries for SQLite and PostgreSQL.
//!
//! Write transactions run one at a time across all replicas, so code may read, decide and write
//! inside one without further locking. Nothing slow, and no call to GitHub, belongs in one.

pub(crate) mod audit;
pub(crate) mod audit_archive;
pub(crate) mod backup;
mod bounded;
pub(crate) mod bypass_jobs;
pub(crate) mod bypasses;
pub(crate) mod cards;
mod column;
pub(crate) mod commit_statuses;
pub(crate) mod commits;
mod conditions;
pub(crate) mod content_writes;
pub(crate) mod distrusted;
pub(crate) mod ended_holds;
pub(crate) mod forms;
pub(crate) mod idempotency;
pub(crate) mod jobs;
mod labels;
mod login;
pub(crate) mod meters;
pub(crate) mod mission_list;
pub(crate) mod missions;
pub(crate) mod names;
pub(crate) mod packs;
pub(crate) mod people;
pub(crate) mod policies;
pub(crate) mod pruning;
pub(crate) mod pull_requests;
pub(crate) mod push_index;
mod push_row;
pub(crate) mod pushes;
pub(crate) mod receipts;
pub(crate) mod ref_moves;
pub(crate) mod reports;
pub(crate) mod served;
pub(crate) mod shared;
pub(crate) mod shared_policies;
mod sight;
pub(crate) mod stats;
pub(crate) mod templates;
pub(crate) mod used_tokens;
pub(crate) mod waivers;
pub(crate) mod watch;

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use sqlx::{
    Any, AnyConnection, AnyPool, Executor, Transaction,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migrator},
    pool::PoolConnection,
};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::{
    clock::Clock,
    domain::{Error, Result, Time},
};
use column::{Json, Text};

static MIGRATOR: Migrator = sqlx::migrate!();
const ACQUIRE_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Store {
    pool: AnyPool,
    /// The one connection for write transactions, so that no reader can keep a lease from being renewed.
    write_pool: AnyPool,
    dialect: Dialect,
    clock: Clock,
    policies: Arc<policies::PolicyCache>,
    /// Held by this process's one writer, since SQLite would make others sleep and retry.
    writer: Arc<Mutex<()>>,
    /// Ordinary writers wait here for `writer`, so that an urgent one waits for one transaction at most.
    queue: Arc<Mutex<()>>,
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

/// A connection, with the time at which it was acquired.
pub(crate) struct Conn {
    inner: Inner,
    now: Time,
    policies: Arc<policies::PolicyCache>,
}

enum Inner {
    Pooled(PoolConnection<Any>),
    Transaction(Transaction<'static, Any>),
}

/// A write transaction. Dropping it rolls it back.
pub(crate) struct Tx {
    conn: Conn,
    _writer: OwnedMutexGuard<()>,
    _queue: Option<OwnedMutexGuard<()>>,
}

impl Store {
    /// Connects, and brings the schema up to date. A database from a newer version is left untouched.
    pub async fn open(url: &str, clock: Clock) -> anyhow::Result<Self> {
        let store = Self::connect(url, clock).await?;
        store.refuse_newer_schema().await?;
        match MIGRATOR.run(&store.pool).await {
            Err(MigrateError::VersionMismatch(_)) => {
                bail!("The database was not made by a release of vaubaan.")
            }
            other => other.context("cannot bring the database's schema up to date")?,
        }
        ref_moves::copy_from_pushes(&store).await?;
        audit::index_earlier_people(&store).await?;
        Ok(store)
    }

    /// Connects to a database that exists, at whichever schema it has. Creates and migrates nothing.
    pub async fn open_as_it_is(url: &str, clock: Clock) -> anyhow::Result<Self> {
        let is_bare_sqlite = url.starts_with("sqlite:") && !url.contains('?');
        Self::connect(&format!("{url}{}", if is_bare_sqlite { "?mode=rw" } else { "" }), clock)
            .await
    }

    async fn connect(url: &str, clock: Clock) -> anyhow::Result<Self> {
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
        let options = AnyPoolOptions::new()
            .acquire_timeout(ACQUIRE_WITHIN)
            .test_before_acquire(dialect == Dialect::Postgres)
            .after_connect(move |conn, _| {
                Box::pin(async move { conn.execute(set_up).await.map(drop) })
            });
        let write_pool = options.clone().max_connections(1).connect_lazy(&url)?;
        let pool = options.max_connections(7).connect(&url)
            .await
            .context("cannot open the database; check VAUBAAN_DATABASE_URL, and that the database is running")?;
        let (policies, writer, queue) = Default::default();
        Ok(Self { pool, write_pool, dialect, clock, policies, writer, queue })
    }

    pub async fn refuse_newer_schema(&self) -> anyhow::Result<()> {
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

    pub fn now(&self) -> Time {
        (self.clock)()
    }

    fn conn(&self, inner: Inner) -> Conn {
        Conn { inner, now: self.now(), policies: self.policies.clone() }
    }

    pub async fn read(&self) -> Result<Conn> {
        Ok(self.conn(Inner::Pooled(self.pool.acquire().await?)))
    }

    /// A transaction that sees the database as it was at one moment, and holds up no writer.
    async fn snapshot(&self) -> Result<Transaction<'static, Any>> {
        let begin = match self.dialect {
            Dialect::Sqlite => "BEGIN",
            Dialect::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        };
        Ok(self.pool.begin_with(begin).await?)
    }

    pub async fn write(&self) -> Result<Tx> {
        self.begin(false).await
    }

    /// A write transaction that goes ahead of this process's waiting writers.
    pub async fn write_urgently(&self) -> Result<Tx> {
        self.begin(true).await
    }

    async fn begin(&self, is_urgent: bool) -> Result<Tx> {
        let begin = match self.dialect {
            Dialect::Sqlite => "BEGIN IMMEDIATE",
            Dialect::Postgres => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(8417)"
            }
        };
        let start = async {
            let _queue = if is_urgent { None } else { Some(self.queue.clone().lock_owned().await) };
            let _writer = self.writer.clone().lock_owned().await;
            let conn = self.conn(Inner::Transaction(self.write_pool.begin_with(begin).await?));
            Ok(Tx { conn, _writer, _queue })
        };
        tokio::time::timeout(3 * ACQUIRE_WITHIN, start)
            .await
            .map_err(|late| Error::internal("database", late))?
    }

    pub async fn close(&self) {
        self.write_pool.close().await;
        self.pool.close().await;
    }
}

impl Conn {
    pub fn now(&self) -> Time {
        self.now
    }

    fn sql(&mut self) -> &mut AnyConnection {
        match &mut self.inner {
            Inner::Pooled(conn) => conn,
            Inner::Transaction(conn) => conn,
        }
    }
}

impl Tx {
    pub async fn commit(self) -> Result<()> {
        match self.conn.inner {
            Inner::Transaction(transaction) => Ok(transaction.commit().await?),
            Inner::Pooled(_) => unreachable!("`Store::begin` gives every `Tx` a transaction"),
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(cause: sqlx::Error) -> Self {
        Self::internal("database", cause)
    }
}

impl Deref for Tx {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.conn
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Conn {
        &mut self.conn
    }
}
