//! The public keys of the issuers that templates trust, by OpenID Connect discovery.
//!
//! Anyone can ask for an exchange, so what is fetched follows from the trust alone, and how often is bounded.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use arc_swap::ArcSwapOption;
use serde::Deserialize;
use url::Url;

use super::http::oidc::{discover, fetch};
use crate::domain::{
    Kind, Result,
    workload::{Jwt, KeySet, Trust},
};

/// How long a key that its issuer has withdrawn can still be accepted.
const KEEP_FOR: Duration = Duration::from_secs(10 * 60);
/// The least time after a failure, or after a fetch that an unknown key caused, until the next fetch.
const PAUSE: Duration = Duration::from_secs(10);

pub(crate) struct IssuerKeys {
    http: reqwest::Client,
    /// Only issuers that an admin has trusted get an entry.
    issuers: Mutex<HashMap<String, Arc<Issuer>>>,
}

#[derive(Default)]
struct Issuer {
    /// The keys, and when they were fetched. Reading them never waits for a fetch.
    latest: ArcSwapOption<(Arc<KeySet>, Instant)>,
    /// Locked during a fetch.
    paused_at: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    jwks_uri: Url,
}

impl Issuer {
    fn keys(&self) -> Option<Arc<KeySet>> {
        let (keys, fetched_at) = &*self.latest.load_full()?;
        (fetched_at.elapsed() < KEEP_FOR).then(|| keys.clone())
    }

    /// Fetches the keys, unless it is too soon or others than `seen` have arrived meanwhile.
    async fn refresh(
        self: Arc<Self>,
        http: reqwest::Client,
        trust: Trust,
        seen: Option<Arc<KeySet>>,
    ) {
        let mut paused_at = self.paused_at.lock().await;
        let present = self.keys();
        let has_arrived = present.is_some() && present != seen;
        if has_arrived || paused_at.is_some_and(|at| at.elapsed() < PAUSE) {
            return;
        }
        let fetched = fetch_keys(&http, &trust).await;
        *paused_at = (present.is_some() || fetched.is_err()).then(Instant::now);
        match fetched {
            Ok(keys) => self.latest.store(Some(Arc::new((Arc::new(keys), Instant::now())))),
            Err(why) => {
                tracing::warn!(issuer = trust.issuer, "cannot get an issuer's keys: {why:#}")
            }
        }
    }
}

impl IssuerKeys {
    pub fn new(http: reqwest::Client) -> Self {
        Self { http, issuers: Mutex::default() }
    }

    /// The keys to verify the token with. They may lack the one that it names.
    pub async fn of(&self, trust: &Trust, jwt: &Jwt) -> Result<Arc<KeySet>> {
        if let Some(keys) = &trust.jwks {
            return Ok(Arc::new(keys.clone()));
        }
        let issuer = {
            let mut issuers = self.issuers.lock().unwrap_or_else(PoisonError::into_inner);
            issuers.entry(trust.issuer.clone()).or_default().clone()
        };
        let seen = issuer.keys();
        if let Some(keys) = seen.clone().filter(|keys| jwt.has_key_in(keys)) {
            return Ok(keys);
        }
        // In a task of its own, or a stranger could keep the keys from ever arriving by hanging up.
        tokio::spawn(issuer.clone().refresh(self.http.clone(), trust.clone(), seen)).await?;
        issuer.keys().ok_or_else(|| {
            Kind::Unavailable.error(
                "The gateway cannot get the keys of the token's issuer, and the token is not used up. \
                 Retry in a minute. The gateway's log has the cause.",
            )
        })
    }
}

async fn fetch_keys(http: &reqwest::Client, trust: &Trust) -> anyhow::Result<KeySet> {
    let Discovery { issuer, jwks_uri } = discover(http, &trust.issuer).await?;
    ensure!(trust.has_issuer(&issuer), "it calls itself {issuer:?}; put that in the trust");
    ensure!(trust.may_fetch(&jwks_uri), "its jwks_uri {jwks_uri} is not https");
    fetch(http.get(jwks_uri)).await.context("its jwks_uri failed")
}
