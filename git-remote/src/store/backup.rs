//! Copying every table out and in, between either kind of database.

mod file;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod table;

use std::io::{BufReader, Read, Seek, Write};

use anyhow::{Context, Result, bail, ensure};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use futures_util::TryStreamExt;
use serde::Serialize;
use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{MIGRATOR, Store, Tx, audit, forms::NOT_BACKED_UP, pushes, shared};
use crate::{
    clock::Clock,
    domain::{
        Time,
        audit::{Actor, Entry, PublicKey},
        person::Sight,
        push::{Filter, Push, Status},
    },
};
use file::{FORMAT, Header, Line, Lines};
use table::Table;

/// Rows are restored in batches of at most so many, and of about so many bytes.
const BATCH_ROWS: usize = 64;
const BATCH_BYTES: u64 = 4 << 20;

const PAUSE_REASON: &str = "the database was restored from a backup";

/// What a backup holds.
#[derive(Serialize)]
pub(crate) struct Summary {
    pub created_at: Time,
    pub schema: i64,
    pub rows: usize,
}

/// What a restored database holds that may have ended since its backup, and who signed its audit log.
pub(crate) struct Contents {
    pub summary: Summary,
    pub held: Vec<Push>,
    pub landing: Vec<Push>,
    pub paused: bool,
    pub was_watching: bool,
    pub signers: Vec<PublicKey>,
}

/// Writes the database as it is at one moment, at whichever schema it has. Creates and migrates nothing.
pub(crate) async fn write(url: &str, clock: Clock, out: impl Write) -> Result<Summary> {
    let store = Store::open_as_it_is(url, clock)
        .await
        .context("there is nothing to back up; run this with the gateway's own settings")?;
    let written = copy_out(&store, out).await;
    store.close().await;
    written
}

async fn copy_out(store: &Store, out: impl Write) -> Result<Summary> {
    store.refuse_newer_schema().await?;
    let mut snapshot = store.snapshot().await?;
    let schema = sqlx::query_scalar("SELECT version FROM _sqlx_migrations ORDER BY version DESC")
        .fetch_one(&mut *snapshot)
        .await
        .context("no gateway has used this database; run this with the gateway's own settings")?;
    let (created_at, mut rows) = (store.now(), 0);
    let mut out = GzEncoder::new(out, Compression::fast());
    Line::Vaubaan(Header { format: FORMAT, schema, created_at }).write(&mut out)?;
    for table in table::all(&mut snapshot, store.dialect).await? {
        Line::Table { name: table.name.clone(), columns: table.column_names() }.write(&mut out)?;
        if NOT_BACKED_UP.contains(&table.name.as_str()) {
            continue;
        }
        let mut found = sqlx::query(AssertSqlSafe(table.select())).fetch(&mut *snapshot);
        while let Some(row) = found.try_next().await? {
            Line::Row(table.cells(&row)?).write(&mut out)?;
            rows += 1;
        }
    }
    Line::End { rows }.write(&mut out)?;
    out.finish()?;
    Ok(Summary { created_at, schema, rows })
}

/// A backup that is undamaged, and that this version can read.
pub(crate) struct Backup<R> {
    header: Header,
    lines: Lines<BufReader<MultiGzDecoder<R>>>,
}

impl<R: Read + Seek> Backup<R> {
    pub fn open(mut input: R) -> Result<Self> {
        std::io::copy(&mut MultiGzDecoder::new(&mut input), &mut std::io::sink())
            .context("it is cut short, damaged, or not what `vaubaan backup` writes")?;
        input.rewind()?;
        let mut lines = Lines::new(BufReader::new(MultiGzDecoder::new(input)));
        let Ok(Line::Vaubaan(header)) = lines.next() else {
            bail!("It is not what `vaubaan backup` writes.");
        };
        ensure!(
            header.format == FORMAT && MIGRATOR.version_exists(header.schema),
            "A newer vaubaan wrote it (format {}, schema {}). Restore it with that version.",
            header.format,
            header.schema
        );
        Ok(Self { header, lines })
    }

    /// Fills an empty database, and brings it up to date, in one transaction.
    pub async fn restore(self, url: &str, clock: Clock) -> Result<Contents> {
        let store = Store::connect(url, clock).await?;
        let restored = self.copy_in(&store).await;
        store.close().await;
        restored
    }

    async fn copy_in(mut self, store: &Store) -> Result<Contents> {
        let Header { schema, created_at, .. } = self.header;
        let mut tx = store.write().await?;
        ensure!(
            table::all(tx.sql(), store.dialect).await?.is_empty(),
            "The database is not empty, and has been left untouched. Restore into a new data folder \
             or a new PostgreSQL database, before any gateway has started on it."
        );
        MIGRATOR.run_to(schema, tx.sql()).await?;
        let tables = table::all(tx.sql(), store.dialect).await?;
        let rows = self.fill(tx.sql(), tables).await?;
        MIGRATOR.run(tx.sql()).await.context("cannot bring the schema up to date")?;
        let summary = Summary { created_at, schema, rows };
        let restored = Entry::new(Actor::Gateway, "database.restored").detail(json!(summary));
        audit::record(&mut tx, restored).await?;
        super::watch::start_afresh(&mut tx).await?;
        let contents = take_stock(&mut tx, summary).await?;
        tx.commit().await?;
        Ok(contents)
    }

    async fn fill(&mut self, tx: &mut AnyConnection, mut tables: Vec<Table>) -> Result<usize> {
        let (mut line, mut restored) = (self.lines.next()?, 0);
        while let Line::Table { name, columns } = line {
            let place = tables.iter().position(|t| t.name == name && t.column_names() == columns);
            let table = tables.remove(
                place.with_context(|| format!("its table {name:?} does not fit its schema"))?,
            );
            let filled = self.fill_table(tx, &table, &mut restored).await;
            line = filled.with_context(|| format!("table {name}"))?;
        }
        ensure!(
            tables.is_empty() && matches!(line, Line::End { rows } if rows == restored),
            "Tables or rows are missing from it. Use another backup."
        );
        Ok(restored)
    }

    /// Returns the line after the table's last row.
    async fn fill_table(
        &mut self,
        conn: &mut AnyConnection,
        table: &Table,
        restored: &mut usize,
    ) -> Result<Line> {
        table.clear(conn).await?;
        let (mut batch, mut start) = (Vec::new(), self.lines.position());
        loop {
            match self.lines.next()? {
                Line::Row(cells) => batch.push(cells),
                other => return table.insert(conn, batch).await.map(|()| other),
            }
            *restored += 1;
            if batch.len() == BATCH_ROWS || self.lines.position() - start > BATCH_BYTES {
                table.insert(conn, std::mem::take(&mut batch)).await?;
                start = self.lines.position();
            }
        }
    }
}

/// Also pauses pushes if any is landing, since it would land as soon as a gateway starts.
async fn take_stock(tx: &mut Tx, summary: Summary) -> Result<Contents> {
    let only = |state| Filter { state: Some(state), ..Filter::default() };
    let held = pushes::list(tx, &only(Status::Held), Sight::Everything, None, u32::MAX).await?;
    let landing =
        pushes::list(tx, &only(Status::Landing), Sight::Everything, None, u32::MAX).await?;
    let was_paused = shared::pause(tx).await?.paused;
    if !was_paused && !landing.is_empty() {
        shared::set_pause(tx, Some(PAUSE_REASON)).await?;
        let entry = Entry::new(Actor::Gateway, "gateway.paused");
        audit::record(tx, entry.detail(json!({ "reason": PAUSE_REASON }))).await?;
    }
    let paused = was_paused || !landing.is_empty();
    let was_watching = super::watch::count(tx).await? > 0;
    Ok(Contents {
        summary,
        held,
        landing,
        paused,
        was_watching,
        signers: audit::signers(tx).await?,
    })
}
