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

/// Why an attempt brought no answer.
pub(crate) enum Fault {
    /// No connection was made, so nothing was sent.
    Unsent(String),
    /// The request may have arrived.
    Cut(String),
    /// A redirect that we do not follow.
    Redirected(String),
    /// The request was not sent, because it would have used the reserve of the REST quota.
    QuotaReserved(Error),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsent(why) => write!(f, "GitHub could not be reached ({why})"),
            Self::Cut(why) => write!(f, "GitHub did not answer ({why})"),
            Self::Redirected(how) => write!(f, "GitHub redirected the request {how}"),
            Self::QuotaReserved(error) => error.fmt(f),
        }
    }
}

/// When a request last made progress. A timeout counts from here, so uploads may be any length.
#[derive(Clone)]
pub(crate) struct Activity(Arc<Mutex<Instant>>);

impl Activity {
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub fn body(&self, stream: ByteStream) -> reqwest::Body {
        let last = self.0.clone();
        reqwest::Body::wrap_stream(stream.inspect(move |_| *lock(&last) = Instant::now()))
    }

    async fn silence(&self, length: Duration) {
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
        activity: &Activity,
        idle: Duration,
    ) -> Result<Answer, Fault> {
        self.requests.fetch_add(1, Relaxed);
        tokio::select! {
            sent = request.send() => match sent {
                Ok(response) => Ok(Answer::new(response, idle)),
                Err(error) if error.is_connect() => Err(Fault::Unsent(cause(error))),
                Err(error) => Err(Fault::Cut(cause(error))),
            },
            () = activity.silence(idle) => Err(Fault::Cut(format!("silent for {} s", idle.as_secs()))),
        }
    }

    /// Follows redirects within the origin, as for a renamed repository, with method and body.
    pub(super) async fn attempt(
        &self,
        call: &Call<'_>,
        credential: Option<&Credential>,
        meter: Option<&RestMeter>,
    ) -> Result<Answer, Fault> {
        let mut url = call.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let activity = Activity::start();
            let request = self.request(call, url, credential, &activity);
            let in_flight = meter.map(RestMeter::start_request).transpose();
            let in_flight = in_flight.map_err(Fault::QuotaReserved)?;
            let result = self.dispatch(request, &activity, call.idle).await;
            match (in_flight, &result) {
                (Some(request), Ok(answer)) => request.answered(&answer.headers),
                (Some(request), Err(Fault::Unsent(_))) => request.not_sent(),
                _ => {}
            }
            let mut answer = result?;
            answer.credential = credential.cloned();
            url = match location(&answer) {
                None => return Ok(answer),
                Some(next) if next.origin() == call.url.origin() => next,
                Some(next) => {
                    let origin = answer.quote(&next.origin().ascii_serialization());
                    return Err(Fault::Redirected(format!("to another host, {origin}")));
                }
            };
        }
        Err(Fault::Redirected(format!("more than {MAX_REDIRECTS} times")))
    }

    fn request(
        &self,
        call: &Call<'_>,
        url: Url,
        credential: Option<&Credential>,
        activity: &Activity,
    ) -> reqwest::RequestBuilder {
        let mut request = self.client.request(call.method.clone(), url);
        for (name, value) in &call.headers {
            request = request.header(*name, *value);
        }
        if let Some(credential) = credential {
            request = request.header(AUTHORIZATION, credential.header(call.service));
        }
        match &call.payload {
            None => request,
            Some(payload) if payload.tail.is_none() => request.body(payload.head.clone()),
            Some(payload) => {
                request.header(CONTENT_LENGTH, payload.len()).body(activity.body(payload.stream()))
            }
        }
    }
}

/// Where a redirect points.
pub(crate) fn location(answer: &Answer) -> Option<Url> {
    let target =
        answer.header("location").filter(|_| matches!(answer.status, 301 | 302 | 307 | 308));
    answer.url.join(target?).ok()
}

/// The root of an error, without the address, which may be a signed link.
pub(super) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut root: &dyn std::error::Error = &error;
    while let Some(source) = root.source() {
        root = source;
    }
    printable(&root.to_string())
}
