//! Asking an OpenID Connect issuer.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    domain::text,
    settings::{self, Values},
};

const MAX_ANSWER: usize = 1 << 20;

pub(crate) fn client(values: &Values) -> Result<reqwest::Client> {
    Ok(settings::http_client(values)?.timeout(Duration::from_secs(10)).build()?)
}

/// The issuer's description of itself.
pub(crate) async fn discover<T: DeserializeOwned>(
    http: &reqwest::Client,
    issuer: &str,
) -> Result<T> {
    let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    fetch(http.get(url)).await.context("discovery failed")
}

/// An error quotes only the answer's error code, since the rest may repeat a secret.
pub(crate) async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let mut response = request.header("accept", "application/json").send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_ANSWER, "the answer is over {}", text::size(MAX_ANSWER as u64));
    }
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    if !response.status().is_success() {
        let code = text::cut(answer["error"].as_str().unwrap_or_default(), 40);
        bail!("{} answered {} {code}", response.url(), response.status());
    }
    T::deserialize(answer)
        .ok()
        .with_context(|| format!("{} did not answer as OpenID Connect says", response.url()))
}
