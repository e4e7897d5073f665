//! When to try a call again, and how long to wait first.

use std::{io, sync::atomic::Ordering::Relaxed, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use tokio::time::{Instant, sleep};

use super::{Answer, Call, Credential, Failure, Fault, Http, RestMeter, Service, Signer, throttle};
use crate::Error;

/// Jitter adds up to 100% to each delay, so the waits grow from at most 0.1 s to at most 4 s.
const RETRY_DELAYS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();
/// Someone is watching a git read, and would rather hear soon that GitHub is out of reach.
const UNREACHABLE_PATIENCE: Duration = Duration::from_secs(3);

/// One call's budget for retries.
pub(crate) struct Backoff {
    started: Instant,
    patience: Duration,
    delays: <ExponentialBuilder as BackoffBuilder>::Backoff,
}

impl Backoff {
    fn left(&self) -> Duration {
        self.patience.saturating_sub(self.started.elapsed())
    }
}

/// What follows an attempt that failed but may pass.
enum Retry {
    /// Wait a growing while, or end with this once patience is spent.
    Later(Failure),
    /// The token was refused, and another can be minted.
    NewToken(Failure),
}

impl Http {
    pub fn backoff(&self, started: Instant) -> Backoff {
        Backoff { started, patience: self.patience, delays: RETRY_DELAYS.build() }
    }

    /// Waits before the next attempt. Returns false at once if there is to be none.
    pub async fn wait(&self, backoff: &mut Backoff) -> bool {
        let left = backoff.left();
        let Some(delay) = backoff.delays.next().filter(|_| !left.is_zero()) else { return false };
        sleep(delay.min(left)).await;
        self.retries.fetch_add(1, Relaxed);
        true
    }

    /// Tries until a good answer begins.
    pub async fn send(
        &self,
        call: &Call<'_>,
        signer: &impl Signer,
        backoff: &mut Backoff,
    ) -> Result<Answer, Failure> {
        let meter = signer.rest_meter().filter(|_| call.service == Service::Rest);
        let mut renewed = false;
        loop {
            // `attempt` checks the reserve too. Checking here avoids waiting, or minting a token,
            // for a request that will not be sent.
            meter.map_or(Ok(()), RestMeter::check_reserve)?;
            self.sit_out_pause(call.service, signer.account(), backoff).await?;
            let credential = signer.credential().await?;
            let place = self.throttle.place(call.service).await;
            if !(call.wanted)() {
                return Err(Failure::Withdrawn);
            }
            let attempt = self.attempt(call, credential.as_ref(), meter).await;
            drop(place);
            let retry = match attempt {
                Ok(answer) if (200..300).contains(&answer.status) => {
                    answer.credential.iter().for_each(Credential::mark_accepted);
                    return Ok(answer);
                }
                Ok(answer) => self.after_rejection(call, signer.account(), answer).await?,
                Err(fault) => after_fault(call, fault, backoff)?,
            };
            tracing::debug!(path = call.url.path(), "a request to GitHub failed");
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

    /// Tries until a good answer has arrived whole.
    pub async fn read(
        &self,
        call: &Call<'_>,
        signer: &impl Signer,
    ) -> Result<Answer<Bytes>, Failure> {
        let mut backoff = self.backoff(Instant::now());
        loop {
            let mut answer = self.send(call, signer, &mut backoff).await?;
            let mut body = Vec::new();
            let Err(error) = answer.collect(&mut body, call.limit).await else {
                return Ok(answer.with(body.into()));
            };
            if error.kind() == io::ErrorKind::FileTooLarge {
                return Err(Failure::TooLarge(call.limit));
            }
            if !call.repeatable || !self.wait(&mut backoff).await {
                return Err(Error::unavailable(error).into());
            }
        }
    }

    async fn sit_out_pause(
        &self,
        service: Service,
        account: &str,
        backoff: &Backoff,
    ) -> Result<(), Error> {
        while let Some(pause) = self.throttle.paused(service, account) {
            if pause > backoff.left() {
                return Err(rate_limited(pause));
            }
            self.rate_limit_waits.fetch_add(1, Relaxed);
            // The jitter keeps the waiters from all returning in the same instant.
            sleep(pause + Duration::from_millis(fastrand::u64(1..200))).await;
        }
        Ok(())
    }

    async fn after_rejection(
        &self,
        call: &Call<'_>,
        account: &str,
        mut answer: Answer,
    ) -> Result<Retry, Failure> {
        let rejection = answer.rejection().await;
        let now = jiff::Timestamp::now().as_second();
        if let Some(pause) = throttle::rate_limit(&rejection, &answer.headers, now) {
            tracing::warn!(pause_seconds = pause.as_secs(), %rejection, "GitHub asks for a pause");
            self.throttle.pause(call.service, account, pause);
            return Ok(Retry::Later(rate_limited(pause).into()));
        }
        let status = rejection.status;
        let unknown_token = matches!((status, call.service), (401 | 403, _) | (404, Service::Git));
        let credential = answer.credential.as_ref();
        if unknown_token && credential.is_some_and(Credential::may_lag) {
            return Ok(Retry::Later(Failure::Rejected(rejection)));
        }
        if status == 401 && credential.is_some_and(Credential::retire) {
            return Ok(Retry::NewToken(Failure::Rejected(rejection)));
        }
        if !(call.passing)(&rejection).unwrap_or(status >= 500 || status == 408) {
            return Err(Failure::Rejected(rejection));
        }
        let what = format!("GitHub could not serve the request ({rejection})");
        if call.repeatable {
            Ok(Retry::Later(Error::unavailable(what).into()))
        } else {
            Err(Error::lost(what).into())
        }
    }
}

fn after_fault(call: &Call<'_>, fault: Fault, backoff: &Backoff) -> Result<Retry, Error> {
    let watched = call.service == Service::Git && call.repeatable;
    match fault {
        Fault::Redirected(_) => Err(Error::Refused(format!(
            "{fault}, and the gateway does not follow with its credential. The gateway's \
             operator should check VAUBAAN_GITHUB_URL and VAUBAAN_GITHUB_API_URL."
        ))),
        Fault::QuotaReserved(error) => Err(error),
        Fault::Cut(_) if !call.repeatable => Err(Error::lost(fault)),
        Fault::Unsent(_) if watched && backoff.started.elapsed() >= UNREACHABLE_PATIENCE => {
            Err(Error::unavailable(fault))
        }
        _ => Ok(Retry::Later(Error::unavailable(fault).into())),
    }
}

fn rate_limited(pause: Duration) -> Error {
    Error::Unavailable(format!(
        "The gateway has reached GitHub's rate limit. Try again in {} s.",
        pause.as_millis().div_ceil(1000)
    ))
}
