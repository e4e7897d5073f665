//! Uploading and downloading an LFS object through a signed link. A link is a credential, so no
//! error message includes a link, or the body of an answer from the storage host.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock};
use std::{io, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use lru::LruCache;
use reqwest::header::{
    ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue, TRANSFER_ENCODING, USER_AGENT,
};
use serde_json::json;
use tokio::time::Instant;
use url::Url;

use super::LfsObject;
use super::address::{self, PublicOnly, Route};
use crate::client::ClientState;
use crate::http::{
    Answer, IdleTimer, LFS_USER_AGENT, Outcome, Purpose, Rejection, SendError, location,
};
use crate::{ByteStream, Error, Traffic, lock};

const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const REACH_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 3;
const MAX_HOSTS: NonZeroUsize = NonZeroUsize::new(16).unwrap();
const LFS_JSON: HeaderValue = HeaderValue::from_static("application/vnd.git-lfs+json");

#[derive(serde::Deserialize)]
pub(super) struct Link {
    href: Url,
    header: Option<HashMap<String, String>>,
}

impl Link {
    fn headers(&self, state: &ClientState) -> Result<HeaderMap, Error> {
        let given = self.header.as_ref().map(HeaderMap::try_from).transpose();
        let mut headers = own_headers();
        headers.extend(
            given
                .map_err(|_| Error::unreadable(state.urls.forge, "a bad LFS header"))?
                .unwrap_or_default(),
        );
        Ok(headers)
    }
}

fn own_headers() -> HeaderMap {
    HeaderMap::from_iter([(USER_AGENT, HeaderValue::from_static(LFS_USER_AGENT))])
}

/// A client for each storage host, which connects only to that host's public addresses.
pub(crate) struct StorageClients(Mutex<LruCache<String, reqwest::Client>>);

impl Default for StorageClients {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_HOSTS)))
    }
}

impl StorageClients {
    pub fn forget(&self) {
        lock(&self.0).clear();
    }
}

fn client_for(state: &ClientState, url: &Url) -> Result<reqwest::Client, Error> {
    client_for_link(state, url, "an LFS transfer", "LFS")
}

/// A client with which a link that GitHub gave for `purpose` may be followed. `service` is for the error.
pub(crate) fn client_for_link(
    state: &ClientState,
    url: &Url,
    purpose: &str,
    service: &str,
) -> Result<reqwest::Client, Error> {
    let forge = state.urls.forge;
    let route = address::route(url, &state.urls.web("")).map_err(|why| {
        Error::Refused(format!(
            "The address that {forge} gave for {purpose} {why}, so the gateway does not use \
             it. The gateway's operator should check how upstream serves {service}."
        ))
    })?;
    let Route::PublicOnly(host) = route else { return Ok(state.http.client()) };
    let new_client = || state.http.client_with(PublicOnly(host.to_owned()));
    lock(&state.storage_clients.0).try_get_or_insert_ref(host, new_client).cloned()
}

pub(super) async fn download(
    state: &ClientState,
    link: &Link,
    size: u64,
) -> Result<ByteStream, Error> {
    let (mut url, mut headers) = (link.href.clone(), link.headers(state)?);
    for _ in 0..=MAX_REDIRECTS {
        let client = client_for(state, &url)?;
        let answer =
            send_with_retries(state, &url, || client.get(url.clone()).headers(headers.clone()))
                .await?;
        let Some(next) = location(&answer) else {
            return Ok(with_exact_length(size, check_status(answer)?.body));
        };
        if next.origin() != url.origin() {
            headers = own_headers();
        }
        url = next;
    }
    Err(Error::unavailable(format!("{:#}'s LFS storage redirects without end", state.urls.forge)))
}

/// Makes one attempt only, because `body` cannot be read again. The git-lfs client retries.
pub(super) async fn upload(
    state: &ClientState,
    link: &Link,
    size: u64,
    body: ByteStream,
) -> Result<(), Error> {
    let mut headers = link.headers(state)?;
    headers.remove(TRANSFER_ENCODING);
    headers.insert(CONTENT_LENGTH, size.into());
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/octet-stream"));
    let body_error = Arc::new(OnceLock::new());
    let record_error = body_error.clone();
    let body = with_exact_length(size, body)
        .inspect_err(move |error| _ = record_error.set(error.to_string()));
    let idle_timer = IdleTimer::start();
    let request = client_for(state, &link.href)?.put(link.href.clone()).headers(headers);
    let request = request.body(idle_timer.body(body.boxed()));
    let sent = state.http.dispatch(request, &idle_timer, IDLE_TIMEOUT).await;
    match body_error.get() {
        Some(why) => Err(Error::Refused(format!(
            "The LFS upload was stopped ({why}). Run `git lfs fsck`, then push again."
        ))),
        None => {
            let sent = note(&mut outcome(state, &link.href), sent);
            check_status(sent.map_err(transfer_failed)?).map(drop)
        }
    }
}

pub(super) async fn verify(
    state: &ClientState,
    link: &Link,
    object: &LfsObject,
) -> Result<(), Error> {
    let mut headers = link.headers(state)?;
    for name in [ACCEPT, CONTENT_TYPE] {
        headers.entry(name).or_insert(LFS_JSON);
    }
    let (client, body) = (client_for(state, &link.href)?, json!(object).to_string());
    let request = || client.post(link.href.clone()).headers(headers.clone()).body(body.clone());
    check_status(send_with_retries(state, &link.href, request).await?).map(drop)
}

/// Checks that the host of `link` may be used and that it answers, with whatever status. The link
/// itself is not requested. Returns the host's origin.
pub(super) async fn reach(state: &ClientState, link: &Link) -> Result<String, Error> {
    let origin = link.href.origin().ascii_serialization();
    let request = client_for(state, &link.href)?.head(&origin).headers(own_headers());
    let sent = state.http.dispatch(request, &IdleTimer::start(), REACH_TIMEOUT).await;
    sent.map_err(|why| Error::Unavailable(format!("LFS objects are stored at {origin}: {why}.")))?;
    Ok(origin)
}

/// Sends a request, and retries while the storage host gives no answer or a transient error.
async fn send_with_retries(
    state: &ClientState,
    url: &Url,
    request: impl Fn() -> reqwest::RequestBuilder,
) -> Result<Answer, Error> {
    let mut backoff = state.http.backoff(Instant::now());
    let mut outcome = outcome(state, url);
    loop {
        let sent = state.http.dispatch(request(), &IdleTimer::start(), IDLE_TIMEOUT).await;
        let sent = note(&mut outcome, sent);
        let is_final = sent.as_ref().is_ok_and(|answer| !is_transient(answer.status));
        if is_final || !state.http.wait(&mut backoff).await {
            return sent.map_err(transfer_failed);
        }
    }
}

fn outcome(state: &ClientState, url: &Url) -> Outcome {
    Outcome::new(state.http.health.reporter(Purpose::new(Traffic::LfsTransfer, None), url))
}

/// Notes in `outcome` how an attempt went, without the body of its answer.
fn note(outcome: &mut Outcome, sent: Result<Answer, SendError>) -> Result<Answer, SendError> {
    let answer = sent.inspect_err(|error| outcome.unanswered(error))?;
    match answer.status {
        ..400 => outcome.served(),
        status => outcome.rejected(&Rejection { status, message: String::new() }),
    }
    Ok(answer.reporting_to(&outcome.reporter))
}

fn is_transient(status: u16) -> bool {
    matches!(status, 408 | 429 | 500..)
}

fn transfer_failed(error: SendError) -> Error {
    Error::unavailable(format!("The LFS transfer failed: {error}"))
}

fn check_status(answer: Answer) -> Result<Answer, Error> {
    let what = format!("{:#}'s LFS storage answered HTTP {}", answer.forge, answer.status);
    match answer.status {
        200..300 => Ok(answer),
        status if is_transient(status) => Err(Error::unavailable(what)),
        _ => Err(Error::Refused(format!("{what}. Run `git lfs fsck`, then try again."))),
    }
}

/// Streams `body`, and fails unless it is exactly `size` bytes long. The last chunk is withheld
/// until `body` has ended without an error.
fn with_exact_length(size: u64, body: ByteStream) -> ByteStream {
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
