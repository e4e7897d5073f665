//! A request's body. It is counted and decompressed as it is read, and only as much is buffered as
//! is needed to classify the request.

use std::{io::Write, time::Duration};

use axum::body::{Body, BodyDataStream};
use bytes::{Bytes, BytesMut};
use flate2::write::GzDecoder;
use futures_util::StreamExt;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::{
    log::Entry,
    reply::{Outcome, Reply},
    state::lock,
};

/// The most bytes of a body that are held in memory. Packs and LFS objects are streamed, and may be
/// larger.
pub(crate) const MAX_BUFFERED: usize = 64 << 20;

pub(crate) struct RequestBody {
    /// Bytes that have been read from the connection and not yet consumed.
    pub buffer: BytesMut,
    rest: Option<BodyDataStream>,
    inflater: Option<GzDecoder<Vec<u8>>>,
    stall_limit: Duration,
    entry: Entry,
}

impl RequestBody {
    pub fn new(body: Body, gzipped: bool, stall_limit: Duration, entry: Entry) -> Self {
        let inflater = gzipped.then(|| GzDecoder::new(Vec::new()));
        Self {
            buffer: BytesMut::new(),
            rest: Some(body.into_data_stream()),
            inflater,
            stall_limit,
            entry,
        }
    }

    /// Reads until `buffer` holds `length` bytes; `false` if the body ends first.
    pub async fn read_ahead(&mut self, length: usize) -> Outcome<bool> {
        while self.buffer.len() < length {
            let Some(chunk) = self.receive().await? else { return Ok(false) };
            self.buffer.extend_from_slice(&chunk);
        }
        Ok(true)
    }

    /// Reads the whole body into `buffer`.
    pub async fn read_all(&mut self) -> Outcome<()> {
        if self.read_ahead(MAX_BUFFERED).await? { Err(Self::too_large()) } else { Ok(()) }
    }

    pub fn too_large() -> Reply {
        Reply::text(413, "The request is larger than 64 MiB.")
    }

    /// The next piece of the body, never an empty one.
    pub async fn next(&mut self) -> Outcome<Option<Bytes>> {
        self.read_ahead(1).await.map(|more| more.then(|| self.buffer.split().freeze()))
    }

    pub async fn copy_to(&mut self, sink: &mut (impl AsyncWrite + Unpin)) -> Outcome<()> {
        while let Some(chunk) = self.next().await? {
            sink.write_all(&chunk).await?;
        }
        Ok(sink.flush().await?)
    }

    /// Reads and drops the rest of the body, so that a client that is still sending can receive the
    /// answer.
    pub async fn discard(&mut self) {
        while let Ok(Some(_)) = self.next().await {}
    }

    async fn receive(&mut self) -> Outcome<Option<Bytes>> {
        let Some(mut rest) = self.rest.take() else { return Ok(None) };
        let chunk = tokio::time::timeout(self.stall_limit, rest.next()).await;
        let Some(chunk) = chunk.map_err(|_| Reply::text(408, "Request Timeout"))? else {
            return Ok(None);
        };
        let chunk = chunk.map_err(|_| Reply::text(400, "The request body ended early."))?;
        self.rest = Some(rest);
        lock(&self.entry).bytes_in += chunk.len() as u64;
        let Some(inflater) = &mut self.inflater else { return Ok(Some(chunk)) };
        let inflated = inflater.write_all(&chunk).and_then(|()| inflater.flush());
        inflated.map_err(|_| Reply::text(400, "The request body is not valid gzip."))?;
        Ok(Some(std::mem::take(inflater.get_mut()).into()))
    }
}
