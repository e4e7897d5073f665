//! The Slack app: its settings, and its calls to Slack.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::hmac;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{ANSWER_WITHIN, card};
use crate::{
    domain::{self, Urls, job::SLACK_REPLY, push::PushView, text},
    operations::{
        bypasses::Bypasses,
        jobs::{Lease, RetryAfter},
        notifications::{Notifications, Posted, Undelivered},
    },
    settings::{self, Values},
};

pub(crate) struct Slack {
    pub http: reqwest::Client,
    pub api_url: Url,
    pub bot_token: SecretString,
    pub app_token: Option<SecretString>,
    pub signing_key: Option<hmac::Key>,
    /// For rules that name no channel of their own.
    pub default_channel: String,
}

impl Slack {
    pub fn read(values: &Values) -> Result<Option<Self>> {
        let (app_token, signing_secret) = (
            values.secret(&settings::SLACK_APP_TOKEN)?,
            values.secret(&settings::SLACK_SIGNING_SECRET)?,
        );
        let Some(bot_token) = values.secret(&settings::SLACK_BOT_TOKEN)? else {
            ensure!(
                app_token.is_none()
                    && signing_secret.is_none()
                    && values.optional::<String>(&settings::SLACK_CHANNEL)?.is_none(),
                "Slack is only partly set up. Set VAUBAAN_SLACK_BOT_TOKEN."
            );
            return Ok(None);
        };
        let key = |secret: SecretString| {
            hmac::Key::new(hmac::HMAC_SHA256, secret.expose_secret().as_bytes())
        };
        Ok(Some(Self {
            // A WebSocket starts as an HTTP/1.1 request.
            http: settings::http_client(values)?.http1_only().timeout(ANSWER_WITHIN).build()?,
            api_url: settings::web_url(values, &settings::SLACK_API_URL)?
                .context("VAUBAAN_SLACK_API_URL is not set")?,
            bot_token,
            app_token,
            signing_key: signing_secret.map(key),
            default_channel: values.required(&settings::SLACK_CHANNEL)?,
        }))
    }

    /// Slack's answer, which may still say `ok: false`.
    async fn ask(
        &self,
        token: &SecretString,
        method: &str,
        arguments: &Value,
    ) -> Result<Value, Undelivered> {
        let url = format!("{}/{method}", self.api_url.as_str().trim_end_matches('/'));
        let request = self.http.post(url).bearer_auth(token.expose_secret());
        let request =
            request.header("content-type", "application/json; charset=utf-8").json(arguments);
        Ok(Undelivered::check(request.send().await?)?.json().await?)
    }

    pub async fn call(
        &self,
        token: &SecretString,
        method: &str,
        arguments: &Value,
    ) -> Result<Value, Undelivered> {
        accepted(method, self.ask(token, method, arguments).await?)
    }

    pub async fn deliver(
        self: Arc<Self>,
        notifications: Notifications,
        lease: Lease,
    ) -> domain::Result<RetryAfter> {
        let outcome = match notifications.card(&lease.job).await {
            Ok((push, Some(card))) if lease.job.body == SLACK_REPLY => {
                self.reply(&push, &lease.job.channel, &card).await.map(|()| None)
            }
            Ok((push, posted)) => self.show(&push, &lease.job.channel, posted).await,
            Err(error) => Err(Undelivered::new(error.message)),
        };
        notifications.record(lease, outcome).await
    }

    /// Posts one message, in the default channel, about the bypasses that Slack has not been told of.
    pub async fn tell_of_bypasses(
        self: Arc<Self>,
        bypasses: Arc<Bypasses>,
        urls: Urls,
        lease: Lease,
    ) -> domain::Result<RetryAfter> {
        let Some(news) = bypasses.news(&lease).await? else { return Ok(None) };
        let posted = self.post(&self.default_channel, super::bypasses::message(&news, &urls)).await;
        bypasses.told(lease, &news, posted.map(drop)).await
    }

    /// Makes the push's card in a channel show the push as it is now. Gives the card's place if the card is new.
    async fn show(
        &self,
        push: &PushView,
        channel: &str,
        posted: Option<Posted>,
    ) -> Result<Option<Posted>, Undelivered> {
        let mut message =
            card::message(push, self.app_token.is_some() || self.signing_key.is_some());
        if let Some(Posted { channel, ts }) = posted {
            (message["channel"], message["ts"]) = (json!(channel), json!(ts));
            let answer = self.ask(&self.bot_token, "chat.update", &message).await?;
            // Someone has deleted the card.
            if answer["error"] != "message_not_found" {
                accepted("chat.update", answer)?;
            }
            return Ok(None);
        }
        let answer = self.post(channel, message).await?;
        Posted::deserialize(answer)
            .map(Some)
            .map_err(|_| Undelivered::new("Slack did not say where the card is"))
    }

    /// Says in the card's thread, and in its channel, that the push did not land.
    async fn reply(
        &self,
        push: &PushView,
        channel: &str,
        card: &Posted,
    ) -> Result<(), Undelivered> {
        let mut message = card::failure(push);
        (message["thread_ts"], message["reply_broadcast"]) = (json!(card.ts), json!(true));
        self.post(channel, message).await.map(drop)
    }

    async fn post(&self, channel: &str, mut message: Value) -> Result<Value, Undelivered> {
        message["channel"] = json!(channel);
        (message["mrkdwn"], message["unfurl_links"], message["unfurl_media"]) =
            (json!(false), json!(false), json!(false));
        self.call(&self.bot_token, "chat.postMessage", &message).await
    }
}

fn accepted(method: &str, answer: Value) -> Result<Value, Undelivered> {
    if answer["ok"] == true {
        return Ok(answer);
    }
    let code = text::cut(answer["error"].as_str().unwrap_or_default(), 80);
    Err(Undelivered::new(format!("Slack refused {method}: {code}")))
}
