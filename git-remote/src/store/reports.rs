//! The whole report of each review, as deflated JSON. Both directions run off the async threads.

use std::io::Read;

use flate2::{
    Compression,
    read::{ZlibDecoder, ZlibEncoder},
};
use pack_review::Report;
use tokio::task::spawn_blocking;

use super::{Conn, Tx};
use crate::domain::{Error, PushId, Result, push::summary::shorten_report};

/// The report of a push that is neither held nor allowed is cut to fit in this many bytes.
const MAX_REFUSED: usize = 64 << 10;

/// A report, ready to store. Packing a large one takes a while, so it is done before the transaction.
pub(crate) struct Packed {
    whole: Vec<u8>,
    /// What is stored for a refusal, if `whole` is too large for that.
    short: Option<Vec<u8>>,
}

fn deflate(report: &Report, level: Compression) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(report).map_err(|cause| Error::internal("report", cause))?;
    let mut packed = Vec::new();
    ZlibEncoder::new(json.as_slice(), level).read_to_end(&mut packed)?;
    Ok(packed)
}

pub(crate) async fn pack(mut report: Report) -> Result<Packed> {
    spawn_blocking(move || {
        let mut packed = Packed { whole: deflate(&report, Compression::fast())?, short: None };
        for count in [1000, 100, 10, 1] {
            if packed.short.as_ref().unwrap_or(&packed.whole).len() > MAX_REFUSED {
                shorten_report(&mut report, count);
                packed.short = Some(deflate(&report, Compression::fast())?);
            }
        }
        Ok(packed)
    })
    .await?
}

pub(crate) async fn save(tx: &mut Tx, id: &PushId, report: Packed, is_refused: bool) -> Result<()> {
    let bytes = report.short.filter(|_| is_refused).unwrap_or(report.whole);
    sqlx::query("INSERT INTO reports VALUES ($1, $2) ON CONFLICT (push) DO UPDATE SET report = excluded.report")
        .bind(id)
        .bind(bytes)
        .execute(tx.sql())
        .await?;
    Ok(())
}

/// What stays of a pruned push's report, ready to store. It is empty for a push that has no report.
pub(crate) struct Remainder(Vec<u8>);

impl Remainder {
    /// No push waits for this, and it is kept for good, so it is deflated harder than a new report.
    pub async fn of(report: Report) -> Result<Self> {
        if report.updates.is_empty() {
            return Ok(Self(Vec::new()));
        }
        spawn_blocking(move || deflate(&report, Compression::default()).map(Self)).await?
    }

    pub fn size(&self) -> i64 {
        self.0.len() as i64
    }
}

pub(crate) async fn replace(tx: &mut Tx, id: &PushId, Remainder(bytes): Remainder) -> Result<()> {
    // An update would leave the row where it is, and SQLite frees only pages that become nearly empty.
    sqlx::query("DELETE FROM reports WHERE push = $1").bind(id).execute(tx.sql()).await?;
    if !bytes.is_empty() {
        let insert = sqlx::query("INSERT INTO reports VALUES ($1, $2)");
        insert.bind(id).bind(bytes).execute(tx.sql()).await?;
    }
    Ok(())
}

/// Empty if the push ended before its review did. Of a pruned push, only what `pruning::remainder` keeps.
pub(crate) async fn get(conn: &mut Conn, id: &PushId) -> Result<Report> {
    read(conn, id).await?.0
}

/// Like `get`, and empty if the report is damaged, which is logged.
pub(crate) async fn get_readable(conn: &mut Conn, id: &PushId) -> Result<Report> {
    Ok(read(conn, id).await?.0.unwrap_or_default())
}

/// Like `get`, with the bytes that are stored. `None` if the report is damaged, which is logged.
pub(crate) async fn with_size(conn: &mut Conn, id: &PushId) -> Result<Option<(Report, i64)>> {
    let (report, size) = read(conn, id).await?;
    Ok(report.ok().map(|report| (report, size)))
}

/// The report and its stored size. The outer error is the database's, and the inner one the report's.
async fn read(conn: &mut Conn, id: &PushId) -> Result<(Result<Report>, i64)> {
    let query = sqlx::query_scalar::<_, Vec<u8>>("SELECT report FROM reports WHERE push = $1");
    let Some(packed) = query.bind(id).fetch_optional(conn.sql()).await? else {
        return Ok((Ok(Report::default()), 0));
    };
    let size = packed.len() as i64;
    let unpack = move || {
        let mut json = Vec::new();
        ZlibDecoder::new(packed.as_slice())
            .read_to_end(&mut json)
            .map_err(|cause| Error::internal("report", cause))?;
        serde_json::from_slice(&json).map_err(|cause| Error::internal("report", cause))
    };
    Ok((spawn_blocking(unpack).await?, size))
}
