//! Webhooks in the Standard Webhooks format.

use anyhow::{Context, Result, bail};
use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::STANDARD};
use secrecy::ExposeSecret;
use serde_json::json;
use url::Url;

use super::{
    Letter,
    outbox::{PATIENCE, Setback},
};
use crate::{
    gateway::Gateway,
    push::{Push, State, view::Record},
    settings::{self, Setting, Values},
    time::Time,
};

pub(super) const URL: Setting =
    Setting::new("webhook_url", "Where to post when a push is held, decided or landed.").secret();
pub(super) const SECRET: Setting = Setting::new(
    "webhook_secret",
    "Signs webhooks: whsec_ and 24 to 64 random bytes in base64. To rotate it, give two, with a comma between.",
)
.secret();

pub(super) struct Webhook {
    http: reqwest::Client,
    url: Url,
    keys: Vec<hmac::Key>,
}

impl Webhook {
    pub fn read(values: &Values) -> Result<Option<Self>> {
        let make_one = r#"Make one with: echo "whsec_$(openssl rand -base64 32)""#;
        let (url, secrets) = match (values.secret(&URL)?, values.secret(&SECRET)?) {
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
            http: settings::http_client(values)?.timeout(PATIENCE).build()?,
            url: url.context(
                "VAUBAAN_WEBHOOK_URL must be an address that starts with https:// or http://.",
            )?,
            keys: keys.with_context(|| {
                format!("VAUBAAN_WEBHOOK_SECRET is not 24 to 64 bytes in base64. {make_one}")
            })?,
        }))
    }

    pub async fn send(&self, letter: &Letter) -> Result<(), Setback> {
        let now = Time::now().millis() / 1000;
        let signatures =
            Vec::from_iter(self.keys.iter().map(|key| sign(key, &letter.id, now, &letter.body)));
        let request = self
            .http
            .post(self.url.clone())
            .header("content-type", "application/json")
            .header("webhook-id", &letter.id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", signatures.join(" "));
        Setback::check(request.body(letter.body.clone()).send().await?).map(drop)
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

/// The body to send for this change of state, if it is an event.
pub(super) fn payload(gateway: &Gateway, push: &Push, before: State) -> Option<String> {
    let event = match (before, push.state) {
        (State::Held, State::Held) => return None,
        (_, State::Held) => "push.held",
        (State::Held, _) => "push.decided",
        (_, State::Landed) => "push.landed",
        _ => return None,
    };
    let data = Record::brief(gateway, push.clone());
    Some(json!({ "type": event, "timestamp": push.updated_at, "data": data }).to_string())
}
