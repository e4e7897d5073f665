//! Moving an object's bytes along a link. A link is a credential: no message quotes one, or
//! anything that the storage host says back.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock};
use std::{io, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use lru::LruCache;
use reqwest::header::{
    ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue, TRANSFER_ENCODING,
};
use serde_json::json;
use tokio::time::Instant;
use url::Url;

use super::LfsObject;
use super::address::{self, PublicOnly, Route};
use crate::client::Shared;
use crate::http::{Activity, Answer, Fault, location};
use crate::{ByteStream, Error, lock};

const IDLE: Duration = Duration::from_secs(120);
const MAX_REDIRECTS: usize = 3;
const MAX_HOSTS: NonZeroUsize = NonZeroUsize::new(16).unwrap();
const LFS_JSON: HeaderValue = HeaderValue::from_static("application/vnd.git-lfs+json");

#[derive(serde::Deserialize)]
pub(super) struct Link {
    href: Url,
    header: Option<HashMap<String, String>>,
}

impl Link {
    fn headers(&self) -> Result<HeaderMap, Error> {
        let given = self.header.as_ref().map(HeaderMap::try_from).transpose();
        Ok(given.map_err(|_| Error::unreadable("a bad LFS header"))?.unwrap_or_default())
    }
}

/// A client for each storage host, which connects only to that host's public addresses.
pub(crate) struct Storage(Mutex<LruCache<String, reqwest::Client>>);

impl Default for Storage {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_HOSTS)))
    }
}

fn client_for(shared: &Shared, url: &Url) -> Result<reqwest::Client, Error> {
    let route = address::route(url, &shared.site.web("")).map_err(|why| {
        Error::Refused(format!(
            "The address that GitHub gave for an LFS transfer {why}, so the gateway does not use \
             it. The gateway's operator should check how upstream serves LFS."
        ))
    })?;
    let Route::PublicOnly(host) = route else { return Ok(shared.http.client.clone()) };
    let new_client = || shared.http.client_with(PublicOnly(host.to_owned()));
    lock(&shared.storage.0).try_get_or_insert_ref(host, new_client).cloned()
}

pub(super) async fn download(shared: &Shared, link: &Link, size: u64) -> Result<ByteStream, Error> {
    let (mut url, mut headers) = (link.href.clone(), link.headers()?);
    for _ in 0..=MAX_REDIRECTS {
        let client = client_for(shared, &url)?;
        let answer = persist(shared, || client.get(url.clone()).headers(headers.clone())).await?;
        let Some(next) = location(&answer) else {
            return Ok(exactly(size, accepted(answer)?.body));
        };
        if next.origin() != url.origin() {
            headers.clear();
        }
        url = next;
    }
    Err(Error::unavailable("GitHub's LFS storage redirects without end"))
}

/// Tried once, as the body cannot be read again; git-lfs retries by itself.
pub(super) async fn upload(
    shared: &Shared,
    link: &Link,
    size: u64,
    body: ByteStream,
) -> Result<(), Error> {
    let mut headers = link.headers()?;
    headers.remove(TRANSFER_ENCODING);
    headers.insert(CONTENT_LENGTH, size.into());
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/octet-stream"));
    let stopped = Arc::new(OnceLock::new());
    let note = stopped.clone();
    let body = exactly(size, body).inspect_err(move |error| _ = note.set(error.to_string()));
    let activity = Activity::start();
    let request = client_for(shared, &link.href)?.put(link.href.clone()).headers(headers);
    let request = request.body(activity.body(body.boxed()));
    let sent = shared.http.dispatch(request, &activity, IDLE).await;
    match stopped.get() {
        Some(why) => Err(Error::Refused(format!(
            "The LFS upload was stopped ({why}). Run `git lfs fsck`, then push again."
        ))),
        None => accepted(sent.map_err(unreachable)?).map(drop),
    }
}

pub(super) async fn verify(shared: &Shared, link: &Link, object: &LfsObject) -> Result<(), Error> {
    let mut headers = link.headers()?;
    for name in [ACCEPT, CONTENT_TYPE] {
        headers.entry(name).or_insert(LFS_JSON);
    }
    let (client, body) = (client_for(shared, &link.href)?, json!(object).to_string());
    let request = || client.post(link.href.clone()).headers(headers.clone()).body(body.clone());
    accepted(persist(shared, request).await?).map(drop)
}

/// Repeats a request while the storage host is failing.
async fn persist(
    shared: &Shared,
    request: impl Fn() -> reqwest::RequestBuilder,
) -> Result<Answer, Error> {
    let mut backoff = shared.http.backoff(Instant::now());
    loop {
        let sent = shared.http.dispatch(request(), &Activity::start(), IDLE).await;
        let settled = sent.as_ref().is_ok_and(|answer| !is_passing(answer.status));
        if settled || !shared.http.wait(&mut backoff).await {
            return sent.map_err(unreachable);
        }
    }
}

fn is_passing(status: u16) -> bool {
    matches!(status, 408 | 429 | 500..)
}

fn unreachable(fault: Fault) -> Error {
    Error::unavailable(format!("The LFS transfer failed: {fault}"))
}

fn accepted(answer: Answer) -> Result<Answer, Error> {
    let what = format!("GitHub's LFS storage answered HTTP {}", answer.status);
    match answer.status {
        200..300 => Ok(answer),
        status if is_passing(status) => Err(Error::unavailable(what)),
        _ => Err(Error::Refused(format!("{what}. Run `git lfs fsck`, then try again."))),
    }
}

/// Passes on exactly `size` bytes, keeping back the last piece until `body` has ended well.
fn exactly(size: u64, body: ByteStream) -> ByteStream {
    let wrong = move || io::Error::other(format!("the object is not {size} bytes long"));
    let pieces = stream::try_unfold(Some((body, size)), move |state| async move {
        let Some((mut body, left)) = state else { return Ok(None) };
        let piece = match left {
            0 => Bytes::new(),
            _ => body.try_next().await?.ok_or_else(wrong)?,
        };
        let left = left.checked_sub(piece.len() as u64).ok_or_else(wrong)?;
        if left > 0 {
            return Ok(Some((piece, Some((body, left)))));
        }
        while let Some(extra) = body.try_next().await? {
            if !extra.is_empty() {
                return Err(wrong());
            }
        }
        Ok(Some((piece, None)))
    });
    pieces.boxed()
}
