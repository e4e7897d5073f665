//! A call: the description of an HTTP request, from which each attempt is built.

use std::{fs::File, io, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use reqwest::Method;
use url::Url;

use super::Rejection;
use crate::ByteStream;

const API_VERSION: &str = "2022-11-28";
const LFS_JSON: &str = "application/vnd.git-lfs+json";
/// GitHub is reported to refuse LFS requests whose `User-Agent` is git's.
pub(crate) const LFS_USER_AGENT: &str =
    concat!("git-lfs/3.0.0 (vaubaan/", env!("CARGO_PKG_VERSION"), ")");
const CHUNK: u64 = 256 << 10;

/// The parts of GitHub, each with its own form of credential and its own rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    Git,
    Rest,
    Lfs,
}

pub(crate) struct Call<'a> {
    pub service: Service,
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(&'static str, &'static str)>,
    pub payload: Option<Payload>,
    /// Whether the request may be sent again when GitHub may already have acted on it.
    pub repeatable: bool,
    /// Whether a 302 is the answer, and is not followed: it holds a signed link.
    pub answers_with_link: bool,
    /// How long an attempt may go without sending or receiving anything.
    pub idle_timeout: Duration,
    /// The largest body, in bytes, that is accepted when the answer is read into memory.
    pub limit: usize,
    /// Says whether a rejection is transient, and so is retried. `None` leaves the default: 5xx and
    /// 408 are transient.
    pub transient: fn(&Rejection) -> Option<bool>,
    /// Says whether a rejection is an answer to the call, and so no trouble whatever its status.
    pub expected: fn(&Rejection) -> bool,
    /// Called just before each attempt. If it returns false, the call is cancelled.
    pub still_wanted: &'a (dyn Fn() -> bool + Sync),
}

impl Call<'_> {
    pub fn git(url: Url) -> Self {
        Self {
            service: Service::Git,
            method: Method::GET,
            url,
            headers: Vec::new(),
            payload: None,
            repeatable: true,
            answers_with_link: false,
            idle_timeout: Duration::from_secs(60),
            limit: 128 << 20,
            transient: |_| None,
            expected: |_| false,
            still_wanted: &|| true,
        }
    }

    pub fn rest(url: Url) -> Self {
        let (idle_timeout, limit) = (Duration::from_secs(30), 32 << 20);
        Self { service: Service::Rest, idle_timeout, limit, ..Self::git(url) }
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", API_VERSION)
    }

    pub fn lfs(url: Url, body: &serde_json::Value) -> Self {
        Self { service: Service::Lfs, limit: 8 << 20, ..Self::git(url) }
            .header("accept", LFS_JSON)
            .header("user-agent", LFS_USER_AGENT)
            .post(LFS_JSON, body.to_string())
    }

    /// Whether an answer with this status is what the call asked for.
    pub fn is_served_by(&self, status: u16) -> bool {
        (200..300).contains(&status) || (self.answers_with_link && status == 302)
    }

    pub fn header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, value));
        self
    }

    pub fn post(self, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        let payload = Some(Payload { head: body.into(), tail: None });
        Self { method: Method::POST, payload, ..self }.header("content-type", content_type)
    }

    pub fn json(self, body: &serde_json::Value) -> Self {
        self.post("application/json", body.to_string())
    }
}

/// A request body: bytes in memory, optionally followed by a file of known length.
pub(crate) struct Payload {
    pub head: Bytes,
    pub tail: Option<(Arc<File>, u64)>,
}

impl Payload {
    pub(super) fn len(&self) -> u64 {
        self.head.len() as u64 + self.tail.as_ref().map_or(0, |(_, len)| *len)
    }

    pub(super) fn stream(&self) -> ByteStream {
        let head = stream::iter([Ok(self.head.clone())]);
        let Some((file, len)) = self.tail.clone() else { return head.boxed() };
        let tail = stream::iter((0..len).step_by(CHUNK as usize)).then(move |offset| {
            let (file, size) = (file.clone(), CHUNK.min(len - offset) as usize);
            async move { tokio::task::spawn_blocking(move || read_at(&file, offset, size)).await? }
        });
        head.chain(tail).boxed()
    }
}

/// Reads at an offset, because other users of the file share its cursor.
pub(crate) fn read_at(file: &File, offset: u64, size: usize) -> io::Result<Bytes> {
    let mut chunk = vec![0; size];
    #[cfg(unix)]
    std::os::unix::fs::FileExt::read_exact_at(file, &mut chunk, offset)?;
    #[cfg(windows)]
    if std::os::windows::fs::FileExt::seek_read(file, &mut chunk, offset)? < size {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(chunk.into())
}
