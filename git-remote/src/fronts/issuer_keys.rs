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
        let with_its_key = || issuer.keys().filter(|keys| jwt.has_key_in(keys));
        if let Some(keys) = with_its_key() {
            return Ok(keys);
        }
        let mut paused_at = issuer.paused_at.lock().await;
        if with_its_key().is_none() && paused_at.is_none_or(|at| at.elapsed() >= PAUSE) {
            // Set before the fetch too, which ends if the client hangs up.
            *paused_at = Some(Instant::now());
            let is_routine = issuer.keys().is_none();
            let fetched = self.fetch(trust).await;
            *paused_at = (!is_routine || fetched.is_err()).then(Instant::now);
            match fetched {
                Ok(keys) => issuer.latest.store(Some(Arc::new((Arc::new(keys), Instant::now())))),
                Err(why) => {
                    tracing::warn!(issuer = trust.issuer, "cannot get an issuer's keys: {why:#}")
                }
            }
        }
        issuer.keys().ok_or_else(|| {
            Kind::Unavailable.error(
                "The gateway cannot get the keys of the token's issuer, and the token is not used up. \
                 Retry in a minute. The gateway's log has the cause.",
            )
        })
    }

    async fn fetch(&self, trust: &Trust) -> anyhow::Result<KeySet> {
        let Discovery { issuer, jwks_uri } = discover(&self.http, &trust.issuer).await?;
        ensure!(trust.has_issuer(&issuer), "it calls itself {issuer:?}; put that in the trust");
        ensure!(trust.may_fetch(&jwks_uri), "its jwks_uri {jwks_uri} is not https");
        fetch(self.http.get(jwks_uri)).await.context("its jwks_uri failed")
    }
}
