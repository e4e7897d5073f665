//! Webhooks in the Standard Webhooks format.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::STANDARD};
use secrecy::ExposeSecret;
use url::Url;

use super::ANSWER_WITHIN;
use crate::{
    clock,
    domain::{self, job::Job},
    operations::{
        jobs::{Lease, RetryAfter},
        notifications::{Notifications, Undelivered},
    },
    settings::{self, Values},
};

pub(crate) struct Webhook {
    http: reqwest::Client,
    url: Url,
    keys: Vec<hmac::Key>,
}

impl Webhook {
    pub fn read(values: &Values) -> Result<Option<Self>> {
        let make_one = r#"Make one with: echo "whsec_$(openssl rand -base64 32)""#;
        let (url, secrets) = match (
            values.secret(&settings::WEBHOOK_URL)?,
            values.secret(&settings::WEBHOOK_SECRET)?,
        ) {
            (Some(url), Some(secrets)) => (url, secrets),
            (None, None) => return Ok(None),
            (None, Some(_)) => {
                bail!("VAUBAAN_WEBHOOK_SECRET is set without VAUBAAN_WEBHOOK_URL. Set both.")
            }
            (Some(_), None) => bail!("A webhook needs VAUBAAN_WEBHOOK_SECRET. {make_one}"),
        };
        let url = Url::parse(url.expose_secret())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let keys: Option<_> = secrets.expose_secret().split([',', '\n']).map(key).collect();
        Ok(Some(Self {
            http: settings::http_client(values)?.timeout(ANSWER_WITHIN).build()?,
            url: url.context(
                "VAUBAAN_WEBHOOK_URL must be an address that starts with https:// or http://.",
            )?,
            keys: keys.with_context(|| {
                format!("VAUBAAN_WEBHOOK_SECRET is not 24 to 64 bytes in base64. {make_one}")
            })?,
        }))
    }

    pub async fn deliver(
        self: Arc<Self>,
        notifications: Notifications,
        lease: Lease,
    ) -> domain::Result<RetryAfter> {
        let outcome = self.send(&lease.job).await;
        notifications.record(lease, outcome.map(|()| None)).await
    }

    async fn send(&self, job: &Job) -> Result<(), Undelivered> {
        let now = clock::now().millis() / 1000;
        let signatures =
            Vec::from_iter(self.keys.iter().map(|key| sign(key, &job.id, now, &job.body)));
        let request = self
            .http
            .post(self.url.clone())
            .header("content-type", "application/json")
            .header("webhook-id", &job.id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", signatures.join(" "));
        Undelivered::check(request.body(job.body.clone()).send().await?).map(drop)
    }
}

fn key(secret: &str) -> Option<hmac::Key> {
    let bytes = STANDARD.decode(secret.trim().trim_start_matches("whsec_")).ok()?;
    (24..=64).contains(&bytes.len()).then(|| hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

fn sign(key: &hmac::Key, id: &str, timestamp: i64, body: &str) -> String {
    format!(
        "v1,{}",
        STANDARD.encode(hmac::sign(key, format!("{id}.{timestamp}.{body}").as_bytes()))
    )
}
