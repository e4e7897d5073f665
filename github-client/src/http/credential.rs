//! A token: how it is sent, how long it is good, and keeping it out of text.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::header::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;

use super::{RestMeter, Service};
use crate::Error;

/// How long GitHub may take to honour a token that it has just issued.
const NEW_TOKEN_LAG: Duration = Duration::from_secs(5);
/// The most characters of one piece of upstream's text that we pass on.
const MAX_TEXT: usize = 1000;

/// Supplies the credential for each attempt at a call.
pub(crate) trait Signer: Sync {
    fn credential(&self) -> impl Future<Output = Result<Option<Credential>, Error>> + Send;

    /// Calls with the same account share a rate limit.
    fn account(&self) -> &str {
        ""
    }

    /// Counts the REST requests of a repository handle. `None` for calls made without one.
    fn rest_meter(&self) -> Option<&RestMeter> {
        None
    }
}

impl Signer for Option<Credential> {
    async fn credential(&self) -> Result<Option<Credential>, Error> {
        Ok(self.clone())
    }
}

#[derive(Clone)]
pub(crate) struct Credential {
    token: Arc<SecretString>,
    lease: Option<Arc<Lease>>,
}

/// What we know of a token that can be minted again.
struct Lease {
    minted: Instant,
    keep_for: Duration,
    accepted: AtomicBool,
    retired: AtomicBool,
}

impl Credential {
    pub fn new(token: &SecretString) -> Result<Self, Error> {
        let token = token.expose_secret().trim_start_matches('\u{feff}').trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Refused(
                "The GitHub token is empty, or holds a space or another character that no token \
                 has. Copy it again."
                    .into(),
            ));
        }
        Ok(Self { token: Arc::new(token.into()), lease: None })
    }

    pub fn minted(token: &SecretString, keep_for: Duration) -> Result<Self, Error> {
        let (accepted, retired) = Default::default();
        let lease = Lease { minted: Instant::now(), keep_for, accepted, retired };
        Ok(Self { lease: Some(Arc::new(lease)), ..Self::new(token)? })
    }

    pub fn is_current(&self) -> bool {
        let good = |lease: &Lease| lease.minted.elapsed() < lease.keep_for;
        self.lease.as_deref().is_none_or(|lease| good(lease) && !lease.retired.load(Relaxed))
    }

    /// Whether a refusal may only mean that GitHub has not caught up with its own token.
    pub(super) fn may_lag(&self) -> bool {
        let new = |lease: &Lease| lease.minted.elapsed() < NEW_TOKEN_LAG;
        self.lease.as_deref().is_some_and(|lease| new(lease) && !lease.accepted.load(Relaxed))
    }

    pub(super) fn mark_accepted(&self) {
        if let Some(lease) = &self.lease {
            lease.accepted.store(true, Relaxed);
        }
    }

    /// Stops the token's use. Returns whether another can be had.
    pub(super) fn retire(&self) -> bool {
        self.lease.as_ref().inspect(|lease| lease.retired.store(true, Relaxed)).is_some()
    }

    fn basic(&self) -> String {
        STANDARD.encode(format!("x-access-token:{}", self.token.expose_secret()))
    }

    pub(super) fn header(&self, service: Service) -> HeaderValue {
        let text = match service {
            Service::Rest => format!("Bearer {}", self.token.expose_secret()),
            Service::Git | Service::Lfs => format!("Basic {}", self.basic()),
        };
        let mut value = HeaderValue::try_from(text).expect("the token was checked to be ASCII");
        value.set_sensitive(true);
        value
    }

    /// `text` without this token, in either form that it was sent in.
    pub fn scrub(&self, text: &str) -> String {
        text.replace(&self.basic(), "[credential]")
            .replace(self.token.expose_secret(), "[credential]")
    }
}

/// One bounded line that is safe in a terminal. Scrub first: a cut token would not be found.
pub(crate) fn printable(text: &str) -> String {
    let chars = text.trim_end().chars().take(MAX_TEXT);
    chars.map(|c| if c.is_control() { ' ' } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sent_forms_are_scrubbed() {
        let credential = Credential::new(&"\u{feff} made-up-token\r\n".into()).unwrap();
        for (service, scheme) in [(Service::Git, "Basic"), (Service::Rest, "Bearer")] {
            let header = credential.header(service);
            assert_eq!(
                credential.scrub(header.to_str().unwrap()),
                format!("{scheme} [credential]")
            );
        }
    }

    #[test]
    fn a_token_that_would_break_a_header_is_refused() {
        for token in ["", " ", "a b", "a\nb", "é"] {
            assert!(Credential::new(&token.into()).is_err(), "{token:?}");
        }
    }
}
