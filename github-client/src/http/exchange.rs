//! One attempt at a call, with its redirects.

use std::sync::{Arc, Mutex, atomic::Ordering::Relaxed};
use std::{fmt, time::Duration};

use futures_util::StreamExt;
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH};
use tokio::time::Instant;
use url::Url;

use super::{Answer, Call, Credential, Http, RestMeter, printable};
use crate::{ByteStream, Error, lock};

const MAX_REDIRECTS: usize = 5;

/// Why an attempt brought no answer. Each text is a clause that starts with the forge's name.
pub(crate) enum SendError {
    /// No connection was made, so nothing was sent.
    NotConnected(String),
    /// The request may have reached GitHub, but no answer came.
    NoAnswer(String),
    /// GitHub answered with a redirect that the client does not follow.
    Redirected(String),
    /// The request was not sent, because it would have used the reserve of the REST quota.
    QuotaReserved(Error),
}

impl fmt::Display for SendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotConnected(text) | Self::NoAnswer(text) | Self::Redirected(text) => text.fmt(f),
            Self::QuotaReserved(error) => error.fmt(f),
        }
    }
}

/// The time at which a request last sent part of its body. The idle timeout counts from that time,
/// so an upload may take as long as it needs while it makes progress.
#[derive(Clone)]
pub(crate) struct IdleTimer(Arc<Mutex<Instant>>);

impl IdleTimer {
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub fn body(&self, stream: ByteStream) -> reqwest::Body {
        let last = self.0.clone();
        reqwest::Body::wrap_stream(stream.inspect(move |_| *lock(&last) = Instant::now()))
    }

    async fn timed_out(&self, length: Duration) {
        loop {
            let end = *lock(&self.0) + length;
            if end <= Instant::now() {
                return;
            }
            tokio::time::sleep_until(end).await;
        }
    }
}

impl Http {
    /// Sends exactly one HTTP request.
    pub async fn dispatch(
        &self,
        request: reqwest::RequestBuilder,
        idle_timer: &IdleTimer,
        idle_timeout: Duration,
    ) -> Result<Answer, SendError> {
        #[cfg(fuzzing)]
        let request = crate::fuzzing::Unsent(request);
        self.requests.fetch_add(1, Relaxed);
        let forge = self.forge;
        let no_answer = |why| SendError::NoAnswer(format!("{forge:#} did not answer ({why})"));
        tokio::select! {
            sent = request.send() => match sent {
                Ok(response) => Ok(Answer::new(forge, response, idle_timeout)),
                Err(error) if error.is_connect() => {
                    let why = root_cause(error);
                    Err(SendError::NotConnected(format!("{forge:#} could not be reached ({why})")))
                }
                Err(error) => Err(no_answer(root_cause(error))),
            },
            () = idle_timer.timed_out(idle_timeout) => {
                Err(no_answer(format!("silent for {} s", idle_timeout.as_secs())))
            }
        }
    }

    /// Makes one attempt at a call. Redirects within the same origin, as for a renamed repository,
    /// are followed with the same method and body.
    pub(super) async fn attempt(
        &self,
        call: &Call<'_>,
        credential: Option<&Credential>,
        meter: Option<&RestMeter>,
    ) -> Result<Answer, SendError> {
        let mut url = call.url.clone();
        let redirected =
            |how| SendError::Redirected(format!("{:#} redirected the request {how}", self.forge));
        for _ in 0..=MAX_REDIRECTS {
            let idle_timer = IdleTimer::start();
            let request = self.request(call, url, credential, &idle_timer);
            let in_flight = meter.map(RestMeter::start_request).transpose();
            let in_flight = in_flight.map_err(SendError::QuotaReserved)?;
            let result = self.dispatch(request, &idle_timer, call.idle_timeout).await;
            match (in_flight, &result) {
                (Some(request), Ok(answer)) => request.answered(&answer.headers),
                (Some(request), Err(SendError::NotConnected(_))) => request.not_sent(),
                _ => {}
            }
            let mut answer = result?;
            answer.credential = credential.cloned();
            url = match location(&answer).filter(|_| !call.is_served_by(answer.status)) {
                None => return Ok(answer),
                Some(next) if next.origin() == call.url.origin() => next,
                Some(next) => {
                    let origin = answer.sanitize(&next.origin().ascii_serialization());
                    return Err(redirected(format!("to another host, {origin}")));
                }
            };
        }
        Err(redirected(format!("more than {MAX_REDIRECTS} times")))
    }

    fn request(
        &self,
        call: &Call<'_>,
        url: Url,
        credential: Option<&Credential>,
        idle_timer: &IdleTimer,
    ) -> reqwest::RequestBuilder {
        let mut request = self.client().request(call.method.clone(), url);
        for (name, value) in &call.headers {
            request = request.header(*name, *value);
        }
        if let Some(credential) = credential {
            request = request.header(AUTHORIZATION, credential.header(call.service));
        }
        match &call.payload {
            None => request,
            Some(payload) if payload.tail.is_none() => request.body(payload.head.clone()),
            Some(payload) => request
                .header(CONTENT_LENGTH, payload.len())
                .body(idle_timer.body(payload.stream())),
        }
    }
}

/// Where a redirect points.
pub(crate) fn location(answer: &Answer) -> Option<Url> {
    let target =
        answer.header("location").filter(|_| matches!(answer.status, 301 | 302 | 307 | 308));
    answer.url.join(target?).ok()
}

/// The innermost cause of an error. The URL is left out, because it may be a signed link.
pub(super) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut root: &dyn std::error::Error = &error;
    while let Some(source) = root.source() {
        root = source;
    }
    printable(&root.to_string())
}
