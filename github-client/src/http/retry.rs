//! When to try a call again, and how long to wait first.

use std::{io, sync::atomic::Ordering::Relaxed, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use tokio::time::{Instant, sleep};

use super::{
    Answer, Call, Credential, CredentialSource, Failure, Http, Outcome, RestMeter, SendError,
    Service, throttle,
};
use crate::{Error, ForgeKind, TroubleKind};

/// Jitter adds up to 100% to each delay, so the waits grow from at most 0.1 s to at most 4 s.
const RETRY_DELAYS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();
/// How long a git read is retried when no connection can be made. It is short, because a git client
/// is waiting, and an early error is more useful to its user than a long wait.
const UNREACHABLE_PATIENCE: Duration = Duration::from_secs(3);

/// The time that one call has for retries, and the delays between them.
pub(crate) struct Backoff {
    started: Instant,
    patience: Duration,
    delays: <ExponentialBuilder as BackoffBuilder>::Backoff,
}

impl Backoff {
    /// The same, with less time if the call is the watcher's.
    pub fn watching(mut self, is_watching: bool) -> Self {
        if is_watching {
            self.patience = self.patience.min(crate::watch::PATIENCE);
        }
        self
    }

    fn left(&self) -> Duration {
        self.patience.saturating_sub(self.started.elapsed())
    }
}

/// How to retry after a transient failure.
enum Retry {
    /// Retry after the next delay. If no time for retries is left, return this failure.
    Later(Failure),
    /// GitHub refused the token. Retry once with a new token, and then return this failure.
    NewToken(Failure),
}

impl Http {
    pub fn backoff(&self, started: Instant) -> Backoff {
        Backoff { started, patience: self.patience, delays: RETRY_DELAYS.build() }
    }

    /// Waits before the next attempt. Returns false, without waiting, if no time for retries is
    /// left.
    pub async fn wait(&self, backoff: &mut Backoff) -> bool {
        let left = backoff.left();
        let Some(delay) = backoff.delays.next().filter(|_| !left.is_zero()) else { return false };
        sleep(delay.min(left)).await;
        self.retries.fetch_add(1, Relaxed);
        true
    }

    /// Retries until the headers of a 2xx answer arrive. The body is left unread.
    pub async fn send(
        &self,
        call: &Call<'_>,
        credentials: &impl CredentialSource,
        backoff: &mut Backoff,
    ) -> Result<Answer, Failure> {
        let meter = credentials.rest_meter().filter(|_| call.service == Service::Rest);
        let purpose = credentials.purpose(call.service);
        let mut outcome = Outcome::new(self.health.reporter(purpose, &call.url));
        let mut renewed = false;
        loop {
            // `attempt` checks the reserve too. Checking here avoids waiting, or minting a token,
            // for a request that will not be sent.
            meter.map_or(Ok(()), RestMeter::check_reserve)?;
            self.wait_for_rate_limit(call.service, credentials.account(), backoff)
                .await
                .inspect_err(|limit| outcome.failed(TroubleKind::RateLimit, limit))?;
            let credential = credentials.credential().await?;
            let permit = self.throttle.permit(call.service).await;
            if !(call.still_wanted)() {
                return Err(Failure::Cancelled);
            }
            let attempt = self.attempt(call, credential.as_ref(), meter).await;
            drop(permit);
            let retry = match attempt {
                Ok(answer) if call.is_served_by(answer.status) => {
                    answer.credential.iter().for_each(Credential::mark_accepted);
                    outcome.served();
                    return Ok(answer.reporting_to(&outcome.reporter));
                }
                Ok(answer) => {
                    self.after_rejection(call, credentials.account(), answer, &mut outcome).await?
                }
                Err(error) => {
                    outcome.unanswered(&error);
                    after_send_error(call, error, backoff)?
                }
            };
            tracing::debug!(path = call.url.path(), "a request to {} failed", self.forge);
            match retry {
                Retry::Later(failure) if !self.wait(backoff).await => return Err(failure),
                Retry::Later(_) => {}
                Retry::NewToken(failure) if renewed => return Err(failure),
                Retry::NewToken(_) => {
                    renewed = true;
                    self.retries.fetch_add(1, Relaxed);
                }
            }
        }
    }

    /// Retries until a 2xx answer has arrived with its whole body.
    pub async fn read(
        &self,
        call: &Call<'_>,
        credentials: &impl CredentialSource,
    ) -> Result<Answer<Bytes>, Failure> {
        let is_watching = credentials.purpose(call.service).is_watching;
        let mut backoff = self.backoff(Instant::now()).watching(is_watching);
        loop {
            let mut answer = self.send(call, credentials, &mut backoff).await?;
            let mut body = Vec::new();
            let Err(error) = answer.collect(&mut body, call.limit).await else {
                return Ok(answer.with_body(body.into()));
            };
            if error.kind() == io::ErrorKind::FileTooLarge {
                return Err(Failure::TooLarge(call.limit));
            }
            if !call.repeatable || !self.wait(&mut backoff).await {
                return Err(Error::unavailable(error).into());
            }
        }
    }

    async fn wait_for_rate_limit(
        &self,
        service: Service,
        account: &str,
        backoff: &Backoff,
    ) -> Result<(), Error> {
        while let Some(pause) = self.throttle.remaining_pause(service, account) {
            if pause > backoff.left() {
                return Err(rate_limited(self.forge, pause));
            }
            self.rate_limit_waits.fetch_add(1, Relaxed);
            // The jitter keeps the waiting calls from all being sent at the same instant.
            sleep(pause + Duration::from_millis(fastrand::u64(1..200))).await;
        }
        Ok(())
    }

    async fn after_rejection(
        &self,
        call: &Call<'_>,
        account: &str,
        mut answer: Answer,
        outcome: &mut Outcome,
    ) -> Result<Retry, Failure> {
        let rejection = answer.rejection().await;
        let now = jiff::Timestamp::now().as_second();
        if let Some(pause) = throttle::rate_limit(&rejection, &answer.headers, now) {
            tracing::warn!(pause_seconds = pause.as_secs(), %rejection, "{:#} asks for a pause", self.forge);
            outcome.failed(TroubleKind::RateLimit, &rejection);
            self.throttle.pause(call.service, account, pause);
            return Ok(Retry::Later(rate_limited(self.forge, pause).into()));
        }
        let status = rejection.status;
        if (call.expected)(&rejection) || rejection.read_only().is_some() {
            outcome.answered()
        } else {
            outcome.rejected(&rejection)
        }
        let unknown_token = matches!((status, call.service), (401 | 403, _) | (404, Service::Git));
        let credential = answer.credential.as_ref();
        if unknown_token && credential.is_some_and(Credential::may_not_be_active_yet) {
            return Ok(Retry::Later(Failure::Rejected(rejection)));
        }
        if status == 401 && credential.is_some_and(Credential::discard) {
            return Ok(Retry::NewToken(Failure::Rejected(rejection)));
        }
        if !(call.transient)(&rejection).unwrap_or(status >= 500 || status == 408) {
            return Err(Failure::Rejected(rejection));
        }
        let what = format!("{:#} could not serve the request ({rejection})", self.forge);
        if call.repeatable {
            Ok(Retry::Later(Error::unavailable(what).into()))
        } else {
            Err(Error::lost(what).into())
        }
    }
}

fn after_send_error(call: &Call<'_>, error: SendError, backoff: &Backoff) -> Result<Retry, Error> {
    let is_git_read = call.service == Service::Git && call.repeatable;
    match error {
        SendError::Redirected(_) => Err(Error::Refused(format!(
            "{error}, and the gateway does not follow with its credential. The gateway's \
             operator should check VAUBAAN_GITHUB_URL and VAUBAAN_GITHUB_API_URL."
        ))),
        SendError::QuotaReserved(error) => Err(error),
        SendError::NoAnswer(_) if !call.repeatable => Err(Error::lost(error)),
        SendError::NotConnected(_)
            if is_git_read && backoff.started.elapsed() >= UNREACHABLE_PATIENCE =>
        {
            Err(Error::unavailable(error))
        }
        _ => Ok(Retry::Later(Error::unavailable(error).into())),
    }
}

fn rate_limited(forge: ForgeKind, pause: Duration) -> Error {
    Error::Unavailable(format!(
        "The gateway has reached {forge}'s rate limit. Try again in {} s.",
        pause.as_millis().div_ceil(1000)
    ))
}
