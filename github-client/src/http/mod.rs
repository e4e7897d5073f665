//! HTTP requests to GitHub: sending, retries, and the limits that all requests share.

mod answer;
mod base_urls;
mod call;
mod credential;
mod exchange;
mod health;
mod quota;
mod retry;
mod throttle;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;

pub(crate) use answer::{Answer, Failure, IS_ARCHIVED, IS_MIRROR, Rejection};
pub(crate) use base_urls::{BaseUrls, join_path};
pub(crate) use call::{Call, LFS_USER_AGENT, Payload, Service, read_at};
pub(crate) use credential::{Credential, CredentialSource, printable};
pub(crate) use exchange::{IdleTimer, SendError, location};
pub(crate) use health::{Outcome, Purpose, Reporter};
pub use quota::RateLimit;
pub(crate) use quota::{Quotas, RestMeter};
pub(crate) use retry::Backoff;

use crate::{Error, ForgeKind, Trust};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an unused connection is kept. Load balancers silently drop idle connections after a
/// longer time than this.
const KEEP_ALIVE: Duration = Duration::from_secs(50);

/// Counts of the client's traffic, for metrics. The counts never decrease.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// HTTP requests begun, with retries and redirects.
    pub requests: u64,
    /// Times that a call was tried again.
    pub retries: u64,
    /// Times that a call waited for a rate limit to pass.
    pub rate_limit_waits: u64,
}

pub(crate) struct Http {
    pub forge: ForgeKind,
    client: ArcSwap<reqwest::Client>,
    pub health: health::Health,
    pub patience: Duration,
    trust: ArcSwap<Trust>,
    throttle: throttle::Throttle,
    requests: AtomicU64,
    retries: AtomicU64,
    rate_limit_waits: AtomicU64,
}

impl Http {
    pub fn new(
        urls: &BaseUrls,
        extra_roots_pem: Option<&[u8]>,
        patience: Duration,
    ) -> Result<Self, Error> {
        let trust = trust(urls, extra_roots_pem)?;
        let builder = builder(&trust)?;
        let client = build(if urls.is_local() { builder.no_proxy() } else { builder })?;
        let (client, trust) = (ArcSwap::from_pointee(client), ArcSwap::from_pointee(trust));
        let (forge, health) = (urls.forge, health::Health::new(urls.forge));
        let (throttle, requests, retries, rate_limit_waits) = Default::default();
        Ok(Self {
            forge,
            client,
            health,
            patience,
            trust,
            throttle,
            requests,
            retries,
            rate_limit_waits,
        })
    }

    pub fn client(&self) -> reqwest::Client {
        reqwest::Client::clone(&self.client.load())
    }

    /// Has later requests trust the roots that `other` trusts.
    pub fn take_roots_of(&self, other: &Self) {
        self.client.store(other.client.load_full());
        self.trust.store(other.trust.load_full());
    }

    /// Drops what GitHub has said of a credential that has been replaced.
    pub fn forget_credential(&self) {
        self.throttle.end_pauses();
        self.health.forget_credential();
    }

    /// A client with the same certificates and timeouts as `self.client`, which looks up host names
    /// through `resolver`.
    pub fn client_with(
        &self,
        resolver: impl reqwest::dns::Resolve + 'static,
    ) -> Result<reqwest::Client, Error> {
        build(builder(&self.trust.load())?.dns_resolver(resolver))
    }

    pub fn stats(&self) -> Stats {
        Stats {
            requests: self.requests.load(Relaxed),
            retries: self.retries.load(Relaxed),
            rate_limit_waits: self.rate_limit_waits.load(Relaxed),
        }
    }
}

/// Proxies come from the environment. There is no `read_timeout`, because reqwest would count a
/// whole upload against that timeout; [`IdleTimer`] detects a stalled request instead.
fn builder(trust: &Trust) -> Result<reqwest::ClientBuilder, Error> {
    Ok(reqwest::Client::builder()
        // Git hosts look for the `git/` prefix before they speak the smart protocol.
        .user_agent(concat!("git/2.0 (vaubaan/", env!("CARGO_PKG_VERSION"), ")"))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(KEEP_ALIVE)
        // On one shared HTTP/2 connection, a clone read slowly would stall every other call.
        .http1_only()
        .tls_backend_preconfigured(trust.tls_backend()?))
}

fn build(builder: reqwest::ClientBuilder) -> Result<reqwest::Client, Error> {
    builder.build().map_err(|error| {
        Error::Refused(format!("No HTTP client could be made: {}", exchange::root_cause(error)))
    })
}

fn trust(urls: &BaseUrls, extra_roots_pem: Option<&[u8]>) -> Result<Trust, Error> {
    let trust = Trust::system_and(extra_roots_pem)?;
    if trust.is_empty() && !urls.is_local() {
        return Err(Error::Refused(
            "This machine trusts no certificate authority. Install the system's CA certificates, \
             or set VAUBAAN_EXTRA_ROOTS."
                .into(),
        ));
    }
    Ok(trust)
}
