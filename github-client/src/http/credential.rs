//! A token: how it is sent, how long it may be used, and how it is redacted from text.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::header::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;

use super::{Purpose, RestMeter, Service};
use crate::{Error, Traffic};

/// How long GitHub may take to start accepting a token that it has just issued.
const TOKEN_ACTIVATION_TIME: Duration = Duration::from_secs(5);
/// The most characters of one message from GitHub that are passed on to the caller.
const MAX_TEXT: usize = 1000;

/// Supplies the credential for each attempt at a call.
pub(crate) trait CredentialSource: Sync {
    fn credential(&self) -> impl Future<Output = Result<Option<Credential>, Error>> + Send;

    /// What a call to `service` with this credential is for.
    fn purpose(&self, _service: Service) -> Purpose {
        Purpose::new(Traffic::Api, None)
    }

    /// Calls with the same account share a rate limit.
    fn account(&self) -> &str {
        ""
    }

    /// Counts the REST requests of a repository handle. `None` for calls made without one.
    fn rest_meter(&self) -> Option<&RestMeter> {
        None
    }
}

impl CredentialSource for Option<Credential> {
    async fn credential(&self) -> Result<Option<Credential>, Error> {
        Ok(self.clone())
    }
}

#[derive(Clone)]
pub(crate) struct Credential {
    token: Arc<SecretString>,
    minted: Option<Arc<MintedToken>>,
}

/// The state of an App's installation token, which can be replaced by minting another.
struct MintedToken {
    minted_at: Instant,
    use_for: Duration,
    accepted: AtomicBool,
    discarded: AtomicBool,
}

impl Credential {
    pub fn new(token: &SecretString) -> Result<Self, Error> {
        let token = token.expose_secret().trim_start_matches('\u{feff}').trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Refused(
                "The token is empty, or holds a space or another character that no token \
                 has. Copy it again."
                    .into(),
            ));
        }
        Ok(Self { token: Arc::new(token.into()), minted: None })
    }

    pub fn minted(token: &SecretString, use_for: Duration) -> Result<Self, Error> {
        let (accepted, discarded) = Default::default();
        let minted = MintedToken { minted_at: Instant::now(), use_for, accepted, discarded };
        Ok(Self { minted: Some(Arc::new(minted)), ..Self::new(token)? })
    }

    pub fn is_current(&self) -> bool {
        let good = |minted: &MintedToken| minted.minted_at.elapsed() < minted.use_for;
        self.minted.as_deref().is_none_or(|minted| good(minted) && !minted.discarded.load(Relaxed))
    }

    /// Whether the token is so new that GitHub may refuse it only because it is not active yet.
    pub(super) fn may_not_be_active_yet(&self) -> bool {
        let new = |minted: &MintedToken| minted.minted_at.elapsed() < TOKEN_ACTIVATION_TIME;
        self.minted.as_deref().is_some_and(|minted| new(minted) && !minted.accepted.load(Relaxed))
    }

    pub(super) fn mark_accepted(&self) {
        if let Some(minted) = &self.minted {
            minted.accepted.store(true, Relaxed);
        }
    }

    /// Marks a minted token as no longer usable. Returns whether a replacement can be minted.
    pub(super) fn discard(&self) -> bool {
        self.minted.as_ref().inspect(|minted| minted.discarded.store(true, Relaxed)).is_some()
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

    /// `text` with this token replaced by a placeholder, in both its Bearer and its Basic form.
    pub fn redact(&self, text: &str) -> String {
        text.replace(&self.basic(), "[credential]")
            .replace(self.token.expose_secret(), "[credential]")
    }
}

/// `text` as one line of bounded length, without control characters. Redact tokens before calling
/// this: a token that has been truncated can no longer be found.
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
                credential.redact(header.to_str().unwrap()),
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
