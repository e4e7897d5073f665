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

fn deflate(report: &Report) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(report).map_err(|cause| Error::internal("report", cause))?;
    let mut packed = Vec::new();
    ZlibEncoder::new(json.as_slice(), Compression::fast()).read_to_end(&mut packed)?;
    Ok(packed)
}

pub(crate) async fn pack(mut report: Report) -> Result<Packed> {
    spawn_blocking(move || {
        let mut packed = Packed { whole: deflate(&report)?, short: None };
        for count in [1000, 100, 10, 1] {
            if packed.short.as_ref().unwrap_or(&packed.whole).len() > MAX_REFUSED {
                shorten_report(&mut report, count);
                packed.short = Some(deflate(&report)?);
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

/// Empty if the push ended before its review did.
pub(crate) async fn get(conn: &mut Conn, id: &PushId) -> Result<Report> {
    read(conn, id).await?
}

/// Like `get`, and empty if the report is damaged, which is logged.
pub(crate) async fn get_readable(conn: &mut Conn, id: &PushId) -> Result<Report> {
    Ok(read(conn, id).await?.unwrap_or_default())
}

/// The outer error is the database's, and the inner one the report's.
async fn read(conn: &mut Conn, id: &PushId) -> Result<Result<Report>> {
    let query = sqlx::query_scalar::<_, Vec<u8>>("SELECT report FROM reports WHERE push = $1");
    let Some(packed) = query.bind(id).fetch_optional(conn.sql()).await? else {
        return Ok(Ok(Report::default()));
    };
    let unpack = move || {
        let mut json = Vec::new();
        ZlibDecoder::new(packed.as_slice())
            .read_to_end(&mut json)
            .map_err(|cause| Error::internal("report", cause))?;
        serde_json::from_slice(&json).map_err(|cause| Error::internal("report", cause))
    };
    Ok(spawn_blocking(unpack).await?)
}
